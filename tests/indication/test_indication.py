"""The model of time, against known truths. Every book is synthetic."""

import itertools
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import built
from pydantic import ValidationError
from scipy import stats
from timed_books import END, PREMIUM, TRUE_RATIO, book, imported, settled, undated

from ctcore import BurningCost, InputError
from ctcore.errors import AmbiguityError
from ctcore.indication.development.chain_ladder import chain_ladder, triangles
from ctcore.indication.judgements import Judgements
from ctcore.indication.restating import restated, whole_claims
from ctcore.indication.time_model import TimeModel
from ctcore.indication.trend.sampling import SpikeSlabTerm, sample
from ctcore.portfolio.columns import EXPOSURE, RENEWING
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.periods import days
from ctcore.portfolio.sources.reading import read_files
from ctcore.recipes import Recipe
from ctcore.responses.frequency import ClaimCounts
from ctcore.review.topics.adequacy import judgements as said
from ctcore.workflows.data import portfolios
from ctcore.workflows.modelling import plans, training
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace


def holds(basis, truth=TRUE_RATIO, widest=0.3):
    ratio = basis.outlook.loss_ratio
    return ratio.low < truth < ratio.high and np.log(ratio.high / ratio.low) < widest


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    portfolio = imported(tmp_path_factory.mktemp("plain"), *book())
    found = settled(portfolio, with_back_test=True)
    return portfolio, found.basis, TimeModel(found.history)


def test_the_sampler_agrees_with_the_posterior_worked_out_in_full():
    random = np.random.default_rng(0)
    design = random.normal(size=(12, 4)) + random.normal(size=(12, 1))
    y, chance, spike, slab, centre = design @ [0.6, 0, 0.25, 0] + random.normal(0, 0.5, 12), 0.3, 0.02, 0.7, 0.2
    weights, means, states = [], [], np.array(list(itertools.product([False, True], repeat=4)))
    for wide in states:
        prior, variance = wide * centre, np.diag(np.where(wide, slab, spike) ** 2)
        scatter = design @ variance @ design.T + 0.25 * np.eye(12)
        weights.append(
            stats.multivariate_normal(design @ prior, scatter).pdf(y) * np.where(wide, chance, 1 - chance).prod()
        )
        means.append(prior + variance @ design.T @ np.linalg.solve(scatter, y - design @ prior))
    data = design.T @ design / 0.25, design.T @ y / 0.25
    found = sample({"all": SpikeSlabTerm(design, spike, slab, chance, centre)}, lambda _: data, np.ones(4), 1500, [0])
    assert found.wide["all"].mean(0) == pytest.approx(np.average(states, 0, weights), abs=0.04)
    assert found.effects["all"].mean(0) == pytest.approx(np.average(means, 0, weights), abs=0.02)
    assert found.r_hat < 1.02


def test_a_plain_book_gives_its_truth_and_its_restated_claims_come_to_the_same_level(plain):
    portfolio, basis, _ = plain
    frame, money, own = portfolio.frame, portfolio.summary.money, basis.outlook.perils[0]
    assert holds(basis, widest=0.25) and not own.findings
    assert own.severity_trend.low < 0.05 < own.severity_trend.high and own.tail.value == pytest.approx(1, abs=0.02)
    claims = restated(whole_claims(portfolio.claims, money, basis.perils, frame), basis, money)
    each = claims["projected"].sum() / frame[EXPOSURE].sum()
    assert each == pytest.approx(basis.outlook.cost.value / frame[RENEWING].sum(), rel=0.003)
    (tested,) = basis.outlook.back_test
    assert tested.forecast.low < tested.now.value < tested.forecast.high and not basis.outlook.back_test_has_leakage


@pytest.mark.parametrize("layout", ["year ends", "quarter ends", "migrated", "opened at nil", "reviewed at year ends"])
def test_the_dates_at_which_claims_are_valued_do_not_move_the_answer(layout, plain, tmp_path):
    policies, claims = book()
    booked, later = claims["booked_date"], claims["claim_id"].duplicated()
    claims["booked_date"] = {
        "year ends": booked + pd.offsets.YearEnd(0),
        "quarter ends": booked + pd.offsets.QuarterEnd(0),
        "migrated": booked.clip(lower="2023-06-01"),
        "reviewed at year ends": booked.mask(later, booked + pd.offsets.YearEnd(0)),
    }.get(layout, booked)
    if layout == "opened at nil":
        claims = claims.assign(movement=claims["movement"] * later / 0.4)
    basis = settled(imported(tmp_path, policies, claims)).basis
    assert holds(basis)
    assert basis.outlook.loss_ratio.value == pytest.approx(plain[1].outlook.loss_ratio.value, rel=0.04)


