"""The indicated rate change against a known truth, on synthetic extracts from generators that share no code with it."""

import argparse
import importlib.util
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from reporting import row

from ctcore.errors import AmbiguityError
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.reading import read_files

TARGET = 0.7
# What a user who knows the extract would answer, and say of its columns.
ANSWERS = {"premium_tax": "included", "amounts_are": "paid", "claim_gaps": "leave-out", "claim_rows": "movements"}
OPTIONS = {"fleets": {"vehicles": "vehicles"}}


@cache
def generator(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def kinds_of(module):
    return list(getattr(module, "KINDS", None) or module.SCENARIOS)


def imported(policies, claims, valuation, **options):
    """The portfolio, its mapping with any answers, and the questions that were asked."""
    mapping, asked = Mapping(valuation_date=valuation, premium_is="written", **options), []
    tables = read_files(policies, claims, mapping)
    while True:
        try:
            return import_tables(tables, mapping), mapping, asked
        except AmbiguityError as doubt:
            question = doubt.questions[0]
            asked.append(question.setting)
            mapping = mapping.with_(**{question.setting: ANSWERS.get(question.setting) or next(iter(question.choices))})


def indicated(portfolio, judgements):
    """The headline comes from the basis alone, whichever model is then fitted."""
    mapping = portfolio.summary.mapping
    factors = mapping.categorical, mapping.continuous
    outlook = estimate_basis(
        portfolio.frame, portfolio.claims, portfolio.summary.money, factors, judgements
    ).basis.outlook
    ratio = outlook.loss_ratio
    return outlook, [figure / TARGET - 1 for figure in (ratio.value, ratio.low, ratio.high)]


def one_book(path, kind, seed, judgements):
    with tempfile.TemporaryDirectory() as scratch:
        truth = generator(path).write(kind, folder := Path(scratch), seed)
        files = folder / "policies.csv", folder / "claims.csv"
        portfolio, _, asked = imported(*files, truth["valuation"], **OPTIONS.get(kind, {}))
    start = time.perf_counter()
    outlook, (change, low, high) = indicated(portfolio, Judgements.model_validate_json(judgements))
    return {
        "kind": kind,
        "error": 100 * (change - truth["change"]),
        "holds": low <= truth["change"] <= high,
        "width": 100 * (high - low),
        "premium": outlook.premium.value / truth["premium"],
        "r_hat": outlook.r_hat,
        "seconds": time.perf_counter() - start,
        "asked": ", ".join(asked),
    }


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("generator", help="a Python file with write(kind, folder, seed), such as extracts.py")
    parser.add_argument("--kinds", nargs="+")
    parser.add_argument("--books", type=int, default=20, help="of each kind")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--judgements", default="{}", help="as JSON")
    return parser.parse_args()


def main():
    given = arguments(__doc__)
    row("Kind", "Holds the truth", "Mean error", "RMS error", "Range", "Premium", "R-hat", "Seconds", "Asked")
    found, seeds = [], range(given.first_seed, given.first_seed + given.books)
    with ProcessPoolExecutor(2) as pool:
        for kind in given.kinds or kinds_of(generator(given.generator)):
            jobs = [pool.submit(one_book, given.generator, kind, seed, given.judgements) for seed in seeds]
            found.append(books := pd.DataFrame([job.result() for job in jobs]))
            errors = f"{books['error'].mean():+.1f}", f"{np.sqrt((books['error'] ** 2).mean()):.1f}"
            others = books["premium"].mean(), books["r_hat"].max(), f"{books['seconds'].median():.1f}"
            held = f"{books['holds'].sum()} of {len(books)}"
            row(kind, held, *errors, f"{books['width'].mean():.1f}", *others, books["asked"].max())
    row("All", f"{pd.concat(found)['holds'].mean():.1%}")


if __name__ == "__main__":
    main()
