"""Burning cost on data frames, and the basis behind it. Every book is synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import built
from sklearn.base import clone

from ctcore import BurningCost, CredibilityTransformer, InputError, load_model
from ctcore.demo import extracts
from ctcore.demo.synthetic_cost import INFLATION, PERILS, RATE_RISE, cost_book
from ctcore.families import GAMMA, TWEEDIE
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.indication.large_losses import capping
from ctcore.indication.restating import restated, whole_claims
from ctcore.models.cost.fitting import CostSpecification
from ctcore.models.cost.inputs import as_portfolio
from ctcore.models.fit import ManualOptions
from ctcore.portfolio.columns import RENEWING

SIZES = {"small": 0.6, "medium": 1.0, "large": 1.8}


def simple_book(rows=12_000, seed=0, sizes=SIZES, frequency=0.3):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.choice(list(sizes), rows),
            "noise": random.choice(list("abcdefgh"), rows),
            "age": random.integers(18, 80, rows),
            "year": random.integers(2021, 2025, rows),
            "exposure": random.uniform(0.3, 1, rows),
        }
    )
    frame["true_frequency"] = frequency * np.exp(-0.015 * (frame["age"] - 49))
    frame["true_severity"] = 1000 * frame["size"].map(sizes)
    frame["claims"] = random.poisson(frame["true_frequency"] * frame["exposure"])
    frame["amount"] = random.gamma(2 * frame["claims"], frame["true_severity"] / 2)
    return frame


def fit(frame, time_col=None, prior_col=None, **settings):
    model = BurningCost(interactions="none", **settings)
    return model.fit(frame, "claims", "amount", "exposure", ["size", "noise"], ["age"], prior_col, time_col=time_col)


def test_modelled_cost_is_incurred_cost_whatever_the_large_losses_nil_claims_and_recoveries(tmp_path):
    frame = simple_book()
    hit = frame.index[frame["claims"] == 1]
    frame.loc[hit[:200], "amount"], frame.loc[hit[200:400], "amount"] = 0, -500
    frame.loc[hit[400], "amount"] = 0.2 * frame["amount"].sum()
    frame.loc[frame["claims"].idxmin(), "amount"] = 777  # money with no claim
    model = fit(frame)
    found = model.explain(frame)
    assert model.predict(frame) @ frame["exposure"] == pytest.approx(frame["amount"].sum(), abs=0.005)
    assert found["frequency"] @ frame["exposure"] == pytest.approx(frame["claims"].sum())
    capped = frame["amount"].clip(0, model.basis_.cap * frame["claims"]).sum()
    assert model.basis_.perils[0].loading == pytest.approx(frame["amount"].sum() / capped)
    assert found[["frequency", "severity", "loading"]].prod(axis=1).to_numpy() == pytest.approx(model.predict(frame))
    assert (found.filter(like="attention_").sum(axis=1) + found["prior_weight"]).to_numpy() == pytest.approx(1)
    # The level now hangs on one claim, and the interval says so.
    assert (
        min(model.basis_.doubt.below, model.basis_.doubt.above) > 0.15
        and (found["lower"] < 0.85 * found["individual"]).all()
    )
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").explain(frame), found)


def test_severity_agrees_with_a_gamma_glm_where_there_is_signal_and_is_flat_where_there_is_none():
    frame = simple_book()
    hit = frame[frame["claims"] > 0]
    design = pd.get_dummies(hit["size"], dtype=float)
    gamma = sm.families.Gamma(sm.families.links.Log())
    reference = sm.GLM(hit["amount"] / hit["claims"], design, gamma, var_weights=hit["claims"]).fit()
    found = fit(frame, cap=1e9).explain(hit)
    assert found["severity"].groupby(hit["size"]).mean().to_numpy() == pytest.approx(np.exp(reference.params), rel=0.02)
    assert (
        (found["severity_lower"] < hit["true_severity"]).mean()
        > 0.9
        < (hit["true_severity"] < found["severity_upper"]).mean()
    )

    flat = [fit(simple_book(4000, seed, dict.fromkeys(SIZES, 1.0))).explain(hit) for seed in range(5)]
    assert sum(table["severity"].std() < 1e-6 and (table["severity_prior_weight"] == 1).all() for table in flat) >= 4
    assert all(table["frequency"].std() > 0.02 for table in flat)


def test_deviances_match_statsmodels():
    random = np.random.default_rng(0)
    weight, rate, mean = random.uniform(0.5, 3, 50), random.gamma(2, 100, 50), random.uniform(100, 300, 50)
    for ours, theirs, y in (
        (GAMMA, sm.families.Gamma(), rate),
        (TWEEDIE, sm.families.Tweedie(var_power=1.5), rate * (rate > 150)),
    ):
        assert ours.deviance(y * weight, weight, mean).sum() / 100 == pytest.approx(theirs.deviance(y, mean, weight))


def test_perils_add_up_thin_ones_are_pooled_and_no_cover_means_no_cost():
    frame, random = simple_book(), np.random.default_rng(1)
    frame["thefts"] = random.poisson(0.1 * frame["exposure"] * (frame["noise"] != "a"))
    frame["stolen"] = 3000.0 * frame["thefts"]
    for name, count in (("fire", 9), ("flood", 4)):
        frame[name] = (frame.index < count).astype(int)
        frame[f"{name} cost"] = 5000.0 * frame[name]
    claims = {"Damage": "claims", "Theft": "thefts", "Fire": "fire", "Flood": "flood"}
    amounts = {"Damage": "amount", "Theft": "stolen", "Fire": "fire cost", "Flood": "flood cost"}
    model = BurningCost(interactions="none").fit(
        frame, claims, amounts, "exposure", ["size", "noise"], ["age"], not_covered={"Theft": ("noise", ["a"])}
    )
    assert model.perils_ == ["Damage", "Theft", "Fire and Flood"]
    costs = {name: model.explain(frame, name)["individual"] for name in model.perils_}
    assert sum(costs.values()).to_numpy() == pytest.approx(model.predict(frame))
    assert costs["Theft"] @ frame["exposure"] == pytest.approx(frame["stolen"].sum())
    assert (costs["Theft"][frame["noise"] == "a"] == 0).all()
    assert costs["Theft"][frame["noise"] != "a"].mean() == pytest.approx(300, rel=0.1)
    assert costs["Fire and Flood"].to_numpy() == pytest.approx(65_000 / frame["exposure"].sum())
    assert model.explain(frame.head(1).assign(noise=" A"), "Theft")["individual"].item() == 0


def test_a_good_premium_as_the_prior_helps_a_thin_book():
    frame, fresh = simple_book(600, frequency=0.1), simple_book(5000, seed=1, frequency=0.1)
    frame, fresh = (
        rows.assign(premium=1.5 * rows["true_frequency"] * rows["true_severity"]) for rows in (frame, fresh)
    )
    errors = [
        np.log(fit(frame, prior_col=prior).predict(fresh) / fresh["premium"]).std() for prior in (None, "premium")
    ]
    assert errors[1] < errors[0] / 2


def test_past_inflation_does_not_leak_into_relativities_nor_a_change_of_mix_into_the_trend():
    frame = simple_book(30_000, sizes=dict.fromkeys(SIZES, 1.0))
    frame["size"] = np.where((frame["year"] >= 2024) & (frame["size"] == "large"), "large", "small")
    frame["noise"] = np.where(frame["year"] - 2020 > 5 * np.random.default_rng(2).random(len(frame)), "a", "b")
    frame["amount"] *= 1.15 ** (frame["year"] - 2021) * np.where(frame["noise"] == "a", 1.5, 1)
    quotes = pd.DataFrame({"size": ["small", "large"], "noise": "b", "age": 49})
    model, blind = fit(frame, "year"), fit(frame)
    # Years alone cannot tell inflation from amounts that will fall back, but they hold the truth.
    trend, found = model.basis_.outlook.perils[0].severity_trend, model.explain(quotes)
    assert 0.08 < trend.value < 0.15 < trend.high and (found["upper"] > found["frequency"] * 1000 * 1.15**4.5).all()
    told = fit(frame, "year", development={2024: 1}).basis_.outlook.perils[0].severity_trend
    # Four years leave it a fifth of the way back to its prior of 4%.
    assert max(trend.value, 0.12) < told.value < 0.15 < told.high
    assert np.divide(*blind.explain(quotes)["severity"][::-1]) > 1.1
    assert np.divide(*model.explain(quotes)["severity"]) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("short_of", ["claims", "amounts", "nothing"])
def test_an_immature_last_year_does_not_flatter_the_answer(short_of):
    frame = simple_book(20_000)
    truth, last = (frame["true_frequency"] * frame["true_severity"]).mean(), frame["year"] == 2024
    if short_of == "claims":
        frame.loc[last & (frame.index % 5 < 2), ["claims", "amount"]] = 0
    if short_of == "amounts":
        frame.loc[last, "amount"] *= 0.6
    model = fit(frame, "year")
    cost = model.basis_.outlook.cost
    assert model.basis_.sources["development"] == "assumed" and cost.low < truth * frame["exposure"].sum() < cost.high
    assert model.predict(frame).mean() == pytest.approx(truth, rel=0.2)


def test_a_fall_in_amounts_may_be_immaturity_and_the_range_says_so():
    frame = simple_book().query("year >= 2023")
    frame.loc[frame["year"] == 2024, "amount"] *= 0.8
    model, mature = fit(frame, "year"), frame[frame["year"] == 2023]
    cost = model.basis_.outlook.cost
    assert (
        cost.low < 0.8 * mature["amount"].sum() / mature["exposure"].sum() * frame["exposure"].sum() < cost.high / 1.25
    )


def test_a_thin_peril_in_one_year_is_no_trend():
    frame = simple_book(6000)
    frame["floods"] = ((frame["year"] == 2022) & (frame.index % 20 == 0)).astype(int)
    frame["flooded"] = 30_000.0 * frame["floods"]
    model = BurningCost(interactions="none").fit(
        frame, {"A": "claims", "B": "floods"}, {"A": "amount", "B": "flooded"}, "exposure", ["size"], time_col="year"
    )
    ordinary = model.basis_.outlook.perils[model.perils_.index("A")]
    assert ordinary.severity_trend.value == pytest.approx(
        fit(frame, "year").basis_.outlook.perils[0].severity_trend.value, abs=0.015
    )


def test_a_persons_judgements_are_applied_exactly():
    frame = simple_book(3000)
    model = fit(frame, "year", cap=1e9, development={2023: 1.1, 2024: 1.5}, trend=0.05, rates_from="2026-01-01")
    factors = frame["year"].map({2023: 1.1, 2024: 1.5}).fillna(1) * 1.05 ** (2026.5 - frame["year"])
    plan = CostSpecification(["size"], [], ManualOptions())
    rows, movements, money = as_portfolio(frame, "claims", "amount", "exposure", "year", {}, plan)
    claims = restated(whole_claims(movements, money, model.basis_.perils, rows), model.basis_, money)
    assert claims["trended"].sum() == pytest.approx(frame["amount"] @ factors, rel=1e-3)
    # What is left is the weight of each year, which follows how much of it is known.
    assert model.predict(frame) @ frame["exposure"] == pytest.approx(frame["amount"] @ factors, rel=0.025)
    assert model.basis_.sources["development"] == model.basis_.sources["trend"] == "set"


@pytest.mark.parametrize(
    ("changes", "settings", "cause"),
    [
        ({"amount": np.nan}, {}, "missing beside a claim"),
        ({"amount": 0.0}, {}, "no cost to model"),
        ({}, {"trend": 0.05}, "need dates or years"),
        ({}, {"trend": 6, "time_col": "year"}, "trend"),
        ({}, {"development": {2030: 1.2}, "time_col": "year"}, "2021 to 2024"),
        ({"year": 3}, {"time_col": "year"}, "neither a date nor a year"),
    ],
)
def test_bad_input_names_its_cause(changes, settings, cause):
    with pytest.raises(InputError, match=cause):
        fit(simple_book(500).assign(**changes), **settings)


def test_the_range_for_a_heavy_tails_mean_covers_it_where_the_normal_one_does_not():
    random, ours, normal = np.random.default_rng(0), [], []
    for _ in range(150):
        excesses = random.pareto(1.4, 80)
        low, high = np.quantile(capping.true_mean_excess(excesses, 400, random), [0.025, 0.975])
        ours.append(low < 2.5 < high)
        normal.append(abs(excesses.mean() - 2.5) < 1.96 * excesses.std() / 80**0.5)
    assert np.mean(ours) > 0.92 > 0.8 > np.mean(normal)
    table = capping.mean_excess(excesses)
    assert list(table["mean_excess"]) == pytest.approx(
        [(excesses[excesses > u] - u).mean() for u in table["threshold"]]
    )


def test_development_trend_and_rate_level_recover_a_known_truth_from_the_files(tmp_path):
    slow = [replace(PERILS[2], share=8, delay=90, reserved=0.7)]
    mapping = extracts.write_extract(tmp_path, 40_000, 2022, 2024, perils=slow).with_(factors=["region", "ncd_years"])
    portfolio = built(tmp_path / "policies.parquet", tmp_path / "claims.parquet", **mapping.model_dump())
    frame, money, truth = portfolio.frame, portfolio.summary.money, cost_book(40_000, perils=slow)[0]
    basis = estimate_basis(frame, portfolio.claims, money, (["region"], ["ncd_years"]), Judgements()).basis
    claims = restated(whole_claims(portfolio.claims, money, basis.perils, frame), basis, money)
    expected = truth["true_cost"] * frame["_exposure"]
    assert basis.trend == pytest.approx(INFLATION, abs=0.02)
    assert claims["projected"].sum() == pytest.approx(expected.sum(), rel=0.05)
    # The newest policies have hardly any claims booked yet.
    newest = frame["start_date"] >= "2024-07-01"
    assert claims["incurred"][newest.to_numpy()[claims["place"]]].sum() < 0.45 * expected[newest].sum()
    assert claims["projected"][newest.to_numpy()[claims["place"]]].sum() == pytest.approx(
        expected[newest].sum(), rel=0.15
    )
    assert basis.on_level.factors[0] == pytest.approx((1 + RATE_RISE) ** 2, abs=0.03)
    written = (truth["end_date"] - truth["start_date"]).dt.days[truth["start_date"] > "2024-01-01"].sum() / 365.25
    assert frame[RENEWING].sum() == pytest.approx(written)


def test_a_number_that_hardly_varies_gets_a_relativity_near_one_and_a_finite_interval():
    frame = simple_book().assign(
        vehicles=lambda rows: 1 + (rows.index < 2), exposure=lambda rows: rows["exposure"].mask(rows.index < 2, 0.02)
    )
    frame.loc[:1, ["claims", "amount"]] = 0
    table = (
        CredibilityTransformer(interactions="none")
        .fit(frame, "claims", "exposure", [], ["age", "vehicles"])
        .relativities()["vehicles"]
    )
    assert table["relativity"][1] == pytest.approx(1, abs=0.1) and table["upper"][1] < 100


def test_a_loaded_model_is_refitted_on_the_judgements_that_it_was_given(tmp_path):
    frame = simple_book(3000)
    model = fit(frame, "year", trend=0.07, development={2024: 1.2}, rates_from="2025-07-01")
    model.save(tmp_path / "model")
    again = clone(load_model(tmp_path / "model"))
    again.fit(frame, "claims", "amount", "exposure", ["size", "noise"], ["age"], time_col="year")
    assert again.basis_ == model.basis_ and (again.predict(frame) == model.predict(frame)).all()


@pytest.mark.parametrize("short_of", ["claims", "amounts"])
def test_a_persons_development_goes_to_whichever_is_short_so_the_trend_is_right(short_of):
    frame = simple_book(20_000)
    frame["amount"] *= 1.08 ** (frame["year"] - 2024)
    last, whole = frame["year"] == 2024, fit(frame, "year", development={2024: 1})
    if short_of == "claims":
        frame.loc[last & (frame.index % 10 < 3), ["claims", "amount"]] = 0
    else:
        frame.loc[last, "amount"] *= 0.7
    model = fit(frame, "year", development={2024: 1 / 0.7})
    assert model.basis_.trend == pytest.approx(whole.basis_.trend, abs=0.012)
    assert model.explain(frame)["frequency"].mean() == pytest.approx(frame["true_frequency"].mean(), rel=0.05)
