"""When each row was on cover, when its claims happened, and how far the files' knowledge runs."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exposure import DAY, ROW_YEARS, Cover, cutoffs
from ctcore.portfolio.build.cover.row_bounds import are_years, whole_periods
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.columns import EXPOSURE, START, STOP
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR, first_days
from ctcore.portfolio.reasons import UNEARNED_CLAIM
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.wording import counted, day


@dataclass(frozen=True)
class CoverDays:
    """The days that bound each used row's cover."""

    start: "pd.Series"
    stop: "pd.Series"
    middle: "pd.Series"
    last: "pd.Series"  # on which it may have been on cover


def add_dates(
    frame: pd.DataFrame,
    claims: pd.DataFrame,
    ledger: Ledger,
    cover: Cover,
    schema: Schema,
    extract: ExtractFacts,
    notes: list[str],
) -> date | None:
    """Give `frame` its starts and stops, fill the gaps in the claims' dates, and return the files' last day."""
    lost, booked = claims["lost"], _booked(claims, ledger, extract)
    times = _on_cover(frame, ledger.policies, cover, schema, extract)
    # A loss date that was found to fall on cover is no slip, however late.
    known = [pd.Timestamp(extract.valuation_date)] if extract.valuation_date else []
    latest_loss = pooling.greatest("latest loss", lost.max())
    known += [latest_loss] if cover.start is not None and pd.notna(latest_loss) else []
    as_at = _known_until(pd.concat([lost, booked]), max(known, default=None), notes)
    if times:
        frame[START], frame[STOP] = times.start, times.stop
        as_at = as_at or _known_until(times.last, None, notes)
    if as_at is None:
        return None
    dated = lost.where(lost <= as_at)
    if times:
        dated = dated.fillna(times.middle.reindex(claims["row"]).set_axis(claims.index))
    dated = dated.fillna(booked.groupby(claims["claim"]).transform("min"))
    claims["lost"] = _days(_filled_with_median(dated).fillna(as_at).clip(upper=as_at))
    if schema.claims_file and pooling.anywhere("booking dates", booked.notna()):
        booked = _at_period_ends(booked, lost, as_at)
        if amiss := pooling.count("bookings amiss", booked.isna() | (booked < lost)):
            notes.append(
                f"{schema.claims_file.report_date} is missing or before the loss in {counted(amiss, 'row')}, so the "
                "loss date stands in."
            )
        claims["booked"] = booked.where((booked > claims["lost"]) & (booked <= as_at), claims["lost"])
    return date(as_at.year, as_at.month, as_at.day)


def earned_stops(frame: pd.DataFrame, as_at: date) -> "pd.Series":
    """Return the stops, brought back towards the files' last day where exposure is only the time that has run."""
    run = pd.to_timedelta(np.floor(frame[EXPOSURE].clip(upper=1) * DAYS_A_YEAR + 1e-6).clip(lower=1), unit="D")
    return _days(frame[STOP].clip(upper=(frame[START] + run).clip(lower=pd.Timestamp(as_at) + DAY)))


def _booked(claims: pd.DataFrame, ledger: Ledger, extract: ExtractFacts) -> "pd.Series":
    """Return the booking dates. Those at the end of a period that was still running become the valuation date."""
    booked: pd.Series = claims["booked"]
    if not extract.valuation_date:
        return booked
    if any(step.reason == UNEARNED_CLAIM and step.claims for step in ledger.reconciliation().excluded):
        return booked
    valued = pd.Timestamp(extract.valuation_date)
    late_days = pooling.highest("late bookings", booked[booked > valued], 2)
    return booked.mask(booked > valued, valued) if len(late_days) == 1 else booked


def _at_period_ends(booked: "pd.Series", lost: "pd.Series", as_at: pd.Timestamp) -> "pd.Series":
    """Move bookings that all bear the first day of their month or quarter, and so precede losses, to its end."""
    on_the_first = pooling.share("booked on the first", booked.dropna().dt.day == 1)
    if on_the_first < 0.95 or pooling.share("booked before the loss", booked < lost) < 0.01:
        return booked
    firsts = booked[booked.dt.day == 1].drop_duplicates()
    numbers = pooling.total("months of booking", set(12 * firsts.dt.year + firsts.dt.month))
    months = int(np.gcd.reduce(np.diff(sorted(numbers)))) or 1
    return booked.mask(booked.dt.day == 1, (booked + pd.DateOffset(months=months) - DAY).clip(upper=as_at))


