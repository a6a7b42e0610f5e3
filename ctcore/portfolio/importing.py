"""Takes a file's tables to a portfolio that can be stored: open, suggest, build and describe."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from ctcore.portfolio import dataset
from ctcore.portfolio.build.building import complete
from ctcore.portfolio.build.cover.exposure import stock_total
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import symbol
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.profiling import profile
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.files import SourceFiles, open_files
from ctcore.portfolio.sources.raw_table import RawTables
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest.asking.rounds import in_one_round
from ctcore.portfolio.suggest.suggesting import suggest_schema
from ctcore.portfolio.summary import LEAST_POLICIES, ColumnProfile, Summary
from ctcore.wording import listed


@dataclass(frozen=True)
class ImportedPortfolio:
    """Everything that is stored of a portfolio."""

    frame: pd.DataFrame
    excluded: pd.DataFrame
    summary: Summary
    claims: pd.DataFrame | None  # as `money` describes, if there are amounts
    left_out: list[str]  # the notes on suggested columns that proved unusable
    personal: pd.DataFrame  # the columns that are never stored, so that they cannot reach a bundle or a backup

    def written(self, folder: Path) -> dict[str, Path]:
        """Write it as a `Dataset` reads it, and return its files by role."""
        return dataset.write_files(folder, self.frame, self.excluded, self.claims)


def import_tables(tables: RawTables, asked: Mapping) -> ImportedPortfolio:
    """Return the portfolio in some tables, or raise `AmbiguityError` with every question that is open."""
    return in_one_round(partial(attempt_import, tables), asked)


def attempt_import(tables: RawTables, asked: Mapping) -> ImportedPortfolio:
    """Return the portfolio in a book or a partition, or raise the questions that can be seen without a guess."""
    notes: list[str] = []
    enquiry = suggest_schema(open_files(tables, asked, asked.cover_flags, notes), asked)
    notes += [*enquiry.left_out, *enquiry.not_taken, *enquiry.notes]
    schema, rows = enquiry.schema, enquiry.laid_out
    built = complete(rows, schema, enquiry.extract, notes)

    frame, counted = built.frame, rows.counted
    columns = [name for name in frame.columns if not name.startswith("_")]
    levels = {name: sorted(frame[name].cat.categories) for name in schema.categorical}
    perils = list(dict.fromkeys([*rows.perils, *asked.known_perils]))
    notes += enquiry.cover_notes
    unit = schema.rate_unit
    if schema.cover.is_volume and not unit.is_time:
        notes.append(
            f"Rates are {unit.per(symbol(schema.currency))}. Another size can be given on import (--rate-per)."
        )
    if schema.incumbent:
        per = "a year" if unit.is_time else unit.per(symbol(schema.currency))
        kind = f"claims {per}" if schema.incumbent_is == "rate" else "expected claim counts"
        notes.append(f"{schema.incumbent} was read as {kind}.")
    notes += _changes(asked, columns, levels)
    policy = frame[schema.policy] if schema.policy else None
    profiles = [profile(enquiry, frame[name], policy) for name in columns]
    keys = cell_keys(frame, schema)
    summary = Summary(
        mapping=enquiry.mapping.with_(levels=levels, columns=columns, known_perils=perils),
        reconciliation=built.reconciliation,
        notes=notes,
        holdout=rows.holdout,
        holdout_rows=pooling.count("holdout", frame[HOLDOUT]),
        segments=[
            each.column for each in profiles if each.column in schema.factors or each.role in ("time", "not-modelled")
        ],
        profile=profiles,
        claims=counted.tally,
        money=built.money,
        unit=unit,
        rows_are_cells=are_cells(profiles, keys, len(frame), lambda: not frame.duplicated(keys).any()),
        years_in_columns=enquiry.files.policies.table.years,
        stock_total=stock_total(enquiry.files.policies, schema),
    )
    personal = [each.column for each in profiles if each.reason == "personal"]
    frame = frame.reset_index(drop=True)
    excluded = _with_used_columns(counted.covered.ledger.excluded_rows(), enquiry.files, schema)
    return ImportedPortfolio(
        frame.drop(columns=personal), excluded, summary, built.claims, enquiry.left_out, frame[personal]
    )


def cell_keys(frame: pd.DataFrame, schema: Schema) -> list[str]:
    """Return the columns that would tell the rows apart as a tariff's cells, or none if the rows are policies."""
    if schema.offers or schema.policy:
        return []
    if schema.cover.rate_unit.is_time and pooling.mean("a row's exposure", frame[EXPOSURE]) < LEAST_POLICIES:
        return []
    return list(dict.fromkeys([*schema.factors, *([schema.time] if schema.time and schema.time in frame else [])]))


def are_cells(profiles: list[ColumnProfile], keys: list[str], rows: int, are_distinct: Callable[[], bool]) -> bool:
    """Say whether the rows are a tariff's cells: one for each of most combinations of the `keys`."""
    combinations = math.prod(each.distinct + bool(each.missing) for each in profiles if each.column in keys)
    return bool(keys) and rows >= combinations / 2 and are_distinct()


def _changes(saved: Mapping, columns: list[str], levels: dict[str, list[str]]) -> list[str]:
    """Return how the file differs from the one that a remembered mapping was made for."""
    known = {folded(name): set(values) for name, values in saved.levels.items()}
    news = {
        "New columns": [name for name in columns if saved.columns and folded(name) not in map(folded, saved.columns)],
        "Columns no longer there": [name for name in saved.columns if folded(name) not in map(folded, columns)],
    }
    for name, values in levels.items():
        news[f"New levels of {name}"] = [v for v in values if folded(name) in known and v not in known[folded(name)]]
    return [f"{what}: {listed(names, 20)}." for what, names in news.items() if names]


def _with_used_columns(excluded: pd.DataFrame, files: SourceFiles, schema: Schema) -> pd.DataFrame:
    """Keep only the excluded rows' columns that have a part to play. A row's number leads to the rest."""
    cover, source = schema.cover, files.claims or files.policies
    used = [schema.policy, schema.time, cover.start, cover.end, cover.cancel_date, cover.exposure, cover.vehicles]
    used += [*schema.factors, *schema.counts, *schema.outcomes, *schema.premium.columns]
    used += [name for amount in schema.amounts for name in amount_columns(source, amount)]
    if offers := schema.offers:
        used += [offers.outcome, *offers.prices]
    if file := schema.claims_file:
        used += [file.claim_id, file.count, file.loss_date, file.report_date, file.peril_column]
        used += [name for pair in file.keys for name in pair]
    return excluded[[name for name in excluded.columns if name in used or name.startswith("_")]]
