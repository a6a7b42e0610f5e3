"""Turns the figures of a table into relativities, whether they are written as multipliers, loadings or percentages."""

from collections.abc import Callable, Iterable

import numpy as np

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside.context import Choices, FileContext, answer_for
from ctcore.outside.tables import headings
from ctcore.outside.tables.grids import UNCALCULATED, GridCell
from ctcore.outside.tables.headings import mentions, says
from ctcore.outside.tables.layouts import WrittenTable
from ctcore.wording import capitalised

_NO_PRICE = r"|n a|na|refer\w*( .*)?|declined?|tb[acd]|not (offered|available|applicable)|no quote"
_NO_COVER = r"not covered|no cover|excluded"
_KINDS: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "relativity": ("Multipliers, as they stand", lambda x: x),
    "loading": ("Loadings: 0.1 or 10% multiplies by 1.1", lambda x: 1 + x),
    "discount": ("Discounts: 0.1 or 10% multiplies by 0.9", lambda x: 1 - x),
    "percent": ("Percentages of the base: 110 multiplies by 1.1", lambda x: x / 100),
    "points": ("Loadings in percentage points: 10 multiplies by 1.1", lambda x: 1 + x / 100),
    "discount-points": ("Discounts in percentage points: 10 multiplies by 0.9", lambda x: 1 - x / 100),
    "log": ("Logarithms, such as a GLM's coefficients: 0.1 multiplies by 1.105", np.exp),
}


def leave_out(name: str) -> Choices:
    """Return the answer that a table is no part of the tariff."""
    return {f"{name}=": ("None: it is no part of the tariff", {"ignore": [name]})}


def decimal_mark(tables: Iterable[WrittenTable]) -> str | None:
    """Return the decimal mark of the relativities that are text, if they agree. None of them is in the thousands."""
    cells = [entry.cell for table in tables if not holds_rates(table) for entry in table.entries]
    marks = {
        min(cell.readings, key=lambda mark: abs(cell.readings[mark]))
        for cell in cells
        if len(cell.readings) == 1 or len(set(cell.readings.values())) > 1
    }
    return marks.pop() if len(marks) == 1 else None


def holds_rates(table: WrittenTable) -> bool:
    """Return whether a table holds base rates by level, in place of relativities."""
    is_base = any(map(headings.is_base, [table.heading, *table.titles[:1]]))
    return is_base and not mentions(table.heading, headings.RELATIVITY)


def refuse_fault(cell: GridCell, where: str) -> None:
    if cell.fault:
        remedy = " Open the workbook in Excel, and save it again." if cell.fault == UNCALCULATED else ""
        raise InputError(f"{capitalised(where)} has {cell.fault} in place of a figure.{remedy}")


def relativities_of(table: WrittenTable, mark: str | None, context: FileContext) -> Floats:
    """Return each entry's relativity, or NaN where it gives no price."""
    figures = np.array([_figure(entry.cell, entry.where, mark, holds_rates(table)) for entry in table.entries])
    kind = answer_for(context.options.figures, table.name)
    if kind and kind not in _KINDS:
        raise InputError(f"The figures of {table.name} must be one of {', '.join(_KINDS)}, not {kind!r}.")
    kinds = [kind] if kind else _likely_kinds(table, figures[~np.isnan(figures)])
    if len(kinds) > 1:
        shown = ", ".join(entry.cell.text for entry in table.entries[:4])
        wording = f"The figures of {table.name!r} ({table.entries[0].where}) start {shown}. What are they?"
        context.ask_about(table.name, "figures", wording, {k: _KINDS[k][0] for k in kinds}, leave_out(table.name))
        return np.ones(len(figures))
    if kinds != ["relativity"]:
        context.note(f"The figures of {table.name} are not multipliers. {_KINDS[kinds[0]][0]}.")
    relativities = _KINDS[kinds[0]][1](figures)
    for place, entry in enumerate(table.entries):
        if not entry.cell.readings and says(entry.cell.text, _NO_COVER):
            relativities[place] = 0
        elif relativities[place] < 0:
            raise InputError(f"{capitalised(entry.where)} has {entry.cell.text}, which would make a price negative.")
    return relativities


def _figure(cell: GridCell, where: str, mark: str | None, is_rate: bool) -> float:
    refuse_fault(cell, where)
    if cell.readings:
        likelier = (max if is_rate else min)(cell.readings.values(), key=abs)
        return cell.readings.get(mark or "", likelier)
    if says(cell.text, f"{_NO_PRICE}|{_NO_COVER}"):
        return np.nan
    raise InputError(f"{capitalised(where)} has {cell.text!r} where a relativity should be.")


def _likely_kinds(table: WrittenTable, figures: Floats) -> list[str]:
    """Return what a table's figures may be, likeliest first. Only one is returned if there is no doubt."""
    if holds_rates(table) or not len(figures):
        return ["relativity"]
    texts = [entry.cell.text for entry in table.entries if entry.cell.readings]
    wording = table.heading if mentions(table.heading, headings.RELATIVITY) else f"{table.heading} {table.name}"
    is_discount = mentions(wording, "discounts?")
    is_loading = mentions(wording, "load(ing)?s?|surcharges?|adjustments?")
    is_percent = any("%" in text for text in texts)
    low, middle, high = figures.min(), np.median(figures), figures.max()
    if is_percent and (low < 0 or any(text.startswith("+") for text in texts)):
        return ["discount", "loading"] if is_discount and not is_loading and low < 0 < high else ["loading"]
    if not is_percent and (np.median(np.abs(figures)) >= 5 or (high >= 5 and low <= 0 and not (figures % 1).any())):
        if low > 0 and 50 <= middle <= 200:
            return ["percent", "points", "relativity"]
        return ["discount-points", "points", "percent"] if is_discount else ["points", "percent", "relativity"]
    if mentions(wording, "log|ln|beta|estimate") and middle < 0.5:
        return ["log", "loading", "relativity"]
    if is_discount and not is_loading and low >= 0 and high < 1:
        return ["discount"] if low == 0 or is_percent else ["discount", "relativity"]
    if is_loading and low <= 0 and (low < 0 or middle < 0.5):
        return ["loading"] if high < 1.5 or is_percent else ["loading", "points"]
    if low < 0:
        is_slip = (figures < 0).sum() == 1 and middle > 0.7  # it is refused with its row
        return ["relativity"] if is_slip else ["loading", "log"]
    is_small = ((figures > 0) & (figures < 0.5)).any()
    if high < 0.5 or (low == 0 and (is_small or high < 1)):
        return ["loading", "discount", "relativity"] if high > 0 else ["relativity", "loading"]
    if (is_loading or is_discount) and 1 not in figures and (is_percent or low < 0.5):
        return ["loading", "relativity", "discount"]
    return ["relativity"]
