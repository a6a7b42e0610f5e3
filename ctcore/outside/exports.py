"""Reads a tariff that ctcore exported: the zip, or the calculator in it."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import get_args

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor, unseen_rows
from ctcore.models.manual.parents import Parents
from ctcore.outside.context import FileContext, is_numeric
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tables.grids import SheetGrid
from ctcore.outside.tariff import OutsideTariff, PairTable
from ctcore.outside.trained.onnx_graphs import NEEDS_HISTORY, NEEDS_PRIOR, NEW_BUSINESS, WITHOUT_TAX, read_onnx
from ctcore.portfolio.adopted import Gives
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT
from ctcore.portfolio.sources.reading import check_workbook_size
from ctcore.tariff.merging import banded
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.writers import listing
from ctcore.tariff.writers.formulas import BASE_SHEET, FIRST_ROW, HISTORY_SHEET, SETTINGS

AGREEMENT = 1e-5  # with the test quotes, to which the export itself is held
_GUARDED = " after apostrophe"
_PREFIX = "relativity"


@dataclass(frozen=True)
class _Listing:
    """An export's tables, as text under the headings of its CSV files."""

    bases: dict[str, str]  # by the heading of a cover's relativities
    one_way: dict[str, pd.DataFrame]  # by factor
    two_way: list[pd.DataFrame]
    pricing: dict[str, str]


def read_export(path: Path, context: FileContext) -> OutsideRates:
    """Read an export's tables, or its ONNX file if tables alone do not give its prices."""
    check_workbook_size(path)
    with zipfile.ZipFile(path) as archive:
        # It may have been unpacked, and packed again with its folder.
        roots = [PurePosixPath(name).parent for name in archive.namelist() if name.endswith("test_quotes.json")]
        if not roots:
            raise InputError(
                f"{path.name} is not a tariff that ctcore exported, or is the export of a model that has no exact "
                "tables or ONNX file. Give the workbook, table or model file itself, not a zip of it."
            )

        root = min(roots, key=lambda folder: len(folder.parts))
        if str(root / "history/rule.csv") in archive.namelist():
            raise InputError(NEEDS_HISTORY)

        def content(name: str) -> bytes:
            try:
                return archive.read(str(root / name))
            except KeyError as error:
                raise InputError(f"{path.name} lacks {name}. Export the tariff again.") from error

        def table(name: str) -> pd.DataFrame:
            return pd.read_csv(io.BytesIO(content(f"tables/{name}")), dtype=str, na_filter=False, encoding="utf-8-sig")

        names = {PurePosixPath(n).name for n in archive.namelist() if PurePosixPath(n).parent == root / "tables"}
        if "index.csv" not in names or "cover_share" in (bases := table("base_rates.csv")):
            return read_onnx(content("tariff.onnx"), context)
        index = table("index.csv")
        if names - {*index["file"], "index.csv", "base_rates.csv", "pricing.csv"}:
            return read_onnx(content("tariff.onnx"), context)  # it has a step that tables alone would leave out
        is_pair = index["second_factor"] != ""
        factors = index.loc[~is_pair, "factor"].str.replace(r"^'(?=\s*[=+\-@]|[\t\r])", "", regex=True)
        tables = _Listing(
            dict(zip(bases["column"], bases["base_rate"], strict=True)),
            {factor: table(name) for factor, name in zip(factors, index.loc[~is_pair, "file"], strict=True)},
            [table(name) for name in index.loc[is_pair, "file"]],
            table("pricing.csv").iloc[0].to_dict() if "pricing.csv" in names else {},
        )
        quotes = pd.DataFrame(json.loads(content("test_quotes.json")))
    expected = next(name for name in quotes.columns[::-1] if name.removeprefix("expected_") in get_args(Gives))
    tariff = _tariff(tables, expected.removeprefix("expected_"), context)
    if set(tariff.inputs) <= set(quotes):  # those of a derived factor hold the columns that it comes from
        rates = tariff.by_cover(quotes).sum(1)
        current = quotes[CURRENT].to_numpy(float) if CURRENT in quotes else np.nan
        prices = tariff.pricing.price(rates, current) if tariff.pricing else rates
        if not np.allclose(prices, quotes[expected], rtol=AGREEMENT, atol=0):
            raise InputError(
                f"The tables of {path.name} do not give the prices of its own test quotes, so it has been changed. "
                "Export it again. To adopt other relativities, edit its calculator.xlsx and give that."
            )
    return _tied(tariff, context)


