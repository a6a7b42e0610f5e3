"""Fits the model of time to each peril's counts, severity and large losses.

log(known / what the factors expect) = level + trend + season + shifts + events + log share known at that age
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.indication.history import History, Links, PerilHistory
from ctcore.indication.trend import priors
from ctcore.indication.trend.priors import FUTURE, OLDER, Calendar
from ctcore.indication.trend.sampling import Mask, Normal, Posterior, SpikeSlabTerm, sample

ROUNDS, LEAST_ROUNDS = 70, 16  # of each chain: for a book's only peril, and for its least
UNTRACKED_ROUNDS = 100  # where no movements show development, whose wide prior needs more draws to average out
DRAWS = 2000
SHARED, ALIKE = 0.7, 0.6  # the chance that a peril shares the book's trends, and its correlation with them if so
BORROWED = 0.5  # of the chance that another peril had a shift or an event in a month


@dataclass(frozen=True)
class SeriesDraws:
    """The draws of one series' parts, in logarithms. The first three run over `Calendar.years`."""

    smooth: Floats  # its level, trend and drift
    season: Floats
    shifts: Floats  # lasting, and nil in the future
    events: Floats  # by past month
    luck: Floats  # the ordinary scatter of the periods that were learned from, on average
    known: Floats  # by age
    trend: Floats  # a year, as it now runs
    drift: Floats  # standard deviations, for a month
    scatter: Floats
    r_hat: Floats

    @property
    def past(self) -> Floats:
        """At ultimate, by month."""
        return np.asarray((self.smooth + self.season + self.shifts)[:, FUTURE:] + self.events)

    def __getitem__(self, draws: Any) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[draws] for field in fields(self)})


@dataclass(frozen=True)
class PerilFit:
    """The draws of one peril's counts, severity and large losses."""

    counts: SeriesDraws
    severity: SeriesDraws
    excess_known: Floats  # by age: the logarithm of the excess's share known, over that of capped amounts
    kept: Mask  # the cells that it learned from


@dataclass(frozen=True)
class _Observed:
    """Some totals that scatter as Poisson counts of lumps the size of their dispersion."""

    actual: Floats
    expected: Floats  # (cells, months)
    dispersion: Floats
    links: Links


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def fit(
    history: History,
    kept: list[Mask],
    known: list[tuple[Floats, Floats]] | None = None,
    *,
    with_shifts: bool = True,
    effort: float = 1.0,
) -> list[PerilFit]:
    """Fit every peril, each borrowing from the others.

    `kept` marks each peril's cells to learn from. `known` fixes the development of its counts and severity.
    """
    calendar, ages = Calendar(history), history.months + OLDER
    shifts, events = calendar.chances(priors.SHIFT_CHANCE * with_shifts), calendar.chances(priors.EVENT_CHANCE)
    costs, fits = np.array([peril.amounts.sum() + peril.excess.sum() for peril in history.perils]), {}
    least_rounds = LEAST_ROUNDS if known or history.shows_development else UNTRACKED_ROUNDS
    # The busiest peril goes first, since it tells the others most about when things happened.
    for k in np.argsort([-peril.counts.sum() for peril in history.perils], kind="stable"):
        peril, cells = history.perils[k], kept[k] & (history.perils[k].exposure.sum(1) > 0)
        rounds = 2 * round(effort * max(ROUNDS * costs[k] / costs.sum(), least_rounds) / 2)
        fixed = known[k] if known else (None, None)
        seen = (calendar.blocks[FUTURE:].T @ peril.exposure[cells].sum(0)) > 0
        seen &= seen.sum() > 1  # an only period has nothing to stand out from

        terms = calendar.terms(priors.FREQUENCY_TREND, shifts, events * seen, priors.COUNT_EVENT)
        slow = 0.3 if history.paid_only else 0.08
        curves = {"development": priors.development(ages, lean=0.8 * _fresh(history), slow=slow)}
        observed = _Observed(peril.counts[cells], peril.exposure[cells], np.ones(cells.sum()), peril.count_links)
        counts, posterior = _series(
            calendar, terms, curves, observed, history.usual_trends[0], fixed[0], rounds, (k, 0)
        )
        struck, shifted = posterior.wide["events"].mean(0), np.append(0, posterior.wide["shifts"].mean(0))
        shifts, events = np.maximum(shifts, BORROWED * shifted), np.maximum(events, BORROWED * struck)

        claimed = cells & (peril.usual > 0)
        observed = _severity(peril, counts, claimed)
        rarely = np.maximum(calendar.chances(priors.EVENT_CHANCE / 5), BORROWED * struck) * seen
        terms = calendar.terms(priors.SEVERITY_TREND, shifts, rarely, priors.SEVERITY_EVENT)
        curves = _severity_curves(history, ages)
        severity = _series(calendar, terms, curves, observed, history.usual_trends[1], fixed[1], rounds, (k, 1))[0]

        excess = np.zeros((1, ages)) if known else _excess(history, peril, counts, claimed, (k, 2))
        fits[k] = PerilFit(counts, severity, excess, cells)
    return _borrowing([fits[k] for k in range(len(fits))], history.usual_trends)


