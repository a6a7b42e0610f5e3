"""What a section is made of. Every renderer draws these few kinds, so screen and documents cannot disagree.

Signed editions store these classes, so a field keeps its meaning, and a new one needs a default.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AliasChoices, Field

from ctcore.wording import Style, shown

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["red", "amber", "grey", "not tested", "green"]
Columns = dict[str, tuple[str, Style]]  # a frame's column -> its heading and style
Numbers = Sequence[float]
KeyFigure = tuple[str, str, str]  # a title, the figure, and what to set it against

STATUS_WORDS: dict[Status, str] = {
    "red": "Red",
    "amber": "Amber",
    "grey": "Grey",
    "not tested": "Not tested",
    "green": "Green",
}


@dataclass(frozen=True)
class Verdict:
    """A check's colour for one review, and the finding behind it."""

    id: str  # of its check
    title: str
    status: Status
    finding: str
    # The id of the section that shows it. Format 2 stored it as `topic`.
    section: Annotated[str, Field(validation_alias=AliasChoices("section", "topic"))] = ""
    revision: int = 1


@dataclass(frozen=True)
class Table:
    """A table whose figures are kept as numbers, with a style for each column."""

    title: str
    columns: list[tuple[str, Style]]
    rows: list[list[Any]]
    detail: bool = False  # the figures behind a chart: folded away on screen, and left out of printed documents
    screen_only: Sequence[int] = ()  # the columns that could point to a person, which no document has

    @classmethod
    def of(
        cls,
        title: str,
        frame: "pd.DataFrame",
        columns: Columns,
        *,
        detail: bool = False,
        screen_only: Collection[str] = (),
    ) -> "Table":
        """Make a table of a frame. Any of `columns` that the frame lacks is left out."""
        present = [name for name in columns if name in frame]
        rows = frame[present].astype(object).to_numpy().tolist()
        places = [place for place, name in enumerate(present) if name in screen_only]
        return cls(title, [columns[name] for name in present], rows, detail, places or ())

    @classmethod
    def of_text(cls, title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Table":
        """Make a table whose every column is text."""
        return cls(title, [(heading, "text") for heading in headings], [list(row) for row in rows])

    def for_documents(self) -> "Table":
        """Return it without its `screen_only` columns."""
        kept = [place for place in range(len(self.columns)) if place not in self.screen_only]
        rows = [[row[place] for place in kept] for row in self.rows]
        return replace(self, columns=[self.columns[place] for place in kept], rows=rows, screen_only=())

    def cells(self) -> list[list[str]]:
        """Return the rows as a reader sees them."""
        return [[shown(value, style) for value, (_, style) in zip(row, self.columns, strict=True)] for row in self.rows]


@dataclass(frozen=True)
class Series:
    """One set of bars, line or points on a chart."""

    name: str
    meaning: str  # picks the colour
    mark: Literal["bar", "line", "point"]
    values: Numbers
    low: Numbers | None = None  # an interval for points, a band for lines, and the base for bars
    high: Numbers | None = None
    labels: Sequence[str] = field(default=(), kw_only=True)  # for a line or bars: any words to write at each place


@dataclass(frozen=True)
class Chart:
    """A chart of some series over categories or a number."""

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
    bands: Sequence[int] = ()  # if it can be clicked, the band at each place; -1 stands for all that have none
    log_from: float | None = None  # the size of a number beyond which its axis is logarithmic, if it ever is


@dataclass(frozen=True)
class HeatMap:
    """A chart of A/E by two columns."""

    title: str
    x: list[str]
    y: list[str]
    x_title: str
    y_title: str
    values: list[list[float]]
    notes: list[list[str]]
    x_bands: Sequence[int] = ()  # as `Chart.bands`
    y_bands: Sequence[int] = ()


Block = str | Table | Chart | HeatMap


def says_something(block: Block) -> bool:
    """Say whether a block is worth showing. A chart of one point is not, nor a table with no rows."""
    if isinstance(block, Chart):
        return len(block.x) > 1
    return bool(block.rows) if isinstance(block, Table) else True


@dataclass(frozen=True)
class Section:
    """A titled run of sentences, tables and charts, with any verdicts that they bear on."""

    title: str
    blocks: list[Block]
    verdicts: list[Verdict] = field(default_factory=list)
    # Which rows the figures come from. Format 2 stored it as `basis`.
    caption: Annotated[str, Field(validation_alias=AliasChoices("caption", "basis"))] = ""

    def for_documents(self) -> "Section":
        """Return it without what only the screen may show."""
        blocks = [block.for_documents() if isinstance(block, Table) else block for block in self.blocks]
        return replace(self, blocks=blocks)
