"""Changes to one peril. They follow every change to the tables, and act on that peril's share of the rate."""

import numpy as np
from pydantic import BaseModel

from ctcore.indication.build_up import peril_named
from ctcore.pricing import grid
from ctcore.pricing.applying import WorkingRates
from ctcore.pricing.changes import Changes, MultiplyPeril


class PerilMultipliers(BaseModel, frozen=True):
    """One change to a peril, worked out: a multiplier for each row of a proposal's table, or one for every policy."""

    peril: int
    table: int | None
    multipliers: list[float]


def with_edges(rates: WorkingRates, changes: Changes) -> WorkingRates:
    """Cut the tables at the ends of every range for which a peril is changed."""
    for change in changes:
        if isinstance(change, MultiplyPeril) and (values := change.values) and not values.levels:
            t = rates.place(values.factor)
            factor = rates.tables[t].factor
            rates = rates.with_cuts(t, list(grid.edges_of(values, factor, rates.book.values[factor.name])))
    return rates


def multipliers(rates: WorkingRates, changes: Changes) -> list[PerilMultipliers]:
    """Work out each change to a peril, on tables that are cut `with_edges`."""
    names, worked_out = [peril.name for peril in rates.book.perils], []
    for change in (change for change in changes if isinstance(change, MultiplyPeril)):
        k = names.index(peril_named(change.peril, names))
        if not (values := change.values):
            worked_out.append(PerilMultipliers(peril=k, table=None, multipliers=[change.multiplier]))
            continue
        t = rates.place(values.factor)
        factor = rates.tables[t].factor
        grid.refuse_cover_flag(factor, rates.book.cover_flags)
        if values.levels:
            rows = grid.rows_named(factor, values.levels)
        else:
            rows = grid.bands_between(factor, *grid.edges_of(values, factor, rates.book.values[factor.name]))
        by_row = np.where(np.isin(np.arange(factor.n_rows), rows), change.multiplier, 1.0)
        worked_out.append(PerilMultipliers(peril=k, table=t, multipliers=by_row.tolist()))
    return worked_out
