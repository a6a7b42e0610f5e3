"""Writes Word and Excel files."""

import io
import math
import re
import textwrap
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import docx
import xlsxwriter
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from ctcore.render.escaping import escaped
from ctcore.review.documents.edition import Document
from ctcore.review.sections import STATUS_WORDS, Chart, Section, Table
from ctcore.wording import Style

PARAGRAPH_COLUMNS = 4
A4 = 9  # as Excel numbers its sizes of paper
LINE, TALLEST_ROW = 15, 409  # points; the second is Excel's limit
_NUMBER_FORMATS: dict[Style, str] = {
    "count": "#,##0",
    "1": "#,##0.0",
    "2": "#,##0.00",
    "3": "#,##0.000",
    "percent": "0.0%",
    "rate": "0.00%",
    "per 100": "#,##0.00",
    "change": "+0.0%;-0.0%",
    "signed": "+0.000;-0.000",
    "plain": "General",
    "text": "General",
}


def word(outline: dict[str, Any], at: str) -> bytes:
    """Write a document's outline as a Word file, dated `at`."""
    file = docx.Document()
    file.core_properties.created = file.core_properties.modified = datetime.fromisoformat(at).astimezone(UTC)
    file.core_properties.author, file.core_properties.comments, file.core_properties.title = "", "", outline["title"]
    file.styles["Normal"].font.name, file.styles["Normal"].font.size = "Calibri", Pt(10)
    page = file.sections[0]
    page.page_width, page.page_height, page.left_margin, page.right_margin = Cm(21), Cm(29.7), Cm(2), Cm(2)
    header = outline["subtitle"]
    page.header.paragraphs[0].text = f"DRAFT: not signed | {header}" if outline["draft"] else header
    page.footer.paragraphs[0]._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
    file.add_heading(outline["title"], 0)
    file.add_paragraph(outline["subtitle"], "Subtitle")
    file.add_paragraph(outline["status"])
    for section in outline["front"]:
        _word_section(file, section["title"], section)
    titles = [f"{number}. {section['title']}" for number, section in enumerate(outline["sections"], 1)]
    # Word sets the first page more loosely than the PDF does, so without contents a break could leave a page bare.
    if outline["contents"]:
        file.add_page_break()
        file.add_heading("Contents", 1)
        file.add_paragraph("\n".join(titles))
    for title, section in zip(titles, outline["sections"], strict=True):
        _word_section(file, title, section)
    content = io.BytesIO()
    file.save(content)
    return content.getvalue()


def _word_section(file: Any, title: str, section: dict[str, Any]) -> None:
    file.add_heading(title, 1)
    if section["caption"]:
        file.add_paragraph().add_run(section["caption"]).italic = True
    for verdict in section["verdicts"]:
        paragraph = file.add_paragraph()
        mark = paragraph.add_run(f"{verdict['word']}. {verdict['check']}. ")
        mark.bold, mark.font.color.rgb = True, RGBColor.from_string(verdict["colour"][1:])
        paragraph.add_run(verdict["finding"])
    for block in section["blocks"]:
        if block["kind"] == "text":
            file.add_paragraph(block["text"])
            continue
        file.add_paragraph(block["title"], "Caption").paragraph_format.keep_with_next = True
        if block["kind"] == "chart":
            file.add_picture(io.BytesIO(block["picture"]), width=Cm(17))
            continue
        _word_table(file, block)


def _word_table(file: Any, block: dict[str, Any]) -> None:
    table = file.add_table(0, len(block["headings"]), "Light List Accent 1")
    table.autofit = False
    table._tbl.tblPr.find(qn("w:tblLook")).attrib.update({qn("w:firstColumn"): "0", qn("w:val"): "0420"})
    for column, width in zip(table.columns, block["widths"], strict=True):
        column.width = Cm(17 * width / sum(block["widths"]))
    for values in [block["headings"], *block["rows"]]:
        for cell, value, numeric in zip(table.add_row().cells, values, block["numeric"], strict=True):
            cell.paragraphs[0].add_run(value).font.size = Pt(round(17 * block["scale"]) / 2)
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if numeric else WD_ALIGN_PARAGRAPH.LEFT
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeats on each page
    file.add_paragraph()


