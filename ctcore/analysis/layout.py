"""Describes a scored table: its segments, its rivals, and what the model says of each policy."""

from typing import Any, Literal

from pydantic import BaseModel

from ctcore.analysis.banding import Banding, Role
from ctcore.analysis.rivals import FITTED, RIVALS, Rival
from ctcore.families import Family
from ctcore.indication.basis import Basis
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import Response
from ctcore.responses.units import Units
from ctcore.responses.words import Words

Sample = Literal["holdout", "learning", "all"]


class Layout(BaseModel, frozen=True):
    """A description of a scored table's columns. Throughout the review, a column `j` is a place in its `bandings`."""

    bandings: list[Banding]
    rivals: list[str]  # their ids
    response_id: str = "frequency"
    factors: list[str] = []  # those that have attention
    measures: list[str] = []  # what the model says of each policy beside its price, to be averaged over exposure
    prior: float | None = None  # the rate before any factor is known, if the model has one
    tariff: str | None = None  # the rival whose rates are each policy's prior; `prior` is then their mean
    history: str | None = None  # the column of the risks whose own past moves their prices
    terms: list[int] = []  # how many each of the model's manuals has
    basis: Basis | None = None
    units: Units = Units()
    is_rerated: bool = False  # on adopted rates in force
    seen_holdout: list[str] = []  # those of `models` that may have learned from the holdout
    least_policies: int = LEAST_POLICIES  # that hold any level which a document names; a cell is enough alone
    time: str | None = None  # the column of dates or periods, if the portfolio has one
    years: float | None = None  # that the portfolio spans, if it is dated and has a year or more
    # The model was refitted on all rows. Its holdout is scored by the tested fit, which `prior` and `terms` describe.
    has_refit: bool = False
    refit_prior: float | None = None
    challengers_saw_less: bool = False  # than the refit that is tested here, on another portfolio
    partitions: int = 0  # of a partitioned portfolio; each of its tables then has a file for each
    part: str = ""  # of the response; empty for the whole
    parts: dict[str, dict[str, Any]] = {}  # by id, the fields in which each part's layout differs

    @property
    def response(self) -> Response:
        return RESPONSES[self.response_id].of(self.units, self.basis, self.part)

    @property
    def words(self) -> Words:
        return self.response.words

    def of_part(self, part: str) -> "Layout":
        """Return the layout of one part's scored table."""
        return self.model_copy(update=self.parts[part] | {"part": part, "parts": {}, "tariff": None}) if part else self

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def has_weights(self) -> bool:
        """Say whether the model gives each policy a P, a spread and attention."""
        return "prior_weight" in self.measures

    @property
    def is_proposal(self) -> bool:
        return FITTED.id in self.rivals

    @property
    def has_segments(self) -> bool:
        """Say whether the portfolio has any column of its own to form segments from."""
        return not all(self.bandings[j].is_policy_exposure for j in self.segments)

    def rivals_in(self, *roles: str) -> list[Rival]:
        """Return the rivals that have any of these roles."""
        return [RIVALS[name] for name in self.rivals if RIVALS[name].role in roles]

    @property
    def in_force(self) -> Rival | None:
        """Return the rival that stands for the rates now in use, if any does."""
        return next(iter(self.rivals_in("in force")), None)

    @property
    def impact_baseline(self) -> Rival | None:
        """Return the rival in force or, for want of one, the plainest challenger."""
        return self.in_force or next(reversed(self.rivals_in("challenger")), None)

    @property
    def estimate(self) -> str:
        """Name the column that the model's errors are about. A proposal's changes do not move it."""
        return FITTED.id if self.is_proposal else "price"

    @property
    def flat_prior(self) -> float | None:
        """Return the prior, if it is the same for every policy."""
        return None if self.tariff else self.prior

    def on_rows(self, sample: Sample) -> "Layout":
        """Return the layout with the prior of the fit that prices a sample."""
        return self.model_copy(update={"prior": self.refit_prior}) if self.has_refit and sample == "all" else self

    @property
    def numbers(self) -> list[int]:
        """Return the factors that are numbers."""
        return [j for j in self.in_role("factor") if self.bandings[j].kind == "numbers"]

    @property
    def trend_column(self) -> int | None:
        """Return the time's `j`, if a trend can be tested on it: it is ordered, and nothing allows for it already."""
        if self.basis and self.basis.as_at:
            return None
        ordered = (j for j in self.in_role("other") if self.bandings[j].kind != "levels")
        return next((j for j in ordered if self.bandings[j].name == self.time), None)

    def in_role(self, role: Role) -> list[int]:
        """Return the columns that have a role."""
        return [j for j, banding in enumerate(self.bandings) if banding.role == role]

    @property
    def models(self) -> list[str]:
        """Name the columns of rates: the reviewed model's, then its rivals'."""
        return ["price", *self.rivals]

    @property
    def segments(self) -> list[int]:
        """Return the columns by which results are broken down. Audit-only ones appear only in group outcomes."""
        return [j for j, banding in enumerate(self.bandings) if banding.role != "audit"]
