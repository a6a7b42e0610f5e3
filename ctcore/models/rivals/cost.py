"""The challengers for cost: a frequency-severity GLM for each peril, and a Tweedie GBM for them all."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.families import GAMMA, POISSON, TWEEDIE
from ctcore.indication.basis import Basis
from ctcore.models.manual.cells import encoded, merge_rows
from ctcore.models.manual.factors import Codes, Factor, encode
from ctcore.models.rivals.gbm import GBM
from ctcore.models.rivals.glm import GLM
from ctcore.responses.cost import outcomes
from ctcore.responses.parts import WHOLE, Part, parts_of


class CostGLM(BaseModel):
    """All its GLMs share one list of factors."""

    basis: Basis
    frequency: list[GLM]
    severity: list[GLM]

    @classmethod
    def fit(
        cls,
        rows: pd.DataFrame,
        claims: pd.DataFrame,
        basis: Basis,
        learned: list[Factor],
        codes: Codes,
        fold: NDArray[np.int8],
    ) -> Self:
        frequencies, severities = [], []
        # A factor that has one value throughout gets no effects.
        flags = np.array([factor.name in basis.cover_flags for factor in learned])
        codes = np.where(flags, codes[0], codes) if flags.any() else codes
        for k in range(len(basis.perils)):
            counts, exposure = outcomes(Part("frequency", k), basis, claims, rows)
            amounts, on, hit = outcomes(Part("severity", k), basis, claims, rows)[0], exposure > 0, counts > 0
            frequency = GLM.fit(learned, merge_rows(codes[on], counts[on], exposure[on], fold[on]), family=POISSON)
            # glum's Gamma needs amounts above zero. So small a one leaves the fit as a nil claim would.
            positive = amounts[hit].clip(min=1e-6 * amounts[hit].mean())
            severity = GLM.fit(learned, merge_rows(codes[hit], positive, counts[hit], fold[hit]), family=GAMMA)
            expected = exposure @ np.exp(frequency.log_frequency(codes) + severity.log_frequency(codes))
            frequencies.append(frequency)
            severities.append(
                severity.model_copy(update={"intercept": severity.intercept + np.log(amounts.sum() / expected)})
            )
        return cls(basis=basis, frequency=frequencies, severity=severities)

    @property
    def level_penalty(self) -> float:
        return self.frequency[0].level_penalty

    def by_part(self, frame: pd.DataFrame, parts: Sequence[Part]) -> list[Floats]:
        codes = encode(self.frequency[0].factors, frame)
        frequency, severity = (
            [np.exp(glm.log_frequency(codes)) for glm in side] for side in (self.frequency, self.severity)
        )
        covered = [rates * peril.covers(frame) for rates, peril in zip(frequency, self.basis.perils, strict=True)]
        return [part.price(self.basis, covered, severity) for part in parts]

    def predict(self, frame: pd.DataFrame) -> Floats:
        return self.by_part(frame, [WHOLE])[0]


class CostChallengers(BaseModel):
    flat: dict[str, float]  # by part
    glm: CostGLM | None = None
    gbm: GBM | None = None

    @classmethod
    def start(
        cls,
        rows: pd.DataFrame,
        claims: pd.DataFrame,
        basis: Basis,
        factors: tuple[Sequence[str], Sequence[str]],
        policy_col: str | None = None,
        seed: int = 0,
    ) -> Callable[[], Self]:
        """The GBM grows meanwhile. Calling the result waits for it."""
        totals = {part.id: outcomes(part, basis, claims, rows) for part in parts_of(basis)}
        flat = {name: total.sum() / volume.sum() for name, (total, volume) in totals.items()}
        if not any(factors):
            return lambda: cls(flat=flat)
        cost, exposure = totals[WHOLE.id]
        learned, codes, fold = encoded(rows, cost, exposure, factors, policy_col, seed)
        gbm = GBM.start(learned, rows, cost, exposure, fold == 0, seed, family=TWEEDIE)
        glm = CostGLM.fit(rows, claims, basis, learned, codes, fold)
        return lambda: cls(flat=flat, glm=glm, gbm=gbm())

    def predict(self, frame: pd.DataFrame, parts: Sequence[str] = ()) -> dict[str, dict[str, Floats]]:
        """Each rival's rates, for the whole (under "") and for each of `parts`."""
        named = {"": WHOLE} | {name: Part.named(name) for name in parts}
        rates = {name: {"flat": np.full(len(frame), self.flat[part.id])} for name, part in named.items()}
        if self.glm:
            for name, found in zip(named, self.glm.by_part(frame, list(named.values())), strict=True):
                rates[name]["glm"] = found
        if self.gbm:
            rates[""]["gbm"] = self.gbm.predict(frame)
        return rates
