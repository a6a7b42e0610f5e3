"""Who may decide, what a decision does, and what stays on the record."""

import io
from dataclasses import replace
from datetime import date

import pypdf
import pytest
from helpers import approve, decide, submit

from ctcore import InputError
from ctcore.render import documents, fonts
from ctcore.review import paper
from ctcore.review.documents import minute
from ctcore.review.documents.edition import Document
from ctcore.review.sections import Chart, Section, Series
from ctcore.ui.access import login
from ctcore.workflows.documents import editions
from ctcore.workflows.governance import inventory, signing, writing
from ctcore.workspace import logouts, people, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

PREPARER = "First Preparer"
pytestmark = pytest.mark.usefixtures("no_printing")


def as_(workspace, name, **more):
    return Workspace(workspace.folder, Actor(name=name, **more))


def reject(workspace, review, **options):
    decide(workspace, review, "rejected", **options)
    return reviews.load(workspace, review.id)


@pytest.mark.parametrize(
    "name",
    [
        "Preparer, First",
        "F. Preparer",
        "Dr First Preparer FIA",
        "First M. Préparer",
        "first.preparer@example.test",
        "fpreparer@example.test",
        "Frist Preparer",
    ],
)
def test_one_persons_names_resemble_each_other(name):
    assert people.resembles(name, PREPARER) and people.resembles(PREPARER, name)
    assert not people.resembles(name, "Second Approver")


def test_a_lookalike_decides_only_once_recorded_as_someone_else(workspace, review):
    submit(as_(workspace, "Model Builder"), review)
    with pytest.raises(InputError, match="may be Model Builder"):
        reject(as_(workspace, "Builder, Model"), review)
    with pytest.raises(InputError, match="resembles Model Builder"):
        people.enter(workspace, "M. Builder")
    people.enter(workspace, "Nickname", same_as="Model Builder")
    with pytest.raises(InputError, match="prepared this review"):
        reject(as_(workspace, "Nickname"), review)
    people.enter(workspace, "M. Builder", is_other=True)
    (signature,) = reject(as_(workspace, "M. Builder"), review).signatures
    assert signature.notes == ["Recorded as a different person from Model Builder"]


def test_under_a_login_the_owner_is_known_by_theirs_and_signing_needs_a_recent_one(workspace, review):
    submit(workspace, review)
    owner, other = (as_(workspace, f"{login}@example.test", verified=True) for login in ("u1", "chair"))
    with pytest.raises(InputError, match="has no login"):
        reject(owner, review)
    people.enter(workspace, "The owner", "U1@example.test")
    with pytest.raises(InputError, match="is the login of The owner"):
        people.enter(workspace, "Preparer", "u1@example.test")
    with pytest.raises(InputError, match="Preparer owns or prepared"):
        reject(other, review)
    people.enter(workspace, "Preparer", "mistyped@example.test")
    with pytest.raises(InputError, match="may be Preparer"):
        reject(as_(workspace, "preparer@example.test", verified=True), review)
    with pytest.raises(InputError, match="owns this model"):
        reject(owner, review)
    with pytest.raises(InputError, match="recent login"):
        reject(as_(workspace, other.actor.name, verified=True, recent=False), review)
    assert reject(other, review).status == "rejected"


def test_a_mistaken_tie_is_undone_and_the_signature_discloses_it(workspace, review):
    submit(workspace, review)
    people.enter(workspace, "The owner", "u1@example.test")
    people.enter(workspace, "Preparer", "builder@example.test")
    people.enter(workspace, "Preparer", "chair@example.test")
    chair = as_(workspace, "chair@example.test", verified=True)
    with pytest.raises(InputError, match="prepared this review"):
        reject(chair, review)
    for alias, reason, fault in (("chair@example.test", " ", "reason"), ("Preparer", "Wrong", "not tied")):
        with pytest.raises(InputError, match=fault):
            people.untie(workspace, alias, reason)
    people.untie(workspace, "chair@example.test", "Picked the wrong line")
    people.enter(chair, chair.actor.name, chair.actor.name)
    assert people.register(workspace).find("Preparer").logins == ["builder@example.test"]
    (note,) = reject(chair, review).signatures[0].notes
    assert "the same person as Preparer" in note


def test_a_login_expires_goes_by_the_chosen_claim_and_follows_the_file(tmp_path):
    def actor(seconds, roles='approver = ["ID-1"]', **claims):
        auth = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
        lines = ["[auth]", *(f'{name} = "x"' for name in auth), "[session]", 'claim = "oid"', "[roles]", roles]
        (tmp_path / "login.toml").write_text("\n".join(lines))
        return login.actor_of(
            {"iat": 1e9, "auth_time": 1e9} | claims, login.read_settings(tmp_path / "login.toml"), 1e9 + seconds
        )

    assert actor(60, oid="id-1") == Actor(name="id-1", roles=("approver",), verified=True)
    assert not actor(16 * 60, oid="id-1").recent
    assert actor(9 * 3600, oid="id-1") is None
    assert actor(60, email="id-1").roles == actor(60, "approver = []", oid="id-1").roles == ()
    login.workspace_folder().mkdir()
    logouts.record(login.workspace_folder(), "id-1", 1e9 + 10)
    assert [bool(actor(60, oid="id-1", iat=1e9 + later)) for later in (0, 10, 11)] == [False, False, True]
    with pytest.raises(InputError, match="lists of logins"):
        actor(60, 'chair = ["id-1"]')


