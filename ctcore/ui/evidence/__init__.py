"""The controls with which a reader explores a review's evidence."""
