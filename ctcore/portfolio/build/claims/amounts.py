"""Lays claims and their amounts out as the table that `money` describes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.build.money.tracing import pooled_flow, trace_amounts
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.amounts import read_amounts
from ctcore.portfolio.summary import MoneyFlow
from ctcore.wording import counted

_CLAIM_COLUMNS = {
    "row": "int64",
    "claim": "int64",
    "reference": "str",
    "peril": "int64",
    "count": "float64",
    "amount": "float64",
    "lost": "datetime64[us]",
    "booked": "datetime64[us]",
}


@dataclass(frozen=True)
class ClaimAmounts:
    """The claims as the files give them: perils by name, and amounts marked `blank` or `unreadable`."""

    rows: pd.DataFrame
    perils: list[str]  # dearest first
    flow: MoneyFlow

    def without_counts(self) -> "ClaimAmounts":
        """Return one entry for each policy row and peril, which counts as one claim if its amount is above nil."""
        rules = {
            "amount": "sum",
            "blank": "any",
            "unreadable": "any",
            "text": "first",
            "reference": "first",
            "lost": "min",
            "booked": "max",
        }
        rows = self.rows.groupby(["row", "peril"], as_index=False).agg(rules)
        rows = rows.assign(claim=np.arange(len(rows)), count=(rows["amount"].round(9) > 0).astype(float))
        return replace(self, rows=rows)

    def table(self) -> pd.DataFrame:
        """Return the table of claims as it is stored."""
        rows = self.rows.assign(peril=pd.Index(self.perils).get_indexer(pd.Index(self.rows["peril"])))
        return rows[list(_CLAIM_COLUMNS)].astype(_CLAIM_COLUMNS).reset_index(drop=True)


def amounts_in_columns(ledger: Ledger, schema: Schema, extract: ExtractFacts, notes: list[str]) -> ClaimAmounts:
    """Return an entry for each used row and peril that has claims or an amount."""
    used, by_peril, flows = ledger.used, {}, []
    for place, peril in enumerate(schema.perils):
        assert peril.amount
        written = read_amounts(ledger.policies, peril.amount, blanks_are_nil=extract.blank_amounts_are_nil)
        left, flow = trace_amounts(ledger, written["amount"].to_numpy(float))
        rows = written[used].assign(count=ledger.counts[used, place], amount=left[used].round(9))
        # A claim that a reversal passed on to a row has brought its amount.
        rows["blank"] = written["amount"].isna()[used] & (rows["count"] > 0) & (left[used] == 0)
        if not schema.has_counts:
            # With no count to say otherwise, a blank is nil, unless the column writes nil as 0.
            writes_nil = pooling.anywhere("nil amounts", written["amount"] == 0) and not extract.blank_amounts_are_nil
            rows["blank"] = written["amount"].isna()[used] & (left[used] == 0) & writes_nil
        rows = rows[(rows["count"] > 0) | (rows["amount"] != 0) | rows["unreadable"] | rows["blank"]]
        by_peril[peril.name] = rows.assign(row=rows.index, peril=peril.name)
        flows.append(flow)
    costs = pooling.total("cost by peril", {name: rows["amount"].sum() for name, rows in by_peril.items()})
    perils = sorted(by_peril, key=lambda name: -costs[name])
    rows = pd.concat([by_peril[name] for name in perils], ignore_index=True)
    alone = rows.loc[(rows["count"] == 0) & (rows["amount"] != 0), "row"].nunique()
    if alone := pooling.total("amounts alone", alone):
        where = counted(alone, "row")
        notes.append(
            f"Kept the amount on {where} with no claims."
            if schema.has_counts
            else f"Kept the negative amount on {where}."
        )
    rows = rows.assign(
        claim=np.arange(len(rows)),
        reference=ledger.policies.file_rows(pd.Index(rows["row"])).astype("str"),
        lost=pd.NaT,
        booked=pd.NaT,
    )
    taken = {reason: sum(flow.taken[reason] for flow in flows) for reason in flows[0].taken}
    flow = MoneyFlow(sum(f.raw for f in flows), taken, sum(f.used for f in flows))
    return ClaimAmounts(rows, perils, pooled_flow(flow))


def count_unknown_amounts(amounts: ClaimAmounts, schema: Schema, extract: ExtractFacts, notes: list[str]) -> int:
    """Return how many claims have an amount that is unreadable, or blank and not known to be nil."""
    rows = amounts.rows
    doubtful = rows["unreadable"] | (rows["blank"] & (not extract.blank_amounts_are_nil))
    counts = rows[rows["claim"].isin(rows.loc[doubtful, "claim"])].groupby("claim")["count"].sum()
    unreadable = rows[rows["unreadable"]].head(1)
    places = unreadable.index if schema.claims_file and schema.has_counts else unreadable["row"]
    example = pooling.least("unreadable amount", next(zip(places, unreadable["text"], strict=True), None))
    unknown, perils = pooling.total("unknown", (int(counts.clip(lower=1).sum()), set(rows.loc[doubtful, "peril"])))
    if unknown:
        remedy = "If blanks are nil, say so (--confirm blank-amounts)"
        if example:
            remedy = f"Mend them: {example[1][:20]!r}, for one, is not a number"
        faulty = [peril.amount for peril in schema.perils if peril.name in perils]
        columns = " or ".join(filter(None, faulty)) or schema.amounts[0]
        number = counted(unknown, "claim" if schema.has_counts else "row")
        notes.append(f"Cost cannot be reviewed, as {columns} is blank or unreadable for {number}. {remedy}.")
    return unknown
