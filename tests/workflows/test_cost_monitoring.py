"""Monitoring and updating a model of cost on immature claims. Every book is synthetic."""

import shutil

import pandas as pd
import pytest
from helpers import approve, submit
from timed_books import book, saved, undated

from ctcore import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.recipes import Recipe
from ctcore.review.paper import Condition, Target
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.rates import rate_tables
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import monitoring, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

pytestmark = pytest.mark.usefixtures("no_printing")


def extract(workspace, folder, name, policies, claims, valuation, **more):
    mapping = Mapping(valuation_date=valuation, premium_is="written", claim_rows="movements", factors=["area"], **more)
    return portfolios.import_files(workspace, *saved(folder, policies, claims), mapping, name)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    workspace, (policies, claims) = Workspace(folder / "workspace", Actor(name="Preparer")), book(12_000)
    for name, table in (("Dated", claims), ("Undated", undated(claims))):
        portfolio = extract(workspace, folder, name, policies, table, "2024-12-31")
        recipe = Recipe(response="cost", interactions="none")
        tasks.ReviewTask(portfolio=portfolio.id, recipe=recipe, target=Target(ratio=0.7)).run(
            workspace, lambda *_: None
        )
    return workspace.folder


@pytest.fixture
def workspace(stored, tmp_path):
    return Workspace(shutil.copytree(stored, tmp_path / "workspace"), Actor(name="Preparer"))


def later(multiple=1.0, rows=5000, years=(0, 0.495)):
    return book(rows, seed=1, years=years, until=years[1] + 0.001, frequency=lambda t: multiple + 0 * t)


def monitored(workspace, review, portfolio):
    monitoring.monitor(workspace, review, portfolio)
    return monitoring.finding(workspace, reviews.load(workspace, review.id))


def test_six_immature_months_are_kept_and_a_real_rise_is_sized(workspace, tmp_path):
    review = reviews.every(workspace)[0]
    same = extract(workspace, tmp_path, "Same", *later(), "2025-06-30")
    assert monitored(workspace, review, same).advice == "keep"
    opened = reviews.load(
        workspace, tasks.UpdateTask(review=review.id, portfolio=same.id).run(workspace, lambda *_: None)
    )
    assert proposing.draft(workspace, opened.id).changes[0].multipliers[0] == pytest.approx(1, abs=0.08)
    money = adequacy.figures(assessing.results_of(workspace, opened))["money"]
    assert money["premium"] == pytest.approx(10_000 * 1000, rel=0.05) and money["rates_from"] == "2025-07-01"

    found = monitored(workspace, review, extract(workspace, tmp_path, "Worse", *later(1.3), "2025-06-30"))
    assert found.advice == "rebase" and found.section.verdicts[0].finding.startswith("In all 2 periods together")
    size = int(found.section.verdicts[0].finding.split("raise the level by about ")[1].split("%")[0])
    assert size == pytest.approx(30, abs=12)


@pytest.mark.parametrize("which", [0, 1])
def test_recent_claims_with_no_dates_are_grey_and_cannot_update_the_model(which, workspace, tmp_path):
    review, (policies, claims) = reviews.every(workspace)[which], later()
    portfolio = extract(workspace, tmp_path, "Later", policies, undated(claims), "2025-06-30")
    found = monitored(workspace, review, portfolio)
    assert (found.advice, found.section.verdicts[0].status) == ("keep", "grey")
    assert "too immature to tell" in found.section.verdicts[0].finding
    with pytest.raises(InputError, match="too recent to update"):
        tasks.UpdateTask(review=review.id, portfolio=portfolio.id).checked_title(workspace)


def test_a_later_valuation_date_lets_such_claims_update_the_model(workspace, tmp_path):
    review, (policies, claims) = reviews.every(workspace)[1], book(5000, seed=1, years=(0, 0.495), until=5)
    portfolio = extract(workspace, tmp_path, "Drawn later", policies, undated(claims), "2026-12-31")
    opened = tasks.UpdateTask(review=review.id, portfolio=portfolio.id).run(workspace, lambda *_: None)
    changes, update = proposing.draft(workspace, opened).changes, reviews.load(workspace, opened)
    assert changes[0].multipliers[0] == pytest.approx(1, abs=0.1)
    # The trend to the rates' own year is no part of an observed relativity.
    tables = proposing.tried(workspace, update, changes)
    area = rate_tables.of_factor(assessing.results_of(workspace, update), tables, "area")
    assert tables.rates["expected"].sum() > 1.05 * tables.rates["claims"].sum()
    assert area["observed"].mean() == pytest.approx(area["indicated"].head(3).mean(), rel=0.01)


def test_monthly_extracts_add_up_and_a_thin_period_decides_nothing(workspace, tmp_path):
    review, approver = reviews.every(workspace)[0], Workspace(workspace.folder, Actor(name="Approver"))
    submit(workspace, review)
    writing.add(approver, review.id, Condition(text="Stay near", measure="ae", at_most=1.25))
    review = approve(approver, review, "approved with conditions")
    (worse, many), (usual, few) = later(1.8, 2400, (0, 0.99)), later(1.0, 2400, (0, 0.99))

    def month(number, policies, claims):
        rows = policies[policies["start_date"].dt.month == number]
        own = claims[claims["policy_id"].isin(rows["policy_id"])]
        return monitored(
            workspace,
            review,
            extract(workspace, tmp_path, f"Month {number}", rows, own, "2025-12-28", confirm=["frequency"]),
        )

    thin = month(1, worse, many).section.verdicts[2]
    assert thin.status == "grey" and "Outside the limit in 2025 Q1" in thin.finding
    month(2, worse, many)
    found = month(3, usual, few)
    assert found.breached and "Month 1, Month 2 and Month 3" in found.breaches[0].finding
    assert not month(1, usual, few).breached or not month(2, usual, few).breached

    day = usual.head(30).assign(start_date=pd.Timestamp("2025-04-01"), end_date=pd.Timestamp("2026-04-01"))
    one = few.head(1).assign(
        policy_id=usual["policy_id"][40], loss_date=pd.Timestamp("2025-03-31"), booked_date=pd.Timestamp("2025-04-01")
    )
    rows = pd.concat([day, usual.iloc[[40]]])
    found = monitored(
        workspace,
        review,
        extract(workspace, tmp_path, "A day", rows, one, "2025-04-01", confirm=["no-holdout", "earned"]),
    )
    advice = next(block for block in found.section.blocks if getattr(block, "title", "") == "Advice by period")
    assert advice.rows[-1][:3] == ["2025 Q2", "A day", "Keep"]
