"""Finds, from the headings alone, the columns that hold one thing for each of several years."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from ctcore.portfolio.spelling import folded

YEAR = "Year"
ROW_NUMBER = "Row number"  # the policy column of such a file, if it has none
_KIND = r"(?:(?<![a-z])(?:[facup]?y|yr|year|in|for)[ _]?)?"
_FULL_YEAR = re.compile(rf"(?i){_KIND}(?<!\d)(19[89]\d|20[0-5]\d)(?:[/-](?:20)?\d\d)?(?!\d)")
_SHORT_YEAR = re.compile(rf"(?i)^(\d\d?)(?!\d)|{_KIND}(?<![\d.])(\d+)$")


@dataclass(frozen=True)
class YearColumns:
    """The columns of a file that are for one year each."""

    by_name: dict[str, dict[int, str]]  # by the heading without its year, and then by the year
    years: list[int]  # those that the file's experience is for

    @classmethod
    def among(cls, columns: Iterable[str], *, one_will_do: bool = False) -> "YearColumns | None":
        """Return the columns whose headings differ only in their years, or None if there are none."""
        headings = list(columns)
        families = [_families(headings, _FULL_YEAR), _short_years(_families(headings, _SHORT_YEAR))]
        # A file with a column of years has a row for each already.
        for least in (2, 1) if one_will_do and folded(YEAR) not in map(folded, headings) else (2,):
            for by_name in families:
                spans = Counter(tuple(sorted(years)) for years in by_name.values() if len(years) >= least)
                if spans:
                    # Claims may reach further back than exposure, as history.
                    return cls(by_name, list(max(spans, key=lambda span: (spans[span], -len(span), span))))
        return None

    @property
    def yearly(self) -> dict[str, dict[int, str]]:
        """The columns that are for the years of experience."""
        within = {name: {y: c for y, c in by.items() if y in self.years} for name, by in self.by_name.items()}
        return {name: by_year for name, by_year in within.items() if by_year}

    def after(self, last: int) -> list[str]:
        return [column for by_year in self.by_name.values() for year, column in by_year.items() if year > last]

    def year_of(self, column: str) -> int | None:
        years = {folded(name): year for by_year in self.by_name.values() for year, name in by_year.items()}
        return years.get(folded(column))

    def name_of(self, column: str) -> str:
        """Return what a column is called once each year has a row."""
        names = {folded(each): name for name, by_year in self.yearly.items() for each in by_year.values()}
        return names.get(folded(column), column)


def _families(headings: list[str], pattern: re.Pattern[str]) -> dict[str, dict[int, str]]:
    families: dict[str, dict[int, str]] = {}
    spellings: dict[str, str] = {}
    for heading in headings:
        if len(matches := list(pattern.finditer(heading))) == 1:
            before, after = heading[: matches[0].start()], heading[matches[0].end() :]
            if before.endswith("(") and after.startswith(")"):
                before, after = before[:-1], after[1:]
            name = (before.rstrip(" _.-") + after).strip(" _.-") or "By year"
            year = int(next(filter(None, matches[0].groups())))
            families.setdefault(spellings.setdefault(folded(name), name), {})[year] = heading
    return families


def _short_years(families: dict[str, dict[int, str]]) -> dict[str, dict[int, str]]:
    """Keep the families whose numbers are a run of recent years. Var1 to Var12 are only numbered."""
    latest = date.today().year % 100 + 1
    return {
        name: {2000 + number: heading for number, heading in numbered.items()}
        for name, numbered in families.items()
        if min(numbered) >= 10 and max(numbered) <= latest and max(numbered) - min(numbered) < len(numbered)
    }
