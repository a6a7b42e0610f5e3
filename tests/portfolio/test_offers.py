"""Importing renewal offers and new quotes."""

import numpy as np
import pandas as pd
import pytest
from helpers import built

from ctcore import InputError
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.errors import AmbiguityError
from ctcore.portfolio.columns import CLAIMS, LAST_PREMIUM, PRICE_CHANGE, PRICE_GAP, RENEWED, TENURE

BOOK = renewal_book(2000).drop(columns=["chance", "chance_after"])
STAYED, RANDOM = BOOK["renewed"] == 1, np.random.default_rng(0)


@pytest.fixture
def imported(tmp_path):
    def run(frame, **mapping):
        frame.to_csv(tmp_path / "offers.csv", index=False)
        return built(tmp_path / "offers.csv", **mapping)

    return run


def questions(imported, frame, **mapping):
    with pytest.raises(AmbiguityError) as doubt:
        imported(frame, **mapping)
    return {question.setting: question for question in doubt.value.questions}


def test_offers_need_no_options_and_are_compared_like_for_like(imported):
    market, technical = (BOOK["last_premium"] * RANDOM.lognormal(0, 0.1, len(BOOK)) for _ in range(2))
    frame = BOOK.assign(CompetitorPrice=market, TechPrem=technical, sex=RANDOM.choice(["M", "F"], len(BOOK)))
    portfolio = imported(frame.rename(columns={"offer": "InvitedPremium", "last_premium": "ExpiringPremium"}))
    schema = portfolio.summary.schema
    assert (schema.offers.offer, schema.offers.channel, schema.audit_only) == ("InvitedPremium", "channel", ["sex"])
    ratios = ["CompetitorPrice / ExpiringPremium", "TechPrem / ExpiringPremium"]
    assert schema.factors == ["channel", "region", "tenure", "age", "ExpiringPremium", *ratios, PRICE_CHANGE]
    rows = portfolio.frame
    assert rows[ratios[0]].to_numpy() == pytest.approx(market / BOOK["last_premium"], abs=1e-6)
    assert rows[PRICE_CHANGE].to_numpy() == pytest.approx(100 * (BOOK["offer"] / BOOK["last_premium"] - 1), abs=1e-5)
    assert list(rows[RENEWED]) == list(1 - rows[CLAIMS]) == list(BOOK["renewed"])
    assert list(rows[TENURE]) == list(BOOK["tenure"])

    again = imported(
        frame.rename(columns={"offer": "InvitedPremium", "last_premium": "ExpiringPremium"}),
        **portfolio.summary.mapping.for_next_file().model_dump(),
    )
    assert again.summary.schema == schema


@pytest.mark.parametrize(
    ("name", "stayed", "left"),
    [
        ("Lapsed", 0, 1),
        ("retained", "Yes", "No"),
        ("not_renewed", False, True),
        ("status", "Renewed", "Lapsed"),
        ("lapse", "renewed", "not renewed"),
    ],
)
def test_each_way_of_writing_the_outcome_is_read_the_right_way_round(imported, name, stayed, left):
    rows = imported(BOOK.drop(columns="renewed").assign(**{name: np.where(STAYED, stayed, left)})).frame
    assert list(rows[RENEWED]) == list(BOOK["renewed"])


@pytest.mark.parametrize(("name", "stayed", "left"), [("outcome", 1, 0), ("status", "A", "B"), ("renewed", 0, 1)])
def test_an_outcome_that_could_be_either_way_round_is_asked(imported, name, stayed, left):
    frame = BOOK.drop(columns="renewed").assign(**{name: np.where(STAYED, stayed, left)})
    assert questions(imported, frame)["renewed_value"].guess == str(stayed).lower()
    assert list(imported(frame, renewed_value=str(stayed)).frame[RENEWED]) == list(BOOK["renewed"])


