"""Scoring later portfolios with an approved model."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis import evidence
from ctcore.analysis.monitoring import by_period
from ctcore.analysis.scored import Layout, Scored
from ctcore.errors import InputError
from ctcore.portfolio.tidying import folded
from ctcore.review import monitoring as advice
from ctcore.review.paper import Condition
from ctcore.review.sections import Section
from ctcore.workflows import assessing, portfolios, scoring
from ctcore.workspace import reviews
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Record, Workspace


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


def in_force_for(workspace: Workspace, portfolio: Record) -> list[Review]:
    """The reviews in force whose model has not met this portfolio, and whose columns it has."""
    columns, found = set(map(folded, portfolios.summary(portfolio).mapping.columns)), []
    for review in reviews.in_force(workspace).values():
        _, model, reviewed = assessing.subjects(workspace, review)
        needed = model["facts"]["factors"] or [portfolios.summary(reviewed).mapping.incumbent]
        if portfolio.id not in (reviewed.id, model["portfolio"]) and columns >= set(map(folded, needed)):
            found.append(review)
    return found


def monitor(workspace: Workspace, review: Review, portfolio: Record) -> None:
    workspace.actor.require("preparer")
    _, model, reviewed = assessing.subjects(workspace, review)
    if portfolio.id in (reviewed.id, model["portfolio"]):
        raise InputError("That is the portfolio on which the model was reviewed. Choose a later one.")
    baseline = assessing.scored_of(workspace, review)
    bandings = [banding for banding in baseline.layout.bandings if banding.role == "factor"]
    with workspace.scratch() as folder:
        layout, _ = scoring.score(workspace, model, portfolio, folder / "scores", lambda _: None, bandings=bandings)
        layout = layout.model_copy(update={"rivals": []})
        columns = ["holdout", "policy", "claims", "exposure", "price", *(f"band_{j}" for j in range(len(bandings)))]
        columns += ["prior_weight", "unseen"] * (layout.prior is not None)
        rows = Scored(folder / "scores", layout, "all").rows(columns)
        tables = by_period(
            baseline.rows(columns), rows[rows["holdout"]], _periods(workspace, portfolio)[rows["holdout"]], layout
        )
        (folder / "evidence").write_bytes(evidence.to_json(tables))
        with workspace.changing() as change:
            body = {"name": portfolio.name, "review": review.id, "portfolio": portfolio.id}
            change.add(
                "monitoring", body, f"Monitored {review.name} on {portfolio.name}", {"evidence": folder / "evidence"}
            )


def finding(workspace: Workspace, review: Review) -> Finding | None:
    """Every period so far. Where two portfolios cover one period, the later stands unless it is far smaller."""
    runs = [
        assessing.read_evidence(workspace.checked_path(r, "evidence"))
        for r in workspace.records("monitoring", review=review.id)
    ]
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
    layout = Layout.model_validate(workspace.get("assessment", review.record["assessment"])["layout"])
    paper = review.signed_papers[review.approval.version] if review.approval else review.paper
    conditions = list(paper.of_kind(Condition).values())
    section = advice.monitoring(tables, layout, review.thresholds, conditions)
    breached = any(verdict.status == "red" and verdict.check == advice.CONDITION for verdict in section.verdicts)
    return Finding(section, advice.deciding(advice.advised(tables, layout, review.thresholds))["advice"], breached)


def _periods(workspace: Workspace, portfolio: Record) -> "pd.Series":
    """Quarters of a date column, the values of a column such as years, or else the whole portfolio as one period."""
    summary = portfolios.summary(portfolio)
    if summary.mapping.time:
        time = portfolios.read(workspace, portfolio, [summary.mapping.time]).iloc[:, 0]
        if time.dtype.kind == "M":
            return time.dt.to_period("Q").astype("category").cat.rename_categories(lambda q: f"{q.year} Q{q.quarter}")
        if time.nunique() <= 40:
            return time.astype("category").cat.rename_categories(lambda value: f"{float(value):.10g}")
    return pd.Series(portfolio.name, range(summary.reconciliation.used.rows), dtype="category")
