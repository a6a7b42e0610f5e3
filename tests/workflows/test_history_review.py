"""History in a review: from the files to the paper, a proposal, the export, quotes and monitoring."""

import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from engines import from_csv, in_duckdb, in_libreoffice, in_onnx, in_sqlite
from helpers import approve, ctcore, submit
from history_engine import HistoryEngine

from ctcore import InputError
from ctcore.demo.synthetic_history import risk_book
from ctcore.indication.judgements import Judgements
from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.mapping import Mapping
from ctcore.pricing.changes import validated
from ctcore.recipes import Recipe
from ctcore.review.topics.history.tables import HistoryTables
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.workflows import tasks
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.documents import bundles
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, plans
from ctcore.workflows.pricing import go_live, policies, proposing, quoting, tariffs, updating
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

LAST_DAY = pd.Timestamp("2023-12-31")


def quiet(*_):
    pass


def reviewed(workspace, portfolio, **recipe):
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(**{"interactions": "none"} | recipe))
    return Findings(workspace, reviews.load(workspace, task.run(workspace, quiet)))


def imported(workspace, folder, name, book):
    book[["risk", "year", "area", "exposure", "claims"]].to_csv(folder / f"{name}.csv", index=False)
    mapping = Mapping(policy="risk", time="year", factors=["area"], claims="claims", exposure="exposure")
    return portfolios.import_files(workspace, folder / f"{name}.csv", None, mapping)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    """Policies whose frequencies differ widely, reviewed without history and with it."""
    folder, book = tmp_path_factory.mktemp("panel"), risk_book(2500, 5)
    book["claims"] = np.random.default_rng(0).poisson(book["true_rate"] ** 2 * 6)
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    portfolio = imported(workspace, folder, "panel", book[book["year"] < 2024])
    return book, reviewed(workspace, portfolio), reviewed(workspace, portfolio, history="risk")


def test_a_refit_is_tested_on_the_history_that_its_tested_fit_sees(panel):
    for refitted, recipe in zip(panel[1:], ({}, {"history": "risk"}), strict=True):
        portfolio = assessing.subjects(refitted.workspace, refitted.review)[2]
        theirs = reviewed(refitted.workspace, portfolio, ship="tested", **recipe).results.evidence
        for name in ("overall", "one_way", "history_summary", "history_by_move"):
            # The range of the multipliers is that of the model that ships.
            ours, tested = (
                each[name].drop(columns=["lowest", "highest", "doubled"] * (name == "history_summary"))
                for each in (refitted.results.evidence, theirs)
            )
            pd.testing.assert_frame_equal(ours, tested)
        assert refitted.results.evidence["importance"]["permutation"].equals(theirs["importance"]["permutation"])


@pytest.fixture(scope="module")
def schemes(tmp_path_factory):
    """Schemes of dated policies, whose claims are booked late and then grow. One scheme is a single person's."""
    folder, random, count = tmp_path_factory.mktemp("schemes"), np.random.default_rng(1), 2400
    scheme = np.append(random.integers(40, size=count - 1), 40)
    book = pd.DataFrame({"policy": [f"P{n}" for n in range(count)], "area": random.choice(["N", "S"], count)})
    book = book.assign(scheme=np.where(scheme < 40, [f"Scheme {n}" for n in scheme], "Ann Sole"), number=scheme)
    book = book.assign(day=random.integers(28, size=count), month=random.choice([1, 4, 7, 10], count))
    book = book.merge(pd.DataFrame({"year": [2020, 2021, 2022]}), how="cross")
    for name, years in (("start_date", 0), ("end_date", 1)):
        book[name] = pd.to_datetime(book[["year", "month", "day"]] + [years, 0, 1])
    rate = random.gamma(4, 0.1, 41)[book["number"]] * np.where(book["area"] == "N", 1.3, 0.8)
    claims = book.loc[book.index.repeat(random.poisson(rate))].reset_index(drop=True)
    lost = claims["start_date"] + pd.to_timedelta(random.integers(364, size=len(claims)), "D")
    first = pd.DataFrame({"claim_id": [f"C{n}" for n in claims.index], "policy": claims["policy"], "loss_date": lost})
    first["incurred"] = (random.gamma(3, 300, len(claims)) * random.lognormal(0, 0.4, 41)[claims["number"]]).round(2)
    first["booked_date"] = lost + pd.to_timedelta(random.exponential(60, len(claims)).round(), "D")
    grown = first.assign(booked_date=first["booked_date"] + pd.Timedelta(days=200), incurred=first["incurred"] / 4)
    movements = pd.concat([first, grown]).query("booked_date <= @LAST_DAY")
    book = book[["policy", "scheme", "area", "start_date", "end_date"]].assign(premium=700.0)
    book.to_parquet(folder / "policies.parquet")
    movements.to_parquet(folder / "claims.parquet")
    mapping = Mapping(
        factors=["area"],
        policy="policy",
        claim_id="claim_id",
        claim_rows="movements",
        report_date="booked_date",
        amounts_are="incurred",
        premium="premium",
        premium_is="written",
    )
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    portfolio = portfolios.import_files(workspace, folder / "policies.parquet", folder / "claims.parquet", mapping)
    return book, movements, reviewed(workspace, portfolio, response="cost", history="scheme")


