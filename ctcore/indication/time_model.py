"""From a history and a person's judgements to a basis, with the cost that it indicates and the causes of its range."""

from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import numpy as np
from cachetools import LRUCache, cachedmethod
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.indication import rate_level
from ctcore.indication.basis import Basis, LogRange, PerilBasis, Source, Steps
from ctcore.indication.history import History
from ctcore.indication.judgements import Judgements
from ctcore.indication.large_losses import capping
from ctcore.indication.outlook import Cause, Estimate, Outlook, PerilOutlook
from ctcore.indication.rate_level import RateLevel
from ctcore.indication.trend import overrides
from ctcore.indication.trend.fitting import DRAWS, PerilFit, fit
from ctcore.indication.trend.priors import FUTURE, Calendar
from ctcore.indication.trend.projecting import PerilProjection, RatePeriod, draws_within
from ctcore.indication.trend.shifts_and_events import shifts_and_events
from ctcore.portfolio.periods import DAYS_A_YEAR

NOTABLE_CHANGE = 0.03  # in development, for the paper to name it. Any change widens the range.
LEAST_YEARS = 3  # from which an event stands out, where only whole years can be seen
_CACHING = Lock()


@dataclass(frozen=True)
class TimeModel:
    """A history with what has been fitted to it, so that most judgements need no new fit."""

    history: History
    _fits: LRUCache[object, list[PerilFit]] = field(default_factory=lambda: LRUCache(1))

    @cachedmethod(
        lambda self: self._fits,
        key=lambda _, judgements: (*judgements.leave_out, judgements.lasting_shifts),
        lock=lambda _: _CACHING,
    )
    def fits(self, judgements: Judgements) -> list[PerilFit]:
        """Fit each peril with the periods and shifts that the judgements allow, and nothing else set."""
        kept = overrides.kept_cells(self.history, judgements.leave_out)
        fits: list[PerilFit] = fit(self.history, kept, with_shifts=judgements.lasting_shifts == "estimate")
        return fits

    @cached_property
    def rate_level(self) -> RateLevel | None:
        if premium := self.history.rerated_premium:
            return RateLevel(Steps(), "rerated", premium, np.zeros(1))
        return rate_level.estimated(self.history.premium) if self.history.premium else None

    @threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
    def project(self, basis: Basis, judgements: Judgements) -> Basis:
        """Return a basis with the cap and the perils of `basis`, and all that depends on time estimated afresh."""
        history = self.history
        overrides.check(history, judgements)
        period, free = RatePeriod.of(history, judgements), self.fits(judgements)
        fits = overrides.with_judgements(history, free, judgements, period.mean_years)
        projections = [
            PerilProjection(history, peril, peril_fit, period, judgements.of_peril("event_loading", peril.name), k)
            for k, (peril, peril_fit) in enumerate(zip(history.perils, fits, strict=True))
        ]
        level = rate_level.as_set(history, judgements) or self.rate_level
        costs = _CostDraws(projections, judgements, level, basis.has_counts)
        perils = [costs.peril_basis(k, peril) for k, peril in enumerate(basis.perils)]
        outlook = costs.outlook(free, self.rate_level)
        trend = np.log1p([[each.frequency_trend.value, each.severity_trend.value] for each in outlook.perils]).sum(1)
        sources = _sources(history, judgements, outlook) | {"on_level": level.source if level else "none"}
        update = {
            "perils": perils,
            "sources": basis.sources | sources,
            "doubt": _beyond_chance(outlook.cost, float(np.linalg.norm(costs.shares * costs.chance))),
            "as_at": history.as_at,
            "rates_from": period.start,
            "term": period.term,
            "loss_date": float(history.edges[0] + period.mean_years * DAYS_A_YEAR),
            "has_booking_dates": history.has_booking_dates,
            "outlook": outlook,
            "trend": round(float(np.expm1(costs.shares @ trend)), 12),
            "trend_factors": judgements.trend_factors,
        }
        if level:
            update |= {"on_level": level.factors, "on_level_error": float(level.errors.std())}
        return basis.model_copy(update=update)


def _sources(history: History, judgements: Judgements, outlook: Outlook) -> dict[str, Source]:
    trends = [trend for peril in outlook.perils for trend in (peril.frequency_trend, peril.severity_trend)]
    trend: Source = "estimated"
    if all(each.is_set or each.is_assumed for each in trends):
        trend = "set" if all(each.is_set for each in trends) else "assumed"
    return {
        "loading": "estimated" if judgements.loading is None else "set",
        "development": "set" if judgements.development else "estimated" if history.shows_development else "assumed",
        "trend": trend,
        "events": "estimated" if _can_show_events(history) else "assumed",
    }


def _can_show_trends(history: History) -> bool:
    """Return whether any time of year is seen twice. Within one year, a trend cannot be told from the seasons."""
    return history.months > 12


def _can_show_events(history: History) -> bool:
    return not Calendar(history).by_year or len(np.unique(history.blocks)) >= LEAST_YEARS


