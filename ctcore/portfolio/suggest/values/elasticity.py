"""Measures how a column of counts rises with exposure. Claims do, and what was known at inception does not."""

from dataclasses import dataclass

import numpy as np

from ctcore.arrays import Floats

POWERS = np.arange(-4, 17) / 10
BEYOND_CHANCE = 8.0  # a lead in quasi-log-likelihood


@dataclass(frozen=True)
class Elasticity:
    """The Poisson quasi-log-likelihood that counts are proportional to each of `POWERS` of exposure."""

    likelihoods: Floats

    @classmethod
    def of(cls, counts: Floats, exposure: Floats) -> "Elasticity":
        usable = exposure > 0
        counts = np.nan_to_num(counts[usable]).clip(min=0)
        if not counts.any():
            return cls(np.zeros(len(POWERS)))
        # Exposure takes few values, or is rounded so that it does.
        logs, place = np.unique(np.log(exposure[usable]).round(2), return_inverse=True)
        rows, totals = np.bincount(place), np.bincount(place, counts)
        shares = np.exp(POWERS[:, None] * (logs - logs.mean()))
        shares /= (shares @ rows)[:, None]
        likelihoods = np.log(shares) @ totals
        expected = counts.sum() * shares[likelihoods.argmax()][place]
        # Unlike Pearson's, this estimate is not swayed by one claim on a day's cover.
        dispersion = max(((counts - expected) ** 2).sum() / counts.sum(), 1e-9)
        return cls(likelihoods / dispersion)

    @property
    def power(self) -> float:
        """The power that fits best, or 0 if the counts cannot tell it from that."""
        best = float(POWERS[self.likelihoods.argmax()])
        return best if self.lead(best, 0) > BEYOND_CHANCE else 0.0

    def lead(self, power: float, rival: float) -> float:
        """Return how much better one power fits than another."""
        ours, theirs = np.interp([power, rival], POWERS, self.likelihoods)
        return float(ours - theirs)
