"""The options of a mapping that are more than one value."""
