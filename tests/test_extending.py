"""The test of the design: a new outcome, predictor and check are registered, and reach every page and document."""

import re

import numpy as np
import pytest
from extensions import DEAREST, DEAREST_PRICES, Complaining, Linear, with_complaints
from helpers import ROOT, approve, ctcore, submit
from streamlit.testing.v1 import AppTest

from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.predictors.registry import PREDICTORS
from ctcore.recipes import Recipe
from ctcore.responses.registry import RESPONSES
from ctcore.review.registry import TOPICS
from ctcore.ui.navigation import PAGES
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import plans
from ctcore.workspace import reviews
from ctcore.workspace.records import Portfolio


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(RESPONSES, Complaining.id, Complaining)
    monkeypatch.setitem(PREDICTORS, Linear.id, Linear)
    TOPICS.append(DEAREST_PRICES)
    yield
    TOPICS.remove(DEAREST_PRICES)


def shown_on(name, tab=""):
    page = AppTest.from_file(ROOT / f"pages/{name}.py", default_timeout=120)
    page.session_state["name"], page.query_params["tab"] = "Preparer", tab
    page.run()
    assert not page.exception, name
    return " ".join(str(element.proto) for element in page.main if getattr(element, "proto", None))


@pytest.mark.slow
def test_a_new_response_predictor_and_check_reach_every_page_and_document(
    registered, workspace, approver, review, tmp_path, monkeypatch
):
    assert Findings(workspace, review).verdicts[-1].status == "not tested"
    book, chance = with_complaints(motor_book(8000, 2021, 2022))
    book.to_csv(tmp_path / "complaints.csv", index=False)
    options = ["--outcomes", "complained", "--factors", ",".join(FACTORS), "--workspace", workspace.folder]
    assert ctcore("import", tmp_path / "complaints.csv", "--user", "Preparer", *options).exit_code == 0
    recipe, (without, portfolio) = Recipe(architecture="linear", response="complaints"), workspace.records(Portfolio)
    with pytest.raises(ValueError, match="Import complained"):
        tasks.ReviewTask(portfolio=without.id, recipe=recipe).checked_title(workspace)
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=recipe)
    review = reviews.load(workspace, task.run(workspace, lambda *_: None))
    findings = Findings(workspace, review)
    colours = {verdict.id: verdict.status for verdict in findings.verdicts}
    assert [colours[name] for name in ("against_flat", "against_incumbent", "dearest")] == [
        "green",
        "not tested",
        "red",
    ]
    assert findings.results.overall["ae_low"] < 1 < findings.results.overall["ae_high"]
    totals = findings.scored.within("all").totals().iloc[0]
    assert (totals["claims"], totals["exposure"]) == (book["complained"].sum(), len(book))
    assert np.abs(plans.load(workspace, findings.model).rates(book) - chance).mean() < 0.25 * chance.std()

    submit(workspace, review)
    review = approve(approver, review)
    with_complaints(motor_book(8000, 2023, 2023))[0].to_parquet(tmp_path / "later.parquet")
    monitoring.monitor(
        workspace,
        review,
        portfolios.import_files(
            workspace, tmp_path / "later.parquet", None, Mapping(factors=FACTORS, outcomes=["complained"])
        ),
    )
    for kind in ("pack", "documentation"):
        edition = Findings(workspace, review).edition()
        text = workspace.document(reports.generate(workspace, review, kind, "html")).decode()
        assert "complaints per 100 customers" in text and Linear.title in text
    assert all(words in text for words in ("The three dearest", "A second complaint", "Binomial"))
    # The data's own reconciliation, and the table of sources, speak of years and counts whatever is modelled.
    worded = {name: section for name, section in edition.sections.items() if name not in ("data", "sources")}
    assert not re.findall(r"(?i).{20}(?:frequency|claims per|poisson)", str(worded))

    monkeypatch.setenv("CTCORE_WORKSPACE", str(workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)  # a page run alone has no others to link to
    pages = {name: shown_on(name) for group in PAGES.values() for name in group}
    pages |= {"drivers": shown_on("performance", "drivers"), "groups": shown_on("impact", "groups")}
    assert all(DEAREST.title in pages[name] for name in ("scorecard", "performance", "sign_off"))
    assert all(
        "omplaints per 100 customers" in pages[name] for name in ("performance", "drill_down", "price_a_risk", "groups")
    )
    assert all("complaint" in pages[name] for name in ("models", "drivers", "impact", "monitoring"))
    assert Linear.title in pages["models"]
    assert [name for name in pages if "frequency" in pages[name].lower()] == ["models"]

    assert ctcore("bundle", review.id, "--out", tmp_path / "b.zip", "--workspace", workspace.folder).exit_code == 0
    assert ctcore("recompute", tmp_path / "b.zip", "--workspace", tmp_path / "empty").exit_code == 0
