"""A file with a column for each year becomes a row for each policy and year, unless the years are only history."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ctcore
from test_extracts import PLAIN, Extract
from test_money import left, reconciled

from ctcore.errors import InputError
from ctcore.review.topics.data.judging import on_import
from ctcore.workflows.data import portfolios
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

ROWS = np.arange(100)
POLICIES = PLAIN[["policy_id", "area"]]


def wide(form="{name}_{year}", years=(2021, 2022), **names):
    """100 policies, of which the first 20 join after the first year. Each later year has 90 years and 10 claims."""
    columns = {}
    for year in years:
        on_cover = (ROWS >= 20) | (year > years[0])
        claims = (year % 10 == ROWS % 10) * 1
        values = {"exposure": np.where(ROWS % 5 == 4, 0.5, 1), "claims": claims, "incurred": claims * 900.0}
        values |= {"premium": values["exposure"] * 200, "age": ROWS % 40 + year - 2000}
        for name, column in values.items():
            heading = form.format(name=names.get(name, name), year=year, short=year % 100)
            columns[heading] = np.where(on_cover, column, np.nan)
    return POLICIES.assign(**columns)


@pytest.fixture
def extract(tmp_path):
    return lambda *frames, **options: Extract(tmp_path, *frames, **options)


@pytest.mark.parametrize(
    ("form", "suffix"),
    [("{name}_{year}", "csv"), ("{year} {name}", "parquet"), ("{name}{short}", "csv"), ("{name} (FY{year})", "xlsx")],
)
def test_each_year_becomes_a_row(extract, form, suffix):
    book = extract(wide(form), suffix=suffix)
    portfolio = reconciled(book, control_rows=100)
    summary, used = portfolio.summary, portfolio.summary.reconciliation.used
    assert (used.rows, used.exposure, used.claims, used.amount, used.premium) == (180, 162, 18, 16_200, 32_400)
    assert (summary.schema.factors, summary.schema.time, summary.schema.policy) == (
        ["area", "age"],
        "Year",
        "policy_id",
    )
    assert portfolio.frame.query("policy_id == 'P30'")["age"].tolist() == [51, 52]
    assert left(portfolio, "rows") == {"Not on cover that year": 20} and on_import(summary)[0].status == "green"


def test_messages_and_excluded_rows_give_the_files_own_row(extract):
    rows = wide().astype({"claims_2022": object})
    rows.loc[41, "exposure_2021"] = np.nan  # which has a claim
    excluded = extract(rows).build().excluded
    assert excluded.query("_reason != 'Not on cover that year'")[["_row", "Year"]].values.tolist() == [[42, "2021.0"]]
    rows.loc[6, "claims_2022"] = "two"
    with pytest.raises(InputError, match="first in row 7, for 2022"):
        extract(rows).build()


def test_with_no_policy_column_a_rows_years_stay_together(extract):
    book = extract(wide().drop(columns="policy_id"))
    for choices in ({}, book.remembered()):
        frame = book.build(**choices).frame
        sides = frame.groupby(frame["_row"] // 10_000)["_holdout"]
        assert sides.nunique().max() == 1 and 10 < sides.first().sum() < 30


def test_meaningless_headings_and_totals_are_told_by_their_values(extract):
    rows = wide(exposure="a", claims="b", incurred="c", premium="d")
    book = extract(rows.assign(claims=rows[["b_2021", "b_2022"]].sum(axis=1)))
    assert book.used(exposure="a", claims="b", outcomes=["c", "d"]) == (162, 18)
    assert book.used(year_columns="rows", exposure="a_2021", claims="b_2022", outcomes=["c", "d"]) == (162, 18)
    assert extract(wide().assign(claims=rows[["b_2021", "b_2022"]].sum(axis=1))).used() == (162, 18)


def test_history_beside_this_years_claims_is_left_alone(extract):
    history = wide().filter(regex="claims|exposure").fillna(0)
    book = extract(PLAIN.join(history).assign(var10=1, var11=0, var9=2))
    assert book.used(exposure="exposure") == (100, 14) and not book.build(exposure="exposure").summary.years_in_columns


def test_years_of_claims_alone_are_asked_about(extract):
    book = extract(wide(years=(2021, 2022, 2023)).filter(regex="policy|area|claims"))
    assert list(book.question("year_columns").choices) == ["rows", "keep"]
    assert book.used(year_columns="rows", each_row="year") == (280, 28)
    assert book.used(claims="claims_2023", each_row="year") == (100, 10)
    middle = {"claims": "claims_2022", "each_row": "year"}
    book.question("year_columns", **middle)
    assert "claims_2023" not in book.build(**middle, year_columns="keep").frame


def test_one_pair_of_dates_is_shared_among_the_years_and_one_premium_is_not_repeated(extract):
    rows = wide().filter(regex="policy|area|claims|incurred")
    rows = rows.assign(start_date=np.where(ROWS < 20, "2022-07-02", "2019-01-01"), end_date="2024-01-01", premium=200)
    book = extract(rows)
    assert book.used(year_columns="rows") == ((160 * 365 + 20 * 183) / 365.25, 18)
    portfolio = book.build(year_columns="rows")
    assert not portfolio.summary.money.has_premium and "not by year" in portfolio.left_out[0]
    assert np.allclose(book.build(year_columns="rows", premium="premium", premium_is="annual").frame["_premium"], 200)


def test_dated_claims_go_to_their_years_row(extract):
    losses = pd.DataFrame({"policy_id": ["P30", "P31", "P1"], "loss_date": ["2021-03-01", "2022-03-01", "2021-03-01"]})
    frame = extract(wide().filter(regex="policy|area|exposure"), losses).build().frame
    assert frame.query("_claims > 0")[["policy_id", "Year"]].values.tolist() == [["P30", 2021], ["P31", 2022]]


def test_the_next_extract_is_read_alike_with_other_years(extract, tmp_path):
    folder = tmp_path / "workspace"
    assert ctcore("import", extract(wide()).paths[0], "--name", "First", "--workspace", folder).exit_code == 0
    for years, totals in (((2022, 2023, 2024), (252, 28)), ((2023,), (72, 8))):
        later = wide(years=years)
        workspace = Workspace(folder, Actor(name="Preparer"))
        assert portfolios.remembered_mapping(workspace, list(later.columns), has_claims_file=False)
        printed = ctcore("import", extract(later).paths[0], "--mapping", "First", "--json", "--workspace", folder)
        result = json.loads(printed.output)
        assert (result["exposure"], result["claims"], result["factors"]) == (*totals, ["area", "age"])
