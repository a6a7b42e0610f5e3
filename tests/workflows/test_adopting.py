"""An adopted tariff or model serves as the rates in force, a rival, the prior or the model. The book is synthetic."""

import json
import zipfile
from datetime import date

import lightgbm
import numpy as np
import pandas as pd
import pytest
from engines import in_duckdb, in_onnx
from helpers import approve, ctcore, submit

from ctcore import InputError
from ctcore.demo import extracts, live_tariff
from ctcore.demo.synthetic_cost import FACTORS, cost_book
from ctcore.errors import AmbiguityError
from ctcore.portfolio.columns import ON_LEVEL
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import motor_book
from ctcore.pricing.changes import PartWay, TablesOnly, TargetChange
from ctcore.recipes import Recipe
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios, rerating
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import amending, monitoring
from ctcore.workflows.modelling import adopting
from ctcore.workflows.modelling.adopting import AdoptionOptions
from ctcore.workflows.pricing import policies, proposing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Adopted, Portfolio
from ctcore.workspace.store import Workspace

pytestmark = pytest.mark.slow
ROWS = 15_000


def quietly(*_):
    pass


def extract(workspace, folder, *years):
    mapping = extracts.write_extract(folder, ROWS, *years)
    return portfolios.import_files(workspace, folder / "policies.parquet", folder / "claims.parquet", mapping)


def adopt(workspace, path, portfolio, **options):
    return adopting.store(workspace, adopting.examine(workspace, path, portfolio, AdoptionOptions(**options)))


def reviewed(workspace, portfolio, **task):
    review = tasks.ReviewTask(portfolio=portfolio.id, **task).run(workspace, quietly)
    return Findings(workspace, reviews.load(workspace, review))


def colours(findings):
    return {verdict.id: verdict.status for verdict in findings.verdicts}


def priced(workspace, model, quotes, folder):
    quotes.to_csv(folder / "quotes.csv", index=False)
    done = ctcore(
        "price", model.id, folder / "quotes.csv", "--out", folder / "out.csv", "--workspace", workspace.folder
    )
    return pd.read_csv(folder / "out.csv")["price"].to_numpy() if done.exit_code == 0 else done.output


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    portfolio = extract(workspace, folder, 2022, 2024)
    (folder / "Live.xlsx").write_bytes(live_tariff.workbook())
    asked = ctcore("adopt", folder / "Live.xlsx", "--portfolio", portfolio.id, "--workspace", workspace.folder)
    assert asked.exit_code == 2 and asked.output.rstrip().endswith("--learned-from unknown --gives premium")
    return (
        workspace,
        portfolio,
        adopt(workspace, folder / "Live.xlsx", portfolio, gives="premium", learned_from="other-data"),
    )


def test_a_rerated_portfolio_keeps_its_rates_in_force_beside_a_rival(live):
    workspace, portfolio, tariff = live
    beside = rerating.rerate(workspace, rerating.rerate(workspace, portfolio, tariff, None), None, tariff)
    assert (beside.summary.in_force.adopted, beside.summary.rival.adopted) == (tariff.id, tariff.id)


