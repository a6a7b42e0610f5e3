"""A GLM of main effects for each of a response's components. It is a challenger, and can be adopted as a model."""

import json
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.families import LOG
from ctcore.models.manual.cells import encoded, merge_rows
from ctcore.models.manual.factors import Codes, Factor, encode, first_rows, row_labels, unseen_rows
from ctcore.models.rivals.glm import GLM, LEVEL_PENALTIES, MONEY_PENALTIES
from ctcore.models.shapley import PriceGiven
from ctcore.portfolio.money import NotCovered
from ctcore.predictors.predictor import Exportable, PerilPredictor, Relativities, Trainable, TrainingSet
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.response import ITSELF, Response
from ctcore.tariff.rating import Product, Rating
from ctcore.tariff.tables import Tariff
from ctcore.wording import listed


def fit_components(
    training: TrainingSet, factors: list[Factor], codes: Codes, fold: NDArray[np.int8]
) -> dict[str, GLM]:
    """Fit a GLM to each component of a response. `factors`, `codes` and `fold` are from `cells.encoded`."""
    response, glms = training.response, {}
    # A factor that has one value throughout gets no effects.
    flags = np.array([factor.name in response.cover_flags for factor in factors])
    codes = np.where(flags, codes[0], codes) if flags.any() else codes
    for product in response.products:
        totals = [training.outcomes.totals(training.rows, part) for part in product.components]
        for part, (outcome, weight) in zip(product.components, totals, strict=True):
            component, used = response.in_part(part), weight > 0
            outcome = outcome[used]
            if component.family.power >= 2:  # glum needs these above zero. So small a one does what a nil claim would.
                outcome = outcome.clip(min=1e-6 * outcome.mean())
            weight, penalties = weight[used], LEVEL_PENALTIES
            if 1 < (power := component.family.power) < 2:
                # Penalties are in claims, so money is weighted until a row with a cost tells what one claim would.
                scale = np.count_nonzero(outcome) / (weight.sum() * (outcome.sum() / weight.sum()) ** (2 - power))
                outcome, weight, penalties = outcome * scale, weight * scale, MONEY_PENALTIES
            cells = merge_rows(codes if used.all() else codes[used], outcome, weight, fold[used])
            glms[part] = GLM.fit(factors, cells, penalties, component.family, component.link)
        if len(totals) > 1:
            # Each component is balanced alone, but their product over the policies need not be.
            expected = totals[0][1] @ np.exp(sum(glms[part].linear_predictor(codes) for part in product.components))
            last = glms[product.components[-1]]
            last.intercept += float(np.log(totals[-1][0].sum() / expected))
    return glms


@dataclass(frozen=True)
class _MergedProduct:
    """One of a response's products, with its components' GLMs added into one set of effects."""

    name: str
    intercept: float
    effects: Floats
    not_covered: NotCovered | None


