"""Runs an exported tariff as a rating engine would."""

import csv
import io
import sqlite3
import subprocess
from contextlib import closing
from itertools import compress

import duckdb
import numpy as np
import onnxruntime
import openpyxl
import pandas as pd


def in_duckdb(tables, query, quotes):
    with duckdb.connect() as database:
        database.register("quotes", quotes)
        database.execute(tables)
        return database.execute(query).df().iloc[:, 1].to_numpy()


def in_sqlite(tables, query, quotes):
    with closing(sqlite3.connect(":memory:")) as database:
        quotes.to_sql("quotes", database, index=False)
        database.executescript(tables)
        return np.array([price for _, price, *_ in database.execute(query)], dtype=float)


def in_onnx(graph, quotes):
    session = onnxruntime.InferenceSession(graph)
    inputs = {
        i.name: quotes[i.name].astype(object).fillna("").to_numpy()
        if "string" in i.type
        else quotes[i.name].to_numpy(float)
        for i in session.get_inputs()
    }
    return session.run(None, inputs)[0]


def from_csv(files, quotes):
    """By the read-me's rules."""
    tables = {name: list(csv.DictReader(io.StringIO(text))) for name, text in files.items()}
    prices = []
    for quote in quotes.to_dict("records"):
        rows = {}
        for entry in tables["index.csv"]:
            first, second = (entry[key].removeprefix("'") for key in ("factor", "second_factor"))
            if not second:
                rows[first] = next(row for row in tables[entry["file"]] if matches(row, quote[first]))
                continue
            group = "group_in_" + "_".join(entry["file"].split("_")[:2])
            key = rows[first][group], rows[second][group]
            rows[group] = next(r for r in tables[entry["file"]] if (r["first_group"], r["second_group"]) == key)
        perils = tables["base_rates.csv"]
        rates = [float(p["base_rate"]) * np.prod([float(row[p["column"]]) for row in rows.values()]) for p in perils]
        multiplier = 1.0
        for row in tables.get("history/rule.csv", []):
            actual, expected = (np.nan_to_num(quote[row[side]]) for side in ("actual", "expected"))
            kappa = float(row["kappa"])
            multiplier = (kappa * multiplier + float(row["balance"]) * actual) / (kappa + expected)
        is_expense = [peril["column"].endswith("fixed expense") for peril in perils]
        rates = [rate * (1 if fixed else multiplier) for rate, fixed in zip(rates, is_expense, strict=True)]
        price = sum(rates)
        if "cover_share" in perils[0]:
            expenses = sum(rate for p, rate in zip(perils, rates, strict=True) if not float(p["cover_share"]))
            share = sum(float(p["cover_share"]) for p in compress(perils, rates))
            price = (price - expenses) * quote["current_tariff"] / share + expenses
        for row in tables.get("pricing.csv", []):
            price = max(float(row["scale"]) * (price + float(row["fixed_expense"])), float(row["minimum"]))
            if (current := quote["current_price"]) > 0:
                price = np.clip(price, *((1 + float(row[limit])) * current for limit in ("floor", "cap")))
        prices.append(price)
    return np.array(prices)


def matches(row, value):
    match, _, guarded = row["match"].partition(" after ")
    if pd.isna(value) or match == "missing":
        return pd.isna(value) and match == "missing"
    if match == "band":
        return float(row["at_least"] or "-inf") <= value < float(row["below"] or "inf")
    level = row["level"][1:] if guarded else row["level"]
    if match == "code start":
        return len(value) == int(row["code_length"]) and value.startswith(level)
    return match == "other" or value == level


def in_libreoffice(path):
    """The workbook, worked out."""
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", path.parent / "worked", path]
    subprocess.run(command, check=True, capture_output=True)
    return openpyxl.load_workbook(path.parent / "worked" / path.name, data_only=True)
