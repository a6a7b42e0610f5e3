"""Finds totals that no real book is likely to have, which stop an import until the user confirms them."""

import math

from scipy import special

from ctcore.arrays import Floats
from ctcore.portfolio.build.cover.exposure import DAY
from ctcore.portfolio.build.money.incumbents import incumbent_rates
from ctcore.portfolio.columns import AMOUNT, CLAIMS, EXPOSURE, HOLDOUT
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.reasons import DUPLICATE, OVERLAP
from ctcore.portfolio.sources.dates import has_clock
from ctcore.portfolio.suggest.claims_file.matching import join_advice
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.summary import ReconciliationLine
from ctcore.wording import counted, listed

FEW_ROWS, FEW_CLAIMS, FEW_YEARS = 10, 20, 30  # below these, chance can explain almost anything
MOST_CLAIMS_A_YEAR, MOST_CLAIMS_A_MEMBER = 1.0, 50.0
CHANCE = 1e-3
FURTHEST_PREDICTION = 20  # times the claims, or that fraction of them
LOSS_RATIOS = 0.05, 5.0


def check_losses(enquiry: Enquiry) -> None:
    """Doubt an import that loses most of its rows, or most of its claims."""
    steps, schema = enquiry.covered.ledger.reconciliation(), enquiry.schema
    raw, used = steps.raw, steps.used
    if raw.rows < FEW_ROWS:
        return
    # Many duplicates or overlaps have had their own question.
    unusable = [step for step in steps.faults if step.rows and step.reason not in (DUPLICATE, OVERLAP)]
    if (rows := sum(step.rows for step in unusable)) > max(used.rows, raw.rows / 2):
        source = f"column {schema.cover.exposure!r}" if schema.cover.exposure else "the cover dates"
        source = "the outcome and the prices" if schema.offers else source
        cause = f"{rows:,} of {counted(raw.rows, 'row')} cannot be used: {_reasons(unusable, 'rows')}."
        enquiry.surprised("rows-lost", f"{cause} Check {source}.")
        return
    if schema.offers or used.rows < FEW_ROWS or "claims-lost" in enquiry.surprises.values():
        return
    lost = [step for step in steps.faults if step.claims > 0 and step.reason not in (DUPLICATE, OVERLAP)]
    if (claims := sum(step.claims for step in lost)) > used.claims:
        cause = f"{claims:,.0f} of {counted(claims + used.claims, 'claim')} cannot be used: {_reasons(lost, 'claims')}."
        remedy = "Check the exposure on the rows that have claims."
        if (joined := enquiry.counted.joined) and pooling.anywhere("unmatched", joined.unmatched):
            remedy = join_advice(enquiry, joined.unmatched)
        enquiry.surprised("claims-lost", f"{cause} {remedy}")


def check_frequency(enquiry: Enquiry) -> None:
    """Doubt a book with no claims, or with clearly more than one a policy-year."""
    steps, schema = enquiry.covered.ledger.reconciliation(), enquiry.schema
    raw, used, counts = steps.raw, steps.used, " + ".join(schema.counts)
    if used.rows < FEW_ROWS:
        return
    if not schema.has_counts:
        if not used.claims:
            cause = f"No row has a cost in {listed(schema.amounts)}. Check that it holds the claims' amounts."
            enquiry.surprised("no-claims", cause)
        return
    if not used.claims and (not raw.claims or used.exposure >= FEW_YEARS):
        cause = f"Column {counts!r} holds no claims. Check that it is the column of claim counts."
        if raw.claims or schema.claims_file:
            left_out = _reasons([step for step in steps.excluded if step.claims], "claims")
            cause = f"No claim is left to count: {left_out}. Check what is excluded."
        enquiry.surprised("no-claims", cause)
    unit = schema.cover.rate_unit
    if not unit.is_time:
        return
    most = (MOST_CLAIMS_A_YEAR if unit.measure == "policy-years" else MOST_CLAIMS_A_MEMBER) * used.exposure
    if used.claims >= FEW_CLAIMS:
        absurd = used.claims - 3 * math.sqrt(used.claims) > most
    else:
        absurd = (
            used.claims > 1
            and special.pdtrc(used.claims - 1, most) < CHANCE
            and not pooling.from_sample("hours", lambda: _by_the_hour(enquiry))
        )
    if absurd:
        counting = "a claim has one row or a claim number" if schema.claims_file else f"{counts!r} counts claims"
        enquiry.surprised(
            "frequency",
            f"There are {100 * used.claims / used.exposure:,.0f} claims per 100 {unit.noun}. Check the unit of "
            f"exposure, that a row is one vehicle, and that {counting}.",
        )


