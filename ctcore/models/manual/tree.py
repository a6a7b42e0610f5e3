"""A factor of many levels, as a tree in which each code's effect is its parent's plus a departure of its own.

The tree is integrated out from the leaves up, so the work grows with the number of levels and not with its cube.
Shapes: D cells of the other tables, and N nodes in a tier.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.terms import Places


@dataclass(frozen=True)
class Tier:
    """One level of a tree."""

    rows: slice  # of the factor's table
    parent: Places  # each node's place in the tier above; all 0 in the widest


@dataclass(frozen=True)
class TierSums:
    """What the claims below each node of a tier say of its effect."""

    information: Floats  # (N,)
    score: Floats  # (N,)
    overlap: Floats  # (N, D) information shared with the other tables
    keep: Floats  # (N,) the weight on its parent: 1 - Z


@dataclass(frozen=True)
class TreePosterior:
    """The posterior of a tree's effects.

    It is by table row. A node's error is its own, plus `keep` x its parent's, less `leaning` @ the other tables'.
    """

    effects: Floats
    leaning: Floats  # (rows, D)
    keep: Floats
    own: Floats  # a variance
    variance: Floats  # given the other tables
    fit: Floats  # for each tier, the sum of its squared departures
    freedom: Floats  # and its effective number of parameters
    sharpness: Floats  # and the sum of their squares


class Tree:
    """One factor's levels and their parents, tier by tier."""

    def __init__(self, t: int, factor: Factor) -> None:
        self.t, self.factor = t, factor
        leaves = len(factor.levels)
        edges = leaves + np.cumsum([0, *factor.parents.tiers])
        spans = [*map(slice, edges[:-1], edges[1:]), slice(0, leaves)]
        above = np.array(factor.parents.parent_of or [-1] * leaves, dtype=np.intp)
        starts = [-1, *(span.start for span in spans[:-1])]
        self.tiers = [Tier(span, above[span] - start) for span, start in zip(spans, starts, strict=True)]

    def upward_pass(self, variances: Floats, information: Floats, score: Floats, overlap: Floats) -> list[TierSums]:
        """Return each tier's sums, widest first, from the leaves'."""
        by_tier: list[TierSums] = []
        for tier, variance in zip(self.tiers[::-1], variances[::-1], strict=True):
            keep = 1 / (1 + variance * information)
            by_tier.insert(0, TierSums(information, score, overlap, keep))
            upward: Any = sparse.csr_array((keep, (tier.parent, np.arange(len(keep)))))
            information, score, overlap = upward @ information, upward @ score, upward @ overlap
        return by_tier

    def explained(self, variances: Floats, evidence: list[TierSums]) -> tuple[Floats, Floats]:
        """Return what the tree takes from the other tables' information (D, D) and score (D,)."""
        information, score = 0.0, 0.0
        for variance, tier in zip(variances, evidence, strict=True):
            root = tier.overlap * np.sqrt(variance * tier.keep)[:, None]
            information += root.T @ root
            score += (variance * tier.keep * tier.score) @ tier.overlap
        return np.asarray(information), np.asarray(score)

    def downward_pass(
        self, variances: Floats, evidence: list[TierSums], others: Floats, covariance: Floats
    ) -> TreePosterior:
        """Return the posterior, from the widest tier down, given the other tables' effects and their covariance."""
        rows, size = self.factor.n_rows, len(others)
        effects, keep, own_variance, given = np.zeros((4, rows))
        leaning, sums, above = np.zeros((rows, size)), [], slice(rows - 1, rows)  # the unseen row stands for the root
        for tier, variance, tier_sums in zip(self.tiers, variances, evidence, strict=True):
            parent, step = above.start + tier.parent, variance * tier_sums.keep
            departure = step * (tier_sums.score - tier_sums.overlap @ others - tier_sums.information * effects[parent])
            lean = step[:, None] * (tier_sums.overlap - tier_sums.information[:, None] * leaning[parent])
            effects[tier.rows], leaning[tier.rows] = effects[parent] + departure, leaning[parent] + lean
            keep[tier.rows], own_variance[tier.rows] = tier_sums.keep, step
            given[tier.rows] = step + tier_sums.keep**2 * given[parent]
            single = lean.astype(np.float32)
            posterior_variance = step + (1 - tier_sums.keep) ** 2 * given[parent]
            posterior_variance += np.einsum("nd,nd->n", single @ covariance.astype(np.float32), single)
            credibility = (1 - posterior_variance / variance).clip(min=0)
            sums.append([departure @ departure, credibility.sum(), credibility @ credibility])
            above = tier.rows
        return TreePosterior(effects, leaning, keep, own_variance, given, *np.array(sums).T)
