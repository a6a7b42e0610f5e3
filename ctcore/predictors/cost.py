"""The default model of burning cost."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models import saving
from ctcore.models.cost import exhibits
from ctcore.models.cost.model import CostEstimates, CostModel
from ctcore.models.fit import ManualOptions
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.manual import Manual
from ctcore.models.shapley import PriceGiven
from ctcore.portfolio.columns import INCUMBENT
from ctcore.portfolio.summary import Summary
from ctcore.predictors import own_tables
from ctcore.predictors.buhlmann import INTERACTIONS, LIMITATIONS, BuhlmannPredictor, shape_settings
from ctcore.predictors.predictor import (
    TARIFF,
    Composite,
    Exportable,
    PerilPredictor,
    Relativities,
    Tabulated,
    Trainable,
    TrainingSet,
    Waterfall,
)
from ctcore.predictors.tables.tariffs import on_a_manual
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.cost import Cost
from ctcore.responses.parts import WHOLE, Part, components, multiplier
from ctcore.responses.response import ITSELF, Response
from ctcore.responses.restated_claims import RestatedClaims
from ctcore.tariff.rating import Product, Rating
from ctcore.wording import listed

if TYPE_CHECKING:
    from ctcore.models.cost.fitting import RowsWithClaims

_DESCRIPTION = (
    "For each peril, cost is frequency times capped severity times a loading for large losses. Frequency and severity "
    "each have a manual rate, in which a value's own claims count as far as their credibility allows, so each has its "
    "own prior, P and interval. Frequency may also have interactions. Severity is flat unless its tables beat chance."
)
_TWEEDIE_TITLE = "Tweedie manual rate"
_TWEEDIE_DESCRIPTION = (
    "The book has no claim counts, so each peril's cost has one manual rate, fitted by Tweedie deviance. A value's own "
    "cost counts as far as its credibility allows, so each price has its prior, P and interval."
)
_PRIORS = {"portfolio": "The portfolio's cost", "incumbent": "The incumbent's cost", "premium": "The current premium"}


@dataclass(frozen=True)
class CostPredictor(Trainable, Tabulated, Exportable, Composite):
    id, title, short_name = "burning-cost", "Credibility Transformers for frequency and severity", "CT"
    advice = "The usual choice: a frequency and a severity for each peril, with an interval for every price."
    options = (
        "interactions",
        "prior",
        "increasing",
        "decreasing",
        "members",
        "seed",
        "smooth",
        "history",
        "in_context",
    )
    needs_every_row = False

    model: CostModel
    part: Part = WHOLE
    prior_name: str = "portfolio"

    @classmethod
    def refusal(cls, portfolio: Summary, response: type[Response]) -> str | None:
        if response is not Cost:
            return f"This model is for burning cost, so it cannot model {response.title}."
        return super().refusal(portfolio, response)

    @classmethod
    def name_for(cls, recipe: Recipe) -> str:
        return BuhlmannPredictor.name_for(recipe)

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        from ctcore.models.cost.fitting import CostSpecification, fit_cost

        rows, outcomes, (categorical, continuous) = training.rows, training.outcomes, training.factors
        assert isinstance(outcomes, RestatedClaims)
        options = ManualOptions.checked(
            rows, continuous, recipe.interactions, recipe.increasing, recipe.decreasing, None
        )
        prior_col, policy = None if recipe.prior == "portfolio" else INCUMBENT, training.policy
        specification = CostSpecification(
            categorical, continuous, options, recipe.smooth, policy, prior_col, recipe.members, recipe.seed
        )
        with training.book.then(_with_claims).cached() as book:
            model = fit_cost(book, outcomes.basis, specification, executor, lambda done, _: stage("Training", done, []))
        return cls(model, prior_name=recipe.prior)

    @classmethod
    def sampling_note(cls, training: TrainingSet, recipe: Recipe) -> str | None:
        assert isinstance(training.outcomes, RestatedClaims)
        has_none = recipe.interactions == "network" and not training.outcomes.basis.has_counts
        return None if has_none else BuhlmannPredictor.sampling_note(training, recipe)

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        return cls(CostModel.restore(*saving.read_model(path)))

    def save(self, path: Path) -> None:
        saving.write_model(path, *self.model.contents())

    def in_part(self, part: str) -> Self:
        return replace(self, part=Part.named(part))

    def method(self) -> Method:
        first, has_counts = self.model.first(), self.model.basis.has_counts
        options = first.manual_fit.options
        settings = [
            ("Prior", _PRIORS[self.prior_name]),
            ("Interactions in frequency" if has_counts else "Interactions", INTERACTIONS[options.interactions]),
            *shape_settings(first),
            ("Random seed", str(first.fit.settings.seed)),
            *((peril.name, self._how(k)) for k, peril in enumerate(self.model.basis.perils)),
        ]
        title, note = (self.title, _DESCRIPTION) if has_counts else (_TWEEDIE_TITLE, _TWEEDIE_DESCRIPTION)
        return Method(title=title, notes=[note], settings=settings, limitations=LIMITATIONS)

    def peril_facts(self, k: int) -> list[str]:
        """Return sentences on what a peril learned from, and who has its cover."""
        peril, frequency, has_counts = self.model.basis.perils[k], self.model.first(k), self.model.basis.has_counts
        sentences = [
            f"Learned from {frequency.fit.total:,.0f} claims{', as restated' if self.model.basis.as_at else ''}."
            if has_counts
            else f"Learned from {frequency.fit.rows:,} rows."
        ]
        if len(peril.members) > 1:
            sentences.append(f"It pools {listed(peril.members, 30)}, which have too few claims to stand alone.")
        if peril.not_covered:
            sentences.append(f"Not covered where {peril.not_covered.factor} is {listed(peril.not_covered.levels, 10)}.")
        return sentences

    def _how(self, k: int) -> str:
        sentences, frequency = self.peril_facts(k), self.model.first(k)
        if not self.model.basis.has_counts:
            if frequency.manual.is_flat:
                sentences.append("Too few have a loss to tell risks apart.")
            return " ".join(sentences)
        severity = self.model.models[k, "severity"]
        if frequency.manual.is_flat:
            return " ".join([*sentences, "That is too few to tell risks apart, so frequency and severity are flat."])
        if credibility := frequency.manual_fit.credibility:
            sentences.append(f"Frequency has interactions, with a credibility of {credibility:.2f}.")
        flat = "Severity is flat: no factor's effect on it could be told from chance."
        return " ".join([*sentences, flat if severity.manual.is_flat else "Severity has tables of its own."])

    @property
    def prior(self) -> float:
        return self.model.priors[self.part.id]

    @property
    def terms(self) -> list[int]:
        manuals = (self.model.models[key].manual for key in self.part.models(self.model.basis))
        return [len(manual.factors) + len(manual.tables) for manual in manuals]

    def without_networks(self) -> Self:
        return replace(self, model=self.model.without_networks())

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.model.prices(policies, self.part)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        return self.model.member_prices(policies, self.part)

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.model.unseen(policies), policies.index, self.model.factors)

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.scores_by_part(policies, [])[ITSELF]

    def scores_by_part(self, policies: pd.DataFrame, parts: list[str]) -> dict[str, pd.DataFrame]:
        estimates, unseen = CostEstimates(self.model, policies), self.model.unseen(policies).any(1)
        terms = {key: model.manual.terms(estimates.each[key].codes) for key, model in self.model.models.items()}
        tables = {}
        for name, part in ({ITSELF: self.part} | {name: Part.named(name) for name in parts}).items():
            explained = estimates.explained(part)
            columns = {
                "prior_weight": explained.weight,
                "spread": explained.spread,
                "lower": explained.lower,
                "upper": explained.upper,
            }
            columns |= {f"attention_{t}": share for t, share in enumerate(explained.attention.T)}
            columns |= {f"share_{j}": share for j, share in enumerate(explained.shares)}
            table: dict[str, Any] = {column: values.astype(np.float32) for column, values in columns.items()}
            for j, key in enumerate(part.models(self.model.basis)):
                table |= {f"term_{j}_{k}": column for k, column in enumerate(terms[key].T)}
            tables[name] = pd.DataFrame(table | {"price": explained.price, "unseen": unseen}, policies.index)
        return tables

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        explained = CostEstimates(self.model, policies).explained(self.part)
        columns = {
            "price": explained.price,
            "lower": explained.lower,
            "upper": explained.upper,
            "prior_weight": explained.weight,
        }
        return pd.DataFrame({"prior": self.prior} | columns, policies.index)

    def by_peril(self, policy: pd.DataFrame) -> pd.DataFrame:
        estimates, rows = CostEstimates(self.model, policy), []
        for k, peril in enumerate(self.model.basis.perils):
            row: dict[str, Any] = {"peril": peril.name, "loading": peril.loading}
            for measure in (*components(self.model.basis), "cost"):
                explained = estimates.explained(Part(measure, k))
                row |= {measure: explained.price[0], f"{measure}_weight": explained.weight[0]}
                row |= {f"{measure}_low": explained.lower[0], f"{measure}_high": explained.upper[0]}
            rows.append(row if peril.covers(policy)[0] else {"peril": f"{peril.name} (not covered)", "cost": 0.0})
        return pd.DataFrame(rows)

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        return exhibits.price_given(self.model, self.part, policies)

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        start, reached = exhibits.waterfall(self.model, self.part, policy)
        prices = np.array([start, *reached.values()])
        attention = CostEstimates(self.model, policy).explained(self.part).attention[0]
        steps = pd.DataFrame({"name": list(reached), "effect": np.diff(prices)})
        steps["multiplier"] = np.divide(prices[1:], prices[:-1], out=np.ones(len(steps)), where=prices[:-1] > 0)
        steps["attention"] = steps["name"].map(dict(zip(self.model.factors, attention, strict=True)))
        notes = ["Each step is what its multiplier adds to the price so far. The steps add up to the price exactly."]
        if self.model.tariff:
            notes.append("The prior is this policy's current tariff, scaled to cost, which a what-if does not change.")
        if unseen := [name for name, is_unseen in self.unseen(policy).iloc[0].items() if is_unseen]:
            notes.append(
                f"The model never saw this value of {listed(map(str, unseen))}: a level counts as average, or as its "
                "parent code, and a number as the edge of the learning range."
            )
        return Waterfall(start, steps, " ".join(notes))

    def grid(self) -> list[Factor]:
        return exhibits.grid(self.model)

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        return exhibits.relativities(self.model, self.part)

    @property
    def is_described_by_tables(self) -> bool:
        return not (self.model.tariff or self.model.first().manual_fit.options.coordinates)

    def perils(self) -> list[PerilPredictor]:
        perils = self.model.basis.perils
        parts = [replace(self, part=Part("cost", k)) for k in range(len(perils))] if len(perils) > 1 else []
        return [
            PerilPredictor(peril.name, peril.not_covered, part.one_way_tables(), part.predict)
            for peril, part in zip(perils, parts, strict=False)
        ]

    @property
    def cover_flags(self) -> list[str]:
        return [flag.name for flag in self.model.flags.values()]

    def manuals(self) -> list[tuple[Manual, float]]:
        return [
            (self.model.models[k, measure].manual, self.model.shares[k])
            for k, measure in self.part.models(self.model.basis)
        ]

    def own_tables(self) -> dict[str, pd.DataFrame]:
        options = self.model.first().manual_fit.options
        return {"own_tables": own_tables.stacked(own_tables.one_way(self.grid(), self.one_way_tables(), options))}

    def rating(self) -> Rating:
        """Return the rating of all perils' cost or, in the part "frequency", of their claims."""
        products, tariff, perils, measure = [], self.model.tariff, self.model.basis.perils, self.part.measure
        for k, peril in enumerate(perils):
            tariffs = [on_a_manual(self.model.models[key]) for key in Part(measure, k).models(self.model.basis)]
            loading = multiplier(self.model.basis, k) if measure == "cost" else 1.0
            scale, share = (loading / tariff.means[k], tariff.shares[k]) if tariff else (loading, 1.0)
            products.append(Product(peril.name if len(perils) > 1 else "", tariffs, scale, peril.not_covered, share))
        return Rating(measure, products, TARIFF if tariff else None)

    def relativities(self, training: TrainingSet) -> Relativities:
        note = "Each table blends the perils' own tables by their shares of cost."
        if self.model.tariff:
            note += " They are moves from the current tariff, which they leave out."
        return Relativities.balanced(self.predict, self.grid(), self.one_way_tables(), training, note)


def _with_claims(training: TrainingSet) -> "RowsWithClaims":
    from ctcore.models.cost.fitting import RowsWithClaims

    assert isinstance(training.outcomes, RestatedClaims)
    return RowsWithClaims(training.rows, training.outcomes.claims)
