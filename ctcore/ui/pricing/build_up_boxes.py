"""The boxes in which a preparer types a build-up. Rate adequacy and Rates both use them."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from ctcore.analysis import covers
from ctcore.indication.build_up import COVER_ITEMS, ITEMS, BuildUp
from ctcore.portfolio.spelling import folded, names_as_known
from ctcore.pricing.build_up_file import build_up_of
from ctcore.ui import show
from ctcore.ui.forms import Form
from ctcore.ui.pricing.percentages import from_percent, in_percent
from ctcore.workflows.documents.editions import Findings

IN_A_ROW = 4
_TITLES = {
    "reinsurance": "Reinsurance (% of cost)",
    "fixed_expense": "Fixed expense",
    "commission": "Commission (%)",
    "variable_expense": "Variable expense (%)",
    "profit": "Profit (%)",
    "target_ratio": "Or target ratio (%)",
    "tax": "Premium tax (%)",
}
_HELP = {
    "reinsurance": "Its cost, net of expected recoveries.",
    "fixed_expense": "Once for each policy, whatever it covers.",
    "commission": "In any channel that has no figure of its own.",
    "target_ratio": "Claims, reinsurance and fixed expenses over premium. Profit is then what is left.",
    "tax": "Charged on top of the premium and add-ons. It is in no ratio or limit.",
}


class BuildUpBoxes:
    """The boxes of one form. The choice of channel column is drawn at once, as it decides which others there are."""

    def __init__(self, findings: Findings, form: Form, stored: BuildUp | None) -> None:
        self.form, self.stored, self.words = form, stored or BuildUp(), findings.results.words
        layout = findings.scored.layout
        self.covers = [name for name in covers.covers_in(layout, findings.scored.columns) if name]
        columns = covers.channel_levels(layout)
        was = next((name for name in columns if folded(name) == folded(self.stored.channel_column or "")), None)
        self.column = st.selectbox(
            options=list(columns), index=None, placeholder="None", width=320, **form.box("Commission differs by", was)
        )
        self.levels = columns[self.column] if self.column else []
        names = names_as_known(self.stored.channel_names, self.levels) if self.column == was else []
        self.commissions = dict(zip(names, self.stored.commissions.tolist(), strict=False))

    def draw(self) -> Callable[[], BuildUp]:
        """Draw the boxes, and return what makes a build-up of them."""
        general, given = {}, self.stored.model_dump(exclude_defaults=True)
        for item, place in zip(ITEMS, _places(len(ITEMS)), strict=False):
            title = self.words.heading(self.words.of_each(_TITLES[item], "for")) if item == "fixed_expense" else None
            general[item] = self._box(place, item, title or _TITLES[item], given.get(item), help=_HELP.get(item))
        channels = []
        for level, place in zip(self.levels, _places(len(self.levels)), strict=False):
            label = show.literal(f"Commission for {self.column} {level} (%)")
            if (commission := self._box(place, "commission", label, self.commissions.get(level))) is not None:
                channels.append({"channel": level, "commission": commission})
        fields = _given(general) | {"covers": self._by_cover(), "channels": channels, "channel_column": self.column}
        return lambda: build_up_of(fields)

    def _by_cover(self) -> list[dict[str, Any]]:
        if not self.covers:
            return []
        st.caption("A cover's own figure takes the place of the one above. Its fixed expense adds to the policy's.")
        stored, by_cover = {folded(terms.cover): terms for terms in self.stored.covers}, []
        for place, item in zip(st.columns(1 + len(COVER_ITEMS))[1:], COVER_ITEMS, strict=True):
            place.caption(_TITLES[item])
        for cover in self.covers:
            first, *places = st.columns(1 + len(COVER_ITEMS), vertical_alignment="center")
            first.text(cover)
            figures = {}
            for item, place in zip(COVER_ITEMS, places, strict=True):
                label = show.literal(f"{_TITLES[item]} for {cover}")
                was = getattr(stored.get(folded(cover)), item, None)
                figures[item] = self._box(place, item, label, was, label_visibility="collapsed")
            if given := _given(figures):
                by_cover.append({"cover": cover} | given)
        return by_cover

    def _box(self, place: Any, item: str, label: str, stored: float | None, **more: Any) -> float | None:
        is_money = item == "fixed_expense"
        shown = float(stored) if is_money and stored is not None else in_percent(stored)
        typed: float | None = place.number_input(
            value=None, format="%g", step=0.5, **self.form.box(label, shown), **more
        )
        return typed if typed is None or is_money else from_percent(typed)


def _places(count: int) -> list[Any]:
    return [place for _ in range(0, count, IN_A_ROW) for place in st.columns(IN_A_ROW)]


def _given(figures: dict[str, float | None]) -> dict[str, Any]:
    return {item: figure for item, figure in figures.items() if figure is not None}
