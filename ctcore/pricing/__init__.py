"""A committee's changes to a fitted model, and the prices that they give."""
