"""What each row of a claims file adds to its claim: the rows may be movements, running totals or copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.reasons import COPIED_AMOUNT, EARLIER_TOTAL
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.suggest.headings import says
from ctcore.wording import counted

SMALL_SHARE = 0.005  # of the money
FEW_PAIRS = 5
_MOVEMENT = r"movement|\bmvt\b|\btrans|change|increment|payment"
_RUNNING = r"\bcum|to date|running|balance"


@dataclass(frozen=True)
class Movements:
    amounts: pd.DataFrame  # as `read_amounts` gives them, with each row's `amount` as what it adds
    set_aside: dict[str, float]  # by reason


def as_movements(claims: Parser, rows: pd.DataFrame, mapping: Mapping, notes: list[str]) -> Movements:
    """`rows` have an `amount`, `unreadable`, `claim`, `part` (the claim and peril) and `booked`."""
    several = rows[rows["claim"].duplicated(keep=False)].sort_values("booked", kind="stable", na_position="first")
    if several.empty:
        return Movements(rows, {})
    amount, rows = several["amount"], rows.copy()
    # Some systems write the whole claim's total against each of its perils.
    before, same_part = amount.groupby(several["claim"]).shift(), several["part"].duplicated()
    across = before.notna() & ~same_part & (amount != 0)
    whole = several["claim" if (amount == before)[across].mean() > 0.8 else "part"]
    copies = claims.frame.loc[several.index].duplicated() & (amount.fillna(0) != 0)
    if mapping.claim_rows is None:
        _ask(amount, whole, copies, SMALL_SHARE * rows["amount"].abs().sum(), mapping)

    if mapping.claim_rows == "totals":
        total = amount.groupby(whole).ffill().fillna(0)
        latest = ~whole.duplicated(keep="last")
        # Only a claim's latest total has to be known.
        rows.loc[several.index, "amount"] = (total - total.groupby(whole).shift(fill_value=0)).mask(
            latest & amount.isna()
        )
        rows.loc[several.index, "unreadable"] = several["unreadable"] & latest
        notes.append("Rows that share a claim number were read as running totals, of which the latest counts.")
        return Movements(rows, {EARLIER_TOTAL: amount.sum() - rows.loc[several.index, "amount"].sum()})
    if mapping.claim_rows == "copies":
        rows.loc[several.index[copies], "amount"] = 0.0
        return Movements(rows, {COPIED_AMOUNT: amount[copies].sum()})
    alike = f", of which {copies.sum():,} repeat an earlier row exactly" if copies.any() else ""
    notes.append(
        f"Added up {counted(len(several), 'row')} as the movements of {counted(several['claim'].nunique(), 'claim')}"
        f"{alike}."
    )
    return Movements(rows, {})


def _ask(amount: "pd.Series", whole: "pd.Series", copies: "pd.Series", trifle: float, mapping: Mapping) -> None:
    before = amount[~copies].groupby(whole).shift()
    after, before = amount[~copies][before > 0], before[before > 0]
    # A total stays as it was or grows, and seldom falls far. Movements are as often smaller as larger.
    running = (after == before).mean() > 0.5 or (len(after) >= FEW_PAIRS and np.mean(after > 0.7 * before) > 0.85)
    running = says(str(mapping.amount), _RUNNING) or (running and not says(str(mapping.amount), _MOVEMENT))
    choices = {"movements": "Movements: add them all up"}
    if running and before.sum() > trifle:
        found = f"{counted(len(after), 'row')} of the claims file look like a claim's total, written again."
        choices["totals"] = "Running totals: take each claim's latest"
    elif amount[copies].abs().sum() > trifle:
        found = f"{counted(copies.sum(), 'row')} of the claims file repeat an earlier row in every column."
        choices["copies"] = "Copies: count each once, and add up the rest"
    else:
        return
    raise AmbiguityError(f"{found} What are the rows that share a claim number?", "claim_rows", choices)
