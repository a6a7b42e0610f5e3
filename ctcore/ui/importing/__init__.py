"""The forms that bring a portfolio in."""
