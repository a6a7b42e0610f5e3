"""Does the same work on each of many partitions, on this machine or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from ctcore.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 4  # each holds a partition, so this bounds the memory
IN_FLIGHT_ON_A_CLUSTER = 64
DRAFT = "draft"  # how the name of a file starts while it is being written, or if its writer was killed


def mapped(work: Callable[[T], R], items: Iterable[T], executor: Executor | None = None) -> Iterator[R]:
    """Yield `work` of each item in order, with few in flight: on the executor, or else on this machine's threads.

    `work` must be picklable, must hold no `Workspace`, and must be safe to run twice, since a worker may be killed.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MOST_THREADS)
    in_flight = IN_FLIGHT_ON_A_CLUSTER if executor else threads
    pending: deque[Future[R]] = deque()
    with nullcontext(executor) if executor else ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > in_flight:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def visible(path: Path) -> Path:
    """Return a path that the driver has, or refuse a worker that cannot see it."""
    if not path.exists():
        raise InputError(
            f"A worker cannot see {path}. Every worker needs the workspace, and the files to import, on shared storage "
            "and under the same paths as here."
        )
    return path


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a path to write, which then becomes `path`. A worker that is killed, or runs twice, leaves no half."""
    draft = visible(path.parent) / f"{DRAFT} {uuid4().hex}"
    yield draft
    draft.replace(path)
