"""Estimates a basis from a person's judgements and, for the rest, from all of a portfolio's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.families import POISSON
from ctcore.indication.aggregating import BasisRows, HistoryBuilder, MixedRows, credits_and_uncovered, with_layers
from ctcore.indication.basis import Basis, LogRange, PerilBasis, Source, Steps, TrendIndex
from ctcore.indication.history import History
from ctcore.indication.judgements import Judgements
from ctcore.indication.large_losses import capping, ranges
from ctcore.indication.large_losses.segment_loading import excess_tables
from ctcore.indication.mix import Factors, fit_mix
from ctcore.indication.pooling import pooled
from ctcore.indication.restating import restated, whole_claims
from ctcore.indication.time_model import TimeModel
from ctcore.indication.trend.back_testing import back_test
from ctcore.indication.trend.priors import INFLATION
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, PREMIUM, RENEWING, ROW
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.periods import share_outside


@dataclass(frozen=True)
class BasisEstimate:
    """A basis, with the history that its model of time was fitted to."""

    basis: Basis
    history: History | None  # None if the portfolio has no dates


def estimate_basis(
    portfolio_rows: pd.DataFrame | BasisRows,
    movements: pd.DataFrame,
    money: MoneyFacts,
    factors: Factors,
    judgements: Judgements,
    *,
    has_cover_dates: bool = True,
    perils: list[PerilBasis] | None = None,
    with_back_test: bool = False,
    cover_flags: Sequence[str] = (),
    exposure_is_money: bool = False,
) -> BasisEstimate:
    """Estimate a portfolio's basis: whatever the judgements leave unset.

    `has_cover_dates` says that cover has real dates, and not only years. `perils` are pooled here unless given.
    """
    judgements.check(money)
    every_row = BasisRows.of(portfolio_rows)
    rows = every_row.held
    if not perils:
        perils = pooled(money, movements, movements["row"].isin(rows.loc[~rows[HOLDOUT], ROW]))
        if not money.has_counts:
            perils = _with_equivalent_frequencies(perils, every_row, movements, money, factors)
    claims = whole_claims(movements, money, perils, rows)
    suggested = capping.suggested_cap((claims["incurred"] / claims["count"].clip(lower=1)).to_numpy())
    sources: dict[str, Source] = {"development": "none", "trend": "none"}
    sources["on_level"] = "rerated" if money.is_rerated else "none"
    sources["cap"] = "estimated" if judgements.cap is None else "set"
    sources["loading"] = "estimated" if judgements.loading is None else "set"
    cap = judgements.cap or suggested
    basis = Basis(currency=money.currency, cap=cap, suggested_cap=suggested, perils=perils, sources=sources)
    flags, has_counts = [name for name in factors[0] if name in cover_flags], not perils[0].equivalent_frequency
    is_cell, cost = capping.is_cell(claims), claims["incurred"].clip(lower=0)
    cells = {"has_cells": bool(is_cell.any()), "cell_share": float(cost[is_cell].sum() / cost.sum())}
    basis = basis.model_copy(update={"cover_flags": flags, "has_counts": has_counts} | cells)
    claims = with_layers(claims, basis, money.as_at)
    basis, loss_ranges = _loaded(basis, rows, claims, basis.risk_factors(factors))
    if not money.as_at:
        basis = _as_reported(basis, claims, loss_ranges, judgements.loading)
        return BasisEstimate(_with_mean_premium(basis, every_row), None)

    builder = HistoryBuilder(
        every_row,
        claims,
        movements,
        money,
        basis,
        factors,
        loss_ranges,
        has_cover_dates,
        _usual_trends(basis, exposure_is_money),
    )
    model = TimeModel(builder.history())
    basis = _balanced(model.project(basis, judgements), builder)
    if with_back_test and basis.outlook:
        earlier = builder.a_year_earlier()
        tested = {"back_test": back_test(model, earlier, judgements), "back_test_has_leakage": not earlier}
        basis = basis.model_copy(update={"outlook": basis.outlook.model_copy(update=tested)})
    return BasisEstimate(_with_mean_premium(basis, every_row), model.history)


def _with_equivalent_frequencies(
    perils: list[PerilBasis], every_row: BasisRows, movements: pd.DataFrame, money: MoneyFacts, factors: Factors
) -> list[PerilBasis]:
    """Say how many claims a row stands for, when the book has no counts, so that a large row is not one large claim."""
    claims, measured = whole_claims(movements, money, perils, every_row.held), []
    for k, peril in enumerate(perils):
        in_peril = claims[(claims["peril"] == k) & claims["covered"]]
        cost = np.bincount(in_peril["place"], in_peril["incurred"].clip(lower=0), len(every_row.held)).astype(float)
        sample = slice(every_row.sampled if cost[: every_row.sampled].any() else None)
        rows, cost = every_row.held.iloc[sample], cost[sample]
        exposure = rows[EXPOSURE].to_numpy(float) * peril.covers(rows)
        if not cost.any():
            raise _no_cost(peril)
        size = cost[cost > 0].mean() / 100  # a manual learns from counts, and finds their dispersion if it is over 1
        expected = exposure * fit_mix(rows, cost / size, exposure, np.zeros(len(rows), int), factors).relativities(rows)
        claim = size * POISSON.dispersion(cost / size, expected, np.arange(len(rows)))
        measured.append(peril.model_copy(update={"equivalent_frequency": float(cost.sum() / exposure.sum() / claim)}))
    return measured


def _usual_trends(basis: Basis, exposure_is_money: bool) -> tuple[float, float]:
    """Return where the trends in frequency and severity start from. Payroll, say, inflates along with the claims."""
    if not exposure_is_money:
        return 0.0, INFLATION
    # Equivalent claims keep step with exposure, so they show none of that.
    return (-INFLATION, INFLATION) if basis.has_counts else (0.0, 0.0)


def _no_cost(peril: PerilBasis) -> InputError:
    return InputError(f"{peril.name} has no cost on the policies that cover it. Check which policies are said not to.")


def _with_mean_premium(basis: Basis, rows: BasisRows) -> Basis:
    """Return the basis with the rows' mean on-level premium, if they have one."""
    if PREMIUM not in rows.held:
        return basis
    premium, exposure = rows.book.sum(partial(_on_level_premium, basis))
    return basis.model_copy(update={"mean_premium": float(premium / exposure)})


