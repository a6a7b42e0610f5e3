from functools import partial

import streamlit as st

from ctcore.review.topics.comparison import presenting as comparison
from ctcore.ui import session, show
from ctcore.ui.forms import Form
from ctcore.ui.pricing import lapse_forms
from ctcore.workflows import tasks
from ctcore.workflows.governance import versions
from ctcore.workflows.pricing import comparing

findings = session.open_review("Compare", measures=(), on_prices=True)
workspace, review = findings.workspace, findings.review
others = {other.id[:12]: other for other in comparing.candidates(workspace, review)[1:]}
approved = comparing.in_force(workspace, review)
asked = [key for key in st.query_params.get_all("with") if key in others]
# The version in force, or else the model that a proposal was drafted on, or else the latest.
preferred = [approved.here.id if approved and approved.here else "", findings.model.drafted_on or "", *others]
usual = [key[:12] for key in preferred if key[:12] in others][:1]
box = f"with {review.id} {list(others)}"
st.session_state.setdefault(box, (asked or usual)[: comparing.MOST - 1])
chosen = st.multiselect(
    "Beside it", list(others), format_func=lambda key: others[key].name, key=box, max_selections=comparing.MOST - 1
)
st.query_params["with"] = chosen

if not chosen:
    st.info("Choose another review of the same portfolio. To make one, train another model or make a proposal.")
else:
    with st.spinner("Setting them side by side"):
        compared = comparing.compare(workspace, rows := [review, *(others[key] for key in chosen)])
    show.section(comparison.overview(compared), heading=False)
    show.blocks(comparison.indications(compared), "indications")
    if compared.tables.prices["is_premium"].any():
        with st.spinner("Working out lapses"):
            lapsed = comparing.after_lapses(workspace, rows)
        if lapsed:
            show.section(comparison.after_lapses(compared, lapsed))
        else:
            lapse_forms.not_assumed(findings)
    st.subheader("Take one forward", anchor=False)
    for letter, row in zip(compared.letters, rows, strict=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"{letter}: {row.name} ({row.status})")
            session.link("rates", f"Change {letter}'s rates", review=row.id[:12])
            session.link("sign_off", f"Take {letter} to sign-off", review=row.id[:12])
    titles = {"factors": "Relativities and prices", "lift": "Double lift", "checks": "Scorecards"}
    with session.open_tab("compare", titles) as tab:
        if tab == "lift":
            show.blocks(comparison.double_lifts(compared), "lift")
        elif tab == "checks":
            show.table(comparison.scorecards(compared))
        elif columns := findings.results.layout.in_role("factor"):
            column = session.choose_column(findings.results, "Factor", columns)
            show.blocks(comparison.by_factor(compared, column), "factor")

offers = {}
if approved and not approved.here:
    offers["Score the version in force on this portfolio"] = approved.scoring
if "glm" in findings.results.layout.rivals:
    offers["Review the GLM challenger as a model"] = tasks.reviewing_the_glm(workspace, review)
with st.container(horizontal=True, vertical_alignment="center"):
    for label, task in offers.items() if session.may("preparer") else ():
        form = Form(workspace, f"compare {review.id}", versions.paper_of(review.id))
        if form.pressed(label):
            form.do(partial(tasks.start, workspace, task), then=session.go_to_models)
    session.link("models", "Train another model")
