"""A fitted retention model, which scores pandas frames without scikit-learn.

logit(chance of renewing) = the manual's tables - sensitivity x log(offer / last premium)
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import expit

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.families import Z95
from ctcore.models import saving
from ctcore.models.buhlmann.exhibits import relativities
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.fit import FitSummary
from ctcore.models.inputs import prior_rates
from ctcore.models.manual.factors import Codes
from ctcore.models.manual.logit import OddsManual
from ctcore.models.manual.manual import Manual, interval
from ctcore.models.retention.sensitivity import Sensitivity

MOST_OUTSIDE = 0.2  # the share of offers that may lie outside the changes seen, before an overall change is flagged


class OfferColumns(BaseModel, frozen=True):
    """The names of the columns that make a row an offer."""

    renewed: str
    offer: str
    last_premium: str


class ChangeEffect(BaseModel, frozen=True):
    """What an overall change in price does to the number of policies kept.

    Attributes
    ----------
    change : float
        The change to every offer: 0.05 for 5% more.
    offers : int
        The number of offers.
    kept_before, kept : float
        The policies expected to be kept, without the change and with it.
    effect, lower, upper : float
        `kept` less `kept_before`, and its 95% range.
    share_outside : float
        The share of the changed offers that lie outside the price changes that were seen.
    is_beyond_seen : bool
        Whether that is over a fifth, or the change is more than prices differed by between like customers.
    sensitivity : Sensitivity
        What it rests on.
    """

    change: float
    offers: int
    kept_before: float
    kept: float
    effect: float
    lower: float
    upper: float
    share_outside: float
    is_beyond_seen: bool
    sensitivity: Sensitivity

    @property
    def sentence(self) -> str:
        """The effect, and any reason to doubt it, in plain words."""
        words = [
            f"A change of {self.change:+.1%} keeps {self.kept:,.0f} policies from {self.offers:,} offers, against "
            f"{self.kept_before:,.0f} without it: a difference of {self.effect:+z,.0f} "
            f"(95% range {self.lower:+z,.0f} to {self.upper:+z,.0f})."
        ]
        if self.is_beyond_seen:
            words.append("It lies beyond the price changes that were seen among like customers.")
        if not self.sensitivity.varied_enough:
            words.append(self.sensitivity.sentence)
        return " ".join(words)

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class UsualChange:
    """How far the tables would rise for each unit more of sensitivity.

    That is the usual price change of a policy's kind, at which its chance is known whatever the sensitivity.
    """

    intercept: float
    effects: Floats  # by row of the manual's stacked tables
    two_way: list[Floats]  # for each of its two-way tables

    @classmethod
    def between(cls, fitted: OddsManual, steeper: OddsManual, step: float) -> Self:
        """Measure it from a second fit, whose sensitivity was higher by `step`."""
        tables = zip(fitted.manual.tables, steeper.manual.tables, strict=True)
        return cls(
            (steeper.intercept - fitted.intercept) / step,
            (steeper.manual.effects - fitted.manual.effects) / step,
            [(after.values - before.values) / step for before, after in tables],
        )

    def at(self, manual: Manual, codes: Codes) -> Floats:
        """Return each policy's usual change, in logs."""
        tables = [replace(table, values=values) for table, values in zip(manual.tables, self.two_way, strict=True)]
        return self.intercept + replace(manual, effects=self.effects, tables=tables).log_relativity(codes)


