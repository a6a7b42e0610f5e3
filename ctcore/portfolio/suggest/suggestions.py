"""A column of money that nobody asked for must not stop an import."""

from collections.abc import Iterator
from contextlib import contextmanager

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping

_WHAT = {
    "amount": "Claim amounts were",
    "report_date": "Report dates were",
    "premium": "Premiums were",
    "peril_premiums": "Premiums by peril were",
    "incumbent_cost": "The incumbent's burning cost was",
}


class BadSuggestionError(Exception):
    """The import is to start again without these roles. The message is the note that says why."""

    def __init__(self, note: str, roles: list[str]) -> None:
        super().__init__(note)
        self.roles = roles

    def without(self, given: Mapping) -> Mapping:
        if "premium" in self.roles and given.only_suggested("peril_premiums"):
            given = given.with_(peril_premiums=None)  # with no total, they may be only a part of it
        return given.with_(**{role: [] if role == "peril_premiums" else "" for role in self.roles})


@contextmanager
def dropping_suggested(mapping: Mapping, *roles: str) -> Iterator[None]:
    """A fault in the block is the user's to mend only if they chose the columns for all of `roles`."""
    try:
        yield
    except InputError as fault:
        if not (suggested := [role for role in roles if mapping.only_suggested(role)]):
            raise
        note = f"{_WHAT[suggested[0]]} left out. {fault}"
        if isinstance(fault, AmbiguityError):
            note += f" Say so with --{fault.setting.replace('_', '-')} {' or '.join(map(repr, fault.choices))}."
        raise BadSuggestionError(note, suggested) from fault
