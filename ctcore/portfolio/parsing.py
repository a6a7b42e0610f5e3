"""Reads text as numbers and dates, deciding each file's conventions from its own values."""

import re
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.reading import RawTable
from ctcore.portfolio.tidying import folded, is_text

Decimal = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
T = TypeVar("T")

MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "?"]  # in a column of numbers or dates
_NUMBER = {
    "point": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?%?",
    "comma": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?%?",
}
_CLOCK = r"[T :]\d{1,2}:\d{2}(?::\d{2}(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?:Z| ?[+-]\d{2}:?\d{2}| UTC)?$"
_SHORT_DATE = r"^(\d{1,2})[/.\- ](\d{1,2})[/.\- ](\d{4}|\d{2})$"
_PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED_DATES = ["%d%b%y", "%d%b%Y", "%d%B%Y", "%b%d%Y", "%B%d%Y"]
_EXCEL_FROM = 30_000  # a day number below this is SAS's (before 2042); above it, Excel's (after 1982)


class Parser:
    """The columns of one file, by name, as numbers or dates. What cannot be read comes back missing."""

    def __init__(self, table: RawTable, decimal: Decimal | None = None, date_order: DateOrder | None = None) -> None:
        self.table, self.frame, self.decimal, self.date_order = table, table.frame, decimal, date_order
        self._numbers: dict[str, dict[str, pd.Series]] = {}

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.frame.columns)

    def title(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        if not self.has(name):
            shown = ", ".join(self.frame.columns[:40])
            raise InputError(f"{self.table.name} has no column {name!r}. Its columns are: {shown}.")
        return next(str(title) for title in self.frame.columns if folded(title) == folded(name))

    def column(self, name: str) -> "pd.Series":
        return self.frame[self.title(name)]

    def blank(self, name: str) -> "pd.Series":
        column = self.column(name)
        return column.isna() | (
            _by_row(column, _levels(column).str.lower().isin(MISSING), False) if is_text(column) else False
        )

    def numeric_share(self, name: str) -> float:
        """The share of filled cells that are numbers. Codes with leading zeros are not."""
        column = self.column(name)
        if not is_text(column):
            return float(column.dtype.kind == "f")
        counts = np.bincount(column.cat.codes + 1, minlength=len(column.cat.categories) + 1)[1:]
        levels, readings = _levels(column), self._readings(name)
        if counts[levels.str.fullmatch(r"0\d+").to_numpy(bool)].any():
            return 0.0
        filled = counts[~levels.str.lower().isin(MISSING).to_numpy()].sum()
        return float(counts[(readings["point"].notna() | readings["comma"].notna()).to_numpy()].sum() / max(filled, 1))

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
            example = _levels(column)[
                (readings["point"] - readings["comma"]).fillna(1).ne(0) & readings["comma"].notna()
            ].iloc[0]
            raise AmbiguityError(
                f"Column {name!r} of {self.table.name} holds {example}. Which is the decimal mark?",
                "decimal",
                {"point": "A point: 1,234.5", "comma": "A comma: 1.234,5"},
            )
        return _by_row(column, readings[mark], np.nan)

    def looks_like_dates(self, name: str) -> bool:
        column = self.column(name)
        if not is_text(column):
            return bool(column.dtype.kind == "M")
        sample = column.dropna().head(200).astype("str")
        if not sample.str.contains(r"\d[^.]{3,}\d|\d\.\d+\.\d").mean() > 0.8 or sample.str.isdigit().all():
            return False
        return bool(
            (_text_dates(sample, "day-first").notna() | _text_dates(sample, "month-first").notna()).mean() > 0.8
        )

    def dates(self, name: str) -> "pd.Series":
        column = self.column(name)
        if column.dtype.kind == "M":
            return column.dt.normalize()
        if not is_text(column):
            return _numbered_dates(column)
        levels = _levels(column)
        order = self.date_order or _one_of(_orders(levels)) or self.file_date_order
        parsed = _text_dates(levels, order or "day-first")
        if not order and not parsed.equals(other := _text_dates(levels, "month-first")):
            example = levels[(parsed != other) & parsed.notna()].iloc[0]
            raise AmbiguityError(
                f"Column {name!r} of {self.table.name} holds dates such as {example}. Which comes first?",
                "date_order",
                {"day-first": "The day, as in the UK", "month-first": "The month, as in the US"},
            )
        parsed = parsed.fillna(_numbered_dates(self._readings(name)["point"]))
        return _by_row(column, parsed, np.datetime64("NaT", "us"))

    @cached_property
    def file_date_order(self) -> DateOrder | None:
        dated = [column for name, column in self.frame.items() if is_text(column) and self.looks_like_dates(str(name))]
        return _one_of(set().union(*(_orders(_levels(column)) for column in dated)))

    @cached_property
    def _file_mark(self) -> Decimal | None:
        names = [name for name in self.frame.columns if is_text(self.frame[name]) and self.numeric_share(name) > 0.9]
        marks: set[Decimal] = set().union(*map(self._marks, names))
        # Where commas part the fields, or in a workbook's own cells, 1.234 is a decimal unless something says
        # otherwise.
        commas = any(_levels(self.frame[name]).str.contains(",").any() for name in names)
        return "point" if not marks and not commas and self.table.separator in (",", None) else _one_of(marks)

    def _marks(self, name: str) -> set[Decimal]:
        """The decimal marks that some value of the column can only have."""
        point, comma = (reading.notna() for reading in self._readings(name).values())
        found: dict[Decimal, bool] = {"point": (point & ~comma).any(), "comma": (comma & ~point).any()}
        if all(found.values()) and self.numeric_share(name) > 0.9:
            examples = [_levels(self.column(name))[only].iloc[0] for only in (point & ~comma, comma & ~point)]
            raise InputError(f"Column {name!r} of {self.table.name} mixes decimal marks: {' and '.join(examples)}.")
        return {mark for mark, seen in found.items() if seen}

    def _readings(self, name: str) -> dict[str, "pd.Series"]:
        """Each distinct value as a number, under either decimal mark."""
        if name not in self._numbers:
            text = (
                _levels(self.column(name))
                .str.replace("[£$€]|^'", "", regex=True)
                .str.replace("\u2212", "-")
                .str.strip()
            )
            text = text.str.replace("(\\d)[ '\u2019\u202f](\\d{3}|%)", r"\1\2", regex=True).str.replace(
                r"(\d) (\d{3})", r"\1\2", regex=True
            )
            text = text.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)
            self._numbers[name] = {mark: _as_numbers(text, mark) for mark in _NUMBER}
        return self._numbers[name]


