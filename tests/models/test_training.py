import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from helpers import CATEGORICAL, CONTINUOUS, challengers, rivals_rates

from ctcore import CredibilityTransformer
from ctcore.families import TWEEDIE, Family
from ctcore.models.manual.cells import folds, folds_by_risk, merge_rows
from ctcore.models.manual.factors import encode, learn_factors
from ctcore.models.networks.architectures import choose_settings
from ctcore.models.networks.settings import DataSize
from ctcore.models.networks.training.batches import Batches, TrainingCells
from ctcore.models.networks.training.optimiser import orthogonalise
from ctcore.models.rivals.gbm import GBM
from ctcore.models.rivals.glm import GLM


class Tweedie(Family):
    name = "Tweedie"

    def __init__(self, power):
        self.power = power

    def loss(self, log_rate, rate, claims, exposure):
        p = self.power
        on_exposure = log_rate if p == 2 else rate ** (2 - p) / (2 - p)
        return exposure * on_exposure - claims * rate ** (1 - p) / (1 - p)

    def saturated(self, claims, exposure):
        raise NotImplementedError


def prepared(rows, architecture):
    claims, exposure = rows["claims"].to_numpy(float), rows["exposure"].to_numpy()
    factors = learn_factors(rows, exposure, CATEGORICAL, CONTINUOUS, ())
    cells = merge_rows(encode(factors, rows), claims, exposure, folds(encode(factors, rows), claims, exposure, None, 0))
    return factors, cells, choose_settings(architecture, DataSize(len(rows), len(cells.fold), claims.sum()), seed=0)


def test_a_risk_that_is_renumbered_at_renewal_stays_in_one_fold():
    random = np.random.default_rng(0)
    first = pd.DataFrame({name: random.integers(0, 20, 2000) for name in ("make", "region", "job", "age")})
    rows = pd.concat([first, first.assign(age=first["age"] + 1)], ignore_index=True)
    ones, numbers = np.ones(len(rows)), pd.Series(rows.index)

    def share_together(deal):
        return np.mean(deal[:2000] == deal[2000:])

    factors = learn_factors(rows, ones, ["make", "region", "job"], ["age"], ())
    by_risk = folds_by_risk(factors, encode(factors, rows), ones, ones, numbers, 0)
    assert share_together(by_risk) == 1
    assert np.bincount(by_risk).min() > 300
    assert share_together(folds(encode(factors, rows), ones, ones, numbers, 0)) < 0.15

    # A common mix of values is many risks.
    factors = learn_factors(rows, ones, ["make"], [], ())
    assert share_together(folds_by_risk(factors, encode(factors, rows), ones, ones, numbers, 0)) < 0.15


def test_a_gbm_of_money_that_stops_early_still_expects_the_whole_total():
    random = np.random.default_rng(0)
    rows, ones = pd.DataFrame(random.normal(size=(4000, 8))).add_prefix("x"), np.ones(4000)
    cost = random.poisson(0.05 * np.exp(rows["x0"])) * random.lognormal(7, 1.5, 4000)
    factors = learn_factors(rows, ones, [], list(rows), ())
    gbm = GBM.start(factors, rows, cost, ones, np.arange(4000) % 10 == 0, 0, family=TWEEDIE)()
    assert gbm.balance > 1.1 and gbm.predict(rows).sum() == pytest.approx(cost.sum(), rel=1e-5)


def test_a_thinned_pass_holds_every_claim_and_on_average_all_the_exposure(book):
    factors, cells, settings = prepared(book, "base")
    batches = Batches(TrainingCells(factors, cells, settings), range(2))
    drawn = [batch for _ in range(30) for batch in batches.epoch()]
    passes = 30 * batches.passes
    assert sum(len(batch[0]) for batch in drawn) / passes < 0.5 * len(cells.fold)
    for part, whole, tolerance in ((1, cells.totals, 1e-5), (2, cells.exposure, 0.005)):
        learned = [whole[cells.fold != member].sum() for member in range(2)]
        assert sum(batch[part].sum(1) for batch in drawn) / passes == pytest.approx(learned, rel=tolerance)


def test_a_small_portfolio_is_priced_nearer_the_truth_than_a_gbm_or_a_flat_rate_prices_it(book, fresh):
    rows = book.head(5000)
    model = CredibilityTransformer(n_runs=4).fit(rows, "claims", "exposure", CATEGORICAL, CONTINUOUS)
    rivals = rivals_rates(challengers(rows, rows["claims"], rows["exposure"]), fresh)
    ours, *theirs = (
        np.log(p / fresh["true_rate"]).std() for p in (model.predict(fresh), rivals["gbm"], rivals["flat"])
    )
    assert ours < min(theirs)
    assert model.prior_ == pytest.approx(model.fit_.mean_rate, rel=0.03)


def test_a_single_claim_is_enough_to_fit(book):
    rows = book.head(300).assign(claims=[1] + [0] * 299)
    model = CredibilityTransformer(epochs=1).fit(rows, "claims", "exposure", CATEGORICAL, CONTINUOUS)
    assert model.predict(rows) @ rows["exposure"] == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize(("power", "objective"), [(1.5, "tweedie"), (2.0, "gamma")])
def test_challengers_of_another_family_agree_with_statsmodels(book, power, objective):
    rows, random, names = book.head(6000), np.random.default_rng(0), ["cover", "use"]
    design = sm.add_constant(pd.get_dummies(rows[names], drop_first=True, dtype=float)).to_numpy()
    # Without an interaction, every family would give nearly the same fit.
    mean = np.exp(design @ np.linspace(0.2, 1, design.shape[1]) + 1.5 * design[:, 1] * design[:, -1])
    exposure = random.integers(1, 4, len(rows)).astype(float)
    amounts = random.gamma(2 * exposure, mean / 2)
    reference, poisson = (
        sm.GLM(amounts / exposure, design, sm.families.Tweedie(var_power=p), var_weights=exposure).fit().predict(design)
        for p in (power, 1)
    )
    assert not np.allclose(poisson, reference, rtol=0.05)

    fitted = challengers(rows, amounts, exposure, names, [], Tweedie(power))
    cells = merge_rows(
        encode(fitted.glms[""].factors, rows),
        amounts,
        exposure,
        folds(encode(fitted.glms[""].factors, rows), amounts, exposure, None, 0),
    )
    unshrunken = GLM.fit(fitted.glms[""].factors, cells, [1e-3], Tweedie(power))
    assert unshrunken.predict(rows) == pytest.approx(reference, rel=1e-3)
    # A Tweedie penalty is stated in rows with a cost.
    information = exposure.sum() * (amounts.sum() / exposure.sum()) ** (2 - power) / len(rows) if power < 2 else 1
    shrunken = GLM.fit(fitted.glms[""].factors, cells, [fitted.glms[""].level_penalty * information], Tweedie(power))
    assert rivals_rates(fitted, rows)["glm"] == pytest.approx(shrunken.predict(rows), rel=1e-3)
    assert f"objective={objective}" in fitted.gbm.trees
    assert np.log(rivals_rates(fitted, rows)["gbm"] / mean).std() < 0.1


@pytest.mark.parametrize("shape", [(3, 16, 32), (3, 32, 16)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    within = left.mT @ orthogonalise(matrices) @ right.mT
    values = within.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(within, torch.diag_embed(values), atol=1e-3, rtol=0)
    assert values.min() > 0.6 and values.max() < 1.3
