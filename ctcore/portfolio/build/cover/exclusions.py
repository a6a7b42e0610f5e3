"""Excludes the policy rows, and parts of rows, whose cover cannot be counted."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.cover.cancellations import Cancellations, cancel
from ctcore.portfolio.build.cover.exposure import Cover, cutoffs, whole_periods, years_on_cover
from ctcore.portfolio.build.cover.repeats import Overlaps, Repetition, exclude_duplicates, resolve_overlaps
from ctcore.portfolio.build.cover.reversals import Reversals
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.reasons import IMMATURE, NO_EXPOSURE, NOT_THAT_YEAR, UNEARNED
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable


@dataclass(frozen=True)
class CoveredRows:
    """The policy file's rows, with the ledger of those whose cover counts."""

    ledger: Ledger
    written: Cover
    adjusted: Cover  # as reversals, cancellations and mid-term adjustments leave it
    duplicates: Repetition
    overlaps: Overlaps
    cancellations: Cancellations | None = None
    valued: pd.Timestamp | None = None  # the first day that is not yet earned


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
    if policies.table.years:
        ledger.exclude(NOT_THAT_YEAR, _off_cover_all_year(policies, written, schema))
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
    cancellations = Cancellations.of(policies, cover, schema) if schema.cover.cancel_date else None
    if cancellations:
        cover = cancel(ledger, cover, cancellations, schema)
    if cover.start is None or cover.stop is None or cover.endless is None:
        return CoveredRows(ledger, written, cover, duplicates, Overlaps(), cancellations)

    if extract.valuation_date or schema.loss_date:
        ledger.exclude("Bad date", cover.start.isna() | (cover.stop.isna() & ~cover.endless))
    cover, overlaps = resolve_overlaps(ledger, written, cover, schema, notes)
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
    return CoveredRows(ledger, written, cover, duplicates, overlaps, cancellations, cutoffs(schema, extract)[0])


def _off_cover_all_year(policies: TypedTable, written: Cover, schema: Schema) -> "pd.Series":
    """Mark, in a file with a column for each year, the years that have no exposure, and no claims or premium either."""
    amounts = [name for peril in schema.perils for name in amount_columns(policies, peril.amount)]
    outcomes = [] if schema.claims_file else [*schema.counts, *amounts]
    if source := schema.cover.exposure or (schema.cover.from_dates and schema.cover.start):
        idle = (written.years == 0) | (policies.blank(source) & (source in policies.table.yearly))
    else:
        # A column that never writes 0 leaves its nils blank, and so does not say who was on cover.
        telling = [name for name in outcomes if pooling.anywhere(f"nil {name}", policies.numbers(name) == 0)]
        idle = pd.DataFrame({name: policies.blank(name) for name in telling}, written.years.index).all(axis=1)
        idle &= bool(telling)
    for name in {*outcomes, *schema.premium.columns}.intersection(policies.table.yearly):
        with suppress(InputError):  # a premium that cannot be read has its own message
            idle &= policies.numbers(name).fillna(0) == 0
    return idle
