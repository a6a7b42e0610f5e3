"""Whether someone is independent enough of a review to decide it."""

from ctcore.errors import InputError
from ctcore.workspace import people
from ctcore.workspace.people import Register
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def objection(register: Register, review: Review, name: str, act: str) -> str | None:
    """Why `name` cannot do this `act`, if they cannot."""
    involved = [(preparer, "prepared this review") for preparer in review.preparers]
    involved += [(owner, "owns this model")] if (owner := review.paper.fields.get("owner")) else []
    for other, part in involved:
        if register.same(name, other):
            return f"{name} {part}, so cannot {act}. It needs a second person."
    for other, part in involved:
        if register.may_be(name, other):
            return (
                f"{name} may be {other}, who {part}, so cannot {act}. If they are two people, say so on the People "
                "page."
            )
    return None


def own_objection(workspace: Workspace, review: Review, act: str) -> str | None:
    register = people.register(workspace).seen_by(workspace.actor)
    found = objection(register, review, workspace.actor.name, act)
    return found or (lacking_a_login(register, review) if workspace.actor.verified else None)


def require(workspace: Workspace, review: Review, act: str) -> None:
    if found := own_objection(workspace, review, act):
        raise InputError(found)


def lacking_a_login(register: Register, review: Review) -> str | None:
    """A login cannot be told from a name that is tied to none, such as one from the command line."""
    for name in filter(None, [review.paper.fields.get("owner"), *review.preparers]):
        if not ((person := register.find(name)) and person.logins):
            return (
                f"{name} owns or prepared this model, but has no login in the register, so could decide their own "
                "paper. A preparer can tie one to them on the People page."
            )
    return None
