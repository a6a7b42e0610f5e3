"""Suggesting settles a schema or asks all that it can at once, and building needs nothing but that schema."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ctcore
from test_extracts import DATED, PLAIN, Extract
from test_money import perils_book, reconciled

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.build.building import build_portfolio
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.files import open_files
from ctcore.portfolio.sources.reading import read_files
from ctcore.review.topics.data import presenting as data

ROWS = np.arange(100)
TWO_PERILS = PLAIN.drop(columns="claims").assign(
    n1=(ROWS % 10 == 0) * 1, x1=(ROWS % 10 == 0) * 100.0, maternity=(ROWS % 25 == 0) * 2, x2=(ROWS % 25 == 0) * 900.0
)
PERILS = ["Dental=N1:x1", "Birth=maternity:x2"]


@pytest.fixture
def extract(tmp_path):
    return lambda *frames: Extract(tmp_path, *frames)


def open_settings(book, **choices):
    with pytest.raises(AmbiguityError) as doubt:
        book.build(**choices)
    return [question.setting for question in doubt.value.questions]


def test_the_open_questions_come_together(extract):
    premium = 200.0 + ROWS
    rows = PLAIN.assign(exposure=12, paid=PLAIN["claims"] * 900, premium=premium, ipt=premium * 0.1)
    book = extract(pd.concat([rows, rows.head(20)]))
    assert open_settings(book) == ["exposure_unit", "amounts_are", "premium_tax", "duplicates"]
    printed = ctcore("import", book.paths[0])
    assert printed.exit_code == 2 and "4 questions are open" in printed.output
    answers = {"exposure_unit": "months", "amounts_are": "paid", "premium_tax": "excluded"}
    assert open_settings(book, **answers) == ["duplicates"]
    assert book.used(**answers, duplicates="exclude") == (100, 14)


def test_one_answer_confirms_every_surprise(extract):
    book, choices = extract(PLAIN.assign(claims=0)), {"holdout_column": "area", "holdout_value": "z"}
    (answer,) = book.question("confirm", **choices).choices
    assert answer == "no-claims,no-holdout" and book.used(**choices, confirm=answer) == (100, 0)


def test_a_stored_schema_builds_the_same_portfolio_with_nothing_suggested(extract):
    covered = np.arange(300) % 5 > 0
    policies, claims = perils_book(covered)
    book = extract(policies.assign(premium_damage=400, premium_theft=150 * covered, year=2023), claims)
    imported = book.build()
    summary, files = imported.summary, open_files(read_files(*book.paths, Mapping()), Mapping(), {}, [])
    built = build_portfolio(files, summary.schema, summary.extract, [])
    assert summary.schema.cover_flags and (built.money, built.reconciliation) == (summary.money, summary.reconciliation)
    pd.testing.assert_frame_equal(built.frame.reset_index(drop=True), imported.frame)
    pd.testing.assert_frame_equal(built.claims, imported.claims)


def test_perils_in_columns_are_outcomes_and_reconcile(extract):
    portfolio = reconciled(extract(TWO_PERILS.assign(birth_premium=90, dental_premium=20)), perils=PERILS)
    summary = portfolio.summary
    assert [(p.name, p.claims, p.amount, p.has_premium) for p in summary.money.perils] == [
        ("Birth", 8, 3600, True),
        ("Dental", 10, 1000, True),
    ]
    assert portfolio.frame.loc[0, ["_claims", "_amount", "_premium"]].tolist() == [3, 1000, 110]
    assert (summary.schema.factors, summary.schema.audit_only, summary.segments) == (["area"], [], ["area"])
    assert "Claims are columns n1 and maternity" in data.sources(summary)


def test_each_perils_claims_follow_a_reversal(extract):
    first = TWO_PERILS.head(40)
    undone = first.assign(exposure=-1, n1=-first["n1"], x1=-first["x1"], maternity=0, x2=0)
    again = first.assign(exposure=0.5, area="z", n1=0, x1=0, maternity=0, x2=0)
    portfolio = reconciled(extract(pd.concat([TWO_PERILS, undone, again])), perils=PERILS)
    assert [(p.name, p.claims, p.amount) for p in portfolio.summary.money.perils] == [
        ("Birth", 8, 3600),
        ("Dental", 6, 600),
    ]
    assert portfolio.frame.query("area == 'z'")["_claims"].sum() == 4


def test_the_command_takes_perils_and_remembers_them(extract, tmp_path):
    path, saved = extract(TWO_PERILS).paths[0], tmp_path / "mapping.json"
    first = ctcore("import", path, "--perils", "Dental=n1,Birth=maternity", "--save-mapping", saved, "--json")
    for result in (first, ctcore("import", path, "--mapping", saved, "--json")):
        result = json.loads(result.output)
        assert (result["claims"], result["claims_counted"]["perils"]) == (18, {"Dental": 10, "Birth": 8})
        assert (result["factors"], result["money"]["perils"]) == (["area"], [])


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"perils": ["Dental=n1:x1", "Birth=maternity"]}, "'Birth' has no column of amounts"),
        ({"perils": ["Dental=n1", "Birth=n1"]}, "column 'n1' is named twice"),
        ({"perils": ["Dental=n1", "dental=maternity"]}, "peril 'Dental' is named twice"),
        ({"perils": ["Dental=n1:"]}, "NAME=COUNT"),
        ({"perils": ["Dental=n9"]}, "no column 'n9'"),
        ({"perils": PERILS, "claims": "n1"}, "cannot too"),
        ({"perils": PERILS, "factors": ["x2"]}, "'x2' is an outcome"),
    ],
)
def test_perils_that_cannot_stand_are_refused(extract, choices, cause):
    with pytest.raises(InputError, match=cause):
        extract(TWO_PERILS).build(**choices)


def test_a_mapping_that_format_2_saved_keeps_its_names_of_perils(extract):
    saved = json.dumps({"join": ["policy_id"], "columns": ["policy_id"], "perils": ["THEFT"], "currency": "GBP"})
    claims = pd.DataFrame({"policy_id": ["P1"], "peril": "theft", "amount": 90})
    portfolio = extract(DATED.drop(columns="claims"), claims).build(**Mapping.model_validate_json(saved).model_dump())
    assert [peril.name for peril in portfolio.summary.money.perils] == ["THEFT"]
