"""Settles what a row is, and how long it is on cover."""
