"""Did the decision hold? Later experience, and the conditions of approval."""
