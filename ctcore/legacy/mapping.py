"""Reads a mapping that format 2 saved, in a record or in a user's JSON file, as today's."""

from typing import Any


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with the names of the perils last seen, which format 2 kept as `perils`, in `known_perils`."""
    return fields | {"perils": None, "known_perils": fields["perils"] or []}
