"""Checks how well the claims find their rows, from keys and dates alone, so that no other answer is waited for."""

import numpy as np
import pandas as pd
from scipy import special

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.claims.claim_rows import ClaimRows
from ctcore.portfolio.build.claims.counting import read_time
from ctcore.portfolio.build.claims.examples import join_examples
from ctcore.portfolio.build.claims.row_periods import RowPeriods, joins_on_time, row_periods
from ctcore.portfolio.build.cover.exposure import DAY
from ctcore.portfolio.build.cover.row_bounds import places_periods
from ctcore.portfolio.build.ledger import Mask
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.wording import counted, day, listed

FEW_ROWS, FEW_CLAIMS, SMALL_SHARE, CHANCE = 10, 3, 0.01, 1e-3
SURELY_SOME = 7.0  # expected days with a loss
_BY_INCEPTION = r"underw|\buw\b|incept|writ|souscri"


def settle_kind_of_year(enquiry: Enquiry) -> None:
    """Ask whether a row's year is the one that it covers or the one in which it began, if the losses leave a doubt."""
    rows, schema = enquiry.claim_rows, enquiry.schema
    if not rows or enquiry.mapping.year_is or not (periods := _periods(enquiry, rows)) or not periods.are_years:
        return
    pairs, lost = rows.pairs(), rows.table.dates(str(schema.loss_date))
    matched = tuple(periods.holding(pairs, lost, by_inception=way)["claim"].nunique() for way in (False, True))
    in_year, by_inception = pooling.total("matched", matched)
    late = by_inception - in_year > SMALL_SHARE * by_inception
    # Cover that starts all through the first year has a quarter of that year's losses by the end of June, not half.
    first = lost[lost.dt.year == pooling.least("first period", periods.start.min()).year]
    early, total = pooling.total("first year", (int((first.dt.month <= 6).sum()), len(first)))
    builds_up = early < 0.375 * total and special.bdtr(early, total, 0.5) < CHANCE
    level = early > 0.375 * total and special.bdtrc(early - 1, total, 0.25) < CHANCE
    if not (builds_up or (late and (not level or says(str(schema.time), _BY_INCEPTION)))):
        return
    if not pooling.anywhere("renewals", pd.Series(rows.policy_keys).duplicated()):
        enquiry.settle(year_is="underwriting")
        return
    sign = "The losses build up through the first year"
    if late:
        sign = f"The loss in {counted(by_inception - in_year, 'claim')} falls in the year after its policy's row"
    choices = {
        "calendar": "The calendar year that the row covers",
        "underwriting": "The year in which the row's cover began, so that it runs into the next",
    }
    raise AmbiguityError(Question("year_is", f"{sign}. What is {schema.time}?", choices))


def check_join(enquiry: Enquiry) -> None:
    """Doubt a join that loses most claims, leaves many a choice of rows, or has no losses for the last months."""
    rows, schema, policies = enquiry.claim_rows, enquiry.schema, enquiry.files.policies
    if not (rows and schema.claims_file) or pooling.total("rows", len(policies.frame)) < FEW_ROWS:
        return
    file, pairs = schema.claims_file, rows.pairs()
    claims = rows.counts(file) * (rows.for_counted_perils(file) & ~rows.claim.duplicated().to_numpy())
    known = _among(pairs, rows)
    if periods := _periods(enquiry, rows):
        lost = rows.table.dates(str(file.loss_date))
        pairs = periods.holding(pairs, lost, by_inception=file.year_is == "underwriting")
        pairs = pairs[pairs["doubt"] == pairs.groupby("claim")["doubt"].transform("min")]
        _check_last_period(enquiry, periods, lost)
    matched = _among(pairs, rows)
    # Claims after a valuation date, or on cover that the extract leaves out for it, are meant to go.
    used, unknown, untimely = pooling.total(
        "claims", tuple(claims[kind].sum() for kind in (matched, ~known, known & ~matched))
    )
    unused, any_matched = unknown + untimely, pooling.anywhere("matched", matched)
    if unused > used and not (enquiry.mapping.valuation_date and any_matched):
        reasons = {"no such policy": unknown, "no row for the time of loss": untimely}
        why = "; ".join(f"{reason} ({count:,.0f})" for reason, count in reasons.items() if count)
        cause = f"{unused:,.0f} of {counted(used + unused, 'claim')} cannot be used: {why}."
        enquiry.surprised("claims-lost", f"{cause} {join_advice(enquiry, ~matched)}")
    # With exposures, some rows may yet be reversed. Then this waits for the claims to be counted.
    if (periods or joins_on_time(schema)) and not (schema.cover.exposure or schema.cover.end):
        pairs = pairs[~policies.frame.duplicated().to_numpy()[pairs["row"]]]
        shared = claims[pairs.loc[pairs["claim"].duplicated(), "claim"].unique()].sum()
        _doubt_shared(enquiry, pooling.total("shared", shared), used + unused)


