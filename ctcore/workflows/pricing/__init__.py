"""Proposing rates, quoting with them and shipping them."""
