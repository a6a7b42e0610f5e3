"""Puts tables whose columns and covers are known onto one grid for each factor, and says where that has gaps."""

import math
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor
from ctcore.outside.context import FileContext
from ctcore.outside.tables.axes import TableAxis
from ctcore.outside.tables.layouts import WrittenEntry, WrittenTable
from ctcore.outside.tariff import OutsideTariff, PairTable
from ctcore.tariff.bands import band_name
from ctcore.tariff.merging import banded
from ctcore.wording import capitalised, counted, listed


@dataclass(frozen=True)
class SettledTable:
    """A table of which nothing is in doubt."""

    written: WrittenTable
    axes: list[TableAxis]
    covers: list[int]
    relativities: Floats  # of each entry

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    def turned(self) -> "SettledTable":
        """Return it with its sides the other way round."""
        entries = [replace(entry, labels=entry.labels[::-1]) for entry in self.written.entries]
        return replace(self, written=replace(self.written, entries=entries), axes=self.axes[::-1])


def assemble(tables: list[SettledTable], bases: dict[str, float], context: FileContext) -> OutsideTariff:
    """Return the tariff of some tables. Tables of the same factors and cover must agree where they overlap."""
    axes: dict[str, list[TableAxis]] = {}
    for axis in (axis for table in tables for axis in table.axes):
        axes.setdefault(axis.column, []).append(axis)
    factors = {column: _factor(each) for column, each in axes.items()}
    one_way = {column: np.ones((factor.n_rows, len(bases))) for column, factor in factors.items()}
    by_columns: dict[tuple[str, ...], list[SettledTable]] = {}
    for table in tables:
        # A two-way table that is written both ways round must not count twice.
        alike = table.turned() if table.columns[::-1] in by_columns else table
        by_columns.setdefault(alike.columns, []).append(alike)
    pairs = []
    for columns, group in by_columns.items():
        sides = [factors[column] for column in columns]
        values, groups = _filled(group, sides, list(bases), context)
        if len(columns) == 1:
            one_way[columns[0]] *= values[groups[0]]
            continue
        for side, column in enumerate(columns):
            one_way[column][np.asarray(np.isnan(values).all(1 - side))[groups[side]]] = np.nan
        first, second = (list(factors).index(column) for column in columns)
        pairs.append(
            PairTable(
                pair=(first, second),
                first=groups[0],
                second=groups[1],
                relativities=np.nan_to_num(values, nan=1.0).tolist(),
            )
        )
    for column, factor in factors.items():
        _note_gaps(factor, one_way[column], axes[column], context)
    stacked = np.concatenate(list(one_way.values()))
    return OutsideTariff(
        factors=list(factors.values()),
        covers=list(bases),
        base=list(bases.values()),
        relativities=[[None if math.isnan(value) else value for value in row] for row in stacked.tolist()],
        pairs=tuple(pairs),
    )


def _factor(axes: list[TableAxis]) -> Factor:
    ranges = [each for axis in axes for each in axis.ranges.values()]
    if ranges:
        return banded(axes[0].column, sorted({end for r in ranges for end in (r.start, r.stop) if math.isfinite(end)}))
    levels = dict.fromkeys(level for axis in axes for each in axis.levels.values() for level in each)
    return Factor(name=axes[0].column, kind="categorical", levels=sorted(levels))


