"""Nothing that a user has is overwritten by something worse."""

import errno
import os
import shutil
import zipfile

import pytest
from helpers import ROOT, contents, ctcore

from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model
from ctcore.workspace.store import Workspace

WRITERS = [
    ["backup", "out.zip"],
    ["bundle", "motor: CT", "--out", "out.zip"],
    ["export", "motor: CT", "--out", "out.zip"],
    ["report", "motor: CT", "--out", "out.xlsx"],
    ["import", "../book.csv", "--excluded", "out.csv"],
    ["import", "../book.csv", "--save-mapping", "out.json"],
]


@pytest.fixture
def here(tmp_path, monkeypatch, book):
    book.head(300).drop(columns="end_date").to_csv(tmp_path / "book.csv", index=False)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_an_output_is_private_and_a_full_disk_leaves_the_earlier_one(workspace, here, command, monkeypatch):
    assert ctcore(*command, "--workspace", workspace.folder).exit_code == 0
    before, sync = contents(here), os.fsync
    assert os.name != "posix" or (here / command[-1]).stat().st_mode & 0o777 == 0o600

    def full(descriptor):
        if any(os.path.samestat(os.fstat(descriptor), path.stat()) for path in here.rglob("*")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", full)
    result = ctcore(*command, "--workspace", workspace.folder)
    assert result.exit_code == 2 and "disk is full" in result.output
    assert contents(here) == before and len(list(here.iterdir())) == 1


@pytest.mark.parametrize(
    "command",
    [
        ["review", "book.xlsx", "--out", "book.xlsx"],
        ["import", "p.csv", "--excluded", "../here/p.csv"],
        ["import", "p.csv", "--excluded", "link.csv"],
        ["import", "p.csv", "--claims-file", "c.csv", "--excluded", "c.csv"],
        ["import", "p.csv", "--mapping", "m.json", "--save-mapping", "m.json"],
    ],
    ids=" ".join,
)
def test_an_input_is_never_written_over(here, book, command):
    book.head(3).to_excel("book.xlsx", index=False)
    shutil.copy(ROOT / "data/synthetic_policies.csv", "p.csv")
    shutil.copy(ROOT / "data/synthetic_claims.csv", "c.csv")
    (here / "m.json").write_text("{}")
    (here / "link.csv").hardlink_to(here / "p.csv")
    before, result = contents(here), ctcore(*command)
    assert result.exit_code == 2 and "is an input" in result.output and contents(here) == before


@pytest.mark.parametrize("command", [["verify"], ["list"], ["monitor", "../book.csv"], *WRITERS[:4]], ids=" ".join)
def test_a_mistyped_workspace_is_not_created(here, command):
    result = ctcore(*command, "--workspace", "typo")
    assert result.exit_code == 2 and "no workspace" in result.output and not list(here.iterdir())


def test_a_good_backup_is_replaced_only_by_a_better_one(workspace, here):
    def back_up(folder):
        return ctcore("backup", "nightly.zip", "--workspace", folder).exit_code

    assert [back_up(workspace.folder), back_up(workspace.folder)] == [0, 0]
    good = contents(here)
    ctcore("import", "../book.csv", "--workspace", "../other")
    empty = Workspace(here.parent / "empty", Actor(name="Preparer"))
    damaged = Workspace(shutil.copytree(workspace.folder, here.parent / "damaged"), workspace.actor)
    damaged.path(damaged.records(Model)[0], "challengers").unlink()
    assert [back_up(folder) for folder in ("../other", empty.folder, damaged.folder)] == [2, 2, 2]
    for command in ("bundle", "export"):
        assert ctcore(command, "motor: CT", "--out", "nightly.zip", "--workspace", workspace.folder).exit_code == 2
    assert contents(here) == good
    assert ctcore("restore", "nightly.zip", "--workspace", "../restored").exit_code == 0


def test_a_backup_that_was_written_wrongly_is_not_kept(workspace, here, monkeypatch):
    monkeypatch.setattr(
        zipfile.ZipFile, "write", lambda self, path, name, *_: self.writestr(name, path.read_bytes()[1:])
    )
    assert ctcore("backup", "nightly.zip", "--workspace", workspace.folder).exit_code == 2
    assert not list(here.iterdir())
