"""Sets another portfolio beside the one that a model learned from."""

from dataclasses import replace
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from ctcore.analysis.rivals import RIVALS
from ctcore.errors import InputError
from ctcore.history.context import RiskContext
from ctcore.models.inputs import policy_numbers
from ctcore.outside.pricing import priced
from ctcore.portfolio.adopted import AdoptedRates
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import ADD_ON_PREMIUM, ADD_ONS, CLAIMS, EXPOSURE, HOLDOUT, RERATED, ROW, START
from ctcore.portfolio.dataset import Partition
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.spelling import folded, is_text
from ctcore.portfolio.summary import Summary
from ctcore.predictors.history import WithHistory
from ctcore.pricing.changes import EarnedChange, build_up_in
from ctcore.workflows.data import history, overlap, rerating
from ctcore.workflows.modelling import plans
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

MOST_HELD = 10_000_000  # rows, for the few tasks that hold some columns of a whole portfolio
PARTITIONS_COMPARED = 8  # at a time
NONE_CAN_TEST = "The model learned from every row of this portfolio, so none can test it."


def trained_on(workspace: Workspace, model: Model) -> Schema:
    """Return the schema of the portfolio that a model learned from."""
    return workspace.get(Portfolio, model.portfolio).summary.schema


def adopted_prior(workspace: Workspace, model: Model) -> AdoptedRates | None:
    """Return the adopted rates that a model starts from, if it does. They are then worked out from its factors."""
    in_force = workspace.get(Portfolio, model.portfolio).summary.in_force
    return in_force if in_force and in_force.as_rival == model.recipe.prior else None


def alignment(workspace: Workspace, model: Model, portfolio: Portfolio, *, tested: bool = False) -> Alignment:
    """Return what reads a portfolio's rows as a model takes them, with each one's history if the model needs that.

    History is set against what a fit expected, so a refit's `tested` fit has its own.
    """
    align = _without_history(workspace, model, portfolio)
    if not model.recipe.history:
        return align
    return replace(align, history=risk_context(workspace, model, portfolio, tested=tested).inputs)


@cached(
    LRUCache(4),
    key=lambda workspace, model, portfolio, tested=False: (workspace.folder, model.fitted, portfolio.id, tested),
    lock=Lock(),
)
def risk_context(workspace: Workspace, model: Model, portfolio: Portfolio, *, tested: bool = False) -> RiskContext:
    """Return the past that a model with history sees from a portfolio's rows: theirs, and its own portfolio's."""
    fitted, own = workspace.get(Model, model.fitted), workspace.get(Portfolio, model.portfolio)
    books = [
        (workspace.dataset(each), _without_history(workspace, fitted, each))
        for each in ([own] if portfolio.id == own.id else [own, portfolio])
    ]
    predictor = (plans.load_tested if tested else plans.load)(workspace, fitted).model
    assert isinstance(predictor, WithHistory)
    return history.context(predictor, fitted.modelled, books)


def _without_history(workspace: Workspace, model: Model, portfolio: Portfolio) -> Alignment:
    align = Alignment.between(trained_on(workspace, model), portfolio.summary.schema)
    response, summary = model.modelled, portfolio.summary
    if model.is_proposal:
        align = replace(align, current=next(iter(response.supplied(summary).values()), None))
        align = replace(align, premium_inputs=_premium_inputs(model, summary))
    if not (rival := plans.needed_rival(model)):
        return align
    if prior := adopted_prior(workspace, model):
        rates = rerating.rates_of(workspace, prior.adopted)
        inputs = align.only(rates.inputs)
        return replace(align, tariff=(inputs.columns, partial(priced, rates, align=inputs)))
    if not (column := response.supplied(summary).get(rival)):
        raise InputError(
            f"This model needs each policy's rate under {RIVALS[rival].phrase}. Import the portfolio again "
            "with that column."
        )
    columns = [name for name in (column, START, RERATED) if name in response.columns(summary)]
    return replace(align, tariff=(columns, partial(response.supplied_rates, column=column)))


def further_channel(model: Model) -> str | None:
    """Name the column that a proposal's commission follows, unless it is one of the model's factors."""
    column = build_up.channel_column if (build_up := build_up_in(model.changes)) else None
    return column if column and column not in model.training.factors else None


def _premium_inputs(model: Model, summary: Summary) -> dict[str, str]:
    inputs = {ADD_ON_PREMIUM: ADD_ONS} if summary.money.has_add_ons else {}
    if channel := further_channel(model):
        stored = {folded(name): name for name in (*summary.segments, *summary.schema.factors)}
        if folded(channel) not in stored:
            raise InputError(f"This data lacks {channel}, on which the proposal's commission depends.")
        inputs[channel] = stored[folded(channel)]
    return inputs


def require_small_enough(portfolio: Portfolio, task: str, remedy: str) -> None:
    """Refuse a task that holds a whole portfolio, if that has too many rows. `task` starts the sentence."""
    if (rows := portfolio.summary.reconciliation.used.rows) > MOST_HELD:
        raise InputError(f"{task}, a portfolio may have {MOST_HELD:,} rows. {portfolio.name} has {rows:,}. {remedy}")


def check(workspace: Workspace, model: Model, portfolio: Portfolio) -> None:
    """Refuse a portfolio on which the model cannot be tested."""
    trained = trained_on(workspace, model)
    if bool(trained.offers) == bool(portfolio.summary.schema.offers):
        Alignment.between(trained, portfolio.summary.schema)  # another book is best told by the factors that it lacks
    if refusal := model.modelled.mismatch(portfolio.summary):
        raise InputError(refusal)
    if portfolio.id != model.portfolio:
        require_small_enough(portfolio, "To test a model that learned from another", "Import one period at a time.")
    _without_history(workspace, model, portfolio)
    if model.recipe.history:
        history.column_in(model.recipe.history, trained, portfolio.summary.schema)


