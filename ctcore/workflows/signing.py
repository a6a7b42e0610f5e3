"""Writing into a review, submitting it and deciding it. Roles are enforced here, below the pages."""

from collections.abc import Callable
from datetime import date

from ctcore.errors import InputError
from ctcore.review import paper
from ctcore.review.paper import FIELDS, Outcome, Signature
from ctcore.wording import listed
from ctcore.workflows import assessing, editions, reports
from ctcore.workspace import reviews
from ctcore.workspace.identity import same_person
from ctcore.workspace.log import now
from ctcore.workspace.records import Added, Decided, Done, Event, Submitted, Withdrew, Wrote
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Change, Workspace

NEEDED_TO_SUBMIT = ("purpose", "owner", "senior_manager")


def write(workspace: Workspace, review_id: str, field: str, text: str, was: str) -> None:
    """`was` is the text that the writer started from. If someone else has changed it since, both texts are kept."""
    workspace.actor.require("preparer")

    def event(review: Review) -> Event | None:
        current, new = review.paper.fields.get(field, ""), text.strip()
        if new in (current, was):
            return None
        if current not in (was, ""):
            new = f"{current}\n\n[Written at the same time by {workspace.actor.name}]\n{new}" if new else current
        return Wrote(fields={field: new})

    _record(workspace, review_id, f"Wrote '{FIELDS[field]}'", event)


def add(workspace: Workspace, review_id: str, item: paper.AnyItem) -> None:
    if isinstance(item, paper.RegisterEntry):
        workspace.actor.require("preparer")
    if isinstance(item, paper.AcceptedRed | paper.Condition):
        workspace.actor.require("approver")
    if isinstance(item, paper.AcceptedRed) and reviews.load(workspace, review_id).prepared_by(workspace.actor.name):
        raise InputError(f"{workspace.actor.name} prepared this review, so cannot accept its red verdicts.")
    if isinstance(item, paper.Condition) and bool(item.measure) != (
        item.at_least is not None or item.at_most is not None
    ):
        raise InputError("A condition that is retested needs both a measure and at least one bound.")
    _record(workspace, review_id, f"Added {item.kind}", lambda _: Added(item=item))


def withdraw(workspace: Workspace, review_id: str, key: str) -> None:
    def event(review: Review) -> Event | None:
        item = review.paper.items.get(key)
        if item and not same_person(item.author, workspace.actor.name):
            raise InputError(f"Only {item.author} can withdraw what they wrote.")
        return Withdrew(key=key) if item else None

    _record(workspace, review_id, "Withdrew an item", event)


def complete(workspace: Workspace, review_id: str, key: str) -> None:
    """An action being done is not a change to what was signed."""
    _record(
        workspace,
        review_id,
        "Completed an action",
        lambda review: None if key in review.done else Done(key=key),
    )


def submit(workspace: Workspace, review_id: str, approver: str = "") -> None:
    workspace.actor.require("preparer")

    def event(review: Review) -> Event:
        if review.status != "draft":
            raise InputError(f"This review is {review.status}; only a draft can be submitted.")
        if absent := [FIELDS[name].lower() for name in NEEDED_TO_SUBMIT if not review.paper.fields.get(name)]:
            raise InputError(f"Before submitting, fill in: {listed(absent)}.")
        if approver.strip() and (review.prepared_by(approver) or same_person(approver, workspace.actor.name)):
            raise InputError(f"{approver} prepared this review, so cannot be its approver.")
        return Submitted(approver=approver.strip())

    _record(workspace, review_id, "Submitted for decision", event)


def unaccepted_reds(workspace: Workspace, review: Review) -> dict[str, str]:
    """Their titles, by id."""
    accepted = {red.check for red in review.paper.of_kind(paper.AcceptedRed).values()}
    found = editions.Findings(workspace, review).verdicts
    return {verdict.id: verdict.title for verdict in found if verdict.status == "red" and verdict.id not in accepted}


def decide(
    workspace: Workspace,
    review_id: str,
    outcome: Outcome,
    pack_hash: str,
    comment: str = "",
    next_review: date | None = None,
) -> None:
    """Sign the pack with `pack_hash`, which is the one that the approver read. Its edition and PDF are stored too."""
    actor, review = workspace.actor, reviews.load(workspace, review_id)
    actor.require("approver")
    _check_decision(workspace, review, outcome, pack_hash)
    assessment, model, portfolio = assessing.subjects(workspace, review)
    for record in (assessment, model, portfolio):
        for role in record.files:
            workspace.path(record, role)
    signature = Signature(
        outcome=outcome,
        version=review.version,
        signer=actor.name.strip(),
        verified=actor.verified,
        at=now(),
        comment=comment.strip(),
        next_review=next_review,
        data_hash=portfolio.id,
        model_hash=model.id,
        pack_hash=pack_hash,
    )
    review.apply(Decided(signature=signature))
    edition = editions.compose(workspace, review)
    report, content = reports.produce(review, edition, "pack", "pdf")
    with workspace.changing() as change:
        latest = reviews.load(workspace, review_id)
        _check_decision(workspace, latest, outcome, pack_hash)
        stored = editions.store(change, review, edition, "Stored the edition")
        report = change.add(report, f"Produced {report.name}", document=content)
        _append(
            change, latest, f"Signed as {outcome}", Decided(signature=signature, report=report.id, edition=stored.id)
        )


def _check_decision(workspace: Workspace, review: Review, outcome: Outcome, pack_hash: str) -> None:
    if review.prepared_by(workspace.actor.name):
        raise InputError(f"{workspace.actor.name} prepared this review, so cannot decide it. It needs a second person.")
    if same_person(workspace.actor.name, review.paper.fields.get("owner", "")):
        raise InputError(f"{workspace.actor.name} owns this model, so cannot decide its review.")
    if review.status != "submitted":
        raise InputError(f"This review is {review.status}; only a submitted one can be decided.")
    if review.pack_hash != pack_hash:
        raise InputError("The review has changed since you opened it. Read it again before you sign.")
    if outcome.startswith("approved"):
        if reds := unaccepted_reds(workspace, review):
            raise InputError(
                f"To approve, first record a reason for accepting each red verdict: {listed(reds.values(), 20)}."
            )
        if bool(review.paper.of_kind(paper.Condition)) != (outcome == "approved with conditions"):
            raise InputError(
                "Choose 'approved with conditions' if conditions are recorded, and 'approved' if none are."
            )


def _record(workspace: Workspace, review_id: str, action: str, make: Callable[[Review], Event | None]) -> None:
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        if event := make(review):
            _append(change, review, action, event)


def _append(change: Change, review: Review, action: str, event: Event) -> None:
    place = {"review": review.id, "number": len(review.events) + 1, "author": change.workspace.actor.name.strip()}
    change.add(event.model_copy(update=place), f"{action}: {review.name}")
