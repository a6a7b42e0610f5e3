"""People stay out of models and documents, and a policy's rows stay on one side of the holdout."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import built

from ctcore import CredibilityTransformer, ICLCredibilityTransformer
from ctcore.errors import AmbiguityError, InputError
from ctcore.models.manual.cells import folds
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.profiling import role_in_words, values_in_words
from ctcore.recipes import Recipe
from ctcore.review.paper import Pin, View
from ctcore.workflows import tasks
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import tariffs
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

POLICIES, YEARS = 300, 6
WHO = np.repeat(np.arange(POLICIES), YEARS)
RANDOM = np.random.default_rng(0)
BOOK = pd.DataFrame(
    {
        "year": np.tile(2018 + np.arange(YEARS), POLICIES),
        "exposure": 1.0,
        "claims": RANDOM.poisson(0.15, len(WHO)),
        "region": RANDOM.choice(list("NSEW"), POLICIES)[WHO],
        "age": RANDOM.integers(18, 70, POLICIES)[WHO] + np.tile(np.arange(YEARS), POLICIES),
    }
)
NUMBERED = BOOK.assign(policy_id=WHO)


def each(form, who=WHO):
    return [form.format(number) for number in who]


def cycle(*values):
    return np.array(values)[WHO % len(values)]


@pytest.fixture
def build(tmp_path):
    def portfolio(frame, /, **mapping):
        frame.to_csv(tmp_path / "book.csv", index=False)
        return built(tmp_path / "book.csv", **mapping)

    return portfolio


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, each("P{}")) for name in ("policy_code", "insurance_contract", "N° de police", "Vertragsnummer")),
        *((name, WHO) for name in ("certificate_no", "customer_id", "NumPol", "IDpol", "xk")),
        ("xk", each("{:x}-Q", WHO * 7919)),
        ("xk", 40_000_000 + WHO * 7919),
        ("contact", each("customer{}@example.com")),
    ],
)
def test_the_policy_is_found_whatever_it_is_called(build, name, values):
    portfolio = build(BOOK.assign(id=range(len(BOOK)), **{name: values}).sample(frac=1, random_state=0))
    assert (portfolio.summary.mapping.policy, portfolio.summary.mapping.factors) == (name, ["region", "age"])
    assert portfolio.frame.groupby(name)["_holdout"].nunique().max() == 1


def test_with_no_time_the_policy_is_known_by_its_details_or_asked_for(build):
    timeless = BOOK.drop(columns="year").assign(xk=each("K{}"))
    assert build(timeless.assign(use=cycle("a", "b", "c"))).summary.mapping.policy == "xk"
    vague = timeless.assign(xk=each("K{}", RANDOM.permutation(len(WHO)) // 3))
    with pytest.raises(AmbiguityError) as doubt:
        build(vague)
    assert (doubt.value.questions[0].setting, list(doubt.value.questions[0].choices)) == ("policy", ["xk", ""])
    assert build(vague, policy="").summary.holdout.endswith("of rows")


def test_a_vehicles_key_is_not_taken_for_its_fleets(build):
    details = {name: RANDOM.integers(5, size=POLICIES)[WHO // 3] for name in ("trade", "channel", "excess")}
    with pytest.raises(AmbiguityError) as doubt:
        build(BOOK.assign(xk=each("V{}"), xf=each("F{}", WHO // 3), colour=cycle(1, 2, 3), **details))
    assert set(doubt.value.questions[0].choices) == {"xk", "xf", ""}


def test_classes_and_measures_are_not_the_policy(build):
    columns = {
        "policy_code": cycle("Gold", "Silver"),
        "NumPol": cycle(1, 2, 3),
        "sum_insured": 20_001 + 37 * WHO,
        "commune": each("C{}"),
        "where": each("ZE{0} 4QX", WHO % 97),
        "vehicle_model": each("Model {}"),
    }
    mapping = build(BOOK.assign(**columns)).summary.mapping
    assert (mapping.policy, mapping.factors) == ("", ["region", "age", *columns])


def test_peoples_details_prices_and_outcomes_are_no_factors_and_are_not_printed(build):
    personal, shared = "personal details", WHO % 40
    columns = {
        "policyholder_name": (each("Name {}"), personal),
        "Prénom": (each("Name {}", shared), personal),
        "a": (each("customer{}@example.com", shared), personal),
        "b": (each("07700 900{:03}"), personal),
        "c": (each("{} Example Street", shared), personal),
        "DOB": (19_700_101 + WHO % 28, personal),
        "Telefon": (447700900000 + WHO, personal),
        "d": (each("Name {}", WHO // 2), "an identifier"),
        "e": (70_000_003 + 991 * WHO, "an identifier"),
        "quote_ref": (each("Q{}"), "an identifier"),
        **dict.fromkeys(["PremTot", "Prämie", "gwp", "technical_price"], (300 + shared, "a premium or price")),
        "glm_freq": (0.1 + shared / 100, "a prediction"),
        "nb_sinistres": (cycle(0, 1), "an outcome"),
        "months_since_last_claim": (RANDOM.integers(12, size=len(WHO)) + 12 * (BOOK["claims"] == 0), "an outcome"),
    }
    kept = {"years_at_address": shared, "vehicle_price": 500 * shared, "make_name": cycle("Elm", "Yew")}
    kept |= {"has_email": cycle("Y", "N"), "prior_claims": cycle(0, 0, 1), "premium_frequency": cycle(1, 12)}
    book = NUMBERED.assign(**{name: values for name, (values, _) in columns.items()}, **kept)
    summary = build(book, known_at_inception=[]).summary
    assert summary.mapping.factors == ["region", "age", *kept]
    said = {row.column: (role_in_words(row), row.values) for row in summary.profile if row.column in columns}
    assert said == {name: (f"Unused: {reason}", "") for name, (_, reason) in columns.items()}


@pytest.mark.parametrize("values", [each("customer{}@example.com"), each("K{}")])
def test_an_identifier_is_refused_even_when_named(build, values):
    for book in (BOOK.assign(x=values), NUMBERED.assign(x=values).rename(columns={"x": "customer_ref"})):
        with pytest.raises(InputError, match="cannot be a rating factor"):
            build(book, factors=["region", book.columns[-1]])


def test_protected_traits_tenure_and_stand_ins_are_audit_only(build):
    columns = {"a": cycle("M", "F", "Not stated"), "b": cycle("Herr", "Frau", "Dr."), "c": cycle("H", "F")}
    columns |= {"d": cycle("Christian", "Muslim", "None")}
    named = ["birth_country", "Geburtsland", "Nationalité", "Płeć", "Geschlecht", "pol_duration", "Ancienneté"]
    columns |= dict.fromkeys(named, cycle(1, 2, 3))
    kept = {"band": cycle("H", "M", "L"), "group": cycle(*"ABCDEFGHIJKLM"), "policyholder_age": cycle(30, 40)}
    mapping = build(NUMBERED.assign(**columns, **kept)).summary.mapping
    assert (set(mapping.audit_only), mapping.factors) == (set(columns), ["region", "age", *kept])


def test_the_profile_names_no_level_that_few_policies_hold():
    column = pd.Series(np.where(WHO < 2, "Rare", "Usual"), dtype="category", name="x")
    assert values_in_words(column, pd.Series(WHO)) == "Usual and 1 more"


def test_rows_with_no_policy_number_are_each_a_policy(build):
    book = BOOK.assign(policy_id=pd.Series(each("P{}")).where(WHO < 50))
    frame = build(book).frame
    assert frame.loc[frame["policy_id"].isna(), "_holdout"].mean() == pytest.approx(0.2, abs=0.04)
    fold = folds(np.zeros((len(book), 1), np.int32), *np.ones((2, len(book))), book["policy_id"], 0)
    assert np.bincount(fold[WHO >= 50]).max() < 0.15 * (WHO >= 50).sum()
    assert pd.Series(fold).groupby(book["policy_id"]).nunique().max() == 1

    base = CredibilityTransformer(n_runs=1, epochs=1).fit(book, "claims", "exposure", ["region"], ["age"])
    model = ICLCredibilityTransformer(base, context_k=4).fit_icl(book, policy_col="policy_id")
    row = book.tail(1)
    # It sees other rows that have no number, but never its own claims.
    assert len(model.comparables(row, book[WHO >= 50])) == 4
    restated = book.assign(claims=book["claims"].mask(book.index == row.index[0], 9))
    assert model.predict(row, restated) == pytest.approx(model.predict(row, book))


def test_documents_print_no_unmodelled_value_and_no_small_level_but_the_tariff_prices_them_all(tmp_path):
    random, who = np.random.default_rng(1), np.repeat(np.arange(1000), YEARS)
    book = pd.DataFrame({"policy_id": who, "year": np.tile(np.arange(YEARS), 1000), "exposure": 1.0})
    # Each small level has 18 rows, but only three policies.
    book["trade"] = np.where(who < 60, each("Rare{}", who // 3), each("Usual{}", who % 5))
    book["size"], book["email"] = random.random(1000)[who].round(6), each("customer{}@example.com", who)
    book["handler"] = each("Handler{}", who % 4)
    book["claims"] = random.poisson(np.where(who < 3, 3, np.where(who % 4, 0.1, 0.5)))
    book.to_parquet(tmp_path / "book.parquet")
    workspace = Workspace(tmp_path / "workspace", Actor(name="Preparer"))
    portfolio = portfolios.import_files(workspace, tmp_path / "book.parquet", None, Mapping(factors=["trade", "size"]))
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=Recipe(interactions="none"))
    review = reviews.load(workspace, task.run(workspace, lambda *_: None))
    results = assessing.results_of(workspace, review)
    trade, handler = ([b.name for b in results.layout.bandings].index(name) for name in ("trade", "handler"))
    for view in (
        View(by=handler, filters=[(trade, [0])], sample="all"),
        View(by=trade, across=trade + 1, filters=[(handler, [0])], sample="all"),
    ):
        writing.add(workspace, review.id, Pin(view=view, comment="Look"))

    edition = Findings(workspace, reviews.load(workspace, review.id)).edition()
    text = str(edition)
    assert not [word for word in ("Rare", "Handler", "example.com") if word in text]
    assert all(words in text for words in ("Usual1", "20 levels of under 10 policies", "handler: one of its values"))
    assert results.pooled_one_way(trade)["claims"].sum() == results.overall["claims"]

    model = assessing.subjects(workspace, review)[1]
    with zipfile.ZipFile(io.BytesIO(workspace.document(tariffs.export(workspace, model)))) as archive:
        tables, quotes = archive.read("tables.sql").decode(), json.loads(archive.read("test_quotes.json"))
    learned = workspace.dataset(portfolio).scan(["trade"], _holdout=False)["trade"]
    assert all(f"'{level}'" in tables for level in learned.unique()) and "example.com" not in tables
    assert pd.DataFrame(quotes).merge(book, on=["trade", "size"]).empty


def test_contact_details_are_not_stored_and_a_placeholder_is_no_policy_number(book, tmp_path):
    rows = book.head(600)[["exposure", "claims", "region"]].assign(
        policy_id=[f"P{n}" if n % 2 else "NULL" for n in range(600)],
        email=[f"customer{n}@example.com" for n in range(600)],
    )
    rows.iloc[0, 0] = 0
    rows.to_csv(tmp_path / "book.csv", index=False)
    found = built(tmp_path / "book.csv", policy="policy_id")
    assert found.frame["policy_id"].isna().sum() == 299 and len(found.excluded) == 1
    assert "example.com" not in found.frame.to_csv() + found.excluded.to_csv()
