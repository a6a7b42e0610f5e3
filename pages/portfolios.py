import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.portfolio import building, roles
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.reading import RawTable, read_table
from ctcore.review import data
from ctcore.review.thresholds import Thresholds
from ctcore.ui import session, show, uploads
from ctcore.ui.mapping_form import extract_form, mapping_form
from ctcore.wording import day
from ctcore.workflows import monitoring, portfolios
from ctcore.workspace.store import file_digest

workspace = session.workspace()
st.title("Portfolios")
round_ = st.session_state.setdefault("imports", 0)
held = st.session_state.setdefault("uploaded", {})  # what has been worked out about the files now in the boxes
left, right = st.columns(2)
policy_file = left.file_uploader("Policies", uploads.KINDS, key=f"policies {round_}")
claims_file = right.file_uploader("Claims, if they are in a file of their own", uploads.KINDS, key=f"claims {round_}")


def read(upload: UploadedFile, sheet: str | None, setting: str) -> tuple[RawTable, str]:
    if held.get(setting, [None])[0] != (upload.file_id, sheet):
        with uploads.on_disk(workspace, upload) as path, st.spinner("Reading the file"):
            held[setting] = (upload.file_id, sheet), (read_table(path, sheet, setting), file_digest(path))
    found: tuple[RawTable, str] = held[setting][1]
    return found


if policy_file:
    key = f"{policy_file.file_id} {claims_file and claims_file.file_id}"
    with session.attempt(), uploads.answers(key) as answers:
        files = [
            read(upload, answers.get(setting), setting)
            for upload, setting in ((policy_file, "sheet"), (claims_file, "claims_sheet"))
            if upload
        ]
        tables = files[0][0], files[1][0] if claims_file else None
        columns = list(tables[0].frame.columns)
        name = st.text_input("Name", policy_file.name.split(".")[0], max_chars=100, key=f"name {key}")
        earlier = portfolios.remembered_mapping(workspace, columns)
        if earlier and not st.toggle("Map the columns afresh", key=f"afresh {key}"):
            st.text(f"These columns match {earlier.name}, so its mapping will be used.")
            mapping = portfolios.summary(earlier).mapping.for_next_file()
        else:
            if held.get("suggested", [None])[0] != (key, str(answers)):
                start = Mapping(**answers)
                held["suggested"] = (key, str(answers)), roles.suggest(*building.parsers(tables, start), start)
            st.subheader("Confirm what each column is", anchor=False)
            with st.expander("The first rows of each file"):
                for table in filter(None, tables):
                    st.dataframe(table.frame.head(10).astype("str"), hide_index=True, placeholder="")
            mapping = mapping_form(
                held["suggested"][1], columns, list(tables[1].frame.columns) if tables[1] else None, key
            )
        mapping = extract_form(mapping, key)
        # Remembered, so that the import carries on after a question about the file.
        if st.button("Import", type="primary") or (answers and held.pop("asked", None) == (key, len(answers) - 1)):
            held["asked"] = key, len(answers)
            # An answer that named a column went into the form, where the user may have changed it since.
            doubts = {setting: answer for setting, answer in answers.items() if getattr(mapping, setting) is None}
            with st.spinner("Importing"):
                sources = {table.name: digest for table, digest in files}
                record = portfolios.import_tables(workspace, tables, sources, mapping.with_(**doubts), name.strip())
            st.session_state.update(imports=round_ + 1, uploaded={}, portfolio=record.id)
            st.rerun()
    st.stop()

stored = {record.id: record for record in reversed(workspace.records("portfolio"))}
if not stored:
    st.info("Upload a policy extract: CSV, Excel, Parquet or SAS, with a row for each policy or each period of cover.")
    st.stop()
chosen = st.selectbox(
    "Portfolio",
    list(stored),
    format_func=lambda key: f"{stored[key].name} ({day(stored[key].at)}, {key[:6]})",
    key="portfolio",
)
portfolio, summary = stored[chosen], portfolios.summary(stored[chosen])
with st.container(horizontal=True):
    in_force = monitoring.in_force_for(workspace, portfolio)
    for review in in_force:
        if st.button(f"Monitor {show.literal(review.name)} on it", type="primary"):
            with st.spinner("Scoring"):
                monitoring.monitor(workspace, review, portfolio)
            session.choose(review.id)
            st.switch_page(session.page("monitoring"))
    if st.button("Review a model on it", type="secondary" if in_force else "primary"):
        st.session_state["train on"] = chosen
        st.switch_page(session.page("models"))
    if summary.reconciliation.excluded:
        st.download_button(
            "Download the excluded rows",
            lambda: portfolios.excluded_csv(workspace, portfolio),
            f"excluded-{chosen[:16]}.csv",
        )
    st.download_button(
        "Download the mapping", summary.mapping.for_next_file().model_dump_json(indent=2), f"mapping-{chosen[:16]}.json"
    )
st.text(f"Holdout: {summary.holdout} ({summary.holdout_rows:,} rows).")
show.section(data.reconciliation(summary, Thresholds()))
