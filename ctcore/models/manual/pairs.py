"""What the manual leaves in each pair of factors: which pairs earn a table, and how much variance the rest leave."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import special

from ctcore.arrays import Floats
from ctcore.models.manual.cells import raked
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.terms import COARSE_CUTS, FINE_CUTS, Axis, Places, Term, two_way, two_way_root

MOST_FACTORS = 14  # the strongest, whose pairs are examined
MOST_TABLES = 5
# Before the claims are seen, all interactions together are expected to have this share of the factors' own variance,
# and at least the floor. Most pairs have next to none and a few have much, so each pair's variance is a skewed gamma.
INTERACTION_SHARE, INTERACTION_FLOOR, SHAPE = 0.03, 0.002, 0.1
_VARIANCES = np.geomspace(1e-7, 0.3, 40)


@dataclass(frozen=True)
class Pair:
    """A possible table, in the directions that the claims measure independently."""

    term: Term
    entries: Places
    directions: Floats  # (cells, directions), scaled so that the table's kernel is their product with themselves
    information: Floats  # in each direction
    log_prior: Floats  # the log chance of each of `_VARIANCES`

    def scores(self, residual: Floats) -> Floats:
        """Return the residual claims' score in each direction."""
        return np.asarray(np.bincount(self.entries, residual, len(self.directions)) @ self.directions)

    def evidence(self, scores: Floats) -> Floats:
        """Return the log marginal likelihood of each variance, against none."""
        ratio = 1 + np.outer(_VARIANCES, self.information)
        return np.asarray((_VARIANCES[:, None] * scores**2 / ratio - np.log(ratio)).sum(1) / 2)

    def posterior(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return, in each direction, the mean of the posterior variance, and the variance of the posterior mean."""
        chance = special.softmax(self.log_prior + self.evidence(scores))
        variance = _VARIANCES[:, None] / (1 + np.outer(_VARIANCES, self.information))
        return chance @ variance, (chance @ variance**2 - (chance @ variance) ** 2) * scores**2


def candidates(
    factors: list[Factor], strength: dict[int, float], rows: list[Places], weight: Floats, *, fine: bool
) -> list[Pair]:
    """Return a possible table for each pair of the strongest factors.

    `strength` is the variance of each factor's own effects, for those that can be in a table.
    """
    chosen = sorted(sorted(strength, key=strength.__getitem__, reverse=True)[:MOST_FACTORS])
    shares = {
        pair: ((strength[pair[0]] + 1e-3) * (strength[pair[1]] + 1e-3)) ** 0.5 for pair in combinations(chosen, 2)
    }
    total, pairs = INTERACTION_SHARE * sum(strength.values()) + INTERACTION_FLOOR, []
    axes = {t: Axis.of(factors[t], FINE_CUTS if fine else COARSE_CUTS) for t in chosen}
    groups = {t: axes[t].groups.astype(np.int16).take(rows[t]) for t in chosen}
    for (a, b), share in shares.items():
        term, root = two_way((a, b), axes[a], axes[b]), two_way_root(axes[a], axes[b])
        entries = groups[a] * term.shape[1] + groups[b]
        if root.size:
            information, turn = np.linalg.eigh(root.T * np.bincount(entries, weight, term.size) @ root)
            log_prior = _log_prior(total * share / sum(shares.values()))
            pairs.append(Pair(term, entries, root @ turn, information.clip(min=0), log_prior))
    return pairs


def _log_prior(mean: float) -> Floats:
    """Return a log prior on a pair's variance: a gamma, and a small chance of any size, so that plain evidence wins."""
    chance = np.diff(special.gammainc(SHAPE, np.append(0, _VARIANCES * 1.2) * SHAPE / mean))
    return np.asarray(np.log(chance + 1e-4))


def choose(pairs: list[Pair], claims: Floats, expected: Floats, rows: list[Places]) -> list[Term]:
    """Choose tables one at a time by marginal likelihood, for as long as each beats the luck of the search."""
    chosen: list[Term] = []
    left, bar = list(pairs), 1 + np.log(max(len(pairs), 1))
    while left and len(chosen) < MOST_TABLES:
        expected = raked(expected, claims, rows)
        residual = claims - expected
        gains = [pair.evidence(pair.scores(residual)).max() for pair in left]
        if max(gains) < bar:
            break
        best = left.pop(int(np.argmax(gains)))
        scores = best.scores(residual)
        expected = expected * np.exp(best.directions @ (best.posterior(scores)[0] * scores))[best.entries]
        chosen.append(best.term)
    return chosen


def interaction_variances(pairs: list[Pair], left: Floats, taken: Floats, weight: Floats) -> list[Floats]:
    """Return, for each pair's cells, the expected square of the interaction that the price lacks or has wrongly.

    `left` is the residual claims of the finished model, and `taken` those that its network accounts for. The clearest
    pairs go first, so that one interaction is not counted again in every pair that resembles its own.
    """
    by_pair = {}
    before, left = left + taken, left.astype(float)
    for k in sorted(range(len(pairs)), key=lambda k: -pairs[k].evidence(pairs[k].scores(before)).max()):
        pair = replace(pairs[k], entries=pairs[k].entries.astype(np.intp))  # or each use would convert them
        scores = pair.scores(before)
        variance, unsure = pair.posterior(scores)
        missed = pair.directions @ (variance * pair.scores(left))
        by_pair[k] = pair.directions**2 @ (variance + unsure) + missed**2
        for residual, effects in ((before, pair.directions @ (variance * scores)), (left, missed)):
            moved = effects.take(pair.entries)
            moved *= weight
            residual -= moved
    return [by_pair[k].reshape(pair.term.shape) for k, pair in enumerate(pairs)]
