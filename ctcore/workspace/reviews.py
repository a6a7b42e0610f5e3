"""A review is its opening record and the events since. Nothing is overwritten, so every version can be replayed."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from ctcore.review.paper import AnyItem, Paper, Signature
from ctcore.review.thresholds import Thresholds
from ctcore.workspace.identity import same_person
from ctcore.workspace.store import Record, Workspace, canonical, digest

_ITEM: TypeAdapter[AnyItem] = TypeAdapter(AnyItem)


@dataclass
class Review:
    record: Record
    preparers: list[str]
    version: int = 1
    status: str = "draft"
    paper: Paper = field(default_factory=Paper)
    approver: str = ""  # whom a submitted review waits for
    signatures: list[Signature] = field(default_factory=list)
    signed_papers: dict[int, Paper] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)  # the keys of completed actions
    events: int = 0

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds.model_validate(self.record["thresholds"])

    @property
    def pack_hash(self) -> str:
        """Of all that the pack says: the opening record names the evidence and thresholds by their hashes."""
        return digest(canonical([self.id, self.version, self.paper.model_dump(mode="json")]))

    @property
    def approval(self) -> Signature | None:
        """The latest approval, unless a later version was rejected."""
        decided = [signature for signature in self.signatures if signature.outcome != "deferred"]
        return decided[-1] if decided and decided[-1].outcome != "rejected" else None

    def prepared_by(self, name: str) -> bool:
        return any(same_person(name, preparer) for preparer in self.preparers)

    def apply(self, event: dict[str, Any]) -> None:
        self.events += 1
        kind, author = event["event"], event["author"]
        if kind == "done":
            self.done.add(event["key"])
        elif kind == "decided":
            self.signatures.append(Signature.model_validate(event["signature"]))
            self.status, self.signed_papers[self.version] = self.signatures[-1].outcome, self.paper
        elif kind == "submitted":
            self.status, self.approver = "submitted", event["approver"]
            self._count_as_preparer(author)
        else:
            self._edit(event)

    def _edit(self, event: dict[str, Any]) -> None:
        if self.version in self.signed_papers:
            self.version, self.status = self.version + 1, "draft"
        fields, items = dict(self.paper.fields), dict(self.paper.items)
        if event["event"] == "wrote":
            fields |= event["fields"]
        elif event["event"] == "added":
            items[str(self.events)] = _ITEM.validate_python(event["item"] | {"author": event["author"]})
        else:
            del items[event["key"]]
        paper = Paper(fields=fields, items=items)
        if event["event"] == "wrote" or paper.register_entries != self.paper.register_entries:
            self.status = "draft"
            self._count_as_preparer(event["author"])
        self.paper = paper

    def _count_as_preparer(self, name: str) -> None:
        if not self.prepared_by(name):
            self.preparers.append(name)


def load(workspace: Workspace, reference: str) -> Review:
    record = workspace.get("review", reference)
    return replay(record, [event.body for event in workspace.records("event", review=record.id)])


def every(workspace: Workspace) -> list[Review]:
    events = [event.body for event in workspace.records("event")]
    return [replay(record, [e for e in events if e["review"] == record.id]) for record in workspace.records("review")]


def replay(record: Record, events: list[dict[str, Any]]) -> Review:
    review = Review(record, list(record["preparers"]))
    for event in events:
        review.apply(event)
    return review


def in_force(workspace: Workspace) -> dict[str, Review]:
    """For each book, the review approved last. If that has since been rejected, the book has none."""
    reviews = {review.id: review for review in every(workspace)}
    decisions = workspace.records("event", event="decided")
    approved = [reviews[event["review"]] for event in decisions if event["signature"]["outcome"].startswith("approved")]
    latest = {review.record["book"]: review for review in approved}
    return {book: review for book, review in latest.items() if review.approval}
