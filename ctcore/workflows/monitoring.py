"""Scoring later portfolios with an approved model."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from ctcore.analysis import evidence
from ctcore.analysis.monitoring import by_period
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.mapping import ROW
from ctcore.portfolio.tidying import folded
from ctcore.predictors.predictor import Quoting
from ctcore.review import monitoring as advice
from ctcore.review.paper import Condition
from ctcore.review.sections import Section
from ctcore.workflows import aligning, assessing, portfolios, scoring
from ctcore.workspace import reviews
from ctcore.workspace.records import Monitoring, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


@dataclass(frozen=True)
class Finding:
    section: Section
    advice: advice.Advice
    breached: bool  # a condition of approval


def model_in_force(workspace: Workspace, book: str | None) -> Review:
    approved = reviews.in_force(workspace)
    if book in approved or (book is None and len(approved) == 1):
        return approved[book or next(iter(approved))]
    raise InputError(
        f"Say which book to monitor: {', '.join(approved)}."
        if approved
        else "No model has been approved yet, so none is in force."
    )


def in_force_for(workspace: Workspace, portfolio: Portfolio) -> list[Review]:
    """The reviews in force whose model has not met this portfolio, and whose columns it has."""
    columns, found = set(map(folded, portfolio.summary.mapping.columns)), []
    for review in reviews.in_force(workspace).values():
        _, model, reviewed = assessing.subjects(workspace, review)
        needed = model.training.factors or [reviewed.summary.mapping.incumbent or ""]
        if portfolio.id not in (reviewed.id, model.portfolio) and columns >= set(map(folded, needed)):
            found.append(review)
    return found


def later_portfolios(workspace: Workspace, review: Review) -> list[Portfolio]:
    """Newest first."""
    _, model, reviewed = assessing.subjects(workspace, review)
    return [p for p in reversed(workspace.records(Portfolio)) if p.id not in (reviewed.id, model.portfolio)]


def check(workspace: Workspace, review: Review, portfolio: Portfolio) -> None:
    _, model, reviewed = assessing.subjects(workspace, review)
    if portfolio.id in (reviewed.id, model.portfolio):
        raise InputError("That is the portfolio on which the model was reviewed. Choose a later one.")
    aligning.alignment(workspace, model, portfolio)


def monitor(
    workspace: Workspace, review: Review, portfolio: Portfolio, progress: Callable[[float], None] = lambda _: None
) -> None:
    workspace.actor.require("preparer")
    check(workspace, review, portfolio)
    model, baseline = assessing.subjects(workspace, review)[1], assessing.scored_of(workspace, review)
    bandings = [baseline.layout.bandings[j] for j in baseline.layout.in_role("factor")]
    with workspace.scratch() as folder:
        layout, _ = scoring.score(workspace, model, portfolio, folder / "scores", progress, bandings=bandings)
        layout = layout.model_copy(update={"rivals": []})
        columns = ["row", "policy", "claims", "exposure", "price", *(f"band_{j}" for j in range(len(bandings)))]
        if "prior_weight" in layout.measures:
            columns.append("prior_weight")
        if model.can(Quoting):
            columns.append("unseen")
        rows = Scored(folder / "scores", layout).rows(columns)
        periods = _periods(workspace, portfolio).loc[rows["row"]].set_axis(rows.index)
        (folder / "evidence").write_bytes(evidence.to_json(by_period(baseline.rows(columns), rows, periods, layout)))
        record = Monitoring(name=portfolio.name, review=review.id, portfolio=portfolio.id)
        with workspace.changing() as change:
            change.add(record, f"Monitored {review.name} on {portfolio.name}", {"evidence": folder / "evidence"})


def finding(workspace: Workspace, review: Review) -> Finding | None:
    """Every period so far. Where two portfolios cover one period, the later stands unless it is far smaller."""
    records = workspace.records(Monitoring, review=review.id)
    runs = [assessing.read_evidence(workspace.path(record, "evidence")) for record in records]
    if not runs:
        return None
    later = pd.concat(run["periods"].iloc[1:].assign(run=place) for place, run in enumerate(runs))
    # A few stray rows in the next extract must not replace a whole quarter.
    later = later[later["rows"] >= later.groupby("period")["rows"].transform("max") / 2]
    later = later.drop_duplicates("period", keep="last")
    if later["period"].str.fullmatch(r"\d+( Q\d)?").all():
        later = later.sort_values(
            "period", key=lambda periods: periods.str.zfill(12) if periods.str.isdigit().all() else periods
        )
    tables = {
        "periods": pd.concat([runs[0]["periods"].head(1), later], ignore_index=True),
        "stability": pd.concat(run["stability"].assign(run=place) for place, run in enumerate(runs)).merge(
            later[["period", "run"]]
        ),
    }
    layout, thresholds = assessing.subjects(workspace, review)[0].layout, review.opening.thresholds
    paper = review.at_version(review.approval.version).paper if review.approval else review.paper
    conditions = list(paper.of_kind(Condition).values())
    section = advice.monitoring(tables, layout, thresholds, conditions)
    extracts = []
    for place in sorted({*later["run"], len(runs) - 1}):
        portfolio = workspace.get(Portfolio, records[place].portfolio)
        scored = int(runs[place]["periods"]["rows"].iloc[1:].sum())
        extracts.append(advice.Extract(portfolio.name, portfolio.summary, scored))
    section = advice.with_extracts(section, extracts, thresholds)
    breached = any(verdict.status == "red" and verdict.id == advice.CONDITION[0] for verdict in section.verdicts)
    return Finding(section, advice.deciding(advice.advised(tables, layout, thresholds))["advice"], breached)


def _periods(workspace: Workspace, portfolio: Portfolio) -> "pd.Series":
    """Quarters of a date column, the values of a column such as years, or else the whole portfolio as one period."""
    column = portfolio.summary.mapping.time
    rows = portfolios.read(workspace, portfolio, [ROW, column]).set_index(ROW)
    if column and rows[column].dtype.kind == "M":
        return (
            rows[column].dt.to_period("Q").astype("category").cat.rename_categories(lambda q: f"{q.year} Q{q.quarter}")
        )
    if column and rows[column].nunique() <= 40:
        return rows[column].astype("category").cat.rename_categories(lambda value: f"{float(value):.10g}")
    return pd.Series(portfolio.name, rows.index, dtype="category")
