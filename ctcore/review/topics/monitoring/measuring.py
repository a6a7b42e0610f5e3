"""Measures how later experience compares with the holdout on which a model was approved."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import performance, segments
from ctcore.analysis.layout import Layout
from ctcore.analysis.segments import SEGMENT
from ctcore.analysis.statistics import gini, stability_index
from ctcore.arrays import Floats
from ctcore.families import Z95, Family
from ctcore.review.topics.monitoring.tables import MonitoringTables

PRICE = -1  # stands for the price in the `column` of the stability table
MOST_BANDS, KEPT_BANDS = 20, 60  # in a stability index, and stored so that extracts can be added up
MOST_SEGMENTS = 3  # followed, of those flagged in each period
SEGMENT_FALSE_DISCOVERY = 0.01  # stricter than a review's, since every period is another chance of a false alarm
APPROVAL = "Approval"  # stands for the approval's holdout in the `period` of every table


def by_period(
    baseline: pd.DataFrame, later: pd.DataFrame, layout: Layout, mix: pd.DataFrame | None = None
) -> MonitoringTables:
    """Measure each period of `later` against `baseline`. Both are scored rows with the baseline's bands.

    The mix of business is measured from the rows of `mix`, if those are not the baseline's. They are priced by the fit
    that ships, so that the move from a tested fit to its refit is not taken for a change in the book.

    Later rows also have their `period`, an ordered category, their `month` and `time`, and the columns of
    `indication.maturity`. Their claims are those known so far, and are set against the share that should be.
    """
    later = later.assign(earned=later["exposure"], exposure=later["exposure"] * later["known"])
    baseline = baseline.assign(earned=baseline["exposure"])
    mix = baseline if mix is None else mix.assign(earned=mix["exposure"])
    approval = _summary(baseline, layout).assign(
        period=APPROVAL,
        mean_price=np.average(_by_factors(mix), weights=mix["earned"]),
        prior_weight=_mean(mix, "prior_weight"),
    )
    price_cuts = np.unique(np.quantile(_by_factors(mix), np.arange(1, 10) / 10))
    reviewed = {j: _exposure_by_band(mix, j, price_cuts) for j in [*layout.in_role("factor"), PRICE]}
    summaries, indices, bands, flagged = [approval], [], [], []
    for name, rows in later.groupby("period", observed=True):
        summary, clearest = _one_period(name, rows, approval.iloc[0], layout)
        summaries.append(summary)
        flagged += [(name, *map(int, segment)) for segment in clearest[SEGMENT].to_numpy()]
        for j, before in reviewed.items():
            after = _exposure_by_band(rows, j, price_cuts)
            indices.append({"period": name, "column": j, "index": stability(before, after)})
            bands.append(_largest_bands(before, after, KEPT_BANDS).assign(period=name, column=j))
    periods = pd.concat(summaries, ignore_index=True)
    dispersion = periods.set_index("period")["dispersion"]

    followed = []
    every_period = [(APPROVAL, baseline), *later.groupby("period", observed=True)] if flagged else []
    for segment in dict.fromkeys(flag[1:] for flag in flagged):
        for name, rows in every_period:
            rank = flagged.index((name, *segment)) if (name, *segment) in flagged else -1
            followed.append({"period": name, "rank": rank} | _segment_ae(rows, segment, dispersion[str(name)], layout))
    return MonitoringTables(
        periods=periods,
        stability=pd.DataFrame(indices),
        bands=pd.concat(bands).reset_index(names="band"),
        months=_by_month(later, dispersion),
        segments=pd.DataFrame(followed).dropna() if followed else None,
    )


def _one_period(name: str, rows: pd.DataFrame, start: "pd.Series", layout: Layout) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a period's row of `periods`, and its most clearly mispriced segments. `start` is the approval's row."""
    summary = _summary(rows, layout)
    now = summary.iloc[0]
    dispersion = max(now["dispersion"], start["dispersion"])
    errors = segments.errors(segments.search(rows, layout), now["ae"], dispersion, layout.family)
    summary = summary.assign(
        dispersion=dispersion,
        period=name,
        exposure=rows["earned"].sum(),
        gini_change=now["gini"] - start["gini"],
        in_force_change=now["gini_in_force"] - start["gini_in_force"],
        gini_change_error=np.hypot(now["gini_high"] - now["gini"], start["gini_high"] - start["gini"]) / Z95,
        least_segment_q=errors["q"].min(),
    )
    return summary, segments.merged(errors[errors["q"] <= SEGMENT_FALSE_DISCOVERY]).head(MOST_SEGMENTS)