@dataclass(frozen=True)
class RetentionModel:
    """A manual of the odds of renewing at an unchanged price, and a sensitivity that moves them with the offer.

    Wherever a method takes `change`, every offer is first multiplied by 1 + `change`.
    """

    columns: OfferColumns
    odds: BuhlmannModel
    sensitivity: Sensitivity
    usual_change: UsualChange

    def log_changes(self, frame: pd.DataFrame, change: float = 0.0) -> Floats:
        """Return each row's log(offer / last premium)."""
        if not isinstance(change, int | float | np.number) or not -1 < change < math.inf:
            raise InputError(f"change must be a number above -1, such as 0.05 for a rise of 5%, not {change!r}.")
        offer, last_premium = (prior_rates(frame, name) for name in (self.columns.offer, self.columns.last_premium))
        return np.asarray(np.log(offer / last_premium) + math.log1p(change))

    def log_odds(self, frame: pd.DataFrame, change: float = 0.0) -> Floats:
        """Return each offer's log odds of being taken up."""
        unchanged = np.log(self.odds.manual_rates(self.odds.encode(frame)))
        return np.asarray(unchanged - self.sensitivity.estimate * self.log_changes(frame, change))

    def predict(self, frame: pd.DataFrame, change: float = 0.0) -> Floats:
        """Return each offer's chance of being taken up."""
        return np.asarray(expit(self.log_odds(frame, change)))

    def explain(self, frame: pd.DataFrame, change: float = 0.0) -> pd.DataFrame:
        """Return the table that `Retention.explain` describes."""
        tables, log_change = self.odds.estimate(frame), self.log_changes(frame, change)
        log_odds = self.log_odds(frame, change)
        departure = log_change - self.usual_change.at(self.odds.manual, tables.codes)
        reach = Z95 * np.sqrt(tables.variance + (self.sensitivity.sd * departure) ** 2)
        columns = {
            "prior": expit(math.log(self.odds.base) - self.sensitivity.estimate * log_change),
            "individual": expit(log_odds),
            "lower": expit(log_odds - reach),
            "upper": expit(log_odds + reach),
            "prior_weight": tables.weight,
            "at_last_premium": expit(log_odds + self.sensitivity.estimate * log_change),
            "price_change": np.expm1(log_change),
            "beyond_seen": self._is_outside(log_change),
        }
        names = [f"attention_{name}" for name in self.odds.factor_names]
        return pd.DataFrame(columns | dict(zip(names, tables.attention.T, strict=True)), index=frame.index)

    def effect_of(self, frame: pd.DataFrame, change: float) -> ChangeEffect:
        """Return what an overall change does to the policies kept."""
        if frame.empty:
            raise InputError("There are no offers to change.")
        share_outside = float(self._is_outside(self.log_changes(frame, change)).mean())
        log_odds, shift, sensitivity = self.log_odds(frame), math.log1p(change), self.sensitivity
        before, kept, *ends = (
            float(expit(log_odds - slope * shift).sum())
            for slope in (0.0, sensitivity.estimate, *sensitivity.range_over(shift))
        )
        low, high = sensitivity.variation.residual_seen
        return ChangeEffect(
            change=change,
            offers=len(frame),
            kept_before=before,
            kept=kept,
            effect=kept - before,
            lower=min(ends) - before,
            upper=max(ends) - before,
            share_outside=share_outside,
            is_beyond_seen=share_outside > MOST_OUTSIDE or not min(low, 0) <= shift <= max(high, 0),
            sensitivity=sensitivity,
        )

    def relativities(self) -> dict[str, pd.DataFrame]:
        """Return the tables of odds by name. Their intervals allow for the doubt in the sensitivity."""
        tables, usual = relativities(self.odds), self.usual_change
        slopes = [*(usual.effects[span] for span in self.odds.manual.spans), *(grid.ravel() for grid in usual.two_way)]
        for table, slope in zip(tables.values(), slopes, strict=True):
            relativity = table["relativity"].to_numpy()
            variance = (np.log(table["upper"].to_numpy() / relativity) / Z95) ** 2 + (self.sensitivity.sd * slope) ** 2
            table["lower"], table["upper"] = interval(relativity, variance)
        return {name: table.rename(columns={"exposure": "offers"}) for name, table in tables.items()}

    def _is_outside(self, log_change: Floats) -> np.ndarray:
        low, high = self.sensitivity.variation.seen
        return (log_change < low - 1e-9) | (log_change > high + 1e-9)

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        """Return the description and the arrays of its file."""
        description, arrays = self.odds.contents()
        description |= {
            "columns": self.columns.model_dump(),
            "sensitivity": self.sensitivity.model_dump(),
            "usual_change": self.usual_change.intercept,
        }
        usual = {"effects": self.usual_change.effects} | {
            str(k): grid for k, grid in enumerate(self.usual_change.two_way)
        }
        return {"retention": description}, arrays | saving.prefixed("usual_change", usual)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        """Rebuild a model from the contents of its file."""
        stored, usual = description["retention"], saving.under("usual_change", arrays)
        odds = BuhlmannModel.restore(FitSummary.model_validate(stored["fit"]), arrays)
        two_way = [usual[str(k)] for k in range(len(odds.manual.tables))]
        return cls(
            OfferColumns.model_validate(stored["columns"]),
            odds,
            Sensitivity.model_validate(stored["sensitivity"]),
            UsualChange(stored["usual_change"], usual["effects"], two_way),
        )
