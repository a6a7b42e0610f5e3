"""The Credibility Transformers."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

import ctcore
from ctcore.arrays import Floats
from ctcore.models import shapley
from ctcore.models.fit import FittedModel
from ctcore.models.loading import load_fitted
from ctcore.models.manual.factors import Factor
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, INCUMBENT
from ctcore.portfolio.summary import Summary
from ctcore.predictors.predictor import TARIFF, Credible, Exportable, Relativities, Trainable, TrainingSet, Waterfall
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.frequency import Frequency
from ctcore.responses.response import Response
from ctcore.wording import listed

if TYPE_CHECKING:
    from ctcore.tariff.rating import Rating

MOST_ROWS = 50_000  # that approximate tables are balanced on
_SETTINGS = {
    "members": "Members in the ensemble",
    "seed": "Random seed",
    "embedding_dim": "Embedding width",
    "heads": "Attention heads",
    "feed_forward": "Feed-forward width",
    "alpha": "Alpha (training weight on the individual estimate)",
    "epochs": "Epochs",
    "batch": "Batch size",
    "learning_rate": "Learning rate",
    "weight_decay": "Weight decay",
    "muon": "Size of Muon steps",
    "lasso": "Penalty on single values' effects",
}


@dataclass(frozen=True)
class Transformer(Trainable, Credible, Exportable):
    options: ClassVar[tuple[str, ...]] = ("members", "seed", "smooth", "in_context")
    description: ClassVar[str]

    model: FittedModel

    @classmethod
    def refusal(cls, portfolio: Summary, response: type[Response]) -> str | None:
        if response is not Frequency:
            return f"A {cls.short_name} learns from claim counts, so it cannot model {response.title}."
        return super().refusal(portfolio, response)

    @classmethod
    def unfitted(cls, recipe: Recipe) -> "ctcore.CredibilityTransformer":
        architecture: Any = cls.id
        return ctcore.CredibilityTransformer(
            n_runs=recipe.members, architecture=architecture, interactions=recipe.interactions, random_state=recipe.seed
        )

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        return cls(cls.estimator(training, recipe, stage, executor).model_)

    @classmethod
    def estimator(
        cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None
    ) -> "ctcore.CredibilityTransformer":
        return cls.unfitted(recipe).fit(
            training.rows,
            CLAIMS,
            EXPOSURE,
            *training.factors,
            prior_col=INCUMBENT if recipe.prior == "incumbent" else None,
            increasing_cols=recipe.increasing,
            decreasing_cols=recipe.decreasing,
            smooth_cols=recipe.smooth,
            policy_col=training.policy,
            progress=lambda done, curve: stage("Training", done, curve),
            executor=executor,
        )

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        model = load_fitted(path)
        assert isinstance(model, FittedModel)
        return cls(model)

    def save(self, path: Path) -> None:
        self.model.save(path)

    def settings_rows(self) -> list[tuple[str, str]]:
        chosen = self.model.fit.settings.model_dump()
        return [
            (title, f"{chosen[name]:.3g}" if isinstance(chosen[name], float) else str(chosen[name]))
            for name, title in _SETTINGS.items()
            if chosen.get(name) or name == "seed"
        ]

    def method(self) -> Method:
        fit, settings = self.model.fit, self.settings_rows()
        settings += [
            ("Parameters in one member", f"{self.model.n_parameters:,}"),
            ("Factors kept smooth", listed((factor.name for factor in fit.factors if factor.smooth), 100) or "None"),
            ("Rescaling to balance the learning data", f"{fit.balance:.4f}"),
        ]
        validation = "Each member learns from nine-tenths of the learning data and is validated on the rest."
        return Method(
            title=self.title, notes=[self.description, validation], settings=settings, learning_curve=fit.learning_curve
        )

    @property
    def prior(self) -> float:
        return self.model.prior

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.model.predict(policies)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        return self.model.member_predictions(policies)

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.model.unseen(policies)

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.scores_from(self.model.explain(policies), policies)

    def scores_from(self, explained: pd.DataFrame, policies: pd.DataFrame) -> pd.DataFrame:
        names = {f"attention_{factor.name}": f"attention_{t}" for t, factor in enumerate(self.model.fit.factors)}
        # Single precision halves the file, and is all that the network computes in.
        measures = (
            explained.filter(["prior_weight", "spread", "lower", "upper", *names])
            .rename(columns=names)
            .astype(np.float32)
        )
        return measures.assign(price=explained["individual"], unseen=self.unseen(policies).any(axis=1))

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        explained = self.model.explain(policies)
        return explained.filter(["prior", "individual", "lower", "upper", "prior_weight"]).rename(
            columns={"individual": "price"}
        )

    def price_given(self, policies: pd.DataFrame) -> shapley.PriceGiven:
        return shapley.from_codes(self.model.price_of, self.grid(), policies)

    def grid(self) -> list[Factor]:
        return self.model.fit.factors

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split, explained = super().waterfall(policy), self.model.explain(policy).iloc[0]
        steps = split.steps.assign(attention=[explained[f"attention_{name}"] for name in split.steps["name"]])
        if not np.isclose(split.start, self.prior, rtol=1e-4):
            average = pd.DataFrame({"name": ["An average risk"], "effect": split.start - self.prior})
            return replace(split, start=self.prior, steps=pd.concat([average, steps], ignore_index=True))
        return replace(split, steps=steps)

    def rating(self) -> "Rating | None":
        from ctcore.predictors.tables.tariffs import tariff_of
        from ctcore.tariff.rating import Product, Rating

        tariff = tariff_of(self.model)
        return Rating("frequency", [Product("", [replace(tariff, prior_col=None)])], tariff.prior_col and TARIFF)

    def relativities(self, training: TrainingSet) -> Relativities:
        from ctcore.predictors.tables.partial_dependence import APPROXIMATE, tables_of

        model, factors = self.model, self.model.fit.factors
        rows = training.rows.sample(min(len(training.rows), MOST_ROWS), random_state=0)
        base, tables = tables_of(model.price_of, factors, model.encode(rows), rows[EXPOSURE].to_numpy())
        relativity = np.concatenate([table["relativity"] for table in tables.values()])
        return Relativities(base, tables, lambda frame: base * relativity[model.encode(frame)].prod(1), APPROXIMATE)


class Gated(Transformer):
    """The default of model format 1, which is only ever opened."""

    id, title, short_name = "gated", "Credibility Transformer with Bühlmann gates", "CT"

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split = super().waterfall(policy)
        credibility = self.model.factor_credibility(policy).iloc[0]
        return replace(split, steps=split.steps.assign(z=split.steps["name"].map(credibility)))


class Base(Transformer):
    id, title, short_name = "base", "Credibility Transformer, as published", "base CT"
    advice = "For comparison with the paper. It is less accurate, and its P is no measure of evidence."
    description = (
        "One attention layer weighs each rating factor against the portfolio's prior, following Richman, "
        "Scognamiglio and Wüthrich (2024). Nothing in it ties P to the volume of data."
    )


class Deep(Transformer):
    id, title, short_name = "deep", "Deep Credibility Transformer", "deep CT"
    advice = "For large portfolios. It is many times slower without a GPU, and exports only approximate tables."
    description = (
        "Three attention layers, following Richman, Scognamiglio and Wüthrich (2024). P and attention are those of "
        "the first layer."
    )
    is_slow = True

    @classmethod
    def estimate_seconds(cls, training: TrainingSet, recipe: Recipe) -> float:
        return cls.unfitted(recipe).estimate_seconds(training.rows, CLAIMS, EXPOSURE, *training.factors)

    def rating(self) -> None:
        """Return none, since its layers are no lookup table."""
