"""Single policies: listing them and their claims, and explaining a price."""

from collections.abc import Iterable
from datetime import date
from typing import cast

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.columns import EXPOSURE, INCUMBENT, ROW
from ctcore.portfolio.money import symbol
from ctcore.portfolio.spelling import folded
from ctcore.predictors.predictor import Composite, Credible, Quoting
from ctcore.predictors.proposal import Proposal
from ctcore.responses.parts import Part
from ctcore.responses.registry import RESPONSES
from ctcore.review.one_policy import by_peril, one_policy, to_premium
from ctcore.review.sections import Section
from ctcore.review.side_by_side import SAMPLED, Segment
from ctcore.tariff.premium import CURRENT
from ctcore.wording import day
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.modelling import assessing, training
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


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


def rows_of(workspace: Workspace, review: Review, policy: str) -> dict[int, str]:
    """A policy's rows in the file, each described so that a reader can tell them apart."""
    portfolio = assessing.subjects(workspace, review)[2]
    mapping = portfolio.summary.mapping
    assert mapping.policy
    table = portfolios.read(workspace, portfolio, [mapping.policy, ROW, mapping.time, EXPOSURE])
    table = table[table[mapping.policy].astype("str").str.lower() == policy.strip().lower()]
    if table.empty:
        raise InputError(f"The portfolio has no policy {policy}. It may have been excluded on import.")
    described = {}
    for row in table.to_dict("records"):
        when = row.get(mapping.time or "")
        dated = "" if pd.isna(when) else f"{day(when) if isinstance(when, date) else when}, "
        described[int(row[ROW])] = f"Row {row[ROW]:,}: {dated}{row[EXPOSURE]:.2f} policy-years"
    return described


def number_of(workspace: Workspace, review: Review, row: int) -> str:
    """The policy number on a row, if there is one."""
    portfolio = assessing.subjects(workspace, review)[2]
    if not (column := portfolio.summary.mapping.policy):
        return ""
    return next(iter(portfolios.read(workspace, portfolio, [column], **{ROW: row})[column].dropna().astype("str")), "")


def find(workspace: Workspace, review: Review, row: int) -> pd.DataFrame:
    """One row's factors, as the model names them. It is indexed by its number in the file."""
    _, model, portfolio = assessing.subjects(workspace, review)
    align = aligning.alignment(workspace, model, portfolio)
    found = portfolios.read(workspace, portfolio, align.columns, **{ROW: row})
    if found.empty:
        raise InputError(f"The portfolio has no row {row}. It may have been excluded on import.")
    return align(found).set_axis([row])


def typical(workspace: Workspace, model: Model) -> pd.DataFrame:
    """A made-up risk with the commonest level or the middle value of each factor, and no current price."""
    portfolio = workspace.get(Portfolio, model.portfolio)
    align = aligning.alignment(workspace, model, portfolio)
    rows = align(next(portfolios.partitions(workspace, portfolio, align.columns)))
    values = {
        name: next(iter(rows[name].mode()), None)
        if name in align.levels
        else rows[name].astype(float).quantile(0.5, interpolation="lower")
        for name in [*model.training.factors, *([INCUMBENT] if model.tariff else [])]
    }
    return pd.DataFrame([values | ({CURRENT: np.nan} if model.parent else {})])


def contributions(workspace: Workspace, review: Review, scored: Scored, segment: Segment) -> "pd.Series":
    """Each factor's mean Shapley value over a segment's exposure, from a sample of it."""
    _, model, portfolio = assessing.subjects(workspace, review)
    held = scored.within("all", {segment[0]: [segment[1]]}).rows(["row", "exposure"]).sort_values("row")
    held = held.sample(min(len(held), SAMPLED), random_state=0)
    align = aligning.alignment(workspace, model, portfolio)
    rows = pd.read_parquet(
        workspace.path(portfolio, "data"),
        columns=list(dict.fromkeys([*align.columns, ROW])),
        filters=[(ROW, "in", list(held["row"]))],
    )
    predictor = training.load(workspace, model, Quoting, scored.layout.part)
    values = predictor.shapley_values(align(rows.set_index(ROW).loc[held["row"]]))[1]
    return pd.Series(np.average(values, axis=0, weights=held["exposure"]), values.columns)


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
    waterfall = predictor.waterfall(policy)
    if model.can(Credible) and not model.tariff:
        waterfall = waterfall.from_prior(cast(Credible, predictor).prior)
    section = one_policy(response, waterfall, policy, scores, before)
    if isinstance(predictor, Composite):
        section.blocks.append(by_peril(model.modelled, predictor.by_peril(policy)))
    if isinstance(predictor, Proposal) and (steps := predictor.premium_steps(policy)):
        section.blocks.append(to_premium(response, steps))
    return section


def claims_on(workspace: Workspace, review: Review, rows: Iterable[int], part: str = "") -> pd.DataFrame:
    """The claims on some rows of the reviewed portfolio, largest first. It must have their amounts."""
    _, model, portfolio = assessing.subjects(workspace, review)
    money, movements = portfolio.summary.money, portfolios.movements(workspace, portfolio)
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
