"""Costs with no counts, premiums that are split by peril, and money as people write it."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import built, ctcore
from test_extracts import PLAIN, Extract
from test_money import reconciled

from ctcore import BurningCost
from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.day_numbers import could_be_dates
from ctcore.portfolio.sources.raw_table import RawTable
from ctcore.portfolio.sources.reading import read_table
from ctcore.portfolio.sources.typed_table import TypedTable

COSTS = PLAIN.drop(columns="claims").assign(exposure=0.05, loss=np.tile([0, 120.0, 300, 80, -10], 20))


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


def notes(portfolio):
    return " ".join(portfolio.summary.notes)


def test_each_row_with_a_cost_stands_for_a_claim_and_no_frequency_is_doubted(extract):
    book = extract(COSTS)
    for choices in ({"claims": "none", "amount": "loss"}, book.remembered(claims="None", amount="loss")):
        portfolio = reconciled(book, **choices)
        assert not portfolio.summary.money.has_counts
        assert list(portfolio.frame["_claims"]) == list(COSTS["loss"] > 0)
        assert (portfolio.claims["count"].sum(), portfolio.claims["amount"].sum()) == (60, 9800)
        assert portfolio.summary.schema.factors == ["area"]


def test_perils_may_have_amounts_alone(extract):
    book = extract(COSTS.assign(glass=np.tile([50.0, 50, 0, 0], 25)))
    portfolio = reconciled(book, perils=["Fire=:loss", "Glass=:glass"])
    assert [(p.name, p.claims, p.amount) for p in portfolio.summary.money.perils] == [
        ("Fire", 60, 9800),
        ("Glass", 50, 2500),
    ]
    assert (portfolio.frame["_claims"].sum(), portfolio.summary.money.has_counts) == (110, False)
    with pytest.raises(InputError, match="'Fire' has no column of counts"):
        book.build(perils=["Fire=:loss", "Glass=glass:exposure"])


def test_a_reversal_takes_back_the_cost_and_so_the_claim(extract):
    rows = pd.concat([COSTS, COSTS[1:2].assign(exposure=-0.02, loss=-120.0)])
    portfolio = reconciled(extract(rows), claims="none", amount="loss")
    assert portfolio.frame["_amount"].sum() == 9680
    assert list(portfolio.frame["_claims"]) == list(portfolio.frame["_amount"] > 0)


def test_a_blank_cost_is_nil_unless_other_rows_say_nought(extract):
    given = {"claims": "none", "amount": "loss"}
    assert extract(COSTS.replace({"loss": {0: np.nan}})).build(**given).summary.money.unknown_amounts == 0
    book = extract(COSTS.replace({"loss": {80: np.nan}}))
    assert book.build(**given).summary.money.unknown_amounts == 20
    assert book.build(**given, confirm=["blank-amounts"]).summary.money.unknown_amounts == 0


def test_the_command_gives_no_number_of_claims_for_such_a_book(tmp_path):
    COSTS.to_csv(tmp_path / "costs.csv", index=False)
    command = "import", tmp_path / "costs.csv", "--claims", "none", "--amount", "loss", "--workspace", tmp_path / "w"
    result = json.loads(ctcore(*command, "--json").stdout)
    assert (result["claims"], result["reconciliation"]["used"]["claims"], result["amount"]) == (None, None, 9800)
    assert result["money"]["perils"][0]["claims"] is None
    heading, _, used = ctcore(*command).stdout.splitlines()[1:4]
    assert "Claims" not in heading
    assert used.split() == ["Used", "100", "5.00", "9,800.00"]


def test_the_estimator_learns_from_amounts_alone():
    random = np.random.default_rng(0)
    risky = np.arange(3000) % 2 == 1
    amount = random.gamma(2 * random.poisson(np.where(risky, 1.0, 0.5)), 100)
    frame = pd.DataFrame({"area": np.where(risky, "y", "x"), "exposure": 1.0, "amount": amount})
    model = BurningCost(interactions="none").fit(frame, None, categorical_cols=["area"], progress=lambda *_: None)
    assert model.predict(frame.head(2)) == pytest.approx(frame.groupby("area")["amount"].mean(), rel=0.05)
    with pytest.raises(InputError, match="'amount' is missing"):
        model.fit(frame.assign(amount=frame["amount"].replace(0, np.nan)), None, categorical_cols=["area"])


def covers(**changes):
    """Return 400 policies, of which the even have theft cover, and claims for three perils."""
    place = np.arange(400)
    rows = pd.DataFrame({"policy_id": [f"P{n}" for n in place], "exposure": 1.0, "area": place // 2 % 3})
    parts = {"PremTPLM": 100.0 + place % 7, "PremTPLV": 20.0, "PremTheft": 50.0 * (place % 2 == 0)}
    parts |= {"PremDamAll": 40.0 * (place % 4 < 2), "PremLegal": 30.0}
    rows = rows.assign(**parts)
    rows = rows.assign(PremTot=rows[list(parts)].sum(axis=1)).assign(**changes)
    # Two thefts, and a full share of the damage, are on policies that pay nothing for them.
    claimants = {"TPL": place[:40], "Theft": [*place[:60:2], 1, 3], "Damage": place[100:140]}
    claims = [(f"P{n}", peril, 400.0) for peril, places in claimants.items() for n in places]
    return rows, pd.DataFrame(claims, columns=["policy_id", "peril", "amount"])


def premiums(portfolio):
    perils = enumerate(portfolio.summary.money.perils)
    return {peril.name: portfolio.frame[f"_premium_{k}"].sum() for k, peril in perils if peril.has_premium}


def test_premiums_are_matched_to_perils_and_the_rest_is_named(extract):
    rows, claims = covers()
    portfolio = reconciled(extract(rows, claims))
    assert premiums(portfolio) == {"TPL": rows["PremTPLM"].sum() + 8000, "Theft": 10_000, "Damage": 8000}
    assert list(portfolio.summary.schema.not_covered) == ["Theft"]
    whole = rows["PremTot"].sum()
    assert f"no claims for PremLegal. That is {12_000 / whole:.1%} of the premium" in notes(portfolio)
    assert f"With it, the loss ratio would be {112 * 400 / whole:.1%}" in notes(portfolio)
    assert "cannot tell an add-on from a cover whose claims are missing" in notes(portfolio)
    assert portfolio.summary.reconciliation.used.premium == pytest.approx(whole - 12_000)
    assert not portfolio.summary.reconciliation.faults and portfolio.frame["_premium_add_ons"].sum() == 12_000
    assert "Theft has 2 claims" in notes(portfolio)


def test_premium_passes_through_only_if_it_cannot_be_for_the_claims_in_the_files(extract):
    rows, claims = covers()
    whole, files = rows["PremTot"].sum(), extract(rows, claims)
    kept = files.build(add_ons=[])
    assert f"Without it, the loss ratio is {112 * 400 / (whole - 12_000):.1%}" in notes(kept)
    saved_earlier = Mapping.model_validate(files.build().summary.mapping.model_dump(exclude={"add_ons"}))
    assert saved_earlier.add_ons == []
    with pytest.raises(InputError, match="has claims, so it is no add-on"):
        files.build(add_ons=["PremTheft"])
    # A third of the claims now have no premium of their own, so the unmatched columns may be theirs.
    renamed = extract(rows, claims.replace({"Damage": "Collision"}))
    assert renamed.build().summary.reconciliation.used.premium == pytest.approx(whole)
    assert renamed.build(add_ons=["premlegal"]).summary.reconciliation.used.premium == pytest.approx(whole - 12_000)


def test_columns_that_only_begin_alike_are_not_matched_unless_the_parts_add_up(extract):
    assert premiums(extract(*covers(PremTot=400.0)).build()) == {"Theft": 10_000}


def test_one_faulty_premium_leaves_the_other_perils_theirs(extract):
    rows, claims = covers(PremTot=400.0)
    rows = rows.rename(columns={"PremDamAll": "PremDamage"})
    portfolio = extract(rows, claims).build()
    assert premiums(portfolio) == {"Theft": 10_000}
    assert "The premium for Damage was left out" in notes(portfolio)
    with pytest.raises(InputError, match="cannot mean that they have no cover"):
        extract(rows, claims).build(peril_premiums=["Damage=PremDamage"])


def test_a_perils_premium_may_be_a_sum_and_so_may_its_cover(extract):
    rows, claims = covers()
    rows = rows.assign(a=rows["PremTheft"] * (rows.index % 4 == 0), b=rows["PremTheft"] * (rows.index % 4 == 2))
    book = extract(rows.rename(columns={"PremTPLM": "own+other"}), claims)
    given = {"peril_premiums": ["Theft=A + b", "TPL=own+other"], "factors": ["area"]}
    for portfolio in (book.build(**given), book.build(**book.remembered(**given))):
        assert premiums(portfolio) == {"TPL": rows["PremTPLM"].sum(), "Theft": 10_000}
        assert list(portfolio.frame["Theft covered"]) == ["Yes", "No"] * 200
        assert portfolio.summary.schema.cover_flags == {"Theft covered": "a+b"}


def test_the_remedy_for_a_faulty_premium_works(extract):
    book = extract(*covers(PremTot=[np.nan, 300.0] * 200))
    with pytest.raises(InputError, match="--premium '' --peril-premiums ''"):
        book.build(premium="PremTot")
    assert not book.build(premium="", peril_premiums=[]).summary.money.has_premium


@pytest.mark.parametrize(
    ("written", "encoding", "currency"),
    [
        ("£{:,.2f}", "cp1252", "GBP"),
        ("{:.2f} €", "cp1252", "EUR"),
        ("Â£{:.2f}", "utf-8", "GBP"),
        ("EUR{:.2f}", "utf-8", "EUR"),
        ("{:.2f}CHF", "utf-8", "CHF"),
        ("A${:,.2f}", "utf-8", "AUD"),
        ("US$ {:,.2f}", "utf-8", "USD"),
    ],
)
def test_a_currency_sign_is_read(tmp_path, written, encoding, currency):
    rows = PLAIN.assign(incurred=(PLAIN["claims"] * 1234.5).map(written.format))
    rows.to_csv(tmp_path / "book.csv", index=False, encoding=encoding)
    summary = built(tmp_path / "book.csv").summary
    assert (summary.reconciliation.used.amount, summary.money.currency) == (14 * 1234.5, currency)


def test_an_unknown_sign_is_shown_and_a_class_is_no_money(extract):
    rows = PLAIN.assign(incurred=(PLAIN["claims"] * 900).map("Rp {}".format), engine=["EUR5", "EUR6"] * 50)
    portfolio = extract(rows).build(amount="incurred")
    assert "'Rp 0', for one, is not a number" in notes(portfolio)
    assert "engine" in portfolio.summary.schema.categorical


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("book.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a picture"),
        ("book.csv", b"\xff\xd8\xff\xe0\0\x10JFIF", "a picture"),
        ("book.xlsx", b"%PDF-1.7\n%\xe2\xe3", "a PDF document"),
    ],
)
def test_a_file_that_is_no_table_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is {cause}"):
        read_table(tmp_path / name)


def test_a_document_is_named_and_a_misnamed_table_can_be_renamed(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.docx", "w") as archive:
        archive.writestr("word/document.xml", "<a/>")
    with pytest.raises(InputError, match="a Word document"):
        read_table(tmp_path / "book.docx")
    for suffix, write in ((".xlsx", PLAIN.to_excel), (".parquet", PLAIN.to_parquet)):
        write(right := tmp_path / f"book{suffix}", index=False)
        wrong = right.rename(tmp_path / "book.csv")
        with pytest.raises(InputError, match=f"Rename it to end in {suffix}"):
            read_table(wrong)
        assert len(read_table(wrong.rename(right)).frame) == 100


def test_day_numbers_could_be_dates_and_years_could_not():
    days = pd.Series(pd.date_range("2011-01-01", "2013-12-31", 300).normalize())
    columns = {
        "year": days.dt.year,
        "in_r": (days - pd.Timestamp("1970-01-01")).dt.days,
        "in_excel": (days - pd.Timestamp("1899-12-30")).dt.days,
        "in_figures": days.dt.strftime("%Y%m%d"),
    }
    table = TypedTable(RawTable("book", pd.DataFrame(columns).astype(float)))
    assert [name for name in columns if could_be_dates(table, name)] == ["in_r", "in_excel", "in_figures"]


def test_parts_that_add_up_without_the_tax_do_not_lose_it_again(extract):
    rows, claims = covers()
    net = rows["PremTot"]
    taxed = extract(rows.assign(PremTot=net * 1.12, IPT=net * 0.12), claims).build(premium_tax="included")
    assert premiums(taxed) == pytest.approx(premiums(extract(rows, claims).build()))
    assert taxed.summary.reconciliation.used.premium == pytest.approx(net.sum() - 12_000)


def test_a_lone_add_on_is_pointed_out_and_its_tax_is_asked_about(extract):
    rows, claims = covers()
    net, perils = rows["PremTot"], [name for name in rows if name.startswith("Prem") and name != "PremLegal"]
    files = extract(rows.drop(columns=perils).assign(PremTot=net * 1.12, IPT=net * 0.12), claims)
    said = {"premium": "PremTot", "premium_tax": "included"}
    assert "PremLegal was not used. If it is for add-ons within PremTot" in notes(files.build(**said))
    with pytest.raises(InputError, match="Is there tax in PremLegal too"):
        files.build(**said, add_ons=["PremLegal"])
    for answer, add_ons in (("excluded", 12_000), ("included", 12_000 / 1.12)):
        portfolio = files.build(**said, add_ons=["PremLegal"], parts_tax=answer)
        assert portfolio.summary.reconciliation.used.premium == pytest.approx(net.sum() - add_ons)
