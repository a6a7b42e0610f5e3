"""Counts a claims file's rows against the policy rows that they belong to."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.portfolio import reasons
from ctcore.portfolio.build.claims.amounts import ClaimAmounts
from ctcore.portfolio.build.claims.claim_rows import ClaimRows, join_keys
from ctcore.portfolio.build.claims.examples import join_examples
from ctcore.portfolio.build.claims.movements import ClaimMovements, read_movements
from ctcore.portfolio.build.claims.perils import MOST_PERILS, NOT_GIVEN
from ctcore.portfolio.build.claims.row_periods import RowPeriods, joins_on_time, row_periods
from ctcore.portfolio.build.cover.exclusions import CoveredRows
from ctcore.portfolio.build.cover.exposure import DAY, cutoffs
from ctcore.portfolio.build.ledger import Ledger, Mask
from ctcore.portfolio.build.money.tracing import pooled_flow
from ctcore.portfolio.money import ALL_CLAIMS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ClaimsFileSchema, ExtractFacts, Schema
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import is_text, key_text
from ctcore.portfolio.summary import CountedClaims, MoneyFlow
from ctcore.wording import counted, listed

POOR_JOIN = 0.05  # of the claims file's rows, unmatched
# How sure it is that a loss belongs to a row. It goes to the surest.
_ON_COVER, _FIRST_DAY, _LAST_DAY, _DAY_OF_CANCELLATION = range(4)


@dataclass(frozen=True)
class JoinedClaims:
    """What a claims file gave the policy rows, beside their counts."""

    counted: CountedClaims
    losses: "pd.Series | None"  # the loss dates, if set against cover dates, of all the file's rows that fall on cover
    amounts: ClaimAmounts | None
    unmatched: Mask  # the file's rows that found no policy row
    drawn: float  # the claims that had a choice of rows, and went to one at random


class _Join:
    """The rows of a claims file that are still being counted, and the policy rows to which each might go."""

    def __init__(self, ledger: Ledger, rows: ClaimRows, counts: Floats) -> None:
        self.ledger, self.table, self.counts = ledger, rows.table, counts
        self.pairs = rows.pairs().assign(doubt=0)
        self.counting = np.ones(len(counts), dtype=bool)
        self.left_for = np.full(len(counts), "", dtype=object)
        ledger.receive_claims(counts.sum())

    def exclude(self, reason: str, rows: "Mask | pd.Series") -> None:
        rows = np.asarray(rows, dtype=bool) & self.counting
        self.ledger.exclude_claims(reason, self.table, rows, self.counts[rows].sum())
        self.counting[rows], self.left_for[rows] = False, reason

    def among(self, claims: "pd.Series") -> Mask:
        return np.isin(np.arange(len(self.counts)), claims)

    def unmatched(self) -> Mask:
        return ~self.among(self.pairs["claim"])


def join_claims(
    covered: CoveredRows, claim_rows: ClaimRows, schema: Schema, extract: ExtractFacts, notes: list[str]
) -> JoinedClaims:
    """Count each claim on its policy row in the ledger, or exclude it there with its reason."""
    ledger, claims, file = covered.ledger, claim_rows.table, schema.claims_file
    assert file
    # In a book with no counts, the rows with a cost are counted once the money has found them.
    join = _Join(ledger, claim_rows, claim_rows.counts(file) * schema.has_counts)
    join.exclude(reasons.OTHER_PERIL, ~claim_rows.for_counted_perils(file))
    movements = read_movements(claim_rows, file, extract, notes) if file.amount else None
    net = _net_amounts(claims, movements, file, extract)
    join.exclude(reasons.SAME_CLAIM, claim_rows.claim.where(join.counting).duplicated())
    join.exclude(reasons.NIL, (net == 0) & file.excludes_nil_claims)
    join.exclude(reasons.RECOVERY, (net < 0) & file.excludes_recoveries)
    if not file.claim_id and (alike := pooling.count("repeats", claims.frame[join.counting].duplicated())):
        notes.append(
            f"Counted {counted(alike, 'exact repeat')} in the claims file, which has no claim number to tell by."
        )

    _exclude_unknown_keys(join, schema)
    if covered.cancellations and file.loss_date:
        join.exclude(
            reasons.AFTER_CANCELLATION, covered.cancellations.precede(join.pairs, claims.dates(file.loss_date))
        )
    periods = row_periods(ledger.policies, schema, claim_rows.policy_keys)
    losses = _match_loss_dates(join, covered, periods, schema, extract, notes)
    unmatched = join.unmatched()
    if (share := pooling.share("unmatched", unmatched)) > POOR_JOIN:
        notes.append(_poor_join(join, claim_rows, schema, share))
    _keep_likeliest_used_rows(join)
    if losses is not None and (at_the_end := pooling.count("at the end", join.pairs["doubt"] == _DAY_OF_CANCELLATION)):
        notes.append(f"Counted {counted(at_the_end, 'claim')} on the day that the cover was cancelled.")
    by_period = bool(periods) or (joins_on_time(schema) and not schema.cover.end)
    drawn = _draw_rows(join, notes) if by_period else 0.0
    _refuse_choice_of_rows(join, schema)

    pairs = join.pairs
    ledger.counts[:, 0] = np.bincount(pairs["row"], join.counts[pairs["claim"]], len(ledger.used))
    amounts = None
    if movements:
        policy_row = pd.Series(ledger.policies.frame.index[pairs["row"]], claims.frame.index[pairs["claim"]])
        amounts = _amounts(join, movements, policy_row, file, notes)
    if amounts and not schema.has_counts:
        amounts = amounts.without_counts()
        by_row = amounts.rows.groupby("row")["count"].sum()
        ledger.counts[:, 0] = by_row.reindex(ledger.policies.frame.index, fill_value=0)
        ledger.receive_claims(by_row.sum())
    return JoinedClaims(_tally(join, claim_rows.perils(file), net), losses, amounts, unmatched, drawn)


def _exclude_unknown_keys(join: _Join, schema: Schema) -> None:
    """Exclude the claims that join no row. If the year is among the keys, their policy may have other years'."""
    assert schema.claims_file
    keys, policies = schema.claims_file.keys, join.ledger.policies
    timeless = [(ours, theirs) for ours, theirs in keys if policies.title(ours) != schema.time]
    if 0 < len(timeless) < len(keys) and not schema.cover.end and pooling.anywhere("orphans", join.unmatched()):
        policy_keys, claim_keys = join_keys(policies, join.table, timeless, schema)
        join.exclude(reasons.NO_ROW_THEN, join.unmatched() & np.isin(claim_keys, policy_keys[policy_keys >= 0]))
    join.exclude(reasons.NO_SUCH_POLICY, join.unmatched())


