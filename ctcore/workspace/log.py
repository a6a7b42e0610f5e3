"""Hashes, and the entries of the audit log."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ctcore.wording import moment

Entry = Mapping[Any, Any]
NO_ENTRY = "0" * 64


def canonical(value: Any) -> str:
    # Only tampering puts bytes in a column of text, and they must then fail to match, not fail to hash.
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=repr)


def digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry_hash(entry: Entry) -> str:
    return digest(canonical([entry[name] for name in ("number", "at", "actor", "action", "record", "previous")]))


def is_intact(entry: Entry) -> bool:
    return bool(entry_hash(entry) == entry["hash"])


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def time_of(entry: Entry) -> str:
    """Write an entry's time. An edited entry's time may be anything, so it is shown as it stands."""
    return moment(entry["at"]) if is_intact(entry) else str(entry["at"])


def described(entry: Entry) -> str:
    return f'entry {entry["number"]} ("{entry["action"]}", by {entry["actor"]} on {time_of(entry)})'


def as_row(entry: Entry) -> dict[str, int | str]:
    action = str(entry["action"]) if is_intact(entry) else f"EDITED: {entry['action']}"
    return {
        "Entry": entry["number"],
        "Time": time_of(entry),
        "Who": str(entry["actor"]),
        "What": action,
        "Hash begins": str(entry["hash"])[:12],
    }
