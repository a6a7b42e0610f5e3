"""Recomputes every hash in a workspace."""

import json

from sqlalchemy import inspect, select

from ctcore.errors import InputError
from ctcore.workspace import schema
from ctcore.workspace.store import FILES, NO_ENTRY, Workspace, digest, entry_hash, file_digest

LEAST_HEAD = 16  # characters of a head hash


def verify(workspace: Workspace, head: str | None = None) -> list[str]:
    """What has been altered, if anything. `head` is a log hash printed in a pack, which must still be there."""
    with workspace.engine.connect() as connection:
        if gone := schema.metadata.tables.keys() - inspect(connection).get_table_names():
            return [f"The table {name} has been removed." for name in sorted(gone)]
        # One snapshot, so that a write between the two reads does not look like tampering.
        connection.exec_driver_sql("BEGIN")
        entries = connection.execute(select(schema.audit_log).order_by("number")).mappings().all()
        records = connection.execute(select(schema.records)).all()
    faults, previous, number = [], NO_ENTRY, 0
    for entry in entries:
        if entry["number"] != number + 1 or entry["previous"] != previous:
            faults.append(
                f"Log entry {entry['number']} does not follow the one before it: an entry was deleted, moved or "
                "changed."
            )
        if entry_hash(entry) != entry["hash"]:
            faults.append(f"Log entry {entry['number']} was edited.")
        previous, number = entry["hash"], entry["number"]
    if head is not None:
        head = "".join(head.split()).lower()
        if len(head) < LEAST_HEAD:
            raise InputError(f"Give at least the first {LEAST_HEAD} characters of the head hash.")
        if not any(entry["hash"].startswith(head) for entry in entries):
            faults.append("No log entry has that head hash: the log was cut short or rewritten.")

    logged, stored = {entry["record"] for entry in entries} - {None}, {record.id for record in records}
    faults += [f"Record {name[:12]} is in the log but has been removed." for name in sorted(logged - stored)]
    faults += [
        f"Record {name[:12]} is not in the log: its entry was deleted, or it was slipped in."
        for name in sorted(stored - logged)
    ]
    for record in records:
        label = f"The {record.kind} {record.id[:12]}"
        if digest(record.body) != record.id or (body := json.loads(record.body))["kind"] != record.kind:
            faults.append(f"{label} was altered.")
            continue
        for role, name in body.get("files", {}).items():
            path = workspace.folder / FILES / name
            if not path.is_file() or file_digest(path) != name:
                faults.append(f"{label} has an altered or missing {role} file.")
        if "document" in body:
            try:
                workspace.document(body["document"])
            except InputError:
                faults.append(f"{label} has an altered or missing document.")
    return faults
