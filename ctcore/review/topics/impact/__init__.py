"""Whose price moves, and how far?"""