@pytest.fixture(scope="module")
def shipped(schemes):
    """A proposal of tables only, with a fixed expense and limits, and its export."""
    findings, reason = schemes[2], {"reason": "A test"}
    build_up = {"commission": 0.1, "fixed_expense": 40}
    changes = [
        {"kind": "tables only"},
        {"kind": "build-up", "build_up": build_up},
        {"kind": "limits", "cap": 0.5, "floor": -0.5},
    ]
    changes = validated([change | reason for change in changes])
    workspace = findings.workspace
    proposal = Findings(
        workspace, reviews.load(workspace, proposing.propose(workspace, findings.review, changes, "P", quiet))
    )
    return proposal, workspace.document(tariffs.export(workspace, proposal.model))


def text_of(sections):
    return " ".join(str(block) for section in sections for block in section.blocks)


def test_a_review_says_what_history_would_add_and_using_it_adds_just_that(panel):
    _, plain, with_history = panel
    tried, used = (findings.results.tables(HistoryTables).summary for findings in (plain, with_history))
    assert not tried["in_price"] and used["in_price"] and tried["gain_low"] > 0
    assert tried["deviance"] == pytest.approx(with_history.results.overall["deviance"], rel=1e-5)
    assert used["deviance_without"] == pytest.approx(plain.results.overall["deviance"], rel=1e-5)
    assert "would be more accurate" in text_of([plain.edition().sections["paper: history"]])
    learning = with_history.scored.within("learning").totals().iloc[0]
    assert learning["price"] == pytest.approx(learning["claims"])
    assert "R0" not in text_of(with_history.edition().sections.values())
    assert policies.unprinted_risks(plain.workspace, plain.review, plain.results)["name"].str.match(r"R\d{5}").all()


def test_a_win_over_a_rival_with_no_history_says_so_and_is_not_taken_for_a_leak(panel):
    verdicts = {verdict.id: verdict for verdict in panel[2].verdicts}
    assert verdicts["against_glm"].status == verdicts["leakage"].status == "green"
    assert "the GLM does not. On its factors alone it is not shown to win" in verdicts["against_glm"].finding
    assert not any("earlier claims" in verdict.finding for verdict in panel[1].verdicts)


def test_a_later_extract_sees_the_reviewed_rows_once(panel, tmp_path):
    book, _, findings = panel
    workspace, latest = findings.workspace, book["year"] == 2024
    claimed = book[~latest].groupby("risk")["claims"].sum().reindex(book["risk"][latest], fill_value=0)
    assert findings.model.recipe.history and claimed.max() > 5
    for name, rows in (("only new", book[latest]), ("overlapping", book[book["year"] >= 2022])):
        later = imported(workspace, tmp_path, name, rows)
        context = aligning.risk_context(workspace, findings.model, later)
        seen = context.past.periods_known
        place = int(claimed.to_numpy().argmax())
        risk = context.rows["risk"][context.rows["start"] == 2024][place]
        assert seen(risk, 2024)["history_claims"].sum() == claimed.max()
    monitoring.monitor(workspace, findings.review, later)
    assert monitoring.finding(workspace, findings.review).advice == "keep"

    quotes = book.loc[latest, ["risk", "area"]]
    quotes.to_csv(tmp_path / "quotes.csv", index=False)
    prices = []
    for more in ([], ["--history-from", "overlapping"]):
        command = ["price", findings.model.id, tmp_path / "quotes.csv", "--out", tmp_path / "prices.csv", *more]
        assert ctcore(*command, "--workspace", workspace.folder).exit_code == 0
        prices.append(pd.read_csv(tmp_path / "prices.csv"))
    np.testing.assert_allclose(prices[0][context.rule.inputs], context.inputs[context.rows["start"] == 2024], atol=1e-6)
    assert (prices[1]["history_credibility"] > prices[0]["history_credibility"]).all()
    quotes[["area"]].to_csv(tmp_path / "quotes.csv", index=False)
    refused = ctcore(*command[:5], "--workspace", workspace.folder)
    assert refused.exit_code == 2 and "needs risk, or else history_claims" in refused.output


