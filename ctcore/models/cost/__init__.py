"""Burning cost: for each peril, frequency times capped severity times a loading."""