def test_the_live_tariff_gives_todays_premium_and_is_the_prior(live, tmp_path, no_printing):
    workspace, portfolio, tariff = live
    recipe = Recipe(response="cost", interactions="none", prior="premium")
    findings, book = reviewed(workspace, portfolio, in_force=tariff.id, recipe=recipe), cost_book(ROWS)[0]
    compared = findings.results.portfolio.in_force.reconciliation
    assert compared.since == date(2024, 1, 1) and colours(findings)["live_tariff"] == "green"
    assert {each.what: round(each.change, 3) for each in compared.departures} == {"vehicle_age: 0": -0.1}
    latest = book[book["start_date"].dt.year == 2024]
    assert Indication(findings.results).whole["renewing_current"] == pytest.approx(latest["premium"].sum(), 0.004)
    assert findings.model.basis.sources["on_level"] == "rerated" and findings.model.basis.on_level_error == 0

    back = PartWay(share=0, reason="As now"), TargetChange(change=0, reason="As now")
    rates = proposing.tried(workspace, findings.review, back).rates.set_index(["factor", "level"])
    assert rates["current"]["region", "London"] / rates["current"]["region", "Wales"] == pytest.approx(1.35 / 0.9, 1e-9)
    assert rates["current"]["driver_age", "24"] / rates["current"]["driver_age", "25"] == pytest.approx(
        1.9 / 1.33, 1e-9
    )
    assert np.ptp(rates["current"]["postcode"]) == 0
    # The tariff is right about cover, so taking a peril's cover away is no move from it.
    moves = findings.results.evidence["own_tables"].query("factor == 'cover'")
    assert findings.section("moves").blocks and ((moves["lower"] < 1) & (moves["upper"] > 1)).all()

    assert portfolio.id not in [later.id for later in monitoring.later_portfolios(workspace, findings.review)]

    # Neither a quote nor a later extract needs the tariff's price beside it.
    quotes = book[FACTORS].head(50)
    tariffs = rerating.rates_of(workspace, tariff.id).predict(quotes)
    given = priced(workspace, findings.model, quotes.assign(current_tariff=2 * tariffs), tmp_path)
    assert priced(workspace, findings.model, quotes, tmp_path) == pytest.approx(given / 2)
    submit(workspace, findings.review)
    signed = approve(Workspace(workspace.folder, Actor(name="Approver")), findings.review)
    monitoring.monitor(workspace, signed, extract(workspace, tmp_path, 2025, 2025))
    assert monitoring.finding(workspace, signed).advice in ("keep", "rebase", "refit")
    bundles.export(workspace, signed.id, tmp_path / "bundle.zip")
    assert bundles.recompute(Workspace(tmp_path / "auditor", Actor(name="Auditor")), tmp_path / "bundle.zip")[1] == []
    with pytest.raises(InputError, match="rests on it"):
        amending.withdraw(workspace, tariff, "A change of mind")


def test_a_tariff_under_review_still_charges_its_own_prices(live, tmp_path):
    workspace, portfolio, tariff = live
    findings = reviewed(workspace, portfolio, recipe=Recipe(response="cost", adopted=tariff.id))
    model, place = findings.model, ["--workspace", workspace.folder]
    assert "postcode" not in model.training.factors and abs(findings.results.overall["ae"] - 1) < 0.25
    book = cost_book(ROWS)[0].query("vehicle_age > 0").tail(400)
    quotes = book[model.training.factors]
    prices = priced(workspace, model, quotes, tmp_path)
    assert np.mean(np.isclose(prices, book["true_premium"], rtol=1e-9)) > 0.94  # the rest were adjusted by hand
    assert "no price for region Atlantis" in priced(workspace, model, quotes.assign(region="Atlantis"), tmp_path)
    policy = policies.find(workspace, findings.review, 5)
    assert policies.explain(workspace, model, policy, policy).blocks

    assert ctcore("export", model.id, "--out", tmp_path / "Again.zip", *place).exit_code == 0
    again = adopt(workspace, tmp_path / "Again.zip", portfolio, learned_from="other-data")
    odd = pd.concat([quotes, quotes.head(2).assign(region=["Atlantis", "Wales"], make="Unheard of")], ignore_index=True)
    expected = rerating.rates_of(workspace, tariff.id).predict(odd)
    assert np.isnan(expected).sum() == 1
    assert rerating.rates_of(workspace, again.id).predict(odd) == pytest.approx(expected, 1e-9, nan_ok=True)
    with zipfile.ZipFile(tmp_path / "Again.zip") as archive:
        sql = archive.read("tables.sql").decode(), archive.read("price.sql").decode()
        odd = odd.assign(quote_id=range(len(odd)))
        for engine in (np.array(in_duckdb(*sql, odd), float), in_onnx(archive.read("tariff.onnx"), odd)):
            assert engine == pytest.approx(expected, 1e-6, nan_ok=True)
    quotes.assign(price=prices * np.where(quotes["region"] == "London", 1.05, 1)).to_csv(tmp_path / "engine.csv")
    assert "region London" in ctcore("check-prices", model.id, tmp_path / "engine.csv", *place).output

    (tmp_path / "changes.csv").write_text("factor,level,multiplier,reason\nregion,London,1.1,Thefts\n")
    options = ["--name", "Up", "--changes", tmp_path / "changes.csv", "--target-change", 0.05, "--json"]
    proposal = json.loads(ctcore("propose", findings.review.id, *options, *place).stdout)
    moved = priced(workspace, amending.finished_model(workspace, proposal["model"]), quotes, tmp_path) / prices
    assert moved / moved.min() == pytest.approx(np.where(quotes["region"] == "London", 1.1, 1))
    assert ctcore("export", proposal["model"], "--out", tmp_path / "Up.zip", *place).exit_code == 0
    short = proposing.tried(workspace, findings.review, (TablesOnly(rows=15, reason="A test"),))
    assert 10 < short.summary["tariff_rows"] <= 15


