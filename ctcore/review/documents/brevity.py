"""Holds the committee paper to its length, however long the data's names are. What a person wrote stays whole."""

from dataclasses import replace

from ctcore.review.sections import Block, Section, Table, says_something

PARAGRAPH, FINDING, TITLE = 600, 480, 110  # characters
FINDINGS = 3800  # characters, shared among a section's verdicts
ROW = 260  # characters of text, shared among a table's columns
ROWS = 10


class Verbatim(str):
    """A person's own words, which are never cut."""


def clipped(text: str, most: int) -> str:
    """Cut text to at most so many characters, unless it is `Verbatim`."""
    if isinstance(text, Verbatim):
        return text
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def brief(section: Section) -> Section:
    """Cut a section's findings, paragraphs and tables to the lengths that the paper allows."""
    lengths = [len(verdict.finding) for verdict in section.verdicts]
    most = next(most for most in range(FINDING, 0, -10) if sum(min(n, most) for n in lengths) <= FINDINGS)
    return Section(
        section.title,
        [_block(block) for block in section.blocks if says_something(block)],
        [replace(verdict, finding=clipped(verdict.finding, most)) for verdict in section.verdicts],
        clipped(section.caption, PARAGRAPH),
    )


def _block(block: Block) -> Block:
    if isinstance(block, str):
        return clipped(block, PARAGRAPH)
    block = replace(block, title=clipped(block.title, TITLE))
    if not isinstance(block, Table):
        return block
    # A column of figures takes about half the room of one of words.
    most = int(ROW / sum(1 if style == "text" else 0.7 for _, style in block.columns))
    rows = [[clipped(cell, most) if isinstance(cell, str) else cell for cell in row] for row in block.rows[:ROWS]]
    if len(block.rows) > ROWS:
        some = f"{ROWS} of {len(block.rows):,}; the model documentation has the rest"
        return replace(block, title=f"{block.title} ({some})", rows=rows)
    return replace(block, rows=rows)
