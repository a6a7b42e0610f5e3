"""Draws charts with Plotly. Categories stand at numbered places, so `01` stays a label and a click names a place."""

from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go

from ctcore.render import scales, theme
from ctcore.review.sections import Chart, HeatMap, Series
from ctcore.wording import FORMATS, Style, shown

MOST_WRAPPED = 10  # labels
_AXIS: dict[str, Any] = {"automargin": True, "fixedrange": True, "tickfont": {"size": 13}}


def figure(chart: Chart | HeatMap, *, dark: bool = False) -> go.Figure:
    """Draw a chart for the screen."""
    drawn = _heat_map(chart) if isinstance(chart, HeatMap) else _chart(chart, theme.PALE_INK if dark else theme.INK)
    return drawn.update_layout(
        title={"text": _text(chart.title), "font": {"size": 15}, "y": 0.98, "yanchor": "top"},
        xaxis=_AXIS | {"title": _text(chart.x_title if isinstance(chart, HeatMap) else scales.x_title(chart))},
        yaxis=_AXIS | {"title": _text(chart.y_title)},
        legend={"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0, "font": {"size": 13}},
        margin={"t": 75, "b": 10, "l": 10, "r": 10},
        height=420,
    )


def _text(text: str) -> str:
    # Plotly reads tags, and sets anything between dollar signs as mathematics.
    return escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def _ticks(labels: Any) -> dict[str, Any]:
    lines = theme.in_lines(list(labels), 14, 2) if len(labels) <= MOST_WRAPPED else None
    lines = lines or [[theme.short(label)] for label in labels]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": ["<br>".join(map(_text, label_lines)) for label_lines in lines],
        # Slanted labels of two lines would run into each other.
        "autotickangles": [0, 90] if any(len(label_lines) > 1 for label_lines in lines) else [0, 30, 90],
        "ticklabeloverflow": "allow",  # or a slanted last label is dropped
        "zeroline": False,
        "showgrid": False,
    }


def _tick_format(style: Style) -> str:
    """Return a format that gives each tick just the decimals that it needs, so that no two read alike."""
    pattern = FORMATS[style]
    sign_or_commas = pattern[0] if pattern[0] in "+," else ""
    return sign_or_commas + ("~%" if "%" in pattern else "~f")


def _chart(chart: Chart, ink: str) -> go.Figure:
    categorical, number = chart.x_style == "text", FORMATS[chart.style]
    x = list(range(len(chart.x))) if categorical else scales.places(chart).tolist()
    names = [_text(v) if isinstance(v, str) else shown(v, chart.x_style) for v in chart.x]
    drawn = go.Figure(
        layout={
            "barmode": "group" if theme.side_by_side(chart) else "overlay",
            "showlegend": len(chart.series) > 1 or bool(chart.exposure),
        }
    )
    drawn.update_layout(xaxis=_ticks(chart.x) if categorical else {"tickformat": _tick_format(chart.x_style)})
    if chart.log_from:
        places, labels = scales.ticks(chart)
        drawn.update_layout(xaxis={"tickvals": places, "ticktext": labels, "zeroline": False})
    drawn.update_layout(yaxis={"tickformat": _tick_format(chart.style)})
    if chart.exposure:
        bars = scales.exposure_bars(chart)
        drawn.add_bar(
            x=bars.places.tolist() if bars.is_binned else x,
            y=bars.heights.tolist(),
            name=chart.exposure_title or "Exposure",
            yaxis="y2",
            # Or it would take its turn among markers that stand abreast.
            **({"width": 0.8, "offset": -0.4} if categorical else {}),
            marker_color="rgba(138,143,152,0.28)",
            hovertext=["In this bar"] * len(bars.places) if bars.is_binned else names,
            hovertemplate=f"%{{hovertext}}: %{{y:,.0f}} {chart.exposure_title.lower()}<extra></extra>",
        )
        right = _AXIS | {"title": chart.exposure_title, "overlaying": "y", "side": "right", "showgrid": False}
        right |= {"tickmode": "auto", "nticks": 5, "tickformat": ",~f"}
        drawn.update_layout(yaxis2=right | {"range": [0, 2.5 * bars.heights.max()]}, yaxis={"rangemode": "tozero"})
    for series in chart.series:
        hover: dict[str, Any] = {
            "name": _text(series.name),
            "hovertext": names,
            "hovertemplate": f"%{{hovertext}}: %{{customdata:{number}}}",
            "customdata": list(series.values),
        }
        colour = theme.COLOURS.get(series.meaning, ink)
        if theme.is_marked(chart, series):
            _add_markers(drawn, series, x, colour, hover)
        else:
            _add_bars_or_line(drawn, series, x, colour, categorical, hover)
    if not chart.ordered:
        # Plotly sets markers abreast without moving their places, which a click must name.
        for place, trace in enumerate(drawn.select_traces({"mode": "markers"})):
            trace.offsetgroup = str(place)
        drawn.update_layout(scattermode="group", scattergap=0.5)
    if chart.reference:
        drawn.add_hline(
            chart.reference[0],
            line={"dash": "dot", "color": theme.GREY},
            annotation_text=chart.reference[1],
            annotation_position="top left",
        )
    drawn.update_layout(yaxis={"range": theme.y_range(chart)})
    if categorical:
        drawn.update_layout(xaxis={"range": [-0.6, len(x) - 0.4]})
    return drawn


