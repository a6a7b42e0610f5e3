"""Sets the premium that was charged against a tariff's, and names what differs."""

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.manual.cells import at_most
from ctcore.portfolio.adopted import TOLERANCE, Departure, PeriodPremium, PremiumReconciliation
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import day_of, days
from ctcore.portfolio.spelling import is_text
from ctcore.wording import listed

LEAST_ROWS = 30  # of a period or a segment that is told apart
LATEST_ROWS = 300
SURE = 4.5  # standard errors, since many dates and segments are searched
MANY_MATCH = 0.2  # of rows. Chance would not put so many on the tariff's premium.
MOST_COLUMNS, MOST_SEARCHED = 4, 60_000
MAD_TO_DEVIATION = 1.4826


def reconcile(
    charged: Floats, rerated: Floats, exposure: Floats, began: "pd.Series | None", columns: pd.DataFrame, sign: str
) -> PremiumReconciliation:
    """Compare two premiums for each row's unit of exposure. `columns` are searched for what explains any difference."""
    searched = pooling.from_sample("departures", lambda: _reconcile(charged, rerated, exposure, began, columns, sign))
    if not pooling.is_split():
        return searched
    # A partitioned book is searched on a sample, but its totals are every row's.
    sums = pooling.total("premiums", _by_day(began, charged * exposure, rerated * exposure, _gaps(charged, rerated)[1]))
    latest = (sums[sums.index >= pd.Timestamp(searched.since)] if searched.since else sums).sum()
    scale = latest["rows"] / searched.rows
    departures = [
        each.model_copy(update={"rows": round(each.rows * scale), "money": each.money * scale})
        for each in searched.departures
    ]
    totals = {name: float(latest[name]) for name in ("charged", "rerated")} | {"rows": int(latest["rows"])}
    others = {"matched": float(latest["matched"] / latest["rows"]), "departures": departures}
    return searched.model_copy(update=totals | others | {"by_period": [] if began is None else _by_period(sums)})


def _gaps(charged: Floats, rerated: Floats) -> tuple[Floats, np.ndarray]:
    """Return the logarithm of each premium over the tariff's, and whether the two match."""
    logs = np.log(charged.clip(min=1e-3 * rerated) / rerated)
    return logs, np.abs(logs) <= TOLERANCE


def _reconcile(
    charged: Floats, rerated: Floats, exposure: Floats, began: "pd.Series | None", columns: pd.DataFrame, sign: str
) -> PremiumReconciliation:
    logs, matches = _gaps(charged, rerated)
    start = np.zeros(len(logs)) if began is None else days(began)
    first = _start_of_latest_rates(start, logs, matches)
    since = np.flatnonzero(start >= first)
    middle, spread = _middle_and_spread(logs[since])
    many_match = matches[since].mean() >= MANY_MATCH
    is_on_tariff = many_match or abs(middle) <= max(TOLERANCE, 3 * _error_of_median(spread, len(since)))

    used = at_most(since, MOST_SEARCHED)
    search = _Search(logs[used], rerated[used], exposure[used], len(since) / len(used))
    if not is_on_tariff:
        search.name("All policies", np.full(len(used), True), middle)
    search.find_minimum(charged[used], sign)
    search.find_segments(columns.iloc[used])
    differs = np.abs(search.left) > TOLERANCE
    return PremiumReconciliation(
        since=day_of(first) if first > start.min() else None,
        rows=len(since),
        charged=charged[since] @ exposure[since],
        rerated=rerated[since] @ exposure[since],
        matched=matches[since].mean(),
        departures=search.departures,
        unexplained=differs.mean(),
        typical_gap=float(np.expm1(np.median(np.abs(search.left[differs])))) if differs.any() else 0.0,
        by_period=[] if began is None else _by_period(_by_day(began, charged * exposure, rerated * exposure, matches)),
        is_on_tariff=bool(is_on_tariff),
    )


def multipliers(departures: list[Departure], policies: pd.DataFrame) -> Floats:
    """Return what some departures multiply each premium by. Any for a column that is absent is left out."""
    multiple = np.ones(len(policies))
    for each in departures:
        if each.column in policies:
            multiple[policies[each.column].astype(str).isin(each.levels)] *= 1 + each.change
    return multiple


def _start_of_latest_rates(start: Floats, logs: Floats, matches: np.ndarray) -> float:
    """Return the day of the last clear change in how premiums compare with the tariff's."""
    latest = start >= np.sort(start)[-min(LATEST_ROWS, len(start))]
    score, material = logs.clip(*np.quantile(logs, [0.02, 0.98])), TOLERANCE
    if matches[latest].mean() >= MANY_MATCH:
        score, material = matches.astype(float), 0.03
    first = float(start.min())
    while True:
        later = start >= first
        by_day = pd.Series(score[later]).groupby(start[later]).agg(["sum", "size"])
        sums, counts = (by_day[name].to_numpy().cumsum()[:-1] for name in ("sum", "size"))
        rest = later.sum() - counts
        step = np.abs((score[later].sum() - sums) / rest - sums / counts)
        strength = step / np.sqrt(1 / counts + 1 / rest) * (step > material) * (rest >= LEAST_ROWS)
        if not len(strength) or strength.max() <= SURE * score[later].std():
            return first
        first = float(by_day.index[strength.argmax() + 1])


def _middle_and_spread(logs: Floats) -> tuple[float, float]:
    middle = float(np.median(logs))
    return middle, MAD_TO_DEVIATION * float(np.median(np.abs(logs - middle)))


def _error_of_median(spread: float, rows: int) -> float:
    return float(1.25 * spread / np.sqrt(rows))


