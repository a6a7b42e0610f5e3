"""Verdicts that can fail: each is shown green on a true model, and red on a planted fault."""

import numpy as np
import pandas as pd
import pytest
from helpers import CATEGORICAL, CONTINUOUS, ctcore

from ctcore.analysis import segments
from ctcore.analysis.holdout import OverallTables
from ctcore.families import POISSON
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.recipes import Recipe
from ctcore.review.paper import RegisterEntry
from ctcore.review.registry import verdicts
from ctcore.review.topics.drivers import moves
from ctcore.review.topics.drivers.tables import RelativityTables
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring, writing
from ctcore.workflows.pricing import policies, quoting
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace


@pytest.fixture(scope="module")
def large():
    rows = motor_book(60_000, 2021, 2022, seed=4)[["exposure", "true_rate", "incumbent_rate", *FACTORS]]
    return rows.assign(sample=["train", "test"] * 30_000)


@pytest.fixture
def reviewed(tmp_path):
    def review(frame, rate, factors=("region", "use", "driver_age", "ncd_years"), **recipe):
        frame = frame.assign(claims=np.random.default_rng(0).poisson(rate * frame["exposure"]))
        frame.drop(columns="true_rate").to_parquet(tmp_path / "book.parquet")
        workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
        mapping = Mapping(factors=list(factors), incumbent="incumbent_rate", incumbent_is="rate")
        portfolio = portfolios.import_files(workspace, tmp_path / "book.parquet", None, mapping)
        task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(**{"interactions": "none"} | recipe))
        return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))

    return review


def colours(findings):
    return {verdict.id: verdict.status for verdict in findings.verdicts}


@pytest.mark.slow
def test_honest_intervals_are_green_and_a_holdout_that_belies_them_is_red(reviewed, large):
    found = colours(reviewed(large, large["true_rate"], FACTORS))
    assert [found[name] for name in ("uncertainty", "tails", "segment_ae", "against_flat")] == ["green"] * 4
    shifted = np.exp(0.4 * np.sin(large["region"].cat.codes) * (large["sample"] == "test"))
    assert colours(reviewed(large, large["true_rate"] * shifted, FACTORS))["uncertainty"] == "red"


def test_a_small_holdout_is_not_green(reviewed, large):
    small = large.head(9000).assign(sample=["train"] * 8500 + ["test"] * 500)
    found = colours(reviewed(small, small["true_rate"]))
    assert [found[name] for name in ("uncertainty", "segment_ae")] == ["grey"] * 2


def test_a_tail_priced_as_average_is_red_though_the_holdout_cannot_see_it(reviewed, large):
    tail = large["annual_mileage"] >= large["annual_mileage"].quantile(0.995)
    frame = large.assign(incumbent_rate=large["true_rate"], sample=np.where(large.index % 10, "train", "test"))
    findings = reviewed(
        frame, large["true_rate"] * np.where(tail, 2.2, 1), CONTINUOUS, architecture="column", interactions="network"
    )
    verdict = next(verdict for verdict in findings.verdicts if verdict.id == "tails")
    assert verdict.status == "red" and "annual_mileage" in verdict.finding and colours(findings)["segment_ae"] != "red"


@pytest.mark.slow
def test_no_better_than_flat_outranks_a_win_over_a_challenger(reviewed, large):
    results = reviewed(large, 0.1, CATEGORICAL).results
    overall = results.tables(OverallTables).overall.copy()
    overall.loc[
        overall["model"] == "gbm", ["deviance_lead_low", "deviance_lead_high", "shape_lead_low", "shape_lead_high"]
    ] = 1.0
    found = {v.id: v.status for v in verdicts(results.with_tables(OverallTables(overall)))}
    assert (found["against_flat"], found["against_gbm"]) == ("red", "grey")


def test_the_error_that_the_segment_search_claims_to_find_is_found_four_times_in_five():
    claims, tested, random = 3000, 400, np.random.default_rng(0)
    excess, found = segments.findable_error(claims, 1.0, tested, 0.05), []
    expected = np.append(claims * segments.STATED_SHARE, np.full(tested - 1, 20.0))
    for _ in range(400):
        actual = random.poisson(expected * np.append(1 + excess, np.ones(tested - 1)))
        table = segments.errors(pd.DataFrame({"claims": actual, "price": expected}), 1.0, 1.0, POISSON)
        found.append(table.loc[table["price"].idxmax(), "q"] <= 0.05)
    assert np.mean(found) == pytest.approx(0.8, abs=0.06)


@pytest.mark.slow
def test_a_review_from_the_tariff_names_the_move_and_prices_quotes_and_later_books(reviewed, large, tmp_path):
    frame = large.assign(incumbent_rate=large["true_rate"] / np.where(large["use"] == "Business", 1.5, 1))
    findings = reviewed(frame, large["true_rate"], prior="incumbent")
    workspace, model = findings.workspace, findings.model
    first = moves.earned(findings.results).set_index("segment").loc["use: Business"]
    assert first["move_low"] < 1.5 / 1.06 - 1 < first["move_high"] and first["credibility"] > 0.8
    assert "use: Business" in findings.section("moves").blocks[0]

    frame.head(20).assign(driver_age=150).to_csv(tmp_path / "quotes.csv", index=False)
    quotes = quoting.read_quotes(workspace, model, tmp_path / "quotes.csv").policies
    prices, _ = quoting.price_quotes(workspace, model, quotes, None)
    assert prices["prior"].to_numpy() == pytest.approx(frame["incumbent_rate"].head(20)) and set(prices["unseen"]) == {
        "driver_age"
    }
    steps = policies.explain(workspace, model, quotes.head(1), quotes.head(1))
    assert any("priced at the edge" in block for block in steps.blocks if isinstance(block, str))
    assert sum(row[3] for row in steps.blocks[-1].rows[:-1]) == pytest.approx(100 * prices["price"].iloc[0])

    motor_book(5000, 2023, 2023).to_parquet(tmp_path / "later.parquet")
    later = portfolios.import_files(workspace, tmp_path / "later.parquet", None, Mapping(incumbent="incumbent_rate"))
    monitoring.monitor(workspace, findings.review, later)
    for command in (["export", model.id], ["bundle", findings.review.id]):
        assert ctcore(*command, "--out", tmp_path / f"{command[0]}.zip", "--workspace", workspace.folder).exit_code == 0
    assert ctcore("recompute", tmp_path / "bundle.zip", "--workspace", tmp_path / "empty").exit_code == 0


@pytest.mark.slow
def test_a_direction_in_the_register_offers_a_refit_that_enforces_it(workspace, review):
    assert tasks.refit_with_directions(workspace, review) is None
    entry = RegisterEntry(factor="driver_age", direction="Falling")
    writing.add(workspace, review.id, entry)
    task = tasks.refit_with_directions(workspace, reviews.load(workspace, review.id))
    refitted = task.run(workspace, lambda *_: None)
    writing.add(workspace, refitted, entry)
    findings = Findings(workspace, reviews.load(workspace, refitted))
    curve = findings.results.tables(RelativityTables).own_tables.query("factor == 'driver_age'")["relativity"]
    assert curve.is_monotonic_decreasing and colours(findings)["directions"] == "green"
    assert tasks.refit_with_directions(workspace, findings.review) is None
