"""The `ctcore` command."""

from ctcore.cli import amending, auditing, importing, pricing, reviewing, shipping
from ctcore.cli.commands import main

__all__ = ["amending", "auditing", "importing", "main", "pricing", "reviewing", "shipping"]
