"""Asks what the offers and the tariff cannot tell, since each answer can turn a pass into a breach, or hide one."""

import re
from datetime import date

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import AmbiguityError, Answers, InputError, Question
from ctcore.outside.context import answer_for, is_numeric
from ctcore.outside.rates import OutsideRates
from ctcore.outside.reconciling import LEAST_ROWS, MANY_MATCH, reconcile
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.spelling import words
from ctcore.review.topics.renewal_offers import repricing
from ctcore.review.topics.renewal_offers.offers import RenewalOffers
from ctcore.review.topics.renewal_offers.options import ALIKE, OWN, UNKNOWN, OfferTestOptions
from ctcore.wording import counted, day, in_money

UK_TAX = 0.12  # the standard rate of insurance premium tax, which is only ever offered as a choice
LEAST_ALIKE = 10  # offers, that show a pattern
MOST_CHOICES = 6
_ABOUT_TENURE = re.compile(
    r"tenure|loyal|renew|new (business|customer)|(business|transaction) type|(years?|time) (with|insured|held)"
    r"|(policy|customer) (age|duration|year)"
)
_NEW = re.compile(r"(?i)new\b|nb\Z|0")
_RENEWAL = re.compile(r"(?i)renew|rnw?l?\Z|existing")


def settle(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> None:
    """Raise `AmbiguityError` with the questions that are still open, if any are."""
    if questions := _about_new_customers(offers, rates, options):
        raise AmbiguityError(*questions)
    if options.in_force_from in ("later", "unknown") or options.add_ons == UNKNOWN:
        # Nothing will be tested, but the average premiums are still given without tax.
        questions = [] if options.tax is not None else [_tax_question("", None)]
    else:
        questions = _about_the_footing(offers, rates, options) or _about_the_breaches(offers, rates, options)
    if questions:
        raise AmbiguityError(*questions)


def _about_new_customers(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> list[Question]:
    """Ask about each table that may tell a renewal from new business, unless it is settled."""
    columns = repricing.matched_columns(offers, rates, options)
    settled, questions = repricing.new_customer(offers, rates, options), []
    for name in rates.inputs:
        if name in settled or answer_for(options.as_new, name) is not None:
            continue
        values = _values_for_a_new_customer(offers, rates, name, columns.get(name))
        is_tenure = name in columns and columns[name] == offers.tenure
        names_both = any(map(_NEW.match, values)) and any(map(_RENEWAL.match, values))
        if is_tenure or names_both or _ABOUT_TENURE.search(words(name)):
            choices = {f"{name}={value}": value for value in values[:MOST_CHOICES]}
            if name in columns and not is_tenure:
                choices[f"{name}={OWN}"] = "It describes the risk, so a new customer could have each offer's own value"
            if choices:
                questions.append(Question("as_new", f"The tariff prices by {name}. What is a new customer's?", choices))
    return questions


def _values_for_a_new_customer(offers: RenewalOffers, rates: OutsideRates, name: str, column: str | None) -> list[str]:
    """List the values that an input may take, with the likeliest for a new customer first."""
    factor = repricing.factor_of(rates, name)
    if factor and factor.kind == "categorical":
        levels = factor.levels
    elif not factor and column and not is_numeric(offers.columns[column]):
        levels = sorted(offers.columns[column].dropna().astype(str).unique())
    else:
        numbers = sorted({0.0, 1.0, *(cut for cut in (factor.cuts if factor else []) if cut > 0 and cut % 1 == 0)})
        return [f"{number:g}" for number in numbers if repricing.has_price_for(rates, name, number)][:2]
    return sorted(levels, key=lambda level: not _NEW.match(level))


class _Matching:
    """Tells how many offers are the tariff's price to the penny. Many are only if both are on one footing."""

    def __init__(self, offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> None:
        self.offers, self.rates = offers, rates
        as_new = repricing.new_customer(offers, rates, options)
        columns = repricing.matched_columns(offers, rates, options)
        # An offer that is the tariff's price at its own tenure shows the footing just as well.
        lacking = {name: value for name, value in as_new.items() if name not in columns}
        self.new, self.own = (
            repricing.tariff_prices(rates, repricing.risks(offers, rates, options, replaced), options)
            for replaced in (as_new, lacking)
        )
        if np.isnan(self.new).all():
            raise InputError("The tariff has no price for any of the offers. Check that both spell their levels alike.")
        self.rows = repricing.made_under_tariff(offers, options) & np.isfinite(self.new)

    def share(self, options: OfferTestOptions) -> float:
        net, allowed = repricing.net_offers(self.offers, options), repricing.allowance(self.rates, options)
        allowed += 0.5 * _are_whole(self.offers.offer)
        is_match = (np.abs(net - self.new) <= allowed) | (np.abs(net - self.own) <= allowed)
        return float(is_match[self.rows].mean())

    def ratios(self, options: OfferTestOptions) -> Floats:
        ratios = (repricing.net_offers(self.offers, options) / self.new)[self.rows]
        return np.asarray(ratios[np.isfinite(ratios)])

    def last_change(self, options: OfferTestOptions) -> date | None:
        """Return the day of the last clear change in how the offers compare with the tariff, if there was one."""
        if self.offers.dates is None:
            return None
        net, prices = repricing.net_offers(self.offers, options), np.where(np.isnan(self.own), self.new, self.own)
        rows = self.rows & np.isfinite(net) & self.offers.dates.notna().to_numpy()
        if rows.sum() < 2 * LEAST_ROWS:
            return None
        dates = self.offers.dates[rows]
        return reconcile(net[rows], prices[rows], np.ones(rows.sum()), dates, pd.DataFrame(index=dates.index), "").since


def _about_the_footing(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> list[Question]:
    """Ask about tax, add-ons and when the tariff came in, unless the offers that match it settle them."""
    matching = _Matching(offers, rates, options)
    if not matching.rows.any() or not len(ratios := matching.ratios(options)):
        return [] if options.tax is not None else [_tax_question("", None)]
    usual = float(pd.Series(ratios.round(3)).mode().iloc[0]) - 1
    taxes = [0.0, UK_TAX, *([round(usual, 3)] if 0 < usual < 0.3 else [])] if options.tax is None else [options.tax]
    guess = max((options.model_copy(update={"tax": tax}) for tax in taxes), key=matching.share)
    add_ons = _columns_of_add_ons(offers, matching, guess) if options.add_ons is None else []
    if add_ons:
        guess = guess.model_copy(update={"add_ons": add_ons[0]})
    since = matching.last_change(guess) if options.in_force_from is None else None
    if since:
        matching.rows &= repricing.made_under_tariff(offers, guess.model_copy(update={"in_force_from": since}))
    many_match = matching.share(guess) >= MANY_MATCH

    gap = float(np.median(ratios)) - 1
    seen = f"The middle offer is {abs(gap):.1%} {'above' if gap > 0 else 'below'} the tariff's price. "
    questions = []
    if options.tax is None and (guess.tax or not many_match):
        questions.append(_tax_question(seen, guess.tax if many_match else None))
    if options.add_ons is None and (add_ons or not many_match):
        questions.append(_add_ons_question(rates, add_ons))
    if options.in_force_from is None and (since or not many_match):
        questions.append(_in_force_question(since, has_dates=offers.dates is not None))
    return questions


def _columns_of_add_ons(offers: RenewalOffers, matching: _Matching, options: OfferTestOptions) -> list[str]:
    """List the columns which, if taken off the offers, bring clearly more of them to the tariff's price."""
    before, gains = matching.share(options), {}
    for name, column in offers.columns.items():
        if column.dtype.kind in "iuf":
            gains[str(name)] = matching.share(options.model_copy(update={"add_ons": name})) - before
    least = max(0.05, LEAST_ALIKE / matching.rows.sum())
    return sorted((name for name in gains if gains[name] >= least), key=lambda name: -gains[name])


def _tax_question(seen: str, shown_by_offers: float | None) -> Question:
    rates = dict.fromkeys([*filter(None, [shown_by_offers]), 0.0, UK_TAX])
    choices = {f"{rate:g}": f"Yes, at {100 * rate:g}%" if rate else "No" for rate in rates}
    if shown_by_offers:
        seen = f"Many offers are the tariff's price plus {100 * shown_by_offers:g}%, which may be tax or a loading. "
    wording = f"{seen}The tariff has no premium tax. Do the offers include it?"
    return Question("tax", wording, choices, is_likely=shown_by_offers == UK_TAX)


def _add_ons_question(rates: OutsideRates, columns: list[str]) -> Question:
    choices = {name: f"No: the offers include {name}, which is to be taken off" for name in columns[:MOST_CHOICES]}
    choices[ALIKE] = "Yes: any add-ons and fees are in both, or in neither"
    answers: dict[str, Answers] = {}
    if isinstance(rates, OutsideTariff) and len(rates.covers) > 1:
        for cover in rates.covers[:MOST_CHOICES]:
            choices[key := f"without {cover}"] = f"No: the tariff includes {cover}, and the offers do not"
            answers[key] = {"add_ons": ALIKE, "without_covers": [cover]}
    choices[UNKNOWN] = "It is not known, so test nothing"
    wording = "Are the offers and the tariff for the same cover? If a column holds add-ons that only the offers have, "
    return Question("add_ons", f"{wording}name it.", choices, answers=answers)


def _in_force_question(since: date | None, *, has_dates: bool) -> Question:
    choices = {since.isoformat(): f"From {day(since)}: test only the offers since then"} if since else {}
    choices |= {
        "start": "For all of them",
        "later": "For none of them, since it came in later: test nothing",
        "unknown": "It is not known, so test nothing",
    }
    seen = "Few offers are the tariff's price to the penny."
    if since:
        seen = f"Offers before {day(since)} compare differently with the tariff."
    advice = " If it came in part of the way through, give the date." if has_dates and not since else ""
    return Question("in_force_from", f"{seen} For which offers did new customers pay this tariff?{advice}", choices)


def _about_the_breaches(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> list[Question]:
    """Ask about breaches that a minimum premium, or rounding to whole units, would explain."""
    compared, questions = repricing.compare(offers, rates, options), []
    if not (is_breach := compared.is_breach).any():
        return []
    least = round(float(np.quantile(compared.offer[compared.is_tested], 0.005, method="lower")), 2)
    at_least = is_breach & (np.abs(compared.offer - least) <= compared.allowance)
    if options.minimum is None and at_least.sum() >= LEAST_ALIKE and np.ptp(compared.new_business[at_least]) > 1:
        amount = in_money(least, offers.sign, 2)
        wording = (
            f"{counted(at_least.sum(), 'offer')} above the tariff's price are all for {amount}, which looks like a "
            "minimum premium that the tariff lacks. Do new customers pay it too?"
        )
        choices = {"0": "No: they pay the tariff's price", f"{least:.2f}": f"Yes: none pays less than {amount}"}
        questions.append(Question("minimum", wording, choices))
    slight = is_breach & (compared.excess <= 0.5 + compared.allowance)
    if options.rounding is None and _are_whole(offers.offer) and slight.any():
        wording = (
            f"Every offer is a whole number, and rounding could explain {slight.sum():,} of those above the tariff's "
            "price. How are new customers' prices rounded?"
        )
        questions.append(Question("rounding", wording, {"0.01": "To two places", "1": "To the nearest whole number"}))
    return questions


def _are_whole(amounts: Floats) -> bool:
    return bool((amounts % 1 == 0).all())
