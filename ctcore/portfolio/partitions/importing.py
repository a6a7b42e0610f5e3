"""Imports a book that is too large to hold: each partition goes through the same code as a small book."""

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import pyarrow as pa

from ctcore.errors import InputError
from ctcore.portfolio import dataset
from ctcore.portfolio.importing import ImportedPortfolio, are_cells, attempt_import, cell_keys
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.partitions import dealing, pooling
from ctcore.portfolio.partitions.dealing import Deal, DealKeys
from ctcore.portfolio.partitions.distinct import SavedHashes, count_distinct, save_hashes
from ctcore.portfolio.partitions.passes import over_partitions
from ctcore.portfolio.partitions.spilling import SpiltTable, spill_file, spill_table
from ctcore.portfolio.schema import ClaimsFileSchema
from ctcore.portfolio.sources import reading
from ctcore.portfolio.sources.files import open_files
from ctcore.portfolio.sources.raw_table import RawTable, RawTables
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest.asking.rounds import in_one_round
from ctcore.portfolio.suggest.policy_column import possible_keys
from ctcore.portfolio.suggest.suggesting import roles_so_far
from ctcore.portfolio.summary import Summary

GLIMPSE, GLIMPSED_CHUNKS = 40_000, 8  # rows, and the chunks that they come from
MOST_KEYS_TRIED = 3
_CELLS = "_cells"
_NO_AGREED_POLICY = "Samples of the book disagree on which column identifies a policy. Name it (--policy)."

FileTable = RawTable | SpiltTable


@dataclass(frozen=True)
class PartitionedPortfolio:
    """A portfolio whose partitions are written, and wait on scratch to be stored."""

    summary: Summary
    left_out: list[str]
    files: dict[str, Path]

    def written(self, _: Path) -> dict[str, Path]:
        return self.files


def open_table(
    path: Path, sheet: str | None, setting: str, encoding: str | None, folder: Path, executor: Executor | None = None
) -> FileTable:
    """Return a file's table: in memory if it is small, or else spilt into a scratch `folder`."""
    if reading.is_longer_than(path, dataset.most_rows_held()):
        return spill_file(path, encoding, folder, executor)
    table = reading.read_table(path, sheet, setting, encoding)
    return spill_table(table, folder) if len(table.frame) > dataset.most_rows_held() else table


def import_paths(
    path: Path, claims_path: Path | None, asked: Mapping, folder: Path, executor: Executor | None = None
) -> ImportedPortfolio | PartitionedPortfolio:
    """Return the portfolio in some files. A doubt about how to read them is asked together with all the others."""
    book: RawTables | LargeBook | None = None

    def attempt(mapping: Mapping) -> ImportedPortfolio | PartitionedPortfolio:
        nonlocal book
        book = book or _open_book(path, claims_path, mapping, folder, executor)
        return book.attempt(mapping) if isinstance(book, LargeBook) else attempt_import(book, mapping)

    return in_one_round(attempt, asked)


def _open_book(
    path: Path, claims_path: Path | None, mapping: Mapping, folder: Path, executor: Executor | None
) -> "RawTables | LargeBook":
    policies, claims = open_table(path, mapping.sheet, "sheet", mapping.encoding, folder, executor), None
    if isinstance(policies, SpiltTable) and claims_path and not reading.is_read_whole(claims_path):
        return LargeBook(policies, spill_file(claims_path, mapping.encoding, folder, executor), folder, executor)
    if claims_path:
        claims = reading.read_table(claims_path, mapping.claims_sheet, "claims_sheet", mapping.encoding)
    return (policies, claims) if isinstance(policies, RawTable) else LargeBook(policies, claims, folder, executor)


