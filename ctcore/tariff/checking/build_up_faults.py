"""The faults in which an engine leaves out part of a build-up, the add-ons or the tax, or has another figure."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from ctcore.indication.build_up import LEAST_LEFT, BuildUp, ChannelCommission
from ctcore.tariff.checking.explanation import Explanation, Fault

ADD_ONS = "add_ons"
_ITEMS = ("commission", "fixed_expense", "variable_expense", "reinsurance", "profit")
MOST_TOGETHER = 3  # items left out at once. Each moves every price, so none explains any by itself.
FIGURE_COST = 0.4  # beyond that of leaving it out
COMMISSIONS = np.arange(0, 0.9, 0.0005).round(4)  # among which an engine's is looked for


def every(explanation: Explanation, cost: float) -> Iterator[Explanation]:
    """Yield the explanation with each such fault. `cost` is that of leaving one item out."""
    alone = {item: _left_out(explanation, item, cost) for item in ("tax", ADD_ONS, *_ITEMS)}
    prices = {item: other.prices for item, other in alone.items() if other.faults[-1].quotes.any()}
    for count in range(1, MOST_TOGETHER + 1):
        for items in combinations(prices, count):
            other = explanation
            for item in items:
                alike = [name for name in prices if name not in items and np.allclose(prices[name], prices[item])]
                other = _left_out(other, item, cost, alternatives=tuple(f"the {n.replace('_', ' ')}" for n in alike))
            yield other
    if explanation.pricing.tax:
        yield from _other_tax(explanation, cost + FIGURE_COST)
    if build_up := explanation.build_up:
        for terms in build_up.covers:
            for item in (item for item in _ITEMS if getattr(terms, item, None)):
                yield _left_out(explanation, item, cost + 0.02, terms.cover)
        yield from _other_commissions(explanation, build_up, cost + 0.02)


def _with(explanation: Explanation, changed: Explanation, fault: Fault, cost: float) -> Explanation:
    moved = ~np.isclose(changed.prices, explanation.prices, rtol=1e-12, atol=0, equal_nan=True)
    return changed.with_fault(replace(fault, quotes=moved), cost)


def _left_out(
    explanation: Explanation, item: str, cost: float, cover: str = "", alternatives: tuple[str, ...] = ()
) -> Explanation:
    changed = explanation
    if item in ("tax", ADD_ONS):
        update = {"tax": 0.0} if item == "tax" else {"has_add_ons": False}
        changed = replace(explanation, pricing=explanation.pricing.model_copy(update=update))
    elif explanation.build_up:
        changed = _rebuilt(explanation, explanation.build_up.without(item, cover or None))
    fault = Fault("build-up", explanation.agrees, item, peril=cover, alternatives=alternatives)
    return _with(explanation, changed, fault, cost)


def _rebuilt(explanation: Explanation, build_up: BuildUp) -> Explanation:
    """Return the explanation with another build-up in its rates."""
    loadings, count = explanation.priced.book.loadings, explanation.rates.shape[1]
    assert loadings and explanation.build_up
    was, now = (loadings.by_product(count, each.commissions, each) for each in (explanation.build_up, build_up))
    moves = np.divide(now, was, out=np.ones(now.shape), where=was > 0)[explanation.priced.channel_rows]
    return replace(explanation, rates=explanation.rates * moves, build_up=build_up)


def _other_tax(explanation: Explanation, cost: float) -> Iterator[Explanation]:
    pricing, wrong = explanation.pricing, ~explanation.agrees & (explanation.priced.prices > 0)
    if not wrong.any():
        return
    tax = round(
        float(np.median(explanation.priced.prices[wrong] / explanation.prices[wrong]) * (1 + pricing.tax) - 1), 4
    )
    if tax > 0 and tax != pricing.tax:
        changed = replace(explanation, pricing=pricing.model_copy(update={"tax": tax}))
        yield _with(explanation, changed, Fault("build-up", wrong, "tax", signed=pricing.tax, observed=tax), cost)


def _other_commissions(explanation: Explanation, build_up: BuildUp, cost: float) -> Iterator[Explanation]:
    """Yield faults in which one channel, or every channel, has another commission."""
    loadings, rows, signed = explanation.priced.book.loadings, explanation.priced.channel_rows, build_up.commissions
    assert loadings
    count, wrong = explanation.rates.shape[1], explanation.tells_rate & ~explanation.agrees
    shares = build_up.figures("variable_expense", loadings.covers) + build_up.figures("profit", loadings.covers)
    most = 1 - LEAST_LEFT - shares.max()
    tried = COMMISSIONS[max(most, 0) >= COMMISSIONS]
    by_commission, as_signed = (loadings.by_product(count, values, build_up) for values in (tried, signed))
    observed = {}
    for row in np.unique(rows[wrong]).tolist():
        quotes = np.flatnonzero(wrong & (rows == row))[:25]
        rates = np.divide(by_commission, as_signed[row], out=0 * by_commission, where=as_signed[row] > 0)
        gaps = explanation.rates[quotes] @ rates.T - np.mean(explanation.implied, axis=0)[quotes, None]
        observed[row] = float(np.quantile(tried[np.abs(gaps).argmin(1)], 0.5, method="lower"))

    names = [*build_up.channel_names, "any other"] if build_up.channels else []
    for row, commission in observed.items() if names else ():
        fault = Fault("build-up", wrong, "commission", (names[row],), signed=float(signed[row]), observed=commission)
        changed = _with_commissions(build_up, np.where(np.arange(len(signed)) == row, commission, signed))
        yield _with(explanation, _rebuilt(explanation, changed), fault, cost + FIGURE_COST * bool(commission))
    for commission in sorted(set(observed.values()) - {0}):
        fault = Fault("build-up", wrong, "commission", signed=None if names else float(signed[0]), observed=commission)
        changed = _with_commissions(build_up, np.full(len(signed), commission))
        yield _with(explanation, _rebuilt(explanation, changed), fault, cost + FIGURE_COST + 0.01)


def _with_commissions(build_up: BuildUp, commissions: np.ndarray) -> BuildUp:
    channels = zip(build_up.channel_names, commissions, strict=False)
    by_channel = tuple(ChannelCommission(channel=name, commission=commission) for name, commission in channels)
    return build_up.model_copy(update={"channels": by_channel, "commission": float(commissions[-1])})
