"""Ends cover at a cancellation date that has a column of its own."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exposure import DAY, ROW_YEARS, Cover, cancellation_dates
from ctcore.portfolio.build.ledger import Ledger, Mask
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.reasons import CANCELLED, NO_EXPOSURE
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.typed_table import TypedTable

ROUNDING = 0.011  # years, by which a column of exposure may differ from its dates


@dataclass(frozen=True)
class Cancellations:
    """Each row's term, and the first moment off cover if it was cancelled before the term was up."""

    start: "pd.Series"
    stop: "pd.Series"
    cancelled: "pd.Series"

    @classmethod
    def of(cls, policies: TypedTable, cover: Cover, schema: Schema) -> "Cancellations":
        """Read the cancellations. With no end date, a term is as long as the row's time on cover."""
        rule, start, stop = schema.cover, cover.start, cover.stop
        if start is None or stop is None:
            start = policies.dates(str(rule.start))
            years = pd.Series(ROW_YEARS[rule.each_row or "year"], start.index)
            if rule.is_time_on_cover:
                years = (cover.years / _vehicles(policies, schema)).clip(0, 50)
            stop = start + pd.to_timedelta((years * DAYS_A_YEAR).round(), unit="D")
        dates = cancellation_dates(policies, str(rule.cancel_date), start, schema)
        return cls(start, stop, dates.where((dates < stop) & (start < stop)))

    @property
    def share_run(self) -> "pd.Series":
        """The share of each row's term that came before any cancellation."""
        return ((self.cancelled - self.start) / (self.stop - self.start)).clip(lower=0).fillna(1.0)

    def precede(self, pairs: pd.DataFrame, lost: "pd.Series") -> Mask:
        """Mark the claims that fall after a cancellation, in its term, and on no other cover among their `pairs`."""
        day = lost.dt.normalize().to_numpy()[pairs["claim"]]
        start, stop, cancelled = (
            dates.to_numpy()[pairs["row"]] for dates in (self.start.dt.normalize(), self.stop, self.cancelled)
        )
        in_term, claims = (start <= day) & (day < stop), np.arange(len(lost))
        after = day > cancelled
        return np.isin(claims, pairs["claim"][in_term & after]) & ~np.isin(claims, pairs["claim"][in_term & ~after])


def cancel(ledger: Ledger, cover: Cover, cancellations: Cancellations, schema: Schema) -> Cover:
    """Take from the ledger the cover that was cancelled, and return what is left."""
    share = cancellations.share_run
    left = cover.years * share
    if schema.cover.exposure and schema.cover.is_time_on_cover:
        # The column may allow for the cancellation already.
        vehicles = _vehicles(ledger.policies, schema)
        run = (cancellations.stop - cancellations.start) / DAY / DAYS_A_YEAR * share * vehicles
        too_long = (share == 0) | ((share < 1) & (cover.years > run + ROUNDING * vehicles))
        left = cover.years.mask(too_long, run)
    # A claim on cover that never ran is a fault in the file, and must be seen as one.
    ledger.exclude(NO_EXPOSURE, (share == 0) & (ledger.claims > 0))
    ledger.shorten(CANCELLED, left)
    if cover.stop is None:
        return replace(cover, years=left)
    ended = cancellations.cancelled.clip(lower=cancellations.start)
    return replace(cover, years=left, stop=cover.stop.mask(share < 1, ended))


def _vehicles(policies: TypedTable, schema: Schema) -> "pd.Series | float":
    return policies.numbers(schema.cover.vehicles).abs() if schema.cover.vehicles else 1.0
