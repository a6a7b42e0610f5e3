"""The faults that might be added to an explanation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.tariff.checking import build_up_faults, history_faults
from ctcore.tariff.checking.explanation import Explanation, Fault, Lookup, Mask

# What each kind of fault costs. Of two that explain the same quotes, the simpler wins.
SETTING_COST, EDGE_COST, BASE_COST, MULTIPLIER_COST, LEVEL_COST, PERIL_COST = 0.5, 0.9, 1.0, 0.6, 0.7, 0.05
LEAST_SHARE = 0.3  # of a level's wrong prices that its multiplier must explain; other faults may overlap the rest
MANY = 6  # different multipliers, which mark a whole table as wrong
SPARE = 3  # quotes beyond one for each peril, to prove a multiplier for each
REACH = 6  # bands by which an edge may have moved
SAMPLE = 300  # wrong prices on which edges are first tried


def every(explanation: Explanation) -> Iterator[Explanation]:
    """Yield the explanation with each fault that might be added to it."""
    yield from _settings(explanation)
    yield from build_up_faults.every(explanation, SETTING_COST)
    yield from history_faults.every(explanation, SETTING_COST)
    for t, factor in enumerate(explanation.priced.book.factors):
        if factor.cuts:
            yield from _edges(explanation, t)
    yield from multipliers(explanation, np.full(len(explanation.rates), True))
    if len(explanation.priced.book.perils) > 1:
        for lookup in explanation.priced.lookups:
            yield from _each_peril(explanation, lookup)


def multipliers(explanation: Explanation, among: Mask) -> Iterator[Explanation]:
    """Yield faults in the base rate or in levels, for all perils or for one, judging only by some quotes."""
    perils, total = explanation.priced.book.perils, explanation.rates.sum(1)
    for k in [None, *range(len(perils))] if len(perils) > 1 else [None]:
        part = total if k is None else explanation.rates[:, k]
        low, high = ((end - (total - part)) / np.where(part > 0, part, np.nan) for end in explanation.implied)
        low, usable = low.clip(min=0), among & (high >= 0)
        for _, least, most, _ in _best(explanation, np.zeros(len(total), int), low, high, usable).itertuples():
            multiplier = _between(least, most)
            yield _scaled(explanation, k, np.full(len(total), multiplier), BASE_COST, kind="base rate")
        for lookup in explanation.priced.lookups:
            best = _best(explanation, lookup.rows, low, high, usable)
            yield from _levels(explanation, k, lookup, best)


def _best(explanation: Explanation, rows: Any, low: Floats, high: Floats, usable: Mask) -> pd.DataFrame:
    """Return, for each row that earns one, the range of multiplier at which most of its quotes agree, and the gain."""
    size = rows.max() + 1
    wrong, right, telling = (
        np.bincount(rows[usable & quotes], minlength=size)
        for quotes in (~explanation.agrees, explanation.agrees, explanation.tells_rate)
    )
    quotes = np.flatnonzero(usable & (wrong > telling / 5)[rows])
    ends, row = np.concatenate([low[quotes], high[quotes]]), np.tile(rows[quotes], 2)
    order = np.lexsort((ends, row))
    agreeing = pd.Series(np.cumsum(np.where(order < len(quotes), 1, -1)))
    peaks = agreeing.groupby(row[order]).idxmax()
    gain = agreeing[peaks].to_numpy() - right[peaks.index]
    best = pd.DataFrame({"least": ends[order[peaks]], "most": ends[order[peaks + 1]], "gain": gain}, peaks.index)
    return best[gain >= np.maximum(LEAST_SHARE * wrong[peaks.index], wrong[peaks.index].clip(max=2))]


@dataclass
class _LevelGroup:
    """Some rows of a table, and the range of multiplier that suits them all."""

    least: float
    most: float
    rows: list[int] = field(default_factory=list)
    gain: int = 0  # in quotes that agree
    cost: float = 0.0

    @property
    def multiplier(self) -> float:
        return _between(self.least, self.most)


def _levels(explanation: Explanation, k: int | None, lookup: Lookup, best: pd.DataFrame) -> Iterator[Explanation]:
    """Yield faults in one table. Levels that one multiplier suits are one fault."""
    groups: list[_LevelGroup] = []
    for row, least, most, gain in best.sort_values("most").itertuples():
        if not groups or least > groups[-1].most:
            groups.append(_LevelGroup(least, most))
        group = groups[-1]
        group.least, group.gain = max(group.least, least), group.gain + gain
        group.rows.append(row)
    for group in groups:
        if group.gain > 1:
            group.cost = MULTIPLIER_COST + LEVEL_COST * len(lookup.runs(group.rows)) + 1e-3 * len(group.rows)
    groups = [group for group in groups if group.gain > max(1, group.cost)]
    if not groups:
        return

    choices = [[max(groups, key=lambda group: (group.gain - group.cost, group.cost, group.multiplier))]]
    # A fine table can match a few prices on each of many rows by chance, but not most prices.
    if len(groups) >= MANY and sum(group.gain for group in groups) > (~explanation.agrees).sum() / 2:
        choices.append(groups)
    for chosen in choices:
        table = np.ones(lookup.size)
        for group in chosen:
            table[group.rows] = group.multiplier
        yield _scaled(
            explanation,
            k,
            table[lookup.rows],
            sum(group.cost for group in chosen),
            kind="relativity",
            factor=lookup.name,
            levels=lookup.labels(np.flatnonzero(table != 1)),
        )


def _each_peril(explanation: Explanation, lookup: Lookup) -> Iterator[Explanation]:
    """Yield a fault for levels whose perils are wrong by different multipliers, as when one is taken for another."""
    low, high = explanation.implied
    wrong, perils = explanation.tells_rate & ~explanation.agrees, explanation.rates.shape[1]
    likely = (lookup.counts(wrong) >= perils + SPARE) & (
        lookup.counts(explanation.tells_rate & explanation.agrees) == 0
    )
    table, quotes = np.ones((lookup.size, perils)), np.flatnonzero(wrong & likely[lookup.rows])
    for row, row_quotes in pd.Series(quotes).groupby(lookup.rows[quotes]):
        rates = explanation.rates[row_quotes]
        change = np.linalg.lstsq(rates, (low[row_quotes] + high[row_quotes]) / 2 - rates.sum(1))[0]
        fitted = rates @ (1 + change)
        if change.min() > -1 and ((low[row_quotes] <= fitted) & (fitted <= high[row_quotes])).mean() > 0.8:
            table[row] += change
    if len(rows := np.flatnonzero((table != 1).any(1))):
        ends = float(table[rows].min()), float(table[rows].max())
        fault = Fault("relativity", np.isin(lookup.rows, rows), lookup.name, lookup.labels(rows), multipliers=ends)
        cost = (perils + MULTIPLIER_COST) * len(rows)
        yield explanation.with_fault(fault, cost, rates=explanation.rates * table[lookup.rows])


def _between(least: float, most: float) -> float:
    """Return a range's middle. Where limits hide one end, the other is the smallest fault that would do."""
    if np.isinf(most):
        return least * (1 + 1e-9)
    return most * (1 - 1e-9) if least == 0 else (least + most) / 2


