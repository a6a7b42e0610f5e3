"""The policies on which changes are tried, and the tables that they start from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.families import POISSON, Family
from ctcore.models.inputs import numbers
from ctcore.models.manual.cells import at_most
from ctcore.models.manual.factors import Factor
from ctcore.predictors.predictor import PerilPredictor
from ctcore.pricing import grid
from ctcore.pricing.lapses.chances import MatchedRetention

Rows = NDArray[np.int32]
MOST_FITTED = 150_000  # rows, from which relativities are estimated
STEADYING = 0.1  # policy-years that hold each relativity to where it started
LEAST = 1e-12  # stands for the relativity of a level with no cover
ROUNDING = 1e-9


def outside(proposed: Floats, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    return (proposed < lower * (1 - ROUNDING)) | (proposed > upper * (1 + ROUNDING))


def main_effects(rows: list[Rows], start: list[Floats], prices: Floats, weights: Floats) -> tuple[list[Floats], float]:
    """Find the tables whose product comes closest to `prices`, in logarithms, and the variance that it explains.

    Where two factors cannot be told apart, they stay as near as they can to `start`. Each table averages 1.
    """
    used = at_most(np.flatnonzero((prices > 0) & (weights > 0)), MOST_FITTED)
    firsts, root = np.cumsum([0, *map(len, start)]), np.sqrt(weights[used])
    columns = np.column_stack([table_rows[used] + first for table_rows, first in zip(rows, firsts, strict=False)])
    logs, wanted = np.log(np.concatenate(start).clip(min=LEAST)), np.log(prices[used])
    left = wanted - logs[columns].sum(1)
    left -= np.average(left, weights=root**2)
    # Columns of one length make the solver quick. The steadying is then rows of its own.
    scale = (np.bincount(columns.ravel(), (root**2).repeat(len(rows)), len(logs)) + STEADYING) ** -0.5
    entries = (root[:, None] * scale[columns]).ravel(), columns.ravel(), np.arange(0, columns.size + 1, len(rows))
    design = sparse.vstack(
        [sparse.csr_array(entries, (len(used), len(logs))), sparse.diags_array(STEADYING**0.5 * scale)]
    )
    moves = (
        scale * lsqr(design.tocsr(), np.append(root * left, np.zeros(len(logs))), atol=1e-7, btol=1e-7, iter_lim=300)[0]
    )
    spread = np.cov(wanted, aweights=root**2, ddof=0)
    explained = 1 - np.cov(left - moves[columns].sum(1), aweights=root**2, ddof=0) / spread if spread > 1e-12 else 1.0
    tables = np.split(np.exp(logs + moves), firsts[1:-1])
    return [
        table / np.average(table[table_rows], weights=weights) for table, table_rows in zip(tables, rows, strict=True)
    ], float(explained)


@dataclass(frozen=True)
class RelativityTable:
    """One factor's relativities, by row. Those that are not known are NaN."""

    factor: Factor
    indicated: Floats
    lower: Floats
    upper: Floats
    current: Floats
    proposed: Floats
    departures: Floats  # (perils, rows): each one's relativity over `proposed`, if it has tables of its own

    @property
    def outside(self) -> NDArray[np.bool_]:
        return outside(self.proposed, self.lower, self.upper)

    @property
    def by_peril(self) -> Floats:
        """(perils, rows) each one's proposed relativities, or one row of them if the perils share a table."""
        return self.proposed * self.departures if len(self.departures) else self.proposed[None]

    def groups(self) -> NDArray[np.intp]:
        """Number the groups of rows that are priced alike."""
        return grid.priced_alike(self.factor, np.vstack([self.proposed, self.departures]))

    def count_rows(self) -> int:
        """Count the rows that a person must read: all but that for values never met, and none if it is flat."""
        return int(self.groups().max())

    def at(self, factor: Factor, rows: NDArray[np.intp]) -> "RelativityTable":
        columns = self.indicated, self.lower, self.upper, self.current, self.proposed, self.departures
        return RelativityTable(factor, *(values[..., rows] for values in columns))


