"""The review of a portfolio of offers: what it finds, how it is worded, and that it is never a price."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, approve, ctcore, submit
from scipy import stats
from streamlit.testing.v1 import AppTest

from ctcore import InputError
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.families import BINOMIAL
from ctcore.portfolio.mapping import Mapping
from ctcore.pricing.changes import validated
from ctcore.recipes import Recipe
from ctcore.review.sections import Chart, Table
from ctcore.review.topics.retention.tables import SensitivityTables
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, training
from ctcore.workflows.pricing import policies, proposing, quoting, tariffs, updating
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

pytestmark = pytest.mark.usefixtures("no_gbm")
TRUTH = ["chance", "chance_after"]
BOOK = renewal_book(20_000, seed=3, noise=0.06)


def imported(workspace, book, name):
    book.drop(columns=TRUTH).to_parquet(path := workspace.folder.parent / f"{name}.parquet")
    return portfolios.import_files(workspace, path, None, Mapping())


def reviewed(workspace, portfolio, book=None, **recipe):
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(response="retention", **recipe), book=book)
    return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))


def verdict(findings):
    return next(each for each in findings.verdicts if each.id == "price_variation")


@pytest.fixture(scope="module")
def findings(tmp_path_factory, no_gbm):
    workspace = Workspace(tmp_path_factory.mktemp("retention") / "workspace", Actor(name="Preparer"))
    return reviewed(workspace, imported(workspace, BOOK, "offers"), price_differences="factors-complete")


def test_the_binomial_family_agrees_with_scipy():
    totals = pd.DataFrame({"claims": [0.0, 7, 45, 50], "exposure": 50.0, "expected": [4.0, 12, 38, 46]})
    low, high = BINOMIAL.interval_within(totals, 1.0)
    for k, (count, trials, expected) in enumerate(totals.to_numpy(int)):
        wilson = stats.binomtest(count, trials).proportion_ci(method="wilson")
        assert (low[k] / trials, high[k] / trials) == pytest.approx(tuple(wilson), abs=1e-6)
        tails = stats.binom.cdf(count, trials, expected / trials), stats.binom.sf(count - 1, trials, expected / trials)
        assert BINOMIAL.p_within(totals, 1.0)[k] == pytest.approx(2 * min(tails))


def test_a_rise_loses_customers_though_the_loyal_get_the_largest(findings):
    tables = findings.results.tables(SensitivityTables)
    rise, truth = tables.price_effects.set_index("change").loc[0.05], (BOOK["chance_after"] - BOOK["chance"]).sum()
    assert rise["effect"] == pytest.approx(truth, rel=0.15) and rise["lower"] < truth < rise["upper"]
    assert verdict(findings).status == "green" and "a person's word" in verdict(findings).finding
    bands = tables.take_up_by_price
    assert bands["like_for_like"].is_monotonic_decreasing and bands["offers"].sum() == len(BOOK)
    assert bands["like_for_like"].iloc[-1] < bands["actual_low"].iloc[-1]


def test_the_scores_are_chances_of_lapsing_whose_intervals_hold(findings):
    scored = findings.scored.within("all")
    rows = scored.rows(["row", "price", "lower", "upper", "claims"]).sort_values("row")
    truth = 1 - BOOK["chance"].to_numpy()
    assert list(rows["claims"]) == list(1 - BOOK["renewed"]) and np.corrcoef(rows["price"], truth)[0, 1] > 0.95
    assert np.mean((rows["lower"] < truth) & (truth < rows["upper"])) > 0.9
    whole = scored.totals(errors=True).iloc[0]
    by_chance = np.sqrt(np.sum(truth * (1 - truth))) / truth.sum()
    assert whole["price_error"] == pytest.approx(by_chance, rel=0.2)


def test_the_rival_is_given_the_price_change(findings):
    rows = findings.scored.rows(["price", "glm"])
    assert "Price change (%)" in findings.model.training.factors and rows["price"].corr(rows["glm"]) > 0.95


def test_the_documents_speak_of_offers(findings):
    edition, texts = findings.edition(), []
    for kind in ("pack", "documentation"):
        document = edition.document(kind)
        for section in (*document.front, *document.sections):
            if section.title not in ("Regulatory sources", "What the terms mean"):
                texts += [section.title, section.caption, *(each.finding for each in section.verdicts)]
                for block in section.blocks:
                    texts += [block] if isinstance(block, str) else [block.title]
                    texts += [block.x_title, block.y_title] if isinstance(block, Chart) else []
                    texts += [str(block.cells()), *dict(block.columns)] if isinstance(block, Table) else []
    assert not [text for text in texts if re.search(r"(?i)\bclaim|policy-year|exposure|peril|priced\b", text)]
    assert "Sensitivity to price" in [section.title for section in edition.document("pack").sections]


def test_the_check_turns_on_a_formula_and_the_answer_is_the_prior(tmp_path):
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    portfolio = imported(workspace, renewal_book(8000, noise=0.0), "formula")
    by_default = reviewed(workspace, portfolio, ship="tested", price_differences="factors-complete")
    assert verdict(by_default).status == "red" and "the prior of 3, which is the default" in verdict(by_default).finding
    judged = reviewed(workspace, portfolio, ship="tested", prior_sensitivity=4.5)
    assert verdict(judged).status == "amber" and "4.5, which is a person's judgement" in verdict(judged).finding
    assert judged.results.tables(SensitivityTables).sensitivity.estimate == 4.5
    for recipe, refusal in (
        (Recipe(), "only retention"),
        (Recipe(response="retention", architecture="glm"), "one kind of model"),
        (Recipe(response="retention", sensitivity=2, prior_sd=1), "one or the other"),
    ):
        with pytest.raises(InputError, match=refusal):
            training.check(portfolio, recipe)


def test_quotes_are_reviewed_with_no_options_and_a_fixed_sensitivity_is_a_judgement(tmp_path):
    quotes = BOOK.head(6000).drop(columns=[*TRUTH, "tenure"])
    quotes = quotes.rename(columns={"offer": "quote", "last_premium": "market_price", "renewed": "sold"})
    quotes.to_parquet(tmp_path / "quotes.parquet")
    options = ["--out", tmp_path / "paper.xlsx", "--json", "--ship", "tested", "--sensitivity", 20]
    result = json.loads(ctcore("review", tmp_path / "quotes.parquet", *options).stdout)
    check = next(each for each in result["verdicts"] if each["id"] == "price_variation")
    assert (
        check["colour"] == "amber" and "a person's judgement" in check["finding"] and "against it" in check["finding"]
    )
    assert result["sensitivity"]["estimate"] == 20 and result["portfolio"]["sales"] == quotes["sold"].sum()
    assert " sales against " in next(each["finding"] for each in result["verdicts"] if each["id"] == "overall_ae")


def test_monitoring_keeps_a_model_that_holds_and_finds_more_lapses(findings):
    workspace = findings.workspace
    later = BOOK.sample(10_000, random_state=1).assign(last_premium=lambda rows: rows["last_premium"] + 0.01)
    draws, advice = np.random.default_rng(1).random(len(later)), []
    for name, lapsing in (("as expected", 1.0), ("worse", 1.25)):
        book = later.assign(renewed=(draws > lapsing * (1 - later["chance"])).astype(int))
        monitoring.monitor(workspace, findings.review, imported(workspace, book, name))
        report = monitoring.finding(workspace, findings.review)
        advice.append(report.advice)
    assert advice == ["keep", "rebase"] and "laim" not in str([b for b in report.section.blocks if isinstance(b, str)])


def test_it_is_never_a_price(findings):
    workspace, review, model = findings.workspace, findings.review, findings.model
    offer, portfolio = policies.find(workspace, review, 2), assessing.subjects(workspace, review)[2]
    change = validated([{"kind": "scale", "factor": "channel", "levels": ["direct"], "multiplier": 1.1, "reason": "A"}])
    for attempt in (
        lambda: proposing.check(workspace, review, change, "A proposal"),
        lambda: tariffs.export(workspace, model),
        lambda: quoting.price_quotes(workspace, model, offer, None),
        lambda: policies.explain(workspace, model, offer, offer),
        lambda: updating.check(workspace, review, portfolio),
    ):
        with pytest.raises(InputError, match="never a price"):
            attempt()


def test_signing_it_displaces_no_pricing_model(workspace, review, approver, no_printing):
    portfolio = imported(workspace, BOOK.head(3000), "offers")
    retention = reviewed(workspace, portfolio, review.opening.book, ship="tested").review
    for each in (review, retention):
        submit(workspace, each)
        approve(approver, each)
    in_force = {book: each.id for book, each in reviews.in_force(workspace).items()}
    assert in_force == {"motor": review.id, "motor (retention)": retention.id}
    with pytest.raises(InputError, match="is for models of retention"):
        assessing.open_review(
            workspace, assessing.subjects(workspace, review)[0], review.opening.thresholds, "motor (retention)"
        )


@pytest.mark.parametrize("name", ["rates", "impact", "go_live", "price_a_risk", "rate_adequacy", "compare"])
def test_pages_on_prices_turn_it_away(findings, name, monkeypatch):
    monkeypatch.setenv("CTCORE_WORKSPACE", str(findings.workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)
    page = AppTest.from_file(ROOT / f"pages/{name}.py", default_timeout=120)
    page.session_state["name"] = "Preparer"
    assert not page.run().exception and "never a price" in page.info[0].value
