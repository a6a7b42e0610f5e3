"""The GLM and the GBM that every model is compared with. Both are tuned on a fold of the learning set."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse
from scipy.interpolate import BSpline

from ctcore.models.cells import Cells, folds, merge_rows
from ctcore.models.factors import Factor, encode, learn_factors, quantiles
from ctcore.models.inputs import Floats, numbers

KNOTS = 9
LEVEL_PENALTIES = (1000.0, 200.0, 40.0, 8.0)  # a ridge of k shrinks a level as credibility with kappa = k claims would
CURVE_PENALTY = 20.0  # on the differences between neighbouring spline coefficients
LEAVES = (7, 31)
MOST_TUNING_ROWS, MOST_GLM_ROWS = 1_000_000, 2_000_000


class GLM(BaseModel):
    """Poisson, log link, main effects: shrunken levels and penalised cubic splines. `effects` is by table row."""

    factors: list[Factor]
    intercept: float
    effects: list[float]
    level_penalty: float

    @classmethod
    def fit(cls, factors: list[Factor], cells: Cells, penalties: Sequence[float] = LEVEL_PENALTIES) -> "GLM":
        from glum import GeneralizedLinearRegressor

        parts = [_basis(factor) for factor in factors]
        basis = sparse.block_diag([part[0] for part in parts], format="csr")
        on_levels, on_curves = (sparse.block_diag([part[i] for part in parts], format="csc") for i in (1, 2))
        glm = GeneralizedLinearRegressor(family="poisson", l1_ratio=0, warm_start=True, gradient_tol=1e-6)

        def solve(rows: Any, penalty: float) -> "GLM":
            codes, exposure = cells.codes[rows], cells.exposure[rows].astype(float)
            starts = np.arange(0, codes.size + 1, codes.shape[1])
            chosen = sparse.csr_matrix((np.ones(codes.size), codes.ravel(), starts), (len(codes), basis.shape[0]))
            glm.set_params(alpha=1 / exposure.sum(), P2=penalty * on_levels + CURVE_PENALTY * on_curves)
            glm.fit((chosen @ basis).tocsc(), cells.claims[rows] / exposure, sample_weight=exposure)
            effects = (basis @ glm.coef_).tolist()
            return cls(factors=factors, intercept=glm.intercept_, effects=effects, level_penalty=penalty)

        def validation_loss(penalty: float) -> float:
            learning, held = np.flatnonzero(cells.fold > 1), cells.fold <= 1
            estimate = solve(_at_most(learning, MOST_TUNING_ROWS), penalty).log_frequency(cells.codes[held])
            return float(cells.exposure[held] @ np.exp(estimate) - cells.claims[held] @ estimate)

        tunable = len(penalties) > 1 and cells.claims[cells.fold > 1].any()
        return solve(
            _at_most(np.arange(len(cells.fold)), MOST_GLM_ROWS),
            min(penalties, key=validation_loss) if tunable else penalties[0],
        )

    def log_frequency(self, codes: Any) -> Floats:
        estimate: Floats = self.intercept + np.array(self.effects)[codes].sum(1)
        return estimate

    def predict(self, frame: pd.DataFrame) -> Floats:
        return np.exp(self.log_frequency(encode(self.factors, frame)))


class GBM(BaseModel):
    """LightGBM on rates weighted by exposure, stopped early on a tenth of the learning set."""

    factors: list[Factor]
    trees: str
    leaves: int

    @classmethod
    def fit(
        cls,
        factors: list[Factor],
        frame: pd.DataFrame,
        claims: Floats,
        exposure: Floats,
        held: Any,
        seed: int,
        leaves: Sequence[int] = LEAVES,
    ) -> Self:
        import lightgbm

        large = len(frame) > MOST_TUNING_ROWS
        if large and len(leaves) > 1:
            few = _at_most(np.arange(len(frame)), MOST_TUNING_ROWS)
            leaves = [cls.fit(factors, frame.iloc[few], claims[few], exposure[few], held[few], seed).leaves]
        features, rate = _features(factors, frame), claims / exposure
        held = held if claims[~held].any() else np.zeros_like(held)
        categorical = [t for t, factor in enumerate(factors) if factor.kind == "categorical"]
        settings = {
            "objective": "poisson",
            "learning_rate": 0.15 if large else 0.05,
            "min_data_in_leaf": 100,
            "feature_fraction": 0.8,
        }
        settings |= {
            "seed": seed,
            "deterministic": True,
            "force_row_wise": True,
            "verbose": -1,
            "feature_pre_filter": False,
        }
        learning = lightgbm.Dataset(
            features[~held], rate[~held], weight=exposure[~held], categorical_feature=categorical
        )
        checked = held if held.any() else ~held
        validation = learning.create_valid(features[checked], rate[checked], weight=exposure[checked])
        fits = {
            count: lightgbm.train(
                settings | {"num_leaves": count},
                learning,
                3000,
                [validation],
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
            )
            for count in leaves
        }
        best = min(fits, key=lambda count: fits[count].best_score["valid_0"]["poisson"])
        return cls(factors=factors, trees=fits[best].model_to_string(), leaves=best)

    def predict(self, frame: pd.DataFrame) -> Floats:
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.trees).predict(_features(self.factors, frame)))


class Challengers(BaseModel):
    frequency: float
    glm: GLM | None = None
    gbm: GBM | None = None

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        claims: Floats,
        exposure: Floats,
        categorical: Sequence[str],
        continuous: Sequence[str],
        policy_col: str | None = None,
        seed: int = 0,
    ) -> Self:
        frequency = claims.sum() / exposure.sum()
        if not (categorical or continuous):
            return cls(frequency=frequency)
        factors = learn_factors(frame, exposure, categorical, continuous, (), bounded=False)
        codes, policy = encode(factors, frame), frame[policy_col] if policy_col else None
        glm = GLM.fit(factors, merge_rows(codes, claims, exposure, policy, seed))
        gbm = GBM.fit(factors, frame, claims, exposure, folds(codes, claims, exposure, policy, seed) == 0, seed)
        return cls(frequency=frequency, glm=glm, gbm=gbm)

    def predict(self, frame: pd.DataFrame) -> dict[str, Floats]:
        fitted = {name: model.predict(frame) for name, model in (("glm", self.glm), ("gbm", self.gbm)) if model}
        return fitted | {"flat": np.full(len(frame), self.frequency)}


def _at_most(rows: Any, most: int) -> Any:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _basis(factor: Factor) -> tuple[Any, Any, Any]:
    """Columns for each of the factor's table rows, and their penalties as levels and as a curve."""
    n, points, years = len(factor.points), np.array(factor.points), np.array(factor.exposure)
    own = sparse.eye(factor.n_rows, format="csc")[:, n : factor.unseen_row]
    knots = np.unique(quantiles(points, years[:n], np.linspace(0, 1, KNOTS))) if n else points
    if n < 2 or points[0] == points[-1]:
        return own, sparse.eye(own.shape[1]), sparse.csc_matrix((own.shape[1], own.shape[1]))
    knots = np.unique([points[0], *knots, points[-1]])
    spline = BSpline.design_matrix(points, np.pad(knots, 3, mode="edge"), 3).toarray()
    # A missing or unseen value takes the curve's average.
    curve = np.vstack([spline, np.tile(years[:n] @ spline / years[:n].sum(), (2, 1))])
    steps = np.diff(np.eye(curve.shape[1]), axis=0)
    roughness = steps.T @ steps + 1e-3 * np.eye(curve.shape[1])
    return (
        sparse.hstack([sparse.csc_matrix(curve), own]),
        sparse.diags(np.append(np.zeros(curve.shape[1]), 1.0)),
        sparse.csc_matrix(np.pad(roughness, (0, 1))),
    )


def _features(factors: list[Factor], frame: pd.DataFrame) -> Any:
    features = np.empty((len(frame), len(factors)), dtype=np.float32)
    for t, factor in enumerate(factors):
        features[:, t] = (
            factor.rows_of(frame[factor.name]) if factor.kind == "categorical" else numbers(frame[factor.name])
        )
    return features
