"""Measures development between the dates at which the files really value claims."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.indication.history import Links

Months = NDArray[np.intp]
BUSY = 0.25  # of the usual month's bookings, for a month to end on a valuation
USUALLY_REVISED = 0.2  # of a peril's older claims, in a file that holds movements
OWN_VARIANCE = 20  # movements, from which a link's own scatter counts as much as its neighbours'
BURST = 3  # times the usual month's claims
ROUGHNESS = 0.03  # of a link's growth: no curve follows it exactly
LATELY = 12, 24  # months. Whole years, since reserves are often reviewed at the same time in each.
AGES = 3, 12, 24  # months, that part the stages of development
CHANCE = 3.5  # standard deviations, that a change in development may be put down to it


def valuations(movements: pd.DataFrame, months: int) -> Months:
    """Return the months at whose end the files' values are up to date, oldest first. The latest always is.

    That is every month if movements are dated by the day, and none before an opening balance.
    """
    booked, valued = movements["booked"].to_numpy(), np.full(months, True)
    for chosen in (booked, booked[_are_revisions(movements)]):
        counts = np.bincount(chosen, minlength=months)
        since = counts.cumsum() / np.arange(1, months + 1)
        next_year = pd.Series(counts).rolling(12, min_periods=1).mean().to_numpy()
        usual = np.maximum(since, next_year)
        valued &= counts >= BUSY * usual - np.sqrt(usual)
    valued &= np.bincount(booked, minlength=months) > 0
    valued[0] = True
    return np.flatnonzero(valued)[::-1]


def _are_revisions(movements: pd.DataFrame) -> NDArray[np.bool_]:
    first = movements.groupby("claim")["day"].transform("min")
    return np.asarray((movements["day"] > first) & (movements["amount"] != 0))


def tracked(movements: pd.DataFrame) -> float:
    """Return how far, from 0 to 1, the files hold claims' histories, and not just today's amounts under an old date."""
    sums = dict.fromkeys(["revised", "peril", "origin", "booked"], "max")
    claims = movements.assign(revised=_are_revisions(movements)).groupby("claim").agg(sums)
    # Only a claim that was first valued young, and long enough ago, has had much chance to move.
    first_age = claims["origin"] - claims["booked"]
    claims = claims[first_age <= max(2, first_age.quantile(0.2))]
    older = claims[claims["origin"] >= claims["origin"].median()].groupby("peril")["revised"].agg(["sum", "size"])
    return float(min((older["sum"] / (older["size"] + 5)).max() / USUALLY_REVISED, 1))


@dataclass(frozen=True)
class Growth:
    """The totals at the start and the end of each pair of ages, and the variance of their ratio."""

    before: Months
    after: Months
    start: Floats
    end: Floats
    variance: Floats  # of the logarithm of end over start
    chance: Floats  # that variance, were each claim to move on its own
    lately: Floats  # (windows, 2, pairs): the start and the end, over the valuations of each of `LATELY` alone

    @classmethod
    def of(cls, claim: Months, origin: Months, place: Months, value: Floats, dates: Months) -> "Growth":
        """Sum claims' values for each pair of ages.

        `value` is a claim's total at the valuation in `place`, wherever it may have changed, in order of time.
        """
        previous = np.where(np.append(False, claim[1:] == claim[:-1]), np.roll(value, 1), 0.0)
        change, shape = value - previous, (int(max(origin.max(), dates[0])) + 1, len(dates))

        def grid(values: Floats) -> Floats:
            return np.bincount(origin * shape[1] + place, values, shape[0] * shape[1]).reshape(shape).astype(float)

        origins, later = np.nonzero(np.arange(shape[0])[:, None] >= dates[None, :-1])
        ages, pair = np.unique([origins - dates[later], origins - dates[later + 1]], axis=1, return_inverse=True)
        totals, squares = grid(change).cumsum(1), grid(value**2 - previous**2).cumsum(1)
        starts, ends = totals[origins, later], totals[origins, later + 1]

        def pooled(values: Floats) -> Floats:
            return np.bincount(pair, values, ages.shape[1]).astype(float)

        start, end, size = pooled(starts), pooled(ends), pooled(squares[origins, later + 1]).clip(min=1e-50)
        rate = np.divide(end, start, out=np.ones(len(end)), where=start > 0) - 1
        moved, crossed, moves = (
            pooled(grid(v)[origins, later + 1]) for v in (change**2, change * previous, change != 0)
        )
        scatter = (moved - 2 * rate * crossed + rate**2 * pooled(squares[origins, later])).clip(min=0)
        by_chance = size * _smoothed(scatter, size, moves, ages)
        # Reserves are often reviewed together, so months of loss may differ by more than their claims imply.
        scatter = np.maximum(scatter, pooled((ends - (1 + rate[pair]) * starts) ** 2) * moves / (moves + OWN_VARIANCE))
        scatter = size * _smoothed(scatter, size, moves, ages)
        # As if one more claim had moved, so that a link with no movement is not certain.
        one = (value**2).mean() if len(value) else 0.0
        lately = np.array([[pooled(sums * (dates[later + 1] < since)) for sums in (starts, ends)] for since in LATELY])
        variance, chance = (np.array([scatter, by_chance]) + one) / np.maximum(end, 1e-50) ** 2
        return cls(ages[0], ages[1], start, end, variance, chance, lately)

    def change(self) -> float:
        """Return how far development has lately differed from before, beyond chance, in logarithms.

        After a change in reserving or in handling, the old pattern does not say how much of today's claims is known.
        """
        sizes, stage = [0.0], np.digitize(self.before, AGES)
        for start, end in self.lately:
            share = start / self.start.clip(min=1e-50)
            both = (share > 0.02) & (share < 0.98) & (self.end > 0)
            # Between yearly valuations, each month of age is spanned by twelve pairs.
            share, weight = share[both], 1 / (self.after - self.before)[both]
            now, then = end[both] / start[both], (self.end - end)[both] / (self.start - start)[both]
            gap = (now - then) * self.start[both] / self.end[both]
            gaps = np.bincount(stage[both], weight * gap)
            variances = np.bincount(stage[both], weight**2 * self.chance[both] / (share * (1 - share)))
            sizes.append(float(np.sqrt((gaps**2 - CHANCE**2 * variances).clip(min=0).sum())))
        return max(sizes)


def _smoothed(scatter: Floats, size: Floats, moves: Floats, ages: Months) -> Floats:
    """Return each link's scatter for a unit of size, borrowing from its neighbours.

    Links that happened not to move would otherwise count for most, and hide a tail.
    """
    gap, age = ages[1] - ages[0], np.log(ages.mean(0) + 1)
    near = np.exp(-0.5 * ((age[:, None] - age) / 0.25) ** 2)
    credibility = moves / (moves + OWN_VARIANCE)
    return np.asarray(credibility * scatter / size + (1 - credibility) * gap * (near @ scatter) / (near @ (size * gap)))


def measure(movements: pd.DataFrame, dates: Months) -> tuple[Links, Links, Links]:
    """Return one peril's links for counts, for severity, and for the excess over the cap beyond those two.

    `movements` has `claim`, `origin` and `booked` (as months), `amount`, and the claim's `counted` and `cap`.
    """
    if len(dates) < 2 or movements.empty:
        return Links(), Links(), Links()
    # A storm's claims are often handled apart, and would outweigh all the months of their age.
    counts_by_origin = pd.Series(np.bincount(movements.drop_duplicates("claim")["origin"]))
    usual = counts_by_origin.rolling(13, center=True, min_periods=1).median()
    ordinary = (counts_by_origin <= BURST * usual + OWN_VARIANCE).to_numpy()[movements["origin"]]
    movements = movements[ordinary] if ordinary.any() else movements
    place = np.searchsorted(-dates, -movements["booked"].to_numpy())
    sums = {"amount": "sum", "origin": "first", "counted": "first", "cap": "first"}
    steps = movements.assign(place=place).groupby(["claim", "place"], as_index=False).agg(sums)
    total = steps.groupby("claim")["amount"].cumsum().to_numpy().clip(min=0)
    capped = np.minimum(total, steps["cap"].to_numpy())
    claim, origin, place = (steps[name].to_numpy() for name in ("claim", "origin", "place"))
    counts, amounts, excess = (
        Growth.of(claim, origin, place, values, dates)
        for values in (steps["counted"].to_numpy(float), capped, total - capped)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        by_count, by_amount = (np.log(sums.end / sums.start) for sums in (counts, amounts))
        # Half a large claim on each side, so that growth from nothing still counts.
        half = (total - capped)[total > capped].mean() / 2 if (total > capped).any() else np.nan
        by_excess = np.log((excess.end + half) / (excess.start * np.exp(by_amount) + half))
        of_size = np.maximum(amounts.variance - counts.variance, 0.3 * amounts.variance)
        of_excess = excess.variance * (excess.end / (excess.end + half)) ** 2 + (half / (excess.end + half)) ** 2
        return (
            _usable(counts, by_count, counts.variance),
            _usable(amounts, by_amount - by_count, of_size),
            _usable(excess, by_excess, of_excess),
        )


def _usable(sums: Growth, growth: Floats, variance: Floats) -> Links:
    variance = variance + (ROUGHNESS * growth) ** 2 + 1e-9
    kept = np.isfinite(growth) & np.isfinite(variance) & (sums.end > 0)
    ages = {"before": sums.before[kept], "after": sums.after[kept]}
    return Links(**ages, growth=growth[kept], variance=variance[kept], change=sums.change())
