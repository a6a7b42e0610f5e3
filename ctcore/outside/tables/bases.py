"""Finds a tariff's base rates, and any minimum premium."""

from dataclasses import dataclass, field, replace

from ctcore.errors import InputError
from ctcore.outside.context import GOOD_FIT, FileContext, name_key
from ctcore.outside.tables import headings
from ctcore.outside.tables.blocks import CellBlock, GridRow
from ctcore.outside.tables.grids import GridCell
from ctcore.outside.tables.headings import is_base, mentions, says, without
from ctcore.wording import capitalised

_NOT_A_NAME = rf"{headings.BASE}|{headings.RELATIVITY}|{headings.VAGUE_FIGURE}|bases?|constant|for|per|year|annual|"
_NOT_A_NAME += r"policy|gbp|eur|usd|premium|cover|peril"


@dataclass(frozen=True)
class BaseEntry:
    """A base rate or a minimum premium, as it was written."""

    cover: str  # empty if it names none
    cell: GridCell
    where: str
    wording: str  # its label and heading, which may say what the rates are


@dataclass
class BaseEntries:
    """The base rates and the minimum premium, as they are written."""

    rates: list[BaseEntry] = field(default_factory=list)
    minimum: BaseEntry | None = None


def cover_name(text: str) -> str:
    """Return what a heading such as "Own damage relativity" says besides the kind of figure, spelt as it is."""
    kept = without(text, _NOT_A_NAME).split()
    if not kept:
        return ""
    parts = [part.strip("()[]:-,") for part in text.replace("_", " ").split()]
    return " ".join(part for part in parts if without(part, _NOT_A_NAME) and set(without(part, "^$").split()) & {*kept})


def take_bases(blocks: list[CellBlock], context: FileContext) -> tuple[BaseEntries, list[CellBlock]]:
    """Return the base rates, and the blocks without their rows."""
    bases, remaining = BaseEntries(), []
    for block in blocks:
        if _lists_covers(block, blocks, context):
            rows = _take_by_cover(block, bases, context)
        else:
            rows = [row for row in block.rows if not _take_row(block, row, bases, context)]
        if rows:
            remaining.append(replace(block, rows=rows))
    return bases, remaining


def _lists_covers(block: CellBlock, blocks: list[CellBlock], context: FileContext) -> bool:
    """Return whether a block is a list of base rates, and not a factor's table or a list of settings."""
    is_headed = any(map(is_base, block.names[1:]))
    is_titled = any(map(is_base, [block.sheet.name, *block.titles[:1], block.names[0]]))
    if any(is_base(cell.text) for row in block.rows for cell in row.cells) or not (is_headed or is_titled):
        return False
    if not is_headed and any(says(name, headings.RELATIVITY) for name in block.names):
        return False
    labels = [cell.text for cell in block.column(0)]
    elsewhere = [other for other in blocks if other is not block]
    named = {name_key(cover_name(name)) for other in elsewhere for name in [other.sheet.name, *other.names]}
    if named & set(map(name_key, labels)) - {""} or (len(labels) == 1 and block.rows[0].cells[0].is_figure):
        return True
    # Base rates by vehicle group or by product are a factor's table.
    is_column = context.column_named(block.names[0]) and not says(block.names[0], headings.COVER)
    return not is_column and all(context.level_fit(labels, column) < GOOD_FIT for column in context.policies)


def _figure_places(block: CellBlock, row: GridRow, start: int, context: FileContext) -> list[int]:
    places = [place for place in range(start, len(row.cells)) if row.cells[place].is_figure]
    return [
        place
        for place in places
        if not context.is_ignored(block.names[place]) and not mentions(block.names[place], headings.STATISTIC)
    ]


def _take_by_cover(block: CellBlock, bases: BaseEntries, context: FileContext) -> list[GridRow]:
    """Take base rates that are listed with their covers down the side or across the top. Return the other rows."""
    others = []
    for row in block.rows:
        label = row.cells[0]
        places = _figure_places(block, row, 0, context)
        if says(label.text, headings.TOTAL) or context.is_ignored(label.text) or _take_row(block, row, bases, context):
            continue
        if mentions(label.text, headings.NOT_A_COVER) or not places:
            others.append(row)
        elif label.is_figure and len(block.rows) == 1:
            bases.rates += [
                BaseEntry(cover_name(block.names[place]), row.cells[place], row.where, block.names[place])
                for place in places
                if not says(block.names[place], headings.TOTAL)
            ]
        else:
            places = [place for place in places if is_base(block.names[place])] or places
            if len(places) > 1:
                raise InputError(
                    f"{capitalised(row.where)} has more than one figure that may be the base rate of {label.text}. "
                    "Name the other columns as ones to leave out (--ignore HEADING)."
                )
            bases.rates.append(BaseEntry(label.text, row.cells[places[0]], row.where, block.names[places[0]]))
    return others


def _take_row(block: CellBlock, row: GridRow, bases: BaseEntries, context: FileContext) -> bool:
    """Take a row if it is labelled as a base rate or a minimum premium."""
    for place, cell in enumerate(row.cells[:3]):
        if cell.is_figure or not cell.text:
            continue
        is_minimum = says(cell.text, headings.MINIMUM)
        if not (is_minimum or is_base(cell.text)) or not (places := _figure_places(block, row, place + 1, context)):
            continue
        is_long = any(says(name, headings.FACTOR) and not block.holds_figures(k) for k, name in enumerate(block.names))
        # "Base" alone may be a level, such as the plainest of three products.
        if not is_minimum and not mentions(cell.text, headings.BASE):
            earlier = [
                c for name, c in zip(block.names[:place], row.cells, strict=False) if c.text and not _is_cover(name)
            ]
            is_in_table = not is_long and len(block.rows) > 1 and any(block.names) and not is_base(block.sheet.name)
            if earlier or is_in_table:
                continue
        if is_minimum:
            bases.minimum = BaseEntry("", row.cells[places[0]], row.where, cell.text)
            return True
        beside = [c.text for name, c in zip(block.names, row.cells, strict=True) if _is_cover(name) and c is not cell]
        if not any(beside) and is_long:  # Base, Own damage, 120
            beside = [c.text for c in row.cells[place + 1 : places[0]] if cover_name(c.text) and not c.is_figure]
        for each in places:
            heading = block.names[each]
            if not says(heading, headings.TOTAL):
                above = cover_name(heading) if is_long or len(places) > 1 else ""
                cover = next(filter(None, beside), "") or cover_name(cell.text) or above
                bases.rates.append(BaseEntry(cover, row.cells[each], row.where, f"{cell.text} {heading}"))
        return True
    return False


def _is_cover(heading: str) -> bool:
    return says(heading, headings.COVER)
