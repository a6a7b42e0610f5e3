"""Turns a column of written, earned or annual money into a rate for one of the file's units of exposure."""

import numpy as np

from ctcore.portfolio.build.cover.cancellations import ROUNDING
from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.build.cover.exposure import DAY, years_on_cover
from ctcore.portfolio.build.ledger import Netting
from ctcore.portfolio.build.money.adjustments import whole_premiums
from ctcore.portfolio.build.money.tracing import trace_premium, trace_rate
from ctcore.portfolio.mapping import PremiumBasis
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.reasons import ADJUSTED, CANCELLED, IMMATURE, OFF_COVER, UNEARNED
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.summary import MoneyFlow

BASES: dict[PremiumBasis, str] = {
    "written": "for the row's whole cover",
    "earned": "for the part of the cover that has run",
    "annual": "for a year of cover",
}


class PremiumEarner:
    """The time on cover that each row's money pays for. Its arrays have a place for every row of the file."""

    def __init__(self, covered: CoveredRows, schema: Schema) -> None:
        ledger, whole = covered.ledger, covered.written
        self.ledger = ledger
        self.exposure = whole.years.fillna(0).to_numpy(float)
        self.vehicles = np.ones(len(self.exposure))
        if schema.cover.vehicles:
            self.vehicles = ledger.policies.numbers(schema.cover.vehicles).abs().replace(0, 1).fillna(1).to_numpy(float)
        self.written = np.abs(self.exposure)
        self._volume_a_year: np.ndarray | None = None
        may_be_earned = schema.cover.is_time_on_cover and not schema.cover.from_dates
        if schema.cover.is_volume:
            a_year = (whole.years.abs() / years_on_cover(whole, schema)).fillna(whole.years.abs())
            self._volume_a_year = a_year.where(a_year > 0, 1.0).to_numpy(float)
        elif may_be_earned and whole.start is not None and whole.stop is not None:
            # A column of exposure may hold only the earned part of the dates. A few days are its rounding.
            dated = ((whole.stop - whole.start) / DAY / DAYS_A_YEAR).to_numpy(float) * self.vehicles
            self.written = np.where(dated > self.written + ROUNDING * self.vehicles, dated, self.written)
        self.netted = np.zeros(len(self.exposure), dtype=bool)
        for event in ledger.history:
            if isinstance(event, Netting):
                self.netted[event.rows[event.before != event.after]] = True
        self._covered, self._is_net = covered, schema.premium.is_net_of_refunds
        self._share_run = np.ones(len(self.exposure))
        if covered.cancellations:
            self._share_run = covered.cancellations.share_run.to_numpy(float)
        # Rows whose money follows rules of its own, and so says nothing of how the column is kept.
        self.altered = self.netted | (self._share_run < 1)
        for links in covered.additional_premiums:
            self.altered[links[["earlier", "later"]].to_numpy().ravel()] = True

    def years(self, values: np.ndarray) -> dict[PremiumBasis, np.ndarray]:
        """Return the exposure that each row's money pays for, under each reading."""
        earned = np.where(self.netted, np.abs(self.exposure), self.ledger.exposure + self.ledger.years_cut(IMMATURE))
        return {"written": self.written, "earned": earned, "annual": self._a_year(values)}

    def rates(self, values: np.ndarray, basis: PremiumBasis, total: np.ndarray) -> tuple[np.ndarray, MoneyFlow]:
        """Return the used rows' rates of money, and where the rest went. `values` may be part of `total`."""
        used, raw = self.ledger.used, float(np.nansum(values))
        values, twice = whole_premiums(values, self._covered, basis)
        if basis == "annual":
            rates = np.nan_to_num(values) / self._a_year(total)
            left, taken = rates * self.ledger.exposure, trace_rate(self.ledger, rates)
            if pooling.anywhere("written twice", twice):
                twice = sum(money for reason, money in taken.items() if reason.startswith(ADJUSTED))
        else:
            spent: tuple[str, ...] = (ADJUSTED, UNEARNED) if basis == "earned" else ()
            if self._is_net:
                spent += (CANCELLED,)
            left, taken = trace_premium(self.ledger, values * self._share_on_cover(basis), spent=spent)
        raw, kept, twice, taken = pooling.total("money", (raw, left[used].sum(), twice, taken))
        taken = dict(taken)
        # What an adjustment's row carries on has not left.
        for reason in (reason for cause in (ADJUSTED, CANCELLED) for reason in taken if reason.startswith(cause)):
            carried_on = min(max(twice, 0), max(taken[reason], 0))
            taken[reason], twice = taken[reason] - carried_on, twice - carried_on
        taken[OFF_COVER] = raw - kept - sum(taken.values())
        return left[used].round(9) / self.ledger.exposure[used], MoneyFlow(raw, taken, kept)

    def _share_on_cover(self, basis: PremiumBasis) -> np.ndarray:
        """Return the share of each row's money that is for its exposure, which may be less than its dates."""
        exposure, paid_for = np.abs(self.exposure), self.written
        if self._is_net:
            exposure, paid_for = exposure - self.ledger.years_cut(CANCELLED), paid_for * self._share_run
        share = np.divide(exposure, paid_for, np.ones(len(exposure)), where=paid_for > 0)
        if self._is_net:
            share[(self._share_run < 1) & np.isclose(exposure, paid_for, atol=ROUNDING)] = 1
        return np.ones(len(exposure)) if basis == "earned" else share

    def _a_year(self, values: np.ndarray) -> np.ndarray:
        """Return the exposure that annual money pays for: all the row's vehicles, unless it ignores their number."""
        if self._volume_a_year is not None:
            return self._volume_a_year
        rows = self.ledger.used & (values > 0)
        slope, error = regression_slope(np.log(self.vehicles[rows]), np.log(values[rows]))
        return np.ones(len(values)) if slope + 2 * error < 0.5 else self.vehicles


def regression_slope(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the slope of y on x, and its standard error."""
    # Not `x @ y`, which would wake a thread for each core, in every partition's thread.
    moments = np.array([len(x), x.sum(), y.sum(), (x * x).sum(), (x * y).sum(), (y * y).sum()])
    rows, sum_x, sum_y, xx, xy, yy = pooling.total("moments", moments)
    if rows < 3 or (xx := xx - sum_x**2 / rows) < 0.01**2 * rows:
        return 0.0, np.inf
    xy, yy = xy - sum_x * sum_y / rows, yy - sum_y**2 / rows
    slope = xy / xx
    return float(slope), float(np.sqrt(max(yy - slope * xy, 0) / (rows - 2) / xx))
