import io
import re
from dataclasses import replace
from datetime import date

import docx
import lxml.html
import openpyxl
import pandas as pd
import pypdf
import pytest
from helpers import ctcore
from hostile import HOSTILE
from matplotlib.figure import Figure

from ctcore.analysis import segments
from ctcore.analysis.banding import Banding
from ctcore.analysis.layout import Layout
from ctcore.indication.basis import Basis, PerilBasis
from ctcore.render import documents, office, pictures, screen, theme
from ctcore.responses.frequency import Frequency
from ctcore.review import disclosure, exhibits, paper, registry
from ctcore.review.documents import scorecard, support
from ctcore.review.documents.edition import Document
from ctcore.review.results import Results
from ctcore.review.sections import Chart, Section, Series, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.review.topic import CommitteeQuestion
from ctcore.review.topics.adequacy import sensitivity
from ctcore.review.topics.drill_down.presenting import bands_behind
from ctcore.wording import shown
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import editions, reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import policies
from ctcore.workspace import reviews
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
    verdicts = Findings(workspace, review).verdicts
    findings = [verdict.finding for verdict in verdicts if kind == "documentation" or verdict.status != "green"]
    for_a_validator = ["\\x07", "FCA PROD 4.2.1R", "Random seed", model.id, portfolio.id, assessment.id]
    for words in (*HOSTILE, *findings, "DRAFT", *(for_a_validator if kind == "documentation" else ())):
        assert squeezed(words) in text, words
    # Printed documents have this level only in their charts.
    assert form != "xlsx" or "Esc\\x1b[0m" in text
    assert "compliant" not in text.lower() and "MISSING" not in text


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


def test_the_paper_keeps_to_eight_pages_however_much_the_checks_find(workspace, review, monkeypatch, no_charts):
    essay = "Words without end.\n" * 500
    for name in ("decision_sought", "limitations"):
        writing.write(workspace, review.id, name, essay[:600].replace("\n", " "), "")
    for _ in range(5):
        writing.add(workspace, review.id, paper.Pin(view=paper.View(), comment=essay[:130].replace("\n", " ")))
        writing.add(workspace, review.id, paper.Condition(text=essay[:260].replace("\n", " ")))
    red = [
        replace(check, judge=lambda _: ("red", essay), applies=lambda _: True, exhibits=None)
        for check in registry.checks()
    ]
    monkeypatch.setattr(registry, "checks", lambda: red)
    document = editions.compose(workspace, reviews.load(workspace, review.id)).document("pack")
    pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(documents.render(document, "pdf"))).pages]
    assert 3 < next(place for place, text in enumerate(pages, 1) if "Minute and signatures" in text) <= 8
    assert all(f"Page {place} of {len(pages)}" in text for place, text in enumerate(pages, 1))


def test_the_evidence_is_said_to_beat_only_those_against_which_it_is_green(workspace, review):
    results = Findings(workspace, review).results

    def rivals(**colours):
        return support.sentences(results, [Verdict(name, name, colour, "") for name, colour in colours.items()])[1]

    clauses = rivals(against_flat="green", against_glm="grey", against_incumbent="red").split(";")
    assert [re.findall("flat|GLM|incumbent|beats|not|behind", clause) for clause in clauses] == [
        ["beats", "flat"],
        ["not", "GLM"],
        ["behind", "incumbent"],
    ]
    assert "flat" not in rivals(against_flat="green", leakage="red")


def test_every_check_answers_one_of_the_committees_questions():
    verdicts = [Verdict(check.id, "", "green", "") for check in registry.checks()]
    old = Verdict("thin_data", "", "green", "", "weights")
    groups = dict(scorecard.by_question([old, *verdicts]))
    assert list(groups) == [question.value for question in CommitteeQuestion if question is not CommitteeQuestion.OTHER]
    assert sum(map(len, groups.values())) == len(verdicts) + 1
    assert old in groups[CommitteeQuestion.EVIDENCE.value]


def test_each_judgement_is_left_out_in_turn():
    sums = {"capped": 50, "loaded": 55, "developed": 66, "claims": 72.6, "price": 72.6, "charged": 90, "current": 99}
    sums |= {"renewing": 1, "renewing_price": 36.3, "renewing_current": 50, "renewing_charged": 48}
    sources = dict.fromkeys(["loading", "development", "trend", "on_level"], "set")
    dates = {"as_at": date(2023, 12, 31), "rates_from": date(2024, 1, 1)}
    basis = Basis(
        currency="GBP",
        cap=1,
        suggested_cap=1,
        perils=[PerilBasis(name="All", members=[])],
        sources=sources,
        trend=0.05,
        **dates,
    )
    tables = {
        "rate_adequacy": pd.DataFrame([sums]),
        "adequacy_by_segment": pd.DataFrame(),
        "restating": pd.DataFrame([sums | {"peril": 0, "year": 2023, "incurred": 55, "projected": 72.6}]),
    }
    layout, target = (
        Layout(bandings=[], rivals=[], response_id="cost", basis=basis),
        paper.Target(ratio=0.6, fixed_expense=3),
    )
    results = Results(tables, layout, None, "", Thresholds(), paper.Paper(items={"1": target}))
    premiums = [(33 + 3) / 50, (30.25 + 3) / 50, (33 + 3) / 50, (36.3 + 3) / 48, 36.3 / 50]
    assert [row[-1] for row in sensitivity.effects(results)[1].rows] == pytest.approx([p / 0.6 - 1 for p in premiums])
    costs = {row[1]: row[2] for row in sensitivity.sensitivity(results).blocks[1].rows if row[0] == "Trend"}
    assert costs["One point higher"] == pytest.approx((1.06 / 1.05) ** 1.5 - 1, rel=0.01)


