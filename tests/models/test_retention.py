"""Retention: the logit manual, the sensitivity to price, and the estimator around them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from ctcore import InputError, Retention, load_model
from ctcore.demo.synthetic_renewals import RENEWAL_FACTORS, renewal_book
from ctcore.models.loading import load_fitted
from ctcore.models.retention.price_changes import rounding_variance
from ctcore.models.retention.sensitivity import SensitivityPrior, blended


@pytest.fixture(scope="module")
def book():
    return renewal_book(60_000, seed=100)


@pytest.fixture(scope="module")
def model(book):
    return Retention(price_differences="factors-complete").fit(book, **RENEWAL_FACTORS)


def randomised(offers, sensitivity, seed=0):
    """Return offers from a price test, with one factor."""
    rng = np.random.default_rng(seed)
    group, change = rng.integers(0, 3, offers), rng.normal(0, 0.1, offers)
    renewed = rng.random(offers) < expit(0.2 + 0.8 * group - sensitivity * change)
    return pd.DataFrame({"group": group, "offer": 300 * np.exp(change), "last_premium": 300, "renewed": renewed})


def test_a_rise_loses_customers_though_the_loyal_get_the_largest(book, model):
    assert np.corrcoef(book["offer"] / book["last_premium"], book["renewed"])[0, 1] > 0
    effect, truth = model.effect_of(book, 0.05), (book["chance_after"] - book["chance"]).sum()
    assert effect.effect == pytest.approx(truth, rel=0.15) and effect.lower < truth < effect.upper < 0
    assert effect.kept_before == pytest.approx(book["renewed"].sum())
    assert effect.kept == pytest.approx(model.predict(book.assign(offer=book["offer"] * 1.05)).sum())
    sensitivity = model.sensitivity_
    z = sensitivity.credibility
    assert sensitivity.estimate == pytest.approx(z * sensitivity.observed + (1 - z) * 3)
    assert sensitivity.varied_enough and sensitivity.sentence.startswith("Prices varied enough")
    assert sensitivity.variation.residual_spread == pytest.approx(0.04, rel=0.03)


def test_prices_that_followed_an_unrecorded_loyalty_are_not_passed_and_the_range_holds():
    book = renewal_book(30_000, seed=100, truth="hidden")
    effect = Retention().fit(book, **RENEWAL_FACTORS).effect_of(book, 0.05)
    sensitivity, truth = effect.sensitivity, (book["chance_after"] - book["chance"]).sum()
    assert effect.effect > 0.6 * truth and effect.lower < truth < effect.upper
    assert sensitivity.upper - sensitivity.widening < 4  # so the truth is held only by the widening
    assert sensitivity.verdict == "unconfirmed" and not sensitivity.varied_enough and "biased" in effect.sentence


def test_a_change_beyond_those_seen_is_flagged(book, model):
    assert [model.effect_of(book, c).is_beyond_seen for c in (-0.3, -0.05, 0, 0.05, 0.3)] == [1, 0, 0, 0, 1]
    assert "beyond" in model.effect_of(book, 0.3).sentence and "beyond" not in model.effect_of(book, 0.05).sentence
    # A small change, to offers that are already far out.
    assert model.effect_of(book.assign(offer=book["offer"] * 1.4), 0.01).is_beyond_seen
    (near_low, near_high), (far_low, far_high) = (model.sensitivity_.range_over(shift) for shift in (0, 0.2))
    assert (near_low, near_high) == pytest.approx((model.sensitivity_.lower, model.sensitivity_.upper))
    assert 0 < far_low < near_low - 1 and far_high > near_high + 1
    fall = model.effect_of(book, -0.05)
    assert 0 < fall.lower < fall.effect < fall.upper


def test_intervals_hold_the_true_chance_and_widen_away_from_what_was_seen(book, model):
    explained, far = model.explain(book), model.explain(book, 0.6)
    assert 0.92 < book["chance"].between(explained["lower"], explained["upper"]).mean() < 0.999
    near_width, far_width = ((logit(table["upper"]) - logit(table["lower"])).mean() for table in (explained, far))
    assert far_width > 1.5 * near_width and far["beyond_seen"].all()
    assert explained["beyond_seen"].mean() == pytest.approx(0.01, abs=0.001)
    np.testing.assert_allclose(explained["at_last_premium"], model.predict(book.assign(offer=book["last_premium"])))


def test_a_policy_of_which_nothing_is_known_gets_the_prior(book, model):
    stranger = book.head(1).assign(channel="new", region="new", tenure=np.nan, age=np.nan)
    explained = model.explain(stranger).iloc[0]
    assert explained["individual"] == pytest.approx(explained["prior"]) and explained["prior_weight"] == 1
    assert model.unseen(stranger).to_numpy().all() and model.credibility_weights(book).mean() < 0.1


def test_it_agrees_with_statsmodels_on_a_price_test():
    offers = randomised(30_000, 4.0).assign(renewed=lambda df: df["renewed"].astype(int))
    model = Retention(prior_sd=50).fit(offers, categorical_cols=["group"])
    glm = smf.logit("renewed ~ C(group) + np.log(offer / last_premium)", offers).fit(disp=0)
    assert model.sensitivity_.estimate == pytest.approx(-glm.params.iloc[-1], rel=0.005)
    assert model.sensitivity_.standard_error == pytest.approx(glm.bse.iloc[-1], rel=0.03)
    np.testing.assert_allclose(model.predict(offers), glm.predict(offers), atol=0.002)
    relativities = model.relativities()["group"]["relativity"].to_numpy()
    np.testing.assert_allclose(np.log(relativities[1:3] / relativities[0]), glm.params.iloc[1:3], rtol=0.01)
    explained, theirs = model.explain(offers), glm.get_prediction(offers).summary_frame()
    np.testing.assert_allclose(
        explained["upper"] - explained["lower"], theirs["ci_upper"] - theirs["ci_lower"], rtol=0.06
    )


@pytest.mark.parametrize("pricing", ["formula", "rounded to 10", "whole per cent", "flat"])
def test_where_prices_followed_a_formula_the_answer_is_the_prior(pricing):
    book = renewal_book(5000, noise=0, rounding=10 if pricing == "rounded to 10" else 0.01)
    if pricing == "whole per cent":
        book["offer"] = book["last_premium"] * (1 + 0.05 * np.sin(book["age"] / 7) * np.log1p(book["tenure"])).round(2)
    elif pricing == "flat":
        book["offer"] = book["last_premium"] * 1.04
    model = Retention(2.5).fit(book, **RENEWAL_FACTORS)
    sensitivity = model.sensitivity_
    assert (sensitivity.verdict, sensitivity.credibility, sensitivity.estimate) == ("formula", 0, 2.5)
    effect = model.effect_of(book, 0.05)
    assert effect.effect < 0 and effect.is_beyond_seen
    assert "followed a formula" in effect.sentence and "a person's judgement" in effect.sentence


def test_a_formula_of_levels_too_thin_to_learn_does_not_pass_for_a_price_test():
    rng = np.random.default_rng(0)
    zone = rng.integers(0, 2000, 3000)
    change = rng.normal(0.04, 0.04, 2000)[zone]
    offers = pd.DataFrame({"zone": zone, "offer": 300 * np.exp(change), "last_premium": 300})
    offers["renewed"] = rng.random(3000) < expit(1 + 5 * change)
    assert Retention().fit(offers, categorical_cols=["zone"]).sensitivity_.credibility < 0.1


def test_a_rise_never_wins_customers(model):
    offers = randomised(4000, -3.0)
    sensitivity = Retention().fit(offers, categorical_cols=["group"]).sensitivity_
    assert (sensitivity.verdict, sensitivity.credibility, sensitivity.estimate) == ("wrong sign", 0, 3)
    assert sensitivity.observed < -2 and "the default" in sensitivity.sentence
    floored = blended(SensitivityPrior.of(None, None), model.sensitivity_.variation, -0.5, 0.4)
    assert floored.estimate == floored.lower == 0 < floored.upper


def test_a_person_can_fix_the_sensitivity_and_a_few_offers_barely_move_it():
    offers = randomised(150, 8.0)
    fixed = Retention(2, 0).fit(offers, categorical_cols=["group"]).sensitivity_
    assert (fixed.verdict, fixed.lower, fixed.estimate, fixed.upper) == ("fixed", 2, 2, 2)
    loose = Retention(2, 1).fit(offers, categorical_cols=["group"]).sensitivity_
    assert loose.verdict == "too little" and 2 < loose.estimate < 4 < loose.observed


def test_conversion_against_a_market_price_survives_mistyped_quotes():
    rng = np.random.default_rng(1)
    quotes = randomised(20_000, 0).rename(columns={"last_premium": "market"})
    quotes["sold"] = rng.random(len(quotes)) < expit(-3 + 0.4 * quotes["group"] - 8 * np.log(quotes["offer"] / 300))
    quotes.loc[:4, "offer"] *= 100
    quotes.loc[5:9, "offer"] /= 100
    sensitivity = (
        Retention(price_differences="randomised").fit(quotes, "sold", "offer", "market", ["group"]).sensitivity_
    )
    assert sensitivity.lower < 8 < sensitivity.upper < sensitivity.lower + 2


def test_copies_of_a_policy_are_no_more_evidence():
    offers = randomised(3000, 4.0).reset_index(names="policy")
    once, repeated = (
        Retention().fit(frame, categorical_cols=["group"], policy_col="policy")
        for frame in (offers, pd.concat([offers] * 4))
    )
    assert repeated.sensitivity_.standard_error == pytest.approx(once.sensitivity_.standard_error, rel=0.05)
    np.testing.assert_allclose(repeated.credibility_weights(offers), once.credibility_weights(offers), rtol=0.1)


def test_it_saves_loads_and_clones(book, model, tmp_path):
    model.save(tmp_path / "retention")
    loaded, sample = load_model(tmp_path / "retention"), book.head(200)
    pd.testing.assert_frame_equal(loaded.explain(pl.from_pandas(sample)), model.explain(sample))
    assert loaded.sensitivity_ == model.sensitivity_ and loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(*(each.relativities()["channel x tenure"] for each in (loaded, model)))
    with pytest.raises(InputError, match="model of retention"):
        load_fitted(tmp_path / "retention")
    copy = clone(Retention(2, 0.5, interactions="none"))
    assert copy.get_params() == {
        "prior_sensitivity": 2,
        "prior_sd": 0.5,
        "interactions": "none",
        "random_state": 0,
        "price_differences": "unknown",
    }
    with pytest.raises(NotFittedError):
        clone(model).predict(sample)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"renewed": 2}, {}, "neither 0 nor 1"),
        ({"renewed": np.nan}, {}, "'renewed' is missing"),
        ({"renewed": 1}, {}, "10 taken up and 10 not"),
        ({"offer": 0}, {}, "'offer' is zero or negative"),
        ({"last_premium": np.nan}, {}, "'last_premium' is missing"),
        ({}, {"continuous_cols": ["offer"]}, "cannot be a factor"),
        ({}, {"last_premium_col": "offer"}, "three different columns"),
        ({}, {"policy_col": "group"}, "fewer than 30 policies"),
        ({}, {"renewed_col": "kept"}, "no column 'kept'"),
    ],
)
def test_bad_offers_get_a_clear_error(columns, options, message):
    with pytest.raises(InputError, match=message):
        Retention().fit(randomised(200, 4.0).assign(**columns), categorical_cols=["group"], **options)


def test_bad_settings_get_a_clear_error(book, model):
    for settings in ({"prior_sensitivity": -1}, {"prior_sd": np.nan}, {"interactions": "network"}):
        with pytest.raises(InputError, match=next(iter(settings))):
            Retention(**settings)
    for change in (-1, np.nan, "5%"):
        with pytest.raises(InputError, match="above -1"):
            model.effect_of(book, change)


def test_rounding_is_measured_from_the_prices():
    prices = np.random.default_rng(0).uniform(200, 600, 20_000)
    rounded = (prices / 10).round() * 10 - 0.01
    assert rounding_variance(rounded) == pytest.approx(np.log(rounded / prices).var(), rel=0.05)
    assert rounding_variance(prices) == rounding_variance(np.repeat([200.0, 300.0], 50)) == 0
