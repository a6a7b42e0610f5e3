"""Finds a column of cancellation dates, and tells whether the premium beside one is net of its refund."""

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.cover.exposure import DAY, cancellation_dates
from ctcore.portfolio.build.money.earning import PremiumEarner, regression_slope
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.day_numbers import could_be_dates
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.wording import counted, listed

_CANCELLATION = r"\bcanc|\bcxl|terminat|\blapse|\bcease|off ?risk|resili|annul|storn|kundig|opzeg|royement|\bbaja\b"
_ANOTHER_EVENT = (
    r"claim|\bloss|accident|incident|sinist|report|notic|notif|request|\bmta\b|adjust|endors|amend|change|updat|"
    r"modif|\bpa(y|id)|instal|renew|quot|birth|licen|purchas|\btrans|creat|extract"
)
MOST_CANCELLED, IN_TERM, WITH_CLAIMS = 0.6, 0.9, 0.9  # shares of rows
SMALL_SHARE = 0.005  # of the exposure, or of the premium


def suggest_cancel_date(enquiry: Enquiry) -> None:
    """Take dates that fall within a few rows' cover as cancellations if the heading agrees, and otherwise ask."""
    mapping, policies = enquiry.mapping, enquiry.files.policies
    if mapping.cancel_date and not mapping.start:
        raise InputError("A cancellation date needs the start of cover. Say which column holds that (--start).")
    if mapping.cancel_date is not None or not mapping.start:
        return
    taken = [mapping.start, mapping.end, mapping.time, mapping.policy, mapping.exposure, mapping.premium]
    taken += [mapping.amount, *(mapping.factors or [])]
    headed, doubtful = [], {}
    for name in (name for name in policies.frame.columns if name not in taken and _holds_dates(policies, name)):
        is_headed, is_another_event = says(name, _CANCELLATION), says(name, _ANOTHER_EVENT)
        try:
            share_cut, fits, follows_claims = _evidence(enquiry, name)
        except InputError:
            # If it is taken, the fault is met when its dates are read.
            headed += [name] if is_headed and not is_another_event else []
            continue
        if is_headed and fits and not is_another_event:
            headed.append(name)
        elif share_cut > SMALL_SHARE and (is_headed or (fits and not follows_claims and not is_another_event)):
            doubtful[name] = share_cut
    if len(headed) == 1:
        enquiry.settle(cancel_date=headed[0])
    elif names := headed or list(doubtful):
        cuts = {name: f", which takes about {share:.1%} off the exposure" for name, share in doubtful.items()}
        choices = {name: f"Yes: end the cover at {name}{cuts.get(name, '')}" for name in names}
        wording = f"Some rows have a date before their cover ends, in {listed(names)}. Is it the day of cancellation?"
        raise AmbiguityError(Question("cancel_date", wording, choices | {"": "No: the cover ran on"}))


def _holds_dates(policies: TypedTable, name: str) -> bool:
    """Return whether a column's filled cells are dates. Numbers must be mostly blank, or be headed as cancellations."""
    filled = ~policies.blank(name).to_numpy()
    if not filled.any():
        return False
    if policies.excerpt(np.flatnonzero(filled)[:200]).looks_like_dates(name):
        return True
    if says(name, _CANCELLATION) and policies.numeric_share(name) < 0.9:  # it may have words for "not cancelled"
        distinct = np.flatnonzero(filled & ~policies.column(name).duplicated().to_numpy())
        return policies.excerpt(distinct[:200]).looks_like_dates(name)
    return (filled.mean() < MOST_CANCELLED or says(name, _CANCELLATION)) and could_be_dates(policies, name)


