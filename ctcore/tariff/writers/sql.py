"""A rate book as tables and one query, in SQL that needs only exp, ln and sqrt.

No name of ours is a reserved word in any of the dialects, so only the user's names are quoted.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ctcore.models.manual.factors import Factor, first_rows
from ctcore.models.networks.settings import NORM_EPSILON
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT, PREMIUM_TAX, PRICE_PAID
from ctcore.portfolio.spelling import FLAGS
from ctcore.tariff.bands import JUST_ABOVE_NIL
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.tables import Attention, NetworkStep
from ctcore.tariff.writers.dialects import PORTABLE, Dialect

MOST = 1e300  # the largest number that every database reads
# Abramowitz and Stegun's formula 7.1.26 for erf, which SQLite lacks. It is good to 1.5e-7.
_ERF_SCALE, _ERF_TERMS = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def tables(book: RateBook) -> dict[str, pd.DataFrame]:
    """Return the tables that the query reads, by name.

    The levels, spellings, parents and bands give a value's table row. The other tables hold its numbers.
    """
    levels, spellings, parents, bands = [], [], [], []
    starts = first_rows(book.factors).tolist()
    for t, (factor, start) in enumerate(zip(book.factors, starts, strict=True)):
        levels += [(t, level, start + row) for level, row in _trimmed_levels(factor).items()]
        spellings += [(t, spelling, start + row) for spelling, row in _spellings(factor).items()]
        for key, row in factor.parents.prefixes.items():
            length, _, prefix = key.partition(":")
            parents.append((t, prefix, len(prefix), int(length), start + row))
        edges = [-MOST, *(max(cut, JUST_ABOVE_NIL) if cut > 0 else cut for cut in factor.cuts), MOST]
        bands += [(t, edges[row], edges[row + 1], start + row) for row in range(len(factor.points))]
    effects = [(row, k, np.log(value or 1), value > 0) for (row, k), value in np.ndenumerate(book.relativities)]
    effects = [effect for effect in effects if not np.isnan(effect[2])]  # a quote that finds none gets no price
    # An entry of a two-way table is the sum of its two rows' parts.
    axes, pairs = [], []
    for j, grid in enumerate(book.pairs):
        for t, parts in zip(grid.pair, (grid.first * grid.values.shape[1], grid.second), strict=True):
            axes += [(starts[t] + row, j, part) for row, part in enumerate(parts.tolist())]
        logs = np.log(grid.values.reshape(-1, len(book.perils)))
        pairs += [(j, entry, k, effect) for (entry, k), effect in np.ndenumerate(logs) if effect]
    perils = list(zip(range(len(book.perils)), book.base, book.cover_shares, book.perils, strict=True))
    by_name = {
        "tariff_perils": _frame(perils, peril_no=int, base_rate=float, cover_share=float, peril_name=str),
        "tariff_levels": _frame(levels, factor_no=int, level_name=str, table_row=int),
        "tariff_spellings": _frame(spellings, factor_no=int, spelling=str, table_row=int),
        "tariff_parents": _frame(
            parents, factor_no=int, code_start=str, start_length=int, code_length=int, table_row=int
        ),
        "tariff_bands": _frame(bands, factor_no=int, at_least=float, below=float, table_row=int),
        "tariff_effects": _frame(effects, table_row=int, peril_no=int, effect=float, covered=int),
        "tariff_axes": _frame(axes, table_row=int, pair_no=int, entry_part=int),
        "tariff_pairs": _frame(pairs, pair_no=int, entry_no=int, peril_no=int, effect=float),
    }
    for n, (_, network) in enumerate(book.networks):
        members, n_rows, heads = network.weights.shape
        rows: dict[str, object] = {
            "member_no": np.repeat(np.arange(members), n_rows),
            "table_row": np.tile(np.arange(n_rows), members),
        }
        rows |= {f"w{h}": network.weights[..., h].ravel() for h in range(heads)}
        rows |= {f"v{i}": network.values[..., i].ravel() for i in range(network.values.shape[2])}
        by_name[f"tariff_network_{n}"] = pd.DataFrame(rows)
    return by_name


def _trimmed_levels(factor: Factor) -> dict[str, int]:
    """Return each level's row, without trailing spaces: SQL Server ignores them, and fixed-width columns add them."""
    rows: dict[str, int] = {}
    for row, level in enumerate(factor.levels):
        rows.setdefault(level.rstrip(" "), row)
    return rows


