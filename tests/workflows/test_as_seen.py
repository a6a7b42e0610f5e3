"""What people see and write is what is stored, signed and logged."""

import io
import socket
import sqlite3
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pypdf
import pytest
from helpers import approve, ctcore, decide, submit

from ctcore import outputs
from ctcore.errors import InputError
from ctcore.predictors.registry import as_applied
from ctcore.pricing import changes
from ctcore.recipes import Recipe
from ctcore.review import paper
from ctcore.review.documents import support
from ctcore.review.topics.groups import presenting as groups
from ctcore.review.topics.impact.judging import IMPACT
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.ui.access import accounts, login
from ctcore.workflows import failures, tasks
from ctcore.workflows.documents import bundles, reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import amending, signing, versions, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing, tariffs
from ctcore.workspace import jobs, people, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model, Report
from ctcore.workspace.store import Workspace

LOADING = changes.Multiply(factor="driver_age", high=24, multiplier=1.5, reason="A trial")


def as_(workspace, name, **more):
    return Workspace(workspace.folder, Actor(name=name, **more))


def text_of(pdf):
    return " ".join(" ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(pdf)).pages).split())


def test_a_change_that_lands_after_the_press_is_still_caught(workspace, review):
    seen = versions.Seen(workspace.opened_at, versions.draft_of(review.id))
    with seen.acting(workspace):
        proposing.add(workspace, review, [LOADING])
        writing.add(as_(workspace, "Member"), review.id, paper.Challenge(text="Nothing to do with the draft"))
        proposing.add(workspace, review, [LOADING])
        proposing.add(as_(workspace, "Colleague"), review, [LOADING.model_copy(update={"reason": "Theirs"})])
        with pytest.raises(versions.StaleError, match=r"Colleague: Tried 1 rate change.*\n.*Theirs"):
            proposing.start_from(workspace, review, ())
    assert len(proposing.draft(workspace, review.id).changes) == 3


def test_a_draft_is_worked_out_without_the_write_lock(workspace, review, monkeypatch):
    worked_out, calls = proposing.ProposedRates.of, []

    def meanwhile(book, tried):
        calls.append(tried)
        if len(calls) == 1:
            proposing.add(as_(workspace, "Colleague"), review, [LOADING])
        return worked_out(book, tried)

    monkeypatch.setattr(proposing.ProposedRates, "of", meanwhile)
    proposing.add(workspace, review, [LOADING])
    assert [change.author for change in proposing.draft(workspace, review.id).changes] == ["Colleague", "Preparer"]


def test_a_busy_workspace_is_not_called_damaged(workspace):
    with workspace.changing(), pytest.raises(sqlite3.OperationalError) as locked:
        sqlite3.connect(workspace.folder / "workspace.sqlite", timeout=0).execute("BEGIN IMMEDIATE")
    assert "busy" in failures.explain(locked.value) and "backup" not in failures.explain(locked.value)


def test_the_signed_paper_is_whole(workspace, approver, review, no_charts):
    sought = "Raise the base rate, for these reasons. " * 30 + "Do NOT apply to drivers under 21."
    writing.write(workspace, review.id, "decision_sought", sought, "")
    writing.write(workspace, review.id, "owner", "Head of \u202epricing", "")
    for field in ("purpose", "senior_manager"):
        writing.write(workspace, review.id, field, f"The {field} in words", "")
    signing.submit(workspace, review.id)
    writing.add(approver, review.id, paper.Condition(text="Only while this holds. " * 30 + "And never for fleets."))
    signed = approve(approver, review, "approved with conditions")
    pack = text_of(workspace.document(workspace.get(Report, signed.decision.report)))
    log_head = workspace.entries()[-5]["hash"]  # before the edition, two documents and the signature
    for words in ("Do NOT apply to drivers under 21.", "The purpose in words", "The senior_manager in words"):
        assert words in pack
    assert pack.count("And never for fleets.") == 2 and "Prepared by Preparer" in pack
    assert log_head in pack.replace(" ", "") and r"Head of \u202epricing" in pack and "\u202e" not in pack
    stored = as_(workspace, "Viewer", roles=("viewer",)).get(Report, signed.decision.documentation)
    assert reports.generate(workspace, signed, "documentation", "pdf") == stored
    assert "Model documentation" in text_of(workspace.document(stored))


def test_a_red_is_said_in_words(workspace, review):
    findings = Findings(workspace, review)
    (red,) = (verdict for verdict in findings.verdicts if verdict.id == "control_totals")
    assert red.finding in " ".join(support.sentences(findings.results, findings.verdicts))


def test_limits_cannot_hide_a_large_change(workspace, review):
    results = Findings(workspace, review).results
    row = {"policies": 1000, "current": 100, "proposed": 103, "new_business": 116.9, "capped": 650}
    row |= {"above_new_business": 0, "in_premium": 0, "is_premium": 0, "has_current": 1}
    calm = pd.DataFrame({"move": [0.1], "up": [0.0], "down": [0.0], "rebased": [0]})
    unread = dict.fromkeys(["proposal_changes", "proposal_groups", "rates"], pd.DataFrame())
    unread["proposal_accuracy"] = pd.DataFrame({"model": []})
    moves = replace(results.tables(ImpactTables), impact_shares=calm)
    tables = ProposalTables(**moves.to_stored(), **unread, proposal=pd.DataFrame([row]))
    lead = "New business prices change by +16.9%. Of renewals, limits hold 65.0% at the cap."
    assert proposal.headline(results, tables)[0].startswith(lead)
    verdict = IMPACT.verdict(results.with_tables(tables))
    assert verdict.status == "amber" and verdict.finding.startswith(lead)
    free = replace(tables, proposal=pd.DataFrame([row | {"capped": 0}]))
    assert IMPACT.verdict(results.with_tables(free)).status == "green"


def test_options_that_a_model_ignores_are_not_claimed():
    glm = Recipe(architecture="glm", members=7, smooth=["age"], fine_tune=True, seed=3)
    assert as_applied(glm) == Recipe(architecture="glm", seed=3)
    assert "members" not in tasks.ReviewTask(recipe=glm).settings
    assert as_applied(Recipe(members=7, interactions="none")).members is None
    assert as_applied(Recipe(members=7)).members == 7


def test_without_a_login_a_signer_declares_who_they_are_not(workspace, review, no_printing):
    submit(workspace, review)
    signer = as_(workspace, "Someone New", also_used=("preparer",))
    with pytest.raises(InputError, match="first declare"):
        signing.decide(signer, review.id, "rejected", reviews.load(workspace, review.id).pack_hash)
    decide(signer, review, "rejected")
    (signature,) = reviews.load(workspace, review.id).signatures
    assert "I am not Preparer or The owner" in signature.declaration
    assert "also used as Preparer" in signature.notes[0]


def test_a_paper_goes_only_to_someone_who_may_decide_it(workspace, review):
    people.enter(workspace, "Chair", "chair@example.com")
    people.enter(workspace, "Preparer", "preparer@example.com")
    for field in signing.NEEDED_TO_SUBMIT:
        writing.write(workspace, review.id, field, f"The {field}", "")
    with pytest.raises(InputError, match="no login with the role of approver"):
        signing.submit(workspace, review.id, "Chair", ["other@example.com"])
    with pytest.raises(InputError, match="Nobody could decide"):
        signing.submit(workspace, review.id, "", ["preparer@example.com"])
    signing.submit(workspace, review.id, "Chair", ["chair@example.com"])
    assert reviews.load(workspace, review.id).approver == "Chair"


def test_a_new_version_has_an_empty_minute_and_any_approver_can_lift_a_condition(
    workspace, approver, review, no_printing
):
    submit(workspace, review)
    action = paper.Action(text="Recheck", owner="Owner", due=date(2020, 1, 1))
    for item in (paper.Attendee(name="Chair"), paper.Dissent(text="No"), action, paper.Condition(text="Not fleets")):
        writing.add(approver, review.id, item)
    first = approve(approver, review, "approved with conditions")
    (key,) = first.paper.of_kind(paper.Condition)
    for who, reason, words in (("Preparer", "Mine", "prepared this"), ("Successor", " ", "Give a reason")):
        with pytest.raises(InputError, match=words):
            writing.lift(as_(workspace, who), review.id, key, reason, reopen=True)
    writing.lift(as_(workspace, "Successor"), review.id, key, "Fleets were sold", reopen=True)
    second = reviews.load(workspace, review.id)
    assert second.version == 2 and not second.paper.items and second.paper.lifted[key].reason == "Fleets were sold"
    assert second.at_version(1).paper == first.paper and second.earlier_actions == [action]
    signing.submit(workspace, review.id)
    assert signing.unaccepted_reds(workspace, reviews.load(workspace, review.id))
    assert approve(approver, review).approval.version == 2


def test_a_deferred_paper_comes_back_with_its_unanswered_challenges(workspace, approver, review, no_printing):
    submit(workspace, review)
    for item in (paper.Attendee(name="Chair"), paper.Challenge(text="Why so few years?")):
        writing.add(approver, review.id, item)
    decide(approver, review, "deferred")
    (key,) = reviews.load(workspace, review.id).paper.of_kind(paper.Challenge)
    writing.add(workspace, review.id, paper.Answer(challenge=key, text="There are no more"), reopen=True)
    assert [item.kind for item in reviews.load(workspace, review.id).paper.items.values()] == ["challenge", "answer"]


def test_a_gap_is_the_ratio_of_the_figures_beside_it(workspace, review):
    results = Findings(workspace, review).results
    (j,) = (j for j in results.layout.in_role("audit") if results.name(j) == "sex")
    table = groups.large_groups(results, j)
    np.testing.assert_allclose(table["gap"], table["ae"] / table["ae"].to_numpy()[::-1] - 1)
    assert f"{table['gap'].min():+.1%}" in groups.who_pays_more(results, j)


def stopped_proposal(workspace, review, name, monkeypatch):
    """Its job dies after it has stored its model."""
    task = tasks.ProposalTask(review=review.id, name=name, changes=(LOADING,))
    number = jobs.create(workspace, name, {"task": task.model_dump(mode="json"), "actor": workspace.actor.model_dump()})

    def killed(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(assessing, "assess", killed)
        patch.setattr(tasks.threading.Thread, "start", lambda _: None)
        tasks.work(workspace.folder, number)
    jobs.report(workspace, number, state="failed")
    return next(job for job in jobs.current(workspace) if job.id == number)


def test_a_killed_proposal_blocks_nothing_and_takes_only_its_own_model_with_it(
    workspace, review, tmp_path, monkeypatch
):
    job = stopped_proposal(workspace, review, "Spring", monkeypatch)
    stopped_proposal(workspace, review, "Autumn", monkeypatch)
    proposing.check(workspace, review, (LOADING,), "Spring")
    result = ctcore("export", "Spring", "--out", tmp_path / "t.zip", "--workspace", workspace.folder)
    assert result.exit_code and "never checked" in result.output
    tasks.dismiss(workspace, job)
    assert [model.name for model in workspace.records(Model) if model.parent] == ["Autumn"]

    number = jobs.create(workspace, "The demo", {"task": tasks.ReviewTask().model_dump(mode="json")})
    jobs.end(workspace, number, "cancelled")
    tasks.dismiss(workspace, next(job for job in jobs.current(workspace) if job.id == number))
    assert len(workspace.records(Model)) == 2 and len(amending.finished_models(workspace)) == 1


def test_a_failed_export_is_not_logged(workspace, review, tmp_path, monkeypatch, no_printing):
    def full(source, target):
        raise OSError(28, "No space left on device")

    model, head, out = assessing.subjects(workspace, review)[1], workspace.head(), tmp_path / "out"
    monkeypatch.setattr(outputs, "move", full)
    for export in (
        lambda: tariffs.export(workspace, model, out),
        lambda: bundles.export(workspace, review.id, out),
        lambda: reports.generate(workspace, review, "pack", "pdf", out=out),
    ):
        with pytest.raises(OSError, match="No space"):
            export()
    assert workspace.head() == head


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_owners_own_connection_is_known_and_one_that_does_not_exist_is_not(host):
    try:
        server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        pytest.skip("no such address here")
    with server, socket.create_connection(there := server.getsockname()[:2]) as client:
        here = client.getsockname()[:2]
        assert accounts.may_connect(here, there, ()) and not accounts.may_connect((host, 1), there, ())
        assert accounts._is_held_by({accounts.getpass.getuser()}, here, there)
        assert not accounts._is_held_by({"nobody"}, here, there)


def test_a_new_token_on_an_old_login_cannot_sign(tmp_path):
    settings = login.LoginSettings(auth={}, roles={"approver": ["a@example.com"]})
    claims = {"email": "a@example.com", "iat": 10_000}
    assert not login.actor_of(claims | {"auth_time": 5000}, settings, 10_010).recent
    assert not login.actor_of(claims, settings, 10_010).recent
    assert login.actor_of(claims | {"auth_time": 10_000}, settings, 10_010).recent
    auth = dict.fromkeys(["redirect_uri", "cookie_secret", "client_id", "client_secret"], "x")
    auth["server_metadata_url"] = "https://login.microsoftonline.com/tenant/v2.0"
    lines = ["[auth]", *(f'{name} = "{value}"' for name, value in auth.items()), "[roles]", 'viewer = ["a"]']
    (tmp_path / "login.toml").write_text("\n".join(lines))
    with pytest.raises(InputError, match="oid"):
        login.read_settings(tmp_path / "login.toml")
