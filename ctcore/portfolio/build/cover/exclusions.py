"""Excludes the policy rows, and parts of rows, whose cover cannot be counted."""

from dataclasses import dataclass, replace

import pandas as pd

from ctcore.portfolio.build.cover.exposure import Cover, cutoffs, whole_periods, years_on_cover
from ctcore.portfolio.build.cover.repeats import Overlaps, Repetition, exclude_duplicates, resolve_overlaps
from ctcore.portfolio.build.cover.reversals import Reversals
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.reasons import IMMATURE, NO_EXPOSURE, UNEARNED
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.typed_table import TypedTable


@dataclass(frozen=True)
class CoveredRows:
    """The policy file's rows, with the ledger of those whose cover counts."""

    ledger: Ledger
    written: Cover
    adjusted: Cover  # as reversals and mid-term adjustments leave it
    duplicates: Repetition
    overlaps: Overlaps


def exclude_unearned_periods(ledger: Ledger, time: "pd.Series", schema: Schema, extract: ExtractFacts) -> None:
    """Cut, at the valuation date, the exposure of rows that have only a year or one date, unless it is time."""
    cutoff, rule = cutoffs(schema, extract)[0], schema.cover
    if cutoff is None or not rule.is_volume or rule.is_earned_by_dates:
        return
    if periods := whole_periods(time[ledger.used], schema):
        start, stop = (side.reindex(time.index) for side in periods)
        ledger.shorten(UNEARNED, Cover(pd.Series(ledger.exposure, time.index), start, stop).until(cutoff).years)


def exclude_bad_cover(
    policies: TypedTable, written: Cover, schema: Schema, extract: ExtractFacts, notes: list[str]
) -> CoveredRows:
    """Open the ledger, and take from it cover that is unreadable, reversed, repeated or not yet earned."""
    counts: dict[int, pd.Series | float]
    counts = (
        {0: 0.0} if schema.claims_file or not schema.counts else dict(enumerate(map(policies.numbers, schema.counts)))
    )
    ledger = Ledger(policies, written.years, pd.DataFrame(counts, policies.frame.index))
    if schema.cover.vehicles:
        ledger.exclude("Count of vehicles missing or not a number", policies.numbers(schema.cover.vehicles).isna())
    if schema.cover.is_stock:
        ledger.exclude("Bad date", years_on_cover(written, schema).isna())
    ledger.exclude("Exposure missing or not a number" if schema.cover.exposure else "Bad date", written.years.isna())
    reversals = Reversals(ledger, schema)
    ledger.exclude(NO_EXPOSURE, (ledger.exposure <= 0) & ~reversals.negative)
    reversals.cancel_opposites()
    duplicates = exclude_duplicates(ledger, schema)
    cover = reversals.net_the_rest(written)
    ledger.exclude(NO_EXPOSURE, ledger.exposure <= 0)
    cover = replace(cover, years=pd.Series(ledger.exposure, cover.years.index, copy=True))
    if cover.start is None or cover.stop is None or cover.endless is None:
        return CoveredRows(ledger, written, cover, duplicates, Overlaps())

    if extract.valuation_date or schema.loss_date:
        ledger.exclude("Bad date", cover.start.isna() | (cover.stop.isna() & ~cover.endless))
    cover, overlaps = resolve_overlaps(ledger, cover, schema, notes)
    if extract.valuation_date and not schema.loss_date:
        notes.append("The claims have no loss dates, so all are taken to have happened by the valuation date.")
    for reason, cutoff in zip((UNEARNED, IMMATURE), cutoffs(schema, extract), strict=True):
        if cutoff is None:
            continue
        if reason == IMMATURE and not schema.loss_date:
            # With no loss dates, a row's claims cannot be parted between its mature and immature days.
            assert cover.stop is not None
            ledger.exclude(reason, cover.stop > cutoff)
        else:
            ledger.shorten(reason, cover.until(cutoff).years)
    return CoveredRows(ledger, written, cover, duplicates, overlaps)
