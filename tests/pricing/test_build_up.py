"""A premium built up by cover, against hand calculations. The book is synthetic, and its channel is no factor."""

import io
import json
import shutil
import zipfile
from dataclasses import replace

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sqlglot
from engines import from_csv, in_duckdb, in_libreoffice, in_onnx, in_sqlite
from helpers import ctcore

from ctcore import InputError
from ctcore.indication.build_up import BuildUp
from ctcore.pricing import changes as kinds
from ctcore.pricing.build_up_file import read_build_up
from ctcore.pricing.proposed import ProposedRates
from ctcore.pricing.reading import read_changes
from ctcore.recipes import Recipe
from ctcore.review.paper import Target
from ctcore.review.topics.adequacy import build_up as shown
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.rates import presenting, rate_tables, short_tariffs
from ctcore.review.topics.rates.measuring import effects
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.tariff.writers.dialects import DIALECTS
from ctcore.workflows import tasks
from ctcore.workflows.data import rerating
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import writing
from ctcore.workflows.modelling import adopting, assessing, plans
from ctcore.workflows.pricing import go_live, policies, proposing, quoting, tariffs
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

ROWS, WHY, FLAG = 3000, {"reason": "A test"}, "Theft covered"
COMMISSION = {"Broker": 0.2, "Direct": 0.0, "Web": 0.1}
FILE = """item,cover,column,level,value
fixed expense,,,,20
variable expense,,,,8%
profit,,,,0.05
tax,,,,12%
commission,,Channel,broker,20%
commission,,Channel,Direct,0
commission,,Channel,Web,10%
reinsurance,damage,,,6%
fixed expense,Theft,,,7
profit,Theft,,,15%
"""


def by_hand(damage, theft, channel, commission=COMMISSION, fixed=1, variable=0.08):
    left = 1 - pd.Series(channel).map(commission).fillna(max(commission.values())).to_numpy(float) - variable
    return (1.06 * damage + 20 * fixed) / (left - 0.05) + (theft + 7 * fixed * (theft > 0)) / (left - 0.15)


def book_and_claims():
    random = np.random.default_rng(0)
    age, area = random.integers(18, 70, ROWS), random.choice(["Town", "Coast"], ROWS)
    book = pd.DataFrame({"policy": [f"P{n}" for n in range(ROWS)], "exposure": 1.0, "age": age, "area": area})
    book["channel"] = random.choice(list(COMMISSION), ROWS)
    book["prem_damage"] = np.where(area == "Town", 500, 400)
    book["prem_theft"] = 150 * (random.random(ROWS) < 0.7)
    book["prem_legal"] = random.choice([0, 30, 90], ROWS)
    book["premium"] = book.filter(like="prem_").sum(axis=1)
    claims = []
    for peril, rate in {"Damage": 0.25 * np.exp((45 - age) / 40), "Theft": 0.15 * (book["prem_theft"] > 0)}.items():
        rows = np.arange(ROWS).repeat(random.poisson(rate))
        amounts = (700 * random.lognormal(0, 0.6, len(rows))).round(2)
        claims.append(pd.DataFrame({"policy": book["policy"][rows], "peril": peril, "amount": amounts}))
    return book, pd.concat(claims)


BOOK, CLAIMS = book_and_claims()
CORE = BOOK["premium"] - BOOK["prem_legal"]


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """The model starts from the premium, so that an export must keep its fixed expenses off the prior."""
    folder = tmp_path_factory.mktemp("build-up")
    BOOK.to_csv(folder / "policies.csv", index=False)
    CLAIMS.to_csv(folder / "claims.csv", index=False)
    (folder / "build-up.csv").write_text(FILE)
    result = ctcore(
        *("review", folder / "policies.csv", "--claims-file", folder / "claims.csv", "--response", "cost"),
        *("--factors", "age,area", "--premium-is", "annual", "--interactions", "none", "--prior", "premium"),
        *("--build-up", folder / "build-up.csv", "--out", folder / "paper.xlsx"),
        *("--workspace", folder / "workspace", "--user", "Preparer"),
    )
    assert result.exit_code == 0, result.output
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    return Findings(workspace, reviews.every(workspace)[0])


@pytest.fixture(scope="module")
def costs(reviewed):
    """Each policy's indicated cost for each peril, from that peril's own view of the review."""
    by_peril = []
    for part in ("cost-0", "cost-1"):
        view = Findings(reviewed.workspace, reviewed.review, part)
        prices = view.scored.within("all").rows(["row", "price"]).set_index("row")["price"]
        rows = reviewed.scored.within("all").rows(["row"])["row"]
        by_peril.append(Indication(view.results).level * prices.reindex(rows, fill_value=0).to_numpy())
    return by_peril


