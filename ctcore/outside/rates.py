"""What every tariff or model from outside has in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.portfolio.adopted import Gives


class OutsideRates(BaseModel, ABC, frozen=True):
    """A tariff or a model, tied to one portfolio's columns. It is stored as JSON, and holds no code.

    Attributes
    ----------
    title
        Its kind in a sentence, such as "a LightGBM model".
    form
        The id of its kind, by which `opening.load` knows it.
    gives
        What its rates are, if its file says.
    """

    title: ClassVar[str]

    form: str
    gives: Gives | None = None

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The portfolio's columns that it prices from."""

    @abstractmethod
    def predict(self, policies: pd.DataFrame) -> Floats:
        """Return each policy's rate for one unit of exposure, as its own tool would, or NaN where it has none."""
