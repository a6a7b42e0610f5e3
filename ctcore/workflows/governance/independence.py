"""Whether someone is independent enough of a review to decide it."""

from collections.abc import Collection

from ctcore.errors import InputError
from ctcore.wording import listed
from ctcore.workspace import people
from ctcore.workspace.people import Register
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def involved(review: Review) -> list[str]:
    """List a review's preparers, and its model's owner."""
    return list(dict.fromkeys(filter(None, [*review.preparers, review.paper.fields.get("owner")])))


def declaration(review: Review) -> str:
    """Return what a signer with no login declares.

    No comparison of typed names catches every spelling, so the signer answers for it.
    """
    names = involved(review)
    return f"I did not prepare this paper and do not own its model: I am not {' or '.join(names)}, under any name."


def shared_browser(workspace: Workspace, review: Review) -> list[str]:
    """Return a note, if the actor's browser has also worked under the name of someone who is involved."""
    register, used = people.register(workspace), workspace.actor.also_used
    shared = [other for other in involved(review) if any(register.same(other, name) for name in used)]
    if not shared:
        return []
    return [f"Signed in a browser that was also used as {listed(shared, 20)}, who prepared or owns this"]


def nobody_to_decide(register: Register, review: Review, approver: str, approvers: Collection[str]) -> str | None:
    """Say why a paper cannot go to `approver`, or to any approver if none is named. `approvers` are logins."""
    if approver and not any(register.same(approver, login) for login in approvers):
        return f"{approver} has no login with the role of approver. Choose from: {listed(sorted(approvers), 20)}."
    if not approver and all(objection(register, review, login, "decide it") for login in approvers):
        return "Nobody could decide this paper: it needs an approver who did not prepare it and does not own its model."
    return None


def objection(register: Register, review: Review, name: str, act: str) -> str | None:
    """Say why `name` cannot do this `act`, if they cannot."""
    parts = [(preparer, "prepared this review") for preparer in review.preparers]
    parts += [(owner, "owns this model")] if (owner := review.paper.fields.get("owner")) else []
    for other, part in parts:
        if register.same(name, other):
            return f"{name} {part}, so cannot {act}. It needs a second person."
    for other, part in parts:
        if register.may_be(name, other):
            return (
                f"{name} may be {other}, who {part}, so cannot {act}. If they are two people, say so under "
                "Audit log and people."
            )
    return None


def own_objection(workspace: Workspace, review: Review, act: str) -> str | None:
    """Say why the actor cannot do this `act`, if they cannot."""
    register = people.register(workspace).seen_by(workspace.actor)
    reason = objection(register, review, workspace.actor.name, act)
    return reason or (lacking_a_login(register, review) if workspace.actor.verified else None)


def require(workspace: Workspace, review: Review, act: str) -> None:
    """Refuse an actor who is not independent enough for this `act`."""
    if reason := own_objection(workspace, review, act):
        raise InputError(reason)


def lacking_a_login(register: Register, review: Review) -> str | None:
    """Name those involved who have no login.

    A login cannot be told from a name that is tied to none, such as one from the command line.
    """
    for name in reversed(involved(review)):
        if not ((person := register.find(name)) and person.logins):
            return (
                f"{name} owns or prepared this model, but has no login in the register, so could decide their own "
                "paper. A preparer can tie one to them under Audit log and people."
            )
    return None
