"""Storing portfolios, and setting one beside another."""
