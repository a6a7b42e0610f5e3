"""Amounts, perils and premiums are kept, and reconcile to the penny."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ctcore
from test_extracts import DATED, PLAIN, UNCOUNTED, Extract

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import NotCovered
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import on_import
from ctcore.workflows.data.portfolios import as_csv

COSTED = PLAIN.assign(incurred=PLAIN["claims"] * 1000.0)
RATES = 200.0 + np.arange(100) % 9
TERMS = np.tile([1, 0.5, 0.25, 1], 25)


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


def reconciled(book, **choices):
    portfolio = book.build(**choices)
    steps, frame = portfolio.summary.reconciliation, portfolio.frame
    for name in ("amount", "premium"):
        parts = sum(getattr(step, name) for step in (steps.used, *steps.excluded))
        assert parts == pytest.approx(getattr(steps.raw, name), abs=1e-6)
    totals = [frame["_amount"].sum(), portfolio.claims["amount"].sum()]
    assert [*totals, sum(p.amount for p in portfolio.summary.money.perils)] == pytest.approx([steps.used.amount] * 3)
    assert frame.get("_premium", 0 * frame["_exposure"]) @ frame["_exposure"] == pytest.approx(steps.used.premium)
    assert portfolio.claims["row"].isin(frame["_row"]).all()
    return portfolio


def left(portfolio, measure):
    steps = portfolio.summary.reconciliation.excluded
    return {step.reason: round(getattr(step, measure), 2) for step in steps if abs(getattr(step, measure)) > 1e-6}


def losses(*rows):
    return pd.DataFrame(rows, columns=["claim_id", "policy_id", "peril", "loss_date", "date_booked", "amount"])


def test_each_movement_goes_to_its_claim_and_its_peril(extract):
    claims = losses(
        ("a", "P0", "Theft", "2023-02-01", "2023-03-20", "(120.00)"),
        ("a", "P0", "Theft", "2023-02-01", "2023-02-15", "€1,234.50"),
        ("a", "P0", "Glass", "2023-02-01", "2023-01-15", "80"),
        ("b", "P1", None, "2023-12-30", "2024-01-20", "5000"),
        ("c", "Q", "Glass", "2023-05-13", "2023-05-14", "70"),
        ("c", "Q", "Glass", "2023-05-13", "2023-06-14", "-5"),
    )
    book = extract(DATED.drop(columns="claims"), claims)
    portfolio = reconciled(book, control_amount=6259.5)
    money, table = portfolio.summary.money, portfolio.claims
    assert [(p.name, p.claims, p.amount) for p in money.perils] == [
        ("Not given", 1, 5000),
        ("Theft", 1, 1114.5),
        ("Glass", 1, 80),
    ]
    assert (money.currency, str(money.as_at), portfolio.frame["_claims"].sum()) == ("EUR", "2024-01-20", 2)
    assert table[["row", "claim", "reference", "peril", "count"]].to_numpy().tolist() == [
        [1, 0, "a", 1, 1],
        [1, 0, "a", 1, 0],
        [1, 1, "a", 2, 1],
        [2, 2, "b", 0, 1],
    ]
    assert list(table["booked"].dt.strftime("%m-%d")) == ["02-15", "03-20", "02-01", "01-20"]
    assert left(portfolio, "amount") == {"Orphan claim: no such policy": 65}
    assert "€6,259.50 of claims against your €6,259.50" in on_import(portfolio.summary)[0].finding
    theft = reconciled(book, peril="theft")
    assert [(p.name, p.amount) for p in theft.summary.money.perils] == [("Theft", 1114.5)]


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        (["paid", "outstanding", "total_incurred"], "total_incurred"),
        (["average_cost", "sum_insured_amount", "claim_amount"], "claim_amount"),
        (["amount_paid", "reserve_amount"], ""),
    ],
)
def test_only_a_whole_amount_is_suggested(extract, columns, chosen):
    book = extract(PLAIN.assign(loan_amount=RATES, **dict.fromkeys(columns, COSTED["incurred"])))
    summary = book.build().summary
    assert (summary.mapping.amount, summary.reconciliation.used.amount) == (chosen, 14_000 * bool(chosen))
    if not chosen:
        assert reconciled(book, amount="+".join(columns)).frame["_amount"].sum() == 28_000


def test_a_blank_amount_is_nil_only_beside_no_claim_or_once_confirmed(extract):
    amounts = COSTED["incurred"].where(COSTED["claims"] > 0).mask(COSTED.index == 3).mask(COSTED.index == 0, 75)
    book = extract(COSTED.assign(incurred=amounts, year=2023, exposure=0.5))
    portfolio = reconciled(book)
    assert (portfolio.summary.money.unknown_amounts, str(portfolio.summary.money.as_at)) == (1, "2023-12-31")
    assert portfolio.claims.loc[0, ["count", "amount", "lost"]].tolist() == [0, 75, pd.Timestamp("2023-07-01")]
    assert set(portfolio.frame["_start"]) == {pd.Timestamp("2023-03-31")}
    assert book.build(confirm="blank-amounts").summary.money.unknown_amounts == 0


@pytest.mark.parametrize(
    ("amounts", "days", "answer", "total"),
    [([100, 250, 240], [13, 14, 15], "totals", 240), ([100, 100, -30], [13, 13, 15], "copies", 70)],
)
def test_totals_and_copies_are_not_added_up_unasked(extract, amounts, days, answer, total):
    rows = [
        (f"c{n}", f"P{n}", "Fire", "2023-01-13", f"2023-02-{day}", amount)
        for n in range(10)
        for amount, day in zip(amounts, days, strict=True)
    ]
    book = extract(UNCOUNTED, losses(*rows))
    assert answer in book.question("claim_rows", amount="amount").choices
    unasked = book.build()
    assert (unasked.claims, unasked.frame["_claims"].sum(), len(unasked.left_out)) == (None, 10, 1)
    assert reconciled(book, claim_rows=answer).frame["_amount"].sum() == 10 * total


def test_a_mistyped_date_does_not_move_the_last_day(extract):
    rows = [(n, f"P{n}", "Fire", "2023-01-13", f"2023-02-{13 + n}", 9) for n in range(12)]
    portfolio = extract(UNCOUNTED, losses(*rows, (20, "P20", "Fire", "2023-01-13", "2032-02-13", 9))).build()
    assert str(portfolio.summary.money.as_at) == str(portfolio.claims["booked"].max().date()) == "2023-02-24"


@pytest.mark.parametrize("basis", ["written", "earned", "annual"])
def test_premium_is_earned_with_the_exposure_however_it_is_given(extract, basis):
    start = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(100) * 3, "D"))
    end = start + pd.to_timedelta((TERMS * 365).round(), "D")
    stop = {"written": end, "earned": end.clip(upper=pd.Timestamp("2024-01-01"))}.get(basis)
    premium = RATES * (1 if stop is None else (stop - start).dt.days / 365.25)
    book = extract(COSTED.drop(columns="exposure").assign(start_date=start, end_date=end, premium=premium))
    portfolio = reconciled(book, valuation_date="2023-12-31")
    assert portfolio.summary.mapping.premium_is == basis
    assert list(portfolio.frame["_premium"]) == pytest.approx(RATES)
    assert portfolio.summary.reconciliation.raw.premium == pytest.approx(premium.sum())


def test_immature_months_take_their_share_of_earned_premium(extract):
    claims = losses(("a", "P0", "Fire", "2023-02-13", "2023-02-13", 9))
    book = extract(DATED.drop(columns="claims").assign(earned_premium=181), claims)
    portfolio = reconciled(book, valuation_date="2023-06-30", immature_months=1)
    assert left(portfolio, "premium") == {"Immature months (part of a row)": 3000}


def test_money_follows_reversals_and_adjustments(extract):
    written = COSTED.assign(premium=200.0)
    refunds = written.head(40).assign(exposure=-0.75, claims=0, incurred=0, premium=-140.0)
    assert list(reconciled(extract(pd.concat([written, refunds]))).frame["_premium"]) == [240] * 40 + [200] * 60
    undone = written.head(40).assign(exposure=-1, claims=0, incurred=0, premium=-200.0)
    again = written.head(40).assign(exposure=0.5, claims=0, incurred=0, area="z", premium=150.0)
    frame = reconciled(extract(pd.concat([written, undone, again])), premium_is="written").frame
    assert frame["_amount"].equals(1000 * frame["_claims"]) and list(frame["_premium"]) == [200] * 60 + [300] * 40

    dated = DATED.assign(incurred=COSTED["incurred"], premium=365.0)
    changed = dated.head(30).assign(start_date="2023-07-02", area="z", claims=0, incurred=0, premium=366.0)
    choices = {"overlaps": "adjustments", "premium": "premium", "premium_is": "written"}
    portfolio = reconciled(extract(pd.concat([dated, changed])), **choices)
    assert left(portfolio, "premium") == {"Replaced by a mid-term adjustment (part of a row)": 30 * 183}
    portfolio = reconciled(extract(pd.concat([dated, changed.assign(premium=15.0)])), **choices)
    assert portfolio.summary.reconciliation.used.premium == pytest.approx(36_500 + 30 * 15)


@pytest.mark.parametrize(
    ("premium", "exposure", "fault"),
    [([np.nan, *RATES[1:]], 1, "blank"), ([0] * 10 + [200] * 90, 1, "zero"), (RATES, 0.25, "What time")],
)
def test_a_doubtful_premium_stops_the_import_only_if_it_was_chosen(extract, premium, exposure, fault):
    book = extract(COSTED.assign(premium=premium, exposure=exposure))
    portfolio = reconciled(book)
    assert not portfolio.summary.money.has_premium and fault in portfolio.left_out[0]
    with pytest.raises(InputError, match=fault):
        book.build(premium="premium")


def test_an_incumbent_in_money_is_a_burning_cost(extract):
    portfolio = extract(COSTED.assign(exposure=TERMS, glm=RATES * TERMS)).build(incumbent="glm")
    assert list(portfolio.frame["_incumbent_cost"]) == pytest.approx(RATES)
    assert "_incumbent" not in portfolio.frame and portfolio.summary.mapping.incumbent is None


def perils_book(covered):
    policies = pd.DataFrame({"policy_id": range(300), "exposure": 1.0, "cover": ["Comp", "Third party, fire"] * 150})
    damage = pd.DataFrame({"policy_id": range(0, 300, 3), "peril": "Damage", "amount": 900})
    theft = pd.DataFrame({"policy_id": np.flatnonzero(covered)[:40], "peril": "Theft", "amount": 500})
    return policies, pd.concat([damage, theft])


def test_who_is_not_covered_is_found_from_claims_or_premiums(extract):
    comprehensive = np.arange(300) % 2 == 0
    policies, claims = perils_book(comprehensive)
    rules = [None, NotCovered(factor="cover", levels=["Third party, fire"])]
    assert [p.not_covered for p in reconciled(extract(policies, claims)).summary.money.perils] == rules
    priced = policies.assign(premium_damage=400, theft_premium=np.where(comprehensive, 150, np.nan))
    portfolio = reconciled(extract(priced, claims.head(103)))
    assert [p.not_covered for p in portfolio.summary.money.perils] == rules
    assert portfolio.frame[["_premium", "_premium_0", "_premium_1"]].head(2).to_numpy().tolist() == [
        [550, 400, 150],
        [400, 400, 0],
    ]
    assert portfolio.summary.mapping.factors == ["cover"]


def test_a_factor_for_cover_is_worked_out_again_in_the_next_extract(extract):
    def priced(covered):
        policies, claims = perils_book(covered)
        return extract(policies.assign(premium_damage=400, premium_theft=150 * covered), claims)

    saved = priced(np.arange(300) % 5 > 0).remembered(control_premium=1)
    assert (saved["not_covered"], saved["control_premium"]) == (["Theft=Theft covered:No"], None)
    later = reconciled(priced(np.arange(300) % 4 > 0), **saved)
    assert later.summary.money.perils[1].not_covered.holds(later.frame).sum() == 75


def test_the_command_takes_rules_and_prints_money(extract):
    policies, claims = perils_book(np.ones(300))
    files = extract(policies.assign(premium=500), claims).paths
    command = "import", files[0], "--claims-file", files[1], "--not-covered", "theft=cover:third party, fire"
    result = json.loads(ctcore(*command, "--control-premium", 140_000, "--currency", "GBP", "--json").output)
    assert (result["amount"], result["premium"], result["control_totals"]) == (110_000, 150_000, "red")
    assert result["money"]["perils"][1]["not_covered"]["levels"] == ["Third party, fire"]
    assert any("20 claims, for £10,000.00" in note for note in result["notes"])
    assert "150,000.00" in ctcore(*command).output


def test_one_large_claim_that_is_lost_fails_the_check(extract):
    policies, claims = perils_book(np.ones(300))
    stray = pd.DataFrame({"policy_id": [999], "peril": "Theft", "amount": 50_000})
    book = extract(policies, pd.concat([claims, stray]))
    summary = book.build().summary
    assert [on_import(s)[0].status for s in (summary, book.build(amount="").summary)] == ["red", "not tested"]
    assert [row[-1] for row in data.steps_table(summary, "").rows] == [160_000, 50_000, 110_000]


def test_a_mapping_from_before_money_does_not_pass_off_paid_as_incurred(extract):
    claims = pd.DataFrame({"policy_id": ["P1"], "paid": 10, "incurred": 90})
    old = Mapping(join=["policy_id"], amount="paid", columns=list(UNCOUNTED)).for_next_file()
    assert reconciled(extract(UNCOUNTED, claims), **old.model_dump()).frame["_amount"].sum() == 90


def test_downloads_write_out_control_characters():
    written = as_csv(pd.DataFrame({"a\x07": ["é\x1b[2J", None, "=1"]})).decode("utf-8-sig")
    assert written.split() == ["a\\x07", "é\\x1b[2J", '""', "'=1"]
