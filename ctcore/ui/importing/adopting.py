"""The form that adopts a tariff or a model from outside."""

import streamlit as st

from ctcore.errors import AmbiguityError, without_options
from ctcore.outside.opening import SUFFIXES
from ctcore.review.sections import Section, Table, Verdict, says_something
from ctcore.review.topics.data import live_tariff
from ctcore.ui import session, show
from ctcore.ui.importing import uploads
from ctcore.ui.importing.options_form import GivenOptions
from ctcore.ui.remembering import remembered
from ctcore.workflows.modelling import adopting
from ctcore.workflows.modelling.adopting import AdoptionOptions, Examined
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

# The options that no question can offer choices for.
_TYPED = {
    "base": "Base rate",
    "columns": "Columns that are named otherwise",
    "ignore": "Sheets, tables or columns to leave out",
    "features": "A model's features, in order",
    "codes": "How its levels were numbered",
}


def adoption_form(workspace: Workspace, portfolio: Portfolio) -> None:
    """Take a file, ask what it leaves open, show how it prices the portfolio, and store it on a press."""
    done = st.session_state.setdefault("adoptions", 0)
    upload = st.file_uploader(
        "A tariff (a workbook, a table or ctcore's export) or a model (LightGBM, XGBoost or ONNX)",
        [suffix[1:] for suffix in SUFFIXES],
        key=f"to adopt {done}",
    )
    if not upload:
        return
    key = f"adopting {upload.file_id} {portfolio.id}"
    given = GivenOptions(AdoptionOptions, key)
    options = given.draw("Say more about the file", _TYPED)
    st.caption("There you can give a base rate, name columns or a model's features, and leave parts of the file out.")
    given.show_answers()

    def examine() -> Examined | AmbiguityError:
        with uploads.on_disk(workspace, upload) as path:
            try:
                return adopting.examine(workspace, path, portfolio, AdoptionOptions(**options))
            except AmbiguityError as doubt:
                return doubt

    with session.attempt():
        outcome = remembered("examined", (key, repr(options)), examine, "Re-rating the portfolio")
        if isinstance(outcome, AmbiguityError):
            uploads.ask(outcome, key, given.answer)
            return
        show.section(_findings(outcome, portfolio.summary.money.currency), heading=False)
        name = st.text_input("Call it", outcome.record.name, max_chars=100, key=f"name {key}")
        if st.button("Adopt it", type="primary"):
            st.session_state["just adopted"] = adopting.store(workspace, outcome, name).id
            st.session_state["adoptions"] += 1
            st.rerun()


def _findings(examined: Examined, currency: str) -> Section:
    record, beside, check = examined.record, examined.beside, live_tariff.LIVE_TARIFF
    notes = Table.of_text("", ["How the file was read"], ([without_options(note)] for note in record.notes))
    blocks = list(filter(says_something, [record.described, *live_tariff.exhibits(beside, currency), notes]))
    verdict = Verdict(check.id, check.title, *live_tariff.ruling(beside, currency))
    return Section("", blocks, [verdict] if beside.reconciliation or beside.at_one else [])
