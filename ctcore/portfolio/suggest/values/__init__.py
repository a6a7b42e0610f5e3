"""Tells what a column holds from its values, whatever its heading."""
