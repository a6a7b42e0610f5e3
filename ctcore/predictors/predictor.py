"""A predictor, which only predicts, and the further abilities that one may have.

An ability is a base class, so a page can ask what a stored model can explain without opening it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models import shapley
from ctcore.models.manual.factors import Factor, encode
from ctcore.partitioned import Partitioned
from ctcore.portfolio.money import NotCovered
from ctcore.portfolio.summary import Summary
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.response import ITSELF, Outcomes, Response

if TYPE_CHECKING:
    from ctcore.history.rule import HistoryRule
    from ctcore.models.manual.manual import Manual
    from ctcore.outside.rates import OutsideRates
    from ctcore.tariff.premium import PremiumRule
    from ctcore.tariff.rating import Rating
    from ctcore.tariff.tables import Tariff

TARIFF = "current_tariff"  # what exports and quotes call the prior, if that is a column
BALANCE = "Balance to the book's total"


@dataclass(frozen=True)
class HistorySource:
    """What a training set needs for its rows to be read as the history of their risks, which are in `RISK`."""

    column: str  # the user's name for that
    summary: Summary
    movements: pd.DataFrame | None  # of claims, if they have booking dates


@dataclass(frozen=True)
class TrainingSums:
    """The size of a training set."""

    rows: list[int]  # in each partition
    totals: dict[str, Floats]  # the outcome and the weight of the response, and of each of its parts


@dataclass(frozen=True)
class TrainingSet:
    """The rows of a portfolio that a model learns from. Audit-only columns are never among them.

    A large book's are in `partitions`. Unless the kind of model `needs_every_row`, `rows` are then only the first's.
    """

    rows: pd.DataFrame
    response: Response
    outcomes: Outcomes
    factors: tuple[list[str], list[str]]  # the categorical ones, and the continuous ones
    policy: str | None = None  # this and the next are columns, if there are such
    time: str | None = None
    outside: "OutsideRates | None" = None  # what is to be reviewed, if nothing is to be fitted
    history: HistorySource | None = None
    partitions: "Partitioned[TrainingSet] | None" = None

    @property
    def totals(self) -> tuple[Floats, Floats]:
        """Each row's outcome and weight."""
        return self.outcomes.totals(self.rows)

    @property
    def book(self) -> "Partitioned[TrainingSet]":
        """All its rows, whether they are held or partitioned."""
        return self.partitions or Partitioned.held(self)

    @cached_property
    def summed(self) -> TrainingSums:
        rows, totals = zip(*self.book.each(_sums), strict=True)
        return TrainingSums(list(rows), dict(zip((ITSELF, *self.response.parts), np.sum(totals, axis=0), strict=True)))

    def sample_in_words(self, partitions: int) -> str:
        """Name the rows in its first partitions."""
        rows = self.summed.rows
        return "all the rows" if partitions >= len(rows) else f"a fair sample of {sum(rows[:partitions]):,} rows"

    def weights_by_value(self, names: Sequence[str]) -> "list[tuple[pd.Series, Floats]]":
        """Return each of some factors' values with their weights, from which a `Factor` is learned."""
        from ctcore.models.by_partition.encoding import together

        if not self.partitions:
            weight = self.totals[1]
            return [(self.rows[name], weight) for name in names]
        by_factor = zip(*self.partitions.each(partial(_by_value, names)), strict=True)
        return [together(name, sums) for name, sums in zip(names, by_factor, strict=True)]

    def total_by(self, rates: Callable[[pd.DataFrame], Floats]) -> float:
        """Return the outcome that some rates expect over all its rows."""
        return float(self.book.sum(partial(_total_by, rates))[0])


def _sums(training: TrainingSet) -> tuple[int, list[list[float]]]:
    by_part = (training.outcomes.totals(training.rows, part) for part in (ITSELF, *training.response.parts))
    return len(training.rows), [[side.sum() for side in totals] for totals in by_part]


def _by_value(names: Sequence[str], training: TrainingSet) -> list["pd.Series"]:
    from ctcore.models.by_partition.encoding import exposure_by_value

    weight = training.totals[1]
    return [exposure_by_value(training.rows[name], weight, is_number=name in training.factors[1]) for name in names]


def _total_by(rates: Callable[[pd.DataFrame], Floats], training: TrainingSet) -> list[float]:
    return [float(rates(training.rows) @ training.totals[1])]


