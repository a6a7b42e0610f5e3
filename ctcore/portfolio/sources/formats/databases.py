"""The rows of a query to a database. No password ever leaves this module, except to that database."""

import os
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import pyarrow as pa
import pyarrow.parquet
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError

from ctcore.errors import InputError
from ctcore.wording import listed

PASSWORD = "CTCORE_DATABASE_PASSWORD"  # the environment variable
ROWS_AT_A_TIME = 50_000
_URL = r"[A-Za-z][\w+]+://"
_SECRET_SETTING = r"(?i)pass|pwd|secret|token|key|credential|connect$|conninfo|dsn"
_SECRET_VARIABLE = r"(?i)password|passwd|_pwd$"


def is_url(text: str) -> bool:
    return bool(re.match(_URL, text))


def without_passwords(text: str) -> str:
    """Return some text with each URL in it cut down to what is no secret."""

    def cut(match: re.Match[str]) -> str:
        try:
            database = Database(match[0])
        except InputError:
            return f"{match[0].partition('://')[0]}://..."
        return str(database) if database.has_password else match[0]

    return re.sub(f"{_URL}.*", cut, text, flags=re.DOTALL)


class Database:
    """A database, by its SQLAlchemy URL. As text it is that URL without any password."""

    def __init__(self, url: str) -> None:
        parsed = None
        # Which @ ends the password cannot be told, and a wrong guess would print the rest as a host's name.
        if url.count("@") <= 1 and "?" not in url.rpartition("@")[0]:
            try:
                parsed = sqlalchemy.make_url(url)
            except (ArgumentError, ValueError):
                parsed = None
        if parsed is None:
            raise InputError(
                "The database's URL cannot be read. Write it as postgresql://USER@HOST:PORT/NAME, with any @ or ? in a "
                f"name as %40 or %3F, and put the password in the environment variable {PASSWORD}."
            )
        hidden = {name: values for name, values in parsed.normalized_query.items() if re.search(_SECRET_SETTING, name)}
        self._public = parsed._replace(password=None).difference_update_query(hidden)
        self.has_password = bool(parsed.password or hidden)  # within the URL
        self._secrets = [parsed.password or "", *(value for values in hidden.values() for value in values)]
        self._secrets += [
            part for value in self._secrets for part in re.findall(r"(?i)(?:pwd|password)=([^; ]+)", value)
        ]
        self._secrets += [value for name, value in os.environ.items() if re.search(_SECRET_VARIABLE, name)]
        is_given = parsed.password or "password" in parsed.query
        self._url = parsed if is_given or not os.environ.get(PASSWORD) else parsed.set(password=os.environ[PASSWORD])

    def __repr__(self) -> str:
        return self._public.render_as_string()

    @property
    def name(self) -> str:
        return Path(self._public.database or "database").stem

    def export(self, query: str, folder: Path) -> Path:
        """Write a query's rows into a new folder as Parquet, a batch at a time, and return the folder."""
        folder.mkdir()
        try:
            self._export(query, folder)
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            failure = self._explained(error, folder.name)
        else:
            return folder
        raise InputError(failure)  # out here, so that the driver's own error is no part of the traceback

    def _export(self, query: str, folder: Path) -> None:
        engine = sqlalchemy.create_engine(self._url, poolclass=sqlalchemy.NullPool)
        if engine.name == "sqlite" and not Path(self._url.database or "").is_file():
            raise InputError(f"There is no file {self._url.database}.")  # connecting would make one
        options = {"stream_results": True, "no_parameters": True, "postgresql_readonly": True}
        # Nothing is committed, so a statement that is no query changes nothing.
        with engine.connect().execution_options(**options) as connection:
            result = connection.exec_driver_sql(query.strip().rstrip(";"))
            names, number = list(result.keys()), -1
            if twice := sorted({name for name in names if names.count(name) > 1}):
                raise InputError(f"The {folder.name} gives more than one column named {listed(twice)}. Rename one.")
            for number, rows in enumerate(result.partitions(ROWS_AT_A_TIME)):
                table = pa.table([_as_array(values) for values in zip(*rows, strict=True)], names=names)
                pyarrow.parquet.write_table(table, folder / f"rows from {number * ROWS_AT_A_TIME + 1}.parquet")
        if number < 0:
            raise InputError(f"The {folder.name} gives no rows.")

    def _explained(self, error: Exception, query: str) -> str:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, ImportError):
            remedy = "ctcore with its postgresql extra" if error.name == "psycopg" else f"the package for {error.name}"
            return f"The driver for {self._url.drivername} is not installed. Install {remedy}."
        reason = str(error.orig if isinstance(error, DBAPIError) else error)
        forms = {
            form for secret in self._secrets for form in (secret, quote(secret), quote_plus(secret), unquote(secret))
        }
        for form in sorted(filter(None, forms), key=len, reverse=True):
            reason = reason.replace(form, "***")
        return f"The {query} could not be run on {self}: {' '.join(reason.split())[:500]}"


def _as_array(values: Sequence[Any]) -> pa.Array:
    """Return a column's values in their own type or, if Arrow has none for them, as text."""
    example = next((value for value in values if value is not None), None)
    if isinstance(example, Decimal):
        values = [value if value is not None and value.is_finite() else None for value in values]
    try:
        array = pa.array(values)
        if not (pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType)):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([None if value is None else str(value) for value in values], pa.string())
