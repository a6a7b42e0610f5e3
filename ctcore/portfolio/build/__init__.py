"""Builds a reconciled portfolio from typed columns and a settled `Schema`. It asks nothing: see `building`."""
