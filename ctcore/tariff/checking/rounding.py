"""How far a file's prices may be from the model's through rounding alone."""

import numpy as np

from ctcore.arrays import Floats

PENNY = 0.01  # rounded up or down
MOST_FIGURES = 12


def allowance(prices: Floats, *, is_money: bool) -> Floats:
    """Return half a unit in the file's last decimal place or significant figure, and for money at least a penny."""
    given = np.abs(prices[np.isfinite(prices) & (prices != 0)])
    places = _digits(given)
    figures = _digits(given / 10 ** np.floor(np.log10(given)))
    size = 10 ** np.floor(np.log10(np.abs(np.nan_to_num(prices)).clip(min=1e-300)))
    # A few round prices, such as 300 and 500, are no sign of rounding to one figure.
    by_figures = size * 0.5 * 10.0**-figures if figures >= 4 else 0 * size
    return np.asarray(by_figures.clip(min=max(0.5 * 10.0**-places, PENNY if is_money else 0)))


def _digits(values: Floats) -> int:
    """Return the digits that the values have after the decimal point."""
    rounded = (n for n in range(MOST_FIGURES) if np.allclose(values.round(n), values, rtol=1e-13, atol=0))
    return next(rounded, MOST_FIGURES)