def test_what_a_tariff_lacks_is_never_priced_at_one_in_silence(live, tmp_path):
    workspace, portfolio, _ = live
    rows = "factor,level,relativity\nbase,,500\nuse,Social,0.9\nuse,Commuting,1.1\n"
    (path := tmp_path / "Short.csv").write_text(rows)
    said = {"gives": "premium", "learned_from": "unknown", "tariff_is": "newer"}
    with pytest.raises(AmbiguityError, match=r"no price for use Business \(1,\d+ rows\)"):
        adopt(workspace, path, portfolio, **said)
    with pytest.raises(InputError, match="no price for use Business"):
        adopt(workspace, path, portfolio, unlisted="refuse", **said)
    assert adopt(workspace, path, portfolio, unlisted="one", **said).at_one[0].startswith("use Business")
    with pytest.raises(InputError, match="times this portfolio's"):
        adopt(workspace, path, portfolio, unlisted="one", **said | {"gives": "frequency"})


def test_a_model_that_saw_the_holdout_passes_no_test_on_it(tmp_path):
    book = motor_book(12_000).drop(columns=["start_date", "end_date", "true_rate", "incumbent_rate"])
    book["sample"], factors = np.where(book.index % 3, "learn", "test"), FACTORS[:-1]
    settings = {"objective": "poisson", "verbose": -1, "min_data_in_leaf": 20, "num_threads": 1}
    rates = lightgbm.Dataset(book[factors], book["claims"] / book["exposure"], weight=book["exposure"])
    (booster := lightgbm.train(settings, rates, 40)).save_model(tmp_path / "GBM.txt")
    book.assign(predicted=booster.predict(book[factors])).to_parquet(tmp_path / "book.parquet")
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    mapping = Mapping(
        factors=factors, incumbent="predicted", holdout="column", holdout_column="sample", holdout_value="test"
    )
    portfolio = portfolios.import_files(workspace, tmp_path / "book.parquet", None, mapping)
    gbm = adopt(workspace, tmp_path / "GBM.txt", portfolio, gives="frequency", learned_from="all-rows")
    assert [each.id for each in workspace.records(Adopted)] == [gbm.id]

    tests = ["overall_ae", "segment_ae", "tails", "against_gbm", "against_glm", "against_flat"]
    for recipe in (Recipe(architecture="column"), Recipe(adopted=gbm.id)):
        findings = reviewed(workspace, portfolio, recipe=recipe)
        assert findings.results.by_model.loc["gbm", "deviance_lead_low"] > 0
        assert "green" not in map(colours(findings).get, tests)
    assert priced(workspace, findings.model, book.head(99), tmp_path) == pytest.approx(
        booster.predict(book[factors][:99])
    )
    assert findings.section("relativities").blocks
    short = proposing.tried(workspace, findings.review, (TablesOnly(rows="shortest", two_way=True, reason="A test"),))
    assert short.summary["tariff_rows"] < short.tariff_lengths.query("is_every_row > 0")["rows"].item() / 2
    assert (
        ctcore("export", findings.model.id, "--out", tmp_path / "t.zip", "--workspace", workspace.folder).exit_code == 0
    )
    honest = reviewed(workspace, portfolio, recipe=Recipe(architecture="column", learned_from="learning-rows"))
    assert colours(honest)["against_gbm"] == "green"
    beside = reviewed(workspace, portfolio, recipe=Recipe(architecture="glm"), rival=gbm.id)
    assert "may have learned from the holdout" in next(v.finding for v in beside.verdicts if v.id == "against_outside")


