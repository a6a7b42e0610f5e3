"""Learns the factors from sums over every partition, and keeps each partition's rows as places in their tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.fit import LearningTotals, TrainingData
from ctcore.models.inputs import numbers
from ctcore.models.manual.factors import Codes, Factor, first_rows, labels
from ctcore.models.manual.fitting import manual_factor
from ctcore.partitioned import Partitioned

MOST_VALUES = 2000  # of a number, by which one partition's exposure is summed
EXTREMES = 200  # at each end, that are kept besides


@dataclass(frozen=True)
class EncodedRows:
    """One partition's rows, in a form that is small and quick to read."""

    rows: list[NDArray[Any]]  # for each factor, each one's row in its own table
    totals: Floats
    exposure: NDArray[np.float32]
    volume: Floats
    policy: NDArray[np.int32]

    def codes(self, factors: Sequence[Factor]) -> Codes:
        """Return (policies, factors) rows of the stacked tables."""
        return np.column_stack(self.rows).astype(np.int32) + first_rows(factors)


@dataclass(frozen=True)
class EncodedBook:
    """A partitioned book that is ready for many passes."""

    partitions: Partitioned[EncodedRows]
    head: TrainingData  # the first partition, which says what is to be made of them all
    factors: list[Factor]
    totals: LearningTotals
    shares: list[Floats]  # of its volume, on each factor's table rows
    claiming: list[int]  # each partition's rows that have a claim


@contextmanager
def encoded_book(book: Partitioned[TrainingData]) -> Iterator[EncodedBook]:
    """Give a book with its factors learned from every row. Its scratch files go when the block ends."""
    head, surveys = book.head(), list(book.each(_survey))
    factors = []
    for t, name in enumerate([*head.categorical, *head.continuous]):
        factors.append(manual_factor(head, *together(name, [by_value[t] for _, by_value in surveys])))
    sums = np.array([sizes for sizes, _ in surveys])
    rows, total, exposure, _ = sums.sum(0)

    with book.then(partial(_encoded, factors)).cached() as partitions:
        by_row = partitions.sum(partial(_by_table_row, [factor.n_rows for factor in factors]))
        # A number of many values was banded from a summary, which leaves each band's exposure a little out.
        exact = [
            f.model_copy(update={"exposure": years.tolist()}) if f.points else f
            for f, (years, _) in zip(factors, by_row, strict=True)
        ]
        totals, shares = LearningTotals(int(rows), total, exposure), [volume / volume.sum() for _, volume in by_row]
        yield EncodedBook(partitions, head, exact, totals, shares, sums[:, -1].astype(int).tolist())


def exposure_by_value(column: "pd.Series", exposure: Floats, *, is_number: bool) -> "pd.Series":
    """Sum the exposure on each of a column's values, missing ones too. Of many numbers, near ones are merged."""
    if not is_number:
        place, levels = pd.factorize(column, use_na_sentinel=False)
        return pd.Series(np.bincount(place, exposure, len(levels)), pd.Index(labels(pd.Series(levels))))
    place, values = pd.factorize(numbers(column), sort=True, use_na_sentinel=False)
    rank = np.arange(len(values))
    is_kept = (rank % (1 + len(rank) // MOST_VALUES) == 0) | (np.minimum(rank, rank[::-1]) < EXTREMES)
    return pd.Series(np.bincount(is_kept.cumsum()[place] - 1, exposure, is_kept.sum()), values[is_kept])


def together(name: str, by_partition: Sequence["pd.Series"]) -> tuple["pd.Series", Floats]:
    """Return a column's values and the exposure on each, from every partition's `exposure_by_value`."""
    exposure = pd.concat([sums for sums in by_partition if len(sums)]).groupby(level=0, dropna=False).sum()
    return pd.Series(exposure.index, name=name), exposure.to_numpy(float)


def _survey(data: TrainingData) -> tuple[list[float], list["pd.Series"]]:
    by_value = [
        exposure_by_value(data.frame[name], data.exposure, is_number=name in data.continuous)
        for name in (*data.categorical, *data.continuous)
    ]
    return [*data.summed, float(np.count_nonzero(data.totals))], by_value


def _encoded(factors: list[Factor], data: TrainingData) -> EncodedRows:
    rows = [factor.rows_of(data.frame[factor.name]).astype(np.min_scalar_type(factor.n_rows)) for factor in factors]
    policy = data.policy_numbers
    return EncodedRows(rows, data.totals, data.exposure.astype(np.float32), data.volume, policy.astype(np.int32))


def _by_table_row(sizes: list[int], partition: EncodedRows) -> list[Floats]:
    """Return, for each factor, the exposure and the volume on each row of its table."""
    weights = partition.exposure.astype(float), partition.volume
    return [
        np.array([np.bincount(rows, weight, size) for weight in weights], float)
        for rows, size in zip(partition.rows, sizes, strict=True)
    ]
