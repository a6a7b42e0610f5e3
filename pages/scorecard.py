import streamlit as st

from ctcore.review import data, scorecard
from ctcore.ui import session, show

workspace, review, case = session.open_review("Scorecard")
evidence = {
    "Actual against expected": "performance?",
    "Against challengers": "performance?tab=challengers&",
    "Where to look": "performance?",
    "Credibility": "credibility?",
    "Prior and individual estimates": "credibility?tab=estimates&",
    "Factor register": "drivers?",
    "Impact": "impact?",
    "Group outcomes": "groups?",
}
checked = scorecard.checked_sections(case, review.paper)
links = {
    verdict.check: f"{evidence[section.title]}review={review.id[:12]}"
    for section in checked
    for verdict in section.verdicts
    if section.title in evidence
}
found = scorecard.scorecard(case, checked)
show.blocks(found.blocks, "headline")
show.basis(f"{found.basis} Click a check to see its evidence.")
show.verdicts(found.verdicts, links)
with st.container(horizontal=True):
    session.link("drill_down", "Look into a segment")
    session.link("sign_off", "Go to sign-off")
with st.expander("The data behind this review"):
    show.section(data.reconciliation(case.portfolio, case.thresholds), heading=False)
