"""A tariff as tables and one query, in SQL that needs only exp and sqrt."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from ctcore.models.export.tariff import Step, Tariff
from ctcore.models.format_1 import NORM_EPSILON
from ctcore.models.tables.factors import Factor, first_rows

# Abramowitz and Stegun's formula 7.1.26 for erf, which SQLite lacks. It is good to 1.5e-7.
_ERF_SCALE, _ERF_TERMS = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def tables(tariff: Tariff) -> dict[str, pd.DataFrame]:
    """`tariff_levels` and `tariff_bands` give a value's table row; `tariff_rows` holds each row's numbers."""
    levels, bands = [], []
    for t, (factor, start) in enumerate(zip(tariff.factors, first_rows(tariff.factors).tolist(), strict=True)):
        levels += [(t, level, start + row) for row, level in enumerate(factor.levels)]
        low, high = factor.reach or (-1e300, 1e300)
        edges = [low, *factor.cuts, float(np.nextafter(high, np.inf))]
        bands += [(t, edges[row], edges[row + 1], start + row) for row in range(len(factor.points))]
    members, n_rows, heads = tariff.weights.shape
    rows: dict[str, object] = {
        "member": np.repeat(np.arange(members), n_rows),
        "table_row": np.tile(np.arange(n_rows), members),
    }
    rows |= {f"w{h}": tariff.weights[..., h].ravel() for h in range(heads)}
    rows |= {f"v{i}": tariff.values[..., i].ravel() for i in range(tariff.values.shape[2])}
    return {
        "tariff_levels": pd.DataFrame(levels, columns=["factor", "level", "table_row"]).astype(
            {"factor": int, "level": "str", "table_row": int}
        ),
        "tariff_bands": pd.DataFrame(bands, columns=["factor", "at_least", "below", "table_row"]).astype(
            {"factor": int, "at_least": float, "below": float, "table_row": int}
        ),
        "tariff_rows": pd.DataFrame(rows),
    }


def create_tables(tariff: Tariff) -> str:
    statements = []
    for name, table in tables(tariff).items():
        kinds = [{"i": "INTEGER", "f": "DOUBLE PRECISION"}.get(table[column].dtype.kind, "VARCHAR") for column in table]
        statements.append(
            f"CREATE TABLE {name} ({', '.join(f'{c} {kind}' for c, kind in zip(table, kinds, strict=True))});"
        )
        rows = [f"({', '.join(map(_literal, row))})" for row in table.itertuples(index=False)]
        statements += [
            f"INSERT INTO {name} VALUES\n" + ",\n".join(rows[i : i + 400]) + ";" for i in range(0, len(rows), 400)
        ]
        statements.append(f"CREATE INDEX {name}_key ON {name} ({', '.join(table.columns[:2])});")
    return "\n".join(statements) + "\n"


def query(tariff: Tariff) -> str:
    """Prices a table `quotes`, which has a unique `quote_id` and a column for each factor."""
    starts, members = first_rows(tariff.factors).tolist(), len(tariff.weights)
    look_ups = [
        _look_up(t, factor, start) for t, (factor, start) in enumerate(zip(tariff.factors, starts, strict=True))
    ]
    stages = {"picked": "\nUNION ALL ".join(look_ups)}
    for member in range(members):
        stages |= _member(tariff, member)
    together = " UNION ALL ".join(f"SELECT quote_id, x0 FROM m{member}_done" for member in range(members))
    # Without MATERIALIZED, an engine that substitutes each stage into the next builds an expression of enormous size.
    return (
        "WITH "
        + ",\n".join(f"{name} AS MATERIALIZED (\n{select})" for name, select in stages.items())
        + (
            f"\nSELECT quote_id, avg(exp(x0)) AS frequency FROM ({together}) AS members GROUP BY quote_id ORDER BY "
            "quote_id;\n"
        )
    )


def _literal(value: object) -> str:
    """Numbers carry an exponent, or DuckDB would read them as decimals of limited range."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f"{value:.17e}" if isinstance(value, float) else str(value)


