"""Each claim of a second file reaches the right row, whatever a row of either file stands for."""

import numpy as np
import pandas as pd
import pytest
from test_extracts import Extract
from test_money import left, reconciled

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.reasons import NO_ROW_THEN, NO_SUCH_POLICY

NUMBERS = [f"P{n:03}" for n in range(200)]
# Every policy has a row for 2003, and the first half for 2004 too.
YEARS = pd.DataFrame(
    {"policy_id": NUMBERS + NUMBERS[:100], "year": [2003] * 200 + [2004] * 100, "area": ["x", "y"] * 150}
)
ORIGINS = {"r": "1970-01-01", "sas": "1960-01-01", "excel": "1899-12-30"}


def spread(first, last, count):
    return pd.date_range(first, last, count).normalize()


LOSSES = pd.DataFrame(
    {
        "policy_id": NUMBERS[60:120] + NUMBERS[:40] + NUMBERS[150:160],
        "loss_date": [*spread("2003-01-01", "2003-12-31", 60), *spread("2004-01-01", "2004-12-31", 50)],
        "amount": 100.0 + np.arange(110),
    }
)


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


def day_numbers(dates, origin):
    return (pd.to_datetime(dates) - pd.Timestamp(ORIGINS[origin])).dt.days


def claimed(portfolio, time="year"):
    rows = portfolio.frame[portfolio.frame["_claims"] > 0]
    return {(policy, when): count for policy, when, count in rows[["policy_id", time, "_claims"]].to_numpy()}


def questions(book, **choices):
    with pytest.raises(AmbiguityError) as doubt:
        book.build(**choices)
    return {question.setting: question for question in reversed(doubt.value.questions)}


def notes(portfolio):
    return " ".join(portfolio.summary.notes)


@pytest.mark.parametrize("written", ["text", "yyyymmdd", *ORIGINS])
def test_a_claim_goes_to_the_row_for_its_year_of_loss(extract, written):
    dates = LOSSES["loss_date"]
    forms = {"text": dates, "yyyymmdd": dates.dt.strftime("%Y%m%d")}
    claims = LOSSES.assign(x2=forms[written] if written in forms else day_numbers(dates, written))
    portfolio = reconciled(extract(YEARS, claims.drop(columns="loss_date")), each_row="year")
    used = LOSSES.head(100)
    assert claimed(portfolio) == dict.fromkeys(zip(used["policy_id"], used["loss_date"].dt.year, strict=True), 1)
    assert left(portfolio, "claims") == {NO_ROW_THEN: 10}
    assert left(portfolio, "amount") == {NO_ROW_THEN: LOSSES["amount"].tail(10).sum()}
    assert sorted(portfolio.claims["lost"]) == list(used["loss_date"])
    assert portfolio.summary.money.has_loss_dates
    assert portfolio.summary.mapping.claims_day_origin == (written if written in ("r", "sas") else None)


@pytest.mark.parametrize("written", ["first day", "last day", "yyyymm"])
def test_a_claim_goes_to_the_row_for_its_month(extract, written):
    months = pd.date_range("2021-01-01", periods=12, freq="MS")
    time = {"first day": months, "last day": months + pd.offsets.MonthEnd(0), "yyyymm": months.strftime("%Y%m")}
    rows = pd.DataFrame({"policy_id": np.repeat(NUMBERS[:20], 12), "month": np.tile(time[written], 20)})
    lost = ["2021-01-31", "2021-02-01", "2021-12-31", "2022-01-01"]
    claims = pd.DataFrame({"policy_id": NUMBERS[:4], "loss_date": lost})
    portfolio = extract(rows.assign(exposure=1 / 12), claims).build(policy="policy_id")
    assert list(np.flatnonzero(portfolio.frame["_claims"])) == [0, 12 + 1, 24 + 11]
    assert left(portfolio, "claims") == {NO_ROW_THEN: 1}


def test_a_year_in_the_claims_file_is_joined_under_any_heading(extract):
    claims = LOSSES.assign(ay=LOSSES["loss_date"].dt.year).drop(columns="loss_date")
    claims.loc[0, "policy_id"] = "Q"
    portfolio = extract(YEARS, claims).build(each_row="year")
    assert portfolio.summary.mapping.join == ["policy_id", "year=ay"]
    assert left(portfolio, "claims") == {NO_ROW_THEN: 10, NO_SUCH_POLICY: 1}