def _as_numbers(text: "pd.Series", mark: str) -> "pd.Series":
    valid = text.where(text.str.fullmatch(_NUMBER[mark]))
    plain = valid.str.replace("," if mark == "point" else ".", "").str.replace(",", ".").str.rstrip("%").str.lstrip("+")
    values = plain.astype("float64[pyarrow]").astype(float) / np.where(valid.str.endswith("%"), 100, 1)
    return values.where(np.isfinite(values))


def _levels(column: "pd.Series") -> "pd.Series":
    return pd.Series(column.cat.categories, dtype="str")


def _by_row(column: "pd.Series", by_level: "pd.Series", missing: object) -> "pd.Series":
    return pd.Series(
        np.append(by_level.to_numpy(), np.array(missing))[column.cat.codes], column.index, name=column.name
    )


def _one_of(found: set[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None


def _orders(levels: "pd.Series") -> set[DateOrder]:
    """The order that the column's dates imply. One mistyped date does not outvote the rest."""
    parts = levels.str.replace(_CLOCK, "", regex=True).str.extract(_SHORT_DATE).astype(float)
    day_first, month_first = (int(((parts[a].between(13, 31)) & (parts[1 - a] <= 12)).sum()) for a in (0, 1))
    if min(day_first, month_first) > max(day_first, month_first) / 10:
        examples = [levels[parts[a].between(13, 31) & (parts[1 - a] <= 12)].iloc[0] for a in (0, 1)]
        raise InputError(f"A column mixes day-first and month-first dates: {' and '.join(examples)}. Save it one way.")
    return {"day-first"} if day_first > month_first else {"month-first"} if month_first else set()


def _text_dates(text: "pd.Series", order: DateOrder) -> "pd.Series":
    text = text.str.replace(_CLOCK, "", regex=True)
    short = text.str.replace(_SHORT_DATE, r"\1/\2/\3" if order == "day-first" else r"\2/\1/\3", regex=True)
    named = text.str.replace(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    named = named.str.replace(r"\b(\d)\b", r"0\1", regex=True).str.replace(r"[ ,./-]", "", regex=True)
    named = named.str.replace(r"(?i)sept(\d)", r"sep\1", regex=True)
    parsed = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us]")
    for values, layouts in ((text, _PLAIN_DATES), (short, ["%d/%m/%y", "%d/%m/%Y"]), (named, _NAMED_DATES)):
        for layout in layouts:
            if parsed.isna().any():
                found = pd.to_datetime(values[parsed.isna()], format=layout, errors="coerce").astype("datetime64[us]")
                parsed = parsed.fillna(found[found.dt.year >= 1800])
    return parsed


def _numbered_dates(numbers: "pd.Series") -> "pd.Series":
    """20250403, or a count of days as Excel or SAS keeps it."""
    written = numbers.where(numbers.between(18_000_101, 99_991_231)).dropna().astype("int64").astype("str")
    days = np.floor(numbers.where(numbers.between(3_000, 2_958_465)))
    origin = "1899-12-30" if days.notna().any() and days.median() >= _EXCEL_FROM else "1960-01-01"
    counted = pd.Series(
        np.datetime64(origin, "D") + days.to_numpy().astype("timedelta64[D]"), numbers.index, name=numbers.name
    )
    return counted.astype("datetime64[us]").fillna(pd.to_datetime(written, format="%Y%m%d", errors="coerce"))


def words(name: str) -> str:
    """A column's name as lower-case words: DrivAge and driv_age both give "driv age"."""
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.split(r"[\W_]+", parted.lower())).strip()
