"""A portfolio's experience, summed by month. It is all that the model of time needs, so any judgement is quick to try.

Months are counted back from the day that the files were drawn, as in `portfolio.periods`. Amounts are capped.
"""

from datetime import date
from typing import Annotated

import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator

from ctcore.arrays import Floats
from ctcore.indication.basis import LogRange
from ctcore.portfolio.options.gap import Gap

Array = Annotated[Floats, PlainValidator(lambda values: np.asarray(values, float)), PlainSerializer(np.ndarray.tolist)]


class Links(BaseModel, frozen=True):
    """How a total grew between two ages in months, over all the months of loss that were valued at both."""

    before: Array = np.zeros(0)
    after: Array = np.zeros(0)
    growth: Array = np.zeros(0)  # its logarithm
    variance: Array = np.zeros(0)
    change: float = 0.0  # as `link_ratios.Growth.change`


class PerilHistory(BaseModel, frozen=True):
    """One peril's exposure and claims, by cell.

    A cell is a month of loss or, if losses have no dates, the rows whose cover is centred on a month.
    """

    name: str
    members: list[str]
    exposure: Array  # (cells, months), weighted by the frequency that each row's factors imply
    counts: Array  # this and the next five are for each cell
    nil: Array
    usual: Array  # the claims, weighted by the severity that their factors imply
    amounts: Array
    excess: Array  # above the cap
    deflator: Array  # to the money in which the cap is stated
    amount_dispersion: float  # the variance of a given number of claims' total, over its mean
    excess_dispersion: float
    count_links: Links = Links()
    severity_links: Links = Links()
    excess_links: Links = Links()  # beyond the growth of capped amounts
    cap_trend: float  # a year, at which the cap is taken back to each loss
    credits: float  # as in `PerilBasis`
    uncovered: float
    renewing_years: float  # of the latest year's business that has this cover
    renewing_claims: float  # those weighted by frequency
    renewing: float  # and by severity too
    renewing_excess: float = 1.0  # their relativity for cost above the cap
    large_loss_range: LogRange = LogRange()  # that large losses add

    def chance(self, cells: np.ndarray) -> float:
        """Return the standard deviation of the logarithm of some cells' capped cost."""
        cost = max((self.amounts * self.deflator)[cells].sum(), self.amount_dispersion)
        return float(np.sqrt(1 / max(self.counts[cells].sum(), 1) + self.amount_dispersion / cost))


class PremiumHistory(BaseModel, frozen=True):
    """What like policies were charged, by the period in which their terms began. The latest period is first."""

    starts: Array
    level: Array  # its logarithm
    variance: Array
    renewing_days: Array  # on which the latest year's policies began
    renewing: Array  # their premium, as charged


class History(BaseModel, frozen=True):
    """A portfolio's claims and premiums by month, with what is known of how its files were drawn."""

    as_at: date
    edges: Array
    blocks: Array  # for each month, the first of those that the data cannot tell from it
    by_loss_date: bool
    perils: list[PerilHistory]
    premium: PremiumHistory | None = None
    rerated_premium: float | None = None  # the latest year's on the live tariff, which takes the place of `premium`
    gaps: list[Gap] = []
    term: float = 1.0
    renewals: Array = np.zeros(0)  # by month of the latest year, the share of its business that began then
    by_year: bool = False  # rows give their year, and no dates
    has_booking_dates: bool = False
    tracked: float = 0.0  # from 0 to 1: how far the files show amounts being revised
    paid_only: bool = False
    usual_trends: tuple[float, float]  # a year: where those of frequency and of severity start from
    large_loss_range: LogRange = LogRange()  # that large losses add to all perils together

    @property
    def shows_development(self) -> bool:
        """Whether the files hold enough of the claims' movements for development to be measured, and not assumed."""
        return self.tracked > 0.5

    @property
    def months(self) -> int:
        return len(self.edges) - 1

    @property
    def middles(self) -> Floats:
        return (self.edges[:-1] + self.edges[1:]) / 2
