"""Settles the unit of a column of exposure, and how much of it each rate is for."""

import math
import re

import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.cover.exposure import DAY, PER_YEAR, key_codes
from ctcore.portfolio.columns import AMOUNT, CLAIMS, EXPOSURE
from ctcore.portfolio.mapping import ExposureUnit, Mapping
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.rate_unit import MEASURES, RateUnit
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest.cover.likely_units import UNITS, headed_unit, likeliest_units
from ctcore.portfolio.suggest.enquiry import Enquiry

# Where the upper quartile of a column lies when it is in each unit and a row lasts from a few weeks to a year.
_USUAL = {"years": (0.0, 1.1), "member-years": (0.0, 1.1), "months": (1.1, 13.0), "days": (13.0, 400.0)}
# How many times larger or smaller than the last extract's it may be.
_DRIFT_OF_TERMS, _DRIFT_OF_CELLS, _DRIFT_OF_VOLUMES = 2, 5, 20
_MONTH = r"\b(month|mth|period|yyyymm|mois|monat|maand|mes|mese|miesiac)\b"
_QUARTER = r"\b(quarter|qtr|trimestre|quartal|kwartaal|kwartal)\b"
_SAMPLE = 100_000


def settle_unit(enquiry: Enquiry) -> None:
    """Settle the exposure column's unit, or ask for it if the values leave it in doubt."""
    policies, mapping = enquiry.files.policies, enquiry.mapping
    if not mapping.exposure:
        enquiry.settle(long_exposure=None, pooled_years=False)
        return
    amounts = policies.numbers(mapping.exposure)
    if not (amounts > 0).any():
        return
    long, unit = float(amounts[amounts > 0].quantile(0.75)), mapping.extract_unit or mapping.exposure_unit
    if unit is None and (doubt := _doubt(policies, mapping, amounts, long)):
        units = likeliest_units(mapping.exposure, amounts, _dated_years(policies, mapping), _claims(enquiry))
        choices = {str(name): UNITS[name].wording for name in units}
        is_headed = headed_unit(mapping.exposure) == units[0]
        raise AmbiguityError(Question("exposure_unit", f"{doubt}. In what unit is it?", choices, is_likely=is_headed))
    if unit and mapping.columns and not mapping.extract_unit and _contradicts(long, unit, mapping):
        growth = long / (mapping.long_exposure or long)
        raise AmbiguityError(_changed_unit(_typical(mapping.exposure, amounts), unit, growth))
    enquiry.settle(exposure_unit=unit, extract_unit=None, long_exposure=long)

    cover = enquiry.schema.cover
    pooled = not cover.is_volume and _are_pooled(amounts / PER_YEAR.get(cover.unit, 1), _dated_years(policies, mapping))
    enquiry.settle(pooled_years=pooled, each_row=mapping.each_row if pooled or cover.is_volume else None)
    if cover.is_stock and not (cover.each_row or cover.is_earned_by_dates):
        enquiry.notes.append(
            f"Nothing says how long a row is on cover, so each row's {cover.exposure} counts for one year. If that is "
            "wrong, name the cover's dates (--start and --end), or give its length (--each-row)."
        )


