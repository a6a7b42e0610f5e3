"""The product as a whole: its checks' error rates, and its exports."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from books import french
from reporting import row, run, timed

from ctcore import CredibilityTransformer, datasets
from ctcore.analysis import statistics
from ctcore.analysis.banding import Banding
from ctcore.analysis.evidence import stored_together
from ctcore.analysis.holdout import ScoredHoldout, measure_one_ways, measure_overall
from ctcore.analysis.layout import Layout
from ctcore.analysis.performance import overall
from ctcore.analysis.scored import Scored
from ctcore.families import POISSON
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.accuracy import judging as accuracy
from ctcore.review.topics.accuracy import presenting as accuracy_sections
from ctcore.review.topics.accuracy.measuring import search_segments
from ctcore.review.topics.rivals import judging as rivals
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import onnx, sql

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
import engines

BOOKS, BOOKS_FOR_COVERAGE = 200, 1000


def simulated(_):
    """Books of 60,000 policies with claims drawn afresh from the true rates."""
    book = motor_book(60_000, 2021, 2022)
    exposure, rate = book["exposure"].to_numpy(), book["true_rate"].to_numpy()
    bandings = [Banding.of(book[name], exposure, "factor") for name in FACTORS]
    layout = Layout(bandings=bandings, rivals=["incumbent", "flat"])
    rows = pd.DataFrame({f"band_{j}": banding.codes(book[banding.name]) for j, banding in enumerate(bandings)})
    rows = rows.assign(row=book.index, policy=book.index, holdout=True, exposure=exposure, price=rate)
    rows = rows.assign(incumbent=book["incumbent_rate"], flat=np.average(rate, weights=exposure))
    mean, rival = rate * exposure, rows["incumbent"].to_numpy()
    ginis = [statistics.gini(mean, exposure, rates)[0] for rates in (rate, rival)]
    truths = {"ae": (0, 1), "gini": (0, ginis[0]), "gini_lead": (1, ginis[0] - ginis[1])}
    truths["deviance_lead"] = 1, POISSON.deviance(mean, exposure, rival).mean()
    cells = pd.Series(mean).groupby([book["region"], book["use"]], observed=True).sum()
    region, use = (cells - 500).abs().idxmin()
    planted = ((book["region"] == region) & (book["use"] == use)).to_numpy()
    scale = 500 / mean[planted].sum()

    def reviewed(seed, expected, price):
        drawn = rows.assign(claims=np.random.default_rng(seed).poisson(expected).astype(float), price=price)
        holdout = ScoredHoldout(Scored(drawn, layout))
        tables = stored_together(measure(holdout) for measure in (measure_overall, measure_one_ways, search_segments))
        return Results(tables, layout, None, "", Thresholds())

    results = []
    for seed in range(BOOKS_FOR_COVERAGE):
        found = overall(
            rows.assign(claims=np.random.default_rng(seed).poisson(mean).astype(float)), ["price", "incumbent"], POISSON
        )
        results.append(
            {
                f"{name} covered": found.loc[i, f"{name}_low"] <= v <= found.loc[i, f"{name}_high"]
                for name, (i, v) in truths.items()
            }
        )
    for seed in range(BOOKS):
        true, wrong = reviewed(seed, mean, rate), reviewed(seed, mean * scale * np.where(planted, 1.3, 1), rate * scale)
        regions, parts = (
            true.one_way(FACTORS.index("region")),
            (accuracy.OVERALL_AE, *rivals.AGAINST_EACH, accuracy.SEGMENT_AE),
        )
        found = [check.verdict(true).status for check in parts]
        results.append(
            {
                "segment A/E covered": ((regions["ae_low"] <= 1) & (regions["ae_high"] >= 1)).mean(),
                "any red": "red" in found,
                "overall A/E green": found[0] == "green",
                "any segment flagged": found[-1] != "green",
                "planted error found": f"region: {region} and use: {use}"
                in list(accuracy_sections.flagged_segments(wrong)["segment"]),
            }
        )
    for name, share in pd.DataFrame(results).astype(float).mean().items():
        row(name, f"{share:.1%}")


def exports(folder):
    book = french(folder)
    model, names = book.fit(CredibilityTransformer()), book.categorical + book.continuous
    quotes = book.test[names].astype(dict.fromkeys(book.categorical, "str") | dict.fromkeys(book.continuous, float))
    quotes, random = quotes.assign(quote_id=np.arange(len(quotes))), np.random.default_rng(0)
    for name in names:
        draw = random.random(len(quotes))
        quotes[name] = quotes[name].mask(draw < 0.02, "unseen" if name in book.categorical else 1e7).mask(draw < 0.01)
    tariff, expected = RateBook.of(BuhlmannPredictor(model.model_).rating()), model.predict(quotes)
    statements = sql.create_tables(tariff), sql.query(tariff)
    for name, engine, export in (
        ("DuckDB", engines.in_duckdb, statements),
        ("SQLite", engines.in_sqlite, statements),
        ("ONNX", engines.in_onnx, [onnx.onnx_model(tariff)]),
    ):
        prices, seconds = timed(engine, *export, quotes)
        row(name, f"largest relative difference {np.abs(prices / expected - 1).max():.1e}", f"{seconds:.1f} s")


def french_recipe(folder):
    raw = (pd.read_parquet(folder / f"french_mtpl_raw_{name}.parquet") for name in ("policies", "claims"))
    pd.testing.assert_frame_equal(
        datasets.prepare_french_mtpl(*raw),
        pd.read_parquet(folder / "french_mtpl.parquet"),
        check_dtype=False,
        check_categorical=False,
    )
    print("The prepared table equals the published split, row for row.")


if __name__ == "__main__":
    run(__doc__, simulated, exports, french_recipe)
