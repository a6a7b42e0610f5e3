"""Finds the column that says which rows are one policy, so that renewals stay on one side of the holdout."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.identifiers import is_class, is_personal, is_serial, share_like

LEAST_KEYS = 20
MOST_ROWS_A_POLICY = 100  # on average
MOST_CLASSES = 300
SAMPLED_ROWS = 50_000


def find_policy(source: TypedTable, taken: Collection[str], factors: Collection[str], time: str | None) -> str:
    """Return the policy column, or "" if each row is a policy of its own. `taken` columns have other roles."""
    free = [str(name) for name in source.frame.columns if name not in taken and source.frame[name].dtype.kind != "M"]
    headed = [name for name in free if name not in factors]
    numbered = [name for name in headed if says(name, headings.POLICY_NUMBER) and not _is_a_count(source, name)]
    others = [name for name in headed if name not in numbered]
    if candidates := numbered + _with_many_values(source, others, headings.POLICY):
        if len(candidates) == 1:
            return candidates[0]
        # A contract may be a whole scheme's, and a certificate lasts only until renewal.
        return min(candidates, key=lambda name: (not _has_many_values(source.column(name)), not says(name, "pol")))
    if candidates := _with_many_values(source, headed, headings.CUSTOMER):
        return min(candidates, key=lambda name: is_personal(source.column(name)))

    keys = [name for name in free if _could_be_a_key(source, name)]
    repeating = [name for name in keys if source.column(name).nunique() < 0.98 * source.column(name).count()]
    sure: list[str] = []
    doubtful = []
    for name in repeating:
        if not _is_a_code(source, name):
            continue
        rows = _whole_groups(source.frame, name)
        shared = _shared_details(rows, name, [other for other in free if other not in keys])
        if _may_be_a_class(source, name, shared):
            # With nothing else to rate on, it is the class. Commercial books have a row for each class and year.
            if len(free) > 1 and name not in factors and time is not None and _once_a_period(rows[name], rows[time]):
                doubtful.append(name)
        elif time is not None and _once_a_period(rows[name], rows[time]):
            sure.append(name)
        elif name in factors:
            continue
        elif sum(shared) >= 2 and np.mean(shared) > 0.5:
            sure.append(name)
        elif (sum(shared) >= 3 and not is_personal(source.column(name))) or _is_thin_code(source.column(name)):
            doubtful.append(name)
    sure = [name for name in sure if not is_personal(source.column(name))] or sure[:1]
    # Columns with as many values part the rows alike, and one with more would only part a policy's rows.
    sizes = {name: source.column(name).nunique() for name in (*sure, *doubtful)}
    if sure and sizes[sure[0]] == min(sizes.values()) == max(sizes[name] for name in sure):
        return sure[0]
    if sure or doubtful:
        raise AmbiguityError(
            Question(
                "policy",
                f"Which column of {source.table.name} says which rows are the same policy? A policy's rows must stay "
                "on one side of the holdout, or the model is tested on customers that it has learned from.",
                {name: name for name in sizes} | {"": "None: each row is a policy of its own"},
            )
        )
    # A number for each row changes no split, but lets a later extract be matched with this one.
    if ids := [name for name in headed if says(name, "^id$")]:
        return ids[0]
    single = [name for name in keys if name in headed and name not in repeating]
    codes = [name for name in single if share_like(source.column(name), r"^[a-z]\S*\d$") > 0.9]
    return next((name for name in codes if not is_personal(source.column(name))), "")


def possible_keys(source: TypedTable) -> list[str]:
    """Return the columns of many codes. In a sample of rows, one may show none of the repeats of a policy."""
    names = [name for name, column in source.frame.items() if column.dtype.kind != "M" and not is_personal(column)]
    return [
        name
        for name in names
        if _could_be_a_key(source, name) and _is_thin_code(source.column(name)) and _is_a_code(source, name)
    ]


def _may_be_a_class(source: TypedTable, name: str, shared: list[bool]) -> bool:
    """Return whether a column numbers a few hundred things at most, whose rows have no other detail in common."""
    is_few = source.numeric_share(name) == 1 and source.numbers(name).max() < MOST_CLASSES
    return bool(is_few and not any(shared) and not says(name, headings.IDENTIFIER))


def _with_many_values(source: TypedTable, names: list[str], heading: str) -> list[str]:
    return [name for name in names if says(name, heading) and _has_many_values(source.column(name))]


def _has_many_values(column: "pd.Series") -> bool:
    filled = column.count()
    return bool(filled and column.nunique() >= max(min(LEAST_KEYS, filled / 3), filled / MOST_ROWS_A_POLICY))


def _is_a_count(source: TypedTable, name: str) -> bool:
    """Tell a count from a number: NumPol may be how many policies a customer holds."""
    column = source.column(name)
    if not says(name, r"^(n|nb|no|nr|num\w*) ?(of )?[pc]") or _has_many_values(column):
        return False
    return source.numeric_share(name) == 1 and bool(source.numbers(name).max() < LEAST_KEYS)


def _could_be_a_key(source: TypedTable, name: str) -> bool:
    column = source.column(name)
    if column.count() < len(column) / 2 or column.nunique() < LEAST_KEYS or not _has_many_values(column):
        return False
    return not is_class(column) and not source.looks_like_dates(name)


def _is_a_code(source: TypedTable, name: str) -> bool:
    """Return whether a column is text, or whole numbers that are no measure of anything."""
    if says(name, f"{headings.PRICE}|{headings.PREDICTION}|{headings.OUTCOME}|{headings.MEASURE}"):
        return False
    if source.numeric_share(name) < 0.95:
        return True
    numbers = source.numbers(name)
    unrounded = (numbers.dropna() % 1 == 0).all() and (numbers % 10 == 0).mean() < 0.3 and numbers.min() >= 10_000
    return bool(unrounded or (is_serial(numbers) and numbers.max() > 100) or says(name, headings.IDENTIFIER))


def _is_thin_code(column: "pd.Series") -> bool:
    if column.nunique() < max(100, column.count() / 5) or is_personal(column):
        return False
    return share_like(column, r"^\S*\d\S*$") > 0.9 if is_text(column) else True


def _whole_groups(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Every row of a sample of the column's values."""
    codes = pd.factorize(frame[name])[0]
    return frame[(codes >= 0) & (codes % (1 + len(frame) // SAMPLED_ROWS) == 0)]


def _matching_pairs(*columns: "pd.Series") -> float:
    """How many pairs of rows agree in all these columns."""
    sizes = pd.DataFrame({k: pd.factorize(column)[0] for k, column in enumerate(columns)}).value_counts().to_numpy()
    return float(sizes @ (sizes - 1) / 2)


def _agreement(key: "pd.Series", other: "pd.Series") -> tuple[float, float, float]:
    """Pairs of rows with the same key: all, those that agree in `other` too, and those that would by chance."""
    pairs = _matching_pairs(key)
    return pairs, _matching_pairs(key, other), pairs * _matching_pairs(other) / (len(other) * (len(other) - 1) / 2)


def _once_a_period(key: "pd.Series", time: "pd.Series") -> bool:
    """Return whether a key comes once a period, as a renewal does. Two policies in one class often share a year."""
    _, clashes, by_chance = _agreement(key, time)
    return by_chance >= 10 and clashes < by_chance / 4


def _shared_details(rows: pd.DataFrame, name: str, others: list[str]) -> list[bool]:
    """For each other column that varies, whether rows with the same value nearly always agree in it."""
    kept = []
    for other in others:
        pairs, agreeing, by_chance = _agreement(rows[name], rows[other])
        if pairs - by_chance >= 10:
            kept.append((agreeing - by_chance) / (pairs - by_chance) > 0.8)
    return kept
