"""Other libraries' frames and `clone`, on the estimators that take column names. Every book is synthetic."""

import pickle
from copy import deepcopy
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from ctcore import BurningCost, CredibilityRegressor, CredibilityTransformer, ICLCredibilityTransformer, InputError

FACTORS = {"categorical_cols": ["area", "fuel"], "continuous_cols": ["age"]}


@pytest.fixture(scope="module")
def frames():
    """One book in pandas, Polars, lazy Polars and Arrow."""
    random, rows = np.random.default_rng(0), 600
    age, area = random.integers(20, 30, rows), random.choice(["north", "east", "south"], rows)
    claims = random.poisson(np.where(area == "east", 0.8, 0.3))
    columns = {
        "policy": [f"P{number}" for number in random.integers(0, 400, rows)],
        "area": [None, *area[1:].tolist()],
        "fuel": random.choice(["petrol", "diesel"], rows).tolist(),
        "age": [*age[1:].tolist(), None],
        "start": [date(2021 + row % 2, 1, 1) for row in range(rows)],
        "claims": claims,
        "amount": random.gamma(2 * claims, 500),
        "exposure": random.uniform(0.5, 1, rows),
    }
    kinds = {"policy": pl.Categorical, "area": pl.Categorical, "fuel": pl.Enum(["petrol", "unused", "diesel"])}
    polars = pl.DataFrame(columns).cast(kinds)
    return pd.DataFrame(columns).astype({"start": "datetime64[us]"}), polars, polars.lazy(), polars.to_arrow()


@pytest.fixture(scope="module")
def base(frames):
    return CredibilityTransformer(n_runs=2, epochs=1).fit(frames[0], **FACTORS, policy_col="policy")


def assert_same(ours, theirs, methods, frames):
    for method in methods:
        expected = pd.DataFrame(getattr(ours, method)(frames[0]))
        for frame in frames[1:]:
            pd.testing.assert_frame_equal(pd.DataFrame(getattr(theirs, method)(frame)), expected, check_exact=True)


def test_the_transformer_takes_any_frame(frames, base):
    for frame in frames[1::2]:
        other = clone(base).fit(frame, **FACTORS, policy_col="policy")
        assert other.fit_ == base.fit_
        pd.testing.assert_frame_equal(
            other.segments(frame, "area"),
            base.segments(frames[0], "area"),
            check_index_type=False,
            check_categorical=False,
            check_dtype=False,
        )
        assert len(other.segments(frame, "fuel")) == 2
    methods = ["predict", "credibility_weights", "member_predictions", "member_credibility_weights", "explain"]
    assert_same(base, other, [*methods, "factor_credibility", "unseen", "waterfall", "encode"], frames)
    assert other.estimate_seconds(frames[1], **FACTORS) > 0
    with pytest.raises(InputError, match="ndarray"):
        base.predict(np.ones((2, 3)))


def test_burning_cost_takes_any_frame(frames):
    ours = BurningCost(5000, trend=0.05, development={2022: 1.1}).fit(frames[0], **FACTORS, time_col="start")
    theirs = clone(ours).fit(frames[3], **FACTORS, time_col="start")
    assert_same(ours, theirs, ["predict", "explain", "credibility_weights", "unseen"], frames)


def test_learning_in_context_takes_any_frame(frames, base):
    ours = ICLCredibilityTransformer(base, context_k=4).fit_icl(
        frames[0].head(300), policy_col="policy", time_col="start"
    )
    theirs = clone(ours).fit_icl(frames[1].head(300), policy_col="policy", time_col="start")
    assert_same(
        ours, theirs, ["predict", "member_predictions", "explain", "credibility_weights", "search_keys"], frames
    )
    assert {theirs.pool_hash(frame) for frame in frames} == {ours.pool_hash(frames[0])} != {ours.pool_hash()}
    pd.testing.assert_frame_equal(theirs.explain(frames[3], frames[1]), ours.explain(frames[0], frames[0]))
    pd.testing.assert_frame_equal(
        theirs.comparables(frames[1][1], frames[3]), ours.comparables(frames[0][1:2], frames[0])
    )


def test_a_clone_has_the_settings_and_not_the_fit(frames, base):
    copy = clone(base).set_params(epochs=3)
    assert (copy.n_runs, copy.epochs, base.epochs) == (2, 3, 1)
    with pytest.raises(InputError, match="not been fitted"):
        copy.predict(frames[0])
    for wrong in ({"epochs": 0}, {"epoch": 2}):
        with pytest.raises(InputError, match="epoch"):
            copy.set_params(**wrong)
    assert copy.epochs == 3


def test_every_estimator_is_scikit_learns_and_says_when_it_is_not_fitted(frames, base):
    in_context = clone(ICLCredibilityTransformer(base, context_k=4))
    assert in_context.base_ct is base
    for estimator in (CredibilityTransformer(), BurningCost(), CredibilityRegressor(), in_context):
        assert isinstance(estimator, BaseEstimator) and type(estimator).__name__ in estimator_html_repr(estimator)
        with pytest.raises(InputError, match="not been fitted") as raised:
            estimator.predict(frames[0])
        assert isinstance(raised.value, NotFittedError)
    check_is_fitted(base)
    with pytest.raises(InputError, match="base_ct__epochs"):
        in_context.set_params(base_ct__epochs=2)


def test_an_in_context_model_can_be_copied_after_it_has_used_another_pool(frames, base):
    model = ICLCredibilityTransformer(base, context_k=4).fit_icl(frames[0].head(300))
    policies = frames[0].head(5).assign(fuel="electric")
    prices = model.predict(policies, frames[0])
    for copy in (deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(policies, frames[0]), prices)
