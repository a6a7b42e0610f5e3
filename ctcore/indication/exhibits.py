"""Result tables on a portfolio's large losses, on its loss ratios by period, and on how its claims were restated."""

from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication.basis import Basis
from ctcore.indication.large_losses import capping
from ctcore.partitioned import Partitioned
from ctcore.portfolio import periods
from ctcore.portfolio.columns import EXPOSURE, PREMIUM
from ctcore.portfolio.periods import year_of

LARGEST = 10
MOST_QUARTERS = 24  # beyond which the periods are years


def tables(claims: pd.DataFrame, basis: Basis) -> dict[str, pd.DataFrame]:
    """Return the tables on restating and on large losses.

    `claims` is restated. A row of a few claims counts as that many of its average size, and a cell of many is not
    among the largest.
    """
    year = np.zeros(len(claims), dtype=int) if claims["lost"].isna().any() else year_of(claims["lost"].to_numpy())
    each = claims["in_rate_period"] / claims["count"].clip(lower=1)
    claims = claims.assign(
        year=year,
        above=claims["counted"] * (each > basis.cap),
        nil=claims["count"] * (claims["incurred"] == 0),
        recoveries=claims["incurred"].clip(upper=0),
        uncounted=claims["incurred"].clip(lower=0) * (claims["counted"] == 0),
        without_cover=claims["kept"] * ~claims["covered"],
    )
    sums = ["count", "ultimate_count", "above", "nil", "recoveries", "uncounted", "incurred", "capped", "loaded"]
    sums += ["developed", "projected", "ultimate", "kept", "without_cover", "trended", "developed_count"]
    singles = ~(capping.is_cell(claims) & basis.has_cells)
    largest = claims[singles].nlargest(LARGEST, "incurred")[["row", "peril", "year", "incurred"]]
    return {
        "restating": claims.groupby(["peril", "year"], as_index=False)[sums].sum(),
        "largest_claims": largest.assign(share=largest["incurred"] / (claims["incurred"].sum() or np.nan)),
        "mean_excess": capping.mean_excess(each[singles].to_numpy()),
    }


def by_period(claims: pd.DataFrame, rows: Partitioned[pd.DataFrame], basis: Basis, end: float) -> pd.DataFrame:
    """Return each peril's claims by period of loss, beside the exposure and the whole premium that were earned in it.

    Periods are counted back from `end`. If losses have no dates, rows go whole to the period of their middle.
    """
    earliest = min(rows.each(partial(_earliest, end)))
    edges, dated = periods.month_edges(earliest, end), bool(claims["dated"].all())
    months = len(edges) - 1
    step = 3 if dated and months <= 3 * MOST_QUARTERS else 12
    period = np.arange(months) // step
    (table,) = rows.sum(partial(_earned, basis, edges, dated))
    first = edges[np.minimum(step * (np.unique(period) + 1), months)]
    table = table.groupby(period).sum().assign(first=first, stop=edges[:-1:step])
    place = period[periods.month_of(((claims["first"] + claims["stop"]) / 2).to_numpy(), edges)]
    sums = claims[["count", "incurred", "developed", "projected"]]
    each = []
    for k in range(len(basis.perils)):
        in_peril = (claims["peril"] == k).to_numpy()
        each.append(table.join(sums[in_peril].groupby(place[in_peril]).sum()).fillna(0).assign(peril=k))
    return pd.concat(each, ignore_index=True).query("exposure > 0")


def _earliest(end: float, rows: pd.DataFrame) -> float:
    return float(periods.spans(rows, end)[0].min(initial=np.inf))


def _earned(basis: Basis, edges: Floats, dated: bool, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the exposure and any premium that some rows earned in each month."""
    first, stop = periods.spans(rows, edges[0])
    earned = {"exposure": rows[EXPOSURE].to_numpy(float)}
    if PREMIUM in rows:
        rates = {"charged": rows[PREMIUM].to_numpy(float), "current": basis.on_levelled(rows[PREMIUM], rows)}
        earned |= {name: rate * earned["exposure"] for name, rate in rates.items()}
    middle = periods.month_of((first + stop) / 2, edges)
    by_month = {
        name: periods.by_month(first, stop, totals, edges) if dated else np.bincount(middle, totals, len(edges) - 1)
        for name, totals in earned.items()
    }
    return [pd.DataFrame(by_month)]
