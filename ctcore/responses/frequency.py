"""Claim frequency: claims over exposure."""

from types import MappingProxyType

import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, INCUMBENT, OBSERVED
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.summary import Summary
from ctcore.responses.response import ITSELF, Outcomes, Response
from ctcore.responses.words import CLAIM_FREQUENCY


class ClaimCounts(Outcomes):
    def totals(self, rows: pd.DataFrame, part: str = ITSELF) -> tuple[Floats, Floats]:
        return rows[CLAIMS].to_numpy(float), (rows[EXPOSURE] * rows.get(OBSERVED, 1.0)).to_numpy(float)


class Frequency(Response):
    id, title = "frequency", CLAIM_FREQUENCY.name
    family, words, count_column = POISSON, CLAIM_FREQUENCY, "claims"
    glossary = MappingProxyType(
        {
            "Exposure": "Time on cover, in policy-years.",
            "Frequency": "Claims per policy-year. 7% is 7 claims per 100 policy-years.",
        }
    )
    limitations = (
        "The model predicts claim frequency only. Severity, expenses, premium and fair value are outside this review.",
        "Claims are counted as reported. Nothing is added for claims incurred but not yet reported.",
    )

    @classmethod
    def columns(cls, portfolio: Summary) -> list[str]:
        return [CLAIMS, EXPOSURE, *([OBSERVED] if portfolio.money.gaps else []), *cls.supplied(portfolio).values()]

    @classmethod
    def supplied(cls, portfolio: Summary) -> dict[str, str]:
        return {"incumbent": INCUMBENT} if portfolio.schema.incumbent else {}

    def outcomes(self, dataset: Dataset, align: Alignment) -> Outcomes:
        return ClaimCounts()
