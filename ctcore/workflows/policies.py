"""Single policies: listing them, explaining a price, and pricing quotes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ctcore
from ctcore.analysis import evidence, impact
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.building import typed_factors
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE, ROW
from ctcore.portfolio.parsing import Decimal, Parser
from ctcore.portfolio.reading import read_table
from ctcore.review import drivers, new_risks
from ctcore.review.sections import Section
from ctcore.workflows import assessing, portfolios, scoring, training
from ctcore.workspace import reviews
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Record, Workspace

MOST_QUOTES = 200_000


def listing(workspace: Workspace, review: Review, scored: Scored, limit: int | None = None) -> pd.DataFrame:
    """The policies in a view, without their audit-only columns."""
    portfolio = assessing.subjects(workspace, review)[2]
    summary = portfolios.summary(portfolio)
    titles = {"exposure": "Policy-years", "claims": "Claims", "price": "Model frequency"}
    titles |= {"prior_weight": "P (weight on the prior)"} if scored.layout.prior is not None else {}
    scores = scored.rows(["row", *titles], limit).set_index("row").rename(columns=titles)
    columns = list(dict.fromkeys(filter(None, [ROW, summary.mapping.policy, *summary.segments])))
    within = [(ROW, "<=", int(scores.index.max()) if len(scores) else 0)]
    rows = (
        pd.read_parquet(workspace.path(portfolio, "data"), columns=columns, filters=within)
        .set_index(ROW)
        .loc[scores.index]
    )
    return rows.join(scores, suffixes=(" (file)", "")).reset_index(names="Row of the file")


def reviews_of_same_portfolio(workspace: Workspace, review: Review) -> dict[str, Review]:
    alike = {
        record.id for record in workspace.records("assessment", portfolio=assessing.subjects(workspace, review)[2].id)
    }
    return {
        other.id: other
        for other in reviews.every(workspace)
        if other.record["assessment"] in alike - {review.record["assessment"]}
    }


def impact_against(workspace: Workspace, review: Review, other: Review | str) -> evidence.Evidence:
    """Against one of the review's rivals, or another review's model on the same portfolio."""
    scored = assessing.scored_of(workspace, review)
    rows = evidence.holdout_rows(scored)
    if isinstance(other, str):
        return impact.dislocation(rows, rows[other], scored.layout)
    prices = assessing.scored_of(workspace, other).within("all").rows(["row", "price"]).set_index("row")["price"]
    return impact.dislocation(rows, rows["row"].map(prices), scored.layout)


def find(workspace: Workspace, review: Review, row: int | None = None, policy: str = "") -> pd.DataFrame:
    """One row's factors, as the model names them, by its number in the file or as a policy's first."""
    _, model, portfolio = assessing.subjects(workspace, review)
    align, column = scoring.alignment(workspace, model, portfolio), portfolios.summary(portfolio).mapping.policy
    if policy and column:
        ids = portfolios.read(workspace, portfolio, [column, ROW])
        row = next(iter(ids.loc[ids[column].astype("str").str.lower() == policy.strip().lower(), ROW]), 0)
    found = portfolios.read(workspace, portfolio, list(align.names.values()), **{ROW: row})
    if found.empty:
        raise InputError(
            f"The portfolio has no {f'policy {policy}' if policy else f'row {row}'}. It may have been excluded on "
            "import."
        )
    return align(found)


def explain(workspace: Workspace, model: Record, policy: pd.DataFrame, as_written: pd.DataFrame) -> Section:
    """`policy` may be a what-if change to `as_written`."""
    from ctcore.models.shapley import shapley_values

    network = training.load(workspace, model)
    base, explained = training.base_of(network), network.explain(policy).iloc[0]
    start, effects = shapley_values(base, policy)
    gated = base.architecture == "buhlmann"
    credibility = base.factor_credibility(policy).iloc[0]
    steps: list[list[Any]] = [] if gated else [["An average risk", "", start - base.prior_, "", ""]]
    for name, effect in effects.iloc[0].sort_values(key=abs, ascending=False).items():
        value = policy[name].iloc[0]
        shown = "(missing)" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else str(value)
        steps.append([name, shown, effect, credibility[name] if gated else "", explained[f"attention_{name}"]])
    if network is not base:
        steps.append(["Comparable risks", "", explained["individual"] - explained["base"], "", ""])
    table = pd.DataFrame(steps, columns=["name", "value", "effect", "z", "attention"])
    return drivers.one_policy(table, base.prior_, explained["prior_weight"], float(network.predict(as_written)[0]))


def read_quotes(
    workspace: Workspace, model: Record, path: Path, decimal: Decimal | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """A file needs only the model's factors."""
    mapping = portfolios.summary(workspace.get("portfolio", model["portfolio"])).mapping
    return _not_too_many(typed_factors(Parser(read_table(path, sheet), decimal), mapping))


