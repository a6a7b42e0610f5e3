"""A valuation date cuts rows that have only a year or one date, and their claims with them."""

import numpy as np
import pandas as pd
import pytest
from partitioning import both_ways
from test_extracts import Extract

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping

POLICIES = [f"P{number}" for number in range(60)]
YEARLY = pd.DataFrame({"policy_id": POLICIES * 2, "year": np.repeat([2022, 2023], 60), "area": ["x", "y"] * 60})
MONTHS = pd.date_range("2022-01-01", periods=24, freq="MS")
# One on the 15th of each month.
LOSSES = pd.DataFrame({"policy_id": POLICIES[:24], "loss_date": MONTHS + pd.Timedelta(days=14), "incurred": 500.0})
TO_JUNE = 181 / 365


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


@pytest.mark.parametrize("keys", [[], ["year"]], ids=["by loss date", "joined on the year"])
def test_claims_after_the_valuation_date_leave_with_the_payroll(extract, keys):
    book = extract(YEARLY.assign(payroll=1e6), LOSSES.assign(**dict.fromkeys(keys, MONTHS.year)))
    choices = {"exposure": "payroll", "exposure_unit": "payroll", "rate_per": 1e6}
    assert book.used(**choices, valuation_date="2023-06-30") == (60 * (1 + TO_JUNE), 18)
    assert book.used(**choices, valuation_date="2023-12-31", immature_months=6) == (60 * (1 + TO_JUNE), 18)


def test_a_valuation_date_cuts_rows_of_one_length(extract, tmp_path):
    book = extract(YEARLY, LOSSES.head(18))
    choices = {"each_row": "year", "valuation_date": "2023-06-30"}
    assert book.used(**choices) == (60 * (1 + TO_JUNE), 18)
    assert both_ways(*book.paths, Mapping(**choices), tmp_path, 40).column("_renewing").sum() == pytest.approx(60)
    with pytest.raises(InputError, match="Give this extract's valuation date"):
        book.build(**book.remembered(**choices))


def test_a_row_is_cut_from_its_own_start_and_only_once_if_it_was_cancelled(extract):
    cancelled = ["2023-05-01"] * 5 + [None] * 55
    rows = YEARLY.tail(60).assign(start_date="2023-04-01", cancelled_on=cancelled, claims=[0] * 57 + [1] * 3)
    used = extract(rows).used(each_row="year", valuation_date="2023-12-31")
    assert used == (5 * 30 / 365 + 55 * 275 / 366, 3)


@pytest.mark.parametrize(
    ("dates", "columns"),
    [(MONTHS, []), (MONTHS + pd.offsets.MonthEnd(), []), (MONTHS + pd.offsets.MonthEnd(), ["policy_id"])],
    ids=["first days", "last days", "last days of cells"],
)
def test_monthly_hours_that_have_all_run_are_not_cut(extract, dates, columns):
    rows = pd.DataFrame({"policy_id": np.repeat(POLICIES, 24), "date": np.tile(dates, 60), "hours": 2000.0})
    rows = rows.assign(claims=(rows.index % 37 == 0).astype(int), area=np.repeat(["x", "y"] * 30, 24))
    book = extract(rows.assign(incurred=900.0 * rows["claims"]).drop(columns=columns))
    choices = {"exposure": "hours", "exposure_unit": "hours", "rate_per": 2000, "valuation_date": "2023-12-31"}
    assert book.used(**choices) == (60 * 24, 39)
    frame = book.build(**choices).frame
    assert (frame["_start"].min(), frame["_stop"].max()) == (pd.Timestamp("2022-01-01"), pd.Timestamp("2024-01-01"))


def test_monthly_rows_that_give_only_their_year_are_not_cut_as_years(extract):
    rows = pd.DataFrame({"policy_id": np.repeat(POLICIES, 18), "year": np.tile(MONTHS.year[:18], 60)})
    rows = rows.assign(claims=(rows.index % 100 == 0).astype(int), area=np.repeat(["x", "y"] * 30, 18))
    book = extract(rows.assign(incurred=900.0 * rows["claims"]))
    choices = {"each_row": "month", "duplicates": "keep", "valuation_date": "2023-06-30"}
    assert book.used(**choices) == (90, 11)
    assert book.build(**choices).frame["_renewing"].sum() == pytest.approx(30 / TO_JUNE)


def test_immature_months_that_cannot_be_cut_are_refused(extract):
    with pytest.raises(InputError, match="Immature months cannot be cut"):
        extract(YEARLY.assign(exposure=0.5), LOSSES).build(valuation_date="2023-12-31", immature_months=3)


def test_an_underwriting_year_that_is_half_earned_is_doubted(extract):
    days = pd.date_range("2022-01-10", "2023-12-31", periods=60).normalize()
    book = extract(YEARLY, pd.DataFrame({"policy_id": POLICIES, "loss_date": days}))
    question = book.question("confirm", each_row="year", year_is="underwriting")
    assert question.wording.startswith("25% of the exposure falls after 31 Dec 2023")
