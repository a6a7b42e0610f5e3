"""Reads a stored portfolio as the history of its risks."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.history import periods
from ctcore.history.context import PastExperience, RiskContext, RiskRows
from ctcore.history.fitting import fit_history
from ctcore.history.rule import HistoryMeasure
from ctcore.models.history import refuse_reserved
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.dataset import Dataset, joined_claims
from ctcore.portfolio.profiling import role_in_words
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.summary import ColumnProfile, Summary
from ctcore.predictors.history import WithHistory, rates_by_factors
from ctcore.predictors.predictor import Composite, Storable
from ctcore.responses.cost import Cost
from ctcore.responses.frequency import Frequency
from ctcore.responses.history import booked_movements, history_columns, risk_rows
from ctcore.responses.response import Outcomes, Response

MOST_TRIED = 500_000  # rows, of whole risks, on which a review finds what history would add


def risk_columns(summary: Summary) -> list[str]:
    """List the columns that could name a risk, with the policy's first. None can unless the rows have an order."""
    if not periods.has_periods(summary.schema):
        return []
    columns = [column for column in summary.profile if _could_name_a_risk(column) and _repeats(column, summary)]
    return [column.column for column in sorted(columns, key=lambda column: column.role != "policy")]


def _could_name_a_risk(column: ColumnProfile) -> bool:
    if column.role == "unused":
        return column.reason in ("identifier", "many-levels", "personal", "ambiguous")
    return column.role in ("policy", "categorical", "not-modelled")


def _repeats(column: ColumnProfile, summary: Summary) -> bool:
    return 1 < column.distinct < summary.reconciliation.used.rows - column.missing


def check_risk_column(summary: Summary, name: str) -> None:
    """Refuse a column that cannot name the risks of a portfolio, and say why."""
    if not (column := next((column for column in summary.profile if column.column == name), None)):
        raise InputError(f"The portfolio has no column {name!r} to take history by.")
    if not periods.has_periods(summary.schema):
        raise InputError(
            "History needs to know which rows are earlier. Import the portfolio with its column of time (--time), or "
            "its dates."
        )
    if not _could_name_a_risk(column):
        raise InputError(
            f"{name} cannot name a risk, since it was imported as: {role_in_words(column).lower()}. Name the column of "
            "a policy, a fleet, a scheme or a broker."
        )
    if not _repeats(column, summary):
        raise InputError(f"History needs several risks, some with more than one row, and {name} does not give that.")
    refuse_reserved(summary.schema.factors)


def column_in(name: str, trained: Schema, other: Schema) -> str:
    """Return another portfolio's name for the column of a model's risks."""
    theirs = {folded(column): column for column in other.columns}.get(folded(name))
    if not (theirs := theirs or (other.policy if name == trained.policy else None)):
        raise InputError(f"This model prices each risk on its history, and this data lacks {name}, which names it.")
    if not periods.has_periods(other):
        raise InputError("This model prices each risk on its history, so this data needs dates or a time column.")
    return theirs


def context(model: WithHistory, response: Response, books: list[tuple[Dataset, Alignment]]) -> RiskContext:
    """Return the context of the last of some portfolios. The first is the model's own, whose rows it sees too.

    A period that both hold counts once, as the later has it.
    """
    rule, trained = model.rule, books[0][0].summary.schema
    by_book = []
    for dataset, align in books:
        rows = align.read(dataset, [*response.columns(dataset.summary), *history_columns(dataset.summary)])
        risk = dataset.column(column_in(rule.risk, trained, dataset.summary.schema))
        rates = rates_by_factors(model.by_factors, response, rows)
        outcomes = response.outcomes(dataset, align)
        by_book.append(risk_rows(rows, risk, dataset.summary, outcomes, booked_movements(dataset), rates))
    parts = by_book[-1].entries(rule.stages)
    if len(books) > 1:
        by_policy = all(dataset.summary.schema.policy for dataset, _ in books)
        earlier, later = (
            _period_keys(rows, dataset, by_policy=by_policy) for rows, (dataset, _) in zip(by_book, books, strict=True)
        )
        # Its rows' numbers are another file's.
        parts += [part.assign(row=-part["row"]) for part in by_book[0].only(~earlier.isin(later)).entries(rule.stages)]
    return RiskContext(rule, by_book[-1], PastExperience.of(parts), is_in_price=True)


def _period_keys(rows: RiskRows, dataset: Dataset, *, by_policy: bool) -> pd.MultiIndex:
    policy = dataset.summary.schema.policy
    policies = [periods.risk_keys(dataset.column(policy))] if by_policy and policy else []
    return pd.MultiIndex.from_arrays([rows["risk"], rows["start"], *policies])


def tried(
    dataset: Dataset,
    align: Alignment,
    model: Storable,
    scored: Scored,
    frequency: Scored | None,
    policies: Callable[["pd.Series"], pd.DataFrame],
) -> RiskContext | None:
    """Fit each policy's history to the scores of a model that has none, if policies come back in later periods.

    `frequency` is the scored table of that part of a cost model, if it has one, and `policies` reads rows to price.
    """
    summary, response, basis = dataset.summary, scored.layout.response, scored.layout.basis
    policy = summary.schema.policy
    if not isinstance(response, Frequency | Cost) or (basis and basis.is_outdated):
        return None
    if not policy or policy not in risk_columns(summary):
        return None
    columns = [*response.columns(summary), *history_columns(summary), policy]
    rows, outcomes, movements = _sample(dataset, align, response, columns, policy)
    scores = scored.within("all").rows_numbered(rows[ROW], ["row", "holdout", scored.layout.estimate]).set_index("row")
    rows = rows[rows[ROW].isin(scores.index)]
    scores = scores.loc[rows[ROW]]
    if scores["holdout"].all():
        return None

    rates: dict[HistoryMeasure, np.ndarray] = {}
    if frequency:
        counted = frequency.within("all").rows_numbered(rows[ROW], ["row", "price"]).set_index("row")["price"]
        rates["claims"] = counted.reindex(scores.index, fill_value=0.0).to_numpy(float)
    elif isinstance(model, Composite) and "frequency" in response.parts:
        rates["claims"] = model.in_part("frequency").predict(policies(rows[ROW]))
    rates["cost" if response.is_money else "claims"] = scores[scored.layout.estimate].to_numpy(float)
    laid_out = risk_rows(rows, rows[policy], summary, outcomes, movements, rates)
    rule = fit_history(laid_out.only(~scores["holdout"].to_numpy()), policy)
    return RiskContext(rule, laid_out, laid_out.past(rule.stages), is_in_price=False)


def _sample(
    dataset: Dataset, align: Alignment, response: Response, columns: list[str], policy: str
) -> tuple[pd.DataFrame, Outcomes, pd.DataFrame | None]:
    """Return up to about `MOST_TRIED` rows of whole policies, with their outcomes and any booked movements."""
    outcomes, align = response.outcomes(dataset, align), align.only(response.outcome_factors)
    if not dataset.summary.is_partitioned:
        rows = align.read(dataset, columns)
        is_sampled = periods.risk_keys(rows[policy]) % np.uint64(1 + len(rows) // MOST_TRIED) == 0
        return rows[is_sampled], outcomes, booked_movements(dataset)
    parts = [part for part in dataset.parts() if part.first + part.rows / 2 < MOST_TRIED or not part.number]
    rows = pd.concat([align.read_partition(part, columns) for part in parts], ignore_index=True)
    movements = joined_claims([part.claims() for part in parts]) if dataset.summary.money.has_booking_dates else None
    return rows, outcomes.within(*parts), movements
