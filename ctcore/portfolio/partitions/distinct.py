"""Counts a partitioned book's distinct values exactly, from the hashes that each partition leaves on scratch."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ctcore.parallel import mapped, visible, written_whole

AT_A_TIME = 4_000_000  # hashes


@dataclass(frozen=True)
class SavedHashes:
    """One partition's distinct values of something, as a sorted run of hashes within a file."""

    path: Path
    start: int
    count: int


def save_hashes(path: Path, values: dict[str, "pd.Series | pd.DataFrame"]) -> dict[str, SavedHashes]:
    """Save the distinct values of some columns, or the distinct rows of some frames."""
    saved, start = {}, 0
    with written_whole(path) as draft, draft.open("wb") as file:
        for name, each in values.items():
            known = each if isinstance(each, pd.DataFrame) else each.drop_duplicates().dropna()
            known = known + 0.0 if isinstance(known, pd.Series) and known.dtype.kind == "f" else known  # -0.0 is 0.0
            hashes = _sorted_once(pd.util.hash_pandas_object(known, index=False).to_numpy())
            file.write(hashes.tobytes())
            saved[name], start = SavedHashes(path, start, len(hashes)), start + len(hashes)
    return saved


def count_distinct(partitions: list[dict[str, SavedHashes]], executor: Executor | None) -> dict[str, int]:
    names, tasks = [], []
    for name in partitions[0]:
        runs = [saved[name] for saved in partitions if saved[name].count]
        shares = 1 + sum(run.count for run in runs) // AT_A_TIME
        names += [name] * shares
        tasks += [(runs, 2**64 * k // shares, 2**64 * (k + 1) // shares - 1) for k in range(shares)]
    counts = dict.fromkeys(names, 0)
    for name, count in zip(names, mapped(_count_between, tasks, executor), strict=True):
        counts[name] += count
    return counts


def _count_between(task: tuple[list[SavedHashes], int, int]) -> int:
    runs, low, high = task
    pieces = [np.empty(0, np.uint64)]
    for run in runs:
        hashes = np.memmap(visible(run.path), np.uint64, "r", 8 * run.start, (run.count,))
        pieces.append(
            np.array(hashes[hashes.searchsorted(np.uint64(low)) : hashes.searchsorted(np.uint64(high), "right")])
        )
    return len(_sorted_once(np.concatenate(pieces)))


def _sorted_once(hashes: np.ndarray) -> np.ndarray:
    hashes = np.sort(hashes)  # many times quicker than `np.unique`
    return np.asarray(hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]])
