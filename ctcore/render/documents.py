"""Renders a document as PDF, HTML, Word or Excel."""

import base64
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import jinja2
import typst

from ctcore.errors import InputError
from ctcore.render import office
from ctcore.render.escaping import escaped
from ctcore.render.fonts import fonts_for
from ctcore.render.pictures import picture
from ctcore.render.theme import STATUS_COLOURS
from ctcore.resources import folder
from ctcore.review.documents import paging
from ctcore.review.documents.edition import Document, Format
from ctcore.review.sections import STATUS_WORDS, Block, Chart, HeatMap, Section, Table
from ctcore.wording import day, listed

MOST_PRINTED_ROWS = 240  # enough for every band of a number


def render(document: Document, form: Format) -> bytes:
    """Return a document's file. A signed PDF is refused if it would show an empty box for a letter."""
    if form == "xlsx":
        return office.workbook(document)
    document = escaped(document)
    fonts = fonts_for(json.dumps(_outline(document, _words_of), ensure_ascii=False))
    letters = [character for character in fonts.missing if character.isalpha()]
    if letters and form == "pdf" and not document.draft:
        raise InputError(
            f"No font on this machine has {listed(letters)}, so a signed document would show empty boxes. "
            "Install one that does, such as Noto Sans, and try again."
        )
    if form == "docx":
        return office.word(_outline(document, lambda chart: picture(chart, "png", fonts)), document.at)
    if form == "html":
        outline = _outline(
            document, lambda chart: base64.b64encode(picture(chart, "svg", fonts)).decode(), details=True
        )
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(folder("reports")), autoescape=True)
        return templates.get_template("document.html").render(outline).encode()
    document = escaped(document, "".join(fonts.missing))
    content: bytes = typst.compile(  # type: ignore[misc]
        (folder("reports") / "document.typ").read_bytes(),
        sys_inputs={"document": json.dumps(_outline(document, lambda chart: picture(chart, "svg", fonts).decode()))},
        font_paths=list(dict.fromkeys(str(path.parent) for path in fonts.files)),
        ignore_system_fonts=True,
        timestamp=int(datetime.fromisoformat(document.at).timestamp()),
    )
    return content


def _words_of(chart: Chart | HeatMap) -> str:
    names = chart.y if isinstance(chart, HeatMap) else [series.name for series in chart.series]
    return " ".join(map(str, [chart.x_title, chart.y_title, *chart.x, *names]))


def _outline(document: Document, draw: Callable[[Any], object], *, details: bool = False) -> dict[str, Any]:
    """Turn a document into plain data for a template, with its numbers formatted and its charts drawn."""

    def block(part: Block) -> dict[str, Any]:
        if isinstance(part, str):
            return {"kind": "text", "text": part}
        if not isinstance(part, Table):
            return {"kind": "chart", "title": part.title, "picture": draw(part)}
        rows = part.cells()
        cut = not details and len(rows) > MOST_PRINTED_ROWS and any(style != "text" for _, style in part.columns)
        title, headings = part.title, [heading for heading, _ in part.columns]
        widths, scale = paging.column_widths(headings, rows)
        if cut:
            title += f" (first {MOST_PRINTED_ROWS} of {len(rows):,} rows; the workbook has all)"
        return {
            "kind": "table",
            "title": title,
            "headings": headings,
            "numeric": [style != "text" for _, style in part.columns],
            "widths": widths,
            "scale": scale,
            "short": len(rows) <= 12 and sum(len(cell) for row in rows for cell in row) < 1500,
            "narrow": len(rows) > 24 and len(part.columns) <= 6 and all(len(" ".join(row)) < 70 for row in rows),
            "rows": rows[:MOST_PRINTED_ROWS] if cut else rows,
            "detail": part.detail,
        }

    def section(part: Section) -> dict[str, Any]:
        verdicts = [
            {
                "word": STATUS_WORDS[v.status],
                "colour": STATUS_COLOURS[v.status],
                "check": v.title,
                "finding": v.finding,
            }
            for v in part.verdicts
        ]
        blocks = [block(b) for b in part.blocks if details or not (isinstance(b, Table) and b.detail)]
        return {"title": part.title, "caption": part.caption, "verdicts": verdicts, "blocks": blocks}

    return {
        "title": document.title,
        "subtitle": document.subtitle,
        "status": f"{document.status} Produced {day(document.at)}.",
        "draft": document.draft,
        "contents": document.contents,
        # A first page that runs over is followed straight on, or most of the second would be bare.
        "front_stands_alone": document.contents or paging.pages(document.front) <= 1,
        "front": list(map(section, document.front)),
        "sections": list(map(section, document.sections)),
    }
