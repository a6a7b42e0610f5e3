"""Reads a stored portfolio as a response has it: for learning from, and as far as it is yet known."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa

from ctcore.analysis.layout import Sample
from ctcore.partitioned import HELD_SAMPLE, Partitioned
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, INCUMBENT, RISK, RIVAL, ROW, START, STOP
from ctcore.portfolio.dataset import Dataset, Partition
from ctcore.portfolio.summary import Summary
from ctcore.predictors.predictor import HistorySource, TrainingSet
from ctcore.responses.history import booked_movements, history_columns
from ctcore.responses.response import ITSELF, Outcomes, Response

SAMPLED_CLAIMS = 300_000  # in the partitions of a large book that a network learns from


@dataclass(frozen=True)
class TrainingReader:
    """Reads some rows of a model's own portfolio. Audit-only columns are never read, so they cannot reach a model."""

    summary: Summary
    response: Response
    outcomes: Outcomes
    rival: str | None  # the one in force whose rates the model needs, if any
    sample: Sample

    @classmethod
    def of(cls, dataset: Dataset, response: Response, rival: str | None, sample: Sample = "learning") -> Self:
        schema = dataset.summary.schema
        return cls(
            dataset.summary, response, response.outcomes(dataset, Alignment.between(schema, schema)), rival, sample
        )

    def whole(self, dataset: Dataset, history: str | None = None) -> TrainingSet:
        """Read them all. `history` is the column that names its risks, if their past is to count."""
        columns = [*self._columns, *([history, *history_columns(self.summary)] if history else [])]
        rows = dataset.scan(columns, **({} if self.sample == "all" else {HOLDOUT: self.sample == "holdout"}))
        if not history:
            return self._of(rows, self.outcomes)
        rows[RISK] = rows[history]
        return replace(
            self._of(rows, self.outcomes), history=HistorySource(history, self.summary, booked_movements(dataset))
        )

    def within(self, *partitions: Partition) -> TrainingSet:
        """Read those in some partitions."""
        table = pa.concat_tables(partition.table([*self._columns, HOLDOUT]) for partition in partitions)
        if self.sample != "all":
            table = table.filter(table[HOLDOUT].to_numpy() == (self.sample == "holdout"))
        return self._of(table.drop_columns(HOLDOUT).to_pandas(), self.outcomes.within(*partitions))

    def bounded(self, dataset: Dataset) -> TrainingSet:
        """Read them all or, of a partitioned book, a fair sample that is as large as any other book."""
        if not self.summary.is_partitioned:
            return self.whole(dataset)
        return self.within(*dataset.parts()[:HELD_SAMPLE])

    def by_partition(
        self, dataset: Dataset, executor: Executor | None, scratch: Path | None
    ) -> Partitioned[TrainingSet]:
        """Return a way to read those of each partition."""
        parts, used = dataset.parts(), self.summary.reconciliation.used
        sampled = math.ceil(len(parts) * SAMPLED_CLAIMS / max(min(used.claims, used.rows), 1))
        return Partitioned([partial(self.within, part) for part in parts], min(sampled, len(parts)), executor, scratch)

    @property
    def _columns(self) -> list[str | None]:
        summary, schema = self.summary, self.summary.schema
        return [
            *schema.factors,
            schema.policy,
            schema.time,
            *self.response.columns(summary),
            RIVAL if summary.rival else None,
        ]

    def _of(self, rows: pd.DataFrame, outcomes: Outcomes) -> TrainingSet:
        response, schema = self.response, self.summary.schema
        if self.rival:
            rows[INCUMBENT] = response.supplied_rates(rows, response.supplied(self.summary)[self.rival])
        exposed = outcomes.totals(rows)[1] > 0
        rows, factors = rows if exposed.all() else rows[exposed], (schema.categorical, schema.continuous)
        return TrainingSet(rows, response, outcomes, factors, schema.policy, schema.time)


def as_known(dataset: Dataset, response: Response, outcomes: Outcomes, align: Alignment) -> dict[str, pd.DataFrame]:
    """Return, for a response and each of its parts, `Outcomes.as_known` indexed by row."""
    money, columns = dataset.summary.money, [ROW, EXPOSURE, *response.columns(dataset.summary)]
    if money.as_at:
        columns += [START, *([STOP] if money.has_terms else [])]
    rows = align.only(response.outcome_factors).read(dataset, columns)
    return {part: outcomes.as_known(rows, money, part).set_axis(rows[ROW]) for part in (ITSELF, *response.parts)}
