import errno
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from helpers import ROOT, approve, blank_picture, ctcore, submit
from sqlalchemy import event

from ctcore.portfolio.mapping import Mapping
from ctcore.review.paper import Pin, View
from ctcore.wording import moment
from ctcore.workflows import failures
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import reports
from ctcore.workflows.governance import monitoring, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.opening import open_workspace
from ctcore.workflows.pricing import policies
from ctcore.workspace import database, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.log import as_row, entry_hash
from ctcore.workspace.records import Assessment, Done, Model, Portfolio, Report, SignedEdition
from ctcore.workspace.store import AlteredError, Workspace
from ctcore.workspace.verifying import verify


@pytest.fixture(scope="module")
def signed_folder(reviewed_folder, tmp_path_factory):
    folder = shutil.copytree(reviewed_folder, tmp_path_factory.mktemp("signed") / "workspace")
    workspace = Workspace(folder, Actor(name="Preparer"))
    review = reviews.every(workspace)[0]
    writing.add(workspace, review.id, Pin(view=View(filters=[(0, [1, 2])], by=1, across=2), comment="Look"))
    submit(workspace, review)
    with patch("ctcore.render.documents.picture", blank_picture):
        approve(Workspace(folder, Actor(name="Approver")), review)
    return folder


@pytest.fixture
def signed(signed_folder, tmp_path):
    return Workspace(shutil.copytree(signed_folder, tmp_path / "signed"), Actor(name="Auditor"))


def tamper(workspace, script):
    """As someone with the file in their hands could."""
    with closing(sqlite3.connect(workspace.folder / "workspace.sqlite")) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.executescript(script)


def exit_code(workspace, *options):
    return ctcore("verify", "--workspace", workspace.folder, *options).exit_code


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE audit_log SET actor = 'Someone else' WHERE number = 2",
        "DELETE FROM audit_log WHERE number = 3",
        "DELETE FROM audit_log WHERE number = 1",
        "DELETE FROM audit_log WHERE number = (SELECT max(number) FROM audit_log)",
        "UPDATE audit_log SET number = number - 100 WHERE number IN (2, 3); UPDATE audit_log SET number = -95 - "
        "number WHERE number < 0",
        "UPDATE records SET body = replace(body, 'approved', 'rejected')",
        "UPDATE records SET kind = 'hidden' WHERE kind = 'event'",
        "DELETE FROM records WHERE kind = 'model'",
        "UPDATE documents SET content = CAST(content || x'00' AS BLOB)",
        "UPDATE documents SET content = 'text'",
        "DROP TABLE audit_log",
        "UPDATE audit_log SET at = 'last week', actor = x'00' WHERE number = 2",
    ],
)
def test_tampering_with_the_database_is_detected(signed, script):
    assert exit_code(signed) == 0
    tamper(signed, script)
    assert exit_code(signed) == 1


@pytest.mark.parametrize(
    ("kind", "role"),
    [
        (Portfolio, "data"),
        (Model, "model"),
        (Assessment, "scores"),
        (Assessment, "evidence"),
        (SignedEdition, "edition"),
    ],
)
def test_an_altered_file_is_not_used_and_its_entry_is_named(signed, kind, role):
    record = signed.records(kind)[0]
    with signed.path(record, role).open("r+b") as file:
        file.write(b"?")
    (fault,) = verify(signed)
    entry = record.entry
    assert all(
        part in fault for part in (f"{role} file", f"entry {entry['number']} ", entry["actor"], moment(entry["at"]))
    )
    with pytest.raises(AlteredError):
        signed.path(record, role)


