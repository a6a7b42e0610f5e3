"""Settles a basis from a person's judgements and, for the rest, from all of a portfolio's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from ctcore.costing import development, large_losses, ranges
from ctcore.costing.basis import Basis, Floats, PerilBasis, Source, days, year_of
from ctcore.costing.judgements import Judgements
from ctcore.costing.pooling import pooled
from ctcore.costing.projecting import LATEST, History, Projection
from ctcore.costing.restating import middles, restated, whole_claims
from ctcore.errors import InputError
from ctcore.models.cost import on_level
from ctcore.models.cost.mix import relativities_but_for_time
from ctcore.portfolio.cover import DAYS_A_YEAR
from ctcore.portfolio.mapping import EXPOSURE, HOLDOUT, PREMIUM, ROW, START
from ctcore.portfolio.money import Money
from ctcore.responses.family import Z95
from ctcore.wording import listed

Factors = tuple[Sequence[str], Sequence[str]]
MOST_ROWS = 500_000  # from which the mix of business is measured
WIDEST_ERROR = 0.05  # of a yearly trend that is applied though it could be nil
CLEAR = 2.5  # standard errors
LEAST_SHORTFALL = 0.03
DRAWS = 100  # for a standard error


def settle(
    rows: pd.DataFrame,
    movements: pd.DataFrame,
    money: Money,
    factors: Factors,
    judgements: Judgements,
    *,
    by_quarter: bool = True,
) -> Basis:
    """`by_quarter` says that cover has real dates, and not only years."""
    learning = movements["row"].isin(rows.loc[~rows[HOLDOUT], ROW])
    perils = pooled(money, movements, learning)
    claims = whole_claims(movements, money, perils, rows)
    suggested = large_losses.suggested_cap((claims["incurred"] / claims["count"].clip(lower=1)).to_numpy())
    sources: dict[str, Source] = {"development": "none", "trend": "none", "on_level": "none"}
    sources["cap"] = "estimated" if judgements.cap is None else "set"
    sources["loading"] = "estimated" if judgements.loading is None else "set"
    basis = Basis(
        currency=money.currency,
        cap=judgements.cap or suggested,
        suggested_cap=suggested,
        perils=perils,
        sources=sources,
    )
    judgements.check(money)
    moved = None
    if money.as_at:
        basis, moved = _over_time(basis, rows, claims, movements, money, factors, judgements)
    if money.has_premium:
        basis = _on_level(basis, rows, factors, judgements, by_quarter=by_quarter)
    basis = _loaded(basis, restated(claims, basis, money), judgements.loading)
    *each, whole = ranges.doubts(
        restated(claims, basis, money), len(perils), loading_is_set=judgements.loading is not None, moved=moved
    )
    perils = [peril.model_copy(update={"doubt": doubt}) for peril, doubt in zip(basis.perils, each, strict=True)]
    return basis.model_copy(update={"perils": perils, "doubt": whole})


def _check_years(what: str, given: dict[int, float], times: Floats, *, all_needed: bool = False) -> None:
    years = set(np.unique(year_of(times)).tolist())
    if stray := sorted(given.keys() - years):
        raise InputError(f"There is {what} for {stray[0]}, but the data's years are {min(years)} to {max(years)}.")
    if given and all_needed and (absent := sorted(years - given.keys())):
        raise InputError(f"Give {what} for every year of loss. There is none for {listed(map(str, absent))}.")


def _over_time(
    basis: Basis,
    rows: pd.DataFrame,
    claims: pd.DataFrame,
    movements: pd.DataFrame,
    money: Money,
    factors: Factors,
    judgements: Judgements,
) -> tuple[Basis, Callable[[Floats], Floats]]:
    """Also returns how each claim's development and trend move when the claims are reweighted."""
    assert money.as_at
    as_at, lost = days(money.as_at), claims["lost"].to_numpy()
    _check_years("a development factor", judgements.development, lost)
    _check_years("a trend factor", judgements.trend_factors, lost, all_needed=True)
    update = {"as_at": money.as_at, "rates_from": judgements.rates_from or money.as_at + timedelta(days=1)}
    basis = basis.model_copy(update=update | _set_trend(judgements))
    trend_is_set = judgements.trend is not None or bool(judgements.trend_factors)

    history = History(
        claims.assign(usual=_usual_severity(basis, rows, claims, factors)),
        len(basis.perils),
        basis.cap,
        as_at - lost,
        (basis.middle_of_rate_period - lost) / DAYS_A_YEAR,
        set_trend=basis.trend_to_rate_period(lost) if trend_is_set else None,
    )
    middle, expected = middles(rows), _usual_claims(rows, claims, factors)
    has_movements = bool(movements["claim"].duplicated().any())
    source: Source = "none"
    share = expected[as_at - middle < LATEST].sum() / expected.sum()
    short = replace(history, age=as_at - claims["middle"].to_numpy(), latest_share=share)
    booked = None
    if money.has_booking_dates:
        numbered = movements.assign(claim=claims.index.get_indexer(movements["claim"]))
        triangles = development.Triangles.of(numbered, claims["peril"].to_numpy(), basis.cap, as_at)
        booked = replace(history, triangles=triangles)
    if judgements.development:
        given = development.by_age(judgements.development, as_at)
        history = replace(history, given=given, measured=booked or (short if _can_be_compared(short) else None))
        source = "set"
    # Report dates alone show the claims still to come, but not how far amounts will grow.
    elif not (booked and has_movements) and _is_short(short, counts_too=not booked):
        history, source = short, "inferred"
    elif booked:
        history, source = booked, "estimated"

    ones = np.ones(len(claims))
    point = history.project(ones)
    error = float(np.std([projection.slope for projection in history.resampled(DRAWS)]))
    applied = not trend_is_set and (error <= WIDEST_ERROR or point.slope > CLEAR * error)
    # A fall is more often immature amounts than deflation, so none is projected unasked. Nor is a rise within one
    # standard error, or a book with no trend would be overpriced on average.
    trend = float(np.expm1(point.slope)) if point.slope > error else 0.0
    measured = _with_interval(point.slope, error)
    perils = [
        peril.model_copy(update={"count_development": counts, "amount_development": amounts})
        for peril, (counts, amounts) in zip(basis.perils, point.patterns, strict=True)
    ]
    trend_source: Source = "set" if trend_is_set else "estimated" if applied else "none"
    basis = basis.model_copy(
        update={
            "perils": perils,
            "sources": basis.sources | {"development": source, "trend": trend_source},
            "has_movements": has_movements,
            "trend": trend if applied else basis.trend,
            "measured_trend": measured,
            "frequency_trend": None if source == "inferred" else _frequency_trend(claims, point, middle, expected),
        }
    )

    def moved(weights: Floats) -> Floats:
        again = history.project(weights, point.slope)
        retrended = np.exp((again.slope - point.slope) * history.years_to_go) if applied else 1.0
        return np.asarray(again.by_amount / point.by_amount * retrended)

    return basis, moved


