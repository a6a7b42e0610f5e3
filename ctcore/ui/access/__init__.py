"""Logging in, and knowing who is using a browser."""
