"""The default model: a one-layer Credibility Transformer on a manual rate."""
