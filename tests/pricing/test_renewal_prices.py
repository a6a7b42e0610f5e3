"""Renewal against new business: the check on a floor, and limiting falls in the tables instead. Synthetic data."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, ctcore
from streamlit.testing.v1 import AppTest

from ctcore import InputError
from ctcore.indication.build_up import BuildUp
from ctcore.pricing import changes as kinds
from ctcore.pricing.proposed import ProposedRates
from ctcore.recipes import Recipe
from ctcore.review.paper import OutsideRenewalRule
from ctcore.review.topics.rates import presenting
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions, writing
from ctcore.workflows.pricing import proposing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

ROWS, WHY = 3000, {"reason": "A test"}
TARGET = kinds.TargetChange(change=0.03, **WHY)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Today's premium ignores age, so the old would fall far. A few pay a loading that no factor explains."""
    folder, random = tmp_path_factory.mktemp("renewals"), np.random.default_rng(0)
    book = pd.DataFrame({"age": random.integers(18, 70, ROWS), "area": random.choice(["Town", "Coast"], ROWS)})
    book["premium"] = np.where(book["area"] == "Town", 500, 400) * np.where(book.index % 100, 1, 1.5)
    book["claims"] = random.poisson(0.4 * np.exp((45 - book["age"]) / 50))
    book["cost"] = (700 * random.gamma(4 * book["claims"], 0.25)).round(2)
    book.assign(exposure=1.0).to_csv(folder / "book.csv", index=False)
    options = "--factors", "age,area", "--premium-is", "annual", "--user", "Preparer"
    result = ctcore("import", folder / "book.csv", *options, "--workspace", folder / "workspace")
    assert result.exit_code == 0, result.output
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    recipe = Recipe(response="cost", interactions="none")
    task = tasks.ReviewTask(portfolio=workspace.records(Portfolio)[0].id, recipe=recipe)
    return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))


def propose(findings, name, *options):
    place = "--workspace", findings.workspace.folder, "--user", "Preparer", "--json"
    result = ctcore("propose", findings.review.id, "--name", name, *options, *place)
    return latest(findings.workspace, json.loads(result.stdout)["review"])


def latest(workspace, review):
    workspace = Workspace(workspace.folder, workspace.actor)
    return Findings(workspace, reviews.load(workspace, review))


def check(findings):
    return next(verdict for verdict in findings.verdicts if verdict.id == "renewal_prices")


def premiums(findings, changes):
    table = pd.read_csv(io.BytesIO(proposing.premiums_csv(findings.workspace, findings.review, changes)))
    table = table.rename(columns=lambda name: name.partition(" (")[0])
    return table["Current premium"], table["Proposed premium"], table.get("Proposed premium as new business")


@pytest.fixture(scope="module")
def floored(fitted):
    return propose(fitted, "Floor", "--target-change", 0.03, "--floor", -0.1)


def test_a_floor_is_red_until_a_person_records_the_book_as_outside_the_rule(floored):
    _, renewal, new = premiums(floored, floored.model.changes)
    excess = (renewal / new - 1)[renewal > new]
    assert check(floored).status == "red" and len(excess) > 500
    figures = f"{len(excess):,} renewals above the new business price, by {excess.mean():.1%} on average"
    assert f"{figures} and {excess.max():.1%} at most" in check(floored).finding
    assert floored.results.tables(ProposalTables).summary["above_by"] == pytest.approx((renewal - new).sum())

    review, reason = floored.review.id, "Commercial fleets only. " * 40 + "The end."
    seen = versions.Seen(floored.workspace.opened_at, versions.paper_of(review))
    colleague = Workspace(floored.workspace.folder, Actor(name="Colleague"))
    writing.add(colleague, review, OutsideRenewalRule(reason=reason))
    with pytest.raises(versions.StaleError, match="Commercial fleets"):
        seen.require_current(floored.workspace)
    recorded = latest(colleague, review)
    assert check(recorded).status == "amber" and "Colleague" in recorded.review.preparers
    assert recorded.review.pack_hash != floored.review.pack_hash
    paper = recorded.edition().sections["paper: changes"].blocks
    assert f"Colleague has recorded the book as outside FCA ICOBS 6B: {reason}" in paper
    writing.withdraw(colleague, review, next(iter(recorded.review.paper.of_kind(OutsideRenewalRule))))
    assert check(latest(colleague, review)).status == "red"


