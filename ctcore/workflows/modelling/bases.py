"""The basis of a review: settling it, trying other judgements, and carrying it to later extracts."""

from concurrent.futures import Executor
from datetime import timedelta
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from ctcore.errors import InputError
from ctcore.indication import rate_level
from ctcore.indication.basis import Basis, LogRange
from ctcore.indication.history import History
from ctcore.indication.judgements import Judgements
from ctcore.indication.time_model import TimeModel
from ctcore.parallel import mapped
from ctcore.partitioned import HELD_SAMPLE, Partitioned
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, ROW
from ctcore.portfolio.dataset import Partition, joined_claims
from ctcore.portfolio.periods import DAYS_A_YEAR, days, spans
from ctcore.responses.cost import Cost
from ctcore.responses.response import ITSELF
from ctcore.responses.restated_claims import aligned_rows
from ctcore.workflows.data import aligning
from ctcore.workflows.data.outcomes import as_known
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

if TYPE_CHECKING:
    from ctcore.indication.estimating import BasisEstimate

OWN_HISTORY = 2  # years of a later extract, from which it shows its own trends better than the review's carry forward
MOST_CLAIMS = 5_000_000
_CARRIED = {"cap", "loading", "tail", "trend", "frequency_trend", "severity_trend", "event_loading", "term_months"}


def settled(
    workspace: Workspace,
    portfolio: Portfolio,
    judgements: Judgements,
    like: Model | None = None,
    executor: Executor | None = None,
    **more: Any,
) -> "BasisEstimate":
    """Estimate a portfolio's basis, with the factors and perils of the model `like` if one is given."""
    from ctcore.indication.aggregating import BasisRows
    from ctcore.indication.estimating import estimate_basis

    summary, dataset = portfolio.summary, workspace.dataset(portfolio)
    trained = aligning.trained_on(workspace, like) if like else summary.schema
    align, columns = Alignment.between(trained, summary.schema).only(trained.factors), [HOLDOUT, *Cost.columns(summary)]
    book = aligned_rows(dataset, align, columns, executor)
    if book.is_held:
        rows, movements = BasisRows.of(book.head()), dataset.claims()
    else:
        check_claims_fit(portfolio)
        parts = dataset.parts()
        held, claims = zip(*mapped(partial(_rows_and_claims, align, columns), parts, executor), strict=True)
        sampled = sum(part.rows for part in parts[:HELD_SAMPLE])
        rows, movements = BasisRows(book, pd.concat(held, ignore_index=True), sampled), joined_claims(claims)
        del held, claims
    return estimate_basis(
        rows,
        movements,
        summary.money,
        (trained.categorical, trained.continuous),
        judgements,
        has_cover_dates=bool(summary.schema.cover.start),
        perils=like.basis.perils if like and like.basis else None,
        cover_flags=list(trained.cover_flags),
        exposure_is_money=summary.unit.is_money,
        **more,
    )


def check_claims_fit(portfolio: Portfolio) -> None:
    """Refuse a review of cost on a book whose claims are too many to hold, as its basis must."""
    used = portfolio.summary.reconciliation.used
    if used.rows > aligning.MOST_HELD and min(used.claims, used.rows) > MOST_CLAIMS:
        raise InputError(
            f"For a review of cost, a portfolio of over {aligning.MOST_HELD:,} rows may have {MOST_CLAIMS:,} claims. "
            f"{portfolio.name} has {used.claims:,.0f}. Import fewer years or perils, or review its frequency."
        )


def _rows_and_claims(align: Alignment, columns: list[str], partition: Partition) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a partition's claims, with the rows that they are on or, if it is in the sample, all its rows."""
    rows, claims = align.read_partition(partition, columns), partition.claims().drop(columns="reference")
    return rows if partition.number < HELD_SAMPLE else rows[rows[ROW].isin(claims["row"])], claims


@cached(LRUCache(16), key=lambda _, model, portfolio: (model.fitted, portfolio.id), lock=Lock())
def by_todays_method(workspace: Workspace, model: Model, portfolio: Portfolio) -> "BasisEstimate":
    """Estimate a basis with a model's judgements or, on another portfolio, those not tied to its own years."""
    judgements = model.recipe.judgements
    if portfolio.id != model.portfolio:
        judgements = Judgements(**judgements.model_dump(include=_CARRIED))
    return settled(workspace, portfolio, judgements, model)


def current(workspace: Workspace, model: Model) -> Basis | None:
    """Return the model's basis or, if an earlier method settled that, the one that today's would."""
    if model.basis and model.basis.is_outdated:
        return by_todays_method(workspace, model, workspace.get(Portfolio, model.portfolio)).basis
    return model.basis


@cached(LRUCache(4), lock=Lock())
def _time_model(history: Path) -> TimeModel:
    return TimeModel(History.model_validate_json(history.read_bytes()))


