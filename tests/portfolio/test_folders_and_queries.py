"""A folder of Parquet files, or a query to a database, is one book. A database's password goes nowhere else."""

import json
import os
import shutil
import subprocess
import tempfile
import traceback
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy
from helpers import built, ctcore, free_port
from partitioning import both_ways

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.formats import databases
from ctcore.portfolio.sources.formats.databases import PASSWORD, Database

SECRET = "opensesame42"
BOOK = pd.DataFrame({"policy_id": range(600), "exposure": 0.7, "area": ["x", "y", "z"] * 200})
BOOK["claims"] = (BOOK["policy_id"] % 7 == 3).astype(int)


@pytest.fixture
def folder(tmp_path):
    """As Spark writes it, but for one file's order and narrower types."""
    for year, rows in ((2022, BOOK[:300]), (2023, BOOK[300:])):
        (place := tmp_path / "book" / f"year={year}").mkdir(parents=True)
        rows[:100].iloc[:, ::-1].astype({"exposure": "float32", "claims": "int8"}).to_parquet(place / "part-2.parquet")
        rows[100:].astype({"area": "category"}).to_parquet(place / "part-10.parquet")
        (place / ".part-2.parquet.crc").write_bytes(b"crc")
    (tmp_path / "book/_SUCCESS").touch()
    return tmp_path / "book"


def test_a_folder_is_one_book(folder, tmp_path):
    rows = built(folder).frame
    assert rows["policy_id"].astype(int).tolist() == list(range(600)) and set(rows["_exposure"]) == {0.7}
    assert rows["year"].tolist() == [2022] * 300 + [2023] * 300
    assert both_ways(folder, None, Mapping(), tmp_path, 300).summary.schema.time == "year"
    done = ctcore("import", folder, "--json")
    assert (json.loads(done.stdout)["name"], json.loads(done.stdout)["rows"]) == ("book", 600)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (BOOK.rename(columns={"area": "zone"}).to_parquet, "it lacks area and also has zone"),
        (BOOK.astype({"claims": "str"}).to_parquet, "holds column 'claims' as"),
        (Path.touch, "is damaged or cut short"),
    ],
)
def test_a_file_that_differs_is_named(folder, write, words):
    write(folder / "year=2023/part-11.parquet")
    with pytest.raises(InputError, match=f"year=2023/part-11.parquet, in book, .*{words}"):
        built(folder)


def test_a_table_that_keeps_its_old_versions_is_refused(folder):
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        built(folder)


@pytest.fixture(scope="module")
def server():
    """The address of a PostgreSQL of this test's own, with a table of policies and one of claims."""
    pytest.importorskip("psycopg", reason="The postgresql extra is not installed.")
    if not (initdb := next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")):
        pytest.skip("PostgreSQL's server is not installed.")
    port, user = free_port(), "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # it will not run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(SECRET)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        run(
            "initdb",
            "--username=analyst",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--locale=C",
            "-EUTF8",
        )
        run("pg_ctl", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-l", "log", "-w", "start")
        try:
            address = f"127.0.0.1:{port}/postgres"
            engine = sqlalchemy.create_engine(f"postgresql://analyst:{SECRET}@{address}", poolclass=sqlalchemy.NullPool)
            with engine.begin() as connection:
                connection.exec_driver_sql(
                    "create table policies as select n as policy_id, (0.5 + n / 2000.0)::numeric(6, 4) as exposure, "
                    "chr(120 + mod(n, 3)) as area, case when n > 450 then date '2023-05-01' end as checked, "
                    "gen_random_uuid() as uuid from generate_series(1, 600) n;"
                    "create table claims as select 7 * n as policy_id, 100.25 as incurred from generate_series(1, 80) n"
                )
            yield address
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def holds_the_secret(folder):
    return [path for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "url", ["analyst:{secret}@{address}", "analyst@{address}?password={secret}", "analyst@{address}"]
)
def test_a_query_is_a_book_and_its_password_is_never_kept_or_printed(server, url, tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "ROWS_AT_A_TIME", 200)
    if "secret" not in url:
        monkeypatch.setenv(PASSWORD, SECRET)
    start = "import", f"postgresql://{url.format(secret=SECRET, address=server)}", "--query"
    query = "select * from policies where area::text not like '%q' order by 1;"
    done = ctcore(*start, query, "--claims-query", "select * from claims", "--json")
    totals = json.loads(done.stdout)
    assert (totals["rows"], totals["claims"], totals["amount"]) == (600, 80, 8020)
    assert totals["exposure"] == pytest.approx(390.15)
    asked = ctcore(*start, "select policy_id, area, (mod(policy_id, 9) = 0)::int as claims from policies")
    assert f"ctcore import postgresql://analyst@{server} --query" in asked.output
    faulty = ctcore(*start, f"select {SECRET} from policies")
    assert 'column "***" does not exist' in faulty.output
    assert SECRET not in done.output + asked.output + faulty.output and not holds_the_secret(tmp_path)


def test_a_query_has_a_cursor_on_the_server_and_changes_nothing(server, tmp_path):
    database = Database(f"postgresql://analyst:{SECRET}@{server}")
    query = (
        "select (select count(*) from pg_cursors) as cursors, current_setting('transaction_read_only') as only_reads"
    )
    assert pd.read_parquet(database.export(query, tmp_path / "a")).iloc[0].tolist() == [1, "on"]
    with pytest.raises(InputError, match="could not be run"):
        database.export("delete from claims returning *", tmp_path / "b")
    with pytest.raises(InputError, match="gives no rows"):
        database.export("select * from claims where false", tmp_path / "c")


def test_a_wrong_password_is_in_no_error_or_traceback(server, tmp_path):
    with pytest.raises(InputError, match="password authentication failed") as refusal:
        Database(f"postgresql://analyst:not-{SECRET}@{server}").export("select 1", tmp_path / "query")
    assert SECRET not in "".join(traceback.format_exception(refusal.value)) and not refusal.value.__context__


@pytest.mark.parametrize(
    "arguments",
    [
        ["postgresql://analyst:a@{secret}@127.0.0.1/db", "--query", "select 1"],
        ["postgresql://127.0.0.1:1/db?password=a@{secret}", "--query", "select 1"],
        ["nosuchkind://analyst:{secret}@127.0.0.1/db", "--query", "select 1"],
        ["postgresql://analyst:{secret}@127.0.0.1/db"],
        [".", "postgresql://analyst:{secret}@127.0.0.1/db"],
        [".", "--claims-file", "postgresql://analyst:{secret}@127.0.0.1/db"],
    ],
)
def test_a_mistaken_command_does_not_repeat_the_password(arguments):
    done = ctcore("import", *(word.format(secret=SECRET) for word in arguments))
    assert done.exit_code == 2 and "Error" in done.output and SECRET not in done.output