def test_bad_rows_are_reconciled_by_name(imported):
    frame = BOOK.assign(renewed=np.where(STAYED, "renewed", "lapsed"), renewal_date="2024-03-15")
    frame.loc[0, "offer"], frame.loc[1:2, "last_premium"], frame.loc[3:5, "renewed"] = 0, -5, None
    frame.loc[6:9, "renewed"], frame.loc[10:14, "renewal_date"], frame.loc[15, "offer"] = "pending", "2024-08-15", 1e6
    portfolio = imported(frame, valuation_date="2024-06-30")
    steps = portfolio.summary.reconciliation
    assert [(step.reason.split(",")[0], step.rows) for step in steps.excluded] == [
        ("Offer not yet due", 9),
        ("Outcome missing or unreadable", 3),
        ("Offer missing", 1),
        ("Last premium missing", 2),
        ("Offer over ten times", 1),
    ]
    assert (steps.used.rows, steps.used.claims) == (1984, (~STAYED[16:]).sum()) and len(portfolio.excluded) == 16
    assert "Offer not yet due" not in [step.reason for step in steps.faults]


def test_late_offers_that_nobody_took_up_raise_a_question(imported):
    frame = BOOK.assign(due_date=pd.date_range("2024-01-01", periods=len(BOOK), freq="4h").normalize())
    frame.loc[frame["due_date"] > "2024-10-31", "renewed"] = 0
    assert questions(imported, frame)["valuation_date"].guess == "2024-10-31"


def test_what_came_of_the_offer_is_no_factor_and_what_came_before_it_is(imported):
    change = BOOK["offer"] / BOOK["last_premium"] - 1
    frame = BOOK.assign(
        pay_method=np.where(STAYED, RANDOM.choice(["card", "debit", "cash"], len(BOOK)), None),
        exit_code=np.where(STAYED, None, RANDOM.choice(["a", "b"], len(BOOK))),
        x1=(100 * change).round(1),
        gross_premium=BOOK["offer"] * 1.12,
        claims_in_year=RANDOM.poisson(0.1, len(BOOK)),
    )
    guess = questions(imported, frame)["set_from"].guess
    assert guess == "claims_in_year"
    summary = imported(frame, set_from=guess).summary
    assert {*summary.schema.factors} - {*BOOK} == {"claims_in_year", PRICE_CHANGE}
    assert {c.column for c in summary.profile if c.timing == "own-outcome"} == {"pay_method", "exit_code"}
    for factor, refusal in (("offer", "is the offer"), ("exit_code", "tells which offers")):
        with pytest.raises(InputError, match=refusal):
            imported(frame, factors=["age", factor], set_from=[])


def test_quotes_count_sales_against_the_market_price(imported):
    frame = BOOK.rename(columns={"offer": "quoted_premium", "last_premium": "market_price"})
    portfolio = imported(frame.drop(columns=["renewed", "tenure"]).assign(converted=1 - BOOK["renewed"]))
    assert portfolio.summary.size == f"2,000 quotes and {(~STAYED).sum()} sales"
    assert portfolio.summary.schema.factors[-2:] == ["market_price", PRICE_GAP]
    assert list(portfolio.frame[LAST_PREMIUM]) == list(BOOK["last_premium"])


def test_lapses_never_pass_for_claims_in_silence(imported):
    frame = BOOK.drop(columns="renewed").assign(lapsed=1 - BOOK["renewed"])
    summary = imported(frame, claims="lapsed", each_row="year").summary
    assert not summary.schema.offers and any("headed as lapses" in note for note in summary.notes)
    with_claims = frame.assign(exposure=1.0, claims=RANDOM.poisson(0.1, len(BOOK)))
    assert list(questions(imported, with_claims)["offer"].choices) == ["", "offer"]
    assert not imported(with_claims.rename(columns={"offer": "premium"})).summary.schema.offers
    with pytest.raises(InputError, match="no claims, exposure"):
        imported(with_claims, lapsed="lapsed", claims="claims")


def test_the_sign_on_the_offers_gives_the_currency(imported):
    in_euros = BOOK.assign(**{name: BOOK[name].map("€{:.2f}".format) for name in ("offer", "last_premium")})
    assert imported(in_euros).summary.money.currency == "EUR"