def test_movements_dated_at_the_end_of_a_running_year_are_known_only_to_the_valuation_date(tmp_path):
    policies, claims = book(years=(-4, -0.5), until=-0.5)
    dated = claims.assign(booked_date=claims["booked_date"] + pd.offsets.YearEnd(0))
    portfolio = imported(tmp_path, policies, dated, valuation_date="2024-07-01")
    assert portfolio.summary.money.as_at == date(2024, 7, 1) and holds(settled(portfolio).basis, TRUE_RATIO / 1.05**0.5)
    policies, claims = book()
    dated = claims.assign(booked_date=claims["booked_date"] + pd.offsets.YearEnd(0))
    assert imported(tmp_path, policies, dated, valuation_date="2024-07-01").summary.money.as_at == date(2024, 12, 31)


def test_a_long_tail_is_found_and_without_dates_the_range_widens(plain, tmp_path):
    policies, claims = book(settling=2.5)
    basis = settled(imported(tmp_path, policies, claims)).basis
    assert holds(basis, widest=0.4) and basis.outlook.perils[0].tail.low > 1
    blind = settled(imported(tmp_path, policies, undated(claims))).basis
    assert holds(blind, widest=1.2) and blind.outlook.reach > 2 * plain[1].outlook.reach
    assert said.open_causes(blind.outlook)[0] == "development" and blind.sources["development"] == "assumed"
    tail = settled(imported(tmp_path, policies, claims), tail=1.3).basis.outlook
    assert tail.perils[0].tail.value == pytest.approx(1.3) and tail.reach < basis.outlook.reach
    assert tail.cost.value / basis.outlook.cost.value == pytest.approx(
        1.3 / basis.outlook.perils[0].tail.value, rel=0.02
    )


def test_a_lockdown_is_named_and_kept_out_of_todays_level(tmp_path):
    portfolio = imported(tmp_path, *book(frequency=lambda t: np.where((t > -2.5) & (t < -1.5), 0.6, 1)))
    basis = settled(portfolio).basis
    down, up = basis.outlook.perils[0].findings
    assert holds(basis) and (down.change, up.change) == pytest.approx((-0.4, 0.67), abs=0.15)
    assert abs(days(down.first) - days("2022-07-01")) < 70 and "Frequency shifted by -" in said.described(down)
    without = settled(portfolio, leave_out="2022-07:2023-06").basis
    assert holds(without) and not without.outlook.perils[0].findings


def test_a_storm_comes_back_as_a_loading_that_a_person_can_set(plain, tmp_path):
    policies, claims = book()
    hit = policies[policies["start_date"].between("2023-03-01", "2024-02-01")].head(700)
    storm = hit[["policy_id"]].assign(claim_id=hit.index + 10**6, loss_date=pd.Timestamp("2024-02-10"), movement=1500.0)
    portfolio = imported(tmp_path, policies, pd.concat([claims, storm.assign(booked_date=storm["loss_date"])]))
    own = settled(portfolio).basis.outlook.perils[0]
    assert [(found.kind, found.first) for found in own.findings] == [("event", date(2024, 2, 1))]
    assert 0.01 < own.event_loading.low < own.event_loading.high < 0.2
    loaded = settled(portfolio, event_loading=0.1).basis.outlook.cost.value
    assert loaded == pytest.approx(1.1 * plain[1].outlook.cost.value, rel=0.03)


