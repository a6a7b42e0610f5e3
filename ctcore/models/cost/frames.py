"""Checks a user's data frame, and lays it out as a stored portfolio is."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.indication.restating import middles
from ctcore.models.cost.fitting import CostSpecification
from ctcore.models.inputs import LEAST_ROWS, numbers, outcomes, refuse_rows, require_columns
from ctcore.models.manual.factors import labels
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, RENEWING, ROW, START
from ctcore.portfolio.money import ALL_CLAIMS, Money, NotCovered, Peril
from ctcore.portfolio.periods import DAYS_A_YEAR


def as_portfolio(
    frame: pd.DataFrame,
    claims_col: str | Mapping[str, str],
    amount_col: str | Mapping[str, str],
    exposure_col: str,
    time_col: str | None,
    not_covered: Mapping[str, tuple[str, Sequence[Any]]],
    plan: CostSpecification,
) -> tuple[pd.DataFrame, pd.DataFrame, Money]:
    """Its rows, its table of claims, and what they hold."""
    counts, amounts = ({ALL_CLAIMS: c} if isinstance(c, str) else dict(c) for c in (claims_col, amount_col))
    if counts.keys() != amounts.keys() or not counts or not not_covered.keys() <= counts.keys():
        raise InputError("claims_col and amount_col must name the same perils, and not_covered only those.")
    inputs = [*plan.categorical, *plan.continuous, *filter(None, [plan.prior_col])]
    if used := [name for name in (*counts.values(), *amounts.values()) if name in inputs]:
        raise InputError(f"Column {used[0]!r} is the outcome, so it cannot be a factor or the prior too.")
    kept = list(dict.fromkeys([*inputs, *filter(None, [plan.policy_col])]))
    require_columns(frame, [*kept, *amounts.values(), *filter(None, [time_col])])
    found = {name: _outcomes(frame, counts[name], amounts[name], exposure_col) for name in counts}
    exposure = numbers(frame[exposure_col])
    if (exposed := int((exposure > 0).sum())) < LEAST_ROWS:
        raise InputError(f"{exposed} rows with exposure are too few to learn from; the least is {LEAST_ROWS}.")

    rows = frame[kept].assign(**{ROW: np.arange(len(frame)), EXPOSURE: exposure, RENEWING: exposure, HOLDOUT: False})
    as_at = None
    if time_col:
        rows[START], as_at = _starts(frame[time_col], exposure)
    lost = pd.to_datetime(middles(rows), unit="D")
    perils, tables = [], []
    for k, name in enumerate(sorted(found, key=lambda name: -found[name][1].sum())):
        count, amount = found[name]
        rule = _cover(frame, *not_covered[name], plan) if name in not_covered else None
        perils.append(Peril(name=name, claims=count.sum(), amount=amount.sum(), not_covered=rule))
        table = pd.DataFrame({"row": rows[ROW].to_numpy(), "peril": k, "count": count, "amount": amount, "lost": lost})
        tables.append(table[(count > 0) | (amount != 0)])
    movements = pd.concat(tables, ignore_index=True).assign(claim=lambda table: table.index, reference="")
    return rows[exposure > 0], movements, Money(perils=perils, as_at=as_at)


def _outcomes(frame: pd.DataFrame, claims_col: str, amount_col: str, exposure_col: str) -> tuple[Floats, Floats]:
    claims, exposure = outcomes(frame, claims_col, exposure_col, need_claims=False)
    amount = numbers(frame[amount_col])
    refuse_rows(frame[amount_col], np.isnan(amount) & (claims > 0), "missing beside a claim")
    amount = np.nan_to_num(amount)
    refuse_rows(frame[exposure_col], (exposure == 0) & (amount != 0), "zero beside an amount")
    return claims, amount


def _starts(time: "pd.Series", exposure: Floats) -> tuple[Any, date]:
    """When each row's cover starts, and the last day of any. A year's cover is centred on 1 July."""
    refuse_rows(time, time.isna().to_numpy(), "missing")
    length = pd.to_timedelta(exposure.clip(max=1) * DAYS_A_YEAR, "D")
    if time.dtype.kind == "M":
        start = pd.DatetimeIndex(time).tz_localize(None)
        return start, (start + length).max().date()
    years = numbers(time)
    refuse_rows(time, ~((years >= 1900) & (years <= 2200) & (years % 1 == 0)), "neither a date nor a year")
    return pd.to_datetime(pd.DataFrame({"year": years, "month": 7, "day": 2})).to_numpy() - length / 2, date(
        int(years.max()), 12, 31
    )


def _cover(frame: pd.DataFrame, factor: str, levels: Sequence[Any], plan: CostSpecification) -> NotCovered:
    if factor not in plan.categorical or isinstance(levels, str):
        raise InputError("not_covered must give each peril one of categorical_cols, and a list of its levels.")
    names = list(labels(pd.Series(list(levels))))
    if stray := set(names) - set(labels(frame[factor])):
        raise InputError(f"Factor {factor!r} has no level {min(stray)!r}.")
    return NotCovered(factor=factor, levels=names)
