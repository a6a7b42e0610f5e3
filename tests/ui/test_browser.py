import os
import sqlite3
import sys
from contextlib import closing

import httpx
import numpy as np
import pandas as pd
import pytest
from browsing import CHROMIUM, dashboard, running, visitor
from helpers import ROOT, ctcore, free_port, submit
from hostile import HOSTILE

from ctcore.ui.navigation import PAGES
from ctcore.workflows.governance import signing
from ctcore.workspace import people, reviews

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium"),
]
TITLES = [title for group in PAGES.values() for title in group.values()]
TABS_WITH_USERS_TEXT = {
    "Performance": ["Drivers"],
    "Price a risk": ["A file of quotes"],
    "Audit log and people": ["People"],
}


def test_without_a_login_each_browser_has_its_own_name(workspace, review):
    submit(workspace, review)
    with dashboard(workspace.folder) as address, visitor() as preparer:
        user = preparer.stranger()
        preparer.open(f"{address}/sign_off")
        preparer.choose("Your name", "Preparer")
        user.open(preparer.page.url)
        user.sees("give your name")
        user.choose("Your name", "Dr Preparer")
        user.press("I am Preparer")
        user.sees("It needs a second person")
        user.choose("Your name", "Approver")
        for each, words in ((user, "You are signing as Approver"), (preparer, "Preparer prepared this review")):
            each.open(each.page.url)
            each.sees(words)
        user.press("Reason for a red", "tab")
        user.type("Reason for accepting it", "The sample is small")
        user.press("Record the reason for a red")
        preparer.go("Audit log and people", "People")
        preparer.choose("Name or login to untie", "Dr Preparer")
        preparer.type("Reason", "They are two people")
        preparer.press("Untie")
        preparer.page.set_viewport_size({"width": 390, "height": 800})
        preparer.page.get_by_test_id("stExpandSidebarButton").click()
        preparer.go("Home")
        preparer.sees("is waiting for any approver")
    assert "control_totals" not in signing.unaccepted_reds(workspace, reviews.load(workspace, review.id))
    assert not people.register(workspace).same("Dr Preparer", "Preparer")


def test_a_doubtful_file_is_a_question_and_a_prediction_column_alone_gets_a_review(book, tmp_path):
    rows = book.head(2000)[["exposure", "claims", "sex", "incumbent_rate"]].assign(
        start=["03/04/2025", "05/06/2025"] * 1000
    )
    # Under this name it is first suggested as a factor.
    rows.rename(columns={"incumbent_rate": "our_rate"}).to_csv(tmp_path / "book.csv", index=False)
    with dashboard(tmp_path / "workspace") as address, visitor() as user:
        user.open(f"{address}/portfolios")
        user.upload(tmp_path / "book.csv")
        user.choose("Your answer", "The day")
        user.choose("Incumbent's predictions", "our_rate")
        user.choose("Time", "(none)")
        user.press("Import")
        user.sees("3 Apr 2025 to 5 Jun 2025")
        user.press("Review a model on it")
        user.page.get_by_role("button", name="Score and review").click()
        user.press("Open the review")
        user.sees("no column to form segments from")
        for title in TITLES:
            user.go(title)
            assert "Not done" not in user.main.inner_text(), title


def test_a_mistake_is_put_right_on_the_page(book, tmp_path):
    for name in ("first", "second"):
        book.head(900 + len(name))[["exposure", "claims", "region", "use"]].to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    with dashboard(tmp_path / "workspace") as address, visitor() as user:
        user.open(f"{address}/portfolios")
        for name in ("first", "second"):
            user.upload(tmp_path / f"{name}.csv")
            user.press("Import")
        user.press("Edit the mapping")
        user.choose("Policy number", "use")
        user.choose("Policy number", "(none)")
        user.press("Import")
        user.sees("Factors: region and use")
        user.choose("Portfolio", "first")
        for act, shown in (("Rename", "Renamed"), ("Withdraw", "second")):
            user.page.get_by_role("button", name="Rename or withdraw").click()
            user.type("New name", "Renamed")
            user.type("Reason", "A mistake")
            user.press(act)
            assert user.page.get_by_role("combobox", name="Portfolio").input_value().startswith(shown)
    assert ctcore("list", "--workspace", tmp_path / "workspace").output.split()[2:] == ["second"]


