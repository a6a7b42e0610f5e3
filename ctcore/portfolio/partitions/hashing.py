"""Chooses each row's partition by a hash of its policy."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.portfolio.spelling import NO_POLICY_NUMBER, is_text, keys

Hashes = NDArray[np.uint64]
_SALT = 0x5DEECE66D  # the holdout hashes row numbers too, and must not follow the partitions


def partition_of(hashes: Hashes, partitions: int) -> NDArray[np.intp]:
    return (hashes % np.uint64(partitions)).astype(np.intp)


def policy_hashes(policy: "pd.Series | None", rows: "pd.Index") -> Hashes:
    """Return a hash that is equal wherever an import could take two policy numbers as one, in either file.

    A row with no policy number is a policy of its own, and is hashed by its number among the `rows`.
    """
    hashes = _of_whole_numbers(~rows.to_numpy(np.int64))
    if policy is None:
        return hashes
    if policy.dtype.kind in "fi":
        numbers = policy.to_numpy(float)
        is_whole = (np.abs(numbers) < 1e15) & (numbers == np.floor(numbers))
        hashes[is_whole] = _of_whole_numbers(numbers[is_whole].astype(np.int64))
        if (others := ~is_whole & ~np.isnan(numbers)).any():
            names = [f"{number:.0f}" if number.is_integer() else str(number) for number in numbers[others].tolist()]
            hashes[others] = _of_text(pd.Series(names, dtype="str"))[0]
        return hashes
    codes, levels = (policy.cat.codes.to_numpy(), policy.cat.categories) if is_text(policy) else pd.factorize(policy)
    by_level, is_number = _of_text(pd.Series(levels).astype("str"))
    known = np.append(is_number, False)[codes]
    hashes[known] = by_level[codes[known]]
    return hashes


def _of_text(names: "pd.Series") -> tuple[Hashes, NDArray[np.bool_]]:
    """Return each name's hash, and whether it is a policy number at all. 007, 7.0 and the number 7 hash alike."""
    spelt = keys(names)
    if (padded := spelt.str.startswith("0")).any():
        spelt = spelt.mask(padded, spelt[padded].str.replace(r"^0+(\d)", r"\1", regex=True))
    is_whole = spelt.str.fullmatch(r"-?[0-9]{1,15}").to_numpy(bool)
    hashes = np.empty(len(names), np.uint64)
    hashes[is_whole] = _of_whole_numbers(spelt[is_whole].astype("int64[pyarrow]").to_numpy(np.int64))
    hashes[~is_whole] = pd.util.hash_array(
        spelt[~is_whole].to_numpy(object), hash_key="partition-of-key", categorize=False
    )
    return hashes, ~names.str.lower().isin(NO_POLICY_NUMBER).to_numpy(bool)


def _of_whole_numbers(numbers: NDArray[np.int64]) -> Hashes:
    return np.asarray(pd.util.hash_array(numbers ^ _SALT))
