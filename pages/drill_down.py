from dataclasses import replace

import streamlit as st

from ctcore.review.topics.drill_down import presenting as drilling
from ctcore.ui import session, show
from ctcore.ui.committee import paper_forms
from ctcore.ui.evidence import views
from ctcore.ui.evidence.drilling import Controls
from ctcore.workflows.data import portfolios
from ctcore.workflows.pricing import policies
from ctcore.workspace.log import digest

findings = session.open_review("Drill-down")
workspace, review, results = findings.workspace, findings.review, findings.results
view = views.from_address(results)
controls = Controls(results, view, digest(f"{review.id} {view}")[:16])
scored = findings.scored.within(view.sample, dict(view.filters))

with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    controls.crumbs()
with st.container(horizontal=True, vertical_alignment="bottom"):
    controls.pickers()
    controls.filter()
    controls.suggestions()
st.caption("Click a bar or a cell to go into it, or use Filter. This page's address leads back to this view.")
level = replace(drilling.level(results, scored, view), title=f"{controls.key} {st.session_state.get('clicks')}")
show.section(level, heading=False, on_click=controls.clicked)

if session.may("preparer", "approver"):
    st.subheader("Pin this view into the pack", anchor=False)
paper_forms.pin(workspace, review, view)

with (listing := st.expander("The policies", key="policies", on_change="rerun")):
    if listing.open:
        rows = policies.listing(workspace, review, scored, 200)
        picked = st.dataframe(rows, hide_index=True, on_select="rerun", selection_mode="single-row", key=controls.key)
        has_prices = results.response.sets_prices
        st.caption(f"Up to 200 rows are shown.{' Tick one to have its price explained.' if has_prices else ''}")
        for row in rows["Row of the file"].iloc[picked.selection.rows] if has_prices else ():
            session.link("price_a_risk", f"Explain the price of row {row:,}", row=row)
        show.download(
            "Download them all",
            lambda: portfolios.as_csv(policies.listing(workspace, review, scored)),
            f"policies-{controls.key}.csv",
        )
if results.portfolio.money.perils:
    with (of_claims := st.expander("Their claims", key="claims", on_change="rerun")):
        if of_claims.open:
            claims = policies.claims_on(workspace, review, scored.rows(["row"])["row"], findings.part)
            st.dataframe(claims.head(200), hide_index=True)
            st.caption(f"The largest {min(len(claims), 200):,} of {len(claims):,}, as reported.")
            show.download("Download every claim", lambda: portfolios.as_csv(claims), f"claims-{controls.key}.csv")
