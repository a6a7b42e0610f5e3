"""The SQL files of an export. None is offered that is known to exceed its database's limits."""

from dataclasses import dataclass, field

from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers import sql
from ctcore.tariff.writers.dialects import DIALECTS, Dialect, translated


@dataclass(frozen=True)
class Scripts:
    """The SQL files of an export, and the databases that have none."""

    files: dict[str, str] = field(default_factory=dict)  # by their path in the export
    absent: dict[str, str] = field(default_factory=dict)  # why a database has none


def scripts(book: RateBook, comment: str) -> Scripts:
    """Return the SQL for every database that can run it. `comment` heads each file."""
    query = sql.query(book)
    written = Scripts({"tables.sql": comment + sql.create_tables(book), "price.sql": comment + query})
    for name, dialect in DIALECTS.items():
        if book.networks and dialect.no_networks:
            written.absent[name] = dialect.no_networks
            continue
        heading = dialect.mark + comment
        files = _table_files(book, dialect, heading) | {"price.sql": heading + translated(query, dialect)}
        size = max(len(text.encode()) for text in files.values())
        if dialect.longest and size > dialect.longest:
            written.absent[name] = f"A statement would have {size:,} bytes, and the limit is {dialect.longest:,}."
        else:
            written.files.update({f"sql/{name}/{file}": text for file, text in files.items()})
    return written


def _table_files(book: RateBook, dialect: Dialect, heading: str) -> dict[str, str]:
    """Return the statements that make the tables, in as few files as fit, since a file may be sent as one request."""
    parts, room = [list[str]()], (dialect.longest or float("inf")) - len(heading.encode())
    used = 0
    for statement in sql.table_statements(book, dialect):
        size = len(statement.encode())
        if parts[-1] and used + size > room:
            parts.append([])
            used = 0
        parts[-1].append(statement)
        used += size
    names = [f"tables_{n:03}.sql" for n in range(1, len(parts) + 1)] if len(parts) > 1 else ["tables.sql"]
    return {name: heading + "".join(part) for name, part in zip(names, parts, strict=True)}
