"""A scored portfolio -> result tables. Pure functions, with an interval beside each estimate."""
