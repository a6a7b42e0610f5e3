"""Asks for a valuation date when cover runs past the time for which claims are known."""

from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.cover.exposure import DAY, Cover
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.suggest.cover.exposure_fit import log_likelihood_ratio
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.wording import counted, day

SMALL_SHARE = 0.01  # of the exposure
SURELY_SOME = 5.0  # so many expected days with a loss leave under a 1% chance of none
BEYOND_CHANCE = 8.0  # a lead in log-likelihood
RULED_OUT = -4.0  # the true cut falls so far behind in under 2% of books
LARGE_SHARE, ALL_YEAR = 0.05, 6  # of the exposure; months in which cover starts
_SAMPLE = 200_000
_WHEN = "Up to what day are claims known? Give the extract's valuation date."


def ask_about_open_cover(enquiry: Enquiry) -> None:
    """Ask for the valuation date if some cover has no end."""
    cover, claims, mapping = enquiry.written_cover, enquiry.files.claims, enquiry.mapping
    needs_an_end = enquiry.schema.cover.from_dates or enquiry.schema.cover.is_stock
    if mapping.valuation_date or not needs_an_end or cover.endless is None or cover.start is None:
        return
    endless, rows = pooling.total("endless", (cover.endless.sum(), len(cover.endless)))
    if endless / rows > SMALL_SHARE / 10:
        seen = [cover.start, *([claims.dates(mapping.loss_date)] if claims and mapping.loss_date else [])]
        latest = min(pooling.greatest("latest", pd.concat(seen).max()).normalize(), pd.Timestamp(date.today()))
        raise AmbiguityError(
            Question(
                "valuation_date",
                f"The cover has no end in {counted(endless, 'row')}, so it is still running. {_WHEN}",
                _choices(latest),
            )
        )


def ask_about_unearned_cover(enquiry: Enquiry) -> None:
    """Ask for the valuation date if cover runs on after the claims stop, or after today."""
    ledger, cover, mapping = enquiry.covered.ledger, enquiry.covered.adjusted, enquiry.mapping
    losses = enquiry.counted.joined.losses if enquiry.counted.joined else None
    if mapping.valuation_date or cover.start is None or cover.stop is None:
        return
    rows = np.flatnonzero(ledger.used & cover.start.notna() & cover.stop.notna())
    latest = pooling.greatest("start", cover.start.iloc[rows].max())
    stop = pooling.greatest("stop", cover.stop.iloc[rows].max())
    by_day = None if losses is None else pooling.total("losses", losses.value_counts(sort=False))
    if pd.notna(latest):
        enquiry.decide_on_sample(partial(_ask_from_cover, rows=rows, latest=latest, stop=stop, losses=by_day))


def _ask_from_cover(
    enquiry: Enquiry, rows: np.ndarray, latest: pd.Timestamp, stop: pd.Timestamp, losses: "pd.Series | None"
) -> None:
    """Judge by some `rows`, given the whole book's `latest` start, its last `stop` and its `losses` on each day."""
    ledger, cover = enquiry.covered.ledger, enquiry.covered.adjusted
    assert cover.start is not None and cover.stop is not None
    sample = rows[:: 1 + len(rows) // _SAMPLE]
    book = Cover(cover.years.iloc[sample], cover.start.iloc[sample], cover.stop.iloc[sample])
    last = None
    if losses is not None:
        last = _losses_stop(book, losses)
    elif enquiry.schema.cover.is_earned_by_dates:
        last = _counts_thin_out(book, ledger.claims[sample], latest)
    why = "when the losses stop" if losses is not None else "and the claim counts do not show that it has run"
    if last is None and _share_after(book, today := pd.Timestamp(date.today())) > SMALL_SHARE:
        last, why = today, "which is today"
    if last is None:
        return
    finding = f"{_share_after(book, last):.0%} of the exposure falls after {day(last)}, {why}."
    if enquiry.schema.cover.is_earned_by_dates:
        ended = stop.ceil("D") - DAY
        choices = _choices(last) | {f"{ended:%Y-%m-%d}": f"{day(ended)}: all the cover has run"}
        raise AmbiguityError(Question("valuation_date", f"{finding} {_WHEN}", choices))
    assert book.start is not None and book.stop is not None
    if enquiry.schema.cover.pooled_years:
        enquiry.surprised("earned", f"{finding} Check that the file holds only the exposure that was earned by then.")
    # A column that is shorter than its dates has been cut already.
    elif book.years.sum() > 0.99 * ((book.stop - book.start) / DAY).sum() / DAYS_A_YEAR:
        remedy = (
            "To leave out cover not yet earned, take exposure from the cover's dates (--exposure '') and give a "
            "valuation date (--valuation-date)."
        )
        enquiry.surprised("earned", f"{finding} {remedy}")


def _share_after(book: Cover, last: pd.Timestamp) -> float:
    return float(1 - book.until(last + DAY).years.clip(lower=0).sum() / book.years.sum())


def _losses_stop(book: Cover, losses: "pd.Series") -> pd.Timestamp | None:
    """Return the last day with losses, if the cover after it would surely have had more."""
    reached, count = losses.sort_index(ascending=False).cumsum(), losses.sum()
    # A few mistyped dates must not hide the end.
    for strays in dict.fromkeys([0, count // 200] if count else []):
        last: pd.Timestamp = reached.index[reached.searchsorted(strays, side="right")]
        share = _share_after(book, last)
        odds = share / max(1 - share, 1e-9)
        # Days are counted, not claims, because one storm or one default date gives many claims at once.
        if share > SMALL_SHARE and odds * len(losses) > SURELY_SOME and odds * count > 10 * strays:
            return last
    return None


def _counts_thin_out(book: Cover, claims: np.ndarray, latest: pd.Timestamp) -> pd.Timestamp | None:
    """Return the day at which cutting the cover best explains the claims, unless they favour no cut."""
    assert book.start is not None
    latest, today = latest.normalize(), pd.Timestamp(date.today())
    needed = {latest + pd.DateOffset(months=months): BEYOND_CHANCE for months in (0, 3, 6)}
    # Where policies start all year round, their stopping is itself a sign that the extract was taken then. A small
    # book has too few claims to confirm that, so it is asked about unless they rule it out.
    if book.start.dt.month.nunique() >= ALL_YEAR and _share_after(book, latest) > LARGE_SHARE:
        needed[latest] = RULED_OUT
    needed = {last: bar for last, bar in needed.items() if last < today}
    leads = {}
    for last, bar in needed.items():
        if _share_after(book, last) > SMALL_SHARE:
            earned = book.until(last + DAY).years.clip(lower=1e-6).to_numpy()
            if (gain := log_likelihood_ratio(claims, earned, book.years.to_numpy())) > bar:
                leads[last] = gain
    return max(leads, key=leads.__getitem__, default=None)


def _choices(last: pd.Timestamp) -> dict[str, str]:
    ends = (last + offset for offset in (pd.offsets.MonthEnd(0), pd.offsets.QuarterEnd(0), pd.offsets.YearEnd(0)))
    return {f"{when:%Y-%m-%d}": day(when) for when in (last, *ends)}
