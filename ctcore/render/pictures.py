"""Draws charts as pictures for documents, with matplotlib, which needs no browser."""

import io
import pickle
import threading
import warnings
from collections.abc import Callable
from typing import Any, Literal

import matplotlib
import numpy as np
from cachetools import LRUCache, cached
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from ctcore.render import scales, theme
from ctcore.render.fonts import Fonts
from ctcore.review.sections import Chart, HeatMap
from ctcore.wording import FORMATS, Style, in_full

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 7.5,
    "svg.hashsalt": "ctcore",
    "axes.spines.top": False,
    "axes.edgecolor": theme.GREY,
    "axes.linewidth": 0.5,
    "axes.titley": 1.0,  # there are no titles, and matplotlib would measure every label to find room for one
    "xtick.color": theme.INK,
    "ytick.color": theme.INK,
}
_BAR_LABEL: dict[str, Any] = {"fontsize": 7, "bbox": {"facecolor": "white", "alpha": 0.85, "pad": 0.5, "linewidth": 0}}
# What fits along the foot of a chart: letters between one axis and between two, and slanted labels.
LETTERS_ACROSS, MOST_SLANTED = (100, 88), 28
MOST_SHORT_SERIES = 5  # with more, the legend would leave a short chart no room
_DRAWING = threading.Lock()  # matplotlib's settings are global


# A chart holds lists, which cannot be hashed.
@cached(LRUCache(256), key=lambda *request: pickle.dumps(request), lock=threading.Lock())
def picture(chart: Chart | HeatMap, kind: Literal["svg", "png"], fonts: Fonts) -> bytes:
    """Draw a chart. Pictures are kept: they take most of a document's time, and a signed one has those of its draft."""
    with _DRAWING, matplotlib.rc_context(_STYLE | {"font.family": fonts.families}), warnings.catch_warnings():
        for path in set(map(str, fonts.files)) - {font.fname for font in fontManager.ttflist}:
            fontManager.addfont(path)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        is_tall = isinstance(chart, HeatMap) or len(chart.series) > MOST_SHORT_SERIES
        figure = Figure((6.6, 3.4 if is_tall else 2.7), dpi=170, layout="constrained")
        axes = figure.add_subplot()
        x_title = chart.x_title if isinstance(chart, HeatMap) else scales.x_title(chart)
        axes.set(xlabel=" ".join(theme.wrapped(x_title, 50)), ylabel="\n".join(theme.wrapped(chart.y_title, 30)))
        if isinstance(chart, HeatMap):
            _heat_map(axes, chart)
        else:
            _chart(axes, chart)
        content = io.BytesIO()
        # savefig would draw each figure twice.
        if kind == "svg":
            undated = {"Date": None, "Creator": None}
            FigureCanvasSVG(figure).print_svg(content, metadata=undated)  # type: ignore[no-untyped-call]
        else:
            FigureCanvasAgg(figure).print_png(content)  # type: ignore[no-untyped-call]
    return content.getvalue()


