"""The result tables on the sensitivity to price."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ctcore.analysis.evidence import ResultTables
from ctcore.models.retention.sensitivity import Sensitivity

_RANGES = "seen", "residual_seen"


@dataclass(frozen=True)
class SensitivityTables(ResultTables):
    """The sensitivity of the fit that ships, and what it does to all the portfolio's offers.

    Attributes
    ----------
    price_sensitivity
        One row: the fields of a `Sensitivity`, with those of its prior and variation under `prior.` and `variation.`.
    price_effects
        A row for each overall `change`: the `offers`, those `kept_before` and `kept`, the `effect` from `lower` to
        `upper`, and whether it `is_beyond_seen`.
    take_up_by_price
        A row for each band of the price change, by its mean as `change`: its `offers`, the share taken up as `actual`
        with its interval, the model's as `modelled`, and as `like_for_like` the model's if every offer had that change.
    """

    price_sensitivity: pd.DataFrame
    price_effects: pd.DataFrame
    take_up_by_price: pd.DataFrame

    @staticmethod
    def as_row(sensitivity: Sensitivity) -> pd.DataFrame:
        """Return the table `price_sensitivity`."""
        fields = sensitivity.model_dump()
        for name in _RANGES:
            fields["variation"][name] = dict(zip(("low", "high"), fields["variation"][name], strict=True))
        return pd.json_normalize(fields)

    @property
    def sensitivity(self) -> Sensitivity:
        (row,) = self.price_sensitivity.to_dict("records")
        fields: dict[str, Any] = {str(name): None if pd.isna(value) else value for name, value in row.items()}
        for group in ("prior", "variation"):
            fields[group] = {name.partition(".")[2]: fields[name] for name in row if str(name).startswith(f"{group}.")}
        for name in _RANGES:
            fields["variation"][name] = fields[f"variation.{name}.low"], fields[f"variation.{name}.high"]
        return Sensitivity.model_validate(fields)
