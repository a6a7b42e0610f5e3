"""The tables from which an engine works out each risk's inputs on its history, by `reports/history.txt`."""

import numpy as np
import pandas as pd

from ctcore.history.reporting import AGES
from ctcore.history.rule import HistoryRule
from ctcore.indication.basis import Basis, ExcessTable, PerilBasis, Timing
from ctcore.indication.development.maturity import known_at_age
from ctcore.indication.restating import cap_deflator
from ctcore.models.manual.factors import Factor
from ctcore.portfolio.periods import DAYS_A_YEAR, MONTH, day_of, days
from ctcore.tariff.merging import banded
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.rating import Product, Rating
from ctcore.tariff.tables import Tariff

YEARS_AHEAD = 20  # of the data, for which the indices are listed


def stages(rule: HistoryRule) -> pd.DataFrame:
    """Return a row for each step of the multiplier, with its inputs' names and its figures."""
    rows = [(*stage.inputs, stage.kappa, stage.balance, stage.decay) for stage in rule.stages]
    return pd.DataFrame(rows, columns=["actual", "expected", "kappa", "balance", "decay"])


def tables(rule: HistoryRule, basis: Basis | None) -> dict[str, pd.DataFrame]:
    """Return the tables, by their files' names. A model of cost has the `basis` on which its claims are restated."""
    levels = pd.DataFrame({f"level_of_{stage.measure}": stage.levels for stage in rule.stages})
    by_name = {
        "rule.csv": stages(rule),
        "years.csv": levels.reset_index(names="year"),
        "no_claims_scale.csv": rule.no_claims_scale(),
    }
    if is_as_booked := bool(rule.stages[0].reported):
        shares = {f"share_of_{stage.measure}": stage.reported for stage in rule.stages}
        by_name["reported.csv"] = pd.DataFrame({"age": AGES} | shares)
    if basis:
        kinds = [(member, peril.name) for peril in basis.perils for member in peril.members]
        by_name["kinds.csv"] = pd.DataFrame(kinds if len(basis.perils) > 1 else [], columns=["kind", "peril"])
        by_name["perils.csv"] = pd.DataFrame([_figures_of(peril, basis) for peril in basis.perils])
    if basis and basis.as_at:
        timings = {peril.name: peril.timing for peril in basis.perils if peril.timing}
        by_name["indices.csv"] = pd.concat(_indices(name, timing) for name, timing in timings.items())
        left_out = [(name, *map(day_of, ends)) for name, timing in timings.items() for ends in timing.left_out]
        by_name["left_out.csv"] = pd.DataFrame(left_out, columns=["peril", "from_day", "before_day"])
        if not is_as_booked:
            by_name["development.csv"] = pd.concat(map(_development, basis.perils))
    return {name: table.reset_index(drop=True) for name, table in by_name.items() if len(table)}


def _figures_of(peril: PerilBasis, basis: Basis) -> dict[str, object]:
    figures: dict[str, object] = {"peril": peril.name, "loading": peril.loading, "excess": peril.excess}
    figures["cap"] = basis.cap
    if peril.equivalent_frequency:
        figures["usual_frequency"] = peril.equivalent_frequency
    if basis.as_at and (timing := peril.timing):
        as_at = days(basis.as_at)
        figures["cap"] = basis.cap / cap_deflator(timing.cap_trend, as_at, np.array([as_at]))[0]
        figures |= {"cap_day": basis.as_at, "cap_trend": timing.cap_trend}
        figures |= {"weight_in_claims": timing.claims, "weight_in_cost": timing.cost}
    return figures


def _indices(peril: str, timing: Timing) -> pd.DataFrame:
    """Return what brings a claim to the rate period, with a row for each day of loss on which that changes."""
    first = np.floor(min(timing.frequency.steps.edges, default=timing.frequency.until) - MONTH)
    lost = np.arange(first, timing.frequency.until + YEARS_AHEAD * DAYS_A_YEAR)
    indices = pd.DataFrame({"frequency": timing.frequency.at(lost), "severity": timing.severity.at(lost)}, lost)
    indices = indices[(indices != indices.shift()).any(axis=1)]
    return pd.DataFrame({"peril": peril, "from_day": indices.index.map(day_of)}).join(indices.reset_index(drop=True))


def _development(peril: PerilBasis) -> pd.DataFrame:
    """Return the share of a peril's claims, and of its cost, that is known at each age in days."""
    ages = np.arange(-1.0, peril.count_development.edges[-1] + MONTH + 1, dtype=float)
    claims, cost = (known_at_age(curve, ages) for curve in (peril.count_development, peril.amount_development))
    return pd.DataFrame(
        {"peril": peril.name, "age": ages.astype(int), "share_of_claims": claims, "share_of_cost": cost}
    )


def large_losses(basis: Basis) -> RateBook | None:
    """Return each peril's relativities for cost above the cap, nil without its cover, or None if all are 1."""
    if not basis.factors:
        return None
    products = [
        Product(peril.name, [_as_tariff(table) for table in peril.excess_tables], not_covered=peril.not_covered)
        for peril in basis.perils
    ]
    return RateBook.of(Rating("relativity", products))


def _as_tariff(table: ExcessTable) -> Tariff:
    factor = banded(table.factor, table.cuts)
    if table.levels:
        factor = Factor(name=table.factor, kind="categorical", levels=table.levels)
    # Its last relativity is for both a missing value and an unseen one.
    return Tariff([factor], 0.0, np.log([*table.relativities, table.relativities[-1]]), [], None)
