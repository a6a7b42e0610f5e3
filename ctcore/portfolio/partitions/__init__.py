"""Imports a book that is too large to hold, as partitions of whole policies."""
