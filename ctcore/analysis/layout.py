"""Describes a scored table: its segments, its rivals, and what the model says of each policy."""

from typing import Any

from pydantic import BaseModel

from ctcore.analysis.banding import Banding, Role
from ctcore.analysis.rivals import FITTED, RIVALS, Rival
from ctcore.families import Family
from ctcore.indication.basis import Basis
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import Response


class Layout(BaseModel, frozen=True):
    bandings: list[Banding]
    rivals: list[str]  # their ids
    response_id: str = "frequency"
    factors: list[str] = []  # those that have attention
    measures: list[str] = []  # what the model says of each policy beside its price, to be averaged over exposure
    prior: float | None = None  # the rate before any factor is known, if the model has one
    tariff: str | None = None  # the rival whose rates are each policy's prior; `prior` is then their mean
    terms: list[int] = []  # how many each of the model's manuals has
    basis: Basis | None = None
    part: str = ""  # of the response; empty for the whole
    parts: dict[str, dict[str, Any]] = {}  # by id, the fields in which each part's layout differs

    @property
    def response(self) -> Response:
        return RESPONSES[self.response_id].of(self.basis, self.part)

    def of_part(self, part: str) -> "Layout":
        return self.model_copy(update=self.parts[part] | {"part": part, "parts": {}, "tariff": None}) if part else self

    @property
    def family(self) -> Family:
        return self.response.family

    def rivals_in(self, *roles: str) -> list[Rival]:
        return [RIVALS[name] for name in self.rivals if RIVALS[name].role in roles]

    @property
    def impact_baseline(self) -> Rival | None:
        """The rival in force or, for want of one, the plainest challenger."""
        return next(iter(self.rivals_in("in force") or self.rivals_in("challenger")[-1:]), None)

    @property
    def estimate(self) -> str:
        """The column that the model's errors are about. A proposal's changes do not move it."""
        return FITTED.id if FITTED.id in self.rivals else "price"

    @property
    def flat_prior(self) -> float | None:
        """The prior, if it is the same for every policy."""
        return None if self.tariff else self.prior

    @property
    def numbers(self) -> list[int]:
        return [j for j in self.in_role("factor") if self.bandings[j].kind == "numbers"]

    def in_role(self, role: Role) -> list[int]:
        return [j for j, banding in enumerate(self.bandings) if banding.role == role]

    @property
    def models(self) -> list[str]:
        return ["price", *self.rivals]

    @property
    def segments(self) -> list[int]:
        """Audit-only columns are left out: they appear only in group outcomes."""
        return [j for j, banding in enumerate(self.bandings) if banding.role != "audit"]
