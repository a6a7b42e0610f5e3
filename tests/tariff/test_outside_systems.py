"""What databases and libraries really do, as far as it can be reproduced here."""

import multiprocessing
import re
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
import ratings
import sqlglot
from engines import in_duckdb, in_sqlite

from ctcore.analysis import chunks
from ctcore.models.in_context.search import nearest
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.parents import Parents, find_parents
from ctcore.portfolio import spelling
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import dialects, sql
from ctcore.tariff.writers.scripts import scripts
from ctcore.workspace import database


def book_of(levels, parents=None):
    """With one factor, each of whose rows has another price."""
    factor = Factor(name="x", kind="categorical", levels=levels, parents=parents or Parents())
    book = RateBook.flat("cost", [factor])
    return replace(book, prior_col=None, relativities=2.0 + np.arange(len(book.relativities))[:, None])


def in_duckdb_as(kind, book, values):
    with duckdb.connect() as engine:
        engine.execute(f"CREATE TABLE quotes (quote_id INTEGER, x {kind}); {sql.create_tables(book)}")
        engine.executemany("INSERT INTO quotes VALUES (?, ?)", list(enumerate(values)))
        return engine.execute(sql.query(book)).df()["cost"].to_numpy()


@pytest.mark.parametrize(
    ("levels", "values", "kinds"),
    [
        (["False", "True"], [True, False, None], ["BOOLEAN", "INTEGER"]),
        (["0", "1"], [True, False], ["BOOLEAN", "DOUBLE"]),
        (["FAUX", "VRAI"], [True, False], ["BOOLEAN"]),
        (["2", "20", "0", "-3", "Other"], [2.0, 20.0, 0.0, -3.0, 200.0, None], ["DOUBLE", "DECIMAL(9, 3)", "INTEGER"]),
        (["01", "1.50", "0.05", "10.0"], [1.0, 1.5, 0.05, 10.0, 0.5], ["DOUBLE", "REAL", "DECIMAL(9, 4)"]),
        ([str(code) for code in range(10100, 10400, 2)], [10110.0, 10111.0, 10391.0, 99999.0], ["DOUBLE"]),
    ],
)
def test_sql_prices_a_boolean_or_a_number_as_the_level_that_it_stands_for(levels, values, kinds):
    book = book_of(levels, find_parents(levels))
    quotes = pd.DataFrame({"quote_id": range(len(values)), "x": values})
    expected = book.prices(quotes)
    assert len(set(expected)) == len(values)
    for kind in kinds:
        assert in_duckdb_as(kind, book, values) == pytest.approx(expected)
    assert in_sqlite(sql.create_tables(book), sql.query(book), quotes) == pytest.approx(expected)


def test_sql_gives_no_price_where_it_cannot_be_sure():
    book = book_of(["1.2", "10000000", "1e+5"])
    prices = in_duckdb_as("VARCHAR", book, ["1.0E7", "1e+007", "1.2000000476837158", "NaN", "1e+5", "Three-door"])
    assert np.isnan(prices).tolist() == [True] * 4 + [False] * 2
    twice = pd.DataFrame({"quote_id": [1, 1, 2], "x": "1.2"})
    assert np.isnan(in_duckdb(sql.create_tables(book), sql.query(book), twice)).tolist() == [True, True, False]

    book = RateBook.of(ratings.model("tables", True).rating())
    quotes = ratings.policies(2).assign(quote_id=[0, 1], age=["forty", "40"], current_tariff=300)
    assert np.isnan(in_sqlite(sql.create_tables(book), sql.query(book), quotes)).tolist() == [True, False]


