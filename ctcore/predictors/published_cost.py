"""Burning cost with a published model's frequency, and the manual's severity."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import pandas as pd

from ctcore.arrays import Floats
from ctcore.models import saving
from ctcore.models.cost import exhibits
from ctcore.models.cost.model import CostEstimates
from ctcore.models.fit import FittedModel
from ctcore.models.manual.factors import Codes, Factor, encode, first_rows, row_labels
from ctcore.models.shapley import PriceGiven
from ctcore.portfolio.summary import Summary
from ctcore.predictors.cost import CostPredictor
from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import (
    Composite,
    Credible,
    Exportable,
    PerilPredictor,
    Relativities,
    Trainable,
    TrainingSet,
    Waterfall,
)
from ctcore.predictors.tables.partial_dependence import APPROXIMATE, tables_of
from ctcore.predictors.tables.tariffs import on_a_manual, tariff_of
from ctcore.predictors.transformers import MOST_ROWS, Base, Deep, Transformer
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.cost import Cost
from ctcore.responses.parts import WHOLE, Part
from ctcore.responses.response import ITSELF, Response
from ctcore.responses.restated_claims import RestatedClaims
from ctcore.tariff.rating import Product, Rating

if TYPE_CHECKING:
    from ctcore.models.cost.published import FrequencyModel, PublishedCostModel

MANUALS_SHARE = 0.1  # of the progress bar
_DESCRIPTION = (
    "For each peril, cost is frequency times capped severity times a loading for large losses. Severity has a manual "
    "rate, which is flat unless its tables beat chance. Each peril's frequency has a model of its own, as follows."
)
_LIMITATIONS = [
    "It gives no interval for a policy's frequency or cost, and has no tables of its own for either.",
    "The P and attention of a cost are those of its frequencies alone. They say nothing of severity.",
]


@dataclass(frozen=True)
class PublishedCost(Trainable, Credible, Composite):
    """A cost model whose frequencies are of `frequency_kind`. Its severities are explained as the default's are."""

    options: ClassVar[tuple[str, ...]] = Transformer.options
    frequency_kind: ClassVar[type[Transformer] | type[InContext]]

    model: "PublishedCostModel"
    part: Part = WHOLE

    @classmethod
    def refusal(cls, portfolio: Summary, response: type[Response]) -> str | None:
        if response is not Cost:
            return f"This model is for burning cost, so it cannot model {response.title}."
        if not portfolio.money.has_counts:
            return "This model learns frequency, and the portfolio has no claim counts. Choose the default model."
        return super().refusal(portfolio, response)

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        from ctcore.models.cost.published import PublishedCostModel

        outcomes, plain = training.outcomes, recipe.model_copy(update={"interactions": "none"})
        assert isinstance(outcomes, RestatedClaims)
        manuals = CostPredictor.fit(
            training, plain, lambda name, done, _: stage(name, MANUALS_SHARE * done, []), executor
        ).model
        factors, perils = outcomes.basis.risk_factors(training.factors), len(outcomes.basis.perils)

        def fit_frequency(k: int, rows: pd.DataFrame) -> "FrequencyModel":
            def report(name: str, done: float, _: list[float]) -> None:
                stage(name, MANUALS_SHARE + (1 - MANUALS_SHARE) * (k + done) / perils, [])

            return cls.frequency_kind.fit(replace(training, rows=rows, factors=factors), recipe, report, executor).model

        return cls(PublishedCostModel.on(manuals, training.rows, outcomes.claims, fit_frequency))

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        from ctcore.models.cost.published import PublishedCostModel

        assert path
        return cls(PublishedCostModel.restore(*saving.read_model(path)))

    def save(self, path: Path) -> None:
        self.model.save(path)

    def in_part(self, part: str) -> Composite:
        named = Part.named(part)
        return CostPredictor(self.model, named) if named.measure == "severity" else replace(self, part=named)

    def method(self) -> Method:
        model, title, notes, settings = self.model, self.title, [_DESCRIPTION], []
        for k, peril in enumerate(model.basis.perils):
            sentences = CostPredictor(model).peril_facts(k)
            if k in model.frequencies:
                method = self._frequency_method(model.frequencies[k])
                title, notes = f"{method.title}, times a manual severity", [_DESCRIPTION, *method.notes]
                of_frequency = [(f"{peril.name}: {name}", value) for name, value in method.settings]
            else:
                sentences.append("That is too little for a network, so its frequency is a manual rate.")
                of_frequency = []
            is_flat = model.models[k, "severity"].manual.is_flat
            sentences.append("Severity is flat." if is_flat else "Severity has tables of its own.")
            settings += [(peril.name, " ".join(sentences)), *of_frequency]
        return Method(title=title, notes=notes, settings=settings, limitations=_LIMITATIONS)

    def _frequency_method(self, frequency: "FrequencyModel") -> Method:
        if not isinstance(frequency, FittedModel):
            return InContext(frequency).method()
        assert issubclass(self.frequency_kind, Transformer)
        return self.frequency_kind(frequency).method()

    @property
    def prior(self) -> float:
        return self.model.priors[self.part.id]

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.model.prices(policies, self.part)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        return self.model.member_prices(policies, self.part)

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.model.unseen(policies), policies.index, self.model.factors)

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.scores_by_part(policies, [])[ITSELF]

    def scores_by_part(self, policies: pd.DataFrame, parts: list[str]) -> dict[str, pd.DataFrame]:
        from ctcore.models.cost.published import PublishedEstimates

        estimates, unseen = PublishedEstimates(self.model, policies), self.model.unseen(policies).any(1)
        severities = [name for name in parts if Part.named(name).measure == "severity"]
        tables = {}
        if severities:
            tables = CostPredictor(self.model, Part("severity")).scores_by_part(policies, severities)
        others = {ITSELF: self.part} | {name: Part.named(name) for name in parts if name not in severities}
        return tables | {name: estimates.explained(part).assign(unseen=unseen) for name, part in others.items()}

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.scores(policies).assign(prior=self.prior)[["prior", "price", "prior_weight"]]

    def by_peril(self, policy: pd.DataFrame) -> pd.DataFrame:
        frequencies = [Part("frequency", k).id for k in range(len(self.model.basis.perils))]
        scores, manuals, rows = self.scores_by_part(policy, frequencies), CostEstimates(self.model, policy), []
        for k, peril in enumerate(self.model.basis.perils):
            frequency, severity = scores[frequencies[k]].iloc[0], manuals.explained(Part("severity", k))
            row = {"peril": peril.name, "loading": peril.loading, "cost": manuals.price(Part("cost", k))[0]}
            row |= {"frequency": frequency["price"], "frequency_weight": frequency["prior_weight"]}
            row |= {"severity": severity.price[0], "severity_weight": severity.weight[0]}
            rows.append(row if peril.covers(policy)[0] else {"peril": f"{peril.name} (not covered)", "cost": 0.0})
        return pd.DataFrame(rows)

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split, scores = super().waterfall(policy), self.scores(policy).iloc[0]
        attention = {name: scores[f"attention_{t}"] for t, name in enumerate(self.model.factors)}
        steps = split.steps.assign(attention=split.steps["name"].map(attention))
        average = pd.DataFrame({"name": ["An average risk with full cover"], "effect": split.start - self.prior})
        return replace(split, start=self.prior, steps=pd.concat([average, steps], ignore_index=True))

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        return exhibits.price_given(self.model, self.part, policies)

    def grid(self) -> list[Factor]:
        return exhibits.grid(self.model)

    def perils(self) -> list[PerilPredictor]:
        perils = self.model.basis.perils
        # It has no tables of its own, so a proposal's are estimated from its prices, starting from these.
        ones = {factor.name: row_labels(factor).assign(relativity=1.0) for factor in self.grid()}
        return [
            PerilPredictor(peril.name, peril.not_covered, ones, replace(self, part=Part("cost", k)).predict)
            for k, peril in enumerate(perils if len(perils) > 1 else [])
        ]

    @property
    def cover_flags(self) -> list[str]:
        return [flag.name for flag in self.model.flags.values()]


