"""The `ctcore` command."""

from ctcore.cli import amending, auditing, importing, reviewing, shipping
from ctcore.cli.commands import main

__all__ = ["amending", "auditing", "importing", "main", "reviewing", "shipping"]
