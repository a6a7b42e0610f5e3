"""Finds the tables on a sheet, among its titles and notes."""

import re
from dataclasses import dataclass, field, replace

from ctcore.outside.context import FileContext
from ctcore.outside.tables import headings
from ctcore.outside.tables.grids import GridCell, SheetGrid, readings_of
from ctcore.outside.tables.headings import mentions, says

_REMARK = re.compile(r"[*(]|notes?\b|source\b|nb\b|.*: |(\S+ ){4}", re.IGNORECASE)


@dataclass(frozen=True)
class GridRow:
    where: str  # such as "sheet 'Age', row 7"
    cells: list[GridCell]

    @property
    def filled(self) -> list[GridCell]:
        return [cell for cell in self.cells if cell.text]


@dataclass
class CellBlock:
    """Rows that belong together, with the header and the titles above them."""

    sheet: SheetGrid
    titles: list[str]  # nearest first
    header: list[GridCell]  # blank if it has none
    rows: list[GridRow] = field(default_factory=list)
    where: str = ""  # of its header

    @property
    def names(self) -> list[str]:
        return [cell.text for cell in self.header]

    def column(self, place: int) -> list[GridCell]:
        return [row.cells[place] for row in self.rows]

    def holds_figures(self, place: int) -> bool:
        """Return whether a column is of figures, though some may be words such as "Refer", or slips."""
        cells = [cell for cell in self.column(place) if cell.text]
        figures = sum(cell.is_figure for cell in cells)
        return figures > 0 and (2 * figures >= len(cells) or mentions(self.names[place], headings.RELATIVITY))


def blocks_of(sheet: SheetGrid, context: FileContext) -> list[CellBlock]:
    """Return a sheet's blocks, whether they are stacked or side by side."""
    blocks = [block for columns in _panels(sheet) for block in _stacked(sheet, columns, context)]
    return [_upright(_trimmed(block)) for block in blocks if block.rows]


def _panels(sheet: SheetGrid) -> list[list[int]]:
    """Part the columns at each blank one that has a table on both sides."""
    columns = list(zip(*sheet.rows, strict=True))
    used = [place for place, column in enumerate(columns) if any(cell.text for cell in column)]
    panels: list[list[int]] = [[]]
    for place in used:
        last = panels[-1]
        if len(last) > 1 and place > last[-1] + 1 and place + 1 in used:
            has_figures = any(cell.is_figure for each in last[1:] for cell in columns[each])
            is_bound = any(says(cell.text, headings.TO) for cell in columns[last[-1]])
            if has_figures and not is_bound:
                panels.append([])
        panels[-1].append(place)
    return panels


def _stacked(sheet: SheetGrid, columns: list[int], context: FileContext) -> list[CellBlock]:
    blocks: list[CellBlock] = []
    titles: list[str] = []
    block: CellBlock | None = None
    after_blank = False
    for number, cells in enumerate(sheet.rows, 1):
        row = GridRow(f"{sheet.place}, row {number}", [cells[place] for place in columns])
        filled = row.filled
        if not filled:
            after_blank = True
            continue
        if block and not block.rows and len(filled) == 1:
            titles, block = [*(name for name in block.names[::-1] if name), *block.titles], None
        is_open = bool(block and block.rows and any(block.names) and not after_blank)
        if len(filled) == 1:
            if base := _lone_base(row, titles):
                blocks.append(CellBlock(sheet, [], [GridCell()] * 2, [base]))
            elif block and is_open and not _REMARK.match(filled[0].text) and not _is_title(filled[0].text, context):
                block.rows.append(row)  # a level with no figure
            elif not (is_open and _REMARK.match(filled[0].text)):
                titles, block = [filled[0].text, *titles], None
        elif _is_header(row, block, is_open, context):
            if block and not block.rows:
                titles = [*(name for name in block.names[::-1] if name), *block.titles]
            block, titles = CellBlock(sheet, titles, row.cells, where=row.where), []
            blocks.append(block)
        else:
            if not block or (after_blank and block.rows and not _continues(block, row)):
                block, titles = CellBlock(sheet, titles, [GridCell()] * len(columns)), []
                blocks.append(block)
            block.rows.append(row)
        after_blank = False
    return blocks


