"""The challengers that suit each response."""

from collections.abc import Callable
from pathlib import Path

from ctcore.models.rivals.cost import CostChallengers
from ctcore.models.rivals.fitted import Challengers
from ctcore.models.rivals.gbm import LARGE
from ctcore.models.rivals.glm import LEAST_FITTED
from ctcore.predictors.predictor import Experience
from ctcore.responses.cost import Cost
from ctcore.responses.response import Response

AnyChallengers = Challengers | CostChallengers


def start(experience: Experience, seed: int) -> Callable[[], AnyChallengers]:
    rows, response, policy = experience.rows, experience.response, experience.mapping.policy or None
    if isinstance(response, Cost):
        assert response.basis and response.restated is not None
        return CostChallengers.start(rows, response.restated, response.basis, experience.factors, policy, seed)
    return Challengers.start(rows, *response.outcomes(rows), *experience.factors, policy, seed, response.family)


def load(path: Path, response: Response) -> AnyChallengers:
    return (CostChallengers if isinstance(response, Cost) else Challengers).model_validate_json(path.read_bytes())


def settings(challengers: AnyChallengers, experience: Experience) -> list[tuple[str, str]]:
    if not (challengers.glm and challengers.gbm):
        return []
    family = experience.response.family.name
    form = (
        "For each peril, Poisson frequency times Gamma severity" if isinstance(challengers, CostChallengers) else family
    )
    glm = f"{form}, main effects, penalised cubic splines; levels shrunk with kappa {challengers.glm.level_penalty:g}"
    gbm = f"LightGBM, {family}, {challengers.gbm.leaves} leaves, stopped early on a tenth of the learning data"
    sampled = "; learned from every row with a claim and, of over {:,} without, from a weighted sample"
    glm += sampled.format(LEAST_FITTED) if len(experience.rows) > LEAST_FITTED else ""
    gbm += sampled.format(LARGE) if len(experience.rows) > LARGE else ""
    return [("GLM challenger", glm), ("GBM challenger", gbm)]
