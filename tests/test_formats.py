"""What format 1 stored must open, whole, for good. The fixtures are synthetic, and are never remade."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from helpers import ROOT, ctcore

from ctcore import InputError
from ctcore.workflows import monitoring, reports
from ctcore.workspace import database, reviews, schema
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace
from ctcore.workspace.verifying import verify

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def stored(tmp_path):
    assert ctcore("restore", FIXTURES / "backup-1.zip", "--workspace", tmp_path / "old").exit_code == 0
    return Workspace(tmp_path / "old", Actor(name="Auditor"))


def test_a_workspace_opens_with_its_signature_documents_and_monitoring(stored):
    (review,) = reviews.in_force(stored).values()
    assert verify(stored) == [] and review.approval.pack_hash == review.pack_hash
    assert len({item.kind for item in review.paper.items.values()}) == 9
    assert stored.document(stored.records("report")[0]["document"]).startswith(b"%PDF")
    assert monitoring.finding(stored, review).breached
    assert b"Approved with conditions" in stored.document(
        reports.generate(stored, review.id, "pack", "html")["document"]
    )


def test_a_bundle_still_recomputes(tmp_path):
    result = ctcore("recompute", FIXTURES / "bundle-1.zip", "--workspace", tmp_path / "empty")
    assert result.exit_code == 0, result.output


def test_the_migrations_build_the_schema(stored):
    with stored.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_migration_backs_up_first_and_a_newer_format_is_refused(stored, tmp_path, monkeypatch):
    migrations, following = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations"), database.SCHEMA + 1
    (migrations / "versions/next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '{following}', '{database.SCHEMA}'\n"
        "def upgrade():\n    op.execute('CREATE TABLE added (x)')\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", migrations)
        patch.setattr(database, "SCHEMA", following)
        assert verify(Workspace(stored.folder, stored.actor)) == []
    with closing(sqlite3.connect(stored.folder / f"before-format-{following}.sqlite")) as copy:
        assert copy.execute("SELECT version_num FROM alembic_version").fetchall() == [(str(database.SCHEMA),)]
    with pytest.raises(InputError, match="Upgrade ctcore"):
        Workspace(stored.folder, stored.actor)
