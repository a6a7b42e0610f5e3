"""Retention as an estimator on data frames."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.estimator import Estimator
from ctcore.models.inputs import Frame, as_pandas
from ctcore.models.retention.fitting import fit_retention
from ctcore.models.retention.model import ChangeEffect, OfferColumns, RetentionModel
from ctcore.models.retention.sensitivity import MOST_SENSITIVE, PriceDifferences, Sensitivity, SensitivityPrior


class Retention(Estimator[RetentionModel]):
    """The chance that a renewal offer is taken up, and how it moves with the price.

    logit(chance) = the manual's tables - sensitivity x log(offer / last premium). For the conversion of new quotes,
    give a reference price, such as the market's, in place of the last premium.

    Parameters
    ----------
    prior_sensitivity : float, optional
        Your judgement of the sensitivity before the offers are seen, from 0 to 50. The default is 3, at which a 5% rise
        takes retention of 85% to 83%.
    prior_sd : float, optional
        The standard deviation of that judgement. By default it equals the prior, and is at least 1. With 0, the
        sensitivity is the prior, whatever the offers say.
    price_differences : {"unknown", "randomised", "factors-complete"}, default "unknown"
        Your word on why like customers were offered different prices: they were a randomised test, or the factors hold
        all that prices were set from. The offers cannot show either, so without it the range is widened.
    interactions : {"tables", "none"}, default "tables"
        Whether two-way tables may earn a place.
    random_state : int, default 0
        The same seed gives the same model on the same kind of processor.
    """

    def __init__(
        self,
        prior_sensitivity: float | None = None,
        prior_sd: float | None = None,
        *,
        price_differences: PriceDifferences = "unknown",
        interactions: Literal["tables", "none"] = "tables",
        random_state: int = 0,
    ) -> None:
        for name, value in (("prior_sensitivity", prior_sensitivity), ("prior_sd", prior_sd)):
            if value is not None and not (
                isinstance(value, int | float | np.number) and 0 <= float(value) <= MOST_SENSITIVE
            ):
                raise InputError(
                    f"{name} must be a number from 0 to {MOST_SENSITIVE}, not {value!r}. "
                    "A sensitivity above zero means that a rise loses customers."
                )
        if price_differences not in get_args(PriceDifferences):
            raise InputError(
                f"price_differences must be 'unknown', 'randomised' or 'factors-complete', not {price_differences!r}."
            )
        if interactions not in ("tables", "none"):
            raise InputError(f"interactions must be 'tables' or 'none', not {interactions!r}.")
        if not isinstance(random_state, int | np.integer) or random_state < 0:
            raise InputError("random_state must be a whole number, 0 or more.")
        self.prior_sensitivity, self.prior_sd = prior_sensitivity, prior_sd
        self.price_differences = price_differences
        self.interactions, self.random_state = interactions, random_state

    def fit(
        self,
        df: Frame,
        renewed_col: str = "renewed",
        offer_col: str = "offer",
        last_premium_col: str = "last_premium",
        categorical_cols: Sequence[str] = (),
        continuous_cols: Sequence[str] = (),
        *,
        policy_col: str | None = None,
    ) -> Self:
        """Learn from offers whose outcome is known.

        Parameters
        ----------
        df : data frame
            A row for each offer, from pandas, Polars or Arrow. It needs 100, with 10 of each outcome.
        renewed_col : str, default "renewed"
            The column that is 1 or true where the offer was taken up, and 0 or false where it was not.
        offer_col, last_premium_col : str, default "offer" and "last_premium"
            The columns of the price offered, and of the price that the customer compares it with.
        categorical_cols, continuous_cols : sequence of str
            The factors. Name all that the offers were set from, such as tenure, channel and recent claims: what is left
            of a price change is taken to be chance. The last premium may be one, but not the offer.
        policy_col : str, optional
            The column that identifies a policy, whose offers then do not count as independent evidence.

        Returns
        -------
        self
        """
        self._model = fit_retention(
            as_pandas(df),
            OfferColumns(renewed=renewed_col, offer=offer_col, last_premium=last_premium_col),
            categorical_cols,
            continuous_cols,
            policy_col,
            SensitivityPrior.of(self.prior_sensitivity, self.prior_sd),
            self.interactions,
            int(self.random_state),
            self.price_differences,
        )
        return self

    def predict(self, df: Frame, change: float = 0.0) -> Floats:
        """Return each offer's chance of being taken up.

        Parameters
        ----------
        df : data frame
            The offers, with the factors, the offer and the last premium.
        change : float, default 0
            A further change to every offer: 0.05 for 5% more.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.model_.predict(as_pandas(df), change)

    def explain(self, df: Frame, change: float = 0.0) -> pd.DataFrame:
        """Return each offer's chance, with its interval and what it rests on.

        Parameters
        ----------
        df : data frame
            The offers, with the factors, the offer and the last premium.
        change : float, default 0
            A further change to every offer: 0.05 for 5% more.

        Returns
        -------
        pandas.DataFrame
            `individual`, the chance; `lower` and `upper`, the true chance's 95% interval; `prior`, the chance at that
            price change before any factor is looked at; `prior_weight`, P; `at_last_premium`, the chance with no change
            in price; `price_change`; `beyond_seen`, if that is outside the middle 99% of those learned from; and
            `attention_<factor>`.
        """
        return self.model_.explain(as_pandas(df), change)

    def effect_of(self, df: Frame, change: float) -> ChangeEffect:
        """Return what an overall change in price does to the number of policies kept.

        Parameters
        ----------
        df : data frame
            The offers, with the factors, the offer and the last premium.
        change : float
            The change to every offer: 0.05 for 5% more.

        Returns
        -------
        ChangeEffect
            `kept_before`, `kept`, their difference `effect` from `lower` to `upper`, `is_beyond_seen` and a `sentence`.
        """
        return self.model_.effect_of(as_pandas(df), change)

    def credibility_weights(self, df: Frame) -> Floats:
        """Return P, the weight on the prior in each row's tables. The sensitivity has its own Z.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.model_.odds.credibility_weights(as_pandas(df))

    def unseen(self, df: Frame) -> pd.DataFrame:
        """Flag the levels that training never saw, and the numbers outside its range.

        Parameters
        ----------
        df : data frame
            The policies, with the factor columns.

        Returns
        -------
        pandas.DataFrame
            A column of booleans for each factor.
        """
        return self.model_.odds.unseen(as_pandas(df))

    def relativities(self) -> dict[str, pd.DataFrame]:
        """Return the tables, whose relativities multiply `base_odds_`.

        Returns
        -------
        dict of str to pandas.DataFrame
            By name, each with `relativity` from `lower` to `upper`. A factor's own also has `credibility` and `offers`.
        """
        return self.model_.relativities()

    @property
    def sensitivity_(self) -> Sensitivity:
        """The sensitivity to price, with its prior, Z and range, and whether prices varied enough to learn it."""
        return self.model_.sensitivity

    @property
    def base_odds_(self) -> float:
        """The odds of renewing at an unchanged price, before any factor is looked at."""
        return self.model_.odds.base

    def save(self, path: saving.PathLike) -> None:
        """Write the fitted model as one file, which `ctcore.load_model` opens.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its folder must exist.
        """
        description, arrays = self.model_.contents()
        arguments: dict[str, Any] = {"interactions": self.interactions, "random_state": int(self.random_state)}
        arguments["price_differences"] = self.price_differences
        priors = {"prior_sensitivity": self.prior_sensitivity, "prior_sd": self.prior_sd}
        arguments |= {name: float(value) for name, value in priors.items() if value is not None}
        saving.write_model(path, description | {"arguments": arguments}, arrays)

    @classmethod
    def _restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        """Return the fitted estimator that wrote a file."""
        estimator = cls(**description["arguments"])
        estimator._model = RetentionModel.restore(description, arrays)
        return estimator
