"""How near retention comes to a known truth, and how it compares with its peers on a real renewal book."""

from collections import Counter

import lightgbm
import numpy as np
import pandas as pd
from reporting import paired, row, run, timed
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from ctcore import Retention
from ctcore.demo.synthetic_renewals import RENEWAL_FACTORS, renewal_book

# Name, seeds, and what sets the book apart. These seeds, from 200 up, played no part in choosing settings.
BOOKS = [
    ("The model's own form", 50, {}),
    ("Uneven sensitivity", 50, {"truth": "uneven"}),
    ("Prices vary by only 1.5%", 20, {"noise": 0.015}),
    ("Only 3,000 offers", 40, {"offers": 3000}),
    ("Priced on hidden loyalty", 10, {"truth": "hidden"}),
    ("Priced on hidden loyalty, and nothing recorded", 10, {"truth": "hidden"}),
    ("A formula", 5, {"noise": 0.0}),
    ("A formula, rounded to 5", 5, {"noise": 0.0, "rounding": 5.0}),
]
CATEGORICAL = ["polholder_BMCevol", "polholder_diffdriver", "polholder_gender", "polholder_job", "policy_caruse"]
CATEGORICAL += ["prem_freqperyear", "vehicl_garage", "vehicl_powerkw", "vehicl_region"]
CONTINUOUS = ["polholder_age", "policy_age", "policy_nbcontract", "vehicl_age", "vehicl_agepurchase"]
PREMIUMS = ["prem_last", "prem_market", "prem_pure"]


def truths(_):
    row("Book", "Seeds", "Bias", "Mean error", "Within 15%", "Range holds", "Z", "Offers' intervals hold", "Verdicts")
    for name, seeds, options in BOOKS:
        books = (renewal_book(seed=seed, **{"offers": 60_000} | options) for seed in range(200, 200 + seeds))
        differences = "unknown" if name.endswith("nothing recorded") else "factors-complete"
        results = pd.DataFrame(_on_a_truth(book, differences) for book in books)
        error = results["error"]
        shares = [error.mean(), error.abs().mean(), (error.abs() <= 0.15).mean(), results["holds"].mean()]
        # Elsewhere each customer's chance has a part that no model could know.
        intervals = "n/a" if "truth" in options else results["intervals"].mean()
        row(name, seeds, *shares, results["Z"].mean(), intervals, dict(Counter(results["verdict"])))


def _on_a_truth(book, differences):
    model = Retention(price_differences=differences).fit(book, **RENEWAL_FACTORS)
    effect, explained = model.effect_of(book, 0.05), model.explain(book)
    truth = (book["chance_after"] - book["chance"]).sum()
    return {
        "error": effect.effect / truth - 1,
        "holds": effect.lower <= truth <= effect.upper,
        "Z": model.sensitivity_.credibility,
        "intervals": book["chance"].between(explained["lower"], explained["upper"]).mean(),
        "verdict": model.sensitivity_.verdict,
    }


@threadpool_limits.wrap(1)
def real(folder):
    book = pd.read_csv(folder / "renewals.csv.gz").astype(dict.fromkeys(CATEGORICAL, "category"))
    book = book.assign(renewed=1 - book["lapse"], change=np.log(book["prem_final"] / book["prem_last"]))
    row("Factors", "Null", "GLM", "LightGBM", "ctcore", "Lead over the better peer")
    for name, continuous in (("Customer and car", CONTINUOUS), ("And three premiums", CONTINUOUS + PREMIUMS)):
        roles = "renewed", "prem_final", "prem_last", CATEGORICAL, continuous
        chances = np.empty((4, len(book)))
        for learns, tests in KFold(5, shuffle=True, random_state=0).split(book):
            learn, test = book.iloc[learns], book.iloc[tests]
            chances[0, tests] = learn["renewed"].mean()
            chances[1, tests], chances[2, tests] = _glm(learn, test, continuous), _lightgbm(learn, test, continuous)
            chances[3, tests] = Retention().fit(learn, *roles).predict(test)
        losses = -100 * np.log(np.where(book["renewed"], chances, 1 - chances))
        row(name, *losses.mean(1), paired(min(losses[1:3], key=np.mean) - losses[3]))
        model, seconds = timed(Retention(price_differences="factors-complete").fit, book, *roles)
        print(f"{model.sensitivity_!r}\n{model.effect_of(book, 0.05)}\nFitted in {seconds:.1f} s", flush=True)


def _glm(learn, test, continuous):
    features = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), CATEGORICAL),
        (SplineTransformer(n_knots=5), continuous),
        (StandardScaler(), [*continuous, "change"]),
    )
    search = GridSearchCV(
        LogisticRegression(solver="newton-cholesky"), {"C": [0.01, 0.03, 0.1, 0.3, 1]}, scoring="neg_log_loss", cv=3
    )
    return make_pipeline(features, search).fit(learn, learn["renewed"]).predict_proba(test)[:, 1]


def _lightgbm(learn, test, continuous):
    names = [*CATEGORICAL, *continuous, "change"]
    settings = {"objective": "binary", "learning_rate": 0.03, "min_data_in_leaf": 100, "feature_fraction": 0.8}
    settings |= {"early_stopping_round": 50, "num_threads": 1, "verbose": -1}
    parts = train_test_split(learn, test_size=0.15, random_state=0)
    learning, validation = (lightgbm.Dataset(part[names], part["renewed"]) for part in parts)
    fits = [lightgbm.train(settings | {"num_leaves": leaves}, learning, 2000, [validation]) for leaves in (4, 7, 31)]
    return min(fits, key=lambda fit: fit.best_score["valid_0"]["binary_logloss"]).predict(test[names])


if __name__ == "__main__":
    run(__doc__, truths, real)
