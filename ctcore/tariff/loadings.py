"""A build-up as a rating engine applies it: a multiplier on each cover's rate, and each fixed expense, by channel."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.build_up import BuildUp
from ctcore.models.manual.factors import Factor


class CoverLoadings(BaseModel, frozen=True):
    """What takes each cover's rate to its premium. Shapes are as in `indication.build_up`."""

    build_up: BuildUp  # in the book's spellings
    covers: list[str]  # one, with no name, if the model has no perils of its own
    levels: list[float]  # each cover's indicated cost over its modelled one

    @property
    def channel(self) -> Factor | None:
        """The table of channels. A missing value and an unlisted one both take the commission for all others."""
        column = self.build_up.channel_column
        return Factor(name=column, kind="categorical", levels=self.build_up.channel_names) if column else None

    @property
    def expenses(self) -> list[int]:
        """The places, among the K + 1, of those that have a fixed expense."""
        return np.flatnonzero(self.build_up.figures("fixed_expense", self.covers)).tolist()

    def channel_rows(self, policies: pd.DataFrame) -> np.ndarray:
        """Return each policy's place in the build-up's `commissions`."""
        if not (factor := self.channel):
            return np.zeros(len(policies), dtype=np.intp)
        if factor.name not in policies:
            raise InputError(f"Commission depends on {factor.name}, so each quote needs that column.")
        return factor.rows_of(policies[factor.name]).clip(max=len(factor.levels))

    def commission(self, policies: pd.DataFrame) -> Floats:
        return np.asarray(self.build_up.commissions[self.channel_rows(policies)])

    def premiums(self, rates: Floats, commission: Floats) -> Floats:
        """Return (N, K + 1) premiums for one unit of exposure. A cover that is not bought has no fixed expense."""
        return self.build_up.premiums(self.covers, rates * self.levels, _years(rates), commission)

    def uses(self, rates: Floats, commission: Floats) -> "pd.Series":
        """Return what those premiums pay for, in all."""
        premiums = self.premiums(rates, commission)
        return self.build_up.uses(self.covers, rates * self.levels, _years(rates), commission, premiums).sum()

    def by_product(self, count: int, commission: Floats, build_up: BuildUp | None = None) -> Floats:
        """Return (N, count) the multiplier of each of a rating's products: those of cost, and then the `expenses`.

        Another `build_up` gives what an engine would apply in their place.
        """
        on_cost, for_expenses = (build_up or self.build_up).multipliers(self.covers, commission)
        on_cost = np.broadcast_to(on_cost * self.levels, (len(commission), count - len(self.expenses)))
        return np.hstack([on_cost, for_expenses[:, self.expenses]])


def _years(rates: Floats) -> Floats:
    return np.column_stack([rates > 0, np.ones(len(rates))])
