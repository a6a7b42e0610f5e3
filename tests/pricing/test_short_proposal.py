"""A short tariff with a two-way table, from the command line to the documents, the export and the go-live check."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from engines import in_sqlite
from helpers import approve, ctcore, submit

from ctcore.errors import InputError
from ctcore.pricing.changes import TablesOnly
from ctcore.pricing.proposed import ProposedRates
from ctcore.pricing.testing import on_both_fits
from ctcore.review.topics.rates import rate_tables, short_tariffs
from ctcore.review.topics.rates.measuring import effects
from ctcore.review.topics.rates.presenting import price_of_the_changes
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.workflows.data import portfolios, rerating
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import adopting, plans
from ctcore.workflows.modelling.adopting import AdoptionOptions
from ctcore.workflows.pricing import go_live, proposing, tariffs, updating
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

ROWS = 12_000


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("short"), np.random.default_rng(0)
    book = pd.DataFrame({"age": random.integers(18, 62, ROWS), "area": random.choice(list("ABCD"), ROWS)})
    book = book.assign(colour=random.choice(["Red", "Blue", "Grey"], ROWS), exposure=1.0)
    book.loc[:2, "area"] = "Manor"
    is_young, is_town = book["age"] < 40, book["area"].isin(["A", "B"])
    rates = 0.15 * np.where(is_young, 1.5, 1) * np.where(is_town, 1.5, 1) * np.where(is_young & is_town, 3, 1)
    book.assign(claims=random.poisson(rates)).to_csv(folder / "book.csv", index=False)
    place = "--workspace", folder / "workspace", "--user", "Preparer", "--json"
    options = "--interactions", "tables", "--factors", "colour,age,area", "--out", folder / "paper.xlsx"
    review = json.loads(ctcore("review", folder / "book.csv", *options, *place).stdout)["review"]
    assert "--rows must be every, or" in ctcore("propose", review, "--name", "Bad", "--rows", "0", *place[:4]).output
    answer = json.loads(ctcore("propose", review, "--name", "Short", "--rows", 8, "--two-way", *place).stdout)
    assert answer["proposal"]["tariff_rows"] == 8
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    return Findings(workspace, reviews.load(workspace, answer["review"]))


def test_the_documents_have_a_row_for_each_band_or_group_and_name_no_small_level(findings):
    results = findings.results
    tables = {b.title: b.cells() for b in rate_tables.every_factor(results).blocks if hasattr(b, "cells")}
    assert [row[0] for row in tables.pop("Relativities by age")] == ["up to 39", "40+", "(any other value)"]
    areas = [row[0] for row in tables.pop("Relativities by area")]
    assert [area[:4] for area in areas] == ["C, D", "A, B", "(any"] and "1 level of under 10" in str(areas)
    (two_way,) = tables.values()
    assert np.shape(two_way) == (2, 3) and "Manor" not in str([areas, two_way])
    finding = short_tariffs.finding(results.tables(ProposalTables))
    assert finding.startswith("The tariff has 8 rows, in place of") and "colour drops out" in finding


def test_the_export_is_short_and_the_go_live_check_finds_a_wrong_cell(findings, tmp_path):
    workspace, model = findings.workspace, findings.model
    tariffs.export(workspace, model, tmp_path / "tariff.zip")
    with zipfile.ZipFile(tmp_path / "tariff.zip") as archive:
        statements = [archive.read(name).decode() for name in ("tables.sql", "price.sql")]
        quotes = pd.DataFrame(json.loads(archive.read("test_quotes.json")))
        index = pd.read_csv(archive.open("tables/index.csv")).query("second_factor.isna()").set_index("factor")["file"]
        tables = {factor: pd.read_csv(archive.open(f"tables/{file}")) for factor, file in index.items()}
    assert set(tables) == {"age", "area"} and list(tables["age"]["at_least"].dropna()) == [40]
    assert tables["area"].query("match == 'level'")["group"].nunique() == 2
    prices = quotes.pop("expected_frequency")
    assert in_sqlite(*statements, quotes.drop(columns="colour")) == pytest.approx(prices.to_numpy(), rel=1e-9)
    portfolio, options = workspace.get(Portfolio, model.portfolio), AdoptionOptions(learned_from="unknown")
    again = adopting.store(workspace, adopting.examine(workspace, tmp_path / "tariff.zip", portfolio, options))
    assert rerating.rates_of(workspace, again.id).predict(quotes) == pytest.approx(prices.to_numpy(), rel=1e-9)

    def faults(is_wrong):
        quotes.assign(price=prices * np.where(is_wrong, 1.1, 1)).to_csv(tmp_path / "engine.csv", index=False)
        return [fault.factor for fault in go_live.check_prices(workspace, model, tmp_path / "engine.csv").faults]

    assert faults(False) == [] and faults(quotes["colour"] == "Red") == ["colour"]
    assert faults((quotes["age"] < 40) & quotes["area"].isin(["A", "B"])) == ["area x age"]
    quotes.drop(columns="colour").assign(price=prices).to_csv(tmp_path / "engine.csv", index=False)
    check = go_live.check_prices(workspace, model, tmp_path / "engine.csv")
    assert check.prices["matches"].all() and "colour" not in str(check.untested)
    quotes.drop(columns="age").assign(price=prices).to_csv(tmp_path / "engine.csv", index=False)
    with pytest.raises(InputError, match="age"):
        go_live.check_prices(workspace, model, tmp_path / "engine.csv")


def test_the_waterfall_has_a_step_for_the_two_way_table(findings):
    plan, policy = (
        plans.load(findings.workspace, findings.model),
        pd.DataFrame({"colour": ["Red"], "area": "A", "age": 20}),
    )
    split = plan.waterfall(policy)
    assert split.steps.set_index("name")["multiplier"]["Two-way table of area x age"] > 1.05
    assert split.start + split.steps["effect"].sum() == pytest.approx(plan.quote(policy)["price"].item())


def test_the_tested_tariff_has_the_length_that_was_chosen_and_any_other_factor_is_named(findings):
    fitted = reviews.load(findings.workspace, findings.model.drafted_on)
    book, changes = proposing.book_of(findings.workspace, fitted), (TablesOnly(rows="shortest", reason="A test"),)
    proposed, tested = on_both_fits(book, changes)
    assert tested.changes[0].rows == proposed.count_rows() == tested.count_rows()
    shorter = ProposedRates.of(book.tested, (TablesOnly(rows=2, reason="A test"),))
    tables = effects(book, proposed, proposed.rows(book.policies), findings.results.layout, tested=shorter)
    (lacking,) = set(shorter.dropped_out()) - set(proposed.dropped_out())
    assert f"and it lacks {lacking}." in " ".join(price_of_the_changes(findings.results, tables))


def test_it_recomputes(findings, tmp_path):
    bundles.export(findings.workspace, findings.review.id, tmp_path / "bundle.zip")
    confirmed, faults = bundles.recompute(Workspace(tmp_path / "new", Actor(name="Auditor")), tmp_path / "bundle.zip")
    assert (confirmed[0], faults) == ("Everything recomputes.", [])


@pytest.mark.slow
def test_an_update_from_a_small_extract_keeps_the_length_that_was_signed(findings, tmp_path, no_printing):
    workspace, place = findings.workspace, ["--workspace", findings.workspace.folder, "--user", "Preparer", "--json"]
    made = json.loads(ctcore("propose", findings.model.drafted_on, "--name", "Least", "--tables-only", *place).stdout)
    submit(workspace, review := reviews.load(workspace, made["review"]))
    signed = approve(Workspace(workspace.folder, Actor(name="Approver")), review)
    later = pd.read_csv(workspace.folder.parent / "book.csv").sample(400, random_state=0).assign(exposure=0.9)
    later.assign(claims=np.random.default_rng(1).poisson(0.3, 400)).to_csv(tmp_path / "later.csv", index=False)
    mapping = workspace.get(Portfolio, findings.model.portfolio).summary.mapping.for_next_file()
    portfolio = portfolios.import_files(workspace, tmp_path / "later.csv", None, mapping)
    opened = updating.draft(workspace, signed, portfolio, lambda *_: None)
    assert proposing.draft(workspace, opened).changes[-1].rows == made["proposal"]["tariff_rows"]
