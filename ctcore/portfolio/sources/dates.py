"""Dates and clock times, as text, as day numbers, and as the instants at which a database keeps local midnight."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import DayOrigin

DateOrder = Literal["day-first", "month-first"]

BOOK_YEARS = 1985, 2060  # the first and last of the cover and claims in any book
NO_END = pd.Timestamp("9999-12-31").as_unit("us")
_NINES = r"99[/.\-]?99[/.\-]?(?:99){1,2}|9999[/.\-]99[/.\-]99"
_OPEN_ENDS = r"(?i)(?:31\W?(?:12|dec[a-z]*)|(?:12|dec[a-z]*)\W?31,?|0?9\W(?:0?9|sep[a-z]*))\W?99"
_CLOCK = (
    r"(?:,? |[T:])(?P<hours>\d{1,2}):(?P<minutes>\d{2})(?::(?P<seconds>\d{2})(?:[.,]\d+)?)?(?: ?(?P<half>[AaPp])[Mm])?"
    r"(?:Z| ?[+-]\d{2}(?::?\d{2})?| (?:UTC|GMT|BST|CES?T))?$"
)
_SHORT_DATE = r"^(\d{1,2})[/.\- ](\d{1,2})[/.\- ](\d{4}|\d{2})$"
_PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED_DATES = ["%d%b%y", "%d%b%Y", "%d%B%Y", "%b%d%Y", "%B%d%Y"]
_ORIGINS: dict[DayOrigin, str] = {"excel": "1899-12-30", "sas": "1960-01-01", "r": "1970-01-01"}
_EXCEL_FROM = 30_000  # larger day numbers can only be Excel's (after 1982): SAS's would be after 2042
_HOME_ZONES = ["Europe/London", "Europe/Paris", "Europe/Athens"]
_FAR_ZONES = [
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Australia/Sydney", "Pacific/Auckland"),
]


def orders(levels: "pd.Series") -> set[DateOrder]:
    """Return the order that the column's dates imply. One mistyped date does not outvote the rest."""
    days = _without_clock(levels)
    parts = days[days.str.match(_SHORT_DATE)].drop_duplicates().str.extract(_SHORT_DATE).astype(float)
    only = [parts[a].between(13, 31) & (parts[1 - a] <= 12) for a in (0, 1)]
    day_first, month_first = (int(rows.sum()) for rows in only)
    if min(day_first, month_first) > max(day_first, month_first) / 10:
        examples = [levels[rows.idxmax()] for rows in only]
        raise InputError(f"A column mixes day-first and month-first dates: {' and '.join(examples)}. Save it one way.")
    return {"day-first"} if day_first > month_first else {"month-first"} if month_first else set()


def text_dates(text: "pd.Series", order: DateOrder) -> "pd.Series":
    """Read text as dates with their clock times. What is no date comes back missing."""
    # Millions of distinct times fall on a few thousand days.
    codes, days = pd.factorize(_without_clock(text), use_na_sentinel=False)
    parsed = _days(pd.Series(days, dtype="str"), order).take(codes).set_axis(text.index)
    return parsed + _clock(text) if text.str.contains(":", regex=False).any() else parsed


def needs_origin(numbers: "pd.Series") -> bool:
    """Return whether numbers are mostly days that SAS, R or Excel might have counted."""
    days = _day_counts(numbers).dropna()
    # An open end says nothing about which program counted the days.
    usual = days[days < 100_000]
    return bool(len(days) > numbers.count() / 2 and len(usual) and usual.median() < _EXCEL_FROM)


def numbered_dates(numbers: "pd.Series", origin: DayOrigin = "sas") -> "pd.Series":
    """Read numbers as dates: 20250403, or a count of days with a fraction for the time.

    `origin` is for the counts that need one. Larger counts are Excel's.
    """
    written = numbers.where(numbers.between(18_000_101, 99_991_231)).dropna().astype("int64").astype("str")
    days = _day_counts(numbers)
    first = np.datetime64(_ORIGINS[origin if needs_origin(days) else "excel"], "m")
    # A fraction is seldom written to the second.
    minutes = np.minimum((days * 1440).round(), np.floor(days) * 1440 + 1439).to_numpy().astype("timedelta64[m]")
    counted = pd.Series((first + minutes).astype("datetime64[us]"), numbers.index)
    dates = counted.fillna(pd.to_datetime(written, format="%Y%m%d", errors="coerce"))
    return dates.mask(numbers == 99_999_999, NO_END).rename(numbers.name)