def _match_loss_dates(
    join: _Join,
    covered: CoveredRows,
    periods: RowPeriods | None,
    schema: Schema,
    extract: ExtractFacts,
    notes: list[str],
) -> "pd.Series | None":
    """Keep the pairs whose row was on cover at the loss. If rows have cover dates, return the losses that are left."""
    file = schema.claims_file
    if not (file and file.loss_date):
        return None
    cover = covered.adjusted
    for reason, cutoff in zip((reasons.UNEARNED_CLAIM, reasons.IMMATURE_CLAIM), cutoffs(schema, extract), strict=True):
        if cutoff and covered.valued:
            join.exclude(reason, join.table.dates(file.loss_date) >= cutoff)
    if not periods and (cover.start is None or cover.stop is None):
        notes.append(
            "The policies have no cover dates, so loss dates were not used to choose a claim's row"
            + ("." if covered.valued else ": every claim that joins is counted.")
        )
        return None
    lost = join.table.dates(file.loss_date)
    join.exclude("Claim with a bad loss date", lost.isna())
    if periods:
        by_inception = periods.are_years and file.year_is == "underwriting"
        join.pairs = periods.holding(join.pairs, lost, by_inception=by_inception)
        join.exclude(reasons.NO_ROW_THEN, join.unmatched())
        notes.append(
            f"{schema.time} was read as the year in which cover began. Where a policy has rows for both years, a loss "
            "up to June went to the year before's, and a later one to its own year's."
            if by_inception
            else f"Each claim went to its policy's row for the {'year' if periods.are_years else 'period'} of "
            f"{file.loss_date}."
        )
        return None
    assert cover.start is not None and cover.stop is not None
    join.pairs = _on_cover(join.pairs, lost, cover.start, cover.stop, schema)
    join.exclude("Orphan claim: not on cover at the loss date", join.unmatched())
    return lost[~join.unmatched()].dropna().dt.normalize()


