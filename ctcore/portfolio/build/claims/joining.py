"""Counts a claims file's rows against the policy rows that they belong to."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio import reasons
from ctcore.portfolio.build.claims.amounts import ClaimAmounts
from ctcore.portfolio.build.claims.claim_rows import ClaimRows
from ctcore.portfolio.build.claims.movements import ClaimMovements, read_movements
from ctcore.portfolio.build.claims.perils import MOST_PERILS, NOT_GIVEN
from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.build.cover.exposure import DAY, cutoffs
from ctcore.portfolio.build.ledger import Mask
from ctcore.portfolio.money import ALL_CLAIMS
from ctcore.portfolio.schema import ClaimsFileSchema, ExtractFacts, Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, key_text
from ctcore.portfolio.summary import CountedClaims, MoneyFlow
from ctcore.wording import counted


@dataclass(frozen=True)
class JoinedClaims:
    """What a claims file gave the policy rows, beside their counts."""

    counted: CountedClaims
    losses: "pd.Series | None"  # the loss dates, if they were used, of all the file's rows that fall on cover
    amounts: ClaimAmounts | None


def join_claims(
    covered: CoveredRows, claim_rows: ClaimRows, schema: Schema, extract: ExtractFacts, notes: list[str]
) -> JoinedClaims:
    """Count each claim on its policy row in the ledger, or exclude it there with its reason."""
    ledger, cover, claims, file = covered.ledger, covered.adjusted, claim_rows.table, schema.claims_file
    assert file
    policy_key, claim_key = claim_rows.policy_keys, claim_rows.claim_keys
    counting = np.ones(len(claims.frame), dtype=bool)
    ledger.receive_claims(len(counting))
    left_for = np.full(len(counting), "", dtype=object)

    def exclude(reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & counting
        ledger.exclude_claims(reason, claims, rows)
        counting[rows], left_for[rows] = False, reason

    exclude(reasons.OTHER_PERIL, ~claim_rows.for_counted_perils(file))
    movements = read_movements(claim_rows, file, extract, notes) if file.amount else None
    net = _net_amounts(claims, movements, file, extract)
    exclude(reasons.SAME_CLAIM, claim_rows.claim.where(counting).duplicated())
    exclude(reasons.NIL, (net == 0) & file.excludes_nil_claims)
    exclude(reasons.RECOVERY, (net < 0) & file.excludes_recoveries)
    if not file.claim_id and (alike := int(claims.frame[counting].duplicated().sum())):
        notes.append(
            f"Counted {counted(alike, 'exact repeat')} in the claims file, which has no claim number to tell by."
        )

    pairs = pd.DataFrame({"key": claim_key, "claim": np.arange(len(counting))}).merge(
        pd.DataFrame({"key": policy_key, "row": np.arange(len(policy_key))}).query("key >= 0"), on="key"
    )

    def unmatched() -> Mask:
        return ~np.isin(np.arange(len(counting)), pairs["claim"])

    exclude("Orphan claim: no such policy", unmatched())
    losses = None
    if file.loss_date and cover.start is not None and cover.stop is not None:
        lost = claims.dates(file.loss_date)
        exclude("Claim with a bad loss date", lost.isna())
        for reason, cutoff in zip(
            (reasons.UNEARNED_CLAIM, reasons.IMMATURE_CLAIM), cutoffs(schema, extract), strict=True
        ):
            exclude(reason, lost >= cutoff if cutoff else ~counting)
        pairs = _on_cover(pairs, lost, cover.start, cover.stop, schema)
        exclude("Orphan claim: not on cover at the loss date", unmatched())
        losses = lost[~unmatched()].dropna().dt.normalize()
    elif file.loss_date:
        notes.append(
            "The policies have no cover dates, so loss dates were not used: every claim that joins is counted."
        )
    if (orphans := unmatched().mean()) > 0.05:
        notes.append(f"{orphans:.0%} of the claims file's rows match no cover. Check the columns that it is joined on.")
    every, pairs = pairs, pairs[ledger.used[pairs["row"]]]
    for row_left, reason in ((reasons.UNEARNED, reasons.UNEARNED_CLAIM), (reasons.IMMATURE, reasons.IMMATURE_CLAIM)):
        on_such_a_row = every.loc[ledger.left_for(row_left)[every["row"]], "claim"]
        exclude(reason, unmatched() & np.isin(np.arange(len(counting)), on_such_a_row))
    exclude("Claim on an excluded policy row", unmatched())

    pairs = pairs[counting[pairs["claim"]]]
    if losses is not None:
        pairs = pairs[pairs["doubt"] == pairs.groupby("claim")["doubt"].transform("min")]
        if at_the_end := int((pairs["doubt"] == _DAY_OF_CANCELLATION).sum()):
            notes.append(f"Counted {counted(at_the_end, 'claim')} on the day that the cover was cancelled.")
    if len(twice := pairs.loc[pairs["claim"].duplicated(), "claim"]):
        raise InputError(
            f"There is more than one policy row for {counted(twice.nunique(), 'claim')}, first at row "
            f"{twice.iloc[0] + 1} of {claims.table.name}. Join on more columns, give a loss date, or exclude "
            "overlapping cover."
        )
    ledger.counts[:, 0] = np.bincount(pairs["row"], minlength=len(policy_key))
    perils = claim_rows.perils(file)
    by_peril = {} if perils is None else perils[counting].astype("str").fillna(NOT_GIVEN).value_counts().to_dict()
    tally = CountedClaims(
        perils=by_peril if len(by_peril) <= MOST_PERILS else {},
        nil=(net[counting] == 0).sum(),
        recoveries=(net[counting] < 0).sum(),
        no_amount=net[counting].isna().sum(),
    )
    if movements is None:
        return JoinedClaims(tally, losses, None)
    policy_row = pd.Series(ledger.policies.frame.index[pairs["row"]], claims.frame.index[pairs["claim"]])
    amounts = _amounts(claims, movements, pd.Series(left_for, claims.frame.index), policy_row, file, notes)
    return JoinedClaims(tally, losses, amounts)


def _net_amounts(
    claims: TypedTable, movements: ClaimMovements | None, file: ClaimsFileSchema, extract: ExtractFacts
) -> "pd.Series":
    """Return the amount of each row's claim; missing if any part of it cannot be read."""
    needed = file.excludes_nil_claims or file.excludes_recoveries
    if movements is None:
        if needed:
            raise InputError(
                "To leave out nil claims or recoveries, say which column of the claims file holds amounts."
            )
        return pd.Series(np.nan, claims.frame.index)
    rows = movements.amounts
    for name in amount_columns(claims, file.amount) if needed else []:
        claims.refuse_lost_cells(name)
        remedy = "Mend it, or nil claims and recoveries cannot be told from the rest"
        refuse(claims, name, rows["unreadable"] & claims.numbers(name)[rows.index].isna(), "is not an amount", remedy)
    least = 0 if extract.blank_amounts_are_nil else 1
    net = rows["amount"].groupby(rows["claim"]).transform("sum", min_count=least).round(6)
    return net.mask(rows["unreadable"].groupby(rows["claim"]).transform("any")).reindex(claims.frame.index)


