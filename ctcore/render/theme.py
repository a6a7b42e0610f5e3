"""One colour for each meaning, from the Okabe-Ito palette, which colour-blind readers can tell apart."""

import textwrap

import numpy as np

from ctcore.review.sections import Chart, Status

BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, GREY = (
    "#1B7FC4",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#8A8F98",
)
INK, PALE_INK = "#1F2430", "#ECEEF2"
COLOURS = {
    "price": BLUE, "incumbent": ORANGE, "gbm": GREEN, "glm": PURPLE, "flat": GREY, "classical": GREY,
    "prior_weight": "#8465C9", "up": VERMILION, "down": SKY, "premium": VERMILION, "fitted": SKY,
    **{f"series {i}": colour for i, colour in enumerate([BLUE, "#B8A024", "#2AA6A6", "#8C564B", GREY])},
}  # fmt: skip
# Rivals differ in their dashes too, for a pack printed in black and white. Each is Plotly's name and matplotlib's.
DASHES = {"incumbent": ("dash", "--"), "gbm": ("dashdot", "-."), "glm": ("dot", ":")}
DASHES |= dict.fromkeys(["flat", "classical", "premium", "fitted"], DASHES["incumbent"])
DIVERGING = [BLUE, "#F4F4F4", VERMILION]
AE_RANGE = (0.5, 1.5)
STATUS_COLOURS: dict[Status, str] = {
    "red": "#B42318",
    "amber": "#A15C00",
    "green": "#067647",
    "grey": "#5D6470",
    "not tested": "#5D6470",
}


def short(label: str) -> str:
    return label if len(label) <= 26 else f"{label[:25]}…"


def wrapped(title: str, width: int) -> list[str]:
    return textwrap.wrap(title, width, max_lines=2, placeholder="…")


def side_by_side(chart: Chart) -> bool:
    """Bars that never share a place each take the whole of it."""
    bars = [np.isfinite(np.asarray(series.values, dtype=float)) for series in chart.series if series.mark == "bar"]
    return len(bars) > 1 and bool((np.sum(bars, axis=0) > 1).any())


def y_range(chart: Chart) -> tuple[float, float] | None:
    """Where an automatic axis would mislead, by magnifying a trifle or by making room for one thin interval."""
    values = np.concatenate([np.asarray(series.values, dtype=float) for series in chart.series])
    bounded = [series for series in chart.series if series.mark != "bar" and series.high is not None]
    if not bounded or not np.isfinite(values).any():
        return None
    edges = np.concatenate([values, *(np.asarray([s.low, s.high], dtype=float).ravel() for s in bounded)])
    reference = chart.reference[0] if chart.reference else 0
    top = 1.6 * max(float(np.nanmax(values)), reference)
    if top > 0 and (edges > top).any():
        return min(0.0, float(np.nanmin(edges))), top
    if reference > 0 and not chart.exposure and np.nanmax(np.abs(edges / reference - 1)) < 0.1:
        return 0.89 * reference, 1.11 * reference
    return None
