"""Prices each offer's risk as new business, and sets the offer beside that price on the same footing."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor
from ctcore.outside.context import answer_for, is_numeric
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.spelling import folded
from ctcore.review.topics.renewal_offers.offers import RenewalOffers
from ctcore.review.topics.renewal_offers.options import ALIKE, OWN, UNKNOWN, OfferTestOptions
from ctcore.review.topics.renewal_offers.tables import Untested
from ctcore.tariff.checking.rounding import PENNY
from ctcore.wording import listed


def factor_of(rates: OutsideRates, name: str) -> Factor | None:
    """Return a tariff's table for one of its inputs. A model has none."""
    return rates.factors[rates.inputs.index(name)] if isinstance(rates, OutsideTariff) else None


def has_price_for(rates: OutsideRates, name: str, value: str | float) -> bool:
    """Say whether a tariff has a row of its own, with a price, for one value. A model is taken to."""
    if not isinstance(rates, OutsideTariff):
        return True
    factor = rates.factors[place := rates.inputs.index(name)]
    row = int(factor.rows_of(pd.Series([value]))[0])
    first = sum(earlier.n_rows for earlier in rates.factors[:place])
    return row < factor.missing_row and not rates.rows_without_a_price[first + row]


def matched_columns(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> dict[str, str]:
    """Return the offers' column for each of the tariff's inputs that has one."""
    for answers in (options.columns, options.as_new):
        for answer in answers:
            if all(answer_for([answer], name) is None for name in rates.inputs):
                raise InputError(f"Give {answer!r} as NAME=VALUE, where NAME is one of {listed(rates.inputs, 30)}.")
    matched = {}
    for name in rates.inputs:
        given = answer_for(options.columns, name)
        if column := offers.named(given or name):
            matched[name] = column
        elif given:
            raise InputError(f"The offers have no column {given!r}, which was given for {name}.")
    return matched


def new_customer(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> dict[str, str | float]:
    """Return the values that make a risk a new customer's: the user's, and a tenure of 0 if the tariff prices that."""
    columns, values = matched_columns(offers, rates, options), dict[str, str | float]()
    for name in rates.inputs:
        factor, column, given = factor_of(rates, name), columns.get(name), answer_for(options.as_new, name)
        is_number = factor.kind == "continuous" if factor else column is None or is_numeric(offers.columns[column])
        is_tenure = column is not None and column == offers.tenure
        if given == OWN and is_tenure:
            raise InputError(f"{name} is the offers' tenure, so a new customer cannot have each offer's own.")
        if given is not None and given != OWN:
            values[name] = _as_number(name, given) if is_number else given
            if not has_price_for(rates, name, values[name]):
                raise InputError(f"The tariff's table of {name} has no row for {given}.")
        elif is_tenure and (is_number or factor) and has_price_for(rates, name, nil := 0.0 if is_number else "0"):
            values[name] = nil
    return values


def _as_number(name: str, text: str) -> float:
    if not np.isfinite(number := float(pd.to_numeric(text, errors="coerce"))):
        raise InputError(f"A new customer's {name} must be a number, and not {text!r}.")
    return number


def risks(
    offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions, replaced: dict[str, str | float]
) -> pd.DataFrame:
    """Return each offer's values under the tariff's names, with some `replaced`."""
    columns = matched_columns(offers, rates, options)
    if absent := [name for name in rates.inputs if name not in columns and name not in replaced]:
        raise InputError(
            f"The tariff prices from {listed(absent, 8)}, which the offers lack. If a column is named otherwise, say "
            "so (--columns NAME=COLUMN)."
        )
    values = {name: offers.columns[column] for name, column in columns.items()} | replaced
    return pd.DataFrame(values, offers.columns.index)


def tariff_prices(rates: OutsideRates, policies: pd.DataFrame, options: OfferTestOptions) -> Floats:
    """Return new business prices without tax, and NaN where there is none. A relativity put at 1 is no price."""
    if isinstance(rates, OutsideTariff):
        covers = list(map(folded, rates.covers))
        if unknown := [name for name in options.without_covers if folded(name) not in covers]:
            raise InputError(f"The tariff has no cover called {listed(unknown)}.")
        is_offered = ~np.isin(covers, list(map(folded, options.without_covers)))
        if not is_offered.any():
            raise InputError("Every cover of the tariff is left out, so there is nothing to compare.")
        rate = rates.by_cover(policies)[:, is_offered].sum(1)
        rate[(rate <= 0) | rates.unlisted(policies, with_filled=True).any(axis=1).to_numpy()] = np.nan
        prices = rates.pricing.new_business(rate) if rates.pricing else rate
    elif options.without_covers:
        raise InputError("Only a tariff of tables has covers that can be left out.")
    else:
        prices = rates.predict(policies)
    return np.where(np.isfinite(prices) & (prices > 0), np.maximum(prices, options.minimum or 0), np.nan)


def net_offers(offers: RenewalOffers, options: OfferTestOptions) -> Floats:
    """Return the offers without their add-ons and tax, and NaN where that leaves nothing. Blank add-ons are nil."""
    amounts = offers.offer
    if options.add_ons and options.add_ons not in (ALIKE, UNKNOWN):
        amounts = amounts - np.nan_to_num(offers.amounts(options.add_ons))
    return np.where(amounts > 0, amounts / (1 + (options.tax or 0)), np.nan)


def allowance(rates: OutsideRates, options: OfferTestOptions) -> float:
    """Return how far rounding can put an offer above the tariff: half a penny a cover and for tax, or a penny."""
    covers = len(rates.covers) - len(options.without_covers) if isinstance(rates, OutsideTariff) else 1
    pennies = max(PENNY, PENNY / 2 * (covers + bool(options.tax)))
    return pennies + (options.rounding / 2 if options.rounding and options.rounding > PENNY else 0)


def made_under_tariff(offers: RenewalOffers, options: OfferTestOptions) -> np.ndarray:
    """Flag the offers that were made while the tariff was in force. One with no date is not known to have been."""
    if not isinstance(options.in_force_from, date):
        return np.full(len(offers.offer), options.in_force_from not in ("later", "unknown"))
    if offers.dates is None:
        raise InputError("The offers have no dates, so those that were made under the tariff cannot be picked out.")
    return np.asarray(offers.dates >= pd.Timestamp(options.in_force_from))


@dataclass(frozen=True)
class NewBusinessComparison:
    """Each offer beside its new business price, both without tax.

    Attributes
    ----------
    untested
        For each offer, the value of its `Untested` reason, or "" if it was tested.
    """

    offer: Floats
    new_business: Floats
    untested: np.ndarray
    allowance: float

    @property
    def is_tested(self) -> np.ndarray:
        return np.asarray(self.untested == "")

    @property
    def excess(self) -> Floats:
        """How far each offer is above its new business price, and NaN if it was not tested."""
        return np.where(self.is_tested, self.offer - self.new_business, np.nan)

    @property
    def is_breach(self) -> np.ndarray:
        return self.excess.round(6) > self.allowance

    @property
    def is_match(self) -> np.ndarray:
        return np.abs(self.excess).round(6) <= self.allowance


def compare(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> NewBusinessComparison:
    """Re-rate each offer as new business. A matter that `options` leaves open is taken to make no difference."""
    as_new = risks(offers, rates, options, new_customer(offers, rates, options))
    offer, new_business = net_offers(offers, options), tariff_prices(rates, as_new, options).round(2)
    everyone = np.full(len(offer), True)
    reasons = {
        Untested.TARIFF_UNKNOWN: everyone & (options.in_force_from == "unknown"),
        Untested.EARLIER: ~made_under_tariff(offers, options),
        Untested.ADD_ONS_UNKNOWN: everyone & (options.add_ons == UNKNOWN),
        Untested.NO_PRICE: np.isnan(new_business),
        Untested.NO_OFFER: np.isnan(offer),
    }
    untested = np.select(list(reasons.values()), [reason.value for reason in reasons], "")
    return NewBusinessComparison(offer, new_business, untested, allowance(rates, options))