def _fresh(history: History) -> float:
    """Return the chance that the files were drawn as their data ends. Those without loss dates are often older."""
    return 1.0 if history.by_loss_date else 0.5


def _severity_curves(history: History, ages: int) -> dict[str, SpikeSlabTerm]:
    """Return the priors of severity's development.

    Reserves may start too high or too low, and payments only too low. What no movement shows rests on its prior.
    """
    lean, slow = (1.0, 0.5) if history.paid_only else (0.25 * _fresh(history), 0.25)
    curves = {}
    if history.has_booking_dates:
        curves["development"] = priors.development(ages, lean=lean * history.tracked, slow=slow)
    if history.tracked < 1:
        curves["unseen"] = priors.development(ages, lean=lean, slow=slow, size=1 - history.tracked, steps=False)
    return curves


def _shares(peril: PerilHistory, counts: SeriesDraws, cells: Mask) -> Floats:
    """Return (cells, months) when each cell's known claims happened."""
    months = peril.exposure.shape[1]
    expected = peril.exposure[cells] * np.exp((counts.past + counts.known[:, :months]).mean(0))
    return np.asarray(expected / expected.sum(1, keepdims=True))


def _severity(peril: PerilHistory, counts: SeriesDraws, cells: Mask) -> _Observed:
    expected = peril.usual[cells, None] * _shares(peril, counts, cells)
    # Young claims may still stand at nil, and so scatter more.
    nil = (peril.nil[cells] / peril.counts[cells] - peril.nil.sum() / peril.counts.sum()).clip(min=0)
    size = peril.amounts @ peril.deflator / max(peril.counts.sum() - peril.nil.sum(), 1)
    dispersion = (peril.amount_dispersion + nil * size) / peril.deflator[cells]
    return _Observed(peril.amounts[cells], expected, dispersion, peril.severity_links)


def _excess(history: History, peril: PerilHistory, counts: SeriesDraws, cells: Mask, seed: tuple[int, int]) -> Floats:
    """Return draws of the excess's development.

    Large claims are often first reserved as usual ones, so the layer above the cap has a curve of its own.
    """
    ages, cells = history.months + OLDER, cells & (peril.amounts > 0)
    if not peril.excess[cells].any():
        return np.zeros((1, ages))
    curve = priors.development(ages, lean=0.3, slow=0.2, size=1.5, steps=False)
    curves = {"development": curve} if history.tracked else {}
    if history.tracked < 1:
        curves["unseen"] = priors.development(ages, lean=0.3, slow=0.2, size=1.5 * (1 - history.tracked), steps=False)
    observed = _Observed(
        peril.excess[cells],
        peril.amounts[cells, None] * _shares(peril, counts, cells),
        peril.excess_dispersion / peril.deflator[cells],
        peril.excess_links if history.tracked else Links(),
    )
    level = {"level": SpikeSlabTerm(np.ones((FUTURE + history.months, 1)), 3.0)}
    posterior = _sampled(level, curves, observed, np.zeros(history.months), LEAST_ROUNDS * 2, seed)[0]
    return np.asarray(sum(posterior.effects[name] @ term.columns.T for name, term in curves.items()))


