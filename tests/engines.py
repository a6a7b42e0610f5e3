"""Runs an exported tariff as a rating engine would."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnxruntime


def in_duckdb(tables, query, quotes):
    with duckdb.connect() as database:
        database.register("quotes", quotes)
        database.execute(tables)
        return database.execute(query).df()["frequency"].to_numpy()


def in_sqlite(tables, query, quotes):
    with closing(sqlite3.connect(":memory:")) as database:
        quotes.to_sql("quotes", database, index=False)
        database.executescript(tables)
        return np.array([frequency for _, frequency in database.execute(query)])


def in_onnx(graph, quotes):
    session = onnxruntime.InferenceSession(graph)
    inputs = {
        i.name: quotes[i.name].astype(object).fillna("").to_numpy()
        if "string" in i.type
        else quotes[i.name].to_numpy(float)
        for i in session.get_inputs()
    }
    return session.run(None, inputs)[0]
