"""The challenger GLM, adopted as a model."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.manual.cells import encoded, merge_rows
from ctcore.models.manual.factors import Factor, encode, first_rows, row_labels, unseen_rows
from ctcore.models.rivals.cost import CostGLM
from ctcore.models.rivals.glm import GLM
from ctcore.portfolio.money import NotCovered
from ctcore.predictors.predictor import Experience, Exportable, Relativities, Stage
from ctcore.pricing.book import Peril
from ctcore.recipes import Method, Recipe
from ctcore.responses.cost import Cost
from ctcore.responses.response import Response

if TYPE_CHECKING:
    from ctcore.tariff.rating import Rating


@dataclass(frozen=True)
class _Peril:
    """Its frequency and severity, as one set of tables."""

    name: str
    intercept: float
    effects: Floats
    not_covered: NotCovered | None = None


@dataclass(frozen=True)
class AdoptedGLM(Exportable):
    id, title, short_name = "glm", "GLM of main effects", "GLM"
    advice = "The challenger, as a model that can be changed and signed. It has no intervals and no P."
    options = ("seed",)
    is_rival = "glm"

    glm: GLM | CostGLM
    output: str

    @classmethod
    def fit(cls, experience: Experience, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        rows, response, policy = experience.rows, experience.response, experience.mapping.policy or None
        claims, exposure = response.outcomes(rows)
        factors, codes, fold = encoded(rows, claims, exposure, experience.factors, policy, recipe.seed)
        if isinstance(response, Cost):
            assert response.basis and response.restated is not None
            return cls(CostGLM.fit(rows, response.restated, response.basis, factors, codes, fold), response.id)
        return cls(GLM.fit(factors, merge_rows(codes, claims, exposure, fold), family=response.family), response.id)

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        return cls((CostGLM if isinstance(response, Cost) else GLM).model_validate_json(path.read_bytes()), response.id)

    def save(self, path: Path) -> None:
        path.write_text(self.glm.model_dump_json(), encoding="utf-8")

    def method(self) -> Method:
        note = (
            "A generalised linear model with a log link and no interactions. Levels are shrunk towards the average, "
            "and numbers are penalised cubic splines. The shrinkage is tuned on a fifth of the learning data."
        )
        if isinstance(self.glm, CostGLM):
            note += " Each peril has a Poisson frequency and a Gamma severity."
        return Method(title=self.title, notes=[note])

    def grid(self) -> list[Factor]:
        return (self.glm.frequency[0] if isinstance(self.glm, CostGLM) else self.glm).factors

    @property
    def _perils(self) -> list[_Peril]:
        if isinstance(self.glm, GLM):
            return [_Peril("", self.glm.intercept, np.array(self.glm.effects))]
        return [
            _Peril(
                peril.name,
                f.intercept + s.intercept + np.log(peril.loading),
                np.add(f.effects, s.effects),
                peril.not_covered,
            )
            for peril, f, s in zip(self.glm.basis.perils, self.glm.frequency, self.glm.severity, strict=True)
        ]

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self.glm.predict(policies)

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        found = {
            f.name: (np.array(f.exposure)[f.rows_of(policies[f.name])] == 0) | (f.beyond(policies[f.name]) > 0)
            for f in self.grid()
        }
        return pd.DataFrame(found, policies.index)

    def price_given(self, policies: pd.DataFrame) -> Callable[[np.ndarray], Floats]:
        factors, perils = self.grid(), self._perils
        codes, names = np.vstack([encode(factors, policies), unseen_rows(factors)]), [factor.name for factor in factors]
        covered = [np.append(~p.not_covered.holds(policies), True) if p.not_covered else None for p in perils]

        def price(policy: np.ndarray) -> Floats:
            own, total = codes[policy, np.arange(len(factors))], np.zeros(len(policy))
            for peril, covers in zip(perils, covered, strict=True):
                rates = np.exp(peril.intercept + peril.effects[own].sum(1))
                if peril.not_covered and covers is not None:
                    rates *= covers[policy[:, names.index(peril.not_covered.factor)]]
                total += rates
            return total

        return price

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        """Several perils' tables are blended, as for an average policy."""
        factors, tables = self.grid(), {}
        for factor, start in zip(factors, first_rows(factors), strict=True):
            price = np.zeros(factor.n_rows)
            for peril in self._perils:
                every = [
                    self._relativities(peril, other, first)
                    for other, first in zip(factors, first_rows(factors), strict=True)
                ]
                means = np.prod([np.average(own, weights=f.exposure) for own, f in zip(every, factors, strict=True)])
                own = self._relativities(peril, factor, start)
                price += np.exp(peril.intercept) * means * own / np.average(own, weights=factor.exposure)
            relativity = price / np.average(price, weights=factor.exposure)
            tables[factor.name] = row_labels(factor).assign(relativity=relativity, exposure=factor.exposure)
        return tables

    def perils(self) -> list[Peril]:
        factors, perils, found = self.grid(), self._perils, []
        for peril in perils if len(perils) > 1 else ():
            tables = {}
            for factor, start in zip(factors, first_rows(factors), strict=True):
                own = self._relativities(peril, factor, start)
                tables[factor.name] = pd.DataFrame({"relativity": own / np.average(own, weights=factor.exposure)})
            found.append(Peril(peril.name, peril.not_covered, tables, partial(self._price_of, peril)))
        return found

    def _price_of(self, peril: _Peril, policies: pd.DataFrame) -> Floats:
        rates: Floats = np.exp(peril.intercept + peril.effects[encode(self.grid(), policies)].sum(1))
        return np.where(peril.not_covered.holds(policies), 0, rates) if peril.not_covered else rates

    @property
    def cover_flags(self) -> list[str]:
        return self.glm.basis.cover_flags if isinstance(self.glm, CostGLM) else []

    @staticmethod
    def _relativities(peril: _Peril, factor: Factor, start: int) -> Floats:
        relativities: Floats = np.exp(peril.effects[start : start + factor.n_rows])
        if peril.not_covered and peril.not_covered.factor == factor.name:
            relativities[peril.not_covered.holds(pd.DataFrame({factor.name: factor.examples()}))] = 0
        return relativities

    def rating(self) -> "Rating":
        from ctcore.tariff.rating import Product, Rating
        from ctcore.tariff.tables import Tariff

        perils = self._perils
        products = [
            Product(
                p.name if len(perils) > 1 else "",
                [Tariff(self.grid(), p.intercept, p.effects, [], None)],
                1.0,
                p.not_covered,
            )
            for p in perils
        ]
        return Rating(self.output, products)

    def relativities(self, experience: Experience) -> Relativities:
        return Relativities.balanced(self, self.one_way_tables(), experience, "These are the GLM's tables.")
