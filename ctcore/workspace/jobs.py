"""Long work as a database row, run by a process of its own so that it outlives the page that began it."""

import json
import shutil
import socket
import time
from dataclasses import dataclass
from typing import Any, Literal

import psutil
from sqlalchemy import func, insert, select, update

from ctcore.workspace import database
from ctcore.workspace.records import Model, Record
from ctcore.workspace.schema import jobs
from ctcore.workspace.store import Transaction, Workspace

State = Literal["running", "done", "failed", "cancelled", "dismissed"]
SILENCE = 120.0  # seconds without a heartbeat after which a job is taken to have died


@dataclass(frozen=True)
class Job:
    """A task that is running in the background, or has ended."""

    id: int
    title: str
    task: dict[str, Any]
    state: State
    stage: str
    progress: float
    curve: list[float]
    result: str  # the review that it opened or monitored, or why it failed

    @property
    def models(self) -> list[str]:
        """The ids of the models that it has stored."""
        return list(self.task.get("models", []))

    @property
    def first_look(self) -> str:
        """What it can already show of its results, as JSON, if it is still running."""
        return str(self.task.get("first_look", "")) if self.state == "running" else ""


def create(workspace: Workspace, title: str, task: dict[str, Any]) -> int | None:
    """Record a new job, or return None if the same task is already running, as after a second click."""
    row = {
        "title": title,
        "task": json.dumps(task),
        "state": "running",
        "stage": "Starting",
        "progress": 0,
        "curve": "[]",
    }
    with workspace.changing() as change:
        running = change.connection.scalars(select(jobs.c.task).where(jobs.c.state == "running")).all()
        if any(json.loads(other)["task"] == task["task"] for other in running):
            return None
        change.log(f"Started a job: {title}")
        values = row | {"heartbeat": time.time(), "process": process_name(psutil.Process().pid), "result": ""}
        return int(change.connection.execute(insert(jobs).returning(jobs.c.id), values).scalar_one())


def report(workspace: Workspace, job: int, **changes: Any) -> bool:
    """Update a running job and its heartbeat. False if it is no longer running, as after a cancel."""
    with database.writing(workspace.engine) as connection:
        running = update(jobs).where(jobs.c.id == job, jobs.c.state == "running")
        return bool(connection.execute(running.values(heartbeat=time.time(), **changes)).rowcount)


def note_model(job: int, change: Transaction, record: Record) -> None:
    """Note a job's model in the transaction that stores it, so that however the job ends, what it left is known."""
    if isinstance(record, Model):
        noted = func.json_set(jobs.c.task, "$.models", func.json_array(record.id))
        change.connection.execute(update(jobs).where(jobs.c.id == job).values(task=noted))


def note_first_look(workspace: Workspace, job: int, look: str) -> None:
    report(workspace, job, task=func.json_set(jobs.c.task, "$.first_look", look))


def models_of(workspace: Workspace, job: int) -> set[str]:
    """Return the ids of a job's models as they now stand, even if it has been dismissed."""
    with workspace.engine.connect() as connection:
        task = connection.execute(select(jobs.c.task).where(jobs.c.id == job)).scalar_one()
    return set(json.loads(task).get("models", []))


def end(workspace: Workspace, job: int, state: Literal["cancelled", "dismissed"]) -> None:
    """Cancel a job that is running, or dismiss one that is not."""
    workspace.actor.require("preparer")
    with workspace.changing() as change:
        allowed = jobs.c.state == "running" if state == "cancelled" else jobs.c.state != "running"
        ended = change.connection.execute(
            update(jobs).where(jobs.c.id == job, allowed).values(state=state).returning(jobs.c.title)
        ).scalar()
        if ended and state == "cancelled":
            change.log(f"Cancelled a job: {ended}")


def current(workspace: Workspace) -> list[Job]:
    """List jobs that have not been dismissed, newest first. One whose process has died is marked as failed."""
    query = select(jobs).where(jobs.c.state != "dismissed").order_by(jobs.c.id.desc())
    stopped = "The job was stopped before it finished, perhaps by a restart or a lack of memory."
    with workspace.engine.connect() as connection:
        for row in connection.execute(query).all():
            if row.state == "running" and (time.time() - row.heartbeat > SILENCE or _has_died(row.process)):
                report(workspace, row.id, state="failed", result=stopped)
        rows = connection.execute(query).all()
    return [
        Job(r.id, r.title, json.loads(r.task), r.state, r.stage, r.progress, json.loads(r.curve), r.result)
        for r in rows
    ]


def process_name(pid: int) -> str:
    return f"{socket.gethostname()} {pid}"


def sweep(workspace: Workspace) -> None:
    """Remove the scratch folders that killed processes left behind."""
    for folder in workspace.folder.glob("scratch-*"):
        if _has_died(" ".join(folder.name.removeprefix("scratch-").split("@")[:2])):
            shutil.rmtree(folder, ignore_errors=True)


def _has_died(process: str) -> bool:
    """Whether a job's process has gone. A process on another machine is given the benefit of the doubt."""
    host, _, pid = process.rpartition(" ")
    try:
        return host == socket.gethostname() and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
