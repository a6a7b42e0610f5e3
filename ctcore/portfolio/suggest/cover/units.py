"""Settles whether a column of exposure is in years, months or days."""

import re

import pandas as pd

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.cover.exposure import DAY, PER_YEAR, key_codes
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest.enquiry import Enquiry

# Where the upper quartile of a column lies when it is in each unit and a row lasts from a few weeks to a year.
_USUAL = {"years": (0.0, 1.1), "months": (1.1, 13.0), "days": (13.0, 400.0)}
_MONTH = r"\b(month|mth|period|yyyymm|mois|monat|maand|mes|mese|miesiac)\b"
_QUARTER = r"\b(quarter|qtr|trimestre|quartal|kwartaal|kwartal)\b"
_SAMPLE = 100_000


def settle_unit(enquiry: Enquiry) -> None:
    """Settle the exposure column's unit, or ask for it if the values leave it in doubt."""
    policies, mapping = enquiry.files.policies, enquiry.mapping
    if not mapping.exposure:
        enquiry.settle(long_exposure=None)
        return
    amounts = policies.numbers(mapping.exposure)
    if not (amounts > 0).any():
        return
    long, unit = float(amounts[amounts > 0].quantile(0.75)), mapping.extract_unit or mapping.exposure_unit
    typical = f"Column {mapping.exposure!r} is typically {amounts[amounts > 0].median():.3g}"
    choices = {name: name.capitalize() for name in PER_YEAR}
    if unit is None and not _years_by_the_dates(policies, mapping, amounts):
        if long > _USUAL["years"][1]:
            raise AmbiguityError(Question("exposure_unit", f"{typical}. In what unit is it?", choices))
        if long > 2 * _years_between_rows(policies, mapping):
            raise AmbiguityError(
                Question(
                    "exposure_unit",
                    f"{typical}, but a policy has a row for every month or quarter. In what unit is it?",
                    choices,
                )
            )
    elif unit and mapping.columns and not mapping.extract_unit and _contradicts(long, unit, mapping.long_exposure):
        raise AmbiguityError(
            Question(
                "extract_unit",
                f"{typical}, but the remembered mapping reads it in {unit}. In what unit is it in this file?",
                choices,
            )
        )
    enquiry.settle(exposure_unit=unit, extract_unit=None, long_exposure=long)


def _contradicts(long: float, unit: str, before: float | None) -> bool:
    low, high = _USUAL[unit]
    return not (low < long <= high or (before and before / 2 <= long <= before * 2))


def _years_by_the_dates(policies: TypedTable, mapping: Mapping, amounts: "pd.Series") -> bool:
    if not (mapping.start and mapping.end):
        return False
    years = (policies.dates(mapping.end) - policies.dates(mapping.start)) / DAY / DAYS_A_YEAR
    return bool((amounts / years).between(0.9, 1.1).mean() > 0.8)


def _years_between_rows(policies: TypedTable, mapping: Mapping) -> float:
    """Return how far apart a policy's rows usually are, if most policies have a run of them; otherwise a year."""
    if not mapping.policy:
        return 1.0
    clocks = {}
    for name in policies.frame.columns:
        monthly, quarterly = (re.search(form, words(name)) for form in (_MONTH, _QUARTER))
        if (monthly or quarterly) and not policies.looks_like_dates(name):
            clocks[name] = key_codes(policies, [name]) / (4 if quarterly else 12)
        elif name == mapping.time and policies.looks_like_dates(name):
            clocks[name] = (policies.dates(name) - pd.Timestamp(0)) / DAY / DAYS_A_YEAR
    if not clocks:
        return 1.0
    policy = key_codes(policies, [mapping.policy])
    sampled = policy < _SAMPLE
    gaps = [1.0]
    for clock in clocks.values():
        times = clock[sampled].groupby(policy[sampled]).agg(["nunique", "min", "max"])
        runs = times[times["nunique"] >= 3]
        if len(runs) > len(times) / 2:
            gaps.append(((runs["max"] - runs["min"]) / (runs["nunique"] - 1)).median())
    return min(gaps)
