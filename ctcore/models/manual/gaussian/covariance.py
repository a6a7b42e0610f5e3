"""The covariance of a manual's cells, in a form that stays small when the manual is wide."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import squareform

from ctcore.arrays import Floats
from ctcore.models.saving import Arrays, under

MOST_EXACT_CELLS = 800  # up to which a manual's errors are worked out and stored in full
# Between tables, the most correlated directions are kept: at least this many, and all that reach this correlation.
LEAST_DIRECTIONS, SHARED = 500, 0.1


@dataclass(frozen=True)
class CellCovariance:
    """Each table's own block in full, and the blocks between tables along the few directions that they share."""

    blocks: list[Floats]  # (cells, cells); a narrow manual has just one, of all its cells
    directions: list[Floats]  # (cells, directions)
    shared: Floats  # between all the directions: the triangle above the diagonal

    @classmethod
    def exact(cls, covariance: Floats) -> Self:
        return cls([covariance], [], np.zeros(0))

    @classmethod
    def of(cls, covariance: Floats, sizes: list[int]) -> Self:
        """Return a covariance, compressed if it is large. `sizes` is each table's number of cells."""
        if len(covariance) <= MOST_EXACT_CELLS:
            return cls.exact(covariance)
        spans = spans_of(sizes)
        blocks, roots, whiteners = [covariance[span, span] for span in spans], [], []
        for block in blocks:
            variances, axes = np.linalg.eigh(block)
            varies = variances > 1e-12 * max(variances[-1], 1e-6)
            roots.append(axes[:, varies] * np.sqrt(variances[varies]))
            whiteners.append(axes[:, varies] / np.sqrt(variances[varies]))
        correlation, spectra = times_blocks(times_blocks(covariance, whiteners).T, whiteners), []
        for span in spans_of([root.shape[1] for root in roots]):
            correlation[span, span] = 0
            spectra.append(np.linalg.eigh(correlation[span] @ correlation[span].T))
        most_shared = np.sort(np.concatenate([squares for squares, _ in spectra]))[-LEAST_DIRECTIONS:]
        bases = [axes[:, squares >= most_shared.min(initial=SHARED**2)] for squares, axes in spectra]
        by_direction = times_blocks(times_blocks(correlation, bases).T, bases)
        return cls(
            [block.astype(np.float32) for block in blocks],
            [(root @ basis).astype(np.float32) for root, basis in zip(roots, bases, strict=True)],
            squareform(by_direction, checks=False).astype(np.float32),
        )

    @cached_property
    def diagonal(self) -> Floats:
        return np.concatenate([block.diagonal() for block in self.blocks], dtype=float)

    @cached_property
    def full(self) -> Floats:
        """The whole matrix."""
        if not self.directions:
            return self.blocks[0]
        back = [basis.T for basis in self.directions]
        full = times_blocks(times_blocks(self._between, back).T, back)
        for block, span in zip(self.blocks, spans_of([len(block) for block in self.blocks]), strict=True):
            full[span, span] = block
        return full

    @cached_property
    def _between(self) -> Floats:
        count = sum(basis.shape[1] for basis in self.directions)
        return np.asarray(squareform(self.shared)[:count, :count], dtype=float)

    def of_sums(self, weights: Floats) -> Floats:
        """Return the variance of each weighted sum of the cells. `weights` is (sums, cells)."""
        variance = np.einsum("sd,sd->s", times_blocks(weights, self.blocks), weights)
        if self.directions:
            along = times_blocks(weights, self.directions)
            variance += np.einsum("sk,sk->s", along @ self._between, along)
        return np.asarray(variance)

    def arrays(self) -> Arrays:
        """Return the arrays that `restore` takes."""
        if not self.directions:
            return {"covariance": self.blocks[0]}
        arrays = {f"covariance.blocks.{t}": block for t, block in enumerate(self.blocks)}
        arrays |= {f"covariance.directions.{t}": basis for t, basis in enumerate(self.directions)}
        return arrays | {"covariance.shared": self.shared}

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        """Rebuild it from a manual's arrays."""
        if "covariance" in arrays:
            return cls.exact(arrays["covariance"])
        blocks, directions = under("covariance.blocks", arrays), under("covariance.directions", arrays)
        tables = [str(t) for t in range(len(blocks))]
        return cls([blocks[t] for t in tables], [directions[t] for t in tables], arrays["covariance.shared"])


def root_of(covariance: Floats) -> Floats:
    """Return a matrix whose product with its own transpose is this covariance, which may be singular."""
    factor, order, rank, _ = linalg.lapack.dpstrf(covariance, lower=1)
    return np.asarray(np.tril(factor)[np.argsort(order), :rank])


def spans_of(sizes: list[int]) -> list[slice]:
    """Return where each of some blocks lies, when they are put end to end."""
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]


def times_blocks(values: Floats, blocks: list[Floats]) -> Floats:
    """Multiply a vector or a matrix by a block-diagonal one, in double precision."""
    by_block = zip(blocks, spans_of([len(block) for block in blocks]), strict=True)
    return np.hstack([values[..., span] @ np.ascontiguousarray(block, dtype=float) for block, span in by_block])
