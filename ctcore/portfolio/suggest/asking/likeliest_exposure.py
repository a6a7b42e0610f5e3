"""Offers the columns that are likeliest to hold the exposure, when neither a heading nor the dates give it."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import AmbiguityError, Answers, Question
from ctcore.portfolio.build.cover.exposure import ROW_YEARS
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.identifiers import is_serial
from ctcore.portfolio.suggest.names import known_afterwards, without_a_role
from ctcore.portfolio.suggest.values.elasticity import Elasticity
from ctcore.portfolio.suggest.values.shapes import nil_share, numeric_columns, sampled, togetherness

MOST_CHOICES = 5
WELL_SUPPORTED = 3  # points
LONGEST_YEARS = 15  # on a row
_SHARES = r"\b(pct|percent\w*|share|ratio|avg|average)\b"
_WHOLE_TERMS = (1, 12, 52, 365, 366)  # a year, in each unit
_COSTS = r"payment|amount|\bcost"
_MEASURES = r"expo|\bexp|days\b|\bh(ou)?rs\b|payroll|wage|turnover|revenue|members|duration|\bdur\b|earned|\byears\b"


def ask_for_exposure(enquiry: Enquiry) -> None:
    """Ask which column holds the exposure, if nothing gives it and some could."""
    mapping = enquiry.mapping
    if mapping.exposure or mapping.each_row or (mapping.start and mapping.end) or enquiry.asked.exposure is not None:
        return
    policies = sampled(enquiry.files.policies)
    excluded = f"{headings.PRICE}|{headings.PREDICTION}|{headings.OUTCOME}|{headings.POLICY_NUMBER}|{_COSTS}"
    columns = numeric_columns(policies, [name for name in without_a_role(enquiry) if not says(name, excluded)])
    claims = _claims(enquiry, policies)
    points = {name: _points(name, values, claims) for name, values in columns.items() if _could_be(values, claims)}
    names = sorted((name for name in points if points[name] >= 1), key=lambda name: -points[name])[:MOST_CHOICES]
    if not names:
        return
    lengths = {f"one {length}": f"None: each row is on cover for one {length}" for length in ROW_YEARS}
    answers: dict[str, Answers] = {f"one {length}": {"each_row": length} for length in ROW_YEARS}
    by_column = {name: f"{name}, which is typically {_rounded(np.nanmedian(columns[name]))}" for name in names}
    is_supported = points[names[0]] >= 2
    wording = (
        f"No exposure was found. Which column of {policies.table.name} holds it? If two columns hold the cover's start "
        "and end dates, name those instead."
    )
    choices = by_column | lengths if is_supported else lengths | by_column
    is_likely = points[names[0]] >= WELL_SUPPORTED
    raise AmbiguityError(Question("exposure", wording, choices, is_likely=is_likely, answers=answers))


def _claims(enquiry: Enquiry, policies: TypedTable) -> Floats | None:
    """Return each row's claims or, with no counts, its cost; or None if they are in another file."""
    names = enquiry.schema.counts or [name for name in known_afterwards(enquiry) if name not in enquiry.schema.outcomes]
    if enquiry.files.claims or not names:
        return None
    claims = added_up(policies, names).fillna(0).clip(lower=0).to_numpy()
    return claims if claims.any() else None


def _could_be(values: Floats, claims: Floats | None) -> bool:
    """Return whether a column is above nil nearly everywhere, and not only where there are claims, as a cost is."""
    if np.mean(values > 0) < 0.85:
        return False
    if claims is None or (claims > 0).all():
        return True
    return bool(np.mean(values[claims > 0] > 0) > 0.9 and togetherness(claims, values) == 0)


def _points(name: str, values: Floats, claims: Floats | None) -> float:
    """Return the weight of evidence that a column is the exposure. A fraction of a point breaks ties by fit."""
    above = values[values > 0]
    low, high = np.quantile(above, [0.05, 0.95])
    sizes = pd.Series(above).value_counts(normalize=True)
    is_whole_term = sizes.index[0] in _WHOLE_TERMS and high <= 1.01 * sizes.index[0] and sizes.iloc[0] > 0.15
    # Shares and small codes also stop at 1 or 12, but exposure is seldom nil, and is cut short at any point.
    is_term = is_whole_term and len(sizes) > 6 and nil_share(values) < 0.02
    is_varied = len(sizes) > min(50, len(above) / 4)
    is_headed = says(name, _MEASURES) and not says(name, _SHARES)
    is_size = is_varied and high > max(8 * low, 10) and (is_headed or not is_serial(pd.Series(above)))
    is_years = is_varied and high < LONGEST_YEARS and bool((above % 1 != 0).any())
    points = 2.0 * is_term + is_headed * (1 + (is_varied and high > 100)) + (is_size and high > 100 * low)
    if claims is not None and (is_varied or points):
        fit = Elasticity.of(claims, values)
        if 0.5 <= fit.power <= 1.5:
            lead = fit.lead(fit.power, 0)
            points += 1 + (is_term or is_size or is_years) + is_size + lead / (lead + 1000)
        elif fit.lead(0.2, 0.8) > 10 and not is_headed:
            return 0.0
    return float(points)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
