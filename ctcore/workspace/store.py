"""A workspace: immutable records and files named by content hash, and a hash-chained log of who added each."""

import hashlib
import json
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import platformdirs
from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.sqlite import insert

from ctcore.errors import InputError
from ctcore.workspace import database, schema
from ctcore.workspace.identity import Actor

Kind = Literal["portfolio", "model", "assessment", "review", "event", "report", "monitoring"]
DATABASE, FILES = "workspace.sqlite", "files"
NO_ENTRY = "0" * 64


@dataclass(frozen=True)
class Record:
    id: str
    body: dict[str, Any]
    at: str  # when it was first logged, and by whom
    author: str

    @property
    def name(self) -> str:
        return str(self.body["name"])

    def __getitem__(self, key: str) -> Any:
        return self.body[key]


def default_folder() -> Path:
    return platformdirs.user_data_path("ctcore", appauthor=False)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry_hash(entry: Any) -> str:
    return digest(canonical([entry[name] for name in ("number", "at", "actor", "action", "record", "previous")]))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Workspace:
    """A workspace as one person sees it."""

    def __init__(self, folder: Path, actor: Actor) -> None:
        self.folder, self.actor = folder.absolute(), actor
        if not actor.roles:
            raise InputError(f"{actor.name} has no role in this workspace. Ask its administrator for one.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / FILES).mkdir(mode=0o700, exist_ok=True)
        self.engine = database.connect(self.folder / DATABASE)

    def records(self, kind: Kind, **matching: str) -> list[Record]:
        """Oldest first."""
        return self._select(
            schema.records.c.kind == kind,
            *(func.json_extract(schema.records.c.body, f"$.{k}") == v for k, v in matching.items()),
        )

    def get(self, kind: Kind, reference: str) -> Record:
        """By id, the start of an id, or else the latest of that name."""
        by_id = self._select(schema.records.c.kind == kind, schema.records.c.id.startswith(reference, autoescape=True))
        found = by_id if len(by_id) == 1 and len(reference) >= 6 else self.records(kind, name=reference)
        if not found:
            raise InputError(f"This workspace has no {kind} {reference!r}.")
        return found[-1]

    def path(self, record: Record, role: str) -> Path:
        return self.folder / FILES / str(record["files"][role])

    def checked_path(self, record: Record, role: str) -> Path:
        path = self.path(record, role)
        if not path.is_file() or file_digest(path) != path.name:
            raise InputError(
                f"The stored {role} file of {record.name!r} has been altered or lost. Run ctcore verify, and restore "
                "a backup."
            )
        return path

    def document(self, name: str) -> bytes:
        with self.engine.connect() as connection:
            content: bytes | None = connection.scalar(
                select(schema.documents.c.content).where(schema.documents.c.id == name)
            )
        if content is None or digest(content) != name:
            raise InputError("This report has been altered or lost. Run ctcore verify, and restore a backup.")
        return content

    def entries(self) -> list[dict[str, Any]]:
        with self.engine.connect() as connection:
            return [dict(row) for row in connection.execute(select(schema.audit_log).order_by("number")).mappings()]

    def head(self) -> str:
        with self.engine.connect() as connection:
            return _last_entry(connection)[1]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the workspace's own disk, so that finished files are moved in whole or not at all."""
        with tempfile.TemporaryDirectory(
            prefix=f"scratch-{socket.gethostname()}@{os.getpid()}@", dir=self.folder
        ) as folder:
            yield Path(folder)

    @contextmanager
    def changing(self) -> Iterator["Change"]:
        """Nobody else writes until the block ends, and all of it is stored or none. Read before you add."""
        self.actor.require("preparer", "approver")
        with database.writing(self.engine) as connection:
            yield Change(self, connection)

    def _select(self, *conditions: Any) -> list[Record]:
        log, records = schema.audit_log, schema.records
        # SQLite takes the other columns from the row that holds the minimum.
        query = select(records.c.id, records.c.body, log.c.at, log.c.actor, func.min(log.c.number).label("first"))
        query = (
            query.join(log, log.c.record == records.c.id).where(*conditions).group_by(records.c.id).order_by("first")
        )
        with self.engine.connect() as connection:
            rows = connection.execute(query).all()
        if altered := [row.id for row in rows if digest(row.body) != row.id]:
            raise InputError(f"Record {altered[0][:12]} has been altered. Run ctcore verify, and restore a backup.")
        return [Record(row.id, json.loads(row.body), row.at, row.actor) for row in rows]


@dataclass(frozen=True)
class Change:
    workspace: Workspace
    connection: Connection

    def add(
        self,
        kind: Kind,
        body: dict[str, Any],
        action: str,
        files: dict[str, Path] | None = None,
        document: bytes | None = None,
    ) -> str:
        """Store a record, moving in its `files` from a scratch folder, and log it. Returns its id."""
        body = body | {"kind": kind}
        if files:
            body["files"] = {role: self._keep(path) for role, path in files.items()}
        if document is not None:
            body["document"] = digest(document)
            self.connection.execute(
                insert(schema.documents).on_conflict_do_nothing(), {"id": body["document"], "content": document}
            )
        text = canonical(body)
        self.connection.execute(
            insert(schema.records).on_conflict_do_nothing(), {"id": digest(text), "kind": kind, "body": text}
        )
        self.log(action, digest(text))
        return digest(text)

    def log(self, action: str, record: str | None = None) -> None:
        number, previous = _last_entry(self.connection)
        entry = {
            "number": number + 1,
            "at": now(),
            "actor": self.workspace.actor.name.strip(),
            "action": action,
            "record": record,
            "previous": previous,
        }
        self.connection.execute(insert(schema.audit_log), entry | {"hash": entry_hash(entry)})

    def _keep(self, path: Path) -> str:
        name = file_digest(path)
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        path.replace(self.workspace.folder / FILES / name)
        return name


def _last_entry(connection: Connection) -> tuple[int, str]:
    log = schema.audit_log
    last = connection.execute(select(log.c.number, log.c.hash).order_by(log.c.number.desc()).limit(1)).first()
    return (last.number, last.hash) if last else (0, NO_ENTRY)
