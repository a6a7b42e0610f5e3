"""Retention as the product uses it. Its rate is the chance of a lapse or, for new quotes, of a sale.

The price change is the last of its factors, so rivals, drivers and segments all have it. The model gives it a slope,
the sensitivity, in place of a table.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models import saving
from ctcore.models.manual.factors import MOST_BANDS, Factor, continuous_factor, unseen_rows
from ctcore.models.manual.manual import Manual
from ctcore.models.retention.model import OfferColumns, RetentionModel
from ctcore.models.retention.sensitivity import SensitivityPrior
from ctcore.models.shapley import PriceGiven
from ctcore.partitioned import HELD_SAMPLE
from ctcore.portfolio.columns import LAST_PREMIUM, OFFER, RENEWED
from ctcore.predictors import own_tables
from ctcore.predictors.predictor import Tabulated, Trainable, TrainingSet
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.response import Response
from ctcore.responses.retention import TakeUp
from ctcore.wording import listed

# An offer's log price change, less the usual one for its kind, is stored in these steps. Stored scores depend on them.
DEPARTURES = np.linspace(-2.5, 2.5, 1001)
PRICE_DIFFERENCES = {
    "unknown": "Not known",
    "randomised": "They were a randomised test",
    "factors-complete": "The factors hold all that prices were set from",
}


@dataclass(frozen=True)
class RetentionPredictor(Trainable, Tabulated):
    id, title, short_name = "retention", "Manual of odds, with a sensitivity to price", "manual"
    advice = "It learns the response to price only from what the factors leave of each price change."
    options = ("seed", "interactions", "sensitivity", "prior_sensitivity", "prior_sd", "price_differences")
    needs_every_row = False

    model: RetentionModel  # its own chances are of taking up, and it reads `OFFER` and `LAST_PREMIUM`
    response: TakeUp
    price_change: Factor
    mean_change: float  # in logs, over the rows learned from

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        from ctcore.models.retention.fitting import fit_retention

        response, rows, (categorical, continuous) = training.response, training.rows, training.factors
        assert isinstance(response, TakeUp)
        book = training.book.then(attrgetter("rows"))
        if training.partitions:
            rows = pd.concat([read() for read in book.readers[:HELD_SAMPLE]], ignore_index=True)
        model = fit_retention(
            rows,
            OfferColumns(renewed=RENEWED, offer=OFFER, last_premium=LAST_PREMIUM),
            categorical,
            [name for name in continuous if name != response.price_change],
            training.policy,
            prior_in(recipe),
            "none" if recipe.interactions == "none" else "tables",
            recipe.seed,
            recipe.price_differences,
            book if training.partitions else None,
        )
        price_change = continuous_factor(
            *training.weights_by_value([response.price_change])[0], MOST_BANDS, smooth=False
        )
        (changes,) = book.sum(partial(_total_change, model))
        return cls(model, response, price_change, float(changes / sum(training.summed.rows)))

    @classmethod
    def sampling_note(cls, training: TrainingSet, recipe: Recipe) -> str | None:
        chosen = "" if recipe.interactions == "none" else " Two-way tables were chosen on those too."
        return (
            "The book was read in partitions. The tables and their errors learned from every row. The sensitivity and "
            f"its range are from {training.sample_in_words(HELD_SAMPLE)}.{chosen}"
        )

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path and isinstance(response, TakeUp)
        description, arrays = saving.read_model(path)
        price_change = Factor.model_validate(description["price_change"])
        return cls(RetentionModel.restore(description, arrays), response, price_change, description["mean_change"])

    def save(self, path: Path) -> None:
        description, arrays = self.model.contents()
        description |= {"price_change": self.price_change.model_dump(mode="json"), "mean_change": self.mean_change}
        saving.write_model(path, description | {"arguments": {}}, arrays)

    @classmethod
    def name_for(cls, recipe: Recipe) -> str:
        return (
            cls.short_name
            if recipe.sensitivity is None
            else f"{cls.short_name} at a sensitivity of {recipe.sensitivity:g}"
        )

    def method(self) -> Method:
        sensitivity, odds = self.model.sensitivity, self.model.odds
        source = "a person's judgement" if sensitivity.prior.is_judgement else "the default"
        return Method(
            title=self.title,
            notes=[
                "A manual gives each value of each factor a relativity on the odds that an offer is taken up at an "
                "unchanged price. How far a value's own offers count is estimated from the data, as in Bühlmann's "
                "credibility.",
                "One sensitivity moves those odds with the price. It is learned only from what the factors leave of "
                "each price change, and is weighed against a prior.",
            ],
            settings=[
                ("Prior sensitivity", f"{sensitivity.prior.mean:g}, which is {source}"),
                ("Its standard deviation", f"{sensitivity.prior.sd:g}"),
                ("Differences in price between like customers", PRICE_DIFFERENCES[sensitivity.price_differences]),
                ("Two-way tables", listed(list(self.model.relativities())[len(odds.fit.factors) :], 5) or "None"),
                ("Variance between customers, of the log odds", f"{odds.manual_fit.between:.4f}"),
                ("Random seed", str(odds.fit.settings.seed)),
            ],
            limitations=[
                "An interval is for the mean chance of all offers with these factors and this price, in the period "
                "learned from. It leaves out differences that no factor records, and any change since."
            ],
        )

    @property
    def _sign(self) -> int:
        """What the log odds of taking up are multiplied by to give those of the outcome that is counted."""
        return 1 if self.response.is_conversion else -1

    def as_offers(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Return the policies as `model` reads them, at the prices that their factor of price change gives."""
        return policies.assign(**{OFFER: 1 + policies[self.price_change.name] / 100, LAST_PREMIUM: 1.0})

    def predict(self, policies: pd.DataFrame) -> Floats:
        return np.asarray(expit(self._sign * self.model.log_odds(self.as_offers(policies))))

    @property
    def prior(self) -> float:
        log_odds = np.log(self.model.odds.base) - self.model.sensitivity.estimate * self.mean_change
        return float(expit(self._sign * log_odds))

    def grid(self) -> list[Factor]:
        return [*self.model.odds.fit.factors, self.price_change]

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        name = self.price_change.name
        return self.model.odds.unseen(policies).assign(**{name: self.price_change.beyond(policies[name]) > 0})

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        odds, sensitivity = self.model.odds, self.model.sensitivity.estimate
        codes = np.vstack([odds.encode(policies), unseen_rows(odds.fit.factors)])
        columns = np.arange(len(odds.fit.factors))
        changes = np.append(self.model.log_changes(self.as_offers(policies)), self.mean_change)

        def chance(policy: np.ndarray) -> Floats:
            unchanged = np.log(odds.manual_rates(codes[policy[:, :-1], columns]))
            return np.asarray(expit(self._sign * (unchanged - sensitivity * changes[policy[:, -1]])))

        return chance

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        raise InputError(self.response.no_prices())

    @property
    def terms(self) -> list[int]:
        manual = self.model.odds.manual
        return [len(manual.factors) + len(manual.tables)]

    def manuals(self) -> list[tuple[Manual, float]]:
        return [(self.model.odds.manual, 1.0)]

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        offers, odds = self.as_offers(policies), self.model.odds
        explained, codes, chance = self.model.explain(offers), odds.encode(policies), self.predict(policies)
        ends = explained[["lower", "upper"]].to_numpy()
        lower, upper = (ends if self.response.is_conversion else 1 - ends[:, ::-1]).T
        measures = {"prior_weight": explained["prior_weight"], "spread": 0.0, "lower": lower, "upper": upper}
        for t, factor in enumerate(self.grid()):
            measures[f"attention_{t}"] = explained.get(f"attention_{factor.name}", 0.0)
        # An error in the log odds moves the log of a chance by that error times the chance of the opposite.
        measures |= {"share_0": 1 - chance, "share_1": 1 - chance}
        departure = self.model.log_changes(offers) - self.model.usual_change.at(odds.manual, codes)
        terms = {f"term_0_{k}": column for k, column in enumerate(odds.manual.terms(codes).T)}
        terms["term_1_0"] = np.searchsorted((DEPARTURES[1:] + DEPARTURES[:-1]) / 2, departure).astype(np.int32)
        scores = pd.DataFrame(measures, policies.index).astype(np.float32)
        return scores.assign(price=chance, unseen=self.unseen(policies).any(axis=1), **terms)

    def segment_variances(self) -> list[Callable[[Any], Floats]]:
        """Return the function for the tables' errors, and one for the sensitivity's."""

        def of_sensitivity(shares: Any) -> Floats:
            return np.asarray((self.model.sensitivity.sd * (shares.tocsr() @ DEPARTURES[: shares.shape[1]])) ** 2)

        return [*super().segment_variances(), of_sensitivity]

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables as relativities on the odds of the outcome that is counted. The price change has none."""
        tables = self.model.relativities()
        return {
            factor.name: self._of_counted(tables[factor.name]).rename(columns={"offers": "exposure"})
            for factor in self.model.odds.fit.factors
        }

    @property
    def is_described_by_tables(self) -> bool:
        return False

    def own_tables(self) -> dict[str, pd.DataFrame]:
        odds = self.model.odds
        tables = own_tables.one_way(odds.fit.factors, self.one_way_tables(), odds.manual_fit.options)
        for name, table in list(self.model.relativities().items())[len(odds.fit.factors) :]:
            tables.append(own_tables.two_way(name, self._of_counted(table)))
        return {"own_tables": own_tables.stacked(tables)}

    def _of_counted(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.response.is_conversion:
            return table
        return table.assign(relativity=1 / table["relativity"], lower=1 / table["upper"], upper=1 / table["lower"])


def _total_change(model: RetentionModel, offers: pd.DataFrame) -> list[float]:
    return [model.log_changes(offers).sum()]


def prior_in(recipe: Recipe) -> SensitivityPrior:
    """Return the prior that a recipe sets. A sensitivity that is fixed is a prior with no doubt."""
    if recipe.sensitivity is None:
        return SensitivityPrior.of(recipe.prior_sensitivity, recipe.prior_sd)
    if recipe.prior_sensitivity is not None or recipe.prior_sd is not None:
        raise InputError("A sensitivity that is fixed has no prior. Give one or the other.")
    return SensitivityPrior.of(recipe.sensitivity, 0.0)