def _evidence(enquiry: Enquiry, name: str) -> tuple[float, bool, bool]:
    """Return the share of cover that a column would cut, whether it fits the terms, and whether it follows claims."""
    policies, schema = enquiry.files.policies, enquiry.schema
    start = policies.dates(str(schema.cover.start))
    dates, stop = cancellation_dates(policies, name, start, schema), start + pd.DateOffset(years=1)
    if schema.cover.end:
        ends = policies.dates(schema.cover.end)
        stop = ends.where((ends >= start) & (ends.dt.year < 2099), dates.where(dates > stop, stop) + 2 * DAY)
    in_term = dates.between(start, stop + DAY)
    if schema.policy:  # the date may be repeated on the policy's other rows
        in_term |= in_term.groupby([policies.column(schema.policy), dates], observed=True).transform("any").eq(True)
    cut = dates.between(start, stop - 2 * DAY)
    lost, years = ((stop - since) / DAY / DAYS_A_YEAR for since in (dates.where(cut), start))
    if schema.cover.exposure and policies.numbers(schema.cover.exposure).max() <= 1.1:
        lost = (lost - (years - policies.numbers(schema.cover.exposure))).clip(lower=0)  # which may allow for it
    share_in_term = in_term[dates.notna()].mean()
    if says(name, _CANCELLATION):
        fits = share_in_term >= 0.5
    else:
        fits = share_in_term >= IN_TERM and cut.mean() < MOST_CANCELLED
    claimed = added_up(policies, schema.counts) > 0 if schema.counts else pd.Series(False, start.index)
    follows_claims = claimed[cut].mean() > WITH_CLAIMS > claimed.mean()
    return float(lost.sum() / max(years.sum(), 1e-9)), bool(fits), bool(follows_claims)


def settle_refunds(enquiry: Enquiry) -> None:
    """Note the cancellations, and settle whether their premiums shrink with the share of the term that ran."""
    cancellations, schema, mapping = enquiry.covered.cancellations, enquiry.schema, enquiry.mapping
    if not cancellations or not (count := pooling.count("cancelled", cancellations.cancelled.notna())):
        return
    enquiry.notes.append(f"{schema.cover.cancel_date} ends the cover early on {counted(count, 'row')}.")
    if not schema.premium.whole:
        return
    if mapping.premium_is not in ("earned", "annual") and (
        mapping.cancelled_premium is None or mapping.only_suggested("cancelled_premium")
    ):
        try:
            premiums = added_up(enquiry.files.policies, schema.premium.whole).to_numpy(float)
        except InputError:
            return  # It is met when the premiums are checked.
        _tell_refunds(enquiry, premiums, cancellations.share_run.to_numpy(float))
    is_net = enquiry.schema.premium.is_net_of_refunds and mapping.premium_is != "annual"
    enquiry.notes.append(
        "On cancelled rows the premium is taken as net of any refund, so it is all earned by the cancellation."
        if is_net
        else "On cancelled rows the premium is taken as the whole term's, with a refund pro rata and no fee."
    )


def _tell_refunds(enquiry: Enquiry, premiums: np.ndarray, share_run: np.ndarray) -> None:
    earner = PremiumEarner(enquiry.covered, enquiry.schema)
    rows = earner.ledger.used & (premiums > 0) & ~earner.netted
    if (adjustments := enquiry.covered.overlaps.adjustments) is not None:
        rows[adjustments["later"]] = False
    if (continuations := enquiry.covered.continuations) is not None:
        rows[continuations[["earlier", "later"]].to_numpy().ravel()] = False
    # Premiums that are earned only to a valuation date would blur the comparison.
    ran = rows & np.isclose(earner.ledger.exposure, np.minimum(earner.exposure, earner.written * share_run), rtol=0.02)
    slope, error = regression_slope(np.log(share_run[ran]), np.log(premiums[ran] / earner.written[ran]))
    # Cancelled policies may be dearer or cheaper, and a refund may be less than pro rata.
    told = "full" if slope + 2 * error < 0.3 else "net" if slope - 2 * error > 0.4 else None
    at_stake, whole = pooling.total("refunds", (premiums[rows] @ (1 - share_run[rows]), premiums[rows].sum()))
    if told:
        enquiry.suggest("cancelled_premium", told)
    elif not enquiry.mapping.cancelled_premium and at_stake > SMALL_SHARE * whole:
        choices = {
            "full": "The whole term's premium: take off a refund pro rata",
            "net": "What was kept after any refund: count it all",
        }
        wording = f"What does {' + '.join(enquiry.schema.premium.whole)} hold on a row that was cancelled?"
        raise AmbiguityError(Question("cancelled_premium", wording, choices))
