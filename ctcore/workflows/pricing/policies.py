"""Single policies: listing them and their claims, and explaining a price."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.models.history import checked_inputs
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT, EXPOSURE, INCUMBENT, ROW, YEARS_A_ROW
from ctcore.portfolio.money import money_heading
from ctcore.portfolio.spelling import folded
from ctcore.predictors.predictor import Composite, Credible, Quoting
from ctcore.pricing.changes import build_up_in
from ctcore.responses.parts import Part
from ctcore.responses.response import ITSELF
from ctcore.responses.units import Units
from ctcore.review.results import Results
from ctcore.review.sections import Section
from ctcore.review.topics.credibility.side_by_side import SAMPLED, Segment
from ctcore.review.topics.history.naming import names_on
from ctcore.review.topics.history.presenting import MOST_PRINTED, behind_a_price
from ctcore.review.topics.history.tables import HistoryTables
from ctcore.review.topics.quotes.presenting import by_peril, one_policy, to_premium
from ctcore.wording import day
from ctcore.workflows.data import aligning, history
from ctcore.workflows.modelling import assessing, plans
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def listing(workspace: Workspace, review: Review, scored: Scored, limit: int | None = None) -> pd.DataFrame:
    """List the policies in a view, with no column that is audit-only or not modelled."""
    portfolio = assessing.subjects(workspace, review)[2]
    summary = portfolio.summary
    response = scored.layout.response
    titles = {"exposure": response.words.exposure_heading, "claims": response.words.claims_heading}
    fit = "Tested fit's" if scored.tested and scored.sample != "all" else "Model"
    titles["price"] = f"{fit} {response.words.measure} ({response.words.unit_of_one})"
    words = response.words
    more = {
        "incurred": "Incurred, as reported",
        "charged": words.of_each("Premium", "for"),
        "proposed": words.of_each("Proposed", "for"),
    }
    titles |= {name: response.words.heading(more[name]) for name in scored.columns if name in more}
    titles |= {rival.id: f"{rival.title} ({words.unit_of_one})" for rival in scored.layout.rivals_in("in force")}
    titles["holdout"] = "In the holdout"
    if scored.layout.terms:
        titles |= {"lower": "95% from", "upper": "95% to"}
    if "prior_weight" in scored.layout.measures:
        titles["prior_weight"] = "P (weight on the prior)"
    scores = scored.rows(["row", *titles], limit).set_index("row").rename(columns=titles)
    columns = [summary.schema.policy, *(summary.schema.factors or summary.segments), summary.schema.time]
    rows = workspace.dataset(portfolio).take(scores.index, columns)
    rows = rows.join(scores, suffixes=(" (file)", ""))
    return rows.set_axis(summary.file_rows(rows.index.to_series())).reset_index(names="Row of the file")


def first_row(workspace: Workspace, review: Review) -> int:
    return int(assessing.scored_of(workspace, review).rows(["row"], 1)["row"].iloc[0])


def rows_of(workspace: Workspace, review: Review, policy: str) -> dict[int, str]:
    """Return a policy's rows in the file, earliest first, each described so that a reader can tell them apart."""
    portfolio = assessing.subjects(workspace, review)[2]
    schema = portfolio.summary.schema
    assert schema.policy
    table = workspace.dataset(portfolio).scan([schema.policy, ROW, schema.time, EXPOSURE])
    table = table[table[schema.policy].astype("str").str.lower() == policy.strip().lower()]
    if table.empty:
        raise InputError(f"The portfolio has no policy {policy}. It may have been excluded on import.")
    described, units = {}, Units.of(portfolio.summary)
    for row in table.sort_values(schema.time or ROW, kind="stable", na_position="first").to_dict("records"):
        when, dated = row.get(schema.time or ""), ""
        if not pd.isna(when):
            dated = f"{day(when)}, " if isinstance(when, date) else f"{schema.time} {when:.10g}, "
        described[int(row[ROW])] = (
            f"Row {row[ROW] // (YEARS_A_ROW if portfolio.summary.years_in_columns else 1):,}: "
            f"{dated}{row[EXPOSURE]:,.2f} {units.exposure.counted_in(units.sign)}"
        )
    return described


def number_of(workspace: Workspace, review: Review, row: int) -> str:
    """Return the policy number on a row, if there is one."""
    portfolio = assessing.subjects(workspace, review)[2]
    if not (column := portfolio.summary.schema.policy):
        return ""
    return next(iter(workspace.dataset(portfolio).scan([column], **{ROW: row})[column].dropna().astype("str")), "")


def find(workspace: Workspace, review: Review, row: int) -> pd.DataFrame:
    """Read one row's factors, as the model names them. It is indexed by its number in the file."""
    _, model, portfolio = assessing.subjects(workspace, review)
    align = aligning.alignment(workspace, model, portfolio)
    rows = workspace.dataset(portfolio).scan(align.columns, **{ROW: row})
    if rows.empty:
        raise InputError(f"The portfolio has no row {row}. It may have been excluded on import.")
    return align(rows).set_axis([row])


