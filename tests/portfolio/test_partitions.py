"""A book that is imported by partitions is the book that an import in memory gives, or raises the same questions."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from partitioning import both_ways, outcome, partitioned

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.partitions import distinct, pooling
from ctcore.portfolio.reasons import DUPLICATE, NO_SUCH_POLICY

N = 900
NUMBERS = np.arange(N)
BOOK = pd.DataFrame(
    {
        "policy_id": NUMBERS // 2 + 1,
        "year": 2022 + NUMBERS % 2,
        "exposure": np.where(NUMBERS % 5, "1", "0.5"),
        "claims": (NUMBERS % 7 == 3).astype(int),
        "area": np.array(["North", "South", "East"])[NUMBERS // 2 % 3],
    }
).sort_values("year", kind="stable", ignore_index=True)
CLAIMS = pd.DataFrame({"policy_id": np.arange(1, 400, 7), "year": 2023, "peril": "Fire", "incurred": 500.0})


@pytest.fixture
def compared(tmp_path):
    """Imports some frames both ways. The sample is one of three partitions, so it lacks most rows."""

    def compare(policies, claims=None, separator=",", **choices):
        policies.to_csv(tmp_path / "policies.csv", index=False, sep=separator)
        if claims is not None:
            claims.to_csv(tmp_path / "claims.csv", index=False)
        paths = tmp_path / "policies.csv", None if claims is None else tmp_path / "claims.csv"
        return both_ways(*paths, Mapping(**choices), tmp_path, 310, sample=200)

    return compare


def changed(frame, row, **values):
    frame = frame.astype(dict.fromkeys(values, object))
    frame.loc[row, list(values)] = list(values.values())
    return frame


@pytest.mark.slow
def test_the_demo_with_its_claims_premiums_and_dates(tmp_path):
    paths = ROOT / "data/synthetic_policies.csv", ROOT / "data/synthetic_claims.csv"
    book = both_ways(*paths, Mapping(holdout="time"), tmp_path, 3100, sample=2000)
    parts, policy = book.parts(), book.summary.schema.policy
    assert [part.first for part in parts] == [0, parts[0].rows, parts[0].rows + parts[1].rows]
    assert sum(part.read([policy])[policy].nunique() for part in parts) == book.column(policy).nunique()
    assert all(part.claims()["row"].isin(part.read(["_row"])["_row"]).all() for part in parts)
    rows = book.whole().set_index("_row").iloc[::-40]
    pd.testing.assert_frame_equal(book.take(rows.index, list(rows.columns)), rows)
    assert book.sums("_claims", "_holdout")[True] == book.scan(["_claims"], _holdout=True)["_claims"].sum()


def test_what_only_one_row_has_is_reconciled(compared):
    book = changed(changed(BOOK, 10, area="NORTH "), 700, area="Isles")
    book = pd.concat([changed(book, 20, exposure="-2"), book.iloc[[33]]], ignore_index=True)
    total = pd.DataFrame({"exposure": [book["exposure"].astype(float).sum()]})
    summary = compared(pd.concat([book, total])).summary
    assert summary.schema.levels["area"] == ["East", "Isles", "North", "South"]
    assert {line.reason: line.rows for line in summary.reconciliation.excluded}[DUPLICATE] == 1
    assert any("adds up the others" in note for note in summary.notes)


def test_a_bad_value_is_counted_in_every_partition(compared):
    refusal = compared(changed(changed(changed(BOOK, 800, claims=None), 5, claims=None), 411, claims=None))
    assert "in 3 rows, first in row 6" in str(refusal)


def test_repeats_are_asked_about_by_their_share_of_the_whole_book(compared):
    doubt = compared(pd.concat([BOOK, BOOK.iloc[::60]]))
    assert isinstance(doubt, AmbiguityError) and doubt.questions[0].wording.startswith("15 rows")


def test_one_row_settles_the_order_of_dates_and_the_decimal_mark_even_among_many_values(compared, monkeypatch):
    monkeypatch.setattr(pooling, "MOST_POOLED_LEVELS", 200)
    monkeypatch.setattr("ctcore.portfolio.dataset.MOST_DICTIONARY_LEVELS", 200)
    monkeypatch.setattr(distinct, "AT_A_TIME", 300)
    book = BOOK.drop(columns="year").assign(
        date=[f"0{1 + k % 3}/0{4 + k % 2}/2023 {k // 60:02}:{k % 60:02}" for k in NUMBERS],
        value=[f"{1 + k * 37 % 9},{k * 617 % 1000:03}" for k in NUMBERS],
    )
    assert {question.setting for question in compared(book, separator=";").questions} >= {"date_order"}
    rows = compared(changed(changed(book, 650, date="04/25/2023 10:00"), 300, value="2,5"), separator=";").whole()
    assert rows["value"].max() < 10 and set(rows["date"].dt.month) == {1, 2, 3, 4}


def test_claims_find_their_policies_however_the_numbers_are_written(compared):
    claims = CLAIMS.assign(policy_id=[f"{n:05}" if n % 2 else f"{n}.0" for n in CLAIMS["policy_id"]])
    claims = changed(changed(changed(claims, 3, policy_id="9999"), 8, policy_id=None), 40, peril="Theft")
    summary = compared(BOOK.drop(columns="claims"), claims, claim_gaps="keep").summary
    assert {line.reason: line.claims for line in summary.reconciliation.excluded} == {NO_SUCH_POLICY: 2}
    assert [peril.name for peril in summary.money.perils] == ["Fire", "Theft"]


def test_a_partition_may_have_no_claim_that_counts(compared):
    claims = changed(CLAIMS, 40, peril="Theft")
    summary = compared(BOOK.drop(columns="claims"), claims, peril="Theft").summary
    assert summary.reconciliation.used.claims == 1


def test_claims_may_join_on_another_column_than_the_policy(compared):
    book = BOOK.drop(columns="claims").assign(cover_ref=[f"C{k}" for k in NUMBERS])
    claims = pd.DataFrame({"cover_ref": book["cover_ref"][::11], "incurred": 300.0})
    assert compared(book, claims).summary.reconciliation.used.claims == len(claims)


def test_a_policy_column_with_no_telling_heading_is_found_though_its_rows_are_far_apart(compared, monkeypatch):
    monkeypatch.setattr("ctcore.portfolio.partitions.importing.GLIMPSE", 300)
    book = BOOK.assign(policy_id=[f"K{n:04}" for n in BOOK["policy_id"]]).rename(columns={"policy_id": "x1"})
    assert compared(book).summary.schema.policy == "x1"


@pytest.mark.parametrize("suffix", ["gz", "zip"])
def test_packed_text_with_a_title_a_footer_and_one_line_that_is_not_utf8(tmp_path, suffix):
    text = f"Extract of policies\n{changed(BOOK, 880, area='Zürich').to_csv(index=False)}Source: the policy system\n"
    path = tmp_path / f"book.csv.{suffix}"
    if suffix == "gz":
        path.write_bytes(gzip.compress(text.encode("cp1252")))
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("book.csv", text.encode("cp1252"))
    if suffix == "gz":
        assert "Line 883" in str(both_ways(path, None, Mapping(), tmp_path, 500))
    else:
        assert (
            "Zürich" in both_ways(path, None, Mapping(encoding="cp1252"), tmp_path, 500).summary.schema.levels["area"]
        )


def test_reversals_with_no_policy_numbers_are_refused(tmp_path):
    changed(BOOK, 20, exposure="-1").drop(columns="policy_id").to_csv(tmp_path / "book.csv", index=False)
    with partitioned(500):
        refusal = outcome(tmp_path / "book.csv", None, Mapping(), tmp_path)
    assert isinstance(refusal, InputError) and "--policy" in str(refusal)
