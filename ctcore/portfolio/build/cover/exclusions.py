"""The policy rows, and parts of rows, whose cover cannot be counted."""

from dataclasses import replace

import pandas as pd

from ctcore.portfolio.build.cover.cover import Cover, cutoffs, from_dates, look_inclusive
from ctcore.portfolio.build.cover.repeats import exclude_duplicates, settle_overlaps
from ctcore.portfolio.build.cover.reversals import Reversals
from ctcore.portfolio.build.reconciliation import Ledger
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.reasons import IMMATURE, NO_EXPOSURE, UNEARNED


def exclude_bad_cover(ledger: Ledger, cover: Cover, mapping: Mapping, notes: list[str]) -> Cover:
    """Returns the cover as reversals and adjustments leave it."""
    if mapping.vehicles:
        ledger.exclude("Count of vehicles missing or not a number", ledger.policies.numbers(mapping.vehicles).isna())
    ledger.exclude("Exposure missing or not a number" if mapping.exposure else "Bad date", cover.years.isna())
    reversals = Reversals(ledger, mapping)
    ledger.exclude(NO_EXPOSURE, (ledger.exposure <= 0) & ~reversals.negative)
    reversals.cancel_opposites()
    exclude_duplicates(ledger, mapping)
    cover = reversals.net_the_rest(cover)
    ledger.exclude(NO_EXPOSURE, ledger.exposure <= 0)
    cover = replace(cover, years=pd.Series(ledger.exposure, cover.years.index, copy=True))
    if cover.start is None or cover.stop is None or cover.endless is None:
        return cover

    if mapping.valuation_date or mapping.loss_date:
        ledger.exclude("Bad date", cover.start.isna() | (cover.stop.isna() & ~cover.endless))
    if mapping.end_date is None and from_dates(mapping) and look_inclusive(cover.start, cover.stop):
        notes.append(
            "Most rows end the day before an anniversary. If that day is on cover, say that end dates are inclusive."
        )
    cover = settle_overlaps(ledger, cover, mapping, notes)
    if mapping.valuation_date and not mapping.loss_date:
        notes.append("The claims have no loss dates, so all are taken to have happened by the valuation date.")
    for reason, cutoff in zip((UNEARNED, IMMATURE), cutoffs(mapping), strict=True):
        if cutoff is None:
            continue
        if reason == IMMATURE and not mapping.loss_date:
            # With no loss dates, a row's claims cannot be parted between its mature and immature days.
            assert cover.stop is not None
            ledger.exclude(reason, cover.stop > cutoff)
        else:
            ledger.shorten(reason, cover.until(cutoff).years)
    return cover
