"""The fewest faults that explain an engine's prices, and leads on any that they leave."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nlargest

import numpy as np
import pandas as pd

from ctcore.tariff.checking import candidates
from ctcore.tariff.checking.explanation import Explanation, Fault, Mask, PricedQuotes
from ctcore.wording import listed

MOST_FAULTS = 12
MOST_RETRIED = 5  # faults, beyond which no other first step is tried
BEYOND_CHANCE = 20  # quotes that one fault explains
FEW = 5  # wrong prices, each of which is then traced by itself
LEAST_FOR_PATTERN, LEAST_EXPLAINED = 20, 0.3  # quotes, and the share of the variance of their differences


def diagnose(priced: PricedQuotes) -> tuple[list[Fault], Mask]:
    """Return the faults, and the quotes that agree once the proved ones are allowed for."""
    start = priced.as_signed
    best = _completed(start)
    if 0 < len(best.faults) <= MOST_RETRIED and (len(best.faults) > 1 or not best.agrees.all()):
        # Where two faults mostly overlap, the best first step takes both for one. The quotes that it leaves show each.
        firsts = _ranked(start, candidates.every(start), 3)
        alone = candidates.multipliers(start, ~firsts[0].agrees)
        others = [*firsts[1:], *nlargest(3, _sound(start, alone), lambda explanation: explanation.score)]
        retried = [_completed(first) for first in others if _is_beyond_chance(start, first)]
        best = max([best, *retried], key=lambda explanation: explanation.score)
    proved = [replace(fault, quotes=fault.quotes & best.agrees) for fault in best.faults]
    return [*proved, *_leads(best)], best.agrees


def _completed(explanation: Explanation) -> Explanation:
    while not explanation.agrees.all() and len(explanation.faults) < MOST_FAULTS:
        if not (ranked := _ranked(explanation, candidates.every(explanation), 4)):
            break
        (*earlier, fault), best = ranked[0].faults, ranked[0]
        if not _is_beyond_chance(explanation, best):
            break
        twins = [
            f"{other.faults[-1].factor} {listed(other.faults[-1].levels)}"
            for other in ranked[1:]
            if other.faults[-1].levels and other.faults[-1].factor != fault.factor and other.score > best.score - 0.1
        ]
        explanation = replace(
            best, faults=(*earlier, replace(fault, alternatives=(*fault.alternatives, *dict.fromkeys(twins))))
        )
    return explanation


def _is_beyond_chance(before: Explanation, after: Explanation) -> bool:
    """Return whether a fault explains enough. Among many wrong prices, a few will suit some multiplier."""
    return bool(after.agrees.sum() - before.agrees.sum() >= min(BEYOND_CHANCE, (~after.agrees).sum() / 20))


def _ranked(explanation: Explanation, others: Iterable[Explanation], count: int) -> list[Explanation]:
    better = (other for other in _sound(explanation, others) if other.score > explanation.score)
    return nlargest(count, better, lambda other: other.score)


def _sound(explanation: Explanation, others: Iterable[Explanation]) -> Iterator[Explanation]:
    """Yield those that upset no price that was right all along, but for the few in which two faults cancel."""
    right = explanation.agrees & explanation.priced.as_signed.agrees
    for other in others:
        if (right & ~other.agrees).sum() < (other.agrees & ~explanation.agrees).sum() / 20:
            yield other


def _leads(explanation: Explanation) -> list[Fault]:
    leads: list[Fault] = []
    left = ~explanation.agrees
    while left.any() and len(leads) < FEW and (suspect := _suspect(explanation, left)):
        leads.append(suspect)
        left = left & ~suspect.quotes
    return [*leads, *_patterns(explanation, left)] if left.sum() >= LEAST_FOR_PATTERN else leads


def _suspect(explanation: Explanation, left: Mask) -> Fault | None:
    """Return levels on which no price is right, where that is too much for chance."""
    cleared, suspects = explanation.agrees & explanation.tells_rate, []
    share = left.sum() / (left | cleared).sum()
    for lookup in explanation.priced.lookups:
        wrong, right = lookup.counts(left), lookup.counts(cleared)
        is_telling = share**wrong * np.count_nonzero(wrong + right) < 0.01
        rows = np.flatnonzero((wrong > 0) & (right == 0) & (is_telling | (left.sum() <= FEW < cleared.sum())))
        if len(rows):
            worth = wrong[rows].sum() - candidates.LEVEL_COST * len(lookup.runs(rows))
            suspects.append(
                (worth, Fault("suspect", left & np.isin(lookup.rows, rows), lookup.name, lookup.labels(rows)))
            )
    if not suspects:
        return None
    best = max(suspects, key=lambda pair: pair[0])[1]
    twins = [other for _, other in suspects if other is not best and (other.quotes >= best.quotes).all()]
    return replace(best, alternatives=tuple(f"{other.factor} {listed(other.levels)}" for other in twins))


def _patterns(explanation: Explanation, left: Mask) -> Iterator[Fault]:
    """Yield tables that the differences follow, as when a whole table is out of date."""
    used = explanation.tells_rate & (explanation.rates.sum(1) > 0) & (left | explanation.agrees)
    if used.sum() < LEAST_FOR_PATTERN:
        return
    differences = pd.Series(np.log(explanation.implied[1][used] / explanation.rates.sum(1)[used]))
    total = differences.var()
    for _ in range(3):
        fits = []
        for lookup in explanation.priced.lookups:
            grouped = differences.groupby(lookup.rows[used])
            if (spare := len(differences) - grouped.ngroups) >= LEAST_FOR_PATTERN:
                rest = differences - grouped.transform("mean")
                # A finer table must do clearly better than a coarse one that it contains.
                fits.append(((rest**2).sum() / spare * (1 + grouped.ngroups / spare), lookup.name, rest))
        if not (fits and total > 0):
            return
        variance, name, rest = min(fits, key=lambda fit: fit[0])
        if (explained := (differences.var() - variance) / total) < LEAST_EXPLAINED:
            return
        yield Fault("pattern", left, name, observed=float(explained))
        differences = rest
