"""A rating with one table for each factor. Every export is written from this.

    a peril's rate = its base x one relativity from each table x the multipliers of any networks
    rate = the sum of the perils' rates

Shapes: V rows of the factors' stacked tables, K perils.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ctcore.arrays import Floats
from ctcore.history.rule import HistoryRule
from ctcore.models.manual.factors import Codes, Factor, encode, first_rows
from ctcore.models.manual.manual import TwoWayTable
from ctcore.models.networks.settings import NORM_EPSILON
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT
from ctcore.portfolio.options.derivations import Derivation
from ctcore.tariff.loadings import CoverLoadings
from ctcore.tariff.merging import banded, common_grid, rows_in
from ctcore.tariff.premium import PremiumRule

if TYPE_CHECKING:
    from ctcore.tariff.rating import Rating
    from ctcore.tariff.tables import Attention, Tariff

MOST_CELLS = 50_000  # beyond which two tariffs' tables of one pair of factors are kept apart
CHUNK = 4096  # quotes that a network prices at once


@dataclass(frozen=True)
class RateBook:
    """A base rate for each peril, a table for each factor, and any two-way tables, networks and premium rule."""

    output: str
    factors: list[Factor]
    perils: list[str]
    base: Floats  # (K,)
    relativities: Floats  # (V, K); nil where a peril is not covered
    pairs: list[TwoWayTable]  # of relativities, with a last axis of K
    networks: list[tuple[int, "Attention"]]  # each with its peril
    prior_col: str | None
    cover_shares: Floats  # (K,)
    pricing: PremiumRule | None
    formulas: list[Derivation] = field(default_factory=list)  # of the factors that are ratios or ages
    is_short: bool = False  # as a `Rating` is
    loadings: CoverLoadings | None = None  # any build-up that is in its tables
    history: HistoryRule | None = None

    @classmethod
    def of(cls, rating: "Rating") -> "RateBook":
        """Merge a rating's tariffs into one table for each factor."""
        by_name: dict[str, list[Factor]] = {}
        for factor in (factor for tariff in rating.tariffs for factor in tariff.factors):
            by_name.setdefault(factor.name, []).append(factor)
        for rule in (product.not_covered for product in rating.products if product.not_covered):
            by_name.setdefault(rule.factor, []).append(Factor(name=rule.factor, kind="categorical", levels=rule.levels))
        finest = _on_grid(rating, [common_grid(factors) for factors in by_name.values()])
        return _on_grid(rating, [_without_idle_edges(finest, t) for t in range(len(by_name))])

    @classmethod
    def flat(cls, output: str, factors: list[Factor]) -> "RateBook":
        """Return a book for a model with no tables: each quote's rate is whatever is given as its prior."""
        grids, one = [common_grid([factor]) for factor in factors], np.ones(1)
        return cls(output, grids, [""], one, np.ones((sum(f.n_rows for f in grids), 1)), [], [], "price", one, None)

    @property
    def tables(self) -> list[Floats]:
        """Each factor's relativities."""
        return np.split(self.relativities, first_rows(self.factors)[1:])

    @property
    def needs_current(self) -> bool:
        return bool(self.pricing and self.pricing.has_limits)

    @property
    def adds_to_premium(self) -> bool:
        """Whether it gives the tax and the price paid, beside the premium."""
        return bool(self.pricing and self.pricing.adds_to_premium)

    @property
    def cost_count(self) -> int:
        """How many of its `perils` are for claims. The rest, which come last, are fixed expenses."""
        return len(self.perils) - (len(self.loadings.expenses) if self.loadings else 0)

    @property
    def source_inputs(self) -> list[str]:
        """The numbers that `formulas` need, and that are not factors themselves."""
        factors = {factor.name for factor in self.factors}
        return list(dict.fromkeys(name for each in self.formulas for name in each.columns if name not in factors))

    def without_flat_tables(self) -> "RateBook":
        """Leave out the factors of a short tariff that change no price. If none does, the first stays."""
        if not self.is_short:
            return self
        paired = {int(t) for pair in self.pairs for t in pair.pair}
        kept = [t for t, table in enumerate(self.tables) if t in paired or (table != 1).any()] or [0]
        names = {self.factors[t].name for t in kept}
        return replace(
            self,
            factors=[self.factors[t] for t in kept],
            relativities=np.concatenate([self.tables[t] for t in kept]),
            pairs=[replace(pair, pair=np.searchsorted(kept, pair.pair)) for pair in self.pairs],
            formulas=[formula for formula in self.formulas if formula.name in names],
        )

    def formula_of(self, factor: Factor) -> Derivation | None:
        return next((each for each in self.formulas if each.name == factor.name), None)

    @property
    def other_inputs(self) -> list[str]:
        """The numbers that a quote needs besides its factors."""
        names = [self.prior_col] if self.prior_col else []
        if self.history:
            names += self.history.inputs
        if self.needs_current:
            names.append(CURRENT)
        if self.pricing and self.pricing.has_add_ons:
            names.append(ADD_ON_PREMIUM)
        return names

    def rates(self, codes: Codes, prior: Any = None, history: Any = 1.0) -> Floats:
        """Return (quotes, K) each peril's rate. `history` is each quote's `history_multiplier`."""
        rates, rows = np.tile(self.base, (len(codes), 1)), (codes - first_rows(self.factors)).T
        for column in codes.T:
            rates *= self.relativities[column]
        for pair in self.pairs:
            rates *= pair.at(rows)
        for k, network in self.networks:
            for start in range(0, len(codes), CHUNK):
                rates[start : start + CHUNK, k] *= _multiplier(network, codes[start : start + CHUNK])
        if self.prior_col:
            rates[:, : self.cost_count] *= (prior / ((rates > 0) @ self.cover_shares).clip(min=1e-12))[:, None]
        rates[:, : self.cost_count] *= np.reshape(history, (-1, 1))
        return rates

    def history_multiplier(self, quotes: pd.DataFrame) -> Floats:
        return self.history.multiplier(quotes) if self.history else np.ones(len(quotes))

    def prices(self, quotes: pd.DataFrame) -> Floats:
        """Return each quote's price."""
        quotes = quotes.assign(**{each.name: each.applied(quotes) for each in self.formulas})
        prior = quotes[self.prior_col].to_numpy(float) if self.prior_col else None
        rate: Floats = self.rates(encode(self.factors, quotes), prior, self.history_multiplier(quotes)).sum(1)
        if not self.pricing:
            return rate
        return self.pricing.price(rate, quotes[CURRENT].to_numpy(float) if self.needs_current else np.nan)


