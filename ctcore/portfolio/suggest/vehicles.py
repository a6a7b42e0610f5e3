"""Finds a column that counts the vehicles on a row, which the row's exposure leaves out."""

import re

import numpy as np

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.build.reconciliation import Ledger
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.parsing import Parser, words
from ctcore.portfolio.suggest.likelihood import lead

_THINGS = r"(v[eé]h\w*|cars?|vans?|units?|risks?|voitures?|fahrzeug\w*|voertuig\w*|veicol\w*|pojazd\w*)"
_HOW_MANY = r"(n|no|nb|nbr|num|number|count|cnt|qty|total|nombre|anzahl|aantal|n[uú]mero|liczba)"
_COUNT = (
    rf"^{_HOW_MANY} ?(of |de |di )?(insured )?{_THINGS}$|^{_THINGS} ?(count|cnt|qty|anzahl)$|^fleet ?size$|"
    r"^(insured )?(v[eé]h\w*s|cars|vans|units|risks|voitures|fahrzeuge|voertuigen|veicoli|pojazdy)( insured)?$"
)
CLEAR, BEYOND_CHANCE = 3.0, 10.0  # leads in log-likelihood
_SAMPLE = 200_000


def ask_about_vehicles(ledger: Ledger, mapping: Mapping) -> None:
    """A column named as a count is asked about unless the claims ignore it; any other, if they rise in step."""
    if mapping.vehicles is not None:
        return
    policies, rows = ledger.policies, np.flatnonzero(ledger.used)
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    claims, years = ledger.claims[rows], ledger.exposure[rows]
    taken = (mapping.claims, mapping.exposure, mapping.policy, mapping.time, mapping.start, mapping.end)
    for name in policies.frame.columns:
        if name in taken or (counts := _counts(policies, name, rows)) is None:
            continue
        if re.search(_COUNT, words(name)):
            in_exposure = mapping.exposure and years.max() > 1.1 and (years / counts).max() <= 1.1
            doubtful = not in_exposure and lead(claims, years, years * counts) < CLEAR
        else:
            in_step = years * counts
            doubtful = (
                counts.min() == 1
                and np.average(counts, weights=years) > 2 * np.quantile(counts, 0.25)
                and lead(claims, in_step, years) > BEYOND_CHANCE
                and all(lead(claims, in_step, years * counts**power) > 0 for power in (0.6, 1.4))
            )
        if doubtful:
            total = ledger.exposure[ledger.used].sum()
            raise AmbiguityError(
                f"Does each row stand for as many vehicles as column {name!r} says? If so, the exposure is about "
                f"{total * np.average(counts, weights=years):,.0f} vehicle-years, and not {total:,.0f}.",
                "vehicles",
                {name: f"Yes: multiply exposure by {name}", "": "No: the exposure is right as it is"},
            )


def _counts(policies: Parser, name: str, rows: np.ndarray) -> np.ndarray | None:
    """A column's values, if they could be counts of vehicles that would move the exposure."""
    if policies.column(name).iloc[rows[:5000]].nunique() > 500 or policies.numeric_share(name) < 0.99:
        return None
    try:
        values = policies.numbers(name).to_numpy()[rows]
    except InputError:
        return None  # It has decimal marks, so it is no count.
    known = values >= 1
    values = np.where(known, values, 1)
    return values if known.mean() > 0.95 and (values % 1 == 0).all() and values.mean() > 1.01 else None
