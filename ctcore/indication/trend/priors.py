"""What is believed of time before the claims are seen. Every part has a prior, and none has a gate.

Columns run over the future months, furthest first, and then over the past ones, latest first.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctcore.arrays import Floats
from ctcore.indication.history import History
from ctcore.indication.trend.sampling import SpikeSlabTerm

FUTURE = 12  # months
OLDER = 60  # months of development beyond the oldest age seen, for later extracts
INFLATION = 0.04  # a year: where a severity's trend starts from
FREQUENCY_TREND, SEVERITY_TREND = (0.02, 0.06), (0.04, 0.10)  # standard deviations: usual, and now and then
UNUSUAL = 0.25  # the chance of the second
SHIFT_CHANCE, EVENT_CHANCE = 0.003, 0.015  # a month
COVER_CHANCE = 0.002  # a quarter
DRIFT = {0.0005: 0.68, 0.002: 0.18, 0.005: 0.085, 0.012: 0.04, 0.024: 0.015}  # a month, with its chance
SCATTER = {0.003: 0.4, 0.01: 0.2, 0.02: 0.16, 0.04: 0.11, 0.08: 0.06, 0.16: 0.03, 0.32: 0.02, 0.64: 0.02}
YEARLY_SCATTER = {0.01: 0.3, 0.03: 0.35, 0.06: 0.2, 0.12: 0.1, 0.25: 0.05}  # where only whole years can be seen
ONE_OFF = -0.3  # an event that cuts claims by more than this, in logarithms, is not expected again

# Development is a sum of curves in age. For each, its scale in months and its size.
DECAYS = {0.5: 0.8, 1: 0.8, 2: 0.6, 4: 0.5, 8: 0.4, 16: 0.35, 32: 0.35, 64: 0.2}
ENDINGS = {4: 0.3, 8: 0.3, 14: 0.25, 24: 0.25, 40: 0.2}  # these start slowly, and end more abruptly
CHANGED = 1.5  # the size of each curve after a change in development, over the change that was measured


@dataclass(frozen=True)
class Calendar:
    """The months of a history and of the year after it, and the terms that run over them."""

    history: History

    @cached_property
    def years(self) -> Floats:
        """The years from the day that the files were drawn to the middle of each month."""
        return -(np.arange(-FUTURE, self.history.months) + 0.5) / 12

    @cached_property
    def blocks(self) -> Floats:
        """The runs of months that share an event, and between which the level can shift: (months, blocks)."""
        in_block = self.history.blocks[:, None] == np.unique(self.history.blocks)
        return np.vstack([np.zeros((FUTURE, in_block.shape[1])), in_block])

    @property
    def by_year(self) -> bool:
        """Whether nothing within the latest years can be seen."""
        return bool(self.blocks.sum(0)[:2].max() > 3)

    def terms(
        self, trend: tuple[float, float], shifts: Floats, events: Floats, event: SpikeSlabTerm
    ) -> dict[str, SpikeSlabTerm]:
        """Return the terms of one series, by name.

        `shifts` and `events` are their chances in each block. `event` has the size of one.
        """
        years, lengths, span = self.years[:, None], self.blocks.sum(0), self.history.months / 12
        by_year = self.by_year
        waves = 2 * np.pi * years * [1, 2, 3]
        bends = -np.arange(1, min(span - 0.9, 6), 0.5)
        # Terms of cover, such as a deductible, change as policies renew.
        reworded = -np.arange(0.25, min(span - 0.4, 5), 0.25)
        renewed = ((years - reworded) / self.history.term).clip(0, 1)
        return {
            "level": SpikeSlabTerm(np.ones_like(years), 3.0),
            "trend": SpikeSlabTerm(years, *trend, chance=UNUSUAL),
            "bends": SpikeSlabTerm(np.maximum(bends - years, 0), 1e-4, 0.07, chance=0.008),
            "season": SpikeSlabTerm(
                np.hstack([np.cos(waves), np.sin(waves)]),
                np.tile([0.02, 0.01, 0.005], 2),
                np.tile([0.25, 0.12, 0.08], 2),
                np.tile([0.4, 0.2, 0.1], 2),
            ),
            "shifts": SpikeSlabTerm(
                np.cumsum(self.blocks[:, ::-1], axis=1)[:, ::-1][:, 1:],
                np.sqrt(lengths[1:]),
                0.25,
                shifts[1:],
                scales=DRIFT,
            ),
            "cover": SpikeSlabTerm(renewed, 1e-4, 0.25, chance=COVER_CHANCE * shifts.any()),
            "events": SpikeSlabTerm(
                self.blocks,
                1.0 if by_year else lengths**-0.5,
                event.slab / np.sqrt(lengths),
                events,
                event.slab_mean / lengths,
                scales=YEARLY_SCATTER if by_year else SCATTER,
                learns_chance=event.learns_chance,
            ),
        }

    def chances(self, monthly: float) -> Floats:
        """Return each block's chance of something that has a `monthly` chance."""
        return np.asarray(1 - (1 - monthly) ** self.blocks.sum(0))


COUNT_EVENT = SpikeSlabTerm(np.zeros(0), 1.0, slab=1.0, slab_mean=0.4, learns_chance=True)
SEVERITY_EVENT = SpikeSlabTerm(np.zeros(0), 1.0, slab=0.5)


def trend_spread(spreads: tuple[float, float]) -> float:
    """Return the standard deviation of a trend's prior, given its usual one and its rarer one."""
    return float(np.sqrt(np.average(np.square(spreads), weights=[1 - UNUSUAL, UNUSUAL])))


def changed_development(ages: int, change: float) -> SpikeSlabTerm:
    """Return the prior of how far today's share known may lie from the pattern, if development has lately changed."""
    curves = development(ages, lean=0, slow=1, steps=False)
    slab = min(CHANGED * change, 0.35)
    return SpikeSlabTerm(curves.columns[:, 3:], slab / 200, slab, 0.5, starts_wide=True)


def development(ages: int, *, lean: float, slow: float, size: float = 1.0, steps: bool = True) -> SpikeSlabTerm:
    """Return the prior of the logarithm of the share that is known at each age in months.

    `lean` is how many standard deviations short of ultimate a curve is expected to start, and `slow` the chance of each
    curve that lasts for years.
    """
    age = np.arange(ages)[:, None] + 0.5
    decays, endings = np.array(list(DECAYS)), np.array(list(ENDINGS))
    # Without a step for each early age, a pattern that ends abruptly would get a false tail.
    early = np.array([*range(1, 13), 15, 18, 21, 24, 30, 36] if steps else [], dtype=float)
    columns = np.hstack([np.exp(-age / decays), np.exp(-((age / endings) ** 2)), age < early])
    slab = size * np.concatenate([list(DECAYS.values()), list(ENDINGS.values()), 0.3 / early])
    chance = np.concatenate(
        [
            np.where(decays <= 4, 0.4, slow * (8 / decays) ** 0.5),
            np.full(len(endings), slow / 3),
            np.full(len(early), 0.08),
        ]
    )
    leans = np.arange(len(slab)) < len(decays) + len(endings)
    return SpikeSlabTerm(columns, slab / 200, slab, chance, -lean * slab * leans, starts_wide=True)