def _poor_join(join: _Join, claim_rows: ClaimRows, schema: Schema, share: float) -> str:
    unmatched = join.unmatched()
    finding = f"{share:.0%} of the claims file's rows match no cover."
    untimely = pooling.count("no row then", join.left_for == reasons.NO_ROW_THEN)
    if untimely > 0.9 * pooling.count("orphans left", unmatched):
        advice = "Their policies are in the policy file, but have no row for the period. Check that it is complete."
    else:
        advice = "Check the columns that it is joined on."
    return f"{finding} {advice} {join_examples(join.ledger.policies, claim_rows, schema, unmatched, masked=True)}"


def _keep_likeliest_used_rows(join: _Join) -> None:
    ledger, every = join.ledger, join.pairs
    join.pairs = every[ledger.used[every["row"]]]
    for row_left, reason in ((reasons.UNEARNED, reasons.UNEARNED_CLAIM), (reasons.IMMATURE, reasons.IMMATURE_CLAIM)):
        join.exclude(reason, join.unmatched() & join.among(every.loc[ledger.left_for(row_left)[every["row"]], "claim"]))
    join.exclude("Claim on an excluded policy row", join.unmatched())
    pairs = join.pairs[join.counting[join.pairs["claim"]]]
    join.pairs = pairs[pairs["doubt"] == pairs.groupby("claim")["doubt"].transform("min")]


def _draw_rows(join: _Join, notes: list[str]) -> float:
    """Send each claim with several rows in one period to one, drawn by exposure, and return how many there were."""
    pairs = join.pairs
    drawn = pooling.total("drawn", join.counts[pairs.loc[pairs["claim"].duplicated(), "claim"].unique()].sum())
    waits = np.random.default_rng(0).exponential(size=len(pairs)) / join.ledger.exposure[pairs["row"]]
    join.pairs = pairs.iloc[np.argsort(waits, kind="stable")].drop_duplicates("claim").sort_values("claim")
    if drawn:
        notes.append(
            f"For {counted(drawn, 'claim')} the policy has more than one row in the period, so one was drawn at "
            "random, in proportion to exposure."
        )
    return float(drawn)


def _refuse_choice_of_rows(join: _Join, schema: Schema) -> None:
    twice = join.pairs.loc[join.pairs["claim"].duplicated(), "claim"]
    first = None
    if len(twice):
        rows = join.ledger.policies.frame.index[join.pairs.loc[join.pairs["claim"] == twice.iloc[0], "row"]]
        first = join.table.frame.index[twice.iloc[0]], listed(map(join.ledger.policies.row_name, rows), 4)
    count, first = pooling.total("choice of rows", twice.nunique()), pooling.least("first with a choice", first)
    if not first:
        return
    remedies = ["join on more columns (--join)"]
    if schema.cover.start and schema.cover.end:
        overlaps = "say that overlapping rows are adjustments, or exclude them (--overlaps)"
        overlaps += "" if schema.policy else ", with the column of policy numbers (--policy)"
        remedies.append(overlaps if schema.loss_date or joins_on_time(schema) else "give a loss date (--loss-date)")
    elif not schema.loss_date:
        remedies.append("give a loss date (--loss-date), with the policy file's column of years or dates (--time)")
    else:
        remedies.append("name a column of the policy file that holds each row's calendar year or first day (--time)")
    raise InputError(
        f"There is more than one policy row for {counted(count, 'claim')}, first at row "
        f"{first[0]} of {join.table.table.name}, which fits rows {first[1]} of "
        f"{join.ledger.policies.table.name}. Either {', or '.join(remedies)}."
    )


