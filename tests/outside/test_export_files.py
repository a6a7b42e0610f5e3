"""Exporting a tariff and adopting it again changes no price."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import ratings

from ctcore.errors import AmbiguityError, InputError
from ctcore.models.manual.manual import TwoWayTable
from ctcore.outside import opening
from ctcore.outside.options import FileOptions
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.columns import CURRENT
from ctcore.portfolio.options.derivations import Derivation
from ctcore.predictors.predictor import TARIFF
from ctcore.tariff.quotes import made_up
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import listing, onnx, workbook


@pytest.fixture(scope="module")
def book():
    """Two perils with awkward levels, parents of postcodes, a cover that some lack, a pair and a premium rule."""
    book = RateBook.of(ratings.proposed(ratings.model("none")))
    first, second = (np.arange(factor.n_rows) % 2 for factor in book.factors[:2])
    pair = TwoWayTable(np.array([0, 1]), first, second, np.linspace(0.8, 1.3, 8).reshape(2, 2, 2))
    assert any(factor.parents.prefixes for factor in book.factors) and (book.relativities == 0).any()
    return replace(book, pairs=[pair])


def exported(book, path, *, has_tables=True):
    quotes = made_up(book)
    quotes[f"expected_{book.output}"] = book.prices(quotes)
    records = quotes.astype(object).where(quotes.notna(), None).to_dict("records")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("test_quotes.json", json.dumps(records))
        archive.writestr("tariff.onnx", onnx.onnx_model(book))
        for name, text in listing.csv_files(book).items() if has_tables else ():
            archive.writestr(f"tables/{name}", text)
    return quotes


def as_portfolio(quotes):
    return quotes.astype({name: "category" for name in quotes if not pd.api.types.is_numeric_dtype(quotes[name])})


@pytest.mark.parametrize("route", ["tables", "calculator", "onnx"])
def test_an_export_is_adopted_at_its_own_prices(book, route, tmp_path):
    quotes, notes = exported(book, path := tmp_path / "export.zip", has_tables=route == "tables"), []
    if route == "calculator":
        (path := tmp_path / "calculator.xlsx").write_bytes(workbook.workbook(book, quotes[:2], "Draft", []))
    rates = opening.load(opening.read(path, as_portfolio(quotes), FileOptions(), notes).model_dump_json())
    expected = book.prices(quotes.assign(**{CURRENT: np.nan}))
    np.testing.assert_allclose(rates.predict(as_portfolio(quotes)), expected, rtol=1e-12)
    assert rates.gives == "premium" and isinstance(rates, OutsideTariff) == (route != "onnx")
    assert any("new business" in note for note in notes)


def test_a_gap_stays_a_gap_and_changed_tables_are_refused(book, tmp_path):
    quotes = exported(book, path := tmp_path / "export.zip")
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    def with_tables(other):
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in (files | {f"tables/{k}": text for k, text in listing.csv_files(other).items()}).items():
                archive.writestr(name, text)
        return opening.read(path, as_portfolio(quotes), FileOptions(), [])

    with pytest.raises(InputError, match="has been changed"):
        with_tables(replace(book, base=book.base * 1.01))
    relativities, first = book.relativities.copy(), book.factors[0]
    relativities[first.missing_row] = np.nan
    is_missing = quotes[first.name].isna()
    files["test_quotes.json"] = quotes[~is_missing].to_json(orient="records", double_precision=15)
    rates = with_tables(replace(book, relativities=relativities))
    assert is_missing.any() and (np.isnan(rates.predict(quotes)) == is_missing).all()


def test_a_renamed_column_is_asked_about(book, tmp_path):
    quotes = exported(book, path := tmp_path / "export.zip")
    portfolio = as_portfolio(quotes).rename(columns={"cover": "product"})
    with pytest.raises(AmbiguityError) as raised:
        opening.read(path, portfolio, FileOptions(), [])
    assert [question.guess for question in raised.value.questions] == ["cover=product"]
    assert "product" in opening.read(path, portfolio, FileOptions(columns=["cover=product"]), []).inputs


def test_an_export_on_a_prior_needs_that_column(book, tmp_path):
    book = replace(book, prior_col=TARIFF, cover_shares=np.array([0.6, 0.4]), pricing=None)
    quotes = exported(book, path := tmp_path / "export.zip")
    with pytest.raises(InputError, match="needs a column named current_tariff"):
        opening.read(path, as_portfolio(quotes).drop(columns=TARIFF), FileOptions(), [])
    rates = opening.read(path, as_portfolio(quotes), FileOptions(), [])
    np.testing.assert_allclose(rates.predict(quotes), book.prices(quotes), rtol=1e-12)


@pytest.mark.parametrize("has_tables", [True, False])
def test_a_derived_factor_is_taken_from_its_own_column(book, has_tables, tmp_path):
    ratio = Derivation(name="size", kind="ratio", columns=["power", "weight"])
    book = replace(book, formulas=[ratio], pricing=None)
    quotes = exported(book, path := tmp_path / "export.zip", has_tables=has_tables)
    portfolio = as_portfolio(quotes).assign(size=ratio.applied(quotes)).drop(columns=["power", "weight"])
    rates = opening.read(path, portfolio, FileOptions(), [])
    np.testing.assert_allclose(rates.predict(portfolio), book.prices(quotes), rtol=1e-12)
