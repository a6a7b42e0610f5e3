"""Trains an ensemble of networks."""
