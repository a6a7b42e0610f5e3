"""A ratio, an age and a grouping reach the model, later extracts, quotes and every export. The book is synthetic."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from engines import in_duckdb, in_libreoffice, in_onnx, in_sqlite
from helpers import built, ctcore

from ctcore import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.recipes import Recipe
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import tariffs
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

GROUPS = {"Coast": ["Kent", "O'Fife"], "Hills": ["Powys", "Not in the book"]}
DERIVED = [
    {"name": "power to weight", "kind": "ratio", "columns": ["power", "weight"]},
    {"name": "vehicle age", "kind": "age", "columns": ["year", "built"]},
    {"name": "zone", "kind": "grouping", "columns": ["county"], "groups": GROUPS},
]
FACTORS = ["power", "power to weight", "vehicle age", "zone"]


def extract(year, rows=6000):
    random = np.random.default_rng(year)
    book = pd.DataFrame(
        {
            "year": year,
            "built": year - random.integers(0, 12, rows),
            "power": random.integers(5, 12, rows) * 10,
            "weight": random.choice([0, 800, 1000, 1600], rows, p=[0.01, 0.33, 0.33, 0.33]),
            "county": random.choice(["Kent", "KENT", "O'Fife", "Powys", "Derby"], rows),
            "sex": random.choice(["F", "M"], rows),
            "exposure": 1.0,
        }
    )
    ratio = (book["power"] / book["weight"].replace(0, np.nan)).fillna(0.07)
    rate = 0.2 * np.exp(12 * (ratio - 0.07) - 0.06 * (year - book["built"])) * np.where(book["county"] == "Powys", 2, 1)
    return book.assign(claims=random.poisson(rate))


def by_hand(book):
    zone = book["county"].str.title().map({level: name for name in GROUPS for level in GROUPS[name]})
    ratio = book["power"] / book["weight"].replace(0, np.nan)
    return book.assign(
        **{"power to weight": ratio, "vehicle age": book["year"] - book["built"], "zone": zone.fillna(book["county"])}
    )


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("derived")
    extract(2023).to_csv(folder / "book.csv", index=False)
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    mapping = Mapping(derived=DERIVED, factors=[*FACTORS, "county"], continuous=FACTORS[:3])
    portfolio = portfolios.import_files(workspace, folder / "book.csv", None, mapping)
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(interactions="tables"))
    return workspace, portfolio, Findings(workspace, reviews.load(workspace, task.run(workspace, print))).model


def test_a_later_extract_and_quotes_are_worked_out_alike(reviewed, tmp_path):
    workspace, portfolio, model = reviewed
    assert sorted(model.training.factors) == FACTORS
    (later := extract(2024, 500)).to_csv(tmp_path / "later.csv", index=False)
    assert portfolios.remembered_mapping(workspace, list(later), has_claims_file=False).id == portfolio.id
    imported = portfolios.import_files(
        workspace, tmp_path / "later.csv", None, portfolio.summary.mapping.for_next_file()
    )
    stored = workspace.dataset(imported).scan(FACTORS).astype({"zone": "str"})
    pd.testing.assert_frame_equal(stored, by_hand(later)[FACTORS], check_dtype=False)

    options = ["--out", tmp_path / "prices.csv", "--workspace", workspace.folder]
    assert ctcore("price", model.id, tmp_path / "later.csv", *options).exit_code == 0
    prices = pd.read_csv(tmp_path / "prices.csv")["price"]
    assert prices.to_numpy() == pytest.approx(plans.load(workspace, model).rates(by_hand(later)))
    later.drop(columns="weight").to_csv(tmp_path / "short.csv", index=False)
    assert "no column 'weight'" in ctcore("price", model.id, tmp_path / "short.csv", *options).output


def test_every_export_takes_the_columns_that_an_engine_has(reviewed, tmp_path):
    workspace, _, model = reviewed
    with zipfile.ZipFile(io.BytesIO(workspace.document(tariffs.export(workspace, model)))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    made_up = pd.DataFrame(json.loads(files["test_quotes.json"]))
    assert set(made_up) == {"power", "weight", "year", "built", "county", "quote_id", "expected_frequency"}
    quotes = extract(2025, 300).replace({"KENT": "Not in the book"}).assign(quote_id=range(300))
    expected = plans.load(workspace, model).rates(by_hand(quotes).replace({"zone": {"Not in the book": "Hills"}}))
    assert np.ptp(expected) > expected.mean()
    for engine in (in_duckdb, in_sqlite):
        assert engine(files["tables.sql"].decode(), files["price.sql"].decode(), quotes) == pytest.approx(expected)
    assert in_onnx(files["tariff.onnx"], quotes) == pytest.approx(expected, rel=1e-6)
    assert "power divided by weight" in files["README.txt"].decode()

    made_up.rename(columns={"expected_frequency": "price"}).to_csv(tmp_path / "engine.csv", index=False)
    assert ctcore("check-prices", model.id, tmp_path / "engine.csv", "--workspace", workspace.folder).exit_code == 0
    (tmp_path / "calculator.xlsx").write_bytes(files["calculator.xlsx"])
    sheets = in_libreoffice(tmp_path / "calculator.xlsx")
    assert sheets["Test quotes"]["A3"].value.startswith("200 of 200 agree")
    calculated = [row[1] for row in sheets["Calculator"].values if row[0]][-1]
    assert calculated == pytest.approx(made_up["expected_frequency"][0])


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        ({"kind": "ratio", "columns": ["claims", "power"]}, "known only afterwards"),
        ({"kind": "grouping", "columns": ["sex"], "groups": {"A": ["F"]}}, "auditing"),
        ({"kind": "age", "columns": ["year", "power"]}, "not a year or a date in row 1"),
        ({"kind": "ratio", "columns": ["power", "county"]}, "not a number in row 1"),
    ],
)
def test_a_factor_is_not_made_from_what_may_not_be_one(factor, words, tmp_path):
    extract(2023, 500).to_csv(tmp_path / "book.csv", index=False)
    with pytest.raises(InputError, match=words):
        built(tmp_path / "book.csv", derived=[factor | {"name": "new"}], factors=["power", "new"])
