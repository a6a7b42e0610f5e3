"""Synthetic books with a known truth: the one that an empty workspace offers, and others to try models on."""
