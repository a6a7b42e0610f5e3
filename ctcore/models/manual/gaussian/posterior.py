"""The Gaussian posterior of a manual's cells, whose prior has a block for each table.

Solving them together costs the cube of their number. In a wide manual, though, the claims say next to nothing in most
directions, such as one band's own effect. So only the clear directions are solved together, and the faint ones table by
table. The effects are exact either way. Shapes: D cells, and K clear directions.
"""

from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, gmres

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.gaussian.covariance import MOST_EXACT_CELLS, root_of, spans_of, times_blocks

FAINT = 0.05  # a direction's prior variance, over that of the claims' own estimate
UNSETTLED = "Training did not settle. Look for claim counts that are far too large for their exposure."


class CellPosterior:
    """The posterior, given each table's prior covariance, and the likelihood's information and score at zero.

    Attributes
    ----------
    effects
        The posterior mean.
    dual
        What is left of the score at that mean.
    precisions
        Each table's block of the information, once all the effects are integrated out.
    """

    def __init__(self, priors: list[Floats], information: Floats, score: Floats) -> None:
        self._priors = priors
        self._spans = spans = spans_of([len(prior) for prior in priors])
        self._faint_posteriors: list[Floats] = []
        try:
            if is_wide := len(score) > MOST_EXACT_CELLS:
                by_cell = information.diagonal()
                self._roots = [_clear_root(prior, by_cell[span]) for prior, span in zip(priors, spans, strict=True)]
            else:
                self._roots = [root_of(prior) for prior in priors]
            # The prior is singular, so it is never inverted.
            overlap = times_blocks(information, self._roots)
            system = np.eye(overlap.shape[1]) + times_blocks(overlap.T, self._roots)
            self._factor = linalg.cholesky(system, lower=True)
        except ValueError as error:  # which is also what linear algebra raises
            raise InputError(UNSETTLED) from error

        self._taken = taken = self._whitened(overlap.T)
        self.dual = score - self._whitened(times_blocks(score, self._roots)) @ taken
        self.precisions = [information[span, span] - taken[:, span].T @ taken[:, span] for span in spans]
        if is_wide:
            self._add_faint_directions(information)
        self.effects = times_blocks(self.dual, priors)

    def _add_faint_directions(self, information: Floats) -> None:
        faint = [prior - root @ root.T for prior, root in zip(self._priors, self._roots, strict=True)]
        for t, prior in enumerate(faint):
            kept = np.linalg.inv(np.eye(len(prior)) + self.precisions[t] @ prior)
            self.precisions[t] = kept @ self.precisions[t]
            self._faint_posteriors.append(prior @ kept)

        def with_faint(dual: Floats) -> Floats:
            effects = times_blocks(dual, faint)
            return np.asarray(dual + information @ effects - self._taken @ effects @ self._taken)

        # This is close to the identity, so a few rounds solve it.
        system = LinearOperator(information.shape, with_faint, dtype=float)
        self.dual = gmres(system, self.dual, rtol=1e-7, atol=0, maxiter=10)[0]

    @cached_property
    def prior(self) -> Floats:
        """The prior covariance, (D, D)."""
        return np.asarray(linalg.block_diag(*self._priors))

    @cached_property
    def covariance(self) -> Floats:
        """The posterior covariance, (D, D)."""
        root = self._whitened(linalg.block_diag(*self._roots).T)
        if not self._faint_posteriors:
            return np.asarray(root.T @ root)
        # The clear directions make up for the faint ones' errors as far as they can.
        shared = times_blocks(self._taken, self._faint_posteriors)
        half = root.T @ ((np.eye(len(root)) + shared @ self._taken.T) @ root / 2 - shared)
        for span, own in zip(self._spans, self._faint_posteriors, strict=True):
            half[span, span] += own / 2
        return np.asarray(half + half.T)

    def _whitened(self, values: Floats) -> Floats:
        return np.asarray(linalg.solve_triangular(self._factor, values, lower=True, check_finite=False))


def _clear_root(prior: Floats, information: Floats) -> Floats:
    """Return a square root of the part of a table's prior that its cells' information can tell from nothing."""
    scale = np.sqrt(information.clip(min=0))
    clarity, directions = np.linalg.eigh(prior * scale * scale[:, None])
    is_clear = clarity > FAINT
    return np.asarray(prior * scale @ directions[:, is_clear] / np.sqrt(clarity[is_clear]))
