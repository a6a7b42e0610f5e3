"""Submitting a review, deciding it, and retiring its model. Roles are enforced here, below the pages."""

from collections.abc import Collection
from datetime import date

from ctcore.errors import InputError
from ctcore.review import paper
from ctcore.review.paper import FIELDS, Outcome, Signature
from ctcore.wording import listed
from ctcore.workflows.documents import editions, reports
from ctcore.workflows.governance import independence
from ctcore.workflows.governance.writing import append
from ctcore.workflows.modelling import assessing
from ctcore.workspace import people, reviews
from ctcore.workspace.log import now
from ctcore.workspace.records import Decided, Retired, Submitted
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

NEEDED_TO_SUBMIT = ("decision_sought", "purpose", "owner", "senior_manager")


def submit(workspace: Workspace, review_id: str, approver: str = "", approvers: Collection[str] | None = None) -> None:
    """Put a review before the committee.

    `approvers` are the logins that have that role. Without a login, everyone has it.
    """
    actor = workspace.actor
    actor.require("preparer")
    with workspace.changing() as change:
        review, register = reviews.load(workspace, review_id), people.register(workspace).seen_by(actor)
        if review.status not in ("draft", "deferred"):
            raise InputError(f"This review is {review.status}; only a draft or a deferred one can be submitted.")
        _require_written(review, "submitting")
        if actor.verified and (lacking := independence.lacking_a_login(register, review)):
            raise InputError(lacking)
        review.preparers.append(actor.name)
        approver = approver.strip()
        if approvers is not None and (nobody := independence.nobody_to_decide(register, review, approver, approvers)):
            raise InputError(nobody)
        if approver:
            if objection := independence.objection(register, review, approver, "be its approver"):
                raise InputError(objection)
            approver = people.pick(change, approver)
        append(change, review, f"Submitted to {approver or 'any approver'}", Submitted(approver=approver))


def stands_in_for(workspace: Workspace, review: Review) -> str:
    """Name the approver named at submission, if that was someone else."""
    return "" if people.register(workspace).same(review.approver, workspace.actor.name) else review.approver


def unaccepted_reds(workspace: Workspace, review: Review) -> dict[str, str]:
    """Return the titles of the red verdicts that nobody has accepted, by id."""
    accepted = {red.check for red in review.paper.of_kind(paper.AcceptedRed).values()}
    verdicts = editions.Findings(workspace, review).verdicts
    return {verdict.id: verdict.title for verdict in verdicts if verdict.status == "red" and verdict.id not in accepted}


def decide(
    workspace: Workspace,
    review_id: str,
    outcome: Outcome,
    pack_hash: str,
    comment: str = "",
    next_review: date | None = None,
    why_me: str = "",
    declared: str = "",
) -> None:
    """Sign the pack with `pack_hash`, which is the one that the approver read. Its edition and PDFs are stored too.

    Without a login, the signer must have `declared` their independence, in the words of `independence.declaration`.
    """
    actor, review = workspace.actor, reviews.load(workspace, review_id)
    _check_decision(workspace, review, outcome, pack_hash)
    if not actor.verified and declared != independence.declaration(review):
        raise InputError("To sign, first declare that you did not prepare this paper and do not own its model.")
    if next_review and next_review <= date.today():
        raise InputError("The next review must be after today.")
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
        notes=_notes_on_signer(workspace, review, why_me.strip()),
        declaration=declared,
    )
    review.apply(Decided(signature=signature))
    edition = editions.compose(workspace, review)
    printed = [reports.produce(review, edition, kind, "pdf") for kind in ("pack", "documentation")]
    with workspace.changing() as change:
        latest = reviews.load(workspace, review_id)
        _check_decision(workspace, latest, outcome, pack_hash)
        stored = editions.store(change, review, edition, "Stored the edition")
        pack, documentation = (change.add(report, f"Produced {report.name}", document=pdf) for report, pdf in printed)
        decided = Decided(signature=signature, report=pack.id, documentation=documentation.id, edition=stored.id)
        append(change, latest, f"Signed as {outcome}", decided)


def retire(workspace: Workspace, review_id: str, reason: str) -> None:
    """Take an approved model out of force. Its book then has none."""
    with workspace.changing() as change:
        review = reviews.load(workspace, review_id)
        _require_signer(workspace, review, "retire it")
        if not reviews.is_in_force(workspace, review):
            raise InputError("This review's model is not in force.")
        if not reason.strip():
            raise InputError("Give a reason for retiring the model.")
        reason = "\n".join([reason.strip(), *independence.shared_browser(workspace, review)])
        append(change, review, f"Retired the model ({reason})", Retired(reason=reason))


def _notes_on_signer(workspace: Workspace, review: Review, why_me: str) -> list[str]:
    register, notes = people.register(workspace), independence.shared_browser(workspace, review)
    involved = independence.involved(review)
    if person := register.find(workspace.actor.name):
        if person.name != workspace.actor.name.strip():
            notes.append(f"In the register of people as {person.name}")
        if alike := [other for other in involved if people.resembles(person.name, other)]:
            notes.append(f"Recorded as a different person from {listed(alike, 20)}")
        if once := [other for other in involved if any(register.same(other, text) for text in person.untied)]:
            notes.append(f"Once recorded as the same person as {listed(once, 20)}; the audit log says why no longer")
    if named := stands_in_for(workspace, review):
        if not why_me:
            raise InputError(f"This paper was submitted to {named}. Say why you are deciding it instead.")
        notes.append(f"Decided in place of {named}: {why_me}")
    return notes


def _require_signer(workspace: Workspace, review: Review, act: str) -> None:
    workspace.actor.require("approver")
    independence.require(workspace, review, act)
    if not workspace.actor.recent:
        raise InputError("Signing needs a recent login. Log in again.")


def _require_written(review: Review, doing: str) -> None:
    if absent := [FIELDS[name].lower() for name in NEEDED_TO_SUBMIT if not review.paper.fields.get(name)]:
        raise InputError(f"Before {doing}, a preparer must fill in: {listed(absent)}.")


def _check_decision(workspace: Workspace, review: Review, outcome: Outcome, pack_hash: str) -> None:
    _require_signer(workspace, review, "decide it")
    if review.status != "submitted":
        raise InputError(f"This review is {review.status}; only a submitted one can be decided.")
    if review.pack_hash != pack_hash:
        raise InputError("The review has changed since you opened it. Read it again before you sign.")
    if outcome in paper.APPROVALS:
        _require_written(review, "approval")
        if reds := unaccepted_reds(workspace, review):
            raise InputError(
                f"To approve, first record a reason for accepting each red verdict: {listed(reds.values(), 20)}."
            )
        has_conditions = bool(review.paper.of_kind(paper.Condition))
        if outcome == "approved with conditions" and not has_conditions:
            raise InputError("No condition is recorded. Record it in the meeting first, or choose 'approved'.")
        if outcome == "approved" and has_conditions:
            raise InputError("Conditions are recorded. Choose 'approved with conditions', or lift them first.")
