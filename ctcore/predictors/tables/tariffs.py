"""Turns a fitted Credibility Transformer into a tariff. One of tables alone needs no torch."""

import numpy as np

from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.fit import FittedModel
from ctcore.tariff.tables import Tariff


def tariff_of(model: FittedModel) -> Tariff:
    """Return the tariff that gives a one-layer model's prices."""
    if isinstance(model, BuhlmannModel):
        return on_a_manual(model)
    from ctcore.predictors.tables.network_tariffs import of_lookup_network

    return of_lookup_network(model)


def on_a_manual(model: BuhlmannModel) -> Tariff:
    """Return the default model's tables, with its network if that has a part in the price."""
    attention, prior_col = None, model.manual_fit.options.prior_col
    if model.uses_network:
        from ctcore.predictors.tables.network_tariffs import interactions_of

        attention = interactions_of(model.network)
    base = model.base / model.prior if prior_col else model.base
    return Tariff(
        model.fit.factors, float(np.log(base)), model.manual.effects, model.manual.tables, attention, prior_col
    )
