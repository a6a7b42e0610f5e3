"""What was known of each risk at any time, and so each row's context.

A period becomes known when its cover ends, and a claim no sooner than that, nor before it is booked. So no row can see
its own period, one that overlaps it, or a later one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.history.periods import NO_RISK
from ctcore.history.reporting import LAGS, reporting_pattern, share_known
from ctcore.history.rule import HistoryMeasure, HistoryRule, HistoryStage, inputs_of

MOST_LOG_WEIGHT = 600.0  # beyond which a float cannot hold a weight


@dataclass(frozen=True)
class PastExperience:
    """Each addition to what was known of a risk, in order of risk and time.

    `entries` has the `risk`, when the addition became `known`, the `start` of the period that it is of, that period's
    `row`, and what it adds to `exposure` and to each of a rule's inputs.
    """

    entries: pd.DataFrame

    @classmethod
    def of(cls, parts: Sequence[pd.DataFrame]) -> Self:
        """Put entries in order, without those of no known risk or time."""
        entries = pd.concat(parts, ignore_index=True)
        entries = entries[(entries["risk"] != NO_RISK) & entries["known"].notna() & entries["start"].notna()]
        return cls(entries.fillna(0.0).sort_values(["risk", "known"], kind="stable", ignore_index=True))

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint64], Floats, NDArray[np.int64]]:
        """The distinct risks and times, and one rising number for each entry's pair of them."""
        risks, risk_places = np.unique(self.entries["risk"], return_inverse=True)
        times, time_places = np.unique(self.entries["known"], return_inverse=True)
        return risks, times, risk_places * (len(times) + 1) + time_places + 1

    def latest(self, risk: NDArray[np.uint64], when: Floats) -> NDArray[np.intp]:
        """Return the place of the last entry of each risk that was known at each time, or -1 if there is none."""
        if self.entries.empty:
            return np.full(len(risk), -1)
        risks, times, numbers = self._index
        sought = risks.searchsorted(risk) * (len(times) + 1) + times.searchsorted(when, side="right")
        places = numbers.searchsorted(sought, side="right") - 1
        return np.where((self.entries["risk"].to_numpy()[places] == risk) & ~np.isnan(when), places, -1)

    def sums(self, columns: Sequence[str], decay: float, latest: NDArray[np.intp], when: Floats) -> list[Floats]:
        """Add up some columns as far as each `latest` entry, weighted by decay ^ (`when` - the period's start)."""
        if self.entries.empty:
            return [np.zeros(len(latest)) for _ in columns]
        start, log_decay = self.entries["start"], np.log(decay)
        weighted = self.entries[list(columns)].mul(np.exp(log_decay * (start.max() - start)), axis=0)
        running = weighted.groupby(self.entries["risk"], sort=False).cumsum()
        to_date = np.exp(np.minimum(log_decay * (when - start.max()), MOST_LOG_WEIGHT))
        return [np.where(latest < 0, 0.0, running[name].to_numpy()[latest] * to_date).clip(min=0) for name in columns]

    def inputs(self, rule: HistoryRule, risk: NDArray[np.uint64], when: Floats) -> pd.DataFrame:
        """Return a rule's inputs for some risks, as they stood at some times."""
        latest, columns = self.latest(risk, when), dict[str, Floats]()
        for stage in rule.stages:
            columns |= dict(zip(stage.inputs, self.sums(stage.inputs, stage.decay, latest, when), strict=True))
        return pd.DataFrame(columns, pd.RangeIndex(len(risk)))

    def next_start(self, risk: NDArray[np.uint64]) -> Floats:
        """Return the time at which each risk is priced if no date is given: when the last of its cover has ended.

        That is no sooner than the latest period's start, or the last thing that was learned of the risk.
        """
        if self.entries.empty:
            return np.zeros(len(risk))
        last_known = self.entries["known"].to_numpy()[self.latest(risk, np.full(len(risk), np.inf))]
        return np.asarray(np.maximum(last_known, self.entries["start"].max()))

    def periods_known(self, risk: int, when: float) -> pd.DataFrame:
        """Return each of one risk's rows as it was known at some time, with its `start`, oldest first."""
        entries = self.entries[(self.entries["risk"] == risk) & (self.entries["known"] <= when)]
        return entries.drop(columns=["risk", "known"]).groupby(["start", "row"], as_index=False).sum()


