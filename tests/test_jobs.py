import os
import random
import signal
import time
from multiprocessing import get_context

import psutil
import pytest
from helpers import ROOT, approve, ctcore, submit

from ctcore.portfolio.mapping import Mapping
from ctcore.predictors.predictor import Recipe
from ctcore.workflows import portfolios, signing, tasks, writing
from ctcore.workspace import jobs, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model, Portfolio, Report
from ctcore.workspace.store import Workspace
from ctcore.workspace.verifying import verify


def wait_for(workspace, condition):
    for _ in range(2400):
        if condition(job := jobs.current(workspace)[0]):
            return job
        time.sleep(0.1)
    raise AssertionError(job)


def worker_of(workspace):
    return next(
        p for p in psutil.Process().children() if p.status() != "zombie" and str(workspace.folder) in p.cmdline()
    )


@pytest.mark.parametrize(("stop", "state"), [("cancel", "cancelled"), ("kill", "failed")])
def test_a_stopped_job_says_so_and_stores_nothing(workspace, stop, state):
    task = tasks.ReviewTask(portfolio=workspace.records(Portfolio)[0].id, recipe=Recipe(members=60))
    number, worker = tasks.start(workspace, task), worker_of(workspace)
    assert tasks.start(workspace, task) == number and len(jobs.current(workspace)) == 1
    assert task.settings == "Settings: members 60."
    wait_for(workspace, lambda job: job.progress > 0)
    if stop == "cancel":
        jobs.end(workspace, number, "cancelled")
    else:
        worker.kill()
    worker.wait(60)
    assert jobs.current(workspace)[0].state == state
    jobs.sweep(workspace)
    assert (len(workspace.records(Model)), list(workspace.folder.glob("scratch*")), verify(workspace)) == (1, [], [])


def test_a_model_whose_scoring_was_stopped_is_not_offered(workspace):
    def stop_at_scoring(stage, *_):
        if stage.startswith("Scoring"):
            raise InterruptedError

    task = tasks.ReviewTask(portfolio=workspace.records(Portfolio)[0].id, recipe=Recipe(interactions="none"))
    with pytest.raises(InterruptedError):
        task.run(workspace, stop_at_scoring)
    assert ctcore("list", "--workspace", workspace.folder).output.count("model  ") == 1


def importing(preparer, *_):
    files = ROOT / "data/synthetic_policies_2025.csv", ROOT / "data/synthetic_claims_2025.csv"
    portfolios.import_files(preparer, *files, Mapping(factors=["make"]), os.urandom(4).hex())


def training(preparer, *_):
    task = tasks.ReviewTask(portfolio=preparer.records(Portfolio)[0].id, recipe=Recipe(members=1))
    tasks.work(
        preparer.folder, jobs.create(preparer, "Training", {"task": task.model_dump(), "actor": {"name": "Preparer"}})
    )


def signing_off(preparer, review, acknowledge):
    # Printing the pack would otherwise take nearly all the time in which a kill can fall.
    signing.reports.produce = lambda *_: (Report(name="Pack", stem="pack", suffix="pdf"), os.urandom(100_000))
    was = reviews.load(preparer, review.id).paper.fields["purpose"]
    writing.write(preparer, review.id, "purpose", os.urandom(4).hex(), was, reopen=True)
    signing.submit(preparer, review.id)
    acknowledge.send(preparer.head())
    approve(Workspace(preparer.folder, Actor(name="Approver")), review)


def busy(action, folder, review, acknowledge):
    """Repeats an action for ever, telling of each only once it has returned."""
    preparer = Workspace(folder, Actor(name="Preparer"))
    while True:
        acknowledge.send(preparer.head())
        action(preparer, review, acknowledge)


@pytest.mark.skipif(os.name != "posix", reason="needs a fork server")
def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(workspace, review):
    submit(workspace, review)
    context, moments = get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(
        ["ctcore.cli", "ctcore.workflows.signing", "ctcore.models.in_context.estimator", "torch._dynamo", "pytest"]
    )
    for turn in range(30):
        heard, acknowledge = context.Pipe(duplex=False)
        process = context.Process(
            target=busy, args=([importing, training, signing_off][turn % 3], workspace.folder, review, acknowledge)
        )
        process.start()
        head = heard.recv()
        time.sleep(moments.uniform(0, 1))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        while heard.poll():
            head = heard.recv()
        assert verify(workspace, head) == []
        assert {job.state for job in jobs.current(workspace)} <= {"failed", "done"}
    assert len(reviews.load(workspace, review.id).signatures) == len(workspace.records(Report))
