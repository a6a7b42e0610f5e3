"""The long tasks, run here and now or as a background job."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel

from ctcore import processes
from ctcore.analysis.evidence import StoredTables
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.indication.build_up import BuildUp, peril_named
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.summary import Summary
from ctcore.predictors.registry import as_applied, chosen_in
from ctcore.predictors.retention import PRICE_DIFFERENCES
from ctcore.pricing.changes import Changes
from ctcore.recipes import Recipe, Stage
from ctcore.responses.registry import RESPONSES
from ctcore.review.documents import pack
from ctcore.review.paper import Target
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.renewal_offers.options import OfferTestOptions
from ctcore.wording import listed
from ctcore.workflows.data import aligning, demo, rerating
from ctcore.workflows.failures import explain
from ctcore.workflows.governance import amending, monitoring, writing
from ctcore.workflows.modelling import assessing, cluster, training
from ctcore.workflows.modelling.first_look import FirstLook, first_look
from ctcore.workflows.pricing import offer_testing, proposing, updating
from ctcore.workspace import jobs, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Adopted, Assessment, Model, Portfolio
from ctcore.workspace.store import Workspace


class ReviewTask(BaseModel, frozen=True):
    """Train on a portfolio, or score it with an existing `model`. With no portfolio, make the demo's."""

    kind: Literal["review"] = "review"
    portfolio: str | None = None
    model: str | None = None
    recipe: Recipe = Recipe()
    in_force: str | None = None  # this and the next are adopted rates, on which the portfolio is first re-rated
    rival: str | None = None
    name: str | None = None
    book: str | None = None
    thresholds: Thresholds = Thresholds()
    scheduler: str | None = None
    target: Target | None = None

    def checked_title(self, workspace: Workspace) -> str:
        if not self.portfolio:
            return "The demo"
        portfolio = workspace.get(Portfolio, self.portfolio)
        portfolio = self._as_rerated(workspace, portfolio)
        if self.model:
            model = workspace.get(Model, self.model)
            aligning.check(workspace, model, portfolio)
            return f"Scoring {portfolio.name} with {model.name}"
        training.check(portfolio, self.recipe)
        if self.target and not (RESPONSES[self.recipe.response].needs_basis and portfolio.summary.money.has_premium):
            raise InputError("A target ratio needs a review of cost, on a portfolio that has its premium (--premium).")
        if self.target and self.target.build_up:
            _check_build_up(self.target.build_up, portfolio.summary)
        return self.name or training.default_name(workspace, portfolio, self.recipe)

    def _as_rerated(self, workspace: Workspace, portfolio: Portfolio) -> Portfolio:
        """Check the adopted rates that it names, and describe the portfolio as it will be once it is re-rated."""
        summary = portfolio.summary
        response = workspace.get(Model, self.model).response if self.model else self.recipe.response
        if self.recipe.adopted and self.recipe.adopted == self.rival:
            raise InputError("A model cannot be its own rival.")
        if self.rival:
            rerating.check(workspace.get(Adopted, self.rival), summary, response)
        if self.recipe.adopted:
            rerating.check(workspace.get(Adopted, self.recipe.adopted), summary, response, as_model=True)
        if self.in_force:
            summary = rerating.with_in_force(summary, workspace.get(Adopted, self.in_force), None)
        if in_force := summary.in_force:
            is_prior = in_force.as_rival == self.recipe.prior
            rerating.check(workspace.get(Adopted, in_force.adopted), summary, response, as_model=is_prior)
        return portfolio.model_copy(update={"summary": summary})

    @property
    def settings(self) -> str:
        """Its settings that are not the defaults, in words."""
        sentences = [] if self.model else _in_words(as_applied(self.recipe))
        sentences += ["Re-rated on adopted rates"] if self.in_force or self.rival else []
        sentences += [f"For the book {self.book}"] if self.book else []
        changed = self.thresholds.model_dump(exclude_defaults=True)
        sentences += [" ".join(pack.threshold_row(*limit)) for limit in changed.items()]
        return " ".join(f"{sentence}." for sentence in sentences or ["Default settings"])

    def run(self, workspace: Workspace, stage: Stage, show: Callable[[FirstLook], None] | None = None) -> str:
        """Do the work, and return the id of the review that it opened. `show` hears of a new model's first look."""
        if self.portfolio is None:
            return self._run_the_demo(workspace, stage, show)
        portfolio = workspace.get(Portfolio, self.portfolio)
        self.checked_title(workspace)
        with cluster.connected(self.scheduler) as executor:
            if self.in_force or self.rival:
                stage("Re-rating the portfolio", 0, [])
                in_force, rival = (
                    workspace.get(Adopted, name) if name else None for name in (self.in_force, self.rival)
                )
                portfolio = rerating.rerate(workspace, portfolio, in_force, rival, executor)
            if self.model:
                model = workspace.get(Model, self.model)
                assessment = assessing.assess(workspace, model, portfolio, _scoring(stage, 0.0, model), executor)
            else:
                assessment = self._train(workspace, portfolio, stage, show, executor)
        stage("Opening the review", 1, workspace.get(Model, assessment.model).method.learning_curve)
        review = assessing.open_review(workspace, assessment, self.thresholds, self.book)
        if self.target:
            writing.add(workspace, review, self.target)
        return review

    def _run_the_demo(self, workspace: Workspace, stage: Stage, show: Callable[[FirstLook], None] | None) -> str:
        """Review the demo's offers and then its cost, which is thus the latest review, and return the id of that."""
        stage("Making the synthetic book", 0, [])
        offers, portfolio = demo.import_offers(workspace), demo.import_demo(workspace)
        tariff = demo.adopt_live_tariff(workspace, portfolio)
        of_offers = ReviewTask(portfolio=offers.id, recipe=demo.RETENTION)
        retention = of_offers.run(workspace, lambda *_: stage("Reviewing its renewal offers", 0, []))
        changes = {
            "portfolio": portfolio.id,
            "in_force": tariff.id,
            "recipe": Recipe(response="cost"),
            "target": demo.TARGET,
        }
        review = self.model_copy(update=changes).run(workspace, stage, show)
        cost = assessing.subjects(workspace, reviews.load(workspace, review))[1]
        test = offer_testing.run(workspace, offers, tariff, OfferTestOptions(), cost)
        offer_testing.add_to(workspace, reviews.load(workspace, retention), test)
        return review

    def _train(
        self,
        workspace: Workspace,
        portfolio: Portfolio,
        stage: Stage,
        show: Callable[[FirstLook], None] | None,
        executor: Executor | None,
    ) -> Assessment:
        def look(tables: StoredTables, scored: Scored, holdout: str) -> None:
            if show:
                show(first_look(tables, scored, holdout, portfolio, self.thresholds, self.target))
            stage("Finishing the GBM challenger", 0.95, model.method.learning_curve)

        with workspace.scratch() as folder:
            unstored = training.fit(workspace, portfolio, self.recipe, self.name, stage, executor, folder)
            model = unstored.model
            return assessing.assess_unstored(
                workspace, unstored, portfolio, _scoring(stage, 0.7, model), executor, look
            )


