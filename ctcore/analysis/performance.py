"""Scores models against actual claims: A/E, deviance, Gini, and totals in bands of price."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import statistics
from ctcore.analysis.statistics import equal_exposure_bands, standard_error
from ctcore.families import GAMMA, Z95, Family

BANDS = 10
LEAST_CLAIMS = 10  # below which an interval that comes from their own scatter means nothing
NEGLIGIBLE_LEAD = 5e-5  # of the deviance; it is printed as 0.00%
PRIOR_CLAIMS = 5  # the weight, in a severity's dispersion, of amounts that vary by as much as their mean


def overall(rows: pd.DataFrame, models: list[str], family: Family, whole: "pd.Series | None" = None) -> pd.DataFrame:
    """Score each of `models`, of which "price" is the first, and its lead over the others.

    Differences are paired, and signed so that above zero the reviewed model is the better. `deviance_lead` takes
    each model as it stands. `shape_lead` first rebases both to the actual claims.
    If the rows are a sample, `whole` is the `Scored.totals` of all, which gives the totals and A/E.
    """
    claims, exposure, policy = rows["claims"].to_numpy(), rows["exposure"].to_numpy(), pd.factorize(rows["policy"])[0]
    results = []
    for name in models:
        rate = rows[name].to_numpy(float)
        expected = rate * exposure
        deviance = family.deviance(claims, exposure, rate)
        rebased = family.deviance(claims, exposure, rate * (claims.sum() / expected.sum() or 1.0))
        gini, influence = statistics.gini(claims, exposure, rate)
        if name == "price":
            reviewed_deviance, reviewed_rebased, reviewed_gini, reviewed_influence = deviance, rebased, gini, influence
        dispersion = family.dispersion(claims, expected, policy)
        result = {"model": name, "rows": len(rows), "exposure": exposure.sum(), "claims": claims.sum()}
        result["expected"] = expected.sum()
        if whole is not None:
            result |= {"sampled_rows": len(rows), "sampled_claims": claims.sum(), "expected": whole[name]}
            result |= {"rows": int(whole["rows"]), "exposure": whole["exposure"], "claims": whole["claims"]}
        totals = {"claims": result["claims"], "exposure": result["exposure"], "scatter": 0}
        low, high = family.interval_within(totals, dispersion)
        result |= {"dispersion": dispersion, "deviance": deviance.mean(), "ae": result["claims"] / result["expected"]}
        result |= {"ae_low": low / result["expected"], "ae_high": high / result["expected"]}
        for measure, value, by_row in (
            ("gini", gini, influence),
            ("deviance_lead", (deviance - reviewed_deviance).mean(), (deviance - reviewed_deviance) / len(rows)),
            ("shape_lead", (rebased - reviewed_rebased).mean(), (rebased - reviewed_rebased) / len(rows)),
            ("gini_lead", reviewed_gini - gini, reviewed_influence - influence),
        ):
            half = Z95 * standard_error(by_row, policy)
            result |= {measure: value, f"{measure}_low": value - half, f"{measure}_high": value + half}
        results.append(result)
    return pd.DataFrame(results)


def steadied(scores: pd.DataFrame, family: Family) -> pd.DataFrame:
    """Widen the intervals of A/E in a table of `overall`, if it is of a severity on too few claims to show a scatter.

    One claim shows none, and would otherwise count as many times as it has pounds.
    """
    if family is not GAMMA:
        return scores
    count, expected = scores["exposure"], scores["expected"]
    least = PRIOR_CLAIMS * (expected / count) / (PRIOR_CLAIMS + (count - 1).clip(lower=0))
    dispersion = scores["dispersion"].clip(lower=least)
    low, high = family.interval(scores["claims"], dispersion)
    return scores.assign(dispersion=dispersion, ae_low=low / expected, ae_high=high / expected)


def claim_count(scores: Any, family: Family) -> float:
    """Return how many claims a row of `overall` rests on. For cost, that is as many as would scatter as it does."""
    if family is GAMMA:
        return float(scores["exposure"])
    return float(scores["claims"] / family.claim_size(scores["dispersion"]))


def lead_sign(scores: Any, lead: str) -> int:
    """Return 1 if a row of `overall` has the reviewed model clearly ahead on a lead in deviance, -1 if behind, or 0.

    Two models that give all but the same prices differ only by rounding, however narrow the interval.
    """
    if is_negligible(scores, lead):
        return 0
    return int(scores[f"{lead}_low"] > 0) - int(scores[f"{lead}_high"] < 0)


def is_negligible(scores: Any, lead: str) -> bool:
    """Say whether the whole interval of a lead in deviance is as good as nil."""
    reach = max(abs(scores[f"{lead}_low"]), abs(scores[f"{lead}_high"]))
    return bool(reach <= NEGLIGIBLE_LEAD * abs(scores["deviance"]))


def calibration(rows: pd.DataFrame) -> pd.DataFrame:
    """Sum the rows in bands of equal exposure, from the lowest price up."""
    return _band_totals(rows, rows["price"], ["price"])


def double_lift(rows: pd.DataFrame, rivals: list[str]) -> pd.DataFrame:
    """Sum the rows in bands of the price over each rival's, both rebased to the actual claims."""
    tables = []
    for rival in rivals:
        rebased = {
            name: rows[name] * max(rows["claims"].sum(), 1) / (rows[name] @ rows["exposure"])
            for name in ("price", rival)
        }
        paired = rows[["claims", "exposure"]].assign(price=rebased["price"], other=rebased[rival])
        tables.append(_band_totals(paired, paired["price"] / paired["other"], ["price", "other"]).assign(rival=rival))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def lorenz_curves(rows: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """Return each model's share of claims at evenly spaced shares of exposure."""
    shares = np.linspace(0, 1, 51)
    curves = {
        name: np.interp(shares, *statistics.lorenz(*(rows[c].to_numpy() for c in ("claims", "exposure", name)))[:2])
        for name in models
    }
    return pd.DataFrame({"exposure_share": shares} | curves)


def _band_totals(rows: pd.DataFrame, order: "pd.Series", rates: list[str]) -> pd.DataFrame:
    band = equal_exposure_bands(order.to_numpy(), rows["exposure"].to_numpy(), BANDS)
    sums = rows[["claims", "exposure"]].assign(rows=1, **{name: rows[name] * rows["exposure"] for name in rates})
    sums["scatter"] = (sums["claims"] - sums["price"]) ** 2
    return sums.groupby(band).sum().assign(lowest=order.groupby(band).min(), highest=order.groupby(band).max())
