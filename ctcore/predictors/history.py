"""The default models, with each risk's own history in its price.

The policies that they price carry the rule's inputs as columns. A new risk's are missing.
"""

from abc import abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.history.fitting import fit_history
from ctcore.history.rule import HistoryMeasure, HistoryRule, HistoryStage
from ctcore.models import saving
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.cost.model import CostModel
from ctcore.models.fit import FitSummary
from ctcore.models.history import FittedHistory, moved
from ctcore.models.inputs import require_columns
from ctcore.portfolio.columns import RISK
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.predictors.cost import CostPredictor
from ctcore.predictors.predictor import (
    Composite,
    Exportable,
    Quoting,
    Relativities,
    Tabulated,
    Trainable,
    TrainingSet,
    Waterfall,
)
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.history import risk_rows
from ctcore.responses.parts import Part
from ctcore.responses.response import Response
from ctcore.tariff.rating import Rating

OWN_HISTORY = "Its own history"
_DESCRIPTION = (
    "A risk's own earlier claims then move its price, as far as they are credible. Only cover that had ended when a "
    "row's began counts for that row. A new risk gets the price that its factors give, and the model of the factors is "
    "the same as it would be without history."
)
_LIMITATIONS = [
    "With history, a price's interval is for that risk's own true rate. A segment's interval, P and attention are "
    "those of the factors alone.",
    "History is taken as the files give it. Once it moves prices, customers may hold back small claims, or leave and "
    "return as new risks.",
]
_UNDATED = (
    "The files do not say when claims were booked, so an earlier period's claims count as they now stand. Some would "
    "not yet have been known at renewal, so history looks somewhat better here than it will in use."
)


def by_measure(predictor: Quoting, response: Response) -> dict[HistoryMeasure, Quoting]:
    """Return the models that a risk's past is set against: of claims if they are counted, and then of any cost."""
    if not response.is_money:
        return {"claims": predictor}
    if not (isinstance(predictor, Composite) and "frequency" in response.parts):
        return {"cost": predictor}
    return {"claims": predictor.in_part("frequency"), "cost": predictor}


def rates_by_factors(predictor: Quoting, response: Response, policies: pd.DataFrame) -> dict[HistoryMeasure, Floats]:
    """Return the rates of each model that `by_measure` gives."""
    return {measure: model.predict(policies) for measure, model in by_measure(predictor, response).items()}


def fitted_rule(predictor: Quoting, training: TrainingSet) -> HistoryRule:
    """Estimate how far history counts beside a fitted model, on the rows that it learned from."""
    source, rows = training.history, training.rows
    assert source
    rates = rates_by_factors(predictor, training.response, rows)
    return fit_history(
        risk_rows(rows, rows[RISK], source.summary, training.outcomes, source.movements, rates), source.column
    )


