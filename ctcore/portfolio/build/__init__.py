"""Builds a reconciled portfolio from a file's columns."""