def _tally(join: _Join, perils: "pd.Series | None", net: "pd.Series") -> CountedClaims:
    counts = pd.Series(join.counts * join.counting, net.index).astype(int)
    by_peril = pd.Series(dtype=int)
    if perils is not None:
        rows = pd.DataFrame({"rows": counts, "first": counts.index}).set_axis(perils.astype("str").fillna(NOT_GIVEN))
        if (book := pooling.levels("perils counted", pooling.merged_levels(rows))) is not None:
            by_peril = book[book["rows"] > 0].sort_values(["rows", "first"], ascending=[False, True])["rows"]
    nil, recoveries, no_amount = pooling.total(
        "kinds of claim", tuple(counts[kind].sum() for kind in (net == 0, net < 0, net.isna()))
    )
    return CountedClaims(
        perils=by_peril.to_dict() if len(by_peril) <= MOST_PERILS else {},
        nil=nil,
        recoveries=recoveries,
        no_amount=no_amount,
    )


def _net_amounts(
    claims: TypedTable, movements: ClaimMovements | None, file: ClaimsFileSchema, extract: ExtractFacts
) -> "pd.Series":
    """Return the amount of each row's claim; missing if any part of it cannot be read."""
    needed = file.excludes_nil_claims or file.excludes_recoveries
    if movements is None:
        if needed:
            raise InputError(
                "To leave out nil claims or recoveries, say which column of the claims file holds amounts (--amount)."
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
    join: _Join,
    movements: ClaimMovements,
    row: "pd.Series",
    file: ClaimsFileSchema,
    notes: list[str],
) -> ClaimAmounts:
    """Send each claim's money where its first row went: to a policy's `row`, or out for the same reason."""
    claims, rows = join.table, movements.amounts
    left_for = pd.Series(join.left_for, claims.frame.index)
    first = rows.index.to_series().groupby(rows["claim"]).transform("first")
    went = rows["amount"].groupby(first.map(left_for)).sum()
    taken = movements.set_aside | {str(reason): amount for reason, amount in went.items() if reason}
    flow = pooled_flow(MoneyFlow(movements.raw, taken, went.get("", 0.0)))

    lost = pd.Series(pd.NaT, claims.frame.index, dtype="datetime64[us]")
    # Where they decide which cover a claim is on, a fault in the loss dates has stopped the import already.
    with suppress(InputError):
        lost = claims.dates(file.loss_date).dt.normalize() if file.loss_date else lost
    reference = claims.frame.index.to_series().astype("str")
    if file.claim_id:
        number = claims.column(file.claim_id)
        reference = (number if is_text(number) else key_text(number)).astype("str").fillna(reference)
    rows = rows.assign(row=first.map(row), lost=lost[first].to_numpy(), reference=reference[rows.index])
    rows = rows[first.isin(row.index)].sort_values(["part", "booked"], kind="stable", na_position="first")
    if split := pooling.count("several perils", rows.groupby("claim")["part"].nunique() > 1):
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
    if file.count:
        rows["count"] = pd.Series(join.counts, claims.frame.index)[rows.index]
        rows = rows[(rows["count"] > 0) | (rows["amount"] != 0) | rows["unreadable"]]
        rows = rows.assign(claim=np.arange(len(rows)))
    totals = pooling.total("cost by peril", rows.groupby("peril")["amount"].sum())
    totals = totals.sort_index().sort_values(ascending=False, kind="stable")
    return ClaimAmounts(rows, list(totals.index) or [file.only_peril or ALL_CLAIMS], flow)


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
