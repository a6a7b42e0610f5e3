"""Fits an in-context model on a fitted base."""

from functools import partial

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.models.fit import FittedModel
from ctcore.models.in_context.model import ContextFit, InContextModel
from ctcore.models.in_context.phases import Examples, train_phase
from ctcore.models.in_context.pool import Context
from ctcore.models.inputs import outcomes, require_columns
from ctcore.models.manual.cells import folds, folds_by_risk
from ctcore.models.progress import Progress

# Rows that phases 2 and 3 learn from; every row is still in the pool. A manual rate leaves them far less to find.
MOST_EXAMPLES, MOST_ON_A_MANUAL = 1_000_000, 80_000


def fit_in_context(
    base: FittedModel, fit: ContextFit, frame: pd.DataFrame, progress: Progress, *, fine_tune: bool
) -> InContextModel:
    """Run phase 2, and phase 3 if `fine_tune`. `frame` is the base's learning set, and becomes the default pool."""
    require_columns(frame, base.factor_names)
    if base.fit.manual and base.fit.manual.options.directions:
        raise InputError("Neighbours could undo a factor's direction, so such a model cannot learn in context.")
    claims, exposure = outcomes(frame, fit.claims_col, fit.exposure_col)
    model = InContextModel(base, fit, frame)

    exposure = exposure * base.prior_relativity(frame)
    frame, claims, exposure = frame[exposure > 0], claims[exposure > 0], exposure[exposure > 0]
    seed, codes, on_a_manual = base.fit.settings.seed, base.encode(frame), base.fit.manual is not None
    deal = partial(folds_by_risk, base.fit.factors) if on_a_manual else folds  # as the base's were
    fold = deal(codes, claims, exposure, frame[fit.policy_col] if fit.policy_col else None, seed)
    shuffled = np.random.default_rng(seed).permutation(len(frame))
    rows = np.sort(shuffled[: MOST_ON_A_MANUAL if on_a_manual else MOST_EXAMPLES])

    phases, done = [2, 3] if fine_tune else [2], 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share / (len(phases) + 1)
        progress(min(done, 1.0), [])

    batches = []
    for _, context in model.contexts(frame.iloc[rows], model.learned):
        batches.append(context)
        advance(len(context.cell) / len(rows))
    context = Context(*map(np.concatenate, zip(*batches, strict=True)))
    examples = Examples(codes[rows], context, claims[rows], exposure[rows], fold[rows])
    for phase in phases:
        fit.learning_curves[phase] = train_phase(
            phase, model.network, model.learned.pool_tokens, examples, seed, advance, must_be_clear=on_a_manual
        )
    if model.uses_neighbours:
        rates = model.attend(examples.codes, context, model.learned).mean(1)
        fit.balance = float((base.price_of(examples.codes) @ examples.exposure) / (rates @ examples.exposure))
    return model
