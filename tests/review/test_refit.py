"""The refit on all rows: it is what ships, no holdout figure comes from it, and its moves are checked."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ctcore import InputError
from ctcore.analysis.holdout import OverallTables
from ctcore.portfolio.mapping import Mapping
from ctcore.pricing import changes as kinds
from ctcore.pricing.effects import loaded_rates, prices
from ctcore.pricing.short.sample import LearningSample
from ctcore.pricing.testing import on_the_tested_fit
from ctcore.recipes import Recipe
from ctcore.review.documents.committee_paper import what_is_modelled
from ctcore.review.paper import View
from ctcore.review.topics.credibility.judging import MEMBERS_AGREE
from ctcore.review.topics.credibility.tables import WeightTables
from ctcore.review.topics.drill_down.presenting import level
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import editions
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, bases, plans, scoring, training
from ctcore.workflows.pricing import comparing, proposing, tariffs
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Monitoring
from ctcore.workspace.store import Workspace

ROWS, FACTORS = 5000, ["age", "area"]
WHY = {"reason": "A test"}
CHANGES = (kinds.Multiply(factor="area", levels=("A",), multiplier=1.2, **WHY), kinds.TablesOnly(rows=6, **WHY))
TABLES = {"interactions": "tables"}


def synthetic_book(seed=0, first_policy=0):
    random = np.random.default_rng(seed)
    book = pd.DataFrame({"age": random.integers(18, 48, ROWS), "area": random.choice(list("ABCDE"), ROWS)})
    book = book.assign(
        policy=first_policy + np.arange(ROWS), exposure=1.0, part=np.where(book.index % 4, "learn", "test")
    )
    rate = 0.4 * np.exp((30 - book["age"]) / 30) * book["area"].map({"A": 1.5, "B": 0.7}).fillna(1)
    book["claims"] = random.poisson(rate)
    return book.assign(amount=random.gamma(2 * book["claims"], 400).round(2))


def scrambled(book):
    """Deal the holdout's claims out again among its rows."""
    book, tested = book.copy(), book.index[book["part"] == "test"]
    book.loc[tested, ["claims", "amount"]] = book.loc[
        np.random.default_rng(1).permutation(tested), ["claims", "amount"]
    ].set_axis(tested)
    return book


@pytest.fixture(scope="module")
def space(tmp_path_factory, no_gbm):
    return Workspace(tmp_path_factory.mktemp("refit") / "workspace", Actor(name="Preparer"))


def imported(space, book, name):
    book.to_parquet(path := space.folder.parent / f"{name}.parquet")
    roles = {"claims": "claims", "amount": "amount", "exposure": "exposure", "policy": "policy"}
    mapping = Mapping(factors=FACTORS, holdout="column", holdout_column="part", holdout_value="test", **roles)
    return portfolios.import_files(space, path, None, mapping)


def reviewed(space, portfolio, model=None, **recipe):
    task = tasks.ReviewTask(portfolio=portfolio.id, model=model, recipe=Recipe(**recipe))
    return Findings(space, reviews.load(space, task.run(space, lambda *_: None)))


@pytest.fixture(scope="module")
def pair(space):
    return imported(space, synthetic_book(), "clean"), imported(space, scrambled(synthetic_book()), "scrambled")


@pytest.fixture(scope="module")
def refitted(space, pair):
    return reviewed(space, pair[0], **TABLES)


@pytest.fixture(scope="module")
def as_tested(space, pair):
    return reviewed(space, pair[0], ship="tested", **TABLES)


