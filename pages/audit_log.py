import streamlit as st

from ctcore.review.sections import Verdict
from ctcore.ui import session, show
from ctcore.ui.access import people_forms
from ctcore.workspace import log, verifying

workspace = session.workspace()
st.title("Audit log and people")
with session.open_tab("audit", {"log": "Audit log", "people": "People"}) as tab:
    if tab == "people":
        people_forms.register_of_people(workspace)
    else:
        st.write(
            "Each entry holds the hash of the one before, so none can be changed or moved unnoticed. To show that the "
            "end of the log has not been cut off, give it a signed pack that was kept elsewhere."
        )
        left, right = st.columns(2)
        pack = left.file_uploader("A signed pack (optional)", ["pdf", "html", "docx", "xlsx"])
        head = right.text_input("Or the audit log head printed in a pack (optional)")
        if st.button("Verify", type="primary"):
            with session.attempt(), st.spinner("Checking every hash"):
                confirmed, faults = verifying.audit(workspace, head or None, pack.getvalue() if pack else None)
                altered = [Verdict("altered", "Altered", "red", fault) for fault in faults]
                show.verdicts(altered or [Verdict("intact", "Intact", "green", words) for words in confirmed])
        if entries := workspace.entries():
            st.text(f"The log's head is now {workspace.head()}")
            st.dataframe([log.as_row(entry) for entry in reversed(entries)], hide_index=True)
        else:
            st.info("Nothing has been done in this workspace yet. The log starts when you import a portfolio.")