def workbook(document: Document) -> bytes:
    """Write a document as a workbook, after a sheet that says what it is."""
    status = f"DRAFT. {document.status}" if document.draft else document.status
    about = Section("About", [f"{document.title}: {document.subtitle}", status])
    return sheets([about, *document.front, *document.sections])


def sheets(sections: Iterable[Section]) -> bytes:
    """Write a workbook with a sheet for each section, and all its figures. Text is never a formula."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(
        content, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        formats: dict[str, Any] = {
            style: book.add_format({"num_format": pattern, "valign": "top"})
            for style, pattern in _NUMBER_FORMATS.items()
        }
        wrapped = {"text_wrap": True, "valign": "top"}
        formats |= {"words": book.add_format(wrapped), "title": book.add_format(wrapped | {"bold": True})}
        formats["heading"] = book.add_format({"bold": True, "bottom": 1, "text_wrap": True})
        for number, section in enumerate(map(escaped, sections), 1):
            _sheet(
                book.add_worksheet(re.sub(r"[^\w ,]", " ", f"{number} {section.title}")[:31].strip()), section, formats
            )
    return content.getvalue()


def _sheet(sheet: Any, section: Section, formats: dict[str, Any]) -> None:
    verdicts = ([v.title, STATUS_WORDS[v.status], v.finding] for v in section.verdicts)
    blocks = [Table.of_text("Verdicts", ["Check", "Verdict", "Finding"], verdicts)] if section.verdicts else []
    parts = [*blocks, *(_figures(block) if isinstance(block, Chart) else block for block in section.blocks)]
    widths = _widths([part for part in parts if isinstance(part, Table)])
    sheet.set_paper(A4)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)  # one page wide, and as long as it takes
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)

    def paragraph(row: int, text: str, look: str) -> None:
        """Write text across merged cells, and set their height, which Excel will not do for those."""
        sheet.merge_range(row, 0, row, PARAGRAPH_COLUMNS - 1, "", formats[look])
        sheet.write_string(row, 0, text, formats[look])
        sheet.set_row(row, _height(text, sum(widths[:PARAGRAPH_COLUMNS])))

    paragraph(0, section.title, "title")
    paragraph(1, section.caption, "words")
    row = 3
    for part in parts:
        if isinstance(part, str):
            paragraph(row, part, "words")
            row += 2
        elif isinstance(part, Table):
            paragraph(row, part.title, "title")
            for column, (name, style) in enumerate(part.columns):
                sheet.write_string(row + 1, column, name, formats["heading"])
                for line, values in enumerate(part.rows, row + 2):
                    if isinstance(value := values[column], str):
                        sheet.write_string(line, column, value, formats["words"])
                    elif value is not None and math.isfinite(value):
                        sheet.write_number(line, column, 100 * value if style == "per 100" else value, formats[style])
            for line, values in enumerate(part.rows, row + 2):  # which LibreOffice would print one line high
                sheet.set_row(line, max(map(_height, values, widths)))
            row += len(part.rows) + 3


def _height(value: object, width: int) -> int:
    """Return the points that a cell of this width, in characters, needs for a figure or for its text wrapped."""
    lines = sum(len(textwrap.wrap(line, width)) or 1 for line in value.split("\n")) if isinstance(value, str) else 1
    return min(LINE * lines, TALLEST_ROW)


def _widths(tables: list[Table]) -> list[int]:
    """Return each column's width in characters: wider for one that holds sentences."""
    widths = [42] + [15] * max([PARAGRAPH_COLUMNS, *(len(table.columns) for table in tables)])
    for table in tables:
        for row in table.rows:
            for column, value in enumerate(row):
                if isinstance(value, str):
                    widths[column] = max(widths[column], min(len(value), 60))
    return widths


def _figures(chart: Chart) -> Table:
    columns: list[tuple[str, Style]] = [(chart.x_title, chart.x_style)]
    figures: list[Any] = [chart.x]
    for series in chart.series:
        columns.append((series.name, chart.style))
        figures.append(series.values)
        if series.low is not None and series.high is not None:
            columns += [("From", chart.style), ("To", chart.style)]
            figures += [series.low, series.high]
    if chart.exposure:
        columns.append((chart.exposure_title, "count"))
        figures.append(chart.exposure)
    return Table(f"Chart: {chart.title} ({chart.y_title})", columns, list(map(list, zip(*figures, strict=True))))
