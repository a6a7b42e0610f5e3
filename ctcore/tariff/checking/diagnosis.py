"""The fewest faults that explain an engine's prices, and leads on any that they leave."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nlargest

import numpy as np
import pandas as pd

from ctcore.tariff.checking import candidates
from ctcore.tariff.checking.account import Account, Evidence, Fault, Mask
from ctcore.wording import listed

MOST_FAULTS = 12
MOST_RETRIED = 5  # faults, beyond which no other first step is tried
BEYOND_CHANCE = 20  # quotes that one fault explains
FEW = 5  # wrong prices, each of which is then traced by itself
LEAST_FOR_PATTERN, LEAST_EXPLAINED = 20, 0.3  # quotes, and the share of the variance of their differences


def diagnose(evidence: Evidence) -> tuple[list[Fault], Mask]:
    """The faults, and the quotes that agree once the proved ones are allowed for."""
    start = evidence.as_signed
    best = _completed(start)
    if 0 < len(best.faults) <= MOST_RETRIED and (len(best.faults) > 1 or not best.agrees.all()):
        # Where two faults mostly overlap, the best first step takes both for one. The quotes that it leaves show each.
        firsts = _ranked(start, candidates.every(start), 3)
        alone = candidates.multipliers(start, ~firsts[0].agrees)
        others = [*firsts[1:], *nlargest(3, _sound(start, alone), lambda account: account.score)]
        retried = [_completed(first) for first in others if _is_beyond_chance(start, first)]
        best = max([best, *retried], key=lambda account: account.score)
    proved = [replace(fault, quotes=fault.quotes & best.agrees) for fault in best.faults]
    return [*proved, *_leads(best)], best.agrees


def _completed(account: Account) -> Account:
    while not account.agrees.all() and len(account.faults) < MOST_FAULTS:
        if not (ranked := _ranked(account, candidates.every(account), 4)):
            break
        (*earlier, fault), best = ranked[0].faults, ranked[0]
        if not _is_beyond_chance(account, best):
            break
        twins = [
            f"{other.faults[-1].factor} {listed(other.faults[-1].levels)}"
            for other in ranked[1:]
            if other.faults[-1].levels and other.faults[-1].factor != fault.factor and other.score > best.score - 0.1
        ]
        account = replace(best, faults=(*earlier, replace(fault, alternatives=tuple(dict.fromkeys(twins)))))
    return account


def _is_beyond_chance(before: Account, after: Account) -> bool:
    """Among many wrong prices, a few will suit some multiplier."""
    return bool(after.agrees.sum() - before.agrees.sum() >= min(BEYOND_CHANCE, (~after.agrees).sum() / 20))


def _ranked(account: Account, found: Iterable[Account], count: int) -> list[Account]:
    better = (other for other in _sound(account, found) if other.score > account.score)
    return nlargest(count, better, lambda other: other.score)


def _sound(account: Account, found: Iterable[Account]) -> Iterator[Account]:
    """A true fault upsets no price that was right all along, but for the few in which two faults cancel."""
    right = account.agrees & account.evidence.as_signed.agrees
    for other in found:
        if (right & ~other.agrees).sum() < (other.agrees & ~account.agrees).sum() / 20:
            yield other


def _leads(account: Account) -> list[Fault]:
    leads: list[Fault] = []
    left = ~account.agrees
    while left.any() and len(leads) < FEW and (suspect := _suspect(account, left)):
        leads.append(suspect)
        left = left & ~suspect.quotes
    return [*leads, *_patterns(account, left)] if left.sum() >= LEAST_FOR_PATTERN else leads


def _suspect(account: Account, left: Mask) -> Fault | None:
    """Levels on which no price is right, where that is too much for chance."""
    cleared, found = account.agrees & account.tells_rate, []
    share = left.sum() / (left | cleared).sum()
    for lookup in account.evidence.lookups:
        wrong, right = lookup.counts(left), lookup.counts(cleared)
        is_telling = share**wrong * np.count_nonzero(wrong + right) < 0.01
        rows = np.flatnonzero((wrong > 0) & (right == 0) & (is_telling | (left.sum() <= FEW < cleared.sum())))
        if len(rows):
            worth = wrong[rows].sum() - candidates.LEVEL_COST * len(lookup.runs(rows))
            found.append((worth, Fault("suspect", left & np.isin(lookup.rows, rows), lookup.name, lookup.labels(rows))))
    if not found:
        return None
    best = max(found, key=lambda pair: pair[0])[1]
    twins = [other for _, other in found if other is not best and (other.quotes >= best.quotes).all()]
    return replace(best, alternatives=tuple(f"{other.factor} {listed(other.levels)}" for other in twins))


def _patterns(account: Account, left: Mask) -> Iterator[Fault]:
    """Tables that the differences follow, as when a whole table is out of date."""
    used = account.tells_rate & (account.rates.sum(1) > 0) & (left | account.agrees)
    if used.sum() < LEAST_FOR_PATTERN:
        return
    differences = pd.Series(np.log(account.implied[1][used] / account.rates.sum(1)[used]))
    total = differences.var()
    for _ in range(3):
        fits = []
        for lookup in account.evidence.lookups:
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
        yield Fault("pattern", left, name, found=float(explained))
        differences = rest
