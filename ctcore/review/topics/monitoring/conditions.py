"""Retests the conditions of approval on every period of later experience."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.review.paper import Condition
from ctcore.review.sections import Status, Verdict
from ctcore.wording import listed, period_in_a_sentence

CONDITION = "condition", "Condition of approval"
LEAST_ROWS = 500  # in a period, for its ranking, stability and conditions to be tested


@dataclass(frozen=True)
class Breach:
    """A period in which a condition of approval was not met."""

    condition: str  # its key in the paper
    key: str  # of the condition, the period and the figure, so that a restated breach needs a new answer
    finding: str
    answer: str
    stands: bool  # no later extract has replaced the figures that showed it


def breaches(conditions: dict[str, Condition], periods: pd.DataFrame, answers: dict[str, str]) -> list[Breach]:
    """Find every breach, among replaced figures too, or monitoring again would make one go away unanswered."""
    latest = {}
    for place, condition in conditions.items():
        for _, row in _testable(condition, periods).sort_values("stands", kind="stable").iterrows():
            if not condition.is_met_by(row[str(condition.measure)]):
                key = f"{place} {row['period']} {row[str(condition.measure)]:.4g}"
                since = "" if row["stands"] else " Another extract's figures now stand for that period."
                finding = (
                    f"Breached in {period_in_a_sentence(row['period'])} ({row['source']}): "
                    f"{_stated(condition, row)}.{since}"
                )
                latest[place, row["period"]] = Breach(place, key, finding, answers.get(key, ""), bool(row["stands"]))
    return list(latest.values())


def retest(conditions: dict[str, Condition], periods: pd.DataFrame, breached: list[Breach]) -> list[Verdict]:
    """Give a verdict on each breach, and on each condition that has none."""
    verdicts = [
        Verdict(*CONDITION, "amber", f"{b.finding} {b.answer}") if b.answer else Verdict(*CONDITION, "red", b.finding)
        for b in breached
    ]
    standing = periods[periods["stands"]]
    for place, condition in conditions.items():
        if not condition.is_retested or standing[condition.measure].isna().all():
            verdicts.append(Verdict(*CONDITION, "not tested", f"{condition.text} (to be checked by hand)"))
        elif not any(breach.condition == place for breach in breached):
            verdicts.append(Verdict(*CONDITION, *_unbreached(condition, standing)))
    return verdicts


def _unbreached(condition: Condition, standing: pd.DataFrame) -> tuple[Status, str]:
    tested = _testable(condition, standing)
    small = standing.drop(tested.index)
    is_beyond = small[condition.measure].map(lambda value: not (np.isnan(value) or condition.is_met_by(value)))
    if len(beyond := small[is_beyond.astype(bool)]):
        stated = _stated(condition, beyond.iloc[-1])
        return "grey", f"Outside the limit in {_periods(beyond)}, on too few rows to test: {stated}."
    if tested.empty:
        return "grey", f"{condition.text} (too few rows to test)"
    untested = f" Too small to test: {_periods(small)}." if len(small) else ""
    return "green", f"Met in {_periods(tested)}: {_stated(condition, tested.iloc[-1])}.{untested}"


def _periods(periods: pd.DataFrame) -> str:
    return listed(map(period_in_a_sentence, periods["period"]), 8)


def _testable(condition: Condition, periods: pd.DataFrame) -> pd.DataFrame:
    if not condition.is_retested:
        return periods.head(0)
    return periods[(periods["rows"] >= LEAST_ROWS) & periods[condition.measure].notna()]


def _stated(condition: Condition, row: "pd.Series") -> str:
    value = row[str(condition.measure)]
    low, high = (row.get(f"{condition.measure}_{end}", np.nan) for end in ("low", "high"))
    interval = "" if np.isnan(low) else f", with a 95% interval of {low:.3f} to {high:.3f}"
    figure = condition.in_units(value, ".2f" if condition.measure == "unseen" else ".3f")
    return f"{condition.text} ({condition.test}; {period_in_a_sentence(row['period'])} has {figure}{interval})"
