"""Keeps an action to the version that its user saw. A version is a place in the audit log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ctcore.errors import InputError
from ctcore.review.paper import PreparersItem
from ctcore.workspace.records import (
    Added,
    Amendment,
    BreachAnswered,
    Decided,
    Done,
    Draft,
    Event,
    Person,
    Record,
    Retired,
    Submitted,
    Wrote,
)
from ctcore.workspace.store import Workspace

Concern = Callable[[Record], bool]  # whether a new record bears on an action
MOST_NAMED = 5  # of a draft's new changes


class StaleError(InputError):
    """An action was asked for on a version that someone else has since changed."""

    def __init__(self, changes: list[str]) -> None:
        super().__init__("\n".join(["This has changed since you saw it, so nothing was done.", *changes]))
        self.changes = changes


@dataclass(frozen=True)
class Seen:
    """The version that a user saw, and which newer records would outdate it."""

    entry: int  # the log's last, when the page was drawn
    concerns: Concern

    def changes(self, workspace: Workspace) -> list[str]:
        """Describe what has changed since. What was done through the same page has been seen."""
        later = [record for record in workspace.since(self.entry) if record.entry["hash"] not in workspace.own_entries]
        return [_described(workspace, record) for record in later if self.concerns(record)]

    def require_current(self, workspace: Workspace) -> None:
        """Refuse an action on a version that has since changed."""
        if changes := self.changes(workspace):
            raise StaleError(changes)

    @contextmanager
    def acting(self, workspace: Workspace) -> Iterator[None]:
        """Refuse a block's writes, under the write lock, if the version is no longer current."""
        workspace.precondition = lambda: self.require_current(workspace)
        try:
            yield
        finally:
            workspace.precondition = None


def draft_of(review: str) -> Concern:
    """Watch a review's draft of rates."""
    return lambda new: (isinstance(new, Draft) and new.review == review) or _withdraws(new, review)


def status_of(review: str) -> Concern:
    """Watch a review's status alone, for what adds to a minute, which several members do at once."""
    return lambda new: (
        (isinstance(new, Submitted | Decided | Retired) and new.review == review) or _withdraws(new, review)
    )


def paper_of(review: str) -> Concern:
    """Watch a review's status, and what its preparers write."""

    def concerns(new: Record) -> bool:
        written = isinstance(new, Wrote) or (isinstance(new, Added) and isinstance(new.item, PreparersItem))
        return (written and review in new.rests_on) or status_of(review)(new)

    return concerns


def whole_of(review: str) -> Concern:
    """Watch all that a signature on a review would cover."""
    return lambda new: (
        (isinstance(new, Event) and new.review == review and not isinstance(new, Done | BreachAnswered))
        or _withdraws(new, review)
    )


def breaches_of(review: str) -> Concern:
    """Watch the answers to a review's breaches."""
    return lambda new: (isinstance(new, BreachAnswered) and new.review == review) or _withdraws(new, review)


def anything_on(ids: set[str]) -> Concern:
    """Watch some records, and whatever is made from them."""
    return lambda new: bool(new.rests_on & ids) or (isinstance(new, Amendment) and new.subject in ids)


def standings(new: Record) -> bool:
    """Watch every approval, since any can supersede another."""
    return isinstance(new, Decided | Retired)


def people(new: Record) -> bool:
    """Watch the register of people."""
    return isinstance(new, Person)


def _withdraws(new: Record, subject: str) -> bool:
    return isinstance(new, Amendment) and new.withdrawn and new.subject == subject


def _described(workspace: Workspace, new: Record) -> str:
    details: list[str] = []
    if isinstance(new, Wrote):
        details = list(new.fields.values())
    elif isinstance(new, Added):
        details = [new.item.described]
    elif isinstance(new, Draft):
        before = [
            c for draft in workspace.records(Draft, review=new.review, number=new.number - 1) for c in draft.changes
        ]
        added = [change for change in new.changes if change not in before][:MOST_NAMED]
        details = [f"{change.described('')} ({change.reason})" for change in added]
    return "\n".join([f"{new.logged_by}: {new.entry['action']}", *details])