def verdict(findings):
    return next((each for each in findings.verdicts if each.id == "refit"), None)


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"response": "cost", "interactions": "none"},
        {"architecture": "glm"},
        pytest.param({"architecture": "base"}, marks=pytest.mark.slow),
        pytest.param({"in_context": True}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_scrambling_the_holdouts_claims_moves_no_price_that_a_holdout_figure_uses(
    space, pair, recipe, tmp_path, monkeypatch
):
    recipe = Recipe(members=1, **recipe)
    if recipe.response == "cost":
        fixed = bases.settled(space, pair[0], recipe.judgements)
        monkeypatch.setattr(bases, "settled", lambda *_, **__: fixed)
    tested, shipped = [], []
    for portfolio in pair:
        model, folder = training.train(space, portfolio, recipe, None, lambda *_: None), tmp_path / portfolio.id
        folder.mkdir()
        layout = scoring.score(space, model, portfolio, model.basis, folder / "scores", lambda _: None)[0]
        layout = scoring.add_gbm(space, model, portfolio, layout, folder, None)
        views = [assessing.opened(space, model, layout, part, folder.joinpath) for part in ("", *layout.parts)]
        views = [view for view in views if "severity" not in view.layout.part]  # whose rows are those with a claim
        columns = "COLUMNS('^(price|glm|flat|lower|upper|prior_weight|spread|attention_.*)$')"
        rows = [view.within(sample).rows([columns]) for view in views for sample in ("holdout", "learning")]
        tested.append([*rows, views[0].totals(0, errors=True).filter(like="price")])
        shipped.append(views[0].within("all").rows(["price"])["price"])
    for before, after in zip(*tested, strict=True):
        pd.testing.assert_frame_equal(before, after, rtol=1e-9)
    assert (shipped[0] / shipped[1] - 1).abs().mean() > 0.01


def test_every_holdout_figure_is_that_of_a_review_that_ships_the_tested_fit(refitted, as_tested):
    ours, theirs = (each.results.evidence for each in (refitted, as_tested))
    differing = {name for name in theirs if not ours[name].equals(theirs[name])}
    of_what_ships = ("weight_", "doubts", "own_", "impact_")
    assert {name for name in differing if not name.startswith(of_what_ships)} == {"importance", "relativities"}
    assert {"doubts", "own_tables", "impact_shares"} <= differing and {"tails", "uncertainty", "errors"} <= set(theirs)
    assert ours["importance"].drop(columns="shap").equals(theirs["importance"].drop(columns="shap"))
    assert not verdict(as_tested) and not as_tested.model.tested

    def drilled(findings, sample):
        return level(findings.results, findings.scored, View(by=0, sample=sample)).blocks[0]

    assert drilled(refitted, "holdout") == drilled(as_tested, "holdout")
    assert "A/E 1.00" in drilled(refitted, "all") and drilled(refitted, "all") != drilled(as_tested, "all")
    compared = comparing.compare(refitted.workspace, [refitted.review, as_tested.review]).tables
    assert compared.scores["deviance"].nunique() == 1 and compared.prices["mean"].nunique() == 2


def test_what_ships_has_seen_every_claim_and_the_paper_says_so(space, refitted):
    book, model = synthetic_book(), refitted.model
    assert (model.training.claims, model.tested.claims) == (
        book["claims"].sum(),
        book.query("part == 'learn'")["claims"].sum(),
    )
    assert plans.load(space, model).quote(book)["price"].sum() == pytest.approx(book["claims"].sum())
    assert verdict(refitted).status == "green"
    said = what_is_modelled(editions.submission_of(space, refitted.review, refitted.verdicts, ""))[1]
    assert "signed and priced is a refit on all rows" in said and "tested fit" in refitted.results.holdout_caption
    rows = refitted.scored.within("all").rows(["price", "glm"])
    moves = rows["price"] / rows["glm"] * rows["glm"].sum() / rows["price"].sum() - 1
    assert refitted.results.tables(ImpactTables).impact_shares["up"].iloc[0] == pytest.approx((moves > 0.05).mean())


def test_a_proposal_is_tested_by_making_its_changes_to_the_tested_fit(space, pair, refitted, as_tested):
    def proposed(findings, name):
        return Findings(space, reviews.load(space, proposing.propose(space, findings.review, CHANGES, name, print)))

    ours, theirs = proposed(refitted, "Refitted"), proposed(as_tested, "As tested")
    assert ours.results.tables(OverallTables).overall.equals(theirs.results.tables(OverallTables).overall)
    accuracy = theirs.results.tables(ProposalTables).proposal_accuracy.assign(left_out=0)
    pd.testing.assert_frame_equal(ours.results.tables(ProposalTables).proposal_accuracy, accuracy)
    pd.testing.assert_frame_equal(proposing.tried(space, refitted.review, CHANGES).proposal_accuracy, accuracy)
    assert not np.allclose(
        *(plans.load(space, each.model).rates(synthetic_book()) for each in (ours, theirs)), rtol=0.005
    )

    books = [proposing.book_of(space, each.review) for each in (refitted, reviewed(space, pair[1], **TABLES))]
    charged = []
    for book in books:
        rates = on_the_tested_fit(book, CHANGES)
        charged.append(prices(book.tested, rates, loaded_rates(book.tested, rates, rates.rows(book.policies))))
    assert charged[0] == pytest.approx(charged[1], rel=1e-9)
    validated_on = [len(LearningSample.of(book, book["fitted"]).places) for book in (books[0], books[0].tested)]
    assert validated_on == [ROWS, 0.75 * ROWS]


def test_a_change_that_only_the_refit_can_take_is_left_out_of_the_test(space):
    book = synthetic_book()
    book.loc[book.index[book["part"] == "test"][:40], "area"] = None
    review = reviewed(space, imported(space, book, "gaps"), interactions="none").review
    changes = (kinds.Multiply(factor="area", levels=("(missing)",), multiplier=1.2, **WHY), CHANGES[0])
    assert proposing.tried(space, review, changes).proposal_accuracy["left_out"].iloc[0] == 1


def test_the_export_has_the_refits_tables_and_the_tested_fits_accuracy(space, pair):
    def sheets(ship):
        model = training.train(space, pair[0], Recipe(architecture="glm", ship=ship), None, lambda *_: None)
        with zipfile.ZipFile(io.BytesIO(space.document(tariffs.export(space, model)))) as archive:
            return pd.read_excel(io.BytesIO(archive.read("relativities.xlsx")), None, header=None)

    with pytest.MonkeyPatch.context() as patch:
        # The GLM is all tables, so they are made to differ from it.
        rates = plans.PricePlan.rates
        patch.setattr(
            plans.PricePlan, "rates", lambda plan, rows: rates(plan, rows) * (1 + rows["age"].to_numpy() / 100)
        )
        ours, theirs = sheets("refit"), sheets("tested")
    said = [
        next(text for text in next(iter(each.values()))[0].dropna() if "On the holdout" in str(text))
        for each in (ours, theirs)
    ]
    assert said[0] == said[1].replace("the tables alone", "the tested fit's tables alone")
    assert not list(ours.values())[-1].equals(list(theirs.values())[-1])


@pytest.mark.parametrize(("fault", "named"), [("area == 'C'", "area: C"), ("age > 0", "every price")])
def test_the_check_is_red_if_the_holdouts_claims_differ(space, fault, named):
    book = synthetic_book()
    faulty = book.query(f"part == 'test' and {fault}").index
    book.loc[faulty, "claims"] += np.random.default_rng(2).poisson(0.5, len(faulty))
    findings = reviewed(
        space, imported(space, book.assign(amount=500.0 * book["claims"]), named[:4]), interactions="none"
    )
    assert verdict(findings).status == "red" and named in verdict(findings).finding


def test_a_later_portfolio_tests_the_refit_on_none_of_the_rows_that_it_learned_from(space, refitted):
    old, model = synthetic_book(), refitted.model
    later = imported(space, pd.concat([old, synthetic_book(1, ROWS)], ignore_index=True), "later")
    findings = reviewed(space, later, model.id)
    rows = findings.scored.rows(["price"])
    assert rows["price"].to_numpy() == pytest.approx(plans.load(space, model).rates(synthetic_book(1, ROWS)))
    assert not verdict(findings) and "having more claims" in findings.section("challengers").blocks[1]

    # The old policies again, so that the mix has not moved at all.
    renewed = imported(
        space,
        old.assign(policy=lambda b: b["policy"] + 9 * ROWS, claims=1, amount=500.0),
        "renewed",
    )
    monitoring.monitor(space, refitted.review, renewed)
    periods = assessing.read_evidence(space.path(space.records(Monitoring)[-1], "evidence"))["periods"]
    assert periods["ae"].iloc[0] == pytest.approx(refitted.results.overall["ae"])
    assert periods["expected"][1] / periods["exposure"][1] == pytest.approx(periods["mean_price"][0], rel=1e-6)
    assert periods["prior_weight"][1] == pytest.approx(periods["prior_weight"][0])
    assert "by +0.0% from" in monitoring.finding(space, refitted.review).section.blocks[0]


def test_the_same_rows_imported_again_are_tested_by_the_tested_fit(space, refitted):
    again = imported(space, synthetic_book().assign(note="Restated"), "again")
    findings = reviewed(space, again, refitted.model.id)
    assert findings.results.overall["deviance"] == pytest.approx(refitted.results.overall["deviance"])
    with pytest.raises(InputError, match="learned from every row"):
        monitoring.monitor(space, refitted.review, again)


def test_it_is_the_refits_members_that_must_agree(refitted):
    tables = refitted.results.tables(WeightTables)
    apart = tables.weight_on_all_rows.assign(spread=lambda totals: 0.2 * totals["exposure"])
    assert MEMBERS_AGREE.verdict(refitted.results).status == "not tested"
    assert (
        MEMBERS_AGREE.verdict(refitted.results.with_tables(replace(tables, weight_on_all_rows=apart))).status == "amber"
    )
