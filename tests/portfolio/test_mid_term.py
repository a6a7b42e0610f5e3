"""Cancellation dates and additional premiums give the right exposure, claims and premium."""

import numpy as np
import pandas as pd
import pytest
from partitioning import both_ways
from test_extracts import DATED, YEAR, Extract
from test_money import left, reconciled

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping

COSTED = DATED.assign(incurred=DATED["claims"] * 1000.0, premium=365.0)
DAYS_RUN = pd.Series(np.where(np.arange(100) % 5 == 0, 30 + 3 * np.arange(100), np.nan))
DATES = (pd.Timestamp("2023-01-01") + pd.to_timedelta(DAYS_RUN, "D")).dt.strftime("%Y-%m-%d")
DAYS = DAYS_RUN.fillna(365)
CANCELLED = COSTED.assign(cancelled_on=DATES)
CHANGED = COSTED.head(30).assign(start_date="2023-07-02", area="z", claims=0, incurred=0)  # with 183 days to run


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


@pytest.mark.parametrize("blank", [None, "NA", "31/12/9999", "active"])
def test_a_cancellation_date_ends_the_cover(extract, blank):
    book = extract(CANCELLED.assign(cancelled_on=DATES.fillna(blank) if blank else DATES))
    assert book.used() == (DAYS.sum() / 365.25, 14)
    portfolio = book.build()
    assert portfolio.summary.schema.factors == ["area"] and not portfolio.summary.reconciliation.faults
    assert portfolio.frame["_stop"].iloc[0] == pd.Timestamp("2023-01-31")


def test_the_reason_for_a_cancellation_is_no_factor(extract):
    book = extract(CANCELLED.assign(z9=np.where(DATES.isna(), "a", "b")))
    assert list(book.question("known_at_inception").choices) == ["z9"]


def test_a_date_that_could_be_another_is_asked_about_unless_it_follows_the_claims(extract):
    book = extract(COSTED.assign(d3=DATES))
    assert list(book.question("cancel_date").choices) == ["d3", ""]
    assert book.used(cancel_date="d3") == (DAYS.sum() / 365.25, 14)
    assert book.used(cancel_date="") == (100 * YEAR, 14)
    assert extract(COSTED.assign(d3=np.where(COSTED["claims"], "2023-05-01", None))).used() == (100 * YEAR, 14)
    assert extract(COSTED.assign(mta_date=DATES)).used() == (100 * YEAR, 14)
    with pytest.raises(InputError, match="cannot be a rating factor"):
        extract(CANCELLED).build(cancel_date="cancelled_on", factors=["cancelled_on"])
    with pytest.raises(InputError, match="is not a date in 1 row, first in row 2"):
        extract(CANCELLED.assign(cancelled_on=DATES.mask(DATES.index == 1, "soon"))).build()


@pytest.mark.parametrize("exposure", [None, 1.0, (DAYS / 365.25).round(3)], ids=["dates", "whole", "already cut"])
@pytest.mark.parametrize(("premium", "kind"), [(365.0, "full"), (DAYS, "net")], ids=["full", "net"])
def test_the_premium_is_cut_once_whatever_the_file_has_allowed_for(extract, exposure, premium, kind):
    rows = CANCELLED.assign(premium=premium) if exposure is None else CANCELLED.assign(premium=premium, e=exposure)
    summary = reconciled(extract(rows), exposure=None if exposure is None else "e").summary
    used = summary.reconciliation.used
    assert summary.mapping.cancelled_premium == kind
    assert (used.exposure, used.premium) == pytest.approx((DAYS.sum() / 365.25, DAYS.sum()), rel=1e-3)


def test_a_net_premium_is_still_earned_to_the_valuation_date(extract):
    used = reconciled(
        extract(CANCELLED.assign(premium=DAYS)),
        valuation_date="2023-09-30",
        premium_is="written",
        cancelled_premium="net",
    ).summary.reconciliation.used
    assert used.premium == pytest.approx(DAYS.clip(upper=273).sum())


def test_refunds_are_asked_about_where_the_premiums_cannot_tell(extract):
    premiums = np.random.default_rng(0).lognormal(6, 2, 100)
    book = extract(CANCELLED.assign(premium=premiums, incurred=CANCELLED["incurred"] * 5))
    book.question("cancelled_premium")
    assert book.build(cancelled_premium="full").summary.reconciliation.used.premium == pytest.approx(
        premiums @ DAYS / 365
    )


