"""A review of a partitioned book, from its scores to its monitoring."""

from dataclasses import replace

import pandas as pd
import pytest
from helpers import approve, submit

from ctcore.analysis import evidence
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.pricing.changes import Multiply, TargetChange
from ctcore.recipes import Recipe
from ctcore.review import registry
from ctcore.review.paper import View
from ctcore.review.topics.drill_down import presenting as drill_down
from ctcore.workflows import tasks
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import impact, policies, proposing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

BOOK = motor_book(18_000, 2022, 2023)
SUMS = ["one_way", "level_sizes", "weight_on_all_rows", "impact_shares", "impact_by_segment", "impact_movers"]


@pytest.fixture(scope="module", autouse=True)
def small_partitions():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctcore.portfolio.dataset.PARTITION", 2000)
        patch.setattr("ctcore.analysis.scored.HOLDOUT_PARTITIONS_A_CHUNK", 4)
        patch.setattr("ctcore.analysis.scored.MOST_SAMPLED", 2500)
        patch.setattr("ctcore.workflows.pricing.books.MOST_SOLVED", 10_000)
        patch.setattr("ctcore.workflows.data.aligning.PARTITIONS_COMPARED", 5)
        yield


def imported(workspace, book, name):
    book.to_parquet(path := workspace.folder.with_name(f"{name}.parquet"))
    mapping = Mapping(exposure="exposure", factors=FACTORS, incumbent="incumbent_rate")
    return portfolios.import_files(workspace, path, None, mapping)


@pytest.fixture(scope="module")
def findings(tmp_path_factory, small_partitions):
    workspace = Workspace(tmp_path_factory.mktemp("partitioned") / "workspace", Actor(name="Preparer"))
    task = tasks.ReviewTask(portfolio=imported(workspace, BOOK, "motor").id, recipe=Recipe(interactions="none"))
    return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))


def held_whole(scored):
    """The same rows in one frame, as a small book's are."""

    def frame(view):
        return view.rows(["*"])

    tested = Scored(frame(scored.tested.within("all")), scored.layout, variances=scored.tested.variances)
    tested = replace(tested, holdout_source=frame(scored))
    return Scored(frame(scored.within("all")), scored.layout, variances=scored.variances, tested=tested)


def test_sums_over_partitions_are_those_of_the_whole_table(findings):
    stored, scored = findings.results.evidence, findings.scored
    assert scored.layout.partitions == 9 and len(scored.chunks) == 3
    whole = evidence.rounded_as_stored(registry.measure_scores(held_whole(scored)))
    for name in SUMS:
        pd.testing.assert_frame_equal(stored[name], whole[name], rtol=1e-6, obj=name)
    exact = ["model", "rows", "exposure", "claims", "expected", "ae"]
    pd.testing.assert_frame_equal(stored["overall"][exact], whole["overall"][exact], rtol=1e-6)
    assert stored["overall"]["sampled_rows"][0] < 2600 and "a fair sample" in findings.results.holdout_caption

    keys = ["first", "first_band", "second", "second_band"]
    both = stored["errors"].merge(whole["errors"], on=keys)
    assert len(both) > 50
    assert both[["claims_x", "expected_x"]].to_numpy() == pytest.approx(both[["claims_y", "expected_y"]].to_numpy())

    every = scored.within("all").rows(["row", "policy", "claims"])
    assert (len(every), every["claims"].sum()) == (len(BOOK), BOOK["claims"].sum())
    assert every["policy"].nunique() == BOOK["policy_id"].nunique()


def test_a_number_of_many_values_is_banded_to_its_true_ends(findings, monkeypatch):
    monkeypatch.setattr("ctcore.workflows.modelling.bandings.MOST_VALUES", 10)
    monkeypatch.setattr("ctcore.workflows.modelling.bandings.SAMPLED_PARTITIONS", 1)
    workspace = findings.workspace
    _, model, portfolio = assessing.subjects(workspace, findings.review)
    align = aligning.alignment(workspace, model, portfolio)
    banding = assessing.scoring.bandings_of(workspace.dataset(portfolio), align, ["annual_mileage"], None)[0]
    ends = banding.labels[0].split()[0], banding.labels[-3].split()[-1]
    assert list(map(float, ends)) == [BOOK["annual_mileage"].min(), BOOK["annual_mileage"].max()]


def test_it_is_drilled_into_listed_and_set_against_a_rival(findings):
    workspace, scored = findings.workspace, findings.scored
    view = View(filters=[(0, [1, 2])], by=1, sample="all")
    rows = scored.within("all", {0: [1, 2]}).rows(["claims"])
    assert f"on {len(rows):,} rows" in drill_down.level(findings.results, scored, view).blocks[0]
    assert len(policies.listing(workspace, findings.review, scored, 2500)) == 2500
    by_segment = impact.against(findings, "glm")[1]
    totals = scored.within("all").totals().iloc[0]
    assert by_segment.query("column == 0")["old"].sum() == pytest.approx(totals["glm"], rel=0.005)


def test_a_proposal_is_solved_on_a_sample_and_its_bundle_recomputes(findings, tmp_path):
    workspace, why = findings.workspace, {"reason": "A test"}
    changes = (Multiply(factor="use", levels=[BOOK["use"][0]], multiplier=1.1, **why), TargetChange(change=0.05, **why))
    opened = proposing.propose(workspace, findings.review, changes, "Up 5%", lambda *_: None)
    scored = Findings(workspace, reviews.load(workspace, opened)).scored.within("all")
    sums = scored.sums({"new": f"sum(exposure * {scored.shipped})", "old": "sum(exposure * incumbent)"}).iloc[0]
    assert sums["new"] / sums["old"] == pytest.approx(1.05, abs=0.005)

    bundles.export(workspace, opened, tmp_path / "bundle.zip")
    confirmed, differences = bundles.recompute(
        Workspace(tmp_path / "w", Actor(name="Auditor")), tmp_path / "bundle.zip"
    )
    assert confirmed and not differences


@pytest.mark.usefixtures("no_printing")
def test_a_later_extract_is_monitored_without_the_rows_that_were_learned_from(findings, monkeypatch):
    workspace, review = findings.workspace, findings.review
    submit(workspace, review)
    review = approve(Workspace(workspace.folder, Actor(name="Approver")), review)
    later = motor_book(6000, 2024, 2024).assign(policy_id=lambda book: book["policy_id"] + 10**7)
    portfolio = imported(workspace, pd.concat([later, BOOK.head(5000)]), "later")
    model = assessing.subjects(workspace, review)[1]
    assert (
        aligning.not_learned(workspace, model, portfolio, aligning.alignment(workspace, model, portfolio)).sum() == 6000
    )

    monitoring.monitor(workspace, review, portfolio)
    stored = assessing.read_evidence(workspace.path(workspace.records(monitoring.Monitoring)[0], "evidence"))
    assert stored["periods"]["claims"][1:].sum() == later["claims"].sum()

    monkeypatch.setattr(aligning, "MOST_HELD", 10_000)
    with pytest.raises(InputError, match="may have 10,000 rows"):
        monitoring.check(workspace, review, portfolio)
