"""Control characters, which no document can hold, written out so that two levels that differ by one still differ."""

import dataclasses
import re
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\uf8ff\ufffe\uffff]")


def escaped(part: Any) -> Any:
    """A document, or any part of one, with `\\x1b` in place of that character in all its text."""
    if isinstance(part, str):
        return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), part.replace("\r\n", "\n"))
    if isinstance(part, list | tuple):
        return [escaped(each) for each in part]
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        return dataclasses.replace(part, **{f.name: escaped(getattr(part, f.name)) for f in dataclasses.fields(part)})
    return part
