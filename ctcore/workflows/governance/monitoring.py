"""Scores later portfolios with an approved model, and says whether the decision has held."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ctcore.analysis import evidence
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.analysis.segments import sides_of
from ctcore.errors import InputError
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.periods import days
from ctcore.portfolio.spelling import folded
from ctcore.predictors.predictor import Quoting
from ctcore.responses.restated_claims import RestatedClaims
from ctcore.review.paper import Condition, View
from ctcore.review.sections import Section
from ctcore.review.topics.monitoring import combining, conditions, judging, perils, presenting
from ctcore.review.topics.monitoring.conditions import Breach
from ctcore.review.topics.monitoring.measuring import by_period
from ctcore.review.topics.monitoring.tables import CombinedRuns, MonitoringTables
from ctcore.wording import day
from ctcore.workflows.data import aligning
from ctcore.workflows.data.outcomes import as_known
from ctcore.workflows.governance import writing
from ctcore.workflows.modelling import assessing, bases, plans, scoring
from ctcore.workspace import reviews
from ctcore.workspace.records import BreachAnswered, Model, Monitoring, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

MOST_COMPARED = 2_500_000  # rows of the review, against which later ones are set


@dataclass(frozen=True)
class MonitoringReport:
    """What all the monitoring of one review comes to."""

    section: Section
    advice: judging.Advice
    breaches: list[Breach]  # of the conditions of approval
    segments: dict[str, View]  # those that are mispriced, by name

    @property
    def unanswered(self) -> list[Breach]:
        return [breach for breach in self.breaches if not breach.answer]

    @property
    def breached(self) -> bool:
        """Say whether an unanswered breach is in the figures that now stand."""
        return any(breach.stands for breach in self.unanswered)


def model_in_force(workspace: Workspace, book: str | None) -> Review:
    """Return the review in force for a book, which need not be named if there is only one."""
    approved = reviews.in_force(workspace)
    if book in approved or (book is None and len(approved) == 1):
        return approved[book or next(iter(approved))]
    raise InputError(
        f"Say which book to monitor: {', '.join(approved)}."
        if approved
        else "No model has been approved yet, so none is in force."
    )


def in_force_for(workspace: Workspace, portfolio: Portfolio) -> list[Review]:
    """Return the reviews in force that could be monitored on a portfolio."""
    return [
        review
        for review in reviews.in_force(workspace).values()
        if any(later.id == portfolio.id for later in later_portfolios(workspace, review))
    ]


def later_portfolios(workspace: Workspace, review: Review) -> list[Portfolio]:
    """List the portfolios that have a review's columns and are new to its model.

    The newest come first, but any that was reviewed as another book comes last.
    """
    _, model, reviewed = assessing.subjects(workspace, review)
    others = [other for other in reviews.every(workspace) if other.opening.book != review.opening.book]
    of_other_books = {assessing.subjects(workspace, other)[2].id for other in others}
    needed = set(map(folded, columns_needed(model, reviewed)))
    later = [
        portfolio
        for portfolio in reversed(workspace.records(Portfolio))
        if portfolio.summary.unit.is_offer == reviewed.summary.unit.is_offer
        and needed <= set(map(folded, portfolio.summary.schema.columns))
        and not _was_reviewed(workspace, review, portfolio)
    ]
    return sorted(later, key=lambda portfolio: portfolio.id in of_other_books)


def columns_needed(model: Model, reviewed: Portfolio) -> list[str]:
    """Name the columns that a model prices from: its factors, or else the predictions that were reviewed."""
    return model.training.factors or list(filter(None, [reviewed.summary.schema.incumbent]))


def _was_reviewed(workspace: Workspace, review: Review, portfolio: Portfolio) -> bool:
    """Say whether a portfolio is the one that was reviewed or learned from, however either has been re-rated."""
    _, model, reviewed = assessing.subjects(workspace, review)
    met = reviewed, workspace.get(Portfolio, model.portfolio)
    return (portfolio.rerated_from or portfolio.id) in {each.rerated_from or each.id for each in met}


def check(workspace: Workspace, review: Review, portfolio: Portfolio) -> None:
    """Refuse a portfolio that the model cannot be monitored on."""
    if _was_reviewed(workspace, review, portfolio):
        raise InputError("That is the portfolio on which the model was reviewed. Choose a later one.")
    aligning.check(workspace, assessing.subjects(workspace, review)[1], portfolio)
    if (times := _times(workspace, review, portfolio)) and times[1].max() <= times[0].max():
        ends = [day(end) if isinstance(end, pd.Timestamp) else f"{end:.10g}" for end in (time.max() for time in times)]
        raise InputError(f"{portfolio.name} is not later: it runs to {ends[1]}, and the data reviewed to {ends[0]}.")


def monitor(
    workspace: Workspace, review: Review, portfolio: Portfolio, progress: Callable[[float], None] = lambda _: None
) -> None:
    """Score a later portfolio, and store its result tables for the whole and for each part."""
    workspace.actor.require("preparer")
    check(workspace, review, portfolio)
    _, model, first = assessing.subjects(workspace, review)
    baseline, summary = assessing.scored_of(workspace, review).layout, first.summary
    bandings = [baseline.bandings[j] for j in baseline.in_role("factor")]
    # The latest rows of a book, if they are many alike, are nearest to the mix that the rates were meant for.
    is_holdout_the_mix = summary.schema.holdout.by == "time" and summary.unit.is_time and not summary.rows_are_cells
    with workspace.scratch() as folder:
        basis = bases.for_monitoring(workspace, model, portfolio)
        whole, _, outcomes = scoring.score(
            workspace, model, portfolio, basis, folder / "scores", progress, bandings=bandings
        )
        known = as_known(
            workspace.dataset(portfolio), whole.response, outcomes, aligning.alignment(workspace, model, portfolio)
        )
        times, periods = _times(workspace, review, portfolio), _periods(workspace, portfolio)
        tables: evidence.StoredTables = {}
        for part in ("", *whole.parts):
            layout = whole.of_part(part).model_copy(update={"rivals": []})
            columns = _columns_compared(model, layout, len(bandings))
            reviewed = assessing.scored_of(workspace, review, part)
            in_force = reviewed.layout.in_force
            if in_force and in_force.id in whole.rivals:
                columns.append(f"{in_force.id} AS in_force")
            scored = Scored(scoring.source_of(folder.joinpath, whole, scoring.role_of(part)), layout)
            costs = [name for name in scored.columns if name.startswith("cost_")]
            rows = scored.rows([*columns, *costs, *(f"value_{j}" for j in layout.numbers)])
            rows = _beyond_as_new(workspace, review, rows, layout)
            if times:
                rows = rows[times[1].loc[rows["row"]].to_numpy() > times[0].max()]
            before, mix = _as_reviewed(reviewed, columns, is_holdout_the_mix=is_holdout_the_mix)
            if part and not (len(rows) and before["claims"].any()):
                continue
            rows = rows.drop(columns="claims").join(known[part], on="row").join(periods, on="row")
            run = by_period(before, rows, layout, mix)
            if len(costs) > 1 and isinstance(outcomes, RestatedClaims):
                dispersion = run.periods["dispersion"].iloc[0]
                run = replace(run, perils=perils.by_peril(rows, known, outcomes.claims, layout, dispersion))
            tables |= evidence.of_part(part, run.to_stored())
        (folder / "evidence").write_bytes(evidence.to_json(tables))
        record = Monitoring(name=portfolio.name, review=review.id, portfolio=portfolio.id)
        with workspace.changing() as change:
            change.add(record, f"Monitored {review.name} on {portfolio.name}", {"evidence": folder / "evidence"})


def _columns_compared(model: Model, layout: Layout, factors: int) -> list[str]:
    """Name the scored table's columns that are read both from the review and from a later portfolio."""
    columns = ["row", "policy", "claims", "exposure", "price", *(f"band_{j}" for j in range(factors))]
    if layout.has_weights:
        columns.append("prior_weight")
    if model.recipe.history:
        columns.append("history")
    if plans.can(model, Quoting):
        columns.append("unseen")
    return columns


