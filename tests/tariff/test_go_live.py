import hashlib
import json
import zipfile
from functools import cache

import numpy as np
import pytest
import ratings
from engines import in_sqlite
from helpers import ctcore
from ratings import PRICING, TRADE

from ctcore.models.manual.factors import encode
from ctcore.portfolio.columns import CURRENT
from ctcore.pricing.changes import Limits, Multiply
from ctcore.tariff.checking import rounding
from ctcore.tariff.checking.diagnosis import diagnose
from ctcore.tariff.checking.explanation import PricedQuotes
from ctcore.tariff.rate_book import RateBook
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing


@cache
def signed():
    book, quotes = RateBook.of(ratings.proposed(ratings.model("tables"))), ratings.policies(2000, seed=5)
    quotes.loc[quotes[TRADE] == "*", TRADE], quotes.loc[quotes[TRADE] == "007", TRADE] = "7", "7"
    dear = quotes.index[book.prices(quotes.assign(**{CURRENT: np.nan})) > 400]
    quotes.loc[dear[dear % 2 == 0][:3], TRADE], quotes.loc[dear[dear % 2 == 0][3], TRADE] = "*", "Never learned"
    current = book.prices(quotes.assign(**{CURRENT: np.nan})) * np.random.default_rng(0).lognormal(0, 0.15, 2000)
    return book, quotes.assign(**{CURRENT: np.where(quotes.index % 2, current.round(2), np.nan)})


def found(*wrong, given=None, places=2, **settings):
    """Each of `wrong` is some quotes and a multiplier, or one for each peril. `given` is what the engine looks up."""
    book, quotes = signed()
    rates = book.rates(encode(book.factors, quotes if given is None else given))
    for rows, multiplier in wrong:
        rates[np.broadcast_to(rows, len(rates))] *= multiplier
    current = quotes[CURRENT].to_numpy()
    prices = PRICING.model_copy(update=settings).price(rates.sum(1), current).round(places)
    tolerance = rounding.allowance(prices, is_money=True) + 1e-6 * prices
    return diagnose(PricedQuotes(book, quotes, np.ones(len(prices)), current, prices, tolerance))


def named(result):
    faults, explained = result
    assert explained.all()
    return {(f.kind, f.factor, *f.levels, f.peril, *np.round(f.multipliers, 2)) for f in faults}


@pytest.mark.parametrize("places", [0, 2, 9])
def test_a_right_file_has_no_fault_and_a_wrong_relativity_is_named(places):
    assert named(found(places=places)) == set()
    north = signed()[1]["region"] == "N"
    assert named(found((north, 1.02), places=places)) == {("relativity", "region", "N", "", 1.02)}


def test_thin_levels_perils_and_ranges_are_named():
    quotes = signed()[1]
    assert named(found((quotes[TRADE] == "*", 0.9))) == {("relativity", TRADE, "*", "", 0.9)}
    assert named(found((quotes["postcode"] == "E1 1AA", 1.1))) == {("relativity", "postcode", "E1 1AA", "", 1.1)}
    assert named(found((quotes[TRADE] == "a?", [1, 1.2]))) == {("relativity", TRADE, "a?", signed()[0].perils[1], 1.2)}
    assert named(found((quotes["age"].between(21, 25), 1.1))) == {("relativity", "age", "21 to 25", "", 1.1)}
    (only,), explained = found((quotes[TRADE] == "Never learned", 1.1))
    assert (only.kind, only.factor, only.levels, (~explained).sum()) == ("suspect", TRADE, ("Never learned",), 1)


def test_two_faults_are_told_apart_even_where_they_mostly_overlap():
    quotes = signed()[1]
    cover, trade = quotes["cover"] == "Third party", quotes[TRADE] == "ab"
    assert (cover & trade).sum() > 0.6 * max(cover.sum(), trade.sum())
    both = {("relativity", "cover", "Third party", "", 1.1), ("relativity", TRADE, "ab", "", 1.05)}
    assert named(found((cover, 1.1), (trade, 1.05))) == both
    thin = {("base rate", "", "", 0.97), ("relativity", TRADE, "*", "", 1.1)}
    assert named(found((True, 0.97), (quotes[TRADE] == "*", 1.1))) == thin
    capless = {("pricing", "cap", ""), ("relativity", "cover", "Third party", "", 1.1)}
    assert named(found((cover, 1.1), cap=None)) == capless


