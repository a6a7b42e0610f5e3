"""Fits the model of time under a person's judgements. Each one fixes its part, and so takes its uncertainty away."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.history import History, PerilHistory
from ctcore.indication.judgements import Judgements
from ctcore.indication.trend.fitting import PerilFit, SeriesDraws, fit
from ctcore.indication.trend.priors import FUTURE, Calendar
from ctcore.indication.trend.sampling import Mask
from ctcore.portfolio.options.gap import Gap
from ctcore.portfolio.periods import days, year_of
from ctcore.wording import day, listed

TAINTED = 0.1  # of a cell's exposure in a period that is left out, for the cell to go too
TAIL_MONTHS = 36  # in which a tail that was set runs off


def check(history: History, judgements: Judgements) -> None:
    """Refuse judgements on perils, years or periods that the history does not have."""
    judgements.check_perils({peril.name: peril.members for peril in history.perils})
    exposed = sum(peril.exposure.sum(0) for peril in history.perils) > 0
    years = set(year_of(history.middles[exposed]).tolist())
    given = {
        "a development factor": judgements.development,
        "a trend factor": judgements.trend_factors,
        "an on-level factor": judgements.on_level,
    }
    for what, factors in given.items():
        # A term that began in the year before the first loss can still be on-levelled.
        first_year = min(years) - 1 if what == "an on-level factor" else min(years)
        if stray := sorted(year for year in factors if not first_year <= year <= max(years)):
            raise InputError(f"There is {what} for {stray[0]}, but the data's years are {min(years)} to {max(years)}.")
    if judgements.trend_factors and (absent := sorted(years - judgements.trend_factors.keys())):
        raise InputError(f"Give a trend factor for every year of loss. There is none for {listed(map(str, absent))}.")
    for gap in judgements.leave_out:
        if not any(_tainted(history, peril, gap).any() for peril in history.perils):
            raise InputError(
                f"Leaving out {gap.span} would change nothing. The losses run from {min(years)} to "
                f"{day(history.as_at)}{'' if history.by_loss_date else ', and have no dates of their own'}."
            )


def kept_cells(history: History, leave_out: list[Gap]) -> list[Mask]:
    """Return each peril's cells to learn from. A gap in one of several pooled perils takes all of them."""
    kept = []
    for peril in history.perils:
        cells = np.full(len(peril.counts), True)
        for gap in (*history.gaps, *leave_out):
            if gap.is_for([peril.name, *peril.members]):
                cells &= ~_tainted(history, peril, gap)
        if not (peril.amounts[cells & (peril.exposure.sum(1) > 0)] > 0).any():
            raise InputError(f"With those periods left out, {peril.name} has no claims to learn from.")
        kept.append(cells)
    return kept


def _tainted(history: History, peril: PerilHistory, gap: Gap) -> Mask:
    first, stop = days(gap.first), days(gap.last) + 1
    overlap = -np.diff(history.edges.clip(first, stop))
    # A month goes whole, unless the period only brushes it.
    months = overlap >= min(5, (stop - first) / 3)
    return np.asarray(peril.exposure @ months > TAINTED * peril.exposure.sum(1))


def with_judgements(
    history: History, free: list[PerilFit], judgements: Judgements, loss_years: float
) -> list[PerilFit]:
    """Return the fits with any development, tail and trends that are set.

    `free` was fitted with nothing set. `loss_years` run from the data's end to the rate period's average loss.
    """
    fits = free
    if judgements.development:
        kept, curves = [peril_fit.kept for peril_fit in free], _curves(history, free, judgements.development)
        fits = fit(history, kept, curves, with_shifts=judgements.lasting_shifts == "estimate")
    judged_fits = []
    for peril, peril_fit in zip(history.perils, fits, strict=True):
        if (tail := judgements.of_peril("tail", peril.name)) is not None:
            peril_fit = _with_tail(peril, peril_fit, tail)
        judged_fits.append(_with_trends(history, peril, peril_fit, judgements, loss_years))
    return judged_fits


def oldest_age(peril: PerilHistory, peril_fit: PerilFit) -> int:
    """Return the greatest age, in months, of the losses that were learned from."""
    return int(np.flatnonzero(peril.exposure[peril_fit.kept].sum(0)).max())


def _with_tail(peril: PerilHistory, peril_fit: PerilFit, tail: float) -> PerilFit:
    """Return the fit with a set tail. What is known at the oldest age stays, so ultimate moves with the tail."""
    oldest, severity = oldest_age(peril, peril_fit), peril_fit.severity
    more = np.log(tail) + (peril_fit.counts.known + severity.known)[:, [oldest]]
    fading = np.exp(-(np.arange(severity.known.shape[1]) - oldest).clip(min=0) / TAIL_MONTHS)
    severity = replace(severity, smooth=severity.smooth + more, known=severity.known - more * fading)
    return replace(
        peril_fit, severity=severity, excess_known=peril_fit.excess_known - peril_fit.excess_known[:, [oldest]] * fading
    )


