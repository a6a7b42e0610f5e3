"""Tests, on all rows, that claims are steady from period to period, and in proportion to the length of cover.

No model sees either column, so the rows that it learned from cannot flatter it here.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ctcore.analysis.banding import FULL_YEAR, LONG_COVER_CUTS
from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review import exhibits
from ctcore.review.check import Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Table
from ctcore.review.topics.accuracy.tables import AllRowsTables
from ctcore.wording import capitalised, counted, period_in_a_sentence, with_interval

FALSE_ALARM = 0.001  # of each test; small beside those of the checks that they join
_SUMS = ["rows", "exposure", "claims", "expected", "scatter"]


@dataclass(frozen=True)
class Trend:
    """A rise or fall in A/E over a book's periods."""

    periods: pd.DataFrame  # oldest first
    next_ae: float  # if it goes on for one more period


def _totals(results: Results, j: int) -> pd.DataFrame:
    """Return the sums in each band of a column, with `expected` claims rebased to the actual ones."""
    if not (tables := results.find(AllRowsTables)) or tables.on_all_rows.empty:
        return pd.DataFrame()
    table, banding = tables.on_all_rows, results.layout.bandings[j]
    table = table[(table["column"] == j) & (table["band"] < banding.missing_band)]
    if not table["claims"].sum() > 0:
        return pd.DataFrame()
    table = table.assign(
        segment=[banding.labels[band] for band in table["band"]],
        expected=table["expected"] * table["claims"].sum() / table["expected"].sum(),
    )
    return table.set_index("band")


def _dispersion(results: Results, totals: pd.DataFrame) -> "pd.Series":
    """Return each band's dispersion. Even counts scatter more on long covers, since their risks differ."""
    return (totals["scatter"] / totals["claims"].clip(lower=results.dispersion)).clip(lower=results.dispersion)


def _with_ae(results: Results, totals: pd.DataFrame) -> pd.DataFrame:
    low, high = results.layout.family.interval(totals["claims"], _dispersion(results, totals))
    expected = totals["expected"]
    return totals.assign(ae=totals["claims"] / expected, ae_low=low / expected, ae_high=high / expected)


