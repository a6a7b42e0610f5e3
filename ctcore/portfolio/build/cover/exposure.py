"""Each row's exposure, from a column, from dates, or the same for every row; and when it was on cover."""

from dataclasses import dataclass, replace

import pandas as pd

from ctcore.portfolio.columns import YEARS_A_ROW
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR, first_days
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, key_text

LONGEST_YEARS = 50  # longer cover is a mistyped date
PER_YEAR = {"years": 1.0, "months": 12.0, "days": DAYS_A_YEAR}
DAY = pd.Timedelta(days=1)
ROW_YEARS = {"year": 1.0, "quarter": 1 / 4, "month": 1 / 12}
_STILL_RUNNING = (
    r"open|on-?going|current|live|active|in.?force|en cours|offen|unbefristet|laufend|lopend|vigente|in corso|"
    r"[0/.: -]+|[9/.-]{6,}"
)


@dataclass(frozen=True)
class Cover:
    """Each row's exposure and, if the file has them, its dates."""

    years: "pd.Series"  # or, where exposure is not time, so much of the file's own unit
    start: "pd.Series | None" = None
    stop: "pd.Series | None" = None  # the first moment off cover
    endless: "pd.Series | None" = None  # rows still on cover, which have no stop until there is a valuation date

    def until(self, moment: "pd.Series | pd.Timestamp") -> "Cover":
        """Return the part of each row's cover that comes before `moment`."""
        assert self.start is not None and self.stop is not None
        cut = self.stop > moment
        stop = self.stop.mask(cut, moment)
        years = self.years.mask(cut, self.years * ((stop - self.start) / (self.stop - self.start)))
        return replace(self, years=years, stop=stop)


def read_cover(policies: TypedTable, schema: Schema, extract: ExtractFacts) -> Cover:
    """Return every row's cover as it is written, before any is cut."""
    rule = schema.cover
    start = stop = endless = None
    if rule.start and rule.end:
        start, stop, endless = _dates(policies, rule.start, rule.end, schema, extract)
        if policies.table.years and rule.start not in policies.table.yearly:
            start, stop, endless = _within_the_year(policies, start, stop, endless)
    if rule.exposure:
        years = policies.numbers(rule.exposure) / PER_YEAR.get(rule.unit, 1.0)
        if rule.is_stock:
            years = years * years_on_cover(Cover(years, start, stop), schema)
    elif rule.each_row:
        years = pd.Series(ROW_YEARS[rule.each_row], policies.frame.index)
    else:
        assert start is not None and stop is not None
        years = (stop - start) / DAY / DAYS_A_YEAR
        years = years.where(years.abs() <= LONGEST_YEARS)
    return Cover(years * policies.numbers(rule.vehicles) if rule.vehicles else years, start, stop, endless)


def years_on_cover(cover: Cover, schema: Schema) -> "pd.Series":
    """Return how long each row was on cover, without looking at its exposure. Bad dates give a missing value."""
    if cover.start is None or cover.stop is None:
        return pd.Series(ROW_YEARS[schema.cover.each_row or "year"], cover.years.index)
    years = (cover.stop - cover.start) / DAY / DAYS_A_YEAR
    return years.where(years.between(0, LONGEST_YEARS))


def stock_total(policies: TypedTable, schema: Schema) -> float | None:
    """Return the total of a column of members or sums insured."""
    if not schema.cover.is_stock:
        return None
    return pooling.total("stock", float(policies.numbers(str(schema.cover.exposure)).sum()))


def _dates(
    policies: TypedTable, first: str, last: str, schema: Schema, extract: ExtractFacts
) -> tuple["pd.Series", "pd.Series", "pd.Series"]:
    start, stop = policies.dates(first), policies.dates(last)
    endless = _endless(policies, last, start, stop) & start.notna()
    ends_at = stop - stop.dt.normalize()
    # A time of day says exactly when cover ends, and 23:59 is how midnight is written.
    stop = stop.mask(ends_at >= DAY - pd.Timedelta(minutes=1), stop.dt.normalize() + DAY)
    if schema.cover.end_date == "inclusive" and pooling.share("timed ends", ends_at > pd.Timedelta(0)) <= 0.5:
        stop = stop.mask(ends_at == pd.Timedelta(0), stop + DAY)
    if schema.cover.cancel_date:
        cancelled = cancellation_dates(policies, schema.cover.cancel_date, start, schema)
        stop, endless = stop.mask(endless & cancelled.notna(), cancelled), endless & cancelled.isna()
    cutoff = cutoffs(schema, extract)[0]
    if endless.any():
        stop = stop.mask(endless, (start + DAY).clip(lower=cutoff) if cutoff else pd.NaT)
    return start, stop, endless


def _within_the_year(
    policies: TypedTable, start: "pd.Series", stop: "pd.Series", endless: "pd.Series"
) -> tuple["pd.Series", "pd.Series", "pd.Series"]:
    """Return the part of a policy's one pair of dates that falls in each of its years."""
    opening = first_days(pd.Series(start.index % YEARS_A_ROW, start.index))
    closing = opening + pd.DateOffset(years=1)
    stop = stop.mask(endless, closing)
    return start.clip(opening, closing), stop.clip(opening, closing), endless & False


def cancellation_dates(policies: TypedTable, name: str, start: "pd.Series", schema: Schema) -> "pd.Series":
    """Return the first moment off cover on each row that has a cancellation date. It is read as an end date is."""
    dates = policies.dates(name)
    blank = _endless(policies, name, start, dates)
    refuse(policies, name, dates.isna() & ~blank, "is not a date", "Mend it, or leave it blank")
    dates = dates.mask(blank)
    if schema.cover.end_date == "inclusive":
        dates = dates.mask((dates > start) & (dates == dates.dt.normalize()), dates + DAY)
    return dates


def _endless(policies: TypedTable, name: str, start: "pd.Series", stop: "pd.Series") -> "pd.Series":
    """Mark rows whose end is blank, or is written as no end: 31/12/9999, 31/12/99, 01/01/1900 or a word."""
    endless = policies.blank(name)
    if is_text(column := policies.column(name)) and (stop.isna() & ~endless).any():
        levels = column.cat.categories
        endless |= column.isin(levels[levels.astype("str").str.fullmatch(_STILL_RUNNING, case=False)])
    odd = stop[(stop < start) | (stop - start > 20 * DAYS_A_YEAR * DAY)]
    nines = (odd.dt.year % 100 == 99) & (odd.dt.month == 12)
    counts = pooling.total(f"odd dates in {name}", odd.value_counts(sort=False))
    distant = (odd > start[odd.index]) & ((odd.dt.year > 2900) | odd.isin(counts.index[counts > 1]))
    return endless | (nines | distant | (odd.dt.year <= 1970)).reindex(stop.index, fill_value=False)


def cutoffs(schema: Schema, extract: ExtractFacts) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """Return the first day that is not yet earned, and the first that is immature."""
    if extract.valuation_date is None:
        return None, None
    unearned, months = pd.Timestamp(extract.valuation_date) + DAY, schema.cover.immature_months
    return unearned, unearned - pd.DateOffset(months=months) if months else None


def key_codes(source: TypedTable, names: list[str]) -> "pd.Series":
    """Return a number for each row that is equal where the rows agree in these columns."""
    columns = {name: source.column(name) for name in names}
    keys = pd.DataFrame({name: key_text(c).cat.codes if is_text(c) else c for name, c in columns.items()})
    return keys.groupby(names, sort=False, dropna=False).ngroup()
