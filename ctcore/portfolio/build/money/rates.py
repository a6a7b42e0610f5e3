"""Turns a column of written, earned or annual money into a rate for a policy-year."""

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.build.cover.cover import DAY, Cover, from_dates, key_codes
from ctcore.portfolio.build.money.following import follow_premium, follow_rate
from ctcore.portfolio.build.reconciliation import Ledger, Netted
from ctcore.portfolio.mapping import Basis, Mapping
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.reasons import ADJUSTED, IMMATURE, OFF_COVER
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.summary import Flow
from ctcore.wording import counted

ALIKE = 0.005  # readings that move less of the money than this are the same
FEW_ROWS, SMALL_SHARE = 2, 0.01
MEND = "Mend it, or import without it"
BASES: dict[Basis, str] = {
    "written": "for the row's whole cover",
    "earned": "for the part of the cover that has run",
    "annual": "for a year of cover",
}
_HEADED: dict[Basis, str] = {"earned": r"earned|\b[gn]ep\b|acquise", "annual": r"annu[ae]l", "written": r"written|wp\b"}


class Earner:
    """Its arrays have a place for every row of the file. `whole` is their cover before any was cut."""

    def __init__(self, ledger: Ledger, whole: Cover, mapping: Mapping) -> None:
        self.ledger, self.mapping, self.whole = ledger, mapping, whole
        self.exposure = whole.years.fillna(0).to_numpy(float)
        self.vehicles = np.ones(len(self.exposure))
        if mapping.vehicles:
            self.vehicles = ledger.policies.numbers(mapping.vehicles).abs().replace(0, 1).fillna(1).to_numpy(float)
        self.written = np.abs(self.exposure)
        if whole.start is not None and whole.stop is not None and not from_dates(mapping):
            # A column of exposure may hold only the earned part of the dates. A few days are its rounding.
            dated = ((whole.stop - whole.start) / DAY / DAYS_A_YEAR).to_numpy(float) * self.vehicles
            self.written = np.where(dated > self.written + 0.011 * self.vehicles, dated, self.written)
        self.netted = np.zeros(len(self.exposure), dtype=bool)
        for event in ledger.history:
            if isinstance(event, Netted):
                self.netted[event.rows[event.before != event.after]] = True

    def years(self, values: np.ndarray) -> dict[Basis, np.ndarray]:
        """The exposure that each row's money pays for, under each reading."""
        earned = np.where(self.netted, np.abs(self.exposure), self.ledger.exposure + self.ledger.years_cut(IMMATURE))
        return {"written": self.written, "earned": earned, "annual": self._a_year(values)}

    def basis(self, name: str, values: np.ndarray, setting: str) -> Basis | None:
        """From how the money moves with the time on cover. None if other readings give the same as written here."""
        rows = self.ledger.used & ~self.netted & (values > 0)
        years = {basis: span[rows] for basis, span in self.years(values).items()}
        earned = {basis: values[rows] / span * self.ledger.exposure[rows] for basis, span in years.items()}
        rivals = {
            basis: [other for other in years if np.abs(earned[other] - ours).sum() > ALIKE * ours.sum()]
            for basis, ours in earned.items()
        }
        # Under the right reading, the rate owes nothing to the time on which another reading differs from it.
        slopes = {
            basis: {o: _slope(np.log(years[o] / span), np.log(values[rows] / span)) for o in rivals[basis]}
            for basis, span in years.items()
        }
        headed = next((basis for basis, heading in _HEADED.items() if says(name, heading)), None)
        if sure := [b for b in years if all(abs(s) < 0.25 and error < 0.2 for s, error in slopes[b].values())]:
            if headed in sure:
                return headed
            return None if "written" in sure[:-1] else sure[0]
        if headed and all(abs(slope) < 0.25 + 2 * error for slope, error in slopes[headed].values()):
            # A year's written premium is often repeated on each month's row, so that heading needs support.
            unlike_annual = slopes[headed].get("annual", (0, 0))[1] < 0.2
            if headed != "written" or unlike_annual:
                return headed
        raise AmbiguityError(
            f"What time on cover does column {name!r} pay for?",
            setting,
            {basis: f"{basis.capitalize()}: {words}" for basis, words in BASES.items()},
        )

    def rates(self, values: np.ndarray, basis: Basis | None, total: np.ndarray) -> tuple[np.ndarray, Flow]:
        """For the used rows. `values` may be a part of `total`."""
        used, raw = self.ledger.used, float(np.nansum(values))
        if basis == "annual":
            rates = np.nan_to_num(values) / self._a_year(total)
            left, taken = rates * self.ledger.exposure, follow_rate(self.ledger, rates)
        else:
            on_cover = np.divide(np.abs(self.exposure), self.written, np.ones(len(values)), where=self.written > 0)
            earned = basis == "earned"
            left, taken = follow_premium(self.ledger, values if earned else values * on_cover, earned=earned)
        kept = left[used].sum()
        taken[OFF_COVER] = raw - kept - sum(taken.values())
        return left[used].round(9) / self.ledger.exposure[used], Flow(raw, taken, kept)

    def refuse_faults(self, name: str, values: np.ndarray, basis: Basis | None, rates: np.ndarray) -> int:
        """Stops at whatever would give a wrong loss ratio. Returns how many rows are nil."""
        used, reversals = self.ledger.used, self.netted & (self.exposure < 0) & (basis != "annual")
        rate = np.full(len(used), np.nan)
        rate[used] = rates
        self._refuse(name, np.isnan(values) & (used | reversals), "is blank or not a number")
        self._refuse(name, reversals & (values > 0), "is above zero on a reversal")
        self._refuse(name, rate < 0, "is negative")
        nil = rate == 0
        if nil.sum() > FEW_ROWS and self.ledger.exposure[nil].sum() > SMALL_SHARE * self.ledger.exposure[used].sum():
            self._refuse(name, nil, "is zero")
        self._refuse(name, nil & (nil.sum() == used.sum()), "is zero")
        self._refuse_differences(name, rate)
        return int(nil.sum())

    def _refuse(self, name: str, rows: np.ndarray, fault: str) -> None:
        policies = self.ledger.policies
        if policies.has(name):
            refuse(policies, name, pd.Series(rows, self.whole.years.index), fault, MEND)
        elif rows.any():
            first = self.whole.years.index[rows][0]
            raise InputError(f"{name} {fault} in {counted(rows.sum(), 'row')}, first in row {first}. {MEND}.")

    def _refuse_differences(self, name: str, rate: np.ndarray) -> None:
        """Some systems book only the additional premium on a mid-term adjustment's row."""
        replaced = self.ledger.years_cut(ADJUSTED) > 0
        if replaced.sum() <= FEW_ROWS or not self.mapping.policy or self.whole.start is None:
            return
        policy = key_codes(self.ledger.policies, [self.mapping.policy])
        rows = pd.DataFrame({"policy": policy, "start": self.whole.start, "rate": rate, "replaced": replaced})
        rows = rows[self.ledger.used].sort_values("start")
        if (rows.groupby("policy")["rate"].shift(-1) / rows["rate"])[rows["replaced"]].median() < 0.5:
            raise InputError(
                f"On mid-term adjustments, {name} seems to hold only the additional premium. Give each row the whole "
                "premium for its cover, or import without it."
            )

    def _a_year(self, values: np.ndarray) -> np.ndarray:
        """The exposure that annual money pays for: all the row's vehicles, unless it plainly ignores their number."""
        rows = self.ledger.used & (values > 0)
        slope, error = _slope(np.log(self.vehicles[rows]), np.log(values[rows]))
        return np.ones(len(values)) if slope + 2 * error < 0.5 else self.vehicles


def _slope(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """With its standard error."""
    if len(x) < 3 or x.std() < 0.01:
        return 0.0, np.inf
    x, y = x - x.mean(), y - y.mean()
    slope = x @ y / (x @ x)
    return float(slope), float(np.sqrt(np.sum((y - slope * x) ** 2) / (len(x) - 2) / (x @ x)))
