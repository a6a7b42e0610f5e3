"""A portfolio's claims, taken step by step from what was reported to what they would cost in the rate period."""

import numpy as np
import pandas as pd

from ctcore.costing.basis import Basis, Floats, PerilBasis, days
from ctcore.errors import InputError
from ctcore.portfolio.cover import DAYS_A_YEAR
from ctcore.portfolio.mapping import EXPOSURE, ROW, START
from ctcore.portfolio.money import Money
from ctcore.portfolio.tidying import folded
from ctcore.wording import listed

MOST_UNKNOWN = 0.05  # of a later portfolio's money, in perils that the model never met


def middles(rows: pd.DataFrame) -> Floats:
    """Of each row's cover. A row of several vehicles has more exposure than it has time."""
    if START not in rows:
        return np.full(len(rows), np.nan)
    return np.asarray(days(rows[START]) + rows[EXPOSURE].to_numpy().clip(max=1) * DAYS_A_YEAR / 2)


def whole_claims(movements: pd.DataFrame, money: Money, perils: list[PerilBasis], rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim, indexed by its number, with `peril` as a place in `perils`, and `kind` in the portfolio's.

    `counted` leaves out a claim on a peril that its policy does not cover. Its money stays, and joins the loading.
    """
    claims = movements.groupby("claim").agg(
        row=("row", "first"),
        reference=("reference", "first"),
        peril=("peril", "first"),
        count=("count", "sum"),
        incurred=("amount", "sum"),
        lost=("lost", "min"),
    )
    place = pd.Index(rows[ROW]).get_indexer(claims["row"])
    peril = _places(money, perils)[claims["peril"]]
    covered = np.column_stack([basis.covers(rows.iloc[place]) for basis in perils])[np.arange(len(claims)), peril]
    return claims.assign(
        place=place,
        kind=claims["peril"],
        peril=peril,
        counted=claims["count"] * covered,
        lost=days(pd.to_datetime(claims["lost"])),
        middle=middles(rows.iloc[place]),
    )


def _places(money: Money, perils: list[PerilBasis]) -> np.ndarray:
    """A peril that is new joins the smallest, so that no money is lost."""
    known = {folded(member): k for k, peril in enumerate(perils) for member in peril.members}
    new = [peril for peril in money.perils if folded(peril.name) not in known]
    if sum(abs(peril.amount) for peril in new) > MOST_UNKNOWN * sum(abs(peril.amount) for peril in money.perils):
        raise InputError(
            f"This portfolio has claims for {listed(peril.name for peril in new)}, but the model is for "
            f"{listed((member for peril in perils for member in peril.members), 8)}. Import it with the same perils."
        )
    return np.array([known.get(folded(peril.name), len(perils) - 1) for peril in money.perils], dtype=np.intp)


def ages(claims: pd.DataFrame, basis: Basis, as_at: float) -> Floats:
    """A shortfall is measured on rows, so it is made good by rows."""
    return np.asarray(as_at - claims["middle" if basis.sources["development"] == "inferred" else "lost"].to_numpy())


def restated(claims: pd.DataFrame, basis: Basis, money: Money) -> pd.DataFrame:
    """Adds to `whole_claims` each step of the way from `incurred`: `capped`, `loaded`, `developed` and `projected`.

    `ultimate_count` and `severity_total` are what the models learn from, and `ultimate` is the whole projected claim.
    """
    dated = basis.as_at is not None
    if dated and not money.as_at and (basis.trend or basis.trend_factors or basis.sources["development"] != "none"):
        raise InputError(
            "This model restates claims by their dates, and this portfolio has none. Give it a time column."
        )
    peril, incurred = claims["peril"].to_numpy(), claims["incurred"].to_numpy()
    by_count, by_amount, trend = np.ones((3, len(claims)))
    if dated and money.as_at:
        age, trend = ages(claims, basis, days(money.as_at)), basis.trend_to_rate_period(claims["lost"].to_numpy())
        for k, own in enumerate(basis.perils):
            by_count[peril == k] = own.count_development.at(age[peril == k])
            by_amount[peril == k] = own.amount_development.at(age[peril == k])
    capped = incurred.clip(0, basis.cap * claims["counted"].to_numpy() / trend)
    loaded = capped * np.array([own.loading for own in basis.perils])[peril]
    return claims.assign(
        capped=capped,
        loaded=loaded,
        developed=loaded * by_amount,
        projected=loaded * by_amount * trend,
        ultimate_count=claims["counted"] * by_count,
        severity_total=capped * by_amount * trend,
        ultimate=incurred * by_amount * trend,
        in_rate_period=incurred * trend,
    )
