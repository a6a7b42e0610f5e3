"""Tests real renewal offers against the live tariff's new business prices, and puts the result into a review."""

from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd

from ctcore.analysis import evidence
from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.columns import LAST_PREMIUM, OFFER, RENEWED, ROW
from ctcore.portfolio.money import may_be_alike, money_heading, symbol
from ctcore.portfolio.rate_unit import RateUnit
from ctcore.predictors.predictor import Quoting
from ctcore.responses.units import Units
from ctcore.review.paper import OfferEvidence
from ctcore.review.topics.renewal_offers import asking, measuring, repricing
from ctcore.review.topics.renewal_offers.offers import RenewalOffers
from ctcore.review.topics.renewal_offers.options import ALIKE, UNKNOWN, OfferTestOptions
from ctcore.review.topics.renewal_offers.tables import OfferTestTables, Untested
from ctcore.wording import counted, day, in_money, listed
from ctcore.workflows.data import aligning, portfolios, rerating
from ctcore.workflows.governance import amending, writing
from ctcore.workflows.modelling import assessing, plans
from ctcore.workspace.records import Adopted, Model, OfferTest, Portfolio, Record
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

CostSource = Model | Adopted


def run(
    workspace: Workspace,
    portfolio: Portfolio,
    tariff: Adopted,
    options: OfferTestOptions,
    cost: CostSource | None = None,
) -> OfferTest:
    """Re-rate a portfolio's offers as new business, and store the result. Open questions raise `AmbiguityError`."""
    workspace.actor.require("preparer")
    _check_tariff(portfolio, tariff)
    if cost and options.cost_column:
        raise InputError("Take the expected cost from a model or from a column, and not from both.")
    if cost:
        _check_cost(workspace, portfolio, cost)
    offers, rates = _offers_in(workspace, portfolio), rerating.rates_of(workspace, tariff.id)
    asking.settle(offers, rates, options)
    test = OfferTest(
        name=f"{portfolio.name}, against {tariff.name}",
        portfolio=portfolio.id,
        tariff=tariff.id,
        cost_model=cost.id if isinstance(cost, Model) else None,
        cost_rates=cost.id if isinstance(cost, Adopted) else None,
        options=options,
        terms=[*_subjects(portfolio, tariff, offers), *_terms(offers, rates, options), *_cost_terms(cost, options)],
    )
    with workspace.scratch() as folder:
        (folder / "evidence").write_bytes(evidence.to_json(measured(workspace, test).to_stored()))
        with workspace.changing() as change:
            return change.add(test, f"Tested the renewal offers of {test.name}", {"evidence": folder / "evidence"})


def measured(workspace: Workspace, test: OfferTest) -> OfferTestTables:
    """Work a test's tables out from the records that it rests on."""
    portfolio = workspace.get(Portfolio, test.portfolio)
    offers, totals = _offers_in(workspace, portfolio), portfolio.summary.reconciliation
    compared = repricing.compare(offers, rerating.rates_of(workspace, test.tariff), test.options)
    cost = _expected_cost(workspace, test, portfolio, offers)
    return measuring.measure(offers, compared, cost, sum(line.rows for line in totals.excluded))


def _offers_in(workspace: Workspace, portfolio: Portfolio) -> RenewalOffers:
    rows, summary = workspace.dataset(portfolio).whole(), portfolio.summary
    assert summary.schema.offers
    time = rows.get(summary.schema.time or "")
    return RenewalOffers(
        columns=rows[[name for name in rows if not str(name).startswith("_")]],
        offer=rows[OFFER].to_numpy(float),
        last_premium=rows[LAST_PREMIUM].to_numpy(float),
        renewed=rows[RENEWED].to_numpy(float),
        tenure=summary.schema.offers.tenure,
        channel=summary.schema.offers.channel,
        dates=time if time is not None and time.dtype.kind == "M" else None,
        sign=symbol(summary.money.currency),
    )


def _check_tariff(portfolio: Portfolio, tariff: Adopted) -> None:
    if not portfolio.summary.schema.holds_renewal_offers:
        raise InputError(
            f"{portfolio.name} does not hold renewal offers. Import them with their price (--offer) and outcome "
            "(--renewed)."
        )
    if tariff.gives != "premium":
        raise InputError(
            f"{tariff.name} gives {tariff.gives}, and offers can be set only against a tariff of premiums."
        )
    _check_units(portfolio, tariff.name, tariff.units)


def _check_units(portfolio: Portfolio, name: str, units: Units) -> None:
    if units.exposure != RateUnit():
        raise InputError(f"{name} has rates {units.exposure.per(units.sign)}, and an offer is for one policy's year.")
    if not may_be_alike(units.currency, currency := portfolio.summary.money.currency):
        raise InputError(f"{name} is in {units.currency}, and the offers are in {currency}.")


