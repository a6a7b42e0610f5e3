"""The latest year's business, to which new rates would apply, and when each row's policy was priced."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exposure import DAY, ROW_YEARS, Cover, cutoffs
from ctcore.portfolio.columns import EXPOSURE, INCEPTION, START, STOP
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.schema import ExtractFacts, Schema

YEAR = pd.Timedelta(days=365)
SHORT = 0.8  # of a year's earned exposure
LEEWAY = 3  # days by which terms of the same number of months differ
WHOLE_YEARS = 0.65  # of policies. Six-month terms that renew would give at most a half.


def usual_term(frame: pd.DataFrame, cover: Cover, schema: Schema) -> float:
    """Return the years for which a policy is sold. Rows are often cut short, so it is the length of the long ones."""
    if cover.start is None or cover.stop is None:
        return 1.0
    length = ((cover.stop - cover.start) / DAY)[frame.index].dropna()
    if length.empty or (length <= 0).all():
        return 1.0
    long = np.quantile(length, 0.9, weights=length.clip(lower=0), method="inverted_cdf")
    months = round(12 * long / DAYS_A_YEAR)
    if months < 11 and schema.policy and _run_for_whole_years(frame[schema.policy], cover):
        return 1.0
    # Rows that are all cut at a year's end reach nearly a year, and never quite.
    if months == 11:
        return 1.0
    return months / 12 if months else float(long / DAYS_A_YEAR)


def _run_for_whole_years(policy: "pd.Series", cover: Cover) -> bool:
    """Whether policies' short rows join up into years, as when they are cut by adjustments or by the month."""
    assert cover.start is not None and cover.stop is not None
    rows = pd.DataFrame({"start": cover.start[policy.index], "stop": cover.stop[policy.index]})
    rows["days"] = (rows["stop"] - rows["start"]) / DAY
    joined = rows.groupby(policy, observed=True).agg({"start": "min", "stop": "max", "days": "sum"})
    # The extract's own ends cut policies short, and so would the lack of a year for them to run in.
    inside = (joined["start"] > joined["start"].min()) & (joined["stop"] < joined["stop"].max())
    days = joined.loc[inside & (joined["start"] < joined["stop"].max() - YEAR), "days"]
    years = (days / DAYS_A_YEAR).round().clip(lower=1)
    return bool(((days - years * DAYS_A_YEAR).abs() <= LEEWAY + years).mean() > WHOLE_YEARS)


def inceptions(frame: pd.DataFrame, cover: Cover, schema: Schema, term: float) -> "pd.Series":
    """Return the day on which each row's term began. An adjustment's row starts later, but keeps that day's rates."""
    start = frame[START]
    is_adjusted = cover.stop is not None and (schema.cover.overlaps == "adjustments" or schema.premium.is_additional)
    if not schema.policy or not (is_adjusted or _runs_on(frame, cover)):
        return start
    assert cover.stop is not None
    rows = pd.DataFrame({"policy": pd.factorize(frame[schema.policy])[0], "start": start}, frame.index)
    rows = rows.assign(stop=cover.stop[frame.index].dt.normalize().astype(start.dtype)).dropna().query("policy >= 0")
    length, leeway = round(term * DAYS_A_YEAR) * DAY, LEEWAY * DAY
    rows = rows[rows["stop"] - rows["start"] < length - leeway]
    rows = rows[rows["policy"].duplicated(keep=False)].sort_values("start")
    # A term that was split has one row that starts with it, and another that ends with it.
    ends = rows[["policy"]].assign(start=(rows["stop"] - length).astype(start.dtype), whole=True).sort_values("start")
    terms = pd.merge_asof(rows, ends, on="start", by="policy", direction="nearest", tolerance=leeway)
    terms = terms.loc[terms["whole"].notna(), ["policy", "start"]].assign(began=lambda terms: terms["start"])
    began = pd.merge_asof(rows, terms, on="start", by="policy", tolerance=length - leeway)["began"]
    return began.set_axis(rows.index).reindex(frame.index).fillna(start)


