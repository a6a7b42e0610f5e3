"""What a workspace stores. A record is hashed once, as the text that was stored, and that text never changes.

A new field needs a default. To change a field's meaning, raise the class's `format`, and bring older bodies up to date
as they are read, as `legacy.records` does.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, TypeAdapter

from ctcore.analysis.layout import Layout
from ctcore.indication.basis import Basis
from ctcore.portfolio.adopted import Gives, LearnedFrom
from ctcore.portfolio.summary import Summary
from ctcore.pricing.changes import Changes, lapses_in
from ctcore.recipes import Method, Recipe, Training
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import Response
from ctcore.responses.units import Units
from ctcore.review.paper import AnyItem, Signature
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.renewal_offers.options import OfferTestOptions
from ctcore.wording import listed


class Record(BaseModel, frozen=True):
    """Anything that a workspace stores and logs. Its id is the hash of its body."""

    kind: ClassVar[str]
    made_from: ClassVar[tuple[str, ...]] = ()  # the fields that hold other records' ids

    format: int = 2
    files: dict[str, str] = {}  # role -> the file's hash
    document: str | None = None  # the hash of a document in the database

    # Known once it is stored, and no part of its body.
    id: str = Field("", exclude=True)
    stored: str = Field("", exclude=True, repr=False)
    entry: dict[str, Any] = Field({}, exclude=True, repr=False)  # of the log, which first named it

    @property
    def logged_by(self) -> str:
        return str(self.entry["actor"])

    @property
    def logged_at(self) -> str:
        return str(self.entry["at"])

    @property
    def rests_on(self) -> set[str]:
        return {getattr(self, field) for field in self.made_from} - {None}


class Adopted(Record, frozen=True):
    """A tariff or model that was made outside ctcore."""

    kind = "adopted"
    name: str
    sources: dict[str, str]  # file name -> hash
    title: str  # of its kind
    gives: Gives
    inputs: list[str]
    units: Units
    learned_from: LearnedFrom
    holdout: str  # of the portfolio that it was adopted on
    tariff_is: Literal["in-force", "newer"] | None = None  # if that portfolio's premiums could not tell
    at_one: list[str] = []  # as in `AdoptedRates`
    notes: list[str] = []

    @property
    def described(self) -> str:
        unit = self.units.exposure.one(self.units.sign)
        return f"It is {self.title}, which gives {self.gives} for {unit} from {listed(self.inputs, 30)}."


class Portfolio(Record, frozen=True):
    """One imported extract of a book."""

    kind = "portfolio"
    name: str
    sources: dict[str, str]  # file name -> hash
    summary: Summary
    rerated_from: str | None = None

    @property
    def rests_on(self) -> set[str]:
        adopted = (rates.adopted for rates in (self.summary.in_force, self.summary.rival) if rates)
        return {*filter(None, [self.rerated_from]), *adopted}


class Model(Record, frozen=True):
    """A fitted or adopted model, or a proposal that changes one."""

    kind = "model"
    made_from = ("portfolio", "parent", "adopted", "retention_model", "measured_from")
    name: str
    portfolio: str
    predictor: str
    response: str
    training: Training
    # If it was refitted on all rows: what the fit that the holdout tested learned from. Its file is "tested model".
    tested: Training | None = None
    method: Method
    recipe: Recipe = Recipe()
    basis: Basis | None = None  # on which its claims were restated
    units: Units = Units()
    rebasing: dict[str, float] = {}  # by rival: what brings its rates to the learning data's total
    may_have_seen_holdout: bool = False  # as one from outside may
    # A proposal is its parent's predictor, with changes that were drafted on the review `drafted_on`.
    parent: str | None = None
    drafted_on: str | None = None
    changes: Changes = ()
    measured_from: str | None = None  # the signed model whose rates are the current ones, for want of any in the data

    @property
    def modelled(self) -> Response:
        return RESPONSES[self.response].of(self.units, self.basis)

    @property
    def adopted(self) -> str | None:
        return self.recipe.adopted

    @property
    def retention_model(self) -> str | None:
        """The id of the model whose lapses a proposal assumes."""
        return lapses.model if (lapses := lapses_in(self.changes)) else None

    @property
    def is_proposal(self) -> bool:
        return self.parent is not None

    @property
    def fitted(self) -> str:
        """The id of the model as it was fitted: its own, or a proposal's parent's."""
        return self.parent or self.id


class Assessment(Record, frozen=True):
    """A portfolio scored with a model, and the result tables."""

    kind = "assessment"
    made_from = ("model", "portfolio")
    name: str
    model: str
    portfolio: str
    layout: Layout
    holdout: str
    versions: dict[str, str]


class Opening(Record, frozen=True):
    """The start of a review."""

    kind = "review"
    made_from = ("assessment",)
    name: str
    assessment: str
    book: str
    opened: str
    preparers: list[str]
    thresholds: Thresholds
    measured_from: str | None = None  # as a model's, for the proposals that are drafted on this review


class Report(Record, frozen=True):
    """A document of a review, or the tariff of a model."""

    kind = "report"
    made_from = ("review", "model")
    name: str
    stem: str
    suffix: str
    document: str = ""
    review: str | None = None
    model: str | None = None
    pack_hash: str | None = None
    signed: bool = False


class SignedEdition(Record, frozen=True):
    """All that a version of a review said when it was signed, in its file "edition"."""

    kind = "edition"
    review: str
    version: int
    pack_hash: str


class Monitoring(Record, frozen=True):
    """A later portfolio scored with a review's model. Its file, "evidence", holds the result tables."""

    kind = "monitoring"
    made_from = ("review", "portfolio")
    name: str
    review: str
    portfolio: str


