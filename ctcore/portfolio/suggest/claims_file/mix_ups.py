"""Refuses a pair of files that were given the wrong way round, or one file given twice."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import key_text
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.roles import named_like

FEW_ROWS = 10


def refuse_mix_ups(enquiry: Enquiry) -> None:
    policies, claims = enquiry.files.policies, enquiry.files.claims
    if not claims:
        return
    if policies.frame.equals(claims.frame) and not (enquiry.asked.loss_date or enquiry.asked.claim_count):
        raise InputError(
            f"The policies and the claims are the same table, from {claims.table.name}. Give the claims' own file or "
            "sheet, or none if the policy file counts them."
        )
    if remembered := enquiry.asked.columns:
        swapped = sum(map(claims.has, remembered)) > sum(map(policies.has, remembered))
    else:
        swapped = _are_swapped(policies, claims, trust_width=not enquiry.asked.join)
    if swapped:
        raise InputError(
            f"The files seem to be the wrong way round: {policies.table.name} looks like the claims, and "
            f"{claims.table.name} like the policies. Give {claims.table.name} as the policies, and "
            f"{policies.table.name} as the claims file."
        )


def _are_swapped(first: TypedTable, second: TypedTable, *, trust_width: bool) -> bool:
    """Return whether every row of the first file is in the second, as a claim's is, and it looks more like claims."""
    if len(first.frame) < FEW_ROWS or _has_own(first, second, "exposure") or _has_own(second, first, "loss_date"):
        return False
    shared = [name for name in first.frame.columns if second.has(name)]
    if not shared:
        return False
    name = max(shared, key=lambda name: first.column(name).nunique())
    ours, theirs = (pd.Series(key_text(table.column(name)).dropna().unique(), dtype="str") for table in (first, second))
    if len(ours) < FEW_ROWS or ours.isin(theirs).mean() < 0.9:
        return False
    if _has_own(first, second, "loss_date") and _has_own(first, second, "claim_id"):
        return True
    priced = [any(headings.says(name, headings.PRICE) for name in table.frame.columns) for table in (first, second)]
    dated = _has_own(second, first, "start") and _has_own(second, first, "end")
    like_policies = _has_own(second, first, "exposure") or dated or priced == [False, True]
    narrower = len(first.frame.columns) < len(second.frame.columns) and not _has_own(second, first, "claim_id")
    return bool(theirs.isin(ours).mean() < 0.8 and (like_policies or (narrower and trust_width)))


def _has_own(table: TypedTable, other: TypedTable, role: str) -> bool:
    return bool(named_like(role, table)) and not named_like(role, other)
