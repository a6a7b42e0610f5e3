"""Runs a library in a process of its own, for those whose OpenMP runtime can crash beside torch's on macOS."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import loky
import psutil

from ctcore.processes import QUIET_THREADS

T = TypeVar("T")
NICENESS = 8
_processes: dict[str, Any] = {}  # by library


def run(library: str, work: Callable[..., T], *arguments: Any) -> "Future[T]":
    """Run `work` in the library's own process, which is started if need be."""
    if library not in _processes:
        _processes[library] = _process()
    try:
        future: Future[T] = _processes[library].submit(work, *arguments)
    except loky.BrokenProcessPool:  # it was killed during earlier work
        _processes[library] = _process()
        future = _processes[library].submit(work, *arguments)
    return future


def _process() -> Any:
    # A daemon, such as a Dask worker, may have no children, lest it leave them behind. Ours ends with its parent.
    if multiprocessing.current_process().daemon:
        multiprocessing.current_process().daemon = False
    return loky.ProcessPoolExecutor(1, timeout=120, initializer=_start, initargs=(os.getpid(),), env=QUIET_THREADS)


def _start(parent: int) -> None:
    """Give way to the main process, whose work somebody is waiting to see."""
    process = psutil.Process()
    process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or min(process.nice() + NICENESS, 19))
    _end_with(parent)


def _end_with(parent: int) -> None:
    """End this process when its parent ends, since a cancelled job must not leave its work running."""

    def watch() -> None:
        psutil.Process(parent).wait()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