def _check_cost(workspace: Workspace, portfolio: Portfolio, cost: CostSource) -> None:
    """Refuse a source of expected cost that cannot price the offers."""
    _check_units(portfolio, cost.name, cost.units)
    if isinstance(cost, Adopted):
        if cost.gives != "cost":
            raise InputError(f"{cost.name} gives {cost.gives}, and not the expected cost of claims.")
        return
    if cost.response != "cost" or cost.is_proposal or cost.adopted or not plans.can(cost, Quoting):
        raise InputError(
            f"{cost.name} is not a model of cost that was trained here. Name one, or one that was adopted."
        )
    if cost.recipe.history:
        raise InputError(f"{cost.name} prices from each risk's own claims, which the offers lack.")
    aligning.alignment(workspace, cost, portfolio)


def technical_price(portfolio: Portfolio) -> str | None:
    """Name the offers' column that gives their expected cost unless the user chooses otherwise, if they have one."""
    return offers.technical_price if (offers := portfolio.summary.schema.offers) else None


def tariffs_for(workspace: Workspace, portfolio: Portfolio) -> list[Adopted]:
    """List the adopted tariffs that a portfolio's offers can be tested against, newest first."""
    passed = []
    for tariff in reversed(workspace.records(Adopted)):
        with suppress(InputError):
            _check_tariff(portfolio, tariff)
            passed.append(tariff)
    return passed


def cost_sources(workspace: Workspace, portfolio: Portfolio) -> list[CostSource]:
    """List the models that can give the expected cost of a portfolio's offers, newest first."""
    passed: list[CostSource] = []
    candidates: list[CostSource] = [*workspace.records(Adopted), *amending.finished_models(workspace)]
    for source in reversed(candidates):
        with suppress(InputError):
            _check_cost(workspace, portfolio, source)
            passed.append(source)
    return passed


def _expected_cost(workspace: Workspace, test: OfferTest, portfolio: Portfolio, offers: RenewalOffers) -> Floats | None:
    """Return each offer's expected cost of claims, at its own tenure, and NaN where there is none."""
    if test.cost_model:
        model = workspace.get(Model, test.cost_model)
        policies = aligning.alignment(workspace, model, portfolio).read(workspace.dataset(portfolio), [])
        return plans.load(workspace, model).rates(policies)
    if test.cost_rates:
        rates = rerating.rates_of(workspace, test.cost_rates)
        renamed = [pair for pair in test.options.columns if pair.partition("=")[0] in rates.inputs]
        as_given = OfferTestOptions(columns=renamed)
        return repricing.tariff_prices(rates, repricing.risks(offers, rates, as_given, {}), as_given)
    return offers.amounts(test.options.cost_column) if test.options.cost_column else None


def _subjects(portfolio: Portfolio, tariff: Adopted, offers: RenewalOffers) -> list[str]:
    dates = None if offers.dates is None else offers.dates.dropna()
    due = f", due from {day(dates.min())} to {day(dates.max())}" if dates is not None and len(dates) else ""
    return [
        f"The offers are those of {portfolio.name} ({portfolio.id[:12]}){due}. Each is taken to be for a year, and is "
        "tested whether or not it was taken up.",
        f"The new business price is that of {tariff.name} ({tariff.id[:12]}), from {listed(tariff.inputs, 30)}.",
    ]


def _terms(offers: RenewalOffers, rates: OutsideRates, options: OfferTestOptions) -> list[str]:
    """State how the offers and the tariff were put on one footing, and whether the data or a person said so."""
    values = repricing.new_customer(offers, rates, options)
    as_new = [f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}" for name, value in values.items()]
    terms = [
        f"Each risk is priced as a new customer's, with {listed(as_new, 10)}."
        if as_new
        else "No table of the tariff is known to tell a renewal from new business, so each offer keeps its own values."
    ]
    if offers.channel in repricing.matched_columns(offers, rates, options).values():
        terms.append(f"Each is priced on its own channel, by {offers.channel}.")
    else:
        lacking = "The tariff has no table for the offers' channel" if offers.channel else "No channel was named"
        terms.append(f"{lacking}, so any price that differs by channel outside its tables is not seen.")
    if not isinstance(rates, OutsideTariff):
        terms.append("The price comes from a model, which prices a value that it never saw as it would a missing one.")

    by_the_data = "since many are the tariff's price to the penny"
    if options.tax is None:
        terms.append(f"The offers are taken to be without premium tax, {by_the_data}.")
    else:
        included = f"include premium tax at {100 * options.tax:g}%, which is taken off"
        terms.append(f"The preparer says that the offers {included if options.tax else 'are without premium tax'}.")
    if options.add_ons == ALIKE and not options.without_covers:
        terms.append("The preparer says that any add-ons are in both the offers and the tariff, or in neither.")
    elif options.add_ons not in (None, ALIKE, UNKNOWN):
        terms.append(f"The add-ons in {options.add_ons} are taken off each offer, before any tax is.")
    if options.without_covers:
        terms.append(f"The tariff is priced without {listed(options.without_covers, 10)}, which the offers lack.")
    if isinstance(options.in_force_from, date):
        terms.append(f"The preparer says that the tariff applied to offers from {day(options.in_force_from)}.")
    elif options.in_force_from == "start":
        terms.append("The preparer says that new customers paid this tariff when every offer was made.")
    elif options.in_force_from is None and options.add_ons != UNKNOWN:
        terms.append(
            f"The tariff is taken to have been in force for the offers, and for the same cover, {by_the_data}."
        )
    own_minimum = rates.pricing.minimum if isinstance(rates, OutsideTariff) and rates.pricing else 0
    if minimum := max(own_minimum, options.minimum or 0):
        whose = "the tariff's" if minimum == own_minimum else "as the preparer says"
        terms.append(f"New business pays at least {in_money(minimum, offers.sign, 2)}: {whose}.")
    allowed = in_money(repricing.allowance(rates, options), offers.sign, 3).removesuffix("0")
    return [*terms, f"An offer that is above the price by {allowed} or less is put down to rounding."]


