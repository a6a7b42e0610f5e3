"""A portfolio's claims, taken step by step from what was reported to what they would cost in the rate period."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.basis import Basis, PerilBasis, RestatingFactors
from ctcore.portfolio import periods
from ctcore.portfolio.columns import EXPOSURE, ROW, START
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.periods import DAYS_A_YEAR, days
from ctcore.portfolio.spelling import folded
from ctcore.wording import listed

MOST_UNKNOWN = 0.05  # of a later portfolio's money, in perils that the model never met
POINTS = 24  # in a span of cover, at which a factor is taken


def middles(rows: pd.DataFrame) -> Floats:
    """Return the middle of each row's cover."""
    if START not in rows:
        return np.full(len(rows), np.nan)
    first, stop = periods.cover_days(rows)
    return (first + stop) / 2


def whole_claims(
    movements: pd.DataFrame, money: MoneyFacts, perils: list[PerilBasis], rows: pd.DataFrame, dated: bool | None = None
) -> pd.DataFrame:
    """Return a row for each claim, indexed by its number.

    `peril` is a place in `perils`, and `kind` in the portfolio's. `counted` leaves out a claim on a peril that its
    policy does not cover. The loss was between `first` and `stop`, which are its own date if the portfolio's losses
    are `dated`, and otherwise the ends of its row's cover. That is judged from these claims, unless it is given.
    """
    claims = movements.groupby("claim").agg(
        row=("row", "first"),
        peril=("peril", "first"),
        count=("count", "sum"),
        incurred=("amount", "sum"),
        lost=("lost", "min"),
    )
    place = pd.Index(rows[ROW]).get_indexer(claims["row"])
    peril, on, each = _places(money, perils)[claims["peril"]], rows.iloc[place], np.arange(len(claims))
    if any(basis.equivalent_frequency for basis in perils):
        frequency = np.array([basis.equivalent_frequency for basis in perils])[peril]
        claims["count"] = (claims["incurred"] > 0) * np.maximum(frequency * on[EXPOSURE].to_numpy(), 1)
    covered = np.column_stack([basis.covers(on) for basis in perils])[each, peril]
    first = stop = lost = days(pd.to_datetime(claims["lost"]))
    if money.as_at and START in rows:
        spans = [side[place] for side in periods.spans(rows, days(money.as_at) + 1)]
        dated = periods.fall_on_cover(lost, *spans) if dated is None else dated
        if not dated:
            first, stop = spans
    return claims.assign(
        place=place,
        kind=claims["peril"],
        peril=peril,
        covered=covered,
        counted=claims["count"] * covered,
        excess_relativity=np.column_stack([basis.excess_relativity(on) for basis in perils])[each, peril],
        lost=lost,
        dated=dated is None or dated,
        first=first,
        stop=stop,
        middle=middles(on),
    )


def _places(money: MoneyFacts, perils: list[PerilBasis]) -> np.ndarray:
    """Return the place in `perils` of each of the portfolio's.

    A peril that is new joins the smallest, so that no money is lost.
    """
    known = {folded(member): k for k, peril in enumerate(perils) for member in peril.members}
    new = [peril for peril in money.perils if folded(peril.name) not in known]
    if sum(abs(peril.amount) for peril in new) > MOST_UNKNOWN * sum(abs(peril.amount) for peril in money.perils):
        raise InputError(
            f"This portfolio has claims for {listed(peril.name for peril in new)}, but the model is for "
            f"{listed((member for peril in perils for member in peril.members), 8)}. Import it with the same perils."
        )
    return np.array([known.get(folded(peril.name), len(perils) - 1) for peril in money.perils], dtype=np.intp)


