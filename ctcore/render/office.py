"""Word and Excel."""

import io
import math
import re
from collections.abc import Iterable
from typing import Any

import docx
import xlsxwriter
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from ctcore.render.escaping import escaped
from ctcore.review.edition import Document
from ctcore.review.sections import STATUS_WORDS, Chart, Section, Table
from ctcore.wording import Style

_NUMBER_FORMATS: dict[Style, str] = {
    "count": "#,##0",
    "1": "#,##0.0",
    "2": "#,##0.00",
    "3": "#,##0.000",
    "percent": "0.0%",
    "rate": "0.00%",
    "change": "+0.0%;-0.0%",
    "signed": "+0.000;-0.000",
    "plain": "General",
    "text": "General",
}


def word(outline: dict[str, Any]) -> bytes:
    file = docx.Document()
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
    file.add_heading("Contents", 1).paragraph_format.page_break_before = True
    titles = [f"{number}. {section['title']}" for number, section in enumerate(outline["sections"], 1)]
    file.add_paragraph("\n".join(titles))
    for title, section in zip(titles, outline["sections"], strict=True):
        _word_section(file, title, section)
    content = io.BytesIO()
    file.save(content)
    return content.getvalue()


def _word_section(file: Any, title: str, section: dict[str, Any]) -> None:
    file.add_heading(title, 1)
    if section["basis"]:
        file.add_paragraph().add_run(section["basis"]).italic = True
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
            cell.paragraphs[0].add_run(value).font.size = Pt(8.5)
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if numeric else WD_ALIGN_PARAGRAPH.LEFT
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeats on each page
    file.add_paragraph()


def workbook(document: Document) -> bytes:
    status = f"DRAFT. {document.status}" if document.draft else document.status
    about = Section("About", [f"{document.title}: {document.subtitle}", status])
    return sheets([about, *document.front, *document.sections])


def sheets(sections: Iterable[Section]) -> bytes:
    """A sheet for each section, with all its figures. Text is never a formula."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(
        content, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        bold, heading = book.add_format({"bold": True}), book.add_format({"bold": True, "bottom": 1, "text_wrap": True})
        formats = {style: book.add_format({"num_format": pattern}) for style, pattern in _NUMBER_FORMATS.items()}
        for number, section in enumerate(map(escaped, sections), 1):
            sheet = book.add_worksheet(re.sub(r"[^\w ,]", " ", f"{number} {section.title}")[:31].strip())
            sheet.set_column(0, 0, 42)
            sheet.set_column(1, 40, 15)
            sheet.write_string(0, 0, section.title, bold)
            sheet.write_string(1, 0, section.basis)
            verdicts = Table.of_text(
                "Verdicts",
                ["Check", "Verdict", "Finding"],
                ([v.title, STATUS_WORDS[v.status], v.finding] for v in section.verdicts),
            )
            row = 3
            for block in [verdicts, *section.blocks] if section.verdicts else section.blocks:
                table = _figures(block) if isinstance(block, Chart) else block
                if isinstance(table, str):
                    sheet.write_string(row, 0, table)
                    row += 2
                elif isinstance(table, Table):
                    sheet.write_string(row, 0, table.title, bold)
                    for column, (name, style) in enumerate(table.columns):
                        sheet.write_string(row + 1, column, name, heading)
                        for line, values in enumerate(table.rows, row + 2):
                            if isinstance(value := values[column], str):
                                sheet.write_string(line, column, value)
                            elif value is not None and math.isfinite(value):
                                sheet.write_number(line, column, value, formats[style])
                    row += len(table.rows) + 3
    return content.getvalue()


def _figures(chart: Chart) -> Table:
    columns: list[tuple[str, Style]] = [
        (chart.x_title, chart.x_style),
        *((series.name, chart.style) for series in chart.series),
    ]
    rows = zip(chart.x, *(series.values for series in chart.series), strict=True)
    return Table(f"Chart: {chart.title} ({chart.y_title})", columns, list(map(list, rows)))
