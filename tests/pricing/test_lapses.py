"""What a rate change does after lapses. Synthetic data, in which each customer's true chance of renewing is known."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, approve, ctcore, submit
from scipy.special import expit, logit
from streamlit.testing.v1 import AppTest

from ctcore import InputError
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.indication.build_up import BuildUp
from ctcore.portfolio.columns import LAST_PREMIUM, OFFER
from ctcore.pricing import changes as kinds
from ctcore.pricing.effects import loaded_rates, prices
from ctcore.pricing.lapses import matching, renewals
from ctcore.pricing.proposed import ProposedRates, final_rates, renewals_of
from ctcore.pricing.testing import on_the_tested_fit
from ctcore.recipes import Recipe
from ctcore.render.screen import figure
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.comparison import presenting as comparison
from ctcore.review.topics.lapses import curve, leavers, presenting, ranges
from ctcore.review.topics.lapses.measuring import after_lapses
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.rates.measuring import effects
from ctcore.workflows import tasks
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import amending
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import comparing, proposing, updating
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

pytestmark = pytest.mark.usefixtures("no_gbm")
ROWS, SENSITIVITY, WHY = 4000, 5.0, {"reason": "A test"}
RISE = kinds.TargetChange(change=0.05, **WHY)
BUILD_UP = BuildUp(fixed_expense=20, commission=0.1, variable_expense=0.05, reinsurance=0.04)


def judged(retention=0.85, sensitivity=4.0, low=2.0, high=6.0):
    view = {"retention": retention, "sensitivity": sensitivity, "sensitivity_low": low, "sensitivity_high": high}
    return kinds.Lapses(judgement=view, **WHY)


def aim(measure, value, **more):
    return kinds.TargetAfterLapses(measure=measure, value=value, **more, **WHY)


@pytest.fixture(scope="module")
def customers():
    """The cost book has no channel, and its premium ignores age. Its `tenure` is for audit only."""
    book, random = renewal_book(ROWS, seed=1), np.random.default_rng(0)
    book["unchanged"] = logit(book["chance"]) + SENSITIVITY * np.log(book["offer"] / book["last_premium"])
    book["area"] = random.choice(["Town", "Coast"], ROWS)
    book["premium"] = np.where(book["area"] == "Town", 440, 400) * random.lognormal(0, 0.03, ROWS).round(3)
    book["claims"] = random.poisson(0.35 * np.exp((50 - book["age"]) / 200))
    book["cost"] = (700 * random.gamma(4 * book["claims"], 0.25)).round(2)
    return book.assign(exposure=1.0)


def reviewed(workspace, path, rows, options, **recipe):
    rows.to_csv(path, index=False)
    result = ctcore("import", path, *options, "--user", workspace.actor.name, "--workspace", workspace.folder)
    assert result.exit_code == 0, result.output
    recipe = Recipe(interactions="none", **recipe)
    task = tasks.ReviewTask(portfolio=workspace.records(Portfolio)[-1].id, recipe=recipe, name=path.stem)
    return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, customers, no_gbm):
    folder = tmp_path_factory.mktemp("lapses")
    rows = customers[["age", "area", "tenure", "premium", "claims", "cost", "exposure"]]
    workspace, options = Workspace(folder / "workspace", Actor(name="Preparer")), ["--premium-is", "annual"]
    return reviewed(workspace, folder / "motor.csv", rows, [*options, "--factors", "age,area"], response="cost")


@pytest.fixture(scope="module")
def retention(fitted):
    offers = renewal_book(30_000, noise=0.08).drop(columns=["chance", "chance_after"])
    workspace = Workspace(fitted.workspace.folder, Actor(name="Analyst"))
    options = ["--renewed", "renewed", "--offer", "offer", "--last-premium", "last_premium"]
    recipe = {"response": "retention", "price_differences": "randomised"}
    return reviewed(workspace, workspace.folder.parent / "offers.csv", offers, options, **recipe)


@pytest.fixture(scope="module")
def modelled(retention):
    return kinds.Lapses(model=retention.model.id, name=retention.model.name, **WHY)


@pytest.fixture(scope="module")
def book(fitted):
    return proposing.book_of(fitted.workspace, fitted.review)


def prices_under(book, *changes):
    proposed = ProposedRates.of(book, changes)
    return prices(book, proposed, loaded_rates(book, proposed, final_rates(book, changes).rows))


def tried(fitted, book, *changes):
    proposed, layout = ProposedRates.of(book, changes), fitted.results.layout
    tables = after_lapses(book, proposed, final_rates(book, changes).rows, layout)
    return tables, ranges.estimates(fitted.results, tables.lapse_outcomes)


def propose(findings, name, *options):
    place = "--workspace", findings.workspace.folder, "--user", "Preparer"
    return ctcore("propose", findings.review.id, "--name", name, *options, *place)


def opened(workspace, result):
    workspace = Workspace(workspace.folder, workspace.actor)
    return Findings(workspace, reviews.load(workspace, json.loads(result.stdout)["review"]))


def test_the_figures_are_those_of_a_hand_calculation(fitted, book):
    """Today's rates are 4% above what every policy paid, and the build-up takes 15% of premium."""
    book = replace(book, scores=book.scores.assign(current=1.04 * book["charged"]))
    changes = judged(), kinds.TargetBuildUp(build_up=BUILD_UP, change=0.05, **WHY)
    today, offers, cost = book["current"], prices_under(book, *changes), book.level * book["fitted"]

    def by_hand(price, sensitivity=4, level=1):
        odds = 0.85 / 0.15 * (price / today) ** -sensitivity
        kept = odds / (1 + odds)
        return {
            "policies": kept.sum(),
            "premium": kept @ price,
            "claims": level * kept @ cost,
            "profit": kept @ (0.85 * price - 1.04 * level * cost - 20),
        }

    tables, figures = tried(fitted, book, *changes)
    for name, price in (("today", today), ("proposed", offers)):
        assert {measure: figures[name][measure] for measure in by_hand(price)} == pytest.approx(by_hand(price))
    assert figures["proposed_all_renew"]["profit"] == pytest.approx((0.85 * offers - 1.04 * cost - 20).sum())
    assert tables.basis["change_today"] == pytest.approx(0.04)
    assert figures["today"]["retention_low"] == pytest.approx(0.85) == figures["today"]["retention_high"]

    def gain(**assumed):
        return by_hand(offers, **assumed)["profit"] - by_hand(today, **assumed)["profit"]

    by_cost = min(gain(level=level) for level in Indication(fitted.results).cost_range) - gain()
    by_sensitivity = min(gain(sensitivity=value) for value in np.linspace(2, 6, 7)) - gain()
    assert figures["difference"]["profit_low"] == pytest.approx(gain() - np.hypot(by_cost, by_sensitivity))
    for point in tables.lapse_curve.to_dict("records"):
        assert point["premium"] == pytest.approx(by_hand(offers * (1 + point["change"]) / 1.05)["premium"], rel=1e-5)


