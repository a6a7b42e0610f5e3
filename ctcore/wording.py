"""How lists, counts and dates are written in every message and document."""

from collections.abc import Iterable
from datetime import date, datetime


def listed(items: Iterable[str], most: int = 4) -> str:
    names = list(items)
    names = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def day(when: date | str) -> str:
    """Text must be an ISO time, as records hold."""
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    return f"{when.day} {when:%b %Y}"


def moment(at: str) -> str:
    return f"{day(at)}, {datetime.fromisoformat(at):%H:%M:%S} UTC"
