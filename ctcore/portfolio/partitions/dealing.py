"""Deals a spilt book's rows into partitions of whole policies, each with its claims."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

from ctcore.errors import InputError
from ctcore.parallel import mapped, visible, written_whole
from ctcore.portfolio import dataset
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.partitions.hashing import Hashes, partition_of, policy_hashes
from ctcore.portfolio.partitions.spilling import PACKED, SpiltChunk, SpiltTable
from ctcore.portfolio.sources.raw_table import RawTable, RawTables
from ctcore.wording import listed

SAMPLE = 200_000  # rows, at least
MOST_EXAMPLE_LEVELS = 300
SURELY_SAMPLED = 20  # rows that the sample can expect to have
NOWHERE, SEVERAL = -1, -2


@dataclass(frozen=True)
class DealKeys:
    """The columns that say which rows must be in one partition."""

    hashed: str | None = None  # of the policy file; with none, each row is a policy of its own
    join: tuple[tuple[str, str], ...] = ()  # the policy file's column, and the claims file's


@dataclass(frozen=True)
class DealtTable:
    """A file's rows by partition. Each chunk's file has a batch for each, and then one of its rare rows."""

    spilt: SpiltTable
    files: list[Path]

    def read(self, batches: list[int]) -> RawTable:
        pieces = []
        for path in self.files:
            with pa.OSFile(str(visible(path))) as file:
                reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
                pieces += [reader.get_batch(number) for number in batches]
        rows = pa.Table.from_batches(pieces)
        if len(batches) > 1:
            rows = rows.take(np.unique(rows[ROW].to_numpy(), return_index=True)[1])
        return self.spilt.decoded(rows)


@dataclass(frozen=True)
class Deal:
    """A book in partitions, on scratch."""

    keys: DealKeys
    policies: DealtTable
    claims: DealtTable | None
    sizes: list[int]  # the policy file's rows in each batch

    @property
    def partitions(self) -> list[list[int]]:
        """The batches of each partition. One with no policies may have claims, so it joins the last that has some."""
        filled = [[number] for number, rows in enumerate(self.sizes) if rows]
        return [*filled[:-1], [*filled[-1], *(number for number, rows in enumerate(self.sizes) if not rows)]]

    def read(self, batches: list[int]) -> RawTables:
        return self.policies.read(batches), self.claims.read(batches) if self.claims else None

    def sample(self) -> tuple[RawTables, float]:
        """Return the first partitions, with a row of each value that they might miss; and the rows each stands for."""
        reached = np.cumsum(self.sizes)
        count = min(int(np.searchsorted(reached, SAMPLE)) + 1, len(self.sizes))
        return self.read([*range(count), len(self.sizes)]), float(reached[-1] / reached[count - 1])

    def discard(self) -> None:
        for path in [*self.policies.files, *(self.claims.files if self.claims else [])]:
            path.unlink(missing_ok=True)


def deal(
    policies: SpiltTable, claims: SpiltTable | None, keys: DealKeys, folder: Path, executor: Executor | None
) -> Deal:
    count, share = dataset.partitions_for(policies.rows), SAMPLE / policies.rows
    dealt, sizes = _dealt(policies, _DealRule(count, [keys.hashed] if keys.hashed else []), share, folder, executor)
    if not claims:
        return Deal(keys, dealt, None, sizes)
    ours, theirs = ([pair[side] for pair in keys.join] for side in (0, 1))
    rule = _DealRule(count, theirs, keeps_blanks_together=True)
    if keys.join and ours != [keys.hashed]:
        rule = replace(rule, directory=folder / f"directory {uuid4().hex}.npz")
        wanted = np.unique(np.concatenate(list(mapped(partial(_hashes_in, theirs), claims.chunks, executor))))
        places = _partitions_with(policies, ours, wanted, _DealRule(count, [str(keys.hashed)]), executor)
        if (places == SEVERAL).any():
            raise InputError(
                f"Claims join on {listed(ours)}, which several policies share. In a book this large, each claim must "
                f"lead to one policy. Join on {keys.hashed} too (--join), or name another as the policy (--policy)."
            )
        np.savez(
            str(rule.directory), keys=wanted, places=np.where(places == NOWHERE, partition_of(wanted, count), places)
        )
    return Deal(keys, dealt, _dealt(claims, rule, share, folder, executor)[0], sizes)


def share_among(policies: SpiltTable, column: str, values: "pd.Series", executor: Executor | None) -> float:
    """Return the share of some distinct values that the policy file has in a column."""
    wanted = np.unique(policy_hashes(values.dropna(), values.dropna().index))
    return float(np.mean(_partitions_with(policies, [column], wanted, _DealRule(1, []), executor) != NOWHERE))


@dataclass(frozen=True)
class _DealRule:
    """Gives each row its partition: by a hash of some columns, or by looking that hash up."""

    count: int
    columns: list[str]
    keeps_blanks_together: bool = False  # so that claims with no key can still be seen to repeat each other
    directory: Path | None = None

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        hashes = _hashes(frame, self.columns)
        places = partition_of(hashes, self.count)
        if self.directory:
            with np.load(visible(self.directory)) as directory:
                places = directory["places"][np.searchsorted(directory["keys"], hashes)]
        if self.keeps_blanks_together:
            places[frame[self.columns].isna().any(axis=1)] = self.count - 1
        return places


def _hashes(frame: pd.DataFrame, columns: list[str]) -> Hashes:
    hashes = policy_hashes(frame[columns[0]] if columns else None, frame.index)
    for name in columns[1:]:
        hashes = pd.util.hash_array(hashes) + policy_hashes(frame[name], frame.index)
    return hashes


def _hashes_in(columns: list[str], chunk: SpiltChunk) -> Hashes:
    return _hashes(chunk.read(columns), columns)


def _partitions_with(
    policies: SpiltTable, columns: list[str], wanted: Hashes, rule: _DealRule, executor: Executor | None
) -> np.ndarray:
    """Return the partition whose rows have each of some sorted hashes of `columns`, or NOWHERE or SEVERAL."""
    low, high = np.full(len(wanted), rule.count), np.full(len(wanted), NOWHERE)
    for which, places in mapped(partial(_matches, columns, wanted, rule), policies.chunks, executor):
        np.minimum.at(low, which, places)
        np.maximum.at(high, which, places)
    return np.where(low < high, SEVERAL, high)


def _matches(columns: list[str], wanted: Hashes, rule: _DealRule, chunk: SpiltChunk) -> tuple[np.ndarray, np.ndarray]:
    frame = chunk.read(list(dict.fromkeys([*columns, *rule.columns])))
    which = np.searchsorted(wanted, hashes := _hashes(frame, columns)).clip(max=len(wanted) - 1)
    is_wanted = wanted[which] == hashes
    return which[is_wanted], rule(frame)[is_wanted]


def _dealt(
    table: SpiltTable, rule: _DealRule, sampled: float, folder: Path, executor: Executor | None
) -> tuple[DealtTable, list[int]]:
    files = [folder / f"dealt {uuid4().hex}" for _ in table.chunks]
    work = partial(_deal_chunk, table, rule, _rare_rows(table, sampled))
    sizes = np.sum(list(mapped(work, zip(table.chunks, files, strict=True), executor)), axis=0)
    return DealtTable(table, files), sizes.tolist()


def _rare_rows(table: SpiltTable, sampled: float) -> np.ndarray:
    """Return rows that show the values, and the columns, of which a sample of that share might have none."""
    rows: list[int] = []
    for survey in table.outline.surveys.values():
        if survey.is_complete and len(survey.levels) <= MOST_EXAMPLE_LEVELS:
            rows += survey.levels.loc[survey.levels["rows"] * sampled < SURELY_SAMPLED, "first"].tolist()
        if survey.filled * sampled < SURELY_SAMPLED:
            rows += survey.head.index.tolist()
    return np.unique(np.array(rows, np.int64))


def _deal_chunk(table: SpiltTable, rule: _DealRule, rare: np.ndarray, task: tuple[SpiltChunk, Path]) -> np.ndarray:
    frame = task[0].read(table.columns)
    places = rule(frame).astype(np.int16)
    order = np.concatenate([np.argsort(places, kind="stable"), np.flatnonzero(frame.index.isin(rare))])
    (rows,) = table.encoded(frame).take(order).combine_chunks().to_batches()
    sizes = np.bincount(places, minlength=rule.count)
    with written_whole(task[1]) as draft, pa.ipc.new_file(str(draft), rows.schema, options=PACKED) as writer:
        for start, size in zip([0, *np.cumsum(sizes)], [*sizes, len(order) - len(places)], strict=True):
            writer.write_batch(rows.slice(start, size))
    return sizes
