"""How later experience compares with the holdout on which a model was approved."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import performance, segments
from ctcore.analysis.evidence import Evidence
from ctcore.analysis.layout import Layout
from ctcore.analysis.statistics import stability_index
from ctcore.families import Z95, Family

PRICE = -1  # stands for the price in the `column` of the stability table
MOST_BANDS, KEPT_BANDS = 20, 60  # in a stability index, and stored so that extracts can be added up
MOST_SEGMENTS = 3  # followed, of those flagged in each period
SEGMENT_FALSE_DISCOVERY = 0.01  # stricter than a review's, since every period is another chance of a false alarm
SEGMENT = segments.SEGMENT


def by_period(baseline: pd.DataFrame, later: pd.DataFrame, layout: Layout) -> Evidence:
    """Both frames are scored rows with the baseline's bands.

    Later rows also have their `period`, an ordered category, their `month` and `time`, and the columns of
    `indication.maturity`. Their claims are those known so far, and are set against the share that should be.
    The observed rate over the baseline's = mix x level: mix is the change in the mean price, level the change in A/E.
    """
    later, period = later.assign(earned=later["exposure"], exposure=later["exposure"] * later["known"]), later["period"]
    baseline = baseline.assign(earned=baseline["exposure"])
    first = _summary(baseline, layout).assign(period="Approval")
    start = first.iloc[0]
    cuts = np.unique(np.quantile(baseline["price"], np.arange(1, 10) / 10))
    periods, indices, bands, flagged = [first], [], [], []
    for name, rows in later.groupby(period, observed=True):
        summary = _summary(rows, layout)
        now = summary.iloc[0].copy()
        now["dispersion"] = summary["dispersion"] = max(now["dispersion"], start["dispersion"])
        gini_error = np.hypot(now["gini_high"] - now["gini"], start["gini_high"] - start["gini"]) / Z95
        errors = segments.errors(segments.search(rows, layout), now["ae"], now["dispersion"], layout.family)
        clearest = segments.merged(errors[errors["q"] <= SEGMENT_FALSE_DISCOVERY]).head(MOST_SEGMENTS)
        flagged += [(name, *map(int, segment)) for segment in clearest[SEGMENT].to_numpy()]
        periods.append(
            summary.assign(
                period=name,
                exposure=rows["earned"].sum(),
                mix=(now["expected"] / now["exposure"]) / (start["expected"] / start["exposure"]) - 1,
                level=now["ae"] / start["ae"] - 1 if start["ae"] else np.nan,
                gini_change=now["gini"] - start["gini"],
                gini_change_error=gini_error,
                least_segment_q=errors["q"].min(),
            )
        )
        for j in [*layout.in_role("factor"), PRICE]:
            before, after = (
                r["earned"].groupby(np.searchsorted(cuts, r["price"]) if j == PRICE else r[f"band_{j}"]).sum()
                for r in (baseline, rows)
            )
            indices.append({"period": name, "column": j, "index": stability(before, after)})
            bands.append(_largest_bands(before, after, KEPT_BANDS).assign(period=name, column=j))
    tables = {"periods": pd.concat(periods, ignore_index=True), "stability": pd.DataFrame(indices)}
    dispersion = tables["periods"].set_index("period")["dispersion"]
    tables |= {"bands": pd.concat(bands).reset_index(names="band"), "months": _by_month(later, dispersion)}
    groups = [("Approval", baseline), *later.groupby(period, observed=True)]
    followed = [
        {"period": name, "rank": flagged.index((name, *segment)) if (name, *segment) in flagged else -1}
        | _segment_ae(rows, segment, dispersion[str(name)], layout)
        for segment in dict.fromkeys(found[1:] for found in flagged)
        for name, rows in groups
    ]
    return tables | ({"segments": pd.DataFrame(followed).dropna()} if followed else {})


def _segment_ae(rows: pd.DataFrame, segment: tuple[int, ...], dispersion: float, layout: Layout) -> dict[str, float]:
    for j, band in (segment[:2], segment[2:]):
        rows = rows[rows[f"band_{j}"] == band] if j >= 0 else rows
    claims, expected = rows["claims"].sum(), (rows["price"] @ rows["exposure"]) or np.nan
    totals = {"claims": claims, "scatter": ((rows["claims"] - rows["price"] * rows["exposure"]) ** 2).sum()}
    low, high = layout.family.interval(np.array([claims]), layout.family.dispersion_within(totals, dispersion))
    ratios = {"ae": claims / expected, "ae_low": low[0] / expected, "ae_high": high[0] / expected}
    return dict(zip(SEGMENT, segment, strict=True)) | {"claims": claims, "expected": expected} | ratios


def _summary(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    means = {
        name: np.average(rows[name], weights=rows["earned"]) if name in rows else np.nan
        for name in ("prior_weight", "unseen")
    }
    summary = performance.overall(rows, ["price"], layout.family)
    if "known" in rows and (rows["known"] != 1).any():
        # Gini depends on the mix of risks, so slow claims must not lessen their policies' weight.
        developed = rows.assign(claims=rows["claims"] / rows["known"], exposure=rows["earned"])
        ranking = ["gini", "gini_low", "gini_high"]
        summary[ranking] = performance.overall(developed, ["price"], layout.family)[ranking]
    return summary.assign(**means)


def _by_month(later: pd.DataFrame, dispersion: "pd.Series") -> pd.DataFrame:
    """Sums from which any months' A/E can be had. `below` and `above` are weighted by expected claims."""
    expected = later["exposure"] * later["price"]
    sums = later[["claims"]].assign(
        rows=1, exposure=later["earned"], known_exposure=later["exposure"], expected=expected
    )
    sums = sums.assign(below=expected * later["below"], above=expected * later["above"])
    sums["scatter"] = later["claims"] * later["period"].astype("str").map(dispersion)
    keys = [later["period"].astype("str"), later["month"]]
    ends = later["time"].groupby(keys).agg(first="min", last="max")
    return sums.groupby(keys).sum().join(ends).reset_index()


def ae_interval(sums: Any, family: Family, z: float = Z95) -> tuple[float, float]:
    """Of `_by_month`'s sums with a `dispersion`: chance, and the doubt about what should be known by now."""
    low, high = family.interval(sums["claims"], sums["dispersion"] * (z / Z95) ** 2)
    below, above = (z / Z95 * sums[side] / sums["expected"] for side in ("below", "above"))
    centre = max(sums["claims"], high / 4)  # with hardly a claim, there is no estimate to be near
    if sums["claims"] > 0 and low > 0:
        low = sums["claims"] / np.exp(np.hypot(np.log(sums["claims"] / low), below))
    return low / sums["expected"], centre * np.exp(np.hypot(np.log(high / centre), above)) / sums["expected"]


def stability(before: "pd.Series", after: "pd.Series") -> float:
    """Small levels are pooled, or sampling noise alone would make a factor of many levels look unstable."""
    both = _largest_bands(before, after, MOST_BANDS)
    return stability_index(both["before"].to_numpy(), both["after"].to_numpy())


def _largest_bands(before: "pd.Series", after: "pd.Series", count: int) -> pd.DataFrame:
    """The exposure in each, with all the others as band -1."""
    both = pd.DataFrame({"before": before, "after": after}).fillna(0)
    kept = (both / both.sum()).max(axis=1).nlargest(count).index
    return both.groupby(np.where(both.index.isin(kept), both.index, -1)).sum()
