"""Turns a column of written, earned or annual money into a rate for one of the file's units of exposure."""

import numpy as np

from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.build.cover.exposure import DAY, years_on_cover
from ctcore.portfolio.build.ledger import Netting
from ctcore.portfolio.build.money.tracing import trace_premium, trace_rate
from ctcore.portfolio.mapping import PremiumBasis
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.reasons import IMMATURE, OFF_COVER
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
            self.written = np.where(dated > self.written + 0.011 * self.vehicles, dated, self.written)
        self.netted = np.zeros(len(self.exposure), dtype=bool)
        for event in ledger.history:
            if isinstance(event, Netting):
                self.netted[event.rows[event.before != event.after]] = True

    def years(self, values: np.ndarray) -> dict[PremiumBasis, np.ndarray]:
        """Return the exposure that each row's money pays for, under each reading."""
        earned = np.where(self.netted, np.abs(self.exposure), self.ledger.exposure + self.ledger.years_cut(IMMATURE))
        return {"written": self.written, "earned": earned, "annual": self._a_year(values)}

    def rates(self, values: np.ndarray, basis: PremiumBasis, total: np.ndarray) -> tuple[np.ndarray, MoneyFlow]:
        """Return the used rows' rates of money, and where the rest went. `values` may be part of `total`."""
        used, raw = self.ledger.used, float(np.nansum(values))
        if basis == "annual":
            rates = np.nan_to_num(values) / self._a_year(total)
            left, taken = rates * self.ledger.exposure, trace_rate(self.ledger, rates)
        else:
            on_cover = np.divide(np.abs(self.exposure), self.written, np.ones(len(values)), where=self.written > 0)
            earned = basis == "earned"
            left, taken = trace_premium(self.ledger, values if earned else values * on_cover, earned=earned)
        kept = left[used].sum()
        taken[OFF_COVER] = raw - kept - sum(taken.values())
        return left[used].round(9) / self.ledger.exposure[used], MoneyFlow(raw, taken, kept)

    def _a_year(self, values: np.ndarray) -> np.ndarray:
        """Return the exposure that annual money pays for: all the row's vehicles, unless it ignores their number."""
        if self._volume_a_year is not None:
            return self._volume_a_year
        rows = self.ledger.used & (values > 0)
        slope, error = regression_slope(np.log(self.vehicles[rows]), np.log(values[rows]))
        return np.ones(len(values)) if slope + 2 * error < 0.5 else self.vehicles


def regression_slope(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the slope of y on x, and its standard error."""
    if len(x) < 3 or x.std() < 0.01:
        return 0.0, np.inf
    x, y = x - x.mean(), y - y.mean()
    slope = x @ y / (x @ x)
    return float(slope), float(np.sqrt(np.sum((y - slope * x) ** 2) / (len(x) - 2) / (x @ x)))
