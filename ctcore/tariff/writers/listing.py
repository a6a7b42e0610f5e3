"""A rate book's tables as a person or a rating engine reads them, and as CSV files."""

import decimal
import re

import numpy as np
import pandas as pd

from ctcore.indication.build_up import BuildUp
from ctcore.tariff.bands import JUST_ABOVE_NIL
from ctcore.tariff.rate_book import RateBook

# What a row is for. A value takes the first row that it matches.
LEVEL, CODE_START, BAND, MISSING, OTHER = "level", "code start", "band", "missing", "other"
_FORMULA = r"\s*[=+\-@]|[\t\r]"  # how text starts that a spreadsheet would run
GUARD = rf"^'(?={_FORMULA})"  # the apostrophe that our own files put before it
_TYPED = decimal.Context(prec=13, rounding=decimal.ROUND_CEILING)


def as_typed(edge: float) -> float:
    """Return a band's edge as a spreadsheet can hold it.

    Spreadsheets take 0.3 for 0.30000000000000004. Rounded up, an edge parts numbers of 13 figures as it did. It
    never passes a whole number, so it parts all of those as it did too.
    """
    rounded = min(float(_TYPED.create_decimal(repr(edge))), float(np.ceil(edge)))
    return max(rounded, JUST_ABOVE_NIL) if edge > 0 else rounded


def relativity_columns(book: RateBook) -> list[str]:
    return [f"relativity {peril}".strip() for peril in book.perils]


def one_way(book: RateBook, t: int) -> pd.DataFrame:
    """Return a factor's table: `match`, two columns of what is matched, the relativities, and any pairs' groups.

    A short tariff's levels that are priced alike stand together, with the same number in a last column, `group`.
    """
    factor = book.factors[t]
    if factor.kind == "categorical":
        starts = [(key.split(":", 1), row) for key, row in factor.parents.prefixes.items()]
        starts.sort(key=lambda entry: (-len(entry[0][1]), entry[0][1]))
        table = pd.DataFrame(
            [
                *((LEVEL, level, None, row) for row, level in enumerate(factor.levels)),
                *((CODE_START, start, int(length), row) for (length, start), row in starts),
                (MISSING, None, None, factor.missing_row),
                (OTHER, None, None, factor.unseen_row),
            ],
            columns=["match", "level", "code_length", "row"],
        ).astype({"level": "str", "code_length": "Int64"})
    else:
        edges = [as_typed(cut) for cut in factor.cuts]
        table = pd.DataFrame(
            {
                "match": [BAND] * len(factor.points) + [MISSING],
                "at_least": [np.nan, *edges, np.nan],
                "below": [*edges, np.nan, np.nan],
                "row": range(factor.missing_row + 1),
            }
        )
    rows = table.pop("row").to_numpy()
    table[relativity_columns(book)] = book.tables[t][rows]
    for j, grid in enumerate(book.pairs):
        for axis, groups in zip(grid.pair, (grid.first, grid.second), strict=True):
            if axis == t:
                table[group_column(j)] = groups[rows] + 1
    if book.is_short and factor.kind == "categorical":
        table["group"] = table.groupby(relativity_columns(book), dropna=False).ngroup() + 1
        count = len(factor.levels)
        table = pd.concat([table[:count].sort_values("group", kind="stable"), table[count:]], ignore_index=True)
    return table


def group_column(j: int) -> str:
    return f"group_in_pair_{j + 1}"


def two_way(book: RateBook, j: int) -> pd.DataFrame:
    """Return a two-way table, with a row for each pair of groups."""
    values = book.pairs[j].values
    first, second = np.indices(values.shape[:2]).reshape(2, -1) + 1
    table = pd.DataFrame({"first_group": first, "second_group": second})
    table[relativity_columns(book)] = values.reshape(len(table), -1)
    return table


def table_names(book: RateBook) -> list[str]:
    """Return the names of the factors' tables and then the pairs', fit to name a file or a sheet."""
    plain = [re.sub(r"[^A-Za-z0-9]+", "_", factor.name).strip("_") for factor in book.factors]
    names = [f"{t + 1:02}_{name}" for t, name in enumerate(plain)]
    names += [f"pair_{j + 1}_" + "_x_".join(plain[t][:10] for t in grid.pair) for j, grid in enumerate(book.pairs)]
    return [name[:31].rstrip("_") for name in names]


def csv_files(book: RateBook) -> dict[str, str]:
    """Return the text of each CSV file, by its name."""
    names, factors = [f"{name}.csv" for name in table_names(book)], [factor.name for factor in book.factors]
    keys = [*([name, None] for name in factors), *([factors[t] for t in grid.pair] for grid in book.pairs)]
    index = pd.DataFrame(keys, names, ["factor", "second_factor"], dtype="str").reset_index(names="file")
    base = pd.DataFrame({"column": relativity_columns(book), "base_rate": book.base})
    if book.prior_col:
        base["cover_share"] = book.cover_shares
    tables = {"index.csv": index, "base_rates.csv": base}
    if book.pricing:
        unused = set() if book.adds_to_premium else {"tax", "has_add_ons"}
        tables["pricing.csv"] = pd.DataFrame([book.pricing.model_dump(exclude=unused)])
    listed = [*(one_way(book, t) for t in range(len(factors))), *(two_way(book, j) for j in range(len(book.pairs)))]
    tables |= dict(zip(names, listed, strict=True))
    return {name: as_csv(table) for name, table in tables.items()}


def build_up_file(build_up: BuildUp) -> str:
    """Return the text of a CSV file of a build-up's figures, which can be read as a build-up again."""
    return as_csv(build_up.as_table().astype(dict.fromkeys(["cover", "column", "level"], "str")))


def as_csv(table: pd.DataFrame) -> str:
    """Return a table's CSV file. Text that a spreadsheet would run gets an apostrophe, and any `match` says so."""
    table, marked = table.copy(), np.full(len(table), False)
    for name in table.columns.intersection(["level", "factor", "second_factor", "cover", "column", "peril", "kind"]):
        text = table[name]
        risky = (text.str.match(_FORMULA) & ~text.str.fullmatch(r"[+-]?[\d.,]+")).to_numpy(bool)
        table[name], marked = text.mask(risky, "'" + text), marked | risky
    if "match" in table:
        table.loc[marked, "match"] += " after apostrophe"
    return str(table.to_csv(index=False, lineterminator="\r\n", float_format=_as_text))


def _as_text(number: float) -> str:
    """Write a number to 15 figures, which hides noise in its last bit, or in full if it is whole."""
    return f"{number:z.0f}" if float(number).is_integer() and abs(number) < 1e21 else f"{number:.15g}"
