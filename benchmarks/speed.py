"""How long reviews and pages take, and how much memory, from the demo to 100 million rows."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from books import french
from models import challengers
from reporting import row, run, timed

from ctcore import resources
from ctcore.demo.extracts import write_extract
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.pricing.changes import Lapses, Limits, Multiply, TargetAfterLapses, TargetChange
from ctcore.recipes import Recipe
from ctcore.review.thresholds import Thresholds
from ctcore.ui import session
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import signing, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing, retention
from ctcore.workspace import jobs, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
import browsing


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


def demo(_):
    with tempfile.TemporaryDirectory() as scratch:
        start, workspace = time.perf_counter(), Workspace(Path(scratch), Actor(name="benchmark"))
        tasks.start(workspace, tasks.ReviewTask())
        while jobs.current(workspace)[0].state == "running":
            time.sleep(0.5)
        row("Demo", jobs.current(workspace)[0].state, f"{time.perf_counter() - start:.0f} s")


def french_review(folder):
    """From the command line to the PDF; and as the dashboard does it, from the file until the scorecard opens."""
    file, fit = folder / "french_mtpl.parquet", challengers(french(folder), 0)["LightGBM"][1]
    row("One LightGBM fit", f"{fit:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        figures, seconds = timed(
            measured, "review", file, "--out", f"{scratch}/pack.pdf", "--workspace", f"{scratch}/a"
        )
        row("File to PDF", *figures, f"{seconds / fit:.1f} fits")

        start, workspace = time.perf_counter(), Workspace(Path(scratch, "b"), Actor(name="benchmark"))
        tasks.start(workspace, tasks.ReviewTask(portfolio=portfolios.import_files(workspace, file, None, Mapping()).id))
        for title, is_waiting in (
            ("Until the scorecard opens", lambda job: job.state == "running" and not job.first_look),
            ("Until the review is whole", lambda job: job.state == "running"),
        ):
            while is_waiting(jobs.current(workspace)[0]):
                time.sleep(0.2)
            seconds = time.perf_counter() - start
            row(title, f"{seconds:.1f} s", f"{seconds / fit:.1f} fits")
        assert jobs.current(workspace)[0].state == "done"


def home(_):
    """The Home page's script, with reviews that have each been written up and submitted. The median of five runs."""
    from streamlit.testing.v1 import AppTest

    with tempfile.TemporaryDirectory() as scratch:
        motor_book(20_000).to_parquet(file := Path(scratch, "book.parquet"))
        workspace, times = Workspace(Path(scratch, "w"), Actor(name="benchmark")), {}
        portfolio = portfolios.import_files(workspace, file, None, Mapping(factors=FACTORS, exposure="exposure"))
        first = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(interactions="none")).run(
            workspace, lambda *_: None
        )
        assessment = assessing.subjects(workspace, reviews.load(workspace, first))[0]
        os.environ["CTCORE_WORKSPACE"] = str(workspace.folder)
        session.link = lambda *_, **__: None  # which needs the menu
        for count in range(2, 101):
            review = assessing.open_review(workspace, assessment, Thresholds())
            for field in signing.NEEDED_TO_SUBMIT:
                writing.write(workspace, review, field, f"The {field}", "")
            signing.submit(workspace, review, "")
            if count in (10, 100):
                page = AppTest.from_file(resources.folder("pages") / "home.py", default_timeout=120)
                assert not page.run().exception and page.title[0].value == "Home"
                times[count] = np.median([timed(page.run)[1] for _ in range(5)])
                row(f"Home with {count} reviews", f"{times[count]:.2f} s", f"{times[count] / times[10]:.1f} times")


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
                arrived = f"document.querySelectorAll('[class*=st-key-crumb-]').length == {depth}"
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


def write_long_book(folder, millions):
    """A folder of synthetic files of a million policies each."""
    folder.mkdir()
    for part in range(millions):
        book = motor_book(1_000_000, seed=part).drop(columns="true_rate")
        book.assign(policy_id=book["policy_id"] + part * 1_000_000).to_parquet(folder / f"part-{part:03}.parquet")


@contextmanager
def long_review(millions, *more):
    with tempfile.TemporaryDirectory() as scratch:
        write_long_book(book := Path(scratch, "book"), millions)
        options = ["--incumbent", "incumbent_rate", "--out", f"{scratch}/pack.pdf", "--workspace", f"{scratch}/w"]
        row(f"Synthetic review of {millions} million rows", *measured("review", book, *options, *more))
        yield f"{scratch}/w"


def ten_million(_):
    with long_review(10) as workspace:
        edits(workspace)
        browse(workspace, every_page=False)


def fifty_million(_):
    """It needs 20 GB of disk."""
    with long_review(50):
        pass


def hundred_million(_):
    """It needs 40 GB of disk."""
    with long_review(100) as workspace:
        browse(workspace, every_page=False)


def long_cost(_):
    """Three million rows like the demo's, with premiums, and dated claims for three perils."""
    with tempfile.TemporaryDirectory() as scratch:
        mapping = write_extract(Path(scratch), 3_000_000, 2021, 2024)
        Path(scratch, "mapping.json").write_text(mapping.model_dump_json())
        files = (
            f"{scratch}/policies.parquet",
            "--claims-file",
            f"{scratch}/claims.parquet",
            "--mapping",
            f"{scratch}/mapping.json",
        )
        options = "--response", "cost", "--out", f"{scratch}/pack.pdf", "--workspace", f"{scratch}/w"
        row("Synthetic review of cost, 3 million rows", *measured("review", *files, *options))


def on_dask(_):
    """The memory is the driver's: the workers are this program's children, and not the command's."""
    from distributed import LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, long_review(10, "--scheduler", cluster.scheduler_address):
        pass


if __name__ == "__main__":
    long_books = large_import, ten_million, fifty_million, hundred_million, long_cost, on_dask
    run(__doc__, demo, french_review, lapses, pages, home, *long_books)
