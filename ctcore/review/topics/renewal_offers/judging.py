"""Judges real renewal offers against their new business prices."""

from ctcore.review.check import Check, Ruling
from ctcore.review.paper import OutsideRenewalRule
from ctcore.review.results import Results
from ctcore.review.topics.rates.presenting import recorded_as_outside
from ctcore.review.topics.renewal_offers.presenting import breaches, untested
from ctcore.review.topics.renewal_offers.tables import OfferTestTables

LEAST_RATIO = 0.75  # of the middle offer to its new business price. Half a year's cover would pass whatever it cost.


def ruling(tables: OfferTestTables, outside: OutsideRenewalRule | None = None) -> Ruling:
    """Judge a test. An offer that was not tested never counts as passing."""
    row = tables.summary
    if not row["tested"]:
        return "not tested", untested(tables)
    finding = f"{breaches(tables)} {untested(tables)}".strip()
    if row["breaches"] and outside:
        return "amber", f"{finding} {recorded_as_outside(outside)}"
    if row["breaches"]:
        return "red", f"{finding} FCA ICOBS 6B bars a renewal above that price in consumers' home and motor insurance."
    if row["median_ratio"] < LEAST_RATIO:
        return "amber", (
            f"{finding} But the middle offer is {1 - row['median_ratio']:.0%} below that price, so check that the two "
            "are for the same cover and for a whole year."
        )
    if row["tested"] < row["offers"]:
        return "amber", finding
    return "green", f"{finding} That is evidence on these offers and this tariff, and not a finding of compliance."


def _renewal_offers(results: Results) -> Ruling:
    if not (tables := results.find(OfferTestTables)):
        return (
            "not tested",
            "The offers have not been re-rated as new business. Adopt the live tariff, then test them on Impact.",
        )
    return ruling(tables, results.paper.outside_renewal_rule)


def _concerns(results: Results) -> bool:
    """Say whether a review has the check: it is of renewal offers, or a preparer has put a test into it."""
    return results.portfolio.schema.holds_renewal_offers or results.has(OfferTestTables)


RENEWAL_OFFERS = Check(
    "renewal_offers", "Past offers against new business", _renewal_offers, "renewal_offers", concerns=_concerns
)
