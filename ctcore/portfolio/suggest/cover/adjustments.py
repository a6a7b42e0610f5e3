"""Tells whether the rows of mid-term adjustments hold their whole premium, or only the additional premium."""

import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.cover.repeats import SMALL_PREMIUM, find_adjustments
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.wording import counted

# Shares of the adjustments whose premium is small.
SURELY_WHOLE, SURELY_ADDITIONAL = 0.2, 0.75


def tell_additional_premiums(enquiry: Enquiry) -> None:
    """Settle that adjustments hold additional premiums, if nearly all are far below the rate that they carry on."""
    mapping = enquiry.mapping
    if mapping.adjustment_premium and not mapping.only_suggested("adjustment_premium"):
        return
    rows, small = _share_small(enquiry) if mapping.overlaps in (None, "adjustments") else (0, 0.0)
    if rows:
        told = "additional" if small >= SURELY_ADDITIONAL else None
        suggested = {role: names for role, names in mapping.suggested.items() if role != "adjustment_premium"}
        enquiry.settle(adjustment_premium=told, suggested=suggested | ({"adjustment_premium": [told]} if told else {}))


def ask_about_adjustments(enquiry: Enquiry) -> None:
    """Ask what the adjustments' premiums are, if some are small and some are not."""
    mapping, name = enquiry.mapping, " + ".join(enquiry.schema.premium.whole)
    if (adjustments := enquiry.covered.overlaps.adjustments) is not None and (
        count := pooling.total("adjustments", len(adjustments))
    ):
        enquiry.notes.append(
            f"On {counted(count, 'mid-term adjustment')}, {name} was read as the additional or return "
            "premium alone. Each carries on the earlier row's rate, plus its own premium over its remaining term."
        )
    if mapping.overlaps != "adjustments" or mapping.adjustment_premium:
        return
    rows, small = _share_small(enquiry)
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


def _share_small(enquiry: Enquiry) -> tuple[int, float]:
    """Return how many rows adjust an earlier one, and the share of them whose premium is small."""
    small = _are_small(enquiry)
    rows, count = pooling.total("small premiums", (len(small), int(small.sum())))
    return rows, count / max(rows, 1)


def _are_small(enquiry: Enquiry) -> "pd.Series":
    """Return, for each row that starts within an earlier one's term, whether its premium is too small to be whole."""
    cover, schema = enquiry.written_cover, enquiry.schema
    if not (schema.policy and schema.premium.whole) or cover.stop is None:
        return pd.Series(dtype=bool)
    try:
        adjustments = find_adjustments(enquiry.files.policies, cover, schema, (cover.years > 0).to_numpy())
    except InputError:
        return pd.Series(dtype=bool)  # It is met when the premiums are checked.
    return adjustments.loc[~adjustments["same_day"], "size"].dropna() < SMALL_PREMIUM
