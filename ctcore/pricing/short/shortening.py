"""Makes a tariff of tables short, and adds any two-way tables."""

from dataclasses import replace
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.manual import TwoWayTable
from ctcore.pricing import changes as kinds
from ctcore.pricing.applying import WorkingRates, pooled
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.short import merging
from ctcore.pricing.short.candidates import OneWayCandidate
from ctcore.pricing.short.merging import Groups
from ctcore.pricing.short.two_way import TwoWayAxis, TwoWayCandidate
from ctcore.pricing.short.validating import EVERY_ROW, LengthChoice, Shortener, TariffForm
from ctcore.wording import counted


def _shaped_by(rates: WorkingRates) -> tuple[RenewalBook, kinds.Changes]:
    """Return all that a tariff's tables depend on, which is not its level."""
    level = kinds.AnyTarget | kinds.MultiplyPeril | kinds.Limits | kinds.Rebase | kinds.Lapses
    changes = [change for change in rates.changes if not isinstance(change, level)]
    while changes and isinstance(changes[-1], kinds.TablesOnly):
        changes.pop()
    return rates.book, tuple(changes)


@cached(LRUCache(4), key=_shaped_by, lock=Lock())
def shortener(rates: WorkingRates) -> Shortener:
    """Return the short tariffs of some tables. They are remembered, so that trying another length is quick."""
    return Shortener.of(rates)


def form_of(options: Shortener, change: kinds.TablesOnly) -> TariffForm:
    """Return the short tariff that a change asks for. With every row, it only says which two-way tables to add."""
    if isinstance(change.rows, str):
        return options.shortest(two_way=change.two_way)
    if change.rows < options.fewest_rows:
        raise InputError(
            f"The tariff needs at least {counted(options.fewest_rows, 'row')}, to keep apart what the earlier changes "
            "have set apart, and whatever decides cover."
        )
    return TariffForm(change.rows, change.two_way and options.two_way_earns)


def choice(rates: WorkingRates, change: kinds.TablesOnly) -> LengthChoice:
    """Return the lengths that a tariff of tables could have, and the one that a change asks for."""
    options = shortener(rates)
    return options.choice(EVERY_ROW if change.rows == "every" else form_of(options, change))


def shortened(rates: WorkingRates, change: kinds.TablesOnly) -> WorkingRates:
    """Merge the rows of a tariff of tables, as a change asks. Its total stays as it was."""
    options = shortener(rates)
    form, before = form_of(options, change), rates.rate
    merged, count = options.merged(form), len(options.one_ways)
    if change.rows != "every":
        for table, (groups, rows) in zip(options.one_ways, merged, strict=False):
            rates = _with_groups(rates, table, groups) if rows else _without_table(rates, table.t)
        rates = replace(rates, is_short=True)
    for pair, (groups, rows) in zip(options.two_ways, merged[count:], strict=False):
        if rows:
            rates = _with_two_way(rates, pair, groups)
    return rates.at_total_of(before)


def _banded(rates: WorkingRates, t: int, cuts: Floats, groups: Groups) -> tuple[WorkingRates, Groups]:
    """Cut a table at the edges between `groups` of bands, and return the group of each of its bands."""
    kept = cuts[np.diff(groups[: len(cuts) + 1]) > 0]
    rates = rates.with_cuts(t, kept.tolist())
    return rates, np.searchsorted(kept, [-np.inf, *rates.tables[t].factor.cuts], side="right")


def _with_groups(rates: WorkingRates, table: OneWayCandidate, groups: Groups) -> WorkingRates:
    if table.cuts is not None:
        rates, pool = _banded(rates, table.t, table.cuts, groups)
    else:
        assert table.entry_of_row is not None
        pool = groups[table.entry_of_row[table.entry_of_row < len(groups)]]
    return _merged_rows(rates, table.t, pool)


def _merged_rows(rates: WorkingRates, t: int, pool: Groups) -> WorkingRates:
    """Make one row of each pool of a table's first rows, with the means of their intervals and current relativities."""
    rows, table, volumes = np.arange(len(pool)), rates.tables[t], rates.volumes(t)[: len(pool)]

    def mean(values: Floats) -> Floats:
        means = np.bincount(pool, volumes * values[rows])[pool] / np.bincount(pool, volumes)[pool]
        return np.append(means, values[len(pool) :])

    table = replace(table, lower=mean(table.lower), upper=mean(table.upper), current=mean(table.current))
    rates = replace(rates, tables=[table if place == t else other for place, other in enumerate(rates.tables)])
    return pooled(rates, t, rows, pool, by_hand=False)


def _without_table(rates: WorkingRates, t: int) -> WorkingRates:
    """Give every value of a factor a relativity of 1."""
    count = rates.tables[t].factor.n_rows
    return _merged_rows(rates, t, np.zeros(count, np.intp)).with_proposed(t, np.ones(count), by_hand=False)


def _with_two_way(rates: WorkingRates, table: TwoWayCandidate, groups: Groups) -> WorkingRates:
    """Add a two-way table. Its last row and column are for values that it does not know, and hold 1."""
    cells, sides = groups.reshape(table.shape), []
    down, across = cells[:, 0] // (cells[0].max() + 1), cells[0]
    for axis, axis_groups in zip(table.axes, (down, across), strict=True):
        rates, side = _side(rates, axis, axis_groups)
        sides.append(side)
    values = np.ones((down.max() + 2, across.max() + 2))
    values[np.ix_(down, across)] = np.exp(merging.pooled_logs(table.values, table.weights, groups)).reshape(table.shape)
    pair = TwoWayTable(np.array([axis.t for axis in table.axes]), sides[0], sides[1], values)
    return replace(rates, pairs=(*rates.pairs, pair), rate=rates.rate * pair.at(rates.rows))


def _side(rates: WorkingRates, axis: TwoWayAxis, groups: Groups) -> tuple[WorkingRates, Groups]:
    """Return the group of each of a factor's rows, on one side of a two-way table."""
    unknown = groups.max() + 1
    if axis.cuts is None:
        return rates, np.append(groups, unknown)[axis.place_of_row]
    rates, bands = _banded(rates, axis.t, axis.cuts, groups)
    return rates, np.append(bands, [unknown, unknown])
