"""A tariff or model from outside, as the model under review. Nothing is fitted but the level of a premium."""

import json
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.inputs import numbers, require_columns
from ctcore.models.manual.factors import MOST_BANDS, Factor, categorical_factor, continuous_factor, row_labels
from ctcore.models.shapley import PriceGiven
from ctcore.outside import opening
from ctcore.outside.blending import blended_tables
from ctcore.outside.pricing import priced
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.predictors.predictor import Exportable, Relativities, Trainable, TrainingSet, Waterfall
from ctcore.recipes import Method, Recipe, Stage
from ctcore.responses.response import ITSELF, Response
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.rating import Rating
from ctcore.tariff.tables import Tariff

AVERAGED_OVER = 100  # policies, for the tables of a model that has none
TRACE = 1e-9  # of exposure


@dataclass(frozen=True)
class AdoptedPredictor(Trainable, Exportable):
    id, title, short_name = "adopted", "A tariff or model from outside", "adopted"
    advice = "Reviews it as it stands, against the challengers."
    options = ("seed",)
    learns = needs_every_row = False

    response: Response
    rates: OutsideRates  # with no steps after a tariff's tables
    rule: PremiumRule | None  # those steps, on the scale of its own rates
    scale: float  # brings premiums to the cost of claims; otherwise 1
    factors: list[Factor]
    typical: dict[str, str | float | None]  # the policy from which a price is explained

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        assert training.outside
        rates, rule, rows = training.outside, None, training.rows
        if isinstance(rates, OutsideTariff):
            rates, rule = _tables_and_rule(rates)
            by_value = training.weights_by_value([factor.name for factor in rates.factors])
            factors = [_with_exposure(factor, *values) for factor, values in zip(rates.factors, by_value, strict=True)]
        else:
            factors = [
                categorical_factor(*values)
                if name in training.factors[0]
                else continuous_factor(*values, MOST_BANDS, smooth=False)
                for name, values in zip(rates.inputs, training.weights_by_value(rates.inputs), strict=True)
            ]
        claims = training.summed.totals[ITSELF][0]
        scale = claims / training.total_by(partial(priced, rates)) if rates.gives == "premium" else 1.0
        typical = {name: _typical(rows[name], is_level=name in training.factors[0]) for name in rates.inputs}
        return cls(training.response, rates, rule, float(scale), factors, typical)

    @classmethod
    def load(cls, path: Path | None, response: Response) -> Self:
        assert path
        stored = json.loads(path.read_bytes())
        rule = stored["rule"] and PremiumRule.model_validate(stored["rule"])
        factors = [Factor.model_validate(factor) for factor in stored["factors"]]
        return cls(response, opening.load(stored["rates"]), rule, stored["scale"], factors, stored["typical"])

    def save(self, path: Path) -> None:
        stored = {
            "rates": self.rates.model_dump_json(),
            "rule": self.rule and self.rule.model_dump(),
            "scale": self.scale,
            "factors": [factor.model_dump(mode="json") for factor in self.factors],
            "typical": self.typical,
        }
        path.write_text(json.dumps(stored), encoding="utf-8")

    def method(self) -> Method:
        notes = [f"This is {self.rates.title} that was made outside ctcore. How is for its owner to document."]
        if self.rates.gives == "premium":
            notes.append(
                f"It gives premiums. To be tested they are multiplied by {self.scale:.4f}, which brings them to the "
                "cost of the learning data's claims. So the tests are of how it shares premium out, and not of its "
                "level."
            )
        return Method(title=f"{self.rates.title} from outside", notes=notes, is_adopted=True)

    def grid(self) -> list[Factor]:
        return self.factors

    def predict(self, policies: pd.DataFrame) -> Floats:
        require_columns(policies, self.rates.inputs)
        return self.scale * priced(self.rates, policies)

    @property
    def own_prices(self) -> tuple[str, PremiumRule] | None:
        if self.rates.gives != "premium" and not self.rule:
            return None
        rule = self.rule or PremiumRule()
        steps = {"scale": 1 / self.scale, "fixed_expense": rule.fixed_expense * self.scale}
        return str(self.rates.gives), rule.model_copy(update=steps)

    def unseen(self, policies: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for factor in self.factors:
            values, rows = policies[factor.name], factor.rows_of(policies[factor.name])
            # A tariff's own levels and bands are priced as it says, whether or not the portfolio had them.
            is_new = rows >= factor.missing_row if self._tariff else np.full(len(rows), True)
            is_beyond = (factor.beyond(values) > 0) & (self._tariff is None)
            columns[factor.name] = (is_new & (np.array(factor.exposure)[rows] <= TRACE)) | is_beyond
        return pd.DataFrame(columns, policies.index)

    def price_given(self, policies: pd.DataFrame) -> PriceGiven:
        """Price mixtures of the policies' values and a typical policy's, since it has no price for an unknown value."""
        values = {name: _with_one_more(policies[name], value) for name, value in self.typical.items()}

        def price(policy: np.ndarray) -> Floats:
            return self.predict(pd.DataFrame({name: values[name][policy[:, t]] for t, name in enumerate(values)}))

        return price

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        split = super().waterfall(policy)
        note = f"The start is the price of a policy with the commonest or middle value of each factor. {split.note}"
        return Waterfall(split.start, split.steps, note)

    @property
    def _tariff(self) -> OutsideTariff | None:
        return self.rates if isinstance(self.rates, OutsideTariff) else None

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        if not self._tariff:
            return {}
        return self._labelled(blended_tables(self._tariff, [np.array(factor.exposure) for factor in self.factors]))

    @property
    def is_described_by_tables(self) -> bool:
        return bool(self._tariff and len(self._tariff.covers) == 1 and not self._tariff.pairs)

    def rating(self) -> Rating | None:
        return Rating(self.response.id, self._tariff.products(self.scale)) if self._tariff else None

    def gaps(self) -> Tariff | None:
        return self._tariff.gaps() if self._tariff else None

    def relativities(self, training: TrainingSet) -> Relativities:
        if tables := self.one_way_tables():
            note = "These are the tariff's one-way tables, each over its mean."
            return Relativities.balanced(self.predict, self.factors, tables, training, note)
        sample = training.rows[self.rates.inputs].sample(AVERAGED_OVER, replace=True, random_state=0)
        means = {}
        for factor in self.factors:
            varied = sample.iloc[np.tile(np.arange(len(sample)), factor.n_rows)].reset_index(drop=True)
            varied[factor.name] = factor.examples().repeat(len(sample)).to_numpy()
            prices = np.nanmean(self.rates.predict(varied).reshape(factor.n_rows, -1), axis=1)
            means[factor.name] = np.nan_to_num(prices / np.average(np.nan_to_num(prices), 0, factor.exposure), nan=1)
        note = "Each is the mean price of a sample of policies if all had that value."
        return Relativities.balanced(self.predict, self.factors, self._labelled(means), training, note)

    def _labelled(self, tables: dict[str, Floats]) -> dict[str, pd.DataFrame]:
        return {f.name: row_labels(f).assign(relativity=tables[f.name], exposure=f.exposure) for f in self.factors}


def _tables_and_rule(tariff: OutsideTariff) -> tuple[OutsideTariff, PremiumRule | None]:
    """Part a tariff from its premium rule, with the rule's scale moved into the base rates."""
    if not (rule := tariff.pricing):
        return tariff, None
    tables = tariff.model_dump() | {"pricing": None, "base": [rule.scale * base for base in tariff.base]}
    steps = {"scale": 1.0, "fixed_expense": rule.scale * rule.fixed_expense}
    return OutsideTariff.model_validate(tables), rule.model_copy(update=steps)


def _with_exposure(factor: Factor, column: "pd.Series", exposure: Floats) -> Factor:
    """Return a tariff's factor with the exposure on each row and, for a number, each band's place on its scale."""
    rows = factor.rows_of(column)
    years = np.bincount(rows, exposure, factor.n_rows).astype(float)
    fields: dict[str, object] = {}
    if factor.points:
        learned, count = continuous_factor(column, exposure, MOST_BANDS, smooth=False), len(factor.points)
        position = np.nan_to_num(learned.scale.standardise(numbers(column)))
        edges = learned.scale.standardise(np.array([*factor.cuts[:1], *factor.cuts] or [0.0]))
        means = np.bincount(rows, exposure * position, factor.n_rows)[:count] / years[:count].clip(min=TRACE)
        fields = {"scale": learned.scale, "span": learned.span}
        fields["points"] = np.where(years[:count] > 0, means, edges).tolist()
    # With none at all, a missing value would be taken for an unseen one.
    years[factor.missing_row] = max(years[factor.missing_row], TRACE)
    return factor.model_copy(update=fields | {"exposure": years.tolist(), "support": years.tolist()})


def _typical(column: "pd.Series", *, is_level: bool) -> str | float | None:
    if column.isna().all():
        return None
    return str(column.mode().iloc[0]) if is_level else float(column.astype(float).quantile(0.5, interpolation="lower"))


def _with_one_more(column: "pd.Series", value: str | float | None) -> "pd.Categorical | Floats":
    if isinstance(value, str):
        return pd.Categorical(np.append(column.astype(object), value))
    return np.append(numbers(column), np.nan if value is None else value)
