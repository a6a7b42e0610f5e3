"""The long tasks, run here and now or as a background job."""

import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ctcore.errors import InputError
from ctcore.predictors.predictor import Recipe, Stage
from ctcore.responses.registry import RESPONSES
from ctcore.review import pack
from ctcore.review.paper import Target
from ctcore.review.thresholds import Thresholds
from ctcore.workflows import aligning, assessing, demo, monitoring, training, writing
from ctcore.workflows.failures import explain
from ctcore.workspace import jobs, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace


class ReviewTask(BaseModel, frozen=True):
    """Train on a portfolio, or score it with an existing `model`. With no portfolio, make the demo's."""

    kind: Literal["review"] = "review"
    portfolio: str | None = None
    model: str | None = None
    recipe: Recipe = Recipe()
    name: str | None = None
    book: str | None = None
    thresholds: Thresholds = Thresholds()
    scheduler: str | None = None
    target: Target | None = None

    def checked_title(self, workspace: Workspace) -> str:
        if not self.portfolio:
            return "The demo"
        portfolio = workspace.get(Portfolio, self.portfolio)
        if self.model:
            model = workspace.get(Model, self.model)
            aligning.check(workspace, model, portfolio)
            return f"Scoring {portfolio.name} with {model.name}"
        training.check(portfolio, self.recipe)
        if self.target and not (RESPONSES[self.recipe.response].needs_basis and portfolio.summary.money.has_premium):
            raise InputError("A target ratio needs a review of cost, on a portfolio that has its premium.")
        return self.name or training.default_name(portfolio, self.recipe)

    @property
    def settings(self) -> str:
        """Those that are not the defaults."""
        chosen = {} if self.model else self.recipe.model_dump(exclude_defaults=True)
        chosen |= {"book": self.book} if self.book else {}
        said = [f"{name.replace('_', '-')} {_as_words(value)}" for name, value in chosen.items()]
        said += [
            " ".join(pack.threshold_row(*limit)) for limit in self.thresholds.model_dump(exclude_defaults=True).items()
        ]
        return f"Settings: {'; '.join(said)}." if said else "Default settings."

    def run(self, workspace: Workspace, stage: Stage) -> str:
        """Returns the id of the review that it opened."""
        if self.portfolio is None:
            stage("Making the synthetic book", 0, [])
            changes = {
                "portfolio": demo.import_demo(workspace).id,
                "recipe": Recipe(response="cost"),
                "target": demo.TARGET,
            }
            return self.model_copy(update=changes).run(workspace, stage)
        portfolio = workspace.get(Portfolio, self.portfolio)
        self.checked_title(workspace)
        with training.cluster(self.scheduler) as executor:
            if self.model:
                model, start = workspace.get(Model, self.model), 0.0
            else:
                model, start = training.train(workspace, portfolio, self.recipe, self.name, stage, executor), 0.7

            def progress(done: float) -> None:
                stage("Scoring and checking", start + (1 - start) * done, model.method.learning_curve)

            assessment = assessing.assess(workspace, model, portfolio, progress, executor)
        stage("Opening the review", 1, model.method.learning_curve)
        review = assessing.open_review(workspace, assessment, self.thresholds, self.book)
        if self.target:
            writing.add(workspace, review, self.target)
        return review


def _as_words(value: object) -> str:
    return "on" if value is True else ", ".join(value) if isinstance(value, list) else str(value)


class MonitoringTask(BaseModel, frozen=True):
    kind: Literal["monitoring"] = "monitoring"
    review: str
    portfolio: str

    def checked_title(self, workspace: Workspace) -> str:
        review, portfolio = reviews.load(workspace, self.review), workspace.get(Portfolio, self.portfolio)
        monitoring.check(workspace, review, portfolio)
        return f"Monitoring {review.name} on {portfolio.name}"

    def run(self, workspace: Workspace, stage: Stage) -> str:
        review, portfolio = reviews.load(workspace, self.review), workspace.get(Portfolio, self.portfolio)
        monitoring.monitor(workspace, review, portfolio, lambda done: stage("Scoring", 0.9 * done, []))
        return review.id


Task = ReviewTask | MonitoringTask


def task_of(job: jobs.Job) -> Task:
    task: dict[str, Any] = job.task["task"]
    return MonitoringTask(**task) if task.get("kind") == "monitoring" else ReviewTask(**task)


def refit_with_directions(workspace: Workspace, review: reviews.Review) -> ReviewTask | None:
    """A task that enforces the factor register's directions, unless the model already does."""
    model = assessing.subjects(workspace, review)[1]
    numbers = aligning.trained_on(workspace, model).continuous or []
    register = {name: entry.direction for name, entry in review.paper.register_entries.items() if name in numbers}
    was = dict.fromkeys(model.recipe.increasing, "Rising") | dict.fromkeys(model.recipe.decreasing, "Falling")
    wanted = was | {name: direction for name, direction in register.items() if direction != "None expected"}
    if wanted == was:
        return None
    changes = {
        "architecture": Recipe().architecture,
        "in_context": False,
        "increasing": [name for name in wanted if wanted[name] == "Rising"],
        "decreasing": [name for name in wanted if wanted[name] == "Falling"],
    }
    return refit(workspace, review, **changes)


def refit(workspace: Workspace, review: reviews.Review, **changes: object) -> ReviewTask:
    """The same review again, but for some fields of its recipe."""
    model, opening, target = assessing.subjects(workspace, review)[1], review.opening, review.paper.target
    return ReviewTask(
        portfolio=model.portfolio,
        recipe=model.recipe.model_copy(update=changes),
        book=opening.book,
        thresholds=opening.thresholds,
        target=target and target.model_copy(update={"author": ""}),
    )


def monitors(job: jobs.Job, review_id: str) -> bool:
    task = task_of(job)
    return isinstance(task, MonitoringTask) and task.review == review_id


def start(workspace: Workspace, task: Task) -> int:
    """Returns the job, which may be one that was already doing the same."""
    workspace.actor.require("preparer")
    title = task.checked_title(workspace)
    jobs.sweep(workspace)
    jobs.current(workspace)  # which notices any that have died
    job = jobs.create(workspace, title, {"task": task.model_dump(mode="json"), "actor": workspace.actor.model_dump()})
    if job is None:
        return next(other.id for other in jobs.current(workspace) if task_of(other) == task)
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
        if share >= 1 and not jobs.report(workspace, number, **latest):  # cancelled since the last heartbeat
            os._exit(0)

    threading.Thread(target=beat, daemon=True).start()
    try:
        outcome = {"state": "done", "result": task_of(job).run(workspace, stage)}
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
