"""What each member is shown in training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctcore.models.challengers.glm import GLM
from ctcore.models.networks.settings import LEAST_STEPS, THINNING, Settings
from ctcore.models.networks.tokens import Tokens
from ctcore.models.tables.cells import FOLDS, Cells
from ctcore.models.tables.factors import Codes, Factor, unseen_rows

Batch = tuple[Codes, NDArray[np.float32], NDArray[np.float32]]  # codes (B, T), claims (M, B) and exposure (M, B)


@dataclass(frozen=True)
class Lessons:
    """All that a team needs besides its network, wherever it trains."""

    settings: Settings
    cells: Cells
    unseen: Codes
    guides: list[GLM]  # by validation fold, which the guide has not seen either; empty if there is no `glm_share`

    @classmethod
    def of(cls, factors: list[Factor], cells: Cells, settings: Settings) -> Self:
        folds = range(min(settings.members, FOLDS))
        guides = GLM.fit_without_each(factors, cells, folds) if settings.glm_share else []
        return cls(settings, cells, unseen_rows(factors), guides)


class Batches:
    def __init__(self, lessons: Lessons, team: range, tokens: Tokens) -> None:
        self.lessons, self.tokens = lessons, tokens
        self.random = np.random.default_rng([lessons.settings.seed, team.start])
        self.held_out = np.array(team) % FOLDS
        self.chance = _chance_of_draw(lessons.cells)
        if len(team) == 1:
            self.chance[lessons.cells.fold == self.held_out[0]] = 0
        self.per_pass = max(1, math.ceil(self.chance.sum() / lessons.settings.batch))
        self.passes = max(1, round(LEAST_STEPS / self.per_pass))
        self.per_epoch = self.passes * self.per_pass

    def epoch(self) -> Iterator[Batch]:
        for _ in range(self.passes):
            drawn = np.flatnonzero(self.random.random(len(self.chance), np.float32) < self.chance)
            yield from map(self._batch, np.array_split(self.random.permutation(drawn), self.per_pass))

    def _batch(self, rows: NDArray[np.intp]) -> Batch:
        lessons, settings, random = self.lessons, self.lessons.settings, self.random
        codes, claims, exposure = lessons.cells.codes[rows], lessons.cells.claims[rows], lessons.cells.exposure[rows]
        if lessons.guides:
            guided = exposure * np.exp([lessons.guides[fold].log_frequency(codes) for fold in self.held_out])
            claims = (claims + settings.glm_share * (guided - claims)).astype(np.float32)
        self.tokens.blur(codes, random)
        if settings.gate_dropout:
            shut = random.integers(max(codes.size, 1), size=random.binomial(codes.size, settings.gate_dropout))
            codes.flat[shut] = lessons.unseen[shut % len(lessons.unseen)]
        weight = (lessons.cells.fold[rows] != self.held_out[:, None]) / self.chance[rows]
        return codes, claims * weight, exposure * weight


def _chance_of_draw(cells: Cells) -> NDArray[np.float32]:
    """Claims carry nearly all the information, so a pass takes every cell that has one and a sample of the rest.

    Weighting each drawn cell by one over its chance leaves the expected loss as it was.
    """
    expected = cells.exposure * (cells.claims.sum() / cells.exposure.sum())
    return np.where(cells.claims > 0, 1, np.minimum(1, THINNING * expected)).astype(np.float32)