def _scaled(explanation: Explanation, k: int | None, by: Floats, cost: float, **about: Any) -> Explanation:
    rates, perils = explanation.rates.copy(), slice(None) if k is None else slice(k, k + 1)
    rates[:, perils] *= by[:, None]
    used = np.unique(by[by != 1]).tolist()
    fault = Fault(
        quotes=(rates != explanation.rates).any(1),
        peril="" if k is None else explanation.priced.book.perils[k],
        multipliers=tuple(used if len(used) < 2 else [used[0], used[-1]]),
        **about,
    )
    return explanation.with_fault(fault, cost if k is None else cost + PERIL_COST, rates=rates)


def _settings(explanation: Explanation) -> Iterator[Explanation]:
    """Yield faults in which a step from rate to price was left out, or has another figure."""
    priced, pricing = explanation.priced, explanation.pricing
    wrong = ~explanation.agrees & (priced.prices > 0)
    if not (priced.book.pricing and wrong.any()):
        return
    prices = pricing.premium_in(priced.prices, priced.add_ons)[wrong]
    rates, current = explanation.rates.sum(1)[wrong], priced.current[wrong]
    changes = pd.Series(prices[current > 0] / current[current > 0] - 1).round(3)
    guesses = {
        "cap": changes[changes >= 0].mode(),
        "floor": changes[changes <= 0].mode(),
        "minimum": pd.Series(prices).round(2 if pricing.adds_to_premium else 12).mode(),
        "fixed_expense": pd.Series(np.median(prices / pricing.scale - rates)).round(2),
        # With no fixed expense, this is the same as a wrong base rate.
        "scale": pd.Series([np.median(prices / (rates + pricing.fixed_expense))] if pricing.fixed_expense else []),
    }
    for name, guess in guesses.items():
        signed, left_out = getattr(pricing, name), getattr(type(pricing)(), name)
        for value, cost in [(left_out, SETTING_COST), *((float(value), BASE_COST + 0.01) for value in guess.head(1))]:
            if value != signed and not (name == "scale" and value <= 0):
                changed = pricing.model_copy(update={name: value})
                moved = changed.price(explanation.rates.sum(1), priced.current) != explanation.premiums
                fault = Fault("pricing", moved, name, signed=signed, observed=value)
                yield explanation.with_fault(fault, cost, pricing=changed)


