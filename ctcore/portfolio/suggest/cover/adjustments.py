"""Tells whether the rows of mid-term adjustments hold their whole premium, or only the additional premium."""

from contextlib import suppress

import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.cover.continuations import find_continuations
from ctcore.portfolio.build.cover.repeats import SMALL_PREMIUM, SURELY_ADDITIONAL, SURELY_WHOLE, find_adjustments
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.wording import counted

FEW_ROWS = 3  # fewer small premiums on rows that do not overlap are slips


def tell_additional_premiums(enquiry: Enquiry) -> None:
    """Settle that adjustments hold additional premiums, if nearly all are far below the rate that they carry on."""
    mapping = enquiry.mapping
    if mapping.adjustment_premium and not mapping.only_suggested("adjustment_premium"):
        return
    rows, small = _share_small(enquiry, may_overlap=mapping.overlaps in (None, "adjustments"))
    if rows:
        told = "additional" if small >= SURELY_ADDITIONAL else None
        suggested = {role: names for role, names in mapping.suggested.items() if role != "adjustment_premium"}
        enquiry.settle(adjustment_premium=told, suggested=suggested | ({"adjustment_premium": [told]} if told else {}))


def ask_about_adjustments(enquiry: Enquiry) -> None:
    """Ask what the adjustments' premiums are, if some are small and some are not."""
    mapping, name = enquiry.mapping, " + ".join(enquiry.schema.premium.whole)
    if count := pooling.total("adjustments", sum(map(len, enquiry.covered.additional_premiums))):
        enquiry.notes.append(
            f"On {counted(count, 'mid-term adjustment')}, {name} was read as the additional or return "
            "premium alone. Each carries on the earlier row's rate, plus its own premium over its remaining term."
        )
    if mapping.adjustment_premium:
        return
    rows, small = _share_small(enquiry, may_overlap=mapping.overlaps == "adjustments")
    if small > SURELY_WHOLE:
        wording = (
            f"Of {counted(rows, 'row')} that adjust an earlier one, {small:.0%} have under half its rate "
            f"in {name}. What does that column hold on such rows?"
        )
        choices = {
            "additional": "Only the additional or return premium: add it to the earlier rate",
            "whole": "The whole premium for the row's cover",
        }
        raise AmbiguityError(Question("adjustment_premium", wording, choices))


def _share_small(enquiry: Enquiry, *, may_overlap: bool) -> tuple[int, float]:
    """Return how many rows adjust an earlier one, and the share of them whose premium is too small to be whole.

    Those rows either overlap the earlier one or follow straight on it. The kind with more small premiums is judged.
    """
    policies, cover, schema = enquiry.files.policies, enquiry.written_cover, enquiry.schema
    if not (schema.policy and schema.premium.whole) or cover.stop is None:
        return 0, 0.0
    among, rows, small = (cover.years > 0).to_numpy(), 0, 0
    with suppress(InputError):  # It is met when the premiums are checked.
        if may_overlap:
            links = find_adjustments(policies, cover, schema, among)
            rows, small = _count_small(links.loc[~links["same_day"], "size"])
        if (continuations := find_continuations(policies, cover, schema, enquiry.extract, among)) is not None:
            following, small_following = _count_small(continuations["size"])
            if small_following >= max(FEW_ROWS, small + 1):
                rows, small = following, small_following
    return rows, small / max(rows, 1)


def _count_small(sizes: "pd.Series") -> tuple[int, int]:
    return pooling.total("small premiums", (int(sizes.count()), int((sizes < SMALL_PREMIUM).sum())))
