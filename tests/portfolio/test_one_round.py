"""Every question comes in one round, and the command that is printed with them works as it stands."""

import json
import os
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import built, ctcore

from ctcore.errors import AmbiguityError

N = 3000
RANDOM = np.random.default_rng(7)
DAYS = np.where(RANDOM.random(N) < 0.5, RANDOM.integers(10, 365, N), 365)
COUNTS = RANDOM.poisson(0.3 * DAYS / 365)
RISKS = {"age": RANDOM.integers(18, 80, N), "bonus": RANDOM.integers(50, 150, N), "alarm": RANDOM.binomial(1, 0.3, N)}
BOOK = pd.DataFrame(RISKS | {"time in force": DAYS, "owner's events": COUNTS})

posix = pytest.mark.skipif(os.name == "nt", reason="The command is quoted for Windows there")


def cost_of(counts):
    return (counts * RANDOM.lognormal(7, 1, N)).round(2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my book.csv"


def questions(book, path, **mapping):
    book.to_csv(path, index=False)
    with pytest.raises(AmbiguityError) as doubt:
        built(path, **mapping)
    return {question.setting: question for question in doubt.value.questions}


def pasted(path, *options):
    """What the import prints, and what its last line then imports."""
    asked = ctcore("import", path, "--json", "--workspace", path.parent / "workspace", *options)
    program, *arguments = shlex.split(asked.output.splitlines()[-1])
    answered = ctcore(*arguments)
    assert (program, asked.exit_code, answered.exit_code) == ("ctcore", 2, 0), answered.output
    return asked.output, json.loads(answered.stdout)


@posix
def test_the_printed_command_answers_the_questions_that_follow_from_its_own_guesses(path):
    BOOK.assign(x=cost_of(COUNTS), claims_2019=COUNTS[::-1].clip(max=1)).to_csv(path, index=False)
    printed, result = pasted(path)
    assert all(f"--{name} " in printed for name in ("claims", "exposure", "exposure-unit", "known-at-inception"))
    assert (result["claims"], result["factors"]) == (COUNTS.sum(), list(RISKS))
    assert result["exposure"] == pytest.approx(DAYS.sum() / 365.25) and result["columns"]["x"] == "Claim amount"


@posix
def test_a_doubt_about_reading_comes_with_the_rest_and_a_surprise_is_the_users_to_check(path):
    book = pd.DataFrame({"claims": COUNTS + 2, "town": RANDOM.choice(["Orléans", "Nîmes"], N)})
    book.to_csv(path, index=False, encoding="cp1252")
    printed, result = pasted(path, "--confirm=no-holdout")
    assert "cannot vouch for --encoding, --each-row and --confirm" in printed
    assert printed.splitlines()[-1].count("--confirm") == 1 and "Orléans" in result["levels"]["town"]


def test_the_likeliest_columns_come_first(path):
    asked = questions(BOOK, path)
    assert [asked[name].guess for name in ("claims", "exposure")] == ["owner's events", "time in force"]
    assert "alarm" in asked["claims"].choices and not {"age", "bonus"} & {*asked["exposure"].choices}
    assert asked["exposure"].settings("one year") == {"each_row": "year"} and asked["exposure"].depth == 1


def test_a_flag_of_claims_is_offered_and_no_rating_factor_is_guessed_as_exposure(path):
    flags = RANDOM.random(N) < RISKS["bonus"] / 500
    asked = questions(pd.DataFrame(RISKS).assign(ClaimInd=flags * 1), path)
    assert asked["claims"].guess == "ClaimInd"
    assert any(question.settings(question.guess) == {"each_row": "year"} for question in asked.values())


def test_several_counts_with_amounts_are_offered_as_perils(path):
    glass = RANDOM.poisson(0.1 * DAYS / 365)
    book = BOOK.rename(columns={"owner's events": "n_fire"}).assign(n_glass=glass, b=cost_of(glass), a=cost_of(COUNTS))
    question = questions(book, path)["claims"]
    assert question.settings(question.guess) == {"perils": ["fire=n_fire:a", "glass=n_glass:b"]}
    assert question.settings("n_glass") == {"claims": "n_glass", "amount": "b"}


@posix
def test_a_row_for_each_class_and_period_with_costs_alone(path):
    classes, periods = np.divmod(np.arange(600), 6)
    size = RANDOM.lognormal(15, 1.5, 100)[classes] * RANDOM.uniform(0.8, 1.2, 600)
    losses = RANDOM.poisson(size / 1e6 * RANDOM.lognormal(0, 0.8, 100)[classes]) * RANDOM.gamma(20, 500, 600)
    pd.DataFrame({"k": classes + 1, "t": periods + 1, "wages": size, "loss": losses}).round().to_csv(path, index=False)
    _, result = pasted(path)
    roles = {"k": "Factor (categories)", "t": "Time", "wages": "Exposure", "loss": "Claim amount"}
    assert (result["columns"], result["claims"]) == (roles, None)


def test_a_fault_behind_the_guesses_is_told_with_the_questions(path):
    BOOK.assign(**{"owner's events": np.where(np.arange(N) == 5, np.nan, COUNTS)}).to_csv(path, index=False)
    with pytest.raises(AmbiguityError) as doubt:
        built(path)
    assert "is blank or not a number in 1 row" in doubt.value.obstacle


def test_an_unheaded_amount_is_no_reason_to_stop_and_the_note_on_it_works(path):
    pd.DataFrame({"exposure": 1.0, "claims": COUNTS, "x": cost_of(COUNTS)}).to_csv(path, index=False)
    assert any("(--amount x)" in note for note in built(path).summary.notes)
    assert built(path, amount="x").summary.schema.amounts == ["x"]
