"""What differs between the databases that a tariff's SQL is written for."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp

CASE_SENSITIVE = "Latin1_General_100_BIN2"  # SQL Server's usual collations take "a" for "A"
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Dialect:
    """One database's types and limits."""

    name: str  # sqlglot's
    text: str
    number: str
    has_indexes: bool = False
    longest: int | None = None  # bytes that it takes in one request
    no_networks: str = ""  # why it cannot run one
    mark: str = ""  # with which its files start

    @property
    def text_column(self) -> str:
        return f"{self.text} COLLATE {CASE_SENSITIVE}" if self.name == "tsql" else self.text

    def value(self, number: str) -> str:
        """Return a number as it is written in a list of VALUES."""
        # Snowflake first gives a column of VALUES one decimal type, which cannot hold both 1e300 and a long fraction.
        return f"CAST('{number}' AS {self.number})" if self.name == "snowflake" else number

    def literal(self, text: str) -> str:
        """Return text as a quoted literal."""
        # Without its N, SQL Server turns whatever its code page lacks into question marks.
        return (exp.National(this=text) if self.name == "tsql" else exp.Literal.string(text)).sql(self.name)


PORTABLE = Dialect("postgres", "VARCHAR", "DOUBLE PRECISION", has_indexes=True)  # DuckDB and SQLite read it too
DIALECTS = {
    "postgresql": PORTABLE,
    "sql_server": Dialect(
        "tsql",
        "NVARCHAR(800)",
        "FLOAT",
        has_indexes=True,
        no_networks="SQL Server would expand the network into one expression, far beyond its limit of 65,535 terms.",
        mark="\ufeff",  # or sqlcmd reads UTF-8 in the local code page
    ),
    "snowflake": Dialect("snowflake", "VARCHAR", "DOUBLE", longest=MEGABYTE),
    "bigquery": Dialect("bigquery", "STRING", "FLOAT64", longest=MEGABYTE),
    "databricks": Dialect("databricks", "STRING", "DOUBLE"),
}


def translated(query: str, dialect: Dialect) -> str:
    """Translate a portable query into a dialect."""
    return query if dialect is PORTABLE else _written(sqlglot.parse_one(query, PORTABLE.name), dialect)


def _written(tree: exp.Expr, dialect: Dialect) -> str:
    stages = list(tree.find_all(exp.CTE))
    for stage in stages:
        stage.set("materialized", None)
    if dialect.name == "tsql":
        for cast in list(tree.find_all(exp.Cast)):
            wide = exp.Cast(this=cast.this.copy(), to=exp.DataType.build(dialect.text, dialect.name))
            cast.replace(exp.Collate(this=wide, expression=exp.var(CASE_SENSITIVE)))
    # A line for each stage, since some clients limit a line's length.
    tree.set("with_", None)
    named = ",\n".join(stage.sql(dialect.name, copy=False) for stage in stages)
    return f"WITH {named}\n{tree.sql(dialect.name)};\n"
