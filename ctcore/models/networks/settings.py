"""A network's size and training schedule, and what their defaults are chosen from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor

Architecture = Literal["buhlmann", "base", "deep"]
LEAST_STEPS = 32  # in an epoch: small portfolios get small batches, and those of few distinct rows get several passes
THINNING = 4.0  # claim-free cells drawn in each pass, for each claim
MUON = 0.15

# Stored models depend on this, and do not hold it. It is here so that exports can have it without torch.
NORM_EPSILON = 1e-5


class NetworkSettings(BaseModel, frozen=True):
    """A network's size and training schedule. It is saved, so a field outlasts the training that used it."""

    architecture: Architecture
    members: int
    embedding_dim: int
    heads: int
    feed_forward: int
    alpha: float
    kappa: float = 100.0  # expected claims at which a level is half credible
    curve_kappa: float = 5.0  # the same for a number, which also draws on the trend through its neighbours
    epochs: int
    batch: int
    learning_rate: float
    weight_decay: float
    lasso: float = 0.0  # on single values' own effects, in units of log-likelihood
    gate_dropout: float = 0.0
    muon: float = 0.0  # the size of orthogonalised steps, as a share of the learning rate; 0 leaves all to AdamW
    glm_share: float = 0.0  # of each training target that is a GLM's expected claims, not the actual claims
    seed: int


@dataclass(frozen=True)
class DataSize:
    """The size of a learning set, and the defaults that follow from it."""

    rows: int
    cells: int  # distinct rows
    claims: float

    @property
    def epoch_scale(self) -> float:
        """The multiple of the usual epochs. Fewer suffice on a larger portfolio."""
        return min(1.25, math.pow(500_000 / self.cells, 0.3))

    @property
    def lasso(self) -> float:
        """The penalty on single values' effects. More of a larger portfolio's could fit noise."""
        return min(6.0, max(0.25, 2.0 * math.pow(self.claims / 10_000, 0.8)))

    @property
    def batch(self) -> int:
        drawn = min(self.rows, (1 + THINNING) * self.claims + 100 * LEAST_STEPS)  # about as many cells as a pass takes
        return min(4096, self.cells, math.ceil(drawn / LEAST_STEPS))


def row_credibility(factors: Sequence[Factor], settings: NetworkSettings, frequency: float) -> Floats:
    """Return Z = n / (n + kappa) for each table row, where n is the claims expected on the exposure behind it."""
    claims = frequency * np.concatenate([factor.support for factor in factors])
    kappas = [settings.kappa if factor.kind == "categorical" else settings.curve_kappa for factor in factors]
    return np.asarray(claims / (claims + np.repeat(kappas, [factor.n_rows for factor in factors])))
