"""What format 1 stored must open, whole, for good. See fixtures/README.md."""

import io
import json
import os
import re
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import pypdf
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from helpers import ROOT, approve, contents, ctcore

from ctcore import InputError
from ctcore.legacy import verdicts as format_1
from ctcore.review import paper, registry
from ctcore.review.sections import STATUS_WORDS, Table
from ctcore.workflows import tasks
from ctcore.workflows.documents import reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring, signing, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.opening import open_workspace
from ctcore.workspace import database, jobs, reviews, schema
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Report, SignedEdition
from ctcore.workspace.store import Workspace
from ctcore.workspace.verifying import verify

FIXTURES = ROOT / "tests/fixtures"
THEN = json.loads((FIXTURES / "format-1/reviews.json").read_text(encoding="utf-8"))
AUDITOR, SIGNED = Actor(name="Auditor"), "synthetic: CT"


@pytest.fixture
def old(tmp_path):
    """The folder as format 1 left it."""
    with zipfile.ZipFile(FIXTURES / "format-1/backup.zip") as archive:
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def migrated(old):
    return open_workspace(old, AUDITOR)


def said(verdicts):
    return [[verdict.title, verdict.status, verdict.finding] for verdict in verdicts]


def test_reading_commands_leave_an_auditors_copy_as_it_was(old, tmp_path):
    before, workspace = contents(old), Workspace(old, AUDITOR, "read")
    (tmp_path / "pack.pdf").write_bytes(workspace.document(workspace.records(Report)[0]))
    assert ctcore("verify", tmp_path / "pack.pdf", "--head", THEN["head"], "--workspace", old).exit_code == 0
    assert "draft, version 2" in ctcore("list", "--workspace", old).output
    assert contents(old) == before
    assert ctcore("backup", tmp_path / "first.zip", "--workspace", old).exit_code == 0
    assert not list(old.glob("before-format-*"))


def test_a_read_only_copy_says_why_it_cannot_report(old, tmp_path, monkeypatch):
    before = contents(old)
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # an administrator can write anywhere
    result = ctcore("report", SIGNED, "--out", tmp_path / "pack.pdf", "--workspace", old)
    assert result.exit_code == 2 and "read-only" in result.output and contents(old) == before


def test_no_edition_is_stored_for_a_review_that_has_lost_an_event(old):
    with closing(sqlite3.connect(old / "workspace.sqlite")) as connection:
        connection.executescript(
            "DROP TRIGGER audit_log_no_delete; DELETE FROM audit_log WHERE action LIKE 'Added cond%'"
        )
    assert open_workspace(old, AUDITOR).records(SignedEdition) == []


def test_the_migration_keeps_every_hash_and_gives_each_signed_version_its_verdicts(migrated):
    assert verify(migrated, THEN["head"]) == []
    for review in reviews.every(migrated):
        then = THEN["reviews"][review.name]
        assert (review.pack_hash, review.status) == (then["pack_hash"], then["status"])
        assert said(format_1.verdicts(assessing.results_of(migrated, review))) == then["verdicts"][str(review.version)]
        for decision in review.decisions:
            signed = review.at_version(decision.signature.version)
            assert signed.pack_hash == decision.signature.pack_hash
            assert said(Findings(migrated, signed).verdicts) == then["verdicts"][str(signed.version)]
    assert len(migrated.records(SignedEdition)) == 2
    assert open_workspace(migrated.folder, AUDITOR).head() == migrated.head()
    with closing(sqlite3.connect(migrated.folder / "before-format-3.sqlite")) as copy:
        assert copy.execute("SELECT version_num FROM alembic_version").fetchall() == [("1",)]


def test_a_migrated_edition_says_what_its_signed_pdf_says(migrated, no_charts):
    signed = reviews.load(migrated, SIGNED).at_version(1)
    pdf = migrated.document(reports.generate(migrated, signed, "pack", "pdf"))
    assert pdf == migrated.document(migrated.records(Report)[0])
    printed = re.sub(r"\s", "", "".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(pdf)).pages))
    edition = Findings(migrated, signed).edition()
    for verdict in edition.verdicts:
        assert re.sub(r"\s", "", STATUS_WORDS[verdict.status] + verdict.title + verdict.finding) in printed
    for topic in ("data", "challengers", "impact", "decision"):
        table = next(block for block in edition.sections[topic].blocks if isinstance(block, Table))
        assert all(re.sub(r"\s", "", "".join(row)) in printed for row in table.cells())
    for kind, form in (("pack", "html"), ("documentation", "html")):
        text = migrated.document(reports.generate(migrated, signed, kind, form))
        assert all(words in text for words in (b"Approved with conditions", b"Watch the City", b"Understood"))