def _is_title(text: str, context: FileContext) -> bool:
    return any(map(context.column_named, headings.spellings(text)))


def _lone_base(row: GridRow, titles: list[str]) -> GridRow | None:
    """Return a row of a label and a figure, for "Base rate: 250" in one cell, or for a figure under such a title."""
    cell = row.filled[0]
    if cell.is_figure and titles and headings.is_base(titles[0]):
        return GridRow(row.where, [GridCell(titles[0]), cell])
    if (parts := re.fullmatch(r"(.+?)\s*[:=]\s*(.+)", cell.text)) and headings.is_base(parts[1]):
        readings = readings_of([parts[2]])[parts[2]]
        return GridRow(row.where, [GridCell(parts[1]), GridCell(parts[2], readings)]) if readings else None
    return None


def _is_header(row: GridRow, block: CellBlock | None, is_open: bool, context: FileContext) -> bool:
    first, *others = row.filled
    if not any(cell.is_figure for cell in row.filled):
        is_named = any(says(cell.text, headings.RELATIVITY) for cell in others)
        return not is_open or is_named
    if is_open:
        return False
    # The levels across the top of a two-way table may be numbers, which unlike relativities rise.
    across = [cell.readings["point"] for cell in row.filled if "point" in cell.readings]
    is_rising = across == sorted(set(across))
    if block and not block.rows and all(block.header[place].text for place, c in enumerate(row.cells) if c.is_figure):
        return False  # the row before was its header
    if first.is_figure:
        is_indented = not row.cells[0].text and is_rising
        return is_indented and not (block and block.rows and _continues(block, row))
    names = [first.text, *headings.two_names(first.text)]
    is_corner = any(_is_title(name, context) for name in names) or "\\" in first.text
    has_ranges = any(not cell.is_figure and re.search(r"\d", cell.text) for cell in others)
    is_whole = all(value.is_integer() for value in across)
    is_new = not block or not block.rows or not _continues(block, row)
    if (is_corner or says(first.text, headings.LEVEL)) and all(says(cell.text, headings.VERSION) for cell in others):
        return True
    if len(others) < 2 or not is_rising or headings.is_base(first.text):
        return False
    return is_corner or says(first.text, headings.LEVEL) or (is_new and (is_whole or (has_ranges and len(across) > 1)))


def _continues(block: CellBlock, row: GridRow) -> bool:
    """Return whether a row after a blank one lies under the same headings."""
    return all(above.text or last.text or not cell.text for above, last, cell in _aligned(block, row))


def _aligned(block: CellBlock, row: GridRow) -> list[tuple[GridCell, GridCell, GridCell]]:
    return list(zip(block.header, block.rows[-1].cells, row.cells, strict=True))


def _trimmed(block: CellBlock) -> CellBlock:
    used = [place for place, name in enumerate(block.names) if name or any(cell.text for cell in block.column(place))]
    rows = [GridRow(row.where, [row.cells[place] for place in used]) for row in block.rows]
    header = [block.header[place] for place in used]
    if len(header) == 2 and all(cell.is_figure for cell in header):  # the first row of a table that has no header
        header, rows = [GridCell()] * 2, [GridRow(block.where, header), *rows]
    return replace(block, header=header, rows=rows)


def _upright(block: CellBlock) -> CellBlock:
    """Turn a table whose levels run across the sheet, above one row of relativities."""
    row = block.rows[0]
    if len(block.rows) > 1 or len(block.header) < 3 or not says(row.cells[0].text, headings.RELATIVITY):
        return block
    header, *rows = ([above, cell] for above, cell in zip(block.header, row.cells, strict=True))
    return replace(block, header=header, rows=[GridRow(row.where, cells) for cells in rows])
