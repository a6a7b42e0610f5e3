"""Tells whether a column of money is written, earned or annual, from how it moves with the time on cover."""

import numpy as np

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.money.earning import BASES, PremiumEarner, regression_slope
from ctcore.portfolio.mapping import PremiumBasis
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.suggest.headings import says

ALIKE = 0.005  # readings that move less of the money than this are the same
_HEADED: dict[PremiumBasis, str] = {
    "earned": r"earned|\b[gn]ep\b|acquise",
    "annual": r"annu[ae]l",
    "written": r"written|wp\b",
}


def tell_basis(earner: PremiumEarner, name: str, values: np.ndarray, setting: str) -> PremiumBasis | None:
    """Return the basis of a column's `values`, or None if others come to the same as written. If in doubt, ask."""
    rows = earner.ledger.used & ~earner.altered & (values > 0)
    years = {basis: span[rows] for basis, span in earner.years(values).items()}
    earned = {basis: values[rows] / span * earner.ledger.exposure[rows] for basis, span in years.items()}
    gaps = {(basis, other): np.abs(earned[other] - earned[basis]).sum() for basis in years for other in years}
    gaps, totals = pooling.total("readings", (gaps, {basis: money.sum() for basis, money in earned.items()}))
    rivals = {basis: [other for other in years if gaps[basis, other] > ALIKE * totals[basis]] for basis in years}
    # Under the right reading, the rate owes nothing to the time on which another reading differs from it.
    slopes = {}
    for basis, span in years.items():
        log_rates = np.log(values[rows] / span)
        slopes[basis] = {other: regression_slope(np.log(years[other] / span), log_rates) for other in rivals[basis]}
    headed = next((basis for basis, heading in _HEADED.items() if says(name, heading)), None)
    sure = [
        basis for basis in years if all(abs(slope) < 0.25 and error < 0.2 for slope, error in slopes[basis].values())
    ]
    if sure:
        if headed in sure:
            return headed
        return None if "written" in sure[:-1] else sure[0]
    if headed and all(abs(slope) < 0.25 + 2 * error for slope, error in slopes[headed].values()):
        # A year's written premium is often repeated on each month's row, so that heading needs support.
        unlike_annual = slopes[headed].get("annual", (0, 0))[1] < 0.2
        if headed != "written" or unlike_annual:
            return headed
    raise AmbiguityError(
        Question(
            setting,
            f"What time on cover does column {name!r} pay for?",
            {basis: f"{basis.capitalize()}: {words}" for basis, words in BASES.items()},
        )
    )
