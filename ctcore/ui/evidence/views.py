"""The drill-down's place, kept in the address so that it can be shared: ?in=2:0,3&in=5:1&by=4&across=6&rows=all"""

from typing import Any
from urllib.parse import urlencode

import streamlit as st

from ctcore.analysis.layout import Layout, Sample
from ctcore.errors import InputError
from ctcore.review import disclosure
from ctcore.review.paper import View
from ctcore.review.results import Results
from ctcore.ui import session
from ctcore.workflows.documents.editions import Findings

MOST_IN_A_LINK = 500  # levels


def from_address(results: Results) -> View:
    """Read the view from the page's address, and refuse one that this review does not have."""
    address, layout = st.query_params, results.layout
    try:
        filters = [(j, bands.split(",")) for j, _, bands in (part.partition(":") for part in address.get_all("in"))]
        view = View.model_validate(
            {
                "filters": filters,
                "by": address.get("by", session.leading_column(results, layout.segments)),
                "across": address.get("across"),
                "sample": address.get("rows", "holdout"),
                "part": layout.part,
            }
        )
        columns = {view.by, view.by if view.across is None else view.across, *dict(view.filters)}
        if columns <= set(layout.segments) and all(
            0 <= b < len(layout.bandings[j].labels) for j, bands in view.filters for b in bands
        ):
            return view
    except ValueError:
        pass
    address.from_dict({"review": address["review"]})
    raise InputError(
        "That link does not describe a view of this review. Reload the page to start from the whole portfolio."
    )


def address_of(view: View) -> dict[str, Any]:
    """Return the query that leads to a view."""
    place = {
        "in": [f"{j}:{','.join(map(str, bands))}" for j, bands in view.filters],
        "by": view.by,
        "across": view.across,
        "rows": view.sample,
        "part": view.part or None,
    }
    return {name: value for name, value in place.items() if value not in (None, [])}


def segment_links(findings: Findings, sample: Sample) -> dict[str, str]:
    """Return the drill-down's address for each one-way segment and each column's pooled levels, by name."""
    results = findings.results
    links: dict[str, str] = {}
    for j in results.layout.segments:
        by = next((other for other in results.layout.segments if other != j), j)
        start = "drill_down?" + urlencode(session.place_of(findings.review, findings.part) | {"by": by, "rows": sample})
        bands = range(len(results.layout.bandings[j].labels))
        links |= {results.full_label(j, band): f"{start}&in={j}:{band}" for band in bands}
        if 0 < len(small := sorted(results.small_bands(j, sample))) <= MOST_IN_A_LINK:
            links[f"{results.name(j)}: {disclosure.pooled_name(len(small))}"] = (
                f"{start}&in={j}:{','.join(str(int(band)) for band in small)}"
            )
    return links


def go(view: View, **changes: object) -> None:
    """Move to a view that differs from this one in some fields."""
    kept = {name: st.query_params[name] for name in ("review", "version", "part") if name in st.query_params}
    st.query_params.from_dict({**kept, **address_of(view.model_copy(update=changes))})


def narrow(view: View, layout: Layout, chosen: dict[int, list[int]]) -> None:
    """Go into the chosen bands, and show the next column that is still open."""
    filters = {j: bands for j, bands in view.filters if j not in chosen} | chosen
    still_open = [j for j in layout.segments if j not in filters or len(filters[j]) > 1]
    go(
        view,
        filters=list(filters.items()),
        by=view.by if view.by in still_open else next(iter(still_open), view.by),
        across=None,
    )