def test_todays_rates_lose_customers_by_their_change_on_what_was_paid(fitted, book, modelled):
    risen = replace(book, scores=book.scores.assign(current=1.05 * book["charged"]))
    level, after_a_rise = (tried(fitted, each, modelled)[1]["today"]["policies"] for each in (book, risen))
    assert after_a_rise == pytest.approx(renewals_of(book, (modelled,)).totals(1.05 * book["charged"]).policies)
    assert after_a_rise < 0.98 * level


def test_the_figures_match_lapses_that_are_drawn_from_the_truth(fitted, book, customers, modelled):
    tables, figures = tried(fitted, book, modelled, RISE)
    assert tables.factors("matched") == ["tenure", "age", "last_premium"]
    assert set(tables.factors("absent")) == {"channel", "region"}
    assert "averaged over" in presenting.matching(tables) and not tables.basis["beyond_seen"]

    draws, cost, drawn = np.random.default_rng(0).random((200, ROWS)), book.level * book["fitted"], {}
    for name, price in (("today", book["current"]), ("proposed", prices_under(book, modelled, RISE))):
        stays = draws < expit(customers["unchanged"] - SENSITIVITY * np.log(price / customers["premium"])).to_numpy()
        drawn[name] = {"policies": stays.sum(1).mean(), "profit": (stays @ (price - cost)).mean()}
        assert {measure: figures[name][measure] for measure in drawn[name]} == pytest.approx(drawn[name], rel=0.015)
    for measure in ("policies", "profit"):
        gap, difference = drawn["proposed"][measure] - drawn["today"][measure], figures["difference"]
        assert difference[f"{measure}_low"] < gap < difference[f"{measure}_high"]
    lost = drawn["proposed"]["policies"] - drawn["today"]["policies"]
    assert figures["difference"]["policies"] == pytest.approx(lost, rel=0.15)

    # The young are underpriced, so they get the rises, and it is they who are driven away.
    assert "They are worse risks for their price than the book" in leavers.finding(tables)