def renewing(frame: pd.DataFrame, cover: Cover, schema: Schema, extract: ExtractFacts, term: float) -> "pd.Series":
    """Return each row's exposure in the business written in the latest twelve months, if those can be told."""
    exposure = frame[EXPOSURE]
    if START not in frame:
        return _in_latest_periods(frame, schema)
    began, written = frame[INCEPTION], exposure
    if schema.is_earned_by_periods:
        written = cover.years[frame.index]  # for the whole period, of which a valuation date may have cut some
    if cover.stop is not None and (ends := [end for end in cutoffs(schema, extract) if end]):
        written = exposure.mask(cover.stop[frame.index] > min(ends), cover.years[frame.index])
    latest = pooling.greatest("inception", began.max())
    has_dates = cover.stop is not None or frame[schema.time].dtype.kind == "M"
    recent = began > latest - YEAR if has_dates else began.dt.year == latest.year
    hold_whole_years = schema.is_earned_by_periods and schema.cover.each_row in (None, "year")
    passed = 1.0 if has_dates or hold_whole_years else _share_passed(latest.year, extract)
    may_be_cut = cover.stop is None and schema.cover.is_time_on_cover and not pooling.everywhere("recent", recent)
    size = 1.0
    if may_be_cut:
        size = pooling.mean("recent size", written[recent]) / pooling.mean("earlier size", written[~recent])
    # With no end dates, the latest rows may hold only what they have earned so far. In part of a year, rows by the year
    # of writing would be about passed / 2 of the usual size, and rows by calendar year 2 passed / (1 + passed).
    if size < (SHORT if passed == 1 else passed / np.sqrt(1 + passed)):
        written = written / size
    written = written.where(recent, 0.0)
    if not has_dates:
        return written / passed
    seen = pooling.total("written", written.sum())
    total = seen + _unseen_months(frame, written, cover, term)
    # Rows that are cut at the extract's end, or at each year's, hold less than was written.
    if total < SHORT * (earned := _earned_in_a_year(frame)) and not _runs_on(frame, cover):
        total = earned
    return written * total / seen


def _in_latest_periods(frame: pd.DataFrame, schema: Schema) -> "pd.Series":
    """Return a year's exposure in the latest of some numbered periods, if the same risks run through them; or else all.

    Numbers that no risk runs through, such as the month of inception, part one year's business.
    """
    exposure, risk = frame[EXPOSURE], [schema.policy] if schema.policy else schema.factors
    if not (schema.time and risk) or len(numbers := pooling.highest("periods", frame[schema.time], 52)) < 2:
        return exposure
    key = pd.util.hash_pandas_object(frame[risk], index=False)
    sampled = key % round(pooling.scale()) == 0  # of a partitioned book, every row of a sample of risks
    before, latest = (
        pooling.total("risks", key[sampled & (frame[schema.time] == number)].value_counts(sort=False))
        for number in numbers[-2:]
    )
    if latest[latest.index.isin(before.index)].sum() < latest.sum() / 2 or not (schema.policy or latest.max() == 1):
        return exposure
    length = ROW_YEARS[schema.cover.each_row or "year"]
    if schema.cover.is_time_on_cover and not schema.cover.vehicles:
        length = min(pooling.from_sample("long rows", lambda: exposure.quantile(0.9)), 1.0)
    in_a_year = min((1, 2, 4, 12, 52), key=lambda count: abs(np.log(count * length)))
    recent = numbers[-in_a_year:]
    return exposure.where(frame[schema.time].isin(recent), 0.0) * in_a_year / len(recent)


def _share_passed(year: int, extract: ExtractFacts) -> float:
    """Return the share of a year that has passed by the valuation date."""
    valued = extract.valuation_date
    share = pd.Timestamp(valued).day_of_year / 365 if valued and valued.year == year else 1.0
    return share if share < 0.98 else 1.0


def _runs_on(frame: pd.DataFrame, cover: Cover) -> bool:
    """Whether the files hold cover as it was written, beyond what has been earned."""
    return cover.stop is not None and pooling.share("running on", cover.stop[frame.index] > _end(frame) + DAY) > 0.01


def _end(frame: pd.DataFrame) -> pd.Timestamp:
    return pooling.greatest("stop", frame[STOP].max())


def _unseen_months(frame: pd.DataFrame, written: "pd.Series", cover: Cover, term: float) -> float:
    """What an extract of under a year lacks of a year's business. The median month ignores a common renewal date."""
    first = pooling.least("first inception", frame[INCEPTION].min())
    days = (_end(frame) - first) / DAY
    if days > DAYS_A_YEAR - 10:
        return 0.0
    steps = max(round(12 * days / DAYS_A_YEAR), 1)
    place = (steps * ((frame[INCEPTION] - first) / DAY) / days).astype(int).clip(0, steps - 1)
    opening = (frame[INCEPTION] == first).to_numpy()
    usual = np.median(pooling.total(f"{steps} months", np.bincount(place[~opening], written[~opening], steps)))
    # Rows that open the extract with only the rest of a term are those very months' policies.
    length = frame[STOP] if cover.stop is None else cover.stop[frame.index]
    carried = written[opening & ((length - first) / DAY < term * DAYS_A_YEAR - LEEWAY)].sum()
    return float(max(usual * steps * (DAYS_A_YEAR / days - 1) - pooling.total("carried", carried), 0))


def _earned_in_a_year(frame: pd.DataFrame) -> float:
    """Return the exposure of the last twelve months of cover, or a year's at that pace if there are fewer."""
    start, stop, end = frame[START], frame[STOP], _end(frame)
    since = max(end - YEAR, pooling.least("start", start.min()))
    within = ((stop - start.clip(lower=since)) / (stop - start)).clip(lower=0)
    return float(pooling.total("earned", frame[EXPOSURE] @ within) * (YEAR / (end - since)))
