"""The workspace's tables. A change here needs a revision under `migrations/versions`."""

from sqlalchemy import Column, Float, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# Immutable, and named by the hash of `body`, which is canonical JSON that names any files by their own hashes.
records = Table(
    "records",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False, index=True),
    Column("body", Text, nullable=False),
)
documents = Table(
    "documents", metadata, Column("id", Text, primary_key=True), Column("content", LargeBinary, nullable=False)
)
audit_log = Table(
    "audit_log",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("at", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("record", Text, ForeignKey("records.id"), index=True),
    Column("previous", Text, nullable=False),
    Column("hash", Text, nullable=False),
)
jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("title", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("progress", Float, nullable=False),
    Column("curve", Text, nullable=False),
    Column("heartbeat", Float, nullable=False),
    Column("process", Text, nullable=False),
    Column("result", Text, nullable=False),
)
