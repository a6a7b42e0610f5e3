"""Tells whole numbers that are codes from those that are quantities, by whether the claims follow their order."""

import numpy as np
import pandas as pd
from scipy import optimize, special

from ctcore.arrays import Floats
from ctcore.portfolio.sources.amounts import added_up, amount_columns
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.leakage import Groups, groups_of
from ctcore.portfolio.suggest.values.shapes import is_count, numeric_columns, sampled
from ctcore.wording import listed

LEAST_LEVELS, MOST_CODES = 4, 300
CHANCE = 1e-3
UNEXPLAINED = 0.25  # of the differences between levels, by the best curve through them
_SWEEPS = 4


def is_numbered_class(name: str, values: Floats) -> bool:
    """Return whether a column is headed as a place or a make, and numbers its levels from 0 or 1."""
    last_word = words(name).rpartition(" ")[2]
    if not says(last_word, f"{headings.PLACE}|{headings.CLASS}") or says(name, headings.MEASURE):
        return False
    levels = np.unique(values[~np.isnan(values)])
    is_run = 2 < len(levels) <= MOST_CODES and levels.min() in (0, 1) and levels.max() < 1.5 * len(levels)
    return bool(is_run and (levels % 1 == 0).all())


def settle_codes(enquiry: Enquiry) -> None:
    """Make categories of the numbers whose order the claims do not follow, unless the user chose their kind."""
    schema, policies = enquiry.schema, sampled(enquiry.counted.policies)
    chosen = {*(enquiry.asked.continuous or [])} - {*enquiry.asked.suggested.get("factors", [])}
    numbers = numeric_columns(policies, schema.continuous)
    doubtful = [name for name, values in numbers.items() if name not in chosen and _could_be_codes(name, values)]
    if schema.has_counts or schema.claims_file:
        outcome = enquiry.counted.claims[policies.frame.index].to_numpy(float)
    else:
        columns = [name for amount in schema.amounts for name in amount_columns(policies, amount)]
        outcome = added_up(policies, columns).fillna(0).clip(lower=0).to_numpy()
    if not (doubtful and outcome.any()):
        return
    ledger = enquiry.covered.ledger
    exposure = pd.Series(ledger.exposure, ledger.policies.frame.index)[policies.frame.index].to_numpy()
    groups = {
        name: groups_of(pd.Series(numbers[name]) if name in numbers else policies.column(name))
        for name in schema.factors
    }
    groups |= {name: np.unique(numbers[name], return_inverse=True)[1] for name in doubtful}
    expected, relativities = _fit_marginal_totals(outcome, exposure, groups)
    codes = [
        name
        for name in doubtful
        if _ignores_order(numbers[name], outcome, expected, expected / relativities[name][groups[name]])
    ]
    if codes:
        continuous = [name for name in schema.continuous if name not in codes]
        enquiry.settle(categorical=[name for name in schema.factors if name not in continuous], continuous=continuous)
        enquiry.notes.append(
            f"Taken as categories, since the {schema.offers.counts if schema.offers else 'claim'}s do not follow the "
            f"order of the numbers: {listed(codes, 20)}. "
            "If one is a quantity, say so (--continuous)."
        )


def _could_be_codes(name: str, values: Floats) -> bool:
    levels = np.unique(values[~np.isnan(values)])
    if says(name, headings.MEASURE) or not LEAST_LEVELS <= len(levels) <= MOST_CODES or is_count(values):
        return False
    return bool((levels % 1 == 0).all() and levels[0] in (0, 1) and levels[-1] < 2 * len(levels))


def _fit_marginal_totals(
    outcome: Floats, exposure: Floats, groups: dict[str, Groups]
) -> tuple[Floats, dict[str, Floats]]:
    """Return each row's expected outcome, and each factor's relativities, by the method of marginal totals."""
    expected = exposure * outcome.sum() / exposure.sum()
    relativities = {name: np.ones(places.max() + 1) for name, places in groups.items()}
    one_claim = outcome.sum() / np.count_nonzero(outcome) if (outcome % 1).any() or outcome.max() > 1e4 else 1.0
    for _ in range(_SWEEPS):
        for name, places in groups.items():
            expected = expected / relativities[name][places]
            relativities[name] = (np.bincount(places, outcome) + one_claim) / (
                np.bincount(places, expected) + one_claim
            )
            expected = expected * relativities[name][places]
    return expected, relativities


def _ignores_order(values: Floats, outcome: Floats, expected: Floats, without: Floats) -> bool:
    """Return whether levels differ beyond chance from the best curve, and by much. `without` has the other factors."""
    known = ~np.isnan(values)
    levels, place = np.unique(values[known], return_inverse=True)
    totals, weights = np.bincount(place, outcome[known]), np.bincount(place, without[known])
    dispersion = float(np.mean((outcome - expected) ** 2 / expected.clip(min=np.quantile(expected, 0.1))))
    # Square roots steady the variance of a level with few claims.
    roots = np.sqrt(totals / weights)

    def misfit(curve: Floats) -> float:
        return float(4 * weights @ (roots - curve) ** 2 / dispersion)

    degree = 1 if len(levels) < 5 else 2 if len(levels) < 12 else 3 if len(levels) < 25 else 5
    curves = [np.polynomial.Polynomial.fit(levels, roots, degree, w=np.sqrt(weights))(levels)]
    curves += [optimize.isotonic_regression(roots, weights=weights, increasing=up).x for up in (True, False)]
    left, freedom = min(map(misfit, curves)), len(levels) - degree - 1
    whole = misfit(np.full(len(levels), np.average(roots, weights=weights)))
    return bool(special.chdtrc(freedom, left) < CHANCE and left - freedom > UNEXPLAINED * (whole - len(levels) + 1))
