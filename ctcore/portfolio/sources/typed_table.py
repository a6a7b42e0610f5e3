"""A file's columns as numbers, dates or text, read by the conventions that its own values show."""

from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.columns import YEARS_A_ROW, row_name
from ctcore.portfolio.mapping import DayOrigin
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.dates import (
    BOOK_YEARS,
    NO_END,
    DateOrder,
    has_clock,
    in_zone,
    local_zone,
    may_be_open,
    numbered_dates,
    orders,
    text_dates,
)
from ctcore.portfolio.sources.numbers import DecimalMark, number_readings
from ctcore.portfolio.sources.raw_table import ERROR, HEAD_VALUES, RawTable
from ctcore.portfolio.spelling import folded, is_text, level_counts
from ctcore.wording import counted

T = TypeVar("T")

MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "?"]  # in a column of numbers or dates
_SHEET_ERROR = r"(?i)#(?:N/A|N/V|N/D|NV|[A-Z/0ÉÜ¡¿]{3,8}[!?]|#+)"  # as a spreadsheet writes them into a text file


class TypedTable:
    """One file's columns, by name, as text, numbers or dates. What cannot be read comes back missing.

    Each distinct value is parsed once, when its column is first asked for. So a doubt about a column that plays no part
    is never put to the user.
    """

    def __init__(
        self, table: RawTable, decimal: DecimalMark | None = None, date_order: DateOrder | None = None
    ) -> None:
        self.table, self.frame, self.decimal, self.date_order = table, table.frame, decimal, date_order
        self.day_origin: DayOrigin = "sas"
        self.surveys = table.surveys
        self._numbers: dict[str, dict[str, pd.Series]] = {}
        self._dates: dict[tuple[str, DateOrder | None], pd.Series] = {}

    def with_rows(self, rows: "slice | np.ndarray") -> "TypedTable":
        """Return some of the rows, read by the conventions that the whole file has shown."""
        part = copy(self)
        part.frame = self.frame.iloc[rows]
        return part

    def excerpt(self, rows: np.ndarray) -> "TypedTable":
        """Return some of the rows, to be judged by themselves, and not by any survey of the whole file."""
        part = self.with_rows(rows)
        part.surveys = {}
        return part

    def with_column(self, name: str, values: "pd.Series") -> "TypedTable":
        """Return the table with a column added or replaced."""
        changed = copy(self)
        changed.frame = self.frame.assign(**{name: values})
        changed.surveys = {title: survey for title, survey in self.surveys.items() if title != name}
        changed._numbers = {title: readings for title, readings in self._numbers.items() if title != name}
        changed._dates = {key: dates for key, dates in self._dates.items() if key[0] != name}
        return changed

    def with_day_origin(self, origin: DayOrigin) -> "TypedTable":
        """Return the table with its day numbers counted from another origin."""
        changed = copy(self)
        changed.day_origin, changed._dates = origin, {}
        return changed

    def has(self, name: str) -> bool:
        return name in self.frame.columns or folded(name) in (*map(folded, self.frame.columns), *self.table.renamed)

    def title(self, name: str) -> str:
        """Return the file's own spelling of a column's name."""
        if name in self.frame.columns:
            return name
        if folded(name) in self.table.renamed:
            return self.table.renamed[folded(name)]
        if not self.has(name):
            shown = ", ".join(self.frame.columns[:40])
            raise InputError(f"{self.table.name} has no column {name!r}. Its columns are: {shown}.")
        return next(str(title) for title in self.frame.columns if folded(title) == folded(name))

    def column(self, name: str) -> "pd.Series":
        return self.frame[self.title(name)]

    def file_rows(self, labels: "pd.Index") -> "pd.Index":
        """Return the numbers that some rows have in the user's file."""
        return labels // YEARS_A_ROW if self.table.years else labels

    def row_name(self, label: Hashable) -> str:
        """Return how a message names a row, to follow the word "row"."""
        return row_name(int(str(label)), self.table.years)

    def blank(self, name: str) -> "pd.Series":
        column = self.column(name)
        return column.isna() | (_by_row(column, self._missing(name), False) if is_text(column) else False)

    def refuse_lost_cells(self, name: str, *, errors_too: bool = True) -> None:
        """Stop at a workbook's cells that would pass for blanks."""
        for lost in self.table.lost.get(self.title(name), []):
            if errors_too or lost.fault != ERROR:
                raise lost.refusal(name, self.table.name)

    def level_counts(self, name: str) -> np.ndarray:
        """Return how many rows hold each category of a text column: of the whole file, if these are a part of it."""
        column = self.column(name)
        if survey := self.surveys.get(self.title(name)):
            return np.pad(survey.levels["rows"].to_numpy(), (0, len(column.cat.categories) - len(survey.levels)))
        return level_counts(column)

    def has_over(self, name: str, most: int) -> bool:
        """Return whether a column has more distinct values than that: in the whole file, if this is a part of it."""
        survey = self.surveys.get(self.title(name))
        if survey and survey.is_text:
            return not survey.is_complete or bool((survey.levels["rows"] > 0).sum() > most)
        return bool(self.column(name).nunique() > most)

    def numeric_share(self, name: str, *, of_these_rows: bool = False) -> float:
        """Return the share of filled cells that are numbers. Codes with leading zeros are not.

        A part of a file answers for all of it, unless it is asked to pool `of_these_rows` with the other parts.
        """
        column = self.column(name)
        if not is_text(column):
            return float(column.dtype.kind == "f")
        counts, readings = level_counts(column) if of_these_rows else self.level_counts(name), self._readings(name)
        is_number = readings["point"].notna() | readings["comma"].notna()
        kinds = _levels(column).str.fullmatch(r"0\d+"), is_number, ~self._missing(name)
        sums = np.array([counts[kind.to_numpy(bool)].sum() for kind in kinds])
        codes, numbers, filled = pooling.total(f"numbers in {name}", sums) if of_these_rows else sums
        return 0.0 if codes else float(numbers / max(filled, 1))

    def numbers(self, name: str) -> "pd.Series":
        column = self.column(name)
        if column.dtype.kind == "M":
            raise InputError(f"Column {name!r} of {self.table.name} holds dates, where numbers are needed.")
        if not is_text(column):
            return column.where(np.isfinite(column))
        readings = self._readings(name)
        alike = readings["point"].equals(readings["comma"])
        mark = self.decimal or ("point" if alike else _one_of(self._marks(name)) or self._file_mark)
        if not mark:
            example = _levels(column)[(readings["point"] != readings["comma"]) & readings["comma"].notna()].iloc[0]
            raise AmbiguityError(
                Question(
                    "decimal",
                    f"Column {name!r} of {self.table.name} holds {example}. Which is the decimal mark?",
                    {"point": "A point: 1,234.5", "comma": "A comma: 1.234,5"},
                )
            )
        return _by_row(column, readings[mark], np.nan)

    def looks_like_dates(self, name: str) -> bool:
        column = self.column(name)
        if not is_text(column):
            return bool(column.dtype.kind == "M")
        survey = self.surveys.get(self.title(name))
        sample = survey.head if survey else column.dropna().head(HEAD_VALUES).astype("str")
        return _are_dates(tuple(sample.tolist()))

    def dates(self, name: str) -> "pd.Series":
        """Return a column as dates, with their clock times. An open end such as 31/12/99 is in the year 9999."""
        column, written = self.column(name), self._written_dates(name)
        may_have_gaps = written.isna().any() or (is_text(column) and self.title(name) in self.surveys)
        if may_have_gaps and (self.looks_like_dates(name) or _are_day_numbers(written, self.blank(name))):
            # A blank end date means still on cover, so nothing may pass for one.
            self.refuse_lost_cells(name)
            self._refuse_written_errors(name)
        zone = self._zone if (is_text(column) or column.dtype.kind == "M") and has_clock(written) else None
        return in_zone(written, zone) if zone else written

    def _refuse_written_errors(self, name: str) -> None:
        if is_text(column := self.column(name)):
            is_error = _levels(column).str.fullmatch(_SHEET_ERROR)
            if not (count := self.level_counts(name)[is_error.to_numpy(bool)].sum()):
                return
            if survey := self.surveys.get(self.title(name)):
                firsts = survey.levels.loc[is_error[: len(survey.levels)].to_numpy(bool), "first"]
                row, value = str(firsts.min()), firsts.idxmin()
            else:
                first = _by_row(column, is_error, False).idxmax()
                row, value = self.row_name(first), column[first]
            raise InputError(
                f"Column {name!r} of {self.table.name} has a spreadsheet error in {counted(count, 'row')}, first in "
                f"row {row} ({value}). Mend or clear each one."
            )

    def _written_dates(self, name: str) -> "pd.Series":
        column = self.column(name)
        if column.dtype.kind == "M":
            return column.dt.round("s")
        if not is_text(column):
            return numbered_dates(column, self.day_origin)
        parsed = self._level_dates(name)
        if (open_ends := may_be_open(_levels(column))).any():
            # Among dates of the 1990s it is one of them. A column of nothing else is judged by the file's other dates.
            others = parsed[~open_ends].dropna()
            if others.empty:
                others = pd.Series([dates.max() for dates in self._dated(without=self.title(name))], dtype=parsed.dtype)
            if others.min() >= pd.Timestamp("2005-01-01"):
                parsed = parsed.mask(open_ends, NO_END)
        return _by_row(column, parsed, np.datetime64("NaT", "us"))

    def _level_dates(self, name: str) -> "pd.Series":
        """Each distinct value of a text column as a date."""
        if (name, self.date_order) not in self._dates:
            levels = _levels(self.column(name))
            order = self.date_order or _one_of(orders(levels)) or self.file_date_order
            parsed = text_dates(levels, order or "day-first")
            if not order and not parsed.equals(other := text_dates(levels, "month-first")):
                example = levels[(parsed != other) & parsed.notna()].iloc[0]
                raise AmbiguityError(
                    Question(
                        "date_order",
                        f"Column {name!r} of {self.table.name} holds dates such as {example}. Which comes first?",
                        {"day-first": "The day, as in the UK", "month-first": "The month, as in the US"},
                    )
                )
            if parsed.isna().any():
                parsed = parsed.fillna(numbered_dates(self._readings(name)["point"], self.day_origin))
            self._dates[name, self.date_order] = parsed
        return self._dates[name, self.date_order]

    def _dated(self, without: str = "") -> list["pd.Series"]:
        """The values of each column of dates that can be read."""
        dated = []
        for name, column in self.frame.items():
            if name != without and self.looks_like_dates(name):
                with suppress(InputError):
                    values = self.surveys[name].levels.index.to_series() if name in self.surveys else column
                    dated.append(self._level_dates(name) if is_text(column) else values)
        return dated

    @cached_property
    def _zone(self) -> str | None:
        """The time zone of the whole file, so that the time between two of its columns is kept."""
        return local_zone([column for column in self._dated() if has_clock(column)])

    @cached_property
    def file_date_order(self) -> DateOrder | None:
        dated = [column for name, column in self.frame.items() if is_text(column) and self.looks_like_dates(str(name))]
        return _one_of(set().union(*(orders(_levels(column)) for column in dated)))

    @cached_property
    def _file_mark(self) -> DecimalMark | None:
        names = [name for name in self.frame.columns if is_text(self.frame[name]) and self.numeric_share(name) > 0.9]
        marks: set[DecimalMark] = set().union(*map(self._marks, names))
        # Where commas part the fields, or in a workbook's own cells, 1.234 is a decimal by default.
        commas = any(_levels(self.frame[name]).str.contains(",").any() for name in names)
        return "point" if not marks and not commas and self.table.separator in (",", None) else _one_of(marks)

    def _marks(self, name: str) -> set[DecimalMark]:
        """The decimal marks that some value of the column can only have."""
        point, comma = (reading.notna() for reading in self._readings(name).values())
        implied: dict[DecimalMark, bool] = {"point": (point & ~comma).any(), "comma": (comma & ~point).any()}
        if all(implied.values()) and self.numeric_share(name) > 0.9:
            examples = [_levels(self.column(name))[only].iloc[0] for only in (point & ~comma, comma & ~point)]
            raise InputError(f"Column {name!r} of {self.table.name} mixes decimal marks: {' and '.join(examples)}.")
        return {mark for mark, seen in implied.items() if seen}

    def _missing(self, name: str) -> "pd.Series":
        """Which distinct values stand for a missing number or date."""
        levels = _levels(self.column(name))
        missing = levels.str.lower().isin(MISSING)
        return missing & self._readings(name)["point"].isna() if "-" in levels[missing].array else missing

    def _readings(self, name: str) -> dict[str, "pd.Series"]:
        """Each distinct value as a number, under either decimal mark."""
        if name not in self._numbers:
            self._numbers[name] = number_readings(_levels(self.column(name)))
        return self._numbers[name]


