"""Reads columns of money, and their currency."""

import re

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.parsing import Parser, words
from ctcore.portfolio.spelling import is_text
from ctcore.wording import listed

_SIGNS = {"£": "GBP", "€": "EUR", "$": "USD", "¥": "JPY", "₹": "INR", "zł": "PLN", "Kč": "CZK"}
_MARK = "|".join([*map(re.escape, _SIGNS), r"\b(?:GBP|USD|EUR|CHF|PLN|CZK|SEK|NOK|DKK)\b"])


def amount_columns(source: Parser, amount: str | None) -> list[str]:
    """One column, or several written as Paid+Outstanding."""
    if not amount:
        return []
    parts = [part.strip() for part in amount.split("+")]
    return [source.title(name) for name in (parts if not source.has(amount) and all(parts) else [amount])]


def added_up(source: Parser, names: list[str]) -> "pd.Series":
    """Missing where none of the columns holds a number."""
    return pd.DataFrame({name: source.numbers(name) for name in names}).sum(axis=1, min_count=1)


def read_amounts(source: Parser, mapping: Mapping) -> pd.DataFrame:
    """Each row's `amount`, missing if it has none, and whether any of it is `unreadable`."""
    names = amount_columns(source, mapping.amount)
    if "blank-amounts" in (mapping.confirm or []):
        for name in names:
            source.refuse_lost_cells(name)
    unreadable = pd.DataFrame({name: source.numbers(name).isna() & ~source.blank(name) for name in names})
    return pd.DataFrame({"amount": added_up(source, names), "unreadable": unreadable.any(axis=1)})


def with_currency(mapping: Mapping, source: Parser, names: list[str]) -> Mapping:
    found, given = currency_in(source, names), mapping.currency
    # Many currencies are dollars.
    if found and given and found != given and (found != "USD" or given in ("GBP", "EUR")):
        raise InputError(f"The money in {listed(names)} is in {found}, but the portfolio's currency is {given}.")
    return mapping.with_(currency=given or found)


def currency_in(source: Parser, names: list[str]) -> str | None:
    """From the signs in the columns' cells or headings, or a column of currency codes."""
    marks: set[str] = set()
    for name in names:
        marks |= set(re.findall(_MARK, f"{name} {words(name).upper()}"))
        if is_text(column := source.column(name)):
            marks |= set(re.findall(_MARK, " ".join(column.cat.categories)))
    found = {_SIGNS.get(mark, mark) for mark in marks}
    for name, column in source.frame.items() if names and not found else []:
        if re.fullmatch(r"(currency|ccy)( code)?", words(str(name))) and is_text(column):
            found = {code.upper() for code in column.dropna().unique() if re.fullmatch("[A-Za-z]{3}", code)}
    if len(found) > 1:
        raise InputError(f"The money in {listed(names)} is in {listed(sorted(found))}. Convert it to one currency.")
    return next(iter(found), None)
