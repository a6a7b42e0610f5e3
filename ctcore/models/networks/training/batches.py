"""What each member is shown in training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.manual.cells import FOLDS, Cells
from ctcore.models.manual.factors import Codes, Factor, first_rows
from ctcore.models.networks.settings import LEAST_STEPS, THINNING, NetworkSettings

BLUR = 0.15  # standard deviations

Claims = NDArray[np.float32]
Batch = tuple[Codes, Claims, NDArray[np.float32]]  # codes (B, T), claims (M, B) and exposure (M, B)


@dataclass(frozen=True)
class TrainingCells:
    """All that a team needs besides its network, wherever it trains."""

    factors: list[Factor]
    cells: Cells
    settings: NetworkSettings

    def examples(
        self, rows: NDArray[np.intp], held_out: NDArray[np.intp], random: np.random.Generator
    ) -> tuple[Codes, Claims]:
        """Return codes (B, T), and claims: (B,), or (M, B) if they depend on the fold that each member holds out."""
        codes = self.cells.codes[rows]
        # Smooth factors are jittered, or the later layers could still single out one value.
        for t, start, points in self._smooth:
            known = codes[:, t] < start + len(points)
            moved = points[codes[known, t] - start] + random.normal(0, BLUR, known.sum())
            codes[known, t] = start + np.searchsorted((points[:-1] + points[1:]) / 2, moved)
        return codes, self.cells.totals[rows]

    @cached_property
    def _smooth(self) -> list[tuple[int, int, Floats]]:
        starts = first_rows(self.factors)
        return [(t, starts[t], np.array(factor.points)) for t, factor in enumerate(self.factors) if factor.smooth]


class Batches:
    """The batches that one team is shown."""

    def __init__(self, data: TrainingCells, team: range) -> None:
        self.data = data
        self.random = np.random.default_rng([data.settings.seed, team.start])
        self.held_out = np.array(team) % FOLDS
        self.chance = _chance_of_draw(data.cells)
        if len(team) == 1:
            self.chance[data.cells.fold == self.held_out[0]] = 0
        self.per_pass = max(1, math.ceil(self.chance.sum() / data.settings.batch))
        self.passes = max(1, round(LEAST_STEPS / self.per_pass))
        self.per_epoch = self.passes * self.per_pass

    def epoch(self) -> Iterator[Batch]:
        """Yield one epoch's batches."""
        for _ in range(self.passes):
            drawn = np.flatnonzero(self.random.random(len(self.chance), np.float32) < self.chance)
            yield from map(self._batch, np.array_split(self.random.permutation(drawn), self.per_pass))

    def _batch(self, rows: NDArray[np.intp]) -> Batch:
        cells = self.data.cells
        codes, claims = self.data.examples(rows, self.held_out, self.random)
        weight = (cells.fold[rows] != self.held_out[:, None]) / self.chance[rows]
        return codes, claims * weight, cells.exposure[rows] * weight


def _chance_of_draw(cells: Cells) -> NDArray[np.float32]:
    """Return each cell's chance of being drawn in a pass.

    Claims carry nearly all the information, so a pass takes every cell that has one and a sample of the rest.

    Weighting each drawn cell by one over its chance leaves the expected loss as it was.
    """
    expected = cells.exposure * (cells.totals.sum() / cells.exposure.sum())
    return np.where(cells.totals > 0, 1, np.minimum(1, THINNING * expected)).astype(np.float32)
