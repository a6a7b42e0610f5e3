"""Counts a claims file's rows against the policy rows that they belong to."""

import re

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.errors import InputError
from ctcore.portfolio import reconciliation as reasons
from ctcore.portfolio.columns import refuse
from ctcore.portfolio.cover import DAY, Cover, cutoffs, key_codes, key_text
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.parsing import Parser, words
from ctcore.portfolio.reconciliation import Ledger, Mask
from ctcore.portfolio.tidying import is_text, one_spelling, relabel
from ctcore.wording import counted

MOST_PERILS = 30  # a column with more values is a description, which may name people
_PERIL = (
    r"\b(p[eé]rils?|cause|garantie|guarantee|schadenart|oorzaak|causa)\b|"
    r"^(claim|loss|damage|incident) ?(type|kind|category)$|^type( of (claim|loss)| (de )?sinistre)?$"
)


class CountedClaims(BaseModel, frozen=True):
    """What the claims that were counted from a claims file are."""

    perils: dict[str, int] = {}
    nil: int = 0
    recoveries: int = 0
    no_amount: int = 0  # blank, or not a number


def attach_claims(
    ledger: Ledger, claims: Parser, cover: Cover, mapping: Mapping, notes: list[str]
) -> tuple[CountedClaims, "pd.Series | None"]:
    """Also returns the loss dates, if they were used, of all the file's rows that fall on cover."""
    if not mapping.join:
        raise InputError("Say which columns join the claims file to the policies.")
    for name in filter(None, [*(theirs for _, theirs in mapping.key_pairs), mapping.claim_id, mapping.peril_column]):
        claims.refuse_lost_cells(name)
    counting = np.ones(len(claims.frame), dtype=bool)
    ledger.receive_claims(len(counting))

    def exclude(reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & counting
        ledger.exclude_claims(reason, claims, rows)
        counting[rows] = False

    policy_key, claim_key = _keys(ledger.policies, claims, mapping)
    perils = _perils(claims, mapping)
    if mapping.peril:
        exclude(reasons.OTHER_PERIL, ~_is_peril(perils, mapping.peril))
    # Rows with no claim number, or on different policies, are different claims.
    claim = pd.Series(np.arange(len(counting)), claims.frame.index)
    if mapping.claim_id:
        numbered = (
            pd.DataFrame({"id": key_codes(claims, [mapping.claim_id]), "key": claim_key})
            .groupby(["id", "key"])
            .ngroup()
        )
        claim = numbered.where(claims.column(mapping.claim_id).notna(), -1 - claim)
    net = _net_amounts(claims, claim, counting, mapping)
    exclude(reasons.SAME_CLAIM, claim.where(counting).duplicated())
    exclude(reasons.NIL, (net == 0) & (mapping.nil_claims == "exclude"))
    exclude(reasons.RECOVERY, (net < 0) & (mapping.recoveries == "exclude"))
    if not mapping.claim_id and (alike := int(claims.frame[counting].duplicated().sum())):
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
    if mapping.loss_date and cover.start is not None and cover.stop is not None:
        lost = claims.dates(mapping.loss_date)
        exclude("Claim with a bad loss date", lost.isna())
        for reason, cutoff in zip((reasons.UNEARNED_CLAIM, reasons.IMMATURE_CLAIM), cutoffs(mapping), strict=True):
            exclude(reason, lost >= cutoff if cutoff else ~counting)
        pairs = _on_cover(pairs, lost, cover.start, cover.stop, mapping)
        exclude("Orphan claim: not on cover at the loss date", unmatched())
        losses = lost[~unmatched()].dropna().dt.normalize()
    elif mapping.loss_date:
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
    ledger.claims = np.bincount(pairs["row"], minlength=len(policy_key)).astype(float)
    by_peril = {} if perils is None else perils[counting].astype("str").fillna("Not given").value_counts().to_dict()
    found = CountedClaims(
        perils=by_peril if len(by_peril) <= MOST_PERILS else {},
        nil=(net[counting] == 0).sum(),
        recoveries=(net[counting] < 0).sum(),
        no_amount=net[counting].isna().sum(),
    )
    return found, losses


def _net_amounts(claims: Parser, claim: "pd.Series", counting: Mask, mapping: Mapping) -> "pd.Series":
    """Each row's claim's amount; missing if any part of it cannot be read."""
    needed = "exclude" in (mapping.nil_claims, mapping.recoveries)
    if not mapping.amount:
        if needed:
            raise InputError(
                "To leave out nil claims or recoveries, say which column of the claims file holds amounts."
            )
        return pd.Series(np.nan, claim.index)
    amount = claims.numbers(mapping.amount).where(counting)
    unreadable = amount.isna() & ~claims.blank(mapping.amount) & counting
    if needed:
        claims.refuse_lost_cells(mapping.amount)
        remedy = "Mend it, or nil claims and recoveries cannot be told from the rest"
        refuse(claims, mapping.amount, unreadable, "is not an amount", remedy)
    net = amount.groupby(claim).transform("sum", min_count=1).round(6)
    return net.mask(unreadable.groupby(claim).transform("any"))


# How sure it is that a loss belongs to a row. It goes to the surest.
_ON_COVER, _FIRST_DAY, _LAST_DAY, _DAY_OF_CANCELLATION = range(4)


def _on_cover(
    pairs: pd.DataFrame, lost: "pd.Series", start: "pd.Series", stop: "pd.Series", mapping: Mapping
) -> pd.DataFrame:
    """The pairs of claim and row whose dates agree, each with its `doubt`."""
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
        _DAY_OF_CANCELLATION: (day == last) & early & (mapping.end_date != "inclusive"),
    }
    return pairs.assign(doubt=np.select(list(tests.values()), list(tests), -1)).query("doubt >= 0")


