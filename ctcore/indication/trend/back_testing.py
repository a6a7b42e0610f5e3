"""What the same method would have said, a year earlier, of the latest twelve months' losses."""

import numpy as np

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.history import History, PerilHistory
from ctcore.indication.judgements import Judgements
from ctcore.indication.outlook import BackTest
from ctcore.indication.time_model import TimeModel, estimate
from ctcore.indication.trend.fitting import DRAWS, PerilFit, fit
from ctcore.indication.trend.overrides import kept_cells
from ctcore.indication.trend.priors import FUTURE

YEAR, LEAST_MONTHS = 12, 23
EFFORT = 0.4  # of a full fit's rounds


def back_test(model: TimeModel, earlier: History | None, judgements: Judgements) -> list[BackTest]:
    """Compare the forecast of a year earlier with the outcome, for all perils and then for each.

    `earlier` is the history as it stood then. Without it, the earlier losses have today's amounts.
    """
    history, now = model.history, model.fits(judgements)
    if history.months < LEAST_MONTHS or not all(peril_fit.kept[:YEAR].any() for peril_fit in now):
        return []
    older = [peril_fit.kept & (np.arange(len(peril_fit.kept)) >= YEAR) for peril_fit in now]
    if not all(peril.amounts[cells].any() for peril, cells in zip(history.perils, older, strict=True)):
        return []
    try:
        then = (
            fit(earlier, kept_cells(earlier, judgements.leave_out), effort=EFFORT)
            if earlier
            else fit(history, older, effort=EFFORT)
        )
    except InputError:  # a peril had no claims by then
        return []
    random, forecasts, outcomes, chances = np.random.default_rng(0), [], [], []
    for peril, before, peril_fit in zip(history.perils, then, now, strict=True):
        cells = peril_fit.kept & (np.arange(len(peril_fit.kept)) < YEAR)
        months, usual = history.months, peril.usual[cells].sum() / max(peril.counts[cells].sum(), 1) or 1.0
        course = before.counts.past + before.severity.past
        if earlier:
            ahead = sum(series.smooth + series.season for series in (before.counts, before.severity))
            course = np.hstack([np.asarray(ahead)[:, :FUTURE], course])
        forecasts.append(usual * np.exp(course[:, :months]) @ peril.exposure[cells].sum(0))
        outcomes.append(_developed(peril, peril_fit, cells))
        scatter = sum(
            series.scatter**2 / YEAR + series.drift**2 * YEAR / 3 for series in (before.counts, before.severity)
        )
        chances.append(np.exp(random.standard_normal(DRAWS) * np.sqrt(peril.chance(cells) ** 2 + scatter)))

    def tested(peril: int | None) -> BackTest:
        chosen = range(len(now)) if peril is None else [peril]
        drawn, outcome = sum(forecasts[k] * chances[k] for k in chosen), sum(outcomes[k] for k in chosen)
        central = float(sum(np.median(forecasts[k]) for k in chosen))
        return BackTest(
            peril=peril,
            forecast=estimate(np.asarray(drawn), central),
            now=estimate(np.asarray(outcome), float(np.median(outcome))),
        )

    return [tested(None), *(tested(k) for k in range(len(now)) if len(now) > 1)]


def _developed(peril: PerilHistory, peril_fit: PerilFit, cells: np.ndarray) -> Floats:
    """Return draws of some cells' capped cost at ultimate, with the share known taken over all of them together."""
    months = peril.exposure.shape[1]
    ultimate = np.exp(peril_fit.counts.past + peril_fit.severity.past) * peril.exposure[cells].sum(0)
    known = ultimate * np.exp((peril_fit.counts.known + peril_fit.severity.known)[:, :months])
    return np.asarray(peril.amounts[cells].sum() * ultimate.sum(1) / known.sum(1))
