"""Tells the columns that point to a person or a policy from those that describe a risk."""

import numpy as np
import pandas as pd

from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.headings import says

SAMPLED = 500  # distinct values, whose shape stands for all
FEW_LEVELS = 12  # a column called "email" with so few says whether there is one

_STREET = r"road|rd|street|st|avenue|ave|lane|close|drive|way|place|court|crescent|terrace|gardens"
_CONTACT = "|".join(
    [
        r"[^@\s]@[^@\s]+\.\w",
        r"^(?:\+|\(?0)(?:[ ().-]{0,2}\d){9,14}$|^\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}$",  # telephone
        rf"^(?:flat \w+,? )?\d+\w?,? .*\b(?:{_STREET})\b|^\d+\w?,? (?:rue|avenue|boulevard|chemin) ",
        r"(?:stra(?:ss|ß)e|str\.|weg|straat|laan|gatan|vej) \d|^(?:via|calle|rua|ul\.) .*\d",
        r"^(?:mr|mrs|ms|miss|dr|mme|herr|frau)\.? \S",
        r"^[a-z]{2}\d{2}(?: ?[a-z\d]){11,30}$",  # bank account
        r"^[a-z]{2}(?: ?\d{2}){3} ?[a-d]$",  # National Insurance number
        r"^[a-z]{2}\d{2} ?[a-z]{3}$|^[a-z]{2}-\d{3}-[a-z]{2}$",  # number plate
        r"^\d{1,3}(?:\.\d{1,3}){3}$",  # internet address
    ]
)
_FRACTION = r"^\+?0[.,]\d+$"
# British, Dutch, Canadian, Polish and Portuguese. Those of digits alone are known by their heading.
_POSTCODE = (
    r"^(?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]{1,2}\d[a-z\d]? \d|\d{4} ?[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|"
    r"\d{2}-\d{3}|\d{4}-\d{3})$"
)


def share_like(column: "pd.Series", pattern: str) -> float:
    """Return the share of a text column's distinct values that match, in lower case."""
    if not is_text(column) or not len(levels := column.cat.categories):
        return 0.0
    sample = pd.Series(levels[:: 1 + len(levels) // SAMPLED], dtype="str")
    return float(sample.str.lower().str.contains(pattern).mean())


def is_personal(column: "pd.Series") -> bool:
    """Return whether a column holds a person's name, or a way to reach or trace them."""
    name = str(column.name)
    if says(name, headings.PERSONAL):
        return is_text(column)
    if says(name, headings.BIRTH_DATE):
        return True
    if says(name, headings.PLACE) or says(name, headings.CLASS):
        return share_like(column, "@") > 0.3
    # A share with nine decimals has the digits of a telephone number.
    if share_like(column, _CONTACT) > 0.3 and share_like(column, _FRACTION) < 0.3:
        return True
    # Years at an address, or the value of a phone, are small numbers.
    long = share_like(column, r"[^\d.,]|\d{7}") > 0.5 if is_text(column) else column.dtype.kind == "f"
    if not (says(name, headings.CONTACT) and long and column.nunique() > min(FEW_LEVELS, column.count() / 4)):
        return False
    return is_text(column) or bool(column.median() >= 1e6)


def is_class(column: "pd.Series") -> bool:
    """Return whether a column is a place or a kind of risk, whose levels may be thin without being anybody's own."""
    name = str(column.name)
    return says(name, headings.PLACE) or says(name, headings.CLASS) or share_like(column, _POSTCODE) > 0.8


def is_named_identifier(column: "pd.Series", policies: int, holders: int) -> bool:
    """Return whether a column is headed as an identifier, and has under `holders` policies to a value.

    `policy_code` may instead name three products.
    """
    name = str(column.name)
    patterns = (headings.IDENTIFIER, headings.NUMBERED, headings.POLICY_NUMBER, headings.POLICY, headings.CUSTOMER)
    if not any(says(name, pattern) for pattern in patterns) or says(name, r"^column \d|^unnamed|year|date"):
        return False
    return not is_class(column) and column.nunique() > max(min(50, policies / 2), FEW_LEVELS, policies / holders)


def seems_identifier(source: TypedTable, name: str, policies: int) -> bool:
    """Return whether a column's values are each held by a policy or a few, however many rows those have."""
    column = source.column(name)
    distinct = column.nunique()
    if distinct <= min(max(50, policies / 5), max(FEW_LEVELS, 0.9 * policies)) or is_class(column):
        return False
    if source.numeric_share(name) < 0.95:
        return True
    # A sample has only its share of the numbers that were issued.
    stands_for = pooling.scale() if distinct > 0.99 * policies else 1.0
    return distinct > max(50, policies / 2) and is_serial(source.numbers(name), stands_for)


def is_serial(numbers: "pd.Series", stands_for: float = 1.0) -> bool:
    """Return whether numbers were issued, not measured: in order, with few gaps, or all long and of one length."""
    values = pd.Series(numbers.dropna().unique())
    if len(values) < 2 or (values % 1 != 0).any() or values.min() < 0:
        return False
    low, high = values.min(), values.max()
    long = low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}") and np.mean(values % 10 == 0) < 0.5
    return bool(long or values.is_monotonic_increasing or high - low < 2 * len(values) * stands_for)


def count_policies(source: TypedTable, policy: str | None) -> int:
    if not policy:
        return len(source.frame)
    column = source.column(policy)
    # Sorting millions of distinct numbers is many times quicker than hashing them.
    numbers = np.sort((column.cat.codes if is_text(column) else column)[column.notna()].to_numpy())
    return int((numbers[1:] != numbers[:-1]).sum() + min(len(numbers), 1) + column.isna().sum())
