"""Puts monitoring runs together. Extracts that cover different days add up; where two overlap, the later stands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctcore.families import Family
from ctcore.review.topics.monitoring.conditions import LEAST_ROWS
from ctcore.review.topics.monitoring.measuring import ae_interval, stability
from ctcore.review.topics.monitoring.tables import CombinedRuns, MonitoringTables
from ctcore.wording import listed

_KEYS = ["run", "period"]
SUMS = ["rows", "exposure", "known_exposure", "claims", "expected", "scatter", "below", "above", "by_factors"]
_MEANS = ["gini", "gini_low", "gini_high", "gini_change", "in_force_change", "prior_weight", "unseen"]


def put_together(runs: Sequence[MonitoringTables], sources: Sequence[str], family: Family) -> CombinedRuns:
    """Combine some runs, oldest first. `sources` names each one's portfolio."""
    tables = _stacked(runs)
    approval = tables.periods.head(1).assign(source="The review's holdout")
    if "mean_price" not in runs[0].periods:  # as in format 2, which had only the holdout's
        approval["mean_price"] = approval["expected"] / approval["exposure"]
    by_run = tables.periods[tables.periods.groupby("run").cumcount() > 0]  # each run starts with the approval
    by_run = by_run.assign(source=[sources[run] for run in by_run["run"]])

    pieces = _pieces(tables, by_run)
    pieces = pieces.assign(stands=_standing(pieces))
    standing, replaced = pieces[pieces["stands"]], pieces.loc[~pieces["stands"], _KEYS].drop_duplicates()
    start = approval.iloc[0]
    rows = [_joined(by_run, parts, start, family) for _, parts in standing.groupby("period", sort=False)]
    aside = [_joined(by_run, parts, start, family) for _, parts in pieces.merge(replaced).groupby(_KEYS, sort=False)]
    periods = pd.DataFrame([*aside, *rows]).assign(stands=[False] * len(aside) + [True] * len(rows))
    periods = periods.merge(_least_stable(tables.stability), "left")

    standing_runs = standing[_KEYS].drop_duplicates()
    indices = pd.concat(_stability(tables, parts) for _, parts in standing_runs.groupby("period", sort=False))
    worst = _least_stable(indices).set_index("period")
    for name in ("column", "stability"):
        periods[name] = periods[name].mask(periods["stands"], periods["period"].map(worst[name]))
    return CombinedRuns(
        periods=pd.concat([approval, periods.sort_values("run", kind="stable")], ignore_index=True),
        stability=indices,
        segments=None if tables.segments is None else _under_latest_run(tables.segments, standing_runs),
    )


def _stacked(runs: Sequence[MonitoringTables]) -> MonitoringTables:
    """Join each table of all the runs that have it, with the column `run`."""
    by_name: dict[str, list[pd.DataFrame]] = {}
    for place, run in enumerate(runs):
        for name, table in run.to_stored().items():
            by_name.setdefault(name, []).append(table.assign(run=place))
    return MonitoringTables(**{name: pd.concat(tables, ignore_index=True) for name, tables in by_name.items()})


def _under_latest_run(segments: pd.DataFrame, standing_runs: pd.DataFrame) -> pd.DataFrame:
    latest = standing_runs.groupby("period")["run"].max()
    joined = segments.merge(standing_runs).assign(run=lambda table: table["period"].map(latest))
    stands = pd.MultiIndex.from_frame(segments[_KEYS]).isin(pd.MultiIndex.from_frame(standing_runs))
    return pd.concat([segments[~stands], joined], ignore_index=True)


def in_all(periods: pd.DataFrame, approval: "pd.Series", family: Family) -> "pd.Series":
    """Sum some periods, and add their A/E."""
    return pd.Series(with_ae(periods[SUMS].sum(), approval, family))


def with_ae(sums: "pd.Series", approval: "pd.Series", family: Family) -> dict[str, Any]:
    """Add A/E to some sums. Hardly a claim shows no scatter, so the approval's dispersion is the least."""
    dispersion = max(approval["dispersion"], sums["scatter"] / sums["claims"] if sums["claims"] > 0 else 0)
    figures: dict[str, Any] = sums.to_dict() | {"dispersion": dispersion, "ae": sums["claims"] / sums["expected"]}
    return figures | dict(zip(("ae_low", "ae_high"), ae_interval(figures, family), strict=True))