@lru_cache(maxsize=256)
def _are_dates(values: tuple[str, ...]) -> bool:
    """Return whether most of some texts are dates. It is cached, as many decisions ask about the same column."""
    sample = pd.Series(values, dtype="str")
    sample = sample[~sample.str.fullmatch(_SHEET_ERROR)]
    if not sample.str.contains(r"\d[^.]{3,}\d|\d\.\d+\.\d").mean() > 0.8 or sample.str.isdigit().all():
        return False
    either = text_dates(sample, "day-first").notna() | text_dates(sample, "month-first").notna()
    return bool(either.mean() > 0.8)


def _are_day_numbers(dates: "pd.Series", blank: "pd.Series") -> bool:
    """Tell day numbers from a column such as mileages, most of which would be dates of the 1970s."""
    years = dates.dt.year[~blank]
    return bool(years.empty or (years.between(*BOOK_YEARS) | (years == NO_END.year)).mean() > 0.8)


def _levels(column: "pd.Series") -> "pd.Series":
    return pd.Series(column.cat.categories, dtype="str")


def _by_row(column: "pd.Series", by_level: "pd.Series", missing: object) -> "pd.Series":
    return pd.Series(
        np.append(by_level.to_numpy(), np.array(missing))[column.cat.codes], column.index, name=column.name
    )


def _one_of(values: set[T]) -> T | None:
    return next(iter(values)) if len(values) == 1 else None
