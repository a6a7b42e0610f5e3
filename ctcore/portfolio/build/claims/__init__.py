"""Gives each row its claims, from columns or from a claims file, and lays out the table of claims."""