class UnseenRows(NamedTuple):
    """The rows of a portfolio that can test a model."""

    flags: np.ndarray
    phrase: str
    by_tested_fit: bool = False  # since the refit has learned from them


def holdout(workspace: Workspace, model: Model, portfolio: Portfolio, align: Alignment) -> UnseenRows:
    """Return the rows that can test the model.

    If a refit has seen them all, they are those that its tested fit has not.
    """
    is_own, has_tested = model.portfolio == portfolio.id, plans.has_tested_fit(model)
    if is_own and (has_tested or not model.tested):
        flags = workspace.dataset(portfolio).column(HOLDOUT).to_numpy()
        return UnseenRows(flags, portfolio.summary.holdout, has_tested)
    fresh = not_learned(workspace, model, portfolio, align)
    if by_tested_fit := has_tested and not fresh.any():
        fresh = not_learned(workspace, model, portfolio, align, by_tested_fit=True)
    if is_own or not fresh.any():
        raise InputError(NONE_CAN_TEST)
    if any(isinstance(change, EarnedChange) and change.portfolio == portfolio.id for change in model.changes):
        kept_out = fresh & held_back(workspace, portfolio)
        return UnseenRows(kept_out, "the fifth of the policies that were kept out of the update")
    phrase = "all rows" if fresh.all() else f"all but the {(~fresh).sum():,} rows that match the learning data"
    if trained_on(workspace, model).policy not in align.names:
        phrase += ", not checked by policy number"
    return UnseenRows(fresh, phrase, by_tested_fit)


def held_back(workspace: Workspace, portfolio: Portfolio) -> np.ndarray:
    """Flag the rows that an update from this portfolio does not learn from, so that they can test it."""
    numbers = workspace.dataset(portfolio).column(portfolio.summary.schema.policy or ROW)
    return np.asarray(pd.util.hash_array(policy_numbers(numbers)) % 5 == 0)


def not_learned(
    workspace: Workspace, model: Model, portfolio: Portfolio, align: Alignment, *, by_tested_fit: bool = False
) -> np.ndarray:
    """Flag the rows of a portfolio that the model did not learn from. A refit learned from its holdout too."""
    # A row is the same one even if the tariff has since changed.
    align = replace(align, tariff=None, current=None, premium_inputs={}, history=None)
    trained = workspace.get(Portfolio, model.portfolio)
    rows, schema = align.read(workspace.dataset(portfolio), [EXPOSURE, CLAIMS]), trained.summary.schema
    columns, dataset = list(dict.fromkeys([*align.names, EXPOSURE, CLAIMS, HOLDOUT])), workspace.dataset(trained)
    repeated, parts = np.zeros(len(rows), dtype=bool), dataset.parts()
    # Any partitions are a fair sample of policies, so the tests that are of shares hold on a few at a time.
    size = PARTITIONS_COMPARED if trained.summary.is_partitioned else len(parts)
    for first in range(0, len(parts), size):
        whole = dataset.scan(columns) if size >= len(parts) else _together(parts[first : first + size], columns)
        learned = (whole if model.tested and not by_tested_fit else whole[~whole[HOLDOUT]]).drop(columns=HOLDOUT)
        repeated |= _repeated(rows, learned, whole, schema, align, is_all=size >= len(parts))
    return ~repeated


def _together(parts: list[Partition], columns: list[str]) -> pd.DataFrame:
    frames = [part.read(columns) for part in parts]
    text = [name for name, column in frames[0].items() if is_text(column)]
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys(text, "category"))


def _repeated(
    rows: pd.DataFrame, learned: pd.DataFrame, whole: pd.DataFrame, schema: Schema, align: Alignment, *, is_all: bool
) -> np.ndarray:
    """Flag the rows that repeat some that were `learned`. `is_all` says whether those are all that were."""
    policy = schema.policy if schema.policy in align.names else None
    # Years cannot be set beside dates.
    time = schema.time if schema.time in align.names and rows[schema.time].dtype == whole[schema.time].dtype else None
    if time and rows[time].notna().all() and rows[time].min() > whole[time].max():
        return np.zeros(len(rows), dtype=bool)

    repeated = _unchanged(rows, learned, list(align.names), by_policy=bool(policy and time))
    if policy:
        repeated |= overlap.by_policy(rows, learned, policy, time)
    # Without policy numbers, identical rows in different partitions would each be matched to the same one.
    if repeated.sum() < overlap.NEARLY_ALL * len(learned) or not (is_all or policy):
        repeated |= overlap.by_values(rows, learned, whole, schema.factors, time)
    return repeated


def _unchanged(rows: pd.DataFrame, learned: pd.DataFrame, names: list[str], *, by_policy: bool) -> np.ndarray:
    """Flag the rows that are in `learned` just as they stand."""
    sides = rows, learned
    if by_policy:
        # It is the same row even if its exposure or claims have since been restated.
        ours, theirs = (pd.util.hash_pandas_object(side[names], index=False) for side in sides)
        return np.array(ours.isin(theirs))
    # New rows can match old ones by chance, so they are set aside only if the whole learning set is there again.
    by_side = (pd.util.hash_pandas_object(side.round({EXPOSURE: 6}), index=False) for side in sides)
    # Each copy of a row gets a hash of its own, so that it matches only once.
    ours, theirs = (hashes + hashes.groupby(hashes).cumcount().astype("uint64") for hashes in by_side)
    return np.array(ours.isin(theirs) & (theirs.isin(ours).mean() >= 0.99))
