"""Finds the columns that hold claims besides those being counted, and tells whether they are of the same period."""

import re

import numpy as np

from ctcore.arrays import Floats
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.values.elasticity import BEYOND_CHANCE, Elasticity
from ctcore.portfolio.suggest.values.shapes import ClaimShapes, nil_share, shared_letters
from ctcore.portfolio.summary import TimingSign

FEW_CLAIMS = 10
_A_TIME = r"\d|\b(lag|earlier|before|ago|old|then|now|this|current|[cpl]y|y(ea)?rs?|months?)\b"


def is_bound_up_with(values: Floats, claims: Floats) -> bool:
    """Return whether a column is above nil only beside claims, as their part is, or beside all, as their total is."""
    ours, claimed = np.nan_to_num(values) != 0, claims > 0
    if min(ours.sum(), claimed.sum()) < FEW_CLAIMS or claimed.mean() > 0.5:
        return False
    return bool(claimed[ours].mean() > 0.98 or (ours[claimed].mean() > 0.98 and ours[~claimed].mean() < 0.4))


def claim_signs(
    shapes: ClaimShapes, claims: Floats, counted: list[str], exposure: Floats, *, is_time: bool
) -> dict[str, TimingSign]:
    """Return the columns that hold other claims, or may. `counted` names the columns of the book's own.

    Claims of the same period rise with the row's exposure as the book's own do, and earlier claims do not.
    """
    usual = min(Elasticity.of(claims, exposure).power, 1.0)
    signs: dict[str, TimingSign] = {}
    for name, values in shapes.counts.items():
        amounts = shapes.amounts_of(name)
        if name in counted or says(name, headings.HISTORY):
            continue
        is_headed, is_sibling = says(name, headings.CLAIMS), any(is_sibling_of(name, other) for other in counted)
        is_rare, is_flag = nil_share(values) > 0.5, np.nanmax(values) == 1
        if not (amounts or is_headed or is_rare):
            continue
        fit = Elasticity.of(values, exposure)
        # Many an honest flag is commoner on long rows, or on large risks.
        is_lone_flag = is_flag and not (amounts or is_headed)
        rises = fit.power >= max(0.6 * usual, 0.4)
        if is_lone_flag:
            rises = is_time and _is_mute(name) and fit.power >= 0.9
        is_level = usual > 0 and fit.lead(0, usual) > BEYOND_CHANCE
        if (rises and (amounts or is_headed)) or (is_sibling and (amounts or is_headed) and not is_level):
            sign: TimingSign = "other-claims"
        elif rises or is_headed or (not is_level and (amounts or is_sibling or (not is_flag and _is_mute(name)))):
            sign = "like-claims"
        else:
            continue
        signs |= dict.fromkeys([name, *amounts], sign)
    for name, values in shapes.amounts.items():
        if name in shapes.owners or says(name, headings.HISTORY) or nil_share(values) < 0.5:
            continue
        fit = Elasticity.of(np.nan_to_num(values) != 0, exposure)
        is_level = is_time and usual > 0 and fit.lead(0, usual) > BEYOND_CHANCE
        if (is_time and fit.power >= 0.75) or (_is_like_costs(values) and not is_level):
            signs[name] = "like-claims"
    return signs


def is_sibling_of(name: str, counted: str) -> bool:
    """Return whether two headings differ only in a kind of claim, as num_theft and num_fire do."""
    if says(name, _A_TIME) or says(counted, _A_TIME):
        return False
    ours, theirs = words(name), words(counted)
    for step in (1, -1):
        shared = shared_letters(ours[::step], theirs[::step])
        rest = theirs[::step][shared:][::step]
        # Beside num_claims, num_drivers is no kind of claim.
        if 3 <= shared < min(len(ours), len(theirs)) and (
            says(name, headings.CLAIMS) or not says(theirs, headings.CLAIMS)
        ):
            return not re.fullmatch(r" ?(nb|no|n|num\w*|count|s)", rest)
    return False


def _is_mute(name: str) -> bool:
    """Return whether a heading, such as x7 or Column 12, says nothing of what is under it."""
    return not says(re.sub(r"(?i)column|field|variable|feature", "", name), r"[a-z]{4}")


def _is_like_costs(values: Floats) -> bool:
    """Return whether a column holds odd sums with a long tail."""
    above = values[values > 0]
    if len(above) < FEW_CLAIMS:
        return False
    is_varied = len(np.unique(above)) > 0.2 * len(above) and np.mean(above % 10 == 0) < 0.5
    return bool(is_varied and above.std() > 0.5 * above.mean())