def test_a_column_that_names_no_risk_is_refused_before_training(panel):
    workspace, portfolio = panel[1].workspace, panel[1].model.portfolio
    for recipe, message in (
        ({"history": "fleet"}, "no column 'fleet'"),
        ({"history": "claims"}, "cannot name a risk"),
        ({"history": "risk", "architecture": "glm"}, "cannot have each risk's history"),
        ({"history": "risk", "in_context": True}, "one or the other"),
    ):
        with pytest.raises(InputError, match=message):
            tasks.ReviewTask(portfolio=portfolio, recipe=Recipe(**recipe)).checked_title(workspace)


def test_a_schemes_price_rests_only_on_what_was_booked_before_its_cover_began(schemes):
    book, movements, findings = schemes
    workspace, (_, model, portfolio) = findings.workspace, assessing.subjects(findings.workspace, findings.review)
    context = aligning.risk_context(workspace, model, portfolio)
    assert [stage.measure for stage in context.rule.stages] == ["claims", "cost"]
    first = movements.groupby("claim_id").first().merge(book, on="policy")
    first = first[(first["start_date"] <= first["loss_date"]) & (first["loss_date"] < first["end_date"])]
    late = 0
    for place, row in book[book["start_date"] > "2021-02"].head(40).iterrows():
        ended = first[(first["scheme"] == row["scheme"]) & (first["end_date"] <= row["start_date"])]
        known = context.past.periods_known(context.rows["risk"][place], context.rows["start"][place])
        moved = context.rows.movements[context.rows.movements["row"].isin(known["row"])]
        in_time = moved[(moved["claims"] > 0) & (moved["booked"] <= context.rows["start"][place])]
        assert len(in_time) == (ended["booked_date"] < row["start_date"]).sum()
        assert known["history_claims"].sum() == pytest.approx(in_time["claims"].sum())
        late += len(ended) - len(in_time)
    assert late
    # A scheme's few dozen claims cannot fix its cost more closely than their number allows.
    estimate = context.rule.estimate(context.inputs)
    claims = context.rule.stages[0].kappa + context.inputs["history_claims"]
    assert (estimate.variance / estimate.multiplier**2 > 0.9 / claims).all()
    # What was known is set against only what should have been.
    past = context.inputs[context.rows["start"] < 2022].sum()
    assert past["history_cost"] / past["history_expected_cost"] == pytest.approx(1, abs=0.12)
    assert "Its history multiplies the price" in text_of(
        [policies.history_behind(workspace, findings.review, place + 1)]
    )


def test_documents_name_schemes_but_not_one_that_is_a_person_and_it_all_recomputes(schemes, tmp_path):
    findings = schemes[2]
    printed = text_of(findings.edition().sections.values())
    assert "Scheme 7" in text_of([findings.section("history")]) and "Ann Sole" not in printed
    whole, counts, amounts = (
        assessing.scored_of(findings.workspace, findings.review, part).rows(["row", "history"]).set_index("row")
        for part in ("", "frequency", "severity")
    )
    np.testing.assert_allclose((counts * amounts).dropna(), whole.loc[amounts.index.sort_values()])
    bundles.export(findings.workspace, findings.review.id, tmp_path / "bundle.zip")
    assert not bundles.recompute(Workspace(tmp_path / "new", Actor(name="Auditor")), tmp_path / "bundle.zip")[1]


