"""Tells what each block's columns are, and lists its relativities as they are written."""

import re
from dataclasses import dataclass, field

from ctcore.errors import InputError
from ctcore.outside.context import GOOD_FIT, FileContext, name_key
from ctcore.outside.tables import headings
from ctcore.outside.tables.axes import RowLabel, label_fit
from ctcore.outside.tables.bases import cover_name
from ctcore.outside.tables.blocks import CellBlock, GridRow
from ctcore.outside.tables.grids import GridCell
from ctcore.outside.tables.headings import mentions, says, without
from ctcore.outside.tables.ranges import ranges_of
from ctcore.wording import capitalised, listed

_OPEN_END = r"|max|min|inf|infinity|na|n a|none|any|no limit|unlimited|(and |or )?(over|above|more|up|under|less)"


@dataclass(frozen=True)
class WrittenEntry:
    """One figure of a table, with what it is for and where it was written."""

    labels: tuple[RowLabel, ...]  # one for each side of its table
    cell: GridCell
    where: str


@dataclass
class WrittenTable:
    """One column of relativities, for one factor or a pair."""

    name: str
    sides: list[list[str]]  # the names that each factor goes by, of which the first is the one to ask about
    heading: str  # of its figures
    cover: str  # as its heading or its rows name it
    titles: list[str]  # which may name its cover too
    entries: list[WrittenEntry] = field(default_factory=list)
    may_be_turned: bool = False  # its sides' names come from a title, which need not put the rows' first

    def labels(self, side: int) -> list[RowLabel]:
        return list(dict.fromkeys(entry.labels[side] for entry in self.entries))


@dataclass
class _LabelColumns:
    """The columns of a block that say what a row is for."""

    name: str = ""
    factor: int | None = None
    level: int | None = None
    low: int | None = None
    high: int | None = None

    @property
    def places(self) -> set[int]:
        return {place for place in (self.factor, self.level, self.low, self.high) if place is not None}

    def label(self, block: CellBlock, row: GridRow) -> RowLabel:
        level, low, high = (GridCell() if k is None else row.cells[k] for k in (self.level, self.low, self.high))
        for cell in (level, low, high):
            if cell.fault:
                raise InputError(f"{capitalised(row.where)} has {cell.fault} for its level.")
        ends = [cell for cell in (low, high) if cell.is_figure or not says(cell.text, _OPEN_END)]
        if not ends or not all(cell.is_figure for cell in ends):
            text = level.text or "-".join(dict.fromkeys(cell.text for cell in ends))
            return RowLabel(text, is_typed=level.is_typed, where=row.where)
        holds_low = self.low is None or not mentions(block.names[self.low], "over|above|excl\\w*")
        holds_high = self.high is None or not mentions(block.names[self.high], "below|under|less than|excl\\w*")
        start = f"{'from' if holds_low else 'over'} {low.text}" if low.is_figure else ""
        stop = f"{'up to' if holds_high else 'under'} {high.text.rstrip('+')}" if high.is_figure else ""
        bounds = f"{low.text} to {high.text}" if start and stop and holds_low and holds_high else f"{start} {stop}"
        is_typed = all(cell.is_typed for cell in ends)
        return RowLabel(level.text or bounds.strip(), bounds.strip(), is_typed, row.where)


def tables_of(block: CellBlock, is_alone: bool, covers: list[str], context: FileContext) -> list[WrittenTable]:
    """Return a block's tables, or none if it holds no relativities. `is_alone` says that its sheet has no other."""
    block.rows = [row for row in block.rows if not says(row.cells[0].text, headings.TOTAL)]
    if not block.rows:
        return []
    cover_keys = set(map(name_key, covers)) - {""}
    sides, cover_place = _long_columns(block)
    is_long = bool(sides)
    if not is_long:
        sides, cover_place = _plain_columns(block, cover_keys, context)
    taken = {place for side in sides for place in side.places} | {cover_place}
    places = [place for place in range(len(block.names)) if place not in taken and block.holds_figures(place)]
    for place in places:
        if context.is_ignored(block.names[place]):
            context.note(f"The columns headed {block.names[place]!r} were left out, as asked.")
    places = [place for place in places if not context.is_ignored(block.names[place])]
    titles = [block.sheet.name, *block.titles] if is_alone else [*block.titles, block.sheet.name]
    if not places:
        return []
    if not is_long and len(sides) == 1 and _is_matrix(block, places, titles, cover_keys, context):
        return _matrix(block, sides[0], places, titles, cover_place, context)
    places = _relativity_columns(block, places, cover_keys, context)
    names = [_names(side.name, titles if len(sides) == 1 else [], is_alone) for side in sides]
    if not is_long and not _looks_like_relativities(block, places, names[0], cover_keys, context):
        return []

    tables: dict[tuple[str, ...], WrittenTable] = {}
    factor = cover = ""
    for row in block.rows:
        labels = [side.label(block, row) for side in sides]
        if is_long:
            # A name may be written only on the first of its rows.
            first, *second = (row.cells[side.factor].text if side.factor is not None else "" for side in sides)
            cover = "" if first else cover
            factor = first or factor
            if not factor:
                raise InputError(f"{capitalised(row.where)} has no factor.")
            if len(row.filled) == 1 and first:
                continue
            names = [[name] for name in (factor, *second) if name]
            labels = labels[: len(names)]
        if cover_place is not None:
            cover = row.cells[cover_place].text or cover
        for place in places:
            name, heading = " x ".join(each[0] for each in names), block.names[place]
            named = cover if cover_place is not None else cover_name(heading)
            is_factor = any(name_key(named) in name_key(each) for side in names for each in side[:2])
            if is_factor and cover_place is None and len(places) == 1 and name_key(named) not in cover_keys:
                named = ""  # as in "Age loading"
            table = WrittenTable(name, names, heading, "" if says(named, "all( .*)?") else named, titles)
            table = tables.setdefault((name, cover, heading, str(place)), table)
            table.entries.append(WrittenEntry(tuple(labels), row.cells[place], row.where))
    return list(tables.values())


