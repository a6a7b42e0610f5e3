"""From uploaded files to a stored portfolio, asking what has to be asked on the way."""

from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.portfolio import building, roles
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.reading import RawTable, read_table
from ctcore.ui import session, uploads
from ctcore.ui.mapping_form import extract_form, mapping_form
from ctcore.workflows import portfolios
from ctcore.workspace.log import file_digest
from ctcore.workspace.store import Workspace

Tables = tuple[RawTable, RawTable | None]


def importer(workspace: Workspace) -> bool:
    """Whether an import is under way."""
    round_ = st.session_state.setdefault("imports", 0)
    left, right = st.columns(2)
    policy_file = left.file_uploader("Policies", uploads.KINDS, key=f"policies {round_}")
    claims_file = right.file_uploader(
        "Claims, if they are in a file of their own", uploads.KINDS, key=f"claims {round_}"
    )
    if policy_file:
        key = f"{policy_file.file_id} {claims_file and claims_file.file_id}"
        with session.attempt(), uploads.answers(key) as answers:
            _import(workspace, policy_file, claims_file, key, answers)
    return bool(policy_file)


def _held() -> dict[str, Any]:
    """What has been worked out about the files now in the boxes."""
    held: dict[str, Any] = st.session_state.setdefault("uploaded", {})
    return held


def _import(
    workspace: Workspace, policy_file: UploadedFile, claims_file: UploadedFile | None, key: str, answers: dict[str, Any]
) -> None:
    files = [
        _read(workspace, upload, answers.get(setting), setting)
        for upload, setting in ((policy_file, "sheet"), (claims_file, "claims_sheet"))
        if upload
    ]
    tables = files[0][0], files[1][0] if claims_file else None
    name = st.text_input("Name", policy_file.name.split(".")[0], max_chars=100, key=f"name {key}")
    mapping = extract_form(_mapping(workspace, tables, key, answers), key)
    # Remembered, so that the import carries on after a question about the file.
    if st.button("Import", type="primary") or (answers and _held().pop("asked", None) == (key, len(answers) - 1)):
        _held()["asked"] = key, len(answers)
        # An answer that named a column went into the form, where the user may have changed it since.
        doubts = {setting: answer for setting, answer in answers.items() if getattr(mapping, setting) is None}
        with st.spinner("Importing"):
            sources = {table.name: digest for table, digest in files}
            record = portfolios.import_tables(workspace, tables, sources, mapping.with_(**doubts), name.strip())
        st.session_state.update(imports=st.session_state["imports"] + 1, uploaded={}, portfolio=record.id)
        st.rerun()


def _read(workspace: Workspace, upload: UploadedFile, sheet: str | None, setting: str) -> tuple[RawTable, str]:
    held = _held()
    if held.get(setting, [None])[0] != (upload.file_id, sheet):
        with uploads.on_disk(workspace, upload) as path, st.spinner("Reading the file"):
            held[setting] = (upload.file_id, sheet), (read_table(path, sheet, setting), file_digest(path))
    found: tuple[RawTable, str] = held[setting][1]
    return found


def _mapping(workspace: Workspace, tables: Tables, key: str, answers: dict[str, Any]) -> Mapping:
    columns, held = list(tables[0].frame.columns), _held()
    earlier = portfolios.remembered_mapping(workspace, columns)
    if earlier and not st.toggle("Map the columns afresh", key=f"afresh {key}"):
        st.text(f"These columns match {earlier.name}, so its mapping will be used.")
        return earlier.summary.mapping.for_next_file()
    if held.get("suggested", [None])[0] != (key, str(answers)):
        start = Mapping(**answers)
        held["suggested"] = (key, str(answers)), roles.suggest(*building.parsers(tables, start), start)
    st.subheader("Confirm what each column is", anchor=False)
    with st.expander("The first rows of each file"):
        for table in filter(None, tables):
            st.dataframe(table.frame.head(10).astype("str"), hide_index=True, placeholder="")
    return mapping_form(held["suggested"][1], columns, list(tables[1].frame.columns) if tables[1] else None, key)
