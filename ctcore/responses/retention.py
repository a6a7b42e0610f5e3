"""Retention: whether a renewal offer, or a new quote, is taken up.

A review counts the rarer outcome, which is lapses among renewals and sales among quotes. Where 90% renew, lapses could
be half as many again as a model expects, and renewals still be within 6% of it.
"""

from types import MappingProxyType

from ctcore.families import BINOMIAL, LOGIT
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, LAST_PREMIUM, OFFER, PRICE_CHANGE, PRICE_GAP, RENEWED
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.summary import Summary
from ctcore.responses.frequency import ClaimCounts
from ctcore.responses.response import Outcomes, Response
from ctcore.responses.words import Words


class TakeUp(Response):
    """The chance that a renewal offer lapses, or that a new quote sells."""

    id, title = "retention", "retention"
    family, link, count_column = BINOMIAL, LOGIT, "claims"
    sets_prices = False
    glossary = MappingProxyType(
        {
            "Conversion rate": "The share of new quotes that sell.",
            "Lapse rate": "The share of renewal offers that are not taken up. Retention is the rest.",
            "Odds": "The chance of an outcome over the chance of its opposite. A chance of 20% is odds of 0.25.",
            "Sensitivity": "The percentage by which the odds of taking up an offer fall for each 1% on its price.",
        }
    )
    assumptions = (
        "Between customers with the same factors, differences in price have nothing else to do with staying or buying.",
        "The log odds of taking up an offer fall in a straight line with its log price.",
    )
    limitations = (
        "The model says who takes up an offer. It sets no price, and no customer's price may be set from it.",
        "One sensitivity serves the whole book. It is that of the period learned from, and holds competitors' prices "
        "as they were.",
        "Cancellations in mid-term are outside this review.",
    )

    @classmethod
    def refusal(cls, portfolio: Summary) -> str | None:
        if portfolio.unit.is_offer:
            return None
        return (
            "Retention needs a file of offers. "
            "Import one, naming its outcome (--renewed or --lapsed) and price (--offer)."
        )

    @classmethod
    def columns(cls, portfolio: Summary) -> list[str]:
        return [CLAIMS, EXPOSURE, RENEWED, OFFER, LAST_PREMIUM]

    @property
    def is_conversion(self) -> bool:
        """Whether its rows are new quotes, whose sales it counts."""
        return self.units.exposure.measure == "quotes"

    @property
    def price_change(self) -> str:
        """The name of the factor that holds each offer over its last premium, as a percentage."""
        return PRICE_GAP if self.is_conversion else PRICE_CHANGE

    @property
    def words(self) -> Words:
        unit = self.units.exposure
        name, noun = ("conversion", "sale") if self.is_conversion else ("retention", "lapse")
        return Words(
            name=name,
            measure="conversion rate" if self.is_conversion else "lapse rate",
            per=f"{noun}s per 100 {unit.noun}",
            rate_style="rate",
            claims_heading=f"{noun.capitalize()}s",
            scale=100.0,
            noun=noun,
            rate_unit=unit,
            events=f"{noun}s",
            volume=unit.noun,
            risks="customers",
            estimate="prediction",
            estimated="predicted",
        )

    def outcomes(self, dataset: Dataset, align: Alignment) -> Outcomes:
        return ClaimCounts()

    def mismatch(self, portfolio: Summary) -> str | None:
        if portfolio.unit.is_offer and portfolio.unit != self.units.exposure:
            return f"The model is of {self.units.exposure.noun}, and this portfolio holds {portfolio.unit.noun}."
        return super().mismatch(portfolio)
