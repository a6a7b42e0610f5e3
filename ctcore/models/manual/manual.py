"""The manual rate: a relativity for every value of every factor, and how sure each is.

Shapes: V rows of the factors' stacked tables, D cells of the ordinary tables, R directions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.models.manual.factors import Codes, Factor, first_rows
from ctcore.models.manual.gaussian.covariance import CellCovariance
from ctcore.models.manual.terms import Places
from ctcore.models.saving import Arrays, prefixed, under

CHUNK = 32_768  # policies, few enough to stay in the processor's cache
_STORED_NAMES = {"tables": "tables", "table_cells": "table_cells", "interaction_variances": "doubts"}


@dataclass(frozen=True)
class TwoWayTable:
    """A figure for each pair of two factors' groups."""

    pair: Places  # the two factors
    first: Places  # the first's table row -> its group
    second: Places
    values: NDArray[Any]

    def at(self, rows: Codes | Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Return each policy's figure. `rows` is (factors, policies): each one's row in that factor's own table."""
        height, width, *more = self.values.shape  # a rate book's have a figure for each peril
        starts = self.first.astype(np.intp) * width
        entries = starts.take(rows[self.pair[0]]) + self.second.take(rows[self.pair[1]])
        return np.asarray(self.values.reshape(height * width, *more).take(entries, axis=0))


@dataclass(frozen=True)
class Manual:
    """A log relativity for every value of every factor, with the joint errors of them all."""

    factors: list[Factor]
    effects: Floats  # (V,) log relativities
    tables: list[TwoWayTable]  # log relativities of two-way tables; the first is the surface, if there is one
    explained: Floats  # (V,) the variance that the claims have taken off each row: prior less posterior
    unexplained: Floats  # (V,) and what they have left

    # The error of a log price is the sum of its cells' errors, its rows' own, and the interactions that it lacks.
    cell_covariance: CellCovariance  # cell 0 is the base, and the last has no error
    cell: Places  # (V,)
    table_cells: list[TwoWayTable]
    shocks: Any  # sparse (V, 2V): each row's part in errors that are independent of all else
    loadings: Floats  # (V, R) and (D, R): the errors that a factor of many levels shares with the cells
    cell_loadings: Floats
    interaction_variances: list[TwoWayTable]  # of the interactions that it lacks

    @cached_property
    def spans(self) -> list[slice]:
        starts = first_rows(self.factors).tolist()
        return [slice(start, start + factor.n_rows) for start, factor in zip(starts, self.factors, strict=True)]

    @property
    def covariance(self) -> Floats:
        """The covariance of the cells' errors, (D, D)."""
        return self.cell_covariance.full

    def factor_rows(self, codes: Codes) -> Codes:
        """Return (factors, policies) each policy's row in each factor's own table."""
        return np.subtract(codes.T, first_rows(self.factors)[:, None], order="C")

    def log_relativity(self, codes: Codes) -> Floats:
        """Return the sum of each policy's effects."""
        return _by_chunk(self._log_relativity, codes)

    def _log_relativity(self, codes: Codes) -> Floats:
        total = np.zeros(len(codes))
        for column in codes.T:
            total += self.effects.take(column)
        if self.tables:
            rows = self.factor_rows(codes)
            total += sum(table.at(rows) for table in self.tables)
        return total

    def variance(self, codes: Codes) -> Floats:
        """Return the variance of each policy's log price."""
        return _by_chunk(self._variance, codes).clip(min=0)

    def _variance(self, codes: Codes) -> Floats:
        rows = self.factor_rows(codes)
        total = sum(variances.take(rows[t]) for t, variances in enumerate(self._by_row))
        for (a, b), block in self._by_pair.items():
            total += block.take(rows[a] * block.shape[1] + rows[b])
        if not (self._wide or self.table_cells or self.loadings.size):
            return np.asarray(total, dtype=float)

        # What `_by_pair` leaves out: a wide factor's cell for missing values, the two-way tables, and the loadings.
        one_way = [self.cell[span][rows[t]] for t, span in enumerate(self.spans)]
        two_way = [table.at(rows) for table in self.table_cells]
        counted = [cells for t, cells in enumerate(one_way) if t not in self._wide]
        for cells in two_way:
            total += self.covariance[cells, cells] + 2 * self.covariance[0, cells]
        for cells in [*(one_way[t] for t in self._wide), *two_way]:
            total += 2 * sum(self.covariance[cells, other] for other in counted)
            counted.append(cells)
        shared = self.cell_loadings[0] + sum(self.cell_loadings[cells] for cells in counted)
        return np.asarray(total + 2 * np.einsum("nr,nr->n", self.loadings[codes].sum(1), shared), dtype=float)

    @cached_property
    def _wide(self) -> list[int]:
        """The factors with too many rows to tabulate against every other's."""
        return [t for t, factor in enumerate(self.factors) if factor.n_rows > 400]

    @cached_property
    def _by_row(self) -> list[Floats]:
        variance = self.row_variance + 2 * self.covariance[0, self.cell] + self.covariance[0, 0] / len(self.factors)
        return [variance[span] for span in self.spans]

    @cached_property
    def _by_pair(self) -> dict[tuple[int, int], NDArray[np.float32]]:
        interactions, blocks = {tuple(grid.pair): grid for grid in self.interaction_variances}, {}
        for a, b in combinations((t for t in range(len(self.factors)) if t not in self._wide), 2):
            block = 2 * self.covariance[np.ix_(self.cell[self.spans[a]], self.cell[self.spans[b]])]
            if grid := interactions.get((a, b)):
                block += grid.values[np.ix_(grid.first, grid.second)]
            blocks[a, b] = block.astype(np.float32)
        return blocks

    @cached_property
    def row_variance(self) -> Floats:
        """The variance of each log relativity about its factor's average, (V,)."""
        independent = self.shocks.multiply(self.shocks).sum(1)
        return np.asarray(self.cell_covariance.diagonal[self.cell] + independent + (self.loadings**2).sum(1))

    def terms(self, codes: Codes) -> Codes:
        """Return (policies, factors + two-way tables) table rows, then V + cells. A segment's error sums by these."""
        rows = self.factor_rows(codes)
        two_way = [len(self.effects) + table.at(rows) for table in self.table_cells]
        return np.vstack([codes.T, *two_way], dtype=np.int32).T

    def segment_variance(self, shares: Any) -> Floats:
        """Return the variance of each segment's log mean price.

        `shares` is sparse, (segments, terms): the share of its expected claims.
        """
        size, cells = len(self.effects), len(self.cell_covariance.diagonal)
        shares = sparse.csr_array(shares)
        shares.resize((shares.shape[0], size + cells))
        by_row = shares[:, :size]
        by_cell = (by_row @ _one_hot(self.cell, cells) + shares[:, size:]).toarray()
        by_cell[:, 0] = 1
        independent, shared = by_row @ self.shocks, by_row @ self.loadings
        variance = self.cell_covariance.of_sums(by_cell) + independent.multiply(independent).sum(1)
        variance += np.einsum("sr,sr->s", shared, shared + 2 * by_cell @ self.cell_loadings)
        # An interaction averages out over a segment as far as the segment's mix is the portfolio's.
        axes = {
            t: groups
            for grid in self.interaction_variances
            for t, groups in zip(grid.pair, (grid.first, grid.second), strict=True)
        }
        mixes = {t: self._mix(by_row, t, groups) for t, groups in axes.items()}
        for grid in self.interaction_variances:
            variance += np.einsum("sg,sg->s", mixes[grid.pair[0]] @ grid.values, mixes[grid.pair[1]])
        return np.asarray(variance.clip(min=0))

    def _mix(self, by_row: Any, t: int, groups: Places) -> Floats:
        """Return (segments, groups) the square of how far each group exceeds its share of the portfolio, up to 1."""
        usual = np.bincount(groups, self.factors[t].exposure) / sum(self.factors[t].exposure)
        gap = (by_row[:, self.spans[t]] @ _one_hot(groups, len(usual))).toarray() - usual
        return np.asarray((gap.clip(min=0) / (1 - usual).clip(min=1e-9)) ** 2)

    def shifted(self, amount: float, strength: Floats) -> Self:
        """Add `amount` to every known policy's log relativity, shared among the factors by their `strength`.

        An unseen value stays at 1, so a policy of which nothing is known is priced at the prior.
        """
        effects, shares = self.effects.copy(), (strength + 1e-12) / (strength + 1e-12).sum()
        for span, factor, share in zip(self.spans, self.factors, shares, strict=True):
            effects[span][is_known(factor)] += amount * share
        return replace(self, effects=effects)

    def flattened(self) -> Self:
        """Return the manual with every relativity at 1. The variances stay, since the true ones may not be 1."""
        return replace(
            self,
            effects=0 * self.effects,
            tables=[replace(grid, values=0 * grid.values) for grid in self.tables],
            explained=0 * self.explained,
            unexplained=self.explained + self.unexplained,
        )

    @property
    def is_flat(self) -> bool:
        return not self.explained.any()

    def arrays(self) -> Arrays:
        """Return the arrays that `restore` takes."""
        arrays: Arrays = {}
        for name in (field.name for field in fields(self) if field.name != "factors"):
            value = getattr(self, name)
            if isinstance(value, list):
                for place, grid in enumerate(value):
                    arrays |= prefixed(f"{_STORED_NAMES[name]}.{place}", vars(grid))
            elif isinstance(value, CellCovariance):
                arrays |= value.arrays()
            elif name == "shocks":
                arrays |= prefixed(name, {"data": value.data, "indices": value.indices, "indptr": value.indptr})
            else:
                arrays[name] = value
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @classmethod
    def restore(cls, factors: list[Factor], arrays: Arrays) -> Self:
        """Rebuild a manual from its factors and its arrays."""
        values: dict[str, Any] = {name: array for name, array in arrays.items() if "." not in name}
        values.pop("covariance", None)
        for name, stored in _STORED_NAMES.items():
            count = len(under(stored, arrays)) // len(fields(TwoWayTable))
            values[name] = [TwoWayTable(**under(f"{stored}.{place}", arrays)) for place in range(count)]
        parts, size = under("shocks", arrays), len(arrays["effects"])
        shocks = sparse.csr_array((parts["data"], parts["indices"], parts["indptr"]), (size, 2 * size))
        return cls(factors=factors, cell_covariance=CellCovariance.restore(arrays), shocks=shocks, **values)


def interval(price: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return the 95% interval of a true rate whose logarithm has this variance about the price's."""
    reach = np.exp(Z95 * np.sqrt(variance))
    return price / reach, price * reach


def is_known(factor: Factor) -> NDArray[np.bool_]:
    """Return, for each table row, whether the learning data says anything of it."""
    known = np.arange(factor.n_rows) < factor.missing_row
    known[factor.missing_row] = factor.exposure[factor.missing_row] > 0
    return known


def _by_chunk(measure: Callable[[Codes], Floats], codes: Codes) -> Floats:
    return np.concatenate([measure(codes[start : start + CHUNK]) for start in range(0, max(len(codes), 1), CHUNK)])


def _one_hot(places: Places, width: int) -> Any:
    return sparse.csr_array((np.ones(len(places)), (np.arange(len(places)), places)), (len(places), width))
