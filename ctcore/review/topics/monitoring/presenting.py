"""Shows later experience, period by period, beside the holdout on which the model was approved."""

from dataclasses import dataclass, replace

import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.layout import Layout
from ctcore.analysis.segments import distinct
from ctcore.portfolio.summary import Summary
from ctcore.review import exhibits
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Status, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import on_import
from ctcore.review.topics.monitoring.conditions import LEAST_ROWS
from ctcore.review.topics.monitoring.judging import column_name, named_segments, period_name
from ctcore.review.topics.monitoring.measuring import PRICE
from ctcore.wording import counted, shown

MOST_CHARTS = 3  # of segments


@dataclass(frozen=True)
class Extract:
    """A later portfolio, and how much of it was scored."""

    name: str
    summary: Summary
    rows: int


def monitoring(
    evidence: Evidence, runs: pd.DataFrame, layout: Layout, thresholds: Thresholds, found: list[Verdict]
) -> Section:
    """`runs` is as `advised` gives it. `found` is the advice, and then the verdicts on the conditions."""
    periods = runs[runs["stands"]]
    every = pd.concat([evidence["periods"].head(1), periods], ignore_index=True)
    large = periods[periods["rows"] >= LEAST_ROWS]
    latest = (large if len(large) else periods).iloc[-1]
    index = latest["stability"]
    steady: Status = (
        "red" if index >= thresholds.stability_red else "amber" if index >= thresholds.stability_amber else "green"
    )
    verdicts = [
        found[0],
        Verdict(
            "stability",
            "Stability",
            steady if len(large) else "grey",
            f"The largest stability index in {period_name(latest)} is {index:.3f}, for {latest['least_stable']}.",
        ),
        *found[1:],
    ]

    period: Columns = {"period": ("Period", "text"), "source": ("From", "text")}
    advice: Columns = {
        "advice": ("Advice", "text"),
        **exhibits.volume(layout.response),
        **exhibits.expected(layout.response),
    }
    change: Columns = {
        "mix": ("From mix", "change"),
        "level": ("From level, and chance", "change"),
        "gini": ("Gini", "3"),
    }
    change |= {"prior_weight": ("Mean P", "3"), "unseen": ("Exposure with an unseen value", "percent")}
    indices = evidence["stability"].merge(periods[["run", "period"]])
    indices = indices.pivot(index="column", columns="period", values="index")[list(periods["period"])]
    indices = indices.sort_values(latest["period"], ascending=False)
    indices.insert(0, "", ["The price" if j == PRICE else column_name(layout, j) for j in indices.index])
    restated = "Claims not yet reported make the latest periods look better than they are."
    if layout.basis and layout.basis.as_at:
        restated = (
            "Claims are capped, loaded and trended as in the review, and set against the share of their cost that "
            "should "
            "be known by now. The intervals allow for the doubt about that."
        )
    blocks: list[Block] = [
        f"By {latest['period']}, the mix of business had moved the expected {layout.response.words.measure} by "
        f"{shown(latest['mix'], 'change')} from the review's. {restated}",
        _over_time(every, "ae", "A/E", (1, "As expected")),
        Table.of(
            "Advice by period",
            periods.assign(advice=periods["advice"].str.capitalize()),
            period | advice,
        ),
        *_segment_charts(evidence, every, layout),
        _over_time(every, "gini", "Gini", (every["gini"].iloc[0], "At approval")),
        Table.of("What has changed since approval", every, period | change),
        Table.of(
            "Stability index, by exposure", indices, {c: (c or "Column", "3" if c else "text") for c in indices.columns}
        ),
    ]
    if len(aside := runs[~runs["stands"]]):
        title = "Set aside: a later extract covers the period, or an earlier one does and this has only a few rows"
        blocks.append(Table.of(title, aside.assign(advice=aside["advice"].str.capitalize()), period | advice))
    return Section(
        "Monitoring", blocks, verdicts, "Later experience, against the holdout on which the model was reviewed."
    )


def _over_time(rows: pd.DataFrame, name: str, title: str, reference: tuple[float, str], of: str = "") -> Chart:
    figures = (list(rows[name + end]) for end in ("", "_low", "_high"))
    series = Series(f"{title}, with 95% interval", "actual", "point", *figures)
    heading = f"{title}{of} by period, with 95% intervals"
    return Chart(heading, list(rows["period"]), "", title, "2", [series], reference=reference)


def _segment_charts(evidence: Evidence, every: pd.DataFrame, layout: Layout) -> list[Chart]:
    """Of the segments flagged in the periods that stand."""
    followed = every[["run", "period"]].merge(named_segments(evidence, layout).astype({"run": int, "period": "str"}))
    approval = named_segments(evidence, layout).query("period == 'Approval'")
    flagged = distinct(followed[followed["rank"] >= 0].sort_values(["rank", "second"]))["segment"].head(MOST_CHARTS)
    rows = pd.concat([approval, followed]).drop_duplicates(["segment", "period"])
    return [
        _over_time(rows[rows["segment"] == name], "ae", "A/E", (1, "As expected"), f" of {name}") for name in flagged
    ]


def with_extracts(section: Section, extracts: list[Extract], thresholds: Thresholds) -> Section:
    """Adds what was left out of each portfolio on which the advice rests."""
    blocks, verdicts = list(section.blocks), list(section.verdicts)
    for extract in extracts:
        summary = extract.summary
        (verdict,) = on_import(summary, thresholds)
        finding = verdict.finding
        used = summary.reconciliation.used
        if learned := used.rows - extract.rows:
            rows = f"{counted(learned, 'row')} ({learned / used.rows:.1%})"
            finding += f" Left out {rows} that the model learned from, or that are no later than those reviewed."
        verdicts.append(replace(verdict, title=f"{verdict.title} of {extract.name}", finding=finding))
        blocks += [
            data.steps_table(summary, f"From the files to {extract.name}"),
            " ".join([data.sources(summary), *data.what_was_counted(summary), *data.mostly_missing(summary)]),
        ]
    return replace(section, blocks=blocks, verdicts=verdicts)