def test_claims_after_a_cancellation_are_left_out_unless_the_cover_was_reissued(extract):
    reissued = CANCELLED.iloc[[5]].assign(start_date="2023-03-01", cancelled_on=None, area="z")
    never_ran = CANCELLED.head(1).assign(policy_id="Q", cancelled_on="2023-01-01")
    days = {"P0": "2023-01-31", "P10": "2023-12-30", "P5": "2023-12-30", "P1": "2023-12-30"}
    losses = pd.DataFrame({"policy_id": list(days), "loss_date": list(days.values())})
    book = extract(pd.concat([CANCELLED, reissued, never_ran]).drop(columns=["claims", "incurred"]), losses)
    assert book.used() == ((DAYS.sum() + 306) / 365.25, 3)
    assert left(book.build(), "claims") == {"Claim after the cancellation date": 1}
    assert left(book.build(), "rows") == {"Cancelled": 1}


def test_a_cancellation_ends_cover_that_has_no_end_date(extract):
    years = extract(CANCELLED.drop(columns="end_date")).used(each_row="year").expected[0]
    assert years == pytest.approx(DAYS.sum() / 365)
    still_open = extract(CANCELLED.assign(end_date=np.where(DATES.isna(), "2024-01-01", None)))
    assert still_open.used() == (DAYS.sum() / 365.25, 14)


def test_additional_premiums_carry_on_the_earlier_rate(extract):
    again = CHANGED.head(10).assign(start_date="2023-10-03", area="w", premium=-45.0)  # with 90 days to run
    book = extract(pd.concat([again, COSTED, CHANGED.assign(premium=18.3)]))
    with pytest.raises(AmbiguityError) as doubt:
        book.build()
    assert [question.setting for question in doubt.value.questions] == ["overlaps"]
    portfolio = reconciled(book, overlaps="adjustments")
    assert book.used(overlaps="adjustments") == (100 * YEAR, 14) and left(portfolio, "premium") == {}
    assert (portfolio.frame["_inception"] == "2023-01-01").all()
    daily = portfolio.frame.groupby("area", observed=True)["_premium"].agg(["min", "max"]) / 365.25
    assert np.allclose(daily.loc[["x", "z", "w"]].T, [1, 1.1, 0.6])
    valued = reconciled(
        book, overlaps="adjustments", valuation_date="2023-09-30", premium_is="written"
    ).summary.reconciliation
    assert valued.used.premium == pytest.approx(100 * 273 + 30 * 9.1)


@pytest.mark.parametrize(("basis", "first", "added"), [("annual", 365.25, 36.525), ("earned", 273.0, 9.1)])
def test_additional_premiums_may_be_annual_or_earned(extract, basis, first, added):
    book = extract(pd.concat([COSTED.assign(premium=first), CHANGED.assign(premium=added)]))
    portfolio = reconciled(book, overlaps="adjustments", premium_is=basis, valuation_date="2023-09-30")
    assert np.allclose(portfolio.frame["_premium"] / 365.25, [1] * 100 + [1.1] * 30)


def test_adjustments_on_one_day_do_not_double_the_exposure(extract):
    at_inception = COSTED.iloc[[3]].assign(area="v", claims=0, incurred=0, premium=36.5)
    rows = [COSTED, at_inception, CHANGED.assign(premium=18.3), CHANGED.head(5).assign(area="w", premium=36.6)]
    book = extract(pd.concat(rows))
    portfolio = reconciled(book, overlaps="adjustments")
    assert book.used(overlaps="adjustments") == (100 * YEAR, 14) and left(portfolio, "premium") == {}
    assert np.allclose(portfolio.frame.query("area == 'w'")["_premium"] / 365.25, [1.3, 1.3, 1.3, 1.4, 1.3])
    assert portfolio.frame.query("area == 'v'")["_amount"].tolist() == [1000]


def test_a_cheap_second_vehicle_is_no_adjustment(extract):
    second = COSTED.tail(10).assign(area="v", claims=0, incurred=0, premium=[100.0, 400] * 5)
    book = extract(pd.concat([COSTED, second, CHANGED.assign(premium=18.3)]))
    assert book.used(overlaps="adjustments") == (110 * YEAR, 14)


