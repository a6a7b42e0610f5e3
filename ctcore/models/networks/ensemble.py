"""Runs a trained network over many policies."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class _Threads:
    """torch's number of threads, which is one setting for the whole process. Its last borrower puts it back."""

    lock, borrowers, count = threading.Lock(), 0, 1


@contextmanager
def cores() -> Iterator[ThreadPoolExecutor]:
    """Yield a thread for each core, each running torch on one thread: small operations share cores badly."""
    with _Threads.lock:
        if not _Threads.borrowers:
            _Threads.count = torch.get_num_threads()
        _Threads.borrowers += 1
    try:
        with ThreadPoolExecutor(_Threads.count, initializer=torch.set_num_threads, initargs=(1,)) as executor:
            yield executor
    finally:
        with _Threads.lock:
            _Threads.borrowers -= 1
            if not _Threads.borrowers:
                torch.set_num_threads(_Threads.count)


def in_chunks(compute: Callable[..., Tensor], size: int, *arrays: NDArray[Any]) -> NDArray[np.float32]:
    """Stack `compute`'s rows for all the rows of `arrays`.

    Every chunk is padded to one size, so a policy's result does not depend on how many are scored with it.
    """

    def one(start: int) -> NDArray[np.float32]:
        chunks = [array[start : start + size] for array in arrays]
        with torch.no_grad():
            return compute(*(_padded(chunk, size) for chunk in chunks))[: len(chunks[0])].numpy()

    # Keeping each chunk's own result would fragment the heap, by gigabytes on a large book.
    def fill(starts: range) -> None:
        for start in starts:
            stacked[start : start + size] = one(start)

    rest = range(size, len(arrays[0]), size)
    tasks = min(len(rest), 8 * torch.get_num_threads())
    with cores() as executor:
        first = executor.submit(one, 0).result()
        stacked = np.empty((len(arrays[0]), *first.shape[1:]), first.dtype)
        stacked[:size] = first
        list(executor.map(fill, (rest[task::tasks] for task in range(tasks))))
    return stacked


def _padded(rows: NDArray[Any], size: int) -> Tensor:
    padded = np.zeros((size, rows.shape[1]), rows.dtype)
    padded[: len(rows)] = rows
    return torch.from_numpy(padded)
