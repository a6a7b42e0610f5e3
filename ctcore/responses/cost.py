"""Burning cost: for each peril, frequency times capped severity times a loading."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Self

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import GAMMA, POISSON, TWEEDIE, Family
from ctcore.indication.basis import Basis, LogRange
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import INCUMBENT_COST, PREMIUM, RERATED
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.money import ALL_CLAIMS, may_be_alike, symbol
from ctcore.portfolio.summary import Summary
from ctcore.responses.parts import WHOLE, Measure, Part, components, multiplier, parts_of
from ctcore.responses.response import ITSELF, NO_CLAIMS, PerilProduct, Response
from ctcore.responses.restated_claims import RestatedClaims, row_columns
from ctcore.responses.units import POUNDS_AND_YEARS, Units
from ctcore.responses.words import Words, frequency_words
from ctcore.wording import counted, in_money, listed

_FAMILIES: dict[Measure, Family] = {"cost": TWEEDIE, "frequency": POISSON, "severity": GAMMA}


@dataclass(frozen=True, eq=False)
class Cost(Response):
    """The cost of claims once they are capped and loaded, developed, and trended to the rate period."""

    basis: Basis
    part: Part = WHOLE
    units: Units = POUNDS_AND_YEARS

    id, title = "cost", "burning cost"
    needs_basis = True
    glossary = MappingProxyType(
        {
            "Burning cost": "The expected claims cost of a unit of exposure, large losses included.",
            "Cap": "The most that one claim counts for in severity. The cost above it returns as the loading.",
            "Combined ratio": "Claims, reinsurance, expenses and commission, over premium.",
            "Development": "What recent periods still lack: late claims, and growth in amounts.",
            "Indicated change": "The change in premium that would bring the loss ratio to its target.",
            "Loading": "The cost above the cap, spread over policies in proportion to their capped cost.",
            "Loss ratio": "Claims cost over earned premium.",
            "On-level premium": "Past premium restated at today's rates.",
            "Peril": "A kind of claim, such as theft. Each has its own frequency and severity.",
            "Severity": "The average amount of a claim.",
            "Trend": "The yearly change in frequency or severity, by which past cost is brought to the rate period.",
            "Event": "A storm, or other short spell of unusual claims. It is taken out, and returns as a loading.",
            "Shift": "A lasting change in the level of claims. Experience from before it is brought to today's level.",
            "Tail": "The development that is still to come on the oldest claims.",
        }
    )
    limitations = (
        "Cost is claims cost alone. Reinsurance is counted only as a build-up gives it. Investment income, the "
        "demand for new business and fair value are outside this review.",
        "Actual cost has large losses smoothed: each claim is capped, and the excess returns as a loading, which "
        "varies by segment as far as the large claims can show.",
        "The cap, loading, development and trend are settled on all rows before any model is fitted. So the holdout "
        "tests the model, and not those judgements.",
    )

    @classmethod
    def of(cls, units: Units, basis: Basis | None = None, part: str = ITSELF) -> Self:
        assert basis, "A model of cost is always stored with its basis."
        return cls(basis, Part.named(part), units)

    @classmethod
    def refusal(cls, portfolio: Summary) -> str | None:
        if portfolio.unit.is_offer:
            return NO_CLAIMS
        if not portfolio.money.perils:
            return "No claim amounts were imported. Import it again, and name their column (--amount)."
        if unknown := portfolio.money.unknown_amounts:
            return (
                f"The amount is blank or unreadable on {counted(unknown, 'claim')}, so cost would be understated. Mend "
                "the file or, if blanks are nil claims, confirm blank-amounts when you import it."
            )
        return None

    @classmethod
    def columns(cls, portfolio: Summary) -> list[str]:
        return [*row_columns(portfolio.money), *([INCUMBENT_COST] if "incumbent" in cls.supplied(portfolio) else [])]

    @classmethod
    def supplied(cls, portfolio: Summary) -> dict[str, str]:
        columns = {"premium": PREMIUM} if portfolio.money.has_premium else {}
        has_incumbent = portfolio.schema.incumbent_cost or portfolio.rated_on(cls.id)
        return columns | ({"incumbent": INCUMBENT_COST} if has_incumbent else {})

    @property
    def family(self) -> Family:
        return _FAMILIES[self.part.measure]

    @cached_property
    def words(self) -> Words:
        return _words(self.basis, self.part, self.units)

    def outcomes(self, dataset: Dataset, align: Alignment) -> RestatedClaims:
        return RestatedClaims.of(self.basis, dataset, align)

    def mismatch(self, portfolio: Summary) -> str | None:
        if refusal := super().mismatch(portfolio):
            return refusal
        if self.basis.has_counts and not portfolio.money.has_counts:
            return "The model is of frequency and severity, and this portfolio has no claim counts."
        if not may_be_alike(self.basis.currency, portfolio.money.currency):
            return f"The model is in {self.basis.currency}, and this portfolio in {portfolio.money.currency}."
        return None

    def supplied_rates(self, rows: pd.DataFrame, column: str) -> Floats:
        """Read a rival's rates. A policy that was charged nothing says nothing of its risk, so it counts as average."""
        if column != PREMIUM:
            return super().supplied_rates(rows, column)
        if RERATED in rows:
            return super().supplied_rates(rows, RERATED)
        rates = self.basis.on_levelled(rows[PREMIUM], rows)
        return np.where(rates > 0, rates, self.basis.mean_premium or rates.mean())

    @property
    def is_money(self) -> bool:
        return self.part.measure != "frequency"

    @property
    def count_column(self) -> str | None:
        return None if self.part.measure == "severity" or not self.basis.has_counts else "count"

    @property
    def doubt(self) -> LogRange:
        if self.part.measure != "cost":
            return LogRange()
        return self.basis.doubt if self.part.peril is None else self.basis.perils[self.part.peril].doubt

    @property
    def parts(self) -> list[str]:
        return [part.id for part in parts_of(self.basis)[1:]]

    def in_part(self, part: str) -> Self:
        return replace(self, part=Part.named(part))

    @property
    def products(self) -> list[PerilProduct]:
        return [
            PerilProduct(
                peril.name,
                tuple(Part(measure, k).id for measure in components(self.basis)),
                multiplier(self.basis, k),
                peril.not_covered,
            )
            for k, peril in enumerate(self.basis.perils)
        ]

    @property
    def cover_flags(self) -> list[str]:
        return self.basis.cover_flags

    @property
    def outcome_factors(self) -> list[str]:
        return self.basis.factors

    def combine(self, rates: Mapping[str, Floats], policies: pd.DataFrame) -> Floats:
        covered = [peril.covers(policies) for peril in self.basis.perils]
        return np.asarray(self.part.price(self.basis, covered, lambda key: rates[Part(key[1], key[0]).id]))


