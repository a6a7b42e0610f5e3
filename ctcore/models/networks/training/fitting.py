"""Shares an ensemble's teams out, then keeps the epoch that did best on the validation folds."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from ctcore.errors import InputError
from ctcore.models.manual.gaussian.posterior import UNSETTLED
from ctcore.models.networks.ensemble import cores
from ctcore.models.networks.network import Network
from ctcore.models.networks.training.batches import TrainingCells
from ctcore.models.networks.training.teams import Epoch, teams, train_team
from ctcore.models.progress import Progress


def train(
    network: Network, data: TrainingCells, device: str, executor: Executor | None, progress: Progress
) -> list[float]:
    """Train a network, leave it at its best epoch, and return the validation deviance of each."""
    settings = data.settings
    groups = teams(network, settings.members)
    histories: list[list[Epoch]] = [[] for _ in groups]
    epochs_done, lock, stopped = 0.0, threading.Lock(), threading.Event()

    def report_progress(team: int, share: float, epoch: Epoch | None) -> None:
        nonlocal epochs_done
        if stopped.is_set():
            raise _StoppedError
        with lock:
            epochs_done += share
            if epoch:
                histories[team].append(epoch)
            try:
                progress(min(1.0, epochs_done / (settings.epochs * len(groups))), _learning_curve(histories))
            except BaseException:
                stopped.set()
                raise

    task = partial(train_team, network, data=data, device=device)
    if executor:
        for team, future in enumerate([executor.submit(_on_one_thread, task, group) for group in groups]):
            for epoch in future.result():
                report_progress(team, 1.0, epoch)
    else:
        # A heavy member's operations are large enough to share cores themselves.
        with ThreadPoolExecutor(1) if network.heavy else cores() as local:
            futures = [
                local.submit(task, group, on_step=partial(report_progress, team)) for team, group in enumerate(groups)
            ]
            try:
                failures = [error for future in futures if (error := future.exception())]
            finally:
                stopped.set()
        if failures:
            raise min(failures, key=lambda error: isinstance(error, _StoppedError))

    curve = _learning_curve(histories)
    if not np.isfinite(curve).any():
        raise InputError(UNSETTLED)
    best = int(np.nanargmin(curve))
    network.load_state_dict(
        {name: torch.cat([h[best].weights[name] for h in histories]) for name in network.state_dict()}
    )
    return curve


def time_a_fit(network: Network, data: TrainingCells, device: str) -> float:
    """Estimate the seconds that `train` should take here, by timing a few of its steps."""
    marks: list[tuple[float, float]] = []

    def mark(share: float, _: list[float]) -> None:
        marks.append((time.perf_counter(), share))
        if len(marks) == 12:
            raise TimeoutError

    try:
        train(network, data, device, None, mark)
    except TimeoutError:
        marks = marks[3:]  # the first steps pay for allocation
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def _on_one_thread(task: Callable[[range], list[Epoch]], team: range) -> list[Epoch]:
    """Run a team as it would run locally, so that a cluster gives the same model."""
    with cores() as local:
        return local.submit(task, team).result()


class _StoppedError(Exception):
    """The end of a team's work because another's failed, or the caller was interrupted."""


def _learning_curve(histories: list[list[Epoch]]) -> list[float]:
    """Return each epoch's deviance (100 x the mean per row) on the validation folds of the teams that have started."""
    epochs = zip(*filter(None, histories), strict=False)
    return [100 * sum(e.deviance for e in epoch) / max(1.0, sum(e.rows for e in epoch)) for epoch in epochs]
