"""One colour for each meaning, from the Okabe-Ito palette, which colour-blind readers can tell apart."""

import textwrap

import numpy as np

from ctcore.review.sections import Chart, Series, Status

BLUE, ORANGE, GREEN, PURPLE = "#1B7FC4", "#E69F00", "#009E73", "#CC79A7"
SKY, VERMILION, GREY = "#56B4E9", "#D55E00", "#8A8F98"
INK, PALE_INK = "#1F2430", "#ECEEF2"
COLOURS = {
    "price": BLUE, "incumbent": ORANGE, "outside": ORANGE, "gbm": GREEN, "glm": PURPLE, "flat": GREY, "classical": GREY,
    "prior_weight": "#8465C9", "up": VERMILION, "down": SKY, "premium": VERMILION, "fitted": SKY,
    **{f"series {i}": colour for i, colour in enumerate([BLUE, "#B8A024", "#2AA6A6", "#8C564B", GREY])},
}  # fmt: skip
# Rivals differ in their dashes too, for a pack printed in black and white. Each is Plotly's name and matplotlib's.
DASHES = {"incumbent": ("dash", "--"), "gbm": ("dashdot", "-."), "glm": ("dot", ":")}
DASHES |= dict.fromkeys(["flat", "classical", "premium", "fitted"], DASHES["incumbent"])
# Where no line joins them, models differ in their markers instead.
MARKERS = {"price": ("square", "s"), "gbm": ("triangle-up", "^"), "glm": ("triangle-down", "v")}
OTHER_MARKER = ("diamond", "D")
DIVERGING = [BLUE, "#F4F4F4", VERMILION]
AE_RANGE = (0.5, 1.5)
HEADROOM = 1.6  # times a chart's highest value, beyond which a thin segment's interval is cut off
LARGE_SHARE, TINY_SHARE = 0.02, 0.005  # of its exposure
STATUS_COLOURS: dict[Status, str] = {
    "red": "#B42318",
    "amber": "#A15C00",
    "green": "#067647",
    "grey": "#5D6470",
    "not tested": "#5D6470",
}


def short(label: str) -> str:
    """Cut a label to fit under a chart."""
    return label if len(label) <= 26 else f"{label[:25]}…"


def wrapped(title: str, width: int) -> list[str]:
    """Wrap a title in at most two lines."""
    return textwrap.wrap(title, width, max_lines=2, placeholder="…")


def in_lines(labels: list[str], width: int, most: int) -> list[list[str]] | None:
    """Wrap each label in at most so many lines, or return None if one would have to be cut."""
    lines = [textwrap.wrap(label, max(width, 1), break_long_words=False) for label in labels]
    fits = all(len(of_label) <= most and all(len(line) <= width for line in of_label) for of_label in lines)
    return lines if fits else None


def is_marked(chart: Chart, series: Series) -> bool:
    """Say whether a series is drawn as markers, with error bars if it has an interval."""
    return series.mark == "point" or (series.mark == "line" and not chart.ordered)


def marker(series: Series) -> tuple[str, str]:
    """Return a series' marker, by Plotly's name and by matplotlib's."""
    return ("circle", "o") if series.mark == "point" else MARKERS.get(series.meaning, OTHER_MARKER)


def shift(chart: Chart, place: int) -> float:
    """Return how far a series' markers stand aside, so that unordered ones' error bars do not hide each other."""
    if chart.ordered or chart.x_style != "text":
        return 0.0
    return (place - (len(chart.series) - 1) / 2) * min(0.16, 0.7 / len(chart.series))


def bar_labels(series: Series) -> list[tuple[int, float, str]]:
    """Return each label of some bars, with its place and height: on top, or half way up one that starts from nil."""
    bases = [0.0] * len(series.values) if series.low is None else series.low
    heights = [base + max(value, 0) if base else value / 2 for base, value in zip(bases, series.values, strict=True)]
    return [(k, heights[k], label) for k, label in enumerate(series.labels) if label]


def side_by_side(chart: Chart) -> bool:
    """Say whether any bars share a place. Those that never do each take the whole of it."""
    bars = [np.isfinite(np.asarray(series.values, dtype=float)) for series in chart.series if series.mark == "bar"]
    return len(bars) > 1 and bool((np.sum(bars, axis=0) > 1).any())


def y_range(chart: Chart) -> tuple[float, float] | None:
    """Set the vertical axis where an automatic one would magnify a trifle, or be stretched by a thin segment."""
    values = np.concatenate([np.asarray(series.values, dtype=float) for series in chart.series])
    bounded = [series for series in chart.series if series.mark != "bar" and series.high is not None]
    if not bounded or not np.isfinite(values).any():
        return None
    edges = np.concatenate([values, *(np.asarray([s.low, s.high], dtype=float).ravel() for s in bounded)])
    reference = chart.reference[0] if chart.reference else 0
    # Only exposure bars can show the reader why an interval runs off the chart.
    top = max(_top(chart), HEADROOM * reference) if chart.exposure else 0
    if 0 < top < np.nanmax(edges):
        return min(0.0, float(np.nanmin(edges))), top
    if reference > 0 and not chart.exposure and np.nanmax(np.abs(edges / reference - 1)) < 0.1:
        return 0.89 * reference, 1.11 * reference
    return None


def _top(chart: Chart) -> float:
    """Return the height that shows every line, all of each large segment's intervals, and the foot of every other."""
    share = np.asarray(chart.exposure, dtype=float) / np.nansum(chart.exposure or [])
    heights = []
    for series in chart.series:
        values = np.asarray(series.values, dtype=float)
        if series.low is not None and series.high is not None:
            heights.append(1.05 * np.asarray(series.high, dtype=float)[share >= LARGE_SHARE])
            if series.meaning == "actual":
                values = np.where(share < TINY_SHARE, series.low, values)
        heights.append(HEADROOM * values)
    return float(np.nanmax(np.concatenate(heights)))
