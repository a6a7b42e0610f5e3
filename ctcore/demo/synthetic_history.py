"""Synthetic books of risks that are seen year after year, and that differ in ways which no factor records."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from ctcore.arrays import Floats

RiskEffects = Literal["alike", "gamma", "lognormal", "drifting", "heavy-tailed"]
KINDS: tuple[RiskEffects, ...] = get_args(RiskEffects)
FIRST_YEAR = 2020
_AREAS = {"North": 0.12, "East": 0.16, "South": 0.2, "West": 0.28}


def risk_book(risks: int, years: int, kind: RiskEffects = "gamma", size: float = 1, seed: int = 0) -> pd.DataFrame:
    """Return a row for each risk and year, with its `true_rate` and `true_cost`. Some risks join late.

    `size` is a risk's usual exposure in a year. Risks are "alike", or their frequencies are "gamma" or "lognormal", or
    "drifting" with a correlation of 0.75 from year to year. A "heavy-tailed" book has Pareto claims, whose mean also
    differs by risk.
    """
    random = np.random.default_rng(seed)
    risk, year = np.indices((risks, years)).reshape(2, -1)
    area = random.choice(list(_AREAS), risks)[risk]
    exposure = np.ones(len(risk)) if size == 1 else (size * random.lognormal(-0.5, 1, risks))[risk]
    rate = pd.Series(area).map(_AREAS).to_numpy() * _effects(random, kind, risks, years, 0.6 if size == 1 else 0.35)
    claims = random.poisson(rate * exposure)
    severity, shape = np.full(len(risk), 2000.0), 2.5
    if kind == "heavy-tailed":
        severity *= random.lognormal(-0.02, 0.2, risks)[risk]
        amounts = (shape - 1) * random.pareto(shape, claims.sum())
    else:
        amounts = random.gamma(2, 0.5, claims.sum())
    book = pd.DataFrame(
        {
            "risk": pd.Series(risk).map("R{:05}".format),
            "year": FIRST_YEAR + year,
            "area": area,
            "exposure": exposure,
            "claims": claims,
            "amount": (severity * np.bincount(np.repeat(np.arange(len(risk)), claims), amounts, len(risk))).round(2),
            "true_rate": rate,
            "true_cost": rate * severity,
        }
    )
    joins = np.where(random.random(risks) < 0.7, 0, random.integers(years, size=risks))
    return book[year >= joins[risk]].reset_index(drop=True)


def _effects(random: np.random.Generator, kind: RiskEffects, risks: int, years: int, spread: float) -> Floats:
    """Return each risk's multiplier in each year. Their mean is 1."""
    if kind == "alike":
        return np.ones(risks * years)
    if kind == "gamma":
        return np.repeat(random.gamma(spread**-2, spread**2, risks), years)
    persistence, logs = 0.75 if kind == "drifting" else 1.0, random.normal(size=(risks, years))
    for year in range(1, years):
        logs[:, year] = persistence * logs[:, year - 1] + np.sqrt(1 - persistence**2) * logs[:, year]
    return np.asarray(np.exp(spread * logs - spread**2 / 2).ravel())