@pytest.mark.parametrize("columns", [[], ["age"], ["channel", "tenure"], None], ids=str)
def test_factors_that_are_absent_are_averaged_over_in_chances_and_not_in_log_odds(retention, columns):
    model = plans.load(retention.workspace, retention.model).model.model
    rows = retention.workspace.dataset(retention.workspace.get(Portfolio, retention.model.portfolio)).whole()
    policies = rows if columns is None else rows[columns]
    matched = matching.matched(model, rows, policies, np.arange(len(rows)))
    for change in (0.0, 0.2):
        whole = model.predict(rows.assign(**{OFFER: (1 + change) * rows[LAST_PREMIUM]}))
        log_odds = matched.log_odds - model.sensitivity.estimate * np.log1p(change)
        assert matched.chances(log_odds).mean() == pytest.approx(whole.mean(), abs=0.001)
        if columns is None:
            assert matched.chances(log_odds) == pytest.approx(whole)
        elif not columns:
            assert expit(log_odds).mean() > whole.mean() + 0.005

    # A column of the same name and values may mean something else, and only the range can allow for that.
    same, other = (
        matching.matched(model, rows, rows.assign(tenure=tenure), np.arange(len(rows)))
        for tenure in (rows["tenure"], rows["tenure"].max())
    )
    assert 1.96 * same.level_error < abs(other.log_odds.mean() - same.log_odds.mean()) <= 1.96 * other.level_error

    in_months = rows[["age", "region"]].assign(age=12 * rows["age"], region="Elsewhere")
    uses = matching.matched(model, rows, in_months, np.arange(len(rows))).factors
    assert uses["age"] == uses["region"] == "other values"


@pytest.mark.parametrize(
    "others",
    [
        (),
        (kinds.Limits(cap=0.15, floor=-0.05, minimum=350, **WHY),),
        (kinds.TablesOnly(rows=5, **WHY), kinds.Limits(cap=0.3, table_floor=-0.02, **WHY)),
    ],
    ids=["plain", "limits", "table floor"],
)
@pytest.mark.parametrize(
    "target",
    [aim("profit", 280_000, build_up=BUILD_UP), aim("loss ratio", 0.56, fixed_expense=30), aim("retention", 0.75)],
    ids=lambda target: target.measure,
)
def test_a_target_holds_after_lapses_and_limits(fitted, book, modelled, target, others):
    changes = modelled, target, *others
    tables, figures = tried(fitted, book, *changes)
    assert figures["proposed"][target.measure.replace(" ", "_")] == pytest.approx(target.value, rel=1e-6)
    plain = proposing.tried(fitted.workspace, fitted.review, changes)
    assert figures["proposed_all_renew"]["premium"] == pytest.approx(plain.summary["proposed"])
    if target.build_up:
        profits = plain.proposal_uses.set_index("use").loc["profit"]
        assert figures["proposed_all_renew"]["profit"] == pytest.approx(profits["proposed"])
        assert figures["today_all_renew"]["profit"] == pytest.approx(profits["current"])
    tested = on_the_tested_fit(book, changes)
    assert len(tested.changes) == len(changes)
    assert kinds.standing(tested.changes)[0].change == pytest.approx(tables.basis["overall_change"])