def _scoring(stage: Stage, start: float, model: Model) -> Callable[[float], None]:
    return lambda done: stage("Scoring and checking", start + (1 - start) * done, model.method.learning_curve)


def _check_build_up(build_up: BuildUp, summary: Summary) -> None:
    """Refuse, before any training, a build-up that names a peril or a column which the portfolio lacks."""
    for terms in build_up.covers:
        peril_named(terms.cover, [peril.name for peril in summary.money.perils])
    if (column := build_up.channel_column) and folded(column) not in map(folded, summary.segments):
        raise InputError(f"The portfolio has no column {column!r} that could give the channel.")
    if folded(column or "") in map(folded, summary.schema.levels):
        build_up.model_copy(update={"covers": ()}).spelt_as([], summary.schema.levels)


def _in_words(recipe: Recipe) -> list[str]:
    judged = recipe.judgements.described().values()
    words = {
        "architecture": chosen_in(recipe).title,
        "adopted": chosen_in(recipe).title,
        "response": f"Models {RESPONSES[recipe.response].title}",
        "interactions": "No interactions" if recipe.interactions == "none" else "Interactions as two-way tables",
        "prior": "Starts from the current tariff",
        "increasing": f"The price must rise with {listed(recipe.increasing, 20)}",
        "decreasing": f"The price must fall with {listed(recipe.decreasing, 20)}",
        "members": "1 member" if recipe.members == 1 else f"{recipe.members} members",
        "seed": f"Random seed {recipe.seed}",
        "smooth": f"Keeps {listed(recipe.smooth, 20)} smooth",
        "in_context": "With in-context learning",
        "history": f"With each risk's history, by {recipe.history}",
        "fine_tune": "Every weight is fine-tuned",
        "ship": "Ships the tested fit",
        "sensitivity": f"The sensitivity is fixed at {recipe.sensitivity}",
        "prior_sd": f"The prior sensitivity has a standard deviation of {recipe.prior_sd}",
        "price_differences": f"Differences in price: {PRICE_DIFFERENCES[recipe.price_differences].lower()}",
        "judgements": f"With {'; '.join(judged)}",
    }
    chosen = recipe.model_dump(exclude_defaults=True)
    return [words.get(name, f"{name.replace('_', ' ').capitalize()}: {value}") for name, value in chosen.items()]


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


