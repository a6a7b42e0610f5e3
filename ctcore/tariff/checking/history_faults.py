"""The faults that an engine may have in the step for each risk's history."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ctcore.history.rule import HistoryRule
from ctcore.tariff.checking.explanation import Explanation, Fault, Mask

_IN_TABLES = ("base rate", "relativity", "band edge")


def every(explanation: Explanation, cost: float) -> Iterator[Explanation]:
    """Yield the explanation with history left out, with a balance left out, or with another kappa."""
    priced, rule = explanation.priced, explanation.priced.book.history
    if not rule or any(fault.kind == "history" for fault in explanation.faults):
        return

    def with_rule(other: HistoryRule, **about: object) -> Explanation:
        move, rates = other.multiplier(priced.quotes) / priced.history, explanation.rates.copy()
        rates[:, : priced.book.cost_count] *= move[:, None]
        fault = Fault("history", ~np.isclose(move, 1, rtol=1e-12), **about)  # type: ignore[arg-type]
        return explanation.with_fault(fault, cost, rates=rates)

    def changed(place: int, name: str, value: float) -> Explanation:
        stages, stage = list(rule.stages), rule.stages[place]
        stages[place] = stage.model_copy(update={name: value})
        other = rule.model_copy(update={"stages": stages})
        return with_rule(other, factor=f"{name} for {stage.measure}", signed=getattr(stage, name), observed=value)

    yield with_rule(rule.model_copy(update={"stages": []}))
    for place in range(len(rule.stages)):
        yield changed(place, "balance", 1.0)
    if len(rule.stages) == 1 and (kappa := _implied_kappa(explanation, rule)):
        yield changed(0, "kappa", kappa)


def allowing_for_inputs(faults: list[Fault], explained: Mask, matches: Mask) -> tuple[list[Fault], Mask]:
    """Return a diagnosis as it stands if the engine's own inputs are unseen, and every wrong price has a history.

    What is expected of a risk follows its factors, so a fault in that looks like one in the tables.
    """
    if not explained.all():
        return [Fault("history inputs", ~matches)], matches
    inputs = "what the engine expects of each risk's past"
    return [
        replace(fault, alternatives=(*fault.alternatives, inputs)) if fault.kind in _IN_TABLES else fault
        for fault in faults
    ], explained


def _implied_kappa(explanation: Explanation, rule: HistoryRule) -> float | None:
    """Return the kappa that the engine's prices imply, from the quotes that history moves most."""
    priced, stage = explanation.priced, rule.stages[0]
    claims, expenses = (part.sum(1) for part in np.split(explanation.rates, [priced.book.cost_count], axis=1))
    moves = np.abs(np.log(priced.history)) * (explanation.tells_rate & ~explanation.agrees & (claims > 0))
    if not (used := (moves > 0) & (moves >= np.quantile(moves, 0.9))).any():
        return None
    low, high = (end[used] for end in explanation.implied)
    multiplier = ((low + high) / 2 - expenses[used]) / claims[used] * priced.history[used]
    actual, expected = (priced.quotes[name].to_numpy(float)[used] for name in stage.inputs)
    if not (tells := multiplier != 1).any():
        return None
    kappa = float(np.median((stage.balance * actual - multiplier * expected)[tells] / (multiplier[tells] - 1)))
    return kappa if kappa > 0 else None
