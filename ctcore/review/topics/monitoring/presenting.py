"""Shows later experience, period by period, beside the holdout on which the model was approved."""

from dataclasses import dataclass, replace

import pandas as pd

from ctcore.analysis.layout import Layout
from ctcore.analysis.segments import SEGMENT, distinct
from ctcore.portfolio.summary import Summary
from ctcore.review import exhibits
from ctcore.review.sections import Block, Chart, Columns, Section, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import on_import
from ctcore.review.topics.monitoring import perils
from ctcore.review.topics.monitoring.judging import (
    column_name,
    latest_testable,
    named_segments,
    stability_verdict,
)
from ctcore.review.topics.monitoring.measuring import APPROVAL, PRICE
from ctcore.review.topics.monitoring.tables import CombinedRuns
from ctcore.wording import counted, period_in_a_sentence, shown

MOST_CHARTS = 3  # of segments


@dataclass(frozen=True)
class MonitoredExtract:
    """A later portfolio, and how much of it was scored."""

    name: str
    summary: Summary
    rows: int
    perils: pd.DataFrame | None  # as in `MonitoringTables`


def monitoring(
    combined: CombinedRuns,
    runs: pd.DataFrame,
    layout: Layout,
    thresholds: Thresholds,
    advice: Verdict,
    conditions: list[Verdict],
) -> Section:
    """Write the section on later experience. `runs` is as `judging.advised` gives it."""
    periods = runs[runs["stands"]]
    every, latest = pd.concat([combined.periods.head(1), periods], ignore_index=True), latest_testable(periods)
    verdicts = [advice, stability_verdict(periods, thresholds), *conditions]

    period: Columns = {"period": ("Period", "text"), "source": ("From", "text")}
    advised: Columns = {
        "advice": ("Advice", "text"),
        **exhibits.volume(layout.words),
        **exhibits.expected(layout.words),
    }
    change: Columns = {
        "mix": (f"Expected {layout.words.measure}, from the mix of business", "change"),
        "ae": ("A/E", "2"),
        "gini": ("Gini", "3"),
        "prior_weight": ("Mean P", "3"),
        "unseen": (f"{layout.words.volume.capitalize()} with an unseen value", "percent"),
    }
    indices = combined.stability.merge(periods[["run", "period"]])
    indices = indices.pivot(index="column", columns="period", values="index")[list(periods["period"])]
    indices = indices.sort_values(latest["period"], ascending=False)
    indices.insert(
        0, "", [f"The {layout.words.estimate}" if j == PRICE else column_name(layout, j) for j in indices.index]
    )
    blocks: list[Block] = [
        f"By {period_in_a_sentence(latest['period'])}, the mix of business had moved the expected "
        f"{layout.words.measure} by {shown(latest['mix'], 'change')} from the reviewed book's. "
        f"{_how_claims_are_counted(layout)}",
        _over_time(every, "ae", "A/E", (1, "As expected")),
        Table.of(
            "Advice by period",
            periods.assign(advice=periods["advice"].str.capitalize()),
            period | advised,
        ),
        *_segment_charts(combined, every, layout),
        _over_time(every, "gini", "Gini", (every["gini"].iloc[0], "At approval")),
        Table.of("What has changed since approval", every, period | change),
        Table.of(
            f"Stability index, by {layout.words.volume}",
            indices,
            {c: (c or "Column", "3" if c else "text") for c in indices.columns},
        ),
    ]
    if len(aside := runs[~runs["stands"]]):
        title = "Set aside: a later extract covers the period, or an earlier one does and this has only a few rows"
        blocks.append(Table.of(title, aside.assign(advice=aside["advice"].str.capitalize()), period | advised))
    return Section(
        "Monitoring", blocks, verdicts, "Later experience, against the holdout on which the model was reviewed."
    )


def _how_claims_are_counted(layout: Layout) -> str:
    if layout.units.exposure.is_offer:
        return "That includes what the changes in price should do."
    if layout.basis and layout.basis.as_at:
        return (
            "Claims are capped, loaded and trended as in the review, and set against the share of their cost that "
            "should be known by now. The intervals allow for the doubt about that."
        )
    unreported = "Claims not yet reported make the latest periods look better than they are."
    return f"{layout.words.restated_as} {unreported}".strip()


def _over_time(rows: pd.DataFrame, name: str, title: str, reference: tuple[float, str], of: str = "") -> Chart:
    series = exhibits.points(f"{title}, with 95% interval", "actual", rows, name)
    heading = f"{title}{of} by period, with 95% intervals"
    return Chart(heading, list(rows["period"]), "", title, "2", [series], reference=reference)


def _segment_charts(combined: CombinedRuns, every: pd.DataFrame, layout: Layout) -> list[Chart]:
    """Chart A/E over time for the clearest segments that were flagged in the periods that stand."""
    segments = named_segments(combined, layout)
    followed = every[["run", "period"]].merge(segments.astype({"run": int, "period": "str"}))
    rows = pd.concat([segments[segments["period"] == APPROVAL], followed]).drop_duplicates([*SEGMENT, "period"])
    flagged = distinct(followed[followed["rank"] >= 0].sort_values(["rank", "second"])).head(MOST_CHARTS)
    charts = []
    for _, segment in flagged.iterrows():
        is_same = (rows[SEGMENT] == segment[SEGMENT]).all(axis=1)
        charts.append(_over_time(rows[is_same], "ae", "A/E", (1, "As expected"), f" of {segment['segment']}"))
    return charts


def with_extracts(
    section: Section, extracts: list[MonitoredExtract], layout: Layout, thresholds: Thresholds
) -> Section:
    """Add the perils of each portfolio on which the advice rests, and what was left out of it."""
    blocks, verdicts = list(section.blocks), list(section.verdicts)
    for extract in extracts:
        summary = extract.summary
        if extract.perils is not None:
            verdicts += perils.verdicts(extract.perils, extract.name, layout, thresholds)
            blocks.append(perils.table(extract.perils, extract.name, layout))
        (verdict,) = on_import(summary, thresholds)
        finding = verdict.finding
        used = summary.reconciliation.used
        if learned := used.rows - extract.rows:
            rows = f"{counted(learned, 'row')} ({learned / used.rows:.1%})"
            finding += f" Left out {rows} that the model learned from, or that are no later than those reviewed."
        verdicts.append(replace(verdict, title=f"{verdict.title} of {extract.name}", finding=finding))
        sentences = [*data.money_totals(summary), data.sources(summary), *data.what_was_counted(summary)]
        sentences += data.mostly_missing(summary)
        blocks += [data.steps_table(summary, f"From the files to {extract.name}"), " ".join(sentences)]
    return replace(section, blocks=blocks, verdicts=verdicts)
