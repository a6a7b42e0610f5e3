"""A portfolio scored once, and queried many times.

Its columns have fixed names, and segments are stored as numbers, so no user's text ever reaches a query:

    row, policy, holdout, claims, exposure
    price, and a column for each rival    rates of the layout's response
    prior_weight, spread, attention_<t>   `Layout.measures`, if any; t counts `Layout.factors`
    lower, upper, share_<m>, term_<m>_<k> for a model with tables of its own; m and k count `Layout.terms`
    cost_<k>                              the fitted cost of each peril, for a model that has several
    history                               the multiplier that is in the price, for a model with history
    lower_by_factors, upper_by_factors    such a model's interval without it
    value_<j>                             of each factor that is a number
    band_<j>                              a place in `Layout.bandings[j].labels`

A response may add columns of its own, and each of its parts has a table like this one.

A model that was refitted on all rows has two such tables, of the same rows. A view of all rows reads the refit's.
A view of the holdout or the learning rows reads the tested fit's, so no holdout figure can come from the refit.
The whole model's holdout rows are also in a small table of their own, which is quick to read, and alone has the GBM.

A partitioned portfolio's table is a file for each partition. It is summed a few at a time, on any cluster.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from ctcore import parallel
from ctcore.analysis import segment_sums
from ctcore.analysis.chunks import Chunk, draw
from ctcore.analysis.layout import Layout, Sample
from ctcore.analysis.rivals import GBM
from ctcore.arrays import Floats
from ctcore.families import Z95

T = TypeVar("T")
Filters = Mapping[int, Sequence[int]]  # banding -> the bands kept
Source: TypeAlias = Path | tuple[Path, ...] | pd.DataFrame  # a tuple has a file for each partition
PARTITIONS_A_CHUNK, HOLDOUT_PARTITIONS_A_CHUNK = 2, 5
MOST_SAMPLED = 1_000_000  # rows of a partitioned table, for whatever is no sum
_BY_VALUE = ("exposure", "claims", "price", "scatter")
_SCATTER = "(claims - exposure * price) * (claims - exposure * price)"


@dataclass(frozen=True)
class Scored:
    """A view of a scored table: one sample of its rows, perhaps kept to some bands."""

    source: Source
    layout: Layout
    sample: Sample = "holdout"
    filters: Filters | None = None
    # For each manual: segments' shares of its terms -> the variance of their log prices.
    variances: Sequence[Callable[[Any], Floats]] = ()
    tested: "Scored | None" = None  # the tested fit's table, if `source` is a refit's
    holdout_source: Source | None = None  # the holdout's rows alone; released formats 1 and 2 did not store them
    memory: dict[object, Any] | None = field(default=None, compare=False, repr=False)  # see `surveyed`
    executor: Executor | None = field(default=None, compare=False, repr=False)
    partitions: int | None = None  # how many are kept, if not all; see `sampled`

    def surveyed(self) -> "Scored":
        """Return a view for asking about every column in turn.

        The first question about one column is answered for all, in one scan, and the answers are kept.
        """
        if self.memory is not None:
            return self
        return replace(self, memory={}, tested=self.tested and self.tested.surveyed())

    @property
    def _is_surveyed(self) -> bool:
        """Say whether one scan answers for every column. It cannot for a view of only some bands or partitions."""
        return self.memory is not None and not (self.filters or self.partitions)

    def as_tested(self) -> "Scored":
        """Return the same rows as the tested fit prices them, whichever rows they are."""
        return self._like(self.tested) if self.tested else self

    def _like(self, other: "Scored") -> "Scored":
        kept: dict[str, Any] = {name: getattr(self, name) for name in ("sample", "filters", "executor", "partitions")}
        return replace(other, **kept)

    def sampled(self, most: int | None = None) -> "Scored":
        """Return a view of about so many of a partitioned table's rows, or fewer: a fair sample of whole policies.

        Any other table is returned whole.
        """
        if not isinstance(self.source, tuple) or self.partitions:
            return self
        rows = int(self.sums({"rows": "count(*)"})["rows"].item())
        kept = max(1, len(self.source) * (most or MOST_SAMPLED) // max(rows, 1))
        return replace(self, partitions=kept) if kept < len(self.source) else self

    @property
    def chunks(self) -> list[Chunk]:
        """The rows, in pieces that each hold whole policies."""
        kept = [{"holdout": "holdout", "learning": "NOT holdout", "all": "true"}[self.sample]]
        kept += [
            f"band_{int(j)} IN ({', '.join(str(int(b)) for b in bands)})" for j, bands in (self.filters or {}).items()
        ]
        fit, condition, size = self._of_its_fit, " AND ".join(kept), PARTITIONS_A_CHUNK
        source = fit.source
        if fit.holdout_source is not None and self.sample == "holdout":
            source, size = fit.holdout_source, HOLDOUT_PARTITIONS_A_CHUNK if self.layout.has_refit else size
        if not isinstance(source, tuple):
            return [Chunk((source,) if isinstance(source, Path) else source, condition)]
        files = source[: self.partitions]
        return [Chunk(files[first : first + size], condition) for first in range(0, len(files), size)]

    def mapped(self, work: Callable[[Chunk], T]) -> Iterator[T]:
        """Do something to each chunk, in order. For a cluster's sake, `work` must be picklable."""
        chunks = self.chunks
        return parallel.mapped(work, chunks, self.executor) if isinstance(self.source, tuple) else map(work, chunks)

    @property
    def _of_its_fit(self) -> "Scored":
        return self if self.sample == "all" else self.as_tested()

    @property
    def shipped(self) -> str:
        """Name the column of what would be charged: a proposal's premium, or else the model's price."""
        return "proposed" if "proposed" in self.columns else "price"

    def within(self, sample: Sample, filters: Filters | None = None) -> "Scored":
        """Return a view of other rows of the same table."""
        return replace(self, sample=sample, filters=filters)

    def rows(self, columns: Sequence[str], limit: int | None = None, *, one_in: int = 1) -> pd.DataFrame:
        """Read some columns or expressions. `one_in` takes a sample that is always the same."""
        select, tail = ", ".join(columns), f"AND {draw()} % {int(one_in)} = 0 " if one_in > 1 else ""
        if not limit:
            return self._query(select, tail)
        tables: list[pd.DataFrame] = []
        for chunk in self.chunks:
            if (wanted := int(limit) - sum(map(len, tables))) > 0:
                tables.append(chunk.query(select, f"{tail} LIMIT {wanted}"))
        return pd.concat(tables, ignore_index=True)

    def rows_numbered(self, numbers: "pd.Series", columns: Sequence[str]) -> pd.DataFrame:
        """Read some columns of those rows whose `row` is among some numbers. They come in no set order."""
        return self._query(", ".join(columns), "", pd.DataFrame({"row": pd.unique(numbers)}))

    @property
    def models(self) -> list[str]:
        """Name the models that have rates for these rows. The GBM has them for the holdout alone."""
        return [name for name in self.layout.models if name != GBM.id or self.sample == "holdout"]

    @property
    def columns(self) -> list[str]:
        return self.chunks[0].columns

    def sums(self, sums: Mapping[str, str], *by: str) -> pd.DataFrame:
        """Aggregate the rows, in groups. `sums` gives each new column's expression, which must add up over policies."""
        select = ", ".join([*by, *(f'{expression} AS "{name}"' for name, expression in sums.items())])
        tables = self.mapped(partial(Chunk.query, select=select, tail="GROUP BY ALL ORDER BY ALL"))
        return reduce(partial(_added, list(sums)), tables)

    def totals(self, *by: int, errors: bool = False) -> pd.DataFrame:
        """Sum the rows by band. Rates, P, spread and attention are summed over exposure, so that sums add up.

        `errors` adds `price_error`, the standard deviation of each row's log mean price, if the model knows it.
        """
        if self._is_surveyed and len(by) == 1:
            return self._one_ways(errors=errors)[by[0]].copy()
        bands = [f"band_{int(j)}" for j in by]
        sums = {"rows": "count(*)"} | {name: f"sum({addend})" for name, addend in self._addends.items()}
        totals = self._remembered(("totals", by), lambda: self.sums(sums, *bands))
        totals = totals[totals["rows"] > 0]
        if errors and self.variances and len(totals):
            rows = self._sampled(totals, bands)
            totals = totals.assign(price_error=self._errors(rows, rows["segment"], len(totals)))
        return totals

    @property
    def _addends(self) -> dict[str, str]:
        """Return what one row adds to each column of `totals`."""
        plain = {"exposure": "exposure", "claims": "claims", "squares": "claims * claims / exposure"}
        weighted = {name: f"exposure * {name}" for name in (*self.models, *self.layout.measures)}
        return plain | {"scatter": _SCATTER} | weighted

    def _one_ways(self, *, errors: bool) -> list[pd.DataFrame]:
        """Return the `totals` of each column."""
        sizes = [len(banding.labels) for banding in self.layout.bandings]
        bands = [f"band_{j}" for j in range(len(sizes))]

        def in_one_scan() -> list[pd.DataFrame]:
            addends = [f'coalesce({addend}, 0) AS "{name}"' for name, addend in self._addends.items()]
            sums = self.mapped(partial(segment_sums.one_way_sums, columns=[*bands, *addends], sizes=sizes))
            return segment_sums.one_way_totals(reduce(np.add, sums), sizes, list(self._addends))

        def with_errors() -> list[pd.DataFrame]:
            columns = [*bands, f"{draw()} AS draw", *self._error_columns]
            counts = [table[[band, "rows"]] for band, table in zip(bands, totals, strict=True)]
            samples = list(
                self.mapped(partial(segment_sums.one_way_samples, columns=columns, totals=counts, sizes=sizes))
            )
            rows, membership = segment_sums.together([sample for of_chunk in samples for sample in of_chunk])
            by_segment = segment_sums.price_errors(rows, membership, self._of_its_fit.variances)
            by_column = np.split(by_segment, np.cumsum([len(table) for table in totals])[:-1])
            return [table.assign(price_error=each) for table, each in zip(totals, by_column, strict=True)]

        totals = self._remembered("one ways", in_one_scan)
        has_errors = errors and self.variances and len(totals[0])
        return self._remembered("one ways with errors", with_errors) if has_errors else totals

    def _remembered(self, question: object, answer: Callable[[], T]) -> T:
        memory = self._of_its_fit.memory
        if memory is None or self.filters or self.partitions:
            return answer()
        if (key := (self.sample, question)) not in memory:
            memory[key] = answer()
        remembered: T = memory[key]
        return remembered

    def with_whole(self, j: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return `by_segment` and `totals`, both with errors, from half as many scans."""
        totals = self.by_segment(j)
        whole = totals.drop(columns=["band", "segment"]).sum().to_frame().T
        if not (self.variances and len(totals)):
            return totals, whole
        rows = self._sampled(totals.rename(columns={"band": f"band_{j}"}), [f"band_{j}"])
        together = rows.assign(expected=rows["expected"] * rows["step"])
        return (
            totals.assign(price_error=self._errors(rows, rows["segment"], len(totals))),
            whole.assign(price_error=self._errors(together, 0 * rows["segment"], 1)),
        )

    @property
    def _error_columns(self) -> list[str]:
        of_manuals = [name for name in self.columns if name.startswith(("term_", "share_"))]
        return [f"exposure * {self.layout.estimate} AS expected", *of_manuals]

    def _sampled(self, totals: pd.DataFrame, bands: list[str]) -> pd.DataFrame:
        """Sample each segment's rows."""
        segments = totals[bands].assign(segment=range(len(totals)), step=segment_sums.sample_steps(totals))
        select = ", ".join(["segment", "step", *self._error_columns])
        return self._query(select, f'AND {draw()} % step = 0 ORDER BY "row"', segments)

    def _errors(self, rows: pd.DataFrame, segment: "pd.Series", segments: int) -> Floats:
        membership = segment_sums.membership(segment.to_numpy(), np.arange(len(rows)), (segments, len(rows)))
        return segment_sums.price_errors(rows, membership, self._of_its_fit.variances)

    def policies(self, j: int) -> "pd.Series":
        """Count the policies that hold each band."""
        levels = [k for k in self.layout.segments if self.layout.bandings[k].kind == "levels"]
        columns = levels if self._is_surveyed and j in levels else [j]

        def counted() -> list[Floats]:
            sizes = {f"band_{int(k)}": len(self.layout.bandings[k].labels) for k in columns}
            by_chunk = self.mapped(partial(segment_sums.policy_counts, sizes=sizes))
            return [np.sum(counts, axis=0) for counts in zip(*by_chunk, strict=True)]

        counts = pd.Series(self._remembered(("policies", *columns), counted)[columns.index(j)], name="policies")
        return counts[counts > 0].rename_axis("band")

    def small_bands(self, j: int) -> list[int]:
        """Return the levels that too few policies hold for a document to name them."""
        if self.layout.bandings[j].kind != "levels":
            return []
        policies = self.policies(j)
        return list(policies.index[policies < self.layout.least_policies])

    def by_value(self, j: int) -> pd.DataFrame:
        """Sum the rows for each value of a number, lowest first."""
        sums = {"rows": "count(*)"} | {name: f"sum({self._addends[name]})" for name in _BY_VALUE}
        value = f"value_{int(j)}"
        if isinstance(self.source, tuple):  # to five significant figures, or there could be as many values as rows
            value = f"round({value}::DOUBLE, 4 - floor(log10(abs({value}) + 1e-30))::INTEGER)"
        return self.sums(sums, f"{value} AS value").dropna()

    def by_segment(self, j: int, *, errors: bool = False) -> pd.DataFrame:
        """Return one column's `totals`, with each `band` and its label as `segment`."""
        totals = self.totals(j, errors=errors).rename(columns={f"band_{j}": "band"})
        return totals.assign(segment=np.array(self.layout.bandings[j].labels, dtype=object)[totals["band"]])

    def _query(self, select: str, tail: str, joined: pd.DataFrame | None = None) -> pd.DataFrame:
        tables = list(self.mapped(partial(Chunk.query, select=select, tail=tail, joined=joined)))
        return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]


