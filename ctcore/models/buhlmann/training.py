"""Trains the network on what the manual leaves, and finds how far to believe it.

Members train in two teams, each on one thread, so the model does not depend on how many cores or machines share the
work. Member m never learns from fold m mod 10.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.buhlmann.network import InteractionDecoder, attend, head_scales, weighted
from ctcore.models.manual.cells import FOLDS
from ctcore.models.manual.factors import Codes, Factor, quantiles
from ctcore.models.manual.manual import Manual, is_known
from ctcore.models.manual.terms import Places
from ctcore.models.networks.ensemble import cores
from ctcore.models.networks.layers import seeded
from ctcore.models.networks.settings import NetworkSettings
from ctcore.models.progress import Progress

THINNING = 1.5  # claim-free cells drawn in an epoch, for each claim
PIECES = 16
MOST_EMBEDDED = 40  # of a factor's levels; the rest are known to the network by their relativity alone
HALF_EMBEDDED = 0.003  # the share of exposure at which a level's own embedding has half its variance
FIRST_SIZE = 0.3
WARM_UP = 0.1


@dataclass(frozen=True)
class Residuals:
    """All that a team needs, wherever it trains."""

    codes: Codes
    claims: Floats
    expected: Floats  # by the manual, raked
    fold: NDArray[np.int8]
    features: list[NDArray[np.float32]]  # for each factor, (rows, features)
    weights: Floats
    gains: Floats
    settings: NetworkSettings


def features(manual: Manual) -> list[NDArray[np.float32]]:
    """What a token is made from: the value's standardised effect, and where it lies or which level it is."""
    found = []
    for factor, span in zip(manual.factors, manual.spans, strict=True):
        share, effects = np.array(factor.exposure) / sum(factor.exposure), manual.effects[span]
        effects = effects - share @ effects
        standardised = (effects / (np.sqrt(share @ effects**2) + 0.03)).clip(-4, 4)
        detail = _pieces(factor, share) if factor.points else _levels(share)
        columns = np.column_stack([standardised, detail - share @ detail]) * is_known(factor)[:, None]
        found.append(columns.astype(np.float32))
    return found


