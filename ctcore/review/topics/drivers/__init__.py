"""Why this price? Importance, relativities and the factor register."""
