"""Settles which premium is for add-ons. It has no claims in the files, so it is not repriced, and is in no ratio."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.money.earning import PremiumEarner
from ctcore.portfolio.build.money.premiums import EarnedPremiums, PremiumColumns
from ctcore.portfolio.columns import AMOUNT, EXPOSURE
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.column_types import refuse, refuse_unreadable
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.money.peril_premiums import add_up_to
from ctcore.wording import listed

MOST_BARE = 0.05  # of the claims' cost, in perils with no premium of their own, before the rest may well be theirs
WORTH_A_NOTE, MOST_ADDED = 0.01, 0.25  # of the premium
ROUNDING = 0.005  # of a row's premium
_MEND = "Mend it, or leave it out of the add-ons (--add-ons)"


def settle_add_ons(enquiry: Enquiry, parts: list[str]) -> None:
    """Check the add-ons that were named, or else suggest them, and note any premium that has no claims.

    `parts` are the columns that may add up to the whole premium.
    """
    schema, rows = enquiry.schema, enquiry.laid_out
    if PremiumColumns.of(schema).is_for_one_peril:
        enquiry.settle(add_ons=[])
        return
    premiums = EarnedPremiums(PremiumEarner(enquiry.covered, schema), schema)
    by_place = PremiumColumns.of(schema).by_place(rows.perils)
    matched = list(dict.fromkeys(name for names in by_place.values() for name in names))
    bare = {place: peril for place, peril in enumerate(rows.perils) if place not in by_place}
    total = schema.premium.total
    parts = parts if total else schema.premium.columns
    is_known = bool(matched) and (not total or is_itemised(enquiry, parts))
    rest = [name for name in parts if name not in matched] if is_known else []

    if enquiry.mapping.add_ons is None:
        is_clear = rest and _share_of_cost(enquiry, list(bare)) <= MOST_BARE and not _fault(enquiry, premiums, rest)
        enquiry.settle(add_ons=rest if is_clear else [])
    elif taken := [name for name in schema.premium.add_ons if name in (*matched, total)]:
        raise InputError(f"Column {taken[0]!r} is premium for cover that has claims, so it is no add-on. {_MEND}.")
    elif schema.premium.add_ons and (fault := _fault(enquiry, premiums, schema.premium.add_ons)):
        raise fault
    if rows.claims is None:
        return

    add_ons, exposure, amount = enquiry.schema.premium.add_ons, rows.frame[EXPOSURE], rows.frame[AMOUNT].sum()
    whole, passed = premiums.rates @ exposure, premiums.rates_of(add_ons) @ exposure if add_ons else 0.0
    amount, whole, passed = pooling.total("add-ons", (amount, whole, passed))
    perhaps = f", unless they are under {listed(bare.values(), 12)}" if bare and matched else ""
    if passed:
        enquiry.notes.append(
            f"The files hold no claims for {listed(add_ons, 12)}{perhaps}. That is {passed / whole:.1%} of the "
            "premium, and it passes through: it is not repriced, and is in no ratio or limit. With it, the loss ratio "
            f"would be {amount / whole:.1%}. The files cannot tell an add-on from a cover whose claims are missing, "
            "so check that none are. The add-ons can also be named on import (--add-ons)."
        )
    if not matched and (unused := _may_be_add_ons(enquiry, premiums, [name for name in parts if name not in add_ons])):
        enquiry.notes.append(
            f"{listed(unused, 12)} was not used. If it is for add-ons within {total}, name it as one (--add-ons). "
            "Until then, all of that premium is set against the claims."
        )
    of_perils = premiums.rates_of(matched) @ exposure if matched and not schema.only_peril else 0.0
    of_perils = pooling.total("of perils", of_perils)
    if 0 < of_perils < (1 - WORTH_A_NOTE) * whole - passed:
        others = listed([name for name in rest if name not in add_ons], 12) or "the rest of the premium"
        enquiry.notes.append(
            f"The files hold no claims for {others}{perhaps}. That is {1 - (of_perils + passed) / whole:.1%} of the "
            f"premium, and it is counted in the loss ratio of {amount / (whole - passed):.1%}. Without it, the loss "
            f"ratio is {amount / of_perils:.1%}. If it is for add-ons, name their columns on import (--add-ons)."
        )


def is_itemised(enquiry: Enquiry, parts: list[str]) -> bool:
    """Return whether there is a total premium, and some columns add up to it, with any tax that they lack."""
    premium = enquiry.schema.premium
    tax = [premium.tax] if premium.tax and premium.includes_tax and premium.parts_exclude_tax else []
    return bool(premium.total and add_up_to(enquiry.files.policies, [*parts, *tax], premium.total))


def _may_be_add_ons(enquiry: Enquiry, premiums: EarnedPremiums, names: list[str]) -> list[str]:
    """Return the columns that are small enough to be add-ons within the whole premium."""
    possible = [name for name in names if not _fault(enquiry, premiums, [name])]
    whole, sums = pooling.total(
        "rates", (premiums.rates.sum(), {name: premiums.rates_of([name]).sum() for name in possible})
    )
    return [name for name in possible if 0 < sums[name] < MOST_ADDED * whole]


def _share_of_cost(enquiry: Enquiry, perils: list[int]) -> float:
    claims = enquiry.laid_out.claims
    if claims is None:
        return 1.0
    part, whole = pooling.total(
        "cost", (claims.loc[claims["peril"].isin(perils), "amount"].sum(), claims["amount"].sum())
    )
    return float(part / whole) if whole > 0 else 1.0


def _fault(enquiry: Enquiry, premiums: EarnedPremiums, names: list[str]) -> InputError | None:
    """Return why some columns cannot be add-ons within the whole premium, if they cannot."""
    policies, used = enquiry.files.policies, enquiry.laid_out.frame.index
    try:
        for name in names:
            refuse_unreadable(policies, name, enquiry.covered.ledger.used, _MEND)
            negative = pd.Series(premiums.rates_of([name]) < 0, used).reindex(policies.frame.index, fill_value=False)
            refuse(policies, name, negative, "is negative", _MEND)
    except InputError as fault:
        return fault
    rates = premiums.rates_of(names)
    is_over = rates > (1 + ROUNDING) * premiums.rates + 1e-9
    over, added, whole = pooling.total("within the premium", (is_over.sum(), rates.sum(), premiums.rates.sum()))
    if over or added >= whole:
        return InputError(f"The premium must include its add-ons, but {' + '.join(names)} is no less. {_MEND}.")
    return None
