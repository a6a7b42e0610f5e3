"""The form with which a preparer records that a book is outside the rule on renewal prices."""

import streamlit as st

from ctcore.errors import InputError
from ctcore.review.paper import OutsideRenewalRule
from ctcore.review.topics.rates.presenting import recorded_as_outside
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.ui.committee import paper_forms
from ctcore.ui.forms import Form
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import versions


def record_as_outside(findings: Findings, tables: ProposalTables) -> None:
    """Draw the form, if a proposal's floor, or tenure, can leave a renewal above the new business price."""
    if not tables.has_renewals_above_new_business and tables.tenure_inputs is None:
        return
    remedy = "Limit the fall in the tables instead" if tables.tenure_inputs is None else "Fit a model without tenure"
    outside_form(findings, f"{remedy}, or record why this book is outside the rule.")


def outside_form(findings: Findings, advice: str) -> None:
    """Draw the form under the rule and some `advice`, or else what has been recorded."""
    workspace, review = findings.workspace, findings.review
    st.subheader("Renewal against new business", anchor=False)
    form = Form(workspace, f"renewal rule {review.id}", versions.paper_of(review.id))
    if record := review.paper.outside_renewal_rule:
        st.text(recorded_as_outside(record))
        form.show_unsent()
        return
    st.text(
        "FCA ICOBS 6B bars a renewal price above the equivalent new business price, in consumers' home and motor "
        f"insurance. {advice}"
    )
    if (reopen := paper_forms.may_write(workspace, review, "the paper", changes_paper=True)) is None:
        form.show_unsent()
        return
    with st.form(form.key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        reason = st.text_input(max_chars=2000, **form.box("Why the book is outside the rule"))

        def make() -> OutsideRenewalRule:
            if not reason.strip():
                raise InputError("Give a reason. It goes into the paper, with your name.")
            return OutsideRenewalRule(reason=reason)

        paper_forms.recording(form, review, "Record it", reopen, make, submits=True)
