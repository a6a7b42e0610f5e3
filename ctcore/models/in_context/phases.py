"""Phases 2 and 3 of ICL-CT. Each member keeps the validation fold that it had in phase 1."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.in_context.layers import ContextLayers, Neighbours
from ctcore.models.in_context.pool import Context
from ctcore.models.manual.cells import FOLDS
from ctcore.models.manual.factors import Codes
from ctcore.models.networks.settings import NetworkSettings

# Stored models depend on this, and do not hold it.
TRUST_SCALE = 10.0  # a factor's residual counts by this multiple of its stored trust

BATCH = 1024
EPOCHS = 4
CLEAR = 2.0  # standard errors
RATES = {2: 1e-3, 3: 1e-4}


@dataclass(frozen=True)
class PoolTokens:
    """The pool's cells as the base model sees them."""

    tokens: Tensor  # (M, cells, d)
    frequency: Tensor  # (cells,)

    def neighbours(self, cell: Tensor, claims: Tensor, exposure: Tensor, residuals: Tensor) -> Neighbours:
        """Look up the tokens and the expected claims of a context's cells."""
        cell = cell.clamp(min=0)
        tokens = self.tokens.index_select(1, cell.flatten()).unflatten(1, cell.shape)
        return Neighbours(tokens, claims, exposure, exposure * self.frequency[cell], residuals)


class ContextNetwork(nn.Module):
    """A copy of the base network, and the layers between its CLS token and its decoder."""

    def __init__(self, base: Any, settings: NetworkSettings, factors: int, kappa: float) -> None:
        super().__init__()
        self.network = copy.deepcopy(base)
        self.layers = ContextLayers(settings.members, 2 * settings.embedding_dim, kappa)
        self.trust = nn.Parameter(torch.zeros(settings.members, factors))  # in each factor's residual

    def forward(self, codes: Tensor, neighbours: Neighbours) -> tuple[Tensor, Tensor]:
        """Return log frequency (M, B) and attention (M, B, K)."""
        token, attention = self.layers(self.network.represent(self.network.table(), codes), neighbours)
        log_frequency = self.network.decode(token, codes)
        return log_frequency + TRUST_SCALE * self.trust @ neighbours.residuals.T, attention


@dataclass(frozen=True)
class Examples:
    """The rows that phases 2 and 3 learn from, each with its context."""

    codes: Codes
    context: Context
    claims: Floats
    exposure: Floats
    fold: NDArray[np.int8]


def train_phase(
    phase: int,
    model: ContextNetwork,
    memory: PoolTokens,
    examples: Examples,
    seed: int,
    on_step: Callable[[float], None],
    *,
    must_be_clear: bool = False,
) -> list[float]:
    """Train one phase, and return the validation deviance from the start on.

    It leaves `model` at its best, which may be where it began.

    With `must_be_clear`, it goes back to where it began unless its gain is beyond chance.
    """
    model.requires_grad_(True).network.requires_grad_(phase == 3)
    optimiser = torch.optim.AdamW(
        [p for p in model.parameters() if p.requires_grad], RATES[phase], (0.9, 0.95), fused=True
    )
    held_out = np.arange(len(memory.tokens))[:, None] % FOLDS
    random = np.random.default_rng([seed, phase])
    per_epoch = math.ceil(len(examples.fold) / BATCH)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(max(0.0, 1 - 3 / per_epoch))).requires_grad_(False)
    average.update_parameters(model)  # the first update is a copy, and the mean should start from before any step

    def loss(network: nn.Module, rows: NDArray[np.intp], counted: NDArray[np.bool_]) -> Tensor:
        neighbours = memory.neighbours(*(torch.from_numpy(part[rows]) for part in examples.context))
        estimate: Tensor = network(torch.from_numpy(examples.codes[rows]), neighbours)[0]
        claims, exposure = (torch.from_numpy(part[rows] * counted) for part in (examples.claims, examples.exposure))
        losses: Tensor = POISSON.loss(estimate, estimate.exp(), claims, exposure)
        return losses.sum(0)

    by_row: list[Floats] = []  # of each validation

    def validate() -> float:
        rows = np.flatnonzero(np.isin(examples.fold, held_out))
        counted = examples.fold == held_out
        parts = (loss(average, part, counted[:, part]) for part in np.array_split(rows, per_epoch) if len(part))
        by_row.append(torch.cat(list(parts)).numpy())
        total = by_row[-1].sum()
        constant = POISSON.saturated(examples.claims, examples.exposure) @ counted.sum(0)
        return float(200 * (total + constant) / counted.sum())

    curve, best = [validate()], copy.deepcopy(average.module.state_dict())
    start = best
    for _ in range(EPOCHS):
        for rows in np.array_split(random.permutation(len(examples.fold)), per_epoch):
            optimiser.zero_grad()
            torch.autograd.backward(loss(model, rows, examples.fold[rows] != held_out).mean())
            optimiser.step()
            with torch.no_grad():
                # A residual leaves the policy's own claims out, so a negative weight could read them back.
                model.trust.clamp_(0, 1 / TRUST_SCALE)
            average.update_parameters(model)
            on_step(1 / (EPOCHS * per_epoch))
        curve.append(validate())
        if not curve[-1] < min(curve[:-1]):
            break
        best = copy.deepcopy(average.module.state_dict())
    gains = by_row[0] - by_row[int(np.argmin(curve))]
    if must_be_clear and not gains.sum() > CLEAR * np.linalg.norm(gains - gains.mean()):
        best, curve = start, curve[:1]
    model.requires_grad_(False).load_state_dict(best)
    return curve
