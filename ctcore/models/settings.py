"""The size and training schedule of each architecture, chosen from the data."""

import math
from typing import Any, Literal

from pydantic import BaseModel

Architecture = Literal["buhlmann", "base", "deep"]
LEAST_STEPS = 32  # in an epoch: small portfolios get small batches, and those of few distinct rows get several passes


class Settings(BaseModel, frozen=True):
    architecture: Architecture
    members: int
    embedding_dim: int
    heads: int
    feed_forward: int
    alpha: float
    kappa: float = 100.0  # expected claims at which a level is half credible
    curve_kappa: float = 25.0  # the same for a number, which also draws on the trend through its neighbours
    epochs: int
    batch: int
    learning_rate: float
    weight_decay: float
    lasso: float = 0.0  # on single values' own effects, in units of log-likelihood
    gate_dropout: float = 0.0
    seed: int


def choose_settings(architecture: Architecture, rows: int, cells: int, claims: float, **given: Any) -> Settings:
    """Defaults for a learning set of `rows`, `cells` of them distinct. Any of `given` that is set takes their place."""
    # Fewer passes suffice on a larger portfolio, and more of its single values could fit noise.
    passes = min(1.25, (500_000 / cells) ** 0.3)
    lasso = min(4.0, max(0.25, 1.4 * (claims / 10_000) ** 0.65))
    chosen: dict[str, Any] = {"alpha": 0.9, "batch": min(4096, cells, math.ceil(rows / LEAST_STEPS))}
    if architecture == "buhlmann":
        width, large = given.get("embedding_dim") or 8, cells > 200_000
        chosen |= {"members": 6 if large else 10, "embedding_dim": width, "heads": 2 if width % 2 else 4}
        chosen |= {"feed_forward": 48, "epochs": max(2, round(8 * passes)), "weight_decay": 0.05, "lasso": lasso}
        chosen |= {"learning_rate": 0.02, "gate_dropout": 0.01 if large else 0.05}
    elif architecture == "base":
        chosen |= {"members": 5, "embedding_dim": 5, "heads": 1, "feed_forward": 32}
        chosen |= {"epochs": round(30 * min(1, passes)), "learning_rate": 0.02, "weight_decay": 0.01}
    else:
        chosen |= {
            "members": 1,
            "embedding_dim": 40,
            "heads": 2,
            "feed_forward": 272,
            "alpha": 0.98,
            "lasso": lasso / 4,
        }
        chosen |= {"epochs": max(1, round(4 * passes)), "batch": min(1024, chosen["batch"])}
        chosen |= {"learning_rate": 0.002, "weight_decay": 0.02}
    return Settings(architecture=architecture, **chosen | {name: v for name, v in given.items() if v is not None})
