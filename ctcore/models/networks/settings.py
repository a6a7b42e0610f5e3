"""The size and training schedule of each architecture, chosen from the data."""

import math
from typing import Any, Literal

from pydantic import BaseModel

Architecture = Literal["buhlmann", "base", "deep"]
LEAST_STEPS = 32  # in an epoch: small portfolios get small batches, and those of few distinct rows get several passes
THINNING = 4.0  # claim-free cells drawn in each pass, for each claim
MUON = 0.15
GLM_CLAIMS = 1500  # at which training leans as much on a GLM as on the claims themselves


class Settings(BaseModel, frozen=True):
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


def choose_settings(architecture: Architecture, rows: int, cells: int, claims: float, **given: Any) -> Settings:
    """Defaults for a learning set of `rows`, `cells` of them distinct. Any of `given` that is set takes their place."""
    # Fewer passes suffice on a larger portfolio, and more of its single values could fit noise.
    passes = min(1.25, (500_000 / cells) ** 0.3)
    lasso = min(6.0, max(0.25, 2.0 * (claims / 10_000) ** 0.8))
    drawn = min(rows, (1 + THINNING) * claims + 100 * LEAST_STEPS)  # about as many cells as a pass takes
    chosen: dict[str, Any] = {"alpha": 0.9, "batch": min(4096, cells, math.ceil(drawn / LEAST_STEPS))}
    if architecture == "buhlmann":
        share = round(GLM_CLAIMS / (GLM_CLAIMS + claims), 2) if claims <= 4 * GLM_CLAIMS else 0.0
        width, large = given.get("embedding_dim") or 8, cells > 200_000 and not share
        chosen |= {"embedding_dim": width, "heads": 2 if width % 2 else 4, "feed_forward": 32, "gate_dropout": 0.07}
        chosen |= {"members": 6, "epochs": max(2, round(26 * passes))} if large else {"members": 10, "epochs": 12}
        chosen |= {"learning_rate": 0.015, "weight_decay": 0.05, "lasso": lasso, "glm_share": share}
        # Muon finds faint interactions sooner. With neither much data nor a firm guide, it finds noise.
        chosen["muon"] = MUON if large or share >= 0.5 else 0.0
    elif architecture == "base":
        chosen |= {"members": 5, "embedding_dim": 5, "heads": 1, "feed_forward": 32, "muon": MUON}
        chosen["epochs"] = min(round(50 * passes), 15 + cells // 10_000)
        chosen |= {"learning_rate": 0.02, "weight_decay": 0.01}
    else:
        chosen |= {"members": 1, "embedding_dim": 40, "heads": 2, "feed_forward": 272, "alpha": 0.98}
        chosen |= {"epochs": max(1, round(8 * min(1, passes))), "batch": min(1024, chosen["batch"])}
        chosen |= {"learning_rate": 0.002, "weight_decay": 0.02, "lasso": lasso / 4, "muon": MUON}
    return Settings(architecture=architecture, **chosen | {name: v for name, v in given.items() if v is not None})
