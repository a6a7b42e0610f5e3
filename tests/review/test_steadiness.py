"""A book that trends, or whose long covers claim otherwise, is not green; a steady one stays so. All are synthetic."""

import numpy as np
import pandas as pd
import pytest
from helpers import ctcore

from ctcore.portfolio.mapping import Mapping
from ctcore.pricing.changes import TargetChange
from ctcore.recipes import Recipe
from ctcore.review.documents import support
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import bandings
from ctcore.workflows.pricing import proposing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

ROWS, RATE = 30_000, 0.3


@pytest.fixture
def reviewed(tmp_path):
    """Review a book with these columns, by default for its average rate as a supplied column."""

    def review(time=None, policy=None, architecture="column", **columns):
        is_column = architecture == "column"
        book = pd.DataFrame({"exposure": 1.0, "area": list("abc") * (ROWS // 3)} | columns)
        book.assign(model=book["claims"].sum() / book["exposure"].sum()).to_parquet(tmp_path / "book.parquet")
        workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
        mapping = Mapping(
            exposure="exposure",
            exposure_unit="years",
            factors=[] if is_column else ["area"],
            incumbent="model",
            incumbent_is="rate",
            time=time,
            policy=policy,
        )
        portfolio = portfolios.import_files(workspace, tmp_path / "book.parquet", None, mapping)
        task = tasks.ReviewTask(
            portfolio=portfolio.id,
            recipe=Recipe(architecture=architecture, **{"learned_from": "other-data"} if is_column else {}),
        )
        return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))

    return review


def verdict(findings, check):
    return next(each for each in findings.verdicts if each.id == check)


def test_a_trend_is_amber_and_sized_for_the_next_period(reviewed):
    random, period = np.random.default_rng(0), np.repeat([1, 2, 3], ROWS // 3)
    findings = reviewed("period", period=period, claims=random.poisson(RATE * 1.1**period))
    overall = verdict(findings, "overall_ae")
    assert overall.status == "amber" and "rising" in overall.finding and "in period 3" in overall.finding
    short = int(overall.finding.partition("about ")[2].partition("%")[0])
    assert short == pytest.approx(100 * (1.1**4 / np.mean(1.1**period) - 1), abs=5)
    level, trend, *_ = support.sentences(findings.results, findings.verdicts)
    assert "close to the claims overall" in level and trend.startswith("Frequency is rising")


@pytest.mark.parametrize("rise", [1, 1.1])
def test_a_trend_is_found_among_policies_that_come_back_however_much_their_risks_differ(reviewed, rise):
    random, policy, period = np.random.default_rng(0), np.arange(ROWS) // 2, np.arange(ROWS) % 2 + 1
    claims = random.poisson(RATE * random.gamma(0.05, 20, ROWS // 2)[policy] * rise**period)
    findings = reviewed("period", "number", number=policy, period=period, claims=claims)
    assert findings.results.dispersion > 8
    assert ("is rising" in verdict(findings, "overall_ae").finding) == (rise > 1)


def test_a_season_is_no_trend(reviewed):
    start = pd.Series(pd.date_range("2021-07-01", "2023-12-31", ROWS)).dt.normalize()
    claims = np.random.default_rng(0).poisson(RATE * np.where(start.dt.quarter == 4, 2, 1))
    assert verdict(reviewed("written", written=start, claims=claims), "overall_ae").status == "green"


def test_a_waiting_period_on_long_covers_is_red(reviewed):
    random = np.random.default_rng(0)
    years = random.uniform(0.5, 6, ROWS)
    findings = reviewed(exposure=years, claims=random.poisson(RATE * (years - 1).clip(min=0)))
    segments = verdict(findings, "segment_ae")
    assert segments.status == "red" and segments.finding.startswith("Frequency differs by length of cover")
    (table,) = (block for block in findings.section("segments").blocks if "Each length of cover" in str(block))
    ae = {row[0]: row[4] for row in table.rows}
    assert ae["9 to 12 months"] == 0 and ae["Over 5 years"] == pytest.approx(4.5 / 5.5 / (12.5 / 17.875), abs=0.03)


@pytest.mark.parametrize(("ending", "status"), [(0, "green"), (0.5, "grey")])
def test_claims_that_end_policies_raise_no_alarm(reviewed, ending, status):
    random = np.random.default_rng(0)
    term = random.integers(1, 6, ROWS).astype(float)
    ended = random.exponential(1 / (RATE * ending + 1e-12), ROWS).clip(min=0.01)
    years = np.minimum(term, ended)
    claims = random.poisson(RATE * (1 - ending) * years) + (ended < term)
    assert verdict(reviewed(exposure=years, claims=claims), "segment_ae").status == status


def test_a_review_with_one_band_for_all_long_covers_still_recomputes(reviewed, monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    years = random.uniform(0.5, 6, ROWS)
    with monkeypatch.context() as as_released:
        as_released.setattr(bandings, "LONG_COVER_SHARE", 2)
        findings = reviewed(exposure=years, claims=random.poisson(RATE * years))
    ctcore("bundle", findings.review.id, "--out", tmp_path / "bundle.zip", "--workspace", findings.workspace.folder)
    assert ctcore("recompute", tmp_path / "bundle.zip", "--workspace", tmp_path / "empty").exit_code == 0


def test_an_overall_change_is_not_the_models_error_but_a_cut_below_the_claims_is_no_pass(reviewed, no_gbm):
    claims = np.random.default_rng(0).poisson(RATE * np.tile([0.7, 1, 1.3], ROWS // 3))
    fitted = reviewed(architecture="glm", claims=claims)
    workspace, before = fitted.workspace, verdict(fitted, "overall_ae")
    assert before.status == "green"
    for change, status in ((0.3, "green"), (-0.3, "amber")):
        changes = proposing.authored(workspace, [TargetChange(change=change, reason="Trend")])
        opened = proposing.propose(workspace, fitted.review, changes, f"By {change}", lambda *_: None)
        proposal = Findings(workspace, reviews.load(workspace, opened))
        overall = verdict(proposal, "overall_ae")
        assert overall.status == status and overall.finding.startswith(before.finding)
        assert overall.finding.endswith(f"the model's level, and takes A/E to {proposal.results.overall['ae']:.2f}.")
        assert [verdict(proposal, f"against_{rival}").status for rival in ("fitted", "incumbent", "flat")] == [
            "green"
        ] * 3
        assert "close to the claims overall" in support.sentences(proposal.results, proposal.verdicts)[0]
