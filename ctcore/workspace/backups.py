"""A whole workspace as one zip file, and back."""

import hashlib
import lzma
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from ctcore import outputs
from ctcore.errors import InputError
from ctcore.workspace import database, schema
from ctcore.workspace.identity import Actor
from ctcore.workspace.log import file_digest
from ctcore.workspace.store import DATABASE, FILES, Workspace
from ctcore.workspace.verifying import faults_in, verify

_DAMAGED = (zipfile.BadZipFile, KeyError, zlib.error, lzma.LZMAError)

BUNDLE_INDEX = "bundle.json"  # marks a zip as a bundle, as the database marks one as a backup


def back_up(workspace: Workspace, target: Path) -> None:
    """Copy a workspace into a zip.

    That is safe while the app runs: the database is copied first, and files are only ever added.

    An earlier backup is replaced only by one that verifies, and that holds all that it held.
    """
    if not workspace.entries():
        raise InputError(f"The workspace in {workspace.folder} is empty, so there is nothing to back up.")
    with outputs.replacing(target) as draft:
        snapshot = draft.with_name("snapshot.sqlite")
        if (head := _head_of(target, draft.parent)) and head not in {entry["hash"] for entry in workspace.entries()}:
            raise InputError(
                f"{target.name} holds log entries that this workspace lacks, so it was not replaced. Check the "
                "workspace's folder, or give the backup another name."
            )
        if os.access(workspace.folder, os.W_OK) and os.access(workspace.folder / DATABASE, os.W_OK):
            with workspace.changing() as change:
                change.log("Started a backup of the workspace")
        database.copy_database(workspace.folder / DATABASE, snapshot)
        with zipfile.ZipFile(draft, "w") as archive:
            archive.write(snapshot, DATABASE, zipfile.ZIP_DEFLATED)
            for path in (workspace.folder / FILES).glob("*"):
                archive.write(path, f"{FILES}/{path.name}")
        if faults := _faults_of(draft, snapshot):
            raise InputError(f"The workspace does not verify, so {target.name} was not written. {faults[0]}")


def _faults_of(backup: Path, snapshot: Path) -> list[str]:
    """Verify a backup, by reading it back from the zip itself."""
    digests = {}
    with zipfile.ZipFile(backup) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                digests[name] = hashlib.file_digest(member, "sha256").hexdigest()  # type: ignore[call-overload]
    if digests[DATABASE] != file_digest(snapshot):
        return ["The database was not copied faithfully."]
    return faults_in(database.connect(snapshot, migrate=False), lambda name: digests.get(f"{FILES}/{name}") == name)


def _head_of(backup: Path, scratch: Path) -> str | None:
    """Return the last log hash in a backup, or None if the file is no backup that can be read."""
    try:
        with zipfile.ZipFile(backup) as archive:
            path = Path(archive.extract(DATABASE, scratch))
        with database.connect(path, migrate=False).connect() as connection:
            log = schema.audit_log
            head: str | None = connection.scalar(select(log.c.hash).order_by(log.c.number.desc()))
    except (FileNotFoundError, DBAPIError, *_DAMAGED):
        return None
    return head


def restore(source: Path, folder: Path, actor: Actor) -> None:
    """Verify a backup, and put it in an empty folder whole or not at all."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Restore into a new folder, so that nothing is overwritten.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unpacked = Path(scratch, "workspace")
        unpacked.mkdir(mode=0o700)
        unpack(source, unpacked, DATABASE)
        workspace = Workspace(unpacked, actor, "write")
        if faults := verify(workspace):
            raise InputError(f"{source.name} does not verify, so it was not restored. {faults[0]}")
        with workspace.changing() as change:
            change.log("Restored the workspace from a backup")
        for path in [unpacked / DATABASE, *(unpacked / FILES).iterdir()]:
            outputs.secure(path)
        outputs.sync_folder(unpacked / FILES)
        if folder.exists():
            folder.rmdir()
        unpacked.replace(folder)
        outputs.sync_folder(folder.parent)


def unpack(source: Path, folder: Path, index: str) -> None:
    """Take `index` and the content-named files out of a zip, and nothing else."""
    try:
        with zipfile.ZipFile(source) as archive:
            members = [
                archive.getinfo(index),
                *(m for m in archive.infolist() if re.fullmatch(f"{FILES}/[0-9a-f]{{64}}", m.filename)),
            ]
            if sum(member.file_size for member in members) > shutil.disk_usage(folder).free:
                raise InputError(f"There is not room on the disk to unpack {source.name}.")
            archive.extractall(folder, members)
    except _DAMAGED as error:
        raise InputError(f"{source.name} is damaged, or is not the kind of file that this command reads.") from error
