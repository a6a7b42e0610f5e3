"""The default: a Credibility Transformer on a manual rate."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from ctcore.families import POISSON
from ctcore.models.buhlmann import exhibits
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.fit import ManualOptions, TrainingData
from ctcore.models.inputs import check_prior_total, prior_rates
from ctcore.models.manual.manual import Manual
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, INCUMBENT
from ctcore.predictors import own_tables
from ctcore.predictors.predictor import TARIFF, Relativities, Tabulated, TrainingSet, Waterfall
from ctcore.predictors.transformers import Transformer
from ctcore.recipes import Method, Recipe, Stage
from ctcore.wording import capitalised, counted, listed

INTERACTIONS = {
    "network": "From a network, as far as they prove out",
    "tables": "Up to five two-way tables: a purely multiplicative tariff",
    "none": "None: one table for each factor",
}
_NAMES = {"network": "CT", "tables": "CT with two-way tables", "none": "manual rate"}
_DESCRIPTION = (
    "A manual rate gives each value of each factor a relativity. How far a value's own claims count is estimated from "
    "the data, as in Bühlmann's credibility: a thin value leans on its neighbours, its parents and the trend, and a "
    "factor that explains nothing stays at 1. The same figures give every price its 95% interval and its P."
)
LIMITATIONS = [
    "An interval is for the mean rate of all risks with these factors, in the period learned from. It leaves out "
    "differences that no factor records, and any change since.",
    "A number beyond the learning range is priced at the edge of that range, with a wider interval and a flag.",
]


@dataclass(frozen=True)
class BuhlmannPredictor(Transformer, Tabulated):
    id, title, short_name = "buhlmann", "Credibility Transformer on a manual rate", "CT"
    advice = "The usual choice: the quickest and most accurate, with an interval for every price."
    options = ("interactions", "prior", "increasing", "decreasing", "history", *Transformer.options)
    needs_every_row = False

    model: BuhlmannModel

    @classmethod
    def fit(cls, training: TrainingSet, recipe: Recipe, stage: Stage, executor: Executor | None) -> Self:
        if not training.partitions:
            return super().fit(training, recipe, stage, executor)
        from ctcore.models.by_partition.fitting import fit_default

        prior_col = INCUMBENT if recipe.prior == "incumbent" else None
        claims, exposure, expected = training.partitions.sum(partial(_sizes, prior_col))
        if prior_col:
            check_prior_total(prior_col, expected, claims)
        options = ManualOptions.checked(
            training.rows, training.factors[1], recipe.interactions, recipe.increasing, recipe.decreasing, None
        ).model_copy(update={"prior_col": prior_col})
        book = training.partitions.then(partial(_training_data, recipe, options, expected / exposure))
        return cls(fit_default(book, executor, lambda done, curve: stage("Training", done, curve)))

    @classmethod
    def sampling_note(cls, training: TrainingSet, recipe: Recipe) -> str | None:
        if recipe.interactions == "none":
            return None
        learner = "The network learned from" if recipe.interactions == "network" else "Two-way tables were chosen on"
        return (
            f"The book was read in partitions. The tables and their errors learned from every row, and prices were "
            f"balanced on them all. {learner} {training.sample_in_words(training.book.sampled)}, taking each one that "
            "has a claim and a weighted sample of the rest."
        )

    @classmethod
    def name_for(cls, recipe: Recipe) -> str:
        parts = [_NAMES[recipe.interactions]]
        if recipe.prior != "portfolio":
            parts.append("from the tariff")
        if recipe.increasing or recipe.decreasing:
            parts.append("directions enforced")
        return ", ".join(parts)

    @property
    def terms(self) -> list[int]:
        return [len(self.model.manual.factors) + len(self.model.manual.tables)]

    def method(self) -> Method:
        fit, about, options = self.model.fit, self.model.manual_fit, self.model.manual_fit.options
        settings = [
            ("Prior", "The incumbent's rate for each policy" if options.prior_col else "The portfolio's rate"),
            ("Interactions", INTERACTIONS[options.interactions]),
            *shape_settings(self.model),
            (
                "Codes that borrow from their parents",
                listed((f.name for f in fit.factors if f.parents.names), 100) or "None",
            ),
            ("Latitude and longitude, as one surface", listed(options.coordinates or ()) or "None"),
            ("Variance between risks, of the log rate", f"{about.between:.4f}"),
            ("Variance of a policy's claims over their mean", f"{about.dispersion:.3f}"),
            ("Random seed", str(fit.settings.seed)),
        ]
        if options.interactions == "network":
            settings += [
                row for row in self.settings_rows() if row[0] != "Random seed" and not row[0].startswith("Alpha")
            ]
        notes = [_DESCRIPTION, self._interactions()]
        return Method(
            title=self.title,
            notes=notes,
            settings=settings,
            limitations=LIMITATIONS,
            learning_curve=fit.learning_curve,
        )

    def _interactions(self) -> str:
        options, credibility = self.model.manual_fit.options, self.model.manual_fit.credibility
        if options.interactions == "none":
            return "There are no interactions: the price is the prior times one relativity for each factor."
        if options.interactions == "tables":
            names = self._two_way_names()[bool(options.coordinates) :]
            return (
                f"The claims support {counted(len(names), 'two-way table')}: {listed(names, 5)}."
                if names
                else "No two-way table earned a place."
            )
        if not credibility:
            return (
                "A network looked for interactions, but on rows that it had not learned from they could not be told "
                "from chance. They count for nothing, so the price is the manual's."
            )
        return (
            "A network learns the interactions that the manual leaves. Judged on rows that each of its members did "
            f"not learn from, they count with a credibility of {credibility:.2f}."
        )

    def _two_way_names(self) -> list[str]:
        return [exhibits.table_name(self.model, table) for table in self.model.manual.tables]

    def scores(self, policies: pd.DataFrame) -> pd.DataFrame:
        terms = self.model.manual.terms(self.model.encode(policies))
        columns = pd.DataFrame(terms, policies.index, copy=False).add_prefix("term_0_")
        return pd.concat([super().scores(policies).assign(share_0=np.float32(1)), columns], axis=1)

    def without_networks(self) -> Self:
        return replace(self, model=self.model.without_network())

    def one_way_tables(self) -> dict[str, pd.DataFrame]:
        tables = exhibits.relativities(self.model)
        return {factor.name: tables[factor.name] for factor in self.grid()}

    @property
    def is_described_by_tables(self) -> bool:
        return not (self.model.manual_fit.options.prior_col or self.model.manual_fit.options.coordinates)

    def manuals(self) -> list[tuple[Manual, float]]:
        return [(self.model.manual, 1.0)]

    def own_tables(self) -> dict[str, pd.DataFrame]:
        fit, options, relativities = self.model.fit, self.model.manual_fit.options, exhibits.relativities(self.model)
        tables = own_tables.one_way(fit.factors, relativities, options)
        for name in self._two_way_names()[bool(options.coordinates) :]:
            tables.append(own_tables.two_way(name, relativities[name]))
        low, high = POISSON.interval(fit.total, self.model.manual_fit.dispersion)
        expected = self.prior * fit.exposure
        level = {"level": fit.total / expected - 1, "level_low": low / expected - 1, "level_high": high / expected - 1}
        return {"own_tables": own_tables.stacked(tables), "own_level": pd.DataFrame([level])}

    def waterfall(self, policy: pd.DataFrame) -> Waterfall:
        steps, explained = exhibits.waterfall(self.model, policy).iloc[0], self.model.explain(policy).iloc[0]
        prior, multipliers = steps.iloc[0], steps.iloc[1:-1]
        if not self.model.manual_fit.credibility:
            multipliers = multipliers.iloc[:-1]
        reached, factors = prior * multipliers.cumprod(), [factor.name for factor in self.model.manual.factors]
        table = pd.DataFrame(
            {
                "name": [name if name in factors or " x " in name else capitalised(name) for name in multipliers.index],
                "multiplier": multipliers.to_numpy(),
                "effect": np.diff([prior, *reached]),
            }
        )
        table["z"] = table["name"].map(self.model.factor_credibility(policy).iloc[0])
        table["attention"] = [explained.get(f"attention_{name}") for name in table["name"]]
        notes = ["Each step is what its multiplier adds to the price so far. The steps add up to the price exactly."]
        for factor, unseen, rows in zip(
            self.model.manual.factors,
            self.unseen(policy).iloc[0],
            self.model.manual.factor_rows(self.model.encode(policy)),
            strict=True,
        ):
            if unseen and rows[0] == factor.unseen_row:
                notes.append(f"The model never saw this value of {factor.name}, and gives it a relativity of 1.")
            elif unseen and factor.span:
                low, high = factor.span
                notes.append(
                    f"{factor.name} is outside the learning range, {low:g} to {high:g}, and is priced at the edge."
                )
            elif unseen:
                parent = factor.parents.names[rows[0] - len(factor.levels)]
                notes.append(f"The model never saw this {factor.name}, and prices it as a new code within {parent}.")
        if self.model.manual_fit.options.prior_col:
            notes.append("The prior is this policy's rate in the current tariff, which a what-if does not change.")
        return Waterfall(prior, table, " ".join(notes))

    def relativities(self, training: TrainingSet) -> Relativities:
        model, options = self.model, self.model.manual_fit.options
        note = "These are the model's own tables, and they give its price exactly."
        if self.model.manual_fit.credibility:
            note = "These are the model's own tables. Its price is theirs times the network's interactions."
        base = model.fit.mean_rate
        if options.prior_col:
            base /= self.prior
            note += f" The base multiplies each policy's rate in the current tariff ({TARIFF})."
        return Relativities(
            base, exhibits.relativities(model), lambda frame: model.explain(frame)["manual"].to_numpy(), note
        )


def shape_settings(model: BuhlmannModel) -> list[tuple[str, str]]:
    """Describe the shapes that a model's curves were held to."""
    directions = model.manual_fit.options.directions
    ways = [f"{name} ({'rising' if sign > 0 else 'falling'})" for name, sign in directions.items()]
    smooth = [factor.name for factor in model.fit.factors if factor.smooth]
    return [
        ("Directions enforced", listed(ways, 100) or "None"),
        ("Factors kept smooth", listed(smooth, 100) or "None"),
    ]


def _sizes(prior_col: str | None, training: TrainingSet) -> tuple[float, float, float]:
    """Return a partition's claims and exposure, and the claims that its prior expects."""
    claims, exposure = (training.rows[name].to_numpy(float) for name in (CLAIMS, EXPOSURE))
    expected = exposure * prior_rates(training.rows, prior_col) if prior_col else claims
    return claims.sum(), exposure.sum(), expected.sum()


def _training_data(recipe: Recipe, options: ManualOptions, prior: float, training: TrainingSet) -> TrainingData:
    rows, exposure = training.rows, training.rows[EXPOSURE].to_numpy(float)
    return TrainingData(
        frame=rows,
        totals=rows[CLAIMS].to_numpy(float),
        exposure=exposure,
        volume=exposure * prior_rates(rows, options.prior_col) / prior if options.prior_col else exposure,
        categorical=training.factors[0],
        continuous=training.factors[1],
        smooth=recipe.smooth,
        policy=rows[training.policy] if training.policy else None,
        prior=prior,
        options=options,
        seed=recipe.seed,
        given={"members": recipe.members, "embedding_dim": None, "seed": recipe.seed},
    )
