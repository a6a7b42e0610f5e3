"""Extracts as policy systems write them give the right exposure and claims, or a question."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, ctcore
from hypothesis import given, settings
from hypothesis import strategies as st

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.files import open_files
from ctcore.portfolio.sources.reading import read_files
from ctcore.portfolio.suggest.suggesting import suggest_roles
from ctcore.portfolio.synthetic import motor_book
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.data.judging import on_import

N = 100
PLAIN = pd.DataFrame(
    {
        "policy_id": [f"P{n}" for n in range(N)],
        "exposure": 1.0,
        "claims": (np.arange(N) % 7 == 3).astype(int),
        "area": ["x", "y"] * (N // 2),
    }
)
DATED = PLAIN.drop(columns="exposure").assign(start_date="2023-01-01", end_date="2024-01-01")
YEAR = 365 / 365.25


class Extract:
    def __init__(self, folder, policies, claims=None, suffix="csv"):
        self.paths = [folder / f"policies.{suffix}", None if claims is None else folder / f"claims.{suffix}"]
        self.built = {}
        for frame, path in zip((policies, claims), self.paths, strict=True):
            if path:
                getattr(frame, {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}[suffix])(
                    path, index=False
                )

    def build(self, **choices):
        key = repr(choices)
        if key not in self.built:
            mapping = Mapping(**choices)
            self.built[key] = import_tables(read_files(*self.paths, mapping), mapping)
        return self.built[key]

    def used(self, **choices):
        steps = self.build(**choices).summary.reconciliation
        for name in ("rows", "exposure", "claims"):
            parts = sum(getattr(step, name) for step in (steps.used, *steps.excluded))
            assert parts == pytest.approx(getattr(steps.raw, name))
        return pytest.approx((steps.used.exposure, steps.used.claims))

    def question(self, setting, **choices):
        with pytest.raises(AmbiguityError) as doubt:
            self.build(**choices)
        assert doubt.value.questions[0].setting == setting, doubt.value
        return doubt.value.questions[0]

    def remembered(self, **choices):
        return self.build(**choices).summary.mapping.for_next_file().model_dump()


@pytest.fixture
def extract(tmp_path):
    return lambda *frames, **options: Extract(tmp_path, *frames, **options)


def test_reversals_are_netted_against_their_policy(extract):
    cancelled = PLAIN.head(40).assign(exposure=-0.75, claims=0)
    book = extract(pd.concat([PLAIN, cancelled]))
    assert book.used() == (70, 14)
    assert list(book.build().frame["_exposure"]) == [0.25] * 40 + [1] * 60
    assert extract(pd.concat([PLAIN, cancelled]).drop(columns="policy_id")).used() == (70, 14)


def test_cover_that_is_reversed_and_booked_again_counts_once_and_keeps_its_claims(extract):
    first = PLAIN.head(40)
    undone = first.assign(exposure=-1, claims=-first["claims"])
    assert extract(pd.concat([PLAIN, undone, first])).used() == (100, 14)
    moved = extract(pd.concat([PLAIN, undone.assign(claims=0), first.assign(exposure=0.5, claims=0, area="z")]))
    assert moved.used() == (80, 14)
    assert set(moved.build().frame.query("area == 'z' and _claims > 0")["policy_id"]) == set(
        first.query("claims > 0")["policy_id"]
    )


def test_a_dated_reversal_ends_its_cover_so_a_later_loss_goes_to_the_new_row(extract):
    book = DATED.drop(columns="claims").assign(exposure=1.0)
    later = book.head(20).assign(start_date="2023-07-02")
    rows = pd.concat([book, later.assign(exposure=-0.5), later.assign(exposure=0.5, area="z")])
    losses = pd.DataFrame({"policy_id": ["P0", "P1"], "loss_date": ["2023-02-01", "2023-12-01"]})
    frame = extract(rows, losses).build(exposure="exposure").frame
    assert (frame["_exposure"].sum(), list(frame.query("_claims > 0")["area"])) == (100, ["x", "z"])


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([-1, -0.25, 0.5, 1]), st.integers(-1, 1)), max_size=8))
def test_each_policy_keeps_its_net_exposure(tmp_path_factory, rows):
    book = pd.DataFrame([(9, 1, 1), *rows], columns=["policy_id", "exposure", "claims"])
    book["claims"] = book["claims"].abs().where(book["exposure"] > 0, book["claims"])
    netted = Extract(tmp_path_factory.mktemp("netted"), book)
    years, claims = netted.used(duplicates="keep").expected
    assert years == pytest.approx(book.groupby("policy_id")["exposure"].sum().clip(lower=0).sum())
    assert claims >= 1


@pytest.mark.parametrize("book", [PLAIN, DATED], ids=["exposure", "dates"])
def test_alike_vehicles_are_asked_about_and_copies_of_one_vehicle_are_not(extract, book):
    years = 1 if "exposure" in book else YEAR
    fleets = extract(book.assign(policy_id=[f"F{n // 5}" for n in range(N)], area="x"))
    assert set(fleets.question("duplicates").choices) == {"keep", "exclude"}
    assert fleets.used(duplicates="keep") == (100 * years, 14)
    plated = book.assign(registration=[f"REG{n}" for n in range(N)])
    assert extract(pd.concat([plated, plated])).used() == (100 * years, 14)


def test_adjustments_are_asked_about_and_second_vehicles_are_not(extract):
    changed = DATED.head(30).assign(start_date="2023-07-02", area="z", claims=0)
    book = extract(pd.concat([DATED, changed]))
    book.question("overlaps")
    assert book.used(overlaps="adjustments") == (100 * YEAR, 14)
    assert book.used(overlaps="keep") == (100 * YEAR + 30 * 183 / 365.25, 14)
    losses = pd.DataFrame({"policy_id": ["P0", "P1"], "loss_date": ["2023-07-01", "2023-12-30"]})
    frame = extract(pd.concat([DATED, changed]).drop(columns="claims"), losses).build(overlaps="adjustments").frame
    assert list(frame.query("_claims > 0")["area"]) == ["x", "z"]
    fleets = [DATED.assign(vehicle_no=1), DATED.assign(vehicle_no=2), changed.assign(vehicle_no=3)]
    assert extract(pd.concat(fleets)).used() == (200 * YEAR + 30 * 183 / 365.25, 28)


@pytest.mark.parametrize(
    ("periods", "exposure"),
    [
        ({"quarter_no": range(1, 5)}, 3),
        ({"mois": range(1, 13)}, 1),
        ({"date": pd.date_range("2024-01-01", periods=12, freq="MS")}, 1),
    ],
)
def test_short_rows_in_months_are_asked_about(extract, periods, exposure):
    rows = PLAIN.merge(pd.DataFrame(periods), how="cross")
    book = extract(rows.assign(exposure=exposure, claims=(rows.index % 97 == 0).astype(int)))
    book.question("exposure_unit")
    assert book.used(exposure_unit="months").expected[0] == pytest.approx(100)
    assert extract(rows.assign(exposure=exposure / 12, claims=rows.index % 97 // 96)).used().expected[
        0
    ] == pytest.approx(100)


def test_a_remembered_unit_that_the_values_contradict_is_asked_again(extract):
    saved = extract(PLAIN.assign(exposure=12)).remembered(exposure_unit="months")
    assert extract(PLAIN.assign(exposure=3)).used(**saved) == (25, 14)
    book = extract(PLAIN)
    book.question("extract_unit", **saved)
    assert book.used(**saved | {"extract_unit": "years"}) == (100, 14)
    # Rows of one month each are asked about once.
    assert book.used(**book.remembered(**saved | {"extract_unit": "months"})) == (100 / 12, 14)


@pytest.mark.parametrize("name", ["Anzahl Fahrzeuge", "q7"])
def test_a_count_of_vehicles_is_asked_about(extract, name):
    counts = np.tile([1, 1, 8, 30], N // 4)
    book = extract(DATED.assign(**{name: counts}, claims=np.tile([0, 0, 1, 3], N // 4)))
    assert list(book.question("vehicles").choices) == [name, ""]
    assert book.used(vehicles=name) == (1000 * YEAR, 100)
    assert book.used(vehicles=name, valuation_date="2023-06-30") == (181_000 / 365.25, 100)
    assert extract(DATED.assign(**{name: counts})).used() == (100 * YEAR, 14)
    assert extract(PLAIN.assign(**{name: counts}, exposure=counts)).used(exposure_unit="years") == (1000, 14)


def test_each_row_can_be_one_year(extract):
    book = extract(PLAIN.drop(columns="exposure"))
    book.question("each_row")
    assert book.used(**book.remembered(each_row="year")) == (100, 14)
    assert "one year for each row" in data.sources(book.build(each_row="year").summary)


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d/%m/%Y %I:%M %p", "parquet", "xlsx"])
def test_clock_times_count(extract, form):
    start = pd.Series(pd.to_datetime(["2024-05-14 08:00"] * 40 + ["2024-05-14 22:00"] * 10))
    times = pd.DataFrame({"start_date": start, "end_date": start + pd.to_timedelta([12] * 40 + [6] * 10, "h")})
    if "%" in form:
        times = times.apply(lambda column: column.dt.strftime(form))
    losses = pd.DataFrame({"policy_id": ["P0", "P1", "P48", "P49"], "loss_date": ["2024-05-14"] * 3 + ["2024-05-15"]})
    book = PLAIN[["policy_id", "area"]].head(50).join(times)
    assert extract(book, losses, suffix="csv" if "%" in form else form).used() == (22.5 / 365.25, 4)


def test_cover_until_a_minute_to_midnight_includes_its_last_day(extract):
    book = extract(DATED.assign(start_date="2023-01-01 00:00", end_date="2023-12-31 23:59"))
    assert book.used() == book.used(end_date="inclusive").expected
    assert book.used() == (100 * YEAR, 14)


@pytest.mark.parametrize("end", ["31/12/99", "31/12/9999", "01/01/1900", "", "Open"])
def test_open_cover_runs_to_the_valuation_date(extract, end):
    book = extract(DATED.assign(start_date="01/01/23", end_date=[end] * 30 + ["30/04/23"] * 70))
    dates = {"start": "start_date", "end": "end_date"}
    book.question("valuation_date", **dates)
    assert book.used(valuation_date="2023-12-31", **dates) == ((30 * 365 + 70 * 119) / 365.25, 14)


def test_a_loss_on_the_day_of_cancellation_counts_and_one_on_renewal_goes_to_the_new_year(extract):
    rows = [("A", "2022-01-01", "2023-01-01"), ("A", "2023-01-01", "2023-06-10"), ("B", "2022-01-01", "2023-01-01")]
    rows += [("C", "2022-01-01", "2022-03-05"), ("C", "2022-03-05", "2023-01-01")]
    losses = [("A", "2023-01-01"), ("A", "2023-06-10"), ("A", "2023-06-11"), ("B", "2023-01-01"), ("C", "2022-03-05")]
    book = extract(
        pd.DataFrame(rows, columns=["policy_id", "start_date", "end_date"]),
        pd.DataFrame(losses, columns=["policy_id", "loss_date"]),
    )
    assert list(book.build().frame["_claims"]) == [0, 2, 0, 0, 1]


def test_cover_in_force_asks_for_the_valuation_date(extract):
    policies, claims = (pd.read_csv(ROOT / f"data/synthetic_{name}_2025.csv") for name in ("policies", "claims"))
    known = claims[pd.to_datetime(claims["loss_date"], dayfirst=True) <= "2025-12-31"]
    book = extract(policies, known)
    assert "2025-12-31" in book.question("valuation_date").choices
    years, count = book.used(valuation_date="2025-12-31").expected
    assert count / years == pytest.approx(328 / 3309.83, rel=0.15)


def test_counts_that_stop_at_the_extract_date_ask_for_it_too(extract):
    book = motor_book(8000, 2023, 2023).drop(columns=["exposure", "incumbent_rate"])
    assert extract(book, suffix="parquet").used().expected[1] == book["claims"].sum()
    earned = (book["end_date"].clip(upper=pd.Timestamp("2024-01-01")) - book["start_date"]).dt.days / 365.25
    book["claims"] = np.random.default_rng(0).poisson(book["true_rate"] * earned)
    assert "2023-12-31" in extract(book, suffix="parquet").question("valuation_date").choices


def test_the_dates_alone_raise_the_question_on_a_small_book(extract):
    start = pd.Series(pd.date_range("2023-01-01", "2023-12-31", periods=N)).dt.normalize()
    in_force = DATED.assign(start_date=start, end_date=start + pd.DateOffset(years=1))
    assert (
        "2023-12-31"
        in extract(in_force.assign(claims=[0, 0, 0, 0, 1] * 10 + [0] * 50)).question("valuation_date").choices
    )
    today = pd.Timestamp.today().normalize()
    running = DATED.assign(start_date=today - pd.DateOffset(months=6), end_date=today + pd.DateOffset(months=6))
    assert f"{today:%Y-%m-%d}" in extract(running).question("valuation_date").choices


def test_a_factor_that_knows_the_claims_is_kept_only_if_it_was_chosen(extract):
    policies = pd.DataFrame({"policy_id": range(1000), "exposure": 1, "handler": [*"ABCDEFGHIJ"] * 100})
    book = extract(policies, policies.loc[policies["handler"] == "A", ["policy_id"]])
    assert book.build(factors=["handler"]).summary.mapping.factors == ["handler"]
    # The page's form names every factor, and says which of them were only suggested.
    form = suggest_roles(open_files(read_files(*book.paths, Mapping()), Mapping(), {}, []), Mapping()).mapping
    assert (form.factors, book.build(**form.model_dump()).summary.mapping.factors) == (["handler"], [])


@pytest.mark.parametrize("label", [None, "Total (100 policies)"])
def test_a_last_row_that_adds_up_the_others_is_set_aside(extract, label):
    book = pd.concat([DATED, pd.DataFrame({"policy_id": [label], "claims": [14]})])
    raw = extract(book, suffix="xlsx").build().summary.reconciliation.raw
    assert (raw.rows, raw.claims) == (100, 14)


LOSSES = pd.DataFrame(
    {
        "policy_id": PLAIN["policy_id"].head(20),
        "cause": ["Theft"] * 5 + ["Glass"] * 15,
        "amount": ["1200.50"] * 12 + ["0"] * 5 + ["-30"] * 3,
    }
)
UNCOUNTED = PLAIN.drop(columns="claims")


def test_an_amount_that_cannot_be_read_is_never_silently_missing(extract):
    book = extract(UNCOUNTED, LOSSES.assign(amount=LOSSES["amount"].replace("0", "see file")))
    with pytest.raises(InputError, match=r"not an amount in 5 rows, first in row 13 \(see file\)"):
        book.build(nil_claims="exclude")
    assert "5 claims whose amount is blank or unreadable" in str(data.what_was_counted(book.build().summary))


def test_an_accounting_dash_is_a_nil_claim(extract):
    dashes = LOSSES.assign(amount=[" £1,200.50 "] * 12 + [" £-   "] * 8)
    assert extract(UNCOUNTED, dashes).used(nil_claims="exclude") == (100, 12)


def test_a_remembered_mapping_does_not_go_on_without_its_claims_file(extract):
    saved = extract(PLAIN, LOSSES).remembered(nil_claims="exclude")
    book = extract(PLAIN)
    book.question("claims", **saved)
    assert "Claims are column claims" in data.sources(book.build(**saved | {"claims": "claims"}).summary)
    with pytest.raises(InputError, match="Add the claims file"):
        extract(UNCOUNTED).build(**saved)


@pytest.mark.parametrize(
    ("frames", "choices", "answer", "cause"),
    [
        ([PLAIN.assign(claims=0)], {}, "no-claims", "holds no claims"),
        ([UNCOUNTED, LOSSES.assign(policy_id=["Q"] * 15 + ["P1"] * 5)], {}, "claims-lost", "15 of 20 claims"),
        ([PLAIN.assign(exposure=["1"] * 30 + ["tbc"] * 70)], {}, "rows-lost", "70 of 100"),
        ([PLAIN], {"holdout_column": "area", "holdout_value": "z"}, "no-holdout", "is empty"),
        ([PLAIN.assign(claims=[2, 3, 3, 3, 2, 3, 3, 3, 2, 3] * 10)], {}, "frequency", "270 claims per 100"),
        ([PLAIN.assign(exposure=0.01)], {}, "frequency", "1,400 claims per 100"),
        ([PLAIN.assign(claims=0, p=9)], {"incumbent": "p", "confirm": "no-claims"}, "no-claims,predictions", "900"),
        ([PLAIN.assign(glm=336.0)], {"incumbent": "glm"}, "predictions", "33,600 claims where there are 14"),
    ],
)  # fmt: skip
def test_the_implausible_stops_until_it_is_confirmed(extract, frames, choices, answer, cause):
    book = extract(*frames)
    doubt = book.question("confirm", **choices)
    assert cause in doubt.wording and list(doubt.choices) == [answer]
    assert book.remembered(**choices | {"confirm": answer})["confirm"] is None


@pytest.mark.parametrize(
    ("strays", "choices", "status"),
    [(0, {}, "green"), (0, {"peril": "theft", "recoveries": "exclude"}, "green"), (1, {}, "amber"), (8, {}, "red")],
)
def test_the_check_grades_what_was_lost_but_not_what_was_chosen(extract, strays, choices, status):
    claims = pd.concat([LOSSES, LOSSES.head(strays).assign(policy_id="Q", amount="100")])
    (verdict,) = on_import(extract(UNCOUNTED, claims).build(control_rows=100, **choices).summary)
    assert verdict.status == status and ("28.6% of claims" in verdict.finding) == (strays == 8)


def test_the_command_and_the_pack_say_what_was_done(extract):
    book = extract(UNCOUNTED.assign(alarm=[None] * 80 + ["a", "b"] * 10, currency="GBP"), LOSSES)
    files = book.paths[0], "--claims-file", book.paths[1]
    printed, pack = ctcore("import", *files).output, str(data.reconciliation(book.build().summary))
    for said in (
        "Glass (15) and Theft (5)",
        "Nil claims: 5 counted. Recoveries (negative amounts): 3 counted",
        "mostly missing: alarm (80% of rows)",
        "In the files",
        "currency",
    ):
        assert said in printed and said in pack
    assert json.loads(ctcore("import", *files, "--json").output)["claims_counted"]["nil"] == 5


def test_the_command_stores_nothing_until_a_surprise_is_confirmed(extract):
    path = extract(PLAIN.assign(claims=0)).paths[0]
    stopped = ctcore("import", path)
    assert stopped.exit_code == 2 and "--confirm no-claims" in stopped.output and not ctcore("list").output
    assert "Confirmed at import: there are no claims" in ctcore("import", path, "--confirm", "no-claims").output
