"""A risk's own history as the context for its price, in the estimators."""

import numpy as np
import pandas as pd
import pytest

from ctcore import BurningCost, CredibilityTransformer, ICLCredibilityTransformer, InputError, load_model
from ctcore.analysis.statistics import buhlmann_straub
from ctcore.demo.synthetic_history import risk_book
from ctcore.families import POISSON, TWEEDIE
from ctcore.history import periods
from ctcore.history.classical import by_risk
from ctcore.history.context import RiskRows
from ctcore.history.reporting import AGES, reporting_pattern
from ctcore.history.rule import HistoryRule, HistoryStage

BY_RISK = {"history_col": "risk", "time_col": "year", "progress": lambda *_: None}


def split(book):
    return book[book["year"] < book["year"].max()], book[book["year"] == book["year"].max()]


def frequency(learn, **options):
    return CredibilityTransformer(interactions="none").fit(learn, "claims", "exposure", ["area"], **BY_RISK | options)


@pytest.fixture(scope="module")
def panel():
    learn, test = split(risk_book(4000, 5))
    return frequency(learn), learn, test


def test_history_finds_the_true_kappa_and_leaves_the_factors_and_the_total_alone(panel):
    model, learn, test = panel
    (stage,) = model.history_.stages
    assert stage.kappa == pytest.approx(0.6**-2, rel=0.25) and stage.decay == 1
    plain, explained = frequency(learn, history_col=None, time_col=None), model.explain(test)
    np.testing.assert_array_equal(explained["without_history"], plain.predict(test))
    assert model.predict(learn) @ learn["exposure"] == pytest.approx(learn["claims"].sum(), rel=1e-6)
    with_history, without = (
        POISSON.deviance(test["claims"].to_numpy(), test["exposure"].to_numpy(), m.predict(test)).mean()
        for m in (model, plain)
    )
    assert with_history < 0.99 * without
    for new in (test.assign(risk="Never seen"), test.assign(risk=None), learn[learn["year"] == 2020]):
        np.testing.assert_array_equal(model.predict(new), plain.predict(new))


def test_every_view_gives_the_same_price_and_it_survives_a_file(panel, tmp_path):
    model, learn, test = panel
    prices, explained, steps = model.predict(test), model.explain(test), model.waterfall(test)
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    given = test[["area"]].join(explained[model.history_.inputs])
    for other in (
        explained["individual"],
        steps.drop(columns="price").prod(axis=1),
        model.member_predictions(test).mean(1),
        loaded.predict(test),
        model.predict(given),
        model.predict(test.drop(columns="year")),
        model.predict(test.assign(risk=test["risk"].str.lower())),
    ):
        np.testing.assert_allclose(other, prices)
    pd.testing.assert_frame_equal(loaded.risks_, model.risks_)
    risks = model.risks_
    blend = risks["credibility"] * risks["own_experience"] + (1 - risks["credibility"]) * risks["prior"]
    np.testing.assert_allclose(blend, risks["premium"])
    known = test["risk"].isin(learn["risk"])
    np.testing.assert_allclose(risks.loc[test["risk"][known], "premium"], prices[known])
    assert risks.groupby("exposure")["credibility"].mean().is_monotonic_increasing
    segments = model.segments(test, "area")
    assert segments["price"] @ segments["exposure"] == pytest.approx(prices @ test["exposure"])


def test_later_experience_counts_for_later_rows_only(panel):
    model, learn, test = panel
    longer, next_year = pd.concat([learn, test.assign(claims=3)]), test.assign(year=test["year"] + 1)
    np.testing.assert_allclose(model.predict(test, longer), model.predict(test))
    assert (model.predict(next_year, longer) > model.predict(next_year)).all()


