"""The challengers that suit each response."""

from pathlib import Path

from ctcore.models.challengers.cost import CostChallengers
from ctcore.models.challengers.fitted import Challengers
from ctcore.models.challengers.glm import MOST_CELLS
from ctcore.predictors.predictor import Experience
from ctcore.responses.cost import Cost
from ctcore.responses.response import Response

AnyChallengers = Challengers | CostChallengers


def fit(experience: Experience, seed: int) -> AnyChallengers:
    rows, response, policy = experience.rows, experience.response, experience.mapping.policy or None
    if isinstance(response, Cost):
        assert response.basis and response.restated is not None
        return CostChallengers.fit(rows, response.restated, response.basis, experience.factors, policy, seed)
    return Challengers.fit(rows, *response.outcomes(rows), *experience.factors, policy, seed, response.family)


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
    if len(experience.rows) > MOST_CELLS:
        glm += f"; learned from a sample of at most {MOST_CELLS:,} distinct rows"
    gbm = f"LightGBM, {family}, {challengers.gbm.leaves} leaves, stopped early on a tenth of the learning data"
    return [("GLM challenger", glm), ("GBM challenger", gbm)]
