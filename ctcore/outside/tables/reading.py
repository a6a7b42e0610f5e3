"""Reads a workbook or a long table as a tariff."""

import re
from collections import Counter

from ctcore.errors import InputError
from ctcore.outside.context import FileContext, answer_for
from ctcore.outside.tables import axes, covers, figures, headings
from ctcore.outside.tables.assembling import SettledTable, assemble
from ctcore.outside.tables.bases import BaseEntry, take_bases
from ctcore.outside.tables.blocks import CellBlock, blocks_of
from ctcore.outside.tables.grids import SheetGrid
from ctcore.outside.tables.layouts import WrittenTable, tables_of
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.adopted import Gives
from ctcore.portfolio.spelling import words
from ctcore.tariff.premium import PremiumRule
from ctcore.wording import capitalised, listed


def read_tariff(sheets: list[SheetGrid], context: FileContext) -> OutsideTariff:
    """Return the tariff on some sheets."""
    written, blocks = take_bases([block for sheet in sheets for block in blocks_of(sheet, context)], context)
    entries = covers.with_given(written.rates, context)
    tables = _tables(blocks, [entry.cover for entry in entries], context)
    if not tables:
        raise InputError(
            f"No table of relativities was found in {context.file}. Give a workbook with a sheet for each factor, or a "
            "table with the columns factor, level and relativity."
        )
    places = [entry.where for table in tables for entry in table.entries[:1]] + [e.where for e in written.rates]
    _account_for([sheet for sheet in sheets if not any(x.startswith(sheet.place) for x in places)], context)
    for table in tables:
        if context.is_ignored(table.name, table.cover, *(names[0] for names in table.sides)):
            context.note(f"The table at {table.entries[0].where} was left out, as asked.")
    tables = [t for t in tables if not context.is_ignored(t.name, t.cover, *(names[0] for names in t.sides))]
    if not tables:
        raise InputError(f"Every table of {context.file} was left out.")

    mark = context.options.decimal or figures.decimal_mark(tables)
    columns = _columns(tables, context)
    bases = covers.base_rates(entries, tables, mark, context)
    minimum = written.minimum and covers.amount_of(written.minimum, mark, context)
    labels: dict[str, list[axes.RowLabel]] = {}
    for table, tied in zip(tables, columns, strict=True):
        for side, column in enumerate(tied):
            labels.setdefault(column, []).extend(table.labels(side))
    is_banded = {column: axes.is_banded(each, column, context) for column, each in labels.items()}
    settled = []
    for table, tied in zip(tables, columns, strict=True):
        applies = covers.covers_of(table, tables, list(bases), context)
        relativities = figures.relativities_of(table, mark, context)
        sides = [
            axes.range_axis(table.labels(side), column, context.options.decimal, context)
            if is_banded[column]
            else axes.level_axis(table.labels(side), column, context)
            for side, column in enumerate(tied)
        ]
        settled.append(SettledTable(table, sides, applies, relativities))
    context.raise_questions()

    tariff = assemble(settled, bases, context)
    if written.minimum:
        context.note(f"The minimum premium of {written.minimum.cell.text}, at {written.minimum.where}, is applied.")
    pricing = PremiumRule(minimum=minimum) if minimum else None
    return tariff.model_copy(update={"gives": _gives(entries), "pricing": pricing})


def _tables(blocks: list[CellBlock], cover_names: list[str], context: FileContext) -> list[WrittenTable]:
    """Return the blocks' tables, and note any figures that are in none."""
    sizes = Counter(block.sheet.name for block in blocks if len(block.rows) > 1 or any(block.names))
    tables = []
    for block in blocks:
        rows = [row for row in block.rows if any(cell.is_figure for cell in row.cells[1:])]
        in_block = tables_of(block, sizes[block.sheet.name] <= 1, cover_names, context) if rows else []
        if rows and not in_block:
            names = listed([repr(row.filled[0].text) for row in rows], 6)
            context.note(f"The figures for {names}, from {rows[0].where}, are not relativities, and were not used.")
        tables += in_block
    return tables


