"""The learning set, cut into validation folds and with identical rows merged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.families import POISSON
from ctcore.models.manual.factors import Codes, Factor, encode, learn_factors

FOLDS = 10
MOST_ROWS_A_POLICY = 10
THINNING = 2  # claim-free rows kept for each that has a claim
LEAST_TUNED = 60_000  # claim-free rows, on which the GLM is tuned


@dataclass(frozen=True)
class Cells:
    """The learning set with identical rows merged, which leaves any Tweedie loss as it was."""

    codes: Codes
    totals: NDArray[np.float32]  # claim counts, or money
    exposure: NDArray[np.float32]
    fold: NDArray[np.int8]
    fold_rows: Floats  # rows in each fold before merging
    fold_constant: Floats  # the part of each fold's Poisson half deviance that no model changes


def cell_of_row(codes: Codes) -> NDArray[np.intp]:
    """Number the distinct rows of `codes` in lexical order."""
    key, size = np.zeros(len(codes), dtype=np.int64), 1
    for column in codes.T:
        low, span = int(column.min()), int(np.ptp(column)) + 1
        if size * span >= 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(key)
        key, size = key * span + (column - low), size * span
    return np.unique(key, return_inverse=True)[1]


def folds(codes: Codes, claims: Floats, exposure: Floats, policy: "pd.Series | None", seed: int) -> NDArray[np.int8]:
    """Return each row's validation fold. Rows of one policy share a fold."""
    number = _policies(codes, claims, exposure, policy)
    return _dealt(number.max() + 1, seed)[number]


def folds_by_risk(
    factors: Sequence[Factor], codes: Codes, claims: Floats, exposure: Floats, policy: "pd.Series | None", seed: int
) -> NDArray[np.int8]:
    """Return folds that also keep together the policies that look like one risk.

    Many insurers give a renewal or an adjustment a new number. A network that only recognised such a risk would pass
    for one that had found an interaction.
    """
    number = risk = _policies(codes, claims, exposure, policy)
    # Numbers such as age move on at a renewal, so a rare mix of categories is taken for one risk too.
    for columns in (codes, codes[:, [factor.kind == "categorical" for factor in factors]]):
        cell = cell_of_row(columns)
        is_rare = np.bincount(cell)[cell] <= MOST_ROWS_A_POLICY
        risk = _least_by(risk, np.where(is_rare, _least_by(cell, risk), risk))
    return _dealt(number.max() + 1, seed)[risk]


def _policies(codes: Codes, claims: Floats, exposure: Floats, policy: "pd.Series | None") -> NDArray[np.intp]:
    """Number the policies, whatever the rows' order. With no column of them, a handful of identical rows is one."""
    if policy is None:
        cell = cell_of_row(codes)
        crowded = np.flatnonzero(np.bincount(cell)[cell] > MOST_ROWS_A_POLICY)
        group = cell.copy()
        order = np.lexsort((claims[crowded], exposure[crowded], cell[crowded]))
        group[crowded[order]] = len(cell) + np.arange(len(crowded))
        return group
    group = pd.factorize(policy, sort=True)[0]
    # A row with no policy number is a policy of its own.
    if len(blank := np.flatnonzero(group < 0)):
        order = np.lexsort((claims[blank], exposure[blank], cell_of_row(codes[blank])))
        group[blank[order]] = group.max() + 1 + np.arange(len(blank))
    return np.asarray(group)


def _dealt(count: int, seed: int) -> NDArray[np.int8]:
    """Deal some policies among the folds at random."""
    return np.asarray(np.random.default_rng(seed).permutation(count) % FOLDS, dtype=np.int8)


def _least_by(group: NDArray[np.intp], values: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return, for each row, the least of the values in its group."""
    least = np.full(group.max() + 1, values.max())
    np.minimum.at(least, group, values)
    return np.asarray(least[group])


def encoded(
    frame: pd.DataFrame,
    claims: Floats,
    exposure: Floats,
    names: tuple[Sequence[str], Sequence[str]],
    policy_col: str | None,
    seed: int,
) -> tuple[list[Factor], Codes, NDArray[np.int8]]:
    """Return the factors, codes and folds that the challengers share. `names` is the categories, then the numbers."""
    factors = learn_factors(frame, exposure, *names, ())
    codes = encode(factors, frame)
    return factors, codes, folds(codes, claims, exposure, frame[policy_col] if policy_col else None, seed)


def merge_rows(codes: Codes, totals: Floats, exposure: Floats, fold: NDArray[np.int8]) -> Cells:
    """Merge the rows that share their codes and their fold."""
    _, first, cell = np.unique(cell_of_row(codes) * FOLDS + fold, return_index=True, return_inverse=True)
    return Cells(
        codes[first],
        np.bincount(cell, totals).astype(np.float32),
        np.bincount(cell, exposure).astype(np.float32),
        fold[first],
        np.bincount(fold, minlength=FOLDS).astype(float),
        np.bincount(fold, POISSON.saturated(totals, exposure), FOLDS).astype(float),
    )


def at_most(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Return all of `rows`, or a sample of them that is the same each time."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def thinned(claims: np.ndarray, exposure: np.ndarray, least: int) -> tuple[NDArray[np.intp], Floats]:
    """Return every row with a claim, and a sample of the rest; and each one's chance of being drawn.

    Claims carry nearly all the evidence. Dividing a row's exposure by its chance leaves the expected loss as it was.
    """
    free = claims == 0
    wanted = max(least, THINNING * int((~free).sum()))
    if free.sum() <= wanted:
        return np.arange(len(claims)), np.ones(len(claims))
    chance = np.where(free, (wanted * exposure / exposure[free].sum(dtype=float)).clip(max=1), 1.0)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(claims)) < chance)
    return kept, chance[kept]


def raked(expected: Floats, claims: Floats, rows: list[NDArray[np.intp]]) -> Floats:
    """Scale the expected claims to the actual ones, on every row of every factor's table.

    The manual shrinks on purpose, so its own rows always show some effect left over. Interactions must not pick that
    up, and no validation fold would catch it: the manual has seen them all.
    """
    for factor_rows in [*rows, *rows]:
        ratio = np.bincount(factor_rows, claims) / np.bincount(factor_rows, expected).clip(min=1e-300)
        expected = expected * ratio[factor_rows]
    return expected
