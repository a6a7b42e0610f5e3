"""What was known only afterwards is never a factor by default, and earlier years' claims are."""

import numpy as np
import pandas as pd
import pytest
from helpers import built

from ctcore.errors import AmbiguityError
from ctcore.portfolio.money import symbol
from ctcore.portfolio.summary import ColumnProfile

N = 6000
RANDOM = np.random.default_rng(25)
YEARS = np.where(RANDOM.random(N) < 0.4, RANDOM.uniform(0.03, 1, N), 1.0).round(3)
CLAIMS, THEFTS = RANDOM.poisson(0.2 * YEARS), RANDOM.poisson(0.25 * YEARS)
BOOK = pd.DataFrame({"exposure": YEARS, "claims": CLAIMS, "region": RANDOM.choice(["N", "S", "W"], N)})
START = pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.integers(700, size=N), "D")
END = START + pd.to_timedelta((365.25 * YEARS).round(), "D")

PANEL = pd.DataFrame({"policy_id": np.repeat(np.arange(N // 4), 4), "year": np.tile([2019, 2020, 2021, 2022], N // 4)})
PANEL = PANEL.assign(exposure=1.0, claims=RANDOM.poisson(0.2 * RANDOM.gamma(2, 0.5, N // 4).repeat(4)))
BY_POLICY = PANEL.groupby("policy_id")["claims"]


def cost_of(counts):
    return (counts * np.random.default_rng(1).lognormal(7, 1, len(counts))).round(2)


@pytest.fixture
def summary(tmp_path):
    def of(book, claims=None, /, **mapping):
        book.to_csv(tmp_path / "book.csv", index=False)
        if claims is not None:
            claims.to_csv(tmp_path / "claims.csv", index=False)
        return built(tmp_path / "book.csv", None if claims is None else tmp_path / "claims.csv", **mapping).summary

    return of


def signs(summary):
    return {each.column: each.timing for each in summary.profile if each.timing}


def doubts(summary, book, **mapping):
    with pytest.raises(AmbiguityError) as doubt:
        summary(book, **mapping)
    (question,) = doubt.value.questions
    assert (question.setting, question.guess) == ("known_at_inception", [])
    return list(question.choices)


def test_outcomes_are_known_by_their_values_whatever_their_headings(summary):
    planted = {
        "a": (np.log(YEARS), "from-exposure"),
        "b": (np.sqrt(YEARS).round(2), "from-exposure"),
        "c": ((END - pd.Timestamp("1899-12-30")).days, "cover-end"),
        "d": (END.strftime("%Y%m%d").astype(int), "cover-end"),
        "e": (np.where(YEARS < 1, (END - pd.Timestamp(0)).days, np.nan), "cover-end"),
        "f": (THEFTS, "other-claims"),
        "g": (cost_of(THEFTS), "other-claims"),
        "h": (CLAIMS.clip(max=1), "own-claims"),
        "i": (RANDOM.binomial(CLAIMS, 0.1), "own-claims"),
        "j": (np.where(RANDOM.random(N) < 0.2, "Lapsed", "Live"), "renewal"),
    }
    found = summary(BOOK.assign(start_date=START, **{name: values for name, (values, _) in planted.items()}))
    assert found.schema.factors == ["region"] and found.segments == ["region", "start_date"]
    assert signs(found) == {name: sign for name, (_, sign) in planted.items()}


def test_honest_factors_that_look_like_claims_raise_no_question(summary):
    honest = {
        "convictions": RANDOM.poisson(0.2, N),
        "v1": RANDOM.poisson(0.3, N),
        "garaged": RANDOM.binomial(1, 0.2, N),
        "prior_claims": THEFTS[::-1],
        "prior_cost": cost_of(THEFTS[::-1]),
        "accessories": RANDOM.binomial(1, 0.2, N) * RANDOM.integers(1, 30, N) * 50,
        "car_value": RANDOM.integers(160, 240, N) * 50,
        "year_built": RANDOM.integers(1950, 2020, N),
        "PCT_OFFICE": [f"{share:.9f}" for share in RANDOM.random(N)],
    }
    found = summary(BOOK.assign(**honest))
    assert found.schema.factors == ["region", *honest] and not signs(found)


def test_every_doubt_is_in_one_question_and_its_safe_answer_leaves_them_out(summary):
    book = BOOK.assign(claims_2019=THEFTS[::-1], cut=(YEARS < 1) * 1, when=START.strftime("%Y%m%d").astype(int))
    assert sorted(doubts(summary, book)) == ["claims_2019", "cut", "when"]
    assert summary(book, known_at_inception=[]).schema.factors == ["region"]
    assert doubts(summary, book, outcomes=["cut", "when"]) == ["claims_2019"]
    first = summary(book, known_at_inception=["CLAIMS_2019"])
    assert first.schema.factors == first.segments == ["region", "claims_2019"]
    later = summary(book, **first.mapping.for_next_file().model_dump())
    assert later.schema.factors == later.segments == first.schema.factors


def test_with_equal_exposures_only_a_kindred_heading_tells_another_peril(summary):
    book = BOOK.assign(exposure=1.0).rename(columns={"claims": "NumFire"}).assign(CostFire=cost_of(CLAIMS))
    assert doubts(summary, book.assign(p=THEFTS, q=cost_of(THEFTS)), claims="NumFire") == ["p", "q"]
    found = summary(book.assign(NumTheft=THEFTS, CostTheft=cost_of(THEFTS)), claims="NumFire")
    assert (found.schema.factors, found.schema.amounts) == (["region"], ["CostFire"])
    assert any("--perils Fire=NumFire:CostFire,Theft=NumTheft:CostTheft, " in note for note in found.notes)


def test_an_amount_belongs_only_to_its_own_count(summary):
    # Most who see a dentist also visit a doctor.
    dentistry = RANDOM.binomial(CLAIMS, 0.7) + RANDOM.poisson(0.02, N)
    book = BOOK.rename(columns={"claims": "num_visits"}).assign(num_dentistry=dentistry, amt=cost_of(dentistry))
    assert summary(book, claims="num_visits", known_at_inception=[]).schema.amounts == []
    assert summary(book, claims="num_dentistry", known_at_inception=[]).schema.amounts == ["amt"]


def test_a_panel_shows_which_claims_came_earlier(summary):
    before_files = RANDOM.poisson(0.5, N // 4).repeat(4)
    planted = {
        "claims_a": (BY_POLICY.shift(), "earlier-claims"),
        "claims_b": (BY_POLICY.cumsum() - PANEL["claims"] + before_files, "earlier-claims"),
        "claims_c": ((BY_POLICY.shift().fillna(0) > 0) * 1, "earlier-claims"),
        "prior_claims": (BY_POLICY.cumsum() + before_files, "later-claims"),
        "claims_d": ((BY_POLICY.cumsum() - PANEL["claims"]) / BY_POLICY.cumcount(), "earlier-claims"),
        "w": (BY_POLICY.transform("mean"), "later-claims"),
        "x": (BY_POLICY.shift(-1), "later-claims"),
        "bonus": (50 + before_files + 25 * BY_POLICY.cumsum() - (PANEL["year"] - 2019), "later-claims"),
    }
    book = PANEL.assign(**{name: values for name, (values, _) in planted.items()}).sample(frac=1, random_state=0)
    found = summary(book)
    assert found.schema.factors == ["claims_a", "claims_b", "claims_c", "claims_d"]
    assert signs(found) == {name: sign for name, (_, sign) in planted.items()}


def test_earlier_claims_are_proven_against_a_claims_file_too(summary):
    claims = PANEL.loc[PANEL.index.repeat(PANEL["claims"]), ["policy_id", "year"]]
    book = PANEL.drop(columns="claims").assign(claims_a=BY_POLICY.shift(), claims_b=PANEL["claims"])
    assert summary(book, claims).schema.factors == ["claims_a"]


def test_a_panel_shows_a_renewal_outcome(summary):
    leaves = pd.Series(RANDOM.random(N) < 0.2)
    book = PANEL.assign(z=np.where(leaves, "A", "B"), area=RANDOM.choice(["a", "b"], N))
    found = summary(book[leaves.groupby(PANEL["policy_id"]).cumsum() - leaves == 0])
    assert (found.schema.factors, signs(found)) == (["area"], {"z": "renewal"})


def test_the_calendar_year_and_a_period_number_are_time(summary):
    years = RANDOM.integers(2015, 2019, N)
    found = summary(BOOK.assign(t=years, vehicle_year=years[::-1]))
    assert (found.schema.time, found.schema.factors) == ("t", ["region", "vehicle_year"])
    assert summary(BOOK.assign(start_date=START, t=START.year)).schema.factors == ["region"]
    found = summary(PANEL.assign(wave=PANEL["year"] - 2018).drop(columns="year"))
    assert (found.schema.time, found.schema.factors) == ("wave", [])


def test_codes_are_categories_where_the_claims_ignore_their_order(summary):
    code, grade, idle, zone = RANDOM.integers(1, 10, (4, N))
    rate = 0.3 * np.array([1, 2, 0.6, 1.8, 0.5, 1.5, 0.7, 2, 1])[code - 1] * 1.15**grade
    book = BOOK.assign(claims=RANDOM.poisson(rate * YEARS / 3), a=code, b=grade, c=idle, Zone=zone)
    assert summary(book).schema.categorical == ["region", "a", "Zone"]
    assert summary(book, continuous=["a", "Zone"]).schema.categorical == ["region"]


def test_money_has_no_sign_unless_the_files_or_the_user_give_one(summary):
    book = BOOK.assign(amount=cost_of(CLAIMS))
    unknown = summary(book)
    assert symbol(unknown.money.currency) == ""
    in_euros = summary(book.assign(currency="EUR"), **unknown.mapping.for_next_file().model_dump())
    assert symbol(in_euros.money.currency) == "€"
    assert summary(book, **in_euros.mapping.for_next_file().model_dump()).money.currency == "EUR"


@pytest.mark.parametrize(
    ("words", "ids"), [("Unused: personal details", ("unused", "personal")), ("Factor (number)", ("continuous", None))]
)
def test_a_role_that_was_stored_in_words_is_read_as_an_id(words, ids):
    profile = ColumnProfile(column="a", role=words, distinct=2, missing=0, values="", reason="personal details")
    assert (profile.role, profile.reason) == ids