def _cost_terms(cost: CostSource | None, options: OfferTestOptions) -> list[str]:
    if isinstance(cost, Model):
        return [
            f"The expected cost is that of {cost.name} ({cost.id[:12]}), for the perils that it models and the period "
            "that its rates will cover. That period may not be the offers' own."
        ]
    if cost:
        return [f"The expected cost is that of {cost.name} ({cost.id[:12]}), as it was adopted."]
    if options.cost_column:
        return [f"The expected cost is the offers' {options.cost_column}. Any expenses in it count as claims."]
    return []


def why_not_evidence(workspace: Workspace, review: Review, portfolio: Portfolio, tariff: Adopted) -> str | None:
    """Say why a test of some offers on a tariff would be no evidence for a review, if it would be none."""
    _, model, reviewed = assessing.subjects(workspace, review)
    in_force = reviewed.summary.in_force
    tariffs = in_force.adopted if in_force else None, model.adopted
    if portfolio.id in (reviewed.id, reviewed.rerated_from) or tariff.id in tariffs:
        return None
    return (
        f"{review.name} is not a review of these offers, nor of a book whose rates in force are {tariff.name} "
        "(--in-force), so the test cannot be tied to it."
    )


def add_to(workspace: Workspace, review: Review, test: OfferTest, *, reopen: bool = False) -> None:
    """Put a test into a review's paper, where it replaces any earlier one."""
    portfolio, tariff = workspace.get(Portfolio, test.portfolio), workspace.get(Adopted, test.tariff)
    if refusal := why_not_evidence(workspace, review, portfolio, tariff):
        raise InputError(refusal)
    if [item.test for item in review.paper.offer_tests[-1:]] != [test.id]:
        writing.add(workspace, review.id, OfferEvidence(test=test.id, name=test.name), reopen=reopen)


def records_behind(workspace: Workspace, test: OfferTest) -> list[Record]:
    """List a test and every record that working it out again needs."""
    records: list[Record] = [test, *(workspace.get(Adopted, name) for name in (test.tariff, test.cost_rates) if name)]
    sources: list[Model | Portfolio] = [workspace.get(Portfolio, test.portfolio)]
    if test.cost_model:
        model = workspace.get(Model, test.cost_model)
        sources += [model, workspace.get(Portfolio, model.portfolio)]
    return [*records, *sources, *(each for source in sources for each in assessing.sources_of(workspace, source))]


def listed_offers(workspace: Workspace, test: OfferTest) -> pd.DataFrame:
    """List the offers above their new business price, largest excess first, and then those that were not tested."""
    portfolio = workspace.get(Portfolio, test.portfolio)
    summary, offers = portfolio.summary, _offers_in(workspace, portfolio)
    compared = repricing.compare(offers, rerating.rates_of(workspace, test.tariff), test.options)
    names = [name for name in dict.fromkeys([summary.schema.policy, offers.channel, offers.tenure]) if name]
    findings = {reason.value: f"Not tested: {reason.phrase}" for reason in Untested} | {"": "Above new business"}
    money = {
        "Offer in the file": offers.offer,
        "Offer without tax or add-ons": compared.offer,
        "New business price without tax": np.where(compared.is_tested, compared.new_business, np.nan),
        "Excess for a year": compared.excess,
    }
    ours = {
        "Finding": [findings[reason] for reason in compared.untested],
        "Outcome": np.where(offers.renewed > 0, "Renewed", "Lapsed"),
        **{money_heading(title, summary.money.currency): amounts.round(2) for title, amounts in money.items()},
        "Excess (%)": (100 * compared.excess / compared.new_business).round(2),
    }
    rows = summary.file_rows(workspace.dataset(portfolio).column(ROW)).rename("Row in the file")
    theirs = (
        offers.columns[names].convert_dtypes().rename(columns=lambda name: f"{name} (given)" if name in ours else name)
    )
    table = pd.concat([rows, theirs, pd.DataFrame(ours)], axis=1)
    order = np.argsort(-np.nan_to_num(compared.excess), kind="stable")
    return table.iloc[order[(compared.is_breach | ~compared.is_tested)[order]]]


def list_csv(workspace: Workspace, test: OfferTest) -> bytes:
    """Return `listed_offers` as a file, and log that it was taken, since it names policies."""
    workspace.actor.require("preparer", "approver")
    table = listed_offers(workspace, test)
    with workspace.changing() as change:
        change.log(f"Exported {counted(len(table), 'offer')} above new business or not tested: {test.name}")
    return portfolios.as_csv(table)
