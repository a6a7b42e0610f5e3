"""Scoring later portfolios with an approved model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.analysis import evidence
from ctcore.analysis.banding import NEW
from ctcore.analysis.layout import Layout
from ctcore.analysis.monitoring import SEGMENT, by_period
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.periods import days
from ctcore.portfolio.spelling import folded
from ctcore.predictors.predictor import Quoting
from ctcore.review import conditions, monitored_periods
from ctcore.review import monitoring as advice
from ctcore.review.conditions import Breach
from ctcore.review.paper import Condition, View
from ctcore.review.sections import Section
from ctcore.wording import day
from ctcore.workflows.data import aligning
from ctcore.workflows.data.outcomes import as_known
from ctcore.workflows.governance import writing
from ctcore.workflows.modelling import assessing, bases, plans, scoring
from ctcore.workspace import reviews
from ctcore.workspace.records import BreachAnswered, Model, Monitoring, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


@dataclass(frozen=True)
class Finding:
    section: Section
    advice: advice.Advice
    breaches: list[Breach]  # of the conditions of approval
    segments: dict[str, View]  # those that are mispriced, by name

    @property
    def unanswered(self) -> list[Breach]:
        return [breach for breach in self.breaches if not breach.answer]

    @property
    def breached(self) -> bool:
        """On the figures that now stand."""
        return any(breach.stands for breach in self.unanswered)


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
    found = []
    for review in reviews.in_force(workspace).values():
        _, model, reviewed = assessing.subjects(workspace, review)
        if portfolio.id not in (reviewed.id, model.portfolio) and _has_its_columns(portfolio, model, reviewed):
            found.append(review)
    return found


def later_portfolios(workspace: Workspace, review: Review) -> list[Portfolio]:
    """The likeliest first: those with the model's columns, that are no other book's, and then the newest."""
    _, model, reviewed = assessing.subjects(workspace, review)
    others = [other for other in reviews.every(workspace) if other.opening.book != review.opening.book]
    elsewhere = {assessing.subjects(workspace, other)[2].id for other in others}
    found = [p for p in reversed(workspace.records(Portfolio)) if p.id not in (reviewed.id, model.portfolio)]
    return sorted(found, key=lambda p: (not _has_its_columns(p, model, reviewed), p.id in elsewhere))


def _has_its_columns(portfolio: Portfolio, model: Model, reviewed: Portfolio) -> bool:
    needed = model.training.factors or [reviewed.summary.schema.incumbent or ""]
    return set(map(folded, portfolio.summary.schema.columns)) >= set(map(folded, needed))


def check(workspace: Workspace, review: Review, portfolio: Portfolio) -> None:
    _, model, reviewed = assessing.subjects(workspace, review)
    if portfolio.id in (reviewed.id, model.portfolio):
        raise InputError("That is the portfolio on which the model was reviewed. Choose a later one.")
    aligning.check(workspace, model, portfolio)
    if (times := _times(workspace, review, portfolio)) and times[1].max() <= times[0].max():
        ends = [day(end) if isinstance(end, pd.Timestamp) else f"{end:g}" for end in (time.max() for time in times)]
        raise InputError(f"{portfolio.name} is not later: it runs to {ends[1]}, and the data reviewed to {ends[0]}.")


def monitor(
    workspace: Workspace, review: Review, portfolio: Portfolio, progress: Callable[[float], None] = lambda _: None
) -> None:
    workspace.actor.require("preparer")
    check(workspace, review, portfolio)
    model, baseline = assessing.subjects(workspace, review)[1], assessing.scored_of(workspace, review)
    bandings = [baseline.layout.bandings[j] for j in baseline.layout.in_role("factor")]
    with workspace.scratch() as folder:
        basis = bases.for_monitoring(workspace, model, portfolio)
        whole, _, outcomes = scoring.score(
            workspace, model, portfolio, basis, folder / "scores", progress, bandings=bandings
        )
        known = as_known(
            workspace.dataset(portfolio), whole.response, outcomes, aligning.alignment(workspace, model, portfolio)
        )
        times, periods = _times(workspace, review, portfolio), _periods(workspace, portfolio)
        tables: evidence.Evidence = {}
        for part in ("", *whole.parts):
            layout = whole.of_part(part).model_copy(update={"rivals": []})
            columns = ["row", "policy", "claims", "exposure", "price", *(f"band_{j}" for j in range(len(bandings)))]
            if "prior_weight" in layout.measures:
                columns.append("prior_weight")
            if plans.can(model, Quoting):
                columns.append("unseen")
            scored = Scored(scoring.part_path(folder / "scores", part), layout)
            rows = scored.rows([*columns, *(f"value_{j}" for j in layout.numbers)])
            rows = _beyond_as_new(workspace, review, rows, layout)
            if times:
                rows = rows[times[1].loc[rows["row"]].to_numpy() > times[0].max()]
            before = assessing.scored_of(workspace, review, part).rows(columns)
            if not part or (len(rows) and before["claims"].any()):
                rows = rows.drop(columns="claims").join(known[part], on="row").join(periods, on="row")
                tables |= evidence.of_part(part, by_period(before, rows, layout))
        (folder / "evidence").write_bytes(evidence.to_json(tables))
        record = Monitoring(name=portfolio.name, review=review.id, portfolio=portfolio.id)
        with workspace.changing() as change:
            change.add(record, f"Monitored {review.name} on {portfolio.name}", {"evidence": folder / "evidence"})


def finding(workspace: Workspace, review: Review, part: str = "") -> Finding | None:
    """Every period so far. The conditions of approval are on the whole, and not on a `part`."""
    found = [
        (record, evidence.in_part(part, assessing.read_evidence(workspace.path(record, "evidence"))))
        for record in workspace.records(Monitoring, review=review.id)
    ]
    records, runs = [record for record, run in found if run], [run for _, run in found if run]
    if not runs:
        return None
    tables = {
        name: pd.concat(
            (run[name].assign(run=place) for place, run in enumerate(runs) if name in run), ignore_index=True
        )
        for name in {name for run in runs for name in run}
    }
    periods = tables["periods"].assign(source=[records[run].name for run in tables["periods"]["run"]])
    later = periods[periods.groupby("run").cumcount() > 0]  # each run starts with the approval
    tables["periods"] = pd.concat([periods.head(1).assign(source="The review's holdout"), later], ignore_index=True)

    layout, thresholds = assessing.subjects(workspace, review)[0].layout.of_part(part), review.opening.thresholds
    tables = monitored_periods.put_together(tables, layout.family)
    paper = review.at_version(review.approval.version).paper if review.approval else review.paper
    advised, agreed = advice.advised(tables, layout, thresholds), {} if part else paper.of_kind(Condition)
    answers = {
        event.breach: f"Answered by {event.author} on {day(event.logged_at)}: {event.text}"
        for event in review.events
        if isinstance(event, BreachAnswered)
    }
    breaches, standing = conditions.breaches(agreed, advised, answers), advised[advised["stands"]]
    overall = advice.overall(tables, standing, layout, thresholds)
    section = advice.monitoring(
        tables, advised, layout, thresholds, [overall[1], *conditions.retest(agreed, advised, breaches)]
    )
    extracts = []
    for place in sorted({*standing["runs"].explode(), len(runs) - 1}):
        summary = workspace.get(Portfolio, records[place].portfolio).summary
        extracts.append(advice.Extract(records[place].name, summary, int(later["rows"][later["run"] == place].sum())))
    flagged = advice.mispriced(tables, layout)
    kept = set(zip(standing["run"], standing["period"], strict=True))
    segments = {
        row["segment"]: View(
            filters=[(int(row[j]), [int(row[band])]) for j, band in (SEGMENT[:2], SEGMENT[2:]) if row[j] >= 0],
            sample="all",
        )
        for row in flagged.to_dict("records")
        if (row["run"], row["period"]) in kept and NEW not in row["segment"]  # the review has no such rows
    }
    section = advice.with_extracts(section, extracts, thresholds)
    return Finding(section, overall[0], breaches, segments)


def unanswered(workspace: Workspace, review: Review) -> list[Breach]:
    """Of a review that was ever approved with conditions, whether or not it is still in force."""
    agreed = any(signature.outcome == "approved with conditions" for signature in review.signatures)
    return found.unanswered if agreed and (found := finding(workspace, review)) else []


def answer(workspace: Workspace, review_id: str, breach: str, text: str) -> None:
    """Say what was done about a breach. That is no change to what was signed."""
    if not text.strip():
        raise InputError("Say what has been decided or done about the breach.")
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        found = finding(workspace, review)
        if not found or breach not in (other.key for other in found.unanswered):
            raise InputError("That breach is no longer waiting for an answer.")
        writing.append(change, review, "Answered a breach", BreachAnswered(breach=breach, text=text.strip()))


def _times(workspace: Workspace, review: Review, portfolio: Portfolio) -> tuple["pd.Series", "pd.Series"] | None:
    """Of the reviewed rows and of the portfolio's, if both have them. Dates set beside years are taken as years."""
    reviewed = assessing.subjects(workspace, review)[2]
    ours, theirs = reviewed.summary.schema.time, portfolio.summary.schema.time
    if not (ours and theirs):
        return None
    earlier = workspace.dataset(reviewed).column(ours)
    later = workspace.dataset(portfolio).scan([ROW, theirs]).set_index(ROW)[theirs]
    if (earlier.dtype.kind == "M") == (later.dtype.kind == "M"):
        return earlier, later
    earlier, later = (time.dt.year if time.dtype.kind == "M" else time for time in (earlier, later))
    return (earlier, later) if all(time.between(1900, 2100).all() for time in (earlier, later)) else None