def _long_columns(block: CellBlock) -> tuple[list[_LabelColumns], int | None]:
    """Find the columns of a table that names a factor on each row, or none if it does not."""
    sides, cover = [_LabelColumns(), _LabelColumns()], None
    for place, name in enumerate(block.names):
        side, role = sides[mentions(name, headings.SECOND)], without(name, f"{headings.SECOND}|{headings.FIRST}")
        bound = without(role, "level|band|range|bound|limit|value|incl\\w*|excl\\w*")
        if says(role, headings.FACTOR) and not block.holds_figures(place) and side.factor is None:
            side.factor = place
        elif says(role, headings.LEVEL) and side.level is None:
            side.level = place
        elif says(bound, headings.FROM) and side.low is None and not _is_after_figures(block, place):
            side.low = place
        elif says(bound, headings.TO) and side.high is None and not _is_after_figures(block, place):
            side.high = place
        elif says(name, headings.COVER):
            cover = place
    if sides[0].factor is None or len(sides[0].places) < 2:
        return [], None
    return [side for side in sides if side.factor is not None], cover


def _is_after_figures(block: CellBlock, place: int) -> bool:
    """Return whether a column follows the relativities, where "lower" and "upper" are their interval."""
    is_interval = mentions(block.names[place], "lower|upper|low|high|95")
    return is_interval and any(
        says(name, headings.RELATIVITY) and block.holds_figures(k) for k, name in enumerate(block.names[:place])
    )


def _plain_columns(
    block: CellBlock, cover_keys: set[str], context: FileContext
) -> tuple[list[_LabelColumns], int | None]:
    """Find the one or two factors of a table that is for them alone, and any column of covers."""
    sides: list[_LabelColumns] = []
    cover = None
    # With a column for each cover, one headed "Cover" is a factor, such as the product that was bought.
    may_list_covers = len(block.names) > 2 and not cover_keys & {name_key(cover_name(name)) for name in block.names}
    for place, name in enumerate(block.names):
        texts = [cell.text for cell in block.column(place)]
        is_column = any(map(context.column_named, headings.spellings(name)))
        is_low, is_high = (mentions(name, pattern) and not is_column for pattern in (headings.FROM, headings.TO))
        is_figure = mentions(name, headings.RELATIVITY) and block.holds_figures(place)
        if (is_low or is_high) and not re.search(r"\d", name) and not is_figure and not _is_after_figures(block, place):
            bare = without(name, f"{headings.FROM}|{headings.TO}|bound|limit|incl\\w*|excl\\w*")
            if not sides or (sides[-1].high if is_high else sides[-1].low) is not None or _is_new(sides[-1], bare):
                sides.append(_LabelColumns())
            sides[-1].name = sides[-1].name if without(sides[-1].name, headings.LEVEL) else bare
            sides[-1].high, sides[-1].low = (place, sides[-1].low) if is_high else (sides[-1].high, place)
        elif says(name, headings.COVER) and cover_keys & set(map(name_key, texts)) and may_list_covers:
            cover = place
        elif not sides:
            is_row_number = name and says(name, headings.ROW_NUMBER) and not is_column and len(block.names) > 2
            sides += [] if is_row_number else [_LabelColumns(name, level=place)]
        elif not block.holds_figures(place) or (is_column and not is_figure and name_key(name) not in cover_keys):
            is_remark = mentions(name, headings.STATISTIC) and not is_column
            if _repeats(block, sides, cover) and not is_remark and all(texts):
                sides.append(_LabelColumns(name, level=place))
            elif is_column and not block.holds_figures(place) and not context.column_named(sides[0].name):
                sides[0] = _LabelColumns(name, level=place)  # the first column was only a code for it
    if len(sides) > 2:
        raise InputError(f"The table at {block.rows[0].where} has {len(sides)} factors. At most two can be read.")
    return sides or [_LabelColumns(level=0)], cover


def _is_new(side: _LabelColumns, name: str) -> bool:
    """Return whether a from or to column is of another factor than the columns before it."""
    earlier = without(side.name, f"{headings.LEVEL}|{headings.FILLER}")
    return bool(name and earlier and name_key(name) not in name_key(side.name) and earlier not in name)


