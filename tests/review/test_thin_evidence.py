"""The thinnest evidence: ranked within like cover and by what is in doubt, which covers the true error."""

import re

import numpy as np
import pandas as pd
import pytest

from ctcore.portfolio.mapping import Mapping
from ctcore.recipes import Recipe
from ctcore.review.topics.credibility.tables import DoubtTables
from ctcore.review.topics.credibility.thinnest import thin_segments, thinnest
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

ROWS, DISTRICTS = 24_000, 120


@pytest.fixture(scope="module")
def synthetic():
    """A book in which injury is rare and varies widely, and a fifth of the policies are covered for nothing else."""
    random = np.random.default_rng(0)
    sizes, effects = random.lognormal(0, 0.9, DISTRICTS), random.lognormal(0, 0.3, (2, DISTRICTS))
    district = random.choice(DISTRICTS, ROWS, p=sizes / sizes.sum())
    book = pd.DataFrame({"district": [f"{chr(65 + d % 26)}{chr(65 + d // 26)}ton" for d in district], "exposure": 1.0})
    book["cover"] = np.where(random.random(ROWS) < 0.2, "Third party", "Full")
    book["true_cost"] = 0.0
    rates = {"injury": 0.03 * effects[0, district], "damage": 0.5 * effects[1, district] * (book["cover"] == "Full")}
    for (peril, rate), size in zip(rates.items(), (3000, 500), strict=True):
        book[f"{peril}_count"] = random.poisson(rate)
        book[f"{peril}_amount"] = random.gamma(4 * book[f"{peril}_count"], size / 4).round(2)
        book["true_cost"] += rate * size
    return book


@pytest.fixture(scope="module")
def findings(synthetic, no_gbm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thin")
    synthetic.drop(columns="true_cost").to_parquet(folder / "book.parquet")
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    perils = ["Injury=injury_count:injury_amount", "Damage=damage_count:damage_amount"]
    mapping = Mapping(factors=["district", "cover"], exposure="exposure", perils=perils, currency="GBP")
    portfolio = portfolios.import_files(workspace, folder / "book.parquet", None, mapping)
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(response="cost", interactions="none"))
    return Findings(workspace, reviews.load(workspace, task.run(workspace, lambda *_: None)))


def test_a_large_cover_is_not_thin_for_its_mix_of_perils(findings):
    results = findings.results
    covers = results.tables(DoubtTables).doubts.query(f"column == {results.factor_columns['cover']}")
    assert covers["prior_weight"].max() > 1.2 * np.average(covers["prior_weight"], weights=covers["exposure"])
    assert covers["prior_weight"].to_numpy() == pytest.approx(covers["like_weight"].to_numpy())
    thin = thin_segments(results)
    assert thin["is_thin"].all() and thin["segment"].str.startswith("district").all()
    assert thin["in_doubt"].is_monotonic_decreasing and thin["exposure"].max() < covers["exposure"].min() / 10


def test_the_stated_doubt_covers_the_true_error(findings, synthetic):
    results = findings.results
    j, truth = results.factor_columns["district"], synthetic.groupby("district")["true_cost"].mean()
    doubts = results.tables(DoubtTables).doubts.query(f"column == {j} and band >= 0")
    true = truth[[results.layout.bandings[j].labels[band] for band in doubts["band"]]].to_numpy()
    errors, doubt = np.abs(true / doubts["price"] - 1), doubts["doubt"]
    assert (errors <= doubt).mean() > 0.92 and (errors <= doubt / 2).mean() < 0.88


def test_it_is_said_in_money_or_claims_and_for_a_year_only_if_the_book_has_dates(findings, workspace, review):
    first, said = thin_segments(findings.results).iloc[0], thinnest(findings.results).blocks[0]
    percent, money = re.search(r"could be (\d+)% out, which is £([\d,]+)\.", said).groups()
    assert float(money.replace(",", "")) == pytest.approx(
        int(percent) / 100 * first["price"] * first["exposure"], rel=0.06
    )
    assert "a year" not in said

    dated = Findings(workspace, review)
    finding, table = thinnest(dated.results).blocks
    assert re.search(r"out, which is \d+ claims? a year on its [\d,]+ policy-years in an average year\.", finding)
    for _, evidence, at_stake, rate, doubt, in_doubt, *_ in table.rows:
        assert at_stake * rate * doubt == pytest.approx(in_doubt) and at_stake == pytest.approx(evidence / 2, rel=0.01)
    in_all = dated.scored.within("all").totals()["price"].iloc[0]
    assert dated.results.tables(DoubtTables).doubts.query("column == 0")["expected"].sum() == pytest.approx(
        in_all / 2, rel=0.01
    )


def test_a_book_with_no_thin_segment_says_so(findings):
    doubts = findings.results.tables(DoubtTables).doubts
    results = findings.results.with_tables(DoubtTables(doubts.assign(doubt=doubts["doubt"] / 10)))
    assert thinnest(results).blocks[0].startswith("No segment stands out as thin")
    assert thin_segments(results)["doubt"].is_monotonic_decreasing


def test_the_stated_range_holds_nine_tenths_of_exposure(findings):
    text = findings.section("estimates").blocks[0]
    low, high = map(float, re.search(r"between £([\d.]+) and £([\d.]+)\.", text).groups())
    rows = findings.scored.rows(["exposure", "price"])
    for outside in (rows["price"] < low - 0.01, rows["price"] > high + 0.01):
        assert 0.02 < np.average(outside, weights=rows["exposure"]) <= 0.05
