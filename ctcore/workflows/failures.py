"""Puts the failures that a user can do something about into words."""

import errno
import sqlite3

from pydantic import ValidationError
from sqlalchemy.exc import DBAPIError

from ctcore.errors import InputError

DISK_FULL = "The disk is full, so this was not stored. What was stored before is intact. Free some space and try again."


def explain(error: BaseException) -> str | None:
    """Put a failure into words, or return None for a fault in ctcore itself."""
    if isinstance(error, DBAPIError) and error.orig:
        error = error.orig
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        subject = " ".join(map(str, first["loc"])).replace("_", " ").capitalize() or "That is not valid"
        fault = first["msg"].replace("Input should", "it must")
        if first["type"] == "string_too_short":
            fault = "it cannot be empty"
        return f"{subject}: {fault.removeprefix('Value error, ')}."
    full = (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    )
    # safetensors passes on the system's message, but not its number.
    if full or "No space left on device" in str(error):
        return DISK_FULL
    if getattr(error, "sqlite_errorname", "").startswith("SQLITE_READONLY"):
        return "The workspace is read-only, and this must be written in its log. Use a copy that you can write to."
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return (
            "The workspace is busy with someone else's change, so this was not stored. Nothing is damaged. Try again."
        )
    if isinstance(error, sqlite3.DatabaseError):
        return f"The workspace's database could not be used: {error}. If it is damaged, restore a backup."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Close other programs, or use fewer rows."
    return None
