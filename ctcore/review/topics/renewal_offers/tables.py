"""The result tables of a test of renewal offers. None of them names a policy."""

from dataclasses import dataclass
from enum import Enum

import pandas as pd

from ctcore.analysis.evidence import ResultTables

EVERY = -1  # in place of a band of tenure or of a channel
POOLED = -2  # likewise, for the cells that are too small to show


class Untested(Enum):
    """Why an offer was not tested. Its value is stored."""

    TARIFF_UNKNOWN = "tariff-unknown"
    EARLIER = "earlier"
    ADD_ONS_UNKNOWN = "add-ons-unknown"
    NO_PRICE = "no-price"
    NO_OFFER = "no-offer"
    EXCLUDED = "excluded"

    @property
    def phrase(self) -> str:
        return {
            Untested.TARIFF_UNKNOWN: "it is not known which tariff was in force",
            Untested.EARLIER: "made before the tariff came in, or undated",
            Untested.ADD_ONS_UNKNOWN: "it is not known whether the offer and the tariff are for the same cover",
            Untested.NO_PRICE: "the tariff has no price for the risk",
            Untested.NO_OFFER: "nothing is left of the offer without its add-ons",
            Untested.EXCLUDED: "left out on import, and listed on Portfolios",
        }[self]


@dataclass(frozen=True)
class OfferTestTables(ResultTables):
    """Renewal offers against their new business prices. Money is for a year, without tax.

    Attributes
    ----------
    offer_test
        One row: the currency's `sign`; counts of the `offers`, those `tested`, the `matches` to within the `allowance`
        for rounding, the `breaches` and the `breaches_renewed`; the breaches' total `excess`, `excess_renewed`,
        `median_excess` and `median_share` of the new business price; the tested offers' `median_ratio` to that price;
        and the `policies` that renewed, of which so many are `costed`.
    offers_untested
        The `offers` that were not tested, by `reason`.
    offer_breaches
        The breaching `offers` and their `excess`, in bands of its share of the price, from `above` to `up_to`.
    offer_cells
        By `tenure` and `channel`, each with its `_band`: the `offers`, `tested` and `breaches`, and the tested offers'
        total `over_new_business`; then the `policies` that renewed, with their `average_premium`, `change` from last
        year and expected `claims_ratio`.
    offer_terms
        Each `statement` of what was compared, and how, in the words of the version that ran the test.
    """

    offer_test: pd.DataFrame
    offers_untested: pd.DataFrame
    offer_breaches: pd.DataFrame
    offer_cells: pd.DataFrame
    offer_terms: pd.DataFrame | None = None

    @property
    def summary(self) -> "pd.Series":
        return self.offer_test.iloc[0]
