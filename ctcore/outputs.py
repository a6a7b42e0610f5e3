"""The one way in which a file is written for a user."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a path to write.

    It takes the place of `target` only once it is whole and on the disk, and only its owner may read it.
    """
    target = target.resolve()
    with tempfile.TemporaryDirectory(prefix=".ctcore-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        move(draft, target)


def write(target: Path, content: bytes) -> None:
    with replacing(target) as draft:
        draft.write_bytes(content)


def move(source: Path, target: Path) -> None:
    """Move a file durably. Within one disk. A rename outlasts a power cut only once its folder is synced too."""
    secure(source)
    source.replace(target)
    sync_folder(target.parent)


def secure(path: Path) -> None:
    """Make a file private, and see that it is on the disk."""
    path.chmod(0o600)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    if os.name != "posix":  # Windows cannot open a folder
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