def settle_rate_size(enquiry: Enquiry) -> None:
    """Settle how much exposure each rate is for: as given, or else a power of ten at which the mean rate reads well."""
    mapping, schema, frame = enquiry.mapping, enquiry.schema, enquiry.laid_out.frame
    unit, exposure = schema.cover.rate_unit, frame[EXPOSURE]
    if unit.is_time:
        if mapping.rate_per not in (None, 1) and not mapping.columns:
            raise InputError(
                f"Rates are for {RateUnit(measure=unit.measure).one('')}, so give no other size (--rate-per)."
            )
        enquiry.settle(rate_per=None)
        return
    if mapping.rate_per:
        return
    outcome, least = (frame[CLAIMS].sum(), 1) if schema.has_counts else (frame[AMOUNT].sum(), 10)
    outcome, claims, exposed, rows = pooling.total("totals", (outcome, frame[CLAIMS].sum(), exposure.sum(), len(frame)))
    enough = least * exposed / outcome if outcome > 0 else exposed / rows
    enquiry.settle(rate_per=10.0 ** max(math.ceil(math.log10(enough) - 1e-9), 0))
    if schema.incumbent and schema.incumbent_is == "rate" and outcome > 0:
        fitting = pooling.total("predicted", enquiry.counted.policies.numbers(schema.incumbent) @ exposure) / claims
        sizes = (lead * 10**power for power in range(10) for lead in (1, 2))
        nearest = sorted(sizes, key=lambda size: abs(math.log(size / fitting)))[:3]
        choices = {f"{size}": f"{size:,}: it then predicts {fitting / size:.0%} of the claims" for size in nearest}
        wording = f"Column {schema.incumbent!r} is a rate. For what amount of {unit.noun}?"
        raise AmbiguityError(Question("rate_per", wording, choices))


def _typical(name: str, amounts: "pd.Series") -> str:
    median = amounts[amounts > 0].median()
    return f"Column {name!r} is typically {median:{',.0f' if median >= 100 else '.3g'}}"


def _doubt(policies: TypedTable, mapping: Mapping, amounts: "pd.Series", long: float) -> str | None:
    """Return why a column cannot simply be taken as years, if it cannot."""
    name, dated = str(mapping.exposure), _dated_years(policies, mapping)
    if dated is not None and (amounts / dated).between(0.9, 1.1).mean() > 0.8:
        return None
    # Payroll may be in millions.
    if long > _USUAL["years"][1] or headed_unit(name) in ("hours", "payroll", "turnover", "sum-insured"):
        return _typical(name, amounts)
    if long > 2 * _years_between_rows(policies, mapping):
        return f"{_typical(name, amounts)}, but a policy has a row for every month or quarter"
    return None


def _claims(enquiry: Enquiry) -> float:
    """Return about how many claims the files hold, or 0 if that is not known."""
    policies, claims = enquiry.files.policies, enquiry.files.claims
    counts = [name for name in enquiry.schema.counts if policies.numeric_share(name) > 0.9]
    return len(claims.frame) if claims else sum(float(policies.numbers(name).sum()) for name in counts)


def _contradicts(long: float, unit: ExposureUnit, remembered: Mapping) -> bool:
    low, high = _USUAL.get(unit, (0, 0))
    drift = _DRIFT_OF_VOLUMES if unit not in _USUAL else _DRIFT_OF_CELLS if remembered.pooled_years else _DRIFT_OF_TERMS
    before = remembered.long_exposure
    return not (low < long <= high or (before and before / drift <= long <= before * drift))


def _changed_unit(typical: str, unit: ExposureUnit, growth: float) -> Question:
    if unit not in _USUAL:
        change = f"{max(growth, 1 / growth):,.0f} times {'larger' if growth > 1 else 'smaller'}"
        wording = (
            f"{typical}, about {change} than in the last extract. If one of them is in thousands, or the like, save "
            "this file in the last one's units. Or is it in the same units?"
        )
        return Question("extract_unit", wording, {unit: "It is in the same units"})
    units = [name for name in UNITS if name in _USUAL and (name == unit or MEASURES[name] == "policy-years")]
    wording = f"{typical}, but the remembered mapping reads it in {unit}. In what unit is it in this file?"
    return Question("extract_unit", wording, {name: name.capitalize() for name in units})


def _are_pooled(years: "pd.Series", dated: "pd.Series | None") -> bool:
    """Return whether many rows hold more years than they can have been on cover."""
    longest = 1.0 if dated is None else dated.clip(lower=1 / 12).fillna(1.0)
    return bool((years > 1.1 * longest)[years > 0].mean() > 0.25)


def _dated_years(policies: TypedTable, mapping: Mapping) -> "pd.Series | None":
    if not (mapping.start and mapping.end):
        return None
    return (policies.dates(mapping.end) - policies.dates(mapping.start)) / DAY / DAYS_A_YEAR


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
