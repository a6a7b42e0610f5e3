"""Tells a number that is a slip, such as an age of -4 or 450, from one that is only beyond what a model has seen."""

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.models.inputs import numbers
from ctcore.models.manual.factors import Factor

FURTHEST = 3  # times the width of the range learned from, beyond either end
NOT_PRICED = "Not priced, since it is likelier to be a slip than a risk"


def implausible(grid: list[Factor], quotes: pd.DataFrame) -> pd.DataFrame:
    """Flag, for each quote and each factor that is a number, a value that must not be priced.

    That is one far beyond the range learned from, or a negative one where the model met none.
    """
    flags = {}
    for factor in grid:
        if factor.span and factor.name in quotes and factor.span[0] < factor.span[1]:
            (low, high), values = factor.span, numbers(quotes[factor.name])
            reach = FURTHEST * (high - low)
            least = max(low - reach, 0) if low >= 0 else low - reach
            flags[factor.name] = (values < least) | (values > high + reach)
    return pd.DataFrame(flags, quotes.index, dtype=bool)


def require_plausible(grid: list[Factor], quote: pd.DataFrame) -> None:
    """Refuse one quote if it has such a value."""
    flags = implausible(grid, quote)
    for factor in (factor for factor in grid if factor.name in flags and flags[factor.name].any()):
        value, low, high = (
            np.format_float_positional(float(each), 6, trim="-")
            for each in (quote[factor.name].iloc[0], *(factor.span or ()))
        )
        raise InputError(f"{factor.name} of {value} is not priced: the model learned from {low} to {high}. Check it.")