def test_losses_that_build_up_raise_the_question_of_underwriting_years(extract):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"policy_id": [f"P{n}" for n in range(1500)] * 2, "year": np.repeat([2010, 2011], 1500)})
    chosen = rows.sample(900, random_state=0)
    days = pd.to_timedelta(random.integers(0, 365, (2, 900)).sum(axis=0), "D")
    lost = pd.to_datetime(chosen["year"].astype("str")) + days
    book = extract(rows, pd.DataFrame({"policy_id": chosen["policy_id"], "loss_date": lost}))
    assert {"each_row", "year_is"} <= questions(book).keys()
    frame = book.build(each_row="year", year_is="underwriting").frame
    assert frame["_claims"].sum() == 900
    assert list(frame.groupby("year")["_claims"].sum()) == pytest.approx(list(chosen.groupby("year").size()), abs=30)


def test_a_policys_only_row_keeps_a_loss_in_the_next_year(extract):
    rows = YEARS.head(200).assign(exposure=1.0)
    claims = pd.DataFrame({"policy_id": NUMBERS[:12], "loss_date": spread("2003-07-01", "2004-06-30", 12)})
    assert extract(rows, claims).used() == (200, 12)


def test_losing_most_claims_is_confirmed_in_the_first_round_with_examples(extract):
    book = extract(YEARS, LOSSES.assign(loss_date=LOSSES["loss_date"] + pd.DateOffset(years=5)))
    asked = questions(book)
    assert {"each_row", "confirm"} <= asked.keys()
    for shown in ("110 of 110 claims", "'P000'", "'P060'", "year from 2003 to 2004", "1 Jan 2008 to 31 Dec 2009"):
        assert shown in asked["confirm"].wording


def test_a_gap_in_the_claims_is_asked_about_in_the_first_round(extract):
    claims = LOSSES[~LOSSES["loss_date"].between("2003-03-01", "2003-12-31")]
    claims = pd.concat([claims.assign(loss_date=claims["loss_date"] + pd.Timedelta(days=n)) for n in (0, 1, 2)])
    assert set(questions(extract(YEARS, claims))) == {"each_row", "claim_gaps"}


def test_a_poor_join_shows_the_form_of_the_keys_and_no_policy_number(extract):
    claims = LOSSES.copy()
    claims.loc[::5, "policy_id"] = claims["policy_id"].str.replace("P", "P-")
    text = notes(extract(YEARS, claims).build(each_row="year"))
    assert "'A999'" in text
    assert "'A-999'" in text
    assert "P-0" not in text


def test_a_choice_of_rows_in_one_year_is_drawn_if_rare_and_confirmed_if_common(extract):
    few = extract(pd.concat([YEARS, YEARS[60:62].assign(area="z")]), LOSSES).build(each_row="year")
    assert few.frame["_claims"].sum() == 100
    assert "For 2 claims the policy has more than one row" in notes(few)
    book = extract(pd.concat([YEARS, YEARS.assign(area="z")]), LOSSES)
    assert list(questions(book, policy="policy_id")["confirm"].choices) == ["shared-claims"]
    frame = book.build(each_row="year", policy="policy_id", confirm=["shared-claims"]).frame
    assert frame["_claims"].sum() == 100
    assert 35 < frame.loc[frame["area"] == "z", "_claims"].sum() < 65


def test_a_last_year_whose_losses_stop_early_is_doubted_until_its_exposure_is_earned(extract):
    claims = LOSSES[LOSSES["loss_date"] < "2004-04-01"]
    assert list(questions(extract(YEARS, claims))["confirm"].choices) == ["earned"]
    earned = YEARS.assign(exposure=np.where(YEARS["year"] == 2004, 0.25, 1))
    assert extract(earned, claims).used() == (225, len(claims))


