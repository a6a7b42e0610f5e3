"""Checks the arguments of `BurningCost.fit`, and hands its data frame to the builder that files go through."""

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
from ctcore.portfolio.build.building import build_portfolio
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, RENEWING, ROW, START
from ctcore.portfolio.money import ALL_CLAIMS, MoneyFacts, NotCovered
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.schema import CoverSchema, ExtractFacts, HoldoutSchema, PerilColumns, Schema
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.sources.raw_table import RawTable
from ctcore.portfolio.sources.typed_table import TypedTable


def as_portfolio(
    frame: pd.DataFrame,
    claims_col: str | Mapping[str, str] | None,
    amount_col: str | Mapping[str, str],
    exposure_col: str,
    time_col: str | None,
    not_covered: Mapping[str, tuple[str, Sequence[Any]]],
    specification: CostSpecification,
) -> tuple[pd.DataFrame, pd.DataFrame, MoneyFacts]:
    """Return a frame's rows with exposure, its table of claims, and what they hold. Nothing is suggested or asked."""
    amounts = _by_peril(amount_col)
    counts = {} if claims_col is None else _by_peril(claims_col)
    alike = claims_col is None or counts.keys() == amounts.keys()
    if not (alike and amounts and not_covered.keys() <= amounts.keys()):
        raise InputError("claims_col and amount_col must name the same perils, and not_covered only those.")
    inputs = [*specification.categorical, *specification.continuous, *filter(None, [specification.prior_col])]
    if used := [name for name in (*counts.values(), *amounts.values()) if name in inputs]:
        raise InputError(f"Column {used[0]!r} is the outcome, so it cannot be a factor or the prior too.")
    kept = list(dict.fromkeys([*inputs, *filter(None, [specification.policy_col])]))
    require_columns(frame, [*kept, *amounts.values(), *filter(None, [time_col])])
    checked = {}
    for peril, amount in amounts.items():
        if counts:
            checked[str(counts[peril])], checked[str(amount)] = _outcomes(frame, counts[peril], amount, exposure_col)
        else:
            checked[str(amount)] = _costs(frame, amount, exposure_col)
    exposure = checked[str(exposure_col)] = numbers(frame[exposure_col])
    if (exposed := int((exposure > 0).sum())) < LEAST_ROWS:
        raise InputError(f"{exposed} rows with exposure are too few to learn from; the least is {LEAST_ROWS}.")

    schema = Schema(
        CoverSchema(exposure=str(exposure_col)),
        holdout=HoldoutSchema(share=0.0),
        perils=[PerilColumns(name, str(counts[name]) if counts else None, str(amounts[name])) for name in amounts],
        not_covered={
            name: _cover(frame, factor, levels, specification) for name, (factor, levels) in not_covered.items()
        },
    )
    files = SourceFiles(TypedTable(RawTable("The data", pd.DataFrame(checked))))
    built = build_portfolio(files, schema, ExtractFacts(), [])
    assert built.claims is not None
    # The factors stay as the caller typed them, as they will be in `predict`.
    places = built.frame[ROW].to_numpy()
    rows = frame[kept].iloc[places]
    rows = rows.assign(**{name: built.frame[name].to_numpy() for name in (ROW, EXPOSURE, RENEWING, HOLDOUT)})
    if not time_col:
        return rows, built.claims, built.money
    starts, as_at = _starts(frame[time_col], exposure)
    rows[START] = starts[places]
    lost = pd.to_datetime(middles(rows), unit="D")[places.searchsorted(built.claims["row"])]
    return rows, built.claims.assign(lost=lost), built.money.model_copy(update={"as_at": as_at})


def _by_peril(columns: str | Mapping[str, str]) -> dict[str, str]:
    return {ALL_CLAIMS: columns} if isinstance(columns, str) else dict(columns)


def _costs(frame: pd.DataFrame, amount_col: str, exposure_col: str) -> Floats:
    """Return the amounts of a frame with no counts. Nothing else can say that a missing one is nil."""
    require_columns(frame, [exposure_col])
    amount, exposure = numbers(frame[amount_col]), numbers(frame[exposure_col])
    for name, values in ((amount_col, amount), (exposure_col, exposure)):
        refuse_rows(frame[name], np.isnan(values), "missing")
    refuse_rows(frame[exposure_col], exposure < 0, "negative")
    refuse_rows(frame[exposure_col], (exposure == 0) & (amount != 0), "zero beside an amount")
    return amount


def _outcomes(frame: pd.DataFrame, claims_col: str, amount_col: str, exposure_col: str) -> tuple[Floats, Floats]:
    claims, exposure = outcomes(frame, claims_col, exposure_col, need_claims=False)
    amount = numbers(frame[amount_col])
    refuse_rows(frame[amount_col], np.isnan(amount) & (claims > 0), "missing beside a claim")
    amount = np.nan_to_num(amount)
    refuse_rows(frame[exposure_col], (exposure == 0) & (amount != 0), "zero beside an amount")
    return claims, amount


def _starts(time: "pd.Series", exposure: Floats) -> tuple[Any, date]:
    """Return when each row's cover starts, and the last day of any. A year's cover is centred on the middle of it.

    A file's rows are dated in whole days, and only its latest year's are taken to renew. A frame's are dated exactly,
    and all of them stand for the book that is to be priced.
    """
    refuse_rows(time, time.isna().to_numpy(), "missing")
    length = pd.to_timedelta(exposure.clip(max=1) * DAYS_A_YEAR, "D")
    if time.dtype.kind == "M":
        start = pd.DatetimeIndex(time).tz_localize(None)
        return start, (start + length).max().date()
    years = numbers(time)
    refuse_rows(time, ~((years >= 1900) & (years <= 2200) & (years % 1 == 0)), "neither a date nor a year")
    midyear = pd.to_datetime(pd.DataFrame({"year": years, "month": 7, "day": 2})).to_numpy()
    return midyear - length / 2, date(int(years.max()), 12, 31)


def _cover(frame: pd.DataFrame, factor: str, levels: Sequence[Any], specification: CostSpecification) -> NotCovered:
    if factor not in specification.categorical or isinstance(levels, str):
        raise InputError("not_covered must give each peril one of categorical_cols, and a list of its levels.")
    names = list(labels(pd.Series(list(levels))))
    if stray := set(names) - set(labels(frame[factor])):
        raise InputError(f"Factor {factor!r} has no level {min(stray)!r}.")
    return NotCovered(factor=factor, levels=names)
