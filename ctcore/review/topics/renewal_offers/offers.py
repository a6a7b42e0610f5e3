"""Renewal offers, as the test takes them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside.context import is_numeric
from ctcore.portfolio.spelling import folded


@dataclass(frozen=True)
class RenewalOffers:
    """Some offers, each for a year's cover.

    Attributes
    ----------
    columns
        The user's own columns.
    offer, last_premium
        As the file gives them, so with any tax and add-ons.
    renewed
        1 if the offer was taken up, and otherwise 0.
    tenure, channel
        The names of those columns, if there are any.
    dates
        When each was due to renew, if that is known.
    sign
        The currency's.
    """

    columns: pd.DataFrame
    offer: Floats
    last_premium: Floats
    renewed: Floats
    tenure: str | None = None
    channel: str | None = None
    dates: "pd.Series | None" = None
    sign: str = ""

    def named(self, name: str) -> str | None:
        """Return the column that is spelt like a name, if there is one."""
        return next((str(column) for column in self.columns if folded(str(column)) == folded(name)), None)

    def amounts(self, name: str) -> Floats:
        """Return a column of money that the user named. A negative or missing amount is NaN."""
        if not (column := self.named(name)):
            raise InputError(f"The offers have no column {name!r}.")
        if not is_numeric(values := self.columns[column]):
            raise InputError(f"{column} does not hold amounts of money.")
        return np.where(values >= 0, values.to_numpy(float, na_value=np.nan), np.nan)