def typical(workspace: Workspace, model: Model) -> pd.DataFrame:
    """Return a made-up risk with the commonest level or the middle value of each factor, and no current price."""
    portfolio = workspace.get(Portfolio, model.portfolio)
    align = replace(aligning.alignment(workspace, model, portfolio), premium_inputs={}, history=None)
    rows = align(next(workspace.dataset(portfolio).partitions(align.columns)))
    values = {
        name: next(iter(rows[name].mode()), None)
        if name in align.levels
        else rows[name].astype(float).quantile(0.5, interpolation="lower")
        for name in [*model.training.factors, *([INCUMBENT] if plans.needed_rival(model) else [])]
    }
    values |= dict.fromkeys(plans.history_inputs(workspace, model), np.nan)
    if (channel := aligning.further_channel(model)) and (build_up := build_up_in(model.changes)):
        values[channel] = build_up.channel_names[0]
    if model.is_proposal and portfolio.summary.money.has_add_ons:
        values[ADD_ON_PREMIUM] = np.nan
    return pd.DataFrame([values | ({CURRENT: np.nan} if model.is_proposal else {})])


def contributions(workspace: Workspace, review: Review, scored: Scored, segment: Segment) -> "pd.Series":
    """Return each factor's mean Shapley value over a segment's exposure, from a sample of it."""
    _, model, portfolio = assessing.subjects(workspace, review)
    held = (
        scored.within("all", {segment[0]: [segment[1]]}).sampled(SAMPLED).rows(["row", "exposure"]).sort_values("row")
    )
    held = held.sample(min(len(held), SAMPLED), random_state=0)
    align = aligning.alignment(workspace, model, portfolio)
    rows = workspace.dataset(portfolio).take(held["row"], align.columns)
    plan = plans.load(workspace, model, Quoting).in_part(scored.layout.part)
    values = plan.shapley_values(align(rows))[1]
    return pd.Series(np.average(values, axis=0, weights=held["exposure"]), values.columns)


def explain(
    workspace: Workspace, model: Model, policy: pd.DataFrame, as_written: pd.DataFrame, part: str = ""
) -> Section:
    """Explain one policy's price, step by step. `policy` may be a what-if change to `as_written`."""
    plan = plans.load_prices(workspace, model).in_part(part)
    if rule := plan.quoting.history:
        checked_inputs(rule, policy)
    scores, before = plan.scores(policy)[ITSELF].iloc[0], float(plan.rates(as_written)[0])
    if not scores["price"]:
        return Section("Why this price", ["This policy has no such cover, so its price is nil."])
    waterfall = plan.waterfall(policy)
    if isinstance(plan.model, Credible) and not plans.needed_rival(model):
        waterfall = waterfall.from_prior(plan.model.prior)
    section = one_policy(plan.response.words, waterfall, policy, scores, before)
    if plan.parts:
        section.blocks.append(by_peril(model.modelled.words, plan.model_as(Composite).by_peril(policy)))
    if steps := plan.premium_steps(policy):
        section.blocks.extend(to_premium(plan.response.words, steps))
    return section


def history_behind(workspace: Workspace, review: Review, row: int) -> Section | None:
    """Show the earlier periods that move one row's price, if history moves any."""
    _, model, portfolio = assessing.subjects(workspace, review)
    if not plans.history_inputs(workspace, model):
        return None
    return behind_a_price(model.modelled.words, aligning.risk_context(workspace, model, portfolio), row)


def unprinted_risks(workspace: Workspace, review: Review, results: Results) -> pd.DataFrame | None:
    """Return the largest risks that no document lists, under their own names, for the screen."""
    tables = results.tables(HistoryTables)
    if (risks := tables.history_risks) is None:
        return None
    if (risks := risks.drop(risks.index[risks["name"] != ""][:MOST_PRINTED])).empty:
        return None
    _, model, portfolio = assessing.subjects(workspace, review)
    column = str(tables.summary["risk"])
    if model.recipe.history:
        column = history.column_in(column, aligning.trained_on(workspace, model), portfolio.summary.schema)
    return risks.assign(name=names_on(workspace.dataset(portfolio), column, risks["row"]))


def claims_on(workspace: Workspace, review: Review, rows: Iterable[int], part: str = "") -> pd.DataFrame:
    """List the claims on some rows of the reviewed portfolio, largest first. It must have their amounts."""
    _, model, portfolio = assessing.subjects(workspace, review)
    money, movements = portfolio.summary.money, workspace.dataset(portfolio).claims()
    sums = dict.fromkeys(["row", "reference", "peril", "lost"], "first") | {"count": "sum", "amount": "sum"}
    claims = movements[movements["row"].isin(rows)].groupby("claim").agg(sums).sort_values("amount", ascending=False)
    if model.basis and part and (k := Part.named(part).peril) is not None:
        members = set(map(folded, model.basis.perils[k].members))
        claims = claims[
            claims["peril"].isin([j for j, peril in enumerate(money.perils) if folded(peril.name) in members])
        ]
    columns = {
        "Row of the file": portfolio.summary.file_rows(claims["row"]),
        "Claim": claims["reference"],
        "Peril": [money.perils[k].name for k in claims["peril"]],
    }
    if money.has_loss_dates:
        columns["Loss date"] = claims["lost"].dt.strftime("%Y-%m-%d")
    columns |= {"Claims": claims["count"], money_heading("Incurred", money.currency): claims["amount"].round(2)}
    return pd.DataFrame(columns).reset_index(drop=True)
