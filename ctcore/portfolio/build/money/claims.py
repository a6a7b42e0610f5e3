"""Counts a claims file's rows against the policy rows that they belong to."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio import reasons
from ctcore.portfolio.build.cover.cover import DAY, Cover, cutoffs, key_codes
from ctcore.portfolio.build.money.movements import Movements, as_movements
from ctcore.portfolio.build.money.perils import MOST_PERILS, NOT_GIVEN, find_peril_column, read_perils
from ctcore.portfolio.build.reconciliation import Ledger, Mask
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import ALL_CLAIMS
from ctcore.portfolio.sources.amounts import amount_columns, read_amounts
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.spelling import is_text, key_text, relabel
from ctcore.portfolio.suggest.suggestions import dropping_suggested
from ctcore.portfolio.summary import CountedClaims, Flow
from ctcore.wording import counted


@dataclass(frozen=True)
class Costs:
    """The table of claims as the files give it: perils by name, and amounts marked `blank` or `unreadable`."""

    rows: pd.DataFrame
    flow: Flow


@dataclass(frozen=True)
class Attached:
    counted: CountedClaims | None = None
    losses: "pd.Series | None" = None  # the loss dates, if they were used, of all the file's rows that fall on cover
    costs: Costs | None = None


def attach_claims(ledger: Ledger, claims: Parser, cover: Cover, mapping: Mapping, notes: list[str]) -> Attached:
    if not mapping.join:
        raise InputError("Say which columns join the claims file to the policies.")
    chosen = mapping.peril_column if mapping.peril or not mapping.only_suggested("peril_column") else None
    for name in filter(None, [*(theirs for _, theirs in mapping.key_pairs), mapping.claim_id, chosen]):
        claims.refuse_lost_cells(name)
    counting = np.ones(len(claims.frame), dtype=bool)
    ledger.receive_claims(len(counting))
    left_for = np.full(len(counting), "", dtype=object)

    def exclude(reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & counting
        ledger.exclude_claims(reason, claims, rows)
        counting[rows], left_for[rows] = False, reason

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
    movements = _movements(claims, claim, perils, counting, mapping, notes)
    net = _net_amounts(claims, movements, mapping)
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
    by_peril = {} if perils is None else perils[counting].astype("str").fillna(NOT_GIVEN).value_counts().to_dict()
    found = CountedClaims(
        perils=by_peril if len(by_peril) <= MOST_PERILS else {},
        nil=(net[counting] == 0).sum(),
        recoveries=(net[counting] < 0).sum(),
        no_amount=net[counting].isna().sum(),
    )
    if movements is None:
        return Attached(found, losses)
    policy_row = pd.Series(ledger.policies.frame.index[pairs["row"]], claims.frame.index[pairs["claim"]])
    costs = _costs(claims, movements, pd.Series(left_for, claims.frame.index), policy_row, mapping, notes)
    return Attached(found, losses, costs)


def _movements(
    claims: Parser, claim: "pd.Series", perils: "pd.Series | None", counting: Mask, mapping: Mapping, notes: list[str]
) -> Movements | None:
    """Of the rows that are for the perils being counted."""
    if not mapping.amount:
        return None
    peril = pd.Series(ALL_CLAIMS, claim.index) if perils is None else perils.astype("str").fillna(NOT_GIVEN)
    if peril[counting].nunique() > MOST_PERILS + 1:
        notes.append(f"The column of perils has over {MOST_PERILS} values, so the claims are not parted by peril.")
        peril[:] = ALL_CLAIMS
    booked = pd.Series(pd.NaT, claim.index, dtype="datetime64[us]")
    if mapping.report_date:
        with dropping_suggested(mapping, "report_date"):
            if (booked := claims.dates(mapping.report_date).dt.normalize()).isna().mean() > 0.5:
                raise InputError(f"Column {mapping.report_date!r} of {claims.table.name} holds few dates or none.")
    with dropping_suggested(mapping, "amount"):
        rows = read_amounts(claims, mapping).assign(claim=claim, peril=peril, booked=booked)
        rows["part"] = rows.groupby(["claim", "peril"], sort=False).ngroup()
        found = as_movements(claims, rows[counting], mapping, notes)
    return Movements(found.amounts, {reasons.OTHER_PERIL: rows["amount"][~counting].sum(), **found.set_aside})


def _net_amounts(claims: Parser, movements: Movements | None, mapping: Mapping) -> "pd.Series":
    """Each row's claim's amount; missing if any part of it cannot be read."""
    needed = "exclude" in (mapping.nil_claims, mapping.recoveries)
    if movements is None:
        if needed:
            raise InputError(
                "To leave out nil claims or recoveries, say which column of the claims file holds amounts."
            )
        return pd.Series(np.nan, claims.frame.index)
    rows = movements.amounts
    for name in amount_columns(claims, mapping.amount) if needed else []:
        claims.refuse_lost_cells(name)
        remedy = "Mend it, or nil claims and recoveries cannot be told from the rest"
        refuse(claims, name, rows["unreadable"] & claims.numbers(name)[rows.index].isna(), "is not an amount", remedy)
    least = 0 if "blank-amounts" in (mapping.confirm or []) else 1
    net = rows["amount"].groupby(rows["claim"]).transform("sum", min_count=least).round(6)
    return net.mask(rows["unreadable"].groupby(rows["claim"]).transform("any")).reindex(claims.frame.index)


def _costs(
    claims: Parser, movements: Movements, left_for: "pd.Series", row: "pd.Series", mapping: Mapping, notes: list[str]
) -> Costs:
    """A claim's money goes wherever its first row went: to a policy's `row`, or out for the reason in `left_for`."""
    rows = movements.amounts
    first = rows.index.to_series().groupby(rows["claim"]).transform("first")
    went = rows["amount"].groupby(first.map(left_for)).sum()
    taken = movements.set_aside | {str(reason): amount for reason, amount in went.items() if reason}
    flow = Flow(read_amounts(claims, mapping)["amount"].sum(), taken, went.get("", 0.0))

    lost = pd.Series(pd.NaT, claims.frame.index, dtype="datetime64[us]")
    # Where they decide which cover a claim is on, a fault in the loss dates has stopped the import already.
    with suppress(InputError):
        lost = claims.dates(mapping.loss_date).dt.normalize() if mapping.loss_date else lost
    reference = claims.frame.index.to_series().astype("str")
    if mapping.claim_id:
        number = claims.column(mapping.claim_id)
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
    return Costs(rows, flow)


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
    name = mapping.peril_column or (find_peril_column(claims) if mapping.peril or not mapping.amount else "")
    return read_perils(claims, name, mapping.perils) if name else None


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