def _label_places(axes: Axes, labels: Any, *, ordered: bool = False) -> None:
    places, letters = range(len(labels)), LETTERS_ACROSS[len(axes.figure.axes) > 1]
    if lines := theme.in_lines(list(map(str, labels)), letters // max(len(labels), 1) - 1, 4):
        axes.set_xticks(places, ["\n".join(wrapped) for wrapped in lines], fontsize=7)
        return
    names = [theme.short(label) for label in labels]
    if len(names) > MOST_SLANTED and ordered:
        step = 1 + (len(names) - 1) // MOST_SLANTED
        places, names = places[::step], names[::step]
    if len(names) > MOST_SLANTED:
        axes.set_xticks(places, names, rotation=90, fontsize=min(7, 330 / len(names)))
    else:
        axes.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor", fontsize=7)


def _formatter(style: Style) -> Callable[[float, float], str]:
    """Return a function that writes a tick. It is rounded first, since a tick at nil can be 1e-17."""
    if "%" in FORMATS[style]:
        return lambda value, _: f"{in_full(round(100 * value, 12))}%"
    return lambda value, _: in_full(round(value, 12), ",")


def _chart(axes: Axes, chart: Chart) -> None:
    categorical = chart.x_style == "text"
    x = scales.places(chart)
    width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1)
    abreast = sum(series.mark == "bar" for series in chart.series) if theme.side_by_side(chart) else 1
    handles: list[Any] = []
    axes.use_sticky_edges = not any(series.mark == "bar" and series.low for series in chart.series)  # a waterfall
    for place, series in enumerate(chart.series):
        colour, values = theme.COLOURS.get(series.meaning, theme.INK), np.asarray(series.values, dtype=float)
        low, high = (None if edge is None else np.asarray(edge, dtype=float) for edge in (series.low, series.high))
        if series.mark == "bar":
            offset = (place % abreast - (abreast - 1) / 2) * width / abreast
            handles.append(axes.bar(x + offset, values, width / abreast, low, color=colour))
            for k, top, label in theme.bar_labels(series):
                axes.annotate(label, (x[k], top), (0, 2), textcoords="offset points", ha="center", **_BAR_LABEL)
                axes.set_ymargin(0.1)
        elif theme.is_marked(chart, series):
            reach = None if low is None or high is None else np.abs([values - low, high - values])
            look: dict[str, Any] = {"color": colour, "markersize": 3, "linewidth": 0.7, "zorder": 5}
            handles.append(
                axes.errorbar(x + theme.shift(chart, place), values, reach, fmt=theme.marker(series)[1], **look)
            )
        else:
            dashed = series.meaning in theme.DASHES
            handles += axes.plot(
                x,
                values,
                theme.DASHES[series.meaning][1] if dashed else "-",
                color=colour,
                linewidth=1 if dashed else 1.5,
                marker="." if categorical else "",
                markersize=4,
            )
            if low is not None and high is not None:
                axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
            for k in np.flatnonzero(np.array(series.labels, dtype=str) != "").tolist():
                axes.plot(x[k], values[k], ".", color=colour, markersize=5)
                axes.annotate(series.labels[k], (x[k], values[k]), (3, 3), textcoords="offset points", fontsize=7)
    names = [series.name if len(series.name) < 40 else theme.short(series.name) for series in chart.series]
    if chart.reference:
        handles.append(axes.axhline(chart.reference[0], color=theme.GREY, linestyle=":", linewidth=1))
        names.append(chart.reference[1])
    axes.spines["right"].set_visible(False)
    if chart.exposure:
        volume = axes.twinx()
        axes.set(zorder=1, facecolor="none")  # in front of the bars
        bars = scales.exposure_bars(chart)
        handles.append(volume.bar(bars.places, bars.heights, bars.width, color=theme.GREY, alpha=0.28))
        names.append(chart.exposure_title or "Exposure")
        volume.set(ylim=(0, 2.5 * bars.heights.max()), ylabel=chart.exposure_title)
        volume.yaxis.set_major_formatter(_formatter("count"))
        bottom = min(0.0, axes.dataLim.y0) if np.isfinite(axes.dataLim.y0) else 0
        axes.set_ylim(bottom, 1.05 * axes.get_ylim()[1] - 0.05 * bottom)
    axes.set_ylim(theme.y_range(chart))
    axes.yaxis.set_major_formatter(_formatter(chart.style))
    axes.grid(axis="y", color=theme.GREY, alpha=0.15)
    axes.set_axisbelow(True)
    if categorical:
        _label_places(axes, chart.x, ordered=chart.ordered)
        axes.set_xlim(-0.6, len(x) - 0.4)
    elif chart.log_from:
        axes.set_xticks(*scales.ticks(chart))
    else:
        axes.xaxis.set_major_formatter(_formatter(chart.x_style))
    if len(handles) > 1:
        axes.figure.legend(
            handles,
            names,
            loc="outside upper left",
            ncols=6 if sum(len(name) + 6 for name in names) < 120 else 3,
            frameon=False,
            columnspacing=1,
            handlelength=1.6,
            fontsize=7,
        )


def _heat_map(axes: Axes, chart: HeatMap) -> None:
    values = np.array(chart.values, dtype=float)
    colours = LinearSegmentedColormap.from_list("", theme.DIVERGING)
    axes.pcolormesh(
        np.arange(len(chart.x) + 1) - 0.5, np.arange(len(chart.y) + 1) - 0.5, values, cmap=colours, clim=theme.AE_RANGE
    )
    for row, column in np.argwhere(np.isfinite(values)):
        axes.text(column, row, f"{values[row, column]:.2f}", ha="center", va="center", fontsize=6.5)
    _label_places(axes, chart.x)
    axes.set_yticks(range(len(chart.y)), [theme.short(label) for label in chart.y])
    axes.invert_yaxis()