def mean_over(value: Callable[[Floats], Floats], first: Floats, stop: Floats) -> Floats:
    """Return the mean of something that varies in time, over each span."""
    if (first == stop).all():
        return value(first)
    spans, place = np.unique(first + 1j * stop, return_inverse=True)
    points = spans.real[:, None] + (spans.imag - spans.real)[:, None] * (np.arange(POINTS) + 0.5) / POINTS
    return np.asarray(value(np.floor(points).ravel()).reshape(points.shape).mean(1)[place])


def cap_deflator(cap_trend: float, as_at: float, lost: Floats) -> Floats:
    """Return what takes each claim to the money in which the cap is stated."""
    return np.asarray((1 + cap_trend) ** ((as_at + DAYS_A_YEAR - lost) / DAYS_A_YEAR))


def restated(claims: pd.DataFrame, basis: Basis, money: MoneyFacts) -> pd.DataFrame:
    """Add to `whole_claims` each step of the way from `incurred` to the rate period.

    The steps are `kept` (in periods that are not left out), `capped`, `loaded`, `developed`, `trended` and `projected`.
    `ultimate_count` and `severity_total` are what the models learn from, and `ultimate` is the whole projected claim.
    `known_count` and `known_cost` are brought to the rate period, but not developed.
    """
    if not money.as_at and (basis.trend or basis.trend_factors or basis.sources["development"] != "none"):
        raise InputError(
            "This model restates claims by their dates, and this portfolio has none. Give it a time column."
        )
    peril, incurred, counted = (claims[name].to_numpy() for name in ("peril", "incurred", "counted"))
    factors, relative = np.ones((len(RestatingFactors._fields), len(claims))), np.ones(len(claims))
    for k, peril_basis in enumerate(basis.perils):
        relative[peril == k] = peril_basis.relative_loading(claims["excess_relativity"].to_numpy()[peril == k])
        if basis.as_at and money.as_at and (peril == k).any():
            factors[:, peril == k] = _factors(claims[peril == k], peril_basis, basis, days(money.as_at))
    kept, deflator, by_count, by_amount, trend, frequency, severity = factors
    capped = kept * incurred.clip(0, basis.cap * counted / deflator)
    loaded = capped * relative * np.array([peril_basis.loading for peril_basis in basis.perils])[peril]
    return claims.assign(
        kept=kept * incurred,
        capped=capped,
        loaded=loaded,
        developed=loaded * by_amount,
        trended=loaded * by_amount * trend,
        projected=loaded * by_amount * frequency * severity,
        developed_count=kept * counted * by_count,
        ultimate_count=kept * counted * by_count * frequency,
        severity_total=capped * relative * by_amount * frequency * severity,
        ultimate=kept * incurred * by_amount * frequency * severity,
        in_rate_period=incurred * deflator,
        known_count=kept * counted * frequency,
        known_cost=loaded * frequency * severity,
    )


def _factors(claims: pd.DataFrame, peril: PerilBasis, basis: Basis, as_at: float) -> RestatingFactors:
    """Return the factors for one peril's claims."""
    timing = peril.timing
    if not timing:
        from ctcore.legacy.basis import restating_factors

        return restating_factors(claims, peril, basis, as_at)
    lost, first, stop = (claims[name].to_numpy() for name in ("lost", "first", "stop"))

    def over_span(at: Callable[[Floats], Floats]) -> Floats:
        """Return a factor for each claim. One with no date gets the factor that is right for its row as a whole."""
        return 1 / mean_over(lambda times: 1 / at(times), first, stop)

    return RestatingFactors(
        kept=periods.share_outside(first, stop, timing.left_out, by_middle=True),
        deflator=cap_deflator(timing.cap_trend, days(basis.as_at), lost),
        count_development=over_span(lambda times: peril.count_development.at(as_at - times)),
        amount_development=over_span(lambda times: peril.amount_development.at(as_at - times)),
        trend=basis.plain_trend((1 + timing.frequency.trend) * (1 + timing.severity.trend), lost),
        frequency=over_span(timing.frequency.at),
        severity=over_span(timing.severity.at),
    )
