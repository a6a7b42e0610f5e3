"""Extracts whose columns invite a wrong guess."""

import numpy as np
import pandas as pd
import pytest
from helpers import built

from ctcore.errors import AmbiguityError, InputError

N = 60
BOOK = pd.DataFrame(
    {"policy_id": range(N), "start_date": "2023-01-01", "end_date": "2024-01-01", "area": ["a", "b"] * 30}
)
CLAIMS = pd.DataFrame({"policy_id": range(0, N, 6), "loss_date": "2023-12-01"})
COUNTS = (np.arange(N) % 6 == 0).astype(int)


@pytest.fixture
def build(tmp_path):
    def portfolio(policies, claims=None, /, **mapping):
        policies.to_csv(tmp_path / "policies.csv", index=False)
        if claims is not None:
            claims.to_csv(tmp_path / "claims.csv", index=False)
        return built(tmp_path / "policies.csv", None if claims is None else tmp_path / "claims.csv", **mapping)

    return portfolio


@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        ({"exposure": 0.5}, "exposure"),
        ({"original_inception_date": "2015-01-01"}, "start"),
        ({"no_claims": np.arange(N) % 9}, "claims"),
        ({"end_date": "2023-01-31"}, "end_date"),
    ],
)
def test_rival_readings_are_a_question(build, columns, setting):
    with pytest.raises(AmbiguityError) as doubt:
        build(BOOK.assign(claims=COUNTS, **columns))
    assert doubt.value.questions[0].setting == setting


def test_a_valuation_date_is_asked_for_again_and_never_cuts_exposure_twice(build):
    first = build(BOOK, CLAIMS, valuation_date="2023-06-30").summary
    assert first.reconciliation.used.claims == 0
    with pytest.raises(InputError, match="valuation date"):
        build(BOOK, CLAIMS, **first.mapping.for_next_file().model_dump())
    with pytest.raises(InputError, match="not from a column"):
        build(BOOK.assign(earned=0.5), CLAIMS, valuation_date="2023-06-30", exposure="earned")


def test_an_outcome_is_no_factor_when_claims_come_from_a_second_file(build):
    leaky = BOOK.assign(x=COUNTS * np.arange(N) * 9.5)
    assert build(leaky, CLAIMS).summary.mapping.factors == ["area"]
    with pytest.raises(InputError, match="an outcome"):
        build(leaky, CLAIMS, factors=["x"])


def test_each_files_own_row_numbers_are_no_key_and_counts_beside_loss_dates_are_asked_about(build):
    assert build(BOOK.assign(id=range(N)).iloc[:, ::-1], CLAIMS.assign(id=range(10))).frame["_claims"].sum() == 10
    with pytest.raises(InputError, match=r"Is each row of claims\.csv one claim"):
        build(BOOK, CLAIMS.assign(claim_count=[2, 0] * 5))


def test_a_name_that_starts_with_total_is_no_totals_row(build):
    brokered = BOOK.assign(claims=COUNTS, broker=["Total Brokers"] * 5 + ["Other"] * 55, note=[None] * 5 + ["x"] * 55)
    assert len(build(brokered).frame) == N


def test_sex_is_known_by_its_values_too(build):
    summary = build(BOOK.assign(claims=COUNTS, col7=["M", "F", "F"] * 20)).summary
    assert summary.mapping.audit_only == ["col7"] and summary.profile[-1].values == ""


def test_a_further_outcome_is_stored_as_a_number_and_is_never_a_factor(build):
    book = BOOK.assign(claims=COUNTS, left=["TRUE", "FALSE", "FALSE"] * 20)
    assert build(book).summary.mapping.factors == ["area", "left"]
    portfolio = build(book, outcomes=["LEFT"])
    summary = portfolio.summary
    assert (summary.mapping.factors, summary.profile[-1].role) == (["area"], "outcome")
    assert portfolio.frame["left"].sum() == 20 and "left" not in summary.segments
    with pytest.raises(InputError, match="is an outcome"):
        build(book, outcomes=["left"], factors=["left"])
    with pytest.raises(InputError, match="'area' is not a number"):
        build(book, outcomes=["area"])


@pytest.mark.parametrize(
    "column", [{"kind": ["New Business", "Renewal", "Renewal"] * 20}, {"years_on_book": np.arange(N) % 7}]
)
def test_what_tells_renewals_from_new_business_is_no_factor_unless_it_is_named(build, column):
    book = BOOK.assign(claims=COUNTS, bought=["New", "Used", "Used", "Used", "New"] * 12, **column)
    schema = build(book).summary.schema
    assert (schema.factors, schema.audit_only) == (["area", "bought"], list(column))
    assert build(book, factors=list(column)).summary.schema.factors == list(column)


def test_an_age_is_not_counted_from_a_two_digit_year_that_is_read_as_the_future(build):
    age = {"name": "age", "kind": "age", "columns": ["start_date", "born"]}
    book = BOOK.assign(claims=COUNTS, born=["25/03/1980", "25/03/1960", "25/03/1990"] * 20)
    assert set(build(book, derived=[age], factors=["age"]).frame["age"]) == {33, 43, 63}
    with pytest.raises(InputError, match=r"in the future in row 2 \(25/03/60\)"):
        build(book.assign(born=book["born"].str.replace("/19", "/")), derived=[age], factors=["age"])


def test_an_open_end_does_not_set_the_dates_against_a_column_of_exposure(build):
    book = BOOK.assign(claims=COUNTS, exposure=1.0, end_date=["9999-12-31"] * 5 + ["2024-01-01"] * 55)
    with pytest.raises(AmbiguityError) as doubt:
        build(book)
    assert doubt.value.questions[0].setting == "valuation_date"


def test_booking_dates_may_be_day_numbers_and_text_may_be_padded_with_nuls(build):
    claims = CLAIMS.assign(payment_date=45_270, incurred=45_000.0 + np.arange(10))
    portfolio = build(BOOK.assign(area=["a", "b", "a\0\0"] * 20), claims)
    assert (portfolio.claims["booked"] == "2023-12-10").all()
    assert portfolio.summary.schema.levels == {"area": ["a", "b"]}
