"""Turns fitted models into tables."""
