"""A file's table as it was read, before any text is interpreted."""

from dataclasses import dataclass, field

import pandas as pd

from ctcore.errors import InputError
from ctcore.wording import listed

HEAD_VALUES = 200  # of a column, from which it is seen to hold dates
ERROR, MERGED, UNCALCULATED = "error", "merged", "uncalculated"
_FAULTS = {
    ERROR: ("an error, such as #N/A or #REF!,", "Mend or clear each one"),
    MERGED: ("merged cells", "Unmerge them, and give each row its own value"),
    UNCALCULATED: ("a formula with no stored value", "Open the workbook in Excel, recalculate it and save it"),
}


@dataclass(frozen=True)
class LostCells:
    """One column's cells that hold no value, for one reason."""

    fault: str
    cells: list[str]

    @property
    def described(self) -> str:
        return f"{_FAULTS[self.fault][0]} at {listed(self.cells, 6)}"

    def refusal(self, column: str, file: str) -> InputError:
        return InputError(f"Column {column!r} of {file} has {self.described}. {_FAULTS[self.fault][1]}.")


@dataclass(frozen=True)
class ColumnSurvey:
    """What all of a large file holds in one column, for a table that has only some of its rows."""

    # The `rows` that hold each distinct value, and the `first` of them. Of too many texts, one stands for each shape.
    levels: pd.DataFrame
    is_complete: bool  # every value is there as itself
    head: "pd.Series"  # its first values, by row
    filled: int

    @property
    def is_text(self) -> bool:
        return self.head.dtype.kind not in "fM"


@dataclass
class RawTable:
    """A file's rows of data. Text columns are categorical, and the index is each row's number, from 1."""

    name: str
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    sheets: list[str] = field(default_factory=list)  # of a workbook
    sheet: str | None = None  # the one that was read
    lost: dict[str, list[LostCells]] = field(default_factory=dict)  # by column: cells that are blank but should not be
    # If the file has a column for each year, and each of its rows was made one for each: see `columns.YEARS_A_ROW`.
    years: list[int] = field(default_factory=list)
    yearly: list[str] = field(default_factory=list)  # the columns that differ by year; the first is the year itself
    renamed: dict[str, str] = field(default_factory=dict)  # what each year's heading, folded, became
    # If the rows are a part of the file. A text column's first categories are then the levels of its survey.
    surveys: dict[str, ColumnSurvey] = field(default_factory=dict)
    own_levels: set[str] = field(default_factory=set)  # the columns that were typed with only these rows' levels


RawTables = tuple[RawTable, RawTable | None]  # the policies, and the claims if they have a file of their own
