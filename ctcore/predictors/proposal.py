"""A fitted model with a committee's changes. It has whichever abilities that model has."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.inputs import require_columns
from ctcore.models.manual.factors import Factor, row_labels
from ctcore.models.manual.manual import Manual
from ctcore.predictors.predictor import (
    Credible,
    Experience,
    Exportable,
    Quoting,
    Relativities,
    Stage,
    Tabulated,
    Waterfall,
)
from ctcore.pricing.proposed import Proposed
from ctcore.recipes import Method, Recipe
from ctcore.responses.response import Response
from ctcore.tariff.premium import CURRENT

if TYPE_CHECKING:
    from ctcore.tariff.rating import Rating


@dataclass(frozen=True)
class Proposal(Tabulated, Exportable):
    """Its price, as a predictor, is a rate of the response. If it sets a premium, that is `proposed` in its scores,
    and is what it quotes.
    """

    id, title, short_name, advice = "proposal", "Proposal", "proposal", ""

    fitted: Quoting
    proposed: Proposed
    output: str  # the response's id

    @classmethod
    def fit(cls, experience: Experience, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        raise TypeError("A proposal is made from a fitted model.")

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        raise TypeError("A proposal is opened with its fitted model.")

    @classmethod
    def segment_variances(cls, path: Path, part: str) -> list[Callable[[Any], Floats]]:
        raise TypeError("A proposal's errors are its fitted model's.")

    def save(self, path: Path) -> None:
        path.write_text(self.proposed.model_dump_json(), encoding="utf-8")

    def method(self) -> Method:
        return self.fitted.method()

    @property
    def prior(self) -> float:
        return cast(Credible, self.fitted).prior

    @property
    def terms(self) -> list[int]:
        return cast(Tabulated, self.fitted).terms

    def manuals(self) -> list[tuple[Manual, float]]:
        return cast(Tabulated, self.fitted).manuals()

    def own_tables(self) -> dict[str, pd.DataFrame]:
        """None: its tables are set beside the fitted model's under Rates."""
        return {}

    def grid(self) -> list[Factor]:
        return [table.factor for table in self.proposed.tables]

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        return self.fitted.unseen(policies)

    def _rate(self, fitted: Floats, policies: pd.DataFrame) -> Floats:
        require_columns(policies, [factor.name for factor in self.grid()])
        return self.proposed.rate(fitted, self.proposed.rows(policies))

    def _shipped(self, rate: Floats, policies: pd.DataFrame) -> Floats:
        current = policies[CURRENT].to_numpy(float) if CURRENT in policies else np.nan
        return self.proposed.pricing.price(rate, current) if self.proposed.pricing else rate

    def _price(self, fitted: Floats, policies: pd.DataFrame) -> Floats:
        rate = self._rate(fitted, policies)
        return rate if self.proposed.is_premium else self._shipped(rate, policies)

    def predict(self, policies: pd.DataFrame) -> Floats:
        return self._price(self.fitted.predict(policies), policies)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        """Before any limits."""
        return self._rate(self.fitted.member_predictions(policies), policies)

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        scores = self.fitted.scores(policies)
        fitted = scores["price"].to_numpy()
        scores = scores.assign(fitted=fitted, price=self._price(fitted, policies))
        if self.proposed.is_premium:
            scores["proposed"] = self._shipped(scores["price"].to_numpy(), policies)
        return scores

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Each end of the fitted model's interval goes through the same changes and limits as the price."""
        quotes = self.fitted.quote(policies)
        fitted = quotes["price"].to_numpy()
        rate = self._rate(fitted, policies)
        for name in {"price", "lower", "upper"} & set(quotes):
            multiple = np.divide(quotes[name].to_numpy(), fitted, out=np.ones(len(rate)), where=fitted > 0)
            quotes[name] = self._shipped(rate * multiple, policies)
        if (pricing := self.proposed.pricing) and self.proposed.is_premium:
            fitted = self.proposed.technical_scale * (fitted + pricing.fixed_expense)
            quotes = quotes.drop(columns="prior", errors="ignore")  # it is a cost, and these are premiums
        return quotes.assign(fitted=fitted)

    def price_given(self, policies: pd.DataFrame) -> Callable[[np.ndarray], Floats]:
        fitted = self.fitted.price_given(policies)
        rows = [np.append(own, f.unseen_row) for own, f in zip(self.proposed.rows(policies), self.grid(), strict=True)]
        return lambda policy: self.proposed.rate(fitted(policy), [own[policy[:, t]] for t, own in enumerate(rows)])

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split, proposed = self.fitted.waterfall(policy), self.proposed
        fitted, rows = float(self.fitted.predict(policy)[0]), [own[0] for own in proposed.rows(policy)]
        moves = {
            f"Change to {table.factor.name}": table.proposed[row] / table.indicated[row]
            for table, row in zip(proposed.tables, rows, strict=True)
        }
        rest = self._rate(np.array([fitted]), policy)[0] / (fitted * np.prod(list(moves.values())))
        moves["Tables only, and any rebasing" if proposed.tables_only else "Rebasing"] = rest
        moves["Target and limits"] = self.predict(policy)[0] / (fitted * np.prod(list(moves.values())))
        added = pd.Series(moves).loc[lambda multiples: ~np.isclose(multiples, 1, rtol=1e-12, atol=0)]
        steps = added.rename_axis("name").reset_index(name="multiplier")
        steps["effect"] = np.diff([fitted, *fitted * added.cumprod()])
        return replace(split, steps=pd.concat([split.steps, steps], ignore_index=True) if len(steps) else split.steps)

    def premium_steps(self, policy: pd.DataFrame) -> dict[str, float]:
        """The premium reached at each step; none unless it sets one."""
        pricing = self.proposed.pricing
        if not (pricing and self.proposed.is_premium):
            return {}
        rate = self.predict(policy)
        steps = {"With expenses, at the target": pricing.scale * (rate + pricing.fixed_expense)}
        steps["New business, after the minimum"] = pricing.new_business(rate)
        if CURRENT in policy and policy[CURRENT].iloc[0] > 0:
            steps |= {
                "What it pays now": policy[CURRENT].to_numpy(),
                "Renewal, after the limits": self._shipped(rate, policy),
            }
        return {name: float(values[0]) for name, values in steps.items()}

    def rating(self) -> "Rating | None":
        from ctcore.tariff.rating import Product, Rating
        from ctcore.tariff.tables import Tariff

        proposed = self.proposed
        output = "premium" if proposed.is_premium else self.output
        tariff = Tariff(
            self.grid(), float(np.log(proposed.base)), np.log(np.concatenate(proposed.multipliers())), [], None
        )
        if proposed.perils:
            products = []
            for peril in proposed.perils:
                departures = np.concatenate(peril.departures)
                # Where there is no cover, its rule gives the nil.
                own = Tariff(self.grid(), np.log(peril.share), np.log(np.where(departures, departures, 1)), [], None)
                products.append(Product(peril.name, [own], not_covered=peril.not_covered))
            return Rating(output, products, overall=tariff, pricing=proposed.pricing)
        if proposed.tables_only:
            return Rating(output, [Product("", [tariff])], pricing=proposed.pricing)
        fitted = cast(Exportable, self.fitted).rating()
        return fitted and replace(fitted, output=output, overall=tariff, pricing=proposed.pricing)

    def relativities(self, experience: Experience) -> Relativities:
        tables = {t.factor.name: row_labels(t.factor).assign(relativity=t.proposed) for t in self.proposed.tables}
        note = "These are the proposed tables, before any expenses, target or limits."
        return Relativities.balanced(self, tables, experience, note)
