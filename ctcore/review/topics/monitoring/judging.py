"""Judges whether the decision has held, and advises on each period of later experience."""

from typing import Literal, get_args

import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.layout import Layout
from ctcore.analysis.segments import SEGMENT, distinct, sides_of
from ctcore.review.sections import Status, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.accuracy.judging import ae_status
from ctcore.review.topics.monitoring.combining import in_all
from ctcore.review.topics.monitoring.conditions import LEAST_ROWS
from ctcore.review.topics.monitoring.measuring import PRICE, SEGMENT_FALSE_DISCOVERY, ae_interval
from ctcore.review.topics.monitoring.tables import CombinedRuns
from ctcore.wording import listed, period_in_a_sentence, with_interval

Advice = Literal["keep", "rebase", "refit"]

# Every period is another chance of a false alarm, so this is stricter than a review's own test.
GINI_FALL, LEVEL_IN_ALL, LEVEL_IN_ONE = 2.58, 2.12, 3.0  # standard errors
IMMATURE = 0.15  # the reach of the doubt about what should be known, from which it hides the level


def advised(combined: CombinedRuns, layout: Layout, thresholds: Thresholds) -> pd.DataFrame:
    """Return the later periods, each with its `advice` and the `reason` for it."""
    periods = combined.periods.iloc[1:].astype({"stands": bool, "run": int})
    periods["least_stable"] = [column_name(layout, j) for j in periods["column"]]
    flagged = mispriced(combined, layout).groupby(["run", "period"])["segment"].agg("; ".join)
    periods["mispriced"] = [
        flagged.get(key, "a segment") for key in zip(periods["run"], periods["period"], strict=True)
    ]
    periods[["advice", "reason"]] = [_advise(row, layout, thresholds) for _, row in periods.iterrows()]
    if periods["period"].str.fullmatch(r"\d+( Q\d)?").all():
        return periods.sort_values("period", key=natsort_keygen(), kind="stable")
    return periods


def mispriced(combined: CombinedRuns, layout: Layout) -> pd.DataFrame:
    """Return the segments that each run flagged in each period, clearest first."""
    flagged = named_segments(combined, layout)
    flagged = flagged[flagged["rank"] >= 0].sort_values("rank", kind="stable")
    kept = [place for _, in_period in flagged.groupby(["run", "period"]) for place in distinct(in_period).index]
    return flagged[flagged.index.isin(kept)]


def named_segments(combined: CombinedRuns, layout: Layout) -> pd.DataFrame:
    """Return the segments that are followed, each with its name as `segment`."""
    table = (
        pd.DataFrame(columns=["run", "period", "rank", *SEGMENT]) if combined.segments is None else combined.segments
    )
    names = [
        " and ".join(f"{column_name(layout, j)}: {layout.bandings[j].labels[band]}" for j, band in sides)
        for sides in sides_of(table)
    ]
    return table.assign(segment=names).reset_index(drop=True)


def stability_verdict(periods: pd.DataFrame, thresholds: Thresholds) -> Verdict:
    """Judge how far the mix of business has moved, in the latest of the periods that stand."""
    latest = latest_testable(periods)
    index = latest["stability"]
    status: Status = "green"
    if latest["rows"] < LEAST_ROWS:
        status = "grey"
    elif index >= thresholds.stability_red:
        status = "red"
    elif index >= thresholds.stability_amber:
        status = "amber"
    finding = f"The largest stability index in {period_name(latest)} is {index:.3f}, for {latest['least_stable']}."
    return Verdict("stability", "Stability", status, finding)


def latest_testable(periods: pd.DataFrame) -> "pd.Series":
    """Return the latest period that is large enough to test or, if none is, the latest."""
    large = periods[periods["rows"] >= LEAST_ROWS]
    return (large if len(large) else periods).iloc[-1]


def _deciding(periods: pd.DataFrame) -> "pd.Series":
    """Pick the period with the gravest advice, among those last monitored and the latest that can be tested."""
    large = periods.index[periods["rows"] >= LEAST_ROWS][-1:]
    recent = periods[(periods["run"] == periods["run"].max()) | periods.index.isin(large)]
    gravity = 2 * recent["advice"].map(get_args(Advice).index) + (recent["rows"] >= LEAST_ROWS)
    return recent.loc[gravity.iloc[::-1].idxmax()]


