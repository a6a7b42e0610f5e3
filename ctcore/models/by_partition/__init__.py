"""Fitting to a book that is never held: tables from sums over every partition, and the rest from a sample."""
