"""The boxes in which a preparer types judgements. They keep what they hold from page to page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.indication.judgements import EVERY_PERIL, LOADINGS, RATE_CHANGES, TRENDS, Judgements
from ctcore.review.topics.adequacy.tables import AdequacyTables, RestatingTables
from ctcore.ui.pricing.percentages import from_percent, in_percent
from ctcore.workflows.documents.editions import Findings

Limits = tuple[float, float]
_BY_PERIL: dict[str, tuple[str, Limits | None]] = {  # each one's label and, if it is typed in per cent, its limits
    "frequency_trend": ("Frequency trend (% a year)", TRENDS),
    "severity_trend": ("Severity trend (% a year)", TRENDS),
    "tail": ("Tail factor", None),
    "event_loading": ("Loading for events (%)", LOADINGS),
}
_BY_YEAR = {"development": "Development, by year of loss", "trend_factors": "Trend factor, by year of loss"}


@dataclass(frozen=True)
class JudgementBoxes:
    """The boxes for one review's judgements."""

    findings: Findings
    basis: Basis
    given: Judgements  # the review's own, from which they start
    _faults: list[str] = field(default_factory=list)

    def _box(self, label: str, start: Any, of: str = "") -> dict[str, Any]:
        """Start a box off with a value. A box that is given its value in any other way cannot be emptied."""
        st.session_state.setdefault(key := f"judged {self.findings.review.id} {label} {of}", start)
        return {"label": label, "key": key, "persist_state": "session"}

    def _number(self, place: Any, label: str, start: float | None, of: str = "", **more: Any) -> float | None:
        typed: float | None = place.number_input(value=None, format="%g", **self._box(label, start, of), **more)
        return typed

    def _share(
        self, place: Any, label: str, start: float | None, limits: Limits, of: str = "", **more: Any
    ) -> float | None:
        typed = self._number(place, label, in_percent(start), of, step=0.5, **more)
        return None if typed is None else self._within(typed, label.partition(" (")[0], limits)

    def _within(self, percent: float, name: str, limits: Limits) -> float:
        if not limits[0] <= percent / 100 <= limits[1]:
            self._faults.append(f"{name} must be between {limits[0]:.0%} and {limits[1]:.0%}, not {percent:g}%.")
        return from_percent(percent)

    def draw(self) -> Callable[[], dict[str, Any]]:
        """Draw the boxes. What they hold is checked only when the result is called."""
        (left, right), given, chosen = st.columns(2), self.given, dict[str, Any]()
        label, suggested = self.findings.results.words.heading("Cap"), f"{self.basis.suggested_cap:,.0f}"
        chosen["cap"] = self._number(left, label, given.cap, step=1000.0, placeholder=f"{suggested}, as suggested")
        chosen["loading"] = self._share(right, "Large-loss loading (% of capped cost)", given.loading, LOADINGS)
        if self.basis.as_at:
            chosen["trend"] = self._share(left, "Trend in the cost of all perils (% a year)", given.trend, TRENDS)
            chosen["rates_from"] = right.date_input(
                value=None,
                min_value=date(1950, 1, 1),
                max_value=date(2100, 1, 1),
                format="DD/MM/YYYY",
                **self._box("Rates start on", given.rates_from),
            )
            chosen |= self._by_peril() | self._in_time()

        def read() -> dict[str, Any]:
            if self._faults:
                raise InputError(" ".join(self._faults))
            return chosen

        return read

    def _in_time(self) -> dict[str, Any]:
        (left, right), given, chosen = st.columns(2), self.given, dict[str, Any]()
        periods = "\n".join("=".join(filter(None, [gap.peril, f"{gap.first}:{gap.last}"])) for gap in given.leave_out)
        chosen["leave_out"] = left.text_area(
            placeholder="2020-03:2021-06\nTheft=2022",
            **self._box("Periods of loss to leave out, one to a line", periods),
        )
        if self.findings.results.portfolio.money.has_premium:
            changes = "\n".join(f"{when}={100 * change:g}" for when, change in given.rate_changes.items())
            box = self._box("Every rate change, in per cent, one to a line", changes)
            chosen["rate_changes"] = self._rate_changes(
                right.text_area(placeholder="2024-07-01=5\n2025-01-01=-2", **box)
            )
        box = self._box("Take it that the level of claims had no lasting shifts", given.lasting_shifts == "none")
        chosen["lasting_shifts"] = "none" if st.checkbox(**box) else "estimate"
        with st.expander("Factors by year, and the term of a policy"):
            chosen |= self._by_year()
            term = f"{12 * self.basis.term:.3g}, as in the data"
            chosen["term_months"] = self._number(
                st, "Months that a policy runs", given.term_months, step=1.0, placeholder=term
            )
        return chosen

    def _rate_changes(self, text: str) -> dict[date, float]:
        changes = {}
        for line in filter(str.strip, text.splitlines()):
            when, _, percent = line.partition("=")
            try:
                day, typed = date.fromisoformat(when.strip()), float(percent.strip().removesuffix("%"))
            except ValueError:
                self._faults.append(f"{line!r} is not a rate change. For 5% from 1 July 2024, write 2024-07-01=5.")
                continue
            if day in changes:
                self._faults.append(f"There are two rate changes on {day}. Give their joint effect once.")
            changes[day] = self._within(typed, f"The rate change on {day}", RATE_CHANGES)
        return changes

    def _by_peril(self) -> dict[str, dict[str, float]]:
        basis, chosen = self.basis, {name: dict[str, float]() for name in _BY_PERIL}
        boxes = {name: box for name, box in _BY_PERIL.items() if basis.has_counts or not name.endswith("_trend")}
        for k, peril in enumerate(basis.perils):
            if len(basis.perils) > 1:
                st.text(peril.name)
            for column, (name, (label, limits)) in zip(st.columns(len(boxes)), boxes.items(), strict=True):
                now = self.given.of_peril(name, peril.name)
                estimated = getattr(basis.outlook.perils[k], name) if basis.outlook else None
                hint = None
                if estimated and not estimated.is_set:
                    figure = f"{100 * estimated.value:z.1f}" if limits else f"{estimated.value:.3f}"
                    hint = f"{figure}, as {'assumed' if estimated.is_assumed else 'estimated'}"
                if limits:
                    value = self._share(column, label, now, limits, peril.name, placeholder=hint)
                else:
                    value = self._number(column, label, now, peril.name, step=0.005, placeholder=hint)
                if value is not None:
                    chosen[name][peril.name if len(basis.perils) > 1 else EVERY_PERIL] = value
        return chosen

    def _by_year(self) -> dict[str, dict[int, float]]:
        results, titles, state = self.findings.results, dict(_BY_YEAR), st.session_state
        if results.portfolio.money.has_premium:
            titles["on_level"] = "On-level factor, by year written"
        of_loss, written = results.tables(RestatingTables).restating, results.tables(AdequacyTables).rate_adequacy
        years = sorted({*of_loss["year"], *written["year"]})
        factors = pd.DataFrame(
            {name: [getattr(self.given, name).get(y) for y in years] for name in titles}, years, dtype=float
        )
        # Streamlit forgets a grid's edits on another page, so it then starts from what it last held.
        if (key := f"judged by year {self.findings.review.id}") not in state:
            state[f"start of {key}"] = state.get(f"last of {key}", factors.rename(index=str).rename_axis("Year"))
        columns = {name: st.column_config.NumberColumn(title, format="%.3f") for name, title in titles.items()}
        edited = state[f"last of {key}"] = st.data_editor(
            state[f"start of {key}"], column_config=columns, disabled=["Year"], placeholder="", key=key
        )
        st.caption("A column with any factor in it is not estimated: an empty year is 1, but trend needs every year.")
        return {name: edited[name].dropna().rename(index=int).to_dict() for name in titles}
