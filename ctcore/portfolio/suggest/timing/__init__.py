"""Tells whether each column was known at inception, or only afterwards."""