class LargeBook:
    """A large book's files on scratch, which can be imported under one mapping after another."""

    def __init__(
        self, policies: SpiltTable, claims: FileTable | None, folder: Path, executor: Executor | None = None
    ) -> None:
        self._policies, self._folder, self._executor = policies, folder, executor
        self._claims = spill_table(claims, folder) if isinstance(claims, RawTable) else claims
        self._deal: Deal | None = None

    def sample(self, asked: Mapping) -> RawTables:
        """Return a sample of whole policies, with their claims."""
        return self._dealt_for(asked).sample()[0]

    def attempt(self, asked: Mapping) -> PartitionedPortfolio:
        """Return the portfolio, or raise the questions that can be seen without a guess."""
        deal, folder = self._dealt_for(asked), Path(mkdtemp(dir=self._folder))
        sample, scale = deal.sample()
        work, tasks = partial(_import_partition, deal, asked, folder), list(enumerate(deal.partitions))
        results = over_partitions(work, tasks, lambda: _described(sample, asked), scale, self._executor)
        return _merged([result for result in results if result], self._executor)

    def _dealt_for(self, asked: Mapping) -> Deal:
        """Return the rows, dealt by the policy column and the join that a sample of that very deal would choose."""
        deal = self._deal or self._first_deal(asked)
        for _ in range(MOST_KEYS_TRIED):
            if (keys := self._keys(deal.sample()[0], asked)) == deal.keys:
                return deal
            deal = self._deal_by(keys)
        raise InputError(_NO_AGREED_POLICY)

    def _first_deal(self, asked: Mapping) -> Deal:
        keys = self._keys(self._glimpse, asked)
        if asked.policy is None and not keys.hashed:
            # A policy's rows may be far apart, so each column of codes is tried on a sample that has all of a code's.
            with suppress(InputError):
                for name in possible_keys(TypedTable(self._glimpse[0]))[:MOST_KEYS_TRIED]:
                    deal = self._deal_by(DealKeys(name, self._likeliest_join(name)))
                    if self._keys(deal.sample()[0], asked).hashed == name:
                        return deal
        return self._deal_by(keys)

    def _deal_by(self, keys: DealKeys) -> Deal:
        if self._deal:
            self._deal.discard()
            self._deal = None
        self._deal = dealing.deal(self._policies, self._claims, keys, self._folder, self._executor)
        return self._deal

    @cached_property
    def _glimpse(self) -> RawTables:
        """Runs of rows from all through each file, which need not be whole policies."""
        return _glimpse_of(self._policies), _glimpse_of(self._claims) if self._claims else None

    def _keys(self, tables: RawTables, asked: Mapping) -> DealKeys:
        """Return the columns to deal by, as far as some rows can settle them."""
        mapping = asked
        with suppress(InputError):  # it is met again when the import is tried
            mapping = roles_so_far(open_files(tables, asked, asked.cover_flags, []), asked)
        policies, claims = TypedTable(tables[0]), TypedTable(tables[1]) if tables[1] else None
        policy = policies.title(mapping.policy) if mapping.policy and policies.has(mapping.policy) else None
        if not claims:
            return DealKeys(policy)
        pairs = [
            (policies.title(ours), claims.title(theirs))
            for ours, theirs in ClaimsFileSchema.of(mapping).keys
            if policies.has(ours) and claims.has(theirs)
        ]
        if not pairs:
            return DealKeys(policy, self._likeliest_join(policy) if policy else ())
        # Two files may write one date in different ways.
        plain = [pair for pair in pairs if pair[0] not in (mapping.start, mapping.end)]
        plain = [pair for pair in plain if not policies.looks_like_dates(pair[0])]
        if not plain:
            raise InputError("In a book this large, claims must join on more than dates. Name a key too (--join).")
        hashed = policy or max((ours for ours, _ in plain), key=lambda name: policies.column(name).nunique())
        return DealKeys(hashed, tuple([pair for pair in plain if pair[0] == hashed][:1] or plain))

    def _likeliest_join(self, policy: str) -> tuple[tuple[str, str], ...]:
        """Return the claims file's column of policy numbers, by its heading or else by its values."""
        if not self._glimpse[1]:
            return ()
        if (claims := TypedTable(self._glimpse[1])).has(policy):
            return ((policy, claims.title(policy)),)
        shares = {
            name: dealing.share_among(self._policies, policy, column, self._executor)
            for name, column in claims.frame.items()
            if column.dtype.kind != "M" and column.nunique() > len(column) / 20
        }
        return ((policy, max(shares, key=shares.__getitem__)),) if shares else ()


