"""Finds why a rating engine's prices are not the model's."""