def _series(
    calendar: Calendar,
    terms: dict[str, SpikeSlabTerm],
    curves: dict[str, SpikeSlabTerm],
    observed: _Observed,
    usual_trend: float,
    known: Floats | None,
    rounds: int,
    seed: tuple[int, int],
) -> tuple[SeriesDraws, Posterior]:
    months = calendar.history.months
    if known is not None:
        curves, observed = {}, replace(observed, links=Links())
    elif change := observed.links.change:
        curves = curves | {"changed": priors.changed_development(months + OLDER, change)}
    fixed = np.zeros(months + OLDER) if known is None else known
    offset = usual_trend * calendar.years
    posterior, usual = _sampled(terms, curves, observed, offset[FUTURE:] + fixed[:months], rounds, seed)

    def part(name: str, chosen: Any = True) -> Floats:
        return np.asarray((posterior.effects[name] * chosen) @ (terms | curves)[name].columns.T)

    # A change of cover counts in full for new policies, though some claims are still on the old terms.
    shifts = part("shifts", posterior.wide["shifts"]) + part("cover")
    reworded = posterior.effects["cover"].sum(1, keepdims=True)
    shifts[:, :FUTURE] = reworded
    smooth = usual + offset + part("level") + part("trend") + part("bends") + part("shifts", ~posterior.wide["shifts"])
    # A lull is part of an ordinary year, as scatter is. Only what is loaded for, or will not recur, is taken out.
    events = part("events", posterior.wide["events"])[:, FUTURE:]
    lulls, weights = events * ((events > priors.ONE_OFF) & (events < 0)), observed.expected.sum(0)
    scatter = posterior.scales["events"] ** 2 * (1 if calendar.by_year else 1 / calendar.blocks.sum(0)[0])
    # The level is a mean of logarithms, and so falls short of the mean cost by less, the fewer periods it is taken
    # from.
    by_block = weights @ calendar.blocks[FUTURE:] / weights.sum()
    smooth += (scatter / 2 * (1 - by_block @ by_block) + np.log(np.exp(lulls) @ weights / weights.sum()))[:, None]
    series = SeriesDraws(
        smooth=smooth + reworded,
        season=part("season"),
        shifts=shifts - reworded,
        events=events - lulls,
        luck=part("events", ~posterior.wide["events"])[:, FUTURE:] @ weights / weights.sum(),
        known=sum((part(name) for name in curves), np.tile(fixed, (len(smooth), 1))),
        trend=usual_trend + posterior.effects["trend"][:, 0],
        drift=posterior.scales["shifts"],
        scatter=posterior.scales["events"] * (12**0.5 if calendar.by_year else 1),
        r_hat=np.full(len(smooth), posterior.r_hat),
    )
    return series, posterior


def _sampled(
    terms: dict[str, SpikeSlabTerm],
    curves: dict[str, SpikeSlabTerm],
    observed: _Observed,
    offset: Floats,
    rounds: int,
    seed: Any,
) -> tuple[Posterior, float]:
    """Return one series' posterior, and the logarithm of the plain average, from which its level is measured."""
    months, links = len(offset), observed.links
    every = {name: replace(term, columns=term.columns[FUTURE:]) for name, term in terms.items()}
    every |= {name: replace(term, columns=term.columns[:months]) for name, term in curves.items()}
    design = np.hstack([term.columns for term in every.values()])
    # A link measures the change in the development curve between two ages, and nothing else.
    before, after = links.before.astype(int), links.after.astype(int)
    link_design = np.hstack(
        [(name == "development") * (term.columns[after] - term.columns[before]) for name, term in every.items()]
    )
    link_information = link_design.T / links.variance @ link_design
    link_score = link_design.T @ (links.growth / links.variance)
    start = observed.expected * np.exp(offset)
    usual = float(np.log(observed.actual.sum() / start.sum()))

    def likelihood(effects: Floats) -> Normal:
        by_month = start * np.exp(usual + design @ effects)
        fitted = by_month.sum(1)
        slopes = by_month / fitted[:, None] @ design
        weighted = slopes.T * (fitted / observed.dispersion)
        working_response = slopes @ effects + observed.actual / fitted - 1
        return weighted @ slopes + link_information, weighted @ working_response + link_score

    # What the chains must agree on: the level a year on, and otherwise the excess's.
    watched = np.concatenate(
        [terms[name].columns[0] if name in terms else np.zeros(term.columns.shape[1]) for name, term in every.items()]
    )
    posterior = sample(every, likelihood, watched, rounds, seed)
    drawn, modes = np.hstack(list(posterior.effects.values())) @ design.T, posterior.modes @ design.T
    level = posterior.effects["level"] - _overshoot(observed, start, drawn, modes)[:, None]
    return replace(posterior, effects=posterior.effects | {"level": level}), usual


