"""The product as a whole: its checks' error rates, its speed and memory, and its exports."""

import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from books import french
from models import challengers
from reporting import row, run, timed

from ctcore import CredibilityTransformer, datasets
from ctcore.analysis import statistics
from ctcore.analysis.banding import Banding
from ctcore.analysis.layout import Layout
from ctcore.analysis.performance import overall
from ctcore.analysis.scored import Scored
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.families import POISSON
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.pricing.changes import Lapses, Limits, Multiply, TargetAfterLapses, TargetChange
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.accuracy import judging as accuracy
from ctcore.review.topics.accuracy import presenting as accuracy_sections
from ctcore.review.topics.rivals import judging as rivals
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import onnx, sql
from ctcore.workflows import tasks
from ctcore.workflows.modelling.cluster import Cluster
from ctcore.workflows.pricing import proposing, retention
from ctcore.workspace import jobs, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
import browsing
import engines

from ctcore.analysis.evidence import stored_together
from ctcore.analysis.holdout import ScoredHoldout, measure_one_ways, measure_overall
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.review.topics.accuracy.measuring import search_segments

BOOKS, BOOKS_FOR_COVERAGE = 200, 1000


def measured(*arguments):
    """Runs a command, and returns its time and the peak memory of its processes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "ctcore", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    assert process.returncode == 0
    return f"{time.perf_counter() - start:.0f} s", f"{peak / 1e9:.2f} GB"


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


def browse(workspace, every_page=True):
    """From the click until the page has finished, and its first chart is drawn. The median of three visits."""
    done = (
        "document.querySelector('[data-test-script-state=notRunning]') && !document.querySelector('[data-stale=true]')"
    )
    drawn = (
        "[...document.querySelectorAll('[data-testid=stPlotlyChart]')].slice(0, 1).every(c => "
        "c.querySelector('.main-svg'))"
    )

    def answer(action, arrived):
        user.page.evaluate("addEventListener('mousedown', () => window.clickedAt = performance.now(), true)")
        action()
        seconds = user.page.wait_for_function(
            f"{arrived} && {done} && {drawn} && (performance.now() - clickedAt) / 1000"
        ).json_value()
        user.settle()
        return seconds

    with browsing.dashboard(workspace) as address, browsing.visitor() as user:
        user.open(f"{address}/performance")
        links = user.page.get_by_test_id("stSidebarNav").get_by_role("link")
        times = {}
        for title in links.all_inner_texts() * 3 if every_page else ():
            heading = (
                "document.querySelector('h1') && document.querySelector('h1').innerText != "
                f"{user.page.inner_text('h1')!r}"
            )
            times.setdefault(title, []).append(answer(links.filter(has_text=title).first.click, heading))
        user.go("Drill-down")
        for _ in range(3):
            for depth in (1, 2, 3):
                bar = user.page.locator(".barlayer .point").first
                arrived = f"document.querySelectorAll('[data-testid=stMain] button code').length == {depth}"
                times.setdefault(f"Drill-down click {depth}", []).append(
                    answer(lambda bar=bar: user.click_on(bar), arrived)
                )
            user.press("Whole portfolio")
    for title, seconds in times.items():
        row(title, f"{np.median(seconds):.2f} s")


def edits(folder):
    """From a change until all the tables of the Rates page are ready, under a target and limits."""
    workspace = Workspace(Path(folder), Actor(name="benchmark"))
    review = reviews.every(workspace)[0]
    book, opening = timed(proposing.book_of, workspace, review)
    factor, why = next(factor for factor in book.factors if factor.levels), {"reason": "A benchmark"}
    limits = Limits(cap=0.15, floor=-0.1, **why) if book.has_current else Limits(minimum=50, **why)
    proposing.add(workspace, review, [TargetChange(change=0.05, **why), limits])

    def edit(level):
        proposing.add(workspace, review, [Multiply(factor=factor.name, levels=[level], multiplier=1.1, **why)])
        proposing.tried(workspace, review, proposing.draft(workspace, review.id).changes, factor.name)

    seconds = np.median([timed(edit, level)[1] for level in factor.levels[:5]])
    row("A rate change's impact", f"{seconds:.2f} s", f"after {opening:.1f} s to lay out the book")
    if not book.is_premium:
        return

    def edit_with_lapses(level):
        edit(level)
        return proposing.tried_after_lapses(workspace, review, proposing.draft(workspace, review.id).changes)

    view = {"retention": 0.85, "sensitivity": 3, "sensitivity_low": 1.5, "sensitivity_high": 5}
    models = retention.candidates(workspace, review)
    proposing.add(workspace, review, [Lapses(model=models[0].id, **why) if models else Lapses(judgement=view, **why)])
    tables, seconds = zip(*(timed(edit_with_lapses, level) for level in factor.levels[:5]), strict=True)
    row("With lapses", f"{np.median(seconds):.2f} s")
    kept = tables[-1].lapse_groups.set_index("group")["policies"]
    share = kept["stay"] / (kept["stay"] + kept["leave"])
    proposing.add(workspace, review, [TargetAfterLapses(measure="retention", value=share, **why)])
    seconds = [timed(edit_with_lapses, level)[1] for level in factor.levels[:5]]
    row("With a target after lapses", f"{np.median(seconds):.2f} s")


def lapses(folder):
    """The French book has no premium, so it gets a synthetic one, and a retention model of synthetic offers."""
    with tempfile.TemporaryDirectory() as scratch:
        book, offers = pd.read_parquet(folder / "french_mtpl.parquet"), renewal_book(60_000)
        rate = 2.5 * book["BonusMalus"] * np.random.default_rng(0).lognormal(0, 0.1, len(book))
        book.assign(Premium=rate.round(2)).to_parquet(f"{scratch}/book.parquet")
        offers.drop(columns=["chance", "chance_after"]).rename(columns={"age": "DrivAge"}).to_parquet(
            f"{scratch}/offers.parquet"
        )
        place = ["--out", f"{scratch}/pack.html", "--workspace", f"{scratch}/w"]
        options = ["--response", "cost", "--currency", "EUR", "--premium", "Premium", "--premium-is", "annual"]
        measured("review", f"{scratch}/book.parquet", *options, *place)
        measured("review", f"{scratch}/offers.parquet", *place)
        edits(f"{scratch}/w")


def review(folder):
    with tempfile.TemporaryDirectory() as scratch:
        start, demo = time.perf_counter(), Workspace(Path(scratch, "demo"), Actor(name="benchmark"))
        tasks.start(demo, tasks.ReviewTask())
        while jobs.current(demo)[0].state == "running":
            time.sleep(0.5)
        row("Demo", jobs.current(demo)[0].state, f"{time.perf_counter() - start:.0f} s")
        row("One LightGBM fit", f"{challengers(french(folder), 0)['LightGBM'][1]:.1f} s")
        for response in ("frequency", "cost"):
            options = ["--response", response, "--currency", "EUR", "--out", f"{scratch}/pack.pdf"]
            row(
                f"French {response} review, file to PDF",
                *measured("review", folder / "french_mtpl.parquet", *options, "--workspace", f"{scratch}/{response}"),
            )
        edits(f"{scratch}/cost")


def pages(folder):
    with tempfile.TemporaryDirectory() as scratch:
        measured(
            "review", folder / "french_mtpl.parquet", "--out", f"{scratch}/pack.pdf", "--workspace", f"{scratch}/w"
        )
        browse(f"{scratch}/w")


def large_import(_):
    with tempfile.TemporaryDirectory() as scratch:
        motor_book(5_000_000).drop(columns="true_rate").round({"exposure": 5, "incumbent_rate": 5}).to_csv(
            f"{scratch}/book.csv", index=False
        )
        row(
            "Import of a CSV of 5 million rows",
            *measured("import", f"{scratch}/book.csv", "--workspace", f"{scratch}/w"),
        )


def scale(_):
    with tempfile.TemporaryDirectory() as scratch:
        motor_book(10_000_000).to_parquet(f"{scratch}/book.parquet")
        options = ["--incumbent", "incumbent_rate", "--out", f"{scratch}/pack.pdf", "--workspace", f"{scratch}/w"]
        row("Synthetic review of 10 million rows", *measured("review", f"{scratch}/book.parquet", *options))
        edits(f"{scratch}/w")
        browse(f"{scratch}/w", every_page=False)


def on_dask(_):
    """The most that any worker holds while the manual is fitted, and whether the prices are one machine's."""
    from distributed import Client, LocalCluster

    book = motor_book(3_000_000)
    numbers = [name for name in FACTORS if book[name].dtype.kind in "if"]
    columns = "claims", "exposure", [name for name in FACTORS if name not in numbers], numbers
    local = CredibilityTransformer(interactions="none").fit(book, *columns).predict(book.head(10_000))
    for workers in (1, 2, 4):
        options = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**options) as running, Client(running) as client:
            client.run(lambda: bool(importlib.import_module("ctcore.models.manual.shards")))
            processes, held = [psutil.Process(nanny.pid) for nanny in running.workers.values()], [0]
            idle = [process.memory_info().rss for process in processes]

            def watch(*_, processes=processes, idle=idle, held=held):
                held.append(max(p.memory_info().rss - before for p, before in zip(processes, idle, strict=True)))

            model = CredibilityTransformer(interactions="none")
            model.fit(book, *columns, executor=Cluster(client), progress=watch)
        same = (model.predict(book.head(10_000)) == local).all()
        row(f"{workers} workers", f"{max(held) / 1e6:.0f} MB above idle", "the same prices" if same else "DIFFERENT")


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
    run(__doc__, simulated, review, lapses, pages, large_import, scale, on_dask, exports, french_recipe)
