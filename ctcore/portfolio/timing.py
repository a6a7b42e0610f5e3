"""When each row was on cover, when its claims happened, and how far the files' knowledge runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.portfolio.cover import DAY, DAYS_A_YEAR, Cover, cutoffs
from ctcore.portfolio.mapping import EXPOSURE, Mapping
from ctcore.portfolio.parsing import Parser
from ctcore.wording import counted, day


@dataclass(frozen=True)
class Times:
    """Days, for each used row."""

    start: "pd.Series"
    middle: "pd.Series"
    last: "pd.Series"


def times_on_cover(frame: pd.DataFrame, policies: Parser, cover: Cover, mapping: Mapping) -> Times | None:
    """`frame` holds the used rows, under the file's row numbers."""
    years = frame[EXPOSURE] / (policies.numbers(mapping.vehicles).abs()[frame.index] if mapping.vehicles else 1)
    length = pd.to_timedelta((years.clip(upper=1) * DAYS_A_YEAR * 86_400).round(), unit="s")
    time = frame[mapping.time] if mapping.time else None
    if cover.start is not None and cover.stop is not None and cover.start[frame.index].notna().any():
        start, stop = cover.start[frame.index], cover.stop[frame.index]
        start = start.fillna(stop - length).fillna(start.median())
        stop = stop.where(stop > start, start + length)
        if cutoff := min(filter(None, cutoffs(mapping)), default=None):
            stop = stop.clip(upper=cutoff)
    elif time is not None and time.dtype.kind == "M":
        start, stop = time, time + length
    elif time is not None and (time.between(1950, 2100) & (time % 1 == 0)).all():
        year = (time.to_numpy(int) - 1970).astype("datetime64[Y]")
        first, middle, last = (
            pd.Series((year + np.timedelta64(months, "M")).astype("datetime64[us]"), frame.index)
            for months in (0, 6, 12)
        )
        return Times(_days((middle - length / 2).clip(lower=first)), middle, last - DAY)
    else:
        return None
    return Times(_days(start), _days(start + (stop - start) / 2), _days((stop - DAY / 2).clip(lower=start)))


def known_until(dates: "pd.Series", valued: pd.Timestamp | None, notes: list[str]) -> pd.Timestamp | None:
    """The latest of the dates and the valuation date, without a few that stand far beyond all the others."""
    dates = dates.dropna()
    days = pd.DatetimeIndex([*dates.unique(), *([valued] if valued else [])]).unique().sort_values()
    if days.empty:
        return None
    last = days[-1]
    for place in range(len(days) - 1, 0, -1):
        beyond = int((dates >= days[place]).sum())
        if beyond > max(1, len(dates) // 200) or (valued and days[place] <= valued):
            break
        earlier = days[max(0, place - 21) : place]
        usual = (earlier[-1] - earlier[0]) / (len(earlier) - 1) if len(earlier) > 1 else 366 * DAY
        if days[place] - earlier[-1] > min(max(60 * DAY, 10 * usual), 5 * 366 * DAY):
            last = earlier[-1]
    if strays := int((dates > last).sum()):
        notes.append(
            f"The files are taken to run to {day(last)}. That sets aside {counted(strays, 'date')} far beyond the "
            f"rest, up to {day(days[-1])}; any such claim is kept, and dated {day(last)}."
        )
    return last


def _days(moments: "pd.Series") -> "pd.Series":
    return moments.dt.normalize().astype("datetime64[us]")
