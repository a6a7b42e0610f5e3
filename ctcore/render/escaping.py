"""Control characters, which no document can hold, written out so that two levels that differ by one still differ."""

import dataclasses
import re
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufffe\uffff]")


def escaped(part: Any, symbols: str = "") -> Any:
    """A document, or any part of one, with `\\x1b` in place of that character in all its text, and the code of
    each of `symbols`.
    """
    if isinstance(part, str):
        part = part.translate({ord(symbol): f"[U+{ord(symbol):04X}]" for symbol in symbols})
        return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), part.replace("\r\n", "\n"))
    if isinstance(part, list | tuple):
        return [escaped(each, symbols) for each in part]
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = {field.name: escaped(getattr(part, field.name), symbols) for field in dataclasses.fields(part)}
        return dataclasses.replace(part, **fields)
    return part
