"""Pricing quotes."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctcore import outputs
from ctcore.errors import AmbiguityError, InputError
from ctcore.history import periods
from ctcore.history.rule import ALL_INPUTS
from ctcore.models.history import checked_inputs
from ctcore.models.inputs import prior_rates
from ctcore.models.manual.factors import Factor
from ctcore.outside.pricing import priced
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CLAIMS, CURRENT, EXPOSURE, INCUMBENT, PREMIUM_TAX, PRICE_PAID, ROW
from ctcore.portfolio.partitions.importing import open_table
from ctcore.portfolio.sources.column_types import refuse, typed, typed_factors
from ctcore.portfolio.sources.numbers import DecimalMark
from ctcore.portfolio.sources.raw_table import RawTable
from ctcore.portfolio.sources.reading import is_longer_than, read_table
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded
from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import TARIFF
from ctcore.pricing.plan import PricePlan
from ctcore.pricing.plausibility import NOT_PRICED, implausible
from ctcore.review.sections import Section
from ctcore.review.topics.quotes import new_risks
from ctcore.tariff.premium import LEAST_PREMIUM, MOST_PRICE
from ctcore.tariff.rate_book import RateBook
from ctcore.wording import listed
from ctcore.workflows.data import aligning, portfolios, rerating
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import policies
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

if TYPE_CHECKING:
    from ctcore.models.in_context.model import InContextModel

MOST_QUOTES = 1_000_000  # that are held at once, as a page or a check of an engine holds them
_LISTED = ["price", "lower", "upper", "prior_weight", "unseen"]
_OF_HISTORY = [*ALL_INPUTS, "history_credibility", "history_multiplier"]


@dataclass(frozen=True)
class Quotes:
    """Some quotes, both ready to price and as the user gave them."""

    policies: pd.DataFrame  # as the model names and reads them
    as_given: pd.DataFrame  # the user's own columns


@dataclass(frozen=True)
class PricedFile:
    """What was found in pricing a file."""

    quotes: int
    unseen: int  # the quotes that were priced, with a value that the model never saw
    unpriced: int  # those with no price, for an implausible value
    with_history: int | None  # None unless history moves prices
    notes: list[str]  # on what the file lacks


def read_quotes(
    workspace: Workspace,
    model: Model,
    path: Path,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    later: Portfolio | None = None,
) -> Quotes:
    """Read a file of quotes.

    A file needs only the model's factors, and the current tariff's rate if that is its prior. A proposal's limits apply
    to the quotes that have a `current_price`. For a model with history, a `later` portfolio adds to each risk's past.
    """
    plans.require_prices(model)
    if is_longer_than(path, MOST_QUOTES):
        raise _too_many()
    return _quotes(workspace, model, TypedTable(read_table(path, sheet, encoding=encoding), decimal), later)


def price_file(
    workspace: Workspace,
    model: Model,
    path: Path,
    out: Path,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    later: Portfolio | None = None,
) -> PricedFile:
    """Write a file of quotes with their prices, in its own order, holding a chunk at a time. See `read_quotes`.

    `out` appears only once every quote has its price, and that is logged.
    """
    workspace.actor.require("preparer", "approver")
    plans.require_prices(model)
    count, unseen, unpriced, with_history = 0, 0, 0, 0
    with workspace.scratch() as folder, outputs.replacing(out) as draft:
        table = open_table(path, sheet, "sheet", encoding, folder)
        with draft.open("wb") as file:
            for chunk in [table] if isinstance(table, RawTable) else table.tables():
                try:
                    quotes = _quotes(workspace, model, TypedTable(chunk, decimal), later)
                    prices, _, pool = _prices(workspace, model, quotes.policies, None)
                except InputError as fault:
                    if chunk is table or isinstance(fault, AmbiguityError):
                        raise
                    raise InputError(f"Among rows {count + 1:,} to {count + len(chunk.frame):,}: {fault}") from fault
                file.write(portfolios.as_csv(price_list(quotes, prices), is_continued=count > 0))
                count += len(prices)
                unseen += int((prices["unseen"].ne("") & prices["price"].notna()).sum())
                unpriced += int(prices["price"].isna().sum())
                with_history += int((prices["history_credibility"] > 0).sum()) if "history_credibility" in prices else 0
        _log(workspace, model, count, pool)
    notes = _what_is_lacking(plans.load_prices(workspace, model), quotes.policies)
    return PricedFile(count, unseen, unpriced, with_history if "history_credibility" in prices else None, notes)


def _what_is_lacking(plan: PricePlan, quotes: pd.DataFrame) -> list[str]:
    """Say which of the columns that a premium's last steps need are not among some quotes'."""
    rule, notes = plan.premium_rule, []
    if rule and rule.has_limits and CURRENT not in quotes:
        notes.append(
            f"The file has no {CURRENT} column, so every quote is priced as new business, with no cap or floor."
        )
    if _lacks_add_ons(plan, quotes):
        notes.append(
            f"The file has no {ADD_ON_PREMIUM} column, so the tax and the price paid are left out. For those, add it, "
            "with a blank for a quote that has no add-ons."
        )
    return notes


def _lacks_add_ons(plan: PricePlan, quotes: pd.DataFrame) -> bool:
    return bool(plan.premium_rule and plan.premium_rule.has_add_ons and ADD_ON_PREMIUM not in quotes)


def _quotes(workspace: Workspace, model: Model, parser: TypedTable, later: Portfolio | None) -> Quotes:
    schema, quotes = aligning.trained_on(workspace, model), _factors(workspace, model, parser)
    if (prior := aligning.adopted_prior(workspace, model)) and not parser.has(TARIFF):
        quotes[INCUMBENT] = priced(rerating.rates_of(workspace, prior.adopted), quotes)
    elif plans.needed_rival(model):
        # An incumbent given as expected claims is no annual rate.
        is_annual = model.response == "frequency" and schema.incumbent_is == "rate"
        names = [TARIFF, schema.incumbent] if schema.incumbent and is_annual else [TARIFF]
        if not (titles := [title for title in parser.frame.columns if folded(title) in map(folded, names)]):
            raise InputError(
                f"This model starts from the current tariff, so the file needs its rate, in a column named {names[-1]}."
            )
        quotes[INCUMBENT] = prior_rates(parser.numbers(titles[0]).to_frame(titles[0]), titles[0])
    if (model.is_proposal or model.adopted) and parser.has(CURRENT):
        quotes[CURRENT] = numbers_or_blanks(parser, CURRENT, "Leave it blank for new business")
    if (model.is_proposal or model.adopted) and parser.has(ADD_ON_PREMIUM):
        add_ons = quotes[ADD_ON_PREMIUM] = parser.numbers(ADD_ON_PREMIUM)
        faulty = ~(add_ons >= 0) & ~parser.blank(ADD_ON_PREMIUM)
        refuse(parser, ADD_ON_PREMIUM, faulty, "is negative or not a number", "Leave it blank for none")
    if channel := aligning.further_channel(model):
        if not parser.has(channel):
            raise InputError(f"Commission depends on {channel}, so {parser.table.name} needs that column.")
        quotes[channel] = typed(parser, channel, schema, [])
    if plans.history_inputs(workspace, model):
        quotes = quotes.join(_histories(workspace, model, parser, later))
    elif later:
        raise InputError("History moves none of this model's prices, so a later portfolio's cannot either.")
    return Quotes(quotes, parser.frame)


def numbers_or_blanks(parser: TypedTable, name: str, remedy: str) -> "pd.Series":
    """Read a column of numbers, or refuse it if a cell is neither a number nor blank."""
    numbers = parser.numbers(name)
    refuse(parser, name, numbers.isna() & ~parser.blank(name), "is not a number", remedy)
    return numbers


def _factors(workspace: Workspace, model: Model, parser: TypedTable) -> pd.DataFrame:
    """Read each quote's factors. One that a short tariff dropped changes no price, so the file may leave it out."""
    schema, factors = aligning.trained_on(workspace, model), model.training.factors
    derivable = [each.name for each in schema.derived if all(map(parser.has, each.columns))]
    absent = [name for name in factors if not parser.has(name) and name not in derivable]
    plan = plans.load(workspace, model) if absent and model.is_proposal else None
    if not (plan and plan.changes and plan.changes.is_short and (rating := plan.rating())):
        return typed_factors(parser, schema, factors)
    priced_by = [factor.name for factor in RateBook.of(rating).without_flat_tables().factors]
    dropped = [name for name in absent if name not in priced_by]
    quotes = typed_factors(parser, schema, [name for name in factors if name not in dropped])
    return quotes.assign(**policies.typical(workspace, model)[dropped].iloc[0])


