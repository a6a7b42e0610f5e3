"""Draws from the posterior of a regression whose effects have spike-and-slab priors.

Each effect is Gaussian: nearly always narrow (its spike), and now and then wide (its slab). Which of the two it is gets
Gibbs-sampled with the effects integrated out. A likelihood that is not Gaussian is linearised afresh in each round.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack

from ctcore.arrays import Floats

Mask = NDArray[np.bool_]
Normal = tuple[Floats, Floats]  # a likelihood's precision matrix, and its precision times its mean
BURN_IN, DRAWS_A_ROUND = 14, 10
CONVERGED = 1.05  # R-hat
MOST_RUNS = 3
CHANCE_WORTH = 60  # effects, in the prior for a chance that is learned


@dataclass(frozen=True)
class SpikeSlabTerm:
    """Some columns of the design, and their prior. Each number may also be an array, with one for each column."""

    columns: Floats  # (months, effects)
    spike: float | Floats  # standard deviation
    slab: float | Floats = 1.0
    chance: float | Floats = 0.0  # of the slab
    slab_mean: float | Floats = 0.0
    scales: Mapping[float, float] = field(default_factory=lambda: {1.0: 1.0})  # of the spike, with their chances
    learns_chance: bool = False
    starts_wide: bool = False


@dataclass(frozen=True)
class Posterior:
    """The draws, by the name of their term."""

    effects: dict[str, Floats]  # (draws, effects)
    wide: dict[str, Mask]  # whether each is in its slab
    scales: dict[str, Floats]  # (draws,)
    modes: Floats  # (draws, all the effects): where the likelihood was linearised for each
    r_hat: float


class _Chain:
    """One Markov chain over which effects are in their slabs, and over the spikes' scales."""

    def __init__(
        self, terms: Sequence[SpikeSlabTerm], likelihood: Callable[[Floats], Normal], random: np.random.Generator
    ):
        self.terms, self.likelihood, self.random = terms, likelihood, random
        sizes = [term.columns.shape[1] for term in terms]
        self.owner, self.design = np.repeat(range(len(terms)), sizes), np.hstack([term.columns for term in terms])
        self.spike, self.slab, self.chance, self.slab_mean, starts_wide = (
            np.concatenate(
                [np.broadcast_to(getattr(term, name), size) for term, size in zip(terms, sizes, strict=True)]
            )
            for name in ("spike", "slab", "chance", "slab_mean", "starts_wide")
        )
        self.wide, self.mode = starts_wide & (self.chance > 0), np.zeros(len(self.owner))
        self.scale = np.array([max(term.scales, key=term.scales.__getitem__) for term in terms])
        self.scaled = [place for place, term in enumerate(terms) if len(term.scales) > 1]

    def prior(self, wide: Mask, scale: Floats) -> tuple[Floats, Floats]:
        """Return each effect's precision and mean."""
        return np.where(wide, self.slab, self.spike * scale[self.owner]) ** -2.0, wide * self.slab_mean

    def solved(self, data: Normal, scale: Floats) -> tuple[Floats, Floats, float]:
        """Return the posterior precision's Cholesky factor, the posterior mean, and the log marginal likelihood."""
        precision, centre = self.prior(self.wide, scale)
        factor, score = cholesky(data[0] + np.diag(precision), check_finite=False), data[1] + precision * centre
        mean = cho_solve((factor, False), score, check_finite=False)
        fit = (score @ mean - precision @ centre**2 + np.log(precision).sum()) / 2 - np.log(factor.diagonal()).sum()
        return factor, mean, float(fit)

    def rescaled(self, data: Normal, number: int) -> tuple[Floats, Floats]:
        """Take one Metropolis step on one term's scale, and return the Cholesky factor and the mean."""
        factor, mean, fit = self.solved(data, self.scale)
        if self.scaled:
            place = self.scaled[number % len(self.scaled)]
            chances, proposed = self.terms[place].scales, self.scale.copy()
            step = list(chances).index(self.scale[place]) + self.random.choice([-1, 1])
            if 0 <= step < len(chances):
                proposed[place] = list(chances)[step]
                other = self.solved(data, proposed)
                odds = other[2] - fit + np.log(chances[proposed[place]] / chances[self.scale[place]])
                if odds > -self.random.exponential():
                    self.scale, (factor, mean, _) = proposed, other
        return factor, mean

    def log_odds(self) -> Floats:
        """Return each effect's prior log odds of being in its slab, drawing any chance that is learned."""
        chance = self.chance.copy()
        for place, term in enumerate(self.terms):
            if term.learns_chance and (in_term := (self.owner == place) & (chance > 0)).any():
                usual, wide = chance[in_term].mean(), self.wide[in_term].sum()
                learned = self.random.beta(
                    CHANCE_WORTH * usual + wide, CHANCE_WORTH * (1 - usual) + in_term.sum() - wide
                )
                chance[in_term] = (chance[in_term] * learned / usual).clip(1e-9, 0.7)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chance / (1 - chance)))

    def sweep(self, covariance: Floats, mean: Floats) -> None:
        """Make a Gibbs scan. Few effects change, so it jumps to the next that does, and makes a rank-one update."""
        (old, old_mean), (new, new_mean) = self.prior(self.wide, self.scale), self.prior(~self.wide, self.scale)
        tighter, score_change = new - old, new * new_mean - old * old_mean
        needed = self.random.logistic(size=len(mean)) - np.where(self.wide, -1, 1) * self.log_odds()
        needed -= (np.log(new / old) - new * new_mean**2 + old * old_mean**2) / 2
        place = 0
        while True:
            variance = covariance.diagonal()
            shrink = np.maximum(1 + tighter * variance, 1e-12)
            gain = (
                (score_change**2 * variance + 2 * score_change * mean - tighter * mean**2) / shrink - np.log(shrink)
            ) / 2
            changes = np.flatnonzero(gain[place:] > needed[place:])
            if not len(changes):
                return
            j = place + changes[0]
            column = covariance[j].copy()
            mean = mean + column * (score_change[j] - tighter[j] * mean[j]) / shrink[j]
            # Effects that the scan has passed are not looked at again.
            covariance[j:, j:] -= np.outer(column[j:], column[j:] * (tighter[j] / shrink[j]))
            self.wide[j], place = not self.wide[j], j + 1

    def run(self, rounds: int) -> list[tuple[Floats, Mask, Floats, Floats]]:
        """Return each round's draws of the effects, which of them were wide, the terms' scales, and the mode."""
        kept = []
        for number in range(rounds):
            factor, mean = self.rescaled(self.likelihood(self.mode), number)
            root = lapack.dtrtri(factor)[0]
            draws = mean + self.random.standard_normal((DRAWS_A_ROUND, len(mean))) @ root.T
            kept.append((draws, self.wide.copy(), self.scale, self.mode.copy()))
            # A full Newton step would overshoot a storm.
            self.mode += (mean - self.mode) / max(np.abs(self.design @ (mean - self.mode)).max(), 1)
            self.sweep(root @ root.T, mean)
        return kept


