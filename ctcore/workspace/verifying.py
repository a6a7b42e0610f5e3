"""Recomputes every hash in a workspace, a backup or a bundle. It reads any format, and changes nothing."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from sqlalchemy import Engine, inspect, select

from ctcore.errors import InputError
from ctcore.wording import moment
from ctcore.workspace import reviews, schema
from ctcore.workspace.log import NO_ENTRY, Entry, described, digest, file_digest, is_intact
from ctcore.workspace.records import Report
from ctcore.workspace.store import FILES, Workspace

LEAST_HEAD = 16  # characters of a head hash

Holds = Callable[[str], bool]  # whether the content with this hash is there, intact


def audit(workspace: Workspace, head: str | None, document: bytes | None) -> tuple[list[str], list[str]]:
    """Verify a workspace and perhaps a signed document, and return what was confirmed, and the faults."""
    if faults := verify(workspace, head):
        return [], faults
    count = len(workspace.entries())
    intact = f"All {count:,} log entries and their records are intact. Head: {workspace.head()}"
    confirmed, faults = ([], []) if document is None else _find_signed(workspace, document)
    return [intact if count else f"{workspace.folder} holds no records.", *confirmed], faults


def verify(workspace: Workspace, head: str | None = None) -> list[str]:
    """List what has been altered, if anything. `head` is a log hash printed in a pack, which must still be there."""
    if head is not None:
        head = "".join(head.split()).lower()
        if len(head) < LEAST_HEAD:
            raise InputError(f"Give at least the first {LEAST_HEAD} characters of the head hash.")
    return faults_in(workspace.engine, files_in(workspace.folder / FILES), head)


def files_in(folder: Path) -> Holds:
    """Return the test of whether a folder holds a file, intact."""
    return lambda name: (folder / name).is_file() and file_digest(folder / name) == name


def faults_in(engine: Engine, holds_file: Holds, head: str | None = None) -> list[str]:
    """List the faults in a database's log and records, and in the files that they name."""
    with engine.connect() as connection:
        if gone := schema.metadata.tables.keys() - inspect(connection).get_table_names():
            return [f"The table {name} has been removed." for name in sorted(gone)]
        # One snapshot, so that a write between the reads does not look like tampering.
        connection.exec_driver_sql("BEGIN")
        entries = connection.execute(select(schema.audit_log).order_by("number")).mappings().all()
        records = connection.execute(select(schema.records)).all()
        documents = {row.id for row in connection.execute(select(schema.documents)) if digest(row.content) == row.id}

    faults, previous, number = [], NO_ENTRY, 0
    for entry in entries:
        if entry["number"] != number + 1 or entry["previous"] != previous:
            faults.append(
                f"Log {described(entry)} does not follow the one before: an entry was deleted, moved or changed."
            )
        previous, number = entry["hash"], entry["number"]
    if head and not any(str(entry["hash"]).startswith(head) for entry in entries):
        faults.append("No log entry has that head hash: the log was cut short or rewritten.")
    # A record filed under another kind would be hidden, so it counts as altered.
    bodies = {r.id: r.body if digest(r.body) == r.id and json.loads(r.body)["kind"] == r.kind else "" for r in records}
    return faults + record_faults(entries, bodies, holds_file, documents.__contains__)


def record_faults(
    entries: Iterable[Entry], bodies: Mapping[str, str], holds_file: Holds, holds_document: Holds
) -> list[str]:
    """Check each record against its hash and its log entry. Each fault names the entry that first logged the record."""
    faults, first = [], dict[str, Entry]()
    for entry in entries:
        if not is_intact(entry):
            faults.append(f"Log {described(entry)} was edited.")
        if entry["record"]:
            first.setdefault(entry["record"], entry)
    for name, entry in first.items():
        if name not in bodies:
            faults.append(f"The record of log {described(entry)} has been removed.")
        elif digest(bodies[name]) != name:
            faults.append(f"The record of log {described(entry)} was altered.")
        else:
            body = json.loads(bodies[name])
            lost = [f"{role} file" for role, file in body.get("files", {}).items() if not holds_file(file)]
            if body.get("document") and not holds_document(body["document"]):
                lost.append("document")
            faults += [f"The {part} of log {described(entry)} is altered or missing." for part in lost]
    for name in sorted(bodies.keys() - first.keys(), key=str):
        body = json.loads(bodies[name]) if digest(bodies[name]) == name else {}
        what = " ".join(str(body[key]) for key in ("event", "kind", "name", "author") if key in body)
        faults.append(
            f"Record {name[:12]} ({what or 'unreadable'}) is not in the log: it lost its entry, or was slipped in."
        )
    return faults


def _find_signed(workspace: Workspace, content: bytes) -> tuple[list[str], list[str]]:
    """Look for this very document and the signature on it, and return what was confirmed, and the faults."""
    if not (matches := workspace.records(Report, document=digest(content))):
        return [], [
            "This workspace does not hold that document. Either the log was cut short or rewritten, or the file has "
            "been changed or comes from another workspace."
        ]
    report = matches[0]
    if not report.signed:
        raise InputError(f"That document is not signed: it is log {described(report.entry)}. Give the signed pack.")
    for decision in reviews.decisions(workspace):
        signature = decision.signature
        if (decision.review, signature.pack_hash) == (report.review, report.pack_hash):
            return [
                f"The workspace holds that very document, as log {described(report.entry)}, and its signature: "
                f"version {signature.version}, {signature.outcome} by {signature.signer} on {moment(signature.at)}."
            ], []
    return [], [
        f"The workspace holds that document, as log {described(report.entry)}, but its signature has been removed."
    ]
