import json
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, built, ctcore
from hypothesis import given, settings
from hypothesis import strategies as st

from ctcore import InputError, datasets
from ctcore.demo.extracts import write_offer_samples
from ctcore.portfolio.mapping import Surprise
from ctcore.portfolio.synthetic import write_samples

POLICIES = """policy_id,start_date,end_date,area
007,2024-01-01,2024-07-01,North
007,2024-07-01,2025-01-01,South
8,2024-01-01,2025-01-01,North
8,2024-01-01,2025-01-01,North
8,2024-03-01,2024-04-01,North
9,2024-05-01,2024-05-01,South
10,2024-02-30,2025-01-01,South
"""
CLAIMS = """claim_id,policy_id,loss_date,peril,amount
a,7,2024-06-30,Theft,100
b,7,2024-07-01,Fire,500
b,7,2024-07-01,Fire,-500
c,8,2024-03-15,theft,-20
d,8,2024-12-20,Theft,70
e,8,2025-01-01,Theft,70
f,99,2024-05-05,Theft,70
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "policies.csv").write_text(POLICIES)
    (tmp_path / "claims.csv").write_text(CLAIMS)
    return tmp_path / "policies.csv", tmp_path / "claims.csv"


def test_every_exclusion_has_its_reason_and_its_row(files):
    portfolio = built(*files)
    assert list(portfolio.frame["_exposure"] * 365.25) == pytest.approx([182, 184, 366])
    assert list(portfolio.frame["_claims"]) == [1, 1, 2]
    assert portfolio.excluded[["_reason", "_row"]].to_numpy().tolist() == [
        ["Bad date", 7],
        ["Zero or negative exposure", 6],
        ["Duplicate row", 4],
        ["Overlapping cover", 5],
        ["Further row of the same claim", 3],
        ["Orphan claim: no such policy", 7],
        ["Orphan claim: not on cover at the loss date", 6],
    ]


@pytest.mark.parametrize(
    ("choices", "days", "claims"),
    [
        ({"nil_claims": "exclude"}, [182, 184, 366], [1, 0, 2]),
        ({"recoveries": "exclude"}, [182, 184, 366], [1, 1, 1]),
        ({"peril_column": "peril", "peril": "Theft"}, [182, 184, 366], [1, 0, 2]),
        ({"claim_id": ""}, [182, 184, 366], [1, 2, 2]),
        ({"valuation_date": "2024-06-30"}, [182, 182], [1, 1]),
        ({"valuation_date": "2024-12-31", "immature_months": 1}, [182, 153, 335], [1, 1, 1]),
    ],
)
def test_the_user_chooses_what_counts(files, choices, days, claims):
    frame = built(*files, **choices).frame
    assert (list((frame["_exposure"] * 365.25).round(6)), list(frame["_claims"])) == (days, claims)


def test_an_inclusive_end_date_adds_a_day(tmp_path):
    (path := tmp_path / "book.csv").write_text(
        "start_date,end_date,claims\n2023-01-01,2023-12-31,1\n2023-05-05,2023-05-05,0\n"
    )
    assert list(built(path, end_date="inclusive").frame["_exposure"] * 365.25) == pytest.approx([365, 1])


def test_a_claim_that_fits_two_rows_is_not_guessed(files):
    with pytest.raises(InputError, match="more than one policy row"):
        built(*files, loss_date="")


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 400), st.integers(-20, 400) | st.none()), max_size=20),
    losses=st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 800), st.sampled_from([-5, 0, 9])), min_size=1, max_size=15
    ),
    immature=st.integers(0, 3),
)
def test_raw_equals_used_plus_excluded(tmp_path_factory, rows, losses, immature):
    def day(number):
        return f"{pd.Timestamp('2023-01-01') + pd.Timedelta(days=number):%Y-%m-%d}"

    folder, rows = tmp_path_factory.mktemp("books"), [(6, 0, 365), *rows]
    policies = [(p, day(start), "unknown" if days is None else day(start + days)) for p, start, days in rows]
    pd.DataFrame(policies, columns=["policy", "from", "to"]).to_csv(folder / "p.csv", index=False)
    pd.DataFrame([(p, day(d), a) for p, d, a in losses], columns=["policy", "loss_date", "amount"]).to_csv(
        folder / "c.csv", index=False
    )
    choices = {
        "start": "from",
        "end": "to",
        "overlaps": "exclude",
        "duplicates": "exclude",
        "policy": "policy",
        "join": ["policy"],
        "recoveries": "exclude",
        "valuation_date": "2023-12-31",
        "confirm": list(get_args(Surprise)),
    }
    portfolio = built(folder / "p.csv", folder / "c.csv", immature_months=immature, **choices)
    steps, frame = portfolio.summary.reconciliation, portfolio.frame
    raw = {"rows": len(rows), "exposure": sum(days or 0 for _, _, days in rows) / 365.25, "claims": len(losses)}
    used = {"rows": len(frame), "exposure": frame["_exposure"].sum(), "claims": frame["_claims"].sum()}
    raw["amount"], used["amount"] = sum(amount for *_, amount in losses), frame["_amount"].sum()
    for name in raw:
        assert (getattr(steps.raw, name), getattr(steps.used, name)) == pytest.approx((raw[name], used[name]))
        assert used[name] + sum(getattr(step, name) for step in steps.excluded) == pytest.approx(raw[name])


def test_a_policy_never_straddles_a_random_split(book, tmp_path):
    book.head(3000).assign(policy_id=np.arange(3000) // 3).drop(columns="end_date").to_parquet(
        tmp_path / "book.parquet"
    )
    sides = built(tmp_path / "book.parquet").frame.groupby("policy_id", observed=True)["_holdout"]
    assert sides.nunique().max() == 1
    assert sides.first().mean() == pytest.approx(0.2, abs=0.04)


def test_identifiers_and_outcomes_are_not_suggested(book, tmp_path):
    rows = book.head(3000)[["exposure", "claims", "driver_age", "region"]]
    extras = {
        "claim": rows["claims"] > 0,
        "x": rows["claims"] * 731.5,
        "ref": [f"Q{n}" for n in range(3000)],
        "n": range(3000),
    }
    rows.assign(**extras, prior_claims=np.arange(3000) % 3, Sample=["train", "test"] * 1500).iloc[:, ::-1].to_parquet(
        tmp_path / "book.parquet"
    )
    summary = built(tmp_path / "book.parquet").summary
    assert (summary.mapping.claims, summary.holdout_rows) == ("claims", 1500)
    assert set(summary.mapping.factors) == {"driver_age", "region", "prior_claims"}


def test_a_saved_mapping_loads_the_next_file_and_names_what_changed(tmp_path):
    first = [
        "--claims-file",
        ROOT / "data/synthetic_claims.csv",
        "--factors",
        "make,region",
        "--save-mapping",
        tmp_path / "map.json",
    ]
    result = json.loads(ctcore("import", ROOT / "data/synthetic_policies.csv", *first, "--json").output)
    assert (result["rows"], result["factors"]) == (9000, ["make", "region"])
    later = pd.read_csv(ROOT / "data/synthetic_policies_2025.csv").drop(columns=["use", "sex"]).assign(channel="Web")
    later.assign(make=later["make"].replace("Yew", "Aspen"), region=later["region"].str.upper()).rename(
        columns=str.title
    ).to_csv(tmp_path / "next.csv", index=False)
    for mapping in (tmp_path / "map.json", "synthetic_policies"):
        again = json.loads(
            ctcore(
                "import",
                tmp_path / "next.csv",
                "--claims-file",
                ROOT / "data/synthetic_claims_2025.csv",
                "--mapping",
                mapping,
                "--json",
            ).output
        )
        assert {"New columns: Channel.", "Columns no longer there: use and sex.", "New levels of Make: Aspen."} <= set(
            again["notes"]
        )
        assert again["levels"]["Region"] == result["levels"]["region"]


def test_a_failed_import_names_the_option_and_leaves_nothing(tmp_path):
    (tmp_path / "book.csv").write_text("start,exposure,claims\n03/04/2025,1,0\n05/06/2025,1,1\n")
    result = ctcore("import", tmp_path / "book.csv", "--workspace", tmp_path / "w")
    assert result.exit_code == 2 and "--date-order" in result.output
    assert sorted(path.name for path in (tmp_path / "w").rglob("*")) == ["files", "workspace.sqlite"]
    assert ctcore("list", "--workspace", tmp_path / "w").output == ""


def test_the_sample_extracts_are_the_generators(tmp_path):
    write_samples(tmp_path)
    write_offer_samples(tmp_path)
    assert {p.name: p.read_text() for p in tmp_path.glob("*.csv")} == {
        p.name: p.read_text() for p in (ROOT / "data").glob("*.csv")
    }


def test_the_french_recipe():
    # R 3.5: set.seed(1); sample(10)
    assert list(datasets.r_sample(10, 10, seed=1) + 1) == [3, 4, 5, 7, 2, 8, 9, 6, 10, 1]
    policies = pd.DataFrame({"IDpol": np.arange(11.0)[::-1], "ClaimNb": 9, "Exposure": 1.5})
    policies = policies.assign(**dict.fromkeys(datasets.CATEGORICAL, "'x'"), **dict.fromkeys(datasets.CONTINUOUS, 1.0))
    book = datasets.apply_recipe(policies, pd.DataFrame({"IDpol": [0] * 6 + [1, 1, 99], "ClaimAmount": 10.0}))
    assert (list(book["IDpol"]), list(book["ClaimNb"])) == (list(range(1, 11)), [2] + [0] * 9)
    assert (book["Exposure"].max(), (book["Sample"] == "learn").sum(), book["VehGas"][0]) == (1, 9, "x")
