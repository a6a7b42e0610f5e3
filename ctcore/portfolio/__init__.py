"""A user's files -> a checked, reconciled portfolio."""
