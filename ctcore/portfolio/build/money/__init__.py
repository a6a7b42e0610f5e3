"""Earns premiums and an incumbent's predictions with the exposure, and traces money through the exclusions."""
