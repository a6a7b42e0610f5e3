"""A committee's changes to a fitted model, and what they do."""
