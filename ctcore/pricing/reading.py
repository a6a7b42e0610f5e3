"""A file of changes: a row for each, with a factor, a level, a multiplier or a relativity, and a reason."""

import json
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ctcore.errors import InputError
from ctcore.models.manual.factors import labels
from ctcore.portfolio import spelling
from ctcore.portfolio.sources.reading import read_table
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded
from ctcore.pricing.changes import (
    MOST_CHANGES,
    AnyChange,
    AnyTarget,
    Changes,
    Lapses,
    Limits,
    Multiply,
    MultiplyPeril,
    Rebase,
    Refit,
    Set,
    TablesOnly,
    validated,
)
from ctcore.tariff.writers.listing import GUARD

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)"
_RANGES = {
    rf"{_NUMBER}\s*(?:to|-|\u2013|\.\.)\s*{_NUMBER}": ("low", "high"),
    rf"{_NUMBER}\s*to under\s*{_NUMBER}": ("low", "below"),
    rf"over\s*{_NUMBER}\s*to under\s*{_NUMBER}": ("above", "below"),
    rf"over\s*{_NUMBER}\s*to\s*{_NUMBER}": ("above", "high"),
    rf"(?:from|>=|\u2265)\s*{_NUMBER}": ("low",),
    rf"{_NUMBER}\s*(?:\+|and above|and over|or more)": ("low",),
    rf"(?:up to|<=|\u2264)\s*{_NUMBER}": ("high",),
    rf"{_NUMBER}\s*(?:and below|and under|or less)": ("high",),
    rf"(?:over|above|>)\s*{_NUMBER}": ("above",),
    rf"(?:under|below|<)\s*{_NUMBER}": ("below",),
    _NUMBER: ("both",),
}


def where(level: str, *, is_number: bool) -> dict[str, Any]:
    """Read a level as a change's fields. For a number it is a value or a range, such as 18 to 24, 80+ or under 25."""
    level = re.sub(GUARD, "", level)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", level.strip().lower())
    for pattern, ends in _RANGES.items() if is_number else ():
        if match := re.fullmatch(pattern, text):
            values = dict(zip(ends, map(float, match.groups()), strict=True))
            return {"low": values["both"], "high": values["both"]} if "both" in values else values
    return {"levels": (level,)}


def read_every_row(path: Path, answers: dict[str, Any], each_is: str) -> TypedTable:
    """Read a table, or refuse it if the reader took any row for a total or a remark and set it aside."""
    table = read_table(path, answers.get("sheet"), encoding=answers.get("encoding"))
    if dropped := [note for note in table.notes if "set aside" in note and "above the header" not in note]:
        raise InputError(f"{dropped[0].rstrip('.')}. Every row under the header must be {each_is}: mend or remove it.")
    return TypedTable(table, answers.get("decimal"))


def read_changes(path: Path, numbers: Collection[str], reason: str = "", **answers: Any) -> Changes:
    """Read a file of changes.

    `numbers` are the factors that are numbers, and `reason` is for rows that give none. A JSON file holds a list of
    changes of any kind. A row that leaves its figure blank changes nothing.
    """
    if path.suffix.lower() == ".json":
        return _from_json(path)
    source = read_every_row(path, answers, "a change")
    figures = [name for name in ("multiplier", "relativity") if source.has(name)]
    if not (source.has("factor") and source.has("level") and figures):
        raise InputError(f"{path.name} needs columns named factor, level, multiplier (or relativity) and reason.")
    texts = [name for name in ("factor", "level", "peril", "reason") if source.has(name)]
    for name in ("factor", "level", *figures):
        source.refuse_lost_cells(name)
    table = pd.DataFrame({name: labels(source.column(name)).set_axis(source.frame.index) for name in texts})
    table = table.reindex(columns=["factor", "level", "peril", "reason"]).astype(object).fillna("")
    for name in figures:
        table[name] = source.numbers(name)
        # 5% could be meant as 0.05 or as 1.05.
        is_percentage = labels(source.column(name)).str.contains("%").fillna(False).to_numpy()
        # Only an empty cell changes nothing. An n/a is more likely a look-up that failed.
        if (bad := (table[name].isna() & source.column(name).notna()) | is_percentage).any():
            raise InputError(
                f"Row {bad.idxmax()} of {path.name}: the {name}, {source.column(name)[bad.idxmax()]}, is not a plain "
                "number, such as 1.05. To change nothing, leave it empty."
            )
    table = table.dropna(subset=figures, how="all")
    _refuse_too_many(path, len(table))
    is_number = set(map(folded, numbers))
    changes = {
        place: _change(f"Row {place} of {path.name}", row, reason, is_number=folded(row["factor"]) in is_number)
        for place, row in table.iterrows()
    }
    if twice := _overlapping(changes):
        raise InputError(f"Row {twice} of {path.name} changes a value that an earlier row changes. Keep them apart.")
    return tuple(changes.values())


