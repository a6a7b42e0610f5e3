"""Excludes the policy rows, and parts of rows, whose cover cannot be counted."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.cover.cancellations import Cancellations, cancel
from ctcore.portfolio.build.cover.continuations import additional_continuations
from ctcore.portfolio.build.cover.exposure import Cover, cutoffs, years_on_cover
from ctcore.portfolio.build.cover.repeats import Overlaps, Repetition, exclude_duplicates, resolve_overlaps
from ctcore.portfolio.build.cover.reversals import Reversals
from ctcore.portfolio.build.cover.row_bounds import are_years, places_periods, whole_periods
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.reasons import CANCELLED, IMMATURE, NO_EXPOSURE, NOT_THAT_YEAR, UNEARNED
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
    continuations: pd.DataFrame | None = None  # as `find_continuations` gives them, if they hold additional premiums

    @property
    def additional_premiums(self) -> list[pd.DataFrame]:
        """The tables of `earlier` and `later` rows in which the later holds only an additional premium."""
        return [links for links in (self.continuations, self.overlaps.adjustments) if links is not None]


def exclude_unearned_periods(
    ledger: Ledger, time: "pd.Series", schema: Schema, extract: ExtractFacts, notes: list[str]
) -> bool:
    """Cut at the valuation date the rows that have only a year or one date, and return whether that could be done."""
    if not (extract.valuation_date and schema.is_earned_by_periods):
        return False
    policies, rows, time = ledger.policies, time.index, time[ledger.used]
    if schema.cover.start and are_years(time):
        starts = policies.dates(schema.cover.start).dt.normalize()[time.index]
        if pooling.share("starts in their year", starts.dt.year == time) > 0.9:
            time = starts
    policy = policies.column(schema.policy)[time.index] if schema.policy else None
    if not (places_periods(time, schema) and (periods := whole_periods(time, policy, schema))):
        return False
    # Pro rata of the whole period's exposure, or a cancellation would be allowed for twice.
    years = pd.Series(ledger.exposure + ledger.years_cut(CANCELLED), rows)
    _cut_at_valuation(ledger, Cover(years, *(bound.reindex(rows) for bound in periods)), schema, extract, notes)
    return True


def exclude_bad_cover(
    policies: TypedTable, written: Cover, schema: Schema, extract: ExtractFacts, notes: list[str]
) -> CoveredRows:
    """Open the ledger, and take from it cover that is unreadable, reversed, repeated or not yet earned."""
    counts: dict[int, pd.Series | float] = {0: 0.0}
    if schema.counts and not schema.claims_file:
        counts = dict(enumerate(map(policies.numbers, schema.counts)))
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
    continuations = additional_continuations(ledger, written, schema, extract)
    _cut_at_valuation(ledger, cover, schema, extract, notes)
    valued = cutoffs(schema, extract)[0]
    return CoveredRows(ledger, written, cover, duplicates, overlaps, cancellations, valued, continuations)


def _cut_at_valuation(ledger: Ledger, cover: Cover, schema: Schema, extract: ExtractFacts, notes: list[str]) -> None:
    """Take from the ledger the cover that is not yet earned, and that of the immature months."""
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