def _histories(workspace: Workspace, model: Model, parser: TypedTable, later: Portfolio | None) -> pd.DataFrame:
    """Return each quote's inputs on its history: as the file gives them, or else looked up by its risk and start."""
    rule, schema = plans.load(workspace, model).quoting.history, aligning.trained_on(workspace, model)
    assert rule
    if not later and (given := [name for name in rule.inputs if parser.has(name)]):
        if absent := [name for name in rule.inputs if name not in given]:
            raise InputError(f"The file has {given[0]}, so it needs {listed(absent)} too.")
        inputs = {name: numbers_or_blanks(parser, name, "Leave it blank for a new risk") for name in given}
        return checked_inputs(rule, pd.DataFrame(inputs))
    if not parser.has(rule.risk):
        raise InputError(
            f"This model prices each risk on its history, so the file needs {rule.risk}"
            + ("." if later else f", or else {listed(rule.inputs)}.")
            + " Leave a new risk's blank."
        )
    if later:
        aligning.check(workspace, model, later)
    past = aligning.risk_context(workspace, model, later or workspace.get(Portfolio, model.portfolio)).past
    risk = periods.risk_keys(parser.column(rule.risk))
    when = past.next_start(risk)
    if start := next((name for name in (schema.cover.start, schema.time) if name and parser.has(name)), None):
        is_date = start == schema.cover.start or parser.looks_like_dates(start)
        times = parser.dates(start) if is_date else parser.numbers(start)
        unread = times.isna() & ~parser.blank(start)
        refuse(parser, start, unread, "is not a date or a period", "Leave it blank for the risk's next period")
        when = np.where(times.isna(), when, periods.in_years(times))
    return past.inputs(rule, risk, when).set_axis(parser.frame.index)


