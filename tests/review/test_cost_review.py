"""A review of cost and a proposal on it, from the files to monitoring. The book is synthetic."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pypdf
import pytest
from helpers import approve, ctcore, submit

from ctcore import InputError, load_model
from ctcore.analysis import evidence, performance, segments
from ctcore.analysis.holdout import OverallTables, ScoredHoldout
from ctcore.analysis.scored import Scored
from ctcore.demo.extracts import write_extract
from ctcore.demo.synthetic_cost import PERILS, TARGET_RATIO, cost_book
from ctcore.families import GAMMA
from ctcore.indication.judgements import Judgements
from ctcore.portfolio.synthetic import NEW_MAKE
from ctcore.predictors.predictor import Quoting
from ctcore.pricing import changes as kinds
from ctcore.recipes import Recipe
from ctcore.render import documents
from ctcore.review import registry
from ctcore.review.documents import committee_paper, scorecard, support
from ctcore.review.paper import Paper, Target
from ctcore.review.registry import verdicts
from ctcore.review.sections import Chart, Section, Series, Table
from ctcore.review.topics.accuracy import perils
from ctcore.review.topics.accuracy.judging import BY_PERIL, OVERALL_AE
from ctcore.review.topics.accuracy.tables import PerilTables
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.adequacy import tries
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import LargeLossTables
from ctcore.review.topics.comparison import presenting as comparison
from ctcore.review.topics.credibility.side_by_side import side_by_side
from ctcore.workflows import tasks
from ctcore.workflows.data import demo, portfolios
from ctcore.workflows.documents import bundles, editions
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring, signing
from ctcore.workflows.modelling import assessing, bases, plans, training
from ctcore.workflows.pricing import comparing, impact, policies, proposing, tariffs
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Monitoring
from ctcore.workspace.store import Workspace

ROWS, FACTORS = 16_000, ["driver_age", "make", "cover"]
BUSY = [replace(peril, share=5 * peril.share) for peril in PERILS[:2]]
WHY = {"reason": "A test"}
CHANGES = (
    kinds.Multiply(factor="driver_age", high=24, multiplier=0.6, author="Colleague", **WHY),
    kinds.TargetChange(change=0.05, fixed_expense=30, **WHY),
    kinds.Limits(cap=0.2, floor=-0.1, minimum=300, **WHY),
)


def extract(workspace, folder, rows, first, last):
    mapping = write_extract(folder, rows, first, last, perils=BUSY).with_(factors=FACTORS)
    return portfolios.import_files(
        workspace, folder / "policies.parquet", folder / "claims.parquet", mapping, f"To {last}"
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cost")
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    recipe = Recipe(response="cost", interactions="none")
    task = tasks.ReviewTask(
        portfolio=extract(workspace, folder, ROWS, 2022, 2024).id, recipe=recipe, target=demo.TARGET
    )
    review = reviews.load(workspace, task.run(workspace, lambda *_: None))
    changes = (CHANGES[0], *proposing.authored(workspace, CHANGES[1:]))
    proposing.propose(workspace, review, changes, "New rates", lambda *_: None)
    return workspace.folder


@pytest.fixture
def workspace(stored, tmp_path):
    return Workspace(shutil.copytree(stored, tmp_path / "workspace"), Actor(name="Preparer"))


@pytest.fixture
def fitted(workspace):
    return Findings(workspace, reviews.every(workspace)[0])


@pytest.fixture
def proposal(workspace):
    return Findings(workspace, reviews.every(workspace)[1])


def colours(results):
    return {verdict.id: verdict.status for verdict in verdicts(results)}


def test_the_indicated_change_starts_from_the_files_and_its_range_holds_the_truth(fitted):
    book, claims = cost_book(ROWS, perils=BUSY)
    found = Indication(fitted.results)
    length = book["end_date"] - book["start_date"]
    earned = book["premium"] @ ((book["end_date"].clip(upper="2025-01-01") - book["start_date"]) / length)
    assert found.steps()[0].reached == pytest.approx(claims["incurred"].sum() / earned)
    assert found.steps()[-1].reached / TARGET_RATIO - 1 == pytest.approx(found.change()["change"])
    years = length.dt.days * (book["start_date"] > "2024-01-01")
    truth = years @ book["true_cost"] / (years @ book["true_premium"]) / TARGET_RATIO - 1
    assert found.change()["change_low"] < truth < found.change()["change_high"]
    with_expenses = Indication(replace(fitted.results, paper=Paper(items={"1": Target(ratio=0.8, fixed_expense=50)})))
    loss_ratio, mean_premium = found.steps()[-1].reached, years @ book["true_premium"] / years.sum()
    assert with_expenses.change()["change"] == pytest.approx((loss_ratio + 50 / mean_premium) / 0.8 - 1, abs=0.002)


@pytest.mark.slow
def test_the_parts_multiply_and_add_up_to_the_whole_and_each_has_its_sections(fitted):
    def column(part, name="price"):
        return replace(fitted, part=part).scored.within("all").rows(["row", name]).set_index("row")[name]

    for name in ("price", "claims", "glm"):
        perils = column("cost-0", name).add(column("cost-1", name), fill_value=0)
        assert perils.to_numpy() == pytest.approx(column("", name).to_numpy())
    loading = fitted.model.basis.perils[0].loading
    product = (loading * column("frequency-0") * column("severity-0")).dropna()
    assert product.to_numpy() == pytest.approx(column("cost-0")[product.index].to_numpy())
    damage = next(k for k, peril in enumerate(fitted.model.basis.perils) if peril.name == "Own damage")
    assert len(column(f"frequency-{damage}")) == (cost_book(ROWS, perils=BUSY)[0]["cover"] == "Comprehensive").sum()
    for part in (f"severity-{damage}", f"cost-{damage}", "frequency"):
        annex = replace(fitted, part=part).edition()
        assert all(annex.sections[topic].blocks for topic in ("accuracy", "weights", "importance", "relativities"))


@pytest.mark.slow
def test_a_published_frequency_is_costed_without_intervals_then_changed_exported_and_compared(workspace, fitted):
    portfolio = assessing.subjects(workspace, fitted.review)[2]
    money = portfolio.summary.money.model_copy(update={"has_counts": False})
    uncounted = portfolio.model_copy(update={"summary": portfolio.summary.model_copy(update={"money": money})})
    for options in ({"architecture": "deep"}, {"in_context": True}):
        with pytest.raises(InputError, match="has no claim counts"):
            training.check(uncounted, Recipe(response="cost", **options))
    for options in ({"architecture": "base"}, {"in_context": True}):
        with pytest.raises(InputError, match="a tariff"):
            training.check(portfolio, Recipe(response="cost", prior="premium", **options))

    judged = tasks.refit(
        workspace,
        fitted.review,
        architecture="base",
        interactions="network",
        members=1,
        judgements=Judgements(cap=9000),
    )
    base = Findings(workspace, reviews.load(workspace, judged.run(workspace, lambda *_: None)))
    plan = plans.load(workspace, base.model)
    risks = cost_book(400, perils=BUSY)[0][FACTORS]
    cost, quotes = plan.rates(risks), plan.quote(risks)
    model, by_peril = plan.model.model, []
    for k, peril in enumerate(model.basis.perils):
        assert model.frequencies[k].fit.settings.architecture == "base"
        frequency, severity = model.frequencies[k].predict(risks), model.models[k, "severity"].predict(risks)
        by_peril.append(peril.covers(risks) * frequency * severity * peril.loading)
    assert cost == pytest.approx(sum(by_peril)) and quotes["price"].to_numpy() == pytest.approx(cost)
    assert "lower" not in quotes and "lower" not in base.scored.columns
    assert "lower" in replace(base, part="severity-0").scored.columns
    severity, frequency = (plan.in_part(part).rates(risks) for part in ("severity", "frequency"))
    loadings = [peril.loading for peril in model.basis.perils]
    assert severity * frequency == pytest.approx(sum(np.divide(by_peril, np.array(loadings)[:, None])))
    with pytest.raises(InputError, match="only in its workspace"):
        load_model(workspace.path(base.model, "model"))

    proposed = reviews.load(workspace, proposing.propose(workspace, base.review, CHANGES, "On base", lambda *_: None))
    assert tariffs.export(workspace, Findings(workspace, proposed).model)  # which checks its tables against its prices
    table = comparison.indications(comparing.compare(workspace, [fitted.review, base.review, proposed]))[0]
    assert [row[1] for row in table.rows] == ["None: all are estimated", "Cap 9,000", "Cap 9,000"]
    for row, findings in zip(table.rows, (fitted, base, base), strict=True):
        assert row[-1].startswith(f"{Indication(findings.results).change()['change']:+.1%}")


def test_a_proposal_keeps_the_fitted_models_scores_by_peril(fitted, proposal):
    before, after = (perils.scores(findings.results)[["claims", "ae", "gini"]] for findings in (fitted, proposal))
    pd.testing.assert_frame_equal(before, after, rtol=1e-5)
    assert colours(proposal.results)["by_peril"] == colours(fitted.results)["by_peril"]


def test_one_claim_or_a_lead_of_rounding_decides_nothing(fitted):
    one = pd.DataFrame({"policy": [0], "claims": 15_000.0, "exposure": 1.0, "price": 1500.0, "flat": 1400.0})
    many = pd.DataFrame({"policy": range(60), "claims": 100.0, "exposure": 1.0, "price": 99.00001, "flat": 99.0})
    many["claims"] += np.random.default_rng(0).normal(0, 0.001, 60)
    table = fitted.results.tables(PerilTables).by_peril.query("not part.str.startswith('severity-')")
    parts = {"severity-0": one, "severity-1": many.assign(claims=many["claims"] * np.tile([0.99, 1.01], 30))}
    tables = [performance.overall(rows, ["price", "flat"], GAMMA).assign(part=part) for part, rows in parts.items()]
    results = fitted.results.with_tables(PerilTables(pd.concat([table, *tables], ignore_index=True)))
    scores = perils.scores(results).loc[list(parts)]
    assert colours(results)["by_peril"] == "grey" and list(scores["against_flat"]) == ["Too few claims", "Level"]
    assert scores["ae_high"].iloc[0] / scores["ae_low"].iloc[0] > 3


def test_the_waterfall_ends_on_the_expected_loss_ratio_and_its_line_gives_the_change(fitted):
    results = replace(fitted.results, paper=Paper(items={"1": Target(ratio=0.8, fixed_expense=50)}))
    (chart,), indication = scorecard.way_to_the_answer(results), Indication(results)
    expected, (aim, label) = chart.series[0].values[-1], chart.reference
    assert expected == pytest.approx(indication.loss_ratio()["ratio"]) and f"{aim:.1%}" in label
    assert expected / aim - 1 == pytest.approx(indication.change()["change"])
    assert adequacy.key_figures(results)[-1][2].count(".") == 2


def test_documents_have_every_change_in_full_and_no_single_policy(proposal):
    edition = proposal.edition()
    documentation, heading = str(edition.document("documentation")), "Row of the policy file"
    assert heading in str(edition.sections["large_losses"]) and heading not in documentation
    assert "The largest claims" in documentation
    paper, changes = edition.document("pack"), proposal.results.evidence["proposal_changes"]["change"]
    printed = [row[0] for row in edition.sections["paper: changes"].blocks[0].rows]
    assert all(cell.startswith(change) for cell, change in zip(printed, changes, strict=True))
    assert {"A/E", "Gini", "P"} <= {row[0] for row in paper.sections[-1].blocks[0].rows}


def test_a_long_paper_keeps_to_eight_pages_by_leaving_out_exhibits_and_nothing_else(proposal, monkeypatch, no_charts):
    table = Table.of_text("A table", ["Row", "Words"], [["Row", "Words " * 25]] * 10)
    chart = Chart("A chart", ["a", "b"], "", "", "2", [Series("", "price", "line", [1, 2])])
    long = Section("Long", [f"Finding {k}. {'Words ' * 90}".strip() for k in range(4)] + [table, chart])
    for topic in ("lapses", "history"):
        monkeypatch.setattr(f"ctcore.review.topics.{topic}.presenting.for_the_committee", lambda _: long)
    red = [replace(check, judge=lambda _: ("red", "Words " * 90), exhibits=None) for check in registry.checks()]
    monkeypatch.setattr(registry, "checks", lambda: red)

    def printed():
        paper = editions.compose(proposal.workspace, proposal.review).document("pack")
        pages = pypdf.PdfReader(io.BytesIO(documents.render(paper, "pdf"))).pages
        words = [(s.verdicts, [block for block in s.blocks if isinstance(block, str)]) for s in paper.sections]
        return next(k for k, page in enumerate(pages, 1) if "Minute and signatures" in page.extract_text()), words

    minute_on, words = printed()
    monkeypatch.setattr(committee_paper, "MOST_PAGES", 100)
    minute_on_if_whole, every_word = printed()
    assert 7 <= minute_on <= 8 < minute_on_if_whole and words == every_word


def test_each_money_check_can_fail(fitted):
    results = fitted.results
    assert colours(results)["by_peril"] in ("green", "grey")

    table = results.tables(PerilTables).by_peril.copy()
    table.loc[table["part"] == "frequency-0", ["claims", "ae", "ae_low", "ae_high"]] *= 1.5
    assert colours(results.with_tables(PerilTables(table)))["by_peril"] == "red"
    assert colours(replace(results, paper=Paper(items={"1": Target(ratio=0.4)})))["rate_adequacy"] == "red"
    assert colours(replace(results, paper=Paper()))["rate_adequacy"] == "not tested"
    tables = results.tables(LargeLossTables)
    larger = replace(tables, largest_claims=tables.largest_claims.assign(share=0.17))
    assert colours(results.with_tables(larger))["large_losses"] == "amber"


def test_rate_adequacy_is_green_only_once_no_judgement_is_open(workspace, fitted):
    def judged(**given):
        basis = bases.tried(workspace, fitted.model, Judgements(**given))
        results = replace(fitted.results, layout=fitted.results.layout.model_copy(update={"basis": basis}))
        on_target = Target(ratio=Indication(results).loss_ratio()["ratio"])
        found = colours(replace(results, paper=Paper(items={"1": on_target})))
        return found["judgements"], found["rate_adequacy"]

    settled = {"trend": 0.07, "loading": 0.25, "tail": 1, "lasting_shifts": "none"}
    assert judged() == ("amber", "grey") and judged(**settled) == ("green", "green")
    assert judged(**settled | {"trend": 0.3})[0] == "amber"


def test_without_a_target_the_headline_is_the_loss_ratio(fitted):
    results = replace(fitted.results, paper=Paper())
    money = adequacy.figures(results)["money"]
    assert (
        money["indicated_change"] is None and money["loss_ratio_low"] < money["loss_ratio"] < money["loss_ratio_high"]
    )
    assert adequacy.headline(results)[0].startswith(
        f"At today's rates the loss ratio is expected to be {money['loss_ratio']:.1%}"
    )
    assert "rate change of" not in str(adequacy.indicated_change(results).blocks)


def test_a_try_gives_what_the_review_that_adopts_it_gives(workspace, fitted):
    changed = Judgements(severity_trend="Own damage=0.1", leave_out="2022-01:2022-06", rate_changes="2024-07-01=0.03")
    tried = tries.answer(fitted.results, bases.tried(workspace, fitted.model, changed))[1]
    opened = tasks.refit(workspace, fitted.review, judgements=changed).run(workspace, lambda *_: None)
    adopted = Findings(workspace, reviews.load(workspace, opened))
    assert list(Indication(adopted.results).change().values()) == pytest.approx([tried.value, tried.low, tried.high])
    assert adopted.review.name.endswith("with severity trend, leave out and rate changes set")
    assert Indication(adopted.results).steps()[0] == Indication(fitted.results).steps()[0]
    assert adopted.results.overall["ae"] == pytest.approx(fitted.results.overall["ae"], abs=0.05)


def test_a_few_large_claims_do_not_flag_a_segment_but_many_ordinary_ones_do(fitted):
    layout, rows = fitted.results.layout, ScoredHoldout(fitted.scored).rows
    chosen = rows["band_0"] == rows["band_0"].value_counts().index[6]
    excess = 2 * (rows["price"] * rows["exposure"])[chosen].sum()

    def least_q(claims):
        planted = rows.assign(claims=rows["claims"] + excess / claims * (chosen & (chosen.cumsum() <= claims)))
        return segments.errors(segments.search(planted, layout), 1.0, fitted.results.dispersion, layout.family)[
            "q"
        ].min()

    assert least_q(2) > 0.05 > least_q(100)


def test_a_segments_interval_is_that_of_its_one_policy(fitted):
    scored = replace(fitted, part="frequency").scored.as_tested()
    one = scored.rows(["*"], 1)
    error = Scored(one, scored.layout, variances=scored.variances).totals(errors=True)["price_error"].item()
    assert 1.96 * error == pytest.approx(np.log(one["upper"] / one["price"]).item(), rel=0.05)


def test_what_is_quoted_is_what_was_reviewed_and_meets_the_target(workspace, fitted, proposal, tmp_path):
    scored = proposal.scored.within("all").rows(["renewing", "charged", "current", "proposed", "price", "fitted"])
    assert scored["proposed"] @ scored["renewing"] / (scored["current"] @ scored["renewing"]) == pytest.approx(1.05)
    assert (scored["proposed"] / scored["charged"]).between(0.9 - 1e-9, 1.2 + 1e-9).all()
    assert scored["fitted"].to_numpy() == pytest.approx(fitted.scored.within("all").rows(["price"])["price"].to_numpy())
    assert proposal.model.files["model"] == fitted.model.files["model"]
    assert colours(proposal.results)["changes"] == "amber"

    quotes = cost_book(ROWS, perils=BUSY)[0][FACTORS].assign(current_price=scored["charged"], price="theirs").head(500)
    quotes.loc[:99, "current_price"] = np.nan
    quotes.to_csv(tmp_path / "quotes.csv", index=False)
    ctcore(
        "price", "New rates", tmp_path / "quotes.csv", "--out", tmp_path / "out.csv", "--workspace", workspace.folder
    )
    prices = pd.read_csv(tmp_path / "out.csv")
    assert list(prices) == [
        *FACTORS,
        "current_price",
        "price (given)",
        "price",
        "lower",
        "upper",
        "prior_weight",
        "unseen",
        "unit",
    ]
    assert prices["price"][100:].to_numpy() == pytest.approx(scored["proposed"][100:500].to_numpy(), rel=1e-9)
    above = scored["proposed"][:100] > prices["price"][:100] * (1 + 1e-9)
    assert above.any() and (scored["proposed"] / scored["charged"])[:100][above].to_numpy() == pytest.approx(0.9)

    policy = policies.find(workspace, proposal.review, int(quotes["driver_age"].idxmin()) + 1)
    for model in (fitted.model, proposal.model):
        predictor = plans.load(workspace, model, Quoting)
        steps, (start, values) = predictor.waterfall(policy), predictor.shapley_values(policy)
        assert steps.start + steps.steps["effect"].sum() == pytest.approx(predictor.rates(policy)[0])
        assert start + values.sum(axis=1).item() == pytest.approx(predictor.rates(policy)[0])


def test_a_draft_is_kept_and_undone_step_by_step_and_a_bad_change_loses_nothing(workspace, fitted):
    def kinds_now():
        return [change.kind for change in proposing.draft(workspace, fitted.review.id).changes]

    other = Workspace(workspace.folder, Actor(name="Colleague"))
    proposing.add(workspace, fitted.review, CHANGES[:1])
    proposing.add(other, fitted.review, CHANGES[1:])
    with pytest.raises(InputError, match="within those limits"):
        proposing.add(workspace, fitted.review, [kinds.TargetChange(change=0.5, **WHY)])
    assert [change.author for change in proposing.draft(workspace, fitted.review.id).changes] == [
        "Preparer",
        "Colleague",
        "Colleague",
    ]
    proposing.start_from(workspace, fitted.review, ())
    with pytest.raises(InputError, match="has changed since"):
        proposing.undo(workspace, fitted.review, 2)
    for number, left in ((3, ["scale", "target change", "limits"]), (4, ["scale"]), (5, [])):
        proposing.undo(workspace, fitted.review, number)
        assert kinds_now() == left
    with pytest.raises(InputError):
        proposing.add(Workspace(workspace.folder, Actor(name="Member", roles=["approver"])), fitted.review, CHANGES[:1])


@pytest.mark.slow
def test_a_proposal_is_signed_by_someone_else_then_recomputed_monitored_and_compared(
    workspace, fitted, proposal, tmp_path, no_printing
):
    submit(workspace, proposal.review)
    with pytest.raises(InputError, match="prepared this review"):
        signing.decide(
            Workspace(workspace.folder, Actor(name="Colleague")),
            proposal.review.id,
            "rejected",
            reviews.load(workspace, proposal.review.id).pack_hash,
        )
    signed = approve(Workspace(workspace.folder, Actor(name="Approver")), proposal.review)
    (tmp_path / "bundle.zip").write_bytes(bundles.as_bytes(workspace, signed.id))
    assert bundles.recompute(Workspace(tmp_path / "auditor", Actor(name="Auditor")), tmp_path / "bundle.zip")[1] == []

    # Policies written from July 2025 claim 20% more often.
    later = extract(workspace, tmp_path, 30_000, 2025, 2025)
    monitoring.monitor(workspace, fitted.review, later)
    assert monitoring.finding(workspace, fitted.review, "frequency").advice == "rebase"
    periods = evidence.in_part(
        "severity", assessing.read_evidence(workspace.path(workspace.records(Monitoring)[0], "evidence"))
    )
    assert periods["periods"]["ae"].between(0.9, 1.1).all()

    compared = comparing.compare(workspace, [fitted.review, signed])
    young = compared.tables.relativities.query(f"column == {fitted.model.training.factors.index('driver_age')}").iloc[0]
    # Prices are compared as they ship, so the floor undoes most of the cut.
    assert compared.in_force == 1 and young["model_1"] < 0.97 * young["model_0"]
    assert comparison.overview(compared).blocks[-1].rows and comparison.double_lifts(compared)


@pytest.mark.slow
def test_the_glm_is_adopted_as_it_was_and_changed_from_the_command_line(workspace, fitted, tmp_path):
    adopted = reviews.load(workspace, tasks.reviewing_the_glm(workspace, fitted.review).run(workspace, lambda *_: None))
    prices = assessing.scored_of(workspace, adopted).within("all").rows(["price"])["price"]
    tested = assessing.scored_of(workspace, adopted).as_tested().within("all").rows(["price"])["price"]
    assert tested.to_numpy() == pytest.approx(fitted.scored.within("all").rows(["glm"])["glm"].to_numpy(), rel=1e-9)
    (tmp_path / "changes.csv").write_text("factor,level,multiplier,reason\nmake,Maple,1.1,Repairs\n")
    arguments = (
        "propose",
        adopted.id,
        "--changes",
        tmp_path / "changes.csv",
        "--name",
        "Dearer",
        "--workspace",
        workspace.folder,
    )
    printed = json.load(io.StringIO(ctcore(*arguments, "--json").stdout))
    moved = (
        assessing.scored_of(workspace, reviews.load(workspace, printed["review"]))
        .within("all")
        .rows(["price"])["price"]
    )
    assert (moved / prices).to_numpy() == pytest.approx(
        np.where(cost_book(ROWS, perils=BUSY)[0]["make"] == "Maple", 1.1, 1)
    )
    assert "already a model called Dearer" in ctcore(*arguments).output


@pytest.mark.slow
def test_later_experience_becomes_a_proposal_that_is_tested_on_policies_it_did_not_learn_from(
    workspace, proposal, tmp_path
):
    later = extract(workspace, tmp_path, 30_000, 2025, 2025)
    opened = reviews.load(
        workspace, tasks.UpdateTask(review=proposal.review.id, portfolio=later.id).run(workspace, lambda *_: None)
    )
    changes = proposing.draft(workspace, opened.id).changes
    assert changes[-1] == CHANGES[0] and {change.kind for change in changes[:-1]} == {"experience"}
    # The new make costs far more than the few claims of 2024 could show.
    make = next(change for change in changes if change.factor == "make")
    assert dict(zip(make.levels, make.multipliers, strict=True))[NEW_MAKE] > 1.1 and NEW_MAKE in make.finding
    updated = Findings(
        workspace,
        reviews.load(workspace, proposing.propose(workspace, opened, changes[:-1], "Updated", lambda *_: None)),
    )
    assert updated.results.overall["rows"] == pytest.approx(6000, rel=0.05)
    assert colours(updated.results)["changes"] == "green"
    drafted = proposing.tried(workspace, opened, changes[:-1]).proposal_accuracy
    assert drafted["gini"][0] == pytest.approx(updated.results.overall["gini"], abs=1e-4)


def test_a_book_of_forty_equal_claims_with_a_part_year_is_reviewed(tmp_path):
    rows = pd.DataFrame({"policy": range(1200), "year": np.repeat([2022, 2023, 2024], 400), "area": list("abc") * 400})
    rows["exposure"] = np.where(rows["year"] == 2024, 0.25, 1.0)
    rows["claims"] = (rows.index % np.where(rows["year"] == 2024, 92, 23) == 0).astype(int)
    rows.assign(amount=1204 * rows["claims"], premium=90 * rows["exposure"]).to_csv(tmp_path / "book.csv", index=False)
    options = (
        "--response",
        "cost",
        "--holdout",
        "random",
        *("--trend", 0, "--development", "2024=1", "--event-loading", 0),
        "--target-ratio",
        0.5,
        "--json",
        "--out",
        tmp_path / "pack.xlsx",
    )
    printed = json.loads(ctcore("review", tmp_path / "book.csv", *options).stdout)
    money, cost = printed["money"], 1204 * rows["claims"].sum() / 900
    assert money["burning_cost"] == pytest.approx(cost, rel=0.03) and money["burning_cost_low"] < 0.8 * cost
    assert money["indicated_change"] == pytest.approx(money["burning_cost"] / 90 / 0.5 - 1)
    assert money["premium"] == pytest.approx(400 * 90)


def test_a_holdout_by_time_that_helped_to_settle_the_basis_cannot_confirm_the_model(fitted):
    results = fitted.results
    right = results.tables(OverallTables).overall.assign(ae=1.0, ae_low=0.97, ae_high=1.03)
    results = results.with_tables(OverallTables(right))
    assert OVERALL_AE.judge(results)[0] == "green"
    by_time = results.portfolio.model_copy(update={"mapping": results.portfolio.mapping.with_(holdout="time")})
    circular = replace(results, portfolio=by_time)
    assert OVERALL_AE.judge(circular)[0] == "grey" and BY_PERIL.judge(circular)[0] != "green"
    summary = support.sentences(circular, verdicts(circular))[0]
    assert "cannot confirm the model's level" in summary and "too few" not in summary


def test_a_segments_sums_and_error_from_one_pass_are_those_from_its_own(fitted):
    scored = fitted.scored.within("all", {2: [0]})
    by_band, whole = scored.with_whole(1)
    pd.testing.assert_frame_equal(by_band, scored.by_segment(1, errors=True), check_like=True)
    pd.testing.assert_frame_equal(whole, scored.totals(errors=True), check_dtype=False)


def test_the_prior_has_one_value_and_two_segments_bars_add_up_to_their_prices(workspace, fitted):
    results, factor = fitted.results, fitted.results.layout.in_role("factor")[-1]
    policy = policies.typical(workspace, fitted.model)
    said = policies.explain(workspace, fitted.model, policy, policy).blocks[0]
    assert f"against a prior of {results.words.figure(results.layout.refit_prior)}" in said
    pair = (factor, 0), (factor, 1)
    shares = [policies.contributions(workspace, fitted.review, fitted.scored, segment) for segment in pair]
    chart = side_by_side(results, fitted.scored, pair, pd.concat(shares, axis=1)).blocks[2]
    for (_, band), bars in zip(pair, chart.series, strict=True):
        rows = fitted.scored.within("all", {factor: [band]}).rows(["price", "exposure"])
        price = np.average(rows["price"], weights=rows["exposure"])
        assert (
            sum(bars.values) == pytest.approx(price - results.layout.refit_prior)
            and abs(bars.values[-1]) < 0.15 * price
        )


def test_a_proposals_quote_lies_in_its_own_interval_and_impact_uses_its_premium(workspace, fitted, proposal):
    young = pd.concat([policies.typical(workspace, fitted.model).assign(driver_age=19)] * 2, ignore_index=True)
    predictor = plans.load(workspace, proposal.model, Quoting)
    new, capped = (row for _, row in predictor.quote(young.assign(current_price=[np.nan, 100.0])).iterrows())
    as_fitted = plans.load(workspace, fitted.model).rates(young)[0]
    assert new["lower"] < new["price"] < new["upper"] and new["price"] < 0.75 * as_fitted
    assert capped["lower"] == capped["price"] == capped["upper"] == pytest.approx(120)

    moves = impact.against(proposal, fitted.review.id)[1].set_index(["column", "band"])["change"]
    factor = proposal.results.layout.in_role("factor")[-1]
    new, old = (each.scored.within("all").rows(["*"]) for each in (proposal, fitted))
    sums = [
        (rows[price] * rows["exposure"]).groupby(rows[f"band_{factor}"]).sum()
        for rows, price in ((new, "proposed"), (old, "price"))
    ]
    np.testing.assert_allclose(moves[factor].sort_index(), (sums[0] / sums[0].sum()) / (sums[1] / sums[1].sum()) - 1)
