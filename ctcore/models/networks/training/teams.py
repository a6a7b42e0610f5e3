"""Trains an ensemble in teams of members, each team a task for a `concurrent.futures` executor.

Member m never learns from fold m mod 10, and is validated on it. Teams depend on the settings alone and run on one
thread each, so the model does not depend on how many cores or machines share the work.
"""

import copy
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ctcore.families import POISSON
from ctcore.models.manual.cells import Cells
from ctcore.models.networks.network import Network
from ctcore.models.networks.training.batches import Batches, TrainingCells
from ctcore.models.networks.training.optimiser import Optimiser

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    """A team's averaged weights after an epoch, and its members' deviance on their validation folds."""

    weights: Weights
    deviance: float
    rows: float


def teams(network: Network, members: int) -> list[range]:
    """Split the members into an even number of teams of at most five. A heavy member fills a machine by itself."""
    count = members if network.heavy else 2 * math.ceil(members / 10)
    return [range(part[0], part[-1] + 1) for part in np.array_split(range(members), count) if len(part)]


def members_of(network: Network, team: range) -> Network:
    """Return a copy of the network with only a team's members."""
    part = copy.deepcopy(network)
    for parameter in part.parameters():
        parameter.data = parameter.data[team.start : team.stop].clone()
    return part


def train_team(
    network: Network,
    team: range,
    data: TrainingCells,
    device: str,
    on_step: Callable[[float, Epoch | None], None] | None = None,
) -> list[Epoch]:
    """Train the members in `team`. `on_step` is given the share of an epoch just done, then the epoch's result."""
    settings, cells = data.settings, data.cells
    network = members_of(network, team).to(device).train()
    batches = Batches(data, team)
    optimiser = Optimiser(network, settings, settings.epochs * batches.per_epoch)
    total_claims = max(1.0, float(cells.totals.sum()))
    mixed_precision = network.heavy and device.startswith("cuda")
    history = []
    for _ in range(settings.epochs):
        for batch in batches.epoch():
            table = network.table()
            with torch.autocast("cuda", torch.bfloat16) if mixed_precision else nullcontext():
                loss = _loss(network, table, settings.alpha, *(torch.from_numpy(a).to(device) for a in batch))
            optimiser.step((loss * batches.per_pass + network.penalty(table)) / total_claims)
            if on_step:
                on_step(1 / batches.per_epoch, None)
        history.append(_validate(optimiser.average, batches.held_out, cells, device))
        if on_step:
            on_step(0.0, history[-1])
    return history


def _loss(network: Network, table: Any, alpha: float, codes: Tensor, claims: Tensor, exposure: Tensor) -> Tensor:
    """Return the two losses weighted by alpha, which is the mean of the paper's random switch, without its noise."""
    individual = network.log_frequency(table, codes)
    prior = network.prior_log_frequency(table)
    on_individual = POISSON.loss(individual, individual.exp(), claims, exposure).sum()
    on_prior = POISSON.loss(prior, prior.exp(), claims.sum(1), exposure.sum(1)).sum()
    # On a small portfolio the prior's own loss is too faint against the noise to hold it at the portfolio frequency.
    adrift = (prior - network.decoder.offset).square() @ exposure.sum(1) * math.exp(network.decoder.offset)
    loss: Tensor = alpha * on_individual + (1 - alpha) * on_prior + adrift
    return loss


@torch.no_grad()
def _validate(network: Network, held_out: NDArray[np.intp], cells: Cells, device: str) -> Epoch:
    loss = cells.fold_constant[held_out].sum()
    for member, fold in enumerate(held_out):
        alone, rows = members_of(network, range(member, member + 1)), np.flatnonzero(cells.fold == fold)
        table = alone.table()
        for start in range(0, len(rows), network.chunk):
            chunk = rows[start : start + network.chunk]
            codes = torch.from_numpy(cells.codes[chunk]).to(device)
            estimate = alone.log_frequency(table, codes)[0].double().cpu().numpy()
            loss += POISSON.loss(estimate, np.exp(estimate), cells.totals[chunk], cells.exposure[chunk]).sum()
    weights = {name: value.cpu().clone() for name, value in network.state_dict().items()}
    return Epoch(weights, 2 * loss, cells.fold_rows[held_out].sum())
