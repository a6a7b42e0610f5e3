"""Optional covers, on a synthetic book in which those who decline windscreen cover have more accidents."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from engines import in_sqlite
from helpers import ctcore

from ctcore import InputError
from ctcore.pricing import changes as kinds
from ctcore.pricing.proposed import ProposedRates
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import bundles
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, plans
from ctcore.workflows.pricing import proposing, tariffs, updating
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

ROWS, FLAG, WHY = 6000, "Windscreen covered", {"reason": "A test"}
TABLES, TARGET = kinds.TablesOnly(**WHY), kinds.TargetChange(change=0.05, **WHY)
RECIPES = {
    "default": ["--interactions", "none"],
    "a network on the premium": ["--members", "2", "--prior", "premium"],
    "glm": ["--architecture", "glm"],
}


def write_book(folder, seed=0):
    random = np.random.default_rng(seed)
    age, area = random.integers(18, 70, ROWS), random.choice(["Town", "King's Lynn", "Coast"], ROWS)
    covered = random.random(ROWS) < 0.7
    policies = pd.DataFrame(
        {"policy": [f"P{seed * ROWS + n}" for n in range(ROWS)], "exposure": 1.0, "age": age, "area": area}
    )
    policies["prem_damage"] = (900 - 5 * age) * np.where(covered, 1, 1.5)
    policies["prem_windscreen"] = 60 * covered
    rates = {
        "Damage": 0.15 * np.where(covered, 1, 2.5) * np.exp((45 - age) / 40),
        "Windscreen": 0.15 * covered * np.where(area == "Town", 2.5, 1),
    }
    claims = []
    for peril, rate in rates.items():
        rows = np.arange(ROWS).repeat(random.poisson(rate))
        size = 200 if peril == "Windscreen" else np.where(covered[rows], 1000, 2500)
        amounts = (size * random.lognormal(0, 0.7, len(rows))).round(2)
        claims.append(pd.DataFrame({"policy": policies["policy"][rows], "peril": peril, "amount": amounts}))
    policies.to_csv(folder / "policies.csv", index=False)
    pd.concat(claims).to_csv(folder / "claims.csv", index=False)


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """Gives a workspace and its review of the book, by the name of a recipe."""
    folder, found = tmp_path_factory.mktemp("covers"), {}
    write_book(folder)

    def get(recipe="default"):
        if recipe not in found:
            result = ctcore(
                *("review", folder / "policies.csv", "--claims-file", folder / "claims.csv", "--response", "cost"),
                *("--peril-premiums", "Damage=prem_damage,Windscreen=prem_windscreen", "--factors", "age,area"),
                *("--premium-is", "annual", "--out", folder / f"{recipe}.xlsx", *RECIPES[recipe]),
                *("--workspace", folder / recipe, "--user", "Preparer"),
            )
            assert result.exit_code != 2, result.output
            workspace = Workspace(folder / recipe, Actor(name="Preparer"))
            found[recipe] = workspace, reviews.every(workspace)[0]
        return found[recipe]

    return get


def predictor_of(workspace, review):
    return plans.load(workspace, assessing.subjects(workspace, review)[1]).model


def rates(book, fitted, policies, *changes):
    proposed = ProposedRates.model_validate_json(ProposedRates.of(book, changes).model_dump_json())
    return proposed.rate(fitted.predict(policies), proposed.rows(policies), 1.0)


@pytest.mark.parametrize("recipe", ["default", "glm"])
def test_removing_a_cover_takes_off_its_own_cost_and_moves_no_other_peril(reviewed, recipe):
    workspace, review = reviewed(recipe)
    fitted, book = predictor_of(workspace, review), proposing.book_of(workspace, review)
    full, less = (book.policies.assign(**{FLAG: level}) for level in ("Yes", "No"))
    damage, windscreen = fitted.perils()
    assert damage.predict(less) == pytest.approx(damage.predict(full), rel=1e-12)
    assert fitted.predict(full) - fitted.predict(less) == pytest.approx(windscreen.predict(full), rel=1e-9)
    assert FLAG not in [
        table.factor for p in assessing.subjects(workspace, review)[1].basis.perils for table in p.excess_tables
    ]
    assert list(fitted.unseen(full.head(3).assign(**{FLAG: ["Yes", "No", "Maybe"]}))[FLAG]) == [False, False, True]
    split = fitted.waterfall(less.head(1))
    assert split.start + split.steps["effect"].sum() == pytest.approx(fitted.predict(less.head(1))[0])
    assert split.steps.set_index("name")["effect"][FLAG] < 0
    # Without interactions, each peril's tables are the whole model.
    for policies in (full, less):
        assert rates(book, fitted, policies, TABLES) == pytest.approx(fitted.predict(policies), rel=1e-9)


@pytest.mark.parametrize("recipe", RECIPES)
def test_no_proposal_makes_less_cover_dearer(reviewed, recipe):
    workspace, review = reviewed(recipe)
    fitted, book = predictor_of(workspace, review), proposing.book_of(workspace, review)
    band = kinds.Band(factor="age", starts=(30,), **WHY)
    for changes in ([band, kinds.Refit(**WHY)], [kinds.PartWay(share=0, **WHY)], [kinds.Smooth(factor="age", **WHY)]):
        full, less = (rates(book, fitted, book.policies.assign(**{FLAG: x}), *changes, TABLES) for x in ("Yes", "No"))
        assert (less < full).all()
    with pytest.raises(InputError, match="less cover cost more"):
        ProposedRates.of(book, (kinds.Multiply(factor=FLAG, levels=("No",), multiplier=1.5, **WHY),))


def test_with_tables_for_each_peril_a_band_or_a_group_still_has_one_price(reviewed):
    workspace, review = reviewed()
    fitted, book = predictor_of(workspace, review), proposing.book_of(workspace, review)
    shapes = kinds.Band(factor="age", starts=(30,), **WHY), kinds.Group(factor="area", levels=("Town", "Coast"), **WHY)
    quotes = pd.DataFrame({"age": [30, 69, 50], "area": ["Town", "Town", "Coast"], FLAG: "Yes"})
    for changes in ((*shapes, TABLES), (TABLES, *shapes)):
        prices = rates(book, fitted, quotes, *changes)
        assert prices == pytest.approx(prices[0], rel=1e-12)
        total = rates(book, fitted, book.policies, *changes, kinds.Rebase(**WHY)) @ book["exposure"]
        assert total == pytest.approx(book["fitted"] @ book["exposure"], rel=1e-12)


@pytest.fixture(scope="module")
def proposal(reviewed):
    workspace, review = reviewed()
    young = kinds.Multiply(factor="age", high=24, multiplier=1.2, **WHY)
    changes = young, TABLES, TARGET, kinds.Limits(cap=0.3, floor=-0.2, **WHY)
    return workspace, reviews.load(workspace, proposing.propose(workspace, review, changes, "Spring", lambda *_: None))


def test_a_proposal_of_tables_exports_each_perils(proposal):
    workspace, review = proposal
    report = tariffs.export(workspace, assessing.subjects(workspace, review)[1])
    with zipfile.ZipFile(io.BytesIO(workspace.document(report))) as archive:
        tables, query, quotes = (
            archive.read(name).decode() for name in ("tables.sql", "price.sql", "test_quotes.json")
        )
        assert len(pd.read_csv(archive.open("tables/base_rates.csv"))) == 2
    quotes = pd.DataFrame(json.loads(quotes))
    assert in_sqlite(tables, query, quotes) == pytest.approx(quotes["expected_premium"].to_numpy(), rel=1e-9)


def test_the_list_of_premiums_has_every_policy_at_the_proposals_price(reviewed, proposal, monkeypatch):
    workspace, review = proposal
    changes = assessing.subjects(workspace, review)[1].changes
    listed = pd.read_csv(io.BytesIO(proposing.premiums_csv(workspace, review, changes)))
    scores = assessing.scored_of(workspace, review).within("all").rows(["charged", "proposed"])
    now, new = (listed[f"{name} premium (a policy-year)"] for name in ("Current", "Proposed"))
    assert list(listed["policy"]) == [f"P{n}" for n in range(ROWS)]
    assert np.allclose(now, scores["charged"]) and np.allclose(new, scores["proposed"])
    assert new.sum() / now.sum() == pytest.approx(1.05) and listed["Change (%)"].between(-20, 30).all()

    monkeypatch.setattr(proposing, "MOST_TRIED", 1000)
    proposing.book_of.cache_clear()
    assert proposing.book_of(*reviewed()).share < 0.2
    drafted = pd.read_csv(io.BytesIO(proposing.premiums_csv(*reviewed(), changes)))
    proposing.book_of.cache_clear()
    pd.testing.assert_frame_equal(drafted, listed)


def test_quotes_are_priced_as_spelt_by_a_word_processor_and_never_at_nil_or_1e300(proposal, tmp_path):
    def priced(*rows):
        (tmp_path / "quotes.csv").write_text("\n".join([f"age,area,{FLAG},current_price", *rows]), encoding="utf-8")
        where = "--out", tmp_path / "prices.csv", "--workspace", proposal[0].folder, "--user", "Preparer"
        return ctcore("price", "Spring", tmp_path / "quotes.csv", *where)

    assert priced("40,King's Lynn,Yes,", "40,King\u2019s Lynn,Yes,").exit_code == 0
    prices = pd.read_csv(tmp_path / "prices.csv")
    assert prices["price"].nunique() == 1 and prices["unseen"].isna().all()
    for current in ("1e300", "1e-300"):
        result = priced("40,Town,Yes,500", f"40,Town,Yes,{current}")
        assert result.exit_code == 2 and "row 2" in result.output


def test_a_floor_above_nil_is_refused_and_not_taken_for_a_fall(reviewed):
    workspace, review = reviewed()
    options = "--target-change", 0.05, "--floor", 0.2, "--workspace", workspace.folder, "--user", "Preparer"
    result = ctcore("propose", review.id, "--name", "Floored", *options)
    assert result.exit_code == 2 and "--floor must be above -1 and at most 0" in result.output


def test_a_proposal_with_tables_for_each_peril_recomputes(proposal, tmp_path):
    bundles.export(proposal[0], proposal[1].id, tmp_path / "bundle.zip")
    confirmed, faults = bundles.recompute(Workspace(tmp_path / "new", Actor(name="Auditor")), tmp_path / "bundle.zip")
    assert (confirmed[0], faults) == ("Everything recomputes.", [])


def test_monitoring_a_proposal_finds_one_peril_gone_wrong_and_claims_without_cover(proposal, tmp_path):
    workspace, review = proposal
    write_book(tmp_path, seed=2)
    claims, policies = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("claims", "policies"))
    uncovered = policies.query("prem_windscreen == 0")["policy"].head(ROWS // 50)
    windscreen = claims.query("peril == 'Windscreen'")
    more = pd.DataFrame({"policy": uncovered, "peril": "Windscreen", "amount": 2500.0})
    pd.concat([claims, windscreen.assign(amount=2 * windscreen["amount"]), more]).to_csv(
        tmp_path / "claims.csv", index=False
    )
    mapping = assessing.subjects(workspace, review)[2].summary.mapping.for_next_file()
    later = portfolios.import_files(workspace, tmp_path / "policies.csv", tmp_path / "claims.csv", mapping, "Worse")
    monitoring.monitor(workspace, review, later)
    findings = {verdict.id: verdict.finding for verdict in monitoring.finding(workspace, review).section.verdicts}
    assert "Windscreen, with an A/E of" in findings["by_peril"] and "Damage" not in findings["by_peril"]
    assert f"{more['amount'].sum():,.0f} was claimed on policies without that cover" in findings["without_cover"]


def test_an_update_from_new_claims_leaves_the_flag_alone(reviewed, tmp_path):
    workspace, review = reviewed()
    write_book(tmp_path, seed=1)
    mapping = assessing.subjects(workspace, review)[2].summary.mapping.for_next_file()
    later = portfolios.import_files(workspace, tmp_path / "policies.csv", tmp_path / "claims.csv", mapping, "Later")
    changes = proposing.draft(workspace, updating.draft(workspace, review, later, lambda *_: None)).changes
    assert changes and {change.factor for change in changes} <= {None, "age", "area"}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_short_tariffs_rows_are_shared_by_the_perils(reviewed, recipe):
    workspace, review = reviewed(recipe)
    fitted, book = predictor_of(workspace, review), proposing.book_of(workspace, review)
    short = kinds.TablesOnly(rows=8, **WHY)
    full, less = (rates(book, fitted, book.policies.assign(**{FLAG: x}), short) for x in ("Yes", "No"))
    proposed = ProposedRates.of(book, (short,))
    assert proposed.count_rows() <= 8 and 2 < len(np.unique(full)) <= 9 and (less < full).all()
    assert rates(book, fitted, book.policies, short) @ book["exposure"] == pytest.approx(
        book["fitted"] @ book["exposure"]
    )
