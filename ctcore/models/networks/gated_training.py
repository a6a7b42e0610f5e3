"""What the gated network needs only to be trained: its settings, its penalties, a GLM's guidance and gate dropout."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ctcore.models.challengers.glm import GLM
from ctcore.models.networks.batches import Claims, LearningSet
from ctcore.models.networks.gated import GatedNetwork
from ctcore.models.networks.lookup import Table
from ctcore.models.networks.settings import MUON, DataSize, Settings
from ctcore.models.tables.cells import FOLDS, Cells
from ctcore.models.tables.factors import Codes, Factor, unseen_rows

GLM_CLAIMS = 1500  # at which training leans as much on a GLM as on the claims themselves
LEVEL_RIDGE, PIECE_RIDGE, SCORE_RIDGE = 10.0, 2.0, 10.0  # in units of log-likelihood


@dataclass(frozen=True)
class GuidedLearningSet(LearningSet):
    """Blends the claims with those that a GLM expects, and shuts gates at random."""

    guides: list[GLM]  # by validation fold, which the guide has not seen either; empty if there is no `glm_share`
    unseen: Codes  # (T,)

    def examples(
        self, rows: NDArray[np.intp], held_out: NDArray[np.intp], random: np.random.Generator
    ) -> tuple[Codes, Claims]:
        codes, claims = super().examples(rows, held_out, random)
        if self.guides:
            unblurred = self.cells.codes[rows]
            guided = self.cells.exposure[rows] * np.exp([self.guides[f].log_frequency(unblurred) for f in held_out])
            claims = (claims + self.settings.glm_share * (guided - claims)).astype(np.float32)
        shut = random.integers(max(codes.size, 1), size=random.binomial(codes.size, self.settings.gate_dropout))
        codes.flat[shut] = self.unseen[shut % len(self.unseen)]
        return codes, claims


class TrainableGatedNetwork(GatedNetwork):
    bounded = True

    @staticmethod
    def default_settings(size: DataSize, embedding_dim: int | None) -> dict[str, Any]:
        share = round(GLM_CLAIMS / (GLM_CLAIMS + size.claims), 2) if size.claims <= 4 * GLM_CLAIMS else 0.0
        width, large = embedding_dim or 8, size.cells > 200_000 and not share
        return {
            "members": 6 if large else 10,
            "embedding_dim": width,
            "heads": 2 if width % 2 else 4,
            "feed_forward": 32,
            "alpha": 0.9,
            "epochs": max(2, round(26 * size.epoch_scale)) if large else 12,
            "batch": size.batch,
            "learning_rate": 0.015,
            "weight_decay": 0.05,
            "lasso": size.lasso,
            "gate_dropout": 0.07,
            "glm_share": share,
            # Muon finds faint interactions sooner. With neither much data nor a firm guide, it finds noise.
            "muon": MUON if large or share >= 0.5 else 0.0,
        }

    @staticmethod
    def learning_set(factors: list[Factor], cells: Cells, settings: Settings) -> GuidedLearningSet:
        folds = range(min(settings.members, FOLDS))
        guides = GLM.fit_without_each(factors, cells, folds) if settings.glm_share else []
        return GuidedLearningSet(factors, cells, settings, guides, unseen_rows(factors))

    def penalty(self, table: Table) -> Tensor:
        tokens, score = self.tokens, table.weight.log()
        # Many scores give the same prices. Holding them near each factor's mean makes P the same from seed to seed.
        unevenness = (tokens.share @ (score - tokens.factor_mean(score)).square()).sum()
        ridge = PIECE_RIDGE * tokens.piece_weight.square().sum() + LEVEL_RIDGE * tokens.embedding.square().sum()
        return tokens.own_effect_penalty() + ridge + SCORE_RIDGE * unevenness
