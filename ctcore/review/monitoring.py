"""Did the decision hold? Advice for each period of later experience."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.monitoring import PRICE, SEGMENT, SEGMENT_FALSE_DISCOVERY
from ctcore.analysis.scored import Layout
from ctcore.analysis.segments import distinct
from ctcore.portfolio.building import Summary
from ctcore.review import data, exhibits
from ctcore.review.checks.accuracy import ae_status
from ctcore.review.checks.data import on_import
from ctcore.review.conditions import LEAST_ROWS
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Status, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.wording import counted, shown, with_interval

Advice = Literal["keep", "rebase", "refit"]

# Every period is another chance of a false alarm, so this is stricter than a review's own test.
GINI_FALL = 2.58  # standard errors
MOST_CHARTS = 3  # of segments


@dataclass(frozen=True)
class Extract:
    """A later portfolio, and how much of it was scored."""

    name: str
    summary: Summary
    rows: int


def advised(evidence: Evidence, layout: Layout, thresholds: Thresholds) -> pd.DataFrame:
    """Every run's later periods, each with its `advice`, the `reason` for it, and whether its figures still stand.

    Where two extracts cover one period the later stands, unless it has only a few stray rows there.
    """
    worst = evidence["stability"].sort_values("index").groupby(["run", "period"], as_index=False).last()
    periods = evidence["periods"].iloc[1:].merge(worst.rename(columns={"index": "stability"}), on=["run", "period"])
    periods["least_stable"] = [_name(layout, j) for j in periods["column"]]
    flagged = mispriced(evidence, layout).groupby(["run", "period"])["segment"].agg("; ".join)
    periods["mispriced"] = [
        flagged.get(key, "a segment") for key in zip(periods["run"], periods["period"], strict=True)
    ]
    periods[["advice", "reason"]] = [_advise(row, thresholds) for _, row in periods.iterrows()]
    most = periods.groupby("period")["rows"].transform("max")
    enough = periods[(periods["rows"] >= LEAST_ROWS) | (periods["rows"] >= most / 2)]
    periods["stands"] = periods.index.isin(enough.drop_duplicates("period", keep="last").index)
    if periods["period"].str.fullmatch(r"\d+( Q\d)?").all():
        return periods.sort_values("period", key=natsort_keygen(), kind="stable")
    return periods


def mispriced(evidence: Evidence, layout: Layout) -> pd.DataFrame:
    """The segments that each run flagged in each period, clearest first."""
    flagged = _segments(evidence, layout)
    flagged = flagged[flagged["rank"] >= 0].sort_values("rank", kind="stable")
    kept = [place for _, found in flagged.groupby(["run", "period"]) for place in distinct(found).index]
    return flagged[flagged.index.isin(kept)]


def _segments(evidence: Evidence, layout: Layout) -> pd.DataFrame:
    found = evidence.get("segments", pd.DataFrame(columns=["run", "period", "rank", *SEGMENT]))
    names = [
        " and ".join(f"{_name(layout, j)}: {layout.bandings[j].labels[band]}" for j, band in pairs if j >= 0)
        for pairs in found[SEGMENT].to_numpy(int).reshape(-1, 2, 2)
    ]
    return found.assign(segment=names).reset_index(drop=True)


def deciding(periods: pd.DataFrame) -> "pd.Series":
    """The period with the gravest advice, among those last monitored and the latest that is large enough to test."""
    large = periods.index[periods["rows"] >= LEAST_ROWS][-1:]
    recent = periods[(periods["run"] == periods["run"].max()) | periods.index.isin(large)]
    gravity = 2 * recent["advice"].map(get_args(Advice).index) + (recent["rows"] >= LEAST_ROWS)
    return recent.loc[gravity.iloc[::-1].idxmax()]


def monitoring(
    evidence: Evidence, runs: pd.DataFrame, layout: Layout, thresholds: Thresholds, conditions: list[Verdict]
) -> Section:
    """`runs` is as `advised` gives it."""
    periods = runs[runs["stands"]]
    every = pd.concat([evidence["periods"].head(1), periods], ignore_index=True)
    gravest, large = deciding(periods), periods[periods["rows"] >= LEAST_ROWS]
    latest = (large if len(large) else periods).iloc[-1]
    statuses: dict[str, Status] = {"refit": "red", "rebase": "amber"}
    status = statuses.get(gravest["advice"], "grey" if ae_status(gravest, thresholds) == "grey" else "green")
    index = latest["stability"]
    steady: Status = (
        "red" if index >= thresholds.stability_red else "amber" if index >= thresholds.stability_amber else "green"
    )
    verdicts = [
        Verdict("advice", f"Advice: {gravest['advice']}", status, f"In {_dated(gravest)}, {gravest['reason']}."),
        Verdict(
            "stability",
            "Stability",
            steady if len(large) else "grey",
            f"The largest stability index in {_dated(latest)} is {index:.3f}, for {latest['least_stable']}.",
        ),
        *conditions,
    ]

    period: Columns = {"period": ("Period", "text"), "source": ("From", "text")}
    advice: Columns = {
        "advice": ("Advice", "text"),
        **exhibits.volume(layout.response),
        **exhibits.expected(layout.response),
    }
    change: Columns = {
        "mix": ("From mix", "change"),
        "level": ("From level", "change"),
        "gini": ("Gini", "3"),
    }
    change |= {"prior_weight": ("Mean P", "3"), "unseen": ("Exposure with an unseen value", "percent")}
    indices = evidence["stability"].merge(periods[["run", "period"]])
    indices = indices.pivot(index="column", columns="period", values="index")[list(periods["period"])]
    indices = indices.sort_values(latest["period"], ascending=False)
    indices.insert(0, "", ["The price" if j == PRICE else _name(layout, j) for j in indices.index])
    restated = "Claims not yet reported make the latest periods look better than they are."
    if layout.basis and (how := layout.response.restated_as):
        late = f" {restated}" if layout.basis.sources["development"] == "none" else ""
        restated = f"{how} The review's own cap and factors are used, so A/E tests them too.{late}"
    blocks: list[Block] = [
        f"From approval to {latest['period']}, observed {layout.response.measure} has moved "
        f"{shown(latest['mix'], 'change')} through the mix of business and {shown(latest['level'], 'change')} "
        f"through the level of claims. {restated}",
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
        "Monitoring", blocks, verdicts, "Later experience, against the holdout on which the model was approved."
    )


def _dated(row: "pd.Series") -> str:
    return str(row["period"]) if row["period"] == row["source"] else f"{row['period']} ({row['source']})"


def _over_time(rows: pd.DataFrame, name: str, title: str, reference: tuple[float, str], of: str = "") -> Chart:
    figures = (list(rows[name + end]) for end in ("", "_low", "_high"))
    series = Series(f"{title}, with 95% interval", "actual", "point", *figures)
    heading = f"{title}{of} by period, with 95% intervals"
    return Chart(heading, list(rows["period"]), "", title, "2", [series], reference=reference)


def _segment_charts(evidence: Evidence, every: pd.DataFrame, layout: Layout) -> list[Chart]:
    """Of the segments flagged in the periods that stand."""
    followed = every[["run", "period"]].merge(_segments(evidence, layout).astype({"run": int, "period": "str"}))
    approval = _segments(evidence, layout).query("period == 'Approval'")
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


def _name(layout: Layout, j: int) -> str:
    return "the price" if j == PRICE else layout.bandings[int(j)].name


def _advise(row: "pd.Series", thresholds: Thresholds) -> tuple[Advice, str]:
    ae = f"A/E is {with_interval(row, 'ae', '2')}"
    large = row["rows"] >= LEAST_ROWS
    if large and row["gini_change"] < -GINI_FALL * row["gini_change_error"]:
        return "refit", f"Gini has fallen by {-row['gini_change']:.3f}, beyond chance; {ae}"
    if row["least_segment_q"] <= SEGMENT_FALSE_DISCOVERY:
        return "refit", f"even after rebasing, the price is wrong for {row['mispriced']}. Overall, {ae}"
    if large and row["stability"] >= thresholds.stability_red:
        return "refit", f"the mix of {row['least_stable']} is no longer the one approved; {ae}"
    if abs(row["ae"] - 1) > thresholds.ae_green and not row["ae_low"] <= 1 <= row["ae_high"]:
        return "rebase", f"{ae}, with no sign that the ranking of risks has failed"
    return "keep", f"{ae}, which is too few claims to tell" if ae_status(row, thresholds) == "grey" else ae