def estimate(draws: Floats, value: float, *, is_set: bool = False, is_assumed: bool = False) -> Estimate:
    """Return a value with the 95% range of some draws, widened if need be to hold it."""
    low, high = np.quantile(draws, [0.025, 0.975])
    is_assumed = is_assumed and not is_set
    return Estimate(value=value, low=min(low, value), high=max(high, value), is_set=is_set, is_assumed=is_assumed)


def _yearly(logs: Floats, *, is_assumed: bool = False) -> Estimate:
    value = round(float(np.expm1(logs.mean())), 12)
    return estimate(np.expm1(logs), value, is_set=bool(np.ptp(logs) == 0), is_assumed=is_assumed)


def _beyond_chance(cost: Estimate, chance: float) -> LogRange:
    """Return a cost's range less the chance in capped cost, which a price's own interval has already."""
    below, above = np.sqrt(
        (np.log([cost.value / cost.low, cost.high / cost.value]) ** 2 - (Z95 * chance) ** 2).clip(min=0)
    )
    return LogRange(below=below, above=above)


@dataclass(frozen=True)
class _CostDraws:
    """The draws of each part of the rate period's cost, with a row for each peril and a column for each draw."""

    projections: list[PerilProjection]
    judgements: Judgements
    level: RateLevel | None
    has_counts: bool

    @cached_property
    def capped(self) -> Floats:
        return np.array([projection.peril.renewing * np.exp(projection.log_cost) for projection in self.projections])

    @cached_property
    def events(self) -> Floats:
        return 1 + np.array([projection.event_loading for projection in self.projections])

    @cached_property
    def excess(self) -> Floats:
        drawn = np.array([projection.excess for projection in self.projections])
        if self.judgements.loading is None:
            return drawn
        capped = _central(self.capped) * _central(self.events)
        shares = capping.shared_out(self.judgements.loading, np.median(drawn, axis=1), capped)
        return np.repeat(shares[:, None], DRAWS, axis=1)

    @cached_property
    def loadings(self) -> Floats:
        rest = np.array(
            [[1 + projection.peril.credits + projection.peril.uncovered] for projection in self.projections]
        )
        loadings = rest + self.excess * [[projection.peril.renewing_excess] for projection in self.projections]
        if (worthless := np.flatnonzero(loadings.min(1) <= 0)).size:
            raise capping.outweighed(self.projections[worthless[0]].peril.name)
        return np.asarray(loadings)

    @cached_property
    def values(self) -> Floats:
        """Each peril's cost: the product of its parts' central values, so that the steps to it tie out."""
        return np.asarray(_central(self.capped) * _central(self.events) * np.median(self.loadings, axis=1))

    @property
    def shares(self) -> Floats:
        return np.asarray(self.values / self.values.sum())

    @cached_property
    def chance(self) -> Floats:
        """The standard deviation of the logarithm of each peril's capped cost."""
        return np.array([projection.peril.chance(projection.fit.kept) for projection in self.projections])

    def _large_losses(self, log_range: LogRange) -> Floats:
        return draws_within(log_range if self.judgements.loading is None else LogRange(), np.random.default_rng(1))

    def of_peril(self, k: int) -> Estimate:
        """Return one peril's cost, with its range."""
        large = self._large_losses(self.projections[k].peril.large_loss_range)
        draws = (self.capped * self.events * self.loadings)[k] * np.exp(large)
        return estimate(draws, self.values[k])

    def peril_basis(self, k: int, peril: PerilBasis) -> PerilBasis:
        """Return a peril with its development, timing and loading."""
        projection = self.projections[k]
        counts, amounts = projection.development()
        update = {
            "count_development": counts,
            "amount_development": amounts,
            "timing": projection.timing(float(self.values[k])),
            "excess": float(np.median(self.excess[k])),
            "credits": projection.peril.credits,
            "uncovered": projection.peril.uncovered,
            "doubt": _beyond_chance(self.of_peril(k), self.chance[k]),
        }
        return peril.model_copy(update=update)

    def outlook(self, free: list[PerilFit], measured: RateLevel | None) -> Outlook:
        """Return the outlook. `free` and `measured` are what the data shows, whatever was set."""
        large = self._large_losses(self.projections[0].history.large_loss_range)
        cost, value = (self.capped * self.events * self.loadings).sum(0) * np.exp(large), float(self.values.sum())
        rates = (
            np.resize(self.level.errors, DRAWS)[np.random.default_rng(2).permutation(DRAWS)] if self.level else 0 * cost
        )
        answer = np.log(cost) - rates
        reach = float(np.ptp(np.quantile(answer, [0.025, 0.975])) / 2)
        causes = self._causes() | {"large_losses": large[None], "rate_level": rates[None]}
        premium = self.level.premium if self.level else None
        return Outlook(
            cost=estimate(cost, value),
            premium=estimate(premium * np.exp(rates), premium) if premium else None,
            measured_premium=measured and estimate(measured.premium * np.exp(measured.errors), measured.premium),
            loss_ratio=estimate(np.exp(answer) / premium, value / premium) if premium else None,
            perils=[self._peril_outlook(k, peril_fit) for k, peril_fit in enumerate(free)],
            changed_development=[] if self.judgements.development else _changed(self.projections[0].history),
            contradicted_development=_contradicted(self.projections[0].history, free, self.judgements.development),
            reach=reach,
            reach_without={cause: reach * _unexplained(answer, draws) for cause, draws in causes.items()},
            r_hat=max(
                float(series.r_hat[0])
                for projection in self.projections
                for series in (projection.fit.counts, projection.fit.severity)
            ),
        )

    def _peril_outlook(self, k: int, free: PerilFit) -> PerilOutlook:
        projection = self.projections[k]
        counts, severity = projection.fit.counts, projection.fit.severity
        tail = -(counts.known + severity.known)[:, overrides.oldest_age(projection.peril, projection.fit)]
        findings = shifts_and_events(projection.history, projection.fit)
        if not self.has_counts:
            findings = [finding.model_copy(update={"measure": "cost"}) for finding in findings]
        history, judgements = projection.history, self.judgements
        is_in_cost = not self.has_counts or judgements.trend is not None or bool(judgements.trend_factors)
        is_assumed = not _can_show_trends(history)
        return PerilOutlook(
            cost=self.of_peril(k),
            frequency_trend=_yearly(counts.trend, is_assumed=is_assumed),
            severity_trend=_yearly(severity.trend, is_assumed=is_assumed),
            cost_trend=_yearly(counts.trend + severity.trend, is_assumed=is_assumed) if is_in_cost else None,
            measured_trends=[
                _yearly(logs)
                for logs in (free.counts.trend, free.severity.trend, free.counts.trend + free.severity.trend)
            ],
            tail=estimate(
                np.exp(tail),
                float(np.exp(tail.mean())),
                is_set=bool(np.ptp(tail) < 1e-9),
                is_assumed=not history.shows_development,
            ),
            event_loading=estimate(
                projection.event_loading,
                float(_central(self.events)[k] - 1),
                is_set=projection.set_event_loading is not None,
                is_assumed=not _can_show_events(history),
            ),
            findings=findings,
        )

    def _causes(self) -> dict[Cause, Floats]:
        """Return the draws that setting each judgement would fix, weighted over the perils by their cost."""
        parts = [_parts(projection) for projection in self.projections]
        if not self.has_counts:
            for by_cause in parts:
                by_cause["cost_trend"] = by_cause.pop("frequency_trend") + by_cause.pop("severity_trend")
        return {cause: np.tensordot(self.shares, [by_cause[cause] for by_cause in parts], 1) for cause in parts[0]}


