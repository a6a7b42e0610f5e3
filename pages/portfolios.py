from dataclasses import replace

import streamlit as st

from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import on_import
from ctcore.ui import session, show
from ctcore.ui.amending import amend_button
from ctcore.ui.importing.importer import edit_button, importer
from ctcore.wording import day
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import monitoring
from ctcore.workspace.records import Portfolio

workspace = session.workspace()
st.title("Portfolios")
if session.may("preparer") and importer(workspace):
    st.stop()

stored = {record.id: record for record in reversed(workspace.records(Portfolio))}
if not stored:
    st.info(
        "Upload a policy extract: CSV, Excel, Parquet or SAS, with a row for each policy or each period of cover. "
        "A file of renewal offers or new quotes goes here too."
    )
    st.stop()
titles = {key: f"{record.name} ({day(record.logged_at)}, {key[:6]})" for key, record in stored.items()}
chosen = session.kept_choice("Portfolio", titles, st.session_state.pop("just imported", None))
portfolio, summary = stored[chosen], stored[chosen].summary
with st.container(horizontal=True):
    in_force = monitoring.in_force_for(workspace, portfolio) if session.may("preparer") else []
    for review in in_force:
        if st.button(f"Monitor {show.literal(review.name)} on it", type="primary"):
            tasks.start(workspace, tasks.MonitoringTask(review=review.id, portfolio=chosen))
            session.choose(review.id)
            st.switch_page(session.page("monitoring"))
    if session.may("preparer") and st.button("Review a model on it", type="secondary" if in_force else "primary"):
        st.session_state["train on"] = chosen
        st.switch_page(session.page("models"))
    # Premium alone, such as that of add-ons, leaves no row behind.
    if any(step.rows or step.exposure or step.claims or step.amount for step in summary.reconciliation.excluded):
        show.download(
            "Download the excluded rows",
            lambda: portfolios.excluded_csv(workspace, portfolio),
            f"excluded-{chosen[:16]}.csv",
        )
    show.download("Download the mapping", portfolios.mapping_json(portfolio), f"mapping-{chosen[:16]}.json")
    edit_button(portfolio)
    amend_button(workspace, portfolio)
sheet = f" From sheet {summary.mapping.sheet}." if summary.mapping.sheet else ""
st.text(f"Holdout: {summary.holdout} ({summary.holdout_rows:,} rows).{sheet}")
show.section(replace(data.reconciliation(summary), verdicts=on_import(summary)))
