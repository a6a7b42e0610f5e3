"""What every predictor offers, and the further abilities that one may have.

An ability is a base class, so a page can ask what a stored model can explain without opening it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models import shapley
from ctcore.models.manual.factors import Factor, encode
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.summary import Summary
from ctcore.pricing.book import Peril
from ctcore.recipes import Method, Recipe
from ctcore.responses.response import Response

if TYPE_CHECKING:
    from ctcore.models.manual.manual import Manual
    from ctcore.tariff.rating import Rating

TARIFF = "current_tariff"  # what exports and quotes call the prior, if that is a column
BALANCE = "Balance to the book's total"

# Hears what is being done, the share of it that is done, and the learning curve so far.
Stage = Callable[[str, float, list[float]], None]


@dataclass(frozen=True)
class Experience:
    """A portfolio's learning rows. Audit-only columns are never among them."""

    rows: pd.DataFrame
    mapping: Mapping
    response: Response

    @property
    def factors(self) -> tuple[list[str], list[str]]:
        """The categorical ones, and the continuous ones."""
        return self.mapping.categorical or [], self.mapping.continuous or []


class Predictor(ABC):
    id: ClassVar[str]
    title: ClassVar[str]
    short_name: ClassVar[str]  # in a model's default name
    advice: ClassVar[str]  # on when to choose it
    options: ClassVar[tuple[str, ...]] = ()  # fields of a `Recipe`
    is_rival: ClassVar[str] = ""  # the id of a rival that gives the same prices, and so is no rival to it
    is_slow: ClassVar[bool] = False  # so the user is first told how long it should take
    lacking: ClassVar[str]  # of an ability: what to tell a user who asks it of a model without it

    @classmethod
    def refusal(cls, portfolio: Summary, response: Response) -> str | None:
        """Why it cannot be fitted to such a portfolio, if it cannot."""
        if portfolio.mapping.factors:
            return None
        return "This portfolio has no rating factors. Import it again and name some."

    @classmethod
    def name_for(cls, recipe: Recipe) -> str:
        return cls.short_name

    @classmethod
    def estimate_seconds(cls, experience: Experience, recipe: Recipe) -> float | None:
        return None

    @classmethod
    @abstractmethod
    def fit(cls, experience: Experience, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self: ...

    @classmethod
    @abstractmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        """`path` is None if `save` wrote nothing."""

    @abstractmethod
    def save(self, path: Path) -> None: ...

    @abstractmethod
    def method(self) -> Method: ...

    @abstractmethod
    def predict(self, policies: pd.DataFrame) -> Floats: ...

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Its columns of the scored table."""
        return pd.DataFrame({"price": self.predict(policies)}, policies.index)


@dataclass(frozen=True)
class Waterfall:
    """One policy's price: `start` plus the steps' `effect`. A step has a `name` and perhaps `z` and `attention`."""

    start: float
    steps: pd.DataFrame
    note: str  # on how the price was split

    def from_prior(self, prior: float) -> "Waterfall":
        """With no factor known, a model's price can lie a little off its prior. That gets a step of its own."""
        if np.isclose(self.start, prior):
            return self
        step = pd.DataFrame([{"name": BALANCE, "effect": self.start - prior, "multiplier": self.start / prior}])
        return Waterfall(prior, pd.concat([step.filter(self.steps.columns), self.steps], ignore_index=True), self.note)


class Quoting(Predictor):
    """Prices any policy from its factors, so it can say what drives a price."""

    lacking = "This needs a trained model. A column of predictions cannot price other policies."

    @abstractmethod
    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        """For each policy and factor, whether the learning data had no such value."""

    @abstractmethod
    def price_given(self, policies: pd.DataFrame) -> shapley.PriceGiven:
        """Prices any mixture of these policies' values and unknown ones."""

    def shapley_values(self, policies: pd.DataFrame) -> tuple[float, pd.DataFrame]:
        """The price with no factor known, and each factor's part of the way from there to each policy's price."""
        names = [factor.name for factor in self.grid()]
        start, values = shapley.shapley_values(self.price_given(policies), len(policies), len(names))
        return start, pd.DataFrame(values, policies.index, names)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        """(policies, members) prices, before any in-context learning."""
        return self.predict(policies)[:, None]

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return super().scores(policies).assign(unseen=self.unseen(policies).any(axis=1))

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        start, effects = self.shapley_values(policy)
        steps = effects.iloc[0].sort_values(key=abs, ascending=False).rename_axis("name").reset_index(name="effect")
        return Waterfall(start, steps, "The steps are Shapley values, and add up to the price.")

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        """The columns of a price list."""
        return pd.DataFrame({"price": self.predict(policies)}, policies.index)

    @abstractmethod
    def grid(self) -> list[Factor]:
        """The levels and bands by which it tells its factors' values apart."""

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        """Any that it has, with a row for each of `grid`'s: `relativity`, and perhaps `lower` and `upper`."""
        return {}

    @property
    def is_described_by_tables(self) -> bool:
        """Whether `one_way_tables` say all that each factor does alone."""
        return bool(self.one_way_tables())

    def perils(self) -> list[Peril]:
        """If its price is a sum over several."""
        return []

    @property
    def cover_flags(self) -> list[str]:
        """The factors that only switch a peril on or off."""
        return []


class Credible(Quoting):
    """Weighs each policy's factors against a prior. Its scores have `prior_weight`, `spread` and `attention_<t>`."""

    lacking = "This model has no credibility weights. Train a Credibility Transformer on the Models page to see them."

    @property
    @abstractmethod
    def prior(self) -> float: ...


class Tabulated(Credible):
    """Rests on one or more manuals, and knows their errors.

    Its scores also have `lower` and `upper`, and for manual j, `share_<j>` of the price and entries `term_<j>_<k>`.
    """

    lacking = "This model has no tables or intervals of its own. The default Credibility Transformer has both."

    @property
    @abstractmethod
    def terms(self) -> list[int]:
        """How many of each manual's entries make up a price."""

    @abstractmethod
    def manuals(self) -> list[tuple["Manual", float]]:
        """Each with its share of an average price."""

    @abstractmethod
    def own_tables(self) -> dict[str, pd.DataFrame]:
        """Result tables: `own_tables`, with a row for each relativity, and perhaps `own_level`."""

    @classmethod
    @abstractmethod
    def segment_variances(cls, path: Path, part: str) -> list[Callable[[Any], Floats]]:
        """For each manual, from segments' sparse shares of its terms to their log prices' variance. Without torch."""


class Composite(Quoting):
    """Is made of its response's parts, each of which is a predictor too."""

    lacking = "This model is not made of a frequency and a severity for each peril."

    @abstractmethod
    def in_part(self, part: str) -> Self: ...

    @abstractmethod
    def scores_by_part(self, policies: pd.DataFrame, parts: list[str]) -> dict[str, pd.DataFrame]:
        """Its own scores are under ""."""

    @abstractmethod
    def by_peril(self, policy: pd.DataFrame) -> pd.DataFrame:
        """One policy's `frequency`, `severity`, `loading` and `cost` for each `peril`."""


class Exportable(Quoting):
    """Is a fixed tariff, which a rating engine can load."""

    lacking = (
        "This model has no fixed tariff to export: a column of predictions cannot price other policies, and an "
        "in-context model's prices depend on its reference pool."
    )

    @abstractmethod
    def rating(self) -> "Rating | None":
        """None if no tables and short formula give its prices."""

    @abstractmethod
    def relativities(self, experience: Experience) -> "Relativities": ...


@dataclass(frozen=True)
class Relativities:
    """A multiplicative tariff."""

    base: float
    tables: dict[str, pd.DataFrame]
    predict: Callable[[pd.DataFrame], Floats]
    note: str  # on how far they are the model

    @classmethod
    def balanced(cls, predictor: Quoting, tables: dict[str, pd.DataFrame], experience: Experience, note: str) -> Self:
        """With the base at which tables on a predictor's grid give its total."""
        relativities = np.concatenate([table["relativity"] for table in tables.values()])

        def shape(frame: pd.DataFrame) -> Floats:
            return np.asarray(relativities[encode(predictor.grid(), frame)].prod(1))

        rows, exposure = experience.rows, experience.response.outcomes(experience.rows)[1]
        base = float(predictor.predict(rows) @ exposure / (shape(rows) @ exposure))
        return cls(base, tables, lambda frame: base * shape(frame), note)
