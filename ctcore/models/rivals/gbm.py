"""Gradient-boosted trees: the challenger that finds interactions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.families import POISSON, Family
from ctcore.models import isolation
from ctcore.models.inputs import numbers
from ctcore.models.manual.cells import at_most, thinned
from ctcore.models.manual.factors import Factor
from ctcore.models.rivals import trees

LEAVES = (7, 31)
RATE, QUICK_RATE = 0.05, 0.15
CLAIMING_ROWS = 20  # that a leaf of under 100 rows should expect
LARGE = 1_000_000  # rows, above which the rate is quick and most claim-free rows are left out


class GBM(BaseModel):
    """LightGBM on rates weighted by exposure, stopped early on a tenth of the learning set."""

    factors: list[Factor]
    trees: str
    leaves: int
    balance: float = 1.0  # multiplies every rate, since trees of money fall short of the total

    @classmethod
    def start(
        cls,
        factors: list[Factor],
        frame: pd.DataFrame,
        claims: Floats,
        exposure: Floats,
        held: NDArray[np.bool_],
        seed: int,
        leaves: Sequence[int] = LEAVES,
        family: Family = POISSON,
        unthinned: int | None = None,
    ) -> Callable[[], "GBM"]:
        """Start growing the trees in another process. Calling the result waits for them.

        If only the first rows are `unthinned`, they must be a fair sample, and the rest must carry their weights.
        """
        held = held if claims[~held].any() else np.zeros_like(held)

        def rows(kept: NDArray[np.intp], chance: Floats | float = 1.0) -> trees.Rows:
            features = _features(factors, frame.iloc[kept])
            return trees.Rows(features, claims[kept] / exposure[kept], exposure[kept] / chance, held[kept])

        settings = _objective(family) | {"learning_rate": QUICK_RATE if len(frame) > LARGE else RATE, "seed": seed}
        settings["levels"] = [t for t, factor in enumerate(factors) if factor.kind == "categorical"]
        # Where most rows have claims, far fewer make a credible leaf.
        fair = claims[:unthinned]
        least = int(np.clip(CLAIMING_ROWS * len(fair) / max(int(np.count_nonzero(fair)), 1), 5, 100))
        settings |= {"min_data_in_leaf": least, "min_data_per_group": least}
        # The leaves are chosen on whole rows: thinning favours small trees, and so would weaken the rival.
        search = rows(at_most(np.arange(len(fair)), LARGE))
        whole = rows(*thinned(claims, exposure, LARGE)) if len(frame) > LARGE else None
        future = isolation.run("lightgbm", trees.grow, search, whole, list(leaves), settings)

        def grown() -> GBM:
            text, count, balance = future.result()
            return cls(factors=factors, trees=text, leaves=count, balance=balance)

        return grown

    def predict(self, frame: pd.DataFrame) -> Floats:
        rates = isolation.run("lightgbm", trees.predict, self.trees, _features(self.factors, frame)).result()
        return np.asarray(self.balance * rates)


def warm_up() -> None:
    """Start LightGBM's process, so that it is ready by the time that there are rows for it."""
    isolation.run("lightgbm", trees.load)


def _objective(family: Family) -> dict[str, Any]:
    settings: dict[str, Any] = {"objective": family.lightgbm_objective, "metric": family.lightgbm_objective}
    return settings | {"tweedie_variance_power": family.power} if family.lightgbm_objective == "tweedie" else settings


def _features(factors: list[Factor], frame: pd.DataFrame) -> Any:
    features = np.empty((len(frame), len(factors)), dtype=np.float32)
    for t, factor in enumerate(factors):
        features[:, t] = (
            factor.rows_of(frame[factor.name]) if factor.kind == "categorical" else numbers(frame[factor.name])
        )
    return features
