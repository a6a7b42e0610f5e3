"""The forms with which a preparer changes rates. Every change is stored at once, so a refresh loses nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor
from ctcore.pricing import changes as kinds
from ctcore.pricing import grid
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import AnyChange
from ctcore.pricing.reading import read_changes, where
from ctcore.review.topics.rates import rate_tables, short_tariffs
from ctcore.tariff.bands import band_name
from ctcore.ui import show
from ctcore.ui.forms import Form
from ctcore.ui.importing import uploads
from ctcore.ui.pricing.build_up_boxes import BuildUpBoxes
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions
from ctcore.workflows.pricing import proposing

Make = Callable[[str], Sequence[AnyChange]]  # given the reason


@dataclass(frozen=True)
class Editor:
    """The forms that add changes to one review's draft."""

    findings: Findings
    book: RenewalBook

    def form(self, name: str) -> Form:
        review = self.findings.review.id
        return Form(self.findings.workspace, f"rates {review} {name}", versions.draft_of(review))

    def apply(self, form: Form, make: Make, label: str = "Apply") -> None:
        """Draw the box for a reason, and the button that adds the changes which `make` gives."""
        with st.container(horizontal=True, vertical_alignment="bottom"):
            reason = st.text_input(max_chars=2000, **form.box("Reason"))
            asked = form.pressed(label, submits=True, type="primary")

        def apply() -> None:
            if not reason.strip():
                raise InputError("Give a reason. It goes into the pack, with your name.")
            proposing.add(self.findings.workspace, self.findings.review, make(reason))

        if asked:
            form.do(apply)

    def of_factor(self, factor: Factor) -> None:
        """Draw the choice of a change to one factor, and its form."""
        tools = {"Multiply": self._multiply, "Set": self._set, "Group": self._group}
        if factor.points:
            tools |= {"Band": self._band, "Smooth": self._smooth, "Make monotone": self._monotone}
        if self.book.has_current:
            tools["Go part of the way"] = self._part_way
        chosen = st.segmented_control(
            "Change", list(tools), default="Multiply", required=True, key=f"tool {bool(factor.points)}"
        )
        form = self.form(f"{chosen} {factor.name}")
        with st.form(form.key, border=False):
            with st.container(horizontal=True):
                make = tools[chosen](form, factor)
            self.apply(form, make)

    def _where(self, form: Form, factor: Factor) -> Callable[[], dict[str, Any]]:
        if not factor.points:
            levels = st.multiselect(options=[*factor.levels, "(any other value)"], **form.box("Levels"))
        else:
            low = st.number_input(value=None, format="%g", placeholder="The lowest", **form.box("From"))
            high = st.number_input(value=None, format="%g", placeholder="The highest", **form.box("To, inclusive"))

        def chosen() -> dict[str, Any]:
            values = {"low": low, "high": high} if factor.points else {"levels": tuple(levels)}
            if all(value in (None, ()) for value in values.values()):
                raise InputError(f"Say which {'values' if factor.points else 'levels'} of {factor.name} to change.")
            return {"factor": factor.name} | values

        return chosen

    def _multiply(self, form: Form, factor: Factor) -> Make:
        chosen = self._where(form, factor)
        by = st.number_input(value=None, format="%g", placeholder="0.9 takes 10% off", **form.box("By"))
        return lambda reason: [kinds.Multiply(**chosen(), multiplier=required(by, "multiplier"), reason=reason)]

    def _set(self, form: Form, factor: Factor) -> Make:
        chosen, to = self._where(form, factor), st.number_input(value=None, format="%g", **form.box("Relativity"))
        return lambda reason: [kinds.Set(**chosen(), relativity=required(to, "relativity"), reason=reason)]

    def _group(self, form: Form, factor: Factor) -> Make:
        chosen = self._where(form, factor)
        return lambda reason: [kinds.Group(**chosen(), reason=reason)]

    def _band(self, form: Form, factor: Factor) -> Make:
        text = st.text_input(placeholder="25, 30, 50, 70", **form.box("New bands start at"))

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

    def _smooth(self, form: Form, factor: Factor) -> Make:
        widths = {"Lightly": 0.15, "Moderately": 0.3, "Firmly": 0.6}
        how = st.selectbox("How much", list(widths), 1)
        return lambda reason: [kinds.Smooth(factor=factor.name, width=widths[how], reason=reason)]

    def _monotone(self, form: Form, factor: Factor) -> Make:
        way = st.selectbox("As it rises, the relativity", ["Never falls", "Never rises"])
        return lambda reason: [kinds.Monotone(factor=factor.name, rising=way == "Never falls", reason=reason)]

    def _part_way(self, form: Form, factor: Factor) -> Make:
        share = st.number_input("Share of the move from current (%)", value=50.0, format="%g", step=5.0)
        name = factor.name if st.selectbox("For", ["This factor", "Every factor"]) == "This factor" else None
        return lambda reason: [kinds.PartWay(factor=name, share=as_share(share, "share", 0, 100), reason=reason)]

    def table(self, factor: Factor, table: pd.DataFrame) -> None:
        """Draw a factor's table, in which relativities can be typed."""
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
        form, state = self.form(f"table {factor.name}"), st.session_state
        # Edits are held by their place in the table, so while there are any, it keeps the rows that it was drawn with.
        has_edits = state.get(f"grid of {form.key}", {}).get("edited_rows")
        if not has_edits or list(state[f"rows of {form.key}"]["level"]) == list(table["level"]):
            state[f"rows of {form.key}"] = table
        table = state[f"rows of {form.key}"]
        with st.form(form.key, border=False):
            edited = st.data_editor(
                table.assign(change=100 * table["change"])[list(columns)].reset_index(drop=True),
                hide_index=True,
                column_config=config,
                disabled=[name for name in columns if name != "proposed"],
                placeholder="",
                key=f"grid of {form.key}",
            )

            def make(reason: str) -> list[AnyChange]:
                rows = table.assign(typed=edited["proposed"].to_numpy()).dropna(subset="typed")
                return [
                    kinds.Set(factor=factor.name, **_values_of(row), relativity=row["typed"], reason=reason)
                    for _, row in rows[~np.isclose(rows["typed"], rows["proposed"], rtol=1e-9)].iterrows()
                ]

            self.apply(form, make, "Apply the edits")

    def upload(self, factor: Factor, table: pd.DataFrame) -> None:
        """Offer a factor's table to fill in, and take a file of changes."""
        template = pd.DataFrame({"factor": factor.name, "level": table["level"], "now": table["proposed"].round(4)})
        if "members" in table:
            template = template.assign(level=[_in_a_file(row) for _, row in table.iterrows()]).explode("level")
        template = template.assign(multiplier="", relativity="", reason="")
        show.download("Download this table, to fill in", lambda: portfolios.as_csv(template), "changes.csv")
        st.caption("Fill in a multiplier or a relativity on the rows to change. One file can change several factors.")
        numbers = [other.name for other in self.book.factors if other.points]
        form = self.form("upload")
        with uploads.answers(form.key) as answers, st.form(form.key, border=False):
            file = st.file_uploader("A file of changes", uploads.KINDS, key=f"file of {form.key}")

            def make(reason: str) -> Sequence[AnyChange]:
                if not file:
                    raise InputError("Choose a file first.")
                with uploads.on_disk(self.findings.workspace, file) as path:
                    if not (changes := read_changes(path, numbers, reason, **answers)):
                        raise InputError(f"No row of {path.name} has a multiplier or a relativity filled in.")
                    return changes

            self.apply(form, make, "Apply the file")

    def tables_only(self, changes: kinds.Changes) -> None:
        """Show what each length of tariff costs in accuracy, and offer the choice."""
        with st.spinner("Validating each length of tariff"):
            lengths = proposing.lengths(self.findings.workspace, self.findings.review, changes)
        show.blocks(short_tariffs.to_choose_from(lengths), "lengths")
        st.caption("This keeps a base rate and tables, as a rating engine loads them. It replaces any earlier choice.")
        form, shortest, some = self.form("tables"), "The shortest within noise", "At most so many rows"
        with st.form(form.key, border=False):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                length = st.radio("Length", [shortest, some, "Every row"], horizontal=True)
                rows = st.number_input(min_value=1, max_value=kinds.MOST_ROWS, value=None, **form.box("Rows"))
                two_way = st.checkbox("With two-way tables", disabled=not lengths["two_way"].any())

            def make(reason: str) -> list[AnyChange]:
                if length == some and rows is None:
                    raise InputError("Give the number of rows.")
                if length != some and rows is not None:
                    raise InputError(f"Choose “{some}”, or clear the number of rows.")
                wanted = rows or ("shortest" if length == shortest else "every")
                return [kinds.TablesOnly(rows=wanted, two_way=two_way, reason=reason)]

            self.apply(form, make)

    def of_all_factors(self) -> None:
        """Offer to refit or to rebase."""
        steps: dict[str, type[kinds.Refit | kinds.Rebase]] = {
            "Refit the other factors around those changed so far": kinds.Refit,
            "Only rebase, to the fitted model's total": kinds.Rebase,
        }
        form = self.form("all")
        with st.form(form.key, border=False):
            chosen = st.radio("Step", list(steps), label_visibility="collapsed")
            self.apply(form, lambda reason: [steps[chosen](reason=reason)])

    def of_peril(self, factor: Factor) -> None:
        """Offer to multiply one peril's cost, for every policy or for some values of a factor."""
        form, scopes = self.form(f"peril {factor.name}"), ["Every policy", "Some values of this factor"]
        is_whole = st.segmented_control("For", scopes, default=scopes[0], required=True, key="peril for") == scopes[0]
        with st.form(form.key, border=False):
            with st.container(horizontal=True):
                peril = st.selectbox(
                    options=[peril.name for peril in self.book.perils], index=None, **form.box("Peril")
                )
                chosen = dict if is_whole else self._where(form, factor)
                by = st.number_input(value=None, format="%g", placeholder="1.15 adds 15%", **form.box("By"))

            def make(reason: str) -> list[AnyChange]:
                if not peril:
                    raise InputError("Choose a peril.")
                return [
                    kinds.MultiplyPeril(peril=peril, **chosen(), multiplier=required(by, "multiplier"), reason=reason)
                ]

            self.apply(form, make)
        st.caption(
            "It moves prices, but not the tables shown here. A target still sets the total, so the rest make room."
        )

    def of_build_up(self, changes: kinds.Changes) -> None:
        """Draw the build-up's boxes, filled in from the draft or else from the paper's target."""
        aim, target, form = kinds.standing(changes)[0], self.findings.review.paper.target, self.form("build-up")
        aim = aim if isinstance(aim, kinds.TargetBuildUp) else None
        stored = kinds.build_up_in(changes) or (target.build_up if target else None)
        if stored and not kinds.build_up_in(changes):
            st.caption("These are the figures of the paper's target. Apply them, or change them first.")
        boxes = BuildUpBoxes(self.findings, form, stored)
        with st.form(form.key, border=False, enter_to_submit=False):
            typed = boxes.draw()
            change = percent_box(form, "Then scale to an overall change of (%)", aim.change if aim else None)

            def make(reason: str) -> list[AnyChange]:
                overall = None if change is None else as_share(change, "change", -90, 300)
                new = kinds.TargetBuildUp(build_up=typed(), change=overall, reason=reason)
                return [] if aim and (aim.build_up, aim.change) == (new.build_up, new.change) else [new]

            self.apply(form, make)