def _repeats(block: CellBlock, sides: list[_LabelColumns], cover: int | None) -> bool:
    """Return whether the columns so far leave many rows alike, so that another factor must tell them apart."""
    places = [place for side in sides for place in side.places] + ([] if cover is None else [cover])
    return len({tuple(row.cells[place].text for place in places) for row in block.rows}) <= 0.6 * len(block.rows)


def _names(heading: str, titles: list[str], is_alone: bool) -> list[str]:
    """Return the names that a factor goes by. A sheet of one table is named for it, unless its name says nothing."""
    names = [*titles[:1], heading, *titles[1:]] if is_alone else [heading, *titles]
    vague = rf"{headings.LEVEL}|{headings.FACTOR}|{headings.BASE}|(sheet|feuil|tabelle|table) ?\d*|"
    return [name for name in names if not says(name, vague)] or [next(filter(None, names), "the table")]


def _relativity_columns(block: CellBlock, places: list[int], cover_keys: set[str], context: FileContext) -> list[int]:
    """Leave out the columns of exposure, intervals and the like that stand beside relativities."""
    of_cover = [place for place in places if name_key(cover_name(block.names[place])) in cover_keys]
    others = [place for place in places if not mentions(block.names[place], f"{headings.STATISTIC}|total")]
    named = [place for place in others if mentions(block.names[place], f"{headings.RELATIVITY}|{headings.BASE}")]
    is_plain = any(not cover_name(block.names[place]) for place in named)
    kept = sorted({*of_cover, *(named if is_plain else others)})
    kept = kept or [place for place in places if says(block.names[place], "weight(ing)?s?")]
    if kept and (left := [block.names[place] or "no name" for place in places if place not in kept]):
        context.note(f"In {block.sheet.place}, the figures under {listed(map(repr, left))} were not used.")
    return kept


def _looks_like_relativities(
    block: CellBlock, places: list[int], names: list[str], cover_keys: set[str], context: FileContext
) -> bool:
    over = [block.names[place] for place in places]
    if any(mentions(name, f"{headings.RELATIVITY}|{headings.BASE}") or name_key(name) in cover_keys for name in over):
        return True
    if says(block.sheet.name, headings.FRONT):
        return False
    if all(mentions(row.cells[0].text, headings.NOT_A_COVER) or not row.cells[-1].is_figure for row in block.rows):
        return False
    if places and any(context.column_named(each) for name in names for each in headings.spellings(name)):
        return True
    figures = [min(cell.readings.values()) for place in places for cell in block.column(place) if cell.readings]
    return len(figures) > 1 and len(block.rows) > 1 and sum(-1 < figure < 300 for figure in figures) > len(figures) / 2


def _is_matrix(
    block: CellBlock, places: list[int], titles: list[str], cover_keys: set[str], context: FileContext
) -> bool:
    """Return whether the headings of the figures are the levels of a second factor, and not covers."""
    across = [block.names[place] for place in places]
    if len(across) < 2 or not all(across) or any(name_key(cover_name(name)) in cover_keys for name in across):
        return False
    if any(says(name, f"{headings.RELATIVITY}|exposure") for name in across):
        return False
    if 2 * sum(map(bool, ranges_of(across).values())) > len(across) or "\\" in block.names[0]:
        return True
    pairs = [headings.two_names(name) for name in [block.names[0], *titles]]
    if any(pair and all(map(context.column_named, pair)) for pair in pairs):
        return True
    return any(label_fit(list(map(RowLabel, across)), column, context) >= GOOD_FIT / 2 for column in context.policies)


def _matrix(
    block: CellBlock,
    side: _LabelColumns,
    places: list[int],
    titles: list[str],
    cover_place: int | None,
    context: FileContext,
) -> list[WrittenTable]:
    in_corner = headings.two_names(side.name)
    pairs = [pair for pair in map(headings.two_names, titles) if pair]
    pair = in_corner or next(
        (each for each in pairs if all(map(context.column_named, each))), pairs[0] if pairs else []
    )
    name = " x ".join(pair) if pair else titles[0]
    down = _names(side.name, [], False) if without(side.name, headings.LEVEL) and not in_corner else []
    if pair and down and name_key(pair[1]) == name_key(down[0]):
        pair = pair[::-1]
    if pair:
        sides = [[pair[0], *down], [pair[1]]]
    else:
        above = [title for title in block.titles[:2] if title not in down and context.column_named(title)]
        sides = [down or [f"{name} rows"], above[:1] or [f"{name} columns"]]
    tables: dict[str, WrittenTable] = {}
    cover = ""
    for row in block.rows:
        cover = "" if cover_place is None else row.cells[cover_place].text or cover
        table = tables.setdefault(cover, WrittenTable(name, sides, "", cover, titles, [], bool(pair) and not in_corner))
        for place in places:
            top = block.header[place]
            if not says(top.text, f"{headings.TOTAL}|notes?"):
                where = f"{block.sheet.place}, column {top.text!r}"
                labels = side.label(block, row), RowLabel(top.text, is_typed=top.is_typed, where=where)
                table.entries.append(WrittenEntry(labels, row.cells[place], f"{row.where}, under {top.text!r}"))
    return list(tables.values())