def _beyond_as_new(workspace: Workspace, review: Review, rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A number outside the reviewed range, such as -1 for unknown, would otherwise hide in an end band."""
    _, model, reviewed = assessing.subjects(workspace, review)
    names = aligning.alignment(workspace, model, reviewed).names
    for j in layout.numbers:
        banding = layout.bandings[j]
        known = workspace.dataset(reviewed).column(names[banding.name]).astype("float32")
        beyond = (rows[f"value_{j}"] < known.min()) | (rows[f"value_{j}"] > known.max())
        rows.loc[beyond, f"band_{j}"] = len(banding.labels) - 1
    return rows


def _periods(workspace: Workspace, portfolio: Portfolio) -> pd.DataFrame:
    """Each row's `period`: a quarter, a value of a column such as years, or else the whole portfolio.

    Its `month` and `time` tell whether two extracts of one period overlap.
    """
    column = portfolio.summary.schema.time
    rows = workspace.dataset(portfolio).scan([ROW, column]).set_index(ROW)
    found = pd.DataFrame(
        {"period": pd.Series(portfolio.name, rows.index, dtype="category"), "month": 0, "time": np.nan}
    )
    if column and rows[column].dtype.kind == "M":
        quarters = rows[column].dt.to_period("Q").astype("category")
        period = quarters.cat.rename_categories(lambda quarter: f"{quarter.year} Q{quarter.quarter}")
        return found.assign(period=period, month=rows[column].dt.month, time=days(rows[column]))
    if column and rows[column].nunique() <= 40:
        period = rows[column].astype("category").cat.rename_categories(lambda value: f"{float(value):.10g}")
        return found.assign(period=period)
    return found
