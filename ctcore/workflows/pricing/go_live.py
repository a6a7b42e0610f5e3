"""Checking a rating engine's prices against a model's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT, INCUMBENT, PRICE_PAID
from ctcore.portfolio.sources.numbers import DecimalMark
from ctcore.portfolio.sources.reading import read_table
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded
from ctcore.predictors.predictor import TARIFF, Exportable
from ctcore.recipes import Recipe
from ctcore.review.topics.go_live.presenting import PriceCheck
from ctcore.tariff.checking import history_faults, rounding
from ctcore.tariff.checking.diagnosis import diagnose
from ctcore.tariff.checking.explanation import PricedQuotes
from ctcore.tariff.premium import add_ons_of
from ctcore.tariff.rate_book import RateBook
from ctcore.wording import counted, listed
from ctcore.workflows.governance import standing
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import quoting
from ctcore.workspace.log import file_digest
from ctcore.workspace.records import Model
from ctcore.workspace.store import Workspace

COARSEST = 0.02  # of a typical price: the most rounding that still leaves something to check
_CHECKED = {
    True: "Column {!r} was checked as the price paid, with add-ons and tax. One named premium is checked without them.",
    False: "Column {!r} was checked as the premium alone. To check add-ons and tax too, give a column price_paid.",
}


def check_prices(
    workspace: Workspace,
    model: Model,
    path: Path,
    price: str | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> PriceCheck:
    """Check a file of an engine's prices against a model's.

    `price` names the column of the engine's prices for one unit of exposure. Logged with the file's hash.
    """
    workspace.actor.require("preparer", "approver")
    plan, signed = plans.load_prices(workspace, model, Exportable), standing.of(workspace, model)
    rating, words = plan.rating(), model.modelled.words
    sign = words.currency if words.is_money else None
    book = RateBook.of(rating) if rating else RateBook.flat(model.response, plan.grid())
    # A proposal of tables only has no use for the prior that its fitted model started from.
    reader = model if book.prior_col else model.model_copy(update={"recipe": Recipe(history=model.recipe.history)})
    quotes = quoting.read_quotes(workspace, reader, path, decimal, sheet, encoding).policies
    quotes[INCUMBENT] = quotes.get(INCUMBENT, 1.0)
    if quotes.empty:
        raise InputError(f"{path.name} has no quotes.")
    source = TypedTable(read_table(path, sheet, encoding=encoding), decimal)
    quotes[CURRENT] = (
        quoting.numbers_or_blanks(source, CURRENT, "Leave it blank for new business") if source.has(CURRENT) else np.nan
    )
    quoted = plan.quote(quotes)
    names = [*([PRICE_PAID] if PRICE_PAID in quoted else []), "price", book.output]
    column = price or _price_column(source, names, [*quotes.columns, TARIFF, model.recipe.history or TARIFF])
    is_paid = PRICE_PAID in quoted and folded(column) not in map(folded, ("premium", "expected_premium"))
    if book.pricing and not is_paid:
        book = replace(book, pricing=book.pricing.model_copy(update={"tax": 0.0, "has_add_ons": False}))
    if ADD_ON_PREMIUM in book.other_inputs and ADD_ON_PREMIUM not in quotes:
        raise InputError(
            f"The price paid includes add-ons, so {path.name} needs a column {ADD_ON_PREMIUM}. To check the premium "
            "without add-ons or tax, name its column premium."
        )
    engine = quoting.numbers_or_blanks(source, column, "Mend it, or leave it blank").to_numpy(float)
    expected = quoted[PRICE_PAID if is_paid else "price"].to_numpy()
    if np.isnan(engine).all():
        raise InputError(f"Column {column!r} of {path.name} holds no prices.")
    allowed = rounding.allowance(engine, is_money=words.is_money or book.output == "premium")
    if is_paid and book.pricing:  # the premium may be rounded before it is taxed
        allowed = allowed * (1 + book.pricing.tax)
    # A network's own prices are in single precision.
    tolerance = allowed + expected * (1e-6 if rating and rating.is_multiplicative else 1e-5)
    matches = np.abs(engine - expected) <= tolerance
    if allowed.min() > COARSEST * np.median(expected) and matches.mean() > 0.5:
        raise InputError(f"Column {column!r} is rounded too coarsely to check. Give the prices more decimal places.")

    prior = quotes[INCUMBENT].to_numpy(float) if rating else expected
    # A price that is plainly wrong may have been rounded more than once on its way.
    tolerance = np.where(np.abs(engine - expected) > 10 * tolerance, 2 * tolerance, tolerance)
    evidence = PricedQuotes(book, quotes, prior, quotes[CURRENT].to_numpy(float), engine, tolerance, add_ons_of(quotes))
    faults, explained = ([], matches) if matches.all() else diagnose(evidence)
    is_looked_up = book.history and not source.has(book.history.inputs[0])
    if is_looked_up and not matches.all() and (evidence.history[~matches] != 1).all():
        faults, explained = history_faults.allowing_for_inputs(faults, explained, matches)
    prices = {"engine": engine, "model": expected, "tolerance": allowed, "matches": matches, "explained": explained}
    check = PriceCheck(
        pd.DataFrame(prices, quotes.index),
        faults,
        sign,
        signed.status == "signed",
        _untested(evidence),
        file_digest(path),
        _CHECKED[is_paid].format(column) if PRICE_PAID in quoted else "",
    )
    outcome = "all match" if matches.all() else f"{(~matches).sum():,} wrong"
    with workspace.changing() as change:
        change.log(
            f"Checked {counted(len(quotes), 'price')} in {path.name} against {model.name} ({signed.status}): "
            f"{outcome}. File hash {check.file_hash}",
            model.id,
        )
    return check


def _price_column(source: TypedTable, names: list[str], inputs: list[str]) -> str:
    others = [str(title) for title in source.frame.columns if folded(title) not in map(folded, inputs)]
    for name in names:
        if folded(name) in map(folded, others):
            return name
    if not (choices := [title for title in others if source.numeric_share(title) > 0.5]):
        raise InputError(f"{source.table.name} has no column of the engine's prices. Add one, named price.")
    question = f"Which column of {source.table.name} holds the engine's prices?"
    raise AmbiguityError(Question("price", question, {title: title for title in choices}))


def _untested(evidence: PricedQuotes) -> list[str]:
    """List what a file of quotes leaves untested.

    A file vouches only for the table rows and limits that set some price in it.
    """
    book, signed, untested = evidence.book, evidence.as_signed, []
    rate = signed.rates.sum(1)
    offered = signed.pricing.scale * (rate + signed.pricing.fixed_expense)
    priced_by = [factor.name for factor in book.without_flat_tables().factors]
    for factor, lookup in zip(book.factors, evidence.lookups, strict=False):
        if factor.name not in priced_by:
            continue
        count = len(factor.levels) + len(factor.points)
        if len(rows := np.setdiff1d(np.arange(count), lookup.rows[signed.premiums == offered])):
            if factor.levels:
                untested.append(f"{factor.name} {listed(lookup.labels(rows))}")
            else:
                untested.append(f"{len(rows):,} of {counted(count, 'band')} of {factor.name}")
    if book.history and (evidence.history[signed.premiums == offered] == 1).all():
        untested.append("the step for a risk's history")
    pricing = signed.pricing
    for name, left_out in (("cap", None), ("floor", None), ("minimum", 0.0)):
        without = pricing.model_copy(update={name: left_out})
        if without != pricing and (without.price(rate, evidence.current) == signed.premiums).all():
            why = f", which needs a column {CURRENT}" if left_out is None and not (evidence.current > 0).any() else ""
            untested.append(f"the {name}{why}")
    return untested
