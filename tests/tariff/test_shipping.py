import hashlib
import io
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import onnx as onnx_library
import openpyxl
import pandas as pd
import pytest
import ratings
import sqlglot
from engines import from_csv, in_duckdb, in_libreoffice, in_onnx, in_sqlite
from helpers import approve, submit
from ratings import TRADE, TRADES

from ctcore.portfolio.columns import CURRENT
from ctcore.predictors.predictor import TARIFF
from ctcore.recipes import Recipe
from ctcore.review.paper import Condition
from ctcore.tariff.merging import banded
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.quotes import made_up
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.rating import Product, Rating
from ctcore.tariff.tables import Tariff
from ctcore.tariff.writers import dialects, listing, onnx, sql
from ctcore.tariff.writers.workbook import workbook
from ctcore.workflows import tasks
from ctcore.workflows.documents import reports
from ctcore.workflows.governance import signing, standing, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import tariffs
from ctcore.workspace import reviews


def proposal(interactions, prior=False):
    predictor = ratings.model(interactions, prior)
    book = RateBook.of(ratings.proposed(predictor))
    quotes = made_up(book, 300)
    quotes.loc[1:4, "age"], quotes.loc[5:6, CURRENT] = [20.999, 21, 25, 25.001], [0, -5]
    quotes.loc[7:9, TRADE] = ["a??", "=2", "?"]
    assert {*TRADES, "Never learned"} < set(quotes[TRADE])
    return book, quotes.assign(expected_premium=ratings.proposed_prices(predictor, quotes))


@pytest.mark.parametrize(("interactions", "prior"), [("tables", True), ("network", False)])
def test_every_engine_gives_a_proposals_prices(interactions, prior):
    book, quotes = proposal(interactions, prior)
    expected, change = quotes["expected_premium"], (quotes["expected_premium"] / quotes[CURRENT]).round(9)
    assert (expected == 320).any() and (change == 1.15).any() and (change == 0.9).any()
    assert book.networks if interactions == "network" else book.pairs
    statements = sql.create_tables(book), sql.query(book)
    found = [in_duckdb(*statements, quotes), in_sqlite(*statements, quotes), in_onnx(onnx.onnx_model(book), quotes)]
    if not book.networks:
        found.append(from_csv(listing.csv_files(book), quotes))
    for prices in [*found, book.prices(quotes)]:
        np.testing.assert_allclose(prices, expected, rtol=1e-6)


def test_a_quote_with_no_prior_rate_gets_no_price_not_the_minimum():
    book, quotes = proposal("tables", True)
    quotes = quotes.head(3).assign(**{TARIFF: [np.nan, 0, 300]})
    for prices in (in_sqlite(sql.create_tables(book), sql.query(book), quotes), in_onnx(onnx.onnx_model(book), quotes)):
        assert np.isnan(prices).tolist() == [True, True, False]


@pytest.mark.parametrize("pricing", [None, PremiumRule(scale=2), PremiumRule(cap=0.05), PremiumRule(floor=0)])
def test_each_step_of_pricing_can_be_left_out(pricing):
    book, quotes = proposal("tables", True)
    rates, book = ratings.proposed_rates(ratings.model("tables", True), quotes), replace(book, pricing=pricing)
    expected = pricing.price(rates.to_numpy(), quotes[CURRENT].to_numpy()) if pricing else rates
    for prices in (in_sqlite(sql.create_tables(book), sql.query(book), quotes), in_onnx(onnx.onnx_model(book), quotes)):
        np.testing.assert_allclose(prices, expected, rtol=1e-9)


def test_no_cell_of_a_csv_table_would_run():
    files = listing.csv_files(proposal("tables", True)[0])
    assert "'=1+1" in "".join(files.values())
    assert not [
        cell for text in files.values() for cell in text.replace("\n", ",").split(",") if cell.lstrip('"')[:1] == "="
    ]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_workbook_works_out_the_same_prices(tmp_path):
    book, quotes = proposal("tables", True)
    (tmp_path / "book.xlsx").write_bytes(workbook(book, quotes, "=heading", [("Signer", "=1+1")]))
    stored = openpyxl.load_workbook(tmp_path / "book.xlsx", data_only=True)
    assert stored["Test quotes"]["C5"].value is None  # so whatever is found there was worked out
    worked = in_libreoffice(tmp_path / "book.xlsx")
    rows = list(worked["Test quotes"].values)[4:]
    np.testing.assert_allclose([row[2] for row in rows], quotes["expected_premium"], rtol=1e-9)
    assert worked["Test quotes"]["A3"].value.startswith("200 of 200") and worked["About"]["B4"].value == "=1+1"
    assert list(worked["Calculator"].values)[-1][1] == pytest.approx(quotes["expected_premium"][0], rel=1e-9)
    assert set(TRADES) < {row[1] for row in worked["02_trade_x"].values}


