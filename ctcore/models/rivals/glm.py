"""A GLM of main effects: the challenger that an actuary would have built."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import sparse
from scipy.interpolate import BSpline
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.families import LOG, POISSON, Family, Link
from ctcore.models.manual.cells import LEAST_TUNED, Cells, thinned
from ctcore.models.manual.factors import Codes, Factor, encode, quantiles
from ctcore.models.rivals.wide_glm import Design, solve_wide

KNOTS = 9
# A ridge of k shrinks a level as credibility with a kappa of k claims would.
LEVEL_PENALTIES: Sequence[float] = (1000.0, 200.0, 40.0, 8.0)
MONEY_PENALTIES = (*LEVEL_PENALTIES, 1.5, 0.3, 0.05)  # a row's cost may be that of many claims
CURVE_PENALTY = 20.0  # on the differences between neighbouring spline coefficients
LEAST_FITTED = 600_000  # claim-free cells; of more than that, a sample is used
# A Newton step costs the cube of the columns, and on each row the square of the factors.
MOST_NEWTON_COLUMNS, MOST_NEWTON_FACTORS, MOST_NEWTON_CELLS = 1000, 20, 100_000


class GLM(BaseModel):
    """A GLM with shrunken levels and penalised cubic splines. `effects` is by table row, on the link's scale."""

    factors: list[Factor]
    intercept: float
    effects: list[float]
    level_penalty: float

    @staticmethod
    def fit(
        factors: list[Factor],
        cells: Cells,
        penalties: Sequence[float] = LEVEL_PENALTIES,
        family: Family = POISSON,
        link: Link = LOG,
    ) -> "GLM":
        """Fit the GLM with whichever of some penalties on its levels validates best."""
        solver = _PenaltyPath(factors, cells, family, link)
        # Its steps are so small that more threads only wait for each other, and on a busy machine that takes minutes.
        with threadpool_limits(1):
            return solver.solve(np.full(len(cells.fold), True), solver.best_of(penalties), LEAST_FITTED)

    def linear_predictor(self, codes: Codes) -> Floats:
        estimate: Floats = self.intercept + np.array(self.effects)[codes].sum(1)
        return estimate

    def predict(self, frame: pd.DataFrame, link: Link = LOG) -> Floats:
        return np.asarray(link.inverse(self.linear_predictor(encode(self.factors, frame))))


class _PenaltyPath:
    """Fits a GLM under one penalty after another, each starting from the last."""

    def __init__(self, factors: list[Factor], cells: Cells, family: Family, link: Link) -> None:
        from glum import GeneralizedLinearRegressor

        self.factors, self.cells, self.family, self.link = factors, cells, family, link
        columns, on_levels, on_curves = zip(*map(_basis, factors), strict=True)
        self.basis, self.widths = sparse.block_diag(columns, format="csr"), [part.shape[1] for part in columns]
        self.on_levels, self.on_curves = (sparse.block_diag(parts, format="csc") for parts in (on_levels, on_curves))
        self.is_large = self.basis.shape[1] > MOST_NEWTON_COLUMNS or len(factors) > MOST_NEWTON_FACTORS
        self.is_large |= len(cells.fold) > MOST_NEWTON_CELLS
        self.glum = GeneralizedLinearRegressor(
            family=family.glum_name, link=link.name, l1_ratio=0, warm_start=True, gradient_tol=1e-6, check_input=False
        )

    def solve(self, chosen: NDArray[np.bool_], penalty: float, least: int) -> GLM:
        cells = self.cells
        # With no claim there is no rate to fit.
        rows = np.flatnonzero(chosen if cells.totals[chosen].any() else cells.exposure)
        kept, chance = thinned(cells.totals[rows], cells.exposure[rows], least)
        rows = rows[kept]
        codes, exposure = cells.codes[rows], cells.exposure[rows] / chance
        if np.ptp(rates := cells.totals[rows] / exposure) <= 1e-6 * rates.max():  # which glum refuses
            flat = [0.0] * self.basis.shape[0]
            return GLM(
                factors=self.factors, intercept=self.link.of_rate(rates.mean()), effects=flat, level_penalty=penalty
            )
        starts = np.arange(0, codes.size + 1, codes.shape[1])
        # A factor with one value here would repeat the intercept, and glum cannot standardise it.
        varies = np.tile(np.ptp(codes, axis=0) > 0, len(codes)).astype(float)
        one_hot = sparse.csr_matrix((varies, codes.ravel(), starts), (len(codes), self.basis.shape[0]))
        # Amounts may hold next to no signal, so their curves are tuned with their levels.
        on_curves = CURVE_PENALTY if self.family is POISSON else np.clip(CURVE_PENALTY, penalty, 2.5 * penalty)
        quadratic = penalty * self.on_levels + on_curves * self.on_curves
        if self.is_large:
            design, outcomes = Design(one_hot, self.basis, self.widths), (rates.astype(float), exposure.astype(float))
            intercept, effects = solve_wide(design, quadratic, *outcomes, self.family, self.link)
        else:
            self.glum.set_params(alpha=1 / exposure.sum(), P2=quadratic)
            self.glum.fit((one_hot @ self.basis).tocsc(), rates, sample_weight=exposure)
            intercept, effects = self.glum.intercept_, self.basis @ self.glum.coef_
        return GLM(factors=self.factors, intercept=intercept, effects=effects.tolist(), level_penalty=penalty)

    def best_of(self, penalties: Sequence[float]) -> float:
        """Choose the penalty that does best on a fifth of the learning set."""
        cells, held = self.cells, self.cells.fold <= 1

        def loss(penalty: float) -> float:
            estimate = self.solve(~held, penalty, LEAST_TUNED).linear_predictor(cells.codes[held])
            rate = self.link.inverse(estimate)
            return float(self.family.loss(np.log(rate), rate, cells.totals[held], cells.exposure[held]).sum())

        return min(penalties, key=loss) if len(penalties) > 1 else penalties[0]


def _basis(factor: Factor) -> tuple[Any, Any, Any]:
    """Return columns for each of the factor's table rows, and their penalties as levels and as a curve."""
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
