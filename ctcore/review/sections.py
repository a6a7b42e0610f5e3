"""What a section is made of. Every renderer draws these few kinds, so screen and documents cannot disagree."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

Status = Literal["red", "amber", "grey", "not tested", "green"]
Style = Literal["text", "count", "1", "2", "3", "percent", "rate", "change", "signed", "plain"]
Numbers = Sequence[float]

STATUS_WORDS: dict[Status, str] = {
    "red": "Red",
    "amber": "Amber",
    "grey": "Grey",
    "not tested": "Not tested",
    "green": "Green",
}
FORMATS: dict[Style, str] = {
    "count": ",.0f", "1": ",.1f", "2": ",.2f", "3": ",.3f", "percent": ".1%", "rate": ".2%", "change": "+.1%",
    "signed": "+.3f", "plain": "g",
}  # fmt: skip
MODEL_NAMES = {
    "price": "This model",
    "incumbent": "Incumbent",
    "gbm": "GBM challenger",
    "glm": "GLM challenger",
    "flat": "One flat rate",
}


def shown(value: Any, style: Style) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "n/a"
    if style == "text" or isinstance(value, str):
        return str(value)
    # "z" drops the minus sign from a figure that rounds to zero.
    return format(value, re.sub(r"^\+?", r"\g<0>z", FORMATS[style]))


def with_interval(row: Any, name: str, style: Style) -> str:
    return (
        f"{shown(row[name], style)} (95% interval {shown(row[f'{name}_low'], style)} to "
        f"{shown(row[f'{name}_high'], style)})"
    )


@dataclass(frozen=True)
class Verdict:
    check: str
    status: Status
    finding: str


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[tuple[str, Style]]
    rows: list[list[Any]]
    detail: bool = False  # the figures behind a chart: folded away on screen, and left out of printed documents

    @classmethod
    def of(
        cls, title: str, frame: pd.DataFrame, columns: dict[str, tuple[str, Style]], *, detail: bool = False
    ) -> "Table":
        present = [name for name in columns if name in frame]
        return cls(
            title, [columns[name] for name in present], frame[present].astype(object).to_numpy().tolist(), detail
        )

    @classmethod
    def of_text(cls, title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Table":
        return cls(title, [(heading, "text") for heading in headings], [list(row) for row in rows])

    def cells(self) -> list[list[str]]:
        return [[shown(value, style) for value, (_, style) in zip(row, self.columns, strict=True)] for row in self.rows]


@dataclass(frozen=True)
class Series:
    name: str
    meaning: str  # picks the colour
    mark: Literal["bar", "line", "point"]
    values: Numbers
    low: Numbers | None = None  # an interval for points, a band for lines, and the base for bars
    high: Numbers | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    x: Sequence[str] | Numbers
    x_title: str
    y_title: str
    style: Style
    series: list[Series]
    exposure: Numbers | None = None  # drawn as pale bars on an axis of their own
    reference: tuple[float, str] | None = None
    x_style: Style = "text"


@dataclass(frozen=True)
class HeatMap:
    """A/E by two columns."""

    title: str
    x: list[str]
    y: list[str]
    x_title: str
    y_title: str
    values: list[list[float]]
    notes: list[list[str]]


Block = str | Table | Chart | HeatMap


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    verdicts: list[Verdict] = field(default_factory=list)
    basis: str = ""  # which rows the figures come from