def _pieces(factor: Factor, share: Floats) -> Floats:
    """How far each band is through each of the number's quantiles. A smooth factor has only its trend."""
    points = np.array(factor.points)
    edges = np.unique(quantiles(points, share[: len(points)], np.linspace(0, 1, PIECES + 1)))
    edges = np.unique(points[[0, -1]]) if factor.smooth else edges
    through = ((points[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1) / 2
    return np.vstack([through, np.tile(share[: len(points)] @ through / share[: len(points)].sum(), (2, 1))])


def _levels(share: Floats) -> Floats:
    largest = np.argsort(-share, kind="stable")[:MOST_EMBEDDED]
    return np.asarray((np.arange(len(share))[:, None] == largest) * np.sqrt(share / (share + HALF_EMBEDDED))[:, None])


class Team(nn.Module):
    def __init__(self, data: Residuals, members: range) -> None:
        super().__init__()
        self.data, self.members, settings = data, members, data.settings
        self.features = [torch.from_numpy(block) for block in data.features]
        self.weights, self.gains = (torch.tensor(terms, dtype=torch.float32) for terms in (data.weights, data.gains))
        with seeded(int(np.random.SeedSequence([settings.seed, members.start]).generate_state(1)[0])):
            width = len(members) * 2 * settings.embedding_dim
            self.embedding = nn.Parameter(FIRST_SIZE * torch.randn(sum(f.shape[1] for f in self.features), width))
            self.decoder = InteractionDecoder(len(members), settings)

        # Claims carry nearly all the information, so an epoch takes every cell that has one and a sample of the rest.
        # Weighting each by one over its chance leaves the expected loss as it was.
        self.chance = np.where(data.claims > 0, 1, (THINNING * data.expected).clip(1e-9, 1)).astype(np.float32)
        self.random = np.random.default_rng([settings.seed, members.start])
        self.steps = max(1, math.ceil(self.chance.sum() / settings.batch))
        self.optimiser = torch.optim.AdamW(
            self.parameters(), settings.learning_rate, (0.9, 0.95), weight_decay=settings.weight_decay, fused=True
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimiser, self._rate)

    def _rate(self, step: int) -> float:
        done = (step + 0.5) / (self.steps * self.data.settings.epochs)
        return min(done / WARM_UP, (1 + math.cos(math.pi * min(done, 1))) / 2)

    def values(self) -> Tensor:
        """(V, M, d)"""
        parts = self.embedding.split([block.shape[1] for block in self.features])
        table = torch.cat([block @ part for block, part in zip(self.features, parts, strict=True)])
        return table.view(len(table), len(self.members), -1)

    def epoch(self) -> tuple[float, float]:
        """Returns the change in loss on validation rows as the epoch went by, and those rows' expected claims."""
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
            move = self.decoder.forward(attend(weighted(self.values(), self.gains), scales, batch))
            moves.append(move.detach().T)
            self.optimiser.zero_grad()
            # The gradient of the Poisson loss.
            move.backward((usual * moves[-1].exp() - actual).T / len(batch))
            self.optimiser.step()
            self.schedule.step()
        move, claims, expected = torch.cat(moves), claims[:, None] * ~learns, expected[:, None] * ~learns
        return float((POISSON.loss(move, move.exp(), claims, expected) - expected).sum()), float(expected.sum())

    def state(self) -> dict[str, Tensor]:
        decoder = {f"decoder.{name}": weight for name, weight in self.decoder.state_dict().items()}
        return decoder | {"values": self.values().detach().transpose(0, 1)}


def train(data: Residuals, executor: Executor | None, progress: Progress) -> dict[str, Tensor]:
    """`progress` hears, for each epoch, the change in loss for each expected claim on validation rows."""
    settings = data.settings
    groups = [range(part[0], part[-1] + 1) for part in np.array_split(range(settings.members), 2) if len(part)]
    if executor:
        results = [future.result() for future in [executor.submit(_train_alone, data, group) for group in groups]]
        states, curve = [state for state, _ in results], list(map(_pooled, zip(*(r[1] for r in results), strict=True)))
        progress(1.0, curve)
    else:
        teams, curve = [Team(data, group) for group in groups], []
        with cores() as threads:
            for epoch in range(1, settings.epochs + 1):
                curve.append(_pooled(tuple(threads.map(Team.epoch, teams))))
                progress(epoch / settings.epochs, curve)
            states = list(threads.map(Team.state, teams))
    return {name: torch.cat([state[name] for state in states]) for name in states[0]}


def _train_alone(data: Residuals, members: range) -> tuple[dict[str, Tensor], list[tuple[float, float]]]:
    team = Team(data, members)
    with cores() as threads:
        history = [threads.submit(team.epoch).result() for _ in range(data.settings.epochs)]
        return threads.submit(team.state).result(), history


def _pooled(teams: tuple[tuple[float, float], ...]) -> float:
    return sum(change for change, _ in teams) / max(sum(volume for _, volume in teams), 1e-12)


def credibility(moves: Floats, data: Residuals, factor_rows: list[Places], dispersion: float) -> float:
    """Lambda: the slope of the residual claims on the members' `moves` (policies, members), where each did not learn.

    It is shrunk to 0 when that slope cannot be told from noise.
    """
    held = data.fold[:, None] == np.arange(moves.shape[1]) % FOLDS
    rows = held.any(1)
    claims, expected = data.claims[rows], data.expected[rows]
    if not claims.any() or not expected.any():
        return 0.0
    unseen = moves.sum(1, where=held)[rows] / held.sum(1)[rows]
    unseen, together = (move - np.average(move, weights=expected) for move in (unseen, moves.mean(1)[rows]))
    # Chance effects of one factor in the rows learned from are reversed in the rest, since together they were raked.
    fold = data.fold[rows].astype(np.intp)
    for own in factor_rows:
        cell = own[rows] * FOLDS + fold
        unseen -= (np.bincount(cell, unseen * expected) / np.bincount(cell, expected).clip(min=1e-300))[cell]
    slope = unseen @ (claims - expected * claims.sum() / expected.sum())
    z = slope / np.sqrt(dispersion * (unseen**2 @ expected) + 1e-12)
    # The ensemble has the same signal as one member, and less noise.
    return float(min(1.0, slope / (together**2 @ expected) * (1 - 1 / z**2))) if z > 1 else 0.0
