import io
import re

import docx
import lxml.html
import openpyxl
import pandas as pd
import pypdf
import pytest
from helpers import ctcore
from hostile import HOSTILE

from ctcore.workflows import assessing, policies, portfolios, reports
from ctcore.workflows.editions import Findings
from ctcore.workspace.records import Report


def read(form, content):
    if form == "pdf":
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        assert not any("/URI" in str(note.get_object()) for page in pages for note in page.get("/Annots", []))
        return " ".join(page.extract_text() for page in pages)
    if form == "html":
        page = lxml.html.fromstring(content)
        assert not page.xpath(
            "//script | //b | //a[not(starts-with(@href, '#'))] | //*[@src][not(starts-with(@src, 'data:'))]"
        )
        return page.text_content()
    if form == "docx":
        file = docx.Document(io.BytesIO(content))
        return " ".join([file.sections[0].header.paragraphs[0].text, *file.element.xpath("//w:t/text()")])
    cells = [cell for sheet in openpyxl.load_workbook(io.BytesIO(content)) for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    return " ".join(str(cell.value) for cell in cells)


def squeezed(text):
    return re.sub(r"\s", "", text)


@pytest.mark.parametrize(
    ("kind", "form"), [("pack", "pdf"), ("pack", "html"), ("documentation", "docx"), ("documentation", "xlsx")]
)
def test_every_format_says_the_same_and_keeps_text_as_text(hostile, kind, form):
    workspace, review = hostile
    report = reports.generate(workspace, review, kind, form)
    text = squeezed(read(form, workspace.document(report)))
    assessment, model, portfolio = assessing.subjects(workspace, review)
    findings = [verdict.finding for verdict in Findings(workspace, review).verdicts]
    for words in (
        *HOSTILE,
        "\\x07",
        *findings,
        "DRAFT",
        "MISSING",
        "FCA PROD 4.2.1R",
        "Random seed",
        model.id,
        portfolio.id,
        assessment.id,
    ):
        assert squeezed(words) in text, words
    # Printed documents have this level only in their charts.
    assert form in ("pdf", "docx") or "Esc\\x1b[0m" in text
    assert "compliant" not in text.lower()


def test_downloaded_policies_hold_no_formula_and_no_audit_column(hostile):
    workspace, review = hostile
    rows = policies.listing(workspace, review, assessing.scored_of(workspace, review))
    table = pd.read_csv(io.BytesIO(portfolios.as_csv(rows)), dtype=str, header=None)
    assert len(table) - 1 == assessing.results_of(workspace, review).overall["rows"]
    assert not table.stack().str.startswith("=").any() and table.stack().str.startswith("'=").any()
    assert "sex" not in rows


def test_a_stored_report_is_the_file_that_was_written(workspace, review, tmp_path):
    assert (
        ctcore("report", review.id[:8], "--out", tmp_path / "pack.xlsx", "--workspace", workspace.folder).exit_code == 0
    )
    assert workspace.document(workspace.records(Report)[0]) == (tmp_path / "pack.xlsx").read_bytes()