@pytest.mark.parametrize("seed", range(4))
def test_no_row_sees_its_own_period_an_overlapping_one_or_a_claim_booked_later(seed):
    random, count = np.random.default_rng(seed), 150
    start = 2020 + random.integers(16, size=count) / 4  # so that many begin together, and many overlap
    table = pd.DataFrame({"row": range(count), "risk": random.integers(5, size=count).astype("uint64"), "start": start})
    table = table.assign(stop=start + random.integers(1, 5, count) / 4, exposure=1.0, expected_claims=0.5)
    table = table.assign(reported_claims=random.poisson(2, count).astype(float), share_claims=1.0)
    claims = table.loc[table.index.repeat(table["reported_claims"].astype(int))]
    claims = claims.assign(lost=random.uniform(claims["start"], claims["stop"]), claims=1.0)
    claims["booked"] = claims["lost"] + random.exponential(0.5, len(claims))
    is_dated = seed % 2
    stage = HistoryStage(measure="claims", kappa=1, decay=0.7, reported=[min(age, 1) for age in AGES] * is_dated)
    rows = RiskRows(table, ["claims"], claims[["row", "lost", "booked", "claims"]] if is_dated else None, 2040)
    inputs = rows.past([stage]).inputs(HistoryRule(risk="", stages=[stage]), rows["risk"], rows["start"])
    for row, (actual, expected) in zip(table.itertuples(), inputs.to_numpy(), strict=True):
        earlier, seen = (
            t[(t["risk"] == row.risk) & (t["stop"] <= row.start) & (row.risk > 0)] for t in (table, claims)
        )
        seen = seen[seen["booked"] <= row.start] if is_dated else seen
        whole = 0.5 * (0.7 ** (row.start - earlier["start"])).sum()
        assert actual == pytest.approx((0.7 ** (row.start - seen["start"])).sum())
        is_immature = is_dated and (earlier["stop"] > row.start - 0.9).any()
        assert 0 < expected < whole if is_immature else expected == pytest.approx(whole, rel=1e-2)
    assert inputs["history_claims"].max() > 5


def test_the_reporting_pattern_allows_for_claims_that_are_still_to_come():
    random = np.random.default_rng(0)
    lost = random.uniform(2020, 2024, 40_000)
    booked = lost + random.exponential(0.5, len(lost))
    seen = booked < 2024
    pattern = reporting_pattern(lost[seen], booked[seen], np.ones(seen.sum()), 2024)
    np.testing.assert_allclose(pattern, 1 - np.exp(-2 * np.array(AGES)), atol=0.012)


def test_dated_cover_ends_in_time_for_its_renewal_and_no_sooner():
    starts = pd.Series(pd.to_datetime(["2023-02-01", "2024-02-01", "2023-03-01", "2023-01-10", "2023-01-10"]))
    ends = pd.Series(pd.to_datetime(["2023-03-01", "2025-02-01", "2024-03-01", "2023-02-16", "2023-01-11"]))
    stop = periods.from_time(starts, np.array([0.083, 1, 25, 0.1014, 1e-6]))[1]
    np.testing.assert_array_equal(stop, periods.in_years(ends))


def test_a_book_of_like_risks_loses_nothing_and_a_rising_book_is_not_carried_forward():
    learn, test = split(risk_book(3000, 4, "alike"))
    model = frequency(learn)
    assert not model.history_.stages and (model.explain(test)["history_multiplier"] == 1).all()
    learn, test = split(risk_book(100, 5, size=400))
    explained = frequency(learn.assign(claims=learn["claims"] * (learn["year"] - 2019))).explain(test)
    expected = explained["without_history"] * test["exposure"]
    assert np.average(explained["history_multiplier"], weights=expected) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("kind", "size"), [("gamma", 1), ("lognormal", 40), ("drifting", 40)])
def test_intervals_cover_each_risks_true_rate(kind, size):
    learn, test = split(risk_book(1500 if size > 1 else 5000, 6, kind, size))
    model = frequency(learn)
    explained = model.explain(test)
    assert 0.92 < test["true_rate"].between(explained["lower"], explained["upper"]).mean() < 0.98
    assert (model.history_.stages[0].decay < 1) == (kind == "drifting")


@pytest.mark.parametrize("counts", ["claims", None])
def test_cost_takes_history_from_counts_and_from_amounts(counts, tmp_path):
    learn, test = split(risk_book(500, 4, "heavy-tailed", 150))
    settled = dict.fromkeys(range(2020, 2023), 1.0)
    model = BurningCost(trend=0.0, development=settled, interactions="none")
    model.fit(learn, counts, "amount", "exposure", ["area"], **BY_RISK)
    assert [stage.measure for stage in model.history_.stages] == ["claims", "cost"][not counts :]
    explained, own = model.explain(test), model.explain(learn)
    assert own["individual"] @ learn["exposure"] == pytest.approx(own["without_history"] @ learn["exposure"])
    assert test["true_cost"].between(explained["lower"], explained["upper"]).mean() > 0.92
    # A few very large claims pass for drift, so the stated variance errs on the high side.
    estimate = model.history_.estimate(explained)
    errors = test["true_cost"] / explained["without_history"] - estimate.multiplier
    assert 0.5 < (errors**2).mean() / estimate.variance.mean() < 1.2
    with_history, without = (
        TWEEDIE.deviance(test["amount"].to_numpy(), test["exposure"].to_numpy(), explained[name].to_numpy()).mean()
        for name in ("individual", "without_history")
    )
    assert with_history < 0.7 * without
    if counts:
        np.testing.assert_allclose(
            explained[["frequency", "severity", "loading"]].prod(axis=1), explained["individual"]
        )
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load_model(tmp_path / "model").predict(test), explained["individual"])