def check_shared_claims(enquiry: Enquiry) -> None:
    if (joined := enquiry.counted.joined) and "shared-claims" not in enquiry.surprises.values():
        _doubt_shared(enquiry, joined.drawn, pooling.total("claims", enquiry.counted.claims.sum()))


def join_advice(enquiry: Enquiry, unmatched: Mask) -> str:
    """Return what to check when the `unmatched` rows of the claims file are many, with examples from both files."""
    assert enquiry.claim_rows
    advice = f"Check that the files cover the same book and period, and agree on {listed(enquiry.mapping.join or [])}."
    return (
        f"{advice} {join_examples(enquiry.files.policies, enquiry.claim_rows, enquiry.schema, unmatched, masked=False)}"
    )


def _periods(enquiry: Enquiry, rows: ClaimRows) -> RowPeriods | None:
    return row_periods(enquiry.files.policies, enquiry.schema, rows.policy_keys)


def _among(pairs: pd.DataFrame, rows: ClaimRows) -> Mask:
    return np.isin(np.arange(len(rows.claim)), pairs["claim"])


def _doubt_shared(enquiry: Enquiry, shared: float, claims: float) -> None:
    if shared > max(FEW_CLAIMS, SMALL_SHARE * claims):
        enquiry.surprised(
            "shared-claims",
            f"There is more than one policy row in the same period for {shared:,.0f} of {counted(claims, 'claim')}. "
            "Each would go to one of its rows at random, which weakens any factor that differs between them. Join on "
            "more columns (--join), if both files have one that tells the rows apart.",
        )


def _check_last_period(enquiry: Enquiry, periods: RowPeriods, lost: "pd.Series") -> None:
    """Doubt rows that hold a whole period's exposure, though the losses stop part of the way through it."""
    schema, can_be_cut = enquiry.schema, False
    if schema.is_earned_by_periods and schema.time:
        can_be_cut = places_periods(read_time(enquiry.files.policies, schema.time).dropna(), schema)
    if can_be_cut and enquiry.mapping.valuation_date:
        return
    by_inception = periods.are_years and enquiry.mapping.year_is == "underwriting"
    first, stop = pooling.least("start", periods.start.min()), pooling.greatest("stop", periods.stop.max())
    lost = lost[lost.between(first, stop + pd.DateOffset(years=int(by_inception)))]
    if not (days := pooling.total("days of loss", set(lost.dt.normalize().unique()))):
        return
    last, exposure = max(days), schema.cover.exposure
    elapsed = ((last + DAY - periods.start) / (periods.stop - periods.start)).clip(0, 2)
    to_run = (1 - elapsed).clip(lower=0)
    if by_inception:
        # Annual policies that start evenly through a year, or through as much of it as has passed.
        to_run = (1 - elapsed / 2).where(elapsed < 1, (2 - elapsed) ** 2 / 2)
    to_run = to_run.fillna(0)
    sizes = enquiry.files.policies.numbers(exposure).fillna(0) if exposure else pd.Series(1.0, to_run.index)
    running = to_run > 0
    if exposure:
        # A column that is smaller in the last period has been earned already.
        whole, largest = pooling.mean("run", sizes[~running]), pooling.greatest("largest", sizes.max())
        latest, left = pooling.mean("running", sizes[running]), pooling.mean("to run", to_run[running])
        if not latest > (largest if np.isnan(whole) else whole) * (1 - left / 2):
            return
    unearned, exposed = pooling.total("unearned", (to_run @ sizes, sizes.sum()))
    share = float(unearned / exposed)
    if share > 5 * SMALL_SHARE and share / max(1 - share, 1e-9) * len(days) > SURELY_SOME:
        remedy = "Give each row only the exposure that it has earned"
        if can_be_cut:
            remedy = "Give the valuation date (--valuation-date)"
        enquiry.surprised(
            "earned",
            f"{share:.0%} of the exposure falls after {day(last)}, when the losses stop. {remedy}, or take the last "
            "period out of both files.",
        )
