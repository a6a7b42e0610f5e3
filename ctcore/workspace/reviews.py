"""A review is its opening record and the events since. Nothing is overwritten, so every version can be replayed."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ctcore.errors import InputError
from ctcore.review.paper import Action, Condition, Lifting, Paper, Signature
from ctcore.wording import day
from ctcore.workspace.identity import same_person
from ctcore.workspace.log import canonical, described, digest
from ctcore.workspace.records import Added, Decided, Done, Event, Lifted, Opening, Retired, Submitted, Withdrew, Wrote
from ctcore.workspace.store import AlteredError, Workspace


@dataclass
class Review:
    """A review as it stands after some events."""

    opening: Opening
    preparers: list[str]
    version: int = 1
    status: str = "draft"
    paper: Paper = field(default_factory=Paper)
    approver: str = ""  # whom a submitted review waits for
    done: set[str] = field(default_factory=set)  # the keys of completed actions
    events: list[Event] = field(default_factory=list)
    approval: Signature | None = None  # the latest, until the model is retired
    retirement: Event | None = None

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
        """The decision on this version, if it is signed."""
        return next((d for d in self.decisions if d.signature.version == self.version), None)

    @property
    def how_retired(self) -> str:
        """By whom, when and why its model was retired, as the end of a sentence."""
        assert self.retirement
        event = self.retirement
        why = event.reason if isinstance(event, Retired) else "a later version was rejected"
        return f"by {event.author} on {day(event.logged_at)}: {why}"

    @property
    def offer_tests(self) -> list[str]:
        """The ids of the tests of renewal offers in its paper, or in that of any signed version."""
        versions = [self, *(self.at_version(signature.version) for signature in self.signatures)]
        return list(dict.fromkeys(item.test for version in versions for item in version.paper.offer_tests))

    @property
    def open_actions(self) -> dict[str, Action]:
        """The actions that are not yet done, by key, from the minute of any version."""
        closed = self.done | {event.key for event in self.events if isinstance(event, Withdrew)}
        added = {str(event.number): event.item for event in self.events if isinstance(event, Added)}
        return {key: item for key, item in added.items() if isinstance(item, Action) and key not in closed}

    @property
    def earlier_actions(self) -> list[Action]:
        """The actions that are still open from the minutes of earlier versions."""
        return [action for key, action in self.open_actions.items() if key not in self.paper.items]

    @property
    def paper_to_edit(self) -> Paper:
        """The paper that an addition would be made to."""
        return self.paper.for_next_version(deferred=self.status == "deferred") if self.decision else self.paper

    @property
    def pack_hash(self) -> str:
        """The hash of all that was written, as it was stored, so that no change to today's classes can move it.

        The opening record names the evidence and thresholds by their hashes.
        """
        written: dict[str, Any] = {"fields": self.paper.fields, "items": self._as_stored(self.paper.items)}
        if self.paper.withdrawn:
            written["withdrawn"] = self._as_stored(self.paper.withdrawn)
        if self.paper.lifted:
            written["lifted"] = {key: [lifting.reason, lifting.author] for key, lifting in self.paper.lifted.items()}
        return digest(canonical([self.id, self.version, written]))

    def _as_stored(self, keys: Iterable[str]) -> dict[str, Any]:
        events = {key: json.loads(self.events[int(key) - 1].stored) for key in keys}
        return {key: event["item"] | {"author": event["author"]} for key, event in events.items()}

    def reopened_by(self, *, changes_paper: bool) -> str | None:
        """Say what an addition would undo, if anything. The paper is the preparers'; the minute is everyone's."""
        if self.decision:
            stays = f" The approval of version {self.approval.version} stands." if self.approval else ""
            starts = f"starts version {self.version + 1}, unsigned and with a minute of its own"
            return f"Version {self.version} is signed, so a change {starts}.{stays}"
        if self.status == "submitted" and changes_paper:
            return (
                "This paper is submitted. A change takes it back to draft, and whoever makes it cannot then decide it."
            )
        return None

    def at_version(self, version: int) -> "Review":
        """Return the review as it stood when that version was signed, or as it stands."""
        if version == self.version:
            return self
        for place, event in enumerate(self.events, 1):
            if isinstance(event, Decided) and event.signature.version == version:
                return replay(self.opening, self.events[:place])
        raise InputError(f"{self.name} has no version {version}. Its latest is {self.version}.")

    def apply(self, event: Event) -> None:
        """Bring the review up to date with its next event."""
        self.events.append(event)
        if isinstance(event, Done):
            self.done.add(event.key)
        elif isinstance(event, Decided):
            self.status = event.signature.outcome
            if self.status.startswith("approved"):
                self.approval, self.retirement = event.signature, None
            elif self.status == "rejected" and event.format == 1 and self.approval:  # its only way to retire a model
                self.approval, self.retirement = None, event
        elif isinstance(event, Retired):
            self.approval, self.retirement = None, event
        elif isinstance(event, Submitted):
            self._reopen(event)  # a deferred paper comes back as a new version
            self.status, self.approver = "submitted", event.approver
            self._count_as_preparer(event.author)
        elif isinstance(event, Wrote | Added | Withdrew | Lifted):
            self._edit(event)

    def _reopen(self, event: Event) -> None:
        if self.decision:
            self.paper = self.paper_to_edit if event.format >= 3 else self.paper
            self.version, self.status = self.version + 1, "draft"

    def _edit(self, event: Event) -> None:
        self._reopen(event)
        lifted = dict(self.paper.lifted)
        fields, items, withdrawn = dict(self.paper.fields), dict(self.paper.items), dict(self.paper.withdrawn)
        if isinstance(event, Wrote):
            fields |= event.fields
        elif isinstance(event, Added):
            items[str(len(self.events))] = event.item.model_copy(update={"author": event.author})
        elif isinstance(event, Withdrew):
            item = items.pop(event.key)
            withdrawn |= {event.key: item} if event.minuted else {}
        elif isinstance(event, Lifted):
            condition = items.pop(event.key)
            assert isinstance(condition, Condition)
            lifted[event.key] = Lifting(condition=condition, reason=event.reason, author=event.author)
        paper = Paper(fields=fields, items=items, withdrawn=withdrawn, lifted=lifted)
        before, after = (
            (each.register_entries, each.target, each.outside_renewal_rule, each.offer_tests)
            for each in (self.paper, paper)
        )
        if isinstance(event, Wrote) or before != after:
            self.status = "draft"
            self._count_as_preparer(event.author)
        self.paper = paper

    def _count_as_preparer(self, name: str) -> None:
        if not any(same_person(name, preparer) for preparer in self.preparers):
            self.preparers.append(name)


def load(workspace: Workspace, reference: str) -> Review:
    """Return a review as it now stands, by its id or name."""
    workspace.require_whole()
    opening = workspace.get(Opening, reference)
    return replay(opening, workspace.records(Event, review=opening.id))


def every(workspace: Workspace) -> list[Review]:
    """List the reviews that have not been withdrawn, oldest first."""
    workspace.require_whole()
    events = defaultdict(list)
    for event in workspace.records(Event):
        events[event.review].append(event)
    return [replay(opening, events[opening.id]) for opening in workspace.records(Opening)]


def replay(opening: Opening, events: list[Event]) -> Review:
    """Apply a review's events in order, and refuse them if one is missing or a signature no longer fits."""
    review = Review(opening, list(opening.preparers))
    for number, event in enumerate(events, 1):
        if event.number != number or (isinstance(event, Decided) and event.signature.pack_hash != review.pack_hash):
            raise AlteredError(f"What came before log {described(event.entry)}")
        review.apply(event)
    return review


def decisions(workspace: Workspace) -> list[Decided]:
    """List the decisions on every review, oldest first."""
    return workspace.records(Decided, event="decided")


def last_approved(workspace: Workspace) -> dict[str, Review]:
    """Return each book's review that was approved last, though its model may since have been retired."""
    reviews = {review.id: review for review in every(workspace)}
    approved = [reviews[d.review] for d in decisions(workspace) if d.signature.is_approval]
    return {review.opening.book: review for review in approved}


def in_force(workspace: Workspace) -> dict[str, Review]:
    """Return the review whose model is in force, for each book that has one."""
    return {book: review for book, review in last_approved(workspace).items() if review.approval}


def is_in_force(workspace: Workspace, review: Review) -> bool:
    return any(other.id == review.id for other in in_force(workspace).values())