def _add_markers(drawn: go.Figure, series: Series, x: list[Any], colour: str, hover: dict[str, Any]) -> None:
    values, bars = np.asarray(series.values, dtype=float), None
    if series.low is not None and series.high is not None:
        low, high = np.asarray([series.low, series.high], dtype=float)
        bars = {"array": high - values, "arrayminus": values - low, "thickness": 1.2, "width": 3}
    marker = {"color": colour, "size": 8, "symbol": theme.marker(series)[0]}
    drawn.add_scatter(x=x, y=values, mode="markers", marker=marker, error_y=bars, **hover)


def _add_bars_or_line(
    drawn: go.Figure, series: Series, x: list[Any], colour: str, categorical: bool, hover: dict[str, Any]
) -> None:
    values = np.asarray(series.values, dtype=float)
    if series.mark == "bar":
        drawn.add_bar(x=x, y=values, base=series.low, marker_color=colour, **hover)
        for place, top, label in theme.bar_labels(series):
            look = {"font": {"size": 11, "color": theme.INK}, "bgcolor": "rgba(255,255,255,0.85)", "borderpad": 0}
            drawn.add_annotation(x=x[place], y=top, text=_text(label), yanchor="bottom", showarrow=False, **look)
    else:
        if series.low is not None and series.high is not None:
            known = np.flatnonzero(np.isfinite(np.asarray(series.low, dtype=float))).tolist()
            edge = [*(series.high[i] for i in known), *(series.low[i] for i in known[::-1])]
            drawn.add_scatter(
                x=[x[i] for i in (*known, *known[::-1])],
                y=edge,
                fill="toself",
                fillcolor=colour,
                opacity=0.2,
                mode="none",
                showlegend=False,
                hoverinfo="skip",
            )
        line = {
            "color": colour,
            "dash": theme.DASHES.get(series.meaning, ["solid"])[0],
            "width": 1.5 if series.meaning in theme.DASHES else 2.5,
        }
        drawn.add_scatter(
            x=x, y=values, mode="lines+markers" if categorical else "lines", line=line, marker={"size": 5}, **hover
        )
        if labelled := [k for k, label in enumerate(series.labels) if label]:
            drawn.add_scatter(
                x=[x[k] for k in labelled],
                y=values[labelled],
                mode="markers+text",
                text=[_text(series.labels[k]) for k in labelled],
                textposition="top right",
                marker={"color": colour, "size": 6},
                cliponaxis=False,
                showlegend=False,
                hoverinfo="skip",
            )


def _heat_map(chart: HeatMap) -> go.Figure:
    """Draw a heat map under square markers, because Plotly's own cannot be selected."""
    values = np.array(chart.values, dtype=float)
    y, x = np.indices(values.shape).reshape(2, -1)
    low, high = theme.AE_RANGE
    drawn = go.Figure(
        go.Heatmap(
            z=values,
            zmin=low,
            zmax=high,
            colorscale=theme.DIVERGING,
            xgap=2,
            ygap=2,
            hoverinfo="skip",
            colorbar={"title": "A/E"},
        )
    )
    drawn.add_scatter(
        x=x,
        y=y,
        mode="markers+text",
        text=[f"{v:.2f}" if np.isfinite(v) else "" for v in values.flat],
        textfont={"color": theme.INK, "size": 11},
        marker={"symbol": "square", "size": 24, "opacity": 0},
        hovertext=[note for row in chart.notes for note in row],
        hoverinfo="text",
    )
    return drawn.update_layout(
        xaxis=_ticks(chart.x), yaxis=_ticks(chart.y) | {"range": [len(chart.y) - 0.5, -0.5]}, showlegend=False
    )