def test_each_peril_keeps_a_trend_that_is_plainly_its_own(tmp_path):
    policies, glass = book()
    theft = book(frequency=lambda t: 0.7 * 1.2**t, size=lambda t: 1.15**t)[1]
    claims = pd.concat([glass.assign(peril="Glass"), theft.assign(peril="Theft", claim_id=theft["claim_id"] + 10**6)])
    portfolio = imported(tmp_path, policies, claims)
    found = settled(portfolio)
    trends = {
        peril.name: (own.frequency_trend.value, own.severity_trend.value)
        for peril, own in zip(found.basis.perils, found.basis.outlook.perils, strict=True)
    }
    assert trends["Glass"] == pytest.approx((0, 0.05), abs=0.025) and trends["Theft"] == pytest.approx(
        (0.2, 0.15), abs=0.045
    )
    model = TimeModel(found.history)
    glass, theft = model.project(found.basis, Judgements(severity_trend="theft=0.02")).outlook.perils
    assert glass == found.basis.outlook.perils[0] and theft.severity_trend.value == pytest.approx(0.02)
    with pytest.raises(InputError, match="no peril 'Fire'"):
        model.project(found.basis, Judgements(tail="Fire=1.1"))


def test_a_new_deductible_counts_in_full_before_it_has_worked_through(tmp_path):
    policies, claims = book(20_000)
    newer = claims["policy_id"].isin(policies.loc[policies["start_date"] >= "2024-04-01", "policy_id"])
    basis = settled(
        imported(tmp_path, policies, claims.assign(movement=claims["movement"] * np.where(newer, 0.7, 1)))
    ).basis
    assert holds(basis, 0.7 * TRUE_RATIO, widest=0.4)


def test_a_judgement_fixes_its_part_and_a_try_is_what_a_new_review_would_give(plain):
    portfolio, basis, model = plain
    low, high = (model.project(basis, Judgements(trend=trend)) for trend in (0.05, 0.15))
    assert holds(low, widest=0.1) and not said.open_causes(low.outlook) and "trend" in said.still_open(basis)
    # The average known loss is 1.8 years old, and the rate period's is a year ahead.
    assert high.outlook.cost.value / low.outlook.cost.value == pytest.approx((1.15 / 1.05) ** 2.8, rel=0.01)
    assert not said.conflicts(low) and "set at +15.0% a year" in said.conflicts(high)[0]
    later = model.project(basis, Judgements(trend=0.05, rates_from="2026-01-01", term_months=6))
    assert later.outlook.cost.value / low.outlook.cost.value == pytest.approx(1.05**0.75, rel=0.003)
    assert "has passed" in said.rate_period(later, date(2027, 1, 1)) and "passed" not in said.rate_period(
        later, date(2026, 12, 31)
    )
    given = {"development": "2023=1.02,2024=1.3", "leave_out": "2021", "rate_changes": "2024-06-01=0.1"}
    assert model.project(basis, Judgements(**given)).outlook == settled(portfolio, **given).basis.outlook


def test_one_undated_year_with_development_and_trend_set_costs_what_it_cost_and_says_what_is_assumed():
    random = np.random.default_rng(0)
    counts = random.poisson(0.2, 5000)
    rows = pd.DataFrame({"claims": counts, "amount": random.gamma(2 * counts, 500), "exposure": 1.0, "year": 2023})
    rows["area"] = random.choice(["a", "b"], len(rows))

    def basis(**judgements):
        model = BurningCost(cap=1e6, interactions="none", **judgements)
        return model.fit(rows, categorical_cols=["area"], time_col="year").basis_

    given, free = basis(development={2023: 1}, trend=0.0), basis()
    assert given.outlook.cost.value == pytest.approx(rows["amount"].sum(), rel=0.004)
    assert said.by_peril(given).rows == [["All claims", "+0.0%, as set", "In the factors set by year", "0.0%, assumed"]]
    assert given.outlook.reach_of("scatter") > given.outlook.reach / 2
    assert said.still_open(free).startswith("The data cannot show development or trend")
    assert all(cell.endswith("assumed") for cell in said.by_peril(free).rows[0][1:])


