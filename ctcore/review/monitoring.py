"""Did the decision hold? Advice for each period of later experience."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.layout import Layout
from ctcore.analysis.monitoring import PRICE, SEGMENT, SEGMENT_FALSE_DISCOVERY, ae_interval
from ctcore.analysis.segments import distinct
from ctcore.portfolio.summary import Summary
from ctcore.review import data, exhibits
from ctcore.review.checks.accuracy import ae_status
from ctcore.review.checks.data import on_import
from ctcore.review.conditions import LEAST_ROWS
from ctcore.review.monitored_periods import in_all
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Status, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.wording import counted, listed, shown, with_interval

Advice = Literal["keep", "rebase", "refit"]

# Every period is another chance of a false alarm, so this is stricter than a review's own test.
GINI_FALL, LEVEL_IN_ALL, LEVEL_IN_ONE = 2.58, 2.12, 3.0  # standard errors
IMMATURE = 0.15  # the reach of the doubt about what should be known, from which it hides the level
MOST_CHARTS = 3  # of segments


@dataclass(frozen=True)
class Extract:
    """A later portfolio, and how much of it was scored."""

    name: str
    summary: Summary
    rows: int


def advised(evidence: Evidence, layout: Layout, thresholds: Thresholds) -> pd.DataFrame:
    """The later periods of `put_together`, each with its `advice` and the `reason` for it."""
    periods = evidence["periods"].iloc[1:].astype({"stands": bool, "run": int})
    periods["least_stable"] = [_name(layout, j) for j in periods["column"]]
    flagged = mispriced(evidence, layout).groupby(["run", "period"])["segment"].agg("; ".join)
    periods["mispriced"] = [
        flagged.get(key, "a segment") for key in zip(periods["run"], periods["period"], strict=True)
    ]
    periods[["advice", "reason"]] = [_advise(row, layout, thresholds) for _, row in periods.iterrows()]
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


def _deciding(periods: pd.DataFrame) -> "pd.Series":
    """The period with the gravest advice, among those last monitored and the latest that is large enough to test."""
    large = periods.index[periods["rows"] >= LEAST_ROWS][-1:]
    recent = periods[(periods["run"] == periods["run"].max()) | periods.index.isin(large)]
    gravity = 2 * recent["advice"].map(get_args(Advice).index) + (recent["rows"] >= LEAST_ROWS)
    return recent.loc[gravity.iloc[::-1].idxmax()]


def overall(
    evidence: Evidence, periods: pd.DataFrame, layout: Layout, thresholds: Thresholds
) -> tuple[Advice, Verdict]:
    """The advice, from all the periods that stand together, unless a recent one gives graver advice alone."""
    whole, gravest = in_all(periods, evidence["periods"].iloc[0], layout.family), _deciding(periods)
    span = (
        _dated(gravest)
        if len(periods) == 1
        else f"all {len(periods)} periods together ({listed(periods['period'], 6)})"
    )
    advice: Advice = "rebase" if _is_off(whole, layout, thresholds, LEVEL_IN_ALL) else "keep"
    finding = f"In {span}, {_level(whole, thresholds, is_off=advice == 'rebase')}."
    if gravest["advice"] == "refit" or (gravest["advice"] == "rebase" and advice == "keep"):
        advice, alone = gravest["advice"], f"{_dated(gravest)}, {gravest['reason']}."
        finding = (
            f"In {span}, A/E is {with_interval(whole, 'ae', '2')}. But in {alone}"
            if len(periods) > 1
            else f"In {alone}"
        )
    statuses: dict[str, Status] = {"refit": "red", "rebase": "amber"}
    status = statuses.get(advice, "green" if _can_tell(whole, thresholds) else "grey")
    return advice, Verdict("advice", f"Advice: {advice}", status, finding)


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
            f"The largest stability index in {_dated(latest)} is {index:.3f}, for {latest['least_stable']}.",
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
    indices.insert(0, "", ["The price" if j == PRICE else _name(layout, j) for j in indices.index])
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


def _advise(row: "pd.Series", layout: Layout, thresholds: Thresholds) -> tuple[Advice, str]:
    ae = f"A/E is {with_interval(row, 'ae', '2')}"
    large = row["rows"] >= LEAST_ROWS
    if large and row["gini_change"] < -GINI_FALL * row["gini_change_error"]:
        return "refit", f"Gini has fallen by {-row['gini_change']:.3f}, beyond chance; {ae}"
    if row["least_segment_q"] <= SEGMENT_FALSE_DISCOVERY:
        return "refit", f"even after rebasing, the price is wrong for {row['mispriced']}. Overall, {ae}"
    if large and row["stability"] >= thresholds.stability_red:
        return "refit", f"the mix of {row['least_stable']} is no longer the one approved; {ae}"
    is_off = _is_off(row, layout, thresholds, LEVEL_IN_ONE)
    return "rebase" if is_off else "keep", _level(row, thresholds, is_off=is_off)


def _is_off(row: "pd.Series", layout: Layout, thresholds: Thresholds, errors: float) -> bool:
    low, high = ae_interval(row, layout.family, errors)
    return bool(abs(row["ae"] - 1) > thresholds.ae_green and not low <= 1 <= high)


def _can_tell(row: "pd.Series", thresholds: Thresholds) -> bool:
    """Whether the level is shown to be near enough."""
    return ae_status(row, thresholds) != "grey" and (
        abs(row["ae"] - 1) <= thresholds.ae_green or row["ae_low"] <= 1 <= row["ae_high"]
    )


def _level(row: "pd.Series", thresholds: Thresholds, *, is_off: bool) -> str:
    ae = f"A/E is {with_interval(row, 'ae', '2')}"
    if is_off:
        ends = sorted(abs(row[end] - 1) for end in ("ae_low", "ae_high"))
        way = "raise" if row["ae"] > 1 else "lower"
        return f"{ae}: {way} the level by about {abs(row['ae'] - 1):.0%} (between {ends[0]:.0%} and {ends[1]:.0%})"
    if _can_tell(row, thresholds):
        return ae
    if row["above"] > IMMATURE * row["expected"]:
        return f"{ae}. The claims are too immature to tell, since too little shows how many are still to come"
    return f"{ae}, which is too few claims to tell"
