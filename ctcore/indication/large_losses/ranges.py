"""How uncertain large losses leave the true cost."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication.basis import LogRange
from ctcore.indication.large_losses import capping

MOST_DRAWS, LEAST_DRAWS, WORK = 600, 200, 6_000_000


def large_loss_ranges(claims: pd.DataFrame, perils: int) -> list[LogRange]:
    """Return what the loading adds to the range of capped cost, for each peril and then for all.

    `claims` has each one's `peril`, `place` and `count`, its whole `amount`, and that capped and `loaded`.
    """
    count, random = int(np.clip(WORK / len(claims), LEAST_DRAWS, MOST_DRAWS)), np.random.default_rng(1)
    peril, amount, loaded = (claims[name].to_numpy() for name in ("peril", "amount", "loaded"))
    # A cell's total is many claims, and no part of the tail.
    is_single = ~capping.is_cell(claims)
    thresholds = np.array([capping.tail_threshold(amount[(peril == k) & is_single]) for k in range(perils)])[peril]
    thresholds = np.where(is_single, thresholds, np.inf)
    in_tail = amount > thresholds
    excess = [
        capping.true_mean_excess((amount - thresholds)[(peril == k) & in_tail], count, random) for k in range(perils)
    ]

    # A fitted tail can take one huge claim for a fluke. The claims as they fell then reach further.
    values = np.array([loaded, np.minimum(amount, thresholds), in_tail, amount])
    by_peril = (values[:, None] * (peril == np.arange(perils)[:, None])).reshape(-1, len(claims))
    sums = np.array([by_peril @ weight for weight in _reweightings(claims, count)]).reshape(count, 4, perils)
    capped, whole, plain = sums[:, 0], sums[:, 1] + sums[:, 2] * np.transpose(excess), sums[:, 3]
    point = np.bincount(peril, loaded, perils)
    each = [_beyond([whole[:, k], plain[:, k]], capped[:, k], point[k]) for k in range(perils)]
    return [*each, _beyond([whole.sum(1), plain.sum(1)], capped.sum(1), point.sum())]


def _reweightings(claims: pd.DataFrame, count: int) -> Iterator[Floats]:
    """Yield the weights of a Bayesian bootstrap, unnormalised so that the number of claims varies too.

    A row's claims share one weight, which varies less on a row of many.
    """
    row, random = pd.factorize(claims["place"])[0], np.random.default_rng(0)
    shape = (np.bincount(row, claims["count"]) / capping.FEW).clip(min=1)
    for _ in range(count):
        yield (random.standard_gamma(shape) / shape)[row]


def _beyond(wholes: list[Floats], capped: Floats, point: float) -> LogRange:
    """Return the reaches that, combined with those of the capped cost alone, give the widest of those of the whole."""

    def reaches(draws: Floats) -> Floats:
        return np.asarray(np.log((np.quantile(draws, [0.025, 0.975]) / point).clip(min=0.01)) * [-1, 1])

    widest = np.max([reaches(draws) for draws in wholes], axis=0).clip(min=0)
    below, above = np.sqrt((widest**2 - reaches(capped) ** 2).clip(min=0))
    return LogRange(below=below, above=above)
