"""A workspace: immutable records and files named by content hash, and a hash-chained log of who added each."""

import json
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Literal, TypeVar
from uuid import uuid4

import platformdirs
from cachetools import LRUCache, cached
from sqlalchemy import Connection, case, func, select
from sqlalchemy.dialects.sqlite import insert

from ctcore import outputs
from ctcore.errors import InputError
from ctcore.portfolio.dataset import Dataset
from ctcore.workspace import database, schema
from ctcore.workspace.identity import Actor
from ctcore.workspace.log import NO_ENTRY, Entry, canonical, described, digest, entry_hash, file_digest, is_intact, now
from ctcore.workspace.records import READERS, Amendment, Portfolio, Record

DATABASE, FILES = "workspace.sqlite", "files"
Access = Literal["create", "write", "read"]  # only the first makes a workspace, and the last never changes one
R = TypeVar("R", bound=Record)


class AlteredError(InputError):
    """Something that was stored no longer matches its hash, or is gone."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} has been altered or lost. Run ctcore verify, and restore a backup.")


def default_folder() -> Path:
    return platformdirs.user_data_path("ctcore", appauthor=False)


class Workspace:
    """A workspace as one person sees it."""

    def __init__(self, folder: Path, actor: Actor, access: Access = "create") -> None:
        self.folder, self.actor = folder.absolute(), actor
        if not actor.roles:
            raise InputError(f"{actor.name} has no role in this workspace. Ask its administrator for one.")
        path = self.folder / DATABASE
        if not path.is_file() or not path.stat().st_size:
            if any((self.folder / FILES).glob("*")):
                raise AlteredError(f"The database of the workspace in {self.folder}")
            if access != "create":
                raise InputError(f"There is no workspace in {self.folder}. Check the folder's name.")
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        if access != "read":
            (self.folder / FILES).mkdir(mode=0o700, exist_ok=True)
        self.engine = database.connect(path, migrate=access != "read")
        self.opened_at = 0 if access == "read" else self._last_entry()[0]  # all that is read later is at least as new
        self.own_entries: set[str] = set()  # the hashes of the log entries that were made through this view
        self.precondition: Callable[[], None] | None = None  # raises, under the write lock, to refuse a change
        self.on_record: Callable[[Transaction, Record], None] | None = None  # hears of each new record, as it is stored
        self._unstored: Record | None = None

    def with_unstored(self, record: R, files: dict[str, Path]) -> tuple["Workspace", R]:
        """Return a view from which a record can be read before it is stored, and the record as that view has it."""
        view, named = copy(self), {role: str(path) for role, path in files.items()}
        view._unstored = unstored = record.model_copy(update={"id": uuid4().hex, "files": named})
        return view, unstored

    def records(self, kind: type[R], **matching: str | int) -> list[R]:
        """List the records of a kind that stand, oldest first."""
        body = schema.records.c.body
        # A body that is no longer JSON might have matched, so it is read, and named as altered.
        conditions = [
            case((func.json_valid(body), func.json_extract(body, f"$.{name}") == value), else_=True)
            for name, value in matching.items()
        ]
        selected, amended = self._select(kind, *conditions), self.amendments()
        return [_as_amended(r, amended) for r in selected if not (r.id in amended and amended[r.id].withdrawn)]

    def ever(self, kind: type[R]) -> list[R]:
        """List the records of a kind as they were first stored, with those that were withdrawn."""
        return self._select(kind)

    def since(self, entry: int) -> list[Record]:
        """List the records of every kind that were logged after that entry."""
        log, records = schema.audit_log, schema.records
        query = select(records.c.body, log).select_from(records.join(log)).where(log.c.number > entry)
        with self.engine.connect() as connection:
            return [_of_row(row) for row in connection.execute(query.order_by(log.c.number)).mappings()]

    def get(self, kind: type[R], reference: str) -> R:
        """Find a record by its id, the start of its id, or else as the latest of that name."""
        if isinstance(self._unstored, kind) and self._unstored.id == reference:
            return self._unstored
        # As a range, which the index serves. An id is hexadecimal, so "g" follows any more of it.
        by_id = self._select(kind, schema.records.c.id >= reference, schema.records.c.id < f"{reference}g")
        if len(by_id) == 1 and len(reference) >= 6:
            amended = self.amendments()
            _require_standing({by_id[0].id}, amended)
            return _as_amended(by_id[0], amended)
        if not (named := [record for record in self.records(kind) if getattr(record, "name", None) == reference]):
            raise InputError(f"This workspace has no {kind.kind} {reference!r}.")
        return named[-1]

    def amendments(self) -> dict[str, Amendment]:
        """Return the latest amendment for each record that has one."""
        return {amendment.subject: amendment for amendment in self._select(Amendment)}

    def path(self, record: Record, role: str) -> Path:
        """Locate a stored file; nothing else may. It is checked when first used, and again if it changes."""
        if self._unstored and self._unstored.id == record.id:
            return Path(record.files[role])
        path = self.folder / FILES / record.files[role]
        if path.is_file():
            state = path.stat()
            if _digest_of(path, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) == path.name:
                return path
        raise AlteredError(f"The {role} file of log {described(record.entry)}")

    def dataset(self, portfolio: Portfolio) -> Dataset:
        return Dataset(portfolio.summary, partial(self.path, portfolio))

    def document(self, record: Record) -> bytes:
        """Return a record's document, once it has been checked against its hash."""
        with self.engine.connect() as connection:
            content: bytes | None = connection.scalar(
                select(schema.documents.c.content).where(schema.documents.c.id == record.document)
            )
        if content is None or digest(content) != record.document:
            raise AlteredError(f"The document of log {described(record.entry)}")
        return content

    def require_whole(self) -> None:
        """Refuse a workspace that has lost a row.

        A deleted row would otherwise just be absent, and a review would replay without it.
        """
        log, records = schema.audit_log, schema.records
        unlogged = select(records.c.id).where(
            records.c.id.not_in(select(log.c.record).where(log.c.record.is_not(None)))
        )
        removed = select(log.c.record).where(log.c.record.is_not(None), log.c.record.not_in(select(records.c.id)))
        gaps = select(func.count() != func.coalesce(func.max(log.c.number), 0)).scalar_subquery()
        with self.engine.connect() as connection:
            if any(connection.execute(select(unlogged.exists(), removed.exists(), gaps)).one()):
                raise AlteredError("Part of this workspace's log, or one of its records,")

    def entries(self) -> list[dict[str, Any]]:
        with self.engine.connect() as connection:
            return [dict(row) for row in connection.execute(select(schema.audit_log).order_by("number")).mappings()]

    def actors(self) -> list[str]:
        with self.engine.connect() as connection:
            return list(connection.scalars(select(schema.audit_log.c.actor).distinct()))

    def head(self) -> str:
        """Return the hash of the log's last entry."""
        return self._last_entry()[1]

    def _last_entry(self) -> tuple[int, str]:
        with self.engine.connect() as connection:
            return _last_entry(connection)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Give a folder on the workspace's own disk, so that finished files are moved in whole or not at all."""
        with tempfile.TemporaryDirectory(
            prefix=f"scratch-{socket.gethostname()}@{os.getpid()}@", dir=self.folder
        ) as folder:
            yield Path(folder)

    @contextmanager
    def changing(self) -> Iterator["Transaction"]:
        """Open a transaction.

        Nobody else writes until the block ends, and all of it is stored or none. Read before you add.
        """
        self.actor.require("preparer", "approver")
        with database.writing(self.engine) as connection:
            if self.precondition:
                self.precondition()
            yield Transaction(self, connection, self.amendments())

    def _select(self, kind: type[R], *conditions: Any) -> list[R]:
        log, records = schema.audit_log, schema.records
        # SQLite takes the other columns from the row that holds the minimum.
        query = select(records.c.body, log, func.min(log.c.number).label("first"))
        query = query.select_from(records.join(log)).where(records.c.kind == kind.kind, *conditions)
        with self.engine.connect() as connection:
            rows = connection.execute(query.group_by(records.c.id).order_by("first")).mappings().all()
            latest = select(log.c.record, func.max(log.c.number)).group_by(log.c.record)
            last = dict(connection.execute(latest).all()) if kind is Portfolio else {}
        stored = [_of_row(row) for row in rows]
        if kind is Portfolio:  # one that is imported again is the latest again
            stored.sort(key=lambda record: last[record.id])
        return [record for record in stored if isinstance(record, kind)]


