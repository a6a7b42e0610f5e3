"""Each policy's chance of renewing, as its offer varies.

chance = the mean, over what is not known of the policy, of expit(log odds - sensitivity x log(offer / last premium))
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.models.retention.sensitivity import Sensitivity

FURTHEST, STEP = 20.0, 0.004  # the reach and spacing, in log odds, of the table from which averaged chances are read


@dataclass(frozen=True, eq=False)
class MatchedRetention:
    """A retention model, as far as a portfolio's columns can follow it.

    Attributes
    ----------
    log_odds
        For each of the book's rows, at an unchanged price.
    unknown
        Equally likely departures from those, for the factors that could not be matched.
    factors
        For each of the model's factors, whether it is "matched", "absent" here, or here with "other values".
    offers, retention, usual_change
        Of the offers that the model learned from: their number, the share expected to renew, and their mean log change.
    tenure
        This portfolio's name for the column that the offers have as tenure, if it has it.
    level_gap
        How far the matched factors move the book's mean log odds from the offers'.
    """

    log_odds: Floats
    unknown: Floats
    sensitivity: Sensitivity
    factors: dict[str, str]
    offers: int
    retention: float
    usual_change: float
    tenure: str | None = None
    level_gap: float = 0.0

    @property
    def level_error(self) -> float:
        """The standard error of the overall log odds.

        The gap may be a true difference in mix, or a column that means something else here, such as tenure at inception
        and not at renewal. The data cannot tell which, so the range reaches the offers' own level.
        """
        return float(np.hypot((self.offers * self.retention * (1 - self.retention)) ** -0.5, self.level_gap / Z95))

    def chances(self, log_odds: Floats) -> Floats:
        """Return the chances, averaged over `unknown`. The chance at the average would overstate a high retention."""
        if not self.unknown.any():
            return np.asarray(expit(log_odds))
        places = (log_odds.clip(-FURTHEST, FURTHEST) + FURTHEST) / STEP
        below = places.astype(np.intp)
        chances, steps = self._averaged
        return np.asarray(chances.take(below) + (places - below) * steps.take(below))

    @cached_property
    def _averaged(self) -> tuple[Floats, Floats]:
        chances = expit(np.arange(-FURTHEST, FURTHEST + 3 * STEP, STEP)[:, None] + self.unknown).mean(1)
        return chances, np.diff(chances)
