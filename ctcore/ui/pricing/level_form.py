"""The form that sets a draft's overall level, and the limits on each policy's change."""

from dataclasses import dataclass

import streamlit as st

from ctcore.errors import InputError
from ctcore.pricing import changes as kinds
from ctcore.pricing.changes import AnyChange
from ctcore.ui.forms import Form
from ctcore.ui.pricing.percentages import as_share, in_percent, percent_box
from ctcore.ui.pricing.rate_forms import Editor, unless_standing


@dataclass(frozen=True)
class TargetBoxes:
    """What the boxes for the target hold. The ratio and the change are in per cent."""

    ratio: float | None
    change: float | None
    fixed_expense: float

    def as_changes(self, before: "TargetBoxes", reason: str) -> list[AnyChange]:
        """Return the target, if there is one. Where both boxes are filled, the one that was just typed is meant."""
        is_new_change, is_new_ratio = self.change != before.change, self.ratio != before.ratio
        if self.change is not None and self.ratio is not None and is_new_change == is_new_ratio:
            raise InputError("Give a target ratio or an overall change, not both.")
        if self.change is not None and (is_new_change or self.ratio is None):
            change = as_share(self.change, "change", -90, 300)
            return [kinds.TargetChange(change=change, fixed_expense=self.fixed_expense, reason=reason)]
        if self.ratio is not None:
            ratio = as_share(self.ratio, "target ratio", 5, 150)
            return [kinds.TargetRatio(ratio=ratio, fixed_expense=self.fixed_expense, reason=reason)]
        return []


@dataclass(frozen=True)
class LimitBoxes:
    """What the boxes for the limits hold. All but the minimum are in per cent."""

    cap: float | None
    table_floor: float | None
    floor: float | None
    minimum: float | None

    def as_changes(self, reason: str) -> list[AnyChange]:
        if self.floor is not None and self.table_floor is not None:
            raise InputError("Limit falls in the tables or at renewal, not both.")
        if (self.cap, self.floor, self.table_floor) == (None, None, None) and not self.minimum:
            return []
        cap = None if self.cap is None else as_share(self.cap, "largest rise", 0, 1000)
        floor, table_floor = _as_fall(self.floor), _as_fall(self.table_floor)
        return [kinds.Limits(cap=cap, floor=floor, table_floor=table_floor, minimum=self.minimum or 0, reason=reason)]


def level_form(editor: Editor, changes: kinds.Changes) -> None:
    """Draw the boxes for the target and the limits, filled in from the draft or else from the paper's target."""
    aim, limits = kinds.standing(changes)
    in_paper, form = editor.findings.review.paper.target, editor.form("level")
    if isinstance(aim, kinds.TargetBuildUp):
        st.caption("The target is the build-up. A ratio or a change that is typed here would take its place.")
        aim = in_paper = None
    elif isinstance(aim, kinds.TargetAfterLapses):
        st.caption("The target is set under Lapses. A ratio or a change that is typed here would take its place.")
    if aim or not (in_paper and in_paper.ratio):
        in_paper = None
    start = aim or in_paper
    ratio, change = getattr(start, "ratio", None), getattr(start, "change", None)
    before = TargetBoxes(in_percent(ratio), in_percent(change), float(getattr(start, "fixed_expense", 0.0)))

    with st.form(form.key, border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if editor.book.is_premium:
                words = editor.findings.results.words
                box = form.box(words.heading(words.of_each("Fixed expense", "for")), before.fixed_expense)
                target = TargetBoxes(
                    percent_box(form, "Target ratio (%)", ratio),
                    percent_box(form, "Or overall change (%)", change),
                    st.number_input(step=1.0, format="%g", **box),
                )
            else:
                target = TargetBoxes(None, percent_box(form, "Overall change (%)", change), 0.0)
        with st.container(horizontal=True):
            typed_limits = _limit_boxes(editor, form, limits)

        def make(reason: str) -> list[AnyChange]:
            new_target, new_limits = target.as_changes(before, reason), typed_limits.as_changes(reason)
            if limits and not new_limits:
                raise InputError("To have no limits, take them out of the list of changes.")
            return [*unless_standing(new_target, aim), *unless_standing(new_limits, limits)]

        editor.apply(form, make)
    if editor.book.has_current:
        st.caption(
            "A limit in the tables moves new business prices too, and some renewals may still fall further. One at "
            "renewal holds every fall, but a renewal that it leaves above the new business price is a red check."
        )
    if editor.book.is_premium and in_paper:
        st.caption("The ratio shown is the paper's target. Apply it, or type an overall change to use instead.")


def _limit_boxes(editor: Editor, form: Form, limits: kinds.Limits | None) -> LimitBoxes:
    cap = table_floor = floor = minimum = None
    if editor.book.has_current:
        cap = percent_box(form, "Largest rise (%)", limits.cap if limits else None)
        table_floor = percent_box(
            form, "Limit falls in the tables (%)", _unsigned(limits.table_floor if limits else None)
        )
        floor = percent_box(form, "Or largest fall at renewal (%)", _unsigned(limits.floor if limits else None))
    if editor.book.is_premium:
        label = editor.findings.results.words.heading("Minimum premium")
        stored = limits.minimum if limits and limits.minimum else None
        minimum = st.number_input(value=None, format="%g", placeholder="None", **form.box(label, stored))
    return LimitBoxes(cap, table_floor, floor, minimum)


def _unsigned(share: float | None) -> float | None:
    return None if share is None else float(abs(share))


def _as_fall(percent: float | None) -> float | None:
    return None if percent is None else -as_share(abs(percent), "largest fall", 0, 99)
