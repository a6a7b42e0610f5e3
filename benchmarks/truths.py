"""Synthetic books whose true rates are known, each with interactions of another kind."""

from dataclasses import replace

import numpy as np
import pandas as pd
from books import Book

from ctcore.portfolio.synthetic import FACTORS, motor_book


def motor(rows, seed):
    """The demo's: young drivers in fast cars."""
    learn, test = motor_book(rows, 2021, 2022, seed), motor_book(20_000, 2021, 2022, seed + 1000)
    return Book(learn, test, FACTORS[4:], FACTORS[:4])


def _drawn(rows, seed, log_rate, categorical, continuous):
    random, n = np.random.default_rng([seed, rows]), rows + 20_000
    shared = random.normal(size=n)
    sizes = 1 / np.arange(2, 32)
    frame = pd.DataFrame(
        {
            "age": (45 + 13 * (0.6 * shared + 0.8 * random.normal(size=n))).clip(18, 90).round(),
            "score": np.exp(3.5 - 0.25 * shared + 0.35 * random.normal(size=n)).round(),
            "power": random.integers(4, 16, n),
            "noise": random.random(n),
            "area": random.choice(30, n, p=sizes / sizes.sum()),
            "body": random.choice(6, n, p=[0.4, 0.25, 0.15, 0.1, 0.07, 0.03]),
            "fuel": random.integers(2, size=n),
            "code": random.integers(800, size=n),
            "exposure": random.uniform(0.2, 1, n),
        }
    )
    rate = np.exp(log_rate(frame, np.random.default_rng(seed)))
    frame["true_rate"] = 0.12 * rate / rate.mean()
    frame["claims"] = random.poisson(frame["true_rate"] * frame["exposure"])
    return Book(frame.head(rows), frame.tail(20_000), categorical, continuous)


def _main_effects(frame, random):
    levels = random.normal(0, 0.2, 30)[frame["area"]] + random.normal(0, 0.15, 6)[frame["body"]] + 0.1 * frame["fuel"]
    return levels + 0.8 * np.exp(-(frame["age"] - 18) / 9) + 0.6 * np.log(frame["score"]) + 0.03 * frame["power"]


def smooth(rows, seed):
    """Slopes that depend on other numbers."""

    def log_rate(frame, random):
        age, score, power = (frame["age"] - 45) / 13, np.log(frame["score"] / 33) / 0.43, (frame["power"] - 9.5) / 3.5
        return _main_effects(frame, random) - 0.1 * age * power + 0.08 * np.tanh(score) * age

    return _drawn(rows, seed, log_rate, ["area", "body", "fuel"], ["age", "score", "power", "noise"])


def scattered(rows, seed):
    """A random effect for each pair of two factors' levels, and a thin code."""

    def log_rate(frame, random):
        pairs = random.normal(0, 0.12, (30, 6))[frame["area"], frame["body"]]
        return _main_effects(frame, random) + pairs + random.normal(0, 0.15, 800)[frame["code"]]

    return _drawn(rows, seed, log_rate, ["area", "body", "fuel", "code"], ["age", "score", "power"])


def pockets(rows, seed):
    """Sharp steps in corners of two and three factors."""

    def log_rate(frame, random):
        three = (frame["age"] < 35) & (frame["power"] > 10) & (frame["fuel"] == 1)
        return _main_effects(frame, random) + 0.5 * three - 0.3 * ((frame["score"] > 45) & (frame["body"] == 0))

    return _drawn(rows, seed, log_rate, ["area", "body", "fuel"], ["age", "score", "power", "noise"])


def _with_row_effects(book, seed, size, variance):
    """Rows of very unequal size, each with a lasting difference that no factor records."""
    random, rows = np.random.default_rng([seed, 1]), len(book.learn)
    exposure = size * random.lognormal(-0.72, 1.2, rows)
    expected = book.learn["true_rate"] * exposure * random.gamma(1 / variance, variance, rows)
    return replace(book, learn=book.learn.assign(exposure=exposure, claims=random.poisson(expected)))


def firms(rows, seed):
    """About one claim a row, and rows that differ by 55%."""
    return _with_row_effects(pockets(rows, seed), seed, 8, 0.3)


def schemes(rows, seed):
    """About 50 claims a row, and rows that differ by 14%."""
    return _with_row_effects(smooth(rows, seed), seed, 400, 0.02)


TRUTHS = motor, smooth, scattered, pockets
OVERDISPERSED = firms, schemes


def coverage(model, book):
    """Of the true rate by the 95% intervals: over all policies, then in each fifth of P."""
    found = model.explain(book.test)
    covered = book.test["true_rate"].between(found["lower"], found["upper"])
    return [covered.mean(), *covered.groupby(pd.qcut(found["prior_weight"].rank(method="first"), 5)).mean()]