def _amounts(
    claims: TypedTable,
    movements: ClaimMovements,
    left_for: "pd.Series",
    row: "pd.Series",
    file: ClaimsFileSchema,
    notes: list[str],
) -> ClaimAmounts:
    """Send each claim's money where its first row went: to a policy's `row`, or out for the reason in `left_for`."""
    rows = movements.amounts
    first = rows.index.to_series().groupby(rows["claim"]).transform("first")
    went = rows["amount"].groupby(first.map(left_for)).sum()
    taken = movements.set_aside | {str(reason): amount for reason, amount in went.items() if reason}
    flow = MoneyFlow(movements.raw, taken, went.get("", 0.0))

    lost = pd.Series(pd.NaT, claims.frame.index, dtype="datetime64[us]")
    # Where they decide which cover a claim is on, a fault in the loss dates has stopped the import already.
    with suppress(InputError):
        lost = claims.dates(file.loss_date).dt.normalize() if file.loss_date else lost
    reference = claims.frame.index.to_series().astype("str")
    if file.claim_id:
        number = claims.column(file.claim_id)
        reference = (number if is_text(number) else key_text(number)).astype("str").fillna(reference)
    rows = rows.assign(row=first.map(row), lost=first.map(lost), reference=reference)[first.isin(row.index)]
    rows = rows.sort_values(["part", "booked"], kind="stable", na_position="first")
    if split := int((rows.groupby("claim")["part"].nunique() > 1).sum()):
        notes.append(
            f"There is more than one peril in {counted(split, 'claim')}. Each counts once in the portfolio, and once "
            "in each of its perils, with that peril's money."
        )
    rows = rows.assign(
        claim=pd.factorize(rows["part"])[0],
        count=~rows["part"].duplicated(),
        blank=rows["amount"].isna() & ~rows["unreadable"],
        amount=rows["amount"].fillna(0),
    )
    totals = rows.groupby("peril")["amount"].sum().sort_values(ascending=False, kind="stable")
    return ClaimAmounts(rows, list(totals.index) or [file.only_peril or ALL_CLAIMS], flow)


# How sure it is that a loss belongs to a row. It goes to the surest.
_ON_COVER, _FIRST_DAY, _LAST_DAY, _DAY_OF_CANCELLATION = range(4)


def _on_cover(
    pairs: pd.DataFrame, lost: "pd.Series", start: "pd.Series", stop: "pd.Series", schema: Schema
) -> pd.DataFrame:
    """Return the pairs of claim and row whose dates agree, each with its `doubt`."""
    moment, first, last = (
        pd.Series(dates.to_numpy()[pairs[side]], pairs.index)
        for dates, side in ((lost, "claim"), (start, "row"), (stop, "row"))
    )
    day = moment.dt.normalize()
    # A car that is written off has its cover cancelled that day. Cover that runs to its anniversary just expires.
    early = (last.dt.day != first.dt.day) | (last.dt.month != first.dt.month)
    tests = {
        _ON_COVER: ~((moment < first) | (moment >= last)),
        _FIRST_DAY: (day == first.dt.normalize()) & (last > first),
        _LAST_DAY: (day < last) & (last < day + DAY),
        _DAY_OF_CANCELLATION: (day == last) & early & (schema.cover.end_date != "inclusive"),
    }
    return pairs.assign(doubt=np.select(list(tests.values()), list(tests), -1)).query("doubt >= 0")
