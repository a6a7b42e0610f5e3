"""Which perils are modelled apart."""

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.indication.basis import PerilBasis
from ctcore.portfolio.money import MoneyFacts
from ctcore.wording import listed

LEAST_CLAIMS = 100  # to learn from, for a peril to stand alone
MOST_PERILS = 8


def pooled(money: MoneyFacts, movements: pd.DataFrame, learning: "pd.Series") -> list[PerilBasis]:
    """Return the perils as they are modelled.

    Thin perils are pooled with those that have the same cover. `learning` marks the movements learned from.
    """
    size = len(money.perils)
    claims = np.bincount(movements["peril"], movements["count"] * learning, size)
    whole = movements.groupby("claim")["amount"].transform("sum")  # a claim may be opened at nil
    paid = np.bincount(movements["peril"], (whole > 0) & (movements["count"] > 0) & learning, size)
    groups: dict[object, list[int]] = {}
    for k, peril in enumerate(money.perils):
        alone = claims[k] >= LEAST_CLAIMS and k < MOST_PERILS - 1
        groups.setdefault(k if alone else repr(peril.not_covered), []).append(k)

    def has_a_cost(members: list[int]) -> bool:
        return bool(paid[members].any()) and sum(money.perils[k].amount for k in members) > 0

    kept = [members for members in groups.values() if has_a_cost(members)]
    if kept:  # what has no cost of its own, such as a "peril" of recoveries, goes with the dearest
        kept[0] = kept[0] + [k for members in groups.values() if not has_a_cost(members) for k in members]
    if not kept or not has_a_cost(kept[0]):
        raise InputError(
            "The claims to learn from cost nothing, or recoveries outweigh them, so there is no cost to model."
        )
    return [
        PerilBasis(
            name=listed((money.perils[k].name for k in members), 3),
            members=[money.perils[k].name for k in members],
            not_covered=money.perils[members[0]].not_covered,
        )
        for members in kept
    ]
