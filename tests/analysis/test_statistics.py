import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import challengers, rivals_rates
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from ctcore.analysis import performance, statistics
from ctcore.analysis.banding import Banding
from ctcore.families import POISSON
from ctcore.models.manual.cells import folds, merge_rows
from ctcore.models.manual.factors import encode, learn_factors
from ctcore.models.rivals.glm import GLM
from ctcore.predictors.challengers import Challengers


def test_deviance_agrees_with_scikit_learn(book):
    claims, expected = book["claims"].to_numpy(float), (book["true_rate"] * book["exposure"]).to_numpy()
    assert POISSON.deviance(claims, book["exposure"].to_numpy(), book["true_rate"].to_numpy()).mean() == pytest.approx(
        100 * mean_poisson_deviance(claims, expected)
    )


def test_gini_agrees_with_a_weighted_auc(book):
    """Gini is the chance that a claim is ranked above a year of exposure, rescaled; ties count by half."""
    claims, exposure, rate = (book[name].to_numpy(float) for name in ("claims", "exposure", "incumbent_rate"))
    rate = rate.round(3)
    auc = roc_auc_score(np.repeat([1, 0], len(book)), np.tile(rate, 2), sample_weight=np.append(claims, exposure))
    assert statistics.gini(claims, exposure, rate)[0] == pytest.approx(2 * auc - 1)


def test_buhlmann_straub_agrees_with_a_worked_example():
    """Rates 1 and 3 on weights 1 and 3, and rates 6 and 8 on weights 3 and 3.

    The means are 2.5 and 7, and 5.2 overall. Within: (3 + 6) / 2 = 4.5. Between: (48.6 - 4.5) / (10 - 5.2) = 9.1875.
    """
    z = statistics.buhlmann_straub(np.array([2, 2]), np.array([4, 6]), np.array([10, 42]), np.array([28, 300]))
    assert z == pytest.approx([weight / (weight + 4.5 / 9.1875) for weight in (4, 6)])


def test_buhlmann_straub_agrees_with_analysis_of_variance():
    """With equal weights, Z = 1 - 1 / F."""
    from scipy.stats import f_oneway

    random = np.random.default_rng(0)
    x = random.poisson(random.gamma(10, 0.02, (30, 1)), (30, 200)).astype(float)
    z = statistics.buhlmann_straub(np.full(30, 200), np.full(30, 200.0), x.sum(1), (x**2).sum(1))
    assert z == pytest.approx(1 - 1 / f_oneway(*x).statistic)


def test_intervals_cover_when_rows_of_a_policy_share_their_risk():
    random, n = np.random.default_rng(0), 6000
    rows = pd.DataFrame(
        {"policy": np.arange(n) // 20, "exposure": random.uniform(0.1, 1, n), "price": random.lognormal(-1.5, 0.5, n)}
    )
    rows["rival"] = rows["price"] * random.lognormal(0, 0.3, n)
    mean = (rows["price"] * rows["exposure"]).to_numpy()
    ginis = [
        statistics.gini(mean, rows["exposure"].to_numpy(), rows[name].to_numpy())[0] for name in ("price", "rival")
    ]
    lead = POISSON.deviance(mean, rows["exposure"].to_numpy(), rows["rival"].to_numpy()).mean()
    truths = {"ae": (0, 1), "gini": (0, ginis[0]), "deviance_lead": (1, lead), "gini_lead": (1, ginis[0] - ginis[1])}
    covered = []
    for _ in range(300):
        claims = random.poisson(mean * random.gamma(2, 0.5, n // 20)[rows["policy"]]).astype(float)
        found = performance.overall(rows.assign(claims=claims), ["price", "rival"], POISSON)
        covered.append(
            [found.loc[i, f"{name}_low"] <= v <= found.loc[i, f"{name}_high"] for name, (i, v) in truths.items()]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_stability_index_by_hand():
    expected = 0.2 * np.log(0.7 / 0.5) + 0.2 * np.log(0.5 / 0.3)
    assert statistics.stability_index(np.array([5.0, 5.0]), np.array([70.0, 30.0])) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_bands_have_distinct_labels_and_hold_every_value(scale):
    values = pd.Series(np.append(1000 + np.random.default_rng(0).random(999), np.nan) * scale, name="x")
    banding = Banding.of(values, np.ones(1000), "factor")
    assert len(set(banding.labels)) == len(banding.labels)
    assert set(banding.codes(values)) == set(range(len(banding.labels) - 1))


def test_the_glm_agrees_with_statsmodels(book):
    claims, exposure = book["claims"].to_numpy(float), book["exposure"].to_numpy()
    design = sm.add_constant(pd.get_dummies(book[["cover", "use"]], drop_first=True, dtype=float))
    reference = sm.GLM(claims, design, sm.families.Poisson(), exposure=exposure).fit().predict(design)
    factors = learn_factors(book, exposure, ["cover", "use"], [], [])
    codes = encode(factors, book)
    assert np.allclose(
        GLM.fit(factors, merge_rows(codes, claims, exposure, folds(codes, claims, exposure, None, 0)), [1e-3]).predict(
            book
        ),
        reference,
        rtol=1e-3,
    )


def test_challengers_recover_known_rates_and_survive_saving(book, fresh):
    fitted = challengers(book, book["claims"], book["exposure"])
    predicted = rivals_rates(Challengers.model_validate_json(fitted.model_dump_json()), fresh)
    errors = {name: np.log(rates / fresh["true_rate"]).std() for name, rates in predicted.items()}
    assert errors["glm"] < 0.45 * errors["flat"]
    assert errors["gbm"] < 0.7 * errors["flat"]


def test_the_glm_shrinks_thousands_of_levels_as_its_penalty_says():
    random = np.random.default_rng(0)
    district, exposure = pd.Series(random.integers(3000, size=40_000), name="district"), np.ones(40_000)
    claims = random.poisson(random.lognormal(-1.5, 0.5, 3000)[district]).astype(float)
    factors = learn_factors(district.to_frame(), exposure, ["district"], [], ())
    codes = encode(factors, district.to_frame())
    glm = GLM.fit(factors, merge_rows(codes, claims, exposure, folds(codes, claims, exposure, None, 0)), [8.0])
    # At the optimum, each level's excess claims equal the penalty times its effect.
    excess = np.bincount(codes[:, 0], claims - glm.predict(district.to_frame()))
    assert excess == pytest.approx(8 * np.array(glm.effects)[: len(excess)], abs=0.02)
