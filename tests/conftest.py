import multiprocessing
import os
import shutil
import sys

import pytest
from helpers import CATEGORICAL, CONTINUOUS, blank_picture
from hostile import hostile_workspace

from ctcore import CredibilityTransformer
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.recipes import Recipe
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import reports
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Report
from ctcore.workspace.store import Workspace


@pytest.fixture(autouse=True)
def no_real_workspace(monkeypatch, tmp_path):
    monkeypatch.setenv("CTCORE_WORKSPACE", str(tmp_path / "default-workspace"))


@pytest.fixture(scope="session")
def book():
    return motor_book(30_000, 2021, 2022)


@pytest.fixture(scope="session")
def fresh():
    return motor_book(10_000, 2021, 2022, seed=1)


@pytest.fixture(scope="session")
def fitted(book):
    """A small fitted model of any architecture, trained once."""
    models = {}

    def get(architecture="buhlmann"):
        if architecture not in models:
            size = {"embedding_dim": 8, "epochs": 2} if architecture == "deep" else {"epochs": 6}
            rows = book.head(6000) if architecture == "deep" else book
            model = CredibilityTransformer(
                architecture=architecture, n_runs=4 if architecture == "buhlmann" else 2, **size
            )
            models[architecture] = model.fit(rows, "claims", "exposure", CATEGORICAL, CONTINUOUS)
        return models[architecture]

    return get


@pytest.fixture(scope="session")
def reviewed_folder(tmp_path_factory, book):
    folder = tmp_path_factory.mktemp("reviewed")
    book.to_parquet(folder / "motor.parquet")
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    # The row count is wrong on purpose, so that the review has a red verdict.
    mapping = Mapping(exposure="exposure", factors=FACTORS, incumbent="incumbent_rate", control_rows=25_000)
    portfolio = portfolios.import_files(workspace, folder / "motor.parquet", None, mapping)
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(members=2, ship="tested"), name="motor: CT")
    task.run(workspace, lambda *_: None)
    return folder / "workspace"


@pytest.fixture
def workspace(reviewed_folder, tmp_path):
    """A private copy of a workspace that holds one draft review, as its preparer."""
    return Workspace(shutil.copytree(reviewed_folder, tmp_path / "workspace"), Actor(name="Preparer"))


@pytest.fixture
def approver(workspace):
    return Workspace(workspace.folder, Actor(name="Approver"))


@pytest.fixture
def review(workspace):
    return reviews.every(workspace)[0]


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return hostile_workspace(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(scope="session")
def processes():
    """Starts processes that have already imported ctcore, which would take each several seconds."""
    if os.name != "posix":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    slow = [
        "ctcore.cli.pricing",
        "ctcore.models.in_context.estimator",
        "ctcore.predictors.challengers",
        "torch._dynamo",
    ]
    context.set_forkserver_preload([*slow, "ctcore.workflows.governance.signing", "alembic.command", "pytest"])
    return context


@pytest.fixture(autouse=True)
def _own_main_module(monkeypatch):
    """Streamlit leaves the last page in its place, and a process started later would run that page."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def no_charts(monkeypatch):
    """For a PDF or web page of which only the words matter."""
    monkeypatch.setattr("ctcore.render.documents.picture", blank_picture)


@pytest.fixture(scope="module")
def no_gbm():
    """Starting the GBM's process takes most of the time of a small review."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctcore.predictors.challengers.GBM.start", lambda *_, **__: lambda: None)
        yield


@pytest.fixture
def no_printing(monkeypatch):
    """The PDF takes nearly all the time of a signature."""
    monkeypatch.setattr(reports, "produce", lambda *_: (Report(name="Pack", stem="pack", suffix="pdf"), b"pack"))