class ProposalTask(BaseModel, frozen=True):
    kind: Literal["proposal"] = "proposal"
    review: str
    name: str
    changes: Changes

    def checked_title(self, workspace: Workspace) -> str:
        proposing.check(workspace, reviews.load(workspace, self.review), self.changes, self.name)
        return self.name.strip()

    def run(self, workspace: Workspace, stage: Stage) -> str:
        return proposing.propose(workspace, reviews.load(workspace, self.review), self.changes, self.name, stage)


class UpdateTask(BaseModel, frozen=True):
    """Draft the changes that a later portfolio's experience has earned."""

    kind: Literal["update"] = "update"
    review: str
    portfolio: str

    def checked_title(self, workspace: Workspace) -> str:
        review, portfolio = reviews.load(workspace, self.review), workspace.get(Portfolio, self.portfolio)
        updating.check(workspace, review, portfolio)
        return f"Updating {review.name} from {portfolio.name}"

    def run(self, workspace: Workspace, stage: Stage) -> str:
        return updating.draft(
            workspace, reviews.load(workspace, self.review), workspace.get(Portfolio, self.portfolio), stage
        )


Task = ReviewTask | MonitoringTask | ProposalTask | UpdateTask


def task_of(job: jobs.Job) -> Task:
    kinds: dict[str, type[Task]] = {kind.model_fields["kind"].default: kind for kind in get_args(Task)}
    task: dict[str, Any] = job.task["task"]
    return kinds[task.get("kind", "review")].model_validate(task)


def refit_with_directions(workspace: Workspace, review: reviews.Review) -> ReviewTask | None:
    """Return a task that enforces the factor register's directions, unless the model already does."""
    if (model := assessing.subjects(workspace, review)[1]).is_proposal or not model.modelled.sets_prices:
        return None
    numbers = aligning.trained_on(workspace, model).continuous or []
    register = {name: entry.direction for name, entry in review.paper.register_entries.items() if name in numbers}
    was = dict.fromkeys(model.recipe.increasing, "Rising") | dict.fromkeys(model.recipe.decreasing, "Falling")
    wanted = was | {name: direction for name, direction in register.items() if direction != "None expected"}
    if wanted == was:
        return None
    changes = {
        "architecture": Recipe().architecture,
        "adopted": None,
        "in_context": False,
        "increasing": [name for name in wanted if wanted[name] == "Rising"],
        "decreasing": [name for name in wanted if wanted[name] == "Falling"],
    }
    return refit(workspace, review, **changes)


def reviewing_the_glm(workspace: Workspace, review: reviews.Review) -> ReviewTask:
    """Return a task that makes a model of the GLM. Its tested fit has the challenger's rows and seed."""
    recipe = assessing.subjects(workspace, review)[1].recipe
    plain = Recipe(
        architecture="glm", **{name: getattr(recipe, name) for name in ("response", "seed", "ship", "judgements")}
    )
    return refit(workspace, review).model_copy(update={"recipe": plain})


