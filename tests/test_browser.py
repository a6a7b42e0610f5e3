import io
import json
import os
import shutil
import sys

import httpx
import pypdf
import pytest
from browsing import CHROMIUM, dashboard, running, visitor
from helpers import ROOT, ctcore, free_port, submit
from hostile import HOSTILE, hostile_workspace

from ctcore.ui.navigation import PAGES
from ctcore.workspace import people, reviews

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
TITLES = [title for group in PAGES.values() for title in group.values()]


def test_a_whole_quarter(tmp_path):
    with dashboard(tmp_path / "workspace") as address, visitor() as user:
        user.open(f"{address}/portfolios")
        user.upload(ROOT / "data/synthetic_policies.csv", ROOT / "data/synthetic_claims.csv")
        user.choose("Incumbent's predictions", "incumbent_rate")
        user.sees("9,000 of 9,004 rows")
        user.press("Import")
        user.sees("9,000 of 9,004 rows were used")
        assert user.download("Download the excluded rows").count(b"Orphan claim") == 2
        user.press("Review a model on it")
        user.page.get_by_role("button", name="Train and review").click()
        user.sees("Cancel")
        user.page.reload()
        user.press("Open the review")
        user.sees("Overall A/E")
        user.press("Against the GLM", "link")
        user.sees("Lorenz curves")
        user.go("Credibility")
        user.sees("P is the weight on the prior")
        user.go("One policy")
        user.press("Explain the price")
        user.sees("add up to the price")

        user.go("Drill-down")
        user.click_on(user.page.locator(".barlayer .point").nth(2))
        user.sees("region: London")
        user.settle()
        user.choose("Crossed with", "use")
        user.click_on(user.page.locator(".scatterlayer .point").first)
        user.sees("use: Business")
        user.press("region: London")
        user.open(user.page.url)
        assert "use: Business" not in user.main.inner_text()
        user.type("Comment", "London needs watching")
        user.press("Pin")
        user.sees("Pinned by Preparer")
        user.main.get_by_text("The policies").click()
        assert b"Wales" not in user.download("Download them all")
        user.page.get_by_role("button", name="Where to look").click()
        weakest = user.page.get_by_test_id("stPopoverBody").get_by_role("button").first
        segment = weakest.inner_text().split(" and ")[0]
        weakest.click()
        user.sees(segment)

        user.go("Sign-off")
        for label in ("Decision sought", "Purpose and use of the model"):
            user.type(f"{label} (needed)", f"Text for {label}")
        user.choose("Model owner", "Owner")
        user.choose("Accountable senior manager", "Director")
        user.type("Challenge", "Is one year enough?")
        user.press("Record the challenge")
        user.open(user.page.url)
        user.press("Submit for decision")
        user.sees("It needs a second person")

        preparer, user = user, user.stranger()
        user.open(preparer.page.url)
        user.sees("give your name")
        user.choose("Your name", "Dr Preparer")
        user.press("I am Preparer")
        user.sees("It needs a second person")
        user.choose("Your name", "Approver")
        for each, words in ((user, "You are signing as Approver"), (preparer, "Preparer prepared this review")):
            each.open(each.page.url)
            each.sees(words)
        assert user.download("Read the draft pack").startswith(b"%PDF")
        user.press("Reason for a red", "tab")
        while user.page.get_by_role("button", name="Record the reason for a red").count():
            user.type("Reason for accepting it", "The sample is small")
            user.press("Record the reason for a red")
        user.press("Condition", "tab")
        user.type("Condition", "Not yet recorded")
        user.main.get_by_text("Approved", exact=True).click()
        user.press("Sign")
        user.sees("The condition that you typed is not recorded")
        user.type("Condition", "")
        user.press("Sign")
        signed = user.download("Download the signed pack")
        text = " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(signed)).pages)
        assert all(words in text for words in ("Approved by Approver", "London needs watching", "Is one year enough?"))
        user.go("Reports")
        assert user.download("Download") == signed

        user.go("Portfolios")
        user.upload(ROOT / "data/synthetic_policies_2025.csv", ROOT / "data/synthetic_claims_2025.csv")
        user.press("Import")
        user.sees("4,000 of 4,004 rows were used")
        user.press("Monitor synthetic_policies: CT on it")
        user.sees("From approval to 2025 Q4")
        user.go("Home")
        user.sees("approved by Approver")
        user.go("Audit log")
        user.press("Verify")
        user.sees("Intact")
        assert user.hosts == {"127.0.0.1"}


