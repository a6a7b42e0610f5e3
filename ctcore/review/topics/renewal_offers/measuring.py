"""Counts and sizes the offers above their new business price, and sums the offers by tenure and channel."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.outside.context import is_numeric
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.review.topics.renewal_offers.offers import RenewalOffers
from ctcore.review.topics.renewal_offers.repricing import NewBusinessComparison
from ctcore.review.topics.renewal_offers.tables import EVERY, POOLED, OfferTestTables, Untested

SIZES = [0, 0.01, 0.05, 0.1, 0.25, np.inf]  # of an excess, as a share of the new business price
TENURES = {0: "0", 1: "1", 2: "2", 3: "3", 4: "4", 5: "5 to 9", 10: "10 or more"}  # by each band's first year
MOST_LEVELS = 8
OTHERS, NOT_GIVEN = "All others", "Not given"


def measure(
    offers: RenewalOffers, compared: NewBusinessComparison, cost: Floats | None = None, excluded: int = 0
) -> OfferTestTables:
    """Sum a test up. `cost` is each offer's expected claims, NaN if unknown, and `excluded` were not imported."""
    is_tested, is_breach, renewed = compared.is_tested, compared.is_breach, offers.renewed > 0
    excess = pd.Series(compared.excess[is_breach].round(2))
    share = pd.Series(compared.excess[is_breach] / compared.new_business[is_breach])
    is_policy = renewed & np.isfinite(compared.offer)
    is_costed = is_policy & (np.isfinite(cost) if cost is not None else False)
    summary = {
        "sign": offers.sign,
        "offers": len(renewed) + excluded,
        "tested": is_tested.sum(),
        "allowance": compared.allowance,
        "matches": compared.is_match.sum(),
        "breaches": is_breach.sum(),
        "breaches_renewed": (is_breach & renewed).sum(),
        "excess": excess.sum(),
        "excess_renewed": excess[renewed[is_breach]].sum(),
        "median_excess": excess.median(),
        "median_share": share.median(),
        "median_ratio": pd.Series(compared.offer / compared.new_business)[is_tested].median(),
        "policies": is_policy.sum(),
        "costed": is_costed.sum(),
    }
    counts = {reason.value: int((compared.untested == reason.value).sum()) for reason in Untested}
    counts[Untested.EXCLUDED.value] = excluded
    untested = pd.DataFrame({"reason": list(counts), "offers": list(counts.values())})
    bands = [(low, high, excess[(share > low) & (share <= high)]) for low, high in pairwise(SIZES)]
    sizes = [{"above": low, "up_to": high, "offers": len(band), "excess": band.sum()} for low, high, band in bands]

    has_last = is_policy & (offers.last_premium > 0)
    terms = {
        "offers": 1,
        "tested": is_tested,
        "breaches": is_breach,
        "tested_offers": np.where(is_tested, compared.offer, 0),
        "tested_prices": np.where(is_tested, compared.new_business, 0),
        "policies": is_policy,
        "premium": np.where(is_policy, compared.offer, 0),
        # Last year's premium has the same tax and add-ons as the file's offer, so those two are compared.
        "this_year": np.where(has_last, offers.offer, 0),
        "last_year": np.where(has_last, offers.last_premium, 0),
        "cost": np.where(is_costed, 0 if cost is None else cost, 0),
        "costed_premium": np.where(is_costed, compared.offer, 0),
    }
    cells = _cells(offers, pd.DataFrame(terms))
    return OfferTestTables(pd.DataFrame([summary]), untested[untested["offers"] > 0], pd.DataFrame(sizes), cells)


def _cells(offers: RenewalOffers, terms: pd.DataFrame) -> pd.DataFrame:
    """Sum each offer's terms overall, by tenure, by channel, and by both. Each pools its own small cells."""
    bands, labels = {}, {}
    for role, name in (("tenure", offers.tenure), ("channel", offers.channel)):
        if name:
            column = offers.columns[name]
            in_years = role == "tenure" and is_numeric(column)
            bands[f"{role}_band"], labels[role] = (
                _years(column) if in_years else _levels(column, by_size=role != "tenure")
            )
    tables = [terms.sum().to_frame().T]
    for by in [[name] for name in bands] + ([["channel_band", "tenure_band"]] if len(bands) == 2 else []):
        sums = terms.groupby([bands[name] for name in by]).sum().rename_axis(by).reset_index()
        if (is_small := sums["policies"] < LEAST_POLICIES).any():
            pooled = sums[is_small].sum().to_frame().T.assign(**dict.fromkeys(by, POOLED))
            sums = pd.concat([sums[~is_small], pooled])
        tables.append(sums)
    sums = pd.concat(tables, ignore_index=True).astype(float)
    cells = pd.DataFrame(index=sums.index)
    for role in ("tenure", "channel"):
        band = sums.get(f"{role}_band", pd.Series(EVERY, sums.index)).fillna(EVERY).astype(int)
        cells[f"{role}_band"], cells[role] = band, [labels[role][place] if place >= 0 else "" for place in band]
    counts = ["offers", "tested", "breaches", "policies"]
    cells[counts] = sums[counts].astype(int)
    # The premiums of a few policies could be told apart, so they are not given.
    policies, tested = (sums.where(sums[count] >= LEAST_POLICIES) for count in ("policies", "tested"))
    return cells.assign(
        over_new_business=tested["tested_offers"] / tested["tested_prices"] - 1,
        average_premium=policies["premium"] / policies["policies"],
        change=policies["this_year"] / policies["last_year"] - 1,
        claims_ratio=policies["cost"] / policies["costed_premium"],
    )


def _years(tenure: "pd.Series") -> tuple[np.ndarray, list[str]]:
    years = tenure.to_numpy(float, na_value=np.nan)
    bands = np.searchsorted(list(TENURES), years, side="right") - 1
    return np.where(years >= 0, bands, len(TENURES)), [*TENURES.values(), NOT_GIVEN]


def _levels(column: "pd.Series", *, by_size: bool) -> tuple[np.ndarray, list[str]]:
    """Band a column by its commonest levels, which are put in order of size, or else of the first number in each."""
    text = column.astype("string")
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = counts.index[:MOST_LEVELS].to_series()
    if not by_size:
        names = names.sort_values(
            key=lambda name: name.str.extract(r"(\d+)")[0].fillna("-1").astype(float), kind="stable"
        )
    places = pd.Index(names).get_indexer(pd.Index(text))
    return np.where(places >= 0, places, len(names) + text.isna().to_numpy()), [*names, OTHERS, NOT_GIVEN]