def _day_counts(numbers: "pd.Series") -> "pd.Series":
    return numbers.where(numbers.between(3_000, 2_958_466, inclusive="left"))


def may_be_open(text: "pd.Series") -> "pd.Series":
    """Mark dates such as 31/12/99, which old systems write for cover with no end."""
    return _without_clock(text).str.fullmatch(_OPEN_ENDS)


def has_clock(dates: "pd.Series") -> bool:
    return bool((_in_our_time(dates).to_numpy().astype("int64") % 86_400_000_000).any())


def local_zone(columns: Sequence["pd.Series"]) -> str | None:
    """Return the zone in which the columns that keep to a few times of day all stand at midnight, if they are UTC.

    That is how databases export days: 1 July in London is 23:00 on 30 June.
    """
    distinct = [pd.DatetimeIndex(_in_our_time(column).unique()) for column in columns]
    times = [(moments - moments.normalize()).nunique() for moments in distinct]
    days = [moments for moments, count in zip(distinct, times, strict=True) if count <= 4]
    # Cover may really end at 4 pm, so only a change with summer time vouches for a distant zone.
    zones = [*_HOME_ZONES, *_FAR_ZONES] if any(1 < count <= 4 for count in times) else _HOME_ZONES
    for zone in zones if days else []:
        local = (moments.tz_localize("UTC").tz_convert(zone).strftime("%H:%M") for moments in days)
        if all(clock.isin(["00:00", "23:59"]).all() for clock in local):
            return zone
    return None


def in_zone(dates: "pd.Series", zone: str) -> "pd.Series":
    local = _in_our_time(dates).dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
    return local.reindex(dates.index).fillna(dates)


def _in_our_time(dates: "pd.Series") -> "pd.Series":
    """Drop blanks and placeholders, and the years before clocks changed as they do now."""
    return dates[dates.between(pd.Timestamp("1972-01-01"), pd.Timestamp("2090-01-01"))]


def _without_clock(text: "pd.Series") -> "pd.Series":
    return text.str.replace(_CLOCK, "", regex=True)


def _clock(text: "pd.Series") -> "pd.Series":
    """The time of day as it is written, whatever zone follows it."""
    codes, clocks = pd.factorize(text.str.replace(rf"^.*?({_CLOCK})", r"\1", regex=True), use_na_sentinel=False)
    parts = pd.Series(clocks, dtype="str").str.extract(_CLOCK)
    hours, minutes, seconds = (parts[name].astype(float).fillna(0) for name in ("hours", "minutes", "seconds"))
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * parts["half"].isin(["p", "P"]))
    since_midnight = (hours * 3600 + minutes * 60 + seconds).where((hours <= 24) & (minutes < 60))
    return pd.Series(since_midnight.to_numpy().astype("timedelta64[s]")[codes], text.index)


def _days(text: "pd.Series", order: DateOrder) -> "pd.Series":
    short = text.str.replace(_SHORT_DATE, r"\1/\2/\3" if order == "day-first" else r"\2/\1/\3", regex=True)
    named = text.str.replace(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    named = named.str.replace(r"\b(\d)\b", r"0\1", regex=True).str.replace(r"[ ,./-]", "", regex=True)
    named = named.str.replace(r"(?i)sept(\d)", r"sep\1", regex=True)
    parsed = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us]").mask(text.str.fullmatch(_NINES), NO_END)
    for values, layouts in ((text, _PLAIN_DATES), (short, ["%d/%m/%y", "%d/%m/%Y"]), (named, _NAMED_DATES)):
        for layout in layouts:
            if parsed.isna().any():
                read = pd.to_datetime(values[parsed.isna()], format=layout, errors="coerce").astype("datetime64[us]")
                parsed = parsed.fillna(read[read.dt.year >= 1800])
    return parsed
