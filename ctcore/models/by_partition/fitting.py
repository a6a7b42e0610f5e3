"""Fits the default model to a partitioned book.

The tables start from a sample, and Newton steps on the sums of every partition take them to the answer for the whole
book. Interactions are learned from the sample, and the model is then balanced on every row.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.buhlmann.fitting import fit_buhlmann, fit_interactions, manual_steps
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.by_partition.encoding import EncodedBook, EncodedRows, encoded_book
from ctcore.models.by_partition.interactions import PairSums
from ctcore.models.by_partition.likelihood import AmountsLikelihood, Likelihood, TablesFit
from ctcore.models.fit import TrainingData
from ctcore.models.manual.cells import FOLDS, Cells, folds_by_risk, merge_rows, thinned
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.fitting import ManualRate, manual_solver, solved
from ctcore.models.progress import Progress
from ctcore.partitioned import Partitioned

LEAST_CLAIMING = 100  # rows; the sample takes more partitions until it has so many
LEAST_FREE = 300_000  # claim-free rows in the sample, where claims are rare


def fit_default(book: Partitioned[TrainingData], executor: Executor | None, progress: Progress) -> BuhlmannModel:
    """Fit the default model, to rows that are held or to partitions."""
    if book.is_held:
        model: BuhlmannModel = fit_buhlmann(book.head(), executor, progress)
        return model
    with threadpool_limits(1, "blas"), encoded_book(book) as encoded:
        return _fit(encoded, executor, progress)


def _fit(book: EncodedBook, executor: Executor | None, progress: Progress) -> BuhlmannModel:
    options = book.head.options
    likelihood = (AmountsLikelihood if options.amounts else Likelihood)(book.totals.total / book.totals.exposure)
    rate, thinning = _fit_manual(book, likelihood, manual_steps(progress))
    solver = rate.solver
    learned = fit_interactions(book.head, rate, solver.totals.sum(), solver.dispersion * thinning, executor, progress)

    unbalanced = learned.model(book.head, rate, rate.manual, book.totals)
    (expected,) = book.partitions.sum(partial(_expected, unbalanced))
    variances = PairSums.of(solver, rate.open_pairs, likelihood, book.partitions).variances(
        {t: rate.strength[t] for t in rate.ordinary},
        learned.expected * solver.evidence_in(learned.expected),
        learned.multiplier,
        fine=options.interactions == "tables",
    )
    manual = replace(rate.balanced(book.totals.total / expected), interaction_variances=variances)
    progress(1.0, learned.curve)
    return learned.model(book.head, rate, manual, book.totals)


def _fit_manual(book: EncodedBook, likelihood: Likelihood, on_step: Callable[[], None]) -> tuple[ManualRate, float]:
    """Return the whole book's manual on a sample's cells, and how many times more they scatter for being thinned."""
    partitions, options = book.partitions, book.head.options
    cells, variance = _sample(book)
    solver, ordinary = manual_solver(book.factors, cells, options, likelihood.mean_rate)
    solver.shares = book.shares
    with suppress(InputError):  # it is only a start, and every row may settle what the sample cannot
        solver.run(on_step, partial(likelihood.dispersion, solver, partitions.first(partitions.sampled)))
    squares = variance * np.mean(np.exp(2 * solver.log_relativity(solver.rows, solver.entries)))
    thinning = (
        1.0 if options.amounts else 1 + likelihood.mean_rate**2 * squares / solver.totals.sum() / solver.dispersion
    )

    rate = solved(solver, cells, ordinary, options, partial(likelihood.converge, solver, partitions, on_step), thinning)
    is_flat = book.head.flat
    if isinstance(likelihood, AmountsLikelihood) and not is_flat:
        is_flat = not solver.beats_flat(*partitions.sum(partial(likelihood.gain_over_flat, TablesFit.of(solver))))
    return rate.flattened() if is_flat else rate, thinning


def _sample(book: EncodedBook) -> tuple[Cells, float]:
    """Return the first partitions' rows with a claim, and a weighted sample of their others.

    The figure beside them is the variance that this adds to their volume.
    """
    enough = int(np.searchsorted(np.cumsum(book.claiming), LEAST_CLAIMING)) + 1
    sampled = book.partitions.first(max(book.partitions.sampled, enough))
    draw = partial(_drawn, book.factors, LEAST_FREE // len(sampled.readers), book.head.seed)
    codes, totals, volume, fold, chance = map(np.concatenate, zip(*sampled.each(draw), strict=True))
    cells = merge_rows(codes, totals, volume, fold)
    return replace(cells, fold_rows=np.bincount(fold, 1 / chance, FOLDS).astype(float)), float(volume**2 @ (1 - chance))


def _drawn(factors: list[Factor], least: int, seed: int, partition: EncodedRows) -> tuple[np.ndarray, ...]:
    kept, chance = thinned(partition.totals, partition.volume, least)
    codes, totals, volume = partition.codes(factors)[kept], partition.totals[kept], partition.volume[kept] / chance
    policy = pd.Series(partition.policy[kept])
    fold = folds_by_risk(factors, codes, totals, volume, policy, seed) if len(kept) else np.zeros(0, np.int8)
    return codes, totals, volume, fold, chance


def _expected(model: BuhlmannModel, partition: EncodedRows) -> list[Floats]:
    return [(model.rates(partition.codes(model.fit.factors)) * partition.volume).sum()]
