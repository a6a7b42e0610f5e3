"""Puts monitoring runs together. Extracts that cover different days add up; where two overlap, the later stands."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.families import Family
from ctcore.review.topics.monitoring.conditions import LEAST_ROWS
from ctcore.review.topics.monitoring.measuring import ae_interval, stability
from ctcore.wording import listed

_KEYS = ["run", "period"]
SUMS = ["rows", "exposure", "known_exposure", "claims", "expected", "scatter", "below", "above"]
_MEANS = ["gini", "gini_low", "gini_high", "gini_change", "prior_weight", "unseen"]


def put_together(tables: Evidence, family: Family) -> Evidence:
    """Every table has a column `run`. In `periods`, the approval is first, and `stands` marks one row for each period.

    That row has the number of its latest run, under which the other tables also come. The rest are runs' own figures.
    """
    approval, own = tables["periods"].head(1), tables["periods"].iloc[1:]
    pieces = _pieces(tables, own)
    pieces = pieces.assign(stands=_standing(pieces))
    standing, replaced = pieces[pieces["stands"]], pieces.loc[~pieces["stands"], _KEYS].drop_duplicates()
    start = approval.iloc[0]
    rows = [_joined(own, parts, start, family) for _, parts in standing.groupby("period", sort=False)]
    aside = [_joined(own, parts, start, family) for _, parts in pieces.merge(replaced).groupby(_KEYS, sort=False)]
    periods = pd.DataFrame([*aside, *rows]).assign(stands=[False] * len(aside) + [True] * len(rows))
    periods = periods.merge(_least_stable(tables["stability"]), "left")

    runs = standing[_KEYS].drop_duplicates()
    indices = pd.concat(_stability(tables, parts) for _, parts in runs.groupby("period", sort=False))
    worst = _least_stable(indices).set_index("period")
    for name in ("column", "stability"):
        periods[name] = periods[name].mask(periods["stands"], periods["period"].map(worst[name]))
    found = {"periods": pd.concat([approval, periods.sort_values("run", kind="stable")], ignore_index=True)}
    if "segments" in tables:
        segments, latest = tables["segments"], runs.groupby("period")["run"].max()
        joined = segments.merge(runs).assign(run=lambda table: table["period"].map(latest))
        others = segments[~pd.MultiIndex.from_frame(segments[_KEYS]).isin(pd.MultiIndex.from_frame(runs))]
        found["segments"] = pd.concat([others, joined], ignore_index=True)
    return found | {"stability": indices}


def in_all(periods: pd.DataFrame, approval: "pd.Series", family: Family) -> "pd.Series":
    """The sums of some periods, with their A/E."""
    return pd.Series(with_ae(periods[SUMS].sum(), approval, family))


def with_ae(sums: "pd.Series", approval: "pd.Series", family: Family) -> dict[str, Any]:
    """A period with hardly a claim shows nothing of how claims scatter, so the approval's dispersion is the least."""
    dispersion = max(approval["dispersion"], sums["scatter"] / sums["claims"] if sums["claims"] > 0 else 0)
    found: dict[str, Any] = sums.to_dict() | {"dispersion": dispersion, "ae": sums["claims"] / sums["expected"]}
    return found | dict(zip(("ae_low", "ae_high"), ae_interval(found, family), strict=True))


def _pieces(tables: Evidence, own: pd.DataFrame) -> pd.DataFrame:
    """A run that format 2 stored has no months, so each of its periods is one piece."""
    months = tables.get("months", pd.DataFrame(columns=_KEYS))
    whole = own[~own["run"].isin(months["run"])]
    whole = whole.assign(
        known_exposure=whole["exposure"], scatter=whole["dispersion"] * whole["claims"], below=0.0, above=0.0
    )
    parts = [table for table in (months, whole) if len(table)]
    pieces = pd.concat(parts, ignore_index=True).reindex(columns=[*_KEYS, "first", "last", *SUMS])
    return pieces.fillna({"first": -np.inf, "last": np.inf}).sort_values("run", kind="stable", ignore_index=True)


def _standing(pieces: pd.DataFrame) -> np.ndarray:
    """Latest first, each stands unless it overlaps one that does. A few stray rows displace nothing."""
    period, first, last, rows = (pieces[name].to_numpy() for name in ("period", "first", "last", "rows"))
    overlap = (period[:, None] == period) & (first[:, None] <= last) & (first <= last[:, None])
    in_period = pieces.groupby(_KEYS)["rows"].transform("sum").to_numpy()
    enough = (rows >= (overlap * rows).max(1) / 2) | ((in_period >= LEAST_ROWS) & (rows >= in_period / 10))
    stands = np.zeros(len(pieces), dtype=bool)
    for place in np.lexsort([pieces["run"], enough])[::-1]:
        stands[place] = not (overlap[place] & stands).any()
    return stands


def _joined(own: pd.DataFrame, parts: pd.DataFrame, approval: "pd.Series", family: Family) -> dict[str, Any]:
    """One period's figures. A/E is exact; its ranking is each extract's, weighted by its claims."""
    weight = parts.groupby(_KEYS, as_index=False)["expected"].sum().rename(columns={"expected": "weight"})
    runs = own.merge(weight)
    found: dict[str, Any] = runs.iloc[-1].to_dict() | with_ae(parts[SUMS].sum(), approval, family)
    for name in _MEANS:
        known = runs[runs[name].notna()]
        found[name] = np.average(known[name], weights=known["weight"]) if len(known) else np.nan
    # The approval's own error is common to them all.
    shares, own_error = runs["weight"] / runs["weight"].sum(), (runs["gini_high"] - runs["gini"]).fillna(0)
    reach = float(np.linalg.norm(shares * own_error))
    whole, before = (
        np.hypot(reach, approval["gini_high"] - approval["gini"]),
        np.hypot(own_error, approval["gini_high"] - approval["gini"]),
    )
    return found | {
        "source": listed(dict.fromkeys(runs["source"])),
        "runs": list(runs["run"]),
        "gini_low": found["gini"] - reach,
        "gini_high": found["gini"] + reach,
        "gini_change_error": (runs["gini_change_error"] * whole / before).mean(),
        "least_segment_q": runs["least_segment_q"].min(),
        "mix": (found["expected"] / found["known_exposure"]) / (approval["expected"] / approval["exposure"]) - 1,
        "level": found["ae"] / approval["ae"] - 1 if approval["ae"] else np.nan,
    }


def _least_stable(indices: pd.DataFrame) -> pd.DataFrame:
    worst = indices.sort_values("index").groupby(_KEYS, as_index=False).last()
    return worst.rename(columns={"index": "stability"})


def _stability(tables: Evidence, runs: pd.DataFrame) -> pd.DataFrame:
    """Of one period, over all the runs that stand in it."""
    latest = runs.tail(1)
    if len(runs) == 1:
        return tables["stability"].merge(latest)
    bands = tables["bands"].merge(runs).groupby(["column", "band"]).agg({"before": "min", "after": "sum"})
    indices = {j: stability(own["before"], own["after"]) for j, own in bands.groupby("column")}
    return pd.DataFrame({"column": list(indices), "index": list(indices.values())}).assign(**latest.iloc[0].to_dict())