def quotes_in(workspace: Workspace, model: Model, portfolio: Portfolio) -> Quotes:
    """Take a portfolio's rows as quotes."""
    if portfolio.summary.reconciliation.used.rows > MOST_QUOTES:
        raise _too_many()
    align = aligning.alignment(workspace, model, portfolio)
    aligned = align(workspace.dataset(portfolio).scan([*align.columns, ROW]).set_index(ROW).sort_index())
    return Quotes(aligned, aligned.rename(columns={INCUMBENT: TARIFF}))


def price_list(quotes: Quotes, prices: pd.DataFrame) -> pd.DataFrame:
    """Put together the user's columns, then ours.

    One of theirs that has the name of one of ours is marked as theirs.
    """
    ours = prices.reindex(
        columns=[
            *_LISTED,
            *(name for name in (PREMIUM_TAX, PRICE_PAID, "with_later", *_OF_HISTORY) if name in prices),
            "unit",
        ]
    )
    theirs = quotes.as_given.rename(columns=lambda name: f"{name} (given)" if name in ours else name)
    return pd.concat([theirs, ours], axis=1)


def takes_a_pool(model: Model) -> bool:
    """Whether later experience can be added to a model's reference pool. A proposal's changes rest on its own."""
    return plans.can(model, InContext) and not model.is_proposal


def _in_context(workspace: Workspace, model: Model) -> "InContextModel":
    if not takes_a_pool(model):
        raise InputError(InContext.lacking)
    return plans.load(workspace, model).model_as(InContext).model


def reference_pool(workspace: Workspace, model: Model, later: Portfolio) -> pd.DataFrame:
    """Return the learning data, and the rows of a later portfolio that are not already in it."""
    network, align = _in_context(workspace, model), aligning.alignment(workspace, model, later)
    if absent := [name for name in (network.fit.policy_col, network.fit.time_col) if name and name not in align.names]:
        raise InputError(
            f"To join the pool, {later.name} must be imported with a column that plays the part of {absent[0]}."
        )
    rows = align.read(workspace.dataset(later), [CLAIMS, EXPOSURE])[
        aligning.not_learned(workspace, model, later, align)
    ]
    return pd.concat([network.default_pool, rows], ignore_index=True)


def price_quotes(
    workspace: Workspace, model: Model, quotes: pd.DataFrame, later: Portfolio | None
) -> tuple[pd.DataFrame, Section]:
    """Price some quotes, and log it with the hash of any pool that was used."""
    workspace.actor.require("preparer", "approver")
    prices, unseen, pool = _prices(workspace, model, quotes, later)
    plan = plans.load_prices(workspace, model)
    by_value = _unseen_values(plan, quotes, unseen, prices.drop(columns=["row", "unseen", "unit"]))
    if model.adopted and len(by_value):
        by_value["how"] = by_value["how"].where(
            by_value["how"] == NOT_PRICED, "As the adopted file prices any such value"
        )
    _log(workspace, model, len(quotes), pool)
    return prices, new_risks.new_risks(model.modelled.words, prices, by_value, _what_is_lacking(plan, quotes))


def _log(workspace: Workspace, model: Model, quotes: int, pool: str) -> None:
    with workspace.changing() as change:
        change.log(f"Priced {quotes:,} quotes with {model.name}{pool}", model.id)