def test_anyone_but_the_named_approver_says_why(workspace, approver, review):
    submit(workspace, review, "Chair")
    with pytest.raises(InputError, match="submitted to Chair"):
        reject(approver, review)
    assert reject(approver, review, why_me="On leave").signatures[0].notes == ["Decided in place of Chair: On leave"]


def test_an_empty_change_does_nothing_and_a_real_one_reopens_only_knowingly(workspace, approver, review):
    submit(workspace, review)
    head = workspace.head()
    writing.add(approver, review.id, paper.RegisterEntry(factor="region"))
    with pytest.raises(InputError, match="back to draft"):
        writing.add(approver, review.id, paper.RegisterEntry(factor="region", rationale="Theft"))
    assert workspace.head() == head
    pin = paper.Pin(view=paper.View(), comment="Look")
    writing.add(approver, review.id, pin)
    approve(approver, review)
    with pytest.raises(InputError, match="starts version 2"):
        writing.add(approver, review.id, pin)
    assert reviews.load(workspace, review.id).status == "approved"


def test_a_rejected_change_leaves_the_model_in_force_until_it_is_retired(workspace, approver, review):
    submit(workspace, review)
    with pytest.raises(InputError, match="after today"):
        approve(approver, review, next_review=date.today())
    approve(approver, review, "deferred")
    signing.submit(workspace, review.id)
    approve(approver, review)
    writing.add(approver, review.id, paper.Dissent(text="On reflection"), reopen=True)
    signing.submit(workspace, review.id)
    assert [s.version for s in reject(approver, review).signatures] == [1, 2, 3]
    assert reviews.in_force(workspace)["motor"].approval.version == 2
    with pytest.raises(InputError, match="cannot retire it"):
        signing.retire(workspace, review.id, "Mine")
    signing.retire(approver, review.id, "The book was sold")
    assert reviews.in_force(workspace) == {}
    assert "The book was sold" in inventory.inventory(workspace, date.today())[0].blocks[0].rows[0][2]


def test_a_withdrawn_challenge_and_its_answer_stay_in_the_minute(workspace, approver, review):
    writing.add(approver, review.id, paper.Challenge(text="Too thin?"))
    writing.add(workspace, review.id, paper.Answer(challenge="1", text="No"))
    writing.withdraw(approver, review.id, "1")
    rows = minute.challenges(reviews.load(workspace, review.id).paper).blocks[0].rows
    assert rows == [["Withdrawn: Too thin? (Approver)", "No (Preparer)"]]
    assert "Too thin?" in workspace.entries()[-1]["action"]


def test_page_one_lists_what_was_not_written(workspace, review):
    submit(workspace, review)
    first_page = editions.compose(workspace, reviews.load(workspace, review.id)).sections["decision"]
    assert "monitoring plan; the rationale or source of" in str(first_page)


@pytest.mark.parametrize(
    ("measure", "low", "high"),
    [("ae", 1.2, 0.8), ("ae", None, 130), ("gini", -0.1, None), ("unseen", None, 2), ("stability", None, -1)],
)
def test_an_impossible_bound_is_refused(measure, low, high):
    assert paper.Condition(text="x", measure=measure, at_least=low, at_most=high).fault()


def test_bounds_carry_their_units():
    unseen = paper.Condition(text="x", measure="unseen", at_most=0.02)
    assert (unseen.fault(), unseen.test) == (None, "Share unseen at most 2%")
    assert paper.Condition(text="x", measure="stability", at_most=0.005).test == "Stability index at most 0.005"
    for stored in (unseen, unseen.model_copy(update={"at_most": 2})):
        assert stored.is_met_by(0.019) and not stored.is_met_by(0.029)


def test_a_signed_document_never_has_a_missing_glyph(monkeypatch):
    name = "审批人"
    chart = Chart("Chart", [name], "", "", "2", [Series("Actual", "actual", "bar", [1.0])])
    section = Section("Signed by", [name, chart])
    document = Document("Pack", "", "", False, "2025-01-01T00:00:00+00:00", [section], [])
    if not fonts.fonts_for(name).missing:
        page = pypdf.PdfReader(io.BytesIO(documents.render(document, "pdf"))).pages[0]
        assert name in page.extract_text()
        assert any("DejaVu" not in font["/BaseFont"] for font in page["/Resources"]["/Font"].values())
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.raises(InputError, match="empty boxes"):
        documents.render(document, "pdf")
    cheerful = documents.render(replace(document, front=[Section("Comment", ["Agreed \U0001f44d"])]), "pdf")
    assert "Agreed [U+1F44D]" in pypdf.PdfReader(io.BytesIO(cheerful)).pages[0].extract_text()
