"""What each row of a claims file adds to its claim: the rows may be movements, running totals or copies."""

from dataclasses import dataclass

import pandas as pd

from ctcore.portfolio.build.claims.claim_rows import ClaimRows
from ctcore.portfolio.build.claims.perils import MOST_PERILS, NOT_GIVEN
from ctcore.portfolio.money import ALL_CLAIMS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.reasons import COPIED_AMOUNT, EARLIER_TOTAL, OTHER_PERIL
from ctcore.portfolio.schema import ClaimsFileSchema, ExtractFacts
from ctcore.portfolio.sources.amounts import read_amounts
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.wording import counted


@dataclass(frozen=True)
class ClaimMovements:
    """The amounts on the rows of the perils that are counted, and the rest of the file's money."""

    amounts: pd.DataFrame  # `amount`, `unreadable`, `claim`, `peril`, `part` (the claim and peril) and `booked`
    raw: float  # all that the file holds
    set_aside: dict[str, float]  # by reason


@dataclass(frozen=True)
class SharedRows:
    """The rows that share their claim with another, in the order in which they were booked."""

    rows: pd.DataFrame
    whole: "pd.Series"  # what a running total would be the total of: the claim, or its part for one peril
    copies: "pd.Series"  # those with an amount that repeat an earlier row exactly


def written_amounts(
    claims: ClaimRows, file: ClaimsFileSchema, extract: ExtractFacts, notes: list[str]
) -> ClaimMovements:
    """Return each row's amount as it is written."""
    assert file.amount
    counting, perils, index = claims.for_counted_perils(file), claims.perils(file), claims.claim.index
    peril = pd.Series(ALL_CLAIMS, index) if perils is None else perils.astype("str").fillna(NOT_GIVEN)
    if len(pooling.highest("perils", peril[counting], MOST_PERILS + 2)) > MOST_PERILS + 1:
        notes.append(f"The column of perils has over {MOST_PERILS} values, so the claims are not parted by peril.")
        peril[:] = ALL_CLAIMS
    booked = pd.Series(pd.NaT, index, dtype="datetime64[us]")
    if file.report_date:
        booked = claims.table.dates(file.report_date).dt.normalize()
    rows = read_amounts(claims.table, file.amount, blanks_are_nil=extract.blank_amounts_are_nil)
    rows = rows.assign(claim=claims.claim, peril=peril, booked=booked)
    rows["part"] = rows.groupby(["claim", "peril"], sort=False).ngroup()
    return ClaimMovements(rows[counting], rows["amount"].sum(), {OTHER_PERIL: rows["amount"][~counting].sum()})


def shared_rows(table: TypedTable, written: ClaimMovements) -> SharedRows | None:
    """Return the rows of the claims that have several, if any has."""
    rows = written.amounts
    several = rows[rows["claim"].duplicated(keep=False)].sort_values("booked", kind="stable", na_position="first")
    if not pooling.anywhere("shared claims", len(several)):
        return None
    amount = several["amount"]
    # Some systems write the whole claim's total against each of its perils.
    before, same_part = amount.groupby(several["claim"]).shift(), several["part"].duplicated()
    across = before.notna() & ~same_part & (amount != 0)
    whole = several["claim" if pooling.share("totals across", (amount == before)[across]) > 0.8 else "part"]
    return SharedRows(several, whole, table.frame.loc[several.index].duplicated() & (amount.fillna(0) != 0))


def read_movements(
    claims: ClaimRows, file: ClaimsFileSchema, extract: ExtractFacts, notes: list[str]
) -> ClaimMovements:
    """Return each row's amount as what it adds to its claim."""
    written = written_amounts(claims, file, extract, notes)
    if (shared := shared_rows(claims.table, written)) is None:
        return written
    rows, set_aside = written.amounts.copy(), dict(written.set_aside)
    several, whole, copies, amount = shared.rows, shared.whole, shared.copies, shared.rows["amount"]
    if file.rows_are == "totals":
        total = amount.groupby(whole).ffill().fillna(0)
        latest = ~whole.duplicated(keep="last")
        # Only a claim's latest total has to be known.
        added = total - total.groupby(whole).shift(fill_value=0)
        rows.loc[several.index, "amount"] = added.mask(latest & amount.isna())
        rows.loc[several.index, "unreadable"] = several["unreadable"] & latest
        set_aside[EARLIER_TOTAL] = amount.sum() - rows.loc[several.index, "amount"].sum()
        notes.append("Rows that share a claim number were read as running totals, of which the latest counts.")
    elif file.rows_are == "copies":
        rows.loc[several.index[copies], "amount"] = 0.0
        set_aside[COPIED_AMOUNT] = amount[copies].sum()
    else:
        moves, number, repeats = pooling.total("movements", (len(several), several["claim"].nunique(), copies.sum()))
        alike = f", of which {repeats:,} repeat an earlier row exactly" if repeats else ""
        notes.append(f"Added up {counted(moves, 'row')} as the movements of {counted(number, 'claim')}{alike}.")
    return ClaimMovements(rows, written.raw, set_aside)