def is_calculator(sheets: list[SheetGrid]) -> bool:
    return [sheet.name for sheet in sheets[:4]] == ["About", "Calculator", "Test quotes", BASE_SHEET]


def read_calculator(sheets: list[SheetGrid], context: FileContext) -> OutsideTariff:
    """Read the tables of an export's calculator.xlsx."""
    if any(sheet.name == HISTORY_SHEET for sheet in sheets):
        raise InputError(NEEDS_HISTORY)
    sheets = [sheet for sheet in sheets if sheet.name != "Build-up"]  # its figures are in the tables already
    texts = ([["" if cell.fault else cell.text for cell in row] for row in sheet.rows] for sheet in sheets)
    _, calculator, _, base_sheet, *table_sheets = texts
    if "Cover share" in base_sheet[FIRST_ROW - 1]:
        raise InputError(
            f"{NEEDS_PRIOR} If the portfolio has that column, give the export's zip and not its calculator."
        )
    rows = [row[:2] for row in base_sheet[FIRST_ROW:]]
    end = rows.index(["", ""]) if ["", ""] in rows else len(rows)
    covers = ["" if cover == "All claims" and end == 1 else cover for cover, _ in rows[:end]]
    columns = [f"{_PREFIX} {cover}".strip() for cover in covers]
    settings = {label: name for name, label in SETTINGS.items()}
    pricing = {settings.get(label, label): value for label, value in rows[end:] if label}
    if any(row[0] == ADD_ON_PREMIUM for row in calculator):
        pricing["has_add_ons"] = "True"
    one_way, two_way = {}, []
    for cells in table_sheets:
        header = cells[FIRST_ROW - 1] if len(cells) > FIRST_ROW else [""]
        names = [name.lower().replace(" ", "_") for name in header]
        if names[0] not in ("match", "first_group"):
            raise InputError(
                f"{context.file} has a sheet that is not one of the export's tables. Give the zip instead."
            )
        start = 3 if names[0] == "match" else 2
        names[start : start + len(columns)] = columns
        table = pd.DataFrame(cells[FIRST_ROW:], columns=names)
        if names[0] == "match":
            one_way[cells[0][0]] = table
        else:
            two_way.append(table)
    bases = {column: rate for column, (_, rate) in zip(columns, rows, strict=False)}
    prices = [row[0].partition(" for ")[0].lower() for row in calculator if " for " in row[0]]
    gives = prices[-1] if prices else ""
    return _tied(_tariff(_Listing(bases, one_way, two_way, pricing), gives, context), context)


def _tariff(tables: _Listing, gives: str, context: FileContext) -> OutsideTariff:
    if unknown := set(tables.pricing) - set(PremiumRule.model_fields):
        raise InputError(f"{context.file} has a pricing step, {min(unknown)!r}, that cannot be read from it.")
    if "tax" in tables.pricing:
        context.note(WITHOUT_TAX)
    try:
        return _parsed(tables, gives)
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"The tables of {context.file} are not as ctcore wrote them. Export it again.") from error


