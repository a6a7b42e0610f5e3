"""Claims a policy-year."""

from types import MappingProxyType

import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, INCUMBENT, OBSERVED
from ctcore.portfolio.summary import Summary
from ctcore.responses.response import Response
from ctcore.wording import counted


class Frequency(Response):
    id, family = "frequency", POISSON
    count_column = "claims"

    name, measure = "claim frequency", "frequency"
    unit, scale, rate_style = "claims per 100 policy-years", 100.0, "rate"
    claims_heading, exposure_unit = "Claims", "policy-years"
    terms = MappingProxyType(
        {
            "Exposure": "Time on cover, in policy-years.",
            "Frequency": "Claims per policy-year. 7% is 7 claims per 100 policy-years.",
        }
    )
    limitations = (
        "The model predicts claim frequency only. Severity, expenses, premium and fair value are outside this review.",
        "Claims are counted as reported. Nothing is added for claims incurred but not yet reported.",
    )

    def columns(self, portfolio: Summary) -> list[str]:
        return [CLAIMS, EXPOSURE, *([OBSERVED] if portfolio.money.gaps else []), *self.supplied(portfolio).values()]

    def supplied(self, portfolio: Summary) -> dict[str, str]:
        return {"incumbent": INCUMBENT} if portfolio.mapping.incumbent else {}

    def outcomes(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        return rows[CLAIMS].to_numpy(float), (rows[EXPOSURE] * rows.get(OBSERVED, 1.0)).to_numpy(float)

    def claims(self, total: float) -> str:
        return counted(total, "claim")
