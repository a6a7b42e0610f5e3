"""An unseen level borrows from the known levels whose policies its own policy resembles.

Resemblance is naive Bayes on the other factors. It is trusted only as far as it foretells each known level's
relativity when that level is left out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ctcore.arrays import Floats
from ctcore.models.manual import terms
from ctcore.models.manual.cells import at_most
from ctcore.models.manual.factors import Codes
from ctcore.models.manual.manual import Manual
from ctcore.models.manual.shards import crossed

LEAST_LEVELS, MOST_LEVELS = 5, 150
MOST_ROWS = 50_000
STEADYING = 30  # policies of the book's own mix, added to each level's
TEMPER = 0.5  # since the other factors repeat each other


@dataclass(frozen=True)
class Borrowing:
    """What one factor's unseen levels can borrow from its known ones."""

    effects: Floats  # (levels,)
    weights: Floats  # (levels,) logarithms of how well each is known
    likeness: dict[int, Floats]  # for each other factor, (its rows, levels)
    centre: float = 0.0
    trust: float = 0.0

    @classmethod
    def of(cls, manual: Manual, t: int, codes: Codes) -> Self | None:
        """Learn what factor `t` can borrow.

        `codes` are the learning rows'. None where nothing is to be borrowed; a code has its parents instead.
        """
        factor = manual.factors[t]
        count = len(factor.levels)
        if factor.parents.names or not LEAST_LEVELS <= count <= MOST_LEVELS or len(manual.factors) < 2:
            return None
        rows = manual.factor_rows(codes[at_most(np.arange(len(codes)), MOST_ROWS)]).astype(np.intp)
        rows = rows[:, rows[t] < count]
        likeness = {}
        for other, theirs in enumerate(manual.factors):
            if other != t:
                groups = terms.groups_of(theirs, terms.COARSE_CUTS)
                counts = crossed(groups[rows[other]], groups.max() + 1, rows[t], count, np.ones(rows.shape[1]))
                usual = (counts.sum(1, keepdims=True) + 0.5) / counts.sum()
                likeness[other] = (
                    TEMPER * np.log((counts + STEADYING * usual) / (counts.sum(0) + STEADYING) / usual)[groups]
                )
        levels = slice(manual.spans[t].start, manual.spans[t].start + count)
        known = manual.explained[levels] / (manual.explained + manual.unexplained)[levels].clip(min=1e-300) + 1e-9
        effects = manual.effects[levels]
        untrusted = cls(effects, np.log(known), likeness)

        borrowed = untrusted._borrowed(rows, without=rows[t])
        guess = np.bincount(rows[t], borrowed, count) / np.bincount(rows[t], minlength=count).clip(min=1)
        # Leaving a level out pulls its guess the other way, whatever it resembles.
        guess -= (known @ effects - known * effects) / (known.sum() - known)
        correlation = np.cov(guess, effects, aweights=known)
        if not correlation[0, 0] * correlation[1, 1] > 0:
            return None
        r = correlation[0, 1] / np.sqrt(correlation[0, 0] * correlation[1, 1])
        square = r**2 / max(1 - r**2, 1e-9) * (count - 2)
        if r <= 0 or square <= 1:
            return None
        trust = min(1.0, correlation[0, 1] / correlation[0, 0]) * (1 - 1 / square)
        return cls(effects, np.log(known), likeness, float(untrusted._borrowed(rows).mean()), float(trust))

    def _borrowed(self, rows: np.ndarray, without: np.ndarray | None = None) -> Floats:
        scores = self.weights + sum(table[rows[other]] for other, table in self.likeness.items())
        if without is not None:
            scores[np.arange(len(without)), without] = -np.inf
        return np.asarray((special.softmax(scores, axis=1) * self.effects).sum(1))

    def move(self, rows: np.ndarray) -> Floats:
        """Return the move in each log price. `rows` is (factors, policies)."""
        return self.trust * (self._borrowed(rows) - self.centre)