def _by_day(began: "pd.Series | None", charged: Floats, rerated: Floats, matches: np.ndarray) -> pd.DataFrame:
    rows = pd.DataFrame({"charged": charged, "rerated": rerated, "matched": matches.astype(float), "rows": 1})
    return rows.groupby(np.zeros(len(rows)) if began is None else began.to_numpy()).sum()


def _by_period(by_day: pd.DataFrame) -> list[PeriodPremium]:
    years = by_day.index.year.nunique()
    table = by_day.groupby(by_day.index.to_period("Y" if len(by_day) <= years or years > 6 else "Q")).sum()
    table["matched"] /= table.pop("rows")
    return [PeriodPremium(period=str(name).replace("Q", " Q"), **row) for name, row in table.to_dict("index").items()]


class _Search:
    """The departures that have been named so far, and the logarithm of what they leave on each row."""

    def __init__(self, logs: Floats, rerated: Floats, exposure: Floats, stands_for: float) -> None:
        self.left, self.rerated, self.exposure, self.stands_for = logs.copy(), rerated.copy(), exposure, stands_for
        self.departures: list[Departure] = []
        self.is_free = np.full(len(logs), True)  # not held up by a minimum

    def name(self, what: str, rows: np.ndarray, shift: Floats | float, column: "pd.Series | None" = None) -> None:
        """Record a departure, and take it out of what is left. `column` is the one that tells its rows apart."""
        before = self.rerated[rows] @ self.exposure[rows]
        self.rerated[rows] *= np.exp(shift)
        self.left[rows] -= shift
        money = self.rerated[rows] @ self.exposure[rows] - before
        count = round(rows.sum() * self.stands_for)
        departure = Departure(what=what, rows=count, change=money / before, money=money * self.stands_for)
        if column is not None and is_text(column):
            levels = sorted(column[rows].dropna().unique().astype(str))
            departure = departure.model_copy(update={"column": str(column.name), "levels": levels})
        self.departures.append(departure)

    def find_minimum(self, charged: Floats, sign: str) -> None:
        """Name a minimum premium, if the cheapest risks all pay one sum that is above the tariff's."""
        least = float(np.quantile(charged[charged > 0], 0.002)) if charged.any() else 0.0
        raised = (np.abs(charged - least) <= TOLERANCE * least) & (self.left > TOLERANCE)
        if raised.sum() >= max(LEAST_ROWS / 3, 0.5 * (self.rerated < least * (1 - TOLERANCE)).sum()):
            self.name(f"A minimum premium of {sign}{np.median(charged[raised]):,.0f}", raised, self.left[raised])
            self.is_free = np.abs(charged - least) > TOLERANCE * least

    def find_segments(self, columns: pd.DataFrame) -> None:
        """Name the segments that pay more or less, starting with the column that explains most."""
        for _ in range(min(MOST_COLUMNS, columns.shape[1])):
            shifts = {str(name): self._shifts(column) for name, column in columns.items()}
            left = self.left[self.is_free]
            gains = {name: np.abs(left).sum() - np.abs(left - shift).sum() for name, shift in shifts.items()}
            best = max(gains, key=gains.__getitem__)
            if gains[best] <= TOLERANCE * LEAST_ROWS:
                return
            shift = np.zeros(len(self.left))
            shift[self.is_free] = shifts[best]
            # Segments that move alike are one departure.
            steps = np.round(shift / TOLERANCE)
            for step in np.unique(steps[steps != 0]):
                rows = steps == step
                self.name(f"{best}: {_values(columns[best], rows)}", rows, shift[rows], columns[best])
            columns = columns.drop(columns=best)

    def _shifts(self, column: "pd.Series") -> Floats:
        """Return each free row's segment's median, where that is clearly not nil."""
        column, left = column[self.is_free], self.left[self.is_free]
        segments = column.cat.codes.to_numpy() if is_text(column) else _bands(column, left)
        groups = pd.Series(left).groupby(segments)
        middle, size = groups.transform("median").to_numpy(), groups.transform("size").to_numpy()
        error = _error_of_median(_middle_and_spread(left - middle)[1], 1) / np.sqrt(size)
        is_clear = (size >= LEAST_ROWS) & (np.abs(middle) > np.maximum(TOLERANCE, SURE * error))
        # Where most rows match exactly there is no spread, and a bare majority would pass. So a sign test is added.
        agreeing = pd.Series(left * np.sign(middle) > TOLERANCE).groupby(segments).transform("sum").to_numpy()
        return np.where(is_clear & (2 * agreeing - size > SURE * np.sqrt(size)), middle, 0.0)


def _bands(column: "pd.Series", left: Floats) -> np.ndarray:
    """Cut a number where what is left changes most."""
    from sklearn.tree import DecisionTreeRegressor

    values, bands = column.to_numpy(float), np.full(len(column), -1)
    if (known := np.isfinite(values)).sum() >= LEAST_ROWS:
        trimmed = left.clip(*np.quantile(left, [0.002, 0.998]))
        tree = DecisionTreeRegressor(max_leaf_nodes=5, min_samples_leaf=LEAST_ROWS, random_state=0)
        bands[known] = tree.fit(values[known, None], trimmed[known]).apply(values[known, None])
    return bands


def _values(column: "pd.Series", rows: np.ndarray) -> str:
    """Name the values on some rows: levels, or the ranges of a number."""
    missing = ["missing"] if column[rows].isna().any() else []
    if is_text(column):
        return listed([*sorted(column[rows].dropna().unique().astype(str)), *missing], 6)
    inside = pd.Series(rows).groupby(column.to_numpy(float)).any()
    runs = inside.index[inside].to_series().groupby((inside != inside.shift()).cumsum()[inside]).agg(["min", "max"])
    return listed([*(" to ".join(dict.fromkeys(f"{end:.12g}" for end in run)) for run in runs.to_numpy()), *missing], 6)
