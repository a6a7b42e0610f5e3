"""Checks, verdicts and the sections that present them, on screen and in documents alike."""
