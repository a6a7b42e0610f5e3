"""Short tariffs: merging rows, offering two-way tables, and validating each length."""
