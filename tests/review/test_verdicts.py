"""The cases that every verdict must get right, through the importer and the whole review."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import built, ctcore

from ctcore import InputError
from ctcore.analysis.segments import departures
from ctcore.families import POISSON
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.suggest.protected import protection
from ctcore.portfolio.synthetic import motor_book
from ctcore.recipes import Recipe
from ctcore.review.paper import Paper, RegisterEntry
from ctcore.review.registry import verdicts
from ctcore.review.topics.accuracy import presenting as accuracy
from ctcore.review.topics.drivers import measuring as measures
from ctcore.review.topics.groups import presenting as groups
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.modelling import assessing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace


@pytest.fixture(scope="module")
def large():
    return motor_book(60_000, 2021, 2022, seed=3).drop(columns=["incumbent_rate", "tenure_years", "end_date"])


@pytest.fixture
def results_for(tmp_path):
    def review(frame, predictions, **mapping):
        frame.assign(model=predictions).to_parquet(tmp_path / "book.parquet")
        workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
        mapping = Mapping(**{"incumbent": "model", "factors": [], "holdout_share": 0.9} | mapping)
        portfolio = portfolios.import_files(workspace, tmp_path / "book.parquet", None, mapping)
        opened = tasks.ReviewTask(
            portfolio=portfolio.id, recipe=Recipe(architecture="column", learned_from="other-data")
        ).run(workspace, lambda *_: None)
        return assessing.results_of(workspace, reviews.load(workspace, opened))

    return review


def statuses(results):
    return {verdict.id: verdict.status for verdict in verdicts(results)}


def test_true_rates_are_green_whether_given_as_rates_or_counts(results_for, large):
    rates, counts = results_for(large, large["true_rate"]), results_for(large, large["true_rate"] * large["exposure"])
    found = statuses(rates)
    assert found["overall_ae"] == found["segment_ae"] == found["against_flat"] == "green"
    assert "red" not in found.values()
    assert found["uncertainty"] == found["control_totals"] == "not tested"
    assert verdicts(counts) == verdicts(rates)


def test_a_tenth_of_the_true_rate_is_red_and_no_segment_is_blamed(results_for, large):
    found = statuses(results_for(large, large["true_rate"] / 10))
    assert (found["overall_ae"], found["segment_ae"]) == ("red", "green")


@pytest.mark.parametrize("given_as", ["rate", "count"])
def test_one_flat_rate_has_a_gini_of_zero(results_for, large, given_as):
    results = results_for(large, 0.087 * (large["exposure"] if given_as == "count" else 1), incumbent_is=given_as)
    assert results.overall["gini"] == 0


def test_too_few_claims_are_grey(results_for, large):
    assert (
        statuses(results_for(large.head(1500), large["true_rate"].head(1500), holdout_share=0.3))["overall_ae"]
        == "grey"
    )


def test_a_planted_error_is_found_and_a_winning_challenger_is_named(results_for, large):
    wrong = (large["use"] == "Commuting") & (large["region"] == "London")
    results = results_for(large, large["true_rate"].mask(wrong, large["true_rate"] / 1.6))
    assert "region: London and use: Commuting" in list(accuracy.flagged_segments(results).head(3)["segment"])
    found = list(accuracy.mispriced(results)["segment"])
    assert [name for name in found if "London" in name] == ["region: London and use: Commuting"]
    assert statuses(results)["segment_ae"] == "red"
    flat = results_for(large, 0.087, factors=["driver_age", "region"], holdout_share=0.5)
    assert statuses(flat)["against_glm"] == "amber"


def test_a_group_gap_and_its_proxy_are_found_and_small_groups_hidden(results_for, large):
    male = large["sex"] == "M"
    frame = large.assign(
        sex=large["sex"].astype(str).mask(large.index < 5, "Rare"),
        hobby=np.where(male ^ (large.index % 20 == 0), "a", "b"),
    )
    results = results_for(frame, large["true_rate"] * np.where(male, 1.2, 1), factors=["hobby", "use"])
    section = groups.group_outcomes(results)
    assert statuses(results)["group_outcomes"] == "amber"
    assert groups.every_group(results, len(results.layout.bandings) - 2).set_index("segment").loc[
        "F", "gap"
    ] == pytest.approx(0.2, abs=0.08)
    assert "largely reveal sex" in str(section.blocks) and "proxy is hobby (0.95)" in str(section.blocks)
    assert "Rare" not in str(section)


def test_sex_is_refused_as_a_factor_and_kept_for_auditing(large, tmp_path):
    large.head(500).to_csv(path := tmp_path / "book.csv", index=False)
    assert built(path).summary.mapping.audit_only == ["sex"]
    with pytest.raises(InputError, match="Equality Act"):
        built(path, categorical=["sex"], audit_only=[])
    refused = ctcore("review", path, "--factors", "region,SEX", "--out", tmp_path / "pack.pdf")
    assert refused.exit_code == 2 and "21 December 2012" in refused.output


def test_protected_columns_are_known_by_name():
    assert all(
        map(
            protection,
            [
                "Sex",
                "DrivGender",
                "driver_sex",
                "DRVSEX",
                "driver_title",
                "is_male",
                "Ethnicity",
                "vulnerable_flag",
                "tenure",
            ],
        )
    )
    assert not any(map(protection, ["Essex", "in_sussex", "job_title", "trace_id", "Region", "DrivAge"]))


def test_expected_directions_are_tested(workspace, review):
    results = assessing.results_of(workspace, review)
    for direction, status in (("Falling", "green"), ("Rising", "amber"), ("None expected", "not tested")):
        paper = Paper(items={"1": RegisterEntry(factor="ncd_years", direction=direction)})
        assert statuses(replace(results, paper=paper))["directions"] == status


def test_drivers_recover_a_known_model():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"used": random.integers(2, size=5000), "idle": random.integers(9, size=5000)})

    def predict(rows):
        return 0.1 * 3.0 ** rows["used"].to_numpy()

    rises = measures.permutation_importance(
        predict, frame, list(frame), random.poisson(predict(frame)).astype(float), np.ones(5000), POISSON
    )
    assert rises["permutation_low"][0] > 0 == rises["permutation"][1]
    curves = measures.relativities(lambda rows: predict(rows)[:, None], frame, list(frame), np.ones(5000))["relativity"]
    assert curves[1] / curves[0] == pytest.approx(3)
    assert np.allclose(curves[2:], 1)


def test_impact_is_measured_after_rebasing(workspace, review):
    scored = assessing.scored_of(workspace, review)
    rows = scored.rows(["exposure", "price", "incumbent"])
    ratio = (
        rows["price"] / rows["incumbent"] * (rows["incumbent"] @ rows["exposure"]) / (rows["price"] @ rows["exposure"])
    )
    shares = assessing.results_of(workspace, review).tables(ImpactTables).impact_shares.set_index("move")
    assert shares.loc[0.1, "up"] == pytest.approx(np.average(ratio > 1.1, weights=rows["exposure"]))


def test_slices_of_a_well_evidenced_segment_are_not_bold_prices():
    columns = ["first", "first_band", "second", "second_band", "exposure", "claims", "price"]
    found = pd.DataFrame(
        [
            [0, 0, -1, 0, 5000, 250, 250],  # half the prior, on plenty of claims
            [0, 0, 1, 0, 200, 10, 10],  # a slice of it, priced alike
            [0, 0, 1, 1, 200, 10, 4],  # a slice priced far below it
            [1, 2, -1, 0, 50, 9, 10],  # twice the prior, on few claims
        ],
        columns=columns,
    )
    assert departures(found, 0.1, 1.0, None)["price"].tolist() == [4, 10]
