"""Opens the SQLite file, and brings its schema up to date."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, inspect, text

from ctcore import outputs
from ctcore.errors import InputError

SCHEMA = 3
MIGRATIONS = Path(__file__).parent / "migrations"
# A commit is the deletion of its journal. With less, a power cut could bring the journal back, and undo the commit.
DURABLE = "PRAGMA synchronous = EXTRA"


def connect(path: Path, *, migrate: bool) -> Engine:
    """Open a workspace's database. An older one is first copied and brought up to date, if `migrate` says so."""
    # The rollback journal stays: WAL is unsafe on network shares. Transactions are begun by hand, in `writing`.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": 60},
    )
    with engine.connect() as connection:
        stored_format = _version(connection)
    if stored_format > SCHEMA:
        raise InputError(
            f"This workspace has format {stored_format}, and this ctcore reads up to {SCHEMA}. Upgrade ctcore to open "
            "it."
        )
    if stored_format < SCHEMA and migrate:
        if stored_format and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise InputError(
                f"The workspace in {path.parent} is read-only, and must be brought from format {stored_format} to "
                f"{SCHEMA} for this. Use a copy that you can write to. ctcore verify, list and backup work on it as it "
                "is."
            )
        if stored_format:
            with outputs.replacing(path.with_name(f"before-format-{SCHEMA}.sqlite")) as copy:
                copy_database(path, copy)
        _migrate(engine)
    return engine


@contextmanager
def writing(engine: Engine, *, foreign_keys: bool = True) -> Iterator[Connection]:
    """Open a transaction that holds the write lock from its start, so that two writers cannot fork the chain."""
    with engine.connect() as connection:
        for statement in (
            f"PRAGMA foreign_keys = {foreign_keys:d}",
            "PRAGMA recursive_triggers = 1",
            DURABLE,
            "BEGIN IMMEDIATE",
        ):
            connection.exec_driver_sql(statement)
        # Closing the connection rolls back whatever an error left uncommitted.
        yield connection
        connection.exec_driver_sql("COMMIT")


def copy_database(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source, timeout=60)) as original, closing(sqlite3.connect(target)) as copy:
        copy.execute(DURABLE)
        original.backup(copy)


def _version(connection: Connection) -> int:
    if not inspect(connection).has_table("alembic_version"):
        return 0
    return int(connection.scalar(text("SELECT version_num FROM alembic_version")) or 0)


def _migrate(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    with writing(engine, foreign_keys=False) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
