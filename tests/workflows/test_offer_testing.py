"""The demo's renewal offers against its live tariff: from the command line to a signed, recomputed review."""

import json
import shutil

import pandas as pd
import pytest
from helpers import ROOT, approve, ctcore, submit
from streamlit.testing.v1 import AppTest

from ctcore.demo import live_tariff
from ctcore.demo.extracts import OFFERS_MAPPING, write_extract
from ctcore.demo.motor_renewals import SENSITIVITY, TRUE_COLUMNS, motor_offers
from ctcore.demo.synthetic_cost import cost_book
from ctcore.errors import InputError
from ctcore.recipes import Recipe
from ctcore.review.topics.renewal_offers.options import OfferTestOptions
from ctcore.workflows import tasks
from ctcore.workflows.data import demo, portfolios
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import amending
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import offer_testing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Adopted, Portfolio
from ctcore.workspace.store import Workspace

ROWS = 12_000
FORMULA = "=HYPERLINK(1)"


@pytest.fixture(scope="module")
def truth():
    offers = motor_offers(cost_book(ROWS)[0]).astype({"policy_id": "str"})
    offers["excess"] = offers["offer"] - offers["new_business"].round(2)
    offers["policy_id"] = ("REF" + offers["policy_id"]).mask(offers["excess"] == offers["excess"].max(), FORMULA)
    return offers


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, truth, no_gbm):
    folder = tmp_path_factory.mktemp("offers")
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    mapping = write_extract(folder, ROWS, 2022, 2024)
    book = portfolios.import_files(workspace, folder / "policies.parquet", folder / "claims.parquet", mapping, "book")
    truth.drop(columns=[*TRUE_COLUMNS, "excess"]).to_parquet(folder / "offers.parquet")
    portfolios.import_files(workspace, folder / "offers.parquet", None, OFFERS_MAPPING)
    recipe = Recipe(response="cost", interactions="none", ship="tested")
    in_force = demo.adopt_live_tariff(workspace, book).id
    tasks.ReviewTask(portfolio=book.id, in_force=in_force, recipe=recipe, name="cost").run(workspace, lambda *_: None)
    return folder / "workspace"


@pytest.fixture
def workspace(prepared, tmp_path):
    return Workspace(shutil.copytree(prepared, tmp_path / "workspace"), Actor(name="Preparer"))


def check_offers(workspace, *options, tariff=live_tariff.NAME):
    return ctcore("check-offers", "offers", "--tariff", tariff, "--workspace", workspace.folder, *options)


def status(findings):
    return {verdict.id: verdict.status for verdict in findings.verdicts}.get("renewal_offers")


def test_the_command_finds_and_lists_the_planted_breaches(workspace, review, truth, tmp_path):
    done = check_offers(workspace, "--cost-model", "cost", "--json", "--out", tmp_path / "list.csv")
    result, planted = json.loads(done.output), truth[truth["excess"] > 0.02].sort_values("excess", ascending=False)
    assert (done.exit_code, result["colour"], result["breaches"]) == (3, "red", len(planted))
    assert len(planted) > 10 and result["excess"] == pytest.approx(planted["excess"].sum(), abs=0.1)
    listed = pd.read_csv(tmp_path / "list.csv")
    assert list(listed["policy_id"][:1]) == [f"'{FORMULA}"] and set(listed["policy_id"][1:]) == set(
        planted["policy_id"][1:]
    )
    assert list(listed["Excess for a year (£)"]) == pytest.approx(list(planted["excess"]), abs=0.011)

    kept = truth[truth["renewed"] == 1]
    cost = plans.load(workspace, Findings(workspace, review).model).rates(kept)
    assert result["cells"][0]["claims_ratio"] == pytest.approx(cost.sum() / kept["offer"].sum())
    assert check_offers(workspace, "--in-force-from", "later", "--tax", "0").exit_code == 4


