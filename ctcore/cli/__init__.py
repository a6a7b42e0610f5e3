"""The `ctcore` command."""

from ctcore.cli import auditing, importing, reviewing
from ctcore.cli.commands import main

__all__ = ["auditing", "importing", "main", "reviewing"]
