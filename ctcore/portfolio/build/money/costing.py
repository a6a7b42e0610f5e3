"""Adds a portfolio's money to its rows: amounts, the table of claims, premiums and who is covered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError
from ctcore.portfolio.build.cover.cover import Cover
from ctcore.portfolio.build.cover.renewing import inceptions, renewing, usual_term
from ctcore.portfolio.build.cover.timing import add_dates
from ctcore.portfolio.build.money import premiums
from ctcore.portfolio.build.money.claims import Attached, Costs
from ctcore.portfolio.build.money.coverage import Coverage
from ctcore.portfolio.build.money.following import follow_amounts
from ctcore.portfolio.build.money.gaps import find_gaps, observed
from ctcore.portfolio.build.money.rates import Earner
from ctcore.portfolio.build.reconciliation import Ledger
from ctcore.portfolio.columns import AMOUNT, CLAIMS, INCEPTION, OBSERVED, RENEWING, START
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.money import ALL_CLAIMS, Money, Peril
from ctcore.portfolio.sources.amounts import amount_columns, read_amounts, with_currency
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.suggest.money_roles import seems_paid
from ctcore.portfolio.suggest.suggestions import dropping_suggested
from ctcore.portfolio.summary import Flow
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
class Costed:
    mapping: Mapping
    money: Money
    flows: dict[str, Flow]  # by the field of a step
    claims: pd.DataFrame | None


def add_money(
    frame: pd.DataFrame,
    ledger: Ledger,
    covers: tuple[Cover, Cover],
    claims_file: Parser | None,
    attached: Attached,
    mapping: Mapping,
    notes: list[str],
) -> Costed:
    """`frame` holds the used rows under the file's row numbers. `covers` are as written, and as adjusted."""
    policies, flows, claims, perils = ledger.policies, dict[str, Flow](), None, list[str]()
    facts: dict[str, Any] = {}
    if mapping.amount:
        with dropping_suggested(mapping, "amount"):
            source = claims_file or policies
            mapping = with_currency(mapping, source, amount_columns(source, mapping.amount))
            costs = attached.costs or _costs_of_rows(frame, ledger, mapping, notes)
        flows["amount"], facts["unknown_amounts"] = costs.flow, _unknown(costs.rows, mapping, notes)
        claims, perils = _table(costs.rows, mapping)
        frame[AMOUNT] = claims.groupby("row")["amount"].sum().reindex(frame.index, fill_value=0.0)
        facts |= {"has_loss_dates": claims["lost"].notna().any(), "has_booking_dates": claims["booked"].notna().any()}
        facts["as_at"] = add_dates(frame, claims, ledger, covers[1], mapping, notes)
        facts |= {"term": usual_term(frame, covers[1], mapping), "paid_only": _is_paid(mapping, notes)}
        if START in frame:
            frame[INCEPTION] = inceptions(frame, covers[1], mapping, facts["term"])
            facts |= {"has_terms": True, "gaps": find_gaps(frame, claims, perils, facts["as_at"], mapping, notes)}
            if facts["gaps"]:
                frame[OBSERVED] = observed(frame, claims, perils, facts["gaps"], facts["as_at"])
        frame[RENEWING] = renewing(frame, covers[1], mapping, facts["term"])
        mapping = premiums.incumbent_in_money(frame, policies, mapping, notes)

    of_perils: dict[int, str] = {}
    if mapping.premium_columns:
        added = premiums.add_premiums(frame, Earner(ledger, covers[0], mapping), perils, mapping, notes)
        mapping, flows["premium"], of_perils = added.mapping, added.flow, added.of_perils
    if mapping.incumbent_cost:
        mapping = premiums.add_incumbent_cost(frame, Earner(ledger, covers[0], mapping), mapping, notes)
    if flows or mapping.incumbent_cost:
        mapping = mapping.with_(currency=mapping.currency or "GBP")
        facts |= {"currency": mapping.currency, "has_premium": "premium" in flows}

    if claims is not None:
        own = [claims[claims["peril"] == place] for place in range(len(perils))]
        with dropping_suggested(mapping, "peril_premiums"):
            for place, column in of_perils.items():
                premiums.refuse_blanks_with_claims(frame, own[place], place, column)
        coverage = Coverage(frame, claims, perils, of_perils, mapping)
        rules = coverage.rules(policies, notes)
        mapping = coverage.mapping.with_(perils=list(dict.fromkeys([*perils, *mapping.perils])))
        facts["perils"] = [
            Peril(
                name=name,
                claims=own[place]["count"].sum(),
                amount=own[place]["amount"].sum(),
                not_covered=rules.get(place),
                has_premium=place in of_perils,
            )
            for place, name in enumerate(perils)
        ]
    return Costed(mapping, Money(**facts), flows, claims)


