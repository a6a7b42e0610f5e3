import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from engines import in_duckdb, in_onnx, in_sqlite
from helpers import ROOT, ctcore

from ctcore import CredibilityTransformer, load_model
from ctcore.predictors.tables.partial_dependence import partial_dependence
from ctcore.predictors.transformers import Base
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import onnx, sql
from ctcore.workspace.records import Model

FORMAT_1 = ROOT / "tests/fixtures/format-1"
NAME = "x\"'; DROP TABLE quotes; --"


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"interactions": "tables"}, {"prior_col": "current"}),
        ({"interactions": "none"}, {"increasing_cols": ["size"]}),
        ({"architecture": "base", "epochs": 3}, {}),
    ],
)
def test_sql_and_onnx_reproduce_the_model(book, settings, options):
    random, rows = np.random.default_rng(0), book.head(6000)
    postcodes = [
        f"{area}{d} {s}A{unit}" for area in ("E", "EC", "N") for d in (1, 2, 11) for s in (1, 2) for unit in "AB"
    ]
    rows = rows.assign(
        **{NAME: ["O'Neill", "b", None] * 2000}, size=random.lognormal(0, 2, 6000), current=rows["incumbent_rate"] * 4
    )
    rows = rows.assign(
        postcode=random.choice(postcodes, 6000),
        lat=random.normal(52, 1, 6000).round(1),
        lon=random.random(6000).round(2),
    )
    log = (
        np.sign(rows["driver_age"] - 45) * (rows[NAME] == "b")
        + rows["postcode"].map(lambda code: code.count("1")) / 4
        + rows["lon"]
    )
    rows["claims"], rows.loc[::7, "size"] = random.poisson(0.15 * np.exp(log)), np.nan
    categorical, continuous = ["make", NAME, "postcode"], ["driver_age", "size", "lat", "lon"]
    model = CredibilityTransformer(n_runs=2, **settings).fit(
        rows, "claims", "exposure", categorical, continuous, **options
    )
    quotes = (
        rows.head(400)[[*categorical, *continuous, "current"]]
        .astype({"make": "str", "driver_age": float})
        .assign(quote_id=range(400))
    )
    quotes.loc[:4, "make"], quotes.loc[5:9, "make"], quotes.loc[20:21, "lat"] = "never seen", None, [np.nan, 90]
    quotes.loc[10:13, "driver_age"] = [np.nan, -5, 400, model.fit_.factors[3].cuts[3]]
    quotes.loc[30:37, "postcode"] = ["E1 1ZZ", "E11ZZ", "E111ZZ", "EC2 9ZZ", "N9 1AA", "NX1 1AA", "é", None]
    tariff, expected = RateBook.of(Base(model.model_).rating()), model.predict(quotes)
    quotes = quotes.rename(columns={"current": "current_tariff"})
    assert bool(tariff.networks) == ("interactions" not in settings)
    statements = sql.create_tables(tariff), sql.query(tariff)
    for prices in (
        in_duckdb(*statements, quotes),
        in_sqlite(*statements, quotes),
        in_onnx(onnx.onnx_model(tariff), quotes),
        tariff.prices(quotes),
    ):
        np.testing.assert_allclose(prices, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["buhlmann", "base"])
def test_a_stored_model_still_exports_and_its_tables_say_what_it_does(name):
    model, quotes = (
        load_model(FORMAT_1 / f"{name}.safetensors"),
        pd.read_csv(FORMAT_1 / "quotes.csv").assign(quote_id=range(300)),
    )
    tariff = RateBook.of(Base(model.model_).rating())
    np.testing.assert_allclose(
        in_sqlite(sql.create_tables(tariff), sql.query(tariff), quotes), model.predict(quotes), rtol=1e-5
    )
    # The thinnest region's one policy is an extreme risk, which must not rub off on the region.
    rows = quotes[~quotes["region"].isin(["Isles", "Coast"])].dropna()
    rows = pd.concat([rows, rows.head(1).assign(region="Isles", age=18.0, use="Business")])
    relativity = partial_dependence(model.price_of, model.fit_.factors, model.encode(rows), np.ones(len(rows)))[1]
    levels = model.fit_.factors[0].levels
    moved = model.predict(rows.assign(region="Isles")).mean() / model.predict(rows.assign(region="South")).mean()
    assert relativity[levels.index("Isles")] / relativity[levels.index("South")] == pytest.approx(moved, rel=0.02)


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
    model = load_model(workspace.path(workspace.records(Model)[0], "model"))
    sheet = openpyxl.load_workbook(io.BytesIO(files["relativities.xlsx"])).worksheets[1]
    own = next(iter(model.relativities().values()))
    assert [row[1:4] for row in sheet.values][5:] == [
        pytest.approx(tuple(row)) for row in own[["relativity", "lower", "upper"]].to_numpy()
    ]
    assert workspace.entries()[-1]["action"] == "Exported the tariff of motor: CT (draft)"