def refit(workspace: Workspace, review: reviews.Review, **changes: object) -> ReviewTask:
    """Return a task that makes the same review again, but for some fields of its recipe."""
    model, opening, target = assessing.subjects(workspace, review)[1], review.opening, review.paper.target
    return ReviewTask(
        portfolio=model.portfolio,
        recipe=model.recipe.model_copy(update=changes),
        book=opening.book,
        thresholds=opening.thresholds,
        target=target and target.model_copy(update={"author": ""}),
    )


def follows_up(job: jobs.Job, review_id: str) -> bool:
    """Whether a job is shown on a review's Monitoring page.

    A monitoring run that is done needs no card, since its findings are on the page.
    """
    task = task_of(job)
    if isinstance(task, MonitoringTask):
        return task.review == review_id and job.state != "done"
    return isinstance(task, UpdateTask) and task.review == review_id


def start(workspace: Workspace, task: Task) -> int:
    """Start a task in the background, and return its job, which may be one that was already doing the same."""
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
        flags = 0
        if sys.platform == "win32":
            # A hidden console of its own. With none (DETACHED_PROCESS), each process that it starts would open one.
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        worker = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=processes.QUIET_THREADS | dict(os.environ),
            start_new_session=True,
            creationflags=flags,
        )
    jobs.report(workspace, job, process=jobs.process_name(worker.pid))
    threading.Thread(target=worker.wait, daemon=True).start()
    return job


def dismiss(workspace: Workspace, job: jobs.Job) -> None:
    jobs.end(workspace, job.id, "dismissed")
    if job.state != "done":  # a process that was killed could not do this itself
        _withdraw_model(workspace, job)


def _withdraw_model(workspace: Workspace, job: jobs.Job) -> None:
    """Withdraw what a stopped job left.

    A model is stored before its review is opened, and nobody asked to keep one half done.
    """
    in_use = {model for other in jobs.current(workspace) if other.state == "running" for model in other.models}
    if left := jobs.models_of(workspace, job.id) - in_use:  # another job may have made the very same model
        amending.withdraw_unreviewed(workspace, left, "Its job was stopped before a review was opened")


def work(folder: Path, number: int) -> None:
    """Run a job, in its own process. It stops within a heartbeat of a cancel; nothing half-made is ever stored."""
    workspace = Workspace(folder, Actor(name="job"))
    job = next(job for job in jobs.current(workspace) if job.id == number)
    workspace.actor = Actor.model_validate(job.task["actor"])
    workspace.on_record = partial(jobs.note_model, number)
    latest: dict[str, object] = {}
    finished = threading.Event()

    def stop() -> None:
        try:
            _withdraw_model(workspace, job)
        finally:
            os._exit(0)

    def beat() -> None:
        while not finished.wait(0.5):
            if not jobs.report(workspace, number, **latest) and not finished.is_set():
                stop()

    def stage(name: str, share: float, curve: list[float]) -> None:
        latest.update(stage=name, progress=share, curve=json.dumps(curve))
        if share >= 1 and not jobs.report(workspace, number, **latest):  # cancelled since the last heartbeat
            stop()

    def show(look: FirstLook) -> None:
        jobs.note_first_look(workspace, number, look.model_dump_json())

    threading.Thread(target=beat, daemon=True).start()
    try:
        task = task_of(job)
        result = task.run(workspace, stage, show) if isinstance(task, ReviewTask) else task.run(workspace, stage)
        outcome = {"state": "done", "result": result}
    except Exception as error:
        logging.getLogger("ctcore").exception("Job %s failed", number)
        outcome = {
            "state": "failed",
            "result": explain(error) or "Something unexpected went wrong. The details are in the workspace's jobs.log.",
        }
    finished.set()
    jobs.report(workspace, number, **outcome)
    if outcome["state"] == "failed":
        _withdraw_model(workspace, job)


if __name__ == "__main__":
    processes.settle()
    work(Path(sys.argv[1]), int(sys.argv[2]))
