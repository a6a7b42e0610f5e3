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
    actor, owner = workspace.actor, review.paper.fields.get("owner")
    register = people.register(workspace).seen_by(actor)
    found = objection(register, review, actor.name, act)
    if not found and actor.verified and owner and not has_login(register, owner):
        return no_login(owner)
    return found


def require(workspace: Workspace, review: Review, act: str) -> None:
    if found := own_objection(workspace, review, act):
        raise InputError(found)


def has_login(register: Register, name: str) -> bool:
    person = register.find(name)
    return bool(person and person.logins)


def no_login(owner: str) -> str:
    return (
        f"The model's owner, {owner}, has no login in the register, so they could decide their own paper. A preparer "
        "can tie one to them on the People page."
    )
