"""Reads a stored portfolio as a response has it: for learning from, and as far as it is yet known."""

import pandas as pd

from ctcore.analysis.layout import Sample
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, INCUMBENT, RISK, ROW, START, STOP
from ctcore.portfolio.dataset import Dataset
from ctcore.predictors.predictor import HistorySource, TrainingSet
from ctcore.responses.history import booked_movements, history_columns
from ctcore.responses.response import ITSELF, Outcomes, Response


def training_set(
    dataset: Dataset, response: Response, rival: str | None, sample: Sample = "learning", *, history: str | None = None
) -> TrainingSet:
    """Read some rows of a model's own portfolio, with the rates of the `rival` in force that it needs, if any.

    `history` is the column that names its risks, if their past is to count. Audit-only columns are never read,
    so they cannot reach a model.
    """
    summary, schema = dataset.summary, dataset.summary.schema
    outcomes = response.outcomes(dataset, Alignment.between(schema, schema))
    columns = [*schema.factors, schema.policy, schema.time, *response.columns(summary)]
    columns += [history, *history_columns(summary)] if history else []
    rows = dataset.scan(columns, **({} if sample == "all" else {HOLDOUT: sample == "holdout"}))
    if history:
        rows[RISK] = rows[history]
    if rival:
        rows[INCUMBENT] = response.supplied_rates(rows, response.supplied(summary)[rival])
    exposed = outcomes.totals(rows)[1] > 0
    factors = schema.categorical, schema.continuous
    return TrainingSet(
        rows if exposed.all() else rows[exposed],
        response,
        outcomes,
        factors,
        schema.policy,
        schema.time,
        history=HistorySource(history, summary, booked_movements(dataset)) if history else None,
    )


def as_known(dataset: Dataset, response: Response, outcomes: Outcomes, align: Alignment) -> dict[str, pd.DataFrame]:
    """Return, for a response and each of its parts, `Outcomes.as_known` indexed by row."""
    money, columns = dataset.summary.money, [ROW, EXPOSURE, *response.columns(dataset.summary)]
    if money.as_at:
        columns += [START, *([STOP] if money.has_terms else [])]
    rows = align.only(response.outcome_factors).read(dataset, columns)
    return {part: outcomes.as_known(rows, money, part).set_axis(rows[ROW]) for part in (ITSELF, *response.parts)}