def test_a_large_book_is_solved_on_every_row_and_its_curve_runs_through_the_proposal(fitted, book, monkeypatch):
    changes = judged(), aim("profit", 600_000)
    exact = tried(fitted, book, *changes)[0]
    monkeypatch.setattr(renewals, "MOST_SAMPLED", 500)
    tables, figures = tried(fitted, replace(book), *changes)
    assert figures["proposed"]["profit"] == pytest.approx(600_000)
    assert not tables.lapse_curve.equals(exact.lapse_curve)
    assert tables.lapse_outcomes["premium"].to_numpy() == pytest.approx(exact.lapse_outcomes["premium"], rel=0.005)
    assert tables.lapse_curve["premium"].to_numpy() == pytest.approx(exact.lapse_curve["premium"], rel=0.01)


def test_a_target_out_of_reach_is_refused_with_the_nearest(fitted, book, modelled):
    with pytest.raises(InputError, match="It peaks at") as refusal:
        ProposedRates.of(book, (modelled, aim("profit", 5e6)))
    peak = float(str(refusal.value).split("peaks at ")[1].split(", at")[0].replace(",", ""))
    tables, _ = tried(fitted, book, modelled, aim("profit", peak - 1))
    assert ranges.measures(tables.lapse_curve, ROWS)["profit"].max() == pytest.approx(peak, abs=2)
    assert tables.basis["beyond_seen"] and "beyond the changes" in presenting.headline(fitted.results, tables)

    for changes, message in (
        ((modelled, aim("retention", 0.5), kinds.Limits(cap=0.1, **WHY)), r"\+10.0%, as far as the limits allow"),
        ((modelled, aim("loss ratio", 0.9), kinds.Limits(floor=-0.1, **WHY)), "-10.0%, as far as the limits allow"),
        ((modelled, aim("loss ratio", 0.05)), r"\+100.0%, as far as is tried"),
        ((judged(0.85, 0, 0, 0), aim("retention", 0.8)), "85.0% at any price"),
        ((aim("retention", 0.8),), "needs an assumption about lapses"),
    ):
        with pytest.raises(InputError, match=message):
            ProposedRates.of(book, changes)
    with pytest.raises(InputError, match="needs a review of cost"):
        ProposedRates.of(replace(book, is_premium=False), (judged(),))


@pytest.mark.parametrize("seed", range(6))
def test_no_price_follows_a_customers_own_sensitivity_or_tenure(book, modelled, seed):
    """Whoever is loyal, and whatever is assumed, prices differ by one common factor. Without a target, not by that."""
    random, known = np.random.default_rng(seed), book.retention(modelled.model)
    shuffled = replace(known, log_odds=random.permutation(known.log_odds) + random.normal(0, 1, ROWS))
    worlds = [(book, modelled), (replace(book, retention=lambda _: shuffled), modelled)]
    worlds.append((book, judged(random.uniform(0.8, 0.9), random.uniform(2, 6))))
    edit = kinds.Multiply(factor="age", low=int(random.integers(30, 70)), multiplier=random.uniform(0.9, 1.1), **WHY)
    target = [aim("retention", 0.78), aim("profit", 200_000, build_up=BUILD_UP), aim("loss ratio", 0.55)][seed % 3]

    first, *others = (prices_under(world, edit, lapses, target) for world, lapses in worlds)
    for other in others:
        assert np.ptp(other / first) < 1e-12 < abs(other[0] / first[0] - 1)
    for world, lapses in worlds:
        assert np.array_equal(prices_under(world, edit, lapses, RISE), prices_under(book, edit, RISE))