def test_hachemeisters_states_get_buhlmann_and_straubs_premiums():
    # Hachemeister (1975): mean claims and their numbers, in five states for twelve quarters. The premiums are
    # Bühlmann and Straub's on these data, as the actuar package of Dutang, Goulet and Pigeon gives them.
    means = np.array(
        [
            [1738, 1642, 1794, 2051, 2079, 2234, 2032, 2035, 2115, 2262, 2267, 2517],
            [1364, 1408, 1597, 1444, 1342, 1675, 1470, 1448, 1464, 1831, 1612, 1471],
            [1759, 1685, 1479, 1763, 1674, 2103, 1502, 1622, 1828, 2155, 2233, 2059],
            [1223, 1146, 1010, 1257, 1426, 1532, 1953, 1123, 1343, 1243, 1762, 1306],
            [1456, 1499, 1609, 1741, 1482, 1572, 1606, 1735, 1607, 1573, 1613, 1690],
        ]
    ).ravel()
    counts = np.array(
        [
            [7861, 9251, 8706, 8575, 7917, 8263, 9456, 8003, 7365, 7832, 7849, 9077],
            [1622, 1742, 1523, 1515, 1622, 1602, 1964, 1515, 1527, 1748, 1654, 1861],
            [1147, 1357, 1329, 1204, 998, 1077, 1277, 1218, 896, 1003, 1108, 1121],
            [407, 396, 348, 341, 315, 328, 352, 331, 287, 384, 321, 342],
            [2902, 3172, 3046, 3068, 2693, 2910, 3275, 2697, 2663, 3017, 3242, 3425],
        ]
    ).ravel()
    state, quarter = np.indices((5, 12)).reshape(2, -1)
    weight, total, squares = (np.bincount(state, counts * means**power) for power in (0, 1, 2))
    z = buhlmann_straub(np.full(5, 12), weight, total, squares)
    collective = np.average(total / weight, weights=z)
    table = pd.DataFrame({"row": range(60), "risk": (state + 1).astype("uint64"), "start": quarter * 1.0})
    table = table.assign(stop=quarter + 1.0, exposure=counts, expected_cost=collective * counts, share_cost=1.0)
    rows = RiskRows(table.assign(reported_cost=means * counts), ["cost"])
    # Their kappa, in money. The states' trends differ, so a kappa and decay that are chosen to foretell would not be.
    rule = HistoryRule(
        risk="state", stages=[HistoryStage(measure="cost", kappa=collective * weight[0] * (1 / z[0] - 1))]
    )
    risks = by_risk(rule, rows, rows.past(rule.stages), *np.full((2, 60), collective)).sort_index()
    assert risks["premium"].round().tolist() == [2055, 1524, 1793, 1443, 1603]
    assert risks["credibility"].round(3).tolist() == [0.985, 0.928, 0.898, 0.728, 0.959]
    np.testing.assert_allclose(risks["own_experience"], total / weight)


def test_in_context_learning_takes_history_from_its_pool(tmp_path):
    learn, test = split(risk_book(200, 4, size=40))
    base = frequency(learn, history_col=None, time_col=None)
    model = ICLCredibilityTransformer(base, context_k=4).fit_icl(learn, **BY_RISK)
    explained = model.explain(test)
    np.testing.assert_allclose(explained["history_multiplier"], frequency(learn).explain(test)["history_multiplier"])
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load_model(tmp_path / "model").predict(test), explained["individual"], rtol=1e-6)
    next_year, pool = test.assign(year=test["year"] + 1), pd.concat([learn, test])
    assert (model.explain(next_year, pool)["history_credibility"] > explained["history_credibility"]).all()


def test_mistakes_are_explained(panel):
    model, learn, test = panel
    for options, message in (
        ({"time_col": None}, "needs time_col"),
        ({"history_col": None}, "needs history_col"),
        ({"history_col": "fleet"}, "no column 'fleet'"),
        ({"history_col": "claims"}, "must name a risk"),
        ({"time_col": "area"}, "not a number"),
    ):
        with pytest.raises(InputError, match=message):
            frequency(learn, **options)
    for frame, message in (
        (test.drop(columns="risk"), "no column 'risk'"),
        (test.assign(history_claims=1), "no column 'history_expected_claims'"),
        (test.assign(history_claims=-1, history_expected_claims=1), "negative"),
        (test.assign(history_claims=1, history_expected_claims=np.nan), "missing beside"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(frame)
