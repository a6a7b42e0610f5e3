"""Solves a GLM of many factors or many levels, for which glum's Newton steps would be slow.

glum's own L-BFGS scales columns by their spread and not by their penalty, so thin levels take it hundreds of steps.
Here each factor's columns are first turned to have unit curvature, and the design matrix is never written out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse

from ctcore.arrays import Floats
from ctcore.families import Family, Link
from ctcore.models.manual.gaussian.covariance import spans_of

MOST_TURNED = 200  # columns of one factor; any more are only scaled
TOLERANCE = 1e-4  # of the gradient, in standard errors


@dataclass(frozen=True)
class Design:
    """A design matrix, as the product of two sparse ones."""

    one_hot: Any  # (policies, table rows)
    basis: Any  # (table rows, columns)
    widths: list[int]  # each factor's number of columns


def solve_wide(
    design: Design, penalty: Any, rates: Floats, weight: Floats, family: Family, link: Link
) -> tuple[float, Floats]:
    """Return the intercept, and each table row's effect, that minimise the deviance plus a quadratic penalty."""
    from glum import get_family, get_link

    distribution = get_family(family.glum_name)
    scale, mean = get_link(link.name, distribution), np.array([np.average(rates, weights=weight)])
    flat, one_hot = scale.link(mean), design.one_hot
    information = float((scale.inverse_derivative(flat) ** 2 / distribution.unit_variance(mean))[0] * weight.sum())
    share = weight @ one_hot / weight.sum()
    turn = _unit_curvature(design, penalty, share, information)
    basis, penalty = design.basis @ turn, turn.T @ penalty @ turn

    def tables(point: Floats) -> tuple[float, Floats]:
        """The first coordinate is the average policy's, so that it hardly depends on the others."""
        effects = basis @ point[1:]
        return float(flat[0] + point[0] / information**0.5 - share @ effects), effects

    def loss(point: Floats) -> tuple[float, Floats]:
        (intercept, effects), shrinking = tables(point), penalty @ point[1:]
        estimate = intercept + one_hot @ effects
        fitted = scale.inverse(estimate)
        slope = weight * distribution.unit_deviance_derivative(rates, fitted) * scale.inverse_derivative(estimate) / 2
        by_column = (slope @ one_hot - slope.sum() * share) @ basis + shrinking
        value = (distribution.deviance(rates, fitted, sample_weight=weight) + point[1:] @ shrinking) / 2
        return float(value), np.append(slope.sum() / information**0.5, by_column)

    options = {"gtol": TOLERANCE, "ftol": 1e-14, "maxiter": 5000}
    return tables(optimize.minimize(loss, np.zeros(1 + basis.shape[1]), jac=True, method="L-BFGS-B", options=options).x)


def _unit_curvature(design: Design, penalty: Any, share: Floats, information: float) -> Any:
    """Return the change of columns after which, at a flat rate, each factor's loss has a curvature of 1."""
    curvature = sparse.csr_array(information * design.basis.T @ sparse.diags_array(share) @ design.basis + penalty)
    average, blocks = share @ design.basis, []
    for span in spans_of(design.widths):
        block = curvature[span, span]
        if block.shape[0] > MOST_TURNED:
            blocks.append(sparse.diags_array(block.diagonal() ** -0.5))
        else:
            values, vectors = np.linalg.eigh(block.toarray() - information * np.outer(average[span], average[span]))
            blocks.append(sparse.coo_array(vectors / np.sqrt(values.clip(min=1e-12 * information))))
    return sparse.block_diag(blocks, format="csr")
