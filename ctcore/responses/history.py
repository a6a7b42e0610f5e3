"""A response's outcomes as the past of a risk: in full, as far as they are known, and as they came in."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.history import periods
from ctcore.history.context import RiskRows
from ctcore.history.rule import HistoryMeasure
from ctcore.indication.restating import restated
from ctcore.portfolio.build.cover.exposure import DAY
from ctcore.portfolio.columns import EXPOSURE, ROW, START, STOP
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.summary import Summary
from ctcore.responses.response import ITSELF, Outcomes
from ctcore.responses.restated_claims import RestatedClaims

Rates = Mapping[HistoryMeasure, Floats]  # by the factors alone; claim counts come before cost


def history_columns(summary: Summary) -> list[str]:
    """Name the columns that `risk_rows` reads, besides the response's own."""
    money = summary.money
    dated = [START, *([STOP] if money.has_terms else [])] if money.as_at else []
    return [ROW, *periods.period_columns(summary), *dated]


def booked_movements(dataset: Dataset) -> pd.DataFrame | None:
    """Read a portfolio's table of claims, if that says when they were booked."""
    return dataset.claims() if dataset.summary.money.has_booking_dates else None


def risk_rows(
    rows: pd.DataFrame,
    risk: "pd.Series",
    summary: Summary,
    outcomes: Outcomes,
    movements: pd.DataFrame | None,
    rates: Rates,
) -> RiskRows:
    """Lay out some of a portfolio's rows as history. `movements` are its `booked_movements`."""
    start, stop = periods.of_portfolio(rows, summary.schema)
    table = {"row": rows[ROW].to_numpy(), "risk": periods.risk_keys(risk), "start": start, "stop": stop}
    table |= {"exposure": rows[EXPOSURE].to_numpy(float)} | measured(rows, outcomes, summary.money, rates)
    # Periods that are only numbered cannot be set against dates.
    if movements is None or not summary.money.as_at or START not in rows:
        return RiskRows(pd.DataFrame(table), list(rates))
    as_at = float(periods.in_years(pd.Series([pd.Timestamp(summary.money.as_at) + DAY]))[0])
    return RiskRows(
        pd.DataFrame(table), list(rates), _as_booked(movements[movements["row"].isin(rows[ROW])], outcomes), as_at
    )


def measured(rows: pd.DataFrame, outcomes: Outcomes, money: MoneyFacts, rates: Rates) -> dict[str, Floats]:
    """Return the columns of `RiskRows.table` that are of each measure."""
    columns: dict[str, Floats] = {}
    for measure, rate in rates.items():
        part = "frequency" if measure == "claims" and isinstance(outcomes, RestatedClaims) else ITSELF
        (actual, exposure), known = outcomes.totals(rows, part), outcomes.as_known(rows, money, part)
        columns |= {f"actual_{measure}": actual, f"expected_{measure}": rate * exposure}
        columns |= {f"reported_{measure}": known["claims"].to_numpy(), f"share_{measure}": known["known"].to_numpy()}
    return columns


def _as_booked(movements: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """Return what each movement added. A claim is capped as it then stood, whatever it came to later."""
    movements = movements.sort_values(["claim", "booked"], kind="stable")
    claim = movements["claim"].to_numpy()
    # What is booked on the day that cover begins was too late for its price.
    table = pd.DataFrame({name: periods.in_years(movements[name] + DAY) for name in ("lost", "booked")})
    table["row"] = movements["row"].to_numpy()
    if not isinstance(outcomes, RestatedClaims):
        return table.assign(claims=movements["count"].to_numpy(float))
    so_far, whole = movements.groupby("claim")[["count", "amount"]].cumsum(), outcomes.claims.loc[claim]
    counted = (
        so_far["count"].to_numpy() * whole["covered"].to_numpy() if outcomes.basis.has_counts else whole["counted"]
    )
    then = whole.assign(incurred=so_far["amount"].to_numpy(), counted=np.asarray(counted)).reset_index(drop=True)
    totals = restated(then, outcomes.basis, outcomes.money)[["known_count", "known_cost"]]
    added = totals - totals.groupby(claim).shift(fill_value=0.0)
    return table.assign(claims=added["known_count"], cost=added["known_cost"])
