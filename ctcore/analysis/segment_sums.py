"""Sums and samples the segments of all a scored table's columns in one scan, and works out their prices' errors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ctcore.analysis.chunks import Chunk
from ctcore.arrays import Floats

SegmentSample = tuple[pd.DataFrame, Any]  # some rows, and the `membership` of the segments that took them
MOST_SAMPLED, LEAST_SAMPLE = 40_000, 60  # rows from which segments' errors are worked out: in all, and in each
SEGMENTS_AT_ONCE = 4096


def one_way_sums(chunk: Chunk, columns: list[str], sizes: list[int]) -> Floats:
    """Count and sum the rows in each band of each column j, which has `sizes[j]`: one column's after another's.

    `columns` are the bands, and then what is summed.
    """
    firsts = np.cumsum([0, *sizes])
    sums = np.zeros((firsts[-1], 1 + len(columns) - len(sizes)))
    for batch in chunk.batches(columns):
        places = np.column_stack([batch.pop(f"band_{j}") + first for j, first in enumerate(firsts[:-1].tolist())])
        sums += _one_hot(places, firsts[-1]).T @ np.column_stack([np.ones(len(places)), *batch.values()])
    return sums


def one_way_totals(sums: Floats, sizes: list[int], addends: list[str]) -> list[pd.DataFrame]:
    """Lay `one_way_sums` out as a table for each column, of the `rows` and `addends` in each band that has any."""
    tables = []
    for j, by_band in enumerate(np.split(sums, np.cumsum(sizes)[:-1])):
        bands = np.flatnonzero(by_band[:, 0])
        table = pd.DataFrame(by_band[bands, 1:], columns=addends)
        table.insert(0, "rows", by_band[bands, 0].astype(np.int64))
        table.insert(0, f"band_{j}", bands.astype(np.int32))
        tables.append(table)
    return tables


def policy_counts(chunk: Chunk, sizes: dict[str, int]) -> list[NDArray[np.intp]]:
    """Return how many policies hold each band of some columns, given each one's number of bands."""
    rows = chunk.rows(["policy", *sizes])
    policy, distinct = pd.factorize(rows["policy"])
    counts = []
    for name, size in sizes.items():
        bands = rows[name].to_numpy(np.intp)
        if len(distinct) < len(rows):
            bands = pd.unique(policy * size + bands) % size
        counts.append(np.bincount(bands, minlength=size))
    return counts


def sample_steps(totals: pd.DataFrame) -> NDArray[np.uint64]:
    """Return, for each segment, the n for which one row in n is sampled.

    An error depends only on a segment's mix of policies, so a sample serves.
    """
    steps = 1 + totals["rows"].to_numpy() // max(LEAST_SAMPLE, MOST_SAMPLED // len(totals))
    return np.asarray(steps, np.uint64)  # unsigned like the draw, or DuckDB divides in 128 bits, seven times slower


def one_way_samples(
    chunk: Chunk, columns: list[str], totals: list[pd.DataFrame], sizes: list[int]
) -> list[SegmentSample]:
    """Sample the rows of every segment in `one_way_totals`, by their `draw`.

    Returns a sample from each batch of rows. Its segments are one column's after another's.
    """
    steps, numbers, count = [], [], 0
    for j, (table, size) in enumerate(zip(totals, sizes, strict=True)):
        steps.append(np.ones(size, np.uint64))
        numbers.append(np.zeros(size, np.int32))
        steps[j][table[f"band_{j}"]] = sample_steps(table)
        numbers[j][table[f"band_{j}"]] = count + np.arange(len(table))
        count += len(table)

    samples = []
    for batch in chunk.batches(columns):
        draw, bands = batch.pop("draw"), [batch.pop(f"band_{j}") for j in range(len(sizes))]
        drawn = [np.flatnonzero(draw % step[band] == 0) for step, band in zip(steps, bands, strict=True)]
        segments = np.concatenate(
            [number[band[rows]] for number, band, rows in zip(numbers, bands, drawn, strict=True)]
        )
        rows = np.concatenate(drawn)
        is_taken = np.bincount(rows, minlength=len(draw)) > 0
        taken = pd.DataFrame({name: values[is_taken] for name, values in batch.items()})
        samples.append((taken, membership(segments, (is_taken.cumsum() - 1)[rows], (count, len(taken))).tocoo()))
    return samples


def together(samples: list[SegmentSample]) -> SegmentSample:
    """Join some samples of different rows into one."""
    rows, memberships = zip(*samples, strict=True)
    return pd.concat(rows, ignore_index=True), sparse.hstack(memberships, format="csr")


def membership(segments: np.ndarray, rows: np.ndarray, shape: tuple[int, int]) -> Any:
    """Return a sparse (segments, rows) matrix, with a 1 where a segment has a row."""
    return sparse.csr_array((np.ones(len(rows)), (segments, rows)), shape)


def price_errors(rows: pd.DataFrame, members: Any, variances: Sequence[Callable[[Any], Floats]]) -> Floats:
    """Return the standard deviation of each segment's log mean price, from the terms that its policies share.

    `rows` have `expected`, and each manual's `share_<m>` and `term_<m>_<k>`. `members` is their `membership`.
    """
    whole, variance = members @ rows["expected"].to_numpy(), np.zeros(members.shape[0])
    for m, variance_of in enumerate(variances):
        terms = rows[[name for name in rows.columns if name.startswith(f"term_{m}_")]].to_numpy()
        weight = (rows["expected"] * rows[f"share_{m}"]).to_numpy()
        in_manual, by_term = members @ weight, _one_hot(terms, terms.max() + 1, weight)
        for start in range(0, len(whole), SEGMENTS_AT_ONCE):
            some = slice(start, start + SEGMENTS_AT_ONCE)
            shares = sparse.diags_array(1 / in_manual[some].clip(min=1e-300)) @ (members[some] @ by_term)
            variance[some] += (in_manual[some] / whole[some]) ** 2 * variance_of(shares)
    return np.asarray(np.sqrt(variance))


def _one_hot(places: np.ndarray, width: int, weight: Floats | None = None) -> Any:
    """Return a sparse matrix in which each row has its weight, or 1, at each of its places."""
    rows, each = places.shape
    values = np.ones(places.size) if weight is None else weight.repeat(each)
    return sparse.csr_array((values, places.ravel(), np.arange(0, places.size + 1, each)), (rows, width))
