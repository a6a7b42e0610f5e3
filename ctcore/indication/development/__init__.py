"""How much of each period's claims is still to come."""