class WithHistory(Trainable, Tabulated, Exportable):
    """A model of the factors, times what each risk's history says."""

    short_name = "with history"
    advice = "Lets each risk's own earlier claims move its price, as far as they are credible."
    needs_every_row = True

    rule: HistoryRule

    @property
    @abstractmethod
    def by_factors(self) -> BuhlmannPredictor | CostPredictor: ...

    @property
    def measure(self) -> str:
        """What its rates are of: "frequency", "severity" or "cost"."""
        return "frequency"

    @classmethod
    def name_for(cls, recipe: Recipe) -> str:
        return WithHistory.short_name

    @property
    def history(self) -> HistoryRule:
        return self.rule

    def history_multiplier(self, policies: pd.DataFrame) -> Floats:
        require_columns(policies, self.rule.inputs)
        return self.rule.multiplier(policies, self.measure)

    def save(self, path: Path) -> None:
        saving.write_model(path, *FittedHistory(self.rule).added_to(*self.by_factors.model.contents()))

    def method(self) -> Method:
        method, stages = self.by_factors.method(), self.rule.stages
        settings = [("History by", self.rule.risk), *map(_setting, stages)]
        if not stages:
            settings.append(("History", "It foretold claims no better than chance, so it moves no price"))
        limitations = [*_LIMITATIONS, *([] if stages[0].reported else [_UNDATED])] if stages else []
        return method.model_copy(
            update={
                "title": f"{method.title}, with each risk's history" if stages else method.title,
                "notes": [*method.notes, *([_DESCRIPTION] if stages else [])],
                "settings": [*method.settings, *settings],
                "limitations": [*method.limitations, *limitations],
            }
        )

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.by_factors.predict(policies) * self.history_multiplier(policies)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        return self.by_factors.member_predictions(policies) * self.history_multiplier(policies)[:, None]

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self._scores_from(self.by_factors.scores(policies), policies, self.measure)

    def _scores_from(self, scores: pd.DataFrame, policies: pd.DataFrame, measure: str) -> pd.DataFrame:
        """Move the factors' scores, and keep their interval beside the multiplier, which is `history`."""
        estimate = self.rule.estimate(policies, measure)
        return moved(scores, "price", estimate).assign(
            history=estimate.multiplier, lower_by_factors=scores["lower"], upper_by_factors=scores["upper"]
        )

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        estimate = self.rule.estimate(policies, self.measure)
        quotes = moved(self.by_factors.quote(policies), "price", estimate)
        if not self.rule.stages:
            return quotes
        inputs = {name: policies[name].to_numpy(float) for name in self.rule.inputs}
        return quotes.assign(**inputs, history_credibility=estimate.credibility, history_multiplier=estimate.multiplier)

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split, estimate = self.by_factors.waterfall(policy), self.rule.estimate(policy, self.measure)
        if not self.rule.stages:
            return split
        step = {"name": OWN_HISTORY, "multiplier": estimate.multiplier, "z": estimate.credibility}
        step["effect"] = self.by_factors.predict(policy) * (estimate.multiplier - 1)
        note = f"{split.note} The interval is for this risk, and P is for its factors alone."
        return Waterfall(split.start, pd.concat([split.steps, pd.DataFrame(step)], ignore_index=True), note)

    def rating(self) -> Rating:
        rating = self.by_factors.rating()
        assert rating
        return rating.with_history(self.rule)

    def relativities(self, training: TrainingSet) -> Relativities:
        return self.by_factors.relativities(training)


def _setting(stage: HistoryStage) -> tuple[str, str]:
    return (
        f"History of {stage.measure}",
        f"Kappa {stage.kappa:,.4g}, decay {stage.decay:g}, balance {stage.balance:.4f}",
    )


@dataclass(frozen=True)
class FrequencyWithHistory(WithHistory, BuhlmannPredictor):
    id = "buhlmann-history"

    rule: HistoryRule

    @property
    def by_factors(self) -> BuhlmannPredictor:
        return BuhlmannPredictor(self.model)

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        by_factors = BuhlmannPredictor.fit(training, recipe, stage, executor)
        return cls(by_factors.model, fitted_rule(by_factors, training))

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        description, arrays = saving.read_model(path)
        history = FittedHistory.restore(description, arrays)
        assert history
        return cls(BuhlmannModel.restore(FitSummary.model_validate(description["fit"]), arrays), history.rule)


@dataclass(frozen=True, kw_only=True)
class CostWithHistory(WithHistory, CostPredictor):
    id = "burning-cost-history"

    rule: HistoryRule

    @property
    def by_factors(self) -> CostPredictor:
        return CostPredictor(self.model, self.part, self.prior_name)

    @property
    def measure(self) -> str:
        return self.part.measure

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        by_factors = CostPredictor.fit(training, recipe, stage, executor)
        return cls(by_factors.model, prior_name=by_factors.prior_name, rule=fitted_rule(by_factors, training))

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        contents = saving.read_model(path)
        history = FittedHistory.restore(*contents)
        assert history
        return cls(CostModel.restore(*contents), rule=history.rule)

    def scores_by_part(self, policies: pd.DataFrame, parts: list[str]) -> dict[str, pd.DataFrame]:
        return {
            part: self._scores_from(scores, policies, Part.named(part).measure if part else self.measure)
            for part, scores in self.by_factors.scores_by_part(policies, parts).items()
        }

    def by_peril(self, policy: pd.DataFrame) -> pd.DataFrame:
        table = self.by_factors.by_peril(policy)
        each = policy.iloc[np.zeros(len(table), int)]
        for measure in (name for name in ("frequency", "severity", "cost") if f"{name}_low" in table):
            estimate, ends = self.rule.estimate(each, measure), [f"{measure}_low", f"{measure}_high"]
            table[ends] = np.column_stack(estimate.interval(*table[[measure, *ends]].to_numpy(float).T))
            table[measure] *= estimate.multiplier
        return table
