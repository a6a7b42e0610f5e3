"""What is asked of a fit, and what is recorded of it."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field

from ctcore.indication.judgements import Judgements
from ctcore.portfolio.adopted import LearnedFrom

# Hears what is being done, the share of it that is done, and the learning curve so far.
Stage = Callable[[str, float, list[float]], None]


class Recipe(BaseModel, frozen=True):
    """What to fit. A kind of predictor names the options that it heeds."""

    architecture: str = "buhlmann"  # the kind's id
    response: str = "frequency"
    interactions: Literal["network", "tables", "none"] = "network"
    prior: Literal["portfolio", "incumbent", "premium"] = "portfolio"  # or the id of a rival in force
    increasing: list[str] = []
    decreasing: list[str] = []
    members: int | None = Field(None, ge=1, le=100)
    seed: int = Field(0, ge=0, lt=2**31)
    smooth: list[str] = []
    in_context: bool = False
    fine_tune: bool = False
    ship: Literal["refit", "tested"] = "refit"  # the same recipe on all rows, or the fit that the holdout tested
    history: str | None = None  # the column that names a risk, whose earlier rows then move its price
    adopted: str | None = None  # the id of the tariff or model from outside that is to be reviewed
    learned_from: LearnedFrom = "unknown"  # for predictions that were supplied as a column
    judgements: Judgements = Judgements()  # for cost
    # For retention. The first fixes the sensitivity to price, and the next two are a prior for it.
    sensitivity: float | None = Field(None, ge=0, le=50)
    prior_sensitivity: float | None = Field(None, ge=0, le=50)
    prior_sd: float | None = Field(None, ge=0, le=50)
    price_differences: Literal["unknown", "randomised", "factors-complete"] = "unknown"


class Method(BaseModel, frozen=True):
    """How a model was made, in the words of the version that made it. It is stored with the model."""

    title: str
    notes: list[str]
    settings: list[tuple[str, str]] = []
    limitations: list[str] = []
    learning_curve: list[float] = []
    is_adopted: bool = False  # so it learned nothing here


class Training(BaseModel, frozen=True):
    """What a model learned from."""

    factors: list[str]
    rows: int
    claims: float
    exposure: float
