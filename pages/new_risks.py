import streamlit as st

from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import Quoting
from ctcore.ui import quotes, session, show, uploads
from ctcore.workflows import portfolios, quoting
from ctcore.workspace.records import Portfolio

findings = session.open_review("New risks", Quoting, measures=())
workspace, model = findings.workspace, findings.model
if not session.may("preparer", "approver"):
    st.info("Pricing new risks is recorded in the log, so it needs the role of preparer or approver.")
    st.stop()
st.write("Price quotes or a new book, and see what the model charges for values that it has never seen.")
books = {record.id: record for record in reversed(workspace.records(Portfolio)) if record.id != model.portfolio}
left, right = st.columns(2)
upload = left.file_uploader("Quotes: a file with the model's factors", uploads.KINDS)
book = added = None
if books:
    book = right.selectbox(
        "Or an imported portfolio", list(books), None, lambda key: books[key].name, disabled=bool(upload)
    )
if not model.can(InContext):
    st.caption("For comparable policies, and prices that follow new experience, train with in-context learning.")
elif books:
    added = right.selectbox(
        "Add a later portfolio to the reference pool", list(books), None, lambda key: books[key].name
    )
else:
    right.caption("Import a later portfolio to see how its experience would move these prices.")

later, key = books.get(added or ""), f"{model.id} {upload.file_id if upload else book} {added}"
if source := upload or books.get(book or ""):
    with uploads.answers(key) as answers:
        rows, prices, section = quotes.priced(workspace, model, source, later, key, answers)
        show.section(section, heading=False)
        st.download_button(
            "Download every price", lambda: portfolios.as_csv(quoting.price_list(rows, prices)), "prices.csv"
        )
        if model.can(InContext):
            row = st.number_input(
                "Show what is behind the price in row", 1, value=int(prices["unseen"].ne("").idxmax())
            )
            if row in rows.policies.index:
                show.section(quoting.comparables(workspace, model, rows.policies.loc[[row]], later))
