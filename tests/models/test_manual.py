"""The manual's arithmetic, against the same model written out in full."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg, sparse

from ctcore import CredibilityTransformer
from ctcore.analysis.statistics import buhlmann_straub
from ctcore.models.manual import assembling, fitting
from ctcore.models.manual.parents import find_parents


def manual_only(frame, categorical=(), continuous=(), **options):
    return CredibilityTransformer(interactions="none").fit(
        frame, "claims", "exposure", categorical, continuous, **options
    )


@pytest.fixture(scope="module")
def communes():
    """Codes of five digits, whose first two are a department. `zone` nearly repeats the department."""
    random, n = np.random.default_rng(0), 30_000
    department, commune = random.integers(1, 13, n), random.integers(1, 26, n)
    by_department, own = random.normal(0, 0.3, 13), random.normal(0, 0.15, (13, 26))
    frame = pd.DataFrame(
        {"code": [f"{d:02}{c * 37:03}" for d, c in zip(department, commune, strict=True)], "exposure": 1.0}
    )
    frame["zone"], frame["age"] = (department + (random.random(n) < 0.2)) // 4, random.integers(20, 60, n)
    frame["true_rate"] = 0.2 * np.exp(by_department[department] + own[department, commune] - 0.01 * (frame["age"] - 40))
    return frame.assign(claims=random.poisson(frame["true_rate"]))


def test_the_tree_and_the_errors_agree_with_one_dense_solve(communes, monkeypatch):
    solvers, run = [], fitting.ManualSolver.run
    monkeypatch.setattr(fitting.ManualSolver, "run", lambda self, *a: (solvers.append(self), run(self, *a)))
    monkeypatch.setattr(assembling, "FOR_INTERVALS", None)
    monkeypatch.setattr("ctcore.models.manual.solving.TOLERANCE", 1e-4)
    monkeypatch.setattr("ctcore.models.manual.pairs.MOST_FACTORS", 0)
    model = manual_only(communes, ["code", "zone"], ["age"])
    (solver,), manual, factor = solvers, model.manual_, model.fit_.factors[0]

    def design(rows):
        columns = [np.ones((len(rows[0]), 1)), *(np.eye(term.size)[term.entries(rows)] for term in solver.terms)]
        return np.hstack([*columns, np.eye(len(factor.levels))[rows[0]]])

    ancestor, shared = np.arange(len(factor.levels)), 0
    for variance in solver.tree_variances[0][::-1]:
        shared, ancestor = (
            shared + variance * (ancestor[:, None] == ancestor),
            np.array(factor.parents.parent_of)[ancestor],
        )
    prior, x = linalg.block_diag(solver.posteriors()[0].cells.prior, shared), design(solver.rows)
    fitted = solver.fitted()
    information = x.T * fitted @ x / solver.dispersion
    covariance = prior @ np.linalg.inv(np.eye(len(prior)) + information @ prior)
    # At the mode, the effects are the prior's covariance times the score.
    effects = np.append(solver.effects, solver.tree_effects[0][: len(factor.levels)])
    assert x @ prior @ (x.T @ (solver.totals - fitted) / solver.dispersion) == pytest.approx(x @ effects, abs=0.01)

    codes = model.encode(communes.head(400))
    x = design(list(manual.factor_rows(codes)))
    assert manual.variance(codes) == pytest.approx(np.diag(x @ covariance @ x.T), rel=0.02)
    zone = (communes["zone"].head(400).to_numpy() == np.arange(3)[:, None]) / 1.0
    zone /= zone.sum(1, keepdims=True)
    terms = manual.terms(codes)
    shares = zone @ sparse.coo_array((np.ones(terms.size), (np.arange(400).repeat(3), terms.ravel())))
    assert manual.segment_variance(shares) == pytest.approx(np.diag(zone @ x @ covariance @ x.T @ zone.T), rel=0.02)


def test_well_evidenced_levels_agree_with_an_ordinary_glm(book):
    rows = book.assign(claims=np.random.default_rng(0).poisson(50 * book["true_rate"] * book["exposure"]))
    design = sm.add_constant(pd.get_dummies(rows[["cover", "use"]], drop_first=True, dtype=float))
    reference = sm.GLM(rows["claims"], design, sm.families.Poisson(), exposure=rows["exposure"]).fit().predict(design)
    assert manual_only(rows, ["cover", "use"]).predict(rows) == pytest.approx(reference, rel=0.01)


@pytest.mark.parametrize("levels", [40, 400])
def test_p_is_buhlmann_straubs_weight_on_the_prior(levels):
    random = np.random.default_rng(levels)
    names = np.array(["".join(random.choice(list("abcdefgh"), 6)) for _ in range(levels)])
    level = random.choice(levels, 40_000, p=random.dirichlet(np.full(levels, 0.8)))
    rates = random.gamma(1 / 0.06, 0.06 * 0.15, levels)
    frame = pd.DataFrame({"level": names[level], "exposure": 1.0, "claims": random.poisson(rates[level])})
    model = manual_only(frame, ["level"])
    found = frame.assign(p=model.credibility_weights(frame), squares=frame["claims"] ** 2).groupby("level")
    totals = found[["exposure", "exposure", "claims", "squares"]].sum().to_numpy(float).T
    z = totals[1] / (totals[1] + 1 / (model.between_variance_ * model.prior_))
    assert np.abs(found["p"].mean() - (1 - z)).mean() < 0.05
    # With the classical estimate of the variance between risks, which has its own sampling error.
    assert np.abs(found["p"].mean() - (1 - buhlmann_straub(*totals))).mean() < 0.1
    assert model.between_variance_ == pytest.approx(0.06, rel=0.5)


@pytest.mark.parametrize("as_number", [False, True])
def test_thin_codes_borrow_from_their_leading_characters(as_number):
    random, n = np.random.default_rng(0), 60_000
    by_department = random.permutation(np.geomspace(0.11, 0.22, 96))
    department, commune = random.integers(1, 96, n), random.integers(1, 900, (96, 150))[:, random.integers(150, size=n)]
    code = pd.Series(department * 1000 + commune[department, np.arange(n)])
    frame = pd.DataFrame({"code": code if as_number else code.map("{:05}".format), "exposure": 1.0})
    model = manual_only(frame.assign(claims=random.poisson(by_department[department])), ["code"])
    unseen = pd.DataFrame({"code": [d * 1000 + 999 if as_number else f"{d:02}999" for d in range(1, 96)]})
    assert np.corrcoef(model.predict(unseen), by_department[1:])[0, 1] > 0.8
    assert np.log(model.predict(frame) / by_department[department]).std() < 0.11
    assert model.unseen(unseen)["code"].all()


def test_a_postcode_falls_back_to_its_sector_district_and_area():
    levels = ["E1 1AA", "E1 1AB", "E1 2AA", "E111AA", "EC1A 1BB", "N7 6AA"]
    parents = find_parents(levels)

    def parent(code):
        row = parents.row_of(code, -1)
        return None if row < 0 else parents.names[row - len(levels)]

    wanted = {"E1 1ZZ": "E1 1", "E11ZZ": "E1 1", "E11 1ZZ": "E11 1", "E1 9ZZ": "E1", "E19ZZ": "E1", "E119ZZ": "E11"}
    wanted |= {"E14 9ZZ": "E", "EC2 1AA": "EC", "EH1 1AA": None}
    assert {code: parent(code) for code in wanted} == wanted
    assert not find_parents([f"B{n}" for n in range(1, 15)]).names


def test_latitude_and_longitude_make_one_smooth_surface():
    random, n = np.random.default_rng(0), 60_000
    frame = pd.DataFrame(
        {"RiskLatitude": random.uniform(50, 55, n), "risk_lon": random.uniform(-4, 1, n), "exposure": 1.0}
    )
    north, east = frame["RiskLatitude"] - 52.5, frame["risk_lon"] + 1.5
    # Two cities on one diagonal, which no pair of one-way curves can draw.
    rate = 0.15 * np.exp(
        0.9 * (np.exp(-(np.hypot(north - 1, east - 1) ** 2)) + np.exp(-(np.hypot(north + 1, east + 1) ** 2)))
    )
    frame["claims"], names = random.poisson(rate), ["RiskLatitude", "risk_lon"]
    model, apart = manual_only(frame, [], names), manual_only(frame, [], names, coordinate_cols=())
    assert np.log(model.predict(frame) / rate).std() < 0.08 < 0.12 < np.log(apart.predict(frame) / rate).std()
    path = model.predict(pd.DataFrame({"RiskLatitude": np.linspace(50.1, 54.9, 2000), "risk_lon": -0.5}))
    assert np.abs(np.diff(np.log(path))).max() < 0.1
    found = model.explain(frame)
    assert rate.between(found["lower"], found["upper"]).mean() > 0.9