def _is_paid(mapping: Mapping, notes: list[str]) -> bool:
    if mapping.amounts_are is None and seems_paid(str(mapping.amount)):
        raise AmbiguityError(
            f"The column {mapping.amount} may hold only what has been paid. Does it include what is still outstanding "
            "on open "
            "claims?",
            "amounts_are",
            {"incurred": "Yes, or no claim is open", "paid": "No: it is payments alone"},
        )
    if mapping.amounts_are == "paid":
        notes.append(f"{mapping.amount} holds payments alone, so what is outstanding is left to development.")
    return mapping.amounts_are == "paid"


def _costs_of_rows(frame: pd.DataFrame, ledger: Ledger, mapping: Mapping, notes: list[str]) -> Costs:
    read, used, count = read_amounts(ledger.policies, mapping), ledger.used, frame[CLAIMS]
    left, flow = follow_amounts(ledger, read["amount"].to_numpy(float))
    # A claim that a reversal passed on to a row has brought its amount.
    blank = read["amount"].isna()[used] & (count > 0) & (left[used] == 0)
    rows = read[used].assign(row=frame.index, count=count, amount=left[used].round(9), blank=blank)
    rows = rows[(count > 0) | (rows["amount"] != 0) | rows["unreadable"]]
    if alone := int(((rows["count"] == 0) & (rows["amount"] != 0)).sum()):
        notes.append(f"Kept the amount on {counted(alone, 'row')} with no claims.")
    rows = rows.assign(claim=np.arange(len(rows)), reference=rows["row"].astype("str"), peril=ALL_CLAIMS)
    return Costs(rows.assign(lost=pd.NaT, booked=pd.NaT), flow)


def _unknown(rows: pd.DataFrame, mapping: Mapping, notes: list[str]) -> int:
    doubtful = rows["unreadable"] | (rows["blank"] & ("blank-amounts" not in (mapping.confirm or [])))
    counts = rows[rows["claim"].isin(rows.loc[doubtful, "claim"])].groupby("claim")["count"].sum()
    if unknown := int(counts.clip(lower=1).sum()):
        remedy = "Mend them" if rows["unreadable"].any() else "If blanks are nil, say so (--confirm blank-amounts)"
        notes.append(
            f"Cost cannot be reviewed, as {mapping.amount} is blank or unreadable for {counted(unknown, 'claim')}. "
            f"{remedy}."
        )
    return unknown


def _table(rows: pd.DataFrame, mapping: Mapping) -> tuple[pd.DataFrame, list[str]]:
    """The table of claims, and its perils, dearest first."""
    totals = rows.groupby("peril")["amount"].sum().sort_values(ascending=False, kind="stable")
    perils = list(totals.index) or [mapping.peril or ALL_CLAIMS]
    rows = rows.assign(peril=pd.Index(perils).get_indexer(pd.Index(rows["peril"])))
    return rows[list(_CLAIM_COLUMNS)].astype(_CLAIM_COLUMNS).reset_index(drop=True), perils