def _words(basis: Basis, part: Part, units: Units) -> Words:
    currency, frequency = symbol(basis.currency), frequency_words(units.exposure, units.sign)
    money = replace(frequency, scale=1.0, currency=currency, noun="", rate_style="2")
    money = replace(money, claims_heading=money.heading("Cost"))
    words = {
        "frequency": frequency,
        "severity": replace(money, name="capped severity", per="a claim", weights="claims"),
        "cost": replace(money, name=Cost.title, per=money.each),
    }[part.measure]
    words = replace(words, measure=part.measure, restated_as=_restated_as(basis, part))
    if part.peril is not None:
        return replace(words, name=f"{words.name} for {basis.perils[part.peril].name}")
    members = [member for peril in basis.perils for member in peril.members]
    return words if members == [ALL_CLAIMS] else replace(words, scope=listed(members, 8))


def _restated_as(basis: Basis, part: Part) -> str:
    is_money, steps = part.measure != "frequency", []
    if is_money:
        steps.append(f"capped at {in_money(basis.cap, symbol(basis.currency))}")
    if part.measure == "cost":
        steps.append("loaded")
    elif is_money and any(basis.perils[k].excess_tables for k in part.perils(basis)):
        steps.append("weighted by their segment's large-loss loading")
    if basis.sources["development"] != "none":
        steps.append("developed")
    if basis.sources["trend"] != "none" and (is_money or not basis.is_outdated):
        steps.append("trended")
    return f"Claims are restated: {listed(steps)}." if steps else ""