def test_a_doubtful_file_is_a_question_and_a_prediction_column_alone_gets_a_review(book, tmp_path):
    rows = book.head(2000)[["exposure", "claims", "sex", "incumbent_rate"]].assign(
        start=["03/04/2025", "05/06/2025"] * 1000
    )
    # Under this name it is first suggested as a factor.
    rows.rename(columns={"incumbent_rate": "our_rate"}).to_csv(tmp_path / "book.csv", index=False)
    with dashboard(tmp_path / "workspace") as address, visitor() as user:
        user.open(f"{address}/portfolios")
        user.upload(tmp_path / "book.csv")
        user.choose("Incumbent's predictions", "our_rate")
        user.choose("Time", "(none)")
        user.choose("Your answer", "The day")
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


def test_users_text_stays_text_on_every_page(tmp_path):
    workspace, _ = hostile_workspace(tmp_path)
    with dashboard(workspace.folder) as address, visitor() as user:
        user.open(address)
        user.choose("Your name", "Reader")
        seen = ""
        for title in TITLES:
            user.go(title)
            if title == "One policy":
                user.press("Explain the price")
            if title == "New risks":
                user.upload(tmp_path / "book.csv")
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


@pytest.mark.skipif(
    not shutil.which("oidc-provider-mock") and not os.environ.get("CI"), reason="needs oidc-provider-mock"
)
def test_login_and_roles_hold_on_a_deep_link_straight_after_a_restart(workspace, review, tmp_path):
    submit(workspace, review)
    people.enter(workspace, "The owner", "owner@example.test")
    people.enter(workspace, "Preparer", "preparer@example.test")
    port, provider_port = free_port(), free_port()
    auth = {
        "redirect_uri": f"http://127.0.0.1:{port}/oauth2callback",
        "cookie_secret": "a secret for this test alone, long enough",
        "client_id": "ctcore",
        "client_secret": "unused",
        "server_metadata_url": f"http://127.0.0.1:{provider_port}/.well-known/openid-configuration",
    }
    lines = ["[auth]", *(f"{key} = {json.dumps(value)}" for key, value in auth.items())]
    (tmp_path / "login.toml").write_text(
        "\n".join([*lines, "[roles]", 'viewer = ["viewer@example.test"]', 'approver = ["Approver@example.test"]'])
    )

    def log_in(user, email):
        user.page.get_by_role("button", name="Log in").click()
        user.page.locator("input[name=sub]").first.fill(email)
        user.page.get_by_role("button", name="Authorize").click()
        user.page.get_by_role("button", name="Log out").wait_for()
        user.settle()

    with running(["oidc-provider-mock", "--port", provider_port], provider_port):
        for email in ("stranger@example.test", "viewer@example.test", "approver@example.test"):
            with (
                dashboard(workspace.folder, "--login", tmp_path / "login.toml", port=port) as address,
                visitor() as user,
            ):
                # The mock's own page asks for a style sheet from elsewhere.
                user.page.context.route(lambda url: "//127.0.0.1" not in url, lambda route: route.abort())
                user.open(f"{address}/sign_off?review={review.id[:12]}")
                assert review.name not in user.page.inner_text("body")
                log_in(user, email)
                if email.startswith("stranger"):
                    user.sees("has no role")
                    assert review.name not in user.page.inner_text("body")
                    continue
                user.sees("3. The decision")
                if email.startswith("viewer"):
                    assert not user.main.get_by_role("textbox").count()
                    continue
                user.main.get_by_text("Deferred", exact=True).click()
                user.press("Sign")
                user.sees("Confirmed by login")
                tab = user.another()
                tab.open(user.page.url)
                user.page.get_by_role("button", name="Log out").click()
                tab.sees("Your login has ended")
                assert review.name not in tab.page.inner_text("body")
    assert [(s.signer, s.verified) for s in reviews.load(workspace, review.id).signatures] == [
        ("approver@example.test", True)
    ]