def test_todays_rates_have_the_two_way_table_and_a_channels_discount_but_no_add_on(tmp_path):
    random, count = np.random.default_rng(3), 3200
    levels = {"area": ["Town", "Coast"], "alarm": ["Yes", "No"], "channel": ["Direct", "Broker"], "sex": ["F", "M"]}
    book = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    book = book.iloc[np.arange(count) % len(book)].reset_index(drop=True)
    is_town, is_direct = book["area"] == "Town", book["channel"] == "Direct"
    tariff = 200 * np.where(is_town, 1.5, 1) * np.where(is_town & (book["alarm"] == "Yes"), 0.8, 1)
    charged = tariff * np.where(is_direct, 0.9, 1)
    book = book.assign(exposure=1.0, legal=100.0, premium=100 + charged * np.where(book["sex"] == "F", 0.98, 1.02))
    book = book.assign(fires=random.poisson(0.2, len(book)))
    book.assign(fire_cost=book["fires"] * random.gamma(2, 400, len(book))).to_csv(tmp_path / "book.csv", index=False)
    (tmp_path / "live.csv").write_text(
        "factor,level,second factor,second level,cover,relativity\nbase,,,,Fire,200\nbase,,,,Legal,100\n"
        "area,Town,,,Fire,1.5\narea,Coast,,,Fire,1\narea,Town,,,Legal,1\narea,Coast,,,Legal,1\n"
        "area,Town,alarm,Yes,Fire,0.8\narea,Town,alarm,No,Fire,1\narea,Coast,alarm,Yes,Fire,1\narea,Coast,alarm,No,Fire,1\n"
    )
    place = "--workspace", tmp_path / "workspace", "--user", "Preparer", "--json"
    options = "--perils", "Fire=fires:fire_cost", "--add-ons", "legal", "--factors", "area,alarm,channel"
    done = ctcore("import", tmp_path / "book.csv", *options, "--premium-is", "annual", *place)
    assert done.exit_code == 0, done.output
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    portfolio = workspace.get(Portfolio, json.loads(done.stdout)["id"])
    said = {"gives": "premium", "learned_from": "other-data", "tariff_is": "in-force"}
    live = adopt(workspace, tmp_path / "live.csv", portfolio, **said)
    # What goes with the audit-only column is spread over everyone.
    rows = workspace.dataset(rerating.rerate(workspace, portfolio, live, None)).whole()
    assert rows[ON_LEVEL].to_numpy() == pytest.approx(charged, 1e-3)
    findings = reviewed(workspace, portfolio, in_force=live.id, recipe=Recipe(response="cost", interactions="none"))
    rates = proposing.tried(workspace, findings.review, ()).rates.set_index(["factor", "level"])["current"]
    assert rates["channel", "Direct"] / rates["channel", "Broker"] == pytest.approx(0.9, 1e-3)
    assert rates["area", "Town"] / rates["area", "Coast"] == pytest.approx(1.5 * 0.9)
    assert rates["alarm", "Yes"] / rates["alarm", "No"] == pytest.approx(0.9)
    short = ctcore("propose", findings.review.id, "--name", "Flat", "--rows", 1, *place)
    paper = tmp_path / "paper.html"
    assert ctcore("report", json.loads(short.stdout)["review"], "--out", paper, *place[:4]).exit_code == 0
    # A factor that drops out still moves from today's rates.
    assert "0.95 to 1.00, for Direct" in paper.read_text() and "Current, estimated" not in paper.read_text()

    zone = {"name": "zone", "kind": "grouping", "columns": ["area"], "groups": {"Inland": ["Town"]}}
    factors = dict.fromkeys(["factors", "categorical"], ("zone", "alarm", "channel"))
    mapping = portfolio.summary.mapping.with_(derived=[zone], **factors)
    grouped = portfolios.import_files(workspace, tmp_path / "book.csv", None, mapping)
    findings = reviewed(workspace, grouped, in_force=live.id, recipe=Recipe(response="cost", interactions="none"))
    rates = proposing.tried(workspace, findings.review, ()).rates.set_index(["factor", "level"])["current"]
    assert rates["zone", "Inland"] / rates["zone", "Coast"] == pytest.approx(1.5 * 0.9)
