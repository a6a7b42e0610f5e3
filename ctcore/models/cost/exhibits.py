"""A cost model laid open: one price step by step, its relativities, and its Shapley values."""

from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.cost.model import CostModel, Key
from ctcore.models.manual.factors import Factor, encode, row_labels, unseen_rows
from ctcore.models.manual.manual import interval
from ctcore.models.shapley import PriceGiven
from ctcore.responses.parts import Part

INTERACTIONS = "Interactions"


def waterfall(model: CostModel, part: Part, policy: pd.DataFrame) -> tuple[float, dict[str, float]]:
    """The price with no factor known, and that reached after each factor and then the interactions.

    Cover goes with its factor, and until then is the book's average.
    """
    codes = {key: own.encode(policy) for key, own in model.models.items()}
    logs = dict.fromkeys(model.models, 0.0)
    scales, reached = [scale[0] for scale in model.scales(policy)], dict[str, float]()

    def price(known: set[str]) -> float:
        waiting = [p.not_covered and p.not_covered.factor not in known and not model.tariff for p in model.basis.perils]
        now = np.where(np.array(waiting, dtype=bool), _covered_shares(model), scales)
        return float(model.combined(part, list(now), lambda key: model.models[key].base * np.exp(logs[key])))

    start = price(set())
    for t, name in enumerate(model.factors):
        if t not in model.flags:
            for key, own in model.models.items():
                logs[key] += own.manual.effects[codes[key][0, model.places.index(t)]]
        reached[name] = price({*reached, name})
    whole = float(model.prices(policy, part)[0])
    if not np.isclose(whole, price(set(reached)), rtol=1e-9):
        reached[INTERACTIONS] = whole
    return start, reached


def price_given(model: CostModel, part: Part, frame: pd.DataFrame) -> PriceGiven:
    """For Shapley values. Unknown cover is full cover, and on a tariff, prices are at its mean."""
    keys = [key for key in model.models if key[0] in part.perils(model.basis)]
    codes = {
        key: np.vstack([encode(model.models[key].fit.factors, frame), unseen_rows(model.models[key].fit.factors)])
        for key in keys
    }
    covered = [np.append(covers, True) for covers in model.covered(frame)]
    deciding = [model.factors.index(p.not_covered.factor) if p.not_covered else 0 for p in model.basis.perils]
    columns = np.arange(len(model.places))

    def price(policy: np.ndarray) -> Floats:
        scales = [covers[policy[:, t]] for covers, t in zip(covered, deciding, strict=True)]
        own = policy[:, model.places]
        return np.asarray(model.combined(part, scales, lambda key: model.models[key].rates(codes[key][own, columns])))

    return price


def grid(model: CostModel) -> list[Factor]:
    """The factors of the frequency model that met most exposure, and the cover flags."""
    frequencies = [own for (_, measure), own in model.models.items() if measure == "frequency"]
    return model.with_flags(max(frequencies, key=lambda own: own.fit.exposure).fit.factors)


def relativities(model: CostModel, part: Part) -> dict[str, pd.DataFrame]:
    """For each row of `grid`: the price of a policy that is average but for that value, over the average policy's."""
    basis, tables = model.basis, {}
    for t, factor in enumerate(grid(model)):
        place = None if t in model.flags else model.places.index(t)
        rows = {} if place is None else {key: _rows_in(own, place, factor) for key, own in model.models.items()}
        values = pd.DataFrame({factor.name: factor.examples()})
        scales = [
            peril.covers(values) / np.average(peril.covers(values), weights=factor.exposure) * share
            if peril.not_covered and peril.not_covered.factor == factor.name
            else np.full(len(values), share)
            for peril, share in zip(basis.perils, _covered_shares(model), strict=True)
        ]
        amounts = part.amounts(basis, *model.sides(part, scales, partial(_with_one_value, model, rows, len(values))))
        price = sum(amounts.values())
        variance, before, left = np.zeros((3, len(values)))
        for key in part.models(basis) if rows else ():
            manual, square = model.models[key].manual, (amounts[key[0]] / np.maximum(price, 1e-300)) ** 2
            variance += square * manual.row_variance[rows[key]]
            before += square * (manual.explained + manual.unexplained)[rows[key]]
            left += square * manual.unexplained[rows[key]]
        covered = np.any([scales[k] > 0 for k in amounts], axis=0)
        exposure = np.array(factor.exposure) * covered
        relativity = price / np.average(price, weights=exposure)
        if part.peril is not None and place is not None:
            # Its own exposure, shared among the rows that its table lumps together.
            own = model.models[part.peril, "frequency"].fit.factors[place]
            theirs = own.rows_for(factor)
            exposure *= np.array(own.exposure)[theirs] / np.bincount(theirs, exposure)[theirs].clip(min=1e-300)
        lower, upper = interval(relativity, variance)
        tables[factor.name] = row_labels(factor).assign(
            relativity=relativity,
            lower=lower,
            upper=upper,
            credibility=1 - np.divide(left, before, out=np.ones(len(left)), where=before > 0),
            exposure=exposure,
        )
    return tables


def _covered_shares(model: CostModel) -> list[float]:
    whole = sum(grid(model)[model.places[0]].exposure)
    return [model.models[k, "frequency"].fit.exposure / whole for k in range(len(model.basis.perils))]


def _rows_in(own: BuhlmannModel, t: int, factor: Factor) -> np.ndarray:
    return np.asarray(own.fit.factors[t].rows_for(factor) + own.manual.spans[t].start)


def _with_one_value(model: CostModel, rows: dict[Key, np.ndarray], count: int, key: Key) -> Floats:
    """A cover flag has no `rows`."""
    own = model.models[key]
    return np.asarray(own.base * np.exp(own.manual.effects[rows[key]] if rows else np.zeros(count)))
