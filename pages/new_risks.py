import streamlit as st

from ctcore.ui import session, show, uploads
from ctcore.workflows import assessing, policies, portfolios

workspace, review, case = session.open_review("New risks")
model = assessing.subjects(workspace, review)[1]
in_context = "context" in model["facts"]
if case.layout.prior is None:
    st.info("A column of predictions cannot price new risks. Train a model on the Models page.")
    st.stop()
st.write("Price quotes or a new book, and see what the model charges for values that it has never seen.")

books = {record.id: record for record in reversed(workspace.records("portfolio")) if record.id != model["portfolio"]}
left, right = st.columns(2)
upload = left.file_uploader("Quotes: a file with the model's factors", uploads.KINDS)
book = added = None
if books:
    book = right.selectbox(
        "Or an imported portfolio", list(books), None, lambda key: books[key].name, disabled=bool(upload)
    )
if not in_context:
    st.caption("For comparable policies, and prices that follow new experience, train with in-context learning.")
elif books:
    added = right.selectbox(
        "Add a later portfolio to the reference pool", list(books), None, lambda key: books[key].name
    )
else:
    right.caption("Import a later portfolio to see how its experience would move these prices.")
later, key = books[added] if added else None, f"{model.id} {upload.file_id if upload else book} {added}"

if upload or book:
    with uploads.answers(key) as answers:
        if st.session_state.get("priced", [None])[0] != key:
            with st.spinner("Pricing"):
                if upload:
                    with uploads.on_disk(workspace, upload) as path:
                        quotes = policies.read_quotes(workspace, model, path, **answers)
                else:
                    quotes = policies.quotes_in(workspace, model, books[str(book)])
                st.session_state["priced"] = key, quotes, *policies.price_quotes(workspace, model, quotes, later)
        _, quotes, prices, section = st.session_state["priced"]
        show.section(section, heading=False)
        st.download_button(
            "Download every price",
            lambda: portfolios.as_csv(quotes.join(prices, suffixes=("", " (ctcore)"))),
            "prices.csv",
        )
        if in_context:
            row = st.number_input(
                "Show what is behind the price in row", 1, value=int(prices["unseen"].ne("").idxmax())
            )
            if row in quotes.index:
                show.section(policies.comparables(workspace, model, quotes.loc[[row]], later))
