"""Reads a build-up: from JSON, or from a table with a row for each figure."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ctcore.errors import InputError
from ctcore.indication.build_up import COVER_ITEMS, ITEMS, BuildUp
from ctcore.models.manual.factors import labels
from ctcore.portfolio.spelling import folded
from ctcore.pricing.reading import read_every_row
from ctcore.tariff.writers.listing import GUARD
from ctcore.wording import capitalised, listed

_TEXTS = ["item", "cover", "column", "level"]


def build_up_of(fields: bytes | dict[str, Any]) -> BuildUp:
    """Make a build-up of JSON or of its fields, or say what is wrong with them."""
    try:
        return BuildUp.model_validate_json(fields) if isinstance(fields, bytes) else BuildUp.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        fault = first["msg"].replace("Input should", "it must").removeprefix("Value error, ")
        if first["type"] == "less_than":
            fault = "it must be under 100%. In a file, 10% is written as 10% or 0.1"
        names = [part.replace("_", " ") for part in first["loc"] if isinstance(part, str)]
        raise InputError(f"{capitalised(names[-1] if names else 'the build-up')}: {fault}.") from error


def read_build_up(path: Path, **answers: Any) -> BuildUp:
    """Read a file that has an `item` and a `value` on each row, and may name a `cover`, or a `column` and `level`."""
    if path.suffix.lower() == ".json":
        return build_up_of(path.read_bytes())
    general: dict[str, Any] = {}
    covers: dict[str, dict[str, Any]] = {}
    channels: dict[str, dict[str, Any]] = {}
    columns, items = {}, {folded(item): item for item in ITEMS}
    for number, (name, cover, column, level, value, written) in _rows(path, answers).iterrows():
        place = f"Row {number} of {path.name}"
        if not (item := items.get(folded(name)) or items.get(folded(name).removesuffix("s"))):
            known = listed((item.replace("_", " ") for item in ITEMS), len(ITEMS))
            raise InputError(f"{place}: {name!r} is no item of a build-up. They are {known}.")
        if pd.isna(value) or (item == "fixed_expense" and "%" in written):
            raise InputError(f"{place}: the {name} must be {'a sum of money' if pd.notna(value) else 'a number'}.")
        if cover and item not in COVER_ITEMS:
            raise InputError(f"{place}: the {name} cannot differ by cover.")
        if (column or level) and not (item == "commission" and column and level):
            raise InputError(f"{place}: only commission differs by channel, and it needs both a column and a level.")
        figures = general
        if cover:
            figures = covers.setdefault(folded(cover), {"cover": cover})
        elif level:
            columns[folded(column)], figures = column, channels.setdefault(level, {"channel": level})
        if item in figures:
            raise InputError(f"{place} gives a figure that an earlier row gives. Keep one of them.")
        figures[item] = value
    if len(columns) > 1:
        raise InputError(f"Commission can follow one column, and {path.name} names {listed(columns.values())}.")
    by_channel = {"channel_column": next(iter(columns.values()), None), "channels": list(channels.values())}
    return build_up_of(general | by_channel | {"covers": list(covers.values())})


def _rows(path: Path, answers: dict[str, Any]) -> pd.DataFrame:
    """Return each row's `_TEXTS`, its value, and that as it was written."""
    source = read_every_row(path, answers, "a figure")
    if not (source.has("item") and source.has("value")):
        raise InputError(f"{path.name} needs columns named item and value. It may have cover, column and level too.")
    # A column with a misspelt heading would turn one cover's figure into every cover's.
    if stray := [name for name in source.frame.columns if folded(name) not in (*_TEXTS, "value", "note")]:
        raise InputError(f"{path.name} has a column {stray[0]!r}. It may have {', '.join(_TEXTS)}, value and note.")
    source.refuse_lost_cells("value")
    texts = {n: labels(source.column(n)).set_axis(source.frame.index) for n in (*_TEXTS, "value") if source.has(n)}
    table = pd.DataFrame(texts).reindex(columns=[*_TEXTS, "value"]).astype(object).fillna("")
    table = table.replace(GUARD, "", regex=True).map(str.strip)
    return table.assign(value=source.numbers("value"), written=table["value"])
