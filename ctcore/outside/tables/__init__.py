"""Reads a tariff from the tables that people keep: `grids`, then `blocks`, `layouts` and `assembling`."""
