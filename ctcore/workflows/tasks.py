"""The long tasks that end in a draft review, run here and now or as a background job."""

import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

from pydantic import BaseModel

from ctcore.review.thresholds import Thresholds
from ctcore.workflows import assessing, demo, scoring, training
from ctcore.workflows.failures import explain
from ctcore.workflows.training import Recipe, Stage
from ctcore.workspace import jobs
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace


class Task(BaseModel, frozen=True):
    """Train on a portfolio, or score it with an existing `model`. With no portfolio, make the demo's."""

    portfolio: str | None = None
    model: str | None = None
    recipe: Recipe = Recipe()
    name: str | None = None
    book: str | None = None
    thresholds: Thresholds = Thresholds()
    scheduler: str | None = None


def run(workspace: Workspace, task: Task, stage: Stage) -> str:
    """Returns the id of the review that it opened."""
    if task.portfolio is None:
        stage("Making the synthetic book", 0, [])
    portfolio = workspace.get("portfolio", task.portfolio) if task.portfolio else demo.import_demo(workspace)
    with training.cluster(task.scheduler) as executor:
        model = (
            workspace.get("model", task.model)
            if task.model
            else training.train(workspace, portfolio, task.recipe, task.name, stage, executor)
        )
        start, curve = 0 if task.model else 0.7, model["facts"].get("learning_curve", [])
        assessment = assessing.assess(
            workspace,
            model,
            portfolio,
            lambda done: stage("Scoring and checking", start + (1 - start) * done, curve),
            executor,
        )
    return assessing.open_review(workspace, assessment, task.thresholds, task.book)


def start(workspace: Workspace, task: Task) -> int:
    workspace.actor.require("preparer")
    title = "The demo"
    if task.portfolio and task.model:
        model, portfolio = workspace.get("model", task.model), workspace.get("portfolio", task.portfolio)
        scoring.alignment(workspace, model, portfolio)
        title = f"Scoring {portfolio.name} with {model.name}"
    elif task.portfolio:
        portfolio = workspace.get("portfolio", task.portfolio)
        training.check(portfolio, task.recipe)
        title = task.name or training.default_name(portfolio, task.recipe)
    jobs.sweep(workspace)
    job = jobs.create(workspace, title, {"task": task.model_dump(), "actor": workspace.actor.model_dump()})
    with (workspace.folder / "jobs.log").open("ab") as log:
        # -P keeps the current folder off the import path.
        command = [sys.executable, "-P", "-m", __name__, str(workspace.folder), str(job)]
        worker = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    jobs.report(workspace, job, process=jobs.process_name(worker.pid))
    threading.Thread(target=worker.wait, daemon=True).start()
    return job


def work(folder: Path, number: int) -> None:
    """A job's own process. It stops within a heartbeat of a cancel; nothing half-made is ever stored."""
    workspace = Workspace(folder, Actor(name="job"))
    job = next(job for job in jobs.current(workspace) if job.id == number)
    workspace.actor = Actor.model_validate(job.task["actor"])
    latest: dict[str, object] = {}
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(0.5):
            if not jobs.report(workspace, number, **latest) and not finished.is_set():
                os._exit(0)

    def stage(name: str, share: float, curve: list[float]) -> None:
        latest.update(stage=name, progress=share, curve=json.dumps(curve))

    threading.Thread(target=beat, daemon=True).start()
    try:
        outcome = {"state": "done", "result": run(workspace, Task.model_validate(job.task["task"]), stage)}
    except Exception as error:
        logging.getLogger("ctcore").exception("Job %s failed", number)
        outcome = {
            "state": "failed",
            "result": explain(error) or "Something unexpected went wrong. The details are in the workspace's jobs.log.",
        }
    finished.set()
    jobs.report(workspace, number, **outcome)


if __name__ == "__main__":
    work(Path(sys.argv[1]), int(sys.argv[2]))
