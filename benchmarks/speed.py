"""How long reviews and pages take, beside one LightGBM fit on the same machine."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from books import french
from models import challengers
from reporting import row, run, timed

from ctcore import resources
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.recipes import Recipe
from ctcore.review.thresholds import Thresholds
from ctcore.ui import session
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import signing, writing
from ctcore.workflows.modelling import assessing
from ctcore.workspace import jobs, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace


def command(*arguments):
    subprocess.run([sys.executable, "-m", "ctcore", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)


def french_review(folder):
    """From the command line to the PDF; and as the dashboard does it, from the file until the scorecard opens."""
    file, fit = folder / "french_mtpl.parquet", challengers(french(folder), 0)["LightGBM"][1]
    row("One LightGBM fit", f"{fit:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        seconds = timed(command, "review", file, "--out", f"{scratch}/pack.pdf", "--workspace", f"{scratch}/a")[1]
        row("File to PDF", f"{seconds:.1f} s", f"{seconds / fit:.1f} fits")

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


if __name__ == "__main__":
    run(__doc__, french_review, home)