def overall(
    combined: CombinedRuns, periods: pd.DataFrame, layout: Layout, thresholds: Thresholds
) -> tuple[Advice, Verdict]:
    """Advise on all the periods that stand together, unless a recent one gives graver advice alone."""
    whole, gravest = in_all(periods, combined.approval, layout.family), _deciding(periods)
    span = period_name(gravest)
    if len(periods) > 1:
        span = f"all {len(periods)} periods together ({listed(periods['period'], 6)})"
    advice: Advice = "rebase" if _is_off(whole, layout, thresholds, LEVEL_IN_ALL) else "keep"
    finding = f"In {span}, {_level(whole, layout, thresholds, is_off=advice == 'rebase')}."
    if gravest["advice"] == "refit" or (gravest["advice"] == "rebase" and advice == "keep"):
        advice, alone = gravest["advice"], f"{period_name(gravest)}, {gravest['reason']}."
        finding = f"In {alone}"
        if len(periods) > 1:
            finding = f"In {span}, A/E is {with_interval(whole, 'ae', '2')}. But in {alone}"
    statuses: dict[str, Status] = {"refit": "red", "rebase": "amber"}
    status = statuses.get(advice, "green" if _can_tell(whole, thresholds) else "grey")
    return advice, Verdict("advice", f"Advice: {advice}", status, finding)


def period_name(row: "pd.Series") -> str:
    """Name a period, with the portfolio that it came from."""
    if row["period"] == row["source"]:
        return str(row["period"])
    return f"{period_in_a_sentence(row['period'])} ({row['source']})"


def column_name(layout: Layout, j: int) -> str:
    """Name a column of the stability table, within a sentence."""
    return f"the {layout.words.estimate}" if j == PRICE else layout.bandings[int(j)].name


def _advise(row: "pd.Series", layout: Layout, thresholds: Thresholds) -> tuple[Advice, str]:
    ae = f"A/E is {with_interval(row, 'ae', '2')}"
    large = row["rows"] >= LEAST_ROWS
    if large and row["gini_change"] < -GINI_FALL * row["gini_change_error"]:
        reason = f"Gini has fallen by {-row['gini_change']:.3f}, beyond chance; {ae}"
        fall = -row.get("in_force_change", 0)
        if layout.in_force and fall > -row["gini_change"] / 2:
            reason += f". The Gini of {layout.in_force.phrase} has fallen by {fall:.3f} too, so first check the data"
        return "refit", reason
    if row["least_segment_q"] <= SEGMENT_FALSE_DISCOVERY:
        wrong = f"the {layout.words.estimate} is wrong for {row['mispriced']}"
        return "refit", f"even after rebasing, {wrong}. Overall, {ae}"
    if large and row["stability"] >= thresholds.stability_red:
        return "refit", f"the mix of {row['least_stable']} is no longer the one approved; {ae}"
    is_off = _is_off(row, layout, thresholds, LEVEL_IN_ONE)
    return "rebase" if is_off else "keep", _level(row, layout, thresholds, is_off=is_off)


def _is_off(row: "pd.Series", layout: Layout, thresholds: Thresholds, errors: float) -> bool:
    low, high = ae_interval(row, layout.family, errors)
    return bool(abs(row["ae"] - 1) > thresholds.ae_green and not low <= 1 <= high)


def _can_tell(row: "pd.Series", thresholds: Thresholds) -> bool:
    """Say whether the level is shown to be near enough."""
    return ae_status(row, thresholds) != "grey" and (
        abs(row["ae"] - 1) <= thresholds.ae_green or row["ae_low"] <= 1 <= row["ae_high"]
    )


def _level(row: "pd.Series", layout: Layout, thresholds: Thresholds, *, is_off: bool) -> str:
    ae = f"A/E is {with_interval(row, 'ae', '2')}"
    if is_off:
        ends = sorted(abs(row[end] - 1) for end in ("ae_low", "ae_high"))
        way = "raise" if row["ae"] > 1 else "lower"
        return f"{ae}: {way} the level by about {abs(row['ae'] - 1):.0%} (between {ends[0]:.0%} and {ends[1]:.0%})"
    if _can_tell(row, thresholds):
        return ae
    if row["above"] > IMMATURE * row["expected"]:
        return f"{ae}. The claims are too immature to tell, since too little shows how many are still to come"
    return f"{ae}, which is too few {layout.words.events} to tell"