def _pieces(tables: MonitoringTables, by_run: pd.DataFrame) -> pd.DataFrame:
    """Cut the runs into months. One that format 2 stored has none, so each of its periods is one piece."""
    months = pd.DataFrame(columns=_KEYS) if tables.months is None else tables.months
    whole = by_run[~by_run["run"].isin(months["run"])]
    whole = whole.assign(
        known_exposure=whole["exposure"], scatter=whole["dispersion"] * whole["claims"], below=0.0, above=0.0
    )
    parts = [table for table in (months, whole) if len(table)]
    pieces = pd.concat(parts, ignore_index=True).reindex(columns=[*_KEYS, "first", "last", *SUMS])
    by_factors = pieces["expected"] * pieces["exposure"] / pieces["known_exposure"]
    pieces = pieces.fillna({"first": -np.inf, "last": np.inf, "by_factors": by_factors})
    return pieces.sort_values("run", kind="stable", ignore_index=True)


def _standing(pieces: pd.DataFrame) -> np.ndarray:
    """Mark the pieces that stand: latest first, each that overlaps none that does. Stray rows displace nothing."""
    period, first, last, rows = (pieces[name].to_numpy() for name in ("period", "first", "last", "rows"))
    overlap = (period[:, None] == period) & (first[:, None] <= last) & (first <= last[:, None])
    in_period = pieces.groupby(_KEYS)["rows"].transform("sum").to_numpy()
    enough = (rows >= (overlap * rows).max(1) / 2) | ((in_period >= LEAST_ROWS) & (rows >= in_period / 10))
    stands = np.zeros(len(pieces), dtype=bool)
    for place in np.lexsort([pieces["run"], enough])[::-1]:
        stands[place] = not (overlap[place] & stands).any()
    return stands


def _joined(by_run: pd.DataFrame, parts: pd.DataFrame, approval: "pd.Series", family: Family) -> dict[str, Any]:
    """Return one period's figures. A/E is exact; its ranking is each extract's, weighted by its claims."""
    weight = parts.groupby(_KEYS, as_index=False)["expected"].sum().rename(columns={"expected": "weight"})
    runs = by_run.merge(weight)
    figures: dict[str, Any] = runs.iloc[-1].to_dict() | with_ae(parts[SUMS].sum(), approval, family)
    for name in runs.columns.intersection(_MEANS):
        known = runs[runs[name].notna()]
        figures[name] = np.average(known[name], weights=known["weight"]) if len(known) else np.nan
    # The approval's own error is common to them all.
    shares, gini_reach = runs["weight"] / runs["weight"].sum(), (runs["gini_high"] - runs["gini"]).fillna(0)
    reach = float(np.linalg.norm(shares * gini_reach))
    at_approval = approval["gini_high"] - approval["gini"]
    narrowing = np.hypot(reach, at_approval) / np.hypot(gini_reach, at_approval)
    return figures | {
        "source": listed(dict.fromkeys(runs["source"])),
        "runs": list(runs["run"]),
        "gini_low": figures["gini"] - reach,
        "gini_high": figures["gini"] + reach,
        "gini_change_error": (runs["gini_change_error"] * narrowing).mean(),
        "least_segment_q": runs["least_segment_q"].min(),
        "mix": figures["by_factors"] / figures["exposure"] / approval["mean_price"] - 1,
    }


def _least_stable(indices: pd.DataFrame) -> pd.DataFrame:
    worst = indices.sort_values("index").groupby(_KEYS, as_index=False).last()
    return worst.rename(columns={"index": "stability"})


def _stability(tables: MonitoringTables, runs: pd.DataFrame) -> pd.DataFrame:
    """Return one period's stability indices, over all the runs that stand in it."""
    latest = runs.tail(1)
    if len(runs) == 1:
        return tables.stability.merge(latest)
    assert tables.bands is not None, "Only runs that have months can share a period, and those have bands."
    bands = tables.bands.merge(runs).groupby(["column", "band"]).agg({"before": "min", "after": "sum"})
    indices = {j: stability(of_column["before"], of_column["after"]) for j, of_column in bands.groupby("column")}
    return pd.DataFrame({"column": list(indices), "index": list(indices.values())}).assign(**latest.iloc[0].to_dict())
