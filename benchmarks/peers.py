"""The default model beside t-boost, LightGBM and the GLM, on books of other shapes, in three random folds."""

import importlib.util

import books
import numpy as np
import pandas as pd
from reporting import paired, row, run

from ctcore import CredibilityTransformer
from ctcore.models.manual.cells import encoded, merge_rows
from ctcore.models.rivals.gbm import GBM
from ctcore.models.rivals.glm import GLM


def _prepared(book):
    claims, exposure = (book.learn[name].to_numpy(float) for name in ("claims", "exposure"))
    names = book.categorical, book.continuous
    return claims, exposure, *encoded(book.learn, claims, exposure, names, book.policy, 0)


def glm(book):
    claims, exposure, factors, codes, fold = _prepared(book)
    return GLM.fit(factors, merge_rows(codes, claims, exposure, fold)).predict(book.test)


def lightgbm(book):
    claims, exposure, factors, _, fold = _prepared(book)
    return GBM.start(factors, book.learn, claims, exposure, fold == 0, 0)().predict(book.test)


def t_boost_features(book, rows):
    import polars as pl

    levels = {name: [str(value) for value in rows[name]] for name in book.categorical}
    return pl.DataFrame(levels | {name: rows[name].to_numpy(float) for name in book.continuous})


def fitted_t_boost(book):
    """Needs `pip install t-boost`."""
    from t_boost import TBoostRegressor

    claims, exposure = (book.learn[name].to_numpy(float) for name in ("claims", "exposure"))
    repeats = book.policy and book.learn[book.policy].duplicated().any()
    groups = pd.factorize(book.learn[book.policy])[0] if repeats else None
    features = t_boost_features(book, book.learn)
    return TBoostRegressor(objective="poisson").fit(features, claims, exposure=exposure, groups=groups)


def t_boost(book):
    return np.asarray(fitted_t_boost(book).predict(t_boost_features(book, book.test)), dtype=float)


def default(book):
    return book.fit(CredibilityTransformer()).predict(book.test)


def flat(book):
    return book.learn["claims"].sum() / book.learn["exposure"].sum()


def compare(name, folds):
    """Print each model's deviance over all the folds' test rows, and the default's lead over it."""
    models = {"Null": flat, "GLM": glm, "LightGBM": lightgbm, "t-boost": t_boost, "ctcore": default}
    if not importlib.util.find_spec("t_boost"):
        print("t-boost is not installed, so it was not run.")
        del models["t-boost"]
    scores = {kind: np.concatenate([book.deviances(model(book)) for book in folds]) for kind, model in models.items()}
    units = np.concatenate([book.test[book.policy] if book.policy else book.test.index for book in folds])
    for kind, score in scores.items():
        # A policy's rows are one unit of evidence.
        by_unit = pd.Series(score - scores["ctcore"]).groupby(units).sum()
        lead = paired(by_unit * len(by_unit) / len(score)) if kind != "ctcore" else ""
        row(name, kind, score.mean(), f"{1 - score.mean() / scores['Null'].mean():.2%} explained", lead)


def swedish(folder):
    compare("Swedish cells", books.swedish_cells(folder))


def mines(folder):
    compare("Mines", books.mines(folder))


def health(folder):
    compare("Health", books.health(folder))


def panel(folder):
    compare("Panel", books.panel(folder))


def belgian(folder):
    compare("Belgian", books.belgian_folds(folder))


def french(folder):
    """On the papers' split."""
    compare("French", [books.french(folder)])


if __name__ == "__main__":
    run(__doc__, swedish, mines, health, panel, belgian, french)
