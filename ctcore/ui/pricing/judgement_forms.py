"""The forms with which a preparer sets a cost review's target and judgements."""

from functools import partial

import streamlit as st

from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.indication.judgements import Judgements
from ctcore.review.paper import Target
from ctcore.review.sections import says_something
from ctcore.review.topics.adequacy.judgements import by_peril, found_in_time
from ctcore.review.topics.adequacy.tries import side_by_side
from ctcore.ui import session, show
from ctcore.ui.committee import paper_forms
from ctcore.ui.forms import Form
from ctcore.ui.pricing.build_up_boxes import BuildUpBoxes
from ctcore.ui.pricing.judgement_boxes import JudgementBoxes
from ctcore.ui.pricing.percentages import from_percent, in_percent
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions
from ctcore.workflows.modelling import assessing, bases

MOST_TRIES = 8


def target_of(percent: float, fixed_expense: float = 0.0) -> Target:
    """Return the target for a ratio that was typed in per cent."""
    if not 5 <= percent <= 150:
        raise InputError(f"The target is a percentage between 5 and 150, such as 70, not {percent:g}.")
    return Target(ratio=from_percent(percent), fixed_expense=fixed_expense)


def target(findings: Findings) -> None:
    """Draw the form that sets the paper's target, as one ratio or as a build-up."""
    workspace, review, now = findings.workspace, findings.review, findings.review.paper.target
    form = Form(workspace, f"target {review.id}", versions.paper_of(review.id))
    if (reopen := paper_forms.may_write(workspace, review, "the target", changes_paper=True)) is None:
        form.show_unsent()
        return
    ways = ["One ratio", "A build-up by cover"]
    first = ways[bool(now and now.build_up)]
    if st.segmented_control("Set it as", ways, default=first, required=True, key=f"way {review.id}") == ways[1]:
        _build_up(findings, form, reopen)
        return
    with st.form(form.key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        ratio = st.number_input(
            value=None,
            format="%g",
            step=0.5,
            help="Claims and fixed expenses, over premium.",
            **form.box("Target ratio (%)", in_percent(now.ratio if now else None)),
        )
        label = findings.results.words.heading(findings.results.words.of_each("Fixed expense", "for"))
        expense = st.number_input(format="%g", step=5.0, **form.box(label, float(now.fixed_expense) if now else 0.0))
        make = partial(target_of, ratio or 0, expense)
        paper_forms.recording(form, review, "Set the target", reopen, make, submits=True)


def _build_up(findings: Findings, form: Form, reopen: bool) -> None:
    now = findings.review.paper.target
    boxes = BuildUpBoxes(findings, form, now.build_up if now else None)
    with st.form(f"build-up of {form.key}", border=False, enter_to_submit=False):
        typed = boxes.draw()

        def make() -> Target:
            assessing.built_up(findings.scored, build_up := typed())
            return Target(build_up=build_up)

        paper_forms.recording(form, findings.review, "Set the build-up", reopen, make, submits=True)


def judgements(findings: Findings) -> None:
    """Draw the form that tries other judgements.

    A try is worked out at once, and stores nothing. Adopting it refits the model, and so opens a new review.
    """
    model, workspace = findings.model, findings.workspace
    is_own_portfolio = assessing.subjects(workspace, findings.review)[2].id == model.portfolio
    if not session.may("preparer") or model.is_proposal or not is_own_portfolio:
        return
    given, kept = model.recipe.judgements, f"tries {findings.review.id}"
    tries: dict[str, tuple[Judgements, Basis]] = st.session_state.setdefault(kept, {})
    form = Form(workspace, f"adopt {findings.review.id}", versions.paper_of(findings.review.id))
    assert model.basis
    with st.form(f"judgements {findings.review.id}", enter_to_submit=False):
        st.markdown("**Set your own.** Whatever is left empty is estimated, and its doubt stays in the range.")
        chosen = JudgementBoxes(findings, model.basis, given).draw()
        with st.container(horizontal=True):
            asked = bool(model.basis.as_at) and st.form_submit_button("Try these", type="primary")
            adopted = form.pressed("Review again with these", submits=True)
        st.caption(
            "Reviewing again refits the model, and opens a review that is named for its judgements. This one stays."
        )
    if asked or adopted:
        with session.attempt():
            changed = Judgements(**chosen())
            if not (differences := changed.differences(given)):
                raise InputError("Those are this review's own judgements. Change one first.")
            if adopted:
                task = tasks.refit(workspace, findings.review, judgements=changed)
                form.do(lambda: tasks.start(workspace, task), then=session.go_to_models)
                return
            with st.spinner("Working out the effect"):
                basis = bases.tried(workspace, model, changed)
            name = "; ".join(differences)
            tries.pop(name, None)  # so that it is the latest again
            tries[name] = changed, basis
    if tries:
        basis = next(reversed(tries.values()))[1]
        compared = [(each.differences(given), settled) for each, settled in list(tries.values())[-MOST_TRIES:]]
        show.blocks(side_by_side(findings.results, compared), "tries")
        with st.expander("The latest try, by peril"):
            show.blocks(list(filter(says_something, [by_peril(basis), found_in_time(basis)])), "tried")
    else:
        bases.warm_up(workspace, model)
