"""What differs between the databases that a tariff's SQL is written for."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp

CASE_SENSITIVE = "Latin1_General_100_BIN2"  # SQL Server's usual collations take "a" for "A"


@dataclass(frozen=True)
class Dialect:
    name: str  # sqlglot's
    text: str
    number: str
    has_indexes: bool = False

    def literal(self, text: str) -> str:
        # Without its N, SQL Server turns whatever its code page lacks into question marks.
        return (exp.National(this=text) if self.name == "tsql" else exp.Literal.string(text)).sql(self.name)


PORTABLE = Dialect("postgres", "VARCHAR", "DOUBLE PRECISION", has_indexes=True)  # DuckDB and SQLite read it too
DIALECTS = {
    "postgresql": PORTABLE,
    "sql_server": Dialect("tsql", "NVARCHAR(800)", "FLOAT", has_indexes=True),
    "snowflake": Dialect("snowflake", "VARCHAR", "DOUBLE"),
    "bigquery": Dialect("bigquery", "STRING", "FLOAT64"),
    "databricks": Dialect("databricks", "STRING", "DOUBLE"),
}


def translated(query: str) -> dict[str, str]:
    """A portable query in each dialect."""
    tree = sqlglot.parse_one(query, PORTABLE.name)
    return {key: query if dialect is PORTABLE else _written(tree.copy(), dialect) for key, dialect in DIALECTS.items()}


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
