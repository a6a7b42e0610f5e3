"""Reads a user's file of a tariff or a model, and opens one that was stored."""

import json
from pathlib import Path

import pandas as pd

from ctcore.outside.options import FileOptions
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".csv", ".zip", ".txt", ".json", ".onnx")
_FORMS: dict[str, type[OutsideRates]] = {"tariff": OutsideTariff}


def read(path: Path, policies: pd.DataFrame, options: FileOptions, notes: list[str]) -> OutsideRates:
    """Read a file, and tie it to the columns of some policies. What the user should know is added to `notes`."""
    raise NotImplementedError


def load(stored: str | bytes) -> OutsideRates:
    """Open what `model_dump_json` wrote."""
    fields = json.loads(stored)
    return _FORMS[fields["form"]].model_validate(fields)
