"""Settles the schema of a file of renewal offers or new quotes."""
