"""Synthetic books of many factors or many levels, from file to PDF; and how fast a fitted model prices."""

import importlib.util
import resource
import string
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import books
import numpy as np
import pandas as pd
import peers
from reporting import paired, row, run, timed
from speed import measured

from ctcore import CredibilityTransformer
from ctcore.families import POISSON
from ctcore.models.manual.gaussian import covariance, posterior
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model
from ctcore.workspace.store import Workspace

SEED = 29


def wide_book(rows, factors, perils, seed):
    """Return the factors and exposure, and (perils, rows) true frequencies.

    Scores, counts, flags and categories take turns. They share five hidden traits, so they are correlated. Some have
    gaps, and one in four moves the rate.
    """
    random, columns, logs = np.random.default_rng(seed), {}, np.zeros((perils, rows))
    traits = random.normal(size=(5, rows))
    for k in range(factors):
        loading = random.uniform(0, 0.8)
        hidden = loading * traits[random.integers(5)] + np.sqrt(1 - loading**2) * random.normal(size=rows)
        size = 0.12 * (random.random() < 0.25)
        if k % 5 in (0, 1):
            score = pd.Series((500 + 100 * hidden).round())
            columns[f"score_{k}"] = score.mask(random.random(rows) < 0.05 * (k % 10 == 0))
            logs += random.normal(0, size, (perils, 2)) @ [hidden, np.abs(hidden) - 0.8]
        elif k % 5 == 2:
            columns[f"size_{k}"] = np.exp(2.5 + 0.6 * hidden).astype(int)
            logs += random.normal(0, size, (perils, 1)) * hidden
        else:
            levels = int(random.choice([2, 3, 4] if k % 5 == 3 else [6, 12, 20, 40]))
            level = np.searchsorted(np.sort(random.normal(size=levels - 1)), hidden)
            columns[f"class_{k}"] = np.array([f"type {n}" for n in range(levels)])[level]
            logs += random.normal(0, size, (perils, levels))[:, level]
    frame = pd.DataFrame(columns | {"exposure": random.uniform(0.2, 1, rows).round(3)})
    return frame, np.exp(logs) / np.exp(logs).mean(1, keepdims=True) * (0.15 if perils == 1 else 0.06)