def _by_the_hour(enquiry: Enquiry) -> bool:
    """Return whether cover is timed in hours. It is then meant to be short, and is bought for the hours of driving."""
    cover = enquiry.covered.adjusted
    if not enquiry.schema.cover.from_dates or cover.start is None or cover.stop is None:
        return False
    return has_clock(cover.start) and bool((cover.stop - cover.start).median() <= DAY)


def check_predictions(enquiry: Enquiry) -> None:
    """Doubt an incumbent whose predictions come to far more claims than there are, or far fewer."""
    frame, schema = enquiry.laid_out.frame, enquiry.schema
    if not schema.incumbent or not schema.has_counts or pooling.total("rows", len(frame)) < FEW_ROWS:
        return
    expected = float(incumbent_rates(enquiry.counted, schema) @ frame[EXPOSURE])
    expected, claims = pooling.total("predicted", (expected, frame[CLAIMS].sum()))
    too_high = expected > FURTHEST_PREDICTION * (claims + 3)
    if too_high or claims > max(FEW_CLAIMS, FURTHEST_PREDICTION * expected):
        enquiry.surprised(
            "predictions",
            f"Column {schema.incumbent!r} predicts {counted(expected, 'claim')} where there are {claims:,.0f}. "
            f"Check that it is a frequency, and not {'a premium or a percentage' if too_high else 'a daily rate'}.",
        )


def check_holdout(enquiry: Enquiry) -> None:
    """Doubt a holdout that is empty. A random draw from a handful of rows may well be."""
    rows, least = enquiry.laid_out, 5 * FEW_ROWS if enquiry.schema.holdout.by == "random" else FEW_ROWS
    used, held_out = pooling.total("rows", (len(rows.frame), rows.frame[HOLDOUT].sum()))
    if used >= least and not held_out:
        cause = f"The holdout ({rows.holdout}) is empty, so no model could be tested. Choose another holdout."
        enquiry.surprised("no-holdout", cause)


def check_loss_ratio(enquiry: Enquiry, rates: Floats, name: str, role: str) -> None:
    """Doubt the premium `rates`, from the columns called `name`, if the loss ratio is far from any real one."""
    if not (totals := _amount_and_total_of(enquiry, rates)):
        return
    ratio = totals[0] / max(totals[1], 1e-9)
    if not LOSS_RATIOS[0] < ratio < LOSS_RATIOS[1]:
        cause = f"The loss ratio is {ratio:,.0%}. Check that {name} is the whole premium, in the amounts' units."
        enquiry.surprised("loss-ratio", cause, role)


def check_cost(enquiry: Enquiry, rates: Floats) -> None:
    """Doubt an incumbent's burning cost that is far from the amounts."""
    if not (totals := _amount_and_total_of(enquiry, rates)):
        return
    amount, expected = totals
    if not 1 / FURTHEST_PREDICTION < amount / expected < FURTHEST_PREDICTION:
        enquiry.surprised(
            "predictions",
            f"Column {enquiry.schema.incumbent_cost!r} predicts a cost of {expected:,.0f} where the amounts come to "
            f"{amount:,.0f}. Check that it is a burning cost.",
            "incumbent_cost",
        )


def _amount_and_total_of(enquiry: Enquiry, rates: Floats) -> tuple[float, float] | None:
    """Return the claims' amount and what some rates of money come to, if there are claims enough to compare them."""
    if AMOUNT not in (frame := enquiry.laid_out.frame):
        return None
    claims, amount, total = pooling.total("money", (frame[CLAIMS].sum(), frame[AMOUNT].sum(), rates @ frame[EXPOSURE]))
    return (amount, total) if claims >= FEW_CLAIMS else None


def _reasons(steps: list[ReconciliationLine], measure: str) -> str:
    return "; ".join(f"{step.reason.lower()} ({getattr(step, measure):,.0f})" for step in steps)
