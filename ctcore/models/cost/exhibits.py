"""A cost model laid open: one price step by step, its relativities, and its Shapley values."""

from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.cost.model import CostModel
from ctcore.models.manual.factors import Factor, row_labels, unseen_rows
from ctcore.models.manual.manual import interval
from ctcore.models.shapley import PriceGiven
from ctcore.responses.parts import Key, Part

INTERACTIONS = "Interactions"


def waterfall(model: CostModel, part: Part, policy: pd.DataFrame) -> tuple[float, dict[str, float]]:
    """Return the price with no factor known, and that reached after each factor and then the interactions.

    Cover goes with its factor, and until then is the book's average.
    """
    codes = {key: fitted.encode(policy) for key, fitted in model.models.items()}
    logs = dict.fromkeys(model.models, 0.0)
    scales, reached = [scale[0] for scale in model.scales(policy)], dict[str, float]()

    def price(known: set[str]) -> float:
        waiting = [p.not_covered and p.not_covered.factor not in known and not model.tariff for p in model.basis.perils]
        now = np.where(np.array(waiting, dtype=bool), _covered_shares(model), scales)
        return float(part.price(model.basis, list(now), lambda key: model.models[key].base * np.exp(logs[key])))

    start = price(set())
    for t, name in enumerate(model.factors):
        if t not in model.flags:
            for key, fitted in model.models.items():
                logs[key] += fitted.manual.effects[codes[key][0, model.places.index(t)]]
        reached[name] = price({*reached, name})
    whole = float(model.prices(policy, part)[0])
    if not np.isclose(whole, price(set(reached)), rtol=1e-9):
        reached[INTERACTIONS] = whole
    return start, reached


def price_given(model: CostModel, part: Part, frame: pd.DataFrame) -> PriceGiven:
    """Return the price function for Shapley values. Unknown cover is full cover, and a tariff is at its mean."""
    models = {key: model.priced_by(key) for key in model.models if key[0] in part.perils(model.basis)}
    codes = {key: np.vstack([fitted.encode(frame), unseen_rows(fitted.fit.factors)]) for key, fitted in models.items()}
    covered = [np.append(covers, True) for covers in model.covered(frame)]
    deciding = [model.factors.index(p.not_covered.factor) if p.not_covered else 0 for p in model.basis.perils]
    columns = np.arange(len(model.places))

    def price(policy: np.ndarray) -> Floats:
        scales = [covers[policy[:, t]] for covers, t in zip(covered, deciding, strict=True)]
        sources = policy[:, model.places]
        return np.asarray(
            part.price(model.basis, scales, lambda key: models[key].price_of(codes[key][sources, columns]))
        )

    return price


def grid(model: CostModel) -> list[Factor]:
    """Return the factors of the model that met most exposure, and the cover flags."""
    firsts = [model.first(k) for k in range(len(model.basis.perils))]
    return model.with_flags(max(firsts, key=lambda fitted: fitted.fit.exposure).fit.factors)


def relativities(model: CostModel, part: Part) -> dict[str, pd.DataFrame]:
    """Return a table for each factor of `grid`.

    A relativity is the price of a policy that is average but for that value, over the average policy's.
    """
    return {factor.name: _one_way_table(model, part, t, factor) for t, factor in enumerate(grid(model))}


def _one_way_table(model: CostModel, part: Part, t: int, factor: Factor) -> pd.DataFrame:
    # A cover flag is in none of the perils' models, so it has no place or rows in them.
    place = None if t in model.flags else model.places.index(t)
    rows = {} if place is None else {key: _rows_in(fitted, place, factor) for key, fitted in model.models.items()}
    scales = _cover_by_row(model, factor)
    amounts = part.amounts(model.basis, scales, partial(_with_one_value, model, rows, factor.n_rows))
    price = sum(amounts.values())

    variance, prior_variance, posterior_variance = np.zeros((3, factor.n_rows))
    for key in part.models(model.basis) if rows else ():
        manual, squared_share = model.models[key].manual, (amounts[key[0]] / np.maximum(price, 1e-300)) ** 2
        variance += squared_share * manual.row_variance[rows[key]]
        prior_variance += squared_share * (manual.explained + manual.unexplained)[rows[key]]
        posterior_variance += squared_share * manual.unexplained[rows[key]]
    unexplained = np.divide(posterior_variance, prior_variance, out=np.ones(factor.n_rows), where=prior_variance > 0)

    if model.tariff and model.tariff.moves_are_net:
        unmoved = part.price(model.basis, scales, partial(_with_one_value, model, {}, factor.n_rows))
        price = price / np.maximum(unmoved, 1e-300)
    exposure = np.array(factor.exposure) * np.any([scales[k] > 0 for k in amounts], axis=0)
    relativity = price / np.average(price, weights=exposure)
    if part.peril is not None and place is not None:
        # The peril's own exposure, shared among the rows that its table lumps together.
        peril_factor = model.first(part.peril).fit.factors[place]
        peril_rows = peril_factor.rows_for(factor)
        lumped = np.bincount(peril_rows, exposure)[peril_rows].clip(min=1e-300)
        exposure *= np.array(peril_factor.exposure)[peril_rows] / lumped
    lower, upper = interval(relativity, variance)
    return row_labels(factor).assign(
        relativity=relativity, lower=lower, upper=upper, credibility=1 - unexplained, exposure=exposure
    )


def _cover_by_row(model: CostModel, factor: Factor) -> list[Floats]:
    """Return each peril's share of policies with cover, for each of a factor's rows."""
    values, by_peril = pd.DataFrame({factor.name: factor.examples()}), []
    for peril, share in zip(model.basis.perils, _covered_shares(model), strict=True):
        if peril.not_covered and peril.not_covered.factor == factor.name:
            covers = peril.covers(values)
            by_peril.append(covers / np.average(covers, weights=factor.exposure) * share)
        else:
            by_peril.append(np.full(len(values), share))
    return by_peril


def _covered_shares(model: CostModel) -> list[float]:
    whole = sum(grid(model)[model.places[0]].exposure)
    return [model.first(k).fit.exposure / whole for k in range(len(model.basis.perils))]


def _rows_in(model: BuhlmannModel, t: int, factor: Factor) -> np.ndarray:
    return np.asarray(model.fit.factors[t].rows_for(factor) + model.manual.spans[t].start)


def _with_one_value(model: CostModel, rows: dict[Key, np.ndarray], count: int, key: Key) -> Floats:
    """Return one model's rate for each row of a factor, with no other factor known. A cover flag has no `rows`."""
    fitted = model.models[key]
    return np.asarray(fitted.base * np.exp(fitted.manual.effects[rows[key]] if rows else np.zeros(count)))
