"""Books that are not one row for a policy-year go from a file to monitoring, in their own units. All are synthetic."""

import io
import itertools
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import approve, ctcore, submit

from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]
TRADES = {
    f"Trade {letter}{digit}": 0.5 + 0.04 * n for n, (letter, digit) in enumerate(itertools.product("ABCDEF", "12345"))
}
ZONES = {"North": 0.8, "South": 1.0, "East": 1.1, "West": 1.3}


def cells(random, years, worse):
    book = pd.DataFrame(itertools.product(TRADES, ZONES, years), columns=["trade", "zone", "year"])
    book["size"] = np.round(random.lognormal(6, 0.7, len(book)), 2)
    book["truth"] = 0.1 * book["trade"].map(TRADES) * book["zone"].map(ZONES) * 2000
    book["claims"] = random.poisson(worse * book["size"] * book["truth"] / 2000)
    return book.assign(cost=np.round(random.gamma(book["claims"] * 0.8, 2500), 2))


def in_years(book):
    return book.rename(columns={"size": "exposure"})


def in_payroll(book):
    return book.assign(wages=book["size"] * 10_000).drop(columns=["size", "claims"])


def in_hours(book):
    return book.assign(worked=book["size"] * 1000).drop(columns="size")


# Each one's file, options, what a rate is for, and how many of those make a unit of `size`.
SHAPES = {
    "cells": (in_years, ["--exposure", "exposure", "--exposure-unit", "years"], "a policy-year", 1),
    "payroll": (
        in_payroll,
        ["--exposure", "wages", "--exposure-unit", "payroll", "--rate-per", 1000, "--claims", "none"],
        "per £1,000 of payroll",
        10,
    ),
    "hours": (
        in_hours,
        ["--exposure", "worked", "--exposure-unit", "hours", "--rate-per", 2000],
        "per 2,000 hours",
        0.5,
    ),
}


def words_in(page):
    return " ".join(re.sub(r"(?s)<(svg|style).*?</\1>|<[^>]+>", " ", page).split())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_book_goes_from_its_file_to_monitoring(shape, tmp_path):
    reshaped, options, each, units = SHAPES[shape]
    random, place = np.random.default_rng(3), ["--workspace", tmp_path / "workspace", "--user", "Preparer"]
    book = cells(random, range(2019, 2024), 1.0)
    reshaped(book.drop(columns="truth")).to_csv(tmp_path / "book.csv", index=False)
    options = [*options, "--amount", "cost", "--amounts-are", "incurred", "--currency", "GBP", "--response", "cost"]
    made = ctcore(
        "review", tmp_path / "book.csv", *options, "--trend", 0, "--out", tmp_path / "p.html", "--json", *place
    )
    assert made.exit_code in (0, 3), made.output
    answer = json.loads(made.stdout)
    latest = book[book["year"] == 2023]
    truth, money = np.average(latest["truth"], weights=latest["size"]) / units, answer["money"]
    assert money["burning_cost_low"] < truth < money["burning_cost_high"] < 1.6 * truth
    assert money["incurred"] == pytest.approx(book["cost"].sum())
    paper = words_in((tmp_path / "p.html").read_text())
    assert each in paper and "trade: Trade " in paper and "under 10 policies" not in paper

    proposed = ctcore("propose", answer["review"], "--name", "New", "--tables-only", "--json", *place)
    proposal = json.loads(proposed.stdout)
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    submit(workspace, review := reviews.load(workspace, proposal["review"]))
    approve(Workspace(workspace.folder, Actor(name="Approver")), review)
    ctcore("export", proposal["model"], "--out", tmp_path / "tariff.zip", *place)
    with zipfile.ZipFile(io.BytesIO((tmp_path / "tariff.zip").read_bytes())) as archive:
        readme, quotes = archive.read("README.txt").decode(), pd.DataFrame(json.loads(archive.read("test_quotes.json")))
    true_costs = 200 * quotes["trade"].map(TRADES) * quotes["zone"].map(ZONES) / units
    assert (quotes["expected_cost"] / true_costs).median() == pytest.approx(1, abs=0.15)
    ctcore("report", proposal["review"], "--kind", "documentation", "--out", tmp_path / "d.html", *place)
    texts = f"{paper} {readme} {words_in((tmp_path / 'd.html').read_text())}"
    assert each.removeprefix("per ") in readme
    assert not re.findall(r".{40}policy-year.{20}", texts) or shape == "cells"
    assert not re.findall(r".{40}\d claims\b.{20}", texts) or shape != "payroll"

    exits = []
    for year, worse in ((2024, 1.0), (2025, 3.0)):
        reshaped(cells(random, [year], worse).drop(columns="truth")).to_csv(tmp_path / f"{year}.csv", index=False)
        exits.append(ctcore("monitor", tmp_path / f"{year}.csv", *place).exit_code)
    assert exits[0] == 0 and exits[1] in (3, 4)
