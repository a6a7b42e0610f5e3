"""Rating factors as lookup tables."""
