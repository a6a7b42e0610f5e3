"""Exposure that is not one policy's time on cover gives the right totals, rates and dates."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ctcore
from test_extracts import DATED, PLAIN, YEAR, Extract
from test_money import reconciled

from ctcore.errors import AmbiguityError, InputError
from ctcore.indication.restating import middles
from ctcore.portfolio import periods
from ctcore.portfolio.rate_unit import RateUnit
from ctcore.review.topics.data.judging import on_import

SIZES = np.tile([10_000.0, 20_000, 30_000, 140_000], 25)  # 5,000,000 in all
SIZED = PLAIN.drop(columns="exposure").assign(x=SIZES, incurred=PLAIN["claims"] * 1000.0)
SIZED_AND_DATED = SIZED.assign(start_date="2023-01-01", end_date="2024-01-01")


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


def test_a_rate_is_per_a_power_of_ten_that_is_kept_for_the_next_extract(extract):
    book, choices = extract(SIZED.assign(premium=SIZES / 200)), {"exposure": "x", "exposure_unit": "hours"}
    portfolio = reconciled(book, **choices)
    assert portfolio.summary.unit == RateUnit(measure="hours", size=1e6)
    assert book.used(**choices) == (5, 14)
    assert np.allclose(portfolio.frame["_premium"], 5000) and portfolio.frame["_renewing"].sum() == pytest.approx(5)
    assert book.used(**choices, rate_per=200_000) == (25, 14)
    saved = book.remembered(**choices)
    assert extract(SIZED.assign(x=SIZES / 10)).used(**saved) == (0.5, 14)
    assert "1,000 times smaller" in extract(SIZED.assign(x=SIZES / 1000)).question("extract_unit", **saved).wording


def test_a_book_with_no_counts_gets_a_cost_from_ten_to_a_hundred(extract):
    choices = {"exposure": "x", "exposure_unit": "payroll", "claims": "none", "amount": "incurred"}
    summary = extract(SIZED.drop(columns="claims")).build(**choices).summary
    assert summary.reconciliation.used.amount / summary.reconciliation.used.exposure == pytest.approx(28)


@pytest.mark.parametrize(("unit", "whole", "earned"), [("turnover", 1, 181 / 365), ("sum-insured", YEAR, 181 / 365.25)])
def test_flows_are_for_the_whole_period_and_stocks_for_each_year(extract, unit, whole, earned):
    book, choices = extract(SIZED_AND_DATED), {"exposure": "x", "exposure_unit": unit, "rate_per": 1e6}
    assert book.used(**choices) == (5 * whole, 14)
    summary = book.build(**choices, valuation_date="2023-06-30", control_exposure=5e6).summary
    assert summary.reconciliation.used.exposure == pytest.approx(5 * earned)
    assert on_import(summary)[0].status == "green" and "policy-year" not in on_import(summary)[0].finding


def test_members_with_no_dates_count_for_a_stated_time_or_a_year(extract):
    book, choices = extract(SIZED.assign(x=3)), {"exposure": "x", "exposure_unit": "members"}
    assert book.used(**choices, each_row="month") == (25, 14)
    summary = book.build(**choices).summary
    assert summary.unit == RateUnit(measure="member-years") and summary.reconciliation.used.exposure == 300
    assert any("counts for one year" in note for note in summary.notes)
    with pytest.raises(InputError, match=r"give no other size \(--rate-per\)"):
        book.build(**choices, rate_per=100)


def test_an_annual_premium_is_for_a_year_of_the_rows_exposure(extract):
    rows = SIZED_AND_DATED.assign(end_date=["2024-01-01"] * 48 + ["2023-04-01"] * 52, premium=SIZES / 100)
    portfolio = reconciled(extract(rows), exposure="x", exposure_unit="sum-insured", rate_per=1000)
    assert portfolio.summary.mapping.premium_is == "annual" and np.allclose(portfolio.frame["_premium"], 10)


def test_an_incumbents_rate_is_per_a_size_that_is_asked_for(extract):
    book = extract(SIZED.assign(glm=0.56, glm_count=SIZES * 2.8e-6))
    choices = {"exposure": "x", "exposure_unit": "hours", "incumbent": "glm"}
    assert next(iter(book.question("rate_per", **choices).choices)) == "200000"
    for given in ({"rate_per": "200000"}, {"incumbent": "glm_count"}):
        frame = book.build(**choices | given).frame
        assert frame["_incumbent"] @ frame["_exposure"] == pytest.approx(14)


@pytest.mark.parametrize(
    ("name", "values", "likeliest"),
    [
        ("x", SIZES / 10, "hours"),
        ("wages", SIZES / 10, "payroll"),
        ("payroll_m", SIZES / 1e6, "payroll"),
        ("x", SIZES / 30_000 + 0.3, "years"),
        ("hours_a_year", SIZES, "hours"),
        ("x", 365, "days"),
        ("lives", 3, "members"),
    ],
)
def test_the_likeliest_unit_comes_first(extract, name, values, likeliest):
    book = extract(SIZED.drop(columns="x").assign(**{name: values}))
    choices = list(book.question("exposure_unit", exposure=name).choices)
    assert choices[0] == likeliest and len(choices) == 10
    assert book.build(exposure=name, exposure_unit=likeliest).summary.reconciliation.used.rows == 100


@pytest.mark.parametrize(("unit", "values"), [("hours", SIZES), ("years", SIZES / 30_000)])
def test_rows_of_a_year_span_it_whatever_their_exposure(extract, unit, values):
    rows = pd.concat([SIZED.assign(year=2022, x=values), SIZED.assign(year=2023, x=values / 2)])
    rows["x"] *= 2.5
    portfolio = extract(rows).build(exposure="x", exposure_unit=unit)
    frame, opening = portfolio.frame, periods.new_year(rows["year"])
    first, stop = periods.spans(frame, periods.days(portfolio.summary.money.as_at) + 1)
    assert (first == opening).all() and (stop == opening + 365).all() and (middles(frame) == opening + 182.5).all()
    assert frame["_renewing"].equals(frame["_exposure"].where(frame["year"] == 2023, 0))


def test_a_years_hours_are_cut_at_the_valuation_date_and_renew_whole(extract):
    book = extract(pd.concat([SIZED.assign(year=2022), SIZED.assign(year=2023)]))
    frame = book.build(exposure="x", exposure_unit="hours", rate_per=1e6, valuation_date="2023-06-30").frame
    assert (frame["_exposure"].sum(), frame["_renewing"].sum()) == pytest.approx((5 + 5 * 181 / 365, 5))
    assert frame["_stop"].max() == pd.Timestamp("2023-07-01")


def test_a_small_cell_keeps_its_whole_premium(extract):
    years = np.tile([0.2, 5, 9, 40], 25)
    portfolio = reconciled(
        extract(SIZED_AND_DATED.assign(x=years, premium=years * 20)), exposure="x", exposure_unit="years"
    )
    assert np.allclose(portfolio.frame["_premium"], 20)


def test_a_policys_other_payroll_is_no_copy_and_a_reversal_takes_it_all(extract):
    choices = {"exposure": "x", "exposure_unit": "payroll", "rate_per": 1e6}
    other = SIZED_AND_DATED.head(1).assign(x=1e6)
    assert extract(pd.concat([SIZED_AND_DATED, other])).used(**choices) == (6, 14)
    parts = other.iloc[[0, 0, 0]].assign(policy_id="Q", x=[3e9 + 0.3, -1e9 - 0.1, -2e9 - 0.2])
    assert len(extract(pd.concat([SIZED_AND_DATED, parts])).build(**choices).frame) == 100


def test_the_command_prints_the_files_own_units(extract):
    path = extract(SIZED.assign(x=[np.nan, *SIZES[1:] * 1e6])).paths[0]
    options = "import", path, "--exposure", "x", "--exposure-unit", "payroll"
    printed = ctcore(*options).output
    assert "policy-year" not in printed.lower() and " 99    4,990,000,000,000.00    " in printed
    result = json.loads(ctcore(*options, "--rate-per", 100, "--json").output)
    assert result["unit"] == {"measure": "payroll", "size": 100}
    assert result["exposure"] == result["reconciliation"]["used"]["exposure"] == pytest.approx(4.99e12)


def test_numbered_periods_order_the_rows_and_only_the_latest_year_renews(extract):
    panel = SIZED.drop(columns="x").merge(pd.DataFrame({"period": range(1, 7)}), how="cross")
    book = extract(panel)
    with pytest.raises(AmbiguityError) as doubt:
        book.build()
    assert [question.setting for question in doubt.value.questions] == ["each_row"]
    for length, exposure in (("year", 600), ("quarter", 150)):
        portfolio = book.build(each_row=length, holdout="time")
        frame = portfolio.frame
        assert (frame["_exposure"].sum(), frame["_renewing"].sum()) == (exposure, 100)
        assert "_start" not in frame and portfolio.summary.money.as_at is None
        assert set(frame.loc[frame["_holdout"], "period"]) == {5, 6} and portfolio.summary.schema.factors == ["area"]
    by_month_of_sale = SIZED.drop(columns="x").assign(period=np.arange(100) % 12 + 1)
    assert extract(by_month_of_sale).build(each_row="year").frame["_renewing"].sum() == 100


def test_the_remedies_for_a_valuation_date_beside_a_column_work(extract):
    path = extract(DATED.assign(exposure=1)).paths[0]
    options = "import", path, "--valuation-date", "2023-06-30", "--json"
    assert "--exposure ''" in ctcore(*options, "--exposure", "exposure").output
    assert json.loads(ctcore(*options, "--exposure", "").output)["exposure"] == pytest.approx(18_100 / 365.25)