def _perils(claims: Parser, mapping: Mapping) -> "pd.Series | None":
    named = [name for name in claims.frame.columns if re.search(_PERIL, words(name))]
    name = mapping.peril_column or next((n for n in named if claims.column(n).nunique() <= MOST_PERILS), None)
    if name is None:
        return None
    column = claims.column(name)
    return one_spelling(column, []) if is_text(column) else key_text(column)


def _is_peril(perils: "pd.Series | None", peril: str) -> "pd.Series":
    if perils is None:
        raise InputError("To count one peril, say which column of the claims file holds perils.")
    if not (chosen := key_text(perils) == peril.strip().lower()).any():
        raise InputError(f"No claim has the peril {peril!r}. The perils are: {', '.join(perils.cat.categories[:20])}.")
    return chosen


def _keys(policies: Parser, claims: Parser, mapping: Mapping) -> tuple[np.ndarray, np.ndarray]:
    """One number for each row of either file, equal where the keys are; -1 where a key is missing."""
    columns = {}
    for ours, theirs in mapping.key_pairs:
        if policies.title(ours) in (mapping.start, mapping.end) or policies.looks_like_dates(ours):
            sides = [policies.dates(ours), claims.dates(theirs)]
            days = [side.dt.normalize() for side in sides]
            # One file may give times of day where the other does not.
            sides = days if any(map(pd.Series.equals, sides, days)) else sides
        else:
            sides = [key_text(policies.column(ours)), key_text(claims.column(theirs))]
            # Excel drops leading zeros, perhaps from only one of the files.
            bare = [relabel(side, lambda levels: levels.str.replace(r"^0+(\d+)$", r"\1", regex=True)) for side in sides]
            sides = [side.astype("str") for side in (bare if bare[0].nunique() == sides[0].nunique() else sides)]
        columns[ours] = pd.concat(sides, ignore_index=True)
    key = pd.DataFrame(columns).groupby(list(columns), sort=False).ngroup().fillna(-1).to_numpy(int)
    return key[: len(policies.frame)], key[len(policies.frame) :]