def quotes_in(workspace: Workspace, model: Record, portfolio: Record) -> pd.DataFrame:
    align = scoring.alignment(workspace, model, portfolio)
    rows = portfolios.read(workspace, portfolio, [*align.names.values(), ROW]).set_index(ROW)
    return _not_too_many(align(rows))


def reference_pool(workspace: Workspace, model: Record, later: Record) -> pd.DataFrame:
    """The learning data, and the rows of a later portfolio that are not already in it."""
    network, align = _in_context(workspace, model), scoring.alignment(workspace, model, later)
    if absent := [
        name for name in (network.fit_.policy_col, network.fit_.time_col) if name and name not in align.names
    ]:
        raise InputError(
            f"To join the pool, {later.name} must be imported with a column that plays the part of {absent[0]}."
        )
    rows = portfolios.read(workspace, later, [*align.names.values(), CLAIMS, EXPOSURE])
    rows = align(rows).join(rows[[CLAIMS, EXPOSURE]])[scoring.not_learned(workspace, model, later, align)]
    return pd.concat([network.pool_, rows], ignore_index=True)


def price_quotes(
    workspace: Workspace, model: Record, quotes: pd.DataFrame, later: Record | None
) -> tuple[pd.DataFrame, Section]:
    """Logged with the hash of the pool that was used."""
    workspace.actor.require("preparer", "approver")
    network = training.load(workspace, model)
    base, action = training.base_of(network), f"Priced {len(quotes):,} quotes with {model.name}"
    unseen = base.unseen(quotes)
    prices = base.explain(quotes)[["prior", "individual", "prior_weight"]].rename(columns={"individual": "base"})
    if later or network is not base:
        in_context, pool = _in_context(workspace, model), later and reference_pool(workspace, model, later)
        prices["in_context"] = in_context.predict(quotes)
        if later:
            prices["with_later"] = in_context.predict(quotes, pool)
        action += f", pool {in_context.pool_hash(pool)}" + (f" (with portfolio {later.id})" if later else "")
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
    return prices, new_risks.new_risks(prices, by_level)


def comparables(workspace: Workspace, model: Record, quote: pd.DataFrame, later: Record | None) -> Section:
    network, pool = _in_context(workspace, model), later and reference_pool(workspace, model, later)
    return new_risks.comparables(network.explain(quote, pool).iloc[0], network.comparables(quote, pool))


def _in_context(workspace: Workspace, model: Record) -> "ctcore.ICLCredibilityTransformer":
    network = training.load(workspace, model)
    if not isinstance(network, ctcore.ICLCredibilityTransformer):
        raise InputError("Only a model trained with in-context learning can use a reference pool.")
    return network


def _not_too_many(quotes: pd.DataFrame) -> pd.DataFrame:
    if len(quotes) > MOST_QUOTES:
        raise InputError(
            f"There are {len(quotes):,} quotes; the limit here is {MOST_QUOTES:,}. Price more through the Python API."
        )
    return quotes
