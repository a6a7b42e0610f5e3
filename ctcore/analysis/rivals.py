"""What a model is compared with. A rival's id names its column in the scored table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rival:
    """A model that the reviewed one is set against. Only the one in force can colour Impact."""

    id: str
    title: str
    role: Literal["in force", "challenger", "baseline", "underneath"]
    phrase: str  # its name within a sentence
    rebased: bool = False  # its rates are on another scale, so they are brought to the learning data's total


PREMIUM = Rival("premium", "Current premium, scaled to cost", "in force", "the current premium", rebased=True)
INCUMBENT = Rival("incumbent", "Incumbent", "in force", "the incumbent")
FITTED = Rival("fitted", "Fitted model", "underneath", "the fitted model")  # of a proposal
OUTSIDE = Rival("outside", "Your rival model", "challenger", "your rival model")  # adopted, and not in force
GBM = Rival("gbm", "GBM challenger", "challenger", "the GBM")
GLM = Rival("glm", "GLM challenger", "challenger", "the GLM")
FLAT = Rival("flat", "One flat rate", "baseline", "one flat rate")
RIVALS = {rival.id: rival for rival in (PREMIUM, INCUMBENT, FITTED, OUTSIDE, GBM, GLM, FLAT)}


def title_of(model: str) -> str:
    """Return the heading of a column of rates."""
    return "This model" if model == "price" else RIVALS[model].title
