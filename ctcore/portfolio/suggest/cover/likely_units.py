"""Puts the units that a column of exposure could be in into order, the likeliest first. The user then chooses."""

import math
from dataclasses import dataclass

import pandas as pd

from ctcore.portfolio.build.cover.exposure import PER_YEAR
from ctcore.portfolio.mapping import ExposureUnit
from ctcore.portfolio.suggest.headings import says

# Gains in log-likelihood.
FITS_THE_DATES, UNLIKELY = 20.0, -4.0


@dataclass(frozen=True)
class UnitProfile:
    """What a column in one unit is usually like. Each pair is a rough mean and deviation, in powers of ten."""

    wording: str
    heading: str
    median: tuple[float, float]
    frequency: tuple[float, float]  # claims for one of the unit


UNITS: dict[ExposureUnit, UnitProfile] = {
    "years": UnitProfile(
        "Policy-years: of one policy, or of a cell of many", r"\b(years?|yrs?)\b", (0.7, 1.2), (-1.1, 0.5)
    ),
    "months": UnitProfile("Months on cover", r"months?\b|\b(mths?|mois|monate)\b", (0.9, 0.4), (-2.2, 0.6)),
    "days": UnitProfile("Days on cover", r"days?\b|\b(jours|tage)\b", (2.4, 0.3), (-3.7, 0.5)),
    "member-years": UnitProfile(
        "Member-years: of one person, however long, or of a scheme",
        r"(member|life|person) ?(years?|yrs?)\b",
        (0.5, 1.0),
        (0.0, 0.5),
    ),
    "members": UnitProfile(
        "Members on cover at any one time",
        r"\b(members?|lives|persons|people|heads?|headcount|employees)\b(?! ?(year|yr|month|day|hour|hr))",
        (1.0, 1.0),
        (-0.3, 0.8),
    ),
    "hours": UnitProfile("Hours over the row's period", r"hours?\b|\b(hrs?|heures|stunden)\b", (4.3, 1.0), (-4.9, 0.6)),
    "payroll": UnitProfile(
        "Payroll over the row's period", r"pay ?roll|wage|salar|remunera|lohn", (6.3, 1.2), (-6.3, 0.7)
    ),
    "turnover": UnitProfile(
        "Turnover over the row's period", r"turnover|revenue|sales|receipts|umsatz|affaires", (6.3, 1.3), (-7.2, 0.8)
    ),
    "sum-insured": UnitProfile(
        "Sum insured at any one time",
        r"\b(sums?|values?|amount) (ins|assured)|insured (sum|value)|\b(t?si|tiv|capital)\b|versicherungssumme",
        (5.3, 0.9),
        (-6.6, 0.8),
    ),
    "units": UnitProfile(
        "Another count over the row's period, such as miles or trips",
        r"\b(units|miles|km|trips|tonnes|shipments)\b",
        (2.5, 2.0),
        (-3.0, 2.0),
    ),
}


def headed_unit(name: str) -> ExposureUnit | None:
    """Return the unit that a heading names. "Hours a year" are hours, so lengths of time come last."""
    return next((unit for unit in reversed(UNITS) if says(name, UNITS[unit].heading)), None)


def likeliest_units(name: str, amounts: "pd.Series", dated: "pd.Series | None", claims: float) -> list[ExposureUnit]:
    """Return every unit, the heading's first and then by the values, the years between the dates and the claims."""
    positive, headed = amounts[amounts > 0], headed_unit(name)

    def log_likelihood(unit: ExposureUnit) -> float:
        profile = UNITS[unit]
        score = _log_density(positive.median(), *profile.median)
        if claims > 0:
            score += _log_density(claims / positive.sum(), *profile.frequency)
        if unit in PER_YEAR and dated is not None:
            score += FITS_THE_DATES * (amounts / dated / PER_YEAR[unit]).between(0.9, 1.1).mean()
        if unit in ("months", "days") and positive.quantile(0.95) > 3.1 * PER_YEAR[unit]:
            score += UNLIKELY
        if unit in ("members", "days") and (positive % 1 > 0).mean() > 0.5:
            score += UNLIKELY
        return float(score)

    return sorted(UNITS, key=lambda unit: (unit == headed, log_likelihood(unit)), reverse=True)


def _log_density(value: float, mean: float, deviation: float) -> float:
    return -(((math.log10(value) - mean) / deviation) ** 2) / 2 - math.log(deviation)