def _changed(history: History) -> list[int]:
    changes = [max(peril.count_links.change, peril.severity_links.change) for peril in history.perils]
    return [k for k, change in enumerate(changes) if change > NOTABLE_CHANGE]


def _contradicted(history: History, free: list[PerilFit], factors: dict[int, float]) -> dict[int, Estimate]:
    """Return the data's own factor for each year of loss whose set one lies outside its range."""
    if not factors:
        return {}
    contradicted = {}
    for year, draws in overrides.factors_by_year(history, free).items():
        measured = estimate(draws, float(np.median(draws)))
        if not 0.98 * measured.low <= factors.get(year, 1.0) <= 1.02 * measured.high:
            contradicted[year] = measured
    return contradicted


def _parts(projection: PerilProjection) -> dict[Cause, Floats]:
    counts, severity, months = projection.fit.counts, projection.fit.severity, projection.history.months
    weights = projection.peril.exposure[projection.fit.kept].sum(0)
    weights, known = weights / weights.sum(), (counts.known + severity.known)[:, :months]
    latest = weights * (np.arange(months) < 12)
    ahead = projection.period.mean_years - 1 / 24
    trends = [
        series.smooth[:, FUTURE - 1] + series.trend * ahead + drift - series.smooth[:, FUTURE:] @ weights
        for series, drift in zip((counts, severity), projection.drifts, strict=True)
    ]
    return {
        "development": np.array([logsumexp(known, 1, weights), known @ latest, np.log1p(projection.excess)]),
        "frequency_trend": trends[0][None],
        "severity_trend": trends[1][None],
        "shifts": ((counts.shifts + severity.shifts)[:, FUTURE:] @ weights)[None],
        "events": np.log1p(projection.event_loading)[None],
        "scatter": (counts.luck + severity.luck)[None],
    }


def _central(draws: Floats) -> Floats:
    return np.asarray(np.exp(np.log(draws).mean(1)))


def _unexplained(answer: Floats, draws: Floats) -> float:
    """Return the share of the answer's standard deviation that knowing some other draws would leave."""
    design = np.vstack([np.ones(len(answer)), draws[draws.std(1) > 1e-7]]).T
    return min(float((answer - design @ np.linalg.lstsq(design, answer)[0]).std() / answer.std()), 1.0)
