"""What the pages lead with, and the figures behind it."""

import io
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, approve, submit
from streamlit.testing.v1 import AppTest

from ctcore.analysis.holdout import LevelSizeTables, ScoredHoldout, measure_overall
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.review import paper
from ctcore.review.documents import scorecard
from ctcore.review.exhibits import error_against
from ctcore.review.registry import checks
from ctcore.review.sections import Table
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.credibility import presenting as credibility
from ctcore.review.topics.credibility.measuring import measure_weights, range_by_segment
from ctcore.review.topics.credibility.thinnest import thinnest
from ctcore.review.topics.drivers.tables import DriverTables
from ctcore.review.topics.groups import presenting as groups
from ctcore.review.topics.groups.measuring import measure_groups
from ctcore.review.topics.impact import presenting as impact
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.waterfalls import waterfall
from ctcore.ui import session, show
from ctcore.ui.evidence import views
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import amending, inventory, monitoring, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import policies, proposing, quoting
from ctcore.workspace import jobs, reviews
from ctcore.workspace.records import Portfolio


@pytest.fixture
def findings(workspace, review):
    return Findings(workspace, review)


@pytest.fixture
def opened(workspace, monkeypatch):
    monkeypatch.setenv("CTCORE_WORKSPACE", str(workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)

    def run(name, **address):
        page = AppTest.from_file(ROOT / f"pages/{name}.py", default_timeout=120)
        page.session_state["name"] = "Preparer"
        page.query_params.update(address)
        assert not page.run().exception
        return page

    return run


def words(page):
    return " ".join(str(element.proto) for element in page.main if getattr(element, "proto", None))


def column(results, name):
    return [banding.name for banding in results.layout.bandings].index(name)


def test_a_level_new_in_the_holdout_is_ranked_and_linked(findings):
    results, rows = findings.results, findings.scored.within("all").rows(["*"])
    j = column(results, "make")
    new = rows[f"band_{j}"] == 0
    rows.loc[new, ["holdout", "prior_weight"]] = True, 1.0
    changed = results.with_tables(measure_weights(ScoredHoldout(replace(findings.scored, source=rows))))

    first = credibility.highest_weights(changed).iloc[0]
    assert list(first[["column", "band", "learned"]]) == [j, 0, 0]
    assert first["expected"] == pytest.approx(rows["price"][new] @ rows["exposure"][new])
    assert first["price_low"] < first["price"] < first["price_high"]
    assert credibility.weights_by(changed, j)[0].series[1].values[0] == pytest.approx(1)
    assert parse_qs(urlsplit(views.segment_links(findings, "all")[first["segment"]]).query)["in"] == [f"{j}:0"]


def test_the_thinnest_copes_with_earlier_reviews_and_with_no_weights(findings):
    def without(start):
        kept = {
            name: table for name, table in findings.results.evidence.items() if not name.startswith((start, "doubts"))
        }
        return thinnest(replace(findings.results, evidence=kept))

    weights = [row[1] for row in without("weight_on_all_rows").blocks[1].rows]
    assert len(weights) == credibility.THINNEST and weights == sorted(weights, reverse=True)
    assert not without("weight_").blocks


def test_the_range_of_p_is_by_exposure(findings):
    rows = pd.DataFrame({"holdout": True, "band_0": 0, "prior_weight": [0.1, 0.2, 0.5, 0.9], "exposure": [1, 9, 89, 1]})
    assert range_by_segment(Scored(rows, findings.results.layout), 0).loc[0].tolist() == [0.2, 0.5]


def test_an_overcharged_group_is_named_and_the_incumbent_judged_apart(findings):
    results, rows = findings.results, findings.scored.rows(["*"])
    j = column(results, "sex")
    rows.loc[rows[f"band_{j}"] == 1, "price"] *= 2
    holdout = ScoredHoldout(Scored(rows, results.layout))
    results = results.with_tables(measure_overall(holdout), measure_groups(holdout))
    assert groups.who_pays_more(results, j).startswith(f"{results.label(j, 1)} is overcharged")
    assert "too" not in groups.who_pays_more(results, j)

    sums = rows.assign(old=rows["incumbent"] * rows["exposure"]).groupby(f"band_{j}")[["claims", "old"]].sum()
    ae = sums["claims"] / sums["old"]
    table = next(block for block in groups.group_outcomes(results).blocks if isinstance(block, Table))
    assert table.rows[1][-1] == pytest.approx(ae[1] / ae[0] - 1, abs=0.002)


def test_movers_show_their_factors_but_no_small_level(findings):
    results = findings.results
    j, sizes = column(results, "make"), results.tables(LevelSizeTables).level_sizes
    band = results.tables(ImpactTables).impact_movers[f"band_{j}"].iloc[0]
    small = sizes.assign(all=sizes["all"].mask((sizes["column"] == j) & (sizes["band"] == band), 3))
    hidden = results.with_tables(LevelSizeTables(small))
    shown = [
        results.full_label(j, band) in impact.movers(each, each.tables(ImpactTables)).rows[0][-1]
        for each in (results, hidden)
    ]
    assert shown == [True, False]
    assert impact.MOVERS not in str(findings.edition().sections)


def test_the_template_can_be_priced_and_unseen_values_say_how(findings, tmp_path):
    workspace, model = findings.workspace, findings.model
    template = pd.read_csv(io.BytesIO(portfolios.as_csv(quoting.template(workspace, model))))
    filled = pd.concat([template, template.assign(make="Novel"), template.assign(driver_age=140)])
    filled.to_csv(tmp_path / "quotes.csv", index=False)
    quotes = quoting.read_quotes(workspace, model, tmp_path / "quotes.csv")
    prices, section = quoting.price_quotes(workspace, model, quotes.policies, None)
    assert list(prices["unseen"]) == ["", "make", "driver_age"]
    found = {row[0]: (row[3].split()[1], row[4]) for row in section.blocks[1].rows}
    weights = prices["prior_weight"].to_numpy()
    assert found == {"make": ("average,", weights[1]), "driver_age": ("the", weights[2])}


def test_the_policy_named_is_the_one_explained(findings, opened):
    workspace, review = findings.workspace, findings.review
    prices = findings.scored.within("all").rows(["row", "price"]).set_index("row")["price"]
    page = opened("price_a_risk")
    page.text_input("policy number").set_value(policies.number_of(workspace, review, 50)).run()
    assert page.number_input("file row").value == 50
    page.number_input("file row").set_value(77).run()
    assert page.text_input("policy number").value == policies.number_of(workspace, review, 77)
    assert findings.results.words.rate(prices[77]) in words(page)


def test_two_segments_differ_by_their_own_factor(findings, opened):
    j = column(findings.results, "driver_age")
    young, older = (
        policies.contributions(findings.workspace, findings.review, findings.scored, (j, b)) for b in (0, 7)
    )
    assert (young - older).idxmax() == "driver_age"
    totals = findings.scored.within("all").by_segment(j)
    page = opened("credibility", tab="pair", first_factor=str(j), first_segment=f"{j}-1")
    assert findings.results.words.rate(np.divide(*totals.loc[1, ["price", "exposure"]])) in words(page)


def test_a_signed_version_opens_as_it_was_stored(workspace, approver, review, opened, no_printing, monkeypatch):
    submit(workspace, review)
    approve(approver, review)
    assert inventory.most_pressing(workspace).approval
    monkeypatch.setattr(scorecard, "opening", lambda *_: ["Written by a later release"])
    for name in ("home", "scorecard"):
        shown = words(opened(name))
        assert "The decision_sought" in shown and "a later release" not in shown
        assert shown.index("The decision_sought") < shown.index("Actual against predicted") < shown.index(" checks, ")


def test_every_check_links_to_a_page_and_tab_that_exist(review):
    links = session.evidence_links(review)
    for check in checks():
        address = urlsplit(links[check.section])
        source = session.page(address.path).read_text(encoding="utf-8")
        assert all(f'"{tab}":' in source for tab in parse_qs(address.query).get("tab", []))


def test_rates_are_changed_undone_kept_and_proposed(workspace, review, opened, monkeypatch):
    def apply(page, **boxes):
        for box in (*page.number_input, *page.text_input):
            if (value := (boxes | {"Reason": "A test"}).get(box.label)) is not None:
                box.set_value(value)
        press(page, "Apply")

    def press(page, label):
        assert not next(button for button in page.button if button.label == label).click().run().exception

    factor = f"{Findings(workspace, review).model.training.factors.index('driver_age'):03}"
    page = opened("rates", factor=factor)
    for multiplier in (0.5, 1.05):
        apply(page, **{"To, inclusive": 24, "By": multiplier})
    assert "18 to 24" in words(page)
    page = opened("rates", tab="level")
    for change in (5, 8):
        apply(page, **{"Overall change (%)": change})
    press(page, "Undo")

    page, started = opened("rates"), []
    assert "+5.0%" in words(page)
    monkeypatch.setattr(tasks, "start", lambda _, task: started.append(task))
    page.text_input[-1].set_value("Spring rates")
    press(page, "Make the proposal")
    (task,) = started
    assert [change.kind for change in task.changes] == ["scale", "scale", "target change"]
    # The second change to those ages does not clear the first.
    assert list(proposing.tried(workspace, review, task.changes).proposal_changes["outside"] > 0) == [1, 1, 0]


def test_a_withdrawn_reviews_card_opens_no_other(opened, workspace, review):
    number = jobs.create(workspace, "Training", {"task": tasks.ReviewTask().model_dump(mode="json")})
    jobs.report(workspace, number, state="done", result=review.id)
    assert "Open the review" in [button.label for button in opened("models").button]
    amending.withdraw(workspace, review.opening, "A mistake")
    page = opened("models")
    assert "Open the review" not in [button.label for button in page.button] and "was withdrawn" in words(page)


def test_monitoring_offers_this_books_extract_and_not_another_books(workspace, review, fresh, tmp_path):
    for name, rows in (("Ours", fresh), ("Another book", fresh[["exposure", "claims", "region"]])):
        rows.head(2000).to_parquet(tmp_path / "later.parquet")
        portfolios.import_files(workspace, tmp_path / "later.parquet", None, Mapping(exposure="exposure"), name)
    assert [portfolio.name for portfolio in monitoring.later_portfolios(workspace, review)] == ["Ours"]
    with pytest.raises(InputError, match="This data lacks"):
        monitoring.check(workspace, review, workspace.get(Portfolio, "Another book"))


def test_home_leads_to_the_evidence_and_the_paper_in_one_click(opened, review, monkeypatch):
    links = []
    monkeypatch.setattr(session, "link", lambda page, _, **address: links.append((page, address.get("tab"))))
    assert "Read the draft paper" in words(opened("home"))
    assert {("credibility", "weights"), ("credibility", "estimates"), ("drill_down", None)} <= set(links)
    assert "P by " in words(opened("credibility", tab="weights"))
    assert "attention goes" in words(opened("credibility", tab="estimates"))


def test_an_approval_overtakes_earlier_drafts_and_their_jobs(opened, workspace, approver, review, no_printing):
    def reviewed_again():
        assessment = assessing.subjects(workspace, review)[0]
        thresholds = Thresholds(ae_green=0.01 * (1 + len(reviews.every(workspace))))
        return reviews.load(workspace, assessing.open_review(workspace, assessment, thresholds, None))

    def waiting():
        return [each.id for each in inventory.waiting(workspace)]

    number = jobs.create(workspace, "Training", {"task": {}, "actor": workspace.actor.model_dump()})
    jobs.report(workspace, number, state="done", result=review.id)
    (job,), signed = jobs.current(workspace), reviewed_again()
    assert inventory.concerns_the_actor(workspace, job) and not inventory.concerns_the_actor(approver, job)
    submit(workspace, signed)
    assert waiting() == [review.id, signed.id]
    approve(approver, signed)
    assert waiting() == [] and not inventory.concerns_the_actor(workspace, job)

    later = reviewed_again()
    assert (inventory.most_pressing(workspace).id, inventory.most_pressing(approver).id) == (later.id, signed.id)
    assert "In force for motor." in words(opened("home", review=signed.id[:12]))
    writing.write(workspace, review.id, "purpose", "Taken up again", "")
    assert waiting() == [review.id, later.id]


def test_a_chooser_opens_on_the_factor_that_moves_the_price_most(findings, opened):
    importance = findings.results.tables(DriverTables).importance
    leading = importance.set_index("factor")["shap"].idxmax()
    assert leading != findings.model.training.factors[0]
    for name, tab, label in (("performance", "one-way", "Column"), ("rates", "", "Factor")):
        box = next(box for box in opened(name, tab=tab).selectbox if box.label == label)
        assert box.format_func(box.value) == leading


@pytest.mark.parametrize(
    "text", ["_a_ b", "a __b__", "www.leak.test", "a@b.test", "1) a", "a :red[b]", "a :x:", "a*b*"]
)
def test_only_plain_words_go_without_a_code_span(text):
    assert show.literal(text) == f"`{text}`"
    assert show.literal("motor_2003: Commission for B (%)") == "motor_2003: Commission for B (%)"


def test_a_pin_is_removed_where_it_was_made(opened, workspace, review):
    writing.add(workspace, review.id, paper.Pin(view=paper.View(), comment="Look here"))
    page = opened("drill_down", by="0")
    next(button for button in page.button if button.label == "Unpin").click().run()
    assert not page.exception and not reviews.load(workspace, review.id).paper.of_kind(paper.Pin)


def test_a_waterfall_carries_its_figures():
    ends, rises, falls = waterfall([0.5, 0.6, 0.58], ("Loss ratio", "Raises it", "Lowers it"), "percent")
    assert (ends.labels, rises.labels, falls.labels) == (
        ["50.0%", "", "", "58.0%"],
        ["", "+10.0", "", ""],
        ["", "", "-2.0", ""],
    )
    assert rises.name == "Raises it (points)"


def test_an_error_is_given_as_a_share_of_the_rivals():
    lead = {"lead": -2.0, "lead_low": -5.0, "lead_high": 1.0}
    assert error_against(lead, "lead", 200.0) == "higher by 1.00% (95% interval -0.50% to 2.50%)"


def test_an_impossible_age_gets_no_price_and_a_rare_one_does(opened, workspace, findings, tmp_path):
    quotes = pd.concat([quoting.template(workspace, findings.model)] * 3).assign(driver_age=[-4, 450, 99])
    quotes.to_csv(tmp_path / "quotes.csv", index=False)
    priced = quoting.price_file(workspace, findings.model, tmp_path / "quotes.csv", tmp_path / "prices.csv")
    prices = pd.read_csv(tmp_path / "prices.csv")
    assert priced.unpriced == 2 and prices["price"].notna().tolist() == [False, False, True]
    assert set(prices["unseen"]) == {"driver_age"} and set(prices["unit"]) == {"claims a policy-year"}
    read = quoting.read_quotes(workspace, findings.model, tmp_path / "quotes.csv")
    section = quoting.price_quotes(workspace, findings.model, read.policies, None)[1]
    assert sorted(row[3].startswith("Not priced") for row in section.blocks[2].rows) == [False, True, True]

    page = opened("price_a_risk", tab="quote")
    next(box for box in page.number_input if "driver_age" in box.label).set_value(450.0)
    next(button for button in page.button if button.label == "Price this quote").click().run()
    assert "driver_age of 450 is not priced" in words(page)