def test_a_late_rate_change_is_found_or_can_be_given(tmp_path):
    policies, claims = book()
    policies["premium"] /= np.where(policies["start_date"] >= "2024-12-04", 1, 1.12)
    portfolio, truth = imported(tmp_path, policies, claims), PREMIUM * (policies["start_date"] > "2024-01-01").sum()
    assert settled(portfolio).basis.outlook.premium.value == pytest.approx(truth, rel=0.005)
    given = settled(portfolio, rate_changes="2024-12-04=0.12").basis
    assert given.outlook.premium.value == pytest.approx(truth, rel=0.002) and not said.conflicts(given)
    assert "may be missing" in said.conflicts(settled(portfolio, rate_changes="2024-12-04=0.05").basis)[0]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"leave_out": "March"}, "not a period"),
        ({"leave_out": "2023:2022"}, "ends before it starts"),
        ({"leave_out": "2010"}, "would change nothing"),
        ({"leave_out": "2021:2024"}, "no claims to learn from"),
        ({"trend": 0.05, "severity_trend": 0.04}, "only one of"),
        ({"severity_trend": "5"}, "less than or equal"),
        ({"rate_changes": "0.05"}, "each year or date once"),
        ({"development": "2030=1.2"}, "2021 to 2024"),
    ],
)
def test_a_bad_judgement_names_its_cause(given, cause, plain):
    with pytest.raises((InputError, ValidationError), match=cause):
        plain[2].project(plain[1], Judgements(**given))


def test_the_chain_ladder_matches_a_triangle_worked_by_hand():
    totals = {2022: [100, 150, 165], 2023: [110, 176], 2024: [120]}
    movements = pd.DataFrame(
        [
            (year, pd.Timestamp(year, 3, 1), pd.Timestamp(year + age, 12, 31), moved)
            for year, row in totals.items()
            for age, moved in enumerate(np.diff(row, prepend=0))
        ],
        columns=["claim", "lost", "booked", "amount"],
    )
    cells = triangles(movements, pd.Series(0, list(totals)), days(END))
    links, projected = chain_ladder(cells.pivot(index="origin", columns="age", values="incurred"))
    assert links == pytest.approx([326 / 210, 1.1])
    assert list(projected["reserve"]) == pytest.approx([0, 17.6, 120 * (326 / 210 * 1.1 - 1)])


def test_the_large_loss_loading_follows_a_segment_only_as_far_as_it_is_credible():
    random, rows = np.random.default_rng(0), 30_000
    frame = pd.DataFrame({"age": random.integers(18, 78, rows), "area": random.choice(list("abcdef"), rows)})
    frame = frame.assign(exposure=1.0, claims=(random.random(rows) < 0.5).astype(int))

    def fitted(chance):
        large = random.random(rows) < chance
        amount = frame["claims"] * random.gamma(3, 1 / 3, rows) * np.where(large, 30_000, 1000)
        model = BurningCost(interactions="none")
        model.fit(frame.assign(amount=amount), "claims", "amount", "exposure", ["area"], ["age"])
        assert model.predict(frame).sum() == pytest.approx(amount.sum(), rel=1e-3)
        return model

    young = frame["age"] < 24
    model = fitted(np.where(young, 0.05, 0.002))
    found = model.explain(frame[young])
    assert found["individual"].mean() == pytest.approx(0.5 * (0.95 * 1000 + 0.05 * 30_000), rel=0.2)
    assert found["loading"].mean() > 1.5 > 1.1 > model.explain(frame[~young])["loading"].median()
    assert fitted(0.007).explain(frame)["loading"].std() < 0.01


def test_missing_claims_are_asked_about_and_then_not_learned_from(tmp_path):
    policies, claims = book()
    with pytest.raises(AmbiguityError, match="no claims until 31 Dec 2021"):
        imported(tmp_path, policies, kept := claims[claims["loss_date"] >= "2022"])
    portfolio = imported(tmp_path, policies, kept, claim_gaps="leave-out")
    assert holds(settled(portfolio).basis)
    counts, exposure = ClaimCounts().totals(portfolio.frame)
    assert counts.sum() / exposure.sum() == pytest.approx(0.68, abs=0.02)

    flood = book(frequency=lambda t: 0.5 * (t > -1))[1]
    both = pd.concat([claims.assign(peril="Fire"), flood.assign(peril="Flood", claim_id=flood["claim_id"] + 10**6)])
    with pytest.raises(AmbiguityError, match="no claims for Flood until 31 Dec 2023"):
        imported(tmp_path, policies, both)
    assert holds(settled(imported(tmp_path, policies, both, claim_gaps="leave-out")).basis, 1.5 * TRUE_RATIO, 0.35)
    frost = book(frequency=lambda t: 1.0 * (t % 1 < 0.2))[1]
    both = pd.concat([claims.assign(peril="Fire"), frost.assign(peril="Frost", claim_id=frost["claim_id"] + 10**6)])
    assert not imported(tmp_path, policies, both).summary.money.gaps


