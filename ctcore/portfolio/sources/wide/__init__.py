"""Reads a file that has a column for each year as one with a row for each policy and year."""
