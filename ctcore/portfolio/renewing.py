"""The policies to which new rates would apply."""

import pandas as pd

from ctcore.portfolio.cover import DAYS_A_YEAR, Cover, cutoffs
from ctcore.portfolio.mapping import EXPOSURE, START, Mapping

YEAR = pd.Timedelta(days=365)
SHORT = 0.8  # of the exposure earned in the same twelve months


def renewing(frame: pd.DataFrame, cover: Cover, mapping: Mapping) -> "pd.Series":
    """The years written on each row that started in the last twelve months, earned or not. Without dates, all rows'."""
    exposure = frame[EXPOSURE]
    if START not in frame:
        return exposure
    start, written = frame[START], exposure
    if cover.stop is not None and (ends := [end for end in cutoffs(mapping) if end]):
        written = exposure.mask(cover.stop[frame.index] > min(ends), cover.years[frame.index])
    latest, has_dates = start.max(), cover.stop is not None or frame[mapping.time].dtype.kind == "M"
    recent = start > latest - YEAR if has_dates else start.dt.year == latest.year
    if cover.stop is None and not recent.all() and written[recent].mean() < SHORT * written[~recent].mean():
        # With no end dates, the latest rows hold only what they have earned so far.
        written = written * written[~recent].mean() / written[recent].mean()
    written = written.where(recent, 0.0)
    # Rows that are cut at each calendar year's end hold less than a year's business if the extract ends mid-year.
    length = pd.to_timedelta(exposure.clip(1e-6, 1) * DAYS_A_YEAR, "D")
    within = ((start + length).clip(upper=latest) - start.clip(lower=latest - YEAR)) / length
    earned = exposure @ within.clip(lower=0)
    return written * earned / written.sum() if has_dates and written.sum() < SHORT * earned else written