def _glimpse_of(table: SpiltTable) -> RawTable:
    chunks = table.chunks[:: 1 + (len(table.chunks) - 1) // GLIMPSED_CHUNKS]
    runs = [table.encoded(chunk.read(table.columns).head(GLIMPSE // len(chunks))) for chunk in chunks]
    return table.decoded(pa.concat_tables(runs))


@dataclass(frozen=True)
class _WrittenPartition:
    """One partition, as it was imported."""

    summary: Summary  # the whole book's, but for its counts of distinct values
    left_out: list[str]
    rows: int
    files: dict[str, Path]
    hashes: dict[str, SavedHashes]  # for each column whose values other partitions may share
    cell_keys: list[str]


def _described(tables: RawTables, asked: Mapping) -> tuple[ImportedPortfolio, list[str]]:
    portfolio = attempt_import(tables, asked)
    pooling.begin("cells")
    return portfolio, cell_keys(portfolio.frame, portfolio.summary.schema)


def _import_partition(
    deal: Deal, asked: Mapping, folder: Path, task: tuple[int, list[int]], may_be_last: bool
) -> _WrittenPartition | None:
    number, tables = task[0], deal.read(task[1])
    portfolio, keys = _described(tables, asked)
    if not may_be_last:
        return None
    frame, summary = portfolio.frame, portfolio.summary
    if summary.schema.policy not in (deal.keys.hashed, None) and summary.schema.policy in deal.policies.spilt.columns:
        raise InputError(_NO_AGREED_POLICY)
    columns = pd.concat([frame, portfolio.personal], axis=1)
    values = {name: columns[name] for name in summary.mapping.columns if name != summary.schema.policy}
    hashes = save_hashes(folder / f"hashes {number}", values | ({_CELLS: frame[keys]} if keys else {}))
    unpooled = [name for name, column in frame.items() if name in tables[0].own_levels and is_text(column)]
    files = dataset.write_files(folder, dataset.as_text(frame, unpooled), portfolio.excluded, portfolio.claims, number)
    return _WrittenPartition(summary, portfolio.left_out, len(frame), files, hashes, keys)


def _merged(partitions: list[_WrittenPartition], executor: Executor | None) -> PartitionedPortfolio:
    first, rows = partitions[0], [each.rows for each in partitions]
    by_partition = {"profile": {"__all__": {"distinct"}}, "rows_are_cells": True}
    agreed = first.summary.model_dump(exclude=by_partition)  # type: ignore[arg-type]
    for each in partitions[1:]:
        if (theirs := each.summary.model_dump(exclude=by_partition)) != agreed:  # type: ignore[arg-type]
            raise RuntimeError(
                f"The partitions disagree on {[name for name in agreed if agreed[name] != theirs[name]]}."
            )
    counts, profile = count_distinct([each.hashes for each in partitions], executor), []
    for place, column in enumerate(first.summary.profile):
        apart = sum(each.summary.profile[place].distinct for each in partitions)  # as policy numbers are
        profile.append(column.model_copy(update={"distinct": counts.get(column.column, apart)}))
    cells = are_cells(profile, first.cell_keys, sum(rows), lambda: counts[_CELLS] == sum(rows))
    summary = first.summary.model_copy(update={"profile": profile, "rows_are_cells": cells, "partition_rows": rows})
    return PartitionedPortfolio(
        summary, first.left_out, {role: path for each in partitions for role, path in each.files.items()}
    )
