"""Names the lasting shifts and the events that are more likely than not."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from ctcore.arrays import Floats
from ctcore.indication.history import History
from ctcore.indication.outlook import ShiftOrEvent
from ctcore.indication.trend.fitting import PerilFit
from ctcore.indication.trend.priors import FUTURE
from ctcore.portfolio.periods import day_of

LEAST_SHIFT, LEAST_EVENT = 0.05, 0.15  # in logarithms
WINDOW = 6  # months within which a shift's date may be in doubt


def shifts_and_events(history: History, fit: PerilFit) -> list[ShiftOrEvent]:
    """Return one peril's likely shifts and events, oldest first.

    Those that are less sure are not named, but still count in the answer and its range.
    """
    likely = list(_events(history, fit.counts.events + fit.severity.events))
    likely += _shifts(history, fit.counts.shifts[:, FUTURE - 1 :], "frequency")
    likely += _shifts(history, fit.severity.shifts[:, FUTURE - 1 :], "severity")
    return sorted(likely, key=lambda finding: finding.first)


def _events(history: History, events: Floats) -> Iterator[ShiftOrEvent]:
    size = np.median(events, axis=0)
    for sign in (1, -1):
        for newest, stop in _runs(sign * size > LEAST_EVENT):
            first, last = day_of(history.edges[stop]), day_of(history.edges[newest] - 1)
            yield ShiftOrEvent(
                kind="event", measure="cost", first=first, last=last, change=np.expm1(size[newest:stop]).mean()
            )


def _shifts(history: History, path: Floats, measure: Literal["frequency", "severity"]) -> Iterator[ShiftOrEvent]:
    """Yield the likely shifts in a `path`, which starts with the first future month."""
    months = np.arange(path.shape[1])
    newer, older = (months - WINDOW // 2).clip(min=0), (months + WINDOW // 2).clip(max=months[-1])
    size, steps = np.median(path[:, newer] - path[:, older], axis=0), -np.diff(path.mean(0))
    for sign in (1, -1):
        for newest, stop in _runs(sign * size > LEAST_SHIFT):
            newest, stop = max(newest - 1, 0), min(stop, months[-1])
            # The months in which most of it came.
            busy = newest + np.flatnonzero(sign * steps[newest:stop] >= (sign * steps[newest:stop]).max() / 2)
            change = np.expm1(np.median(path[:, newest] - path[:, stop]))
            if len(busy) and sign * change > LEAST_SHIFT:
                first, last = (day_of(min(history.edges[at], history.edges[0] - 1)) for at in (busy[-1], busy[0]))
                yield ShiftOrEvent(kind="shift", measure=measure, first=first, last=last, change=change)


def _runs(flags: np.ndarray) -> list[tuple[int, int]]:
    changes = np.diff(np.pad(flags, 1).astype(int))
    return list(zip(np.flatnonzero(changes > 0).tolist(), np.flatnonzero(changes < 0).tolist(), strict=True))
