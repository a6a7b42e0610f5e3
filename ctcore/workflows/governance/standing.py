"""Whether a model was signed, and whether that approval still stands."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ctcore.review.paper import Condition, Signature
from ctcore.wording import day, moment
from ctcore.workspace import reviews
from ctcore.workspace.records import Decided, Model
from ctcore.workspace.store import Workspace

Status = Literal["signed", "superseded", "retired", "draft"]


@dataclass(frozen=True)
class Standing:
    """A model, with any approval of it and whether that is still in force."""

    model: Model
    status: Status = "draft"
    signature: Signature | None = None
    book: str = ""
    conditions: list[str] = field(default_factory=list)
    ended: str = ""  # how the approval ceased to stand

    @property
    def heading(self) -> str:
        if not (signed := self.signature):
            return "DRAFT: this model has not been approved. It is not for live pricing."
        approval = f"version {signed.version}, {signed.outcome} by {signed.signer} on {day(signed.at)}"
        if self.status == "signed":
            return f"SIGNED: {approval}."
        return f"{self.status.upper()}: {approval}, is no longer in force. {self.ended}"

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Its standing, as labelled lines for a reader."""
        lines = [("Standing", self.heading), ("Model", self.model.name), ("Model hash", self.model.id)]
        if signed := self.signature:
            lines += [
                ("Pack hash", signed.pack_hash),
                ("Book", self.book),
                ("Version", str(signed.version)),
                ("Decision", signed.outcome.capitalize()),
                ("Signer", signed.signer if signed.verified else f"{signed.signer} (name typed, not from a login)"),
                ("Signed on", moment(signed.at)),
                *(("Condition", condition) for condition in self.conditions or ["None"]),
            ]
        return lines

    @property
    def facts(self) -> dict[str, Any]:
        """Its standing, as fields for a program."""
        facts: dict[str, Any] = {"status": self.status, "standing": self.heading}
        facts |= {"model": self.model.name, "model_hash": self.model.id}
        if signed := self.signature:
            facts |= {"pack_hash": signed.pack_hash, "book": self.book, "version": signed.version}
            facts |= {"decision": signed.outcome, "signer": signed.signer, "signer_logged_in": signed.verified}
            facts |= {"signed_at": signed.at, "conditions": self.conditions}
        return facts


def of(workspace: Workspace, model: Model) -> Standing:
    """Return a model's standing, by an approval that is in force if it has one, and otherwise by its latest."""
    every = {review.id: review for review in reviews.every(workspace)}
    approvals = [d for d in reviews.decisions(workspace) if d.signature.is_approval]
    approved = [
        _by_approval(model, every, approval, approvals[place + 1 :])
        for place, approval in enumerate(approvals)
        if approval.signature.model_hash == model.id
    ]
    in_force = [standing for standing in approved if standing.status == "signed"]
    return (in_force or approved or [Standing(model)])[-1]


def _by_approval(model: Model, every: dict[str, reviews.Review], approval: Decided, later: list[Decided]) -> Standing:
    """Return a model's standing by one approval, given the `later` approvals of any book."""
    review, signature = every[approval.review], approval.signature
    written = review.at_version(signature.version).paper.of_kind(Condition).values()
    conditions = [f"{condition.text} ({condition.test})" if condition.test else condition.text for condition in written]
    status: Status
    if review.retirement:
        status, ended = "retired", f"It was retired {review.how_retired}"
    elif successor := next((d for d in later if every[d.review].opening.book == review.opening.book), None):
        name, at = every[successor.review].name, successor.signature.at
        status, ended = "superseded", f"It was superseded on {day(at)} by {name}."
    else:
        status, ended = "signed", ""
    return Standing(model, status, signature, review.opening.book, conditions, ended)
