"""Settles the day from which each file's day numbers count, by which origin fits the rest of the book."""

from dataclasses import replace
from functools import partial
from typing import get_args

import pandas as pd

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.mapping import DayOrigin
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources import day_numbers
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.wording import day

SETTINGS = "day_origin", "claims_day_origin"
_ORIGINS: dict[DayOrigin, str] = {
    "sas": "1 January 1960, as SAS does",
    "r": "1 January 1970, as R does",
    "excel": "the end of 1899, as Excel does",
}
LONGEST_SILENCE = 5  # years from a book's latest dates to its valuation date


def settle_day_origins(enquiry: Enquiry) -> None:
    """Read day numbers by the one origin that fits, and ask where two do."""
    files = dict(zip(SETTINGS, (enquiry.files.policies, enquiry.files.claims), strict=True))
    tables = {setting: table for setting, table in files.items() if table}
    dated = pooling.from_sample("dated", lambda: {s: _dated_columns(enquiry, s, table) for s, table in tables.items()})
    numbered = pooling.from_sample(
        "numbered", lambda: {s: [n for n in dated[s] if day_numbers.counts_days(tables[s], n)] for s in tables}
    )
    if not any(numbered.values()):
        return
    years = [day_numbers.sure_years(table, name) for setting, table in tables.items() for name in dated[setting]]
    known = [each for each in years if each is not None and len(each)]

    def fitting(setting: str) -> list[DayOrigin]:
        return pooling.from_sample(
            setting, partial(_fitting_origins, enquiry, setting, tables[setting], numbered[setting][0], known)
        )

    # A file that can tell its own origin goes first, as its dates then place the other's.
    for setting in sorted(filter(numbered.get, tables), key=lambda setting: len(fitting(setting))):
        table, name, origins = tables[setting], numbered[setting][0], fitting(setting)
        if len(origins) > 1:
            raise AmbiguityError(pooling.from_sample("question", partial(_question, setting, table, name, origins)))
        _use(enquiry, setting, table, numbered[setting], origins[0])
        known.append(day_numbers.sample_dates(table, name, origins[0]).dt.year.dropna())


def _dated_columns(enquiry: Enquiry, setting: str, table: TypedTable) -> list[str]:
    """Return the columns of one file that say when cover ran or claims happened."""
    mapping, file = enquiry.mapping, enquiry.schema.claims_file
    ours = [mapping.start, mapping.time, mapping.end]
    theirs = []
    if file:
        theirs = [mapping.loss_date, mapping.report_date, *(other for name, other in file.keys if name in ours)]
    names = [name for name in (ours if setting == "day_origin" else theirs) if name and table.has(name)]
    # A column that orders the rows may be any running number.
    return [
        name
        for name in dict.fromkeys(names)
        if name != mapping.time or not day_numbers.counts_days(table, name) or day_numbers.could_be_dates(table, name)
    ]


def _fitting_origins(
    enquiry: Enquiry, setting: str, table: TypedTable, name: str, known: list["pd.Series"]
) -> list[DayOrigin]:
    """Return the origins that the best evidence leaves. `known` holds the years of the book's other dates."""
    given: DayOrigin | None = getattr(enquiry.asked, setting)
    if given and not enquiry.asked.only_suggested(setting):
        return [given]
    readings = {origin: day_numbers.sample_dates(table, name, origin).dropna() for origin in get_args(DayOrigin)}
    origins = [origin for origin, dates in readings.items() if day_numbers.is_in_the_past(dates)]
    if agreeing := day_numbers.origins_by_row(table, name, list(readings)):
        origins = [origin for origin in agreeing if origin in origins] or agreeing
    if known and len(origins) != 1:
        first, last = pd.concat(known).quantile([0.001, 0.999])
        inside = {origin: dates.dt.year.between(first - 1, last + 1).mean() for origin, dates in readings.items()}
        best = max(inside[origin] for origin in origins or readings)
        if best > 0.2:
            origins = [origin for origin in origins or readings if inside[origin] > 0.9 * best]
    if valued := enquiry.mapping.valuation_date:
        lags = {origin: valued.year - readings[origin].dt.year.quantile(0.95) for origin in origins}
        origins = [origin for origin, lag in lags.items() if -day_numbers.NEAR <= lag <= LONGEST_SILENCE] or origins
    # What the last extract showed holds, unless this one contradicts it.
    return [given] if given and (given in origins or not origins) else origins or ["sas"]


def _question(setting: str, table: TypedTable, name: str, origins: list[DayOrigin]) -> Question:
    choices = {}
    for origin in origins:
        dates = day_numbers.sample_dates(table, name, origin)
        choices[str(origin)] = f"From {_ORIGINS[origin]}: about {dates.min():%B %Y} to {dates.max():%B %Y}"
    number = table.numbers(name).median()
    wording = f"Column {name!r} of {table.table.name} holds day numbers, such as {number:.0f}. From when do they count?"
    return Question(setting, wording, choices)


def _use(enquiry: Enquiry, setting: str, table: TypedTable, names: list[str], origin: DayOrigin) -> None:
    if not getattr(enquiry.asked, setting) or enquiry.asked.only_suggested(setting):
        enquiry.suggest(setting, origin)
    table = table.with_day_origin(origin)
    files = enquiry.files
    enquiry.files = replace(files, policies=table) if setting == "day_origin" else replace(files, claims=table)
    dates = table.dates(names[0]).dropna()
    dates = dates[dates.dt.year < 2900]
    first, last = pooling.least("first day", dates.min()), pooling.greatest("last day", dates.max())
    enquiry.notes.append(
        f"Day numbers in {table.table.name} were counted from {_ORIGINS[origin]}, so {names[0]} runs from "
        f"{day(first)} to {day(last)}."
    )