def test_slices_of_one_fault_are_one_finding_and_another_fault_stays():
    rows = [[0, 3, 1, 0, 1e-9, 1.55], [0, 3, -1, 0, 1e-8, 1.5], [0, 3, 2, 4, 1e-4, 1.7], [2, 1, -1, 0, 1e-3, 0.7]]
    found = segments.merged(pd.DataFrame(rows, columns=[*segments.SEGMENT, "p", "ae"]))
    assert found["overlap"].to_dict() == {1: 2, 3: 0}


def test_unordered_levels_are_not_joined_and_no_interval_is_cut():
    series = [
        Series("Model", "price", "line", [0.1, 0.1], [0, 0], [0.3, 0.3]),
        Series("Bare", "actual", "point", [0.1, 0.1]),
    ]
    chart = Chart("", ["a", "b"], "", "", "2", series, ordered=False)
    traces = screen.figure(chart).data
    assert [trace.mode for trace in traces] == ["markers"] * 2 and traces[0].error_y.array is not None
    pictures._chart(axes := Figure().add_subplot(), chart)
    assert {line.get_linestyle() for line in axes.lines} == {"None"} and axes.get_ylim()[1] >= 0.3
    assert theme.y_range(chart) is None


def test_word_has_its_date_and_excel_wraps():
    section = Section("Title", ["Words " * 90, Table.of_text("", ["Heading"], [["Cell " * 90]])])
    document = Document("", "", "", False, "2031-02-03T04:05:06+00:00", [], [section])
    assert docx.Document(io.BytesIO(documents.render(document, "docx"))).core_properties.created.date() == date(
        2031, 2, 3
    )
    sheet = openpyxl.load_workbook(io.BytesIO(documents.render(document, "xlsx"))).worksheets[1]
    long = [cell for row in sheet for cell in row if len(cell.value or "") > 400]
    assert [cell.alignment.wrap_text for cell in long] == [True, True] and sheet.row_dimensions[long[0].row].height > 45


def test_a_small_level_is_hidden_whatever_it_is_called(workspace, review):
    labels = pd.Series(["Oak, Smith and Sons and under 25", "Smithy and under 25"])
    hidden = disclosure.without_levels(labels, {"Smith and Sons", "Smith"})
    assert list(hidden) == ["Oak, a small level and under 25", "Smithy and under 25"]

    results = Findings(workspace, review).results
    rows = pd.DataFrame({"level": ["(any other Smith)", "(any other value)"], "row_kind": ["value", "other"]})
    assert list(results.is_small_row(results.factor_columns["make"], rows)) == [True, False]
    assert not Banding.of(pd.Series([0.5, 1.0], name="Policy exposure"), [1, 1], "other").is_policy_exposure


def test_a_click_on_the_pooled_bar_opens_every_level_that_has_no_bar(workspace, review):
    results = Findings(workspace, review).results
    j = results.factor_columns["make"]
    others = list(range(2, len(results.layout.bandings[j].labels)))
    assert [bands_behind(results, j, [1, 0, -1], place) for place in range(3)] == [[1], [0], others]


def test_ticks_differ_and_only_a_thin_segment_may_run_off_a_chart():
    def chart(exposure, values=(0.01, 0.01), meaning="prior_weight"):
        series = Series("", meaning, "point", list(values), [0.005, 0.005], [0.012, 5 * values[1]])
        return Chart("", ["a", "b"], "", "", "2", [series], exposure)

    assert screen.figure(chart([1, 1])).layout.yaxis.tickformat == ",~f"
    assert theme.y_range(chart([1, 1])) is None and theme.y_range(chart([100, 1])) == (0, 0.016)
    assert theme.y_range(chart([10_000, 1], (0.01, 3.0), "actual")) == (0, 0.016)


def test_no_axis_or_tail_is_written_as_a_power_of_ten():
    assert [shown(value, "plain") for value in (1_234_567.0, 0.00002, 38.12912)] == ["1234567", "0.00002", "38.1291"]
    chart = Chart("", ["a", "b"], "", "", "2", [Series("", "price", "line", [1e-5, 3e-5])], [1e6, 2e6])
    pictures._chart((figure := Figure()).add_subplot(), chart)
    rates, exposure = ([label.get_text() for label in axes.get_yticklabels()] for axes in figure.axes)
    assert "0.00002" in rates and "2,000,000" in exposure


def test_a_nearly_empty_band_of_price_joins_its_neighbour():
    bands = pd.DataFrame({"exposure": [1, 50, 1, 48], "lowest": [1, 2, 3, 4], "highest": [1, 2, 3, 4]})
    assert exhibits.without_slivers(bands).to_numpy().tolist() == [[52, 1, 3], [48, 4, 4]]


def test_a_frequency_has_one_unit_in_sentences_tables_and_workbooks():
    words = Frequency().words
    table = Table("", [words.rate_column("Frequency")], [[0.2585]])
    assert words.rate(0.2585) == "25.85 claims per 100 policy-years"
    assert (table.columns[0][0], table.cells()) == ("Frequency (per 100 policy-years)", [["25.85"]])
    sheet = openpyxl.load_workbook(io.BytesIO(office.sheets([Section("Title", [table])]))).worksheets[0]
    assert sheet["A6"].value == pytest.approx(25.85) and sheet.sheet_properties.pageSetUpPr.fitToPage
