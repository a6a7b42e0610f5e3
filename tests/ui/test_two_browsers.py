"""Two people on each page that writes: nothing typed is lost, and nothing unseen is decided."""

import os
import subprocess
import sys

import httpx
import pytest
from browsing import CHROMIUM, dashboard, visitor
from helpers import approve, submit
from playwright.sync_api import expect

from ctcore.review import paper
from ctcore.workflows.governance import amending, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing
from ctcore.workspace import jobs, people, reviews
from ctcore.workspace.records import Report

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium"),
]


def arrive(user, address, name):
    user.open(address)
    user.choose("Your name", name)
    return user


def fill(user, label, text, role="textbox"):
    """In a form, so the server hears nothing yet."""
    user.page.get_by_role(role, name=label, exact=True).first.fill(text)


def holds(user, label, text, role="textbox"):
    expect(user.page.get_by_role(role, name=label, exact=True).first).to_have_value(text)


def refused(user, button, *words):
    user.press(button)
    for text in ("someone changed this first", *words):
        expect(user.page.get_by_role("dialog").last).to_contain_text(text)
    user.press("Look at the page")


def load(user, by, reason):
    fill(user, "To, inclusive", "24", "spinbutton")
    fill(user, "By", by, "spinbutton")
    fill(user, "Reason", reason)


def test_a_draft_of_rates_is_changed_only_as_it_was_seen(workspace, review):
    def reasons():
        return [change.reason for change in proposing.draft(workspace, review.id).changes]

    with dashboard(workspace.folder) as address, visitor() as first:
        factor = assessing.subjects(workspace, review)[1].training.factors.index("driver_age")
        page = f"{address}/rates?factor={factor:03}"
        second = arrive(first.stranger(), page, "Colleague")
        arrive(first, page, "Preparer")
        load(second, "0.9", "Growth")
        load(first, "1.1", "Young drivers")
        first.page.get_by_role("button", name="Apply", exact=True).dblclick()
        first.settle()
        assert reasons() == ["Young drivers"]
        refused(second, "Apply", "Preparer: Tried 1 rate change", "(Young drivers)", "Reason: Growth")
        assert reasons() == ["Young drivers"]
        holds(second, "By", "0.9", "spinbutton")
        second.press("Apply")
        assert reasons() == ["Young drivers", "Growth"]
        holds(second, "Reason", "")

        refused(first, "Start again", "(Growth)")
        load(second, "1.5", "Only a trial")
        second.press("Apply")
        fill(first, "Name of the proposal", "Spring")
        refused(first, "Make the proposal", "(Only a trial)")
        holds(first, "Name of the proposal", "Spring")
        assert not jobs.current(workspace) and len(reasons()) == 3

        for user, change in ((first, "3"), (second, "5")):
            user.press("Target and limits", "tab")
            fill(user, "Overall change (%)", change, "spinbutton")
            fill(user, "Reason", f"Up {change}")
        first.press("Apply")
        refused(second, "Apply", "(Up 3)", "Overall change (%): 5")
        second.press("Apply")
        assert proposing.draft(workspace, review.id).changes[-1].change == 0.05
        refused(first, "Undo", "(Up 5)")
        holds(first, "Overall change (%)", "5", "spinbutton")
        assert b"Change (%)" in first.download("Download every policy's current and proposed price (CSV)")


def test_a_paper_is_signed_only_as_it_was_seen(workspace, review):
    submit(workspace, review)
    with dashboard(workspace.folder) as address, visitor() as first:
        member = arrive(first.stranger(), f"{address}/sign_off", "Member")
        member.type("Challenge", "Why so few years?")
        arrive(first, f"{address}/sign_off", "Preparer").choose("Your name", "Someone New")
        first.main.get_by_text("Rejected", exact=True).click()
        fill(first, "Comment", "Too thin")
        first.press("Sign")
        first.sees("first declare that you did not prepare")
        first.main.get_by_text("I did not prepare this paper").click()

        writing.write(workspace, review.id, "limitations", "Fleets are left out", "", reopen=True)
        member.sees("Bring the page up to date")
        refused(first, "Sign", "Fleets are left out", "Comment: Too thin")
        assert not reviews.load(workspace, review.id).signatures
        submit(workspace, review)
        first.press("Documents", "tab")
        first.press("Paper and decision", "tab")
        holds(first, "Comment", "Too thin")
        first.main.get_by_text("I did not prepare this paper").click()
        first.press("Sign")
        first.sees("Signed in a browser that was also used as Preparer")
        assert first.download("Download the signed documentation").startswith(b"%PDF")

        refused(member, "Record the challenge", "Signed as rejected", "Challenge: Why so few years?")
        member.sees("Why so few years?")
    (signature,) = reviews.load(workspace, review.id).signatures
    assert signature.comment == "Too thin" and "I am not Preparer or The owner" in signature.declaration


def test_the_other_pages_that_write(workspace, approver, review, no_printing):
    with dashboard(workspace.folder) as address, visitor() as user:
        arrive(user, f"{address}/drill_down", "Preparer")
        user.type("Comment", "Watch this")
        user.page.get_by_role("button", name="Pin", exact=True).dblclick()
        user.settle()
        assert len(reviews.load(workspace, review.id).paper.of_kind(paper.Pin)) == 1
        assert "Not done" not in user.main.inner_text()

        user.open(f"{address}/performance?tab=drivers&factor=000")
        fill(user, "Why it is used", "Mine")
        factor = assessing.subjects(workspace, review)[1].training.factors[0]
        writing.add(approver, review.id, paper.RegisterEntry(factor=factor, rationale="Theirs", source="The quote"))
        refused(user, "Save to the factor register", "Approver: Added register", "Why it is used: Mine")
        holds(user, "Why it is used", "Mine")
        holds(user, "Where its data comes from", "The quote")

        user.go("Audit log and people", "People")
        fill(user, "Name", "Chair")
        people.enter(approver, "Secretary")
        refused(user, "Enter", "Secretary", "Name: Chair")
        user.press("Enter")
        assert "Chair" in people.register(workspace).names

        user.go("Models")
        model = assessing.subjects(workspace, review)[1]
        user.press("Rename or withdraw")
        expect(user.page.get_by_text(f"the model {model.name}")).to_be_visible()
        fill(user, "Reason", "A mistake")
        amending.rename(approver, model, "Keep this one", "It is for the committee")
        refused(user, "Withdraw", "Keep this one")
        assert reviews.every(workspace)

        user.go("Go live")
        writing.write(workspace, review.id, "limitations", "None", "")
        submit(workspace, review)
        approve(type(approver)(workspace.folder, approver.actor.model_copy(update={"name": "Chair"})), review)
        refused(user, "Export the tariff", "Signed as approved")
        assert not workspace.records(Report, model=model.id)


@pytest.mark.skipif(sys.platform != "linux" or os.getuid() != 0, reason="needs to act as another account")
@pytest.mark.parametrize(("options", "status"), [((), 403), (("--allow-account", "nobody"), 200)])
def test_another_account_is_kept_out_unless_it_is_let_in(tmp_path, options, status):
    with dashboard(tmp_path / "workspace", *options) as address:
        port = address.rpartition(":")[2]
        request = r"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n"
        ask = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request}' >&3; head -1 <&3"
        answer = subprocess.run(["bash", "-c", ask], user="nobody", cwd="/", capture_output=True, text=True, check=True)
        assert f" {status} " in answer.stdout
        assert httpx.get(address, trust_env=False).status_code == 200