def test_a_mixture_of_small_and_whole_premiums_is_asked_about_with_the_overlaps(extract):
    book = extract(pd.concat([COSTED, CHANGED.assign(premium=[20.0, 190.0] * 15)]))
    with pytest.raises(AmbiguityError) as doubt:
        book.build()
    assert [question.setting for question in doubt.value.questions] == ["overlaps", "adjustment_premium"]
    for kind, carried in (("additional", 30 * 183), ("whole", 0)):
        used = reconciled(
            book, overlaps="adjustments", adjustment_premium=kind, premium_is="written"
        ).summary.reconciliation.used
        assert used.premium == pytest.approx(36_500 - 30 * 183 + 15 * 210 + carried)


def test_the_next_extract_is_told_afresh_and_a_cancellation_cuts_an_adjusted_rate(extract):
    rows = pd.concat([COSTED, CHANGED.assign(premium=18.3)])
    saved = extract(rows).remembered(overlaps="adjustments")
    restated = reconciled(extract(pd.concat([COSTED, CHANGED.assign(premium=201.3)])), **saved)
    assert restated.summary.reconciliation.used.premium == pytest.approx(36_500 + 30 * 18.3)
    book = extract(rows.assign(cancelled_on=np.where(rows["policy_id"] == "P0", "2023-10-03", None)))
    assert left(reconciled(book, overlaps="adjustments", cancelled_premium="full"), "premium") == {
        "Cancelled (part of a row)": 99
    }


def cut_short(first, added):
    """A book in which 30 rows end where their adjustment starts, and 10 of those are adjusted again."""
    earlier = COSTED.assign(premium=first, end_date=["2023-07-02"] * 30 + ["2024-01-01"] * 70)
    later = CHANGED.assign(premium=added[0], end_date=["2023-10-03"] * 10 + ["2024-01-01"] * 20)
    again = CHANGED.head(10).assign(start_date="2023-10-03", area="w", premium=added[1])
    return pd.concat([again, earlier, later])


@pytest.mark.parametrize(
    ("basis", "first", "added"),
    [("written", 365.0, (18.3, -45.0)), ("earned", 304.0, (12.2, -14.5)), ("annual", 365.25, (36.525, -182.625))],
)
def test_an_additional_premium_carries_on_the_rate_of_a_row_that_was_cut_short(extract, basis, first, added):
    portfolio = reconciled(extract(cut_short(first, added)), premium_is=basis, valuation_date="2023-10-31")
    assert np.allclose(portfolio.frame["_premium"] / 365.25, [0.6] * 10 + [1] * 100 + [1.1] * 30)
    assert portfolio.summary.reconciliation.used.premium == pytest.approx(100 * 304 + 30 * 12.2 - 10 * 14.5)
    assert (portfolio.frame["_inception"] == "2023-01-01").all()


def test_rows_that_were_cut_short_are_told_without_options_and_alike_by_partitions(extract, tmp_path):
    rows = cut_short(365.0, (18.3, -45.0))
    renewed = COSTED.assign(start_date="2024-01-01", end_date="2024-12-31")
    book = extract(pd.concat([rows, renewed]))
    stored = both_ways(*book.paths, Mapping(), tmp_path, 60)
    daily = stored.whole().sort_values("_row")["_premium"] / 365.25
    assert np.allclose(daily, [0.6] * 10 + [1] * 100 + [1.1] * 30 + [1] * 100)
    assert any(note.startswith("On 40 mid-term adjustments") for note in stored.summary.notes)


@pytest.mark.parametrize("basis", ["written", "annual"])
def test_rows_that_were_cut_short_with_their_own_premiums_are_left_as_they_are(extract, basis):
    rows = cut_short(0.0, (0.0, 0.0))
    days = (pd.to_datetime(rows["end_date"]) - pd.to_datetime(rows["start_date"])).dt.days
    portfolio = reconciled(extract(rows.assign(premium=days if basis == "written" else 365.25)), premium_is=basis)
    assert np.allclose(portfolio.frame["_premium"], 365.25) and portfolio.summary.mapping.adjustment_premium is None


def test_a_mixture_of_premiums_after_rows_that_were_cut_short_is_asked_about(extract):
    extract(cut_short(365.0, ([18.3, 190.0] * 15, 90.0))).question("adjustment_premium")