def many_levels(rows, seed):
    """Return a book with postcode sectors, vehicle codes and brokers, of 20,000, 10,000 and 5,000 possible levels."""
    random, letters = np.random.default_rng(seed), string.ascii_uppercase
    sector, vehicle, broker = (random.integers(levels, size=rows) for levels in (20_000, 10_000, 5_000))
    age, cover = random.integers(18, 85, rows), random.integers(3, size=rows)
    logs = random.normal(0, 0.2, 100)[sector // 200] + random.normal(0, 0.1, 2000)[sector // 10]
    logs += random.normal(0, 0.15, 100)[vehicle // 100] + random.normal(0, 0.1, 5000)[broker]
    frame = pd.DataFrame(
        {
            "postcode": [f"{letters[n // 2000]}{letters[n // 200 % 10]}{1 + n // 10 % 20} {n % 10}" for n in sector],
            "vehicle": [f"V{n:04}" for n in vehicle],
            "broker": [f"B{n * 7919 % 100_000:05}" for n in broker],
            "age": age,
            "cover": np.array(["basic", "standard", "full"])[cover],
            "exposure": random.uniform(0.2, 1, rows).round(3),
        }
    )
    rate = 0.1 * np.exp(logs + 0.8 * np.exp((18 - age) / 5) + 0.1 * cover)
    return frame.assign(claims=random.poisson(rate * frame["exposure"]))


def reviewed(title, frame, *options, at_once=1):
    """Print what each review costs from the command line, its child processes included: CPU, time and memory; and its
    model's size.
    """
    with tempfile.TemporaryDirectory() as scratch:
        frame.to_parquet(file := Path(scratch, "book.parquet"))

        def review(n):
            return measured("review", file, *options, "--out", f"{scratch}/{n}.pdf", "--workspace", f"{scratch}/{n}")

        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with ThreadPoolExecutor(at_once) as threads:
            figures, *_ = threads.map(review, range(at_once))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / at_once
        workspace = Workspace(Path(scratch, "0"), Actor(name="benchmark"))
        size = max(workspace.path(record, "model").stat().st_size for record in workspace.records(Model))
        row(title, f"{cpu:.0f} CPU s", *figures, f"{size / 1e6:.1f} MB")


def factors(_):
    frame, rates = wide_book(20_000, 100, 1, SEED)
    claims = np.random.default_rng(SEED).poisson(rates[0] * frame["exposure"])
    reviewed("20,000 rows and 100 factors", frame.assign(claims=claims))


def perils(_):
    (frame, rates), random = wide_book(20_000, 40, 5, SEED), np.random.default_rng(SEED)
    for k, rate in enumerate(rates):
        counts, mean = random.poisson(rate * frame["exposure"]), 800 * (k + 1) * (rate / rate.mean()) ** 0.5
        frame[f"count_{k}"], frame[f"amount_{k}"] = counts, random.gamma(1.2 * counts, mean / 1.2).round(2)
    columns = ",".join(f"peril{k}=count_{k}:amount_{k}" for k in range(len(rates)))
    reviewed("20,000 rows, 40 factors and 5 perils", frame, "--response", "cost", "--perils", columns)


LEVELS = "--factors", "postcode,vehicle,broker,age,cover"


def levels(_):
    reviewed("200,000 rows, with 20,000, 10,000 and 5,000 levels", many_levels(200_000, SEED), *LEVELS)


def sharing(_):
    reviewed("The same, two reviews at once: each", many_levels(200_000, SEED), *LEVELS, at_once=2)


def shortcuts(_):
    """A wide manual's quick solve and compressed errors against the full ones, on new rows with a known truth."""
    for width in (40, 100):
        frame, rates = wide_book(40_000, width, 1, SEED + width)
        frame["claims"] = np.random.default_rng(SEED).poisson(rates[0] * frame["exposure"])
        names = list(frame.filter(like="class")), list(frame.filter(regex="score|size"))
        learn, test, truth, scores = frame[:20_000], frame[20_000:], rates[0][20_000:], []
        for title, most in (("In full", np.inf), ("As fitted", covariance.MOST_EXACT_CELLS)):
            with (
                mock.patch.object(covariance, "MOST_EXACT_CELLS", most),
                mock.patch.object(posterior, "MOST_EXACT_CELLS", most),
            ):
                model = CredibilityTransformer(interactions="none")
                model.fit(learn, "claims", "exposure", *names, progress=lambda *_: None)
            priced = model.explain(test)
            outcomes = (column.to_numpy(float) for column in (test["claims"], test["exposure"], priced["individual"]))
            scores.append(POISSON.deviance(*outcomes))
            covered = ((priced["lower"] <= truth) & (truth <= priced["upper"])).mean()
            gain = paired(scores[0] - scores[1]) if len(scores) > 1 else ""
            reach = np.log(priced["upper"] / priced["individual"]).mean()
            row(f"{width} factors", title, scores[-1].mean(), gain, f"{covered:.2%} covered", f"log reach {reach:.4f}")


def quickest(work, *arguments, runs):
    """Return the least seconds of some runs: on the clock, and of CPU."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        times.append((timed(work, *arguments)[1], time.process_time() - start))
    return np.min(times, axis=0)


def pricing(folder):
    """All the French rows, and one quote, from Python. t-boost is given a Polars frame, which is its quickest."""
    book = books.french(folder)
    frame = pd.concat([book.learn, book.test], ignore_index=True)[book.categorical + book.continuous]
    cases = {
        "The default": (book.fit(CredibilityTransformer()), frame),
        "Two-way tables": (book.fit(CredibilityTransformer(interactions="tables")), frame),
        "One-way tables": (book.fit(CredibilityTransformer(interactions="none")), frame),
    }
    if importlib.util.find_spec("t_boost"):
        cases["t-boost"] = peers.fitted_t_boost(book), peers.t_boost_features(book, frame)
    for title, (model, rows) in cases.items():
        (seconds, cpu), quote = quickest(model.predict, rows, runs=5), quickest(model.predict, rows[:1], runs=200)[0]
        row(title, f"{len(rows):,} rows in {seconds:.3f} s", f"{cpu:.3f} CPU s", f"one quote in {1e3 * quote:.2f} ms")


if __name__ == "__main__":
    run(__doc__, factors, perils, levels, sharing, shortcuts, pricing)