def sample(
    terms: Mapping[str, SpikeSlabTerm],
    likelihood: Callable[[Floats], Normal],
    watched: Floats,
    rounds: int,
    seed: Sequence[int],
) -> Posterior:
    """Run two chains for `rounds` each, and longer while they disagree on `watched`, a sum of the effects."""
    chains = [_Chain(list(terms.values()), likelihood, np.random.default_rng([*seed, n])) for n in range(2)]
    runs = [chain.run(BURN_IN + rounds)[BURN_IN:] for chain in chains]
    while True:
        halves = np.array([[draws @ watched for draws, *_ in run] for run in runs]).reshape(4, -1)
        r_hat = float(np.sqrt(1 + halves.mean(1).var(ddof=1) / max(halves.var(1).mean(), 1e-12)))
        if r_hat < CONVERGED or len(runs[0]) >= MOST_RUNS * rounds:
            break
        runs = [run + chain.run(rounds) for run, chain in zip(runs, chains, strict=True)]
    effects, wide, scales, modes = zip(*runs[0], *runs[1], strict=True)
    owners = {name: chains[0].owner == place for place, name in enumerate(terms)}
    every, slabs = np.vstack(effects), np.repeat(wide, DRAWS_A_ROUND, axis=0)
    return Posterior(
        {name: every[:, in_term] for name, in_term in owners.items()},
        {name: slabs[:, in_term] for name, in_term in owners.items()},
        dict(zip(terms, np.repeat(scales, DRAWS_A_ROUND, axis=0).T, strict=True)),
        np.repeat(modes, DRAWS_A_ROUND, axis=0),
        r_hat,
    )
