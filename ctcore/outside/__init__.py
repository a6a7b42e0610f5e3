"""Tariffs and models that were made outside ctcore."""
