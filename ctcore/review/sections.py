"""What a section is made of. Every renderer draws these few kinds, so screen and documents cannot disagree.

Signed editions store these classes, so a field keeps its meaning, and a new one needs a default.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from ctcore.wording import Style, shown

Status = Literal["red", "amber", "grey", "not tested", "green"]
Columns = dict[str, tuple[str, Style]]  # a frame's column -> its heading and style
Numbers = Sequence[float]

STATUS_WORDS: dict[Status, str] = {
    "red": "Red",
    "amber": "Amber",
    "grey": "Grey",
    "not tested": "Not tested",
    "green": "Green",
}


@dataclass(frozen=True)
class Verdict:
    id: str  # of its check
    title: str
    status: Status
    finding: str
    topic: str = ""
    revision: int = 1


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[tuple[str, Style]]
    rows: list[list[Any]]
    detail: bool = False  # the figures behind a chart: folded away on screen, and left out of printed documents

    @classmethod
    def of(cls, title: str, frame: pd.DataFrame, columns: Columns, *, detail: bool = False) -> "Table":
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
    exposure_title: str = ""
    ordered: bool = True  # so lines may join its places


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


def says_something(block: Block) -> bool:
    """A chart of one point does not, nor a table with no rows."""
    if isinstance(block, Chart):
        return len(block.x) > 1
    return bool(block.rows) if isinstance(block, Table) else True


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    verdicts: list[Verdict] = field(default_factory=list)
    basis: str = ""  # which rows the figures come from
