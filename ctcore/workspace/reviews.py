"""A review is its opening record and the events since. Nothing is overwritten, so every version can be replayed."""

import json
from dataclasses import dataclass, field

from ctcore.errors import InputError
from ctcore.review.paper import Paper, Signature
from ctcore.workspace.identity import same_person
from ctcore.workspace.log import canonical, described, digest
from ctcore.workspace.records import Added, Decided, Done, Event, Opening, Submitted, Withdrew, Wrote
from ctcore.workspace.store import AlteredError, Workspace


@dataclass
class Review:
    opening: Opening
    preparers: list[str]
    version: int = 1
    status: str = "draft"
    paper: Paper = field(default_factory=Paper)
    approver: str = ""  # whom a submitted review waits for
    done: set[str] = field(default_factory=set)  # the keys of completed actions
    events: list[Event] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.opening.id

    @property
    def name(self) -> str:
        return self.opening.name

    @property
    def decisions(self) -> list[Decided]:
        return [event for event in self.events if isinstance(event, Decided)]

    @property
    def signatures(self) -> list[Signature]:
        return [decision.signature for decision in self.decisions]

    @property
    def decision(self) -> Decided | None:
        """On this version, if it is signed."""
        return next((d for d in self.decisions if d.signature.version == self.version), None)

    @property
    def pack_hash(self) -> str:
        """Of all that was written, as it was stored, so that no change to today's classes can move it. The opening
        record names the evidence and thresholds by their hashes.
        """
        events = {key: json.loads(self.events[int(key) - 1].stored) for key in self.paper.items}
        items = {key: event["item"] | {"author": event["author"]} for key, event in events.items()}
        return digest(canonical([self.id, self.version, {"fields": self.paper.fields, "items": items}]))

    @property
    def approval(self) -> Signature | None:
        """The latest approval, unless a later version was rejected."""
        decided = [signature for signature in self.signatures if signature.outcome != "deferred"]
        return decided[-1] if decided and decided[-1].outcome != "rejected" else None

    def at_version(self, version: int) -> "Review":
        """As it stood when that version was signed, or as it stands."""
        if version == self.version:
            return self
        for place, event in enumerate(self.events, 1):
            if isinstance(event, Decided) and event.signature.version == version:
                return replay(self.opening, self.events[:place])
        raise InputError(f"{self.name} has no version {version}. Its latest is {self.version}.")

    def prepared_by(self, name: str) -> bool:
        return any(same_person(name, preparer) for preparer in self.preparers)

    def apply(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, Done):
            self.done.add(event.key)
        elif isinstance(event, Decided):
            self.status = event.signature.outcome
        elif isinstance(event, Submitted):
            self.status, self.approver = "submitted", event.approver
            self._count_as_preparer(event.author)
        else:
            self._edit(event)

    def _edit(self, event: Event) -> None:
        if self.decision:
            self.version, self.status = self.version + 1, "draft"
        fields, items = dict(self.paper.fields), dict(self.paper.items)
        if isinstance(event, Wrote):
            fields |= event.fields
        elif isinstance(event, Added):
            items[str(len(self.events))] = event.item.model_copy(update={"author": event.author})
        elif isinstance(event, Withdrew):
            del items[event.key]
        paper = Paper(fields=fields, items=items)
        if isinstance(event, Wrote) or paper.register_entries != self.paper.register_entries:
            self.status = "draft"
            self._count_as_preparer(event.author)
        self.paper = paper

    def _count_as_preparer(self, name: str) -> None:
        if not self.prepared_by(name):
            self.preparers.append(name)


def load(workspace: Workspace, reference: str) -> Review:
    workspace.require_whole()
    opening = workspace.get(Opening, reference)
    return replay(opening, workspace.records(Event, review=opening.id))


def every(workspace: Workspace) -> list[Review]:
    workspace.require_whole()
    events = workspace.records(Event)
    return [replay(opening, [e for e in events if e.review == opening.id]) for opening in workspace.records(Opening)]


def replay(opening: Opening, events: list[Event]) -> Review:
    review = Review(opening, list(opening.preparers))
    for number, event in enumerate(events, 1):
        if event.number != number or (isinstance(event, Decided) and event.signature.pack_hash != review.pack_hash):
            raise AlteredError(f"What came before log {described(event.entry)}")
        review.apply(event)
    return review


def decisions(workspace: Workspace) -> list[Decided]:
    """Of every review, oldest first."""
    return workspace.records(Decided, event="decided")


def in_force(workspace: Workspace) -> dict[str, Review]:
    """For each book, the review approved last. If that has since been rejected, the book has none."""
    reviews = {review.id: review for review in every(workspace)}
    approved = [reviews[d.review] for d in decisions(workspace) if d.signature.outcome.startswith("approved")]
    latest = {review.opening.book: review for review in approved}
    return {book: review for book, review in latest.items() if review.approval}