def _by_factors(rows: pd.DataFrame) -> Floats:
    """Return prices without history. Those with it spread as histories lengthen, which is no change in the book."""
    if "history" not in rows:
        return np.asarray(rows["price"])
    return np.asarray(rows["price"] / rows["history"], np.float32)  # so that equal prices stay equal


def _exposure_by_band(rows: pd.DataFrame, j: int, price_cuts: Floats) -> "pd.Series":
    bands = np.searchsorted(price_cuts, _by_factors(rows)) if j == PRICE else rows[f"band_{j}"]
    return rows["earned"].groupby(bands).sum()


def _segment_ae(rows: pd.DataFrame, segment: tuple[int, ...], dispersion: float, layout: Layout) -> dict[str, float]:
    for j, band in (segment[:2], segment[2:]):
        rows = rows[rows[f"band_{j}"] == band] if j >= 0 else rows
    claims, expected = rows["claims"].sum(), (rows["price"] @ rows["exposure"]) or np.nan
    totals = {"claims": claims, "scatter": ((rows["claims"] - rows["price"] * rows["exposure"]) ** 2).sum()}
    low, high = layout.family.interval_within(totals | {"exposure": rows["exposure"].sum() or np.nan}, dispersion)
    ratios = {"ae": claims / expected, "ae_low": low / expected, "ae_high": high / expected}
    return dict(zip(SEGMENT, segment, strict=True)) | {"claims": claims, "expected": expected} | ratios


def _mean(rows: pd.DataFrame, name: str) -> float:
    return float(np.average(rows[name], weights=rows["earned"])) if name in rows else np.nan


def _summary(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    summary = performance.steadied(performance.overall(rows, ["price"], layout.family), layout.family)
    ranked, ranking = rows, ["gini", "gini_low", "gini_high"]
    if "known" in rows and (rows["known"] != 1).any():
        # Gini depends on the mix of risks, so slow claims must not lessen their policies' weight.
        ranked = rows.assign(claims=rows["claims"] / rows["known"], exposure=rows["earned"])
        summary[ranking] = performance.overall(ranked, ["price"], layout.family)[ranking]
    summary["gini_in_force"] = np.nan
    if "in_force" in rows:
        summary["gini_in_force"] = gini(*(ranked[name].to_numpy() for name in ("claims", "exposure", "in_force")))[0]
    return summary.assign(prior_weight=_mean(rows, "prior_weight"), unseen=_mean(rows, "unseen"))


def _by_month(later: pd.DataFrame, dispersion: "pd.Series") -> pd.DataFrame:
    """Return sums from which any months' A/E can be had."""
    expected = later["exposure"] * later["price"]
    sums = later[["claims"]].assign(
        rows=1, exposure=later["earned"], known_exposure=later["exposure"], expected=expected
    )
    sums = sums.assign(below=expected * later["below"], above=expected * later["above"])
    sums["by_factors"] = later["earned"] * _by_factors(later)
    sums["scatter"] = later["claims"] * later["period"].astype("str").map(dispersion)
    keys = [later["period"].astype("str"), later["month"]]
    ends = later["time"].groupby(keys).agg(first="min", last="max")
    return sums.groupby(keys).sum().join(ends).reset_index()


def ae_interval(sums: Any, family: Family, z: float = Z95) -> tuple[float, float]:
    """Return the interval of A/E, from the sums of some months and a `dispersion`.

    It allows for chance, and for the uncertainty in what should be known by now.
    """
    totals = {"claims": sums["claims"], "exposure": sums["exposure"], "scatter": 0}
    low, high = family.interval_within(totals, sums["dispersion"] * (z / Z95) ** 2)
    below, above = (z / Z95 * sums[side] / sums["expected"] for side in ("below", "above"))
    centre = max(sums["claims"], high / 4)  # with hardly a claim, there is no estimate to be near
    if sums["claims"] > 0 and low > 0:
        low = sums["claims"] / np.exp(np.hypot(np.log(sums["claims"] / low), below))
    return low / sums["expected"], centre * np.exp(np.hypot(np.log(high / centre), above)) / sums["expected"]


def stability(before: "pd.Series", after: "pd.Series") -> float:
    """Return the stability index. Small levels are pooled, or a factor of many would look unstable from noise."""
    both = _largest_bands(before, after, MOST_BANDS)
    return stability_index(both["before"].to_numpy(), both["after"].to_numpy())


def _largest_bands(before: "pd.Series", after: "pd.Series", count: int) -> pd.DataFrame:
    """Return the exposure in each of the largest bands, with all the others as band -1."""
    both = pd.DataFrame({"before": before, "after": after}).fillna(0)
    kept = (both / both.sum()).max(axis=1).nlargest(count).index
    return both.groupby(np.where(both.index.isin(kept), both.index, -1)).sum()