def test_the_record_is_made_on_rates_and_needs_a_reason(fitted, monkeypatch):
    review = propose(fitted, "Fleets", "--target-change", 0.03, "--floor", -0.2).review.id
    monkeypatch.setenv("CTCORE_WORKSPACE", str(fitted.workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)
    page = AppTest.from_file(ROOT / "pages/rates.py", default_timeout=120)
    page.session_state["name"], page.query_params["review"] = "Preparer", review[:12]
    page.run()
    for reason, status in ((" ", "red"), ("Fleets only", "amber")):
        next(box for box in page.text_input if box.label.startswith("Why the book")).set_value(reason)
        assert not next(button for button in page.button if button.label == "Record it").click().run().exception
        assert check(latest(fitted.workspace, review)).status == status
    assert "Preparer has recorded the book as outside FCA ICOBS 6B: Fleets only" in [text.value for text in page.text]


def test_a_limit_in_the_tables_replaces_a_floor_and_is_green(floored):
    limited = propose(floored, "Tables", "--table-floor", -0.1, "--outside-renewal-rule", "Fleets")
    assert check(limited).status == "green" and limited.review.paper.outside_renewal_rule.author == "Preparer"
    tables = limited.results.tables(ProposalTables)
    gini = tables.proposal_accuracy.set_index("model")["gini"]
    unlimited = proposing.tried(limited.workspace, limited.review, (TARGET,)).proposal_accuracy.set_index("model")
    assert gini["before_table_floor"] == pytest.approx(unlimited.loc["price", "gini"])
    (sentence,) = presenting.effects_of_table_floor(limited.results, tables)
    assert f"Gini by {gini['price'] - gini['before_table_floor']:.3f} (95%" in sentence


@pytest.mark.parametrize(
    "earlier",
    [
        (kinds.Monotone(factor="age", rising=False, **WHY), TARGET),
        (kinds.TablesOnly(rows=6, **WHY), kinds.TargetChange(change=0.03, fixed_expense=40, **WHY)),
        (kinds.TargetBuildUp(build_up=BuildUp(fixed_expense=30, variable_expense=0.1), change=0.03, **WHY),),
    ],
    ids=["monotone", "short", "build-up"],
)
def test_falls_are_limited_at_the_target_and_those_that_remain_are_counted(fitted, earlier):
    cap = kinds.Limits(cap=0.4, **WHY)
    changes = *earlier, kinds.Limits(cap=0.4, table_floor=-0.1, **WHY)
    now, renewal, new = premiums(fitted, changes)
    assert (renewal <= new).all() and (renewal <= 1.4 * now + 1e-5).all()
    assert renewal.sum() / now.sum() == pytest.approx(1.03)
    row = proposing.tried(fitted.workspace, fitted.review, changes).summary
    assert row["beyond_floor_before"] == (premiums(fitted, (*earlier, cap))[1] < 0.9 * now).sum() > 500
    assert 0 < row["beyond_floor"] == (renewal < 0.9 * now).sum() < row["beyond_floor_before"] / 10
    assert row["largest_fall"] == pytest.approx(1 - (renewal / now).min())

    proposed = ProposedRates.of(proposing.book_of(fitted.workspace, fitted.review), changes)
    assert proposed.count_rows() <= proposed.before_table_floor.count_rows()
    if isinstance(earlier[0], kinds.Monotone):
        age = next(table for table in proposed.tables if table.factor.name == "age")
        assert (np.diff(age.proposed[: len(age.factor.points)]) <= 0).all()


def test_a_limit_that_no_tables_could_meet_is_refused(fitted):
    book, limits = proposing.book_of(fitted.workspace, fitted.review), kinds.Limits(table_floor=-0.1, **WHY)
    with pytest.raises(InputError, match="as a whole fall by more than 10%"):
        ProposedRates.of(book, (kinds.TargetChange(change=-0.2, **WHY), limits))
    with pytest.raises(InputError, match="needs each policy's current price"):
        ProposedRates.of(replace(book, scores=book.scores.drop(columns=["current", "charged"])), (TARGET, limits))
    with pytest.raises(InputError, match="not both"):
        kinds.validated([{"kind": "limits", "floor": -0.1, "table_floor": -0.1, **WHY}])


def test_a_limit_in_the_tables_says_which_change_it_overrides(fitted):
    smooth, limits = kinds.Smooth(factor="age", **WHY), kinds.Limits(table_floor=-0.1, **WHY)
    tables = proposing.tried(fitted.workspace, fitted.review, (smooth, TARGET, limits))
    assert list(tables.proposal_changes["overridden"]) == [1, 0, 0]
    assert f"It overrides “{smooth.described('')}”" in presenting.effects_of_table_floor(fitted.results, tables)[0]
