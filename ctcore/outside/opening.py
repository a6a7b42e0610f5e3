"""Reads a user's file of a tariff or a model, and opens one that was stored."""

import json
import re
from pathlib import Path

import pandas as pd

from ctcore.errors import InputError
from ctcore.outside import exports
from ctcore.outside.context import FileContext
from ctcore.outside.options import FileOptions
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tables.grids import read_grids
from ctcore.outside.tables.reading import read_tariff
from ctcore.outside.tariff import OutsideTariff
from ctcore.outside.trained.lightgbm_trees import LightGBMRates, read_lightgbm
from ctcore.outside.trained.onnx_graphs import OnnxRates, read_onnx
from ctcore.outside.trained.xgboost_trees import XGBoostRates, read_xgboost
from ctcore.portfolio.sources.formats import WORKBOOKS
from ctcore.portfolio.sources.reading import DAMAGE

SUFFIXES = (*WORKBOOKS, ".csv", ".tsv", ".zip", ".txt", ".json", ".ubj", ".model", ".onnx")
MOST_BYTES = 2**29
_FORMS: dict[str, type[OutsideRates]] = {
    "tariff": OutsideTariff,
    "lightgbm": LightGBMRates,
    "xgboost": XGBoostRates,
    "onnx": OnnxRates,
}
_PICKLES = (".pkl", ".pickle", ".joblib", ".jbl", ".sav", ".dill", ".pt", ".pth", ".rds", ".rdata", ".rda")
_HOW_TO_SAVE = (
    'Save a LightGBM model with booster.save_model("model.txt"), an XGBoost model with save_model("model.json"), and '
    "any other as ONNX."
)
# By how such a file starts.
_DUMP = rb'\s*(booster\[0\]|0:(\[|leaf)|\[\s*"?\s*(\{\s*\\?"nodeid|0:\[)|\{\s*"name":\s*"tree")'


def read(path: Path, policies: pd.DataFrame, options: FileOptions, notes: list[str]) -> OutsideRates:
    """Read a file, and tie it to the columns of some policies. What the user should know is added to `notes`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path.name} is over the limit of {MOST_BYTES // 2**20} MB for a tariff or a model.")
    with path.open("rb") as file:
        start = file.read(200).removeprefix(b"\xef\xbb\xbf")
    if {suffix.lower() for suffix in path.suffixes} & {*_PICKLES} or re.match(rb"\x80[\x02-\x05]", start):
        raise InputError(
            f"{path.name} is a pickle or the like, which can run code, so it is never opened. {_HOW_TO_SAVE}"
        )
    if re.match(_DUMP, start):
        raise InputError(f"{path.name} is a dump of trees, which their own library cannot load again. {_HOW_TO_SAVE}")
    context, suffix = FileContext(path.name, policies, options, notes), path.suffix.lower()
    if re.match(rb"tree\r?\n", start):
        return read_lightgbm(path.read_text(encoding="utf-8-sig", errors="replace"), context)
    if re.match(rb'\s*\{(\s*"|L\x00)', start):
        return read_xgboost(path.read_bytes(), context)
    if suffix == ".onnx":
        return read_onnx(path.read_bytes(), context)
    if suffix not in (*WORKBOOKS, ".csv", ".tsv", ".txt", ".zip"):
        raise InputError(
            f"{path.name} is not a tariff or a model that can be read. Give a tariff as a workbook, a CSV file or "
            f"ctcore's own export. {_HOW_TO_SAVE}"
        )
    try:
        if suffix == ".zip":
            return exports.read_export(path, context)
        sheets = read_grids(path, context)
    except PermissionError:
        raise
    except (*DAMAGE, json.JSONDecodeError, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(
            f"{path.name} could not be read. It may be damaged, cut short, locked with a password, or not the kind of "
            "file that its name says. Save or export it again."
        ) from error
    return exports.read_calculator(sheets, context) if exports.is_calculator(sheets) else read_tariff(sheets, context)


def load(stored: str | bytes) -> OutsideRates:
    """Open what `model_dump_json` wrote."""
    fields = json.loads(stored)
    return _FORMS[fields["form"]].model_validate(fields)