def _set_trend(judgements: Judgements) -> dict[str, object]:
    """Factors by year also imply a yearly trend, which later years need."""
    factors, trend = judgements.trend_factors, judgements.trend or 0.0
    if len(factors) > 1:
        trend = float(np.expm1(-np.polyfit(list(factors), np.log(list(factors.values())), 1)[0]))
    return {"trend": trend, "trend_factors": factors}


def _half_years(times: Floats) -> np.ndarray:
    return np.asarray((np.nanmax(times) - times) // (DAYS_A_YEAR / 2), dtype=int)


def _usual_severity(basis: Basis, rows: pd.DataFrame, claims: pd.DataFrame, factors: Factors) -> Floats:
    usual = np.ones(len(claims))
    for k in range(len(basis.perils)):
        own = claims[claims["peril"] == k]
        counted, period = own["counted"].to_numpy(), _half_years(own["lost"].to_numpy())
        capped = own["incurred"].to_numpy().clip(0, basis.cap * counted)
        relativity = relativities_but_for_time(
            rows.iloc[own["place"]], capped, counted, period, factors, MOST_ROWS, amounts=True
        )
        kind = own["kind"].to_numpy()
        means = np.bincount(kind, capped) / np.bincount(kind, relativity * counted).clip(min=1e-300)
        usual[claims["peril"] == k] = relativity * means[kind]
    return usual


def _usual_claims(rows: pd.DataFrame, claims: pd.DataFrame, factors: Factors) -> Floats:
    counts, exposure = np.bincount(claims["place"], claims["counted"], len(rows)), rows[EXPOSURE].to_numpy()
    period = _half_years(middles(rows))
    relativities = relativities_but_for_time(rows, counts, exposure, period, factors, MOST_ROWS, amounts=False)
    return np.asarray(exposure * relativities)


def _can_be_compared(history: History) -> bool:
    """Whether both the latest year and those before it have enough claims."""
    assert history.latest_share is not None
    claims, latest = history.claims, history.age < LATEST
    paid = (claims["incurred"] > 0) & (claims["counted"] > 0)
    return bool(0.02 < history.latest_share < 0.8 and min(paid[latest].sum(), paid[~latest].sum()) >= 5)


def _is_short(history: History, *, counts_too: bool) -> bool:
    """Whether the latest year has clearly smaller claims, or fewer or less cost, than the years before it imply."""
    if not _can_be_compared(history):
        return False
    claims, latest = history.claims, history.age < LATEST
    # Perils are weighted as the latest year's claims are.
    sizes = [
        np.bincount(claims["peril"], values * latest, history.perils)
        for values in (claims["counted"], history.capped(0.0))
    ]

    def shortfalls(projection: Projection) -> Floats:
        factors = np.array([[steps.factors[0] for steps in pair] for pair in projection.patterns])
        counts, cost = (np.average(factors[:, side], weights=sizes[side]) for side in (0, 1))
        severity = np.average(factors[:, 1] / factors[:, 0], weights=sizes[1])
        return np.log([severity, counts, cost] if counts_too else [severity])

    found = shortfalls(history.project(np.ones(len(claims))))
    error = np.std([shortfalls(projection) for projection in history.resampled(DRAWS)], axis=0)
    return bool((found > np.maximum(CLEAR * error, LEAST_SHORTFALL)).any())


def _with_interval(slope: float, error: float) -> tuple[float, float, float] | None:
    if not abs(slope) + error < 1:
        return None
    estimate, low, high = np.expm1([slope, slope - Z95 * error, slope + Z95 * error]).tolist()
    return estimate, low, high


def _frequency_trend(
    claims: pd.DataFrame, projection: Projection, middle: Floats, expected: Floats
) -> tuple[float, float, float] | None:
    """One Newton step of a Poisson regression on time."""
    centre = np.average(middle, weights=expected)
    variance = np.average(((middle - centre) / DAYS_A_YEAR) ** 2, weights=expected)
    if not np.isfinite(projection.slope) or variance <= 0:
        return None
    counts = claims["counted"].to_numpy() * projection.by_count
    leans = np.bincount(claims["place"], counts * (claims["middle"].to_numpy() - centre) / DAYS_A_YEAR)
    return _with_interval(*(np.array([leans.sum(), np.linalg.norm(leans)]) / (counts.sum() * variance)))


def _on_level(basis: Basis, rows: pd.DataFrame, factors: Factors, judgements: Judgements, *, by_quarter: bool) -> Basis:
    update: dict[str, object] = {}
    if judgements.on_level:
        _check_years("an on-level factor", judgements.on_level, days(rows[START]))
        update = {"on_level": on_level.by_year(judgements.on_level), "sources": basis.sources | {"on_level": "set"}}
    elif START in rows and (found := on_level.estimated(rows, factors, by_quarter=by_quarter)):
        update = {
            "on_level": found[0],
            "on_level_error": found[1],
            "sources": basis.sources | {"on_level": "estimated"},
        }
    basis = basis.model_copy(update=update)
    mean = np.average(basis.on_levelled(rows[PREMIUM], rows.get(START)), weights=rows[EXPOSURE])
    return basis.model_copy(update={"mean_premium": float(mean)})


def _loaded(basis: Basis, claims: pd.DataFrame, given: float | None) -> Basis:
    """A person's loading is for all perils together. It falls where the excess fell or, if none did, evenly."""
    above = (claims["ultimate"] - claims["severity_total"]).where((claims["incurred"] > 0) & (claims["counted"] > 0), 0)
    capped, excess, whole = (
        np.bincount(claims["peril"], values, len(basis.perils))
        for values in (claims["severity_total"], above, claims["ultimate"])
    )
    if not (capped > 0).all() or not (whole > 0).all():
        name = basis.perils[int(np.argmin(np.minimum(capped, whole)))].name
        raise InputError(f"{name} has no cost on the policies that cover it. Check which policies are said not to.")
    credits = whole - capped - excess
    if given is not None:
        shares = excess if excess.sum() > 1e-9 * capped.sum() else capped
        excess = given * capped.sum() * shares / shares.sum()
    perils: list[PerilBasis] = [
        peril.model_copy(update={"excess": excess[k] / capped[k], "credits": credits[k] / capped[k]})
        for k, peril in enumerate(basis.perils)
    ]
    if worthless := [peril.name for peril in perils if peril.loading <= 0]:
        raise InputError(f"With that loading, recoveries outweigh the claims of {worthless[0]}. Raise it, or the cap.")
    return basis.model_copy(update={"perils": perils})
