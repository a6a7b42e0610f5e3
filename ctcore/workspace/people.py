"""The register of people. It says which names and logins are one person, so that nobody decides their own paper."""

import re
import unicodedata
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import permutations

from ctcore.errors import InputError
from ctcore.workspace.identity import Actor, same_person
from ctcore.workspace.records import Person
from ctcore.workspace.store import Transaction, Workspace

SYSTEM = "ctcore"  # the actor of migrations
LONGEST_NAME = 100
_TITLES = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "professor", "sir", "dame", "fia", "ffa", "phd", "obe"}
_ALIKE = 0.88  # of two names' letters: a slip of the keyboard


@dataclass(frozen=True)
class Register:
    """The people of a workspace, each under all their names."""

    people: list[Person]  # those entered, then any other name in the log

    @property
    def names(self) -> list[str]:
        return sorted((person.name for person in self.people), key=str.casefold)

    def find(self, name: str) -> Person | None:
        return next((p for p in self.people if any(same_person(name, known) for known in p.known_as)), None)

    def same(self, a: str, b: str) -> bool:
        person = self.find(a)
        return same_person(a, b) or (person is not None and person is self.find(b))

    def may_be(self, a: str, b: str) -> bool:
        """Whether two names resemble each other, with nothing to show that they are two people."""
        first, second = (self.find(name) or Person(name=name) for name in (a, b))
        if first.has_logged_in and second.has_logged_in:
            return False
        if {*first.unlike} & {*second.known_as} or {*second.unlike} & {*first.known_as}:
            return False
        return any(resembles(x, y) for x in first.known_as for y in second.known_as)

    def lookalikes(self, name: str) -> list[str]:
        return [other for other in self.names if not self.same(name, other) and self.may_be(name, other)]

    def seen_by(self, actor: Actor) -> "Register":
        """Return the register as one actor sees it. An actor's login is a login, whether or not it has been entered."""
        if not actor.verified:
            return self
        entered = self.find(actor.name)
        person = entered or Person(name=actor.name)
        person = person.model_copy(update={"logins": [*person.logins, actor.name], "has_logged_in": True})
        return Register([person, *(other for other in self.people if other is not entered)])


def register(workspace: Workspace) -> Register:
    """Return everyone who has been entered, or has acted in the workspace."""
    people: list[Person] = []
    for entered in workspace.records(Person):  # each replaces those whose names it holds
        people = [p for p in people if not Register([entered]).find(p.name)] + [entered]
    for name in workspace.actors():
        if name != SYSTEM and not Register(people).find(name):
            people.append(Person(name=name))
    return Register(people)


def resembles(a: str, b: str) -> bool:
    """Whether two names are alike, in any order, and but for initials, titles or an e-mail domain."""
    few, many = sorted(map(_words, (a, b)), key=len)
    if not few:
        return False
    if SequenceMatcher(None, "".join(sorted(few)), "".join(sorted(many))).ratio() >= _ALIKE:
        return True
    if len(few) == 1 and any(few[0] in (x + y, x[0] + y, x + y[0]) for x, y in permutations(many, 2)):
        return True
    return any(
        all(x.startswith(y) or y.startswith(x) for x, y in zip(few, chosen, strict=True))
        and any(x == y and len(x) > 1 for x, y in zip(few, chosen, strict=True))
        for chosen in permutations(many, len(few))
    )


def _words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if not unicodedata.combining(c))
    words = re.findall(r"[^\W\d_]+", re.sub(r"@\S*|['\u2019]", "", plain))
    return [word for word in words if word not in _TITLES][:6]


def pick(change: Transaction, name: str) -> str:
    """Return the register's own name for someone. A new name is entered, unless it resembles an old one."""
    people = register(change.workspace)
    if person := people.find(name):
        return person.name
    if alike := people.lookalikes(name):
        raise InputError(
            f"{name} resembles {alike[0]}. Pick {alike[0]}, or enter {name} as someone else under Audit log and people."
        )
    return _store(change, Person(name=_tidied(name)), f"Entered {name} in the register of people").name


def enter(workspace: Workspace, name: str, login: str = "", *, same_as: str = "", is_other: bool = False) -> None:
    """Enter someone, or add to what is known of them.

    A name that resembles another's is `same_as` that person's, or `is_other`.
    """
    name, login = _tidied(name), login.strip().lower()
    is_own = workspace.actor.verified and workspace.actor.name == name == login
    if not is_own:
        workspace.actor.require("preparer")
    with workspace.changing() as change:
        people = register(workspace)
        holder = people.find(login) if login else None
        if holder and holder.name != login and not any(people.same(login, text) for text in (same_as, name) if text):
            raise InputError(f"{login} is the login of {holder.name}. If {name} is the same person, say so.")
        known = [people.find(text) or Person(name=text) for text in (same_as, name, login) if text]
        person = Person(
            name=known[0].name,
            aliases=sorted({text for p in known for text in p.known_as} - {known[0].name}),
            logins=sorted({*(text for p in known for text in p.logins), login} - {""}),
            unlike=sorted({text for p in known for text in p.unlike}),
            untied=sorted({text for p in known for text in p.untied}),
            has_logged_in=is_own or any(p.has_logged_in for p in known),
        )
        others = [other for other in people.people if not Register([person]).find(other.name)]
        alike = [] if same_as else Register([person, *others]).lookalikes(person.name)
        if alike and not is_other and not is_own:
            raise InputError(f"{name} resembles {alike[0]}. Say whether they are the same person.")
        unlike = alike if is_other else []
        phrases = [f"Entered {person.name} in the register of people", *(f"also {text}" for text in person.aliases)]
        phrases += [f"not the same person as {text}" for text in unlike]
        _store(change, person.model_copy(update={"unlike": [*person.unlike, *unlike]}), "; ".join(phrases))


def untie(workspace: Workspace, alias: str, reason: str) -> None:
    """Make a name or login a person of its own again. Both remember the tie, so that a signature can disclose it."""
    workspace.actor.require("preparer")
    if not reason.strip():
        raise InputError("Give a reason, for the log.")
    with workspace.changing() as change:
        person = register(workspace).find(alias)
        if not person or alias not in person.aliases:
            raise InputError(f"{alias} is not tied to anyone.")
        # A name is found whatever its case or punctuation, so every spelling of it must go.
        gone = [text for text in person.known_as if same_person(text, alias)]
        if person.name in gone:
            raise InputError(f"{alias} is only another spelling of {person.name}.")
        logins = [text for text in person.logins if text not in gone]
        kept = {
            "aliases": [text for text in person.aliases if text not in gone],
            "logins": logins,
            "has_logged_in": person.has_logged_in and logins == person.logins,
            "untied": [*person.untied, alias],
        }
        parted = Person(
            name=alias,
            logins=[text for text in person.logins if text in gone],
            untied=[*person.untied, *(text for text in person.known_as if text not in gone)],
        )
        _store(change, person.model_copy(update=kept), f"Untied {alias} from {person.name}: {reason.strip()}")
        _store(change, parted, f"Entered {alias} in the register of people")


def _tidied(name: str) -> str:
    name = " ".join(name.split())
    if not any(map(str.isalnum, name)) or len(name) > LONGEST_NAME:
        raise InputError(f"Give a name, of at most {LONGEST_NAME} characters.")
    return name


def _store(change: Transaction, person: Person, action: str) -> Person:
    return change.add(person.model_copy(update={"number": len(change.workspace.records(Person))}), action)
