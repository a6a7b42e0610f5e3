"""Editions of a review, and the reports and bundles made from them."""
