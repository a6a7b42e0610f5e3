"""The forms of the paper, the meeting and the decision."""