def warm_up(workspace: Workspace, model: Model) -> None:
    """Fit what a first try would wait for."""
    if "history" in model.files:
        _time_model(workspace.path(model, "history")).fits(model.recipe.judgements)


@cached(LRUCache(4), key=lambda _, portfolio, cap: (portfolio.id, cap), lock=Lock())
def _with_cap(workspace: Workspace, portfolio: Portfolio, cap: float | None) -> tuple[Basis, TimeModel]:
    estimated = settled(workspace, portfolio, Judgements(cap=cap))
    assert estimated.history
    return estimated.basis, TimeModel(estimated.history)


def tried(workspace: Workspace, model: Model, judgements: Judgements) -> Basis:
    """Return the basis that a new review with these judgements would have. Only another cap needs the claims again."""
    portfolio, basis = workspace.get(Portfolio, model.portfolio), model.basis
    judgements.check(portfolio.summary.money)
    if basis and "history" in model.files and judgements.cap == model.recipe.judgements.cap:
        time_model = _time_model(workspace.path(model, "history"))
    else:
        basis, time_model = _with_cap(workspace, portfolio, judgements.cap)
    concluded: Basis = time_model.project(basis, judgements)
    return concluded


def for_portfolio(workspace: Workspace, model: Model, portfolio: Portfolio) -> Basis | None:
    """Return the basis on which a model is tested on a portfolio.

    Another portfolio's claims are restated as the model's own were, so that A/E tests the basis too, but its rates, its
    maturity and the year to be priced are its own.
    """
    if portfolio.id == model.portfolio or not model.basis:
        return model.basis
    aligning.check(workspace, model, portfolio)
    basis, money = for_monitoring(workspace, model, portfolio), portfolio.summary.money
    if not (basis and basis.as_at and money.as_at):
        return basis
    from ctcore.indication.charged import premium_history

    trained, response = aligning.trained_on(workspace, model), Cost(basis, units=model.units)
    align = Alignment.between(trained, portfolio.summary.schema)
    rows = align.only(trained.factors).read(workspace.dataset(portfolio), response.columns(portfolio.summary))
    end = days(money.as_at) + 1
    if end - spans(rows, end)[0].min() >= OWN_HISTORY * DAYS_A_YEAR - 10:
        afresh = by_todays_method(workspace, model, portfolio)
        kept = ("outlook", "on_level", "on_level_error", "rates_from", "term")
        sources = basis.sources | {"on_level": afresh.basis.sources["on_level"]}
        return basis.model_copy(update={name: getattr(afresh.basis, name) for name in kept} | {"sources": sources})

    dataset = workspace.dataset(portfolio)
    known = as_known(dataset, response, response.outcomes(dataset, align), align)[ITSELF].loc[rows[ROW]]
    below, above = np.average(known[["below", "above"]], axis=0, weights=known["known"] * rows[EXPOSURE].to_numpy())

    def widened(doubt: LogRange) -> LogRange:
        return LogRange(below=float(np.hypot(doubt.below, below)), above=float(np.hypot(doubt.above, above)))

    assert basis.rates_from
    later = max(money.as_at - basis.as_at, timedelta())
    update: dict[str, object] = {
        "perils": [peril.model_copy(update={"doubt": widened(peril.doubt)}) for peril in basis.perils],
        "doubt": widened(basis.doubt),
        "rates_from": basis.rates_from + later,
        "carried_forward": (1 + basis.trend) ** (later.days / DAYS_A_YEAR),
    }
    if history := premium_history(Partitioned.held(rows), end, (trained.categorical, trained.continuous)):
        level = rate_level.estimated(history)
        update |= {"on_level": level.factors, "on_level_error": float(level.errors.std())}
        update["sources"] = basis.sources | {"on_level": level.source}
    elif money.is_rerated:
        update |= {"on_level_error": 0.0, "sources": basis.sources | {"on_level": "rerated"}}
    return basis.model_copy(update=update)


def for_monitoring(workspace: Workspace, model: Model, portfolio: Portfolio) -> Basis | None:
    """Return the basis on which a later extract is monitored.

    The periods that were left out of the review stay out, and the extract's own gaps go too.
    """
    if not (basis := current(workspace, model)):
        return None
    perils = []
    for peril in basis.perils:
        gaps = [gap for gap in portfolio.summary.money.gaps if gap.is_for(peril.members)]
        if peril.timing and gaps:
            left_out = [*peril.timing.left_out, *((days(gap.first), days(gap.last) + 1) for gap in gaps)]
            peril = peril.model_copy(update={"timing": peril.timing.model_copy(update={"left_out": left_out})})
        perils.append(peril)
    return basis.model_copy(update={"perils": perils, "outlook": None, "is_carried": True})
