"""The chance that an offer is taken up, and how it moves with the price."""
