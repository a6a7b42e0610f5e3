import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import helpers
import pypdf
import pytest
from helpers import approve, submit

from ctcore import InputError
from ctcore.review import paper
from ctcore.review.thresholds import Thresholds
from ctcore.workflows import tasks
from ctcore.workflows.documents import editions, reports
from ctcore.workflows.governance import inventory, signing, writing
from ctcore.workflows.modelling import assessing
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Report
from ctcore.workspace.store import Workspace


def as_(workspace, name, *roles):
    return Workspace(workspace.folder, Actor(name=name, roles=roles) if roles else Actor(name=name))


def test_no_preparer_can_decide(workspace, review):
    writing.write(as_(workspace, "Co-author"), review.id, "limitations", "Some", "")
    submit(workspace, review)
    for name in ("Preparer", "  pre-PARER ", "co author"):
        with pytest.raises(InputError, match="cannot accept its red"):
            approve(as_(workspace, name), review)
        with pytest.raises(InputError, match="cannot decide it"):
            signing.decide(as_(workspace, name), review.id, "approved", reviews.load(workspace, review.id).pack_hash)
    assert reviews.load(workspace, review.id).status == "submitted"


def test_the_models_owner_cannot_decide(workspace, review):
    submit(workspace, review)
    with pytest.raises(InputError, match="owns this model"):
        approve(Workspace(workspace.folder, Actor(name="the Owner")), review, "rejected")


def test_a_decision_needs_a_submitted_paper_reasons_for_reds_and_the_pack_that_was_read(workspace, approver, review):
    def decide(outcome="approved", seen=None):
        helpers.decide(approver, review, outcome, seen)

    with pytest.raises(InputError, match="only a submitted"):
        decide()
    with pytest.raises(InputError, match="model owner"):
        signing.submit(workspace, review.id)
    submit(workspace, review)
    with pytest.raises(InputError, match="Control totals"):
        decide()
    seen = reviews.load(approver, review.id).pack_hash
    writing.add(workspace, review.id, paper.Challenge(text="Slipped in"))
    with pytest.raises(InputError, match="has changed"):
        decide("rejected", seen)
    with pytest.raises(InputError, match="No condition is recorded"):
        approve(approver, review, "approved with conditions")


def test_a_signature_binds_its_hashes_and_a_change_starts_a_new_version(workspace, approver, review, no_charts):
    submit(workspace, review)
    writing.add(approver, review.id, paper.Action(text="Recheck", owner="Owner", due=date(2120, 1, 1)))
    signed = approve(approver, review, next_review=date(2121, 1, 1))
    _, model, portfolio = assessing.subjects(workspace, signed)
    signature = signed.signatures[0]
    assert (signature.data_hash, signature.model_hash, signature.pack_hash) == (
        portfolio.id,
        model.id,
        signed.pack_hash,
    )
    pack = pypdf.PdfReader(io.BytesIO(workspace.document(workspace.records(Report)[0])))
    text = " ".join(page.extract_text() for page in pack.pages)
    assert "DRAFT" not in text and "Self-declared" in text and signed.pack_hash in text
    assert [row[1] for row in inventory.inventory(workspace, date(2122, 1, 1))[2].blocks[0].rows] == [
        "The next review",
        "Recheck",
    ]

    writing.complete(workspace, review.id, next(iter(signed.paper.of_kind(paper.Action))))
    assert reviews.load(workspace, review.id).status == "approved"
    writing.add(workspace, review.id, paper.Dissent(text="On reflection"), reopen=True)
    changed = reviews.load(workspace, review.id)
    assert (changed.version, changed.status) == (2, "draft") and changed.pack_hash != signed.pack_hash
    assert reviews.in_force(workspace)["motor"].approval.version == 1

    stricter = assessing.open_review(workspace, assessing.subjects(workspace, review)[0], Thresholds(control_red=0.5))
    assert "Control totals from red to amber" in str(
        editions.compose(workspace, reviews.load(workspace, stricter)).sections["decision"]
    )


def test_a_superseded_model_does_not_come_back_into_force(workspace, approver, review, no_printing):
    newer = reviews.load(
        workspace, assessing.open_review(workspace, assessing.subjects(workspace, review)[0], Thresholds())
    )
    for each in (review, newer):
        submit(workspace, each)
        approve(approver, each)
    assert reviews.in_force(workspace)["motor"].id == newer.id
    signing.retire(approver, newer.id, "On reflection")
    assert reviews.in_force(workspace) == {}


def test_changing_a_submitted_paper_takes_it_back_to_draft(workspace, review):
    submit(workspace, review)
    writing.write(workspace, review.id, "purpose", "Another purpose", "The purpose", reopen=True)
    assert reviews.load(workspace, review.id).status == "draft"


def test_two_people_editing_at_once_lose_nothing(workspace, review):
    def edit(name):
        writing.write(as_(workspace, name), review.id, "purpose", f"{name}'s words", "")
        writing.add(as_(workspace, name), review.id, paper.Challenge(text=name))

    with ThreadPoolExecutor() as threads:
        list(threads.map(edit, ["First", "Second"]))
    written = reviews.load(workspace, review.id).paper
    assert "First's words" in written.fields["purpose"] and "Second's words" in written.fields["purpose"]
    assert {item.text for item in written.items.values()} == {"First", "Second"}
    with pytest.raises(InputError, match="can withdraw"):
        writing.withdraw(workspace, review.id, next(iter(written.items)))


def test_roles_are_enforced_below_the_pages(workspace, review):
    submit(workspace, review)
    viewer, preparer, approver = (as_(workspace, f"A {role}", role) for role in ("viewer", "preparer", "approver"))
    head = workspace.head()
    for refused in (
        lambda: writing.add(viewer, review.id, paper.Challenge(text="x")),
        lambda: reports.generate(viewer, review, "pack", "html"),
        lambda: writing.write(approver, review.id, "purpose", "x", ""),
        lambda: tasks.start(approver, tasks.ReviewTask()),
        lambda: approve(preparer, review),
        lambda: Workspace(workspace.folder, Actor(name="Stranger", roles=())),
    ):
        with pytest.raises(InputError, match="role"):
            refused()
    assert workspace.head() == head
