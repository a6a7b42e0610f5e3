from ctcore.ui import session
from ctcore.ui.committee.deciding import paper_to_decision
from ctcore.ui.committee.documents import documents

# Documents can be of any version or part. Only the whole of the latest can be decided.
is_deciding = session.asked_tab() != "documents"
findings = session.open_review("Sign-off", latest=True, measures=()) if is_deciding else session.open_review("Sign-off")
with session.open_tab("sign-off", {"decision": "Paper and decision", "documents": "Documents"}):
    if is_deciding:
        paper_to_decision(findings)
    else:
        documents(findings)
