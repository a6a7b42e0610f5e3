"""Sums what like policies were charged, by the period in which their terms began."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication.history import PremiumHistory
from ctcore.indication.mix import Factors, Mix, fit_mix
from ctcore.partitioned import Partitioned
from ctcore.portfolio import periods
from ctcore.portfolio.columns import EXPOSURE, INCEPTION, ON_LEVEL, PREMIUM, RENEWING, START
from ctcore.portfolio.periods import days

WEEKLY = 60  # weeks in which rates are followed by the week


def terms_began(rows: pd.DataFrame, end: float) -> Floats:
    """Return when each row's term began or, if it gives only its year, when that did."""
    return np.asarray(np.minimum(days(rows[INCEPTION if INCEPTION in rows else START]), periods.spans(rows, end)[0]))


@dataclass(frozen=True)
class _PaidRows:
    """The rows that were charged anything."""

    rows: pd.DataFrame
    began: Floats

    @classmethod
    def of(cls, end: float, rows: pd.DataFrame) -> "_PaidRows":
        paid = (rows[PREMIUM] > 0).to_numpy()
        return cls(rows[paid], terms_began(rows, end)[paid])

    def extent(self) -> tuple[float, float, "pd.Series"]:
        """Return the first and last days on which terms began, and the latest year's premium by that day."""
        premium, renewing = self.rows[PREMIUM].to_numpy(float), self.rows[RENEWING].to_numpy(float)
        day, place = np.unique(self.began[renewing > 0], return_inverse=True)
        by_day = pd.Series(np.bincount(place, (renewing * premium)[renewing > 0]), day, float)
        return self.began.min(initial=np.inf), self.began.max(initial=-np.inf), by_day


@dataclass(frozen=True)
class _Departures:
    """How far each of some rows' premiums lies from the usual one for its factors."""

    began: Floats
    period: np.ndarray
    logs: Floats
    weight: Floats

    @classmethod
    def of(cls, mix: Mix, latest: float, ends: Floats, paid: _PaidRows) -> "_Departures":
        usual, period = mix.relativities(paid.rows), np.searchsorted(ends, (latest - paid.began) // 7, side="right")
        logs = np.log(paid.rows[PREMIUM].to_numpy(float) / usual)
        return cls(paid.began, period, logs, usual * paid.rows[EXPOSURE].to_numpy())

    def by_period(self, size: int, heaviest: float) -> Floats:
        """Return each period's rows, weights, weighted logarithms and squared weights, and then its first day."""
        weight, starts = self.weight.clip(max=heaviest), np.full(size, np.inf)
        np.minimum.at(starts, self.period, self.began)
        sums = [np.bincount(self.period, values, size) for values in (None, weight, weight * self.logs, weight**2)]
        return np.array([*sums, starts])

    def scatter(self, level: Floats, heaviest: float) -> tuple[float, float]:
        squares = self.weight.clip(max=heaviest) ** 2
        return ((self.logs - level[self.period]) ** 2 * squares).sum(), squares.sum()


def premium_history(book: Partitioned[pd.DataFrame], end: float, factors: Factors) -> PremiumHistory | None:
    """Return what like policies were charged over time. `end` is the day after the data.

    The first partition says what is usual for a policy's factors, and every row is then set against that.
    """
    if PREMIUM not in (columns := book.head().columns) or ON_LEVEL in columns:
        return None
    paid = book.then(partial(_PaidRows.of, end))
    earliest, latest, by_day = zip(*paid.each(_PaidRows.extent), strict=True)
    renewing, last = pd.concat(by_day).groupby(level=0).sum(), max(latest)
    if not renewing.sum() > 0:
        return None
    sample, weeks = paid.head(), (last - min(earliest)) // 7
    ends = np.concatenate([np.arange(WEEKLY), np.arange(WEEKLY, 5 * WEEKLY, 4), np.arange(5 * WEEKLY, weeks, 26)])
    premium, period = sample.rows[PREMIUM].to_numpy(float), ((last - sample.began) // 7 // 9).astype(int)
    mix = fit_mix(sample.rows, premium, np.ones(len(premium)), period, factors, amounts=True)

    with paid.then(partial(_Departures.of, mix, last, ends)).cached() as departures:
        # Rows count by their money, but not so far that a few large ones decide.
        heaviest = np.quantile(departures.head().weight, 0.99) if len(premium) else np.inf
        sums = np.array(list(departures.each(partial(_Departures.by_period, size=len(ends) + 1, heaviest=heaviest))))
        (rows, totals, logs, squares), starts = sums[:, :-1].sum(0), sums[:, -1].min(0)
        level = np.divide(logs, totals, out=np.zeros(len(rows)), where=rows > 0)
        scatter, weight = departures.sum(partial(_Departures.scatter, level=level, heaviest=heaviest))
    level, totals, squares, starts = (values[rows > 0] for values in (level, totals, squares, starts))
    spread = scatter / weight * rows.sum() / max(rows.sum() - len(level), 1)
    return PremiumHistory(
        starts=starts,
        level=level - np.average(level, weights=totals),
        variance=spread * squares / totals**2 + 1e-9,
        renewing_days=renewing.index.to_numpy(),
        renewing=renewing.to_numpy(),
    )
