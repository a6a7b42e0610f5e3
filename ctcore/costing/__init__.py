"""Brings claims and premiums to the money of the period that the rates will cover."""