def _filled(
    tables: list[SettledTable], factors: list[Factor], covers: list[str], context: FileContext
) -> tuple[Floats, list[list[int]]]:
    """Return the relativities by each side's group and by cover, and the group of each of each factor's rows."""
    rows = [[axis.rows_in(factor) for axis, factor in zip(table.axes, factors, strict=True)] for table in tables]
    groups = []
    for side, factor in enumerate(factors):
        # Rows that have the same labels in every table are one group.
        memberships: list[list[tuple[int, int]]] = [[] for _ in range(factor.n_rows)]
        for t, by_side in enumerate(rows):
            for place, each in enumerate(by_side[side].values()):
                for row in each:
                    memberships[row].append((t, place))
        numbers: dict[tuple[tuple[int, int], ...], int] = {}
        groups.append([numbers.setdefault(tuple(each), len(numbers)) for each in memberships])
    values = np.full([*(max(each) + 1 for each in groups), len(covers)], np.nan)
    sources: dict[tuple[int, ...], WrittenEntry] = {}
    names = " and ".join(factor.name for factor in factors)
    for table, by_side in zip(tables, rows, strict=True):
        for entry, value in zip(table.written.entries, table.relativities, strict=True):
            if len(factors) == 2 and not value > 0:
                raise InputError(
                    f"{capitalised(entry.where)} has {entry.cell.text or 'no figure'}, but a two-way table needs a "
                    "relativity above nil in every cell."
                )
            places = [{groups[side][row] for row in by_side[side][x]} for side, x in enumerate(entry.labels)]
            for cell in product(*places, table.covers):
                earlier = sources.setdefault(cell, entry)
                if earlier is not entry and not np.isclose(values[cell], value, rtol=1e-12, atol=0, equal_nan=True):
                    raise InputError(
                        f"Two rows of {names} overlap, and differ: {_described(earlier)}, and {_described(entry)}. "
                        "Correct one, or name a table to leave out (--ignore)."
                    )
                values[cell] = value
    for k, cover in enumerate(covers):
        if not any(k in table.covers for table in tables):
            values[..., k] = 1
            context.note(f"No table of {names} is for {cover}, so that cover does not vary with it.")
        elif len(factors) == 2:
            _refuse_holes(values, k, sources)
    return values, groups


def _described(entry: WrittenEntry) -> str:
    labels = " with ".join(repr(label.text) for label in entry.labels)
    return f"{labels} has {entry.cell.text or 'no figure'} at {entry.where}"


def _refuse_holes(values: Floats, cover: int, sources: dict[tuple[int, ...], WrittenEntry]) -> None:
    is_given = ~np.isnan(values[..., cover])
    for first, second in np.argwhere(np.outer(is_given.any(1), is_given.any(0)) & ~is_given)[:1].tolist():
        down = sources[first, int(is_given[first].argmax()), cover].labels[0]
        across = sources[int(is_given[:, second].argmax()), second, cover].labels[1]
        raise InputError(
            f"The two-way table at {down.where} has no relativity for {down.text!r} with {across.text!r}. It must have "
            "one for every pair of its levels."
        )


def _note_gaps(factor: Factor, relativities: Floats, axes: list[TableAxis], context: FileContext) -> None:
    """Note what has no price, what takes a row for other values, and the levels that the portfolio lacks."""
    name, has_no_price = factor.name, np.isnan(relativities.sum(1))
    counts = np.bincount(factor.rows_of(context.policies[name]), minlength=factor.n_rows)

    def with_count(text: str, count: int) -> str:
        return f"{text} ({counted(count, 'row')} of the portfolio)" if count else text

    gaps = []
    if factor.kind == "continuous":
        edges = [-math.inf, *factor.cuts, math.inf]
        for is_gap, run in groupby(range(len(factor.points)), lambda row: bool(has_no_price[row])):
            if is_gap and (rows := list(run)):
                gaps.append(with_count(band_name(edges[rows[0]], edges[rows[-1] + 1]), counts[rows].sum()))
    else:
        gaps += [with_count(repr(x), counts[row]) for row, x in enumerate(factor.levels) if has_no_price[row]]
        in_book = context.counts(name).index.to_series()
        unlisted = np.array(context.levels(name), dtype=object)[factor.rows_of(in_book) == factor.unseen_row]
        others = with_count(listed(map(repr, unlisted), 8), counts[factor.unseen_row])
        if has_no_price[factor.unseen_row]:
            gaps.append(f"any level that it does not list{f', such as {others}' if others else ''}")
        elif others:
            context.note(f"The row for other values of {name} prices {others}.")
        caught = {level for axis in axes for label in axis.missing for level in axis.levels.get(label, [])}
        if absent := [repr(x) for row, x in enumerate(factor.levels) if not counts[row] and x not in caught]:
            context.note(f"The tariff has levels of {name} that the portfolio lacks: {listed(absent, 8)}.")
    if has_no_price[factor.missing_row]:
        gaps.append(with_count("a missing value", counts[factor.missing_row]))
    if gaps:
        more = f"; and {len(gaps) - 20:,} more" if len(gaps) > 20 else ""
        context.note(f"The tariff has no price for these values of {name}: {'; '.join(gaps[:20])}{more}.")
