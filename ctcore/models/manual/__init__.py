"""The manual rate: a table of relativities for each factor, with their errors."""
