"""Traces a policy column's money through what the ledger did to the rows."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.ledger import Ledger, Netting
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.summary import MoneyFlow


def trace_amounts(ledger: Ledger, amounts: np.ndarray) -> tuple[np.ndarray, MoneyFlow]:
    """Return what each row is left with. An amount stays with the row's claims, however its cover is cut."""
    left, taken = np.nan_to_num(amounts), dict[str, float]()
    for event in ledger.history:
        if isinstance(event, Netting):
            moving = event.heirs >= 0
            np.add.at(left, event.heirs[moving], left[event.rows[moving]])
            left[event.rows[moving]] = 0
        elif event.whole:
            taken[event.reason] = taken.get(event.reason, 0.0) + left[event.rows].sum()
    return left, MoneyFlow(float(np.nansum(amounts)), taken, left[ledger.used].sum())


def pooled_flow(flow: MoneyFlow) -> MoneyFlow:
    """Return where the whole book's money went, given a partition's."""
    return MoneyFlow(*pooling.total("flow", (flow.raw, flow.taken, flow.used)))


def trace_premium(
    ledger: Ledger, premiums: np.ndarray, *, spent: tuple[str, ...]
) -> tuple[np.ndarray, dict[str, float]]:
    """Return what each row keeps, and what left for each reason. It has been cut already for the `spent` ones."""
    left, taken = np.nan_to_num(premiums), dict[str, float]()
    for event in ledger.history:
        if isinstance(event, Netting):
            left[event.rows] = _refunded(left[event.rows], event)
        elif event.whole or not event.reason.startswith(spent):
            cut = left[event.rows] * event.share
            taken[event.reason] = taken.get(event.reason, 0.0) + cut.sum()
            left[event.rows] -= cut
    return left, taken


def trace_rate(ledger: Ledger, rates: np.ndarray) -> dict[str, float]:
    """Return what left for each reason, at each row's own rate for a unit of exposure."""
    taken: dict[str, float] = {}
    for event in ledger.history:
        if not isinstance(event, Netting):
            taken[event.reason] = taken.get(event.reason, 0.0) + np.nansum(np.abs(rates[event.rows]) * event.years)
    return taken


def _refunded(premiums: np.ndarray, event: Netting) -> np.ndarray:
    """Move a reversal's refund, and the premium of cover that it used up, to the row that it cut short."""
    changed = event.before != event.after
    share = np.where(event.before < 0, 1 - event.after / np.where(changed, event.before, 1), 1) * changed
    moved = premiums * share
    cut = pd.Series(event.after)[changed & (event.before > 0)]
    receiver = cut.groupby(event.group[cut.index]).idxmax().reindex(event.group).to_numpy()
    moved[np.isnan(receiver)] = 0
    left = premiums - moved
    np.add.at(left, np.nan_to_num(receiver).astype(int), moved)
    return np.asarray(left)
