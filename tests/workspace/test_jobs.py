import os
import random
import signal
import time

import psutil
import pytest
from helpers import ROOT, approve, submit

from ctcore.portfolio.mapping import Mapping
from ctcore.recipes import Recipe
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import amending, signing, writing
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
    assert task.settings == "60 members."
    wait_for(workspace, lambda job: job.progress > 0)
    if stop == "cancel":
        jobs.end(workspace, number, "cancelled")
    else:
        worker.kill()
    worker.wait(60)
    assert jobs.current(workspace)[0].state == state
    jobs.sweep(workspace)
    assert (len(workspace.records(Model)), list(workspace.folder.glob("scratch*")), verify(workspace)) == (1, [], [])


def cancelled_while_scoring(folder, task):
    workspace = Workspace(folder, Actor(name="Preparer"))
    number = jobs.create(workspace, "Training", {"task": task.model_dump(), "actor": {"name": "Preparer"}})

    def scoring(*_):
        assert (len(workspace.records(Model)), len(amending.finished_models(workspace))) == (2, 1)
        jobs.end(workspace, number, "cancelled")
        time.sleep(60)

    tasks.assessing.registry.measure_with_gbm = scoring
    tasks.work(folder, number)


def test_a_model_whose_scoring_was_cancelled_is_withdrawn_and_a_reviewed_one_is_not(workspace, processes):
    (reviewed,) = workspace.records(Model)
    task = tasks.ReviewTask(portfolio=reviewed.portfolio, recipe=Recipe(interactions="none"))
    worker = processes.Process(target=cancelled_while_scoring, args=(workspace.folder, task))
    worker.start()
    worker.join()
    assert jobs.current(workspace)[0].state == "cancelled"
    assert workspace.entries()[-1]["action"].startswith("Withdrew")

    again = tasks.ReviewTask(portfolio=reviewed.portfolio, recipe=reviewed.recipe)
    jobs.end(workspace, jobs.create(workspace, "Again", {"task": again.model_dump()}), "cancelled")
    tasks.dismiss(workspace, jobs.current(workspace)[0])
    assert (workspace.records(Model), len(reviews.every(workspace)), verify(workspace)) == ([reviewed], 1, [])


def importing(preparer, *_):
    files = ROOT / "data/synthetic_policies_2025.csv", ROOT / "data/synthetic_claims_2025.csv"
    portfolios.import_files(preparer, *files, Mapping(factors=["make"]), os.urandom(4).hex())


def training(preparer, *_):
    task = tasks.ReviewTask(portfolio=preparer.records(Portfolio)[0].id, recipe=Recipe(members=1, ship="tested"))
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
@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(workspace, review, processes):
    submit(workspace, review)
    moments = random.Random(0)
    for turn in range(18):
        heard, acknowledge = processes.Pipe(duplex=False)
        process = processes.Process(
            target=busy, args=([importing, training, signing_off][turn % 3], workspace.folder, review, acknowledge)
        )
        process.start()
        assert heard.poll(120)
        head = heard.recv()
        time.sleep(moments.uniform(0, 1))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        while heard.poll():
            head = heard.recv()
        assert verify(workspace, head) == []
        assert {job.state for job in jobs.current(workspace)} <= {"failed", "done"}
    decisions = reviews.load(workspace, review.id).decisions
    assert {report.id for report in workspace.records(Report)} == {
        name for d in decisions for name in (d.report, d.documentation)
    }