def _prices(
    workspace: Workspace, model: Model, quotes: pd.DataFrame, later: Portfolio | None
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Return some quotes' prices, which of their values were never seen, and the log's words on any pool."""
    plan, action = plans.load_prices(workspace, model), ""
    unseen, prices = plan.quoting.unseen(quotes), plan.quote(quotes)
    _refuse_absurd(prices["price"], is_premium=plan.sets_premium)
    if _lacks_add_ons(plan, quotes):
        prices = prices.drop(columns=[PREMIUM_TAX, PRICE_PAID])
    if plan.sets_premium:  # or a capped premium reads 114.36000000000001
        prices = prices.round(10)
    if later:
        in_context, pool = _in_context(workspace, model), reference_pool(workspace, model, later)
        prices["with_later"] = in_context.predict(quotes, pool)
        action += f", pool {in_context.pool_hash(pool)} (with portfolio {later.id})"
    elif isinstance(plan.model, InContext):
        action += f", pool {plan.model.model.pool_hash()}"
    marks, names = unseen.to_numpy(bool), np.full(len(quotes), "", dtype=object)
    for row in np.flatnonzero(marks.any(axis=1)):
        names[row] = ", ".join(compress(unseen.columns.to_numpy(object), marks[row]))
    if (is_slip := implausible(plan.grid(), quotes).any(axis=1)).any():
        prices = prices.mask(is_slip, axis=0)
    words = model.modelled.words
    unit = f"{words.currency.strip()} {words.each}".strip() if plan.sets_premium else words.unit_of_one
    return prices.assign(row=quotes.index, unseen=pd.array(names, dtype="str"), unit=unit), unseen, action


def _refuse_absurd(prices: "pd.Series", *, is_premium: bool) -> None:
    """Refuse a price that nobody could charge. A cost may be nil, for want of cover, but a premium may not."""
    if (absurd := ~prices.between(LEAST_PREMIUM if is_premium else 0, MOST_PRICE)).any():
        row = absurd.idxmax()
        raise InputError(
            f"The quote in row {row} comes to {prices[row]:.3g}, which is no price to charge. Check its cover, and any "
            f"{CURRENT} or {TARIFF}."
        )


def _unseen_values(plan: PricePlan, quotes: pd.DataFrame, unseen: pd.DataFrame, prices: pd.DataFrame) -> pd.DataFrame:
    """Describe each unseen value: its `factor` and `level`, `how` it was priced, and its `quotes`' number and means."""
    tables = []
    for factor in plan.grid():
        if not (new := unseen[factor.name]).any():
            continue
        values = quotes.loc[new, factor.name]
        level = values.astype("str")
        if factor.kind == "continuous":
            low, high = factor.span or factor.reach or (-np.inf, np.inf)
            level = pd.Series("(no such value)", values.index).mask(values < low, f"Under {low:,g}")
            level = level.mask(values > high, f"Over {high:,g}")
        rows = factor.rows_of(values)
        is_flag = factor.name in plan.quoting.cover_flags
        hows = {row: "As having that cover" if is_flag else _how_priced(factor, row) for row in np.unique(rows)}
        described = prices[new].assign(level=level.mask(values.isna(), "(missing)"), how=[hows[row] for row in rows])
        described["how"] = described["how"].mask(implausible([factor], quotes[new]).any(axis=1), NOT_PRICED)
        grouped = described.groupby(["level", "how"])
        tables.append(grouped.mean().assign(factor=factor.name, quotes=grouped.size()).reset_index())
    return pd.concat(tables).sort_values("quotes", ascending=False, kind="stable") if tables else pd.DataFrame()


def _how_priced(factor: Factor, row: int) -> str:
    if row < len(factor.points):
        return "At the edge of the range that the model learned from"
    if len(factor.levels) <= row < factor.missing_row:
        return f"As a new code within {factor.parents.names[row - len(factor.levels)]}"
    return "As average, with no loading or discount of its own"


def template(workspace: Workspace, model: Model) -> pd.DataFrame:
    """Return the columns that a file of quotes needs, with one made-up quote. Its reference is only carried through."""
    example = policies.typical(workspace, model).rename(columns={INCUMBENT: TARIFF})
    return pd.concat([pd.DataFrame({"quote reference": ["Example"]}), example], axis=1)


def comparables(workspace: Workspace, model: Model, quote: pd.DataFrame, later: Portfolio | None) -> Section:
    """Write the section on the risks in the pool that are most like one quote."""
    network, pool = _in_context(workspace, model), later and reference_pool(workspace, model, later)
    return new_risks.comparables(
        model.modelled.words, network.explain(quote, pool).iloc[0], network.comparables(quote, pool)
    )


def _too_many() -> InputError:
    return InputError(f"There are over {MOST_QUOTES:,} quotes, which is the limit here. `ctcore price` has none.")
