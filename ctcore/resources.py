"""Finds the folders that sit beside the package in a checkout and inside it once installed."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["pages", "reports", "data"]) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
