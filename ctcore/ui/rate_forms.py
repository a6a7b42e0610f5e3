"""The forms with which a preparer changes rates. Every change is stored at once, so a refresh loses nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from ctcore.errors import InputError
from ctcore.models.tables.factors import Factor
from ctcore.rates import changes as kinds
from ctcore.rates.book import Book
from ctcore.rates.changes import AnyChange
from ctcore.rates.reading import read_changes, where
from ctcore.review import rate_tables
from ctcore.ui import session, uploads
from ctcore.ui.judgement_forms import target_of
from ctcore.workflows import portfolios, proposing
from ctcore.workflows.editions import Findings

Make = Callable[[str], Sequence[AnyChange]]  # given the reason


@dataclass(frozen=True)
class Editor:
    findings: Findings
    book: Book
    number: int  # of the draft, so that boxes are empty again after each change

    def _key(self, name: str) -> str:
        return f"{name} {self.findings.review.id} {self.number}"

    def _apply(self, name: str, make: Make, label: str = "Apply") -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            reason = st.text_input("Reason", key=self._key(f"reason {name}"), max_chars=2000)
            asked = st.form_submit_button(label, key=self._key(f"apply {name}"), type="primary")
        if asked:
            with session.attempt():
                if not reason.strip():
                    raise InputError("Give a reason. It goes into the pack, with your name.")
                proposing.add(self.findings.workspace, self.findings.review, make(reason))
                st.rerun()

    def of_factor(self, factor: Factor) -> None:
        tools = {"Multiply": self._multiply, "Set": self._set, "Group": self._group}
        if factor.points:
            tools |= {"Band": self._band, "Smooth": self._smooth, "Make monotone": self._monotone}
        if self.book.has_current:
            tools["Go part of the way"] = self._part_way
        chosen = st.segmented_control(
            "Change", list(tools), default="Multiply", required=True, key=f"tool {bool(factor.points)}"
        )
        with st.form(self._key(f"form {factor.name} {chosen}"), border=False):
            with st.container(horizontal=True):
                make = tools[chosen](factor)
            self._apply("factor", make)

    def _where(self, factor: Factor) -> Callable[[], dict[str, Any]]:
        if not factor.points:
            levels = st.multiselect("Levels", [*factor.levels, "(any other value)"])
        else:
            low = st.number_input("From", value=None, format="%g", placeholder="The lowest")
            high = st.number_input("To, inclusive", value=None, format="%g", placeholder="The highest")

        def chosen() -> dict[str, Any]:
            found = {"low": low, "high": high} if factor.points else {"levels": tuple(levels)}
            if all(value in (None, ()) for value in found.values()):
                raise InputError(f"Say which {'values' if factor.points else 'levels'} of {factor.name} to change.")
            return {"factor": factor.name} | found

        return chosen

    def _multiply(self, factor: Factor) -> Make:
        chosen, by = (
            self._where(factor),
            st.number_input("By", value=None, format="%g", placeholder="0.9 takes 10% off"),
        )
        return lambda reason: [kinds.Scale(**chosen(), multiplier=_given(by, "multiplier"), reason=reason)]

    def _set(self, factor: Factor) -> Make:
        chosen, to = self._where(factor), st.number_input("Relativity", value=None, format="%g")
        return lambda reason: [kinds.Set(**chosen(), relativity=_given(to, "relativity"), reason=reason)]

    def _group(self, factor: Factor) -> Make:
        chosen = self._where(factor)
        return lambda reason: [kinds.Group(**chosen(), reason=reason)]

    def _band(self, factor: Factor) -> Make:
        text = st.text_input("New bands start at", placeholder="25, 30, 50, 70")

        def make(reason: str) -> list[AnyChange]:
            starts = pd.to_numeric(
                pd.Series(text.replace(";", " ").replace(", ", " ").split(), dtype="str"), errors="coerce"
            )
            if starts.empty or not np.isfinite(starts).all():
                raise InputError(
                    "Give numbers with a comma and a space between them, and no thousands mark: 25, 30, 50."
                )
            return [kinds.Band(factor=factor.name, starts=tuple(starts), reason=reason)]

        return make

    def _smooth(self, factor: Factor) -> Make:
        widths = {"Lightly": 0.15, "Moderately": 0.3, "Firmly": 0.6}
        how = st.selectbox("How much", list(widths), 1)
        return lambda reason: [kinds.Smooth(factor=factor.name, width=widths[how], reason=reason)]

    def _monotone(self, factor: Factor) -> Make:
        way = st.selectbox("As it rises, the relativity", ["Never falls", "Never rises"])
        return lambda reason: [kinds.Monotone(factor=factor.name, rising=way == "Never falls", reason=reason)]

    def _part_way(self, factor: Factor) -> Make:
        share = st.number_input("Share of the move from current (%)", value=50.0, format="%g", step=5.0)
        name = factor.name if st.selectbox("For", ["This factor", "Every factor"]) == "This factor" else None
        return lambda reason: [kinds.PartWay(factor=name, share=_share(share, "share", 0, 100), reason=reason)]

    def table(self, factor: Factor, table: pd.DataFrame) -> None:
        columns = rate_tables.columns(self.findings.results, factor.name, table)
        formats = {"count": "%,.0f", "2": "%.2f", "3": "%.3f", "change": "%+.1f%%"}
        config: dict[str, Any] = {
            name: st.column_config.NumberColumn(title, format=formats[style])
            for name, (title, style) in columns.items()
            if style != "text"
        }
        config |= {
            "level": st.column_config.TextColumn("Level"),
            "proposed": st.column_config.NumberColumn("Proposed (type here)", format="%.3f"),
        }
        with st.form(self._key(f"table {factor.name}"), border=False):
            edited = st.data_editor(
                table.assign(change=100 * table["change"])[list(columns)].reset_index(drop=True),
                hide_index=True,
                column_config=config,
                disabled=[name for name in columns if name != "proposed"],
                placeholder="",
            )

            def make(reason: str) -> list[AnyChange]:
                rows = table.assign(typed=edited["proposed"].to_numpy()).dropna(subset="typed")
                return [
                    kinds.Set(factor=factor.name, **_values_of(row), relativity=row["typed"], reason=reason)
                    for _, row in rows[~np.isclose(rows["typed"], rows["proposed"], rtol=1e-9)].iterrows()
                ]

            self._apply("table", make, "Apply the edits")

    def upload(self, factor: Factor, table: pd.DataFrame) -> None:
        template = pd.DataFrame({"factor": factor.name, "level": table["level"], "now": table["proposed"].round(4)})
        template = template.assign(multiplier="", relativity="", reason="")
        st.download_button("Download this table, to fill in", lambda: portfolios.as_csv(template), "changes.csv")
        st.caption("Fill in a multiplier or a relativity on the rows to change. One file can change several factors.")
        numbers = [other.name for other in self.book.factors if other.points]
        with uploads.answers(self._key("upload")) as answers, st.form(self._key("upload"), border=False):
            file = st.file_uploader("A file of changes", uploads.KINDS)

            def make(reason: str) -> Sequence[AnyChange]:
                if not file:
                    raise InputError("Choose a file first.")
                with uploads.on_disk(self.findings.workspace, file) as path:
                    if not (found := read_changes(path, numbers, reason, **answers)):
                        raise InputError(f"No row of {path.name} has a multiplier or a relativity filled in.")
                    return found

            self._apply("upload", make, "Apply the file")

    def of_all_factors(self) -> None:
        steps: dict[str, type[kinds.TablesOnly | kinds.Refit | kinds.Rebase]] = {
            "Tables only: a base rate and one table for each factor, as a rating engine loads them": kinds.TablesOnly,
            "Refit the other factors around those changed so far": kinds.Refit,
            "Only rebase, to the fitted model's total": kinds.Rebase,
        }
        with st.form(self._key("all"), border=False):
            chosen = st.radio("Step", list(steps), label_visibility="collapsed")
            self._apply("all", lambda reason: [steps[chosen](reason=reason)])

    def of_level(self, changes: kinds.Changes) -> None:
        (aim, limits), target, response = (
            kinds.standing(changes),
            self.findings.review.paper.target,
            self.findings.results.response,
        )
        money = self.book.is_premium
        with st.form(self._key("level"), border=False):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                first = (
                    aim.ratio if isinstance(aim, kinds.TargetRatio) else target.ratio if target and not aim else None
                )
                ratio = _percent_box("Target ratio (%)", first) if money else None
                change = _percent_box(
                    "Or overall change (%)" if money else "Overall change (%)", getattr(aim, "change", None)
                )
                held = getattr(aim or target, "fixed_expense", 0.0)
                expense = (
                    st.number_input(response.heading("Fixed expense for a policy-year"), value=float(held), format="%g")
                    if money
                    else 0.0
                )
            with st.container(horizontal=True):
                cap = floor = None
                if self.book.has_current:
                    cap = _percent_box("Largest rise (%)", limits.cap if limits else None)
                    floor = _percent_box(
                        "Largest fall (%)", abs(limits.floor) if limits and limits.floor is not None else None
                    )
                least = limits.minimum if limits and limits.minimum else None
                minimum = (
                    st.number_input(response.heading("Minimum premium"), value=least, format="%g", placeholder="None")
                    if money
                    else None
                )

            def make(reason: str) -> list[AnyChange]:
                new: list[AnyChange] = []
                # Whichever of the two was just typed is the one meant.
                typed_change = change is not None and change != _in_percent(getattr(aim, "change", None))
                if change is not None and ratio is not None and typed_change == (ratio != _in_percent(first)):
                    raise InputError("Give a target ratio or an overall change, not both.")
                if change is not None and (typed_change or ratio is None):
                    new.append(
                        kinds.TargetChange(
                            change=_share(change, "change", -90, 300), fixed_expense=expense, reason=reason
                        )
                    )
                elif ratio is not None:
                    new.append(kinds.TargetRatio(ratio=target_of(ratio).ratio, fixed_expense=expense, reason=reason))
                if cap is not None or floor is not None or minimum:
                    rise = None if cap is None else _share(cap, "largest rise", 0, 1000)
                    fall = None if floor is None else -_share(abs(floor), "largest fall", 0, 99)
                    new.append(kinds.Limits(cap=rise, floor=fall, minimum=minimum or 0, reason=reason))
                elif limits:
                    raise InputError("To have no limits, take them out of the list of changes.")
                standing = [old.model_dump(exclude={"reason", "author"}) for old in (aim, limits) if old]
                return [one for one in new if one.model_dump(exclude={"reason", "author"}) not in standing]

            self._apply("level", make)
        if money and target and not aim:
            st.caption("The ratio shown is the paper's target. Apply it, or type an overall change to use instead.")


def _values_of(row: "pd.Series") -> dict[str, Any]:
    return (
        where(row["level"], is_number=False)
        if pd.isna(row["lowest"])
        else {"low": row["lowest"], "high": row["highest"]}
    )


def _in_percent(share: float | None) -> float | None:
    return None if share is None else round(100.0 * share, 8)


def _percent_box(label: str, share: float | None) -> float | None:
    return st.number_input(label, value=_in_percent(share), format="%g", step=0.5, placeholder="None")


def _given(value: float | None, name: str) -> float:
    if value is None:
        raise InputError(f"Give the {name}.")
    return value


def _share(percent: float, name: str, low: float, high: float) -> float:
    if not low <= percent <= high:
        raise InputError(f"The {name} must be between {low:g}% and {high:g}%.")
    return round(percent / 100, 10)
