import json
from io import BytesIO
from zipfile import ZipFile

import pandas as pd
import streamlit as st

from ctcore.predictors.predictor import Exportable
from ctcore.review.sections import Status, Table, Verdict
from ctcore.review.topics.go_live.presenting import PriceCheck, go_live
from ctcore.ui import session, show
from ctcore.ui.forms import Form
from ctcore.ui.importing import uploads
from ctcore.ui.pricing import drafts
from ctcore.ui.remembering import remembered
from ctcore.workflows.data import portfolios
from ctcore.workflows.governance import standing, versions
from ctcore.workflows.pricing import tariffs
from ctcore.workflows.pricing.go_live import check_prices

TEST_QUOTES = "test_quotes.json"
COLOURS: dict[standing.Status, Status] = {"signed": "green", "draft": "amber", "superseded": "red", "retired": "red"}

findings = session.open_review("Go live", Exportable, latest=True, measures=(), on_prices=True)
workspace, model = findings.workspace, findings.model
signed, may_act = standing.of(workspace, model), session.may("preparer", "approver")
show.verdicts([Verdict("standing", "Standing", COLOURS[signed.status], signed.heading)])
drafts.left_out(findings)
if signed.signature:
    with st.expander("What was signed"):
        show.table(Table.of_text("", ["", ""], signed.lines[1:]))

st.subheader("Export", anchor=False)
st.write(
    "Tables, a workbook, SQL and ONNX for a rating engine, with test quotes. Each export carries the standing above."
)
with st.container(horizontal=True):
    form = Form(workspace, f"export {model.id}", versions.standings)
    if may_act and form.pressed("Export the tariff"):
        with st.spinner("Exporting"):
            form.do(lambda: tariffs.export(workspace, model))
    if export := tariffs.latest_export(workspace, signed):
        session.download(f"Download the {signed.status} tariff", export, primary=signed.status == "signed")
        with ZipFile(BytesIO(workspace.document(export))) as archive:
            if TEST_QUOTES in archive.namelist():
                quotes = pd.DataFrame(json.loads(archive.read(TEST_QUOTES)))
                show.download("Download its test quotes (CSV)", portfolios.as_csv(quotes), "test_quotes.csv")

st.subheader("Check the engine's prices", anchor=False)
if not may_act:
    st.info("A check is recorded in the log, so it needs the role of preparer or approver.")
    st.stop()
upload = st.file_uploader(
    f"Quotes that the engine has priced: the model's factors, the price ({model.modelled.words.each}) and, for "
    "renewals, current_price",
    uploads.KINDS,
)
if upload:
    key = f"{model.id} {upload.file_id}"
    with uploads.answers(key) as answers:

        def check_the_file() -> PriceCheck:
            assert upload
            with uploads.on_disk(workspace, upload) as path:
                return check_prices(workspace, model, path, **answers)

        check = remembered("checked", (key, signed.status), check_the_file, "Checking")  # once, since it is logged
        show.section(go_live(check), heading=False)
        if len(wrong := check.wrong):
            rows = wrong[["engine", "model", "difference", "explained"]].reset_index(names="row")
            rows["unit"] = model.modelled.words.unit_of_one
            show.download("Download every difference", lambda: portfolios.as_csv(rows), "differences.csv")