def _refuse_too_many(path: Path, count: int) -> None:
    if count > MOST_CHANGES:
        raise InputError(f"{path.name} makes {count:,} changes; the limit is {MOST_CHANGES:,}.")


def _from_json(path: Path) -> Changes:
    def once_each(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [name for name, count in Counter(name for name, _ in fields).items() if count > 1]:
            raise InputError(f"A change in {path.name} gives its {twice[0]} more than once.")
        return dict(fields)

    try:
        listed = json.loads(path.read_bytes(), object_pairs_hook=once_each)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    changes = validated(listed)
    _refuse_too_many(path, len(changes))
    numbered = dict(enumerate(changes, 1))
    of_values = {place: each for place, each in numbered.items() if isinstance(each, Multiply | MultiplyPeril | Set)}
    if twice := _overlapping(of_values):
        raise InputError(f"Change {twice} of {path.name} changes a value that an earlier one changes. Keep them apart.")
    firsts: dict[object, int] = {}
    for place, change in numbered.items():
        if (subject := _subject(change)) and (first := firsts.setdefault(subject, place)) != place:
            raise InputError(f"Change {place} of {path.name} repeats or replaces change {first}. Keep one of them.")
    return changes


def _subject(change: AnyChange) -> object:
    """Return what two changes share if the second would compound with the first, or undo it.

    None if it may come again.
    """
    match change:
        case _ if isinstance(change, AnyTarget):
            return "target"
        case Lapses():
            return "lapses"
        case Limits():
            return "limits"
        case TablesOnly():
            return "tables only"
        case Rebase() | Refit():
            return None
    fields = change.model_dump(exclude={"reason", "author"})
    return repr(fields | {"factor": folded(fields.get("factor") or "")})


def _overlapping(changes: dict[int, Multiply | MultiplyPeril | Set]) -> int | None:
    """Find the first row that would compound with an earlier one."""
    named, ranges = set[tuple[str, str]](), dict[str, list[tuple[float, float]]]()
    for place, change in changes.items():
        factor = f"{folded(getattr(change, 'peril', ''))}/{folded(change.factor or '')}"
        if change.levels:
            keys = {(factor, key) for key in spelling.keys(pd.Series(change.levels, dtype="str"))}
            if keys & named:
                return place
            named |= keys
        else:
            low, high = change.edges
            if any(low < end and start < high for start, end in ranges.setdefault(factor, [])):
                return place
            ranges[factor].append((low, high))
    return None


def _change(place: str, row: "pd.Series", reason: str, *, is_number: bool) -> Multiply | MultiplyPeril | Set:
    given = row.drop(["factor", "level", "peril", "reason"]).dropna()
    if row["peril"] and "relativity" in given:
        raise InputError(f"{place} is for one peril, so it needs a multiplier, and no relativity.")
    is_whole_peril = row["peril"] and not (row["factor"] or row["level"])
    if len(given) > 1 or not (is_whole_peril or (row["factor"] and row["level"])):
        raise InputError(f"{place} needs a factor, a level, and either a multiplier or a relativity.")
    if not (why := row["reason"].strip() or reason.strip()):
        raise InputError(f"{place} has no reason. Every change needs one.")
    fields = {"reason": why} | given.to_dict()
    if not is_whole_peril:
        fields |= {"factor": row["factor"]} | where(row["level"], is_number=is_number)
    try:
        if row["peril"]:
            return MultiplyPeril(peril=row["peril"], **fields)
        return Multiply(**fields) if "multiplier" in given else Set(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        fault = first["msg"].replace("Input should", f"the {''.join(map(str, first['loc']))} must")
        raise InputError(f"{place}: {fault.removeprefix('Value error, ')}.") from error