def test_a_model_of_frequency_learns_nothing_from_cover_whose_claims_are_missing(tmp_path, no_gbm):
    policies, claims = book()
    portfolio = imported(tmp_path, policies, claims[claims["loss_date"] >= "2022-07"], claim_gaps="leave-out")
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    stored = portfolios.store(workspace, portfolio, {}, "Gaps")
    model = training.train(workspace, stored, Recipe(interactions="none"), None, lambda *_: None)
    counts, exposure = ClaimCounts().totals(portfolio.frame)
    assert exposure.sum() < 0.9 * portfolio.frame[EXPOSURE].sum()
    assert plans.load(workspace, model).rates(portfolio.frame) @ exposure == pytest.approx(counts.sum(), rel=1e-3)


def test_premium_tax_and_payments_are_asked_about(tmp_path):
    policies, claims = book(1000)
    taxed = policies.assign(premium=1.12 * policies["premium"], ipt=0.12 * policies["premium"])
    with pytest.raises(AmbiguityError, match="include the tax"):
        imported(tmp_path, taxed, claims)
    summary = imported(tmp_path, taxed, claims, premium_tax="included").summary
    steps = summary.reconciliation
    assert steps.used.premium == pytest.approx(imported(tmp_path, policies, claims).summary.reconciliation.used.premium)
    assert steps.raw.premium == pytest.approx(steps.used.premium + sum(step.premium for step in steps.excluded))
    assert not steps.faults and "ipt" not in summary.mapping.factors
    assert not imported(tmp_path, policies.assign(road_tax=policies.index % 5 * 90), claims).summary.mapping.tax

    paid = claims.rename(columns={"movement": "paid"})
    with pytest.raises(AmbiguityError, match="still outstanding"):
        imported(tmp_path, policies, paid)
    tails = [
        settled(imported(tmp_path, policies, undated(claims), amounts_are=kind)).basis.outlook.cost.value
        for kind in ("incurred", "paid")
    ]
    assert tails[1] > 1.05 * tails[0]


@pytest.mark.parametrize("shape", ["shrinking on 1 January", "six months", "adjusted", "cut at the valuation"])
def test_a_year_is_the_latest_years_business(shape, tmp_path):
    policies, claims = book(4000, years=(-0.5, 0) if shape == "six months" else (-4, 0))
    truth, latest = 8000 if shape == "six months" else (policies["start_date"] > "2024-01-01").sum(), {}
    if shape == "shrinking on 1 January":
        policies = policies[(policies["start_date"] < "2024") | (policies.index % 2 == 0)]
        start = policies["start_date"].dt.to_period("Y").dt.start_time
        policies, truth = (
            policies.assign(start_date=start, end_date=start + pd.DateOffset(years=1)),
            (start >= "2024").sum(),
        )
        claims = claims.merge(policies[["policy_id", "start_date", "end_date"]]).query(
            "start_date <= loss_date < end_date"
        )
        claims = claims.drop(columns=["start_date", "end_date"])
    if shape == "adjusted":
        on = policies["start_date"] + pd.Timedelta(days=200)
        split = on < END
        before = policies[split].assign(end_date=on, premium=policies["premium"] * 200 / 365)
        policies = pd.concat(
            [policies[~split], before, policies[split].assign(start_date=on, premium=policies["premium"] * 165 / 365)]
        )
    if shape == "cut at the valuation":
        policies, latest = policies.assign(end_date=policies["end_date"].clip(upper=END)), {"premium_is": "annual"}
    frame = imported(tmp_path, policies, claims, **latest).frame
    assert frame[RENEWING].sum() == pytest.approx(truth, rel=0.05 if shape[0] in "c" or "six" in shape else 0.003)