@dataclass(frozen=True)
class Transaction:
    """The writes of one `Workspace.changing` block."""

    workspace: Workspace
    connection: Connection
    amended: dict[str, Amendment]  # when the change began

    def add(self, record: R, action: str, files: dict[str, Path] | None = None, document: bytes | None = None) -> R:
        """Store a record, moving in its `files` from a scratch folder, and log it. Returns it as stored."""
        _require_standing(record.rests_on, self.amended)
        body = record.model_dump(mode="json") | {"kind": record.kind}
        body["files"] = {role: self.keep(path) for role, path in (files or {}).items()}
        if document is not None:
            body["document"] = self.keep_document(document)
        stored = self.add_as_stored(canonical(body), action)
        assert isinstance(stored, type(record))
        if self.workspace.on_record:
            self.workspace.on_record(self, stored)
        earlier = self.amended.get(stored.id)
        if earlier and (earlier.withdrawn or earlier.name != body["name"]):
            self.amend(stored, body["name"], "It was made again", f"Restored {record.kind} {body['name']}")
        return stored

    def amend(self, record: Record, name: str, reason: str, action: str, *, withdrawn: bool = False) -> None:
        """Rename, withdraw or restore a record."""
        earlier = self.amended.get(record.id)
        number = earlier.number + 1 if earlier else 1
        amendment = Amendment(subject=record.id, number=number, name=name, withdrawn=withdrawn, reason=reason)
        self.add(amendment, f"{action}: {reason}")

    def add_as_stored(self, text: str, action: str) -> Record:
        """Store and log a record's text exactly as it is."""
        row = {"id": digest(text), "kind": json.loads(text)["kind"], "body": text}
        self.connection.execute(insert(schema.records).on_conflict_do_nothing(), row)
        return _read(text, self.log(action, digest(text)))

    def log(self, action: str, record: str | None = None) -> Entry:
        """Add an entry to the audit log, and return it."""
        number, previous = _last_entry(self.connection)
        entry = {
            "number": number + 1,
            "at": now(),
            "actor": self.workspace.actor.name.strip(),
            "action": action,
            "record": record,
            "previous": previous,
        }
        entry["hash"] = entry_hash(entry)
        self.connection.execute(insert(schema.audit_log), entry)
        self.workspace.own_entries.add(str(entry["hash"]))
        return entry

    def keep(self, path: Path) -> str:
        """Move a file into the workspace, and return its hash."""
        name = file_digest(path)
        outputs.move(path, self.workspace.folder / FILES / name)
        return name

    def keep_document(self, content: bytes) -> str:
        name = digest(content)
        self.connection.execute(insert(schema.documents).on_conflict_do_nothing(), {"id": name, "content": content})
        return name


