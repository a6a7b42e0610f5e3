"""Counts a claims file's rows against the policy rows that they belong to."""

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.cover import Cover, cutoffs, key_codes, key_text
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.parsing import Parser
from ctcore.portfolio.reconciliation import Ledger, Mask
from ctcore.portfolio.tidying import relabel
from ctcore.wording import counted


def attach_claims(ledger: Ledger, claims: Parser, cover: Cover, mapping: Mapping, notes: list[str]) -> None:
    if not mapping.join:
        raise InputError("Say which columns join the claims file to the policies.")
    counting = np.ones(len(claims.frame), dtype=bool)
    ledger.receive_claims(len(counting))

    def exclude(reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & counting
        ledger.exclude_claims(reason, claims, rows)
        counting[rows] = False

    policy_key, claim_key = _keys(ledger.policies, claims, mapping)
    if mapping.peril:
        exclude("Claim for another peril", ~_is_peril(claims, mapping))
    # Rows with no claim number, or on different policies, are different claims.
    claim = pd.Series(np.arange(len(counting)), claims.frame.index)
    if mapping.claim_id:
        numbered = (
            pd.DataFrame({"id": key_codes(claims, [mapping.claim_id]), "key": claim_key})
            .groupby(["id", "key"])
            .ngroup()
        )
        claim = numbered.where(claims.column(mapping.claim_id).notna(), -1 - claim)
    amount = claims.numbers(mapping.amount).where(counting) if mapping.amount else None
    exclude("Further row of the same claim", claim.where(counting).duplicated())
    if "exclude" in (mapping.nil_claims, mapping.recoveries):
        if amount is None:
            raise InputError(
                "To leave out nil claims or recoveries, say which column of the claims file holds amounts."
            )
        net = amount.groupby(claim).transform("sum", min_count=1).round(6)
        exclude("Nil claim", (net == 0) & (mapping.nil_claims == "exclude"))
        exclude("Recovery", (net < 0) & (mapping.recoveries == "exclude"))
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
    if mapping.loss_date and cover.start is not None and cover.stop is not None:
        lost = claims.dates(mapping.loss_date)
        exclude("Claim with a bad loss date", lost.isna())
        for reason, cutoff in zip(
            ("Claim after the valuation date", "Claim in immature months"), cutoffs(mapping), strict=True
        ):
            exclude(reason, lost >= cutoff if cutoff else ~counting)
        day, row = lost.to_numpy()[pairs["claim"]], pairs["row"]
        pairs = pairs[~((day < cover.start.to_numpy()[row]) | (day >= cover.stop.to_numpy()[row]))]
        exclude("Orphan claim: not on cover at the loss date", unmatched())
    elif mapping.loss_date:
        notes.append(
            "The policies have no cover dates, so loss dates were not used: every claim that joins is counted."
        )
    if (orphans := unmatched().mean()) > 0.05:
        notes.append(f"{orphans:.0%} of the claims file's rows match no cover. Check the columns that it is joined on.")
    pairs = pairs[ledger.used[pairs["row"]]]
    exclude("Claim on an excluded policy row", unmatched())

    pairs = pairs[counting[pairs["claim"]]]
    if len(twice := pairs.loc[pairs["claim"].duplicated(), "claim"]):
        raise InputError(
            f"There is more than one policy row for {counted(twice.nunique(), 'claim')}, first at row "
            f"{twice.iloc[0] + 1} of {claims.table.name}. Join on more columns, give a loss date, or exclude "
            "overlapping cover."
        )
    ledger.claims = np.bincount(pairs["row"], minlength=len(policy_key)).astype(float)


def _is_peril(claims: Parser, mapping: Mapping) -> "pd.Series":
    if not mapping.peril_column:
        raise InputError("To count one peril, say which column of the claims file holds perils.")
    perils = key_text(claims.column(mapping.peril_column))
    if not (chosen := perils == str(mapping.peril).strip().lower()).any():
        raise InputError(
            f"No claim has the peril {mapping.peril!r}. The perils are: {', '.join(perils.cat.categories[:20])}."
        )
    return chosen


def _keys(policies: Parser, claims: Parser, mapping: Mapping) -> tuple[np.ndarray, np.ndarray]:
    """One number for each row of either file, equal where the keys are; -1 where a key is missing."""
    columns = {}
    for ours, theirs in mapping.key_pairs:
        if policies.title(ours) in (mapping.start, mapping.end) or policies.looks_like_dates(ours):
            sides = [policies.dates(ours), claims.dates(theirs)]
        else:
            sides = [key_text(policies.column(ours)), key_text(claims.column(theirs))]
            # Excel drops leading zeros, perhaps from only one of the files.
            bare = [relabel(side, lambda levels: levels.str.replace(r"^0+(\d+)$", r"\1", regex=True)) for side in sides]
            sides = [side.astype("str") for side in (bare if bare[0].nunique() == sides[0].nunique() else sides)]
        columns[ours] = pd.concat(sides, ignore_index=True)
    key = pd.DataFrame(columns).groupby(list(columns), sort=False).ngroup().fillna(-1).to_numpy(int)
    return key[: len(policies.frame)], key[len(policies.frame) :]
