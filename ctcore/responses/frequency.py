"""Claim frequency: claims over exposure."""

from types import MappingProxyType

import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, INCUMBENT, OBSERVED
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.summary import Summary
from ctcore.responses.response import ITSELF, NO_CLAIMS, Outcomes, Response
from ctcore.responses.words import Words, frequency_words


class ClaimCounts(Outcomes):
    """Each row's claims, over the part of its exposure whose claims the files can hold."""

    def totals(self, rows: pd.DataFrame, part: str = ITSELF) -> tuple[Floats, Floats]:
        return rows[CLAIMS].to_numpy(float), (rows[EXPOSURE] * rows.get(OBSERVED, 1.0)).to_numpy(float)


class Frequency(Response):
    """The number of claims, as reported, for a unit of exposure."""

    id, title = "frequency", "claim frequency"
    family, count_column = POISSON, "claims"
    glossary = MappingProxyType(
        {
            "Exposure": "How much risk was carried: most often time on cover. Each section gives its unit.",
            "Frequency": "The number of claims for so much exposure: most often, for 100 years on cover.",
        }
    )
    limitations = (
        "The model predicts claim frequency only. Severity, expenses, premium and fair value are outside this review.",
        "Claims are counted as reported. Nothing is added for claims incurred but not yet reported.",
    )

    @classmethod
    def refusal(cls, portfolio: Summary) -> str | None:
        if portfolio.unit.is_offer:
            return NO_CLAIMS
        if portfolio.money.has_counts:
            return None
        return "This portfolio has no claim counts, so only its cost can be modelled (--response cost)."

    @classmethod
    def columns(cls, portfolio: Summary) -> list[str]:
        return [CLAIMS, EXPOSURE, *([OBSERVED] if portfolio.money.gaps else []), *cls.supplied(portfolio).values()]

    @classmethod
    def supplied(cls, portfolio: Summary) -> dict[str, str]:
        return {"incumbent": INCUMBENT} if portfolio.schema.incumbent or portfolio.rated_on(cls.id) else {}

    @property
    def words(self) -> Words:
        return frequency_words(self.units.exposure, self.units.sign)

    def outcomes(self, dataset: Dataset, align: Alignment) -> Outcomes:
        return ClaimCounts()