def target(reviewed, **more):
    return kinds.TargetBuildUp(build_up=reviewed.review.paper.target.build_up, **more, **WHY)


def propose(findings, name, *changes):
    opened = proposing.propose(findings.workspace, findings.review, changes, name, lambda *_: None)
    return Findings(findings.workspace, reviews.load(findings.workspace, opened))


def premiums(findings, *changes):
    table = pd.read_csv(io.BytesIO(proposing.premiums_csv(findings.workspace, findings.review, changes)))
    return table.rename(columns=lambda name: name.partition(" (")[0])


def exported(findings, folder):
    tariffs.export(findings.workspace, findings.model, folder / "tariff.zip")
    with zipfile.ZipFile(folder / "tariff.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def proposal(reviewed):
    changes = [
        kinds.Multiply(factor="area", levels=("Town",), multiplier=1.1, **WHY),
        kinds.MultiplyPeril(peril="Theft", multiplier=1.15, **WHY),
        kinds.MultiplyPeril(peril="Damage", factor="age", low=30, high=41, multiplier=0.9, **WHY),
        kinds.Limits(cap=0.2, floor=-0.3, minimum=260, **WHY),
    ]
    return propose(reviewed, "Built up", *changes, target(reviewed))


def test_the_indication_is_the_formula_without_add_ons(reviewed, costs):
    indication, (damage, theft) = Indication(reviewed.results), costs
    needed, paid_away = by_hand(damage, theft, BOOK["channel"]), BOOK["channel"].map(COMMISSION) + 0.08
    assert indication.whole["renewing_current"] == CORE.sum()
    assert indication.whole["renewing_add_ons"] == BOOK["prem_legal"].sum()
    assert indication.change()["change"] == pytest.approx(needed.sum() / CORE.sum() - 1, abs=1e-7)
    outgo = 1.06 * damage + theft + 20 + 7 * (theft > 0) + paid_away * CORE
    today = shown.combined_ratios(indication)["current"]
    assert today["combined_ratio"] == pytest.approx(outgo.sum() / CORE.sum())
    assert today["combined_ratio_low"] < today["combined_ratio"] < today["combined_ratio_high"]

    by_area = indication.by_segment(reviewed.results.factor_columns["area"])
    assert list(indication.premium(by_area)) == pytest.approx(list(pd.Series(needed).groupby(BOOK["area"]).sum()))
    covers = shown.by_cover(indication)
    assert covers["indicated"].sum() == pytest.approx(needed.sum())
    for k, change in enumerate(covers["change"]):
        view = Findings(reviewed.workspace, reviewed.review, f"cost-{k}")
        assert Indication(view.results).change()["change"] == pytest.approx(change, abs=1e-7)


def test_a_proposal_charges_the_formula_and_passes_add_ons_through(reviewed, costs):
    table, needed = premiums(reviewed, target(reviewed)), by_hand(*costs, BOOK["channel"])
    assert list(table["Current premium"]) == list(CORE)
    np.testing.assert_allclose(table["Proposed premium"], needed, atol=1e-4)
    np.testing.assert_allclose(table["Price paid"], 1.12 * (needed + BOOK["prem_legal"]), atol=1e-4)

    dearer = by_hand(costs[0], costs[1] * np.where(BOOK["area"] == "Town", 1.15, 1), BOOK["channel"])
    theft = kinds.MultiplyPeril(peril="theft", factor="area", levels=("Town",), multiplier=1.15, **WHY)
    table = premiums(reviewed, theft, target(reviewed, change=0.05))
    np.testing.assert_allclose(table["Proposed premium"], dearer * 1.05 * CORE.sum() / dearer.sum(), atol=1e-4)

    # A build-up of one ratio and one expense has the total of the plain target.
    plain = kinds.TargetRatio(ratio=0.7, fixed_expense=20, **WHY)
    same = kinds.TargetBuildUp(build_up=BuildUp(target_ratio=0.7, fixed_expense=20), **WHY)
    first, second = (premiums(reviewed, aim)["Proposed premium"].sum() for aim in (plain, same))
    assert first == pytest.approx(second)


def test_the_target_holds_after_changes_and_limits_and_every_view_agrees(proposal, costs):
    scores = proposal.scored.within("all").rows(["proposed", "charged"])
    assert scores["proposed"].sum() == pytest.approx(by_hand(*costs, BOOK["channel"]).sum())
    assert (scores["proposed"] / CORE).max() == pytest.approx(1.2)
    on_rates = presenting.combined_ratios(proposal.results, proposal.results.tables(ProposalTables))
    on_adequacy = shown.combined_ratios(Indication(proposal.results))
    for premium in ("current", "proposed"):
        assert on_rates[premium] == pytest.approx(on_adequacy[premium])

    policy = policies.find(proposal.workspace, proposal.review, 8)
    plan = plans.load(proposal.workspace, proposal.model)
    steps, quote = plan.premium_steps(policy), plan.quote(policy).iloc[0]
    assert steps["Premium tax"] == pytest.approx(quote["price_paid"])
    share = COMMISSION[policy["channel"].iloc[0]]
    assert steps["Commission"] - steps["Variable expenses"] == pytest.approx(share * steps["Profit"])
    known = np.zeros((1, len(plan.grid())), int)
    explained = plan.price_given(policy)(known) / plan.quoting.price_given(policy)(known)
    assert explained == pytest.approx(plan.rates(policy) / plan.model.predict(policy))


def test_a_cap_under_a_target_is_said_to_be_paid_for_by_the_rest(reviewed, costs):
    capped = propose(reviewed, "Capped", kinds.Limits(cap=0.2, **WHY), target(reviewed))
    proposed = capped.scored.within("all").rows(["proposed"])["proposed"].to_numpy()
    excess = (proposed / np.asarray(by_hand(*costs, BOOK["channel"]))).max() - 1  # for those whom the cap does not hold
    (sentence,) = presenting.effects_of_limits(capped.results, capped.results.tables(ProposalTables))
    assert excess > 0.001 and f"new business prices are {excess:.1%} above" in sentence


def test_the_sums_for_a_papers_build_up_are_recomputed(reviewed, tmp_path):
    bundles.export(reviewed.workspace, reviewed.review.id, tmp_path / "bundle.zip")
    confirmed, faults = bundles.recompute(Workspace(tmp_path / "new", Actor(name="Auditor")), tmp_path / "bundle.zip")
    assert (confirmed[0], faults) == ("Everything recomputes.", [])


def test_every_export_gives_the_premium_the_tax_and_the_price_paid(proposal, tmp_path):
    files = exported(proposal, tmp_path)
    quotes = pd.DataFrame(json.loads(files["test_quotes.json"]))
    expected = quotes[["expected_premium", "expected_premium_tax", "expected_price_paid"]].to_numpy()
    taxed = quotes["expected_premium"] + quotes["add_on_premium"].fillna(0)
    np.testing.assert_allclose(expected[:, 1:], np.outer(taxed, [0.12, 1.12]))
    tables, query = files["tables.sql"].decode(), files["price.sql"].decode()
    with duckdb.connect() as database:
        database.register("quotes", quotes)
        np.testing.assert_allclose(database.execute(tables).execute(query).df().iloc[:, 1:], expected, atol=1e-6)
    session = onnxruntime.InferenceSession(files["tariff.onnx"])
    inputs = {
        each.name: quotes[each.name].astype(object).fillna("") if "string" in each.type else quotes[each.name]
        for each in session.get_inputs()
    }
    outputs = session.run(None, {name: column.to_numpy() for name, column in inputs.items()})
    np.testing.assert_allclose(np.column_stack(outputs), expected, atol=1e-6)
    np.testing.assert_allclose(in_sqlite(tables, query, quotes), expected[:, 0], atol=1e-6)
    repeated = in_sqlite(tables, query, quotes.head(3).assign(quote_id=[0, 0, 1]))
    assert np.isnan(repeated[:-1]).all() and repeated[-1] == pytest.approx(expected[2, 0])
    csv = {name[7:]: text.decode() for name, text in files.items() if name.startswith("tables/")}
    np.testing.assert_allclose(from_csv(csv, quotes), expected[:, 0], atol=1e-6)
    for name, dialect in DIALECTS.items():
        parsed = sqlglot.parse_one(files[f"sql/{name}/price.sql"].decode("utf-8-sig"), read=dialect.name)
        assert parsed.named_selects[1:] == ["premium", "premium_tax", "price_paid"]
    (tmp_path / "again.csv").write_bytes(files["build_up.csv"])
    assert (
        read_build_up(tmp_path / "again.csv")
        == plans.load(proposal.workspace, proposal.model).changes.loadings.build_up
    )
    if shutil.which("soffice"):
        (tmp_path / "calculator.xlsx").write_bytes(files["calculator.xlsx"])
        worked = in_libreoffice(tmp_path / "calculator.xlsx")
        assert worked["Test quotes"]["A3"].value.startswith("200 of 200")
        assert [row[1].value for row in list(worked["Calculator"])[-3:]] == pytest.approx(expected[0])


@pytest.fixture(scope="module")
def engine(reviewed, costs):
    """A proposal of the formula alone, and quotes for it."""
    quotes = BOOK[["age", "area", "channel", "prem_theft"]].assign(
        current_tariff=CORE, add_on_premium=BOOK["prem_legal"]
    )
    return propose(reviewed, "The formula", target(reviewed)), quotes.head(400)


@pytest.mark.parametrize(
    ("fault", "findings"),
    [
        ({}, []),
        ({"tax": 0}, ["leaves out the premium tax"]),
        ({"tax": 0.1}, ["premium tax is 10% in the engine, and 12% in the model"]),
        ({"tax": 0, "add_ons": 0}, ["leaves out the premium tax", "leaves out the premium of add-ons"]),
        ({"commission": dict.fromkeys(COMMISSION, 0)}, ["leaves out the commission."]),
        ({"commission": COMMISSION | {"Web": 0}}, ["leaves out the commission for the channel Web"]),
        ({"commission": COMMISSION | {"Web": 0.125}}, ["channel Web is 12.5% in the engine, and 10% in the model"]),
        ({"fixed": 0}, ["leaves out the fixed expense."]),
        ({"fixed": 0, "variable": 0}, ["leaves out the fixed expense.", "leaves out the variable expense."]),
    ],
)
def test_the_go_live_check_names_what_an_engine_leaves_out(engine, costs, tmp_path, fault, findings):
    (proposal, quotes), fault = engine, dict(fault)
    tax, add_ons = fault.pop("tax", 0.12), fault.pop("add_ons", 1) * BOOK["prem_legal"]
    paid = (by_hand(*costs, BOOK["channel"], **fault).round(2) + add_ons) * (1 + tax)
    quotes.assign(price=paid.round(2)).to_csv(tmp_path / "engine.csv", index=False)
    figures = go_live.check_prices(proposal.workspace, proposal.model, tmp_path / "engine.csv").figures
    assert figures["matches"] == (not findings) and not figures["unexplained"]
    for named, finding in zip(figures["faults"], findings, strict=True):
        assert finding in named["finding"]


def test_a_premium_is_checked_alone_and_a_quote_needs_its_channel(engine, costs, tmp_path):
    proposal, quotes = engine
    path, quotes = tmp_path / "engine.csv", quotes.assign(premium=by_hand(*costs, BOOK["channel"])[: len(quotes)])
    quotes.drop(columns="add_on_premium").to_csv(path, index=False)
    assert go_live.check_prices(proposal.workspace, proposal.model, path).figures["matches"]
    quotes.rename(columns={"premium": "expected_premium"}).to_csv(path, index=False)  # as in the export's test quotes
    assert go_live.check_prices(proposal.workspace, proposal.model, path, "expected_premium").figures["matches"]
    quotes.drop(columns="channel").to_csv(path, index=False)
    with pytest.raises(InputError, match="Commission depends on channel"):
        go_live.check_prices(proposal.workspace, proposal.model, path)


def test_a_price_list_gives_no_price_paid_without_add_ons_and_counts_only_what_it_priced(engine, tmp_path):
    proposal, quotes = engine
    workspace, model = proposal.workspace, proposal.model
    quotes = quotes.head(4).drop(columns="prem_theft").assign(age=[30, 30, 80, 900], **{FLAG: ["Yes", "Maybe"] * 2})
    for given in (quotes, quotes.drop(columns="add_on_premium")):
        given.to_csv(path := tmp_path / "quotes.csv", index=False)
        prices, section = quoting.price_quotes(
            workspace, model, quoting.read_quotes(workspace, model, path).policies, None
        )
        has_add_ons = "add_on_premium" in given
        assert ("price_paid" in prices) == has_add_ons != ("the price paid are left out" in str(section.blocks))
    assert "of 3 quotes" in section.blocks[0] and "2 of them have a value" in section.blocks[0]
    assert "As having that cover" in str(section.blocks)
    assert quoting.price_file(workspace, model, path, tmp_path / "prices.csv").unseen == 2


def test_a_factor_with_no_table_is_not_said_to_drop_out_while_it_sets_the_commission(reviewed):
    by_area = BuildUp(channel_column="area", channels=[{"channel": "Town", "commission": 0.2}], commission=0.05)
    changes = kinds.TablesOnly(rows=2, **WHY), kinds.TargetBuildUp(build_up=by_area, **WHY)
    proposal = propose(reviewed, "Shortest", *changes)
    tables = proposal.results.tables(ProposalTables)
    for text in (short_tariffs.finding(tables), rate_tables.every_factor(proposal.results).blocks[1]):
        assert "age drops out. area now sets only the commission." in text
    # Whether a policy has theft cover is known with no table, so it is no part of the accuracy that is kept.
    assert tables.tariff_lengths.query("chosen > 0")["kept"].item() == pytest.approx(0, abs=0.02)


def test_nor_is_one_that_a_change_to_a_peril_depends_on(reviewed):
    theft = kinds.MultiplyPeril(peril="Theft", factor="area", levels=("Town",), multiplier=1.15, **WHY)
    tables = proposing.tried(reviewed.workspace, reviewed.review, (theft, kinds.TablesOnly(rows=2, **WHY)))
    assert tables.dropped_out == ["age"] and tables.summary["changed_since"]


def test_commission_that_follows_tenure_is_noticed(reviewed):
    book = proposing.book_of(reviewed.workspace, reviewed.review)
    book = replace(book, channels={"policy_age": book.channels["channel"]})
    build_up = BuildUp(channel_column="policy_age", channels=[{"channel": "Web", "commission": 0.2}], commission=0.05)
    proposed = ProposedRates.of(book, (kinds.TargetBuildUp(build_up=build_up, **WHY),))
    tables = effects(book, proposed, proposed.rows(book.policies), reviewed.results.layout, tested=None)
    assert list(tables.tenure_inputs["column"]) == ["policy_age"]


def test_a_build_up_on_a_network_is_exported(reviewed, no_gbm, tmp_path):
    recipe = Recipe(response="cost", architecture="base", members=1, ship="tested")
    opened = tasks.ReviewTask(portfolio=reviewed.model.portfolio, recipe=recipe).run(
        reviewed.workspace, lambda *_: None
    )
    network = Findings(reviewed.workspace, reviews.load(reviewed.workspace, opened))
    theft = kinds.MultiplyPeril(peril="Theft", multiplier=1.15, **WHY)
    proposal = propose(network, "On a network", theft, target(reviewed), kinds.Limits(cap=0.2, **WHY))
    files = exported(proposal, tmp_path)
    quotes = pd.DataFrame(json.loads(files["test_quotes.json"]))
    tables = files["tables.sql"].decode()
    assert "tariff_network_1" in tables and "build_up.csv" in files
    for prices in (in_duckdb(tables, files["price.sql"].decode(), quotes), in_onnx(files["tariff.onnx"], quotes)):
        np.testing.assert_allclose(prices, quotes["expected_premium"], rtol=1e-5)


def adopt(findings, path, **options):
    portfolio = assessing.subjects(findings.workspace, findings.review)[2]
    options = adopting.AdoptionOptions(gives="premium", learned_from="other-data", **options)
    return adopting.store(findings.workspace, adopting.examine(findings.workspace, path, portfolio, options)), portfolio


def test_exporting_and_adopting_again_changes_no_price(reviewed, tmp_path):
    theft = kinds.MultiplyPeril(peril="Theft", factor="age", high=33, multiplier=1.15, **WHY)
    proposal = propose(
        reviewed, "Tables", theft, kinds.TablesOnly(rows="shortest", two_way=True, **WHY), target(reviewed)
    )
    (tmp_path / "calculator.xlsx").write_bytes((files := exported(proposal, tmp_path))["calculator.xlsx"])
    quotes = pd.DataFrame(json.loads(files["test_quotes.json"]))
    for name in ("tariff.zip", "calculator.xlsx"):
        rates = rerating.rates_of(reviewed.workspace, adopt(reviewed, tmp_path / name, tariff_is="newer")[0].id)
        np.testing.assert_allclose(rates.predict(quotes), quotes["expected_premium"], rtol=1e-9)
        paid = rates.pricing.paid(rates.predict(quotes), quotes["add_on_premium"].fillna(0))
        np.testing.assert_allclose(paid, quotes["expected_price_paid"], rtol=1e-9)
    (tmp_path / "tariff.onnx").write_bytes(files["tariff.onnx"])
    rates = rerating.rates_of(reviewed.workspace, adopt(reviewed, tmp_path / "tariff.onnx", tariff_is="newer")[0].id)
    np.testing.assert_allclose(rates.predict(quotes), quotes["expected_premium"], rtol=1e-9)


def test_a_live_tariff_with_an_add_on_is_rerated_without_it_and_can_be_built_up(reviewed, tmp_path):
    (tmp_path / "live.csv").write_text(
        "factor,level,Damage,Theft,Legal\nbase,,400,150,40\narea,Town,1.25,1,1\narea,Coast,1,1,1\n"
        f"{FLAG},Yes,1,1,1\n{FLAG},No,1,0,1\n"
    )
    tariff, portfolio = adopt(reviewed, tmp_path / "live.csv")
    recipe = Recipe(response="cost", adopted=tariff.id)
    task = tasks.ReviewTask(
        portfolio=portfolio.id, in_force=tariff.id, recipe=recipe, target=reviewed.review.paper.target
    )
    live = Findings(reviewed.workspace, reviews.load(reviewed.workspace, task.run(reviewed.workspace, lambda *_: None)))
    assert Indication(live.results).whole["renewing_current"] == pytest.approx(CORE.sum())
    # The adopted tariff has no perils of its own, so their figures cannot apply.
    assert {verdict.id: verdict.finding for verdict in live.verdicts}["rate_adequacy"] == shown.NOT_APPLIED
    with pytest.raises(InputError, match="no cost for each peril"):
        premiums(live, target(reviewed))
    general = reviewed.review.paper.target.build_up.model_copy(update={"covers": ()})
    writing.add(live.workspace, live.review.id, Target(build_up=general))
    indication = Indication(Findings(live.workspace, reviews.load(live.workspace, live.review.id)).results)
    cost = indication.level * live.scored.within("all").rows(["price"])["price"]
    needed = (cost + 20) / (0.87 - BOOK["channel"].map(COMMISSION))
    assert indication.premium(indication.whole) == pytest.approx(needed.sum())
    proposal = propose(live, "On the live tariff", kinds.TargetBuildUp(build_up=general, **WHY))
    np.testing.assert_allclose(proposal.scored.within("all").rows(["proposed"])["proposed"], needed)
    assert "build_up.csv" in exported(proposal, tmp_path)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("reinsurance,,,,6", "under 100%"),
        ("profit,,,,4%", "an earlier row gives"),
        ("brokerage,,,,4%", "no item of a build-up"),
        ("tax,Theft,,,4%", "cannot differ by cover"),
        ("fixed expense,Damage,,,4%", "a sum of money"),
        ("reinsurance,,,,n/a", "must be a number"),
        ("target ratio,Theft,,,0.6", "a profit or a target ratio"),
        ("variable expense,Theft,,,65%", "must leave 5%"),
        ("profit,Flood,,,4%", "no peril 'Flood'"),
        ("commission,,Channel,Phone,4%", "no level 'Phone'"),
        ("commission,,area,Town,4%", "can follow one column"),
    ],
)
def test_a_faulty_build_up_is_refused(reviewed, tmp_path, row, message):
    (tmp_path / "faulty.csv").write_text(FILE + row)
    with pytest.raises(InputError, match=message):
        assessing.built_up(reviewed.scored, read_build_up(tmp_path / "faulty.csv"))


def test_a_channel_with_no_commission_is_refused(reviewed, tmp_path):
    (tmp_path / "short.csv").write_text(FILE.replace("commission,,Channel,Web,10%\n", ""))
    with pytest.raises(InputError, match="where channel is Web"):
        assessing.built_up(reviewed.scored, read_build_up(tmp_path / "short.csv"))


def test_a_file_of_changes_can_name_a_peril(tmp_path):
    (tmp_path / "changes.csv").write_text(
        "peril,factor,level,multiplier,reason\nTheft,,,1.15,Why\nTheft,age,under 25,1.1,Why\n,age,under 25,0.9,Why\n"
    )
    changes = read_changes(tmp_path / "changes.csv", ["age"])
    assert [change.kind for change in changes] == ["scale peril", "scale peril", "scale"]
    assert changes[0].described("") == "Multiply Theft by 1.15 (+15%)" and changes[1].below == 25
