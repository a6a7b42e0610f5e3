import streamlit as st

from ctcore.review.sections import Verdict
from ctcore.ui import session, show
from ctcore.wording import moment
from ctcore.workspace.verifying import verify

workspace = session.workspace()
st.title("Audit log")
st.write("Each entry holds the hash of the one before, so none can be changed, removed or moved unnoticed.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    head = st.text_input(
        "Audit log head printed in a pack", placeholder="Optional: also shows a log that was cut short or rewritten"
    )
    asked = st.button("Verify", type="primary")
if asked:
    with session.attempt(), st.spinner("Checking every hash"):
        faults = [Verdict("Altered", "red", fault) for fault in verify(workspace, head or None)]
        show.verdicts(
            faults or [Verdict("Intact", "green", "Every log entry, record, file and document matches its hash.")]
        )

if entries := workspace.entries():
    st.text(f"The log's head is now {workspace.head()}")
    rows = [
        {"Entry": e["number"], "Time": moment(e["at"]), "Who": e["actor"], "What": e["action"], "Hash": e["hash"][:12]}
        for e in reversed(entries)
    ]
    st.dataframe(rows, hide_index=True, column_config={"Hash": "Hash begins"})
else:
    st.info("Nothing has been done in this workspace yet. The log starts when you import a portfolio.")
