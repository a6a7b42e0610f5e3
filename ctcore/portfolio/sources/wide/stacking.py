"""Makes a row for each year from each row of a file that has a column for each."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ctcore.errors import InputError
from ctcore.portfolio.columns import YEARS_A_ROW
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.raw_table import RawTable
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.sources.wide.year_columns import YEAR, YearColumns
from ctcore.portfolio.spelling import folded, is_text, key_text
from ctcore.wording import counted, listed

_SAMPLE = 5000  # rows


def stacked(policies: TypedTable, layout: YearColumns, notes: list[str]) -> TypedTable:
    """Return the table with a row for each of its rows and years."""
    frame, years, yearly = policies.frame, layout.years, layout.yearly
    set_aside = [
        *pooling.from_sample("totals of years", lambda: totals_of_years(policies, layout)),
        *layout.after(years[-1]),
    ]
    set_aside += [name for name in frame.columns if folded(name) in map(folded, yearly) and name not in set_aside]
    places, which = np.divmod(np.arange(len(frame) * len(years)), len(years))
    columns = {}
    for heading in frame.columns.drop(set_aside):
        if (name := layout.name_of(heading)) not in yearly:
            columns[name] = frame[name].array.take(places)
        elif name not in columns:
            parts = [frame[yearly[name][year]] if year in yearly[name] else None for year in years]
            columns[name] = _end_to_end(parts, len(frame)).array.take(which * len(frame) + places)
    time = YEAR
    while folded(time) in map(folded, columns):
        time += " of cover"
    year = np.array(years)[which]
    rows = pd.DataFrame(columns | {time: pd.array(year, dtype=float)}).astype({time: float})
    rows.index = pd.Index(frame.index.to_numpy()[places] * YEARS_A_ROW + year)

    renamed = {folded(heading): name for name, by_year in yearly.items() for heading in by_year.values()}
    lost = {name: cells for name, cells in policies.table.lost.items() if name in columns and name not in yearly}
    for name, by_year in yearly.items():
        lost[name] = [cells for heading in by_year.values() for cells in policies.table.lost.get(heading, [])]
    notes.append(
        f"{policies.table.name} has a column for each year in {listed(yearly, 12)}. Each of its "
        f"{counted(pooling.total('rows stacked', len(frame)), 'row')} was read as one for each of "
        f"{listed(map(str, years), 12)}, and is counted so."
    )
    if set_aside:
        notes.append(f"Set aside {listed(set_aside, 12)}, as not for one of those years.")
    surveys = {name: survey for name, survey in policies.surveys.items() if name in columns and name not in yearly}
    table = replace(policies.table, frame=rows, lost=lost, years=years, renamed=renamed, yearly=[time, *yearly])
    return _like(policies, replace(table, surveys=surveys))


def without_columns(policies: TypedTable, names: list[str]) -> TypedTable:
    return _like(policies, replace(policies.table, frame=policies.frame.drop(columns=names), surveys=policies.surveys))


def totals_of_years(policies: TypedTable, layout: YearColumns) -> list[str]:
    """Return the columns that add up another's years."""
    sample, totals = policies.with_rows(slice(_SAMPLE)), []
    plain = [name for name in sample.frame.columns if not layout.year_of(name) and sample.numeric_share(name) > 0.9]
    for columns in (list(by_year.values()) for by_year in layout.by_name.values() if len(by_year) > 1):
        for name in plain if all(sample.numeric_share(column) > 0.9 for column in columns) else []:
            with suppress(InputError):  # a column that cannot be read is no total
                total, values = added_up(sample, columns).fillna(0), sample.numbers(name).fillna(0)
                telling = (total != 0) | (values != 0)
                if telling.any() and np.isclose(total, values, rtol=1e-3, atol=0.02)[telling].mean() > 0.98:
                    totals.append(name)
    return list(dict.fromkeys(totals))


def _end_to_end(parts: list["pd.Series | None"], rows: int) -> "pd.Series":
    """Join the years' columns. If they are not all numbers, or all dates, they become text."""
    filled = [
        part if part is not None and pooling.anywhere("a year's values", part.notna()) else None for part in parts
    ]
    kinds = {part.dtype.kind for part in filled if part is not None}
    if kinds in ({"f"}, {"M"}, set()):
        blank = pd.Series(None, range(rows), dtype="datetime64[us]" if kinds == {"M"} else float)
        return pd.concat([blank if part is None else part for part in filled], ignore_index=True)
    blank = pd.Series(None, range(rows), dtype="str").astype("category")
    texts = [blank if part is None else part if is_text(part) else key_text(part) for part in filled]
    return pd.Series(
        union_categoricals([text.cat.rename_categories(text.cat.categories.astype("str")) for text in texts])
    )


def _like(policies: TypedTable, table: RawTable) -> TypedTable:
    return TypedTable(table, policies.decimal, policies.date_order).with_day_origin(policies.day_origin)
