"""What people write into a review."""

from datetime import date
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, Field, StringConstraints, model_validator

from ctcore.analysis.layout import Sample
from ctcore.indication.build_up import BuildUp
from ctcore.wording import counted, listed

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
Outcome = Literal["approved", "approved with conditions", "rejected", "deferred"]
APPROVALS: tuple[Outcome, ...] = "approved", "approved with conditions"
RetestedMeasure = Literal["ae", "gini", "stability", "unseen"]
MEASURES: dict[RetestedMeasure, str] = {
    "ae": "A/E",
    "gini": "Gini",
    "stability": "Stability index",
    "unseen": "Share unseen",
}
# A bound outside its measure's range could never fail, or never pass.
RANGES: dict[RetestedMeasure, tuple[float, float]] = {
    "ae": (0, 5),
    "gini": (0, 1),
    "stability": (0, 5),
    "unseen": (0, 1),
}

# Written by the preparer. Changing one takes a submitted review back to draft.
FIELDS = {
    "decision_sought": "Decision sought",
    "purpose": "Purpose and use of the model",
    "owner": "Model owner",
    "senior_manager": "Accountable senior manager",
    "data_sources": "Data sources and judgements",
    "limitations": "Limitations known to the owner",
    "monitoring_plan": "Monitoring plan",
}
PEOPLE = "owner", "senior_manager"  # the fields that are picked from the register of people


class Item(BaseModel, frozen=True, extra="forbid"):
    """An entry that a person adds to a review's paper or minute."""

    author: str = ""

    @property
    def described(self) -> str:
        """Describe it in a line, for the log and the list of withdrawn entries."""
        values = self.model_dump()
        words = [values[name] for name in ("text", "name", "comment", "reason", "factor") if name in values]
        return f"{values['kind'].capitalize()}: {' / '.join(words)}"


T = TypeVar("T", bound=Item)


class View(BaseModel, frozen=True):
    """A place in the drill-down. Numbers are places in the layout's bandings and their labels."""

    filters: list[tuple[int, list[int]]] = []
    by: int = 0
    across: int | None = None
    sample: Sample = "holdout"
    part: str = ""


class RegisterEntry(Item):
    """A factor's rationale, its source, and the way that it is expected to move the price."""

    kind: Literal["register"] = "register"
    factor: str = ""
    rationale: str = ""
    source: str = ""
    direction: Literal["Rising", "Falling", "None expected"] = "None expected"


class Target(Item):
    """The ratio that premium should reach, or its build-up. The latest stands."""

    kind: Literal["target"] = "target"
    ratio: float | None = Field(None, ge=0.05, le=1.5)  # claims and fixed expenses, over premium
    fixed_expense: float = Field(0, ge=0, allow_inf_nan=False)  # for a policy-year
    build_up: BuildUp | None = None

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if (self.ratio is None) == (self.build_up is None) or (self.build_up and self.fixed_expense):
            raise ValueError("give a target ratio, with any fixed expense, or else a build-up")
        return self

    @property
    def described(self) -> str:
        if self.build_up:
            return f"Target: a build-up, with {self.build_up.described('')}"
        assert self.ratio
        return f"Target: a ratio of {100 * self.ratio:g}%, with a fixed expense of {self.fixed_expense:g}"


class OutsideRenewalRule(Item):
    """A person's record of why the book is outside the rule that a renewal may not cost more than new business."""

    kind: Literal["outside the renewal rule"] = "outside the renewal rule"
    reason: Text


class OfferEvidence(Item):
    """A stored test of real renewal offers, which the review takes as evidence. The latest stands."""

    kind: Literal["test of offers"] = "test of offers"
    test: str  # its record's id
    name: str


class Pin(Item):
    """A view of the drill-down that goes into the documents, with a comment."""

    kind: Literal["pin"] = "pin"
    view: View
    comment: Text


class Attendee(Item):
    kind: Literal["attendee"] = "attendee"
    name: Text


class Challenge(Item):
    kind: Literal["challenge"] = "challenge"
    text: Text


class Answer(Item):
    kind: Literal["answer"] = "answer"
    challenge: str  # the challenge's key
    text: Text


class Dissent(Item):
    kind: Literal["dissent"] = "dissent"
    text: Text


class AcceptedRed(Item):
    kind: Literal["accepted red"] = "accepted red"
    check: Text  # its id
    reason: Text


class Action(Item):
    kind: Literal["action"] = "action"
    text: Text
    owner: Text
    due: date


