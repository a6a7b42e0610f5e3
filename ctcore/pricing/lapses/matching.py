"""Carries a retention model over to a portfolio that may have only some of its factors, or none."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor
from ctcore.models.retention.model import RetentionModel
from ctcore.pricing.book import main_effects
from ctcore.pricing.lapses.chances import MatchedRetention

LEAST_KNOWN = 0.8  # the share of policies whose values the model must know, for a column to be the same factor
OFFER_WEIGHT = 0.01  # so that ten offers' worth of weight holds each level's stand-in effect at nil
DEPARTURES = 200


def matched(
    model: RetentionModel, offers: pd.DataFrame, policies: pd.DataFrame, renewing: np.ndarray
) -> MatchedRetention:
    """Work out what a model says of some `policies`, which have any of its factors under their names in `offers`.

    A matched factor brings its own tables, and stands in for the others as far as it goes with them in the offers.
    What is left of those is taken to be spread as it was in the offers.
    """
    factors = model.odds.manual.factors
    uses = {factor.name: _use_of(factor, policies, renewing) for factor in factors}
    known = [t for t, factor in enumerate(factors) if uses[factor.name] == "matched"]
    in_offers, in_book = (
        {t: factors[t].rows_of(frame[factors[t].name]) for t in known} for frame in (offers, policies)
    )
    changes, at_offer = model.log_changes(offers), model.log_odds(offers)
    unchanged = at_offer + model.sensitivity.estimate * changes
    rest = unchanged - _from_tables(model, in_offers, len(offers))
    log_odds = _from_tables(model, in_book, len(policies))
    if 0 < len(known) < len(factors):
        flat, weights = [np.ones(factors[t].n_rows) for t in known], np.full(len(offers), OFFER_WEIGHT)
        stand_ins = main_effects(list(in_offers.values()), flat, np.exp(rest), weights)[0]
        for t, table in zip(known, stand_ins, strict=True):
            rest, log_odds = rest - np.log(table)[in_offers[t]], log_odds + np.log(table)[in_book[t]]
    return MatchedRetention(
        log_odds=log_odds + rest.mean(),
        unknown=_departures(rest) if len(known) < len(factors) else np.zeros(1),
        sensitivity=model.sensitivity,
        factors=uses,
        offers=len(offers),
        retention=float(expit(at_offer).mean()),
        usual_change=float(changes.mean()),
        level_gap=float(log_odds[renewing].mean() + rest.mean() - unchanged.mean()),
    )


def _use_of(factor: Factor, policies: pd.DataFrame, renewing: np.ndarray) -> str:
    """Say whether a column of the factor's name holds the same thing, which other codes or units would deny."""
    if factor.name not in policies:
        return "absent"
    column = policies[factor.name].iloc[renewing]
    if factor.kind == "continuous" and column.dtype.kind not in "fiu":
        return "other values"
    is_known = (factor.rows_of(column) != factor.unseen_row) & (factor.beyond(column) == 0)
    return "matched" if is_known.mean() >= LEAST_KNOWN else "other values"


def _from_tables(model: RetentionModel, rows: dict[int, np.ndarray], count: int) -> Floats:
    """Add up the tables that need no factor but those whose `rows` are given."""
    manual, total = model.odds.manual, np.zeros(count)
    for t, table_rows in rows.items():
        total += manual.effects[manual.spans[t]][table_rows]
    by_factor: Sequence[np.ndarray] = [rows.get(t, np.zeros(0)) for t in range(len(manual.factors))]
    for table in manual.tables:
        if set(table.pair.tolist()) <= set(rows):
            total += table.at(by_factor)
    return total


def _departures(log_odds: Floats) -> Floats:
    """Return equally likely departures from the mean, which stand for all of them."""
    quantiles = np.quantile(log_odds, (np.arange(DEPARTURES) + 0.5) / DEPARTURES)
    return np.asarray(quantiles - log_odds.mean())
