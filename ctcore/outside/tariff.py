"""A tariff of tables that was made elsewhere."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor, encode
from ctcore.models.manual.manual import TwoWayTable
from ctcore.outside.rates import OutsideRates
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.rating import Product
from ctcore.tariff.tables import Tariff


class PairTable(BaseModel, frozen=True):
    """A two-way table, with the fields of a `TwoWayTable`. Every entry is above nil."""

    pair: tuple[int, int]
    first: list[int]
    second: list[int]
    relativities: list[list[list[float]]]  # by the first's group, the second's, and cover


class OutsideTariff(OutsideRates, frozen=True):
    """rate = the sum, over covers, of a base times one relativity from each table; then any `pricing`."""

    title = "a tariff of tables"

    form: Literal["tariff"] = "tariff"
    factors: list[Factor]  # with only their levels, parents or cuts, as `tariff.merging` makes them
    covers: list[str]  # one, with no name, if the tariff names none
    base: list[float]  # by cover
    relativities: list[list[float | None]]  # by stacked table row and cover. Nil is no cover, and None no price.
    pairs: tuple[PairTable, ...] = ()
    pricing: PremiumRule | None = None
    filled_rows: tuple[int, ...] = ()  # the stacked rows that had no price, until the user put them at 1

    @property
    def inputs(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @cached_property
    def book(self) -> RateBook:
        """Its tables, with NaN where there is no price."""
        pairs = [
            TwoWayTable(*map(np.array, (table.pair, table.first, table.second, table.relativities)))
            for table in self.pairs
        ]
        base, relativities = np.array(self.base), np.array(self.relativities, dtype=float)
        output, shares = self.gives or "price", np.ones(len(base))
        return RateBook(output, self.factors, self.covers, base, relativities, pairs, [], None, shares, self.pricing)

    def by_cover(self, policies: pd.DataFrame) -> Floats:
        """Return (policies, covers) rates, before any `pricing`."""
        return self.book.rates(encode(self.factors, policies))

    def predict(self, policies: pd.DataFrame) -> Floats:
        """Return the price of new business."""
        rate: Floats = self.by_cover(policies).sum(1)
        return self.pricing.new_business(rate) if self.pricing else rate

    @property
    def rows_without_a_price(self) -> np.ndarray:
        """Flag the stacked rows to which the file gave no price, even if they were then put at 1."""
        has_no_price: np.ndarray = np.isnan(self.book.relativities.sum(1))
        has_no_price[list(self.filled_rows)] = True
        return has_no_price

    def unlisted(self, policies: pd.DataFrame, *, with_filled: bool = False) -> pd.DataFrame:
        """Flag, for each policy and factor, a value that has no price or, `with_filled`, that was put at 1."""
        has_no_price = self.rows_without_a_price if with_filled else np.isnan(self.book.relativities.sum(1))
        return pd.DataFrame(has_no_price[encode(self.factors, policies)], policies.index, self.inputs)

    def with_unlisted_at_one(self) -> Self:
        """Return it with a relativity of 1 wherever it had no price."""
        filled = np.nan_to_num(self.book.relativities, nan=1.0).tolist()
        rows = np.flatnonzero(self.rows_without_a_price).tolist()
        return self.model_validate(self.model_dump() | {"relativities": filled, "filled_rows": rows})

    def products(self, multiplier: float) -> list[Product]:
        """Return a product for each cover, with 1 wherever it has no price."""
        book, products = self.book, []
        with np.errstate(divide="ignore"):
            effects = np.log(np.nan_to_num(book.relativities, nan=1.0))
        for k, cover in enumerate(self.covers):
            pairs = [TwoWayTable(t.pair, t.first, t.second, np.log(t.values[..., k])) for t in book.pairs]
            tables = Tariff(self.factors, 0.0, effects[:, k], pairs, None)
            products.append(Product(cover, [tables], multiplier * self.base[k]))
        return products

    def gaps(self) -> Tariff:
        """Return tables that change no price, but take it away wherever the tariff has none."""
        return Tariff(self.factors, 0.0, 0 * self.book.relativities.sum(1), [], None)
