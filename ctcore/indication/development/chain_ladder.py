"""The plain chain ladder, on the claims as they are, for an actuary to check by hand."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication.development.link_ratios import valuations
from ctcore.portfolio.periods import days, month_edges, month_of

MOST_QUARTERS = 12  # of history, beyond which the triangle is by years


def triangles(movements: pd.DataFrame, peril_of_claim: "pd.Series", end: float) -> pd.DataFrame:
    """Return cumulative incurred by `peril`, `origin` (the day after it ends) and `age` in months, at each valuation.

    Periods are counted back from `end`, so that the latest diagonal is whole.
    """
    lost = days(movements.groupby("claim")["lost"].transform("min"))
    edges = month_edges(lost.min(), end)
    origin, booked = month_of(lost, edges), month_of(days(movements["booked"]), edges)
    dated = pd.DataFrame({"claim": movements["claim"], "day": movements["booked"], "amount": movements["amount"]})
    months = len(edges) - 1
    dates = set(valuations(dated.assign(booked=booked), months).tolist())
    step = 3 if months <= 3 * MOST_QUARTERS and dates >= {3, 6, 9} & set(range(months)) else 12
    size = (months - 1) // step + 1
    peril = peril_of_claim[movements["claim"]].to_numpy()
    added = np.zeros((peril.max() + 1, size, size))
    np.add.at(added, (peril, origin // step, booked // step), movements["amount"].to_numpy())
    totals = added[:, :, ::-1].cumsum(2)[:, :, ::-1]
    # Valuations are missing only before an opening balance: a quiet month's values are still up to date.
    older = origin > (opened := max(dates))
    if not older.any() or (booked[older] > opened).mean() > 0.1:
        opened = months
    rows = [
        (k, edges[step * period], step * (period - valued + 1), totals[k, period, valued])
        for k in range(len(totals))
        for period in range(size)
        for valued in range(period + 1)
        if step * valued <= opened
    ]
    return pd.DataFrame(rows, columns=["peril", "origin", "age", "incurred"])


def chain_ladder(triangle: pd.DataFrame) -> tuple[Floats, pd.DataFrame]:
    """Return the volume-weighted links, and each origin's `latest`, `factor`, `ultimate` and `reserve`.

    `triangle` has a row for each origin and a column for each age, with NaN where there is no valuation. There is no
    tail.
    """
    values = triangle.to_numpy(float)
    both = ~np.isnan(values[:, :-1]) & ~np.isnan(values[:, 1:])
    before, after = (np.where(both, side, 0).sum(0) for side in (values[:, :-1], values[:, 1:]))
    links = np.divide(after, before, out=np.ones(len(before)), where=before > 0)
    age = values.shape[1] - 1 - np.argmax(~np.isnan(values[:, ::-1]), axis=1)
    latest, factor = values[np.arange(len(values)), age], np.append(links[::-1].cumprod()[::-1], 1.0)[age]
    columns = {"latest": latest, "factor": factor, "ultimate": latest * factor, "reserve": latest * (factor - 1)}
    return links, pd.DataFrame(columns, triangle.index)