class Predictor(ABC):
    """Anything that gives each policy a rate of some response. That is all that a rival needs."""

    @abstractmethod
    def predict(self, policies: pd.DataFrame) -> Floats:
        """Return each policy's rate."""

    def predict_parts(self, policies: pd.DataFrame, parts: Sequence[str]) -> dict[str, Floats]:
        """Return the rates of the response itself, and of those of its `parts` for which it has any."""
        return {ITSELF: self.predict(policies)}

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Return its columns of the scored table."""
        return pd.DataFrame({"price": self.predict(policies)}, policies.index)


class Storable(Predictor):
    """A predictor that a workspace can keep as a model, and so review.

    Attributes
    ----------
    id
        The name of its kind, in stored records and in `--architecture`.
    title
        That name for a reader.
    is_rival
        The id of a rival that gives the same rates, and so is no rival to it.
    lacking
        Of an ability: what to tell a user who asks it of a model without it.
    """

    id: ClassVar[str]
    title: ClassVar[str]
    is_rival: ClassVar[str] = ""
    lacking: ClassVar[str]

    @classmethod
    @abstractmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        """Open what `save` wrote. `path` is None if it wrote nothing."""

    @abstractmethod
    def save(self, path: Path) -> None: ...

    @abstractmethod
    def method(self) -> Method:
        """Describe how it was made, for the model's documentation."""


class Trainable(Storable):
    """A kind of model that ctcore can make from a portfolio.

    Attributes
    ----------
    short_name
        What it adds to a model's default name.
    advice
        When to choose it.
    options
        The fields of a `Recipe` that it heeds.
    is_slow
        Whether the user is first told how long it should take.
    learns
        Whether it learns from the claims, and so can be fitted again on all rows once it has been tested.
    needs_every_row
        Whether a partitioned book must be held in memory for it, which limits its size. If not, it must learn from
        the training set's `book`.
    """

    short_name: ClassVar[str]
    advice: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    is_slow: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    needs_every_row: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        """Learn from a training set.

        Parameters
        ----------
        training
            The rows, with their response and outcomes.
        recipe
            What the user chose.
        stage
            Hears of progress, and may raise to stop the fit.
        executor
            A cluster, if there is one.
        """

    @classmethod
    def refusal(cls, portfolio: Summary, response: type[Response]) -> str | None:
        """Say why it cannot be fitted to such a portfolio, if it cannot."""
        if portfolio.schema.factors:
            return None
        return "This portfolio has no rating factors. Import it again and name some."

    @classmethod
    def sampling_note(cls, training: TrainingSet, recipe: Recipe) -> str | None:
        """Say what learns from only a sample of a partitioned book, if anything does."""
        return None

    @classmethod
    def name_for(cls, recipe: Recipe) -> str:
        return cls.short_name

    @classmethod
    def estimate_seconds(cls, training: TrainingSet, recipe: Recipe) -> float | None:
        return None


@dataclass(frozen=True)
class PerilPredictor:
    """One of several perils whose rates add up to a model's."""

    name: str
    not_covered: NotCovered | None
    own_tables: dict[str, pd.DataFrame]  # on the model's factors
    predict: Callable[[pd.DataFrame], Floats]

    def uncovered_rows(self, factor: Factor) -> NDArray[np.bool_]:
        if not self.not_covered or self.not_covered.factor != factor.name:
            return np.zeros(factor.n_rows, dtype=bool)
        return self.not_covered.holds(pd.DataFrame({factor.name: factor.examples()}))


@dataclass(frozen=True)
class Waterfall:
    """One policy's price: `start` plus the steps' `effect`. A step has a `name` and perhaps `z` and `attention`."""

    start: float
    steps: pd.DataFrame
    note: str  # on how the price was split

    def from_prior(self, prior: float) -> "Waterfall":
        """Start from the prior, with a step of its own if the price with no factor known lies a little off it."""
        if np.isclose(self.start, prior):
            return self
        step = pd.DataFrame([{"name": BALANCE, "effect": self.start - prior, "multiplier": self.start / prior}])
        return Waterfall(prior, pd.concat([step.filter(self.steps.columns), self.steps], ignore_index=True), self.note)