def test_nothing_is_worked_out_from_altered_scores_or_data(workspace, review, book, tmp_path):
    book.head(500).assign(policy_id=range(500)).to_parquet(tmp_path / "later.parquet")
    later = portfolios.import_files(workspace, tmp_path / "later.parquet", None, Mapping())
    assessment, _, portfolio = assessing.subjects(workspace, review)
    for record, role, column, uses in (
        (
            portfolio,
            "data",
            "_claims",
            [lambda: policies.find(workspace, review, 1), lambda: monitoring.monitor(workspace, review, later)],
        ),
        (assessment, "scores", "claims", [lambda: assessing.scored_of(workspace, review)]),
    ):
        path = workspace.path(record, role)
        pd.read_parquet(path).assign(**{column: 0.0}).to_parquet(path)
        for use in uses:
            with pytest.raises(AlteredError, match=f"{role} file"):
                use()


def test_the_signed_pdf_shows_a_log_cut_before_its_signature(signed, tmp_path):
    report = signed.records(Report)[0]
    (pack := tmp_path / "pack.pdf").write_bytes(signed.document(report))
    (changed := tmp_path / "changed.pdf").write_bytes(pack.read_bytes() + b" ")
    found = ctcore("verify", pack, "--workspace", signed.folder)
    assert found.exit_code == 0 and "approved by Approver" in found.output
    assert exit_code(signed, changed) == 1
    for entry in signed.entries()[:-4:-1]:  # the signature, then its PDF, then its edition
        tamper(
            signed,
            f"DELETE FROM records WHERE id = '{entry['record']}'; DELETE FROM audit_log WHERE hash = '{entry['hash']}'",
        )
        assert (exit_code(signed), exit_code(signed, pack)) == (0, 1)


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM records WHERE body LIKE '%accepted red%'",
        "DELETE FROM audit_log WHERE action LIKE 'Signed%'",
        "DELETE FROM records WHERE body LIKE '%\"pin\"%'; DELETE FROM audit_log WHERE action LIKE 'Added pin%'",
        "UPDATE records SET body = '{' WHERE body LIKE '%\"pin\"%'",
    ],
)
def test_a_review_is_not_replayed_from_what_is_left(signed, script):
    tamper(signed, script)
    with pytest.raises(AlteredError):
        reviews.load(open_workspace(signed.folder, signed.actor), "motor: CT")


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_database_is_not_started_afresh(signed, lose):
    lose(signed.folder / "workspace.sqlite")
    assert ctcore("import", ROOT / "README.md", "--workspace", signed.folder).exit_code == 2
    assert exit_code(signed) == 1


def test_a_draft_is_not_confirmed_as_signed(workspace, review, tmp_path):
    ctcore("report", review.id, "--out", tmp_path / "draft.xlsx", "--workspace", workspace.folder)
    assert exit_code(workspace, tmp_path / "draft.xlsx") == 2


def test_an_edited_date_is_named_and_the_log_can_still_be_listed(signed):
    tamper(signed, "UPDATE audit_log SET at = 'last week' WHERE number = 1")
    assert all(part in verify(signed)[0] for part in ("entry 1 ", "Preparer", "last week"))
    rows = [as_row(entry) for entry in open_workspace(signed.folder, signed.actor).entries()]
    assert [row["Entry"] for row in rows if row["What"].startswith("EDITED")] == [1]
    with pytest.raises(AlteredError, match="entry 1 "):
        signed.records(Portfolio)


def test_the_printed_head_shows_a_log_cut_short_or_rewritten(signed):
    head, entries = signed.head(), signed.entries()
    assert exit_code(signed, "--head", head) == 0
    previous, script = entries[0]["previous"], ""
    for entry in entries:
        hashed = entry_hash(entry | {"actor": "Forger", "previous": previous})
        script += (
            f"UPDATE audit_log SET actor = 'Forger', previous = '{previous}', hash = '{hashed}' WHERE number = "
            f"{entry['number']};"
        )
        previous = hashed
    tamper(signed, script)
    assert (exit_code(signed), exit_code(signed, "--head", head)) == (0, 1)
    tamper(
        signed,
        f"DELETE FROM records WHERE id = '{entries[-1]['record']}'; DELETE FROM audit_log WHERE hash = '{previous}'",
    )
    assert (exit_code(signed), exit_code(signed, "--head", previous)) == (0, 1)