def _as_amended(record: R, amended: dict[str, Amendment]) -> R:
    return record.model_copy(update={"name": amended[record.id].name}) if record.id in amended else record


def _require_standing(ids: set[str], amended: dict[str, Amendment]) -> None:
    for amendment in (amended[subject] for subject in ids & amended.keys()):
        if amendment.withdrawn:
            raise InputError(f"{amendment.name} was withdrawn by {amendment.logged_by}: {amendment.reason}")


# Keyed by all that is checked, so a row that has been altered since is read, and refused, afresh.
@cached(LRUCache(50_000_000, lambda record: len(record.stored)), key=lambda row: tuple(row.values()), lock=Lock())
def _of_row(row: Entry) -> Record:
    return _read(row["body"], {column.name: row[column.name] for column in schema.audit_log.c})


def _read(text: str, entry: Entry) -> Record:
    if not is_intact(entry):
        raise AlteredError(f"Log {described(entry)}")
    if digest(text) != entry["record"]:
        raise AlteredError(f"The record of log {described(entry)}")
    body = json.loads(text)
    if "format" not in body:
        from ctcore.legacy.records import upgraded

        body = upgraded(body)
    record: Record = READERS[body["kind"]].validate_python(
        body | {"id": entry["record"], "stored": text, "entry": entry}
    )
    return record


@lru_cache(maxsize=16_384)
def _digest_of(path: Path, *state: int) -> str:
    return file_digest(path)


def _last_entry(connection: Connection) -> tuple[int, str]:
    log = schema.audit_log
    last = connection.execute(select(log.c.number, log.c.hash).order_by(log.c.number.desc()).limit(1)).first()
    return (last.number, last.hash) if last else (0, NO_ENTRY)
