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
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from scipy import sparse

from ctcore.analysis.layout import Layout, Sample
from ctcore.analysis.rivals import GBM
from ctcore.arrays import Floats
from ctcore.families import Z95

Filters = Mapping[int, Sequence[int]]  # banding -> the bands kept
MOST_SAMPLED, LEAST_SAMPLE = 40_000, 60  # rows from which segments' errors are worked out: in all, and in each
_SCRAMBLER = 0xD6E8FEB86659FD93
_SCATTER = "sum((claims - exposure * price) ** 2) AS scatter"


@dataclass(frozen=True)
class Scored:
    """A view of a scored table: one sample of its rows, perhaps kept to some bands."""

    source: Path | pd.DataFrame
    layout: Layout
    sample: Sample = "holdout"
    filters: Filters | None = None
    # For each manual: segments' shares of its terms -> the variance of their log prices.
    variances: Sequence[Callable[[Any], Floats]] = ()
    tested: "Scored | None" = None  # the tested fit's table, if `source` is a refit's

    def as_tested(self) -> "Scored":
        """Return the same rows as the tested fit prices them, whichever rows they are."""
        return self.tested.within(self.sample, self.filters) if self.tested else self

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
        sample = f"AND {_draw()} % {int(one_in)} = 0 " if one_in > 1 else ""
        return self._query(", ".join(columns), sample + (f"LIMIT {int(limit)}" if limit else ""))

    @property
    def models(self) -> list[str]:
        """Name the models that have rates for these rows. The GBM has them for the holdout alone."""
        return [name for name in self.layout.models if name != GBM.id or self.sample == "holdout"]

    @property
    def columns(self) -> list[str]:
        return list(self.rows(["*"], 1).columns)

    def sums(self, sums: Mapping[str, str], *by: str) -> pd.DataFrame:
        """Aggregate the rows, in groups. `sums` gives each new column's expression."""
        select = ", ".join([*by, *(f'{expression} AS "{name}"' for name, expression in sums.items())])
        return self._query(select, "GROUP BY ALL ORDER BY ALL")

    def totals(self, *by: int, errors: bool = False) -> pd.DataFrame:
        """Sum the rows by band. Rates, P, spread and attention are summed over exposure, so any rows can be added
        up.

        `errors` adds `price_error`, the standard deviation of each row's log mean price, if the model knows it.
        """
        weighted = [*self.models, *self.layout.measures]
        bands = [f"band_{int(j)}" for j in by]
        sums = [
            "count(*) AS rows",
            "sum(exposure) AS exposure",
            "sum(claims) AS claims",
            "sum(claims * claims / exposure) AS squares",
            _SCATTER,
        ]
        sums += [f"sum(exposure * {name}) AS {name}" for name in weighted]
        totals = self._query(", ".join(bands + sums), "GROUP BY ALL ORDER BY ALL")
        totals = totals[totals["rows"] > 0]
        if errors and self.variances and len(totals):
            totals = totals.assign(price_error=np.sqrt(self._variance(self._sampled(totals, bands), len(totals))))
        return totals

    def with_whole(self, j: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return `by_segment` and `totals`, both with errors, from half as many scans."""
        totals = self.by_segment(j)
        whole = totals.drop(columns=["band", "segment"]).sum().to_frame().T
        if not (self.variances and len(totals)):
            return totals, whole
        rows = self._sampled(totals.rename(columns={"band": f"band_{j}"}), [f"band_{j}"])
        together = rows.assign(segment=0, expected=rows["expected"] * rows["step"])
        return (
            totals.assign(price_error=np.sqrt(self._variance(rows, len(totals)))),
            whole.assign(price_error=np.sqrt(self._variance(together, 1))),
        )

    def _sampled(self, totals: pd.DataFrame, bands: list[str]) -> pd.DataFrame:
        """Sample each segment's rows. An error depends only on a segment's mix of policies, so a sample serves."""
        step = 1 + totals["rows"] // max(LEAST_SAMPLE, MOST_SAMPLED // len(totals))
        # Unsigned like the draw, or DuckDB divides in 128 bits, seven times slower.
        segments = totals[bands].assign(segment=range(len(totals)), step=step.astype(np.uint64))
        select = rf"segment, step, exposure * {self.layout.estimate} AS expected, COLUMNS('^(term|share)_')"
        return self._query(select, f'AND {_draw()} % step = 0 ORDER BY "row"', segments)

    def _variance(self, rows: pd.DataFrame, segments: int) -> Floats:
        """Return the variance of each segment's log mean price, from the terms that its policies share."""
        segment, variance = rows["segment"].to_numpy(), np.zeros(segments)
        whole = np.bincount(segment, rows["expected"], segments)
        for m, variance_of in enumerate(self._of_its_fit.variances):
            count = int(rows.columns.str.startswith(f"term_{m}_").sum())
            weight = (rows["expected"] * rows[f"share_{m}"]).to_numpy()
            in_manual, terms = np.bincount(segment, weight, segments), rows[[f"term_{m}_{k}" for k in range(count)]]
            shares = (weight / in_manual.clip(min=1e-300)[segment]).repeat(count)
            places = segment.repeat(count), terms.to_numpy().ravel()
            matrix = sparse.coo_array((shares, places), (segments, places[1].max() + 1))
            variance += (in_manual / whole) ** 2 * variance_of(matrix)
        return variance

    def policies(self, j: int) -> "pd.Series":
        """Count the policies that hold each band."""
        counts = self._query(f"band_{int(j)} AS band, count(DISTINCT policy) AS policies", "GROUP BY ALL ORDER BY ALL")
        return counts.set_index("band")["policies"]

    def by_value(self, j: int) -> pd.DataFrame:
        """Sum the rows for each value of a number, lowest first."""
        sums = "count(*) AS rows, sum(exposure) AS exposure, sum(claims) AS claims, sum(exposure * price) AS price"
        return self._query(f"value_{int(j)} AS value, {sums}, {_SCATTER}", "GROUP BY ALL ORDER BY ALL").dropna()

    def by_segment(self, j: int, *, errors: bool = False) -> pd.DataFrame:
        """Return one column's `totals`, with each `band` and its label as `segment`."""
        totals = self.totals(j, errors=errors).rename(columns={f"band_{j}": "band"})
        return totals.assign(segment=np.array(self.layout.bandings[j].labels, dtype=object)[totals["band"]])

    def _query(self, select: str, tail: str, joined: pd.DataFrame | None = None) -> pd.DataFrame:
        """Run a query on these rows. `joined` is matched on the bands that it has."""
        kept = [{"holdout": "holdout", "learning": "NOT holdout", "all": "true"}[self.sample]]
        kept += [
            f"band_{int(j)} IN ({', '.join(str(int(b)) for b in bands)})" for j, bands in (self.filters or {}).items()
        ]
        with _engine().cursor() as database:
            table = self._of_its_fit.source
            database.register("scored", table if isinstance(table, pd.DataFrame) else database.read_parquet(str(table)))
            source = "scored"
            if joined is not None:
                database.register("joined", joined)
                source += " NATURAL JOIN joined" if joined.columns.str.startswith("band_").any() else ", joined"
            return database.execute(f"SELECT {select} FROM {source} WHERE {' AND '.join(kept)} {tail}").df()


def _draw() -> str:
    """Return an expression that scrambles each row's number, so that every sample of rows is the same for good.

    Stored figures rest on these samples. It is written out because DuckDB's hash(), which it equals in version 2.0, may
    change with any release.
    """
    draw = '"row"::UBIGINT'
    for _ in range(2):
        draw = f"((xor({draw}, {draw} >> 32)::UHUGEINT * {_SCRAMBLER}::UHUGEINT) & {2**64 - 1}::UHUGEINT)::UBIGINT"
    return f"xor({draw}, {draw} >> 32)"


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    """Start DuckDB once, since that takes longer than most queries. Each cursor's tables are its own."""
    settings = {"autoinstall_known_extensions": False, "enable_external_file_cache": False}
    return duckdb.connect(config={**settings, "temp_directory": ""})


def estimates(totals: pd.DataFrame, dispersion: float, layout: Layout) -> pd.DataFrame:
    """Turn sums into rates and means, and add the observed rate and A/E with their intervals."""
    sums = [name for name in (*layout.models, *layout.measures) if name in totals]
    low, high = layout.family.interval_within(totals, dispersion)
    exposure, expected = totals["exposure"], totals["price"]
    if "price_error" in totals:
        reach = np.exp(Z95 * totals["price_error"])
        estimate = totals[layout.estimate] / exposure
        totals = totals.assign(price_low=estimate / reach, price_high=estimate * reach)
    return totals.assign(
        **{name: totals[name] / exposure for name in sums},
        expected=expected,
        observed=totals["claims"] / exposure,
        observed_low=low / exposure,
        observed_high=high / exposure,
        ae=totals["claims"] / expected,
        ae_low=low / expected,
        ae_high=high / expected,
    )


def largest(totals: pd.DataFrame, count: int) -> pd.DataFrame:
    """Cut segment totals to at most `count` rows: the largest by exposure, then the rest as one."""
    if len(totals) <= count:
        return totals
    ranked = totals.sort_values("exposure", ascending=False, kind="stable")
    rest = (
        ranked.iloc[count - 1 :]
        .drop(columns="price_error", errors="ignore")
        .sum(numeric_only=True, min_count=1)
        .to_dict()
    )
    rest |= {"band": -1, "segment": f"All {len(totals) - count + 1:,} others"}
    return pd.concat([ranked.iloc[: count - 1], pd.DataFrame([rest])], ignore_index=True)
