"""Settles the premiums: their tax, their basis, and whether they would give a true loss ratio."""

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.claims.perils import MOST_PERILS, place_of
from ctcore.portfolio.build.money.earning import PremiumEarner
from ctcore.portfolio.build.money.premiums import EarnedPremiums, PremiumColumns
from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.mapping import pairs
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.column_types import refuse, refuse_unreadable
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import PRICE, says
from ctcore.portfolio.suggest.money.add_ons import is_itemised, settle_add_ons
from ctcore.portfolio.suggest.money.amounts import agreed_currency
from ctcore.portfolio.suggest.money.basis import tell_basis
from ctcore.portfolio.suggest.money.leaving_out import proves_usable
from ctcore.portfolio.suggest.money.peril_premiums import add_up_to
from ctcore.portfolio.suggest.plausibility import check_loss_ratio
from ctcore.wording import counted, listed

FEW_ROWS, SMALL_SHARE = 2, 0.01  # of the exposure
_MEND = "Mend it, or import without it (--premium '' --peril-premiums '')"
_MEND_PERIL = "Mend it, or import without it, by leaving its peril out of the premiums by peril (--peril-premiums)"


def ask_about_tax(enquiry: Enquiry) -> None:
    """Ask whether the premium includes its tax. No figure can tell 12% of one without from 13.6% of one with it."""
    policies, premium = enquiry.files.policies, enquiry.schema.premium
    if not (premium.tax and premium.columns) or enquiry.mapping.premium_tax:
        return
    tax, whole = pooling.total("tax", (policies.numbers(premium.tax).sum(), added_up(policies, premium.whole).sum()))
    share = tax / whole
    wording = (
        f"Column {premium.tax!r} seems to be premium tax, at {share:.1%} of {' + '.join(premium.whole)}. Does that "
        "premium include the tax?"
    )
    choices = {"included": "Yes: take the tax out", "excluded": "No: it is without tax"}
    raise AmbiguityError(Question("premium_tax", wording, choices))


def _settle_tax_in_parts(enquiry: Enquiry) -> None:
    """Tell from their sum whether the parts of a premium include its tax. If that cannot tell for add-ons, ask."""
    policies, premium = enquiry.files.policies, enquiry.schema.premium
    if not (premium.total and premium.tax and premium.includes_tax) or enquiry.mapping.parts_tax:
        return
    if enquiry.mapping.columns and not premium.add_ons:  # remembered, so read as when its models learned
        return
    parts = _parts_of_total(enquiry)
    if add_up_to(policies, parts, premium.total):
        enquiry.settle(parts_tax="included")
    elif add_up_to(policies, [*parts, premium.tax], premium.total):
        enquiry.settle(parts_tax="excluded")
    elif premium.add_ons:
        wording = f"{premium.total} includes premium tax. Is there tax in {listed(premium.add_ons, 12)} too?"
        choices = {"excluded": "No: it is without tax", "included": "Yes: take the tax out"}
        raise AmbiguityError(Question("parts_tax", wording, choices))


def settle_premiums(enquiry: Enquiry) -> None:
    """Check the whole premium, and then each peril's. If a suggested one is left out, check what is then suggested."""
    before = enquiry.mapping.model_dump(include={"currency", "premium_is"})
    while enquiry.schema.premium.columns:
        ask_about_tax(enquiry)
        _settle_tax_in_parts(enquiry)
        usable = proves_usable(enquiry, _role_of_whole(enquiry), _check_whole)
        if usable and proves_usable(enquiry, "peril_premiums", _check_by_peril):
            settle_add_ons(enquiry, _parts_of_total(enquiry))
            return
        enquiry.settle(**before)


def is_common(frame: pd.DataFrame, rows: "pd.Series") -> bool:
    """Return whether some rows hold more than a small share of the exposure."""
    theirs, whole = pooling.total("common", (frame.loc[rows, EXPOSURE].sum(), frame[EXPOSURE].sum()))
    return bool(theirs > SMALL_SHARE * whole)


def _role_of_whole(enquiry: Enquiry) -> str:
    return "peril_premiums" if PremiumColumns.of(enquiry.schema).is_summed else "premium"


def _check_whole(enquiry: Enquiry) -> None:
    policies, mapping, columns = enquiry.files.policies, enquiry.mapping, PremiumColumns.of(enquiry.schema)
    if mapping.peril and not columns.is_for_one_peril and (columns.is_summed or mapping.only_suggested("premium")):
        raise InputError(
            f"Only {mapping.peril} is counted. Say which column holds the premium for it alone (--premium)."
        )
    currency = agreed_currency(policies, columns.whole, mapping.currency)
    earner, written = PremiumEarner(enquiry.covered, enquiry.schema), added_up(policies, columns.whole).to_numpy(float)
    enquiry.settle(
        currency=currency, premium_is=mapping.premium_is or tell_basis(earner, columns.name, written, "premium_is")
    )
    premiums = EarnedPremiums(earner, enquiry.schema)
    # For one peril alone, no premium means no cover.
    if not columns.is_for_one_peril:
        _refuse_faults(enquiry, earner, premiums, columns.name)
    check_loss_ratio(enquiry, premiums.rates, columns.name, _role_of_whole(enquiry))