@dataclass(frozen=True)
class GLMPredictor(Trainable, Exportable):
    id, title, short_name = "glm", "GLM of main effects", "GLM"
    advice = "The challenger, as a model that can be changed and signed. It has no intervals and no P."
    options = ("seed",)
    is_rival = "glm"

    response: Response
    glms: dict[str, GLM]  # by component; they share one list of factors

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        factors, codes, fold = encoded(training.rows, *training.totals, training.factors, training.policy, recipe.seed)
        return cls(training.response, fit_components(training, factors, codes, fold))

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        stored = json.loads(path.read_bytes())
        if "glms" not in stored:
            from ctcore.legacy.challengers import upgraded_glms

            stored = {"glms": upgraded_glms(stored)}
        return cls(response, {part: GLM.model_validate(glm) for part, glm in stored["glms"].items()})

    def save(self, path: Path) -> None:
        glms = {part: glm.model_dump(mode="json") for part, glm in self.glms.items()}
        path.write_text(json.dumps({"glms": glms}), encoding="utf-8")

    def method(self) -> Method:
        note = (
            f"A generalised linear model with a {self.response.link.name} link and no interactions. Levels are shrunk "
            "towards the average, and numbers are penalised cubic splines. The shrinkage is tuned on a fifth of the "
            "learning data."
        )
        if len(self.glms) > 1:
            components = [self.response.in_part(part) for part in self.response.products[0].components]
            note += f" Each peril has {listed(f'a {part.family.name} {part.words.measure}' for part in components)}."
        return Method(title=self.title, notes=[note])

    def grid(self) -> list[Factor]:
        return next(iter(self.glms.values())).factors

    @property
    def cover_flags(self) -> list[str]:
        return self.response.cover_flags

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.predict_parts(policies, [])[ITSELF]

    def predict_parts(self, policies: pd.DataFrame, parts: Sequence[str]) -> dict[str, Floats]:
        codes, link = encode(self.grid(), policies), self.response.link
        rates = {part: link.inverse(glm.linear_predictor(codes)) for part, glm in self.glms.items()}
        return {part: self.response.in_part(part).combine(rates, policies) for part in (ITSELF, *parts)}

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for factor in self.grid():
            values = policies[factor.name]
            columns[factor.name] = (np.array(factor.exposure)[factor.rows_of(values)] == 0) | (
                factor.beyond(values) > 0
            )
        return pd.DataFrame(columns, policies.index)

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        factors, products = self.grid(), self._products
        codes, names = np.vstack([encode(factors, policies), unseen_rows(factors)]), [factor.name for factor in factors]
        covered = [np.append(~p.not_covered.holds(policies), True) if p.not_covered else None for p in products]

        def price(policy: np.ndarray) -> Floats:
            mixed, total = codes[policy, np.arange(len(factors))], np.zeros(len(policy))
            for product, covers in zip(products, covered, strict=True):
                rates = self.response.link.inverse(product.intercept + product.effects[mixed].sum(1))
                if product.not_covered and covers is not None:
                    rates *= covers[policy[:, names.index(product.not_covered.factor)]]
                total += rates
            return total

        return price

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        """Return its relativities, with several perils' blended as for an average policy. Only a log link has any."""
        if self.response.link != LOG:
            return {}
        factors = self.grid()
        prices = [np.zeros(factor.n_rows) for factor in factors]
        for product in self._products:
            relativities = self._relativities(product)
            means = [np.average(table, weights=f.exposure) for table, f in zip(relativities, factors, strict=True)]
            for price, table, mean in zip(prices, relativities, means, strict=True):
                price += np.exp(product.intercept) * np.prod(means) * table / mean
        return {
            factor.name: row_labels(factor).assign(
                relativity=price / np.average(price, weights=factor.exposure), exposure=factor.exposure
            )
            for factor, price in zip(factors, prices, strict=True)
        }

    def perils(self) -> list[PerilPredictor]:
        perils = []
        for product in self._products if len(self._products) > 1 else ():
            tables = {
                factor.name: pd.DataFrame({"relativity": table / np.average(table, weights=factor.exposure)})
                for factor, table in zip(self.grid(), self._relativities(product), strict=True)
            }
            perils.append(PerilPredictor(product.name, product.not_covered, tables, partial(self._price_of, product)))
        return perils

    def rating(self) -> Rating:
        if self.response.link != LOG:
            raise InputError(f"A tariff multiplies, so a GLM with a {self.response.link.name} link cannot be exported.")
        products = []
        for product in self._products:
            tariff = Tariff(self.grid(), product.intercept, product.effects, [], None)
            products.append(
                Product(product.name if len(self._products) > 1 else "", [tariff], 1.0, product.not_covered)
            )
        return Rating(self.response.id, products)

    def relativities(self, training: TrainingSet) -> Relativities:
        tables = self.one_way_tables()
        return Relativities.balanced(self.predict, self.grid(), tables, training, "These are the GLM's tables.")

    @cached_property
    def _products(self) -> list[_MergedProduct]:
        merged = []
        for product in self.response.products:
            glms = [self.glms[part] for part in product.components]
            intercept = sum(glm.intercept for glm in glms) + np.log(product.multiplier)
            effects = np.sum([glm.effects for glm in glms], axis=0)
            merged.append(_MergedProduct(product.name, intercept, effects, product.not_covered))
        return merged

    def _price_of(self, product: _MergedProduct, policies: pd.DataFrame) -> Floats:
        rates: Floats = np.exp(product.intercept + product.effects[encode(self.grid(), policies)].sum(1))
        return np.where(product.not_covered.holds(policies), 0, rates) if product.not_covered else rates

    def _relativities(self, product: _MergedProduct) -> list[Floats]:
        """Return a product's table for each factor, with nil where there is no cover."""
        factors, rule = self.grid(), product.not_covered
        tables = np.split(np.exp(product.effects), first_rows(factors)[1:])
        for factor, table in zip(factors, tables, strict=True):
            if rule and rule.factor == factor.name:
                table[rule.holds(pd.DataFrame({factor.name: factor.examples()}))] = 0
        return tables