@pytest.mark.parametrize(
    "statement",
    ["DELETE FROM audit_log", "UPDATE records SET body = ''", "REPLACE INTO audit_log SELECT * FROM audit_log"],
)
def test_the_tables_are_append_only(signed, statement):
    with pytest.raises(Exception, match="append-only"), database.writing(signed.engine) as connection:
        connection.exec_driver_sql(statement)


def test_a_bundle_recomputes_in_an_empty_workspace(signed, tmp_path):
    assert ctcore("bundle", "motor: CT", "--out", tmp_path / "bundle.zip", "--workspace", signed.folder).exit_code == 0
    result = ctcore("recompute", tmp_path / "bundle.zip", "--workspace", tmp_path / "empty")
    assert result.exit_code == 0, result.output
    assert "14 verdicts and 1 signature" in result.output and reviews.every(signed)[0].pack_hash in result.output
    assert ctcore("verify", "--workspace", tmp_path / "empty").exit_code == 0
    with zipfile.ZipFile(tmp_path / "bundle.zip") as original, zipfile.ZipFile(tmp_path / "forged.zip", "w") as forged:
        for name in original.namelist():
            forged.writestr(name, original.read(name).replace(b"Understood", b"Overlooked"))
    assert ctcore("recompute", tmp_path / "forged.zip", "--workspace", tmp_path / "other").exit_code == 1


@pytest.mark.slow
def test_recomputing_finds_figures_that_were_wrong_when_stored(workspace, review, tmp_path, monkeypatch):
    _, model, portfolio = assessing.subjects(workspace, review)
    with monkeypatch.context() as patched:
        patched.setattr("ctcore.families.Family.dispersion", lambda *_: 3.0)
        wrong = assessing.open_review(
            workspace, assessing.assess(workspace, model, portfolio, lambda _: None), review.opening.thresholds
        )
    ctcore("bundle", wrong, "--out", tmp_path / "bundle.zip", "--workspace", workspace.folder)
    result = ctcore("recompute", tmp_path / "bundle.zip", "--workspace", tmp_path / "empty")
    assert result.exit_code == 1 and "overall: ae_low differs" in result.output


def test_backup_and_restore(signed, tmp_path):
    assert ctcore("backup", tmp_path / "backup.zip", "--workspace", signed.folder).exit_code == 0
    assert ctcore("restore", tmp_path / "backup.zip", "--workspace", signed.folder).exit_code == 2
    assert ctcore("restore", tmp_path / "backup.zip", "--workspace", tmp_path / "restored").exit_code == 0
    restored = Workspace(tmp_path / "restored", signed.actor)
    assert verify(restored, signed.head()) == []
    assert reviews.every(restored) == reviews.every(signed)


def write_twenty(folder, name):
    workspace = Workspace(folder, Actor(name=name))
    for number in range(20):
        with workspace.changing() as change:
            change.add(Done(author=name, key=str(number)), "Wrote")


@pytest.mark.slow
def test_eight_writers_keep_one_chain(tmp_path, processes):
    writers = [processes.Process(target=write_twenty, args=(tmp_path / "w", str(n))) for n in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 8
    workspace = Workspace(tmp_path / "w", Actor(name="Auditor"))
    assert (len(workspace.entries()), verify(workspace)) == (160, [])


def test_a_full_disk_is_a_clear_error_and_loses_nothing(workspace, review):
    head = workspace.head()
    event.listen(workspace.engine, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(Exception, match="full") as raised:
        reports.generate(workspace, review, "pack", "xlsx")
    assert failures.explain(raised.value) == failures.explain(OSError(errno.ENOSPC, "")) == failures.DISK_FULL
    assert (workspace.head(), verify(workspace)) == (head, [])
