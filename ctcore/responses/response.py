"""What a review needs to know about the thing modelled. Analyses and sections take it as given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ctcore.responses.family import Family, Floats
from ctcore.wording import Style, capitalised


class Response(ABC):
    """A rate is `claims` over `exposure`. Claims may be counted or in money, and exposure is whatever they are spread
    over: years for frequency, and the number of claims for severity.
    """

    id: str
    family: Family
    columns: Sequence[str]  # of a portfolio, which `outcomes` reads
    incumbent_column: str | None = None  # of a portfolio, with an existing model's rates for this response

    name: str  # "claim frequency"
    measure: str  # "frequency"
    unit: str  # of a rate once it is multiplied by `scale`
    scale: float = 1.0
    rate_style: Style  # of a rate in a table
    claims_heading: str
    exposure_unit: str
    terms: Mapping[str, str]  # for the glossary
    limitations: Sequence[str]

    @abstractmethod
    def outcomes(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """Each row's claims and exposure. A row with no exposure is left out of the review."""

    @abstractmethod
    def claims(self, total: float) -> str:
        """A total, with its unit."""

    def exposure(self, total: float) -> str:
        return f"{total:,.0f} {self.exposure_unit}"

    def figure(self, rate: float) -> str:
        return f"{self.scale * rate:,.2f}"

    def rate(self, rate: float) -> str:
        return f"{self.figure(rate)} {self.unit}"

    def scaled(self, rates: Any) -> list[float]:
        return list(self.scale * np.asarray(rates, dtype=float))

    @property
    def axis(self) -> str:
        return capitalised(self.unit)

    @property
    def exposure_heading(self) -> str:
        return capitalised(self.exposure_unit)