class Condition(Item):
    """A condition of approval. If it has a measure and a bound, monitoring retests it."""

    kind: Literal["condition"] = "condition"
    text: Text
    measure: RetestedMeasure | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def bounds(self) -> dict[str, float]:
        """Return the bounds that were given, under "least" and "most".

        Format 1 asked for a share with no unit. One of 1 or more can only have been meant as a percentage.
        """
        given = {"least": self.at_least, "most": self.at_most}
        return {
            word: bound / 100 if self.measure == "unseen" and bound >= 1 else bound
            for word, bound in given.items()
            if bound is not None
        }

    @property
    def is_retested(self) -> bool:
        return bool(self.measure and self.bounds)

    @property
    def test(self) -> str:
        """Describe how it is retested, or return nothing if it is not."""
        bounds = [f"at {word} {self.in_units(bound, '.10g')}" for word, bound in self.bounds.items()]
        return f"{MEASURES[self.measure]} {' and '.join(bounds)}" if self.measure and bounds else ""

    def in_units(self, value: float, digits: str) -> str:
        """Write a value of its measure, in the format `digits`."""
        return f"{100 * value:{digits}}%" if self.measure == "unseen" else f"{value:{digits}}"

    def is_met_by(self, value: float) -> bool:
        return self.bounds.get("least", value) <= value <= self.bounds.get("most", value)

    def fault(self) -> str | None:
        """Say why it cannot be added as it is, if it cannot."""
        given = [bound for bound in (self.at_least, self.at_most) if bound is not None]
        if bool(self.measure) != bool(given):
            return "A condition that is retested needs both a measure and at least one bound."
        if self.measure is None:
            return None
        low, high = RANGES[self.measure]
        none_unseen = self.measure == "unseen" and given == [self.at_most] == [0]
        if not none_unseen and not all(low < bound < high for bound in given):
            ends = (self.in_units(end, "g") for end in (low, high))
            return f"A bound on {MEASURES[self.measure]} must lie between {' and '.join(ends)}."
        return "The lower bound must be below the upper one." if len(given) == 2 and given[0] >= given[1] else None


AnyItem = Annotated[
    RegisterEntry
    | Target
    | OutsideRenewalRule
    | OfferEvidence
    | Pin
    | Attendee
    | Challenge
    | Answer
    | Dissent
    | AcceptedRed
    | Action
    | Condition,
    Field(discriminator="kind"),
]


PreparersItem = RegisterEntry | Target | OutsideRenewalRule | OfferEvidence  # the rest are the minute's


class Lifting(BaseModel, frozen=True):
    """A record that a condition no longer holds, and why."""

    condition: Condition
    reason: str
    author: str


class Paper(BaseModel, frozen=True):
    """All that people have written into one version of a review."""

    fields: dict[str, str] = {}
    items: dict[str, AnyItem] = {}  # by key, oldest first
    withdrawn: dict[str, AnyItem] = {}
    lifted: dict[str, Lifting] = {}  # by the condition's key

    def for_next_version(self, *, deferred: bool) -> "Paper":
        """Return what carries over to the next version.

        A meeting's minute belongs to its own version. Conditions stand until they are lifted, and a paper that was
        `deferred` comes back with the challenges that it has yet to answer.
        """
        answered = {answer.challenge for answer in self.of_kind(Answer).values()}
        waiting = self.of_kind(Challenge).keys() - answered if deferred else set()
        standing = PreparersItem | Pin | Condition
        kept = {key: item for key, item in self.items.items() if isinstance(item, standing) or key in waiting}
        return Paper(fields=self.fields, items=kept)

    def of_kind(self, kind: type[T]) -> dict[str, T]:
        """Return the items of one kind, by key."""
        return {key: item for key, item in self.items.items() if isinstance(item, kind)}

    @property
    def register_entries(self) -> dict[str, RegisterEntry]:
        return {entry.factor: entry for entry in self.of_kind(RegisterEntry).values()}

    @property
    def target(self) -> Target | None:
        return next(reversed(self.of_kind(Target).values()), None)

    @property
    def outside_renewal_rule(self) -> OutsideRenewalRule | None:
        return next(reversed(self.of_kind(OutsideRenewalRule).values()), None)

    @property
    def offer_tests(self) -> list[OfferEvidence]:
        return list(self.of_kind(OfferEvidence).values())

    def gaps(self, factors: list[str]) -> str:
        """Say what has not been written, in a sentence, or return nothing."""
        gaps = [label.lower() for name, label in FIELDS.items() if not self.fields.get(name)]
        entries = {factor: self.register_entries.get(factor, RegisterEntry()) for factor in factors}
        if bare := [factor for factor, entry in entries.items() if not (entry.rationale and entry.source)]:
            gaps.append(f"the rationale or source of {len(bare)} of {counted(len(factors), 'factor')} ({listed(bare)})")
        return f"Not written: {'; '.join(gaps)}." if gaps else ""


class Signature(BaseModel, frozen=True):
    """A decision, bound to the hashes of what was decided on."""

    outcome: Outcome
    version: int
    signer: str
    verified: bool  # the name came from a login, and was not typed
    at: str
    comment: str
    next_review: date | None
    data_hash: str
    model_hash: str
    pack_hash: str
    notes: list[str] = []  # on who signed: their name if it is not their login, and why, if another was asked
    declaration: str = ""  # of independence, where no login could show it

    @property
    def is_approval(self) -> bool:
        return self.outcome in APPROVALS
