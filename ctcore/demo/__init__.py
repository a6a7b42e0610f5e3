"""The synthetic book that an empty workspace offers."""
