"""The paper, the meeting and the decision, in the order in which a committee takes them."""

import streamlit as st

from ctcore.review.documents import minute, scorecard
from ctcore.review.topics.rates import presenting as proposal
from ctcore.ui import forms, session, show
from ctcore.ui.committee import decision_form, documents, minute_forms, paper_forms
from ctcore.ui.pricing import drafts
from ctcore.wording import day
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions


def paper_to_decision(findings: Findings) -> None:
    workspace, review = findings.workspace, findings.review
    drafts.left_out(findings)
    show.blocks(proposal.headline(findings.results), "proposal")
    st.text(scorecard.headline(findings.verdicts))
    decision_form.in_force(workspace, review)

    st.subheader("1. The paper", anchor=False)
    paper_forms.fields(workspace, review)
    if review.status in ("draft", "deferred") and session.may("preparer"):
        decision_form.submission(workspace, review)

    st.subheader("2. The meeting", anchor=False)
    forms.announce_changes(workspace, versions.whole_of(review.id))
    unrecorded = minute_forms.minute(workspace, review)
    show.section(minute.challenges(review.paper), heading=False)
    show.blocks(minute.minute(review.paper, findings.verdicts, review.done, review.earlier_actions), "minute")
    minute_forms.open_actions(workspace, review)

    st.subheader("3. The decision", anchor=False)
    if review.decision:
        signature = review.decision.signature
        st.text(f"{signature.outcome.capitalize()} by {signature.signer} on {day(signature.at)}.")
    else:
        st.caption("A signature covers both documents.")
    with st.container(horizontal=True):
        documents.download(findings, "pack")
        documents.download(findings, "documentation")
    if review.status == "draft":
        st.caption("Once the paper is submitted, someone who did not prepare it can decide here.")
    elif review.status == "submitted":
        decision_form.decision(findings, unrecorded)
    if review.signatures:
        show.blocks(minute.signing(review.signatures, review.version), "signatures")
