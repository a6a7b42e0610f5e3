"""A whole quarter under a login, as three people in three browsers."""

import io
import os
import shutil

import pypdf
import pytest
from browsing import CHROMIUM, PATIENCE, dashboard, visitor
from helpers import ROOT
from logins import Logins, log_in
from playwright.sync_api import expect

from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

PREPARER, APPROVER, MEMBER = (f"{name}@example.test" for name in ("preparer", "approver", "member"))


@pytest.mark.browser
@pytest.mark.skipif(
    not (CHROMIUM and shutil.which("oidc-provider-mock")) and not os.environ.get("CI"),
    reason="needs Chromium and oidc-provider-mock",
)
def test_a_whole_quarter(tmp_path):
    logins = Logins(tmp_path)
    logins.set("roles", preparer=[PREPARER], approver=[APPROVER.capitalize()])

    def served():
        return dashboard(tmp_path / "workspace", "--login", logins.path, port=logins.port)

    with visitor() as preparer:
        approver, member = preparer.stranger(), preparer.stranger()
        with served() as address:
            preparer.open(f"{address}/portfolios")
            preparer.press("Log in")
            preparer.sees("provider is not answering")
            with logins.provider():
                log_in(preparer, PREPARER)
                train(preparer)
                explore(preparer)
                link = submit(preparer)
                challenge(member, link, logins)
                answer(preparer, link)
                approve(approver, link, logins)
            monitor(preparer)
            answer_the_breach_and_retire(approver)
            assert preparer.hosts == approver.hosts == member.hosts == {"127.0.0.1"}
            cookies = log_out(approver, link)
            for user in (preparer, member):
                user.page.goto("about:blank")
        with served():
            approver.page.context.add_cookies(cookies)
            approver.open(link)
            shut_out(approver, "Your login has ended")
            member.open(link)
            member.sees("Nothing is in force")
            logins.set("session", hours=1e-6)
            member.go("Home")
            shut_out(member, "Your login has ended")
    (review,) = reviews.every(Workspace(tmp_path / "workspace", Actor(name="Auditor")))
    assert [(s.signer, s.verified, s.outcome) for s in review.signatures] == [
        (APPROVER, True, "approved with conditions")
    ]
    assert review.retirement.author == APPROVER


def shut_out(user, why):
    user.sees(why)
    user.settle()
    assert "synthetic_policies" not in user.page.inner_text("body")


def train(user):
    user.upload(ROOT / "data/synthetic_policies.csv", ROOT / "data/synthetic_claims.csv")
    user.choose("Incumbent's predictions", "incumbent_rate")
    user.sees("9,000 of 9,004 rows")
    user.press("Import")
    user.sees("9,000 of 9,004 rows were used")
    assert user.download("Download the excluded rows").count(b"Orphan claim") == 2
    user.press("Review a model on it")
    user.choose("What to model", "Claim frequency")
    user.main.get_by_text("Settings and thresholds").click()
    user.type("Members", "2", "spinbutton")
    user.page.get_by_role("button", name="Train and review").click()
    user.sees("2 members.")
    user.page.reload()
    user.press("Open the review")
    user.sees("Overall A/E")


def explore(user):
    user.press("Against the GLM", "link")
    user.sees("Lorenz curves")
    user.go("Credibility")
    user.sees("P is the weight on the prior")
    user.go("Price a risk")
    user.sees("add up to the price")

    user.go("Drill-down")
    user.choose("Break down by", "region")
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
    user.sees(f"Pinned by {PREPARER}")
    user.main.get_by_text("The policies").click()
    assert b"Wales" not in user.download("Download them all")
    user.page.get_by_role("button", name="Where to look").click()
    weakest = user.page.get_by_test_id("stPopoverBody").get_by_role("button").first
    segment = weakest.inner_text().split(" and ")[0]
    weakest.click()
    user.sees(segment)


def submit(user):
    user.go("Sign-off")
    for label in ("Decision sought", "Purpose and use of the model"):
        user.type(f"{label} (needed)", f"Text for {label}")
    user.choose("Model owner", PREPARER)
    user.choose("Accountable senior manager", "Director")
    user.press("Submit for decision")
    user.sees("Submitted to any approver")
    assert not user.main.get_by_role("button", name="Sign", exact=True).count()
    return user.page.url


def challenge(user, link, logins):
    """Their tab is left open while their roles change."""
    user.open(link)
    shut_out(user, "Log in")
    log_in(user, MEMBER)
    shut_out(user, "has no role")
    logins.set("roles", viewer=[MEMBER])
    user.sees("3. The decision")
    assert not user.main.get_by_role("textbox").count()
    logins.set("roles", approver=[APPROVER, MEMBER])
    user.go("Sign-off")
    user.type("Challenge", "Is one year enough?")
    user.press("Record the challenge")


def answer(user, link):
    user.open(link)
    user.press("Answer", "tab")
    user.type("Answer", "It is all that there is")
    user.press("Record the answer")


def approve(user, link, logins):
    user.open(link)
    log_in(user, APPROVER)
    assert user.download("Read the draft paper").startswith(b"%PDF")
    logins.set("session", signing_minutes=1e-6)
    user.press("Condition", "tab")
    user.type("Condition", "Claims stay as expected")
    user.choose("Measure to retest", "A/E")
    user.type("At most (a ratio, such as 1.1)", "1.15", "spinbutton")
    log_in(user, APPROVER, "Log in again")
    logins.set("session", signing_minutes=15)
    user.main.get_by_text("Approved with conditions", exact=True).click()
    user.press("Sign")
    user.sees("The condition that you typed is not recorded")
    user.press("Condition", "tab")
    user.press("Record the condition")
    user.sees("A/E at most 1.15")
    user.press("Sign")
    user.sees("Confirmed by login")
    signed = user.download("Download the signed pack")
    documentation = user.download("Download the signed documentation")
    text = " ".join(" ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(signed)).pages).split())
    for words in (f"conditions by {APPROVER}", "London needs watching", "Is one year enough?", "at most 1.15"):
        assert words in text
    user.press("Documents", "tab")
    assert user.download("Download") == documentation


def monitor(user):
    user.go("Portfolios")
    user.upload(ROOT / "data/synthetic_policies_2025.csv", ROOT / "data/synthetic_claims_2025.csv")
    user.press("Import")
    user.sees("4,000 of 4,004 rows were used")
    user.press("Monitor synthetic_policies: CT on it")
    user.sees("In all 4 periods together")


def answer_the_breach_and_retire(user):
    user.go("Home")
    user.sees("Breached in 2025 Q3")
    user.go("Monitoring")
    boxes = user.main.get_by_role("textbox", name="What has been decided")
    for left in reversed(range(boxes.count())):
        boxes.first.fill("The model will be retired")
        user.press("Answer the breach")
        expect(boxes).to_have_count(left, timeout=PATIENCE)
    user.go("Sign-off")
    user.page.get_by_role("button", name="Retire the model").click()
    user.type("Why it is retired", "Claims have risen")
    user.press("Retire it")
    user.go("Home")
    user.sees("Claims have risen")
    assert "Breached" not in user.main.inner_text()
    user.go("Audit log")
    user.press("Verify")
    user.sees("Intact")


def log_out(user, link):
    """Returns the cookies of the login that it ended."""
    cookies, tab = user.page.context.cookies(), user.another()
    tab.open(link)
    user.page.get_by_role("button", name="Log out").click()
    shut_out(tab, "Your login has ended")
    tab.page.close()
    return cookies