def implied_trend(factors: dict[int, float]) -> float:
    """Return the yearly trend that factors by year imply, which later years need."""
    slope = np.polyfit(list(factors), np.log(list(factors.values())), 1)[0] if len(factors) > 1 else 0.0
    return float(np.expm1(-slope))


def _with_trends(
    history: History, peril: PerilHistory, peril_fit: PerilFit, given: Judgements, loss_years: float
) -> PerilFit:
    """Return the fit with any set trends.

    A trend in cost leaves frequency the trend that the data shows, and gives severity the rest.
    """
    frequency, severity = (given.of_peril(name, peril.name) for name in ("frequency_trend", "severity_trend"))
    cost = implied_trend(given.trend_factors) if given.trend_factors else given.trend
    if cost is not None:
        frequency = float(np.expm1(peril_fit.counts.trend.mean()))
        severity = (1 + cost) / (1 + frequency) - 1
    years, months = Calendar(history).years - loss_years, history.months
    with np.errstate(divide="ignore"):
        claims = (
            np.log(peril.exposure[peril_fit.kept].sum(0)) + peril_fit.counts.past + peril_fit.counts.known[:, :months]
        )
    counts, sizes = peril_fit.counts, peril_fit.severity
    if frequency is not None:
        counts = _pivoted(counts, claims, frequency, np.log1p(frequency) * years)
    if severity is not None:
        course = np.log1p(severity) * years
        if given.trend_factors:
            factors = np.array([given.trend_factors.get(year, 1.0) for year in year_of(history.middles).tolist()])
            course[FUTURE:] = -np.log(factors) - np.log1p(frequency or 0) * years[FUTURE:]
        sizes = _pivoted(sizes, claims + sizes.past + sizes.known[:, :months], severity, course)
    return replace(peril_fit, counts=counts, severity=sizes)


def _pivoted(series: SeriesDraws, known: Floats, trend: float, course: Floats) -> SeriesDraws:
    """Put a person's course in place of the fitted trend and drift, so that what is `known` adds up as before."""
    level = logsumexp(known, axis=1) - logsumexp(known - series.smooth[:, FUTURE:] + course[FUTURE:], axis=1)
    nil = np.zeros(len(level))
    return replace(series, smooth=level[:, None] + course, trend=nil + np.log1p(trend), drift=nil)


def _ultimate(history: History, fits: list[PerilFit]) -> Floats:
    """Return (perils, months) capped cost at ultimate."""
    pairs = zip(history.perils, fits, strict=True)
    return np.array(
        [
            peril.exposure.sum(0) * np.exp((peril_fit.counts.past + peril_fit.severity.past).mean(0))
            for peril, peril_fit in pairs
        ]
    )


def factors_by_year(history: History, fits: list[PerilFit]) -> dict[int, Floats]:
    """Return draws of each year of loss's factor to ultimate, for all perils together."""
    ultimate, years = _ultimate(history, fits), year_of(history.middles)
    shares = np.exp([(peril_fit.counts.known + peril_fit.severity.known)[:, : history.months] for peril_fit in fits])
    known, whole = np.einsum("km,kdm->md", ultimate, shares), ultimate.sum(0)
    exposed = np.unique(years[whole > 0]).tolist()
    return {year: whole[years == year].sum() / known[years == year].sum(0) for year in exposed}


def _curves(history: History, fits: list[PerilFit], factors: dict[int, float]) -> list[tuple[Floats, Floats]]:
    """Return the fitted development, moved until each year of loss has a person's factor for all perils together.

    The move goes to whichever peril, and to whichever of counts and severity, the data leaves most in doubt.
    """
    months, years = history.months, year_of(history.middles)
    # (perils, 2, draws, ages)
    known = np.array([[peril_fit.counts.known, peril_fit.severity.known] for peril_fit in fits])
    curves = known.mean(2)
    curves[:, :, months:] = 0
    ultimate = _ultimate(history, fits)
    for year in np.unique(years).tolist():
        ages = np.flatnonzero(years == year)
        if not ultimate[:, ages].any():
            continue
        weight = ultimate[:, ages] / ultimate[:, ages].sum()
        variance = known[..., ages].mean(3).var(2) + 1e-6
        for shares in (variance / (weight.sum(1) @ variance.sum(1)), np.full(variance.shape, 0.5)):
            gap = -np.log(factors.get(year, 1.0) * (weight * np.exp(curves[:, :, ages].sum(1))).sum())
            curves[:, :, ages] += (gap * shares.clip(max=3))[:, :, None]
    return [(counts, severity) for counts, severity in curves]