def test_a_database_that_ignores_trailing_spaces_counts_a_postcode_once():
    levels = [f"E{district} {sector}A{unit}" for district in (1, 2, 11) for sector in (1, 2) for unit in "AB"]
    parents = find_parents(levels)
    assert {"6:E1", "6:E1 "} <= parents.prefixes.keys()
    book, codes = book_of(levels, parents), ["E1 1AA", "E1 1AA    ", "E1 9ZZ", "E1 1ZZ", "E11 9ZZ", "E191ZZ", " "]
    quotes = pd.DataFrame({"quote_id": range(len(codes)), "x": codes})
    like_sql_server = sql.create_tables(book).replace("VARCHAR", "VARCHAR COLLATE RTRIM")
    assert in_sqlite(like_sql_server, sql.query(book), quotes) == pytest.approx(book.prices(quotes))


def test_each_database_gets_sql_in_the_form_that_it_needs():
    found = scripts(RateBook.of(ratings.model("tables", True).rating()), "-- Łódź\n")
    assert not found.absent
    assert {name for name, text in found.files.items() if text.startswith("\ufeff")} == {
        "sql/sql_server/tables.sql",
        "sql/sql_server/price.sql",
    }
    assert not re.search(r"[ (]-?\d\.\d+e[+-]\d+", found.files["sql/snowflake/tables.sql"])
    for join in sqlglot.parse_one(found.files["sql/bigquery/price.sql"], "bigquery").find_all(sqlglot.exp.Join):
        equalities = join.args["on"].find_all(sqlglot.exp.EQ)
        sides = [{column.table for column in equal.find_all(sqlglot.exp.Column)} for equal in equalities]
        assert not join.side or 2 in map(len, sides)


def test_no_sql_is_offered_beyond_a_databases_limits(monkeypatch):
    monkeypatch.setitem(dialects.DIALECTS, "bigquery", replace(dialects.DIALECTS["bigquery"], longest=30_000))
    found = scripts(RateBook.of(ratings.model("network", False).rating()), "")
    assert "65,535" in found.absent["sql_server"] and "30,000" in found.absent["bigquery"]
    assert {name.split("/")[1] for name in found.files if "/" in name} == {"postgresql", "snowflake", "databricks"}

    book = book_of([f"Level {n}" for n in range(2000)])
    parts = [text for name, text in sorted(scripts(book, "").files.items()) if name.startswith("sql/bigquery/tables")]
    assert len(parts) > 1 and max(map(len, parts)) <= 30_000
    assert "".join(parts) == sql.create_tables(book, dialects.DIALECTS["bigquery"])


def test_a_curly_mark_is_the_straight_one_unless_a_model_has_both():
    typed = ["King\u2019s Lynn", "18\u201324", "\u201cA\u201d", "o'neill"]
    known = ["King's Lynn", "18-24", '"A"', "O\u2019Neill"]
    assert spelling.names_as_known(typed, known) == known
    assert spelling.names_as_known(["o'neill"], ["O'Neill", "O\u2019Neill"]) == ["O'Neill"]


def test_rows_are_sampled_as_they_were_when_figures_were_first_stored():
    # What hash() gave in DuckDB 2.0.
    then = {0: 0, 1: 4717996019076358352, 5_000_000_000: 10974217531135211666}
    for row, draw in then.items():
        assert duckdb.sql(f'SELECT {chunks.draw()} FROM (SELECT {row}::BIGINT AS "row")').fetchall() == [(draw,)]


def search_into(found):
    found.put(nearest(np.eye(3, dtype=np.float32), np.eye(3, dtype=np.float32)[::-1].copy(), 1).ravel().tolist())


def test_neighbours_are_found_from_a_daemon_such_as_a_dask_worker():
    context = multiprocessing.get_context("spawn")
    worker = context.Process(target=search_into, args=(found := context.Queue(),), daemon=True)
    worker.start()
    try:
        assert found.get(timeout=90) == [2, 1, 0]
    finally:
        worker.kill()


def test_a_commit_waits_for_its_journals_deletion_to_reach_the_disk(tmp_path):
    with database.writing(database.connect(tmp_path / "new.sqlite", migrate=False)) as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 3