def _on_grid(rating: "Rating", factors: list[Factor]) -> RateBook:
    products, names, starts = rating.products, [factor.name for factor in factors], first_rows(factors)
    parts: list[tuple[Tariff, list[int]]] = [(t, [k]) for k, product in enumerate(products) for t in product.tariffs]
    if rating.overall:
        parts.append((rating.overall, list(range(len(products)))))
    base = np.array([product.multiplier for product in products], dtype=float)
    relativities = np.ones((sum(factor.n_rows for factor in factors), len(products)))
    pairs: list[TwoWayTable] = []
    networks = []
    for tariff, perils in parts:
        places = [names.index(factor.name) for factor in tariff.factors]
        rows = [rows_in(factor, factors[t]) for factor, t in zip(tariff.factors, places, strict=True)]
        # Which of the tariff's stacked rows counts towards which of the book's.
        source = np.concatenate(
            [start + factor_rows for start, factor_rows in zip(first_rows(tariff.factors), rows, strict=True)]
        )
        target = np.concatenate([starts[t] + np.arange(factors[t].n_rows) for t in places])
        applies = np.isin(np.arange(len(products)), perils)
        base[applies] *= np.exp(tariff.offset)
        relativities[:, applies] *= np.exp(np.bincount(target, tariff.effects[source], len(relativities)))[:, None]
        for grid in tariff.tables:
            (a, b), values = grid.pair, np.where(applies, np.exp(grid.values)[..., None], 1.0)
            _add_pair(pairs, (places[a], places[b]), grid.first[rows[a]], grid.second[rows[b]], values)
        if network := tariff.network:
            weights, values = (
                _moved(table, source, target, len(relativities)) for table in (network.weights, network.values)
            )
            networks += [(k, replace(network, weights=weights, values=values)) for k in perils]
    for k, product in enumerate(products):
        if rule := product.not_covered:
            t = names.index(rule.factor)
            relativities[starts[t] + np.flatnonzero(rule.holds(pd.DataFrame({rule.factor: factors[t].levels}))), k] = 0
    return RateBook(
        output=rating.output,
        factors=factors,
        perils=[product.name for product in products],
        base=base,
        relativities=relativities,
        pairs=pairs,
        networks=networks,
        prior_col=rating.prior_col,
        cover_shares=np.array([product.cover_share for product in products]),
        pricing=rating.pricing,
        is_short=rating.is_short,
        loadings=rating.loadings,
        history=rating.history,
    )