def test_the_chart_marks_today_and_the_proposal_and_tells_apart_what_was_not_seen(fitted, book, modelled):
    tables, figures = tried(fitted, book, modelled, RISE)
    chart = curve.chart(fitted.results, tables)
    seen, beyond, today, proposal = chart.series
    for series, name in ((today, "today"), (proposal, "proposed")):
        (place,) = np.flatnonzero(np.isfinite(series.values))
        expected = figures[name]["policies"], figures[name]["profit"] / 1000
        assert (chart.x[place], series.values[place]) == pytest.approx(expected)
    assert seen.values[place] == pytest.approx(proposal.values[place])
    assert "+10%" in seen.labels and "+30%" in beyond.labels and "+30%" not in seen.labels
    assert any("+30%" in (trace.text or ()) for trace in figure(chart).data)

    on_judgement = curve.chart(fitted.results, tried(fitted, book, judged(), RISE)[0])
    assert [series.name for series in on_judgement.series[:-2]] == ["On a person's judgement"]
    assert curve.chart(fitted.results, tried(fitted, book, judged(0.85, 0, 0, 0), RISE)[0]) is None


def test_an_assumption_is_signed_bundled_and_updated(fitted, retention, customers, tmp_path, no_charts):
    workspace = Workspace(shutil.copytree(fitted.workspace.folder, tmp_path / "copy"), fitted.workspace.actor)
    fitted = Findings(workspace, fitted.review)
    result = propose(fitted, "Spring", "--retention-model", retention.review.name, "--target-retention", 0.75, "--json")
    spring, printed = opened(workspace, result), json.loads(result.stdout)["proposal"]["lapses"]
    assert printed["proposed"]["retention"] == pytest.approx(0.75) and printed["basis"]["is_judgement"] is False
    assert spring.model.retention_model == retention.model.id and "Analyst" in spring.review.preparers

    other = propose(fitted, "Plain", "--target-change", 0.02)
    assert f"add --retention-model {retention.model.id[:12]}" in other.output
    plain = reviews.every(workspace)[-1]
    compared = comparing.after_lapses(workspace, [plain, fitted.review, spring.review])
    assert (compared.source, list(compared.outcomes)) == (2, [0, 2])
    section = comparison.after_lapses(comparing.compare(workspace, [plain, fitted.review, spring.review]), compared)
    assert "A to keep the most policies. All are put through C's lapses" in section.blocks[0]
    assert [heading for heading, _ in section.blocks[2].columns] == ["", "A less today", "C less today"]
    stored = spring.results.tables(LapseTables).lapse_outcomes
    assert compared.outcomes[2]["premium"].to_numpy() == pytest.approx(stored["premium"])
    assert compared.outcomes[0]["policies"].iloc[-1] > stored["policies"].iloc[-1]

    submit(workspace, spring.review)
    signed = Findings(workspace, approve(Workspace(workspace.folder, Actor(name="Approver")), spring.review))
    assert signed.section("lapses").blocks[0] == spring.section("lapses").blocks[0] in signed.section("money").blocks
    assert "paper: lapses" in signed.signed.outlines["pack"].sections
    with pytest.raises(InputError, match="rests on it"):
        amending.withdraw(workspace, retention.model, "A test")
    bundles.export(workspace, spring.review.id, tmp_path / "bundle.zip")
    confirmed, faults = bundles.recompute(Workspace(tmp_path / "auditor", Actor(name="A")), tmp_path / "bundle.zip")
    assert not faults and confirmed[0] == "Everything recomputes."

    # A quote needs nothing of the retention model, and the same risk has one price however long it has stayed.
    place = "--workspace", workspace.folder, "--user", "Preparer"
    pd.DataFrame({"age": 40, "area": "Town", "tenure": [0, 20]}).to_csv(tmp_path / "quotes.csv", index=False)
    ctcore("price", "Spring", tmp_path / "quotes.csv", "--out", tmp_path / "prices.csv", *place)
    alike = ((customers["age"] == 40) & (customers["area"] == "Town")).to_numpy()
    scored = spring.scored.within("all").rows(["proposed"])["proposed"][alike]
    assert pd.read_csv(tmp_path / "prices.csv")["price"].to_numpy() == pytest.approx(scored.iloc[0], abs=0.01)
    assert ctcore("export", "Spring", "--out", tmp_path / "tariff.zip", *place).exit_code == 0

    later = customers[["age", "area", "tenure", "premium", "exposure"]].assign(premium=1.02 * customers["premium"])
    later[["claims", "cost"]] = customers[["claims", "cost"]].to_numpy()[::-1]
    later.to_csv(tmp_path / "later.csv", index=False)
    assert ctcore("import", tmp_path / "later.csv", "--mapping", "motor", *place).exit_code == 0
    update = updating.draft(workspace, signed.review, workspace.records(Portfolio)[-1], lambda *_: None)
    carried = proposing.draft(workspace, update).changes
    assert kinds.lapses_in(carried) == kinds.lapses_in(spring.model.changes) and not kinds.standing(carried)[0]
    tables = proposing.tried_after_lapses(workspace, reviews.load(workspace, update), (*carried, aim("retention", 0.7)))
    assert tables.lapse_groups.set_index("group")["policies"]["stay"] == pytest.approx(0.7 * ROWS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--retention", 0.85], "all of --retention, --sensitivity and"),
        (["--retention", 85], "--retention must be from"),
        (["--retention", 0.85, "--sensitivity", 3, "--sensitivity-range", 4, 6], "within its range"),
        (["--retention-model", "motor"], "not a retention model"),
        (["--retention-model", "nothing"], "no reviewed model"),
        (["--target-profit", 1, "--target-change", 0.05], "Give one target"),
        (["--target-profit", 1], "needs an assumption about lapses"),
    ],
)
def test_bad_options_are_refused(fitted, options, message):
    result = propose(fitted, "Bad", *options)
    assert result.exit_code and message in result.output


