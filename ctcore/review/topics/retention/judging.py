"""Judges whether prices varied enough, apart from the factors, for the offers to show the sensitivity."""

from ctcore.families import Z95
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.topics.retention.tables import SensitivityTables


def _price_variation(results: Results) -> Ruling:
    sensitivity = results.tables(SensitivityTables).sensitivity
    finding, observed, error = sensitivity.sentence, sensitivity.observed, sensitivity.standard_error
    if sensitivity.verdict == "fixed":
        if observed is None or error is None:
            return "not tested", f"{finding} The offers cannot test it."
        finding += f" The offers alone give {observed:.2f}, give or take {Z95 * error:.2f}"
        if abs(observed - sensitivity.estimate) > Z95 * error:
            return "amber", f"{finding}, which is against it."
        return "not tested", f"{finding}."
    if sensitivity.verdict == "enough":
        return "green", finding
    # A default that no offer and no person stands behind must be accepted by name.
    rests_on_nothing = not (sensitivity.credibility or sensitivity.prior.is_judgement)
    return "red" if rests_on_nothing or sensitivity.verdict == "wrong sign" else "amber", finding


PRICE_VARIATION = Check(
    "price_variation",
    "Evidence on the response to price",
    _price_variation,
    "price_sensitivity",
    needs=SensitivityTables,
    applies=lambda layout: layout.units.exposure.is_offer,
)