def test_each_remedy_for_a_choice_of_rows_works(extract):
    book = extract(YEARS.rename(columns={"year": "t"}), LOSSES.rename(columns={"loss_date": "d"}))
    given = {"each_row": "year", "policy": "policy_id", "join": ["policy_id"]}
    with pytest.raises(InputError, match=r"fits rows \d+ and \d+.*give a loss date \(--loss-date\).*--time"):
        book.build(**given, time="", loss_date="")
    with pytest.raises(InputError, match=r"name a column.*\(--time\)") as refusal:
        book.build(**given, time="", loss_date="d")
    assert "give a loss date" not in str(refusal.value)
    assert book.used(**given, time="t", loss_date="d") == (300, 100)


def dated_book(origin, first):
    lags = pd.to_timedelta(np.tile([10, 360], 25), "D")
    start = pd.Series(spread(f"{first}-01-01", f"{first}-12-31", 200))
    rows = pd.DataFrame({"policy_id": NUMBERS, "start": start, "end": start + pd.Timedelta(days=365)})
    claims = pd.DataFrame({"policy_id": NUMBERS[::4], "loss_date": start[::4] + lags, "amount": 70.0})
    claims["reported"] = claims["loss_date"] + pd.Timedelta(days=3)
    return rows.assign(start=day_numbers(rows["start"], origin), end=day_numbers(rows["end"], origin)), claims


def first_start(portfolio):
    return portfolio.frame["start"].min()


@pytest.mark.parametrize("origin", ["r", "sas"])
def test_cover_dates_take_the_origin_that_puts_the_claims_on_cover(extract, origin):
    portfolio = extract(*dated_book(origin, 2012)).build()
    assert (first_start(portfolio), portfolio.frame["_claims"].sum()) == (pd.Timestamp("2012-01-01"), 50)
    assert f"counted from 1 January {ORIGINS[origin][:4]}" in notes(portfolio)


def test_two_origins_that_fit_are_asked_about_once_and_remembered(extract):
    rows, claims = dated_book("r", 2012)
    claims = claims.assign(**{name: day_numbers(claims[name], "r") for name in ("loss_date", "reported")})
    book = extract(rows, claims)
    asked = questions(book)
    assert list(asked) == ["day_origin"]
    assert "December 2002" in asked["day_origin"].choices["sas"]
    assert "January 2012" in asked["day_origin"].choices["r"]
    again = book.build(**book.remembered(day_origin="r", report_date="reported"))
    assert first_start(again) == pd.Timestamp("2012-01-01")
    assert (again.claims["booked"] - again.claims["lost"]).dt.days.eq(3).all()
    assert again.claims["lost"].min() == pd.Timestamp("2012-01-11")
    assert first_start(book.build(valuation_date="2013-12-31")) == pd.Timestamp("2012-01-01")


def test_a_column_of_years_tells_the_origin_and_overrules_a_remembered_guess(extract):
    books = {origin: dated_book(origin, 2012) for origin in ("r", "sas")}
    saved = extract(books["r"][0].assign(year=2012), books["r"][1]).remembered()
    assert saved["day_origin"] == "r"
    later = extract(books["sas"][0].assign(year=2012), books["sas"][1]).build(**saved)
    assert (later.summary.mapping.day_origin, first_start(later)) == ("sas", pd.Timestamp("2012-01-01"))


def counts_file():
    """Return a row for each policy, year and peril: 30 with one claim, 10 with two and 2 with three."""
    grid = YEARS[["policy_id", "year"]].merge(pd.DataFrame({"peril": ["Fire", "Theft"]}), how="cross")
    count = np.zeros(len(grid), dtype=int)
    count[np.random.default_rng(1).choice(len(grid), 42, replace=False)] = [1] * 30 + [2] * 10 + [3] * 2
    return grid.assign(claims=count, amount=count * 500.0)


@pytest.mark.parametrize("noughts", [True, False])
def test_a_file_of_counts_gives_each_row_its_counts(extract, noughts):
    totals = counts_file()
    portfolio = reconciled(extract(YEARS, totals if noughts else totals.query("claims > 0")), each_row="year")
    expected = totals.groupby(["policy_id", "year"])["claims"].sum()
    assert claimed(portfolio) == expected[expected > 0].to_dict()
    by_peril = totals.groupby("peril")["claims"].sum().to_dict()
    assert {peril.name: peril.claims for peril in portfolio.summary.money.perils} == by_peril
    assert portfolio.summary.claims.perils == by_peril
    assert (portfolio.summary.reconciliation.raw.claims, len(portfolio.claims)) == (56, 42)
    assert portfolio.summary.claims.nil == 0


