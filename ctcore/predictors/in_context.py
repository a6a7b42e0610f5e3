"""A Credibility Transformer that also consults a reference pool. Its prices follow the pool, so it is no tariff."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd

import ctcore
from ctcore.arrays import Floats
from ctcore.models.loading import load_fitted
from ctcore.models.manual.factors import Factor
from ctcore.models.shapley import PriceGiven
from ctcore.portfolio.columns import CLAIMS, EXPOSURE
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.predictors.predictor import Credible, Trainable, TrainingSet, Waterfall
from ctcore.predictors.transformers import Base, Deep, Gated, Transformer
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.response import Response

if TYPE_CHECKING:
    from ctcore.models.in_context.model import InContextModel

_BASES: dict[str, type[Transformer]] = {kind.id: kind for kind in (BuhlmannPredictor, Base, Deep)}


@dataclass(frozen=True)
class InContext(Trainable, Credible):
    id, title, short_name = "in-context", "With in-context learning", "with ICL"
    advice = "Lets new experience move prices without retraining."
    lacking = (
        "Only a model of frequency that was trained with in-context learning can take later experience into its pool."
    )

    model: "InContextModel"

    @property
    def base(self) -> Transformer:
        base = self.model.base
        is_gated = base.fit.settings.architecture == BuhlmannPredictor.id and not base.fit.manual
        return (Gated if is_gated else _BASES[base.fit.settings.architecture])(base)

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        base = _BASES[recipe.architecture].estimator(
            training, recipe, lambda name, done, curve: stage(name, done / 2, curve), executor
        )
        curve = base.fit_.learning_curve
        model = ctcore.ICLCredibilityTransformer(base).fit_icl(
            training.rows,
            CLAIMS,
            EXPOSURE,
            policy_col=training.policy,
            time_col=training.time,
            fine_tune=recipe.fine_tune,
            progress=lambda done, _: stage("Learning from context", (1 + done) / 2, curve),
        )
        return cls(model.model_)

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        from ctcore.models.in_context.model import InContextModel

        assert path
        model = load_fitted(path)
        assert isinstance(model, InContextModel)
        return cls(model)

    def save(self, path: Path) -> None:
        self.model.save(path)

    def method(self) -> Method:
        base, fit = self.base.method(), self.model.fit
        settings = list(base.settings)
        for phase, curve in fit.learning_curves.items():
            gain = curve[0] - min(curve)
            result = (
                f"Validation deviance fell by {gain:.4f}"
                if gain > 0
                else "No clear gain on validation data, so it plays no part"
            )
            settings.append((f"In-context phase {phase}", result))
        settings += [
            ("Comparable risks for each price", str(fit.context_k)),
            ("Reference pool hash", self.model.pool_hash()),
        ]
        return base.model_copy(update={"title": f"{base.title}, with in-context learning", "settings": settings})

    @property
    def prior(self) -> float:
        return self.base.prior

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.model.predict(policies)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        return self.base.member_predictions(policies)

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.base.unseen(policies)

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        return self.base.price_given(policies)

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.base.scores_from(self.model.explain(policies), policies)

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        explained = self.model.explain(policies).rename(columns={"base": "without_context", "individual": "price"})
        return explained.filter(["prior", "without_context", "price", "lower", "upper", "prior_weight"])

    def grid(self) -> list[Factor]:
        return self.base.grid()

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split = self.base.waterfall(policy)
        context = pd.DataFrame(
            {"name": ["Comparable risks"], "effect": self.predict(policy) - self.base.predict(policy)}
        )
        return replace(split, steps=pd.concat([split.steps, context], ignore_index=True))