def _edges(explanation: Explanation, t: int) -> Iterator[Explanation]:
    """Yield faults in which the engine takes values next to a band to be in it."""
    lookup, factor = explanation.priced.lookups[t], explanation.priced.book.factors[t]
    bands, values = lookup.rows, explanation.priced.quotes[factor.name].to_numpy(float)
    in_band = bands < len(factor.points)
    wrong = np.flatnonzero(~explanation.agrees & explanation.tells_rate & in_band)
    wrong = wrong[:: 1 + len(wrong) // SAMPLE]
    shifts = [shift for shift in range(-REACH, REACH + 1) if shift]
    tried, shift = np.repeat(wrong, len(shifts)), np.tile(shifts, len(wrong))
    targets = (bands[tried] + shift).clip(0, len(factor.cuts))
    hits = _in_band(explanation, t, tried, targets)[1]
    likely = pd.DataFrame({"target": targets[hits], "side": -np.sign(shift[hits])}).value_counts().head(3)
    for target, side in likely.index:
        distance = side * (bands - target)
        near = np.flatnonzero(in_band & (distance > 0) & (distance <= REACH))
        rates, agrees = _in_band(explanation, t, near, target)
        gains = pd.Series(agrees.astype(int) - explanation.agrees[near]).groupby(side * values[near]).sum().cumsum()
        moved = side * values[near] <= gains.idxmax()
        # A chance agreement among many wrong prices proves nothing.
        if gains.max() <= (~explanation.agrees[near[moved]]).sum() / 2:
            continue
        changed, quotes = explanation.rates.copy(), np.isin(np.arange(len(bands)), near[moved])
        changed[quotes] = rates[moved]
        ends = dict.fromkeys(f"{value:.10g}" for value in (values[quotes].min(), values[quotes].max()))
        edge, label = factor.cuts[target if side > 0 else target - 1], lookup.labels([target])[0]
        fault = Fault("band edge", quotes, factor.name, (" to ".join(ends),), priced_as=label, signed=edge)
        yield explanation.with_fault(fault, EDGE_COST, rates=changed)


def _in_band(explanation: Explanation, t: int, quotes: Any, bands: Any) -> tuple[Floats, Mask]:
    """Return some quotes' rates if they were in other bands, and whether those give the engine's prices."""
    priced, codes = explanation.priced, explanation.priced.codes[quotes]
    codes[:, t] += bands - priced.lookups[t].rows[quotes]
    signed = priced.as_signed.rates[quotes]
    moved = priced.book.rates(codes, priced.prior[quotes], priced.history[quotes])
    rates = explanation.rates[quotes] * moved / np.where(signed > 0, signed, 1)
    low, high = (end[quotes] for end in explanation.implied)
    return rates, (low <= rates.sum(1)) & (rates.sum(1) <= high)
