"""Tells columns shaped like counts of claims or like their amounts, and pairs them by where they are nil together."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.portfolio.schema import PerilColumns
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded

MOST_ROWS = 200_000  # that are looked at
FEW_ROWS = 5
LEAST_AMOUNT = 20  # of a typical claim, in any currency
_COUNTING = r"(?i)^(number|num|nbr?|count|n(?=[ _]))([ _]*of[ _])?[ _]*|[ _](count|nb|num|n)$"


def sampled(source: TypedTable) -> TypedTable:
    """Return enough of a table's rows to show the shapes of its columns."""
    if len(source.frame) <= MOST_ROWS:
        return source
    rows = np.random.default_rng(0).choice(len(source.frame), MOST_ROWS, replace=False)
    return source.with_rows(np.sort(rows))


def numeric_columns(source: TypedTable, names: list[str]) -> dict[str, Floats]:
    """Return the values of those columns that hold numbers beyond doubt."""
    columns = {}
    for name in names:
        try:
            if source.numeric_share(name) > 0.95:
                columns[name] = source.numbers(name).to_numpy(float)
        except InputError:
            continue  # The doubt is put to the user if the column comes to be used.
    return columns


def nil_share(values: Floats) -> float:
    return float(np.mean(np.nan_to_num(values) == 0))


def is_count(values: Floats) -> bool:
    """Return whether a column could count rare events: whole numbers, mostly nil, or else oftener 1 than more."""
    known = values[~np.isnan(values)]
    above = known[known > 0]
    if not len(above) or len(above) == len(values) or (known % 1 != 0).any() or np.mean(known < 0) > 0.01:
        return False
    if nil_share(values) > 0.7 and np.median(above) <= 10:
        return True
    sizes = pd.Series(above).value_counts()
    tails_off = np.median(above) <= max(2, 0.9 * above.mean())
    return bool(tails_off and above.min() <= 2 and sizes[above.min()] >= 0.6 * sizes.max())


def is_amount(values: Floats) -> bool:
    """Return whether a column could hold the cost of claims: sums of money, and nil on some rows."""
    above = values[values > 0]
    return bool(len(above) and nil_share(values) > 0 and np.median(above) > LEAST_AMOUNT and not is_count(values))


def is_long_tailed(values: Floats) -> bool:
    """Return whether a column's values above nil are as skewed as the sizes of claims, which no date or serial is."""
    above = values[values > 0]
    return bool(len(above) >= FEW_ROWS and LEAST_AMOUNT < np.median(above) < 0.85 * above.mean())


def togetherness(count: Floats, amount: Floats) -> float:
    """Return how nearly an amount is nil on the same rows as a count, up to 1; or 0 if it cannot be that count's."""
    claimed, costed = np.nan_to_num(count) != 0, np.nan_to_num(amount) != 0
    both, stray = int((claimed & costed).sum()), int((costed & ~claimed).sum())
    if both < FEW_ROWS or stray > 0.05 * min(both, (~claimed).sum()) or both < 0.5 * claimed.sum():
        return 0.0
    return both / int((claimed | costed).sum())


@dataclass(frozen=True)
class ClaimShapes:
    """The columns of a file that are shaped like claims."""

    counts: dict[str, Floats]
    amounts: dict[str, Floats]
    owners: dict[str, str]  # for each amount that has one, the count with which it is most nearly nil

    @classmethod
    def of(cls, columns: dict[str, Floats]) -> "ClaimShapes":
        counts = {name: values for name, values in columns.items() if is_count(values)}
        amounts = {name: values for name, values in columns.items() if is_amount(values)}
        owners = {}
        for name, amount in amounts.items():
            # A count comes before the flag that says whether it is above nil.
            fits = {count: (togetherness(values, amount), np.nanmax(values)) for count, values in counts.items()}
            if fits and max(fits.values())[0]:
                owners[name] = max(fits, key=fits.__getitem__)
        return cls(counts, amounts, owners)

    def amounts_of(self, count: str) -> list[str]:
        """Return a count's amounts, largest first: a total comes before its average, and before its parts."""
        names = [name for name, owner in self.owners.items() if owner == count]
        return sorted(names, key=lambda name: -np.nansum(self.amounts[name]))

    def is_flag_of_another(self, count: str) -> bool:
        values = self.counts[count]
        others = (other for other in self.counts.values() if np.nanmax(other) > 1)
        return np.nanmax(values) == 1 and any(np.array_equal(values > 0, other > 0) for other in others)

    def as_perils(self, counts: list[str]) -> list[PerilColumns]:
        """Return the counts that have amounts as perils, if there are several. A total is left out."""
        paired = [name for name in counts if self.amounts_of(name)]
        total = sum(np.nan_to_num(self.counts[name]) for name in paired)
        if len(paired) > 2:
            paired = [name for name in paired if not np.array_equal(2 * np.nan_to_num(self.counts[name]), total)]
        return name_perils({name: self.amounts_of(name)[0] for name in paired})


def name_perils(amounts: Mapping[str, str | None]) -> list[PerilColumns]:
    """Return a peril for each count and its amount, named after the count; or none, unless several can be written."""
    if len(amounts) < 2 or any(re.search("[=:,+]", f"{count}{amount}") for count, amount in amounts.items()):
        return []
    names = [re.sub(_COUNTING, "", count).strip() for count in amounts]
    names = names if all(names) and len({*map(folded, names)}) == len(names) else list(amounts)
    return [PerilColumns(name, *columns) for name, columns in zip(names, amounts.items(), strict=True)]


def shared_letters(name: str, other: str) -> int:
    """Return how many letters two headings have in common at their starts."""
    shortest = min(len(name), len(other))
    return next((place for place in range(shortest) if name[place] != other[place]), shortest)
