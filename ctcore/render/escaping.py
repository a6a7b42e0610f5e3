"""Writes out control characters, which no document can hold, so that two levels that differ by one still differ."""

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from typing import Any

# These would reverse the text that follows them, our own figures included.
_OVERRIDES = "\u202a-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufffe\uffff{_OVERRIDES}]")
_OVERRIDE = re.compile(f"[{_OVERRIDES}]")


def escaped(part: Any, symbols: str = "") -> Any:
    """Return a document, or any part of one, with each control character and each of `symbols` written as its code."""
    codes = {ord(symbol): f"[U+{ord(symbol):04X}]" for symbol in symbols}
    return _with_text(part, lambda text: _CONTROL.sub(_written_out, text.translate(codes).replace("\r\n", "\n")))


def for_screen(part: Any) -> Any:
    """Write out only the overrides of direction, since a browser can hold any other character."""
    return _with_text(part, partial(_OVERRIDE.sub, _written_out))


def _written_out(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def _with_text(part: Any, changed: Callable[[str], str]) -> Any:
    if isinstance(part, str):
        return changed(part)
    if isinstance(part, list | tuple):
        return [_with_text(each, changed) for each in part]
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = {field.name: _with_text(getattr(part, field.name), changed) for field in dataclasses.fields(part)}
        return dataclasses.replace(part, **fields)
    return part