def shapley_table(price: shapley.PriceGiven, grid: list[Factor], policies: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """Split some policies' prices among their factors, as `Quoting.shapley_values` describes."""
    start, values = shapley.shapley_values(price, len(policies), len(grid))
    return start, pd.DataFrame(values, policies.index, [factor.name for factor in grid])


class Quoting(Storable):
    """Prices any policy from its factors, so it can say what drives a price."""

    lacking = "This needs a trained model. A column of predictions cannot price other policies."

    @abstractmethod
    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Flag, for each policy and factor, a value that the learning data did not have."""

    @abstractmethod
    def price_given(self, policies: pd.DataFrame) -> shapley.PriceGiven:
        """Return a function that prices any mixture of these policies' values and unknown ones."""

    def shapley_values(self, policies: pd.DataFrame) -> tuple[float, pd.DataFrame]:
        """Return the price with no factor known, and each factor's part of the way to each policy's price."""
        return shapley_table(self.price_given(policies), self.grid(), policies)

    def member_predictions(self, policies: pd.DataFrame) -> Floats:
        """Return (policies, members) prices, before any in-context learning."""
        return self.predict(policies)[:, None]

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        return super().scores(policies).assign(unseen=self.unseen(policies).any(axis=1))

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        start, effects = self.shapley_values(policy)
        steps = effects.iloc[0].sort_values(key=abs, ascending=False).rename_axis("name").reset_index(name="effect")
        return Waterfall(start, steps, "The steps are Shapley values, and add up to the price.")

    def quote(self, policies: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of a price list."""
        return pd.DataFrame({"price": self.predict(policies)}, policies.index)

    @abstractmethod
    def grid(self) -> list[Factor]:
        """Return the levels and bands by which it tells its factors' values apart."""

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables, if any, with a row for each of `grid`'s: `relativity`, and perhaps `lower` and `upper`."""
        return {}

    @property
    def is_described_by_tables(self) -> bool:
        """Whether `one_way_tables` say all that each factor does alone."""
        return bool(self.one_way_tables())

    @property
    def own_prices(self) -> "tuple[str, PremiumRule] | None":
        """If what it charges is not its rate: what that is called, and the rule that gives it."""
        return None

    def without_networks(self) -> Self:
        """Return it with only its tables' part in its prices, if it has tables. That needs no torch."""
        return self

    @property
    def history(self) -> "HistoryRule | None":
        """The rule by which each risk's own past moves its price, if it has one. Policies then need its inputs."""
        return None

    def history_multiplier(self, policies: pd.DataFrame) -> Floats:
        """Return what each policy's history multiplies its price by."""
        return np.ones(len(policies))

    def perils(self) -> list[PerilPredictor]:
        """Return the perils, if its price is a sum over several."""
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
        """Return each manual, with its share of an average price."""

    @abstractmethod
    def own_tables(self) -> dict[str, pd.DataFrame]:
        """Return its result tables: `own_tables`, with a row for each relativity, and perhaps `own_level`."""

    def segment_variances(self) -> list[Callable[[Any], Floats]]:
        """Return a function for each manual, from segments' shares of its terms to their log prices' variance."""
        return [manual.segment_variance for manual, _ in self.manuals()]


class Composite(Quoting):
    """Is made of its response's parts, each of which is a predictor too."""

    lacking = "This model is not made of a frequency and a severity for each peril."

    @abstractmethod
    def in_part(self, part: str) -> "Composite": ...

    @abstractmethod
    def scores_by_part(self, policies: pd.DataFrame, parts: list[str]) -> dict[str, pd.DataFrame]:
        """Return the scores of some parts, and its own under `ITSELF`."""

    @abstractmethod
    def by_peril(self, policy: pd.DataFrame) -> pd.DataFrame:
        """Return one policy's `frequency`, `severity`, `loading` and `cost` for each `peril`."""


class Exportable(Quoting):
    """Is a fixed tariff, which a rating engine can load."""

    lacking = (
        "This model has no fixed tariff to export: a column of predictions cannot price other policies, and an "
        "in-context model's prices depend on its reference pool."
    )

    @abstractmethod
    def rating(self) -> "Rating | None":
        """Return what a rating engine needs, or None if no tables and short formula give its prices."""

    def gaps(self) -> "Tariff | None":
        """Return tables of 1, with NaN for each value that it has no price for, if there can be any."""
        return None

    @abstractmethod
    def relativities(self, training: TrainingSet) -> "Relativities": ...


@dataclass(frozen=True)
class Relativities:
    """A multiplicative tariff."""

    base: float
    tables: dict[str, pd.DataFrame]
    predict: Callable[[pd.DataFrame], Floats]
    note: str  # on how far they are the model

    @classmethod
    def balanced(
        cls,
        predict: Callable[[pd.DataFrame], Floats],
        grid: list[Factor],
        tables: dict[str, pd.DataFrame],
        training: TrainingSet,
        note: str,
    ) -> Self:
        """Find the base at which some tables on a `grid` give the same total as `predict` does."""
        relativities = np.concatenate([table["relativity"] for table in tables.values()])

        def shape(frame: pd.DataFrame) -> Floats:
            return np.asarray(relativities[encode(grid, frame)].prod(1))

        rows, exposure = training.rows, training.totals[1]
        base = float(predict(rows) @ exposure / (shape(rows) @ exposure))
        return cls(base, tables, lambda frame: base * shape(frame), note)
