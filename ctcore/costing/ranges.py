"""How far the true cost may lie from the projected one."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ctcore.costing import large_losses
from ctcore.costing.basis import Doubt, Floats
from ctcore.costing.projecting import reweightings

MOST_DRAWS, LEAST_DRAWS, WORK = 600, 200, 6_000_000


def draws_for(claims: int) -> int:
    return int(np.clip(WORK / claims, LEAST_DRAWS, MOST_DRAWS))


def doubts(
    claims: pd.DataFrame, perils: int, *, loading_is_set: bool, moved: Callable[[Floats], Floats] | None = None
) -> list[Doubt]:
    """For each peril and then for all: what the loading, development and trend add to the doubt about capped cost.

    `claims` is restated. Given weights, `moved` says how each claim's development and trend would then change.
    """
    count, random = draws_for(len(claims)), np.random.default_rng(1)
    peril, amount, projected = (claims[name].to_numpy() for name in ("peril", "in_rate_period", "projected"))
    body, in_tail, excess = projected, np.zeros(len(claims)), np.zeros((count, perils))
    if not loading_is_set:
        thresholds = np.array([large_losses.tail_threshold(amount[peril == k]) for k in range(perils)])[peril]
        development = np.divide(claims["ultimate"].to_numpy(), amount, out=np.ones(len(amount)), where=amount != 0)
        body, in_tail = np.minimum(amount, thresholds) * development, (amount > thresholds) * development
        for k in range(perils):
            excesses = (amount - thresholds)[(peril == k) & (amount > thresholds)]
            excess[:, k] = large_losses.true_mean_excess(excesses, count, random)

    # A fitted tail can take one huge claim for a fluke. The claims as they fell then reach further.
    as_fallen = projected if loading_is_set else claims["ultimate"].to_numpy()
    capped, whole, plain = np.zeros((3, count, perils))
    for draw, weight in enumerate(reweightings(claims, count)):
        capped[draw] = np.bincount(peril, weight * projected, perils)
        weight = weight * moved(weight) if moved else weight
        whole[draw] = np.bincount(peril, weight * (body + in_tail * excess[draw, peril]), perils)
        plain[draw] = np.bincount(peril, weight * as_fallen, perils)
    point = np.bincount(peril, projected, perils)
    each = [_beyond([whole[:, k], plain[:, k]], capped[:, k], point[k]) for k in range(perils)]
    return [*each, _beyond([whole.sum(1), plain.sum(1)], capped.sum(1), point.sum())]


def _beyond(wholes: list[Floats], capped: Floats, point: float) -> Doubt:
    """The reaches that, combined with those of the capped cost alone, give the widest of those of the whole."""

    def reaches(draws: Floats) -> Floats:
        return np.asarray(np.log((np.quantile(draws, [0.025, 0.975]) / point).clip(min=0.01)) * [-1, 1])

    widest = np.max([reaches(draws) for draws in wholes], axis=0).clip(min=0)
    below, above = np.sqrt((widest**2 - reaches(capped) ** 2).clip(min=0))
    return Doubt(below=below, above=above)
