"""What was known only after the claims, or was learned from, cannot pass for a good result."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ctcore.analysis.banding import Banding
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.recipes import Recipe
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.data.leakage import LEAKAGE
from ctcore.review.topics.data.measuring import measure_leakage
from ctcore.workflows import tasks
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

N = 8000
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.poisson(0.12, N)
SINCE = np.where(NOISE > 0, RANDOM.integers(12, size=N), RANDOM.integers(12, 60, N))


def verdict(claims, factor, incumbent=0.1, name="x", summary=None):
    factor = pd.Series(factor, name=name, dtype=float)
    rows = pd.DataFrame({"policy": factor.index, "claims": claims, "value_0": factor, "incumbent": incumbent})
    layout = Layout(bandings=[Banding.of(factor, np.ones(len(rows)), "factor")], rivals=["incumbent"])
    scored = Scored(rows.assign(exposure=1.0, price=0.1, holdout=rows.index % 5 == 0), layout)
    return LEAKAGE.verdict(
        Results(
            measure_leakage(ScoredHoldout(scored)).to_stored(),
            layout,
            summary or SimpleNamespace(profile=[]),
            "",
            Thresholds(),
        )
    )


@pytest.mark.parametrize(
    "leak",
    [
        SINCE,
        np.where(NOISE > 0, SINCE, RANDOM.integers(120, size=N)),  # half of those it points to have no claim
        (NOISE > 0) & (RANDOM.random(N) < 0.1),  # marks only a tenth of the claims
        np.where(NOISE > 0, RANDOM.random(N), np.nan),
    ],
)
def test_a_factor_that_knows_the_claims_is_red(leak):
    found = verdict(NOISE, leak)
    assert found.status == "red" and found.finding.startswith("The factor x knows")


def test_an_incumbent_that_knows_the_claims_is_red():
    found = verdict(NOISE, RANDOM.random(N), 0.01 + 0.93 * NOISE)
    assert found.status == "red" and found.finding.startswith("The incumbent's prediction knows")


@pytest.mark.parametrize(("base", "capped"), [(0.03, False), (0.1, True), (1.0, False)])
def test_a_strong_honest_factor_is_green(base, capped):
    for seed in range(3):
        random = np.random.default_rng(seed)
        level = random.geometric(0.4, N).clip(max=8)
        claims = random.poisson(base * 1.3**level)
        assert verdict(claims.clip(max=1) if capped else claims, level, base * 1.3**level).status == "green"


def test_few_claims_are_grey():
    assert verdict(NOISE[:100], RANDOM.random(100)).status == "grey"
    age = np.arange(3000) % 60
    claims = (age == 0) & (np.arange(3000) < 12 * 60)
    assert verdict(claims.astype(int), age).status == "grey"


def imported(workspace, frame, **mapping):
    frame.to_parquet(path := workspace.folder.parent / "book.parquet")
    return portfolios.import_files(workspace, path, None, Mapping(**mapping))


@pytest.mark.parametrize(
    ("mapping", "recipe"),
    [
        ({"factors": ["months_since_last_claim"]}, Recipe(interactions="none")),
        ({"factors": [], "incumbent": "mine"}, Recipe(architecture="column")),
    ],
)
def test_a_review_of_a_planted_leak_is_red(tmp_path, mapping, recipe):
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    book = pd.DataFrame({"claims": NOISE, "months_since_last_claim": SINCE, "mine": 0.01 + 0.93 * NOISE})
    task = tasks.ReviewTask(portfolio=imported(workspace, book.assign(exposure=1.0), **mapping).id, recipe=recipe)
    found = Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None))).verdicts
    assert {verdict.id: verdict.status for verdict in found}["leakage"] == "red"


@pytest.mark.parametrize("dropped", [[], ["year"], ["policy_id"], ["policy_id", "year"]])
def test_the_learning_file_restated_is_no_holdout_but_its_renewals_are(tmp_path, dropped):
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    book = motor_book(3000, 2021, 2021).assign(year=2021)
    renewed = book.assign(year=2022, claims=np.random.default_rng(0).poisson(book["true_rate"] * book["exposure"]))
    columns = [name for name in ("policy_id", "year", "exposure", "claims", *FACTORS) if name not in dropped]
    first = imported(workspace, book[columns], incumbent="")
    # All that the holdout depends on.
    model = SimpleNamespace(
        portfolio=first.id, is_proposal=False, changes=(), modelled=None, recipe=Recipe(), predictor="glm", tested=None
    )
    held = workspace.dataset(first).scan(["_holdout"])["_holdout"].to_numpy()

    def fresh(frame):
        later = imported(workspace, frame[columns].iloc[::-1])
        try:
            return aligning.holdout(workspace, model, later, aligning.alignment(workspace, model, later))[0][::-1]
        except InputError:
            return np.zeros(len(frame), dtype=bool)

    older = {name: book[name] + 1 for name in ("driver_age", "vehicle_age")}
    for restated in (
        book.assign(**older),
        book.assign(**older, policy_id=book["policy_id"] + 10**6),
        book.assign(region=book["region"].astype(str) + " (new)"),
    ):
        found = fresh(restated)
        assert not found[~held].any() and found[held].mean() > 0.95
    assert fresh(renewed.assign(**older)).all()
    model.tested = True  # so it has learned from its holdout too
    later = imported(workspace, book.assign(**older)[columns])
    assert not aligning.not_learned(workspace, model, later, aligning.alignment(workspace, model, later)).any()


YEARS = np.where(RANDOM.random(N) < 0.3, RANDOM.uniform(0.05, 1, N), 1.0)
THEFTS = RANDOM.poisson(0.2 * YEARS)
PLANTED = {
    "logged": (np.log(YEARS), "red"),
    "closing": (np.round(18_000 + np.arange(N) % 700 + 365 * YEARS), "red"),
    "state": (np.where(RANDOM.random(N) < 0.2, "Lapsed", "In force"), "red"),
    "x1": (THEFTS, "red"),
    "x2": (THEFTS * RANDOM.lognormal(7, 1, N), "red"),
    "cut": ((YEARS < 1) * 1, "amber"),
    "claims_2019": (RANDOM.poisson(0.2, N), "amber"),
    "age": (RANDOM.integers(18, 80, N), "green"),
}


def test_a_factor_that_the_import_saw_to_come_afterwards_is_never_green(tmp_path):
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    book = pd.DataFrame({name: values for name, (values, _) in PLANTED.items()})
    book = book.assign(claims=RANDOM.poisson(0.15 * YEARS), exposure=YEARS, opening=18_000 + np.arange(N) % 700)

    def judged(name, **mapping):
        summary = imported(workspace, book, factors=[name], **mapping).summary
        return verdict(book["claims"], pd.factorize(book[name], sort=True)[0], name=name, summary=summary)

    assert {name: judged(name).status for name in PLANTED} == {name: colour for name, (_, colour) in PLANTED.items()}
    vouched = judged("claims_2019", known_at_inception=["claims_2019"])
    assert vouched.status == "green" and "preparer's word that claims_2019" in vouched.finding
    assert judged("logged", known_at_inception=["logged"]).status == "amber"