class OfferTest(Record, frozen=True):
    """Renewal offers re-rated as new business. Its file, "evidence", holds the result tables."""

    kind = "test of offers"
    made_from = ("portfolio", "tariff", "cost_model", "cost_rates")
    name: str
    portfolio: str
    tariff: str  # adopted
    cost_model: str | None = None  # what gave the expected cost, if no column did: a model that was trained here,
    cost_rates: str | None = None  # or one that was adopted
    options: OfferTestOptions
    terms: list[str]  # what was compared, and how, in the words of the version that ran it


class Draft(Record, frozen=True):
    """The changes being tried on a review's model. The latest stands."""

    kind = "draft"
    made_from = ("review",)
    review: str
    number: int
    changes: Changes
    before: int = 0  # the number of the draft that an undo goes back to


class Amendment(Record, frozen=True):
    """What another record is now called, and whether it stands. The latest for a subject is the one that counts."""

    kind = "amendment"
    subject: str
    number: int
    name: str
    withdrawn: bool
    reason: str


class Person(Record, frozen=True):
    """An entry in the register of people."""

    kind = "person"
    name: str
    number: int = 0
    aliases: list[str] = []  # their other names, logins included
    logins: list[str] = []
    has_logged_in: bool = False  # a login that was only typed may be wrong
    unlike: list[str] = []  # those who resemble them, and were declared to be someone else
    untied: list[str] = []  # names that were once tied to them

    @property
    def known_as(self) -> list[str]:
        return [self.name, *self.aliases]


class Event(Record, frozen=True):
    """One step in a review."""

    kind = "event"
    made_from = ("review",)
    format: int = 3  # before which a new version kept the last one's minute
    review: str = ""
    number: int = 0
    author: str = ""


class Wrote(Event, frozen=True):
    event: Literal["wrote"] = "wrote"
    fields: dict[str, str]


class Added(Event, frozen=True):
    event: Literal["added"] = "added"
    item: AnyItem


class Withdrew(Event, frozen=True):
    event: Literal["withdrew"] = "withdrew"
    key: str
    minuted: bool = False  # it stays in the minute, marked as withdrawn


class Lifted(Event, frozen=True):
    """A condition no longer applies."""

    event: Literal["lifted"] = "lifted"
    key: str
    reason: str


class Done(Event, frozen=True):
    event: Literal["done"] = "done"
    key: str


class Submitted(Event, frozen=True):
    event: Literal["submitted"] = "submitted"
    approver: str


class Decided(Event, frozen=True):
    event: Literal["decided"] = "decided"
    signature: Signature
    report: str = ""  # the signed PDF
    documentation: str = ""  # its PDF, stored since format 3
    edition: str = ""  # empty in format 1, whose editions were stored by migration


class Retired(Event, frozen=True):
    """The approved model is taken out of force."""

    event: Literal["retired"] = "retired"
    reason: str


class BreachAnswered(Event, frozen=True):
    """The answer to a breach of a condition."""

    event: Literal["explained"] = "explained"
    breach: str
    text: str


AnyEvent = Annotated[
    Wrote | Added | Withdrew | Lifted | Done | Submitted | Decided | Retired | BreachAnswered,
    Field(discriminator="event"),
]

_KINDS = Adopted, Portfolio, Model, Assessment, Opening, Report, SignedEdition, Monitoring, Draft, Amendment, Person
READERS: dict[str, TypeAdapter[Any]] = {kind.kind: TypeAdapter(kind) for kind in (*_KINDS, OfferTest)}
READERS[Event.kind] = TypeAdapter(AnyEvent)