def _spellings(factor: Factor) -> dict[str, int]:
    """Return the row of each level that a boolean or a number may stand for, by its `_plain` text."""
    numbers = [level for level in factor.levels if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", level)]
    if not numbers and not any(level.lower() in FLAGS for level in factor.levels):
        return {}
    plain = [re.sub(r"^(-?)0+(?=[0-9])", r"\1", n.rstrip("0").rstrip(".") if "." in n else n) for n in numbers]
    spellings = sorted({*plain, "true", "false", "1", "0"})
    rows = factor.rows_of(pd.Series(spellings, dtype=object)).tolist()
    return {spelling: row for spelling, row in zip(spellings, rows, strict=True) if row < len(factor.levels)}


def _frame(rows: list[Any], **kinds: type) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


def create_tables(book: RateBook, dialect: Dialect = PORTABLE) -> str:
    """Return a script that creates and fills the tables."""
    return "".join(table_statements(book, dialect))


def table_statements(book: RateBook, dialect: Dialect) -> list[str]:
    """Return the statements that create and fill the tables."""
    statements = []
    kinds = {"i": "INTEGER", "f": dialect.number}
    writers: dict[str, Callable[[Any], str]] = {"i": str, "f": lambda value: dialect.value(_number(value))}
    for name, table in tables(book).items():
        columns = [f"{title} {kinds.get(column.dtype.kind, dialect.text_column)}" for title, column in table.items()]
        statements.append(f"CREATE TABLE {name} ({', '.join(columns)});")
        cells = [map(writers.get(column.dtype.kind, dialect.literal), column.tolist()) for _, column in table.items()]
        rows = [f"({', '.join(row)})" for row in zip(*cells, strict=True)]
        statements += [
            f"INSERT INTO {name} VALUES\n" + ",\n".join(rows[i : i + 400]) + ";" for i in range(0, len(rows), 400)
        ]
        if dialect.has_indexes:
            statements.append(f"CREATE INDEX {name}_key ON {name} ({', '.join(table.columns[:2])});")
    return [f"{statement}\n" for statement in statements]


def query(book: RateBook) -> str:
    """Return a query that prices a table `quotes`, which has a unique `quote_id`, the factors, and any other inputs.

    A quote gets no price unless it finds exactly one row for each factor.
    """
    starts = first_rows(book.factors).tolist()
    look_ups = [
        _look_up(t, factor, start, _value(book, factor))
        for t, (factor, start) in enumerate(zip(book.factors, starts, strict=True))
    ]
    stages = {"picked": "\nUNION ALL ".join(look_ups)}
    logs = [
        "SELECT p.quote_id, e.peril_no, e.effect, e.covered, 1 AS looked_up FROM picked AS p "
        "JOIN tariff_effects AS e ON e.table_row = p.table_row"
    ]
    if book.pairs:
        stages["entries"] = (
            "SELECT p.quote_id, a.pair_no, sum(a.entry_part) AS entry_no FROM picked AS p "
            "JOIN tariff_axes AS a ON a.table_row = p.table_row GROUP BY p.quote_id, a.pair_no"
        )
        logs.append(
            "SELECT e.quote_id, t.peril_no, t.effect, 1 AS covered, 0 AS looked_up FROM entries AS e "
            "JOIN tariff_pairs AS t ON t.pair_no = e.pair_no AND t.entry_no = e.entry_no"
        )
    for n, (k, network) in enumerate(book.networks):
        members = range(len(network.weights))
        for member in members:
            stages |= _member(network, n, member)
        together = " UNION ALL ".join(f"SELECT quote_id, x0 FROM n{n}m{member}_done" for member in members)
        logs.append(
            f"SELECT quote_id, {k} AS peril_no, ln(avg(exp(x0))) AS effect, 1 AS covered, 0 AS looked_up "
            f"FROM ({together}) AS ensemble GROUP BY quote_id"
        )
    steps = "\nUNION ALL ".join(logs)
    stages["by_peril"] = (
        "SELECT quote_id, peril_no, min(covered) AS covered, "
        f"CASE WHEN sum(looked_up) = {len(book.factors)} THEN exp(sum(effect)) END AS relativity "
        f"FROM (\n{steps}) AS steps GROUP BY quote_id, peril_no"
    )
    amount = "r.covered * b.base_rate * r.relativity"
    amounts = f"sum({amount}) AS amount"
    if _has_expenses_apart(book):  # with no ELSE, a quote that has no relativities keeps its NULL
        amounts = (
            f"sum(CASE WHEN r.peril_no < {book.cost_count} THEN {amount} END) AS amount, "
            f"sum(CASE WHEN r.peril_no >= {book.cost_count} THEN {amount} END) AS expenses"
        )
    stages["summed"] = (
        f"SELECT r.quote_id, {amounts}, "
        "sum(r.covered * b.cover_share) AS cover_share FROM by_peril AS r "
        "JOIN tariff_perils AS b ON b.peril_no = r.peril_no GROUP BY r.quote_id"
    )
    for name, amount in _last_steps(book).items():
        stages[name] = (
            f"SELECT s.quote_id, {amount} AS amount FROM {list(stages)[-1]} AS s "
            "JOIN quotes AS q ON q.quote_id = s.quote_id"
        )
    # Without MATERIALIZED, an engine that substitutes each stage into the next builds an expression of enormous size.
    named = ",\n".join(f"{name} AS MATERIALIZED (\n{select})" for name, select in stages.items())
    return (
        f"WITH {named}\nSELECT q.quote_id, s.amount AS {book.output}{_beside_premium(book)} FROM quotes AS q "
        f"LEFT JOIN {list(stages)[-1]} AS s ON s.quote_id = q.quote_id ORDER BY q.quote_id;\n"
    )


def _has_expenses_apart(book: RateBook) -> bool:
    """Say whether a prior or history multiplies the claims, and there are fixed expenses which it must not."""
    return bool(book.prior_col or book.history) and book.cost_count < len(book.perils)


def _beside_premium(book: RateBook) -> str:
    """Return the further columns of the result: the tax and the price paid, if there are add-ons or tax."""
    if not (book.pricing and book.pricing.adds_to_premium):
        return ""
    taxed = f"(s.amount + coalesce(q.{ADD_ON_PREMIUM}, 0))" if book.pricing.has_add_ons else "s.amount"
    tax = book.pricing.tax
    return f", {_number(tax)} * {taxed} AS {PREMIUM_TAX}, {_number(1 + tax)} * {taxed} AS {PRICE_PAID}"


def _last_steps(book: RateBook) -> dict[str, str]:
    """Return the steps from the sum of the perils to the price. Each is a formula in the amount before it."""
    steps = {}
    rate, needs = "s.amount", []  # a quote that lacks what it needs gets no price
    if book.prior_col:
        rate += f" * q.{book.prior_col} / coalesce(nullif(s.cover_share, 0), 1)"
        needs.append(f"q.{book.prior_col} > 0")
    if book.history:
        multiplier = "1"
        for stage in book.history.stages:
            actual, expected = (f"q.{name}" for name in stage.inputs)
            kappa, balance = _number(stage.kappa), _number(stage.balance)
            multiplier = (
                f"(({kappa} * {multiplier} + {balance} * coalesce({actual}, 0)) / ({kappa} + coalesce({expected}, 0)))"
            )
            needs.append(f"(({actual} >= 0 AND {expected} >= 0) OR ({actual} IS NULL AND {expected} IS NULL))")
        rate += f" * {multiplier}"
    if needs:
        rate += " + s.expenses" * _has_expenses_apart(book)
        steps["on_prior" if book.prior_col else "on_history"] = f"CASE WHEN {' AND '.join(needs)} THEN {rate} END"
    if pricing := book.pricing:
        loaded = f"{_number(pricing.scale)} * (s.amount + {_number(pricing.fixed_expense)})"
        minimum = _number(pricing.minimum)
        steps["new_business"] = f"CASE WHEN {loaded} < {minimum} THEN {minimum} ELSE {loaded} END"
        limits = []
        for beyond, change in ((">", pricing.cap), ("<", pricing.floor)):
            if change is not None:
                limit = f"{_number(1 + change)} * q.{CURRENT}"
                limits.append(f"WHEN q.{CURRENT} > 0 AND s.amount {beyond} {limit} THEN {limit}")
        if limits:
            steps["limited"] = f"CASE {' '.join(limits)} ELSE s.amount END"
    return steps


def _number(value: float) -> str:
    """Write a number with an exponent, or DuckDB would read it as a decimal of limited range."""
    return f"{value:.17e}"


def _value(book: RateBook, factor: Factor) -> str:
    """Return a quote's value of a factor: its column, or its formula."""

    def column(name: str) -> str:
        return 'q."' + name.replace('"', '""') + '"'

    if not (formula := book.formula_of(factor)):
        return column(factor.name)
    first, second = (f"CAST({column(name)} AS DOUBLE)" for name in formula.columns)
    return f"({first} / nullif({second}, 0))" if formula.kind == "ratio" else f"({first} - {second})"


def _look_up(t: int, factor: Factor, start: int, column: str) -> str:
    if factor.kind == "categorical":
        return _look_up_level(t, factor, start, column)
    # Not an outer join, which BigQuery refuses without an equality between its sides.
    return (
        f"SELECT q.quote_id, f.table_row FROM quotes AS q JOIN tariff_bands AS f ON f.factor_no = {t} "
        f"AND {column} >= f.at_least AND {column} < f.below "
        f"UNION ALL SELECT q.quote_id, {start + factor.missing_row} AS table_row FROM quotes AS q "
        f"WHERE {column} IS NULL"
    )


def _look_up_level(t: int, factor: Factor, start: int, column: str) -> str:
    code = text = f"rtrim(CAST({column} AS VARCHAR))"
    joins, rows, readable = [f"tariff_levels AS f ON f.factor_no = {t} AND f.level_name = {text}"], ["f.table_row"], ""
    if _spellings(factor):
        joins.append(f"tariff_spellings AS s ON s.factor_no = {t} AND s.spelling = lower({_plain(text)})")
        rows.append("s.table_row")
        readable = (
            f" WHERE {column} IS NULL OR f.table_row IS NOT NULL OR s.table_row IS NOT NULL OR NOT {_garbled(text)}"
        )
        if not any("." in level for level in factor.levels):
            code = _plain(text)
    for end in factor.parents.prefix_lengths():
        # Without the start's length, SQL Server would find both "E1" and "E1 ".
        joins.append(
            f"tariff_parents AS p{end} ON p{end}.factor_no = {t} AND p{end}.code_start = substr({code}, 1, {end}) "
            f"AND p{end}.start_length = {end} AND p{end}.code_length = length({code})"
        )
        rows.append(f"p{end}.table_row")
    return (
        f"SELECT q.quote_id, CASE WHEN {column} IS NULL OR length({text}) = 0 THEN {start + factor.missing_row} "
        f"ELSE coalesce({', '.join(rows)}, {start + factor.unseen_row}) END AS table_row "
        f"FROM quotes AS q LEFT JOIN {' LEFT JOIN '.join(joins)}{readable}"
    )


def _plain(text: str) -> str:
    """Return a number without the zeros that end its fraction. One engine writes 2 as 2.0, and another as 2.00."""
    # Only spaces can be trimmed in every engine, so the zeros become spaces for a while.
    no_zeros = f"replace(rtrim(replace({text}, '0', ' ')), ' ', '0')"
    is_decimal = f"{_like_a_number(text)} AND {text} LIKE '%.%' AND lower({text}) NOT LIKE '%e%'"
    return f"CASE WHEN {is_decimal} THEN rtrim(replace({no_zeros} || ' ', '. ', '')) ELSE {text} END"


def _garbled(text: str) -> str:
    """Return whether it is a number whose text may hide a level, as 1.0E7, 1e+07 and 1.2000000476837158 do."""
    forms = " OR ".join(f"lower({text}) LIKE '{form}'" for form in ("%e+%", "%e-%", "%.%e%", f"%.{'_' * 9}%"))
    return f"(lower({text}) = 'nan' OR ({_like_a_number(text)} AND ({forms})))"


def _like_a_number(text: str) -> str:
    firsts = ", ".join(f"'{first}'" for first in "-0123456789")
    return f"substr({text}, 1, 1) IN ({firsts}) AND {text} NOT LIKE '% %'"


def _member(network: Attention, n: int, member: int) -> dict[str, str]:
    width, heads, name = network.values.shape[2], network.weights.shape[2], f"n{n}m{member}"
    attended = [
        f"(sum(v{i}) + {_number(network.cls_value[member, 0, i])}) / (sum(w{i * heads // width}) + 1) AS x{i}"
        for i in range(width)
    ]
    selects = [
        f"SELECT quote_id, {', '.join(attended)} FROM picked JOIN tariff_network_{n} AS r ON r.member_no = {member} "
        "AND r.table_row = picked.table_row GROUP BY quote_id"
    ]
    kept: list[str] = []

    def stage(columns: Iterable[str]) -> None:
        selects.append(f"SELECT quote_id, {', '.join([*columns, *kept])} FROM {name}_{len(selects) - 1}")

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
                    "AS spread",
                ]
            )
            stage(each(lambda i: f"(x{i} - centre) / spread"))
        elif step.kind == "gelu":
            stage(each(lambda i: _gelu(f"x{i}")))
        elif step.kind == "keep":
            stage([*xs, *(f"x{i} AS k{i}" for i in range(width))])
            kept = [f"k{i}" for i in range(width)]
        else:
            kept = []
            stage(each(lambda i: f"x{i} + k{i}"))
    return {f"{name}_{'done' if place == len(selects) - 1 else place}": select for place, select in enumerate(selects)}


def _affine(step: NetworkStep, member: int) -> list[str]:
    assert step.weight is not None and step.bias is not None
    weight, columns = step.weight[member], []
    for j, bias in enumerate(step.bias[member, 0]):
        terms = enumerate(weight[:, j]) if step.kind == "linear" else [(j, weight[0, j])]
        columns.append(" + ".join([*(f"x{i} * {w:.9e}" for i, w in terms), f"{bias:.12e}"]) + f" AS x{j}")
    return columns


def _gelu(x: str) -> str:
    """Return SQL for x Phi(x) = max(x, 0) - |x| erfc(|x| / sqrt 2) / 2."""
    polynomial = "0"
    for term in reversed(_ERF_TERMS):
        polynomial = f"({term:.9e} + {polynomial}) / (1 + {_ERF_SCALE / 2**0.5:.12e} * abs({x}))"
    # PostgreSQL raises an error where exp would underflow.
    tail = f"CASE WHEN abs({x}) < 30 THEN {polynomial} * exp(-{x} * {x} / 2) ELSE 0 END"
    return f"({x} + abs({x}) * (1 - {tail})) / 2"
