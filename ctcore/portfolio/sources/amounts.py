"""Reads columns of money, and their currency."""

import re

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.numbers import BARE_NUMBER, CURRENCY_CODES, CURRENCY_SIGNS, MISREAD_EURO
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, words
from ctcore.wording import listed

_SIGNS = CURRENCY_SIGNS | {MISREAD_EURO: "EUR"}
_MARK = "|".join([*map(re.escape, _SIGNS), rf"(?<![A-Za-z])(?:{CURRENCY_CODES})(?![A-Za-z])"])


def amount_columns(source: TypedTable, amount: str | None) -> list[str]:
    """Return the columns of an amount: one, or several written as Paid+Outstanding."""
    if not amount:
        return []
    parts = [part.strip() for part in amount.split("+")]
    return [source.title(name) for name in (parts if not source.has(amount) and all(parts) else [amount])]


def added_up(source: TypedTable, names: list[str]) -> "pd.Series":
    """Return the sum of some columns, missing where none of them holds a number."""
    return pd.DataFrame({name: source.numbers(name) for name in names}).sum(axis=1, min_count=1)


def read_amounts(source: TypedTable, amount: str, *, blanks_are_nil: bool) -> pd.DataFrame:
    """Return each row's `amount`, missing if it has none, whether any of it is `unreadable`, and that `text`."""
    names = amount_columns(source, amount)
    if blanks_are_nil:
        for name in names:
            source.refuse_lost_cells(name)
    unreadable = pd.DataFrame({name: source.numbers(name).isna() & ~source.blank(name) for name in names})
    rows = pd.DataFrame({"amount": added_up(source, names), "unreadable": unreadable.any(axis=1), "text": None})
    for name in names:
        rows.loc[unreadable[name], "text"] = source.column(name)[unreadable[name]].astype("str")
    return rows


def currency_in(source: TypedTable, names: list[str]) -> str | None:
    """Return the currency shown by signs in the columns' cells or headings, or by a column of currency codes."""
    marks: set[str] = set()
    for name in names:
        marks |= set(re.findall(_MARK, f"{name} {words(name).upper()}"))
        if is_text(column := source.column(name)):
            levels = column.cat.categories.astype("str")
            marks |= set(re.findall(_MARK, " ".join(levels[~levels.str.fullmatch(BARE_NUMBER)])))
    currencies = {_SIGNS.get(mark, mark) for mark in marks}
    for name, column in source.frame.items() if names and not currencies else []:
        if re.fullmatch(r"(currency|ccy)( code)?", words(str(name))) and is_text(column):
            codes = {code.upper() for code in column.dropna().unique() if re.fullmatch("[A-Za-z]{3}", code)}
            currencies = pooling.total("currencies", codes)
    if len(currencies) > 1:
        raise InputError(
            f"The money in {listed(names)} is in {listed(sorted(currencies))}. Convert it to one currency."
        )
    return next(iter(currencies), None)
