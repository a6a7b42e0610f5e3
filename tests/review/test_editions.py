"""What was signed is shown as it was stored, whatever the code has become."""

import json
from dataclasses import replace

import pytest
from helpers import ROOT, approve, ctcore, submit

from ctcore.render import pictures
from ctcore.review import paper, registry
from ctcore.review.sections import Section
from ctcore.review.topics.accuracy.topic import ACCURACY
from ctcore.workflows.documents import editions, reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import writing
from ctcore.workspace import reviews


@pytest.mark.slow
def test_a_signed_version_ignores_later_code_and_a_draft_follows_it(
    workspace, approver, review, tmp_path, monkeypatch, no_charts
):
    submit(workspace, review)
    signed = approve(approver, review)
    verdicts = Findings(workspace, signed).verdicts
    assert verdicts == registry.verdicts(Findings(workspace, signed).results)
    printed = workspace.document(reports.generate(workspace, signed, "documentation", "html"))
    writing.add(workspace, review.id, paper.Challenge(text="Afterwards"), reopen=True)

    stricter = [replace(check, judge=lambda _: ("red", "Changed"), revision=99) for check in registry.checks()[:2]]
    checks = stricter + registry.checks()[2:]
    monkeypatch.setattr(registry, "checks", lambda: checks)
    monkeypatch.setitem(ACCURACY.sections, "accuracy", lambda _: Section("Rewritten", ["Rewritten"]))
    draft = reviews.load(workspace, review.id)
    first, second = Findings(workspace, draft.at_version(1)), Findings(workspace, draft)
    assert first.verdicts == verdicts and second.verdicts[1].status == "red"
    assert first.section("accuracy").title != second.section("accuracy").title == "Rewritten"
    options = ["--kind", "documentation", "--version", 1, "--workspace", workspace.folder]
    assert ctcore("report", review.id, "--out", tmp_path / "again.html", *options).exit_code == 0
    assert (tmp_path / "again.html").read_bytes() == printed

    ctcore("bundle", review.id, "--out", tmp_path / "bundle.zip", "--workspace", workspace.folder)
    result = ctcore("recompute", tmp_path / "bundle.zip", "--workspace", tmp_path / "empty")
    assert result.exit_code == 0 and "the verdict on Overall A/E" in result.output


@pytest.mark.slow
def test_an_edition_renders_the_same_before_and_after_it_is_stored(workspace, review):
    writing.add(workspace, review.id, paper.Pin(view=paper.View(by=1, across=2), comment="A heat map"))
    review = reviews.load(workspace, review.id)
    edition = editions.compose(workspace, review)
    stored = type(edition).from_bytes(edition.to_bytes())
    assert stored.document("pack").contents is False
    printed = reports.produce(review, edition, "documentation", "html")
    pictures.picture.cache_clear()
    assert reports.produce(review, stored, "documentation", "html") == printed


def test_a_new_field_in_the_paper_leaves_pack_hashes_alone(workspace, review):
    writing.add(workspace, review.id, paper.Challenge(text="Why?"))
    before = reviews.load(workspace, review.id)
    widened = replace(
        before,
        paper=before.paper.model_copy(
            update={"items": {"1": paper.Action(text="Why?", owner="New", due="2030-01-01")}}
        ),
    )
    assert widened.pack_hash == before.pack_hash != review.pack_hash


def test_review_prints_json_and_nothing_else(tmp_path):
    files = ROOT / "data/synthetic_policies_2025.csv", "--claims-file", ROOT / "data/synthetic_claims_2025.csv"
    options = ["--factors", "region,use", "--members", 1, "--json", "--workspace", tmp_path / "w"]
    found = json.loads(ctcore("review", *files, "--out", tmp_path / "pack.xlsx", *options).stdout)
    listing = ctcore("list", "--workspace", tmp_path / "w").output
    assert found["review"][:12] in listing and found["model"][:12] in listing and found["factors"] == ["region", "use"]
    colours = {verdict["id"]: verdict["colour"] for verdict in found["verdicts"]}
    assert list(colours) == [check.id for check in registry.checks() if check.id in colours] and len(colours) == 15
    assert (colours["control_totals"], colours["overall_ae"]) == ("amber", "grey")
