"""Who is acting, and what they may do."""

import unicodedata
from typing import Literal

from pydantic import BaseModel

from ctcore.errors import InputError

Role = Literal["viewer", "preparer", "approver"]
ROLES: tuple[Role, ...] = ("viewer", "preparer", "approver")


class Actor(BaseModel, frozen=True):
    """Whoever is acting. A typed name carries every role. A login carries those that the administrator gave it."""

    name: str
    roles: tuple[Role, ...] = ROLES
    verified: bool = False
    recent: bool = True  # the login is fresh enough to sign with
    also_used: tuple[str, ...] = ()  # without a login, the other names that their browser has worked under

    def require(self, *roles: Role) -> None:
        if not self.name.strip():
            raise InputError("Give your name first, at the top of the page, so that the record can say who did this.")
        if not set(roles) & set(self.roles):
            raise InputError(f"This needs the role of {' or '.join(roles)}, which {self.name} does not have.")


def same_person(a: str, b: str) -> bool:
    """Whether two names are the same, whatever their case, accents, spacing and punctuation."""
    first, second = ("".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) for name in (a, b))
    return first == second
