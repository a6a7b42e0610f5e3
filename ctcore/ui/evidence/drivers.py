"""Shows what drives the price, and the factor register."""

import streamlit as st

from ctcore.predictors.predictor import Quoting
from ctcore.review.topics.drivers import presenting as drivers
from ctcore.ui import session, show
from ctcore.ui.committee import paper_forms
from ctcore.ui.forms import Form
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions
from ctcore.workflows.modelling import plans


def drivers_and_register(findings: Findings) -> None:
    """Draw the tab of drivers, one factor's relativities, and the register with its forms."""
    show.section(findings.section("importance"), heading=False)
    if not plans.can(findings.model, Quoting):
        session.link("models", "Train a model to see its drivers")
    if factors := findings.model.training.factors:
        st.subheader("One factor", anchor=False)
        factor = session.choose_factor(findings)
        show.section(drivers.relativities(findings.results, [factor]), heading=False)
    if factors and not findings.part:
        paper_forms.register_entry(findings, factor)
        show.section(findings.section("register"))
        if session.may("preparer") and (refit := tasks.refit_with_directions(findings.workspace, findings.review)):
            st.caption(
                "A refit can guarantee these directions for every policy. It opens a new review, and leaves this one."
            )
            form = Form(findings.workspace, f"refit {findings.review.id}", versions.paper_of(findings.review.id))
            if form.pressed("Refit with these directions enforced"):
                form.do(lambda: tasks.start(findings.workspace, refit), then=session.go_to_models)
