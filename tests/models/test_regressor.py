import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
import sklearn
from helpers import CATEGORICAL, CONTINUOUS
from sklearn.compose import make_column_transformer
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from ctcore import CredibilityRegressor, CredibilityTransformer, InputError
from ctcore.models.manual import fitting

QUICK = {"n_runs": 2, "epochs": 1}


@parametrize_with_checks([CredibilityRegressor(**QUICK)])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    # Coarser bands only make it quick: the checks' numbers are all distinct, so each would have a band of its own.
    monkeypatch.setattr(fitting, "BANDS_IN_ALL", 100)
    check(estimator)


@pytest.fixture(scope="module")
def data(book):
    rows = book.head(4000)
    X = rows[[*CONTINUOUS, *CATEGORICAL]].copy()
    X.iloc[::17, 0] = X.iloc[::19, -1] = np.nan
    return X, rows["claims"] / rows["exposure"], rows["exposure"]


def test_prices_are_the_transformers_from_any_container(book, data):
    X, y, years = data
    frame = X.assign(claims=book["claims"], exposure=years)
    model = CredibilityTransformer(**QUICK).fit(frame, "claims", "exposure", CATEGORICAL, CONTINUOUS)
    assert np.ptp(np.log(model.predict(X))) > 0.5
    for features in (X, pl.from_pandas(X), X.to_numpy().tolist()):
        regressor = pickle.loads(pickle.dumps(CredibilityRegressor(**QUICK).fit(features, y, years)))
        np.testing.assert_array_equal(regressor.predict(features), model.predict(X))
        assert regressor.model_.fit_.learning_curve == model.fit_.learning_curve


def test_features_are_chosen_by_name_or_position():
    X = pd.DataFrame({"y": np.arange(60) % 3, "sample_weight": np.arange(60) % 5})
    y = 10.0 * (1 + X["sample_weight"])
    model = CredibilityRegressor(categorical_features=[0], decreasing_features=["sample_weight"]).fit(X, y)
    assert [(f.name, f.levels) for f in model.model_.fit_.factors] == [("y", ["0", "1", "2"]), ("sample_weight", [])]
    assert np.diff(model.predict(X.head(5).assign(y=0))).max() < 1e-6
    for wrong in (["z"], [2], [True, False], "y"):
        with pytest.raises(InputError, match="categorical_features"):
            CredibilityRegressor(categorical_features=wrong).fit(X, y)
    with pytest.raises(InputError, match="'y' is negative"):
        CredibilityRegressor().fit(X, y - 15)


def test_a_few_rows_move_the_price_only_as_far_as_their_claims_allow():
    X, y = [["a"], ["b"]] * 4, [0.1, 0.3] * 4
    thin, thick = (CredibilityRegressor().fit(X, y, np.full(8, years)).predict(X[:2]) for years in (1, 10_000))
    assert thin == pytest.approx([0.2, 0.2], rel=0.15)
    assert thick == pytest.approx([0.1, 0.3], rel=0.01)


def test_a_weight_is_one_risk_for_longer_and_copies_are_more_risks():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"level": random.integers(12, size=300).astype(str)})
    y = random.poisson(3 * random.lognormal(0, 0.3, 12)[X["level"].astype(int)] * random.gamma(2, 0.5, 300))
    twice = X.assign(claims=y, exposure=1.0).loc[X.index.repeat(2)].reset_index(names="policy")
    weighted = CredibilityRegressor().fit(X, y, np.full(300, 2)).predict(X)
    one_policy = CredibilityTransformer().fit(twice, categorical_cols=["level"], policy_col="policy").predict(X)
    assert weighted == pytest.approx(one_policy, rel=1e-5)
    copies = CredibilityRegressor().fit(twice[["level"]], twice["claims"]).predict(X)
    assert np.log(copies).std() > 1.05 * np.log(weighted).std()


def test_a_search_over_a_pipeline_is_scored_on_deviance_weighted_by_exposure(data):
    X, y, years = data
    folds, by_hand = KFold(2), []
    for learn, test in folds.split(X):
        model = CredibilityRegressor(interactions="none").fit(X.iloc[learn], y.iloc[learn], years.iloc[learn])
        rate, weight = y.iloc[test], years.iloc[test]
        flat = np.full(len(test), np.average(rate, weights=weight))
        own, null = (mean_poisson_deviance(rate, p, sample_weight=weight) for p in (model.predict(X.iloc[test]), flat))
        by_hand.append(1 - own / null)
    pipeline = make_pipeline(make_column_transformer(("passthrough", list(X))), CredibilityRegressor())
    grid = {"credibilityregressor__interactions": ["none"]}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(model, X, y, cv=folds, params={"sample_weight": years})
        search = GridSearchCV(pipeline, grid, cv=folds, refit=False).fit(X, y, sample_weight=years)
    assert scores == pytest.approx(by_hand)
    assert search.best_score_ == pytest.approx(np.mean(by_hand))


def test_shap_splits_a_price_among_numbers_text_and_categories():
    random, rows = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "age": random.integers(20, 60, rows),
            "area": random.choice(["town", "country"], rows),
            "group": pd.Categorical(random.choice([1, 2], rows)),
            "noise": random.choice(["a", "b", "c", None], rows),
        }
    )
    rate = np.exp((40 - X["age"]) / 40) * np.where(X["area"] == "town", 2, 1) * np.where(X["group"] == 2, 1.5, 1)
    regressor = CredibilityRegressor(interactions="none").fit(X, random.poisson(5 * rate) / 5, np.full(rows, 5))
    explainer, policies = shap.KernelExplainer(regressor.predict, X.head(40)), X.tail(20)
    values = pd.DataFrame(explainer.shap_values(policies, silent=True), policies.index, X.columns)

    np.testing.assert_allclose(explainer.expected_value + values.sum(axis=1), regressor.predict(policies))
    assert explainer.expected_value == pytest.approx(regressor.predict(X.head(40)).mean())
    assert ((values["area"] > 0) == (policies["area"] == "town")).all()
    assert ((values["group"] > 0) == (policies["group"] == 2)).all()
    assert values["age"].corr(policies["age"]) < -0.9
    sizes = values.abs().mean()
    assert sizes["noise"] < 0.1 * sizes.drop("noise").min()
    assert list(regressor.feature_names_in_) == list(X)