@pytest.mark.parametrize(
    ("name", "value"), [("cap", 0.2), ("floor", None), ("minimum", 0), ("minimum", 350), ("fixed_expense", 30)]
)
def test_a_wrong_step_to_the_price_is_named(name, value):
    (fault,), explained = found(**{name: value})
    assert (fault.factor, fault.signed, fault.observed) == (name, getattr(PRICING, name), value) and explained.all()


def test_a_moved_edge_is_named():
    quotes = signed()[1]
    assert named(found(given=quotes.replace({"age": {26: 25}}))) == {("band edge", "age", "26", "")}


def test_a_whole_wrong_table_is_named_and_noise_is_blamed_on_nothing():
    quotes, random = signed()[1], np.random.default_rng(0)
    codes = [quotes["postcode"] == code for code in quotes["postcode"].unique()]
    for perils in (1, 2):
        (fault,), explained = found(*((rows, random.uniform(0.8, 1.2, perils)) for rows in codes))
        assert (fault.kind, fault.factor, len(fault.levels)) == ("relativity", "postcode", 36) and explained.all()
    blurred = True, random.lognormal(0, 0.01, (len(quotes), 1))
    faults, _ = found(blurred, *((rows, random.uniform(0.8, 1.2)) for rows in codes))
    assert {fault.factor for fault in faults} == {"postcode"} and faults[-1].kind == "pattern"
    for share in (0.05, 1):
        rows = random.random(len(quotes)) < share
        assert found((rows, random.lognormal(0, 0.1, (rows.sum(), 1))))[0] == []


def test_rounding_follows_the_file():
    def allowed(*prices, is_money=True):
        return pytest.approx(rounding.allowance(np.array(prices), is_money=is_money))

    assert allowed(123.456789, 20.5) == [0.01, 0.01]
    assert allowed(300.0, 500.0) == [0.5, 0.5]
    assert allowed(0.0712, 0.13, is_money=False) == [5e-5, 5e-5]
    assert allowed(0.0123457, 0.123457, is_money=False) == [5e-8, 5e-7]


def test_a_proposals_export_passes_the_check_until_a_relativity_is_mistyped(workspace, review, tmp_path):
    def check(prices, *options):
        prices.to_csv(tmp_path / "engine.csv", index=False)
        return ctcore(
            "check-prices", "Held", tmp_path / "engine.csv", "--json", *options, "--workspace", workspace.folder
        )

    changes = (
        Multiply(factor="driver_age", low=18, high=24, multiplier=0.9, reason="Held"),
        Limits(cap=0.1, reason="Held"),
    )
    proposing.propose(workspace, review, changes, "Held", lambda *_: None)
    assert ctcore("export", "Held", "--out", tmp_path / "held.zip", "--workspace", workspace.folder).exit_code == 0
    statements = [zipfile.Path(tmp_path / "held.zip", name).read_text("utf-8") for name in ("tables.sql", "price.sql")]
    _, model, portfolio = assessing.subjects(workspace, review)
    quotes = workspace.dataset(portfolio).scan(model.training.factors).head(500).assign(quote_id=range(500))
    quotes[CURRENT] = np.where(quotes["quote_id"] % 3, np.nan, 0.08)
    quotes["engine"] = in_sqlite(*statements, quotes).round(6)

    assert check(quotes).exit_code == check(quotes.assign(price=quotes["engine"].round(1))).exit_code == 2
    right = check(quotes, "--price", "engine")
    assert right.exit_code == 0 and json.loads(right.output)["mismatches"] == 0
    mistyped = (quotes["use"] == "Business") & quotes[CURRENT].isna()
    quotes = quotes[mistyped | (quotes["use"] != "Business")]
    wrong = check(quotes.assign(price=quotes["engine"].mask(mistyped, 1.05 * quotes["engine"]).round(6)))
    result = json.loads(wrong.output)
    assert wrong.exit_code == 3 and (result["mismatches"], result["unexplained"]) == (mistyped.sum(), 0)
    assert result["net"] == pytest.approx(0.05 * quotes["engine"][mistyped].sum(), rel=1e-3)
    assert [(fault["factor"], fault["levels"]) for fault in result["faults"]] == [("use", ["Business"])]
    assert hashlib.sha256((tmp_path / "engine.csv").read_bytes()).hexdigest() in workspace.entries()[-1]["action"]
