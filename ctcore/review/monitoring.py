"""Did the decision hold? Advice for each period of later experience."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.monitoring import PRICE
from ctcore.analysis.scored import Layout
from ctcore.portfolio.building import Summary
from ctcore.review import data, exhibits
from ctcore.review.checks.accuracy import ae_status
from ctcore.review.checks.data import on_import
from ctcore.review.exhibits import EXPECTED
from ctcore.review.paper import Condition
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Status, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.wording import counted, shown, with_interval

Advice = Literal["keep", "rebase", "refit"]

# Every period is another chance of a false alarm, so these are stricter than a review's own tests.
GINI_FALL = 2.58  # standard errors
SEGMENT_FALSE_DISCOVERY = 0.01
LEAST_ROWS = 500  # in a period, for its ranking, stability and conditions to be tested
CONDITION = "condition", "Condition of approval"


@dataclass(frozen=True)
class Extract:
    """A later portfolio, and how much of it was scored."""

    name: str
    summary: Summary
    rows: int


def advised(evidence: Evidence, layout: Layout, thresholds: Thresholds) -> pd.DataFrame:
    """The later periods, each with its `advice`, the `reason` for it, and its least stable column."""
    periods = evidence["periods"].iloc[1:].copy()
    worst = evidence["stability"].sort_values("index").groupby("period").last()
    periods["stability"] = periods["period"].map(worst["index"])
    periods["least_stable"] = [_name(layout, j) for j in periods["period"].map(worst["column"])]
    periods[["advice", "reason"]] = [_advise(row, thresholds) for _, row in periods.iterrows()]
    return periods


def deciding(periods: pd.DataFrame) -> "pd.Series":
    """The period with the gravest advice, among those last monitored and the latest that is large enough to test."""
    large = periods.index[periods["rows"] >= LEAST_ROWS][-1:]
    recent = periods[(periods["run"] == periods["run"].max()) | periods.index.isin(large)]
    gravity = 2 * recent["advice"].map(get_args(Advice).index) + (recent["rows"] >= LEAST_ROWS)
    return recent.loc[gravity.iloc[::-1].idxmax()]


def retest(conditions: list[Condition], latest: "pd.Series") -> list[Verdict]:
    verdicts = []
    for condition in conditions:
        value = latest[condition.measure] if condition.measure and condition.test else np.nan
        if np.isnan(value):
            verdicts.append(Verdict(*CONDITION, "not tested", f"{condition.text} (to be checked by hand)"))
            continue
        if latest["rows"] < LEAST_ROWS:
            verdicts.append(Verdict(*CONDITION, "grey", f"{condition.text} (too few rows to test)"))
            continue
        low, high = condition.at_least, condition.at_most
        met = (low is None or value >= low) and (high is None or value <= high)
        finding = (
            f"{'Met' if met else 'Breached'} in {latest['period']}: {condition.text} ({condition.test}; found "
            f"{value:.3f})."
        )
        verdicts.append(Verdict(*CONDITION, "green" if met else "red", finding))
    return verdicts


def monitoring(evidence: Evidence, layout: Layout, thresholds: Thresholds, conditions: list[Condition]) -> Section:
    every, periods = evidence["periods"], advised(evidence, layout, thresholds)
    gravest, large = deciding(periods), periods[periods["rows"] >= LEAST_ROWS]
    latest = (large if len(large) else periods).iloc[-1]
    statuses: dict[str, Status] = {"refit": "red", "rebase": "amber"}
    status = statuses.get(gravest["advice"], "grey" if ae_status(gravest, thresholds) == "grey" else "green")
    index = latest["stability"]
    steady: Status = (
        "red" if index >= thresholds.stability_red else "amber" if index >= thresholds.stability_amber else "green"
    )
    verdicts = [
        Verdict("advice", f"Advice: {gravest['advice']}", status, f"In {gravest['period']}, {gravest['reason']}."),
        Verdict(
            "stability",
            "Stability",
            steady if len(large) else "grey",
            f"The largest stability index in {latest['period']} is {index:.3f}, for {latest['least_stable']}.",
        ),
        *retest(conditions, latest),
    ]

    def over_time(name: str, title: str, reference: tuple[float, str]) -> Chart:
        series = Series(
            f"{title}, with 95% interval",
            "actual",
            "point",
            *(list(every[name + end]) for end in ("", "_low", "_high")),
        )
        return Chart(
            f"{title} by period, with 95% intervals",
            list(every["period"]),
            "",
            title,
            "2",
            [series],
            reference=reference,
        )

    period: Columns = {"period": ("Period", "text")}
    change: Columns = {
        "mix": ("From mix", "change"),
        "level": ("From level", "change"),
        "gini": ("Gini", "3"),
    }
    change |= {"prior_weight": ("Mean P", "3"), "unseen": ("Exposure with an unseen value", "percent")}
    indices = evidence["stability"].pivot(index="column", columns="period", values="index")[list(periods["period"])]
    indices = indices.sort_values(latest["period"], ascending=False)
    indices.insert(0, "", ["The price" if j == PRICE else _name(layout, j) for j in indices.index])
    blocks: list[Block] = [
        f"From approval to {latest['period']}, observed {layout.response.measure} has moved "
        f"{shown(latest['mix'], 'change')} through the mix of business and {shown(latest['level'], 'change')} "
        "through the level of claims. Claims not yet reported make the latest periods look better than they are.",
        over_time("ae", "A/E", (1, "As expected")),
        Table.of(
            "Advice by period",
            periods.assign(advice=periods["advice"].str.capitalize()),
            period | {"advice": ("Advice", "text"), **exhibits.volume(layout.response), **EXPECTED},
        ),
        over_time("gini", "Gini", (every["gini"].iloc[0], "At approval")),
        Table.of("What has changed since approval", every, period | change),
        Table.of(
            "Stability index, by exposure", indices, {c: (c or "Column", "3" if c else "text") for c in indices.columns}
        ),
    ]
    return Section(
        "Monitoring", blocks, verdicts, "Later experience, against the holdout on which the model was approved."
    )


def with_extracts(section: Section, extracts: list[Extract], thresholds: Thresholds) -> Section:
    """Adds what was left out of each portfolio on which the advice rests."""
    blocks, verdicts = list(section.blocks), list(section.verdicts)
    for extract in extracts:
        summary = extract.summary
        (verdict,) = on_import(summary, thresholds)
        finding = verdict.finding
        used = summary.reconciliation.used
        if learned := used.rows - extract.rows:
            finding += f" Left out {counted(learned, 'row')} ({learned / used.rows:.1%}) that the model learned from."
        verdicts.append(replace(verdict, title=f"{verdict.title} of {extract.name}", finding=finding))
        blocks += [
            data.steps_table(summary, f"From the files to {extract.name}"),
            " ".join([data.sources(summary), *data.what_was_counted(summary), *data.mostly_missing(summary)]),
        ]
    return replace(section, blocks=blocks, verdicts=verdicts)


def _name(layout: Layout, j: int) -> str:
    return "the price" if j == PRICE else layout.bandings[int(j)].name


def _advise(row: "pd.Series", thresholds: Thresholds) -> tuple[Advice, str]:
    ae = f"A/E is {with_interval(row, 'ae', '2')}"
    large = row["rows"] >= LEAST_ROWS
    if large and row["gini_change"] < -GINI_FALL * row["gini_change_error"]:
        return "refit", f"Gini has fallen by {-row['gini_change']:.3f}, beyond chance; {ae}"
    if row["least_segment_q"] <= SEGMENT_FALSE_DISCOVERY:
        return "refit", f"a segment is mispriced even after rebasing; {ae}"
    if large and row["stability"] >= thresholds.stability_red:
        return "refit", f"the mix of {row['least_stable']} is no longer the one approved; {ae}"
    if abs(row["ae"] - 1) > thresholds.ae_green and not row["ae_low"] <= 1 <= row["ae_high"]:
        return "rebase", f"{ae}, with no sign that the ranking of risks has failed"
    return "keep", f"{ae}, which is too few claims to tell" if ae_status(row, thresholds) == "grey" else ae