def _refuse_faults(enquiry: Enquiry, earner: PremiumEarner, premiums: EarnedPremiums, name: str) -> None:
    """Refuse whatever would give a wrong loss ratio."""
    policies, ledger, written = enquiry.files.policies, earner.ledger, premiums.written
    used, reversals = ledger.used, earner.netted & (earner.exposure < 0) & (enquiry.schema.premium.basis != "annual")
    rate = np.full(len(used), np.nan)
    rate[used] = premiums.rates
    _refuse(policies, name, np.isnan(written) & (used | reversals), "is blank or not a number")
    _refuse(policies, name, reversals & (written > 0), "is above zero on a reversal")
    _refuse(policies, name, rate < 0, "is negative")
    nil = rate == 0
    tally = nil.sum(), used.sum(), ledger.exposure[nil].sum(), ledger.exposure[used].sum()
    unpriced, rows, their_exposure, exposure = pooling.total("nil premiums", tally)
    if (unpriced > FEW_ROWS and their_exposure > SMALL_SHARE * exposure) or unpriced == rows:
        _refuse(policies, name, nil, "is zero")


def _refuse(policies: TypedTable, name: str, rows: np.ndarray, fault: str) -> None:
    """Refuse some rows of one column, or of a sum of several."""
    if policies.has(name):
        refuse(policies, name, pd.Series(rows, policies.frame.index), fault, _MEND)
        return
    count, row, _ = pooling.faults(f"{name} {fault}", pd.Series(rows, policies.frame.index))
    if count:
        raise InputError(f"{name} {fault} in {counted(count, 'row')}, first in row {policies.row_name(row)}. {_MEND}.")


def _check_by_peril(enquiry: Enquiry) -> None:
    """Check each peril's premium. Beside a total, a suggested one that is faulty is left out, and the rest are kept."""
    schema = enquiry.schema
    if not (by_peril := PremiumColumns.of(schema).by_peril):
        return
    premiums = EarnedPremiums(PremiumEarner(enquiry.covered, schema), schema)
    dispensable = enquiry.mapping.only_suggested("peril_premiums") and not PremiumColumns.of(schema).is_summed
    for peril, names in by_peril.items():
        try:
            _check_one_peril(enquiry, premiums, peril, names)
        except InputError as fault:
            if not dispensable or isinstance(fault, AmbiguityError):
                raise
            enquiry.left_out.append(f"The premium for {peril} was left out. {fault}")
            kept = [f"{other}={name}" for other, name in pairs(enquiry.mapping.peril_premiums) if other != peril]
            enquiry.settle(peril_premiums=kept, suggested=enquiry.mapping.suggested | {"peril_premiums": kept})
    _note_matches(enquiry)


def _check_one_peril(enquiry: Enquiry, premiums: EarnedPremiums, peril: str, names: list[str]) -> None:
    policies, rows = enquiry.files.policies, enquiry.laid_out
    currency = agreed_currency(policies, names, enquiry.mapping.currency)
    for name in names:
        refuse_unreadable(policies, name, enquiry.covered.ledger.used, _MEND_PERIL)
    rates = pd.Series(premiums.rates_of(names), rows.frame.index)
    is_negative = (rates < 0).reindex(policies.frame.index, fill_value=False).to_numpy()
    _refuse(policies, " + ".join(names), is_negative, "is negative")
    enquiry.settle(currency=currency)
    if rows.claims is None or (place := place_of(peril, rows.perils)) is None:
        return
    claimed = claims_despite_no_premium(rows.frame, rows.claims[rows.claims["peril"] == place], rates == 0)
    # Where the parts add up to the whole, nothing is missing from any of them.
    if claimed and not is_itemised(enquiry, _parts_of_total(enquiry)):
        raise InputError(
            f"Column {' + '.join(names)!r} is blank or zero on policies with {counted(claimed, 'claim')} for its "
            f"peril, so that cannot mean that they have no cover. {_MEND_PERIL}."
        )


def claims_despite_no_premium(frame: pd.DataFrame, claims: pd.DataFrame, nil: "pd.Series") -> float:
    """Return one peril's claims on the rows where its premium is `nil`, if they are nearly those rows' share, or 0."""
    claimed = claims.loc[claims["row"].isin(frame.index[nil]), "count"].sum()
    tally = claimed, claims["count"].sum(), frame.loc[nil, EXPOSURE].sum(), frame[EXPOSURE].sum()
    claimed, count, their_exposure, exposure = pooling.total("claims with no premium", tally)
    usual = count * their_exposure / exposure
    return float(claimed) if claimed >= max(5, usual / 2) and is_common(frame, nil) else 0.0


def _parts_of_total(enquiry: Enquiry) -> list[str]:
    """Return the perils' columns of premium, and every other but the total that is headed as a premium."""
    policies, premium = enquiry.files.policies, enquiry.schema.premium
    headed = [name for name in policies.frame.columns if says(name, PRICE) and policies.numeric_share(name) > 0.9]
    others = [name for name in headed if name not in (premium.tax, enquiry.schema.incumbent_cost)]
    return [name for name in dict.fromkeys([*premium.columns, *others]) if name != premium.total]


def _note_matches(enquiry: Enquiry) -> None:
    """Say which premium is each peril's."""
    rows, schema = enquiry.laid_out, enquiry.schema
    by_place = PremiumColumns.of(schema).by_place(rows.perils)
    if not by_place or schema.only_peril:
        return
    matches = [f"{rows.perils[place]} ({' + '.join(names)})" for place, names in sorted(by_place.items())]
    bare = [peril for place, peril in enumerate(rows.perils) if place not in by_place]
    none = f" None is matched to {listed(bare, 12)}." if bare else ""
    enquiry.notes.append(f"Premiums are matched to {listed(matches, MOST_PERILS)}.{none}")
