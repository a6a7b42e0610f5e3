"""Builds a portfolio of renewal offers or new quotes. A row is one unit of exposure, and counts a lapse or a sale."""

import pandas as pd

from ctcore.portfolio.build.claims.counting import CountedRows, read_time, refuse_if_none_left
from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.build.cover.exposure import Cover
from ctcore.portfolio.build.cover.repeats import Overlaps, exclude_duplicates
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.build.take_up import read_outcomes
from ctcore.portfolio.columns import CHANNEL, CLAIMS, LAST_PREMIUM, MARKET_PRICE, OFFER, RENEWED, TENURE
from ctcore.portfolio.reasons import NO_LAST_PREMIUM, NO_OFFER, NO_OUTCOME, NO_REFERENCE, NOT_DUE
from ctcore.portfolio.schema import ExtractFacts, OfferSchema, Schema
from ctcore.portfolio.sources.typed_table import TypedTable

IMPLAUSIBLE = "Offer over ten times, or under a tenth of, the price that it is compared with"
FURTHEST = 10


def count_offers(policies: TypedTable, schema: Schema, extract: ExtractFacts) -> CountedRows:
    """Exclude the offers that have no outcome or no usable prices, and return the rest with their price factors."""
    offers = schema.offers
    assert offers
    outcomes = read_outcomes(policies, offers.outcome, offers.outcome_is, offers.renewed_value)
    is_counted = outcomes == ("renewed" if offers.are_new_quotes else "lapsed")
    cover = Cover(pd.Series(1.0, policies.frame.index))
    ledger = Ledger(policies, cover.years, is_counted.to_frame())
    duplicates = exclude_duplicates(ledger, schema)
    time = read_time(policies, schema.time) if schema.time else None
    if time is not None:
        ledger.exclude("Bad date", time.isna())
        if extract.valuation_date:
            # Those who answer early are no fair sample, so an offer that is not due goes even if it has an outcome.
            valued = pd.Timestamp(extract.valuation_date)
            ledger.exclude(NOT_DUE, time > (valued if time.dtype.kind == "M" else valued.year))
    ledger.exclude(NOT_DUE, outcomes == "pending")
    ledger.exclude(NO_OUTCOME, ~outcomes.isin(["renewed", "lapsed"]))
    offer, last_premium = (_prices(policies, name) for name in (offers.offer, offers.last_premium))
    ledger.exclude(NO_OFFER, offer.isna())
    ledger.exclude(NO_REFERENCE if offers.are_new_quotes else NO_LAST_PREMIUM, last_premium.isna())
    ledger.exclude(IMPLAUSIBLE, ~(offer / last_premium).between(1 / FURTHEST, FURTHEST))
    refuse_if_none_left(ledger)

    used = policies.with_rows(ledger.used)
    counts = pd.Series(ledger.claims[ledger.used], used.frame.index)
    covered = CoveredRows(ledger, cover, cover, duplicates, Overlaps())
    return CountedRows(covered, with_price_factors(used, schema), counts, time, None, None)


def compared_prices(schema: Schema) -> dict[str, str]:
    """Name the factor that sets each other price against the last premium, with that price's column.

    None holds the offer: beside the offer over the market price, say, a table would take over part of the sensitivity.
    """
    offers = schema.offers
    assert offers
    others = [name for name in (*offers.prices, *offers.set_from) if name not in (offers.offer, offers.last_premium)]
    return {f"{name} / {offers.last_premium}": name for name in others if name not in schema.factors}


def with_price_factors(policies: TypedTable, schema: Schema) -> TypedTable:
    """Return the table with the price change, and each other price over the last premium."""
    offers = schema.offers
    assert offers
    last_premium = _prices(policies, offers.last_premium)
    for factor, name in compared_prices(schema).items():
        policies = policies.with_column(factor, (_prices(policies, name) / last_premium).round(6))
    change = 100 * (_prices(policies, offers.offer) / last_premium - 1)
    return policies.with_column(offers.price_change, change.round(6))


def add_offers(frame: pd.DataFrame, counted: CountedRows, offers: OfferSchema) -> None:
    """Add the standard columns of a portfolio of offers."""
    frame[RENEWED] = frame[CLAIMS] if offers.are_new_quotes else 1 - frame[CLAIMS]
    prices = {OFFER: offers.offer, LAST_PREMIUM: offers.last_premium, MARKET_PRICE: offers.market_price}
    for standard, name in prices.items():
        if name:
            frame[standard] = _prices(counted.policies, name)
    for standard, name in {CHANNEL: offers.channel, TENURE: offers.tenure}.items():
        if name:
            frame[standard] = frame[name]


def _prices(policies: TypedTable, name: str) -> "pd.Series":
    numbers = policies.numbers(name)
    return numbers.where(numbers > 0)
