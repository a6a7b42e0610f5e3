"""The cap, and the tail of the few largest claims."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError

ROUND_SUMS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10])
# Of a generalised Pareto tail. At 1 its mean would be infinite, which no insured loss's is.
SHAPES = np.linspace(0.01, 0.9, 46)
MOST_IN_TAIL = 400
FEW = 5  # claims. A total of no more may be nearly all one of them.


def is_cell(claims: pd.DataFrame) -> np.ndarray:
    """Flag the entries that are the total of many claims."""
    return np.asarray(claims["count"] > FEW)


def suggested_cap(amounts: Floats) -> float:
    """Return a round sum that about one claim in a hundred exceeds; on a small book, up to one in twenty."""
    sizes = amounts[amounts > 0]
    share = float(np.clip(10 / len(sizes), 0.01, 0.05))
    size = float(np.quantile(sizes, 1 - share))
    scale = 10.0 ** np.floor(np.log10(size))
    return float(scale * ROUND_SUMS[np.searchsorted(ROUND_SUMS, round(size / scale, 9))])


def shared_out(loading: float, excess: Floats, capped: Floats) -> Floats:
    """Return each peril's part of a loading for them all. It falls where the excess fell or, if none did, evenly."""
    shares = excess if excess @ capped > 1e-9 * capped.sum() else np.ones(len(capped))
    return np.asarray(loading * shares * capped.sum() / (shares @ capped))


def outweighed(peril: str) -> InputError:
    """Return the error for a loading that leaves a peril with no cost."""
    return InputError(f"With that loading, recoveries outweigh the claims of {peril}. Raise it, or the cap.")


def mean_excess(amounts: Floats, points: int = 30) -> pd.DataFrame:
    """Return the mean excess over thresholds from the median to the eleventh largest claim.

    A line that rises is a heavy tail.
    """
    sizes = np.sort(amounts[amounts > 0])[::-1]
    if len(sizes) < 24:
        return pd.DataFrame(columns=["threshold", "claims", "mean_excess"], dtype=float)
    thresholds = np.unique(sizes[np.geomspace(10, len(sizes) // 2, points).astype(int)])
    above = np.searchsorted(-sizes, -thresholds)
    thresholds, above = thresholds[above > 0], above[above > 0]
    excess = sizes.cumsum()[above - 1] / above - thresholds
    return pd.DataFrame({"threshold": thresholds, "claims": above, "mean_excess": excess})


def tail_threshold(amounts: Floats) -> float:
    """Return the amount at which the tail starts.

    It has nothing to do with the cap, which may leave too few claims above it to tell by.
    """
    sizes = np.sort(amounts[amounts > 0])[::-1]
    if len(sizes) < 20:
        return 0.0
    return float(sizes[min(round(2 * len(sizes) ** 0.5), len(sizes) // 4, MOST_IN_TAIL)])


def true_mean_excess(excesses: Floats, draws: int, random: np.random.Generator) -> Floats:
    """Draw from what is known of a tail's true mean, which may be far above that of the claims seen so far.

    The posterior of a generalised Pareto distribution, with flat priors on its shape and its log scale.
    """
    if not len(excesses):
        return np.zeros(draws)
    scales = np.median(excesses) * np.exp(np.linspace(-1, 1, 61) * (0.5 + 6 / len(excesses) ** 0.5))
    shape, scale = (grid.ravel() for grid in np.meshgrid(SHAPES, scales))
    spread = np.log1p(np.outer(shape / scale, excesses)).sum(1)
    likelihood = -len(excesses) * np.log(scale) - (1 + 1 / shape) * spread
    chance = np.exp(likelihood - likelihood.max())
    chosen = random.choice(len(chance), draws, p=chance / chance.sum())
    return np.asarray(scale[chosen] / (1 - shape[chosen]))
