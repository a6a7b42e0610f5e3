"""Finds a column that counts the vehicles on a row, which the row's exposure leaves out."""

import re
from functools import partial

import numpy as np

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest.cover.exposure_fit import log_likelihood_ratio
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.names import known_afterwards

_THINGS = r"(v[eé]h\w*|cars?|vans?|units?|risks?|voitures?|fahrzeug\w*|voertuig\w*|veicol\w*|pojazd\w*)"
_HOW_MANY = r"(n|no|nb|nbr|num|number|count|cnt|qty|total|nombre|anzahl|aantal|n[uú]mero|liczba)"
_COUNT = (
    rf"^{_HOW_MANY} ?(of |de |di )?(insured )?{_THINGS}$|^{_THINGS} ?(count|cnt|qty|anzahl)$|^fleet ?size$|"
    r"^(insured )?(v[eé]h\w*s|cars|vans|units|risks|voitures|fahrzeuge|voertuigen|veicoli|pojazdy)( insured)?$"
)
CLEAR, BEYOND_CHANCE = 3.0, 10.0  # leads in log-likelihood
_SAMPLE = 200_000


def ask_about_vehicles(enquiry: Enquiry) -> None:
    """Ask about a column named as a count, unless the claims ignore it; and about any other that they rise with."""
    ledger, mapping = enquiry.covered.ledger, enquiry.mapping
    if mapping.vehicles is None and enquiry.schema.cover.rate_unit.measure == "policy-years":
        total = pooling.total("exposure", ledger.exposure[ledger.used].sum())
        enquiry.decide_on_sample(partial(_ask_about_counts, total=total))


def _ask_about_counts(enquiry: Enquiry, total: float) -> None:
    ledger, mapping, cover = enquiry.covered.ledger, enquiry.mapping, enquiry.schema.cover
    policies, rows = ledger.policies, np.flatnonzero(ledger.used)
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    claims, years = ledger.claims[rows], ledger.exposure[rows]
    taken = [mapping.exposure, mapping.policy, mapping.time, mapping.start, mapping.end, *known_afterwards(enquiry)]
    for name in policies.frame.columns:
        if name in taken or (counts := _counts(policies, name, rows)) is None:
            continue
        if re.search(_COUNT, words(name)):
            in_exposure = mapping.exposure and years.max() > 1.1 and (years / counts).max() <= 1.1
            doubtful = not in_exposure and log_likelihood_ratio(claims, years, years * counts) < CLEAR
        else:
            in_step = years * counts
            doubtful = (
                cover.is_time_on_cover
                and counts.min() == 1
                and np.average(counts, weights=years) > 2 * np.quantile(counts, 0.25)
                and log_likelihood_ratio(claims, in_step, years) > BEYOND_CHANCE
                and all(log_likelihood_ratio(claims, in_step, years * counts**power) > 0 for power in (0.6, 1.4))
            )
        if doubtful:
            raise AmbiguityError(
                Question(
                    "vehicles",
                    f"Does each row stand for as many vehicles as column {name!r} says? If so, the exposure is about "
                    f"{total * np.average(counts, weights=years):,.0f} vehicle-years, and not {total:,.0f}.",
                    {name: f"Yes: multiply exposure by {name}", "": "No: the exposure is right as it is"},
                )
            )


def _counts(policies: TypedTable, name: str, rows: np.ndarray) -> np.ndarray | None:
    """Return a column's values, if they could be counts of vehicles that would move the exposure."""
    if policies.column(name).iloc[rows[:5000]].nunique() > 500 or policies.numeric_share(name) < 0.99:
        return None
    try:
        values = policies.numbers(name).to_numpy()[rows]
    except InputError:
        return None  # It has decimal marks, so it is no count.
    known = values >= 1
    values = np.where(known, values, 1)
    return values if known.mean() > 0.95 and (values % 1 == 0).all() and values.mean() > 1.01 else None