def _in_a_file(row: "pd.Series") -> list[str]:
    """Name a row of a short tariff as a file of changes must: each level by itself, and a band by its very edges."""
    if pd.isna(row["lowest"]):
        return [level for level, _ in row["members"]]
    if row[["at_least", "below"]].isna().all():
        return [grid.span(row["lowest"], row["highest"])]
    low, high = np.nan_to_num(row["at_least"], nan=-np.inf), np.nan_to_num(row["below"], nan=np.inf)
    return [band_name(low, high)]


def _values_of(row: "pd.Series") -> dict[str, Any]:
    """Return the fields of a change that pick out the values in a table's row."""
    if "members" in row and pd.isna(row["lowest"]):
        return {"levels": tuple(level for level, _ in row["members"])}
    if "members" in row and row[["at_least", "below"]].notna().any():
        return where(_in_a_file(row)[0], is_number=True)
    if pd.isna(row["lowest"]):
        return where(row["level"], is_number=False)
    return {"low": row["lowest"], "high": row["highest"]}


def unless_standing(new: Sequence[AnyChange], standing: AnyChange | None) -> list[AnyChange]:
    """Return the changes, without any that only repeats the one that is standing."""
    unsigned = {"reason", "author", "name"}
    terms = standing.model_dump(exclude=unsigned) if standing else None
    return [change for change in new if change.model_dump(exclude=unsigned) != terms]


def in_percent(share: float | None) -> float | None:
    return None if share is None else round(100.0 * share, 8)


def percent_box(form: Form, label: str, share: float | None) -> float | None:
    return st.number_input(value=None, format="%g", step=0.5, placeholder="None", **form.box(label, in_percent(share)))


def required(value: float | None, name: str) -> float:
    if value is None:
        raise InputError(f"Give the {name}.")
    return value


def as_share(percent: float, name: str, low: float, high: float) -> float:
    """Turn a typed percentage into a share, and refuse one that is not from `low` to `high`."""
    if not low <= percent <= high:
        raise InputError(f"The {name} must be between {low:g}% and {high:g}%.")
    return round(percent / 100, 10)