def _account_for(unread: list[SheetGrid], context: FileContext) -> None:
    """Say which sheets gave nothing. One that is named for a column, or headed as relativities, should have."""
    for sheet in unread:
        rows = [[cell.text for cell in row if cell.text] for row in sheet.rows]
        is_headed = any(len(row) > 1 and headings.says(row[-1], "relativit\\w+|multiplier") for row in rows[:-1])
        is_named = any(map(context.column_named, headings.spellings(sheet.name)))
        is_front = headings.says(sheet.name, f"cover|{headings.FRONT}")
        if any(rows) and (is_headed or is_named) and not is_front:
            raise InputError(
                f"{capitalised(sheet.place)} seems to be a factor's, but no relativities could be read from it. Give "
                f"it a column of levels and one of figures, or name it as one to leave out (--ignore {sheet.name!r})."
            )
    if names := [repr(sheet.name) for sheet in unread if sheet.rows]:
        context.note(f"No relativities were found on these sheets: {listed(names, 20)}.")


def _tied(names: list[str], context: FileContext) -> tuple[str | None, bool]:
    """Return the column for a factor's names, and whether its first name gave it."""
    given = [name for name in names if answer_for(context.options.columns, name)]
    for name in given or names:
        for spelt in headings.spellings(name):
            if column := context.column_named(spelt):
                return column, name == names[0]
    return None, False


def _columns(tables: list[WrittenTable], context: FileContext) -> list[list[str]]:
    """Return the column of each side of each table, or none for a table that has to be asked about."""
    ties = [[_tied(names, context) for names in table.sides] for table in tables]
    one_way = {(table.name, tie[0][0]) for table, tie in zip(tables, ties, strict=True) if len(tie) == 1}
    columns = []
    for table, tie in zip(tables, ties, strict=True):
        tied = [column for column, _ in tie]
        # A sheet of vehicles' ages may head its levels "Age" too.
        is_shared = len(tie) == 1 and not tie[0][1] and sum(column == tied[0] for _, column in one_way) > 1
        if is_shared and not _differ_by_cover(table, tables):
            tied = [None]
        if table.may_be_turned and tied[0] and tied[1]:
            fit = [[axes.label_fit(table.labels(side), str(column), context) for column in tied] for side in (0, 1)]
            tied = tied[::-1] if fit[0][1] + fit[1][0] > fit[0][0] + fit[1][1] else tied
        for side, column in enumerate(tied):
            if column and not tie[side][1]:
                context.note(f"The table {table.name!r} was read as a table of column {column}.")
            if column is None:
                labels, name = table.labels(side), table.sides[side][0]
                fits = {str(each): axes.label_fit(labels, each, context) for each in context.policies}
                subject = f"{name!r}, with the levels {listed([x.text for x in labels])} ({labels[0].where}),"
                context.ask_column(name, subject, fits, figures.leave_out(name))
        if len(tied) == 2 and tied[0] and tied[0] == tied[1]:
            raise InputError(f"Both sides of the table at {table.entries[0].where} are column {tied[0]!r}.")
        columns.append([column for column in tied if column] if all(tied) else [])
    return columns


def _differ_by_cover(table: WrittenTable, tables: list[WrittenTable]) -> bool:
    """Return whether a table's name holds its own heading, as on sheets named "Age TPL" and "Age OD"."""
    heading = words(table.sides[0][1]) if len(table.sides[0]) > 1 else ""
    named_so = {other.name for other in tables if words(other.name).startswith(f"{heading} ")}
    return table.name in named_so and len(named_so) > 1


def _gives(entries: list[BaseEntry]) -> Gives | None:
    """Return what the rates are, if every base rate's label says the same."""
    patterns: dict[Gives, str] = {
        "frequency": "frequenc",
        "cost": r"base cost|(risk|pure) premium",
        "premium": "base (annual )?premium",
    }
    for gives, pattern in patterns.items():
        if entries and all(re.search(pattern, words(entry.wording)) for entry in entries):
            return gives
    return None
