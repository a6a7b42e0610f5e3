"""Reads files into typed columns."""