def _with_periods(results: Results, j: int) -> pd.DataFrame:
    """Return the sums in each band of the time, with the `period` that it is in, whose name is its `segment`."""
    totals = _totals(results, j)
    if totals.empty or results.layout.bandings[j].kind != "quarters":
        return totals.assign(period=totals.index)
    # Whole years, counted back from the last quarter, so that a season is not taken for a trend.
    quarters = pd.PeriodIndex(totals["segment"].str.replace(" ", ""), freq="Q")
    last = quarters.max()
    age = last.ordinal - np.array([quarter.ordinal for quarter in quarters])
    years = (last.year - age // 4).tolist()
    names = [str(year) if last.quarter == 4 else f"the year to {year} Q{last.quarter}" for year in years]
    return totals.assign(period=years, segment=names)[age // 4 < (age.max() + 1) // 4]


def trend(results: Results) -> Trend | None:
    """Return the trend in A/E, if it is beyond chance and would put the next period's level out."""
    j, tables = results.layout.trend_column, results.find(AllRowsTables)
    if j is None or not tables or (pairs := tables.period_covariance) is None:
        return None
    bands = _with_periods(results, j)
    if bands["period"].nunique() < 2 or bands["claims"].sum() < LEAST_EXPECTED * results.claim_size:
        return None
    expected = bands["expected"] * bands["claims"].sum() / bands["expected"].sum()
    time = bands["period"] - np.average(bands["period"], weights=expected)
    score, information = time @ (bands["claims"] - expected), time**2 @ expected
    # Taken by policy, since one that always claims much adds nothing to the chance in a slope.
    variance = (pairs["band"].map(time) * pairs["other_band"].map(time) * pairs["covariance"]).sum()
    error = np.sqrt(max(variance, results.claim_size * information))
    next_ae = float(np.exp(score / information * (time.max() + 1)))
    if 2 * special.ndtr(-abs(score) / error) >= FALSE_ALARM or abs(next_ae - 1) <= results.thresholds.ae_green:
        return None
    periods = bands.assign(expected=expected).groupby(["period", "segment"])[_SUMS].sum().reset_index()
    return Trend(_with_ae(results, periods), next_ae)


def trend_finding(results: Results) -> str:
    """Say which way the book trends, and what that would do to the next period, or nothing if it is steady."""
    if not (drift := trend(results)):
        return ""
    words, is_rising = results.words, drift.next_ae > 1
    first, last = (
        f"{row['ae']:.2f} in {period_in_a_sentence(row['segment'])}"
        for row in drift.periods.iloc[[0, -1]].to_dict("records")
    )
    finding = (
        f"{capitalised(words.measure)} is {'rising' if is_rising else 'falling'}: on all rows, A/E goes from {first} "
        f"to {last}. The model has no trend, so if that goes on, the next period's {words.events} will be about "
        f"{abs(drift.next_ae - 1):.0%} {'above' if is_rising else 'below'} the average that it is fitted to."
    )
    if is_rising or words.rate_unit.is_offer:
        return finding
    return f"{finding} Claims that are not yet reported would also give that."


def trend_exhibits(results: Results) -> list[Block]:
    """Tabulate the periods, if they trend."""
    if not (drift := trend(results)):
        return []
    periods = drift.periods.assign(segment=drift.periods["segment"].map(capitalised))
    return [_table(results, "Each period, on all rows and at their total", "Period", periods)]


def _lengths(results: Results) -> pd.DataFrame:
    """Return the sums by length of cover, if much of the book is covered for over a year."""
    columns = [j for j, banding in enumerate(results.layout.bandings) if banding.has_long_covers]
    return _totals(results, columns[0]) if columns else pd.DataFrame()


@dataclass(frozen=True)
class LengthSplit:
    """The covers of up to so many years, and the longer ones, each with its A/E."""

    years: int
    shorter: "pd.Series"
    longer: "pd.Series"

    @property
    def rise(self) -> float:
        return float(self.longer["ae"] - self.shorter["ae"])


def _clear_splits(results: Results, lengths: pd.DataFrame) -> list[LengthSplit]:
    """Split the covers at each whole number of years, and return the splits whose sides differ widely and clearly."""
    splits = []
    for band, years in enumerate(LONG_COVER_CUTS, FULL_YEAR):
        sides = lengths[_SUMS].groupby(lengths.index > band).sum()
        if len(sides) < 2 or sides["expected"].min() < LEAST_EXPECTED * results.claim_size:
            continue
        sides, dispersion = _with_ae(results, sides), _dispersion(results, sides).to_numpy()
        p = results.layout.family.two_sided_p(sides["claims"].to_numpy(), sides["expected"].to_numpy(), dispersion)
        is_wide = (sides["ae"] - 1).abs() > results.thresholds.ae_red
        if (is_wide & (p * 2 * len(LONG_COVER_CUTS) < FALSE_ALARM)).any():
            splits.append(LengthSplit(round(years), sides.iloc[0], sides.iloc[1]))
    return splits


def length_of_cover(results: Results) -> Ruling | None:
    """Judge whether long covers claim otherwise than short ones, or return None if nothing shows that they do.

    A claim can end a policy, so the covers that outlast any length are those with fewer claims. That can explain a
    lower A/E on the longer side, but never a higher one.
    """
    if (lengths := _lengths(results)).empty or not (splits := _clear_splits(results, lengths)):
        return None
    split = max([each for each in splits if each.rise > 0] or splits, key=lambda each: abs(each.rise))
    finding = (
        f"{capitalised(results.words.measure)} differs by length of cover, which the model does not allow for. On all "
        f"rows, A/E is {with_interval(split.shorter, 'ae', '2')} for covers of up to {counted(split.years, 'year')}, "
        f"and {with_interval(split.longer, 'ae', '2')} for longer ones."
    )
    if split.rise < 0:
        return "grey", f"{finding} Claims that end policies would also give that, so the data cannot tell."
    longer = _with_ae(results, lengths[lengths.index > FULL_YEAR])
    peak, limit = longer.loc[longer["ae_low"].idxmax()], results.thresholds.ae_red
    finding += (
        f" It is {peak['ae']:.2f} for those of {peak['segment'].lower()}. Look for a waiting period, or for years "
        "whose claims are missing."
    )
    return "red" if split.shorter["ae_high"] < 1 - limit or split.longer["ae_low"] > 1 + limit else "amber", finding


def length_exhibits(results: Results) -> list[Block]:
    """Tabulate the lengths of cover, if they differ."""
    if not length_of_cover(results):
        return []
    lengths = _lengths(results)
    lengths = _with_ae(results, lengths[lengths["rows"] >= results.layout.least_policies])
    return [_table(results, "Each length of cover, on all rows and at their total", "Length of cover", lengths)]


def _table(results: Results, title: str, heading: str, table: pd.DataFrame) -> Table:
    columns: Columns = {"segment": (heading, "text"), **exhibits.volume(results.words)}
    return Table.of(title, table, columns | exhibits.expected(results.words))
