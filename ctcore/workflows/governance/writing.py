"""Writing into a review. Roles are enforced here, below the pages.

A change that would reopen a submitted or signed review is refused unless its maker was told so, and says `reopen`.
"""

from collections.abc import Callable

from ctcore.errors import InputError
from ctcore.review import paper
from ctcore.review.paper import FIELDS
from ctcore.workflows.governance import independence
from ctcore.workspace import people, reviews
from ctcore.workspace.records import Added, Done, Event, Lifted, Withdrew, Wrote
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Transaction, Workspace


def write(workspace: Workspace, review_id: str, field: str, text: str, was: str, *, reopen: bool = False) -> None:
    """Write one field of the paper.

    `was` is the text that the writer started from. If someone else has changed it since, both texts are kept.
    """
    workspace.actor.require("preparer")
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        current, new = review.paper.fields.get(field, ""), text.strip()
        if new and field in paper.PEOPLE:
            new = people.pick(change, new)
        if new in (current, was):
            return
        if current not in (was, ""):
            if field in paper.PEOPLE:
                raise InputError(f"Someone else has just made {current} the {FIELDS[field].lower()}. Pick again.")
            new = f"{current}\n\n[Written at the same time by {workspace.actor.name}]\n{new}" if new else current
        if new != current:
            _refuse_to_reopen(review, reopen, changes_paper=True)
            append(change, review, f"Wrote '{FIELDS[field]}'", Wrote(fields={field: new}))


def add(workspace: Workspace, review_id: str, item: paper.AnyItem, *, reopen: bool = False) -> None:
    """Add an item to the paper or the minute, unless it only repeats what stands."""
    if isinstance(item, paper.PreparersItem):
        workspace.actor.require("preparer")
    if isinstance(item, paper.AcceptedRed | paper.Condition):
        workspace.actor.require("approver")
    if isinstance(item, paper.Condition) and (fault := item.fault()):
        raise InputError(fault)

    def event(review: Review) -> Event | None:
        if isinstance(item, paper.RegisterEntry):
            now = review.paper.register_entries.get(item.factor, paper.RegisterEntry(factor=item.factor))
            if item == now.model_copy(update={"author": item.author}):
                return None
        if (target := review.paper.target) and item == target.model_copy(update={"author": item.author}):
            return None
        if isinstance(item, paper.AcceptedRed):
            independence.require(workspace, review, "accept its red verdicts")
        if isinstance(item, paper.Answer) and item.challenge not in review.paper_to_edit.of_kind(paper.Challenge):
            raise InputError("That challenge is no longer open.")
        _refuse_to_reopen(review, reopen, changes_paper=isinstance(item, paper.PreparersItem))
        return Added(item=item)

    _record(workspace, review_id, f"Added {item.kind}", event)


def withdraw(workspace: Workspace, review_id: str, key: str, *, reopen: bool = False) -> None:
    """Withdraw one of the actor's own items. One that was in the minute stays there, marked as withdrawn."""
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        if not (item := review.paper_to_edit.items.get(key)):
            return
        if not people.register(workspace).same(item.author, workspace.actor.name):
            raise InputError(f"Only {item.author} can withdraw what they wrote.")
        _refuse_to_reopen(review, reopen, changes_paper=isinstance(item, paper.PreparersItem))
        minuted = not isinstance(item, paper.PreparersItem | paper.Pin)
        append(change, review, f"Withdrew '{item.described}'", Withdrew(key=key, minuted=minuted))


def lift(workspace: Workspace, review_id: str, key: str, reason: str, *, reopen: bool = False) -> None:
    """Lift a condition.

    Any approver can lift a condition, whoever set it. A signed one binds until the next version is approved.
    """
    workspace.actor.require("approver")
    if not reason.strip():
        raise InputError("Give a reason for lifting the condition.")
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        independence.require(workspace, review, "lift its conditions")
        if not (condition := review.paper.of_kind(paper.Condition).get(key)):
            raise InputError("That condition no longer stands.")
        _refuse_to_reopen(review, reopen, changes_paper=False)
        reason = "\n".join([reason.strip(), *independence.shared_browser(workspace, review)])
        append(change, review, f"Lifted '{condition.described}'", Lifted(key=key, reason=reason))


def complete(workspace: Workspace, review_id: str, key: str) -> None:
    """Mark an action as done. That is no change to what was signed."""
    _record(workspace, review_id, "Completed an action", lambda review: None if key in review.done else Done(key=key))


def append(change: Transaction, review: Review, action: str, event: Event) -> None:
    """Store a review's next event."""
    place = {"review": review.id, "number": len(review.events) + 1, "author": change.workspace.actor.name.strip()}
    change.add(event.model_copy(update=place), f"{action}: {review.name}")


def _refuse_to_reopen(review: Review, allowed: bool, *, changes_paper: bool) -> None:
    if not allowed and (consequence := review.reopened_by(changes_paper=changes_paper)):
        raise InputError(f"{consequence} To go ahead, say that you mean to reopen it.")


def _record(workspace: Workspace, review_id: str, action: str, make: Callable[[Review], Event | None]) -> None:
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        if event := make(review):
            append(change, review, action, event)
