"""Takes a file's tables to a portfolio that can be stored: open, suggest, build and describe."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ctcore.portfolio import dataset
from ctcore.portfolio.build.building import complete
from ctcore.portfolio.build.cover.exposure import stock_total
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, ROW
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import symbol
from ctcore.portfolio.partitions.hashing import partition_of, policy_hashes
from ctcore.portfolio.profiling import profile
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.files import SourceFiles, open_files
from ctcore.portfolio.sources.raw_table import RawTables
from ctcore.portfolio.sources.reading import read_files
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest.asking.rounds import in_one_round
from ctcore.portfolio.suggest.suggesting import suggest_schema
from ctcore.portfolio.summary import LEAST_POLICIES, Summary
from ctcore.wording import listed


@dataclass(frozen=True)
class ImportedPortfolio:
    """Everything that is stored of a portfolio."""

    frame: pd.DataFrame
    excluded: pd.DataFrame
    summary: Summary
    claims: pd.DataFrame | None  # as `money` describes, if there are amounts
    left_out: list[str]  # the notes on suggested columns that proved unusable

    def written(self, folder: Path) -> tuple[Summary, dict[str, Path]]:
        """Write it as a `Dataset` reads it. Return the summary that describes the files, and those by role."""
        frame, claims, policy = self.frame, self.claims, self.summary.schema.policy
        if self.summary.rows_in_file <= dataset.most_rows_held():
            return self.summary, dataset.write_files(folder, frame, self.excluded, claims)
        count, files = dataset.partitions_for(self.summary.rows_in_file), dict[str, Path]()
        numbers = partition_of(policy_hashes(frame[policy] if policy else None, pd.Index(frame[ROW])), count)
        for number in range(count):
            rows, own_claims = frame[numbers == number], None
            if claims is not None:
                own_claims = claims[claims["row"].isin(rows[ROW])]
                own_claims = own_claims.assign(claim=pd.factorize(own_claims["claim"])[0])
            files |= dataset.write_files(folder, rows, self.excluded[: None if number == 0 else 0], own_claims, number)
        sizes = np.bincount(numbers, minlength=count).tolist()
        return self.summary.model_copy(update={"partition_rows": sizes}), files


def import_tables(tables: RawTables, asked: Mapping) -> ImportedPortfolio:
    """Return the portfolio in some tables, or raise `AmbiguityError` with every question that is open."""
    return in_one_round(partial(_import, tables), asked)


def import_paths(path: Path, claims_path: Path | None, asked: Mapping) -> ImportedPortfolio:
    """Return the portfolio in some files. A doubt about how to read them is asked together with all the others."""
    tables: list[RawTables] = []

    def attempt(mapping: Mapping) -> ImportedPortfolio:
        if not tables:
            tables.append(read_files(path, claims_path, mapping))
        return _import(tables[0], mapping)

    return in_one_round(attempt, asked)


def _import(tables: RawTables, asked: Mapping) -> ImportedPortfolio:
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
        notes.append(f"Rates are {unit.per(symbol(schema.currency))}. For another size, give --rate-per.")
    if schema.incumbent:
        per = "a year" if unit.is_time else unit.per(symbol(schema.currency))
        kind = f"claims {per}" if schema.incumbent_is == "rate" else "expected claim counts"
        notes.append(f"{schema.incumbent} was read as {kind}.")
    notes += _changes(asked, columns, levels)
    policy = frame[schema.policy] if schema.policy else None
    profiles = [profile(enquiry, frame[name], policy) for name in columns]
    summary = Summary(
        mapping=enquiry.mapping.with_(levels=levels, columns=columns, known_perils=perils),
        reconciliation=built.reconciliation,
        notes=notes,
        holdout=rows.holdout,
        holdout_rows=int(frame[HOLDOUT].sum()),
        segments=[
            each.column for each in profiles if each.column in schema.factors or each.role in ("time", "not-modelled")
        ],
        profile=profiles,
        claims=counted.tally,
        money=built.money,
        unit=unit,
        rows_are_cells=_rows_are_cells(frame, schema),
        years_in_columns=enquiry.files.policies.table.years,
        stock_total=stock_total(enquiry.files.policies, schema),
    )
    # What is never stored cannot reach a bundle or a backup.
    personal = [each.column for each in profiles if each.reason == "personal"]
    frame = frame.drop(columns=personal).reset_index(drop=True)
    excluded = _with_used_columns(counted.covered.ledger.excluded_rows(), enquiry.files, schema)
    return ImportedPortfolio(frame, excluded, summary, built.claims, enquiry.left_out)


def _rows_are_cells(frame: pd.DataFrame, schema: Schema) -> bool:
    """Say whether the rows are a tariff's cells: one for each of most combinations of the factors, and no policy's."""
    keys = [*schema.factors, *([schema.time] if schema.time in frame else [])]
    if (
        schema.offers
        or schema.policy
        or not keys
        or (schema.cover.rate_unit.is_time and frame[EXPOSURE].mean() < LEAST_POLICIES)
    ):
        return False
    combinations = math.prod(int(frame[name].nunique(dropna=False)) for name in keys)
    return len(frame) >= combinations / 2 and not frame.duplicated(keys).any()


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