def _as_reviewed(scored: Scored, columns: list[str], *, is_holdout_the_mix: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read a review's holdout as it was tested, and the rows that show its mix of business, as they ship."""
    holdout, every_row = scored.sampled(MOST_COMPARED).rows(columns), scored.within("all")
    if is_holdout_the_mix:
        return holdout, every_row.rows_numbered(holdout["row"], columns)
    return holdout, every_row.sampled(MOST_COMPARED).rows(columns)


def finding(workspace: Workspace, review: Review, part: str = "") -> MonitoringReport | None:
    """Report on every period monitored so far. The conditions of approval are on the whole, and not on a `part`."""
    records, runs = [], []
    for record in workspace.records(Monitoring, review=review.id):
        stored = evidence.in_part(part, assessing.read_evidence(workspace.path(record, "evidence")))
        if run := MonitoringTables.from_stored(stored):
            records.append(record)
            runs.append(run)
    if not runs:
        return None
    layout, thresholds = assessing.subjects(workspace, review)[0].layout.of_part(part), review.opening.thresholds
    combined = combining.put_together(runs, [record.name for record in records], layout.family)
    advised = judging.advised(combined, layout, thresholds)
    standing = advised[advised["stands"]]
    advice, verdict = judging.overall(combined, standing, layout, thresholds)

    paper = review.at_version(review.approval.version).paper if review.approval else review.paper
    agreed = {} if part else paper.of_kind(Condition)
    breaches = conditions.breaches(agreed, advised, _answers(review))
    retested = conditions.retest(agreed, advised, breaches)

    extracts = []
    for place in sorted({*standing["runs"].explode(), len(runs) - 1}):
        summary = workspace.get(Portfolio, records[place].portfolio).summary
        scored_rows = int(runs[place].periods["rows"].iloc[1:].sum())
        extracts.append(presenting.MonitoredExtract(records[place].name, summary, scored_rows, runs[place].perils))
    section = presenting.monitoring(combined, advised, layout, thresholds, verdict, retested)
    section = presenting.with_extracts(section, extracts, layout, thresholds)
    return MonitoringReport(section, advice, breaches, _mispriced_views(combined, standing, layout))


def _answers(review: Review) -> dict[str, str]:
    """Return what was said of each breach, by the breach's key."""
    return {
        event.breach: f"Answered by {event.author} on {day(event.logged_at)}: {event.text}"
        for event in review.events
        if isinstance(event, BreachAnswered)
    }


def _mispriced_views(combined: CombinedRuns, standing: pd.DataFrame, layout: Layout) -> dict[str, View]:
    """Return the drill-down's view of each flagged segment, unless it is of new values, which the review lacks."""
    flagged, views = judging.mispriced(combined, layout), {}
    stands = set(zip(standing["run"], standing["period"], strict=True))
    for row, sides in zip(flagged.to_dict("records"), sides_of(flagged), strict=True):
        is_new = any(band == layout.bandings[j].new_band for j, band in sides)
        if (row["run"], row["period"]) in stands and not is_new:
            views[row["segment"]] = View(filters=[(j, [band]) for j, band in sides], sample="all")
    return views


def unanswered(workspace: Workspace, review: Review) -> list[Breach]:
    """Return the unanswered breaches of a review that was ever approved with conditions, in force or not."""
    agreed = any(signature.outcome == "approved with conditions" for signature in review.signatures)
    return report.unanswered if agreed and (report := finding(workspace, review)) else []


def answer(workspace: Workspace, review_id: str, breach: str, text: str) -> None:
    """Say what was done about a breach. That is no change to what was signed."""
    if not text.strip():
        raise InputError("Say what has been decided or done about the breach.")
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        report = finding(workspace, review)
        if not report or breach not in (other.key for other in report.unanswered):
            raise InputError("That breach is no longer waiting for an answer.")
        writing.append(change, review, "Answered a breach", BreachAnswered(breach=breach, text=text.strip()))


def _times(workspace: Workspace, review: Review, portfolio: Portfolio) -> tuple["pd.Series", "pd.Series"] | None:
    """Return the reviewed rows' earliest and latest times, and all the portfolio's. Dates beside years become years."""
    reviewed = assessing.subjects(workspace, review)[2]
    ours, theirs = reviewed.summary.schema.time, portfolio.summary.schema.time
    if not (ours and theirs):
        return None
    earlier = _ends(workspace.dataset(reviewed), ours)
    later = workspace.dataset(portfolio).scan([ROW, theirs]).set_index(ROW)[theirs]
    if (earlier.dtype.kind == "M") == (later.dtype.kind == "M"):
        return earlier, later
    earlier, later = (time.dt.year if time.dtype.kind == "M" else time for time in (earlier, later))
    return (earlier, later) if all(time.between(1900, 2100).all() for time in (earlier, later)) else None


def _ends(dataset: Dataset, column: str) -> "pd.Series":
    """Return a column's least and greatest values in each partition."""
    return pd.concat(rows[column].agg(["min", "max"]) for rows in dataset.partitions([column]))


def _beyond_as_new(workspace: Workspace, review: Review, rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Band as new any number outside the reviewed range, such as -1 for unknown, or it would hide in an end band."""
    _, model, reviewed = assessing.subjects(workspace, review)
    names = aligning.alignment(workspace, model, reviewed).names
    for j in layout.numbers:
        banding = layout.bandings[j]
        known = _ends(workspace.dataset(reviewed), names[banding.name]).astype("float32")
        beyond = (rows[f"value_{j}"] < known.min()) | (rows[f"value_{j}"] > known.max())
        rows.loc[beyond, f"band_{j}"] = banding.new_band
    return rows


def _periods(workspace: Workspace, portfolio: Portfolio) -> pd.DataFrame:
    """Return each row's `period`: a quarter, a value of a column such as years, or else the whole portfolio.

    Its `month` and `time` tell whether two extracts of one period overlap.
    """
    column = portfolio.summary.schema.time
    rows = workspace.dataset(portfolio).scan([ROW, column]).set_index(ROW)
    undated = pd.DataFrame(
        {"period": pd.Series(portfolio.name, rows.index, dtype="category"), "month": 0, "time": np.nan}
    )
    if column and rows[column].dtype.kind == "M":
        quarters = rows[column].dt.to_period("Q").astype("category")
        period = quarters.cat.rename_categories(lambda quarter: f"{quarter.year} Q{quarter.quarter}")
        return undated.assign(period=period, month=rows[column].dt.month, time=days(rows[column]))
    if column and rows[column].nunique() <= 40:
        period = rows[column].astype("category").cat.rename_categories(lambda value: f"{float(value):.10g}")
        return undated.assign(period=period)
    return undated
