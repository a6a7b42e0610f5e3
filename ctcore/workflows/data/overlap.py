"""Finds the rows of one extract that repeat the experience in another, even if their details have been restated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ctcore.portfolio.build.ledger import Mask
from ctcore.portfolio.columns import CLAIMS, EXPOSURE
from ctcore.portfolio.spelling import policy_key

CHANCE = 0.001
SAME_COUNT = 0.37  # the most often that a Poisson count takes any one value above zero
NEARLY_ALL = 0.9


def by_policy(rows: pd.DataFrame, learned: pd.DataFrame, policy: str, time: str | None) -> Mask:
    """Flag the rows whose policy and period were learned from.

    A policy's period is the same experience whatever is now said of its factors. A blank number matches none.
    """
    ours, theirs = (
        pd.DataFrame({"policy": policy_key(side[policy]), "claims": side[CLAIMS]}) for side in (rows, learned)
    )
    if time:
        ours["time"], theirs["time"] = rows[time], learned[time]
    ours, theirs = ours.dropna(), theirs.dropna()
    if not (time or _same_claims(ours, theirs)):
        return np.zeros(len(rows), dtype=bool)
    keys = ["policy", "time"] if time else ["policy"]
    return np.asarray(_hashed(ours[keys]).isin(_hashed(theirs[keys])).reindex(rows.index, fill_value=False))


def by_values(
    rows: pd.DataFrame, learned: pd.DataFrame, whole: pd.DataFrame, factors: list[str], time: str | None
) -> Mask:
    """Flag the rows that repeat the learning set's claims, and are alike in all that has not been restated.

    `whole` is the portfolio that `learned` is part of.
    """
    fixed = [EXPOSURE, *([time] if time else [])]
    rows, claimed = rows.round({EXPOSURE: 6}), learned[learned[CLAIMS] > 0].round({EXPOSURE: 6})
    for candidate, kept in _restatements(rows, whole, factors):
        columns = list(dict.fromkeys([*fixed, *kept]))
        if _claims_recur(candidate, claimed, columns):
            # Claims are left out of the match, or only claim-free rows would be set aside by coincidence.
            theirs = _hashed(learned.round({EXPOSURE: 6})[columns])
            return np.asarray(_hashed(candidate[columns]).isin(theirs))
    return np.zeros(len(rows), dtype=bool)


def _restatements(
    rows: pd.DataFrame, whole: pd.DataFrame, factors: list[str]
) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """Yield the rows, and the factors that may be as they were: the likeliest first."""
    yield rows, factors
    numbers = [name for name in factors if rows[name].dtype.kind == "f"]
    shifts = {name: np.round(rows[name].mean() - whole[name].mean()) for name in numbers}
    if moved := {name: rows[name] - shift for name, shift in shifts.items() if abs(shift) > 0}:
        yield rows.assign(**moved), factors
    for restated in factors:
        yield rows, [name for name in factors if name != restated]
    yield rows, [name for name in factors if name not in moved]
    yield rows, [name for name in factors if name not in numbers]


def _claims_recur(rows: pd.DataFrame, claimed: pd.DataFrame, columns: list[str]) -> bool:
    """Whether nearly every learned row with a claim has a twin with a claim, far more often than by chance."""
    with_claims = rows[rows[CLAIMS] > 0]
    theirs = _hashed(claimed[columns])
    recurs = theirs.isin(_hashed(with_claims[columns]))
    if claimed.empty or recurs.mean() < NEARLY_ALL:
        return False
    # By chance, each twin would claim at the book's rate; twice that allows for their being the worse risks.
    twins = theirs.map(_hashed(rows[columns]).value_counts()).fillna(0)
    chance = float((1 - (1 - min(2 * len(with_claims) / len(rows), 1)) ** twins).mean())
    return chance < 0.7 and bool(special.bdtrc(recurs.sum() - 1, len(recurs), chance) < CHANCE)


def _same_claims(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    """Whether two extracts' policies had the same claims.

    With no time to go by, a renewal is told from a second extract by whether its policies had the same claims.
    """
    now, then = (side["claims"].groupby(_hashed(side[["policy"]])).sum() for side in (ours, theirs))
    then = then[(then > 0) & then.index.isin(now.index)]
    same = int((now[then.index] == then).sum())
    return same > len(then) / 2 and bool(special.bdtrc(same - 1, len(then), SAME_COUNT) < CHANCE)


def _hashed(frame: pd.DataFrame) -> "pd.Series":
    return pd.util.hash_pandas_object(frame, index=False)
