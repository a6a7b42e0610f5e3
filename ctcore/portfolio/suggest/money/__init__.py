"""Settles the columns of amounts, premiums and predictions, the gaps in the claims, and who is covered."""
