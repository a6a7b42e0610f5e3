"""Stops an import whose totals no real book is likely to have, until the user confirms them."""

import math

import pandas as pd
from scipy import special

from ctcore.errors import AmbiguityError
from ctcore.portfolio.build.cover.cover import DAY, Cover, from_dates
from ctcore.portfolio.columns import AMOUNT, CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, INCUMBENT_COST, PREMIUM
from ctcore.portfolio.mapping import Mapping, Surprise
from ctcore.portfolio.reasons import DUPLICATE, OVERLAP
from ctcore.portfolio.sources.dates import has_clock
from ctcore.portfolio.summary import Reconciliation, Step
from ctcore.wording import counted, listed

FEW_ROWS, FEW_CLAIMS, FEW_YEARS = 10, 20, 30  # below these, chance can explain almost anything
MOST_CLAIMS_A_YEAR = 1.0
CHANCE = 1e-3
FURTHEST_PREDICTION = 20  # times the claims, or that fraction of them
LOSS_RATIOS = 0.05, 5.0


def stop_unless_confirmed(mapping: Mapping, surprise: Surprise, cause: str) -> None:
    confirmed = mapping.confirm or []
    if surprise not in confirmed:
        answer = ",".join([*confirmed, surprise])
        raise AmbiguityError(f"{cause} Or is it really so?", "confirm", {answer: "It is really so: import it"})


def check_losses(steps: Reconciliation, mapping: Mapping) -> None:
    raw, used = steps.raw, steps.used
    if raw.rows < FEW_ROWS:
        return
    # Many duplicates or overlaps have had their own question.
    unusable = [step for step in steps.faults if step.rows and step.reason not in (DUPLICATE, OVERLAP)]
    if (rows := sum(step.rows for step in unusable)) > max(used.rows, raw.rows / 2):
        source = f"column {mapping.exposure!r}" if mapping.exposure else "the cover dates"
        cause = f"{rows:,} of {counted(raw.rows, 'row')} cannot be used: {_reasons(unusable, 'rows')}."
        stop_unless_confirmed(mapping, "rows-lost", f"{cause} Check {source}.")
        return
    if used.rows < FEW_ROWS:
        return
    lost = [step for step in steps.faults if step.claims > 0 and step.reason not in (DUPLICATE, OVERLAP)]
    if (claims := sum(step.claims for step in lost)) > used.claims:
        cause = f"{claims:,.0f} of {counted(claims + used.claims, 'claim')} cannot be used: {_reasons(lost, 'claims')}."
        remedy = "Check the exposure on the rows that have claims."
        if mapping.join:
            remedy = f"Check that the files cover the same book and period, and agree on {listed(mapping.join)}."
        stop_unless_confirmed(mapping, "claims-lost", f"{cause} {remedy}")


def check_frequency(steps: Reconciliation, cover: Cover, mapping: Mapping) -> None:
    raw, used = steps.raw, steps.used
    if used.rows < FEW_ROWS:
        return
    if not used.claims and (not raw.claims or used.exposure >= FEW_YEARS):
        cause = f"Column {mapping.claims!r} holds no claims. Check that it is the column of claim counts."
        if raw.claims or mapping.join:
            left_out = _reasons([step for step in steps.excluded if step.claims], "claims")
            cause = f"No claim is left to count: {left_out}. Check what is excluded."
        stop_unless_confirmed(mapping, "no-claims", cause)
    most = MOST_CLAIMS_A_YEAR * used.exposure
    if used.claims >= FEW_CLAIMS:
        absurd = used.claims - 3 * math.sqrt(used.claims) > most
    else:
        absurd = used.claims > 1 and special.pdtrc(used.claims - 1, most) < CHANCE and not _by_the_hour(cover, mapping)
    if absurd:
        counting = "a claim has one row or a claim number" if mapping.join else f"{mapping.claims!r} counts claims"
        stop_unless_confirmed(
            mapping,
            "frequency",
            f"There are {100 * used.claims / used.exposure:,.0f} claims per 100 policy-years. Check the unit of "
            f"exposure, that a row is one vehicle, and that {counting}.",
        )


def _by_the_hour(cover: Cover, mapping: Mapping) -> bool:
    """Cover that is timed in hours is meant to be short, and is bought for the hours when the car is driven."""
    if not from_dates(mapping) or cover.start is None or cover.stop is None:
        return False
    return has_clock(cover.start) and bool((cover.stop - cover.start).median() <= DAY)


def check_rows(frame: pd.DataFrame, claims: float, holdout: str, mapping: Mapping) -> None:
    """`holdout` describes the rows that should be held out."""
    if len(frame) < FEW_ROWS:
        return
    if mapping.incumbent:
        expected = float(frame[INCUMBENT] @ frame[EXPOSURE])
        too_high = expected > FURTHEST_PREDICTION * (claims + 3)
        if too_high or claims > max(FEW_CLAIMS, FURTHEST_PREDICTION * expected):
            stop_unless_confirmed(
                mapping,
                "predictions",
                f"Column {mapping.incumbent!r} predicts {counted(expected, 'claim')} where there are {claims:,.0f}. "
                f"Check that it is a frequency, and not {'a premium or a percentage' if too_high else 'a daily rate'}.",
            )
    # A random draw from a handful of rows may take none.
    if not frame[HOLDOUT].any() and (mapping.holdout != "random" or len(frame) >= 5 * FEW_ROWS):
        stop_unless_confirmed(
            mapping,
            "no-holdout",
            f"The holdout ({holdout}) is empty, so no model could be tested. Choose another holdout.",
        )


def check_loss_ratio(frame: pd.DataFrame, name: str, mapping: Mapping) -> None:
    ratio = frame[AMOUNT].sum() / max(frame[PREMIUM] @ frame[EXPOSURE], 1e-9)
    if frame[CLAIMS].sum() >= FEW_CLAIMS and not LOSS_RATIOS[0] < ratio < LOSS_RATIOS[1]:
        cause = f"The loss ratio is {ratio:,.0%}. Check that {name} is the whole premium, in the amounts' units."
        stop_unless_confirmed(mapping, "loss-ratio", cause)


def check_cost(frame: pd.DataFrame, mapping: Mapping) -> None:
    expected, amount = float(frame[INCUMBENT_COST] @ frame[EXPOSURE]), frame[AMOUNT].sum()
    if frame[CLAIMS].sum() >= FEW_CLAIMS and not 1 / FURTHEST_PREDICTION < amount / expected < FURTHEST_PREDICTION:
        stop_unless_confirmed(
            mapping,
            "predictions",
            f"Column {mapping.incumbent_cost!r} predicts a cost of {expected:,.0f} where the amounts come to "
            f"{amount:,.0f}. Check that it is a burning cost.",
        )


def _reasons(steps: list[Step], measure: str) -> str:
    return "; ".join(f"{step.reason.lower()} ({getattr(step, measure):,.0f})" for step in steps)
