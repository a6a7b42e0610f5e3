"""The rows on which a short tariff is made and validated: those that its model learned from, and no others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.families import Family
from ctcore.models.manual.cells import at_most, thinned
from ctcore.pricing.book import RenewalBook

VALIDATION_FOLDS = 5
MOST_LEARNED, LEAST_SCORED = 750_000, 150_000  # rows; and claim-free rows, on which each length is scored


@dataclass(frozen=True)
class LearningSample:
    """Some of a book's rows. Weights and residuals are over the dispersion, so that chance has a variance of 1."""

    family: Family
    places: NDArray[np.intp]  # in the book
    claims: Floats
    exposure: Floats
    fold: NDArray[np.intp]
    weight: Floats  # the information on each row's log rate
    residual: Floats  # the score of each row's log rate, at the fitted model's rate
    dispersion: float
    scored: NDArray[np.intp]  # places among these rows: all those with a claim, and a sample of the rest
    stands_for: Floats  # how many rows each of the scored ones stands for
    has_claims: bool  # or else the model's expected claims take their place

    @classmethod
    def of(cls, book: RenewalBook, estimate: Floats) -> Self:
        """Take a book's learning rows, which for a refit are all of them.

        If the model learned from none of its rows, they are all holdout. Tariffs are then set against `estimate`,
        the rates that are believed, and the claims give only the dispersion.
        """
        is_priced = (book["fitted"] > 0) & (book["exposure"] > 0)
        is_learning = is_priced & ((book["holdout"] == 0) | (book.tested is not None))
        has_claims = bool(book["claims"][is_learning].any())
        places = at_most(np.flatnonzero(is_learning if has_claims else is_priced), MOST_LEARNED)
        claims, exposure = book["claims"][places], book["exposure"][places]
        policy = np.unique(book["policy"][places], return_inverse=True)[1]
        rate = book["fitted"][places]
        rate = rate * (claims.sum() / (rate @ exposure) or 1.0)
        weight = exposure * rate ** (2 - book.family.power)
        residual = (claims - rate * exposure) * rate ** (1 - book.family.power)
        dispersion = float((np.bincount(policy, residual) ** 2).sum() / weight.sum())
        if has_claims:
            scored, chance = thinned(claims, exposure, LEAST_SCORED)
        else:
            expected = estimate[places] * exposure
            claims, residual = expected * (rate @ exposure) / expected.sum(), np.zeros(len(places))
            scored = at_most(np.arange(len(places)), LEAST_SCORED)
            chance = np.full(len(scored), len(scored) / len(places))
        return cls(
            family=book.family,
            places=places,
            claims=claims.astype(float),
            exposure=exposure,
            fold=np.random.default_rng(0).permutation(policy.max() + 1)[policy] % VALIDATION_FOLDS,
            weight=weight / dispersion,
            residual=residual / dispersion,
            dispersion=dispersion,
            scored=scored,
            stands_for=1 / chance,
            has_claims=has_claims,
        )

    def deviance(self, log_rates: Floats) -> float:
        """Return the scaled deviance of the scored rows' rates, less a constant, once they are at the claims' level."""
        claims, exposure, rates = self.claims[self.scored], self.exposure[self.scored], np.exp(log_rates)
        level = (claims @ self.stands_for) / (rates * exposure @ self.stands_for)
        loss = self.family.loss(log_rates + np.log(level), rates * level, claims, exposure)
        return float(2 * loss @ self.stands_for / self.dispersion)

    def noise(self, log_rates: Floats, others: Floats) -> float:
        """Return the standard error of the difference between two tariffs' `deviance`."""
        weight, gap = self.weight[self.scored] * self.stands_for, log_rates - others
        return float(2 * np.sqrt(weight @ (gap - np.average(gap, weights=weight)) ** 2))