def test_tables_alone_keep_history_and_every_engine_gives_their_prices(shipped):
    proposal, content = shipped
    scores = proposal.scored.rows(["price", "fitted", "history"])
    assert scores["history"].std() > 0.2
    np.testing.assert_allclose(scores["price"], scores["fitted"], rtol=1e-3)
    archive = zipfile.ZipFile(io.BytesIO(content))
    text = {name: archive.read(name).decode() for name in archive.namelist() if not name.endswith(("xlsx", "onnx"))}
    quotes = pd.DataFrame(json.loads(text["test_quotes.json"]))
    tables = {name.removeprefix("tables/"): text[name] for name in text if name.endswith(".csv")}
    np.testing.assert_allclose(from_csv(tables, quotes), quotes["expected_premium"], rtol=1e-6)
    quotes.loc[0, "history_claims"], quotes.loc[1, "history_expected_cost"] = -1, np.nan
    quotes.loc[:1, "expected_premium"] = np.nan
    statements = text["tables.sql"], text["price.sql"]
    for prices in (
        in_duckdb(*statements, quotes),
        in_sqlite(*statements, quotes),
        in_onnx(archive.read("tariff.onnx"), quotes),
    ):
        np.testing.assert_allclose(prices, quotes["expected_premium"], rtol=1e-6)
    assert "x that multiplier +" in text["README.txt"] and "Scheme" not in "".join(text.values())


def proposed(findings, *changes, name="Changed"):
    workspace, changes = findings.workspace, validated([change | {"reason": "A test"} for change in changes])
    review = reviews.load(workspace, proposing.propose(workspace, findings.review, changes, name, quiet))
    return Findings(workspace, review)


def priced_from_the_export(findings, content, quotes, past, start):
    """Check that an engine with only the export and the risks' `past` gives ctcore's prices for some renewals."""
    workspace, model = findings.workspace, findings.model
    archive = zipfile.ZipFile(io.BytesIO(content or workspace.document(tariffs.export(workspace, model))))
    quotes.to_csv(path := workspace.folder.parent / "renewals.csv", index=False)
    signed = plans.load(workspace, model).quote(quoting.read_quotes(workspace, model, path).policies)
    inputs = HistoryEngine(archive, *past).inputs(pd.Timestamp(start))
    prices = in_onnx(archive.read("tariff.onnx"), quotes.join(inputs, on=model.recipe.history))
    assert signed["history_multiplier"].std() > 0.1
    np.testing.assert_allclose(prices, signed["price"], rtol=1e-5)
    return archive


def by_year(book):
    start = pd.to_datetime(book["year"].astype(str))
    return book.assign(start=start, stop=start + pd.DateOffset(years=1)).reset_index(drop=True)


def test_an_engine_works_out_the_price_of_frequency_from_the_export_and_a_risks_past(panel):
    book, _, findings = panel
    periods, quotes = by_year(book[book["year"] < 2024]), book.loc[book["year"] == 2024, ["risk", "area"]]
    past = periods, pd.DataFrame({"period": periods.index, "count": periods["claims"]}), LAST_DAY
    priced_from_the_export(findings, None, quotes, past, "2024-01-01")


def test_it_does_so_where_a_short_tariff_has_left_out_the_network_that_history_is_set_against(tmp_path, no_gbm):
    random, book = np.random.default_rng(0), risk_book(2000, 4)
    book["use"] = book["risk"].str[-1].map(lambda digit: "Work" if digit < "5" else "Home")
    is_dear = (book["use"] == "Work") == book["area"].isin(["North", "South"])
    book["claims"] = random.poisson(book["true_rate"] * np.where(is_dear, 6, 2))
    periods = by_year(book[book["year"] < 2023])
    periods[["risk", "year", "area", "use", "exposure", "claims"]].to_csv(tmp_path / "book.csv", index=False)
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    mapping = Mapping(policy="risk", time="year", factors=["area", "use"], claims="claims", exposure="exposure")
    portfolio = portfolios.import_files(workspace, tmp_path / "book.csv", None, mapping)
    proposal = proposed(
        reviewed(workspace, portfolio, history="risk", interactions="network", members=1, ship="tested"),
        {"kind": "scale", "factor": "area", "levels": ["West"], "multiplier": 0.9},
        {"kind": "tables only", "rows": "shortest"},
        {"kind": "target change", "change": 0.12},
    )
    past = periods, pd.DataFrame({"period": periods.index, "count": periods["claims"]}), "2022-12-31"
    quotes = book.loc[book["year"] == 2023, ["risk", "area", "use"]]
    names = priced_from_the_export(proposal, None, quotes, past, "2023-01-01").namelist()
    assert "tables/index.csv" in names and "history/expected_claims/tables/index.csv" not in names