def _added(sums: list[str], first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Add two tables of `sums`, matching their other columns."""
    both = pd.concat([first, second], ignore_index=True)
    if keys := [name for name in both.columns if name not in sums]:
        return both.groupby(keys, dropna=False, as_index=False).sum(min_count=1)
    return both.groupby(np.zeros(len(both), int)).sum(min_count=1)


def estimates(totals: pd.DataFrame, dispersion: float, layout: Layout) -> pd.DataFrame:
    """Turn sums into rates and means, and add the observed rate and A/E with their intervals."""
    sums = [name for name in (*layout.models, *layout.measures) if name in totals]
    low, high = layout.family.interval_within(totals, dispersion)
    exposure, expected = totals["exposure"], totals["price"]
    added = {}
    if "price_error" in totals:
        reach = np.exp(Z95 * totals["price_error"])
        estimate = totals[layout.estimate] / exposure
        added = {"price_low": estimate / reach, "price_high": estimate * reach}
    added |= {"expected": expected, "observed": totals["claims"] / exposure}
    added |= {"observed_low": low / exposure, "observed_high": high / exposure}
    added |= {"ae": totals["claims"] / expected, "ae_low": low / expected, "ae_high": high / expected}
    # All at once, since every factor has a column of attention.
    changed = pd.concat([totals[sums].div(exposure, axis=0), pd.DataFrame(added)], axis=1)
    whole = pd.concat([totals.drop(columns=changed.columns, errors="ignore"), changed], axis=1)
    return whole[list(dict.fromkeys([*totals.columns, *added]))]


def summed(totals: pd.DataFrame) -> dict[Any, Any]:
    """Add up some segments' totals. Their errors are left out, since those do not add."""
    return dict(totals.drop(columns="price_error", errors="ignore").sum(numeric_only=True, min_count=1).items())


def largest(totals: pd.DataFrame, count: int) -> pd.DataFrame:
    """Cut segment totals to at most `count` rows: the largest by exposure, then the rest as one."""
    if len(totals) <= count:
        return totals
    ranked = totals.sort_values("exposure", ascending=False, kind="stable")
    rest = summed(ranked.iloc[count - 1 :])
    rest |= {"band": -1, "segment": f"All {len(totals) - count + 1:,} others"}
    return pd.concat([ranked.iloc[: count - 1], pd.DataFrame([rest])], ignore_index=True)
