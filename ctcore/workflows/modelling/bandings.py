"""Cuts a stored portfolio's columns into the segments of a review, from sums over its partitions."""

from concurrent.futures import Executor
from functools import partial

import pandas as pd

from ctcore import parallel
from ctcore.analysis.banding import LONG_COVER_CUTS, Banding, Role
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.dataset import Dataset, Partition
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.wording import capitalised

LEAST_DAYS = 350  # of business, for a portfolio's sums to be given for a year
LONG_COVER_SHARE = 0.05  # of exposure, on rows of over a year, from which their lengths are told apart
# A number with more values than this in one partition is banded from the first few, and only its ends from the rest.
MOST_VALUES, SAMPLED_PARTITIONS = 20_000, 4


def bandings_of(dataset: Dataset, align: Alignment, factors: list[str], executor: Executor | None) -> list[Banding]:
    """Band the factors, the other columns that form segments, and the exposure on each row."""
    summary = dataset.summary
    roles: dict[str, Role] = {name: "other" for name in summary.segments if name not in map(align.names.get, factors)}
    for name in summary.schema.audit_only:
        roles[name] = "audit"
    sums = _exposure_by_value(dataset, align.only(factors), list(roles), executor)
    in_order: list[Role] = ["factor" for _ in factors]
    bandings = [
        Banding.of(exposure.index.to_series(), exposure.to_numpy(), role)
        for exposure, role in zip(sums, [*in_order, *roles.values()], strict=True)
    ]
    if summary.unit.is_offer:
        return bandings
    parts = dataset.parts()[: SAMPLED_PARTITIONS if summary.is_partitioned else None]
    exposure = pd.concat(part.read([EXPOSURE])[EXPOSURE] for part in parts)
    if summary.unit.is_time:
        cover = summary.schema.cover
        is_length = not (summary.rows_are_cells or cover.vehicles or cover.is_stock)
        is_long = exposure[exposure >= LONG_COVER_CUTS[0]].sum() >= LONG_COVER_SHARE * exposure.sum()
        return [*bandings, Banding.of_policy_exposure(has_long_covers=is_length and is_long)]
    return [*bandings, Banding.of_size(exposure, summary.unit.size, capitalised(summary.unit.noun))]


def years_of(dataset: Dataset, executor: Executor | None) -> float | None:
    """Return how many years of business a portfolio holds, if its dates or calendar years show at least one."""
    schema = dataset.summary.schema
    if not (column := schema.cover.start or schema.time):
        return None
    if (times := _exposure_by_value(dataset, Alignment({}, {}), [column], executor)[0].index.to_series()).empty:
        return None
    if times.dtype.kind in "fiu":
        return float(times.nunique()) if (times.between(1900, 2200) & (times % 1 == 0)).all() else None
    if times.dtype.kind != "M":
        return None
    # The last date starts a period too: a day's business or, if all rows renew together, a year's.
    span = times.max() - times.min() + times.drop_duplicates().sort_values().diff().median()
    return float(span.days / DAYS_A_YEAR) if span >= pd.Timedelta(days=LEAST_DAYS) else None


def _exposure_by_value(
    dataset: Dataset, factors: Alignment, others: list[str], executor: Executor | None
) -> list["pd.Series"]:
    """Sum the exposure for each value of each factor, and then of some other columns. Missing values are left out."""
    is_partitioned = dataset.summary.is_partitioned
    work = partial(_in_partition, factors, others, is_partitioned)
    by_part = list(parallel.mapped(work, dataset.parts(), executor if is_partitioned else None))
    return [pd.concat(sums).groupby(level=0, observed=True).sum() for sums in zip(*by_part, strict=True)]


def _in_partition(factors: Alignment, others: list[str], may_sample: bool, partition: Partition) -> list["pd.Series"]:
    rows, by_column = partition.read([*factors.columns, *others, EXPOSURE]), []
    for column in [*(column for _, column in factors(rows).items()), *(rows[name] for name in others)]:
        sums = rows[EXPOSURE].groupby(column, observed=True).sum()
        is_sampled = may_sample and column.dtype.kind in "fM" and len(sums) > MOST_VALUES
        by_column.append(0 * sums.iloc[[0, -1]] if is_sampled and partition.number >= SAMPLED_PARTITIONS else sums)
    return by_column
