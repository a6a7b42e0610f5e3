"""Settles what a second file holds: whether it is the claims at all, what a row is, and which row each joins."""