def test_it_does_so_for_a_premium_from_claims_as_they_were_booked(schemes, shipped):
    book, movements, _ = schemes
    periods = book.assign(risk=book["scheme"], start=book["start_date"], stop=book["end_date"])
    portfolio = assessing.subjects(shipped[0].workspace, shipped[0].review)[2]
    periods["exposure"] = shipped[0].workspace.dataset(portfolio).column(EXPOSURE).to_numpy()
    claims = movements.merge(periods.reset_index(names="period"), on="policy").query("start <= loss_date < stop")
    claims = claims.rename(columns={"claim_id": "claim", "loss_date": "lost", "booked_date": "booked"})
    claims = claims.assign(amount=claims["incurred"], count=~claims.sort_values("booked")["claim"].duplicated())
    for start in ("2022-07-15", "2024-02-01"):
        quotes = book.drop_duplicates("scheme")[["scheme", "area"]].assign(start_date=start, current_price=np.nan)
        priced_from_the_export(*shipped, quotes, (periods, claims, LAST_DAY), start)


def test_it_does_so_for_the_cost_of_perils_with_no_dates_a_cover_and_a_year_left_out(tmp_path, no_gbm):
    random, book = np.random.default_rng(0), risk_book(60, 5, size=150)
    book["glass"] = np.where(book["risk"].str[-1] < "7", "Yes", "No")
    periods = by_year(book.assign(policy=book.index))
    claims = periods.loc[periods.index.repeat(periods["claims"])].reset_index(names="period")
    is_glass = (claims["glass"] == "Yes") & (random.random(len(claims)) < 0.4)
    size = np.where(is_glass, 200, 1000) * random.lognormal(0, 0.4, 60)[claims["risk"].str[1:].astype(int)]
    amount = size * 1.05 ** (claims["year"] - 2020) * random.lognormal(0, np.where(claims["area"] == "West", 1.5, 0.5))
    claims = claims.assign(claim=claims.index, kind=np.where(is_glass, "Glass", "Damage"), count=1, amount=amount)
    periods[["policy", "risk", "year", "area", "glass", "exposure"]].to_parquet(tmp_path / "policies.parquet")
    claims[["policy", "kind", "amount"]].to_parquet(tmp_path / "claims.parquet")
    mapping = Mapping(
        policy="policy",
        time="year",
        factors=["area", "glass"],
        exposure="exposure",
        peril_column="kind",
        not_covered=["Glass=glass:No"],
        exposure_unit="years",
    )
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    portfolio = portfolios.import_files(workspace, tmp_path / "policies.parquet", tmp_path / "claims.parquet", mapping)
    judgements = Judgements(cap=5000, leave_out="2021")
    findings = reviewed(workspace, portfolio, response="cost", history="risk", judgements=judgements, ship="tested")
    quotes = book.drop_duplicates("risk")[["risk", "area", "glass"]]
    archive = priced_from_the_export(findings, None, quotes, (periods, claims, "2024-12-31"), "2025-01-01")
    needed = ["expected_claims/price.sql", "expected_cost/price.sql", "development.csv", "left_out.csv"]
    assert {f"history/{name}" for name in needed} <= set(archive.namelist())
    assert set(pd.read_csv(archive.open("history/large_losses/index.csv"))["factor"]) == {"area", "glass"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_the_calculator_gives_them_too(shipped, tmp_path):
    (tmp_path / "calculator.xlsx").write_bytes(zipfile.ZipFile(io.BytesIO(shipped[1])).read("calculator.xlsx"))
    assert in_libreoffice(tmp_path / "calculator.xlsx")["Test quotes"]["A3"].value.startswith("200 of 200")


def test_go_live_names_a_missing_step_or_a_wrong_kappa_and_the_export_is_not_adopted(panel, tmp_path):
    findings = panel[2]
    workspace, model = findings.workspace, findings.model
    tariffs.export(workspace, model, tmp_path / "tariff.zip")
    archive = zipfile.ZipFile(tmp_path / "tariff.zip")
    quotes = pd.DataFrame(json.loads(archive.read("test_quotes.json")))
    figures = pd.read_csv(archive.open("history/rule.csv")).iloc[0]
    actual, expected = (quotes[figures[side]].fillna(0) for side in ("actual", "expected"))

    def multiplier(kappa):
        return (kappa + figures["balance"] * actual) / (kappa + expected)

    new = quotes.pop("expected_frequency") / multiplier(figures["kappa"])
    for engine, causes in (
        (new * multiplier(figures["kappa"]), []),
        (new, ["The engine leaves out each risk's history."]),
        (
            new * multiplier(5),
            [f"History's kappa for claims is 5 in the engine, and {figures['kappa']:.5g} in the model."],
        ),
    ):
        quotes.assign(price=engine).to_csv(tmp_path / "engine.csv", index=False)
        check = go_live.check_prices(workspace, model, tmp_path / "engine.csv")
        assert [fault["finding"] for fault in check.figures["faults"]] == causes
    scale = pd.read_csv(archive.open("history/no_claims_scale.csv")).pivot(
        index="years", columns="claims", values="multiplier"
    )
    assert scale[0].is_monotonic_decreasing and scale.loc[1, 0] < 1 < scale.loc[1, 1] < scale.loc[1, 2]
    for name in ("tariff.zip", archive.extract("calculator.xlsx", tmp_path), archive.extract("tariff.onnx", tmp_path)):
        refused = ctcore("adopt", tmp_path / name, "--portfolio", "panel", "--workspace", workspace.folder)
        assert refused.exit_code == 2 and "own history" in refused.output


@pytest.fixture(scope="module")
def raised(panel):
    """The panel's model as tables alone, 12% higher."""
    return proposed(panel[2], {"kind": "tables only", "rows": "shortest"}, {"kind": "target change", "change": 0.12})


def test_the_documents_say_what_history_does_to_a_customer_and_claim_no_current_price(raised):
    sections, scale = raised.edition().sections, raised.results.tables(HistoryTables).history_scale["multiplier"]
    assert f"moves the price by {scale[0] - 1:+.0%}, and one with a claim by {scale[1] - 1:+.0%}" in text_of(
        [sections["paper: history"]]
    )
    plan = plans.load(raised.workspace, raised.model)
    form = raised.section("rates").blocks[0]
    assert "own history then multiplies it" in form and f"a scale of {plan.premium_rule.scale:.4f}" in form
    assert not any("pays now" in f"{section.blocks} {section.caption}" for section in sections.values())
    by_move = raised.results.tables(HistoryTables).history_by_move
    assert by_move["with_history"].sum() == pytest.approx(by_move["claims"].sum())


def test_history_is_no_part_of_the_accuracy_that_a_short_tariff_keeps(panel):
    findings = panel[2]
    lengths = proposing.lengths(findings.workspace, findings.review, ()).set_index("rows")["kept"]
    assert lengths[0] == pytest.approx(0, abs=0.02)


def test_go_live_does_not_blame_the_tables_for_an_engines_own_inputs(panel, raised, tmp_path):
    book, workspace, path = panel[0], raised.workspace, tmp_path / "engine.csv"
    quotes = book.loc[book["year"] == 2024, ["risk", "area"]].head(400)
    quotes.to_csv(path, index=False)
    read = quoting.read_quotes(workspace, raised.model, path).policies
    read["history_expected_claims"] *= 1.12
    quotes.assign(price=plans.load(workspace, raised.model).rates(read)).to_csv(path, index=False)
    assert [fault.kind for fault in go_live.check_prices(workspace, raised.model, path).faults] == ["history inputs"]


def test_an_update_is_measured_from_the_signed_rates_where_the_data_has_none(panel, raised, tmp_path, no_printing):
    workspace = raised.workspace
    submit(workspace, raised.review)
    signed = approve(Workspace(workspace.folder, Actor(name="Approver")), raised.review)
    later = imported(workspace, tmp_path, "latest", panel[0].query("year == 2024"))
    opened = reviews.load(workspace, updating.draft(workspace, signed, later, quiet))
    changes = proposing.draft(workspace, opened.id).changes
    update = Findings(workspace, reviews.load(workspace, proposing.propose(workspace, opened, changes, "U", quiet)))
    policies = aligning.alignment(workspace, raised.model, later).read(workspace.dataset(later), [])
    was, now = (plans.load(workspace, each.model).rates(policies).sum() for each in (raised, update))
    for tables in (proposing.tried(workspace, opened, changes), update.results.tables(ProposalTables)):
        assert tables.overall_change == pytest.approx(now / was - 1) and tables.measured_from == "the signed model"
    assert "Against the signed model" in next(verdict.finding for verdict in update.verdicts if verdict.id == "impact")
    bundles.export(workspace, update.review.id, tmp_path / "bundle.zip")
    assert not bundles.recompute(Workspace(tmp_path / "new", Actor(name="Auditor")), tmp_path / "bundle.zip")[1]