def test_conditions_monitoring_jobs_and_the_later_draft_carry_on(migrated, no_printing):
    review = reviews.in_force(migrated)["synthetic"]
    found = monitoring.finding(migrated, review)
    assert {"advice": found.advice, "breached": found.breached} == THEN["monitoring"]
    assert [c.measure for c in review.paper.of_kind(paper.Condition).values()] == ["ae", "unseen"]
    assert "control_totals" not in signing.unaccepted_reds(migrated, review)
    assert tasks.task_of(jobs.current(migrated)[0]).checked_title(migrated) == SIGNED
    monitoring.monitor(migrated, review, monitoring.later_portfolios(migrated, review)[0])
    again = monitoring.finding(migrated, review).section.verdicts
    before = found.section.verdicts
    # The advice can now name the segments, and stability is from the whole reviewed book and not from its holdout.
    assert [(v.title, v.status) for v in again[:2]] == [(v.title, v.status) for v in before[:2]]
    assert "is 1.133, for region" in before[1].finding and "is 1.123, for region" in again[1].finding
    assert again[2:] == before[2:]

    preparer = Workspace(migrated.folder, Actor(name="Preparer"))
    writing.write(preparer, review.id, "decision_sought", "To go on", review.paper.fields.get("decision_sought", ""))
    signing.submit(preparer, review.id)
    assert approve(migrated, review, "approved with conditions").approval.version == 2
    assert (
        ctcore("bundle", SIGNED, "--out", migrated.folder.parent / "b.zip", "--workspace", migrated.folder).exit_code
        == 0
    )
    result = ctcore("recompute", migrated.folder.parent / "b.zip", "--workspace", migrated.folder.parent / "empty")
    assert result.exit_code == 0 and "2 signatures" in result.output


def test_a_lost_file_stops_only_the_review_that_needs_it(old):
    workspace = Workspace(old, AUDITOR, "read")
    workspace.path(assessing.subjects(workspace, reviews.load(workspace, SIGNED))[0], "evidence").unlink()
    assert len(open_workspace(old, AUDITOR).records(SignedEdition)) == 1


@pytest.mark.parametrize("name", ["backup-1.zip", "format-1/backup.zip"])
def test_a_backup_restores(name, tmp_path):
    assert ctcore("restore", FIXTURES / name, "--workspace", tmp_path / "w").exit_code == 0
    workspace = Workspace(tmp_path / "w", AUDITOR)
    (review,) = reviews.in_force(workspace).values()
    assert verify(workspace) == [] and review.at_version(1).pack_hash == review.approval.pack_hash
    assert monitoring.finding(workspace, review).breached and workspace.records(SignedEdition, review=review.id)


@pytest.mark.parametrize("name", ["bundle-1.zip", "format-1/bundle.zip", "format-1/bundle-in-context.zip"])
def test_a_bundle_still_recomputes(name, tmp_path):
    result = ctcore("recompute", FIXTURES / name, "--workspace", tmp_path / "empty")
    assert result.exit_code == 0 and "12 verdicts" in result.output, result.output


def test_a_new_table_or_check_is_no_alteration_and_a_retired_one_is_named(tmp_path, monkeypatch):
    worked_out = registry.measure_scores

    def later(scored):
        tables = worked_out(scored)
        tables["new"] = tables.pop("lorenz")
        return tables | {"overall": tables["overall"].drop(columns="gini").assign(more=1)}

    monkeypatch.setattr(registry, "measure_scores", later)
    lenient = replace(registry.checks()[0], judge=lambda _: ("green", ""))
    monkeypatch.setattr(registry, "checks", lambda: [lenient])
    result = ctcore("recompute", FIXTURES / "format-1/bundle.zip", "--workspace", tmp_path / "empty")
    assert result.exit_code == 0 and "table lorenz" in result.output and "gini of table overall" in result.output


def test_an_old_bundles_changed_price_or_verdict_is_a_difference(tmp_path, monkeypatch):
    with zipfile.ZipFile(FIXTURES / "format-1/bundle.zip") as real, zipfile.ZipFile(tmp_path / "b.zip", "w") as forged:
        for name in real.namelist():
            forged.writestr(name, real.read(name).replace(b'"Impact": "amber"', b'"Impact": "green"'))
    monkeypatch.setattr("ctcore.legacy.gated_network.GAIN", 4.1)
    result = ctcore("recompute", tmp_path / "b.zip", "--workspace", tmp_path / "empty")
    assert result.exit_code == 1 and "Impact: green became amber" in result.output
    assert "scores: price differs" in result.output


def test_the_migrations_build_the_schema_and_a_newer_format_is_refused(migrated):
    with migrated.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{database.SCHEMA + 1}'")
    for access in ("read", "write"):
        with pytest.raises(InputError, match="Upgrade ctcore"):
            Workspace(migrated.folder, AUDITOR, access)