@pytest.mark.parametrize("noughts", [True, False])
def test_counts_under_a_meaningless_heading_are_asked_about(extract, noughts):
    totals = counts_file().rename(columns={"claims": "v2", "peril": "v1"})
    book = extract(YEARS, totals if noughts else totals.query("v2 > 0"))
    asked = questions(book)
    assert "each_row" in asked
    assert list(asked["claim_count"].choices) == ["v2", ""]
    for answer in ({"claim_count": "v2"}, {"claims": "v2"}):
        assert book.used(each_row="year", **answer) == (300, 56)
        assert set(book.build(each_row="year", **answer).summary.claims.perils) == {"Fire", "Theft"}


def test_left_out_counts_leave_whole_and_faulty_ones_are_refused(extract):
    totals = counts_file()
    stray = pd.DataFrame([("Q", 2003, "Fire", 4, 900.0)], columns=totals.columns)
    portfolio = extract(YEARS, pd.concat([totals, stray]).drop(columns="amount")).build(each_row="year")
    assert left(portfolio, "claims") == {NO_SUCH_POLICY: 4}
    with pytest.raises(InputError, match="'claims' is not a count"):
        extract(YEARS, totals.assign(claims=totals["claims"] / 2)).build(each_row="year", claim_count="claims")


def test_small_numbers_on_a_claims_own_row_are_no_counts(extract):
    claims = LOSSES.head(100).assign(year=LOSSES["loss_date"].dt.year).drop(columns="loss_date")
    claims = pd.concat([claims, claims.head(20).assign(amount=7.0)]).assign(injured=[1, 1, 1, 2] * 30)
    by_row = claims.groupby(["policy_id", "year"])
    claims = claims.assign(claim_count=by_row["amount"].transform("size"), nb=by_row.cumcount() + 1)
    assert extract(YEARS, claims).used(each_row="year") == (300, 120)


def test_a_file_of_costs_with_no_counts_has_one_entry_for_each_row_and_peril(extract):
    totals = counts_file().drop(columns="claims")
    book = extract(YEARS, pd.concat([totals, totals.assign(amount=totals["amount"] / 5)]))
    portfolio = reconciled(book, each_row="year", claims="none")
    assert not portfolio.summary.money.has_counts
    assert (portfolio.frame["_claims"].sum(), portfolio.claims["count"].sum()) == (42, 42)
    assert portfolio.frame["_amount"].sum() == 56 * 600
    assert not book.build(**book.remembered(each_row="year", claims="none")).summary.money.has_counts


def test_policy_numbers_are_found_under_another_heading(extract):
    portfolio = extract(YEARS, LOSSES.rename(columns={"policy_id": "v0"})).build(each_row="year")
    assert (portfolio.summary.mapping.join, portfolio.frame["_claims"].sum()) == (["policy_id=v0"], 100)

    def numbered(frame):
        return frame.assign(policy_id=frame["policy_id"].str[1:].astype(int) + 5000)

    book = extract(numbered(YEARS), numbered(LOSSES).rename(columns={"policy_id": "v0"}))
    (answer,) = questions(book)["join"].choices
    assert book.used(each_row="year", join=answer) == (300, 100)


def test_files_with_no_key_in_common_show_what_they_hold(extract):
    claims = LOSSES.assign(v0="X" + LOSSES["policy_id"]).drop(columns="policy_id")
    with pytest.raises(InputError, match=r"--join.*policy_id \(p000, p001\).*v0 \(xp060, xp061\)"):
        extract(YEARS, claims).build(each_row="year")


def test_swapped_or_repeated_files_are_named(extract):
    priced = YEARS.assign(premium=300.0)
    for choices in ({}, {"each_row": "year", "loss_date": "loss_date"}):
        with pytest.raises(InputError, match=r"wrong way round: policies\.csv looks like the claims"):
            extract(LOSSES, priced).build(**choices)
    saved = extract(priced, LOSSES).remembered(each_row="year")
    with pytest.raises(InputError, match="wrong way round"):
        extract(LOSSES, priced).build(**saved)
    with pytest.raises(InputError, match="the same table"):
        extract(priced, priced).build(each_row="year")
