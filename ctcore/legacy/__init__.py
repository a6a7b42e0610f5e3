"""Reads what earlier releases stored. It is loaded only when such data is met, and its rules never change."""
