"""Ordinary multiplicative tables, fitted to a model's own prices."""

import numpy as np
import pandas as pd

from ctcore.models.inputs import Floats
from ctcore.models.tables.factors import Codes, Factor, first_rows


def fit_relativities(factors: list[Factor], codes: Codes, price: Floats, exposure: Floats) -> tuple[float, Floats]:
    """A base rate, and a relativity for each table row, by marginal totals (the Poisson GLM's own solution).

    Each factor's relativities average 1 over exposure, which is also what an unseen value gets.
    """
    size = sum(factor.n_rows for factor in factors)
    fitted, relativity = exposure.copy(), np.ones(size)
    targets = [np.bincount(column, price * exposure, size) for column in codes.T]
    for _ in range(200):
        before = relativity.copy()
        for column, target in zip(codes.T, targets, strict=True):
            step = np.divide(target, np.bincount(column, fitted, size), out=np.ones(size), where=target > 0)
            relativity *= step
            fitted *= step[column]
        if np.allclose(relativity, before, rtol=1e-4):
            break
    base = 1.0
    for column, target in zip(codes.T, targets, strict=True):
        mean = np.average(relativity[column], weights=exposure)
        relativity[target > 0] /= mean
        base *= mean
    return base, relativity


def relativity_tables(factors: list[Factor], relativity: Floats) -> dict[str, pd.DataFrame]:
    tables = {}
    for factor, start in zip(factors, first_rows(factors), strict=True):
        low, high = factor.reach or (np.nan, np.nan)
        bands = (
            {"at_least": [low, *factor.cuts, np.nan, np.nan], "below": [*factor.cuts, high, np.nan, np.nan]}
            if factor.points
            else {}
        )
        level = [*factor.levels, *[""] * len(factor.points), "(missing)", "(any other value)"]
        tables[factor.name] = pd.DataFrame(
            {
                "level": level,
                **bands,
                "relativity": relativity[start : start + factor.n_rows],
                "exposure": factor.exposure,
            }
        )
    return tables
