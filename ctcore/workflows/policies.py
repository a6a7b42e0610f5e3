"""Single policies: listing them, explaining a price, and pricing quotes."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.costing.parts import Part
from ctcore.errors import InputError
from ctcore.models.inputs import prior_rates
from ctcore.portfolio.columns import typed_factors
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE, INCUMBENT, ROW
from ctcore.portfolio.money import symbol
from ctcore.portfolio.parsing import Decimal, Parser
from ctcore.portfolio.reading import read_table
from ctcore.portfolio.tidying import folded
from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import TARIFF, Composite, Quoting
from ctcore.predictors.proposal import Proposal
from ctcore.responses.registry import RESPONSES
from ctcore.review import new_risks
from ctcore.review.one_policy import by_peril, one_policy, to_premium
from ctcore.review.sections import Section
from ctcore.workflows import aligning, assessing, portfolios, training
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

MOST_QUOTES = 200_000


def listing(workspace: Workspace, review: Review, scored: Scored, limit: int | None = None) -> pd.DataFrame:
    """The policies in a view, with no column that is audit-only or not modelled."""
    portfolio = assessing.subjects(workspace, review)[2]
    summary = portfolio.summary
    response = scored.layout.response
    titles = {"exposure": response.exposure_heading, "claims": response.claims_heading}
    titles["price"] = response.heading(f"Model {response.measure}")
    more = {"incurred": "Incurred, as reported", "charged": "Premium for a year", "proposed": "Proposed for a year"}
    titles |= {name: response.heading(more[name]) for name in scored.columns if name in more}
    titles |= {rival.id: response.heading(rival.title) for rival in scored.layout.rivals_in("in force")}
    titles["holdout"] = "In the holdout"
    if scored.layout.terms:
        titles |= {"lower": "95% from", "upper": "95% to"}
    if "prior_weight" in scored.layout.measures:
        titles["prior_weight"] = "P (weight on the prior)"
    scores = scored.rows(["row", *titles], limit).set_index("row").rename(columns=titles)
    columns = list(
        dict.fromkeys(
            filter(
                None,
                [ROW, summary.mapping.policy, *(summary.mapping.factors or summary.segments), summary.mapping.time],
            )
        )
    )
    within = [(ROW, "<=", int(scores.index.max()) if len(scores) else 0)]
    rows = (
        pd.read_parquet(workspace.path(portfolio, "data"), columns=columns, filters=within)
        .set_index(ROW)
        .loc[scores.index]
    )
    return rows.join(scores, suffixes=(" (file)", "")).reset_index(names="Row of the file")


def first_row(workspace: Workspace, review: Review) -> int:
    return int(assessing.scored_of(workspace, review).rows(["row"], 1)["row"].iloc[0])


def find(workspace: Workspace, review: Review, row: int | None = None, policy: str = "") -> pd.DataFrame:
    """One row's factors, as the model names them, by its number in the file or as a policy's first. It is indexed by
    its number.
    """
    _, model, portfolio = assessing.subjects(workspace, review)
    align, column = aligning.alignment(workspace, model, portfolio), portfolio.summary.mapping.policy
    if policy and column:
        ids = portfolios.read(workspace, portfolio, [column, ROW])
        row = next(iter(ids.loc[ids[column].astype("str").str.lower() == policy.strip().lower(), ROW]), 0)
    found = portfolios.read(workspace, portfolio, align.columns, **{ROW: row})
    if found.empty:
        raise InputError(
            f"The portfolio has no {f'policy {policy}' if policy else f'row {row}'}. It may have been excluded on "
            "import."
        )
    return align(found).set_axis([row])


def explain(
    workspace: Workspace, model: Model, policy: pd.DataFrame, as_written: pd.DataFrame, part: str = ""
) -> Section:
    """`policy` may be a what-if change to `as_written`."""
    predictor, response = (
        training.load(workspace, model, Quoting, part),
        RESPONSES[model.response].on(model.basis, part),
    )
    scores, before = predictor.scores(policy).iloc[0], float(predictor.predict(as_written)[0])
    if not scores["price"]:
        return Section("Why this price", ["This policy has no such cover, so its price is nil."])
    section = one_policy(response, predictor.waterfall(policy), policy, scores, before)
    if isinstance(predictor, Composite):
        section.blocks.append(by_peril(model.modelled, predictor.by_peril(policy)))
    if isinstance(predictor, Proposal) and (steps := predictor.premium_steps(policy)):
        section.blocks.append(to_premium(response, steps))
    return section


def claims_on(workspace: Workspace, review: Review, rows: Iterable[int], part: str = "") -> pd.DataFrame:
    """The claims on some rows of the reviewed portfolio, largest first. It must have their amounts."""
    _, model, portfolio = assessing.subjects(workspace, review)
    money, movements = portfolio.summary.money, pd.read_parquet(workspace.path(portfolio, "claims"))
    sums = dict.fromkeys(["row", "reference", "peril", "lost"], "first") | {"count": "sum", "amount": "sum"}
    claims = movements[movements["row"].isin(rows)].groupby("claim").agg(sums).sort_values("amount", ascending=False)
    if model.basis and part and (k := Part.named(part).peril) is not None:
        members = set(map(folded, model.basis.perils[k].members))
        claims = claims[
            claims["peril"].isin([j for j, peril in enumerate(money.perils) if folded(peril.name) in members])
        ]
    columns = {
        "Row of the file": claims["row"],
        "Claim": claims["reference"],
        "Peril": [money.perils[k].name for k in claims["peril"]],
    }
    if money.has_loss_dates:
        columns["Loss date"] = claims["lost"].dt.strftime("%Y-%m-%d")
    columns |= {"Claims": claims["count"], f"Incurred ({symbol(money.currency).strip()})": claims["amount"].round(2)}
    return pd.DataFrame(columns).reset_index(drop=True)


def read_quotes(
    workspace: Workspace,
    model: Model,
    path: Path,
    decimal: Decimal | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A file needs only the model's factors, and the current tariff's rate if that is its prior."""
    mapping = aligning.trained_on(workspace, model)
    parser = Parser(read_table(path, sheet, encoding=encoding), decimal)
    quotes = _not_too_many(typed_factors(parser, mapping))
    if model.tariff:
        # An incumbent given as expected claims is no annual rate.
        is_annual = model.response == "frequency" and mapping.incumbent_is == "rate"
        names = [TARIFF, mapping.incumbent or ""] if is_annual else [TARIFF]
        if not (found := [title for title in parser.frame.columns if folded(title) in map(folded, names)]):
            raise InputError(
                f"This model starts from the current tariff, so the file needs its annual rate, in a column "
                f"named {names[-1]}."
            )
        quotes[INCUMBENT] = prior_rates(parser.numbers(found[0]).to_frame(found[0]), found[0])
    return quotes