class NetworkCost(PublishedCost, Exportable):
    """One whose frequencies are fixed networks, so that tables can approximate it."""

    def relativities(self, training: TrainingSet) -> Relativities:
        grid, rows = self.grid(), training.rows.sample(min(len(training.rows), MOST_ROWS), random_state=0)

        def price_of(codes: Codes) -> Floats:
            by_factor = zip(grid, (codes - first_rows(grid)).T, strict=True)
            return self.predict(pd.DataFrame({f.name: f.examples().to_numpy()[places] for f, places in by_factor}))

        tables = tables_of(price_of, grid, encode(grid, rows), training.outcomes.totals(rows)[1])[1]
        return Relativities.balanced(self.predict, grid, tables, training, APPROXIMATE)


class BaseCost(NetworkCost):
    id, title, short_name = "base-cost", Base.title, Base.short_name
    advice = (
        "Frequency as in the paper, times the manual's severity. It has no intervals, and P is no measure of evidence."
    )
    frequency_kind = Base

    def rating(self) -> Rating:
        model, perils, products = self.model, self.model.basis.perils, []
        for k, peril in enumerate(perils):
            tariffs = [tariff_of(model.priced_by((k, "frequency"))), on_a_manual(model.models[k, "severity"])]
            products.append(Product(peril.name if len(perils) > 1 else "", tariffs, peril.loading, peril.not_covered))
        return Rating("cost", products)


class DeepCost(NetworkCost):
    id, title, short_name = "deep-cost", Deep.title, Deep.short_name
    advice = (
        "Deep frequency, times the manual's severity. It is many times slower without a GPU, has no intervals, and "
        "exports only approximate tables."
    )
    frequency_kind, is_slow = Deep, True

    @classmethod
    def estimate_seconds(cls, training: TrainingSet, recipe: Recipe) -> float:
        """Time a fit to all perils' claims together. Training draws its rows by the claim, so that is about the sum."""
        return Deep.estimate_seconds(training, recipe)

    def rating(self) -> None:
        """Return none, since its layers are no lookup table."""


class InContextCost(PublishedCost):
    """One whose frequencies each consult a pool of their own learning rows. So it is no tariff."""

    id, title, short_name = "in-context-cost", InContext.title, InContext.short_name
    advice = InContext.advice
    frequency_kind = InContext

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split = super().waterfall(policy)
        effect = self.predict(policy) - self.member_predictions(policy).mean(1)
        context = pd.DataFrame({"name": ["Comparable risks"], "effect": effect})
        return replace(split, steps=pd.concat([split.steps, context], ignore_index=True))