def test_users_text_stays_text_on_every_page(hostile):
    workspace, _ = hostile
    with dashboard(workspace.folder) as address, visitor() as user:
        user.open(address)
        user.choose("Your name", "Reader")
        seen = ""
        for title in TITLES:
            user.go(title)
            for tab in (None, *TABS_WITH_USERS_TEXT.get(title, [])):
                if tab:
                    user.press(tab, "tab")
                if tab == "A file of quotes":
                    user.upload(workspace.folder.parent / "book.csv")
                    user.sees("Comparable risks")
                seen += user.main.inner_text()
                assert not user.main.locator("img, a[href*=leak], .katex").count(), title
        assert all(text in seen for text in HOSTILE) and "Not done" not in seen
        assert not [url for url in user.requests if "leak" in url]
        user.open(f"{address}/drill_down?in=99:1")
        user.sees("does not describe a view")


@pytest.mark.parametrize("from_checkout", [False, True])
def test_it_answers_only_to_its_own_name_and_pages(tmp_path, from_checkout):
    port = free_port()
    checkout = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.headless", "true", "--server.port", port]
    with (
        running(checkout, port, cwd=ROOT) if from_checkout else dashboard(tmp_path) as address,
        httpx.Client(trust_env=False, timeout=120) as client,
    ):
        foreign = [{}, {"Host": "elsewhere.test"}, {"Origin": "http://elsewhere.test"}]
        assert [client.get(address, headers=headers).status_code for headers in foreign] == [200, 403, 403]
    refused = ctcore("app", "--host", "0.0.0.0")
    assert refused.exit_code == 2 and "--login" in refused.output


def test_choices_outlast_a_new_join_column_and_a_confirmation_does_not_outlast_its_mapping(tmp_path):
    rows = pd.DataFrame({"policy_id": [f"P{n}" for n in range(600)], "exposure": 1.0, "area": ["a", "b", "c"] * 200})
    rows.assign(branch=["x", "y"] * 300).to_csv(tmp_path / "policies.csv", index=False)
    claims = pd.DataFrame({"policy_id": rows["policy_id"].repeat(4), "office": np.repeat(["x", "y"] * 300, 4)})
    claims.assign(claim_id=range(len(claims))).to_csv(tmp_path / "claims.csv", index=False)
    with dashboard(tmp_path / "workspace") as address, visitor() as user:
        user.open(f"{address}/portfolios")
        user.upload(tmp_path / "policies.csv", tmp_path / "claims.csv")
        user.type("Share held out", "0.4", "spinbutton")
        user.choose("Join claims to policies on", "branch")
        user.page.keyboard.press("Escape")
        user.choose("In the claims file, branch is", "office")
        assert float(user.page.get_by_role("spinbutton", name="Share held out").input_value()) == 0.4
        user.choose("Your answer", "It is really so")
        user.page.get_by_role("button", name="Import", exact=True).wait_for()
        user.choose("Exposure is in", "Months")
        user.sees("Or is it really so?")
        assert not user.page.get_by_role("button", name="Import", exact=True).count()


def test_every_question_is_answered_with_one_press_and_only_safe_guesses_are_filled_in(tmp_path):
    random = np.random.default_rng(0)
    months = np.where(random.random(2000) < 0.5, random.integers(1, 12, 2000), 12)
    rows = {"area": random.choice(["N", "S"], 2000), "run": months, "num_events": random.poisson(0.03 * months)}
    earlier = {name: random.binomial(1, 0.2, 2000) for name in ("claims_lag2", "claims_lag1")}
    pd.DataFrame(rows | earlier).assign(cost=rows["num_events"] * 750).to_csv(tmp_path / "book.csv", index=False)
    with dashboard(tmp_path / "workspace") as address, visitor() as user:
        user.open(f"{address}/portfolios")
        user.page.get_by_role("region", name="Policies").wait_for()
        user.upload(tmp_path / "book.csv")
        user.sees("There are 4 questions")
        assert user.page.get_by_role("button", name="Use these answers").is_disabled()
        user.choose("Your answer to question 3", "Months")
        user.choose("Your answer to question 4", "claims_lag1")
        user.page.keyboard.press("Escape")
        user.press("Use these answers")
        user.sees("claims_lag2 is not a factor")
        user.press("Import")
        user.sees("Factors: area and claims_lag1.")


def test_an_altered_person_leaves_the_log_and_its_check_in_reach(workspace):
    people.enter(workspace, "Somebody", is_other=True)
    with closing(sqlite3.connect(workspace.folder / "workspace.sqlite")) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.executescript("UPDATE records SET body = replace(body, 'Somebody', 'Nobody') WHERE kind = 'person'")
    with dashboard(workspace.folder) as address, visitor() as user:
        user.open(f"{address}/audit_log")
        user.sees("has been altered")
        user.press("Verify")
        user.sees("Altered")
