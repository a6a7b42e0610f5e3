"""Time on cover: exposure from a column, from dates, or the same for every row."""

from dataclasses import dataclass, replace

import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.spelling import is_text, key_text

LONGEST_YEARS = 50  # longer cover is a mistyped date
PER_YEAR = {"years": 1.0, "months": 12.0, "days": DAYS_A_YEAR}
DAY = pd.Timedelta(days=1)
_ROW_YEARS = {"year": 1.0, "quarter": 1 / 4, "month": 1 / 12}
_STILL_RUNNING = (
    r"open|on-?going|current|live|active|in.?force|en cours|offen|unbefristet|laufend|lopend|vigente|in corso|"
    r"[0/.: -]+|[9/.-]{6,}"
)


@dataclass(frozen=True)
class Cover:
    years: "pd.Series"
    start: "pd.Series | None" = None
    stop: "pd.Series | None" = None  # the first moment off cover
    endless: "pd.Series | None" = None  # rows still on cover, which have no stop until there is a valuation date

    def until(self, moment: "pd.Series | pd.Timestamp") -> "Cover":
        """The part of each row's cover that comes before `moment`."""
        assert self.start is not None and self.stop is not None
        cut = self.stop > moment
        stop = self.stop.mask(cut, moment)
        years = self.years.mask(cut, self.years * ((stop - self.start) / (self.stop - self.start)))
        return replace(self, years=years, stop=stop)


def read_cover(policies: Parser, mapping: Mapping) -> Cover:
    start = stop = endless = None
    if mapping.start and mapping.end:
        start, stop, endless = _dates(policies, mapping.start, mapping.end, mapping)
    if mapping.exposure:
        years = policies.numbers(mapping.exposure) / PER_YEAR[mapping.exposure_unit or "years"]
    elif mapping.each_row:
        years = pd.Series(_ROW_YEARS[mapping.each_row], policies.frame.index)
    elif start is None or stop is None:
        raise AmbiguityError(
            "No exposure was found. If a column holds it, or two hold the cover's start and end dates, name them. "
            "If not, how long is each row on cover?",
            "each_row",
            {length: f"One {length}" for length in _ROW_YEARS},
        )
    else:
        if mapping.end_date is None and look_inclusive(start, stop) and (stop - start).median() < 300 * DAY:
            raise AmbiguityError(
                "Most rows end the day before a month is up. Is the end date itself a day on cover?",
                "end_date",
                {"inclusive": "Yes", "exclusive": "No"},
            )
        years = (stop - start) / DAY / DAYS_A_YEAR
        years = years.where(years.abs() <= LONGEST_YEARS)
    return Cover(years * policies.numbers(mapping.vehicles) if mapping.vehicles else years, start, stop, endless)


def _dates(policies: Parser, first: str, last: str, mapping: Mapping) -> tuple["pd.Series", "pd.Series", "pd.Series"]:
    start, stop = policies.dates(first), policies.dates(last)
    endless = _endless(policies, last, start, stop) & start.notna()
    ends_at = stop - stop.dt.normalize()
    # A time of day says exactly when cover ends, and 23:59 is how midnight is written.
    stop = stop.mask(ends_at >= DAY - pd.Timedelta(minutes=1), stop.dt.normalize() + DAY)
    if mapping.end_date == "inclusive" and (ends_at > pd.Timedelta(0)).mean() <= 0.5:
        stop = stop.mask(ends_at == pd.Timedelta(0), stop + DAY)
    cutoff = cutoffs(mapping)[0]
    if endless.any():
        stop = stop.mask(endless, (start + DAY).clip(lower=cutoff) if cutoff else pd.NaT)
    return start, stop, endless


def _endless(policies: Parser, name: str, start: "pd.Series", stop: "pd.Series") -> "pd.Series":
    """Rows whose end is blank, or is what systems write for no end: 31/12/9999, 31/12/99, 01/01/1900 or a word."""
    endless = policies.blank(name)
    if is_text(column := policies.column(name)) and (stop.isna() & ~endless).any():
        levels = column.cat.categories
        endless |= column.isin(levels[levels.astype("str").str.fullmatch(_STILL_RUNNING, case=False)])
    odd = stop[(stop < start) | (stop - start > 20 * DAYS_A_YEAR * DAY)]
    nines = (odd.dt.year % 100 == 99) & (odd.dt.month == 12)
    distant = (odd > start[odd.index]) & ((odd.dt.year > 2900) | odd.duplicated(keep=False))
    return endless | (nines | distant | (odd.dt.year <= 1970)).reindex(stop.index, fill_value=False)


def look_inclusive(start: "pd.Series", stop: "pd.Series") -> bool:
    return bool(((stop + DAY).dt.day == start.dt.day).mean() > 0.8)


def from_dates(mapping: Mapping) -> bool:
    return bool(mapping.start and mapping.end and not mapping.exposure and not mapping.each_row)


def cutoffs(mapping: Mapping) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """The first day that is not yet earned, and the first that is immature."""
    if mapping.valuation_date is None:
        if mapping.immature_months or mapping.needs_valuation_date:
            raise InputError("Give this extract's valuation date: its mapping cuts cover off there.")
        return None, None
    if not from_dates(mapping):
        # A column of exposure may be earned already, and would then be cut twice.
        raise InputError("With a valuation date, exposure must come from the cover's dates, and not from a column.")
    unearned = pd.Timestamp(mapping.valuation_date) + DAY
    return unearned, unearned - pd.DateOffset(months=mapping.immature_months) if mapping.immature_months else None


def key_codes(source: Parser, names: list[str]) -> "pd.Series":
    columns = {name: source.column(name) for name in names}
    keys = pd.DataFrame({name: key_text(c).cat.codes if is_text(c) else c for name, c in columns.items()})
    return keys.groupby(names, sort=False, dropna=False).ngroup()