@pytest.mark.slow
def test_a_signed_review_keeps_its_test_which_recomputes(workspace, approver, review, truth, tmp_path, no_printing):
    assert status(Findings(workspace, review)) is None
    check_offers(workspace, "--cost-model", "cost", "--review", "cost", "--user", "Preparer")
    offers, tariff = workspace.get(Portfolio, "offers"), workspace.get(Adopted, live_tariff.NAME)
    with pytest.raises(InputError, match="A test of renewal offers in cost rests on it"):
        amending.withdraw(workspace, offers, "Wrong file")
    submit(workspace, review)
    signed = approve(approver, review)
    document = str(Findings(workspace, signed).edition().document("documentation"))
    assert "By tenure and channel" in document and "It does not show that the rule is met" in document
    assert "REF20" not in document and FORMULA not in document

    assert "Version 1 is signed" in check_offers(workspace, "--review", "cost").output
    untested = offer_testing.run(workspace, offers, tariff, OfferTestOptions(in_force_from="later", tax=0))
    offer_testing.add_to(workspace, signed, untested, reopen=True)
    latest = reviews.load(workspace, review.id)
    assert (
        status(Findings(workspace, latest)) == "not tested"
        and status(Findings(workspace, latest.at_version(1))) == "red"
    )
    assert "This test replaces 1 earlier one" in str(Findings(workspace, latest).section("renewal_offers"))
    assert "Signed version 1" in amending.why_fixed(workspace, offers)

    bundles.export(workspace, review.id, tmp_path / "bundle.zip")
    confirmed, faults = bundles.recompute(Workspace(tmp_path / "audit", Actor(name="Auditor")), tmp_path / "bundle.zip")
    assert (confirmed[0], faults) == ("Everything recomputes.", [])


def test_a_tariff_that_was_adopted_on_the_offers_is_no_evidence_for_another_book(workspace, tmp_path):
    (tmp_path / "other.xlsx").write_bytes(live_tariff.workbook())
    options = "--portfolio", "offers", "--gives", "premium", "--workspace", workspace.folder
    assert ctcore("adopt", tmp_path / "other.xlsx", *options).exit_code == 0
    assert "The expected claims ratio is not known" in check_offers(workspace, tariff="other").output
    refused = check_offers(workspace, "--review", "cost", tariff="other")
    assert refused.exit_code == 2 and "cannot be tied to it" in refused.output


def test_add_ons_with_signs_and_an_adopted_cost_model(workspace, truth, tmp_path):
    extras = pd.Series([0, 24.5, 60]).sample(len(truth), replace=True, random_state=0).to_numpy()
    offers = truth.drop(columns=[*TRUE_COLUMNS, "excess"]).assign(offer=truth["offer"] + extras)
    offers.assign(legal=[f"£{amount:.2f}" for amount in extras]).to_csv(tmp_path / "offers.csv", index=False)
    portfolios.import_files(workspace, tmp_path / "offers.csv", None, OFFERS_MAPPING.with_(set_from=[]))
    (tmp_path / "costs.csv").write_text("factor,level,relativity\nbase,,400\nchannel,Broker,0.5\nchannel,other,1\n")
    ctcore("adopt", tmp_path / "costs.csv", "--portfolio", "offers", "--gives", "cost", "--workspace", workspace.folder)
    assert "--add-ons legal" in check_offers(workspace).output
    result = json.loads(check_offers(workspace, "--add-ons", "legal", "--cost-model", "costs", "--json").output)
    kept = truth[truth["renewed"] == 1]
    cost = 400 * len(kept) - 200 * (kept["channel"] == "Broker").sum()
    assert result["breaches"] == (truth["excess"] > 0.02).sum()
    assert result["cells"][0]["claims_ratio"] == pytest.approx(cost / kept["offer"].sum())


@pytest.mark.slow
def test_the_walk_through_from_offers_to_a_proposal_after_lapses(workspace, monkeypatch):
    monkeypatch.setenv("CTCORE_WORKSPACE", str(workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)
    page = AppTest.from_file(ROOT / "pages/impact.py", default_timeout=120)
    page.session_state["name"] = "Preparer"
    page.query_params["tab"] = "offers"
    next(button for button in page.run().button if button.label == "Test the offers").click().run()
    assert not page.exception and status(Findings(workspace, reviews.load(workspace, "cost"))) == "red"

    offers = workspace.get(Portfolio, "offers").id
    review = tasks.ReviewTask(portfolio=offers, recipe=demo.RETENTION).run(workspace, lambda *_: None)
    assert status(Findings(workspace, reviews.load(workspace, review))) == "not tested"
    options = "--target-change", "0.1", "--retention-model", review, "--json"
    proposal = json.loads(ctcore("propose", "cost", "--name", "Spring rates", *options).output)
    assert {verdict["id"]: verdict["colour"] for verdict in proposal["verdicts"]}["renewal_offers"] == "red"
    model = Findings(workspace, reviews.load(workspace, review)).model
    sensitivity = plans.load(workspace, model).model.model.sensitivity
    assert sensitivity.lower < SENSITIVITY < sensitivity.upper and proposal["proposal"]["lapses"]
