"""The scorecard that is shown while the GBM challenger grows."""

import pytest
from helpers import ROOT
from streamlit.testing.v1 import AppTest

from ctcore.analysis import evidence
from ctcore.recipes import Recipe
from ctcore.review.documents import scorecard
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing
from ctcore.workflows.modelling.first_look import FirstLook
from ctcore.workspace import jobs, reviews
from ctcore.workspace.records import Model, Portfolio


def test_a_first_look_says_what_the_review_will_and_stores_nothing(workspace, tmp_path):
    looks = []
    task = tasks.ReviewTask(portfolio=workspace.records(Portfolio)[0].id, recipe=Recipe(interactions="none"))
    opened = task.run(workspace, lambda *_: None, lambda look: looks.append((look, len(workspace.records(Model)))))
    ((look, models),), findings = looks, Findings(workspace, reviews.load(workspace, opened))

    assert models == 1 and look.money == scorecard.money(findings.results)
    (early,) = (verdict for verdict in look.verdicts if verdict not in findings.verdicts)
    assert (early.id, early.status, early.finding) == ("against_gbm", "not tested", "Still to come.")
    assert len(look.verdicts) == len(findings.verdicts)

    # Adding the GBM afterwards gives the tables of a model that had it from the start.
    assessment, model, portfolio = assessing.subjects(workspace, findings.review)
    layout, _, tables = assessing.gather(workspace, model, portfolio, None, tmp_path / "scores", lambda _: None)
    assert layout == assessment.layout and "gbm" in layout.rivals
    for name, table in evidence.rounded_as_stored(tables).items():
        stored = findings.results.evidence[name]
        assert list(stored.columns) == list(table.columns)
        assert stored.select_dtypes("number").to_numpy() == pytest.approx(
            table.select_dtypes("number").to_numpy(), nan_ok=True
        )


def test_the_scorecard_shows_a_first_look_and_then_the_review(workspace, review, monkeypatch):
    monkeypatch.setenv("CTCORE_WORKSPACE", str(workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)
    number = jobs.create(workspace, "Training", {"task": tasks.ReviewTask().model_dump()})

    def shown():
        page = AppTest.from_file(ROOT / "pages/scorecard.py", default_timeout=120)
        page.query_params["job"] = str(number)
        assert not page.run().exception
        return " ".join(info.value for info in page.info), page.query_params

    assert "no scorecard to show" in shown()[0]
    look = FirstLook(money=[], verdicts=Findings(workspace, review).verdicts)
    jobs.note_first_look(workspace, number, look.model_dump_json())
    assert "still to come" in shown()[0]
    jobs.report(workspace, number, state="done", result=review.id)
    notices, address = shown()
    assert not notices and "job" not in address and review.id[:12] in address["review"]