def test_rates_offers_the_retention_model_and_a_draft_outlives_its_withdrawal(fitted, retention, tmp_path, monkeypatch):
    workspace = Workspace(shutil.copytree(fitted.workspace.folder, tmp_path / "copy"), fitted.workspace.actor)
    monkeypatch.setenv("CTCORE_WORKSPACE", str(workspace.folder))
    monkeypatch.setattr("ctcore.ui.session.link", lambda *_, **__: None)
    app = AppTest.from_file(ROOT / "pages/rates.py", default_timeout=120)
    app.session_state["name"] = "Preparer"
    app.query_params.update(review=fitted.review.id[:12], tab="lapses")
    app.run()
    assert any("if the same policies renew" in text.value for text in app.text)
    next(button for button in app.button if button.label == "Use it").click().run()
    assert not app.exception and any("After lapses, by the retention model" in text.value for text in app.text)
    (assumed,) = changes = proposing.draft(workspace, fitted.review.id).changes
    assert (assumed.model, assumed.author) == (retention.model.id, "Preparer")

    amending.withdraw(workspace, workspace.get(Model, retention.model.id), "A test")
    proposing.book_of.cache_clear()
    assert not app.run().exception
    with pytest.raises(InputError, match="was withdrawn"):
        proposing.check(workspace, fitted.review, changes, "Too late")


def test_a_factor_that_the_offers_have_as_tenure_is_noticed_whatever_its_heading(fitted, book, modelled):
    assert book.retention(modelled.model).tenure == "tenure"
    assert proposing.tried(fitted.workspace, fitted.review, (modelled, RISE)).tenure_inputs is None
    disguised = replace(book.retention(modelled.model), tenure="age")
    book = replace(book, retention=lambda _: disguised)
    proposed, rows = ProposedRates.of(book, (modelled, RISE)), final_rates(book, ()).rows
    assert list(effects(book, proposed, rows, fitted.results.layout, tested=None).tenure_inputs["column"]) == ["age"]


def test_a_proposal_that_prices_on_tenure_is_red(customers, tmp_path):
    """The importer lets a person make a factor of a heading that may be a term, and not tenure."""
    rows = customers[["age", "premium", "claims", "cost", "exposure"]].assign(policy_age=customers["tenure"] + 1)
    options = ["--premium-is", "annual", "--factors", "age,policy_age"]
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    fitted = reviewed(workspace, tmp_path / "book.csv", rows.head(1500), options, response="cost", ship="tested")
    proposal = opened(workspace, propose(fitted, "On tenure", "--target-change", 0, "--json"))
    verdict = next(verdict for verdict in proposal.verdicts if verdict.id == "renewal_prices")
    assert verdict.status == "red" and "Prices depend on policy_age" in verdict.finding