def _parsed(tables: _Listing, gives: str) -> OutsideTariff:
    columns = list(tables.bases)
    factors, ordered = zip(*(_factor(name, table) for name, table in tables.one_way.items()), strict=True)
    pairs = []
    for j, table in enumerate(tables.two_way):
        group = listing.group_column(j)
        first, second = (t for t, rows in enumerate(ordered) if group in rows)
        down, across = (table[name].to_numpy(int) - 1 for name in ("first_group", "second_group"))
        values = np.zeros((down.max() + 1, across.max() + 1, len(columns)))
        values[down, across] = table[columns].to_numpy(object).astype(float)
        if not (values > 0).all():
            raise ValueError("A two-way table is not complete.")
        groups = [(ordered[t][group].to_numpy(int) - 1).tolist() for t in (first, second)]
        pairs.append(PairTable(pair=(first, second), first=groups[0], second=groups[1], relativities=values.tolist()))
    relativities = np.concatenate([rows[columns].replace("", "nan").to_numpy(object).astype(float) for rows in ordered])
    if (relativities < 0).any():
        raise ValueError("A relativity is negative.")
    return OutsideTariff.model_validate(
        {
            "gives": gives if gives in get_args(Gives) else None,
            "factors": factors,
            "covers": [column.removeprefix(_PREFIX).removeprefix(" ") for column in columns],
            "base": [float(rate) for rate in tables.bases.values()],
            "relativities": [[None if np.isnan(value) else value for value in row] for row in relativities.tolist()],
            "pairs": pairs,
            "pricing": {name: value for name, value in tables.pricing.items() if value} or None,
        }
    )


def _factor(name: str, table: pd.DataFrame) -> tuple[Factor, pd.DataFrame]:
    """Return a table's factor, and the table's row for each of the factor's."""
    kinds = table["match"].str.removesuffix(_GUARDED)
    missing = table[kinds == listing.MISSING].iloc[[0]]
    if "at_least" in table:
        bands = table[kinds == listing.BAND]
        cuts = [float(edge) for edge in bands["below"].iloc[:-1]]
        if cuts != sorted(cuts) or cuts != [float(edge) for edge in bands["at_least"].iloc[1:]]:
            raise ValueError("The bands do not follow one another.")
        return banded(name, cuts), pd.concat([bands, missing, missing])  # no number is unseen
    text = table["level"].mask(table["match"].str.endswith(_GUARDED), table["level"].str[1:])
    is_level, is_start = kinds == listing.LEVEL, kinds == listing.CODE_START
    keys = table.loc[is_start, "code_length"] + ":" + text[is_start]
    # Starts of codes that are priced alike share a row.
    figures = table[is_start].drop(columns=["match", "level", "code_length"])
    places, _ = pd.factorize(pd.Series(list(figures.itertuples(index=False, name=None)), dtype=object))
    firsts = np.unique(places, return_index=True)[1]
    prefixes = dict(zip(keys, (places + is_level.sum()).tolist(), strict=True))
    parents = Parents(names=list(text[is_start].iloc[firsts]), prefixes=prefixes)
    factor = Factor(name=name, kind="categorical", levels=list(text[is_level]), parents=parents)
    other = table[kinds == listing.OTHER].iloc[[0]]
    return factor, pd.concat([table[is_level], table[is_start].iloc[firsts], missing, other])


def _tied(tariff: OutsideTariff, context: FileContext) -> OutsideTariff:
    """Return the tariff under the portfolio's names."""
    factors = []
    for factor, unseen_row in zip(tariff.factors, unseen_rows(tariff.factors), strict=True):
        if column := context.column_named(factor.name):
            factors.append(factor.model_copy(update={"name": column}))
            values = context.counts(column)
            unseen = values[factor.rows_of(values.index.to_series()) == factor.unseen_row]
            if len(unseen) and None not in tariff.relativities[unseen_row]:
                context.note(
                    f"The export's row for other values of {column} prices {unseen.sum():,} of the portfolio's rows, "
                    f"such as those with {str(unseen.index[0])!r}."
                )
            continue
        fits = {
            name: context.level_fit(factor.levels, name) if factor.levels else is_numeric(context.policies[name]) / 2
            for name in context.policies
        }
        context.ask_column(factor.name, f"The export's factor {factor.name!r}", fits, {})
    context.raise_questions()
    if len({factor.name for factor in factors}) < len(factors):
        raise InputError("Two of the export's factors were given the same column.")
    if tariff.pricing and tariff.pricing.has_limits:
        context.note(NEW_BUSINESS)
    return OutsideTariff.model_validate(dict(tariff) | {"factors": factors})
