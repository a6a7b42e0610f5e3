"""Training a model, scoring a portfolio with it, and opening a review."""
