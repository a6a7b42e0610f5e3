"""How numbers, lists, counts and dates are written in every message and document."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

Style = Literal["text", "count", "1", "2", "3", "percent", "rate", "per 100", "change", "signed", "plain"]

FORMATS: dict[Style, str] = {
    "count": ",.0f", "1": ",.1f", "2": ",.2f", "3": ",.3f", "percent": ".1%", "rate": ".2%", "change": "+.1%",
    "per 100": ",.2f", "signed": "+.3f", "plain": "g",
}  # fmt: skip


def shown(value: Any, style: Style) -> str:
    """Write a value in a style. One that is not known is "n/a"."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "n/a"
    if style == "text" or isinstance(value, str):
        return str(value)
    if style == "plain":
        return in_full(value)
    value = 100 * value if style == "per 100" else value
    # "z" drops the minus sign from a figure that rounds to zero.
    return format(value, re.sub(r"^\+?", r"\g<0>z", FORMATS[style]))


def in_full(value: float, separator: Literal["", ","] = "") -> str:
    """Write a number with only the decimals that it needs, and never as a power of ten."""
    rounded = Decimal(f"{value:.0f}" if abs(value) >= 1e6 else f"{value:g}")
    return format(rounded, f"z{separator}f")


def some_share(share: float) -> str:
    """Write a share that is above nil, so that it never reads as nil."""
    return "under 0.1%" if share < 0.001 else f"{share:.1%}"


def with_interval(row: Any, name: str, style: Style, noun: str = "interval") -> str:
    """Write a row's figure, with the ends that it has as `<name>_low` and `<name>_high`."""
    low, high = (shown(row[f"{name}_{end}"], style) for end in ("low", "high"))
    return f"{shown(row[name], style)} (95% {noun} {low} to {high})"


def in_money(amount: float, sign: str, places: int = 0) -> str:
    figure = f"{amount:z,.{places}f}"
    return f"-{sign}{figure[1:]}" if figure.startswith("-") else f"{sign}{figure}"


def rounded_money(amount: float, sign: str) -> str:
    """Write a sum that is an estimate, to three figures."""
    rounded = float(f"{amount:.3g}")
    if abs(rounded) < 1e6:
        return in_money(rounded, sign)
    return f"{in_money(rounded / 1e6, sign, 2 if abs(rounded) < 1e7 else 1 if abs(rounded) < 1e8 else 0)} million"


def listed(items: Iterable[str], most: int = 4) -> str:
    """Join names as "a, b and c". Beyond `most`, the last place counts the rest."""
    names = list(items)
    names = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" if round(count) == 1 else f"{count:,.0f} {noun}s"


def capitalised(words: str) -> str:
    """Give the first letter a capital. Unlike `str.capitalize`, it leaves "the GLM" its capitals."""
    return words[:1].upper() + words[1:]


def period_in_a_sentence(label: str) -> str:
    """Name a period. One that is only numbered, and is no year, needs the word."""
    is_numbered = re.fullmatch(r"\d{1,3}( to \d{1,3})?", label)
    return f"period {label}" if is_numbered else label


def day(when: date | str) -> str:
    """Write a date. Text must be an ISO time, as records hold."""
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    return f"{when.day} {when:%b %Y}"


def moment(at: str) -> str:
    return f"{day(at)}, {datetime.fromisoformat(at):%H:%M:%S} UTC"