def _overshoot(observed: _Observed, start: Floats, drawn: Floats, modes: Floats) -> Floats:
    """Return how far each draw's fitted total exceeds the linearised one that was matched to the data, in logarithms.

    It is nil where each cell is one month. A cell of many cannot show its seasons, which would otherwise add to cost.
    """
    at_mode = np.exp(modes)
    fitted, mean_move = at_mode @ start.T, (at_mode * (drawn - modes)) @ start.T
    gaps = np.log(np.exp(drawn) @ start.T / fitted) - mean_move / fitted
    return np.asarray(np.average(gaps, axis=1, weights=observed.actual / observed.dispersion))


def _borrowing(fits: list[PerilFit], usual: tuple[float, float]) -> list[PerilFit]:
    """Reweight each peril's draws for what the others say of trends. One that is plainly different keeps its own."""
    random = np.random.default_rng(0)
    counts = _coupled([fit.counts for fit in fits], usual[0], priors.FREQUENCY_TREND, random)
    severity = _coupled([fit.severity for fit in fits], usual[1], priors.SEVERITY_TREND, random)
    return [
        PerilFit(pair[0], pair[1], fit.excess_known[random.integers(len(fit.excess_known), size=DRAWS)], fit.kept)
        for fit, *pair in zip(fits, counts, severity, strict=True)
    ]


def _coupled(
    each: list[SeriesDraws], usual: float, spreads: tuple[float, float], random: np.random.Generator
) -> list[SeriesDraws]:
    """Resample each peril's draws, by a grid over the book's common trend, given which the perils are independent."""
    common, weights = np.linspace(-3, 3, 25)[:, None], []
    for series in each:
        score = (series.trend - usual) / priors.trend_spread(spreads)
        log_ratio = (score**2 - (score - ALIKE**0.5 * common) ** 2 / (1 - ALIKE) - np.log(1 - ALIKE)) / 2
        weights.append(1 - SHARED + SHARED * np.exp(log_ratio))
    # Perils also share their good and bad years, so several say less of the common trend than their number implies.
    evidence = np.prod([peril_weights.mean(1) for peril_weights in weights], axis=0) ** (len(each) ** -0.5)
    chance = np.exp(-(common[:, 0] ** 2) / 2) * evidence
    numbers = np.diff(np.round(DRAWS * np.append(0, chance.cumsum()) / chance.sum())).astype(int)
    order = random.permutation(DRAWS)
    resampled = []
    for series, peril_weights in zip(each, weights, strict=True):
        places = [_drawn(row, number, random) for row, number in zip(peril_weights, numbers, strict=True)]
        resampled.append(series[np.concatenate(places)[order]])
    return resampled


def _drawn(weights: Floats, number: int, random: np.random.Generator) -> np.ndarray:
    """Return `number` places by systematic resampling, in a random order."""
    points = (np.arange(number) + random.random()) / max(number, 1)
    return random.permutation(np.searchsorted(weights.cumsum() / weights.sum(), points).clip(max=len(weights) - 1))
