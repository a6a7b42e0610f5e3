"""The cap on claims, and the loading by which the cost above it returns."""
