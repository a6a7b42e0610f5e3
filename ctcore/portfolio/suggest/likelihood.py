"""Which of two measures of exposure the claims follow."""

import numpy as np


def lead(claims: np.ndarray, exposure: np.ndarray, rival: np.ndarray) -> float:
    """The Poisson log-likelihood that `exposure` gains over `rival`, each at its own best frequency."""
    claimed = claims > 0
    ratios = (exposure[claimed] / exposure.sum()) / (rival[claimed] / rival.sum())
    return float(claims[claimed] @ np.log(ratios))
