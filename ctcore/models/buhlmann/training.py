"""Trains the network on what the manual leaves.

Members train in two teams, each on one thread, so the model does not depend on how many cores or machines share the
work. Member m never learns from fold m mod 10.
"""

import math
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ctcore.families import POISSON
from ctcore.models import saving
from ctcore.models.buhlmann.network import InteractionDecoder, attend, head_scales, weighted
from ctcore.models.buhlmann.residuals import Residuals, chances
from ctcore.models.manual.cells import FOLDS
from ctcore.models.networks.ensemble import cores
from ctcore.models.networks.layers import seeded
from ctcore.models.networks.settings import NetworkSettings
from ctcore.models.progress import Progress

FIRST_SIZE = 0.3
WARM_UP = 0.1
MOST_WHOLE_ROWS = 2500


class Members(nn.Module):
    """The weights of some of the ensemble's members, which start at random."""

    def __init__(self, features: list[NDArray[np.float32]], settings: NetworkSettings, members: range) -> None:
        super().__init__()
        self.members, self.features = members, [torch.from_numpy(block) for block in features]
        with seeded(int(np.random.SeedSequence([settings.seed, members.start]).generate_state(1)[0])):
            width = len(members) * 2 * settings.embedding_dim
            self.embedding = nn.Parameter(FIRST_SIZE * torch.randn(sum(f.shape[1] for f in self.features), width))
            self.decoder = InteractionDecoder(len(members), settings)

    def values(self, rows: Tensor | None = None) -> Tensor:
        """Return (V, M, d) each table row's value, or only those of some `rows`, which are in order."""
        parts, features = self.embedding.split([block.shape[1] for block in self.features]), self.features
        if rows is not None:
            starts = torch.tensor([0, *map(len, features[:-1])]).cumsum(0)
            by_factor = rows.tensor_split(torch.searchsorted(rows, starts[1:]))
            features = [block[used - start] for block, used, start in zip(features, by_factor, starts, strict=True)]
        table = torch.cat([block @ part for block, part in zip(features, parts, strict=True)])
        return table.view(len(table), len(self.members), -1)

    def arrays(self) -> saving.Arrays:
        """Return the weights under the names that `InteractionNetwork` has for them."""
        values = np.ascontiguousarray(self.values().detach().transpose(0, 1).numpy())
        return saving.prefixed("decoder", saving.weights_of(self.decoder)) | {"values": values}


class _AdamW:
    """torch's fused AdamW, called as a function. Its class would first spend a second importing torch's compiler."""

    def __init__(self, weights: list[Tensor], decay: float) -> None:
        self.weights, self.decay, self.steps_taken = weights, decay, 0
        self.means, self.squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        self.counts = [torch.zeros(()) for _ in weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the weights, and clear their gradients."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.95, "eps": 1e-8, "amsgrad": False, "maximize": False}
        settings |= {"lr": rate, "weight_decay": self.decay, "fused": True}
        adamw(self.weights, gradients, self.means, self.squares, [], self.counts, **settings)
        for weight in self.weights:
            weight.grad = None
        self.steps_taken += 1


class Team(Members):
    """Some members that train together, on one thread."""

    def __init__(self, data: Residuals, members: range) -> None:
        super().__init__(data.features, data.settings, members)
        self.data, settings = data, data.settings
        self.weights, self.gains = (torch.tensor(terms, dtype=torch.float32) for terms in (data.weights, data.gains))

        # Weighting each cell by one over its chance leaves the expected loss as it was.
        self.chance = chances(data.claims, data.expected)
        self.random = np.random.default_rng([settings.seed, members.start])
        self.steps = max(1, math.ceil(self.chance.sum() / settings.batch))
        self.optimiser = _AdamW(list(self.parameters()), settings.weight_decay)

    def _rate(self, step: int) -> float:
        done = (step + 0.5) / (self.steps * self.data.settings.epochs)
        return min(done / WARM_UP, (1 + math.cos(math.pi * min(done, 1))) / 2)

    def tokens(self, codes: Tensor, scales: Tensor) -> Tensor:
        """Return a batch's CLS tokens. Of a table with many levels, only the rows that it uses are worked out."""
        if len(self.gains) <= max(MOST_WHOLE_ROWS, codes.numel()):
            return attend(weighted(self.values(), self.gains), scales, codes)
        rows, places = np.unique(codes.numpy(), return_inverse=True)
        used = torch.from_numpy(rows).long()
        return attend(weighted(self.values(used), self.gains[used]), scales, torch.from_numpy(places).view(codes.shape))

    def epoch(self) -> tuple[float, float]:
        """Train for an epoch, and return the change in loss on validation rows, and those rows' expected claims."""
        drawn = np.flatnonzero(self.random.random(len(self.chance), np.float32) < self.chance)
        rows = self.random.permutation(drawn)
        codes, chance = torch.from_numpy(self.data.codes.take(rows, axis=0)), self.chance[rows]
        claims, expected = (torch.tensor(v[rows] / chance).float() for v in (self.data.claims, self.data.expected))
        learns = torch.from_numpy(self.data.fold[rows][:, None] != np.array(self.members) % FOLDS)
        columns = codes, head_scales(self.weights, codes), claims[:, None] * learns, expected[:, None] * learns
        moves = []
        for batch, scales, actual, usual in zip(
            *(c.tensor_split(min(self.steps, len(rows))) for c in columns), strict=True
        ):
            move = self.decoder.forward(self.tokens(batch, scales))
            moves.append(move.detach().T)
            # The gradient of the Poisson loss.
            move.backward((usual * moves[-1].exp() - actual).T / len(batch))
            self.optimiser.step(self.data.settings.learning_rate * self._rate(self.optimiser.steps_taken))
        move, claims, expected = torch.cat(moves), claims[:, None] * ~learns, expected[:, None] * ~learns
        return float((POISSON.loss(move, move.exp(), claims, expected) - expected).sum()), float(expected.sum())


def train(data: Residuals, executor: Executor | None, progress: Progress) -> saving.Arrays:
    """Train every member, and return their weights.

    `progress` is given, for each epoch, the change in loss for each expected claim on validation rows.
    """
    settings = data.settings
    groups = [range(part[0], part[-1] + 1) for part in np.array_split(range(settings.members), 2) if len(part)]
    if executor:
        futures = [executor.submit(_train_alone, data, group) for group in groups]
        results = [future.result() for future in futures]
        by_team, histories = [weights for weights, _ in results], [history for _, history in results]
        progress(1.0, [_pooled(epoch) for epoch in zip(*histories, strict=True)])
    else:
        teams, curve = [Team(data, group) for group in groups], []
        with cores() as threads:
            for epoch in range(1, settings.epochs + 1):
                curve.append(_pooled(tuple(threads.map(Team.epoch, teams))))
                progress(epoch / settings.epochs, curve)
            by_team = list(threads.map(Team.arrays, teams))
    return {name: np.concatenate([weights[name] for weights in by_team]) for name in by_team[0]}


def _train_alone(data: Residuals, members: range) -> tuple[saving.Arrays, list[tuple[float, float]]]:
    team = Team(data, members)
    with cores() as threads:
        history = [threads.submit(team.epoch).result() for _ in range(data.settings.epochs)]
        return threads.submit(team.arrays).result(), history


def _pooled(teams: tuple[tuple[float, float], ...]) -> float:
    return sum(change for change, _ in teams) / max(sum(volume for _, volume in teams), 1e-12)
