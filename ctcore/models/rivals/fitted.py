"""The GLM and the GBM that every model is compared with. Both are tuned on a fold of the learning set."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.families import POISSON, Family
from ctcore.models.manual.cells import encoded, merge_rows
from ctcore.models.rivals.gbm import GBM
from ctcore.models.rivals.glm import GLM


class Challengers(BaseModel):
    frequency: float
    glm: GLM | None = None
    gbm: GBM | None = None

    @classmethod
    def start(
        cls,
        frame: pd.DataFrame,
        claims: Floats,
        exposure: Floats,
        categorical: Sequence[str],
        continuous: Sequence[str],
        policy_col: str | None = None,
        seed: int = 0,
        family: Family = POISSON,
    ) -> Callable[[], Self]:
        """The GBM grows meanwhile. Calling the result waits for it."""
        frequency = claims.sum() / exposure.sum()
        if not (categorical or continuous):
            return lambda: cls(frequency=frequency)
        factors, codes, fold = encoded(frame, claims, exposure, (categorical, continuous), policy_col, seed)
        gbm = GBM.start(factors, frame, claims, exposure, fold == 0, seed, family=family)
        glm = GLM.fit(factors, merge_rows(codes, claims, exposure, fold), family=family)
        return lambda: cls(frequency=frequency, glm=glm, gbm=gbm())

    def predict(self, frame: pd.DataFrame, parts: Sequence[str] = ()) -> dict[str, dict[str, Floats]]:
        """Each rival's rates, under "" since such a response has no parts."""
        fitted = {name: model.predict(frame) for name, model in (("glm", self.glm), ("gbm", self.gbm)) if model}
        return {"": fitted | {"flat": np.full(len(frame), self.frequency)}}
