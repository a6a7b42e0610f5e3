"""Anything that gives a price. These modules load torch only when they fit or open a model."""
