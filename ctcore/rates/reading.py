"""A file of changes: a row for each, with a factor, a level, a multiplier or a relativity, and a reason."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ctcore.errors import InputError
from ctcore.models.tables.factors import labels
from ctcore.portfolio import spelling
from ctcore.portfolio.parsing import Parser
from ctcore.portfolio.reading import read_table
from ctcore.portfolio.tidying import folded
from ctcore.rates.changes import MOST_CHANGES, Changes, Scale, Set, validated

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)"
_RANGES = {
    rf"{_NUMBER}\s*(?:to|-|\u2013|\.\.)\s*{_NUMBER}": ("low", "high"),
    rf"(?:from|>=|\u2265)\s*{_NUMBER}": ("low",),
    rf"{_NUMBER}\s*(?:\+|and above|and over|or more)": ("low",),
    rf"(?:up to|<=|\u2264)\s*{_NUMBER}": ("high",),
    rf"{_NUMBER}\s*(?:and below|and under|or less)": ("high",),
    rf"(?:over|above|>)\s*{_NUMBER}": ("above",),
    rf"(?:under|below|<)\s*{_NUMBER}": ("below",),
    _NUMBER: ("both",),
}


def where(level: str, *, is_number: bool) -> dict[str, Any]:
    """A level as a change's fields. For a number it is a value or a range, such as 18 to 24, 80+ or under 25."""
    # Our own downloads put an apostrophe before text that a spreadsheet would take for a formula.
    level = re.sub(r"^'(?=\s*[=+\-@])", "", level)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", level.strip().lower())
    for pattern, ends in _RANGES.items() if is_number else ():
        if found := re.fullmatch(pattern, text):
            values = dict(zip(ends, map(float, found.groups()), strict=True))
            if "both" in values:
                return {"low": values["both"], "high": values["both"]}
            if "above" in values:
                return {"low": float(np.nextafter(values["above"], np.inf))}
            return {"high": float(np.nextafter(values["below"], -np.inf))} if "below" in values else values
    return {"levels": (level,)}


def read_changes(path: Path, numbers: Collection[str], reason: str = "", **answers: Any) -> Changes:
    """`numbers` are the factors that are numbers, and `reason` is for rows that give none. A JSON file holds a list of
    changes of any kind. A row that leaves its figure blank changes nothing.
    """
    if path.suffix.lower() == ".json":
        return validated(path.read_bytes())
    source = Parser(read_table(path, answers.get("sheet"), encoding=answers.get("encoding")), answers.get("decimal"))
    figures = [name for name in ("multiplier", "relativity") if source.has(name)]
    if not (source.has("factor") and source.has("level") and figures):
        raise InputError(f"{path.name} needs columns named factor, level, multiplier (or relativity) and reason.")
    texts = [name for name in ("factor", "level", "reason") if source.has(name)]
    table = pd.DataFrame({name: labels(source.column(name)).set_axis(source.frame.index) for name in texts})
    table = table.reindex(columns=["factor", "level", "reason"]).astype(object).fillna("")
    for name in figures:
        table[name] = source.numbers(name)
        # 5% could be meant as 0.05 or as 1.05.
        is_percentage = labels(source.column(name)).str.contains("%").fillna(False).to_numpy()
        if (bad := (table[name].isna() & ~source.blank(name)) | is_percentage).any():
            raise InputError(f"Row {bad.idxmax()} of {path.name}: the {name} is not a plain number, such as 1.05.")
    table = table.dropna(subset=figures, how="all")
    if len(table) > MOST_CHANGES:
        raise InputError(f"{path.name} makes {len(table):,} changes; the limit is {MOST_CHANGES:,}.")
    is_number = set(map(folded, numbers))
    changes = {
        place: _change(f"Row {place} of {path.name}", row, reason, is_number=folded(row["factor"]) in is_number)
        for place, row in table.iterrows()
    }
    if twice := _overlapping(changes):
        raise InputError(f"Row {twice} of {path.name} changes a value that an earlier row changes. Keep them apart.")
    return tuple(changes.values())


def _overlapping(changes: dict[int, Scale | Set]) -> int | None:
    """The first row that would compound with an earlier one."""
    named, ranges = set[tuple[str, str]](), dict[str, list[tuple[float, float]]]()
    for place, change in changes.items():
        factor = folded(change.factor)
        if change.levels:
            key = factor, spelling.keys(pd.Series(change.levels, dtype="str"))[0]
            if key in named:
                return place
            named.add(key)
        else:
            low, high = -np.inf if change.low is None else change.low, np.inf if change.high is None else change.high
            if any(low <= end and start <= high for start, end in ranges.setdefault(factor, [])):
                return place
            ranges[factor].append((low, high))
    return None


def _change(place: str, row: "pd.Series", reason: str, *, is_number: bool) -> Scale | Set:
    given = row.drop(["factor", "level", "reason"]).dropna()
    if len(given) > 1 or not (row["factor"] and row["level"]):
        raise InputError(f"{place} needs a factor, a level, and either a multiplier or a relativity.")
    if not (why := row["reason"].strip() or reason.strip()):
        raise InputError(f"{place} has no reason. Every change needs one.")
    kind = Scale if "multiplier" in given else Set
    try:
        return kind(factor=row["factor"], reason=why, **where(row["level"], is_number=is_number), **given.to_dict())
    except ValidationError as error:
        first = error.errors()[0]
        fault = first["msg"].replace("Input should", f"the {''.join(map(str, first['loc']))} must")
        raise InputError(f"{place}: {fault.removeprefix('Value error, ')}.") from error