def _moved(table: Floats, source: Codes, target: Codes, n_rows: int) -> Floats:
    moved = np.zeros((table.shape[0], n_rows, table.shape[2]))
    moved[:, target] = table[:, source]
    return moved


def _add_pair(pairs: list[TwoWayTable], pair: tuple[int, int], first: Any, second: Any, values: Floats) -> None:
    """Add a two-way table to `pairs`, merging it into an earlier one of the same factors if that has room."""
    if pair[0] > pair[1]:
        pair, first, second, values = (pair[1], pair[0]), second, first, values.swapaxes(0, 1)
    for place, earlier in enumerate(pairs):
        if tuple(earlier.pair) == pair:
            down, rows = np.unique(np.column_stack([earlier.first, first]), axis=0, return_inverse=True)
            across, columns = np.unique(np.column_stack([earlier.second, second]), axis=0, return_inverse=True)
            if len(down) * len(across) <= MOST_CELLS:
                both = earlier.values[np.ix_(down[:, 0], across[:, 0])] * values[np.ix_(down[:, 1], across[:, 1])]
                pairs[place] = TwoWayTable(earlier.pair, rows, columns, both)
                return
    pairs.append(TwoWayTable(np.array(pair), first, second, values))


def _without_idle_edges(book: RateBook, t: int) -> Factor:
    """Return a factor whose neighbouring bands are one band if nothing prices them differently."""
    factor, start = book.factors[t], first_rows(book.factors)[t]
    if factor.kind == "categorical":
        return factor
    figures: list[Any] = [book.tables[t]]
    for grid in book.pairs:
        figures += [groups for axis, groups in zip(grid.pair, (grid.first, grid.second), strict=True) if axis == t]
    for _, network in book.networks:
        for table in (network.weights, network.values):
            figures.append(table[:, start : start + factor.n_rows].swapaxes(0, 1).reshape(factor.n_rows, -1))
    bands = np.column_stack(figures)[: len(factor.points)]
    idle = np.isclose(bands[1:], bands[:-1], rtol=1e-12, atol=0).all(1)
    return banded(factor.name, np.array(factor.cuts)[~idle].tolist())


def _multiplier(network: "Attention", codes: Codes) -> Floats:
    values, weights = (sum(table[:, column] for column in codes.T) for table in (network.values, network.weights))
    heads = network.weights.shape[2]
    x = kept = (values + network.cls_value) / (np.repeat(weights, network.values.shape[2] // heads, axis=2) + 1)
    for step in network.steps:
        if step.weight is not None:
            x = (x @ step.weight if step.kind == "linear" else x * step.weight) + step.bias
        elif step.kind == "standardise":
            x = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + NORM_EPSILON)
        elif step.kind == "gelu":
            x = x * special.ndtr(x)
        elif step.kind == "keep":
            kept = x
        else:
            x = x + kept
    return np.asarray(np.exp(x).mean((0, 2)))
