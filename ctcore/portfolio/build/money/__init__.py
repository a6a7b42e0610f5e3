"""Attaches claims, amounts and premiums to a portfolio's rows."""
