"""The default model, laid open: its tables, one price step by step, and a segment's interval."""

import numpy as np
import pandas as pd
from scipy import sparse

from ctcore.arrays import Floats
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.inputs import numbers, refuse_rows, require_columns
from ctcore.models.manual.factors import Factor, row_labels
from ctcore.models.manual.manual import TwoWayTable, interval
from ctcore.models.manual.terms import Places
from ctcore.wording import listed

LEVEL, INTERACTIONS = "overall level", "interactions"


def waterfall(model: BuhlmannModel, frame: pd.DataFrame) -> pd.DataFrame:
    """Return each policy's prior, a multiplier for each step, and its price."""
    manual, codes, tariff = model.manual, model.encode(frame), model.prior_relativity(frame)
    names, rows = [factor.name for factor in manual.factors], manual.factor_rows(codes)
    price = model.member_rates(codes).mean(1)
    steps = [("prior", tariff * model.prior)]
    if model.manual_fit.options.prior_col:
        steps.append((LEVEL, np.full(len(frame), model.fit.mean_rate / model.prior)))
    logs = dict(zip(names, manual.effects[codes].T, strict=True))
    for table in manual.tables:
        pair = tuple(names[t] for t in table.pair)
        coordinate_effects = sum(logs.pop(name) for name in pair) if pair == model.manual_fit.options.coordinates else 0
        logs[table_name(model, table)] = table.at(rows) + coordinate_effects
    steps += [(name, np.exp(log)) for name, log in logs.items()]
    steps += [(INTERACTIONS, price / model.manual_rates(codes)), ("price", price * tariff)]
    # Built by position, since a factor may share a step's name.
    return pd.DataFrame(np.column_stack([values for _, values in steps]), frame.index, [name for name, _ in steps])


def table_name(model: BuhlmannModel, table: TwoWayTable) -> str:
    """Return a two-way table's name."""
    return " x ".join(model.fit.factors[t].name for t in table.pair)


def relativities(model: BuhlmannModel) -> dict[str, pd.DataFrame]:
    """Return the one-way and two-way tables by name, with their intervals."""
    manual, tables = model.manual, {}
    credibility = model.credibility(np.arange(len(manual.effects), dtype=np.int32))
    for factor, span in zip(manual.factors, manual.spans, strict=True):
        table = _with_interval(row_labels(factor), manual.effects[span], manual.row_variance[span])
        tables[factor.name] = table.assign(credibility=credibility[span], exposure=factor.exposure)
    for grid, cells in zip(manual.tables, manual.table_cells, strict=True):
        first, second = (
            _group_labels(manual.factors[t], groups)
            for t, groups in zip(grid.pair, (grid.first, grid.second), strict=True)
        )
        labels = first.add_prefix("first_").merge(second.add_prefix("second_"), how="cross")
        variance = np.diag(manual.covariance)[cells.values.ravel()]
        tables[table_name(model, grid)] = _with_interval(labels, grid.values.ravel(), variance)
    return tables


def _with_interval(labels: pd.DataFrame, effects: Floats, variance: Floats) -> pd.DataFrame:
    lower, upper = interval(np.exp(effects), variance)
    return labels.assign(relativity=np.exp(effects), lower=lower, upper=upper)


def _group_labels(factor: Factor, groups: Places) -> pd.DataFrame:
    """Return what `row_labels` does, for rows that are merged into groups."""
    rows = row_labels(factor)
    by_group = rows.groupby(groups)
    labels = pd.DataFrame({"level": by_group["level"].agg(lambda names: listed(filter(None, names), len(names)))})
    if factor.points:
        labels["at_least"], labels["below"] = (
            by_group["at_least"].first(skipna=False),
            by_group["below"].last(skipna=False),
        )
    return labels


def segments(
    model: BuhlmannModel, frame: pd.DataFrame, by: list[str], exposure_col: str, history: Floats
) -> pd.DataFrame:
    """Return each segment's exposure, its mean price, and the 95% interval of its true mean rate.

    `history` multiplies each policy's price.
    """
    require_columns(frame, [*by, exposure_col])
    exposure, codes = numbers(frame[exposure_col]), model.encode(frame)
    refuse_rows(frame[exposure_col], ~(exposure >= 0), "missing or negative")
    expected = exposure * history * model.member_rates(codes).mean(1) * model.prior_relativity(frame)
    grouped = pd.DataFrame({"exposure": exposure, "expected": expected}).groupby(
        [frame[name].reset_index(drop=True) for name in by], observed=True, dropna=False
    )
    totals, segment, terms = grouped.sum(), grouped.ngroup().to_numpy(), model.manual.terms(codes)
    share = expected / totals["expected"].to_numpy().clip(min=1e-300)[segment]
    shares = sparse.coo_array((share.repeat(terms.shape[1]), (segment.repeat(terms.shape[1]), terms.ravel())))
    beyond = np.bincount(segment, share * np.sqrt(model.variance_beyond(frame))) ** 2
    price = (totals["expected"] / totals["exposure"]).to_numpy()
    lower, upper = interval(price, model.manual.segment_variance(shares) + beyond)
    return totals[["exposure"]].assign(price=price, lower=lower, upper=upper)