@dataclass(frozen=True, eq=False)
class RenewalBook:
    """The policies on which changes are tried, with the model's tables.

    `scores` has a row for each of `policies`, with `exposure`, `claims`, `holdout`, `policy`, the model's `fitted`
    rate, and `renewing`: its years in a year's business. If rates in force are known it has `current`, at today's
    rates, and `charged`, which is what the policy itself pays. On a later portfolio, `held_back` marks the rows that an
    update does not learn from.
    """

    policies: pd.DataFrame
    scores: pd.DataFrame
    factors: list[Factor]  # the model's
    own_tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # the model's, if it has any
    described: bool = False  # by those tables, but for interactions
    is_premium: bool = False  # what is in force is a premium, and not a rate of the response
    is_against_signed: bool = False  # what is in force is a signed model's rate, since the portfolio gives none
    level: float = 1.0  # the cost that all the experience implies, over the model's
    share: float = 1.0  # of the portfolio's rows that are here
    perils: list[PerilPredictor] = field(default_factory=list)  # if the model has several
    live: dict[str, tuple[Factor, Floats]] = field(default_factory=dict)  # the tables in force, if they were adopted
    peril_levels: list[float] = field(default_factory=list)  # as `level`, for each of them
    channels: dict[str, tuple[int, list[str]]] = field(default_factory=dict)  # a possible column's `j` and levels
    cover_flags: list[str] = field(default_factory=list)  # the factors that only switch a peril on or off
    directed: list[str] = field(default_factory=list)  # the factors that the model was made to keep rising or falling
    family: Family = POISSON
    rows_are_cells: bool = False  # each of many policies
    retention: Callable[[str], MatchedRetention] | None = None  # a retention model's view of these rows, by its id
    tenure_inputs: list[str] = field(default_factory=list)  # what the model prices on that seems to be tenure
    tested: "RenewalBook | None" = None  # the same policies with the tested fit's rates, if the model is a refit

    def __getitem__(self, name: str) -> Floats:
        values: Floats = self.scores[name].to_numpy()
        return values

    @property
    def has_current(self) -> bool:
        return "current" in self.scores

    @property
    def baseline(self) -> Floats:
        """What an overall change is measured from: today's rates or, for want of them, the fitted model's."""
        return self["current" if self.has_current else "fitted"]

    @property
    def charged(self) -> Floats:
        """What one policy's move is measured from: its own price or, for want of that, the fitted model's."""
        return self["charged" if self.has_current else "fitted"]

    @property
    def history(self) -> Floats:
        """What each policy's own past multiplies its fitted rate by. No table holds it, and every change keeps it."""
        return self["history"] if "history" in self.scores else np.ones(len(self.scores))

    @cached_property
    def renewing(self) -> NDArray[np.intp]:
        """The places of the policies that renew.

        A policy that is charged nothing has no price to move, and no limit could hold it.
        """
        return np.flatnonzero((self["renewing"] > 0) & (self["charged"] > 0 if self.has_current else True))

    @cached_property
    def years(self) -> Floats:
        """The exposure of a year's business, on each policy."""
        return np.bincount(self.renewing, self["renewing"][self.renewing], len(self.scores)).astype(float)

    @cached_property
    def peril_rates(self) -> Floats:
        """The fitted rate of each policy for each of the `perils`."""
        if "cost_0" in self.scores:
            return np.column_stack([self[f"cost_{k}"] for k in range(len(self.perils))])
        return np.column_stack([peril.predict(self.policies) for peril in self.perils])

    def channel(self, column: str | None) -> pd.DataFrame:
        """Return each policy's value of one of the `channels`, or no column if none is named."""
        if column is None:
            return self.scores[[]]
        j, levels = self.channels[column]
        codes = np.where(self[f"band_{j}"] < len(levels), self[f"band_{j}"], -1)
        return pd.DataFrame({column: pd.Categorical.from_codes(codes, levels)})

    @cached_property
    def values(self) -> dict[str, Floats]:
        """The distinct values of each factor that is a number, lowest first."""
        distinct = {f.name: np.sort(pd.unique(numbers(self.policies[f.name]))) for f in self.factors if f.points}
        return {factor.name: np.zeros(0) for factor in self.factors} | {n: v[~np.isnan(v)] for n, v in distinct.items()}

    @cached_property
    def start(self) -> tuple[list[RelativityTable], list[Rows], float]:
        """The tables before any change, each policy's row in them, and how much of the current rates they explain."""
        factors = [self._widened(factor) for factor in self.factors]
        rows = [factor.rows_of(self.policies[factor.name]) for factor in factors]
        fitted = [self._fitted_table(model, factor) for model, factor in zip(self.factors, factors, strict=True)]
        indicated = [relativities for relativities, _, _ in fitted]
        if not self.described:
            indicated = main_effects(rows, indicated, self["fitted"] / self.history, self["exposure"])[0]
        current, explained = [np.full(len(table), np.nan) for table in indicated], np.nan
        if self.live:
            current = list(map(self._in_force, factors, rows))
        elif self.has_current:
            by_factors = self["current"] / self.history if self.is_against_signed else self["current"]
            current, explained = main_effects(rows, indicated, by_factors, self["exposure"])
        tables = [
            RelativityTable(
                factor,
                indicated=indicated[t],
                lower=indicated[t] * lower / middle,
                upper=indicated[t] * upper / middle,
                current=current[t],
                proposed=indicated[t],
                departures=np.ones((0, factor.n_rows)),
            )
            for t, (factor, (middle, lower, upper)) in enumerate(zip(factors, fitted, strict=True))
        ]
        return tables, rows, explained

    def _fitted_table(self, model: Factor, widened: Factor) -> Floats:
        """Return (3, rows) the model's relativity for each of a widened factor's rows, and its interval's ends."""
        table = self.own_tables.get(model.name, pd.DataFrame({"relativity": np.ones(model.n_rows)}))
        figures = table.reindex(columns=["relativity", "lower", "upper"]).to_numpy()
        return np.asarray(figures[model.rows_for(widened)].T.clip(min=LEAST))

    def _in_force(self, factor: Factor, rows: Rows) -> Floats:
        """Return the live tariff's relativity for each of a factor's rows. It has 1 for a factor that it ignores."""
        if factor.name not in self.live:
            return np.ones(factor.n_rows)
        theirs, table = self.live[factor.name]
        relativities = table[theirs.rows_for(factor)]
        relativities[rows] = table[theirs.rows_of(self.policies[factor.name])]
        return np.asarray(relativities.clip(min=LEAST))

    def _widened(self, factor: Factor) -> Factor:
        """Give a factor a row for each of the book's levels, and for each that has no cover for a peril.

        A band is cut wherever the live tariff prices its policies differently.
        """
        factor = factor.with_levels_of(self.policies[factor.name])
        if factor.points and factor.name in self.live:
            values, live = self.values[factor.name], self.live[factor.name][0]
            ours, theirs = (each.rows_of(pd.Series(values)) for each in (factor, live))
            firsts = np.flatnonzero((np.diff(theirs) != 0) & (np.diff(ours) == 0)) + 1
            # The tariff's own edge is right for a quote whose value the book lacks, too.
            cuts = np.array(live.cuts)[theirs[firsts] - 1] if live.cuts else values[firsts]
            if len(cuts):
                factor = grid.with_cuts(factor, cuts.tolist(), values)[0]
        for rule in (peril.not_covered for peril in self.perils):
            if rule and rule.factor == factor.name:
                factor = factor.with_levels_of(pd.Series(rule.levels))
        return factor

    def decides_cover(self, name: str) -> bool:
        return any(peril.not_covered and peril.not_covered.factor == name for peril in self.perils)

    @cached_property
    def start_by_peril(self) -> tuple[list[RelativityTable], Floats]:
        """The tables of `start`, with each peril's departures from them; and each peril's share of the base rate."""
        tables, rows, _ = self.start
        used = at_most(np.arange(len(self.scores)), MOST_FITTED)
        exposure, rows = self["exposure"][used], [values[used] for values in rows]
        bases, by_peril = [], []
        for peril in self.perils:
            prices = peril.predict(self.policies.iloc[used]) / self.history[used]
            by_peril.append(self._tables_of(peril, rows, prices, exposure))
            product = np.prod([table[values] for table, values in zip(by_peril[-1], rows, strict=True)], axis=0)
            # A later portfolio may have no cover for a peril, which a quote could still ask for.
            if not product.any():
                raise InputError(f"No policy here has cover for {peril.name}, so its tables cannot be worked out.")
            bases.append(prices @ exposure / (product @ exposure))
        by_factor = zip(tables, zip(*by_peril, strict=True), strict=True)
        tables = [replace(table, departures=np.array(values) / table.indicated) for table, values in by_factor]
        return tables, np.array(bases) / sum(bases)

    def _tables_of(self, peril: PerilPredictor, rows: list[Rows], prices: Floats, exposure: Floats) -> list[Floats]:
        factors = [table.factor for table in self.start[0]]
        tables = [
            peril.own_tables[factor.name]["relativity"].to_numpy()[model.rows_for(factor)]
            for model, factor in zip(self.factors, factors, strict=True)
        ]
        if not self.described and prices.any():
            free = [t for t, factor in enumerate(factors) if factor.name not in self.cover_flags]
            weights = exposure * (prices > 0)
            fitted, _ = main_effects([rows[t] for t in free], [tables[t] for t in free], prices, weights)
            for t, table in zip(free, fitted, strict=True):
                tables[t] = table
        return [np.where(peril.uncovered_rows(factor), 0, table) for factor, table in zip(factors, tables, strict=True)]
