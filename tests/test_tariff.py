import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from engines import in_duckdb, in_onnx, in_sqlite
from helpers import ctcore

from ctcore import CredibilityTransformer
from ctcore.models.export import onnx, sql
from ctcore.models.export.tariff import tariff_of

NAME = "x\"'; DROP TABLE quotes; --"


@pytest.mark.parametrize("architecture", ["buhlmann", "base"])
def test_sql_and_onnx_reproduce_the_model(book, architecture):
    rows = book.head(3000).assign(
        **{NAME: ["O'Neill", "b", None] * 1000}, size=np.random.default_rng(0).lognormal(0, 2, 3000)
    )
    rows.loc[::7, "size"] = np.nan
    categorical, continuous = ["make", NAME], ["driver_age", "size"]
    model = CredibilityTransformer(architecture=architecture, n_runs=2, epochs=3).fit(
        rows, "claims", "exposure", categorical, continuous
    )
    quotes = (
        rows.head(400)[categorical + continuous]
        .astype({"make": "str", "driver_age": float})
        .assign(quote_id=range(400))
    )
    quotes.loc[:4, "make"], quotes.loc[5:9, "make"] = "never seen", None
    edges = model.fit_.factors[2]
    quotes.loc[10:15, "driver_age"] = [np.nan, -5, 400, edges.cuts[3], *(edges.reach or (18, 19))]
    tariff, expected = tariff_of(model), model.predict(quotes)
    statements = sql.create_tables(tariff), sql.query(tariff)
    for prices in (
        in_duckdb(*statements, quotes),
        in_sqlite(*statements, quotes),
        in_onnx(onnx.onnx_model(tariff), quotes),
    ):
        np.testing.assert_allclose(prices, expected, rtol=1e-5)


def test_the_export_passes_its_own_test_quotes_and_is_logged(workspace, tmp_path):
    assert (
        ctcore("export", "motor: CT", "--out", tmp_path / "tariff.zip", "--workspace", workspace.folder).exit_code == 0
    )
    with zipfile.ZipFile(tmp_path / "tariff.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    quotes = pd.read_json(io.BytesIO(files["test_quotes.json"]), precise_float=True)
    np.testing.assert_allclose(
        in_sqlite(files["tables.sql"].decode(), files["price.sql"].decode(), quotes),
        quotes["expected_frequency"],
        rtol=1e-5,
    )
    np.testing.assert_allclose(in_onnx(files["tariff.onnx"], quotes), quotes["expected_frequency"], rtol=1e-5)
    assert "deviance" in str(list(openpyxl.load_workbook(io.BytesIO(files["relativities.xlsx"])).worksheets[0].values))
    assert workspace.entries()[-1]["action"] == "Exported the tariff of motor: CT"
