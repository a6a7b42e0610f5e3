"""A proposal, worked out: all that is needed to price with it, beside the fitted model."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.costing.pricing import Pricing
from ctcore.errors import InputError
from ctcore.models.inputs import Floats
from ctcore.models.tables.factors import Factor
from ctcore.rates.applying import Rates
from ctcore.rates.book import Book
from ctcore.rates.changes import MOST_CHANGES, Changes, Experience
from ctcore.rates.solving import solve

STRIDE = 50  # changes; a long list is worked out so many at a time, which bounds the recursion


class ProposedTable(BaseModel, frozen=True):
    """By row. What is not known is None."""

    factor: Factor
    indicated: list[float]
    proposed: list[float]
    lower: list[float | None]
    upper: list[float | None]
    current: list[float | None]
    set_by: list[int]  # the place of the last change that set it, or -1
    left_outside_by: list[tuple[int, ...]] = []  # those that set it since it was last inside the interval

    def array(self, name: str) -> Floats:
        return np.array(getattr(self, name), dtype=float)


class Proposed(BaseModel, frozen=True):
    changes: Changes
    tables: list[ProposedTable]
    base: float
    tables_only: bool
    pricing: Pricing | None
    is_premium: bool  # `pricing` gives a premium, and not a rate of the response
    technical_scale: float  # as `pricing.scale`, for the fitted model with no changes or limits, at the same total
    explained: float | None  # the share of the current rates' variance that their estimated tables explain

    @classmethod
    def of(cls, book: Book, changes: Changes) -> Self:
        rates = rates_after(book, changes)
        cost = best_estimate(book, changes)
        pricing, scale = solve(book, rates.rate, cost, changes), 1.0
        if pricing and book.is_premium:
            prices = pricing.price(rates.rate, book["charged"])
            scale = float(prices @ book.years / ((book["fitted"] + pricing.fixed_expense) @ book.years))
        tables = [
            ProposedTable(
                factor=table.factor,
                indicated=table.indicated.tolist(),
                proposed=table.proposed.tolist(),
                lower=_listed(table.lower),
                upper=_listed(table.upper),
                current=_listed(table.current),
                set_by=set_by.tolist(),
                left_outside_by=left_by,
            )
            for table, set_by, left_by in zip(rates.tables, rates.set_by, rates.left_outside_by, strict=True)
        ]
        return cls(
            changes=changes,
            tables=tables,
            base=rates.base,
            tables_only=rates.tables_only,
            pricing=pricing,
            is_premium=bool(pricing) and book.is_premium,
            technical_scale=scale,
            explained=book.start[2] if book.has_current else None,
        )

    def multipliers(self) -> list[Floats]:
        """For each table: what multiplies the base and, unless there are only tables, the fitted model's rate."""
        return [t.array("proposed") / (1 if self.tables_only else t.array("indicated")) for t in self.tables]

    def rows(self, policies: pd.DataFrame) -> list[np.ndarray]:
        return [table.factor.rows_of(policies[table.factor.name]) for table in self.tables]

    def rate(self, fitted: Any, rows: list[np.ndarray]) -> Floats:
        """`fitted` may have a column for each member."""
        multiple = np.full(len(rows[0]), self.base)
        for multipliers, own in zip(self.multipliers(), rows, strict=True):
            if (multipliers != 1).any():
                multiple *= multipliers[own]
        multiple = multiple.reshape(-1, *[1] * (np.ndim(fitted) - 1))
        return np.asarray(multiple if self.tables_only else multiple * fitted)


def _listed(values: Floats) -> list[Any]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def best_estimate(book: Book, changes: Changes) -> Floats:
    """Of each policy's rate, whatever it is charged: the fitted model with any new experience, at the book's level."""
    if not (learned := tuple(change for change in changes if isinstance(change, Experience))):
        return book.level * book["fitted"]
    return book.level * rates_after(book, learned).rebased().rate


def rates_after(book: Book, changes: Changes) -> Rates:
    if len(changes) > MOST_CHANGES:
        raise InputError(f"There are {len(changes):,} changes; the limit is {MOST_CHANGES:,}.")
    return _remembered(book, changes)


@lru_cache(maxsize=12)
def _remembered(book: Book, changes: Changes) -> Rates:
    """An edit adds to the list before it, so only its own change is worked out."""
    if not changes:
        return Rates.unchanged(book)
    done = len(changes) - 1 if len(changes) % STRIDE else len(changes) - STRIDE
    rates = _remembered(book, changes[:done])
    for change in changes[done:]:
        rates = rates.after(change)
    return rates
