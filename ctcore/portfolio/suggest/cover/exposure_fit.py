"""Which of two measures of exposure the claims follow."""

import numpy as np


def log_likelihood_ratio(claims: np.ndarray, exposure: np.ndarray, rival: np.ndarray) -> float:
    """Return the Poisson log-likelihood that `exposure` gains over `rival`, each at its own best frequency."""
    claimed = claims > 0
    ratios = (exposure[claimed] / exposure.sum()) / (rival[claimed] / rival.sum())
    return float(claims[claimed] @ np.log(ratios))