def _look_up(t: int, factor: Factor, start: int) -> str:
    column = 'q."' + factor.name.replace('"', '""') + '"'
    if factor.kind == "categorical":
        join = f"tariff_levels AS f ON f.factor = {t} AND f.level = CAST({column} AS VARCHAR)"
    else:
        join = f"tariff_bands AS f ON f.factor = {t} AND {column} >= f.at_least AND {column} < f.below"
    unseen = start + factor.unseen_row
    missing = start + factor.missing_row if factor.exposure[factor.missing_row] else unseen
    return (
        f"SELECT q.quote_id, CASE WHEN {column} IS NULL THEN {missing} ELSE coalesce(f.table_row, {unseen}) END AS "
        f"table_row FROM quotes AS q LEFT JOIN {join}"
    )


def _member(tariff: Tariff, member: int) -> dict[str, str]:
    width, heads = tariff.values.shape[2], tariff.weights.shape[2]
    attended = [
        f"(sum(v{i}) + {_literal(tariff.cls_value[member, 0, i])}) / (sum(w{i * heads // width}) + 1) AS x{i}"
        for i in range(width)
    ]
    selects = [
        f"SELECT quote_id, {', '.join(attended)} FROM picked JOIN tariff_rows AS r ON r.member = {member} AND "
        "r.table_row = picked.table_row GROUP BY quote_id"
    ]
    kept: list[str] = []

    def stage(columns: Iterable[str]) -> None:
        selects.append(f"SELECT quote_id, {', '.join([*columns, *kept])} FROM m{member}_{len(selects) - 1}")

    def each(formula: Callable[[int], str]) -> list[str]:
        return [f"{formula(i)} AS x{i}" for i in range(width)]

    for step in tariff.steps:
        xs = [f"x{i}" for i in range(width)]
        if step.kind in ("linear", "scale"):
            columns = _affine(step, member)
            width = len(columns)
            stage(columns)
        elif step.kind == "standardise":
            stage([*xs, f"({' + '.join(xs)}) / {width} AS centre"])
            stage(
                [
                    *xs,
                    "centre",
                    f"sqrt(({' + '.join(f'({x} - centre) * ({x} - centre)' for x in xs)}) / {width} + {NORM_EPSILON}) "
                    "AS size",
                ]
            )
            stage(each(lambda i: f"(x{i} - centre) / size"))
        elif step.kind == "gelu":
            stage(each(lambda i: _gelu(f"x{i}")))
        elif step.kind == "keep":
            stage([*xs, *(f"x{i} AS k{i}" for i in range(width))])
            kept = [f"k{i}" for i in range(width)]
        else:
            kept = []
            stage(each(lambda i: f"x{i} + k{i}"))
    return {
        f"m{member}_{'done' if place == len(selects) - 1 else place}": select for place, select in enumerate(selects)
    }


def _affine(step: Step, member: int) -> list[str]:
    assert step.weight is not None and step.bias is not None
    weight, columns = step.weight[member], []
    for j, bias in enumerate(step.bias[member, 0]):
        terms = enumerate(weight[:, j]) if step.kind == "linear" else [(j, weight[0, j])]
        columns.append(" + ".join([*(f"x{i} * {w:.9e}" for i, w in terms), f"{bias:.12e}"]) + f" AS x{j}")
    return columns


def _gelu(x: str) -> str:
    """x Phi(x) = max(x, 0) - |x| erfc(|x| / sqrt 2) / 2"""
    polynomial = "0"
    for term in reversed(_ERF_TERMS):
        polynomial = f"({term:.9e} + {polynomial}) / (1 + {_ERF_SCALE / 2**0.5:.12e} * abs({x}))"
    return f"({x} + abs({x}) * (1 - {polynomial} * exp(-{x} * {x} / 2))) / 2"