def test_an_edge_in_the_workbook_parts_typed_numbers_as_the_model_does():
    assert 0.3 + 1e-14 < listing.as_typed(0.1 + 0.2) < 0.3 + 1e-12
    assert [listing.as_typed(edge) for edge in (25.5, -0.25, 0.0, 5e-324)] == [25.5, -0.25, 0, 1e-300]


def test_the_csv_tables_part_very_large_numbers_as_the_model_does():
    wholes = [1e9, 1e13, 123456789012345.0, 2.0**53 - 2]
    factor = banded("sum insured", [-(1e13) - 1.5, 5e-324, *np.nextafter(wholes, np.inf)])
    tariff = Tariff([factor], np.log(3e15), np.log(np.arange(factor.n_rows) + 1), [], None)
    book = RateBook.of(Rating("cost", [Product("", [tariff])]))
    quotes = pd.DataFrame({factor.name: np.add.outer([-1e13 - 2, 0, *wholes], [0, 1]).ravel()})
    assert len(np.unique(book.prices(quotes))) == 7
    np.testing.assert_allclose(from_csv(listing.csv_files(book), quotes), book.prices(quotes), rtol=1e-13)


def test_each_dialect_parses_keeps_its_levels_and_avoids_what_it_lacks():
    book = proposal("tables", True)[0]
    for name, dialect in dialects.DIALECTS.items():
        query = dialects.translated(sql.query(book), dialect)
        assert TRADE in {column.name for column in sqlglot.parse_one(query, dialect.name).find_all(sqlglot.exp.Column)}
        assert ("MATERIALIZED" in query) == (name == "postgresql") and ("COLLATE" in query) == (name == "sql_server")
        levels = [s for s in sql.create_tables(book, dialect).split(";\n") if "tariff_levels" in s or "CREATE" in s]
        rows = [
            row for tree in sqlglot.parse(";".join(levels), dialect.name) for row in tree.find_all(sqlglot.exp.Tuple)
        ]
        assert set(TRADES) < {row.expressions[1].name for row in rows}


def exported(workspace, model):
    report = tariffs.export(workspace, model)
    with zipfile.ZipFile(io.BytesIO(workspace.document(report))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files.pop("manifest.json"))
    assert manifest["sha256"] == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    places = [content.decode() for name, content in files.items() if name.endswith((".sql", ".txt"))]
    for name in ("calculator.xlsx", "relativities.xlsx"):
        places.append(str(list(openpyxl.load_workbook(io.BytesIO(files[name])).worksheets[0].values)))
    places.append(str(onnx_library.load_from_string(files["tariff.onnx"]).metadata_props))
    return report, manifest, places, files


@pytest.mark.slow
def test_an_export_says_whether_it_is_signed_and_a_stale_one_is_not_offered(workspace, approver, review, no_printing):
    def offered():
        return tariffs.latest_export(workspace, standing.of(workspace, model))

    first_model, portfolio = assessing.subjects(workspace, review)[1:]
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(interactions="none"))
    first, review = review, reviews.load(workspace, task.run(workspace, lambda *_: None))
    model = assessing.subjects(workspace, review)[1]
    draft, manifest, places, _ = exported(workspace, model)
    assert manifest["status"] == "draft" and "pack_hash" not in manifest and offered() == draft
    assert all("DRAFT" in place for place in places) and reports.file_name(draft).startswith("DRAFT-")

    submit(workspace, first)
    approve(approver, first)
    submit(workspace, review)
    writing.add(approver, review.id, Condition(text="Watch it\nDROP TABLE quotes;"))
    signature = approve(approver, review, "approved with conditions").approval
    writing.add(approver, review.id, Condition(text="Not signed"), reopen=True)
    assert offered() is None and standing.of(workspace, first_model).status == "superseded"
    signed, manifest, places, files = exported(workspace, model)
    assert (manifest["status"], manifest["version"], manifest["signer"]) == ("signed", 1, "Approver")
    assert manifest["conditions"] == ["Watch it\nDROP TABLE quotes;"] and offered() == signed
    for place in places:
        assert all(mark in place for mark in (signature.pack_hash, model.id, "Approver", "Watch it"))
        assert "DRAFT" not in place
    assert b"\nDROP" not in files["price.sql"]

    signing.retire(approver, review.id, "No longer sold")
    assert offered() is None
    retired, manifest, places, _ = exported(workspace, model)
    assert manifest["status"] == "retired" and all("RETIRED" in place for place in places)
    assert reports.file_name(retired).startswith("RETIRED-")