def test_a_change_in_reserving_is_named_and_widens_the_range(plain, tmp_path):
    policies, claims = book(until=9, settling=1.2)
    reviewed, opened = END - pd.Timedelta(days=180), claims.groupby("claim_id")["booked_date"].transform("min")
    # From that day, every claim is reserved in full.
    claims["booked_date"] = claims["booked_date"].clip(upper=opened.clip(lower=reviewed))
    basis = settled(imported(tmp_path, policies, claims[claims["booked_date"] < END])).basis
    assert holds(basis, widest=1.2) and "Has reserving or handling changed?" in said.conflicts(basis)[0]
    assert not said.conflicts(plain[1])


def test_a_set_development_that_the_triangle_contradicts_is_named(plain):
    _, basis, model = plain
    (conflict,) = (
        c for c in said.conflicts(model.project(basis, Judgements(development={2023: 1.0}))) if "factor" in c
    )
    assert "losses of 2024 a development factor of 1.2" in conflict


def test_movements_dated_at_the_start_of_their_quarter_are_known_at_its_end(tmp_path):
    policies, claims = book(3000)
    quarter = claims["booked_date"].dt.to_period("Q").dt
    first, last = (
        imported(tmp_path, policies, claims.assign(booked_date=dates.dt.normalize())).claims["booked"]
        for dates in (quarter.start_time, quarter.end_time)
    )
    assert first.equals(last)


def test_adjustments_on_every_policy_leave_the_term_and_the_years_premium_alone(tmp_path):
    policies, claims = book(3000)
    cut = policies["start_date"] + pd.to_timedelta(np.random.default_rng(0).integers(100, 265, len(policies)), "D")
    split = pd.concat([policies.assign(end_date=cut), policies.assign(start_date=cut)])
    split["premium"] *= (split["end_date"] - split["start_date"]).dt.days / 365
    assert imported(tmp_path, split[split["start_date"] < END], claims).summary.money.term == 1


@pytest.mark.parametrize("by_year_of_writing", [True, False])
def test_half_a_year_of_rows_with_only_their_year_gives_a_whole_years_business(tmp_path, by_year_of_writing):
    random = np.random.default_rng(0)
    sold = random.uniform(2021, 2024.5, 7000)
    rows = pd.DataFrame({"year": sold // 1, "exposure": (2024.5 - sold).clip(max=1)})
    if not by_year_of_writing:
        earned = {y: np.minimum(sold + 1, min(y + 1, 2024.5)) - np.maximum(sold, y) for y in (2022, 2023, 2024)}
        rows = pd.concat(pd.DataFrame({"year": y, "exposure": own[own > 0]}) for y, own in earned.items())
    rows = rows.assign(year=rows["year"].astype(int), claims=random.poisson(0.2 * rows["exposure"]))
    rows.assign(amount=rows["claims"] * random.gamma(2, 500, len(rows))).to_csv(tmp_path / "book.csv", index=False)
    frame = built(tmp_path / "book.csv", time="year", amount="amount", valuation_date="2024-06-30").frame
    assert frame[RENEWING].sum() == pytest.approx(2000, rel=0.08)


def test_perils_whose_development_is_all_assumed_get_much_the_same_tail_and_one_year_shows_no_rate_level(tmp_path):
    random, perils = np.random.default_rng(0), ["fire", "flood", "theft", "glass", "storm", "liability"]
    rows = pd.DataFrame({"exposure": 1.0, "year": 2023, "premium": 900.0, "area": random.choice(["a", "b"], 4000)})
    for peril in perils:
        counts = random.poisson(0.1, len(rows))
        rows[f"{peril}_claims"], rows[f"{peril}_amount"] = counts, random.gamma(2 * counts, 500)
    rows.to_csv(file := tmp_path / "book.csv", index=False)
    roles = {"time": "year", "premium": "premium", "premium_is": "annual", "factors": ["area"], "currency": "GBP"}
    mapping = Mapping(perils=[f"{peril}={peril}_claims:{peril}_amount" for peril in perils], **roles)
    basis = settled(import_tables(read_files(file, None, mapping), mapping)).basis
    tails = [peril.tail.value for peril in basis.outlook.perils]
    assert len(tails) == len(perils) and np.ptp(tails) < 0.03
    assert basis.sources["on_level"] == "assumed"
