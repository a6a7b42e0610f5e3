"""Where a chart's numbers stand along its axis, and how its exposure is drawn there."""

from dataclasses import dataclass

import numpy as np

from ctcore.arrays import Floats
from ctcore.review.sections import Chart

EXPOSURE_BINS = 40
MOST_BARS_ACROSS = 250  # at the width of the narrowest; any more would be too thin to see
LEAST_TICKS = 4


@dataclass(frozen=True)
class ExposureBars:
    """A chart's exposure. It `is_binned` in even steps along the axis where a bar for each value could not be seen."""

    places: Floats
    heights: Floats
    width: float
    is_binned: bool = False


def _placed(chart: Chart, values: Floats) -> Floats:
    return np.arcsinh(values / chart.log_from) if chart.log_from else values


def places(chart: Chart) -> Floats:
    """Return where each of a chart's categories or numbers stands."""
    if chart.x_style == "text":
        return np.arange(len(chart.x), dtype=float)
    return _placed(chart, np.asarray(chart.x, dtype=float))


def x_title(chart: Chart) -> str:
    return f"{chart.x_title} (log scale)" if chart.log_from else chart.x_title


def ticks(chart: Chart) -> tuple[Floats, list[str]]:
    """Return the places and labels of round numbers along a logarithmic axis."""
    assert chart.log_from
    values = np.asarray(chart.x, dtype=float)
    powers = 10.0 ** np.arange(np.floor(np.log10(chart.log_from)), np.log10(np.abs(values).max()) + 1)
    for digits in ([1], [1, 2, 5], range(1, 10)):
        sizes = np.outer(powers, digits).ravel()
        sizes = sizes[sizes >= chart.log_from / 2]
        marks = np.concatenate([-sizes[::-1], [0], sizes])
        marks = marks[(marks >= values.min()) & (marks <= values.max())]
        if len(marks) >= LEAST_TICKS:
            break
    return _placed(chart, marks), [f"{mark:,.10g}" for mark in marks]


def exposure_bars(chart: Chart) -> ExposureBars:
    """Return the bars of a chart's exposure."""
    x, exposure = places(chart), np.asarray(chart.exposure, dtype=float)
    gap = float(np.diff(x).min()) if len(x) > 1 else 1.0
    if chart.x_style == "text" or np.ptp(x) <= MOST_BARS_ACROSS * gap:
        return ExposureBars(x, exposure, 0.8 * gap)
    # Each band's exposure is spread from halfway to one neighbour to halfway to the next.
    ends, edges = np.array([x[0], *(x[1:] + x[:-1]) / 2, x[-1]]), np.linspace(x[0], x[-1], EXPOSURE_BINS + 1)
    heights = np.diff(np.interp(edges, ends, np.append(0, exposure.cumsum())))
    return ExposureBars((edges[1:] + edges[:-1]) / 2, heights, 0.9 * (edges[1] - edges[0]), is_binned=True)