@dataclass(frozen=True)
class RiskRows:
    """Rows of experience, with what the factors alone expect of them.

    Attributes
    ----------
    table
        Each `row`'s `risk`, `start`, `stop` and `exposure`. For each measure m, its outcome `actual_<m>` and
        `expected_<m>`; and, when the files were drawn, what was `reported_<m>` and the `share_<m>` that should be.
    measures
        Claim counts, cost, or both in that order.
    movements
        If dates of booking are known: each movement's `row`, when it was `lost` and `booked`, and what it adds to
        each measure. It is known from `booked` on.
    as_at
        When the files were drawn, if there are movements.
    """

    table: pd.DataFrame
    measures: Sequence[HistoryMeasure]
    movements: pd.DataFrame | None = None
    as_at: float = np.inf

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self.table[name])

    def only(self, kept: np.ndarray) -> Self:
        """Return some of the rows, with their movements."""
        table, movements = self.table[kept], self.movements
        return replace(
            self, table=table, movements=None if movements is None else movements[movements["row"].isin(table["row"])]
        )

    def pattern(self, measure: HistoryMeasure) -> list[float]:
        """Return how soon a measure becomes known, or nothing if the files cannot tell."""
        if self.movements is None:
            return []
        lost, booked, amounts = (self.movements[name].to_numpy(float) for name in ("lost", "booked", measure))
        return reporting_pattern(lost, booked, amounts, self.as_at)

    def past(self, stages: Sequence[HistoryStage]) -> PastExperience:
        """Return what these rows add to the history of their risks, in the stages' measures."""
        return PastExperience.of(self.entries(stages))

    def entries(self, stages: Sequence[HistoryStage]) -> list[pd.DataFrame]:
        """Return the parts of `past`, which can be joined to those of other rows."""
        parts = self._entries(stages)
        for part in parts:
            for stage in (stage for stage in stages if stage.levels and stage.inputs[1] in part):
                part[stage.inputs[1]] *= np.floor(part["start"]).map(stage.levels).fillna(1.0)
        return parts

    def _entries(self, stages: Sequence[HistoryStage]) -> list[pd.DataFrame]:
        rows = self.table
        ended = rows[["risk", "start", "row", "exposure"]].assign(known=rows["stop"])
        if self.movements is None or not (stages and all(stage.reported for stage in stages)):
            for stage in stages:
                actual, expected = stage.inputs
                ended[actual] = rows[f"reported_{stage.measure}"]
                ended[expected] = rows[f"expected_{stage.measure}"] * rows[f"share_{stage.measure}"]
            return [ended]
        moved = self.movements.merge(rows[["row", "risk", "start", "stop"]], on="row")
        claims = moved[["risk", "start", "row"]].assign(
            known=np.maximum(moved["booked"], moved["stop"]),
            **{inputs_of(stage.measure)[0]: moved[stage.measure] for stage in stages},
        )
        return [ended, claims, *self._expectations(stages)]

    def _expectations(self, stages: Sequence[HistoryStage]) -> list[pd.DataFrame]:
        """Return entries by which each row's expected outcome comes in, at the pace of its claims."""
        start, stop = self["start"], self["stop"]
        earned_until, parts = np.clip(self.as_at, start, stop), []
        so_far = {stage.measure: np.zeros(len(start)) for stage in stages}
        for lag in LAGS:
            # The files know nothing later, however late a row is priced.
            seen_until = np.minimum(stop + lag, self.as_at)
            added = {}
            for stage in stages:
                share = share_known(stage.reported, start, earned_until, seen_until)
                added[stage.inputs[1]] = self[f"expected_{stage.measure}"] * (share - so_far[stage.measure])
                so_far[stage.measure] = share
            part = self.table[["risk", "start", "row"]].assign(known=np.maximum(seen_until, stop), **added)
            parts.append(part[np.any([values != 0 for values in added.values()], axis=0)].copy())
        return parts


@dataclass(frozen=True, eq=False)
class RiskContext:
    """A portfolio's rows, the past that they can see, and the rule that weighs it."""

    rule: HistoryRule
    rows: RiskRows
    past: PastExperience
    is_in_price: bool  # or else the rule was only tried beside a model that has none

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The rule's inputs for each row, by its number."""
        return self.past.inputs(self.rule, self.rows["risk"], self.rows["start"]).set_axis(self.rows["row"])