def _on_level_premium(basis: Basis, rows: pd.DataFrame) -> tuple[float, float]:
    exposure = rows[EXPOSURE].to_numpy(float)
    return (basis.on_levelled(rows[PREMIUM], rows) * exposure).sum(), exposure.sum()


def _loaded(basis: Basis, rows: pd.DataFrame, claims: pd.DataFrame, factors: Factors) -> tuple[Basis, list[LogRange]]:
    """Return the basis with each peril's loading as the claims stand, and the ranges that large losses add.

    The holdout plays no part in the loading's tables.
    """
    perils, learning = [], ~rows[HOLDOUT].to_numpy()[claims["place"]]
    capped, excess = (claims[name] * claims["deflator"] for name in ("capped", "excess"))
    for k, peril in enumerate(basis.perils):
        in_peril = claims["peril"] == k
        if not (capped[in_peril].sum() > 0 and (claims["incurred"] * claims["deflator"])[in_peril].sum() > 0):
            raise _no_cost(peril)
        used = in_peril & learning & (capped > 0)
        tables = excess_tables(
            rows.iloc[claims["place"][used]], capped[used].to_numpy(), excess[used].to_numpy(), factors
        )
        credits, uncovered = credits_and_uncovered(claims[in_peril])
        update = {"excess": excess[in_peril].sum() / capped[in_peril].sum(), "credits": credits, "uncovered": uncovered}
        peril = peril.model_copy(update=update | {"excess_tables": tables})
        if tables:  # so that they share the excess out over all the claims, and add nothing to it
            mean = np.average(peril.excess_relativity(rows.iloc[claims["place"][in_peril]]), weights=capped[in_peril])
            first = tables[0].model_copy(update={"relativities": [r / mean for r in tables[0].relativities]})
            peril = peril.model_copy(update={"excess_tables": [first, *tables[1:]]})
        perils.append(peril)
    loaded = capped * np.array([peril.loading for peril in perils])[claims["peril"]]
    loss_ranges = ranges.large_loss_ranges(
        claims.assign(amount=claims["incurred"] * claims["deflator"], loaded=loaded), len(perils)
    )
    return basis.model_copy(update={"perils": perils}), loss_ranges


def _as_reported(basis: Basis, claims: pd.DataFrame, loss_ranges: list[LogRange], given: float | None) -> Basis:
    """Return the basis of a portfolio with no dates, on a person's loading if one is `given`."""
    excess = np.array([peril.excess for peril in basis.perils])
    if given is not None:
        capped = np.bincount(claims["peril"], claims["capped"], len(excess)).astype(float)
        excess, loss_ranges = capping.shared_out(given, excess, capped), [LogRange()] * len(loss_ranges)
    perils = [
        p.model_copy(update={"excess": float(excess[k]), "doubt": loss_ranges[k]}) for k, p in enumerate(basis.perils)
    ]
    if worthless := [peril.name for peril in perils if peril.loading <= 0]:
        raise capping.outweighed(worthless[0])
    return basis.model_copy(update={"perils": perils, "doubt": loss_ranges[-1]})


def _balanced(basis: Basis, builder: HistoryBuilder) -> Basis:
    """Scale the past until the restated claims come to the level that the model of time found.

    A plain sum would give a month of which little is yet known as much say as any other.
    """
    assert basis.outlook
    claims = whole_claims(builder.movements, builder.money, basis.perils, builder.rows.held)
    claims, perils = restated(claims, basis, builder.money), []
    earned, renewing = builder.mixed.sum(partial(_by_the_mix, basis, builder.dated))
    for k, peril in enumerate(basis.perils):
        assert peril.timing
        wanted = basis.outlook.perils[k].cost.value * earned[k]
        restated_cost = claims.loc[claims["peril"] == k, "projected"].sum() * renewing[k]
        index = _scaled(peril.timing.frequency, wanted / restated_cost if restated_cost > 0 else 1.0, builder.end)
        perils.append(peril.model_copy(update={"timing": peril.timing.model_copy(update={"frequency": index})}))
    return basis.model_copy(update={"perils": perils})


def _by_the_mix(basis: Basis, dated: bool, mixed: MixedRows) -> list[np.ndarray]:
    """Return each peril's cost by its factors: over the exposure that is kept, and over the latest year's business."""
    rows, sums = mixed.rows, []
    for peril, frequency, severity in zip(basis.perils, mixed.frequencies, mixed.severities, strict=True):
        assert peril.timing
        kept = share_outside(*mixed.spans, peril.timing.left_out, by_middle=not dated)
        rate = frequency * severity * peril.relative_loading(peril.excess_relativity(rows))
        sums.append([rows[EXPOSURE].to_numpy() * kept @ rate, rows[RENEWING].to_numpy(float) @ rate])
    return list(np.transpose(sums))


def _scaled(index: TrendIndex, scale: float, end: float) -> TrendIndex:
    past = np.append(-np.inf, index.steps.edges) < end
    factors = np.where(past, scale, 1.0) * index.steps.factors
    return index.model_copy(update={"steps": Steps(edges=index.steps.edges, factors=factors.tolist())})
