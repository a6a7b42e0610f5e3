"""Leaves out a suggested column of money that proves faulty: one that nobody asked for must not stop an import."""

from collections.abc import Callable

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.money.roles import suggest_money

_WHAT = {
    "amount": "Claim amounts were",
    "report_date": "Report dates were",
    "premium": "Premiums were",
    "peril_premiums": "Premiums by peril were",
    "incumbent_cost": "The incumbent's burning cost was",
}


def proves_usable(enquiry: Enquiry, role: str, check: Callable[[Enquiry], None]) -> bool:
    """Check a role's columns. A fault is the user's to mend if they chose them; if not, they are left out."""
    try:
        check(enquiry)
    except InputError as fault:
        if not enquiry.mapping.only_suggested(role):
            raise
        reason = fault.questions[0].with_options if isinstance(fault, AmbiguityError) else str(fault)
        enquiry.left_out.append(f"{_WHAT[role]} left out. {reason}")
        _leave_out(enquiry, role)
        return False
    return True


def _leave_out(enquiry: Enquiry, role: str) -> None:
    """Go on as if the user had named no column for the role, and suggest again whatever rested on it."""
    changes: dict[str, object] = {role: [] if role == "peril_premiums" else ""}
    if role == "premium" and enquiry.asked.only_suggested("peril_premiums"):
        changes["peril_premiums"] = None  # with no total, they may be only a part of it
    enquiry.asked = enquiry.asked.with_(**changes)
    enquiry.decide_on_sample(suggest_money)
