"""Puts the questions: all in one round, each with its likeliest answers first."""
