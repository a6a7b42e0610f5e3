"""The forms that say what is assumed of lapses, and aim at a figure after them; and the way to those forms."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from ctcore.errors import InputError
from ctcore.pricing import changes as kinds
from ctcore.review.topics.lapses import presenting as lapses
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.ui import session, show
from ctcore.ui.forms import Form
from ctcore.ui.pricing.percentages import as_share, in_percent, percent_box
from ctcore.ui.pricing.rate_forms import Editor, Make, required, unless_standing
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.pricing import proposing, retention
from ctcore.workspace.records import Model

MODEL, JUDGEMENT = "A retention model", "My own judgement"


def after_lapses(findings: Findings) -> None:
    """Show a proposal's section on lapses, or else lead to where they are set."""
    if findings.results.has(LapseTables):
        show.section(findings.section("lapses"), heading=False)
    else:
        not_assumed(findings)


def not_assumed(findings: Findings) -> None:
    """Say that nothing is assumed of lapses, and lead to the draft in which that is set."""
    if findings.model.is_proposal:
        st.text(f"{lapses.NOT_ASSUMED} A proposal never changes, so set lapses in the draft and make another.")
    else:
        st.text(
            "This is a fitted model, which assumes nothing of lapses. They are set and shown with a draft of rates."
        )
    draft = findings.model.drafted_on or findings.review.id
    session.link("rates", "Go to lapses, on Rates", review=draft[:12], tab="lapses")


def invite(editor: Editor) -> None:
    """Tell a preparer that the draft allows for no lapses, and offer the likeliest retention model."""
    workspace, review = editor.findings.workspace, editor.findings.review
    if not (models := retention.candidates(workspace, review)):
        st.markdown("To allow for lapses, open **Lapses**, under the chart.")
        return
    form = editor.form("invitation")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(f"To allow for lapses, there is a retention model: {models[0].name}.")
        if form.pressed("Use it", help="To choose another, or give your own view, open Lapses under the chart."):
            assumed = kinds.Lapses(model=models[0].id, reason="The retention model that was reviewed in this workspace")
            form.do(lambda: proposing.add(workspace, review, [assumed]))


def of_lapses(editor: Editor, changes: kinds.Changes) -> None:
    """Draw the form for the assumption and, once there is one, that for a target."""
    models, assumed = retention.candidates(editor.findings.workspace, editor.findings.review), kinds.lapses_in(changes)
    source = JUDGEMENT
    if models:
        first = JUDGEMENT if assumed and assumed.judgement else MODEL
        source = st.segmented_control("Lapses follow", [MODEL, JUDGEMENT], default=first, required=True) or first
    form = editor.form(f"lapses {source}")
    with st.form(form.key, border=False):
        make = _of_model(form, models, assumed) if source == MODEL else _of_judgement(form, assumed)
        editor.apply(form, make)
    if source == JUDGEMENT:
        advice = (
            "" if models else " To learn them from data instead, import renewal offers on Portfolios, and review them."
        )
        st.caption(
            "The sensitivity is the percentage off the odds of renewing for each 1% on the price. At 3, a rise of 5% "
            f"takes a retention of 85% to 83%. The paper labels these figures as your judgement.{advice}"
        )
    if assumed:
        _target(editor, changes)


def _if_new(new: dict[str, Any], reason: str, old: kinds.AnyChange | None) -> Sequence[kinds.AnyChange]:
    return unless_standing(kinds.validated([new | {"reason": reason}]), old)


def _of_model(form: Form, models: list[Model], assumed: kinds.Lapses | None) -> Make:
    names = {model.id: model.name for model in models}
    first = assumed.model if assumed and assumed.model in names else models[0].id
    chosen = st.selectbox(options=list(names), format_func=names.__getitem__, **form.box("Retention model", first))
    return lambda reason: _if_new({"kind": "lapses", "model": chosen}, reason, assumed)


def _of_judgement(form: Form, assumed: kinds.Lapses | None) -> Make:
    stored = assumed.judgement.model_dump() if assumed and assumed.judgement else {}
    labels = {"sensitivity": "Sensitivity", "sensitivity_low": "At the least", "sensitivity_high": "At the most"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        percent = percent_box(form, "Retention at today's rates (%)", stored.get("retention"))
        typed = {
            name: st.number_input(value=None, format="%g", step=0.5, **form.box(label, stored.get(name)))
            for name, label in labels.items()
        }

    def make(reason: str) -> Sequence[kinds.AnyChange]:
        share = as_share(required(percent, "retention"), "retention", 5, 99.5)
        if None in typed.values():
            raise InputError("Give the sensitivity, and the least and the most that you would believe it to be.")
        return _if_new({"kind": "lapses", "judgement": typed | {"retention": share}}, reason, assumed)

    return make


def _target(editor: Editor, changes: kinds.Changes) -> None:
    aim, build_up, form = kinds.standing(changes)[0], kinds.build_up_in(changes), editor.form("target after lapses")
    earlier = aim if isinstance(aim, kinds.TargetAfterLapses) else None
    words = editor.findings.results.words
    measures = {
        "profit": words.heading("A year's profit" if build_up else "A year's margin"),
        "loss ratio": "A loss ratio (%)",
        "retention": "A floor on retention (%)",
    }
    stored = None
    if earlier:
        stored = earlier.value if earlier.measure == "profit" else in_percent(earlier.value)
    st.markdown("**Aim at a figure after lapses**")
    with st.form(form.key, border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            box = form.box("Aim at", earlier.measure if earlier else "profit")
            measure = st.selectbox(options=list(measures), format_func=measures.__getitem__, **box)
            value = st.number_input(value=None, format="%.10g", **form.box("Of", stored))

        def make(reason: str) -> Sequence[kinds.AnyChange]:
            figure = required(value, "figure to aim at")
            if measure != "profit":
                figure = as_share(figure, measure, *((1, 99.9) if measure == "retention" else (5, 150)))
            target = {"kind": "target after lapses", "measure": measure, "value": figure}
            expenses = {"build_up": build_up, "fixed_expense": kinds.fixed_expense_in(changes)}
            return _if_new(target | expenses, reason, aim)

        editor.apply(form, make, "Set the target")
    st.caption(
        "This moves the overall level alone, within any limits. It replaces the draft's target, and keeps that "
        "target's build-up or fixed expense."
    )