def quotes_in(workspace: Workspace, model: Model, portfolio: Portfolio) -> pd.DataFrame:
    align = aligning.alignment(workspace, model, portfolio)
    rows = portfolios.read(workspace, portfolio, [*align.columns, ROW]).set_index(ROW)
    return _not_too_many(align(rows))


def reference_pool(workspace: Workspace, model: Model, later: Portfolio) -> pd.DataFrame:
    """The learning data, and the rows of a later portfolio that are not already in it."""
    network, align = training.load(workspace, model, InContext).model, aligning.alignment(workspace, model, later)
    if absent := [
        name for name in (network.fit_.policy_col, network.fit_.time_col) if name and name not in align.names
    ]:
        raise InputError(
            f"To join the pool, {later.name} must be imported with a column that plays the part of {absent[0]}."
        )
    rows = align.read(workspace, later, [CLAIMS, EXPOSURE])[aligning.not_learned(workspace, model, later, align)]
    return pd.concat([network.pool_, rows], ignore_index=True)


def price_quotes(
    workspace: Workspace, model: Model, quotes: pd.DataFrame, later: Portfolio | None
) -> tuple[pd.DataFrame, Section]:
    """Logged with the hash of the pool that was used."""
    workspace.actor.require("preparer", "approver")
    predictor, action = training.load(workspace, model, Quoting), f"Priced {len(quotes):,} quotes with {model.name}"
    unseen, prices = predictor.unseen(quotes), predictor.quote(quotes)
    if later:
        in_context, pool = training.load(workspace, model, InContext).model, reference_pool(workspace, model, later)
        prices["with_later"] = in_context.predict(quotes, pool)
        action += f", pool {in_context.pool_hash(pool)} (with portfolio {later.id})"
    elif isinstance(predictor, InContext):
        action += f", pool {predictor.model.pool_hash()}"
    levels = []
    for name in unseen.columns[unseen.any()]:
        level = (
            quotes[name].astype("str").fillna("(missing)")
            if quotes[name].dtype.kind != "f"
            else np.where(quotes[name].isna(), "(missing)", "(out of range)")
        )
        grouped = prices.assign(level=level)[unseen[name]].groupby("level")
        levels.append(grouped.mean().assign(factor=name, quotes=grouped.size()).reset_index())
    by_level = pd.concat(levels).sort_values("quotes", ascending=False) if levels else pd.DataFrame()
    prices = prices.assign(
        row=quotes.index, unseen=[", ".join(unseen.columns[row]) if row.any() else "" for row in unseen.to_numpy()]
    )
    with workspace.changing() as change:
        change.log(action, model.id)
    return prices, new_risks.new_risks(model.modelled, prices, by_level)


def comparables(workspace: Workspace, model: Model, quote: pd.DataFrame, later: Portfolio | None) -> Section:
    network, pool = training.load(workspace, model, InContext).model, later and reference_pool(workspace, model, later)
    return new_risks.comparables(model.modelled, network.explain(quote, pool).iloc[0], network.comparables(quote, pool))


def _not_too_many(quotes: pd.DataFrame) -> pd.DataFrame:
    if len(quotes) > MOST_QUOTES:
        raise InputError(
            f"There are {len(quotes):,} quotes; the limit here is {MOST_QUOTES:,}. Price more through the Python API."
        )
    return quotes
