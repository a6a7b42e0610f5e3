"""A whole workspace as one zip file, and back."""

import re
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from ctcore.errors import InputError
from ctcore.workspace.database import copy_database
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import DATABASE, FILES, Workspace
from ctcore.workspace.verifying import verify


def back_up(workspace: Workspace, target: Path) -> None:
    """Safe while the app runs: the database is copied first, and files are only ever added."""
    with workspace.changing() as change:
        change.log("Backed up the workspace")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        copy_database(workspace.folder / DATABASE, Path(folder, DATABASE))
        with zipfile.ZipFile(Path(folder, "backup"), "w") as archive:
            archive.write(Path(folder, DATABASE), DATABASE, zipfile.ZIP_DEFLATED)
            for path in (workspace.folder / FILES).iterdir():
                archive.write(path, f"{FILES}/{path.name}")
        Path(folder, "backup").replace(target)


def restore(source: Path, folder: Path, actor: Actor) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Restore into a new folder, so that nothing is overwritten.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unpacked = Path(scratch, "workspace")
        unpacked.mkdir(mode=0o700)
        unpack(source, unpacked, DATABASE)
        workspace = Workspace(unpacked, actor)
        if faults := verify(workspace):
            raise InputError(f"{source.name} does not verify, so it was not restored. {faults[0]}")
        with workspace.changing() as change:
            change.log("Restored the workspace from a backup")
        if folder.exists():
            folder.rmdir()
        unpacked.replace(folder)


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
    except (zipfile.BadZipFile, KeyError, zlib.error) as error:
        raise InputError(f"{source.name} is damaged, or is not the kind of file that this command reads.") from error
