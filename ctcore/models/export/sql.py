"""A tariff as tables and one query, in SQL that needs only exp, ln and sqrt."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ctcore.models.export.tariff import Attention, Step, Tariff
from ctcore.models.format_1 import NORM_EPSILON
from ctcore.models.tables.factors import Factor, first_rows

# Abramowitz and Stegun's formula 7.1.26 for erf, which SQLite lacks. It is good to 1.5e-7.
_ERF_SCALE, _ERF_TERMS = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def tables(tariff: Tariff) -> dict[str, pd.DataFrame]:
    """`tariff_levels`, `tariff_parents` and `tariff_bands` give a value's table row. The others hold its numbers."""
    levels, parents, bands = [], [], []
    starts = first_rows(tariff.factors).tolist()
    for t, (factor, start) in enumerate(zip(tariff.factors, starts, strict=True)):
        levels += [(t, level, start + row) for row, level in enumerate(factor.levels)]
        parents += [(t, prefix, start + row) for prefix, row in factor.parents.prefixes.items()]
        low, high = factor.reach or (-1e300, 1e300)
        edges = [low, *factor.cuts, float(np.nextafter(high, np.inf))]
        bands += [(t, edges[row], edges[row + 1], start + row) for row in range(len(factor.points))]
    # An entry of a two-way table is the sum of its two rows' parts.
    axes, pairs = [], []
    for k, grid in enumerate(tariff.tables):
        for t, parts in zip(grid.pair, (grid.first * grid.values.shape[1], grid.second), strict=True):
            axes += [(starts[t] + row, k, part) for row, part in enumerate(parts.tolist())]
        pairs += [(k, entry, effect) for entry, effect in enumerate(grid.values.ravel().tolist())]
    found = {
        "tariff_levels": _frame(levels, factor=int, level=str, table_row=int),
        "tariff_parents": _frame(parents, factor=int, prefix=str, table_row=int),
        "tariff_bands": _frame(bands, factor=int, at_least=float, below=float, table_row=int),
        "tariff_effects": _frame(list(enumerate(tariff.effects.tolist())), table_row=int, effect=float),
        "tariff_axes": _frame(axes, table_row=int, pair=int, part=int),
        "tariff_pairs": _frame(pairs, pair=int, entry=int, effect=float),
    }
    if network := tariff.network:
        members, n_rows, heads = network.weights.shape
        rows: dict[str, object] = {
            "member": np.repeat(np.arange(members), n_rows),
            "table_row": np.tile(np.arange(n_rows), members),
        }
        rows |= {f"w{h}": network.weights[..., h].ravel() for h in range(heads)}
        rows |= {f"v{i}": network.values[..., i].ravel() for i in range(network.values.shape[2])}
        found["tariff_rows"] = pd.DataFrame(rows)
    return found


def _frame(rows: list[Any], **kinds: type) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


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
    """Prices a table `quotes`, which has a unique `quote_id`, a column for each factor, and any prior rate."""
    starts = first_rows(tariff.factors).tolist()
    look_ups = [
        _look_up(t, factor, start) for t, (factor, start) in enumerate(zip(tariff.factors, starts, strict=True))
    ]
    stages = {
        "picked": "\nUNION ALL ".join(look_ups),
        "entries": "SELECT quote_id, pair, sum(part) AS entry FROM picked JOIN tariff_axes USING (table_row) "
        "GROUP BY quote_id, pair",
    }
    logs = [
        "SELECT quote_id, effect FROM picked JOIN tariff_effects USING (table_row)",
        "SELECT quote_id, effect FROM entries JOIN tariff_pairs USING (pair, entry)",
    ]
    if tariff.network:
        members = range(len(tariff.network.weights))
        for member in members:
            stages |= _member(tariff.network, member)
        together = " UNION ALL ".join(f"SELECT quote_id, x0 FROM m{member}_done" for member in members)
        logs.append(f"SELECT quote_id, ln(avg(exp(x0))) FROM ({together}) AS members GROUP BY quote_id")
    if tariff.prior_col:
        # A quote with no prior rate gets no price.
        prior = _quoted(tariff.prior_col)
        logs.append(f"SELECT quote_id, CASE WHEN {prior} > 0 THEN ln({prior}) END FROM quotes AS q")
    price = f"CASE WHEN count(effect) = count(*) THEN exp({_literal(tariff.offset)} + sum(effect)) END"
    # Without MATERIALIZED, an engine that substitutes each stage into the next builds an expression of enormous size.
    named = ",\n".join(f"{name} AS MATERIALIZED (\n{select})" for name, select in stages.items())
    steps = "\nUNION ALL ".join(logs)
    total = f"SELECT quote_id, {price} AS frequency FROM (\n{steps}) AS steps GROUP BY quote_id ORDER BY quote_id"
    return f"WITH {named}\n{total};\n"


def _quoted(column: str) -> str:
    return 'q."' + column.replace('"', '""') + '"'


def _literal(value: object) -> str:
    """Numbers carry an exponent, or DuckDB would read them as decimals of limited range."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f"{value:.17e}" if isinstance(value, float) else str(value)


def _look_up(t: int, factor: Factor, start: int) -> str:
    column, found = _quoted(factor.name), ["f.table_row"]
    if factor.kind == "categorical":
        text = f"CAST({column} AS VARCHAR)"
        joins = f"tariff_levels AS f ON f.factor = {t} AND f.level = {text}"
        for end in factor.parents.prefix_lengths():
            key = f"CAST(length({text}) AS VARCHAR) || ':' || substr({text}, 1, {end})"
            joins += f" LEFT JOIN tariff_parents AS p{end} ON p{end}.factor = {t} AND p{end}.prefix = {key}"
            found.append(f"p{end}.table_row")
    else:
        joins = f"tariff_bands AS f ON f.factor = {t} AND {column} >= f.at_least AND {column} < f.below"
    unseen = start + factor.unseen_row
    missing = start + factor.missing_row if factor.exposure[factor.missing_row] else unseen
    return (
        f"SELECT q.quote_id, CASE WHEN {column} IS NULL THEN {missing} ELSE coalesce({', '.join(found)}, {unseen}) END "
        f"AS table_row FROM quotes AS q LEFT JOIN {joins}"
    )


def _member(network: Attention, member: int) -> dict[str, str]:
    width, heads = network.values.shape[2], network.weights.shape[2]
    attended = [
        f"(sum(v{i}) + {_literal(network.cls_value[member, 0, i])}) / (sum(w{i * heads // width}) + 1) AS x{i}"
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

    for step in network.steps:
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
