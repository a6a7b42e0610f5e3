"""Settles the premiums: their tax, their basis, and whether they would give a true loss ratio."""

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.claims.perils import place_of
from ctcore.portfolio.build.cover.exposure import key_codes
from ctcore.portfolio.build.money.earning import PremiumEarner
from ctcore.portfolio.build.money.premiums import EarnedPremiums, PremiumColumns
from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.reasons import ADJUSTED
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.money.amounts import agreed_currency
from ctcore.portfolio.suggest.money.basis import tell_basis
from ctcore.portfolio.suggest.money.leaving_out import proves_usable
from ctcore.portfolio.suggest.plausibility import check_loss_ratio
from ctcore.wording import counted

FEW_ROWS, SMALL_SHARE = 2, 0.01  # of the exposure
_MEND = "Mend it, or import without it"


def ask_about_tax(enquiry: Enquiry) -> None:
    """Ask whether the premium includes its tax. No figure can tell 12% of one without from 13.6% of one with it."""
    policies, premium = enquiry.files.policies, enquiry.schema.premium
    if not (premium.tax and premium.columns) or enquiry.mapping.premium_tax:
        return
    share = policies.numbers(premium.tax).sum() / added_up(policies, premium.whole).sum()
    wording = (
        f"Column {premium.tax!r} seems to be premium tax, at {share:.1%} of {' + '.join(premium.whole)}. Does that "
        "premium include the tax?"
    )
    choices = {"included": "Yes: take the tax out", "excluded": "No: it is without tax"}
    raise AmbiguityError(Question("premium_tax", wording, choices))


def settle_premiums(enquiry: Enquiry) -> None:
    """Check the whole premium, and then each peril's. If a suggested one is left out, check what is then suggested."""
    before = enquiry.mapping.model_dump(include={"currency", "premium_is"})
    while enquiry.schema.premium.columns:
        ask_about_tax(enquiry)
        usable = proves_usable(enquiry, _role_of_whole(enquiry), _check_whole)
        if usable and proves_usable(enquiry, "peril_premiums", _check_by_peril):
            return
        enquiry.settle(**before)


def is_common(frame: pd.DataFrame, rows: "pd.Series") -> bool:
    """Return whether some rows hold more than a small share of the exposure."""
    return bool(frame.loc[rows, EXPOSURE].sum() > SMALL_SHARE * frame[EXPOSURE].sum())


def _role_of_whole(enquiry: Enquiry) -> str:
    return "peril_premiums" if PremiumColumns.of(enquiry.schema).is_summed else "premium"


def _check_whole(enquiry: Enquiry) -> None:
    policies, mapping, columns = enquiry.files.policies, enquiry.mapping, PremiumColumns.of(enquiry.schema)
    if mapping.peril and not columns.is_for_one_peril and (columns.is_summed or mapping.only_suggested("premium")):
        raise InputError(f"Only {mapping.peril} is counted. Say which column holds the premium for it alone.")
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
    many = nil.sum() > FEW_ROWS and ledger.exposure[nil].sum() > SMALL_SHARE * ledger.exposure[used].sum()
    if many or nil.sum() == used.sum():
        _refuse(policies, name, nil, "is zero")
    _refuse_additional_premiums(enquiry, name, rate)


def _refuse(policies: TypedTable, name: str, rows: np.ndarray, fault: str) -> None:
    """Refuse some rows of one column, or of a sum of several."""
    if policies.has(name):
        refuse(policies, name, pd.Series(rows, policies.frame.index), fault, _MEND)
    elif rows.any():
        first = policies.frame.index[rows][0]
        raise InputError(f"{name} {fault} in {counted(rows.sum(), 'row')}, first in row {first}. {_MEND}.")


def _refuse_additional_premiums(enquiry: Enquiry, name: str, rate: np.ndarray) -> None:
    """Refuse a file that books only the additional premium on a mid-term adjustment's row."""
    ledger, start, policy = enquiry.covered.ledger, enquiry.written_cover.start, enquiry.schema.policy
    replaced = ledger.years_cut(ADJUSTED) > 0
    if replaced.sum() <= FEW_ROWS or not policy or start is None:
        return
    rows = pd.DataFrame(
        {"policy": key_codes(ledger.policies, [policy]), "start": start, "rate": rate, "replaced": replaced}
    )
    rows = rows[ledger.used].sort_values("start")
    if (rows.groupby("policy")["rate"].shift(-1) / rows["rate"])[rows["replaced"]].median() < 0.5:
        raise InputError(
            f"On mid-term adjustments, {name} seems to hold only the additional premium. Give each row the whole "
            "premium for its cover, or import without it."
        )


def _check_by_peril(enquiry: Enquiry) -> None:
    policies, schema, rows = enquiry.files.policies, enquiry.schema, enquiry.laid_out
    if not (by_peril := PremiumColumns.of(schema).by_peril):
        return
    premiums, rates = EarnedPremiums(PremiumEarner(enquiry.covered, schema), schema), {}
    for peril, column in by_peril.items():
        enquiry.settle(currency=agreed_currency(policies, [column], enquiry.mapping.currency))
        rates[peril] = pd.Series(premiums.rates_of(column), rows.frame.index)
        policies.refuse_lost_cells(column)
        unreadable = policies.numbers(column).isna() & ~policies.blank(column) & enquiry.covered.ledger.used
        refuse(policies, column, unreadable, "is not a number", _MEND)
        refuse(policies, column, rates[peril] < 0, "is negative", _MEND)
    for peril, column in by_peril.items():
        if rows.claims is not None and (place := place_of(peril, rows.perils)) is not None:
            _refuse_blanks_with_claims(
                rows.frame, rows.claims[rows.claims["peril"] == place], rates[peril] == 0, column
            )


def _refuse_blanks_with_claims(frame: pd.DataFrame, claims: pd.DataFrame, nil: "pd.Series", column: str) -> None:
    """Refuse a peril's premium if the rows on which it is `nil` have nearly their share of that peril's `claims`."""
    claimed = claims.loc[claims["row"].isin(frame.index[nil]), "count"].sum()
    usual = claims["count"].sum() * np.average(nil, weights=frame[EXPOSURE])
    if claimed >= max(5, usual / 2) and is_common(frame, nil):
        raise InputError(
            f"Column {column!r} is blank or zero on policies with {counted(claimed, 'claim')} for its peril, so that "
            f"cannot mean that they have no cover. {_MEND}."
        )
