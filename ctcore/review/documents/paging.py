"""Works out how much room sections take on a printed page, without setting them."""

import re
import textwrap
from collections.abc import Iterable
from itertools import chain, pairwise

import numpy as np

from ctcore.review.sections import Block, Section, Table

# In letters of a table's type: the page's width, a cell's padding, one bold letter, and a word that may be broken.
PAGE_WIDTH, PADDING, BOLD, LONGEST_WORD = 104, 2, 1.1, 20

# These follow reports/document.typ, and err on the long side. First, the letters in a line of each kind of text.
_IN_A_PARAGRAPH, _IN_A_CAPTION, _IN_A_FINDING, _IN_A_CHECKS_NAME, _IN_A_TITLE = 109, 118, 68, 15, 92
# Then heights, in points.
_PAGE, _MASTHEAD, _HEADING, _CHART = 722, 70, 32, 203
_LINE, _SMALL_LINE, _AFTER_A_BLOCK, _ROW_PADDING, _VERDICT_PADDING = 11.7, 10.3, 5, 3, 6


def column_widths(headings: list[str], rows: list[list[str]]) -> tuple[list[float], float]:
    """Return each column's relative width, and the scale of the type, which shrinks if the words cannot otherwise fit.

    A column first gets room for its longest word. What is left goes to long text, which can wrap.
    """
    needed, wanted = np.zeros((2, len(headings)))
    for place, heading in enumerate(headings):
        cells = [row[place] for row in rows]
        in_heading = max(map(len, re.split(r"\s|(?<=-)", heading)))
        in_cells = max((len(word) for cell in cells for word in cell.split()), default=0)
        needed[place] = PADDING + min(max(BOLD * in_heading, in_cells), LONGEST_WORD)
        longest = min(90, max([7, len(heading) // 2, *map(len, cells)]))
        wanted[place] = max(needed[place], PADDING + min(longest, 24) + max(0, longest - 24) / 3)
    spare = np.clip((PAGE_WIDTH - needed.sum()) / max((wanted - needed).sum(), 1), 0, 1)
    return (needed + spare * (wanted - needed)).tolist(), min(1.0, float(PAGE_WIDTH / max(needed.sum(), 1)))


def pages(front: Iterable[Section], body: Iterable[Section] = ()) -> float:
    """Estimate the pages that a PDF with no contents fills. Its body never starts on the first."""
    full_pages, used = 0, float(_MASTHEAD)
    for is_body, sections in ((False, front), (True, body)):
        for height in chain.from_iterable(map(_unbroken_heights, sections)):
            if used + height > _PAGE or (is_body and not full_pages):
                full_pages, used = full_pages + 1, 0.0
            used += height
    return full_pages + used / _PAGE


def _unbroken_heights(section: Section) -> list[float]:
    """Return the height of each run of a section that stays on one page. Text stays with the exhibit after it."""
    heights = []
    leading = _HEADING + _SMALL_LINE * _lines(section.caption, _IN_A_CAPTION)
    for verdict in section.verdicts:
        lines = max(_lines(verdict.title, _IN_A_CHECKS_NAME), _lines(verdict.finding, _IN_A_FINDING))
        heights.append(leading + _LINE * lines + _VERDICT_PADDING)
        leading = 0.0
    printed = [block for block in section.blocks if not (isinstance(block, Table) and block.detail)]
    for block, following in pairwise([*printed, ""]):
        leading += _height(block) + _AFTER_A_BLOCK
        if not isinstance(block, str) or isinstance(following, str):
            heights.append(leading)
            leading = 0.0
    return heights


def _height(block: Block) -> float:
    if isinstance(block, str):
        return _LINE * _lines(block, _IN_A_PARAGRAPH)
    title = _LINE * (_lines(block.title, _IN_A_TITLE) + 0.5)
    if not isinstance(block, Table):
        return title + _CHART
    headings, rows = [heading for heading, _ in block.columns], block.cells()
    widths = np.array(column_widths(headings, rows)[0])
    letters = (widths * _IN_A_CAPTION / widths.sum() - PADDING).clip(min=1).astype(int).tolist()
    lines = [max(1, *map(_lines, row, letters)) for row in (headings, *rows)]
    return title + _SMALL_LINE * sum(lines) + _ROW_PADDING * len(lines)


def _lines(text: str, letters: int) -> int:
    return sum(len(textwrap.wrap(line, letters)) for line in text.split("\n"))