def _on_cover(
    frame: pd.DataFrame, policies: TypedTable, cover: Cover, schema: Schema, extract: ExtractFacts
) -> CoverDays | None:
    """Return when the used rows in `frame` were on cover, from their dates or else from their time."""
    years = frame[EXPOSURE]
    if not schema.cover.is_time_on_cover:
        years = pd.Series(ROW_YEARS[schema.cover.each_row or "year"], frame.index)
    elif schema.cover.vehicles:
        years = years / policies.numbers(schema.cover.vehicles).abs()[frame.index]
    length = pd.to_timedelta((years.clip(upper=1) * DAYS_A_YEAR * 86_400).round(), unit="s")
    time, policy = (frame[name] if name else None for name in (schema.time, schema.policy))
    cutoff = min(filter(None, cutoffs(schema, extract)), default=None)
    if (
        cover.start is not None
        and cover.stop is not None
        and pooling.anywhere("starts", cover.start[frame.index].notna())
    ):
        start, stop = cover.start[frame.index], cover.stop[frame.index]
        start = _filled_with_median(start.fillna(stop - length), start)
        stop = stop.where(stop > start, start + length).clip(upper=cutoff)
    elif time is None:
        return None
    elif not schema.cover.is_time_on_cover and (periods := whole_periods(time, policy, schema)):
        start, stop = periods[0], periods[1].clip(upper=cutoff)
    elif time.dtype.kind == "M":
        periods = whole_periods(time, policy, schema) if schema.cover.each_row else None
        start = periods[0] if periods else time
        stop = start + length
    elif are_years(time):
        middle = first_days(time, 7)
        start = _days((middle - length / 2).clip(lower=first_days(time)))
        return CoverDays(start, _days(start + length.clip(lower=DAY)), middle, first_days(time + 1) - DAY)
    else:
        return None
    last = _days((stop - DAY / 2).clip(lower=start))
    return CoverDays(_days(start), _days(last + DAY), _days(start + (stop - start) / 2), last)


def _known_until(dates: "pd.Series", sure: pd.Timestamp | None, notes: list[str]) -> pd.Timestamp | None:
    """Return the latest of the dates and the `sure` one, without a few that stand far beyond all the others."""
    counts = pooling.total("dates known", dates.value_counts(sort=False))
    days = pd.DatetimeIndex([*counts.index, *([sure] if sure else [])]).unique().sort_values()
    if days.empty:
        return None
    last: pd.Timestamp = days[-1]
    for place in range(len(days) - 1, 0, -1):
        beyond = int(counts[counts.index >= days[place]].sum())
        if beyond > max(1, counts.sum() // 200) or (sure and days[place] <= sure):
            break
        earlier = days[max(0, place - 21) : place]
        usual = (earlier[-1] - earlier[0]) / (len(earlier) - 1) if len(earlier) > 1 else 366 * DAY
        if days[place] - earlier[-1] > min(max(60 * DAY, 10 * usual), 5 * 366 * DAY):
            last = earlier[-1]
    if strays := int(counts[counts.index > last].sum()):
        notes.append(
            f"The files are taken to run to {day(last)}. That sets aside {counted(strays, 'date')} far beyond the "
            f"rest, up to {day(days[-1])}; no claim is left out for it."
        )
    return last


def _filled_with_median(dates: "pd.Series", of: "pd.Series | None" = None) -> "pd.Series":
    """Return some dates with any gap filled by their median, or by that `of` others."""
    if not pooling.anywhere("dates to fill", dates.isna()):
        return dates
    return dates.fillna(pooling.quantile("median date", dates if of is None else of, 0.5, "linear"))


def _days(moments: "pd.Series") -> "pd.Series":
    return moments.dt.normalize().astype("datetime64[us]")
