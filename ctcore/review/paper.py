"""What people write into a review."""

from datetime import date
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, StringConstraints

from ctcore.analysis.scored import Sample

MISSING = "MISSING: not yet written"
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
Outcome = Literal["approved", "approved with conditions", "rejected", "deferred"]
Measure = Literal["ae", "gini", "stability", "unseen"]
MEASURES: dict[Measure, str] = {"ae": "A/E", "gini": "Gini", "stability": "Stability index", "unseen": "Share unseen"}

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


class Item(BaseModel, frozen=True, extra="forbid"):
    author: str = ""


T = TypeVar("T", bound=Item)


class View(BaseModel, frozen=True):
    """A place in the drill-down. Numbers are places in the layout's bandings and their labels."""

    filters: list[tuple[int, list[int]]] = []
    by: int = 0
    across: int | None = None
    sample: Sample = "holdout"


class RegisterEntry(Item):
    kind: Literal["register"] = "register"
    factor: str = ""
    rationale: str = ""
    source: str = ""
    direction: Literal["Rising", "Falling", "None expected"] = "None expected"


class Pin(Item):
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
    """With a measure and a bound, monitoring retests it."""

    kind: Literal["condition"] = "condition"
    text: Text
    measure: Measure | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def test(self) -> str:
        bounds = [
            f"at {word} {bound:g}"
            for word, bound in (("least", self.at_least), ("most", self.at_most))
            if bound is not None
        ]
        return f"{MEASURES[self.measure]} {' and '.join(bounds)}" if self.measure and bounds else ""


AnyItem = Annotated[
    RegisterEntry | Pin | Attendee | Challenge | Answer | Dissent | AcceptedRed | Action | Condition,
    Field(discriminator="kind"),
]


class Paper(BaseModel, frozen=True):
    fields: dict[str, str] = {}
    items: dict[str, AnyItem] = {}  # by key, oldest first

    def of_kind(self, kind: type[T]) -> dict[str, T]:
        return {key: item for key, item in self.items.items() if isinstance(item, kind)}

    @property
    def register_entries(self) -> dict[str, RegisterEntry]:
        return {entry.factor: entry for entry in self.of_kind(RegisterEntry).values()}


class Signature(BaseModel, frozen=True):
    """Binds a decision to the hashes of what was decided on."""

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
