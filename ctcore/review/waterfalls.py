"""The bars of a waterfall, each with its figure."""

from collections.abc import Sequence

import numpy as np

from ctcore.review.sections import Series
from ctcore.wording import Style, shown

MOST_LABELLED = 12  # of the largest steps, or the figures would run into each other


def waterfall(reached: Sequence[float], names: tuple[str, str, str], style: Style) -> list[Series]:
    """Return the bars from the first figure `reached`, by each step, to the last.

    `names` are those of the first and last bars, of the steps up, and of the steps down.
    """
    steps, gap, base = np.diff(reached), [np.nan], [0, *reached[:-1], 0]
    ends = [reached[0], *gap * len(steps), reached[-1]]
    rises, falls = ([*gap, *np.where(which, steps, np.nan), *gap] for which in (steps >= 0, steps < 0))
    least = np.sort(np.abs(steps))[-MOST_LABELLED:].min(initial=np.inf)

    def label(step: float) -> str:
        """Write a step. One in a percentage is in points."""
        figure = shown(step, style).removesuffix("%")
        if not abs(step) >= least:
            return ""
        return f"+{figure}" if step >= 0 else figure

    end_labels = ["" if np.isnan(end) else shown(end, style) for end in ends]
    points = " (points)" if style == "percent" else ""
    return [
        Series(names[0], "price", "bar", ends, base, labels=end_labels),
        Series(names[1] + points, "up", "bar", rises, base, labels=list(map(label, rises))),
        Series(names[2] + points, "down", "bar", falls, base, labels=list(map(label, falls))),
    ]
