"""Adds the premium, each peril's premium and the incumbent's burning cost to a portfolio's rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build import plausibility
from ctcore.portfolio.build.money.perils import is_common, place_of
from ctcore.portfolio.build.money.rates import BASES, MEND, Earner
from ctcore.portfolio.build.money.tax import ask_about_tax, share_without_tax
from ctcore.portfolio.columns import AMOUNT, CLAIMS, EXPOSURE, INCUMBENT_COST, PREMIUM
from ctcore.portfolio.mapping import Mapping, pairs
from ctcore.portfolio.money import ALL_CLAIMS
from ctcore.portfolio.reasons import TAX
from ctcore.portfolio.sources.amounts import added_up, with_currency
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.suggest.suggestions import dropping_suggested
from ctcore.portfolio.summary import Flow
from ctcore.wording import counted, listed

NEAR = 5  # times the amounts, or that fraction of them


@dataclass(frozen=True)
class Premiums:
    mapping: Mapping
    flow: Flow
    of_perils: dict[int, str]  # a peril's place -> its column


def add_premiums(
    frame: pd.DataFrame, earner: Earner, perils: list[str], mapping: Mapping, notes: list[str]
) -> Premiums:
    policies, parts = earner.ledger.policies, dict(pairs(mapping.peril_premiums))
    own = {peril: name for peril, name in parts.items() if place_of(peril, [mapping.peril or ""]) == 0}
    parts = own or parts
    summed = bool(own) or not mapping.premium
    columns = list(parts.values()) if summed else [str(mapping.premium)]
    name = " + ".join(columns)
    ask_about_tax(policies, mapping)
    with dropping_suggested(mapping, "peril_premiums" if summed else "premium"):
        if mapping.peril and not own and (summed or mapping.only_suggested("premium")):
            raise InputError(f"Only {mapping.peril} is counted. Say which column holds the premium for it alone.")
        mapping = with_currency(mapping, policies, columns)
        total = added_up(policies, columns).to_numpy(float)
        basis = mapping.premium_is or earner.basis(name, total, "premium_is")
        kept = share_without_tax(policies, mapping, earner.ledger.used)
        frame[PREMIUM], flow = earner.rates(total * kept, basis, total)
        if tax := float(np.nansum(total)) - flow.raw:
            flow = Flow(flow.raw + tax, {TAX: tax} | flow.taken, flow.used)
        # For one peril alone, no premium means no cover.
        if not own and (nil := earner.refuse_faults(name, total, basis, frame[PREMIUM].to_numpy())):
            notes.append(f"The premium is zero on {counted(nil, 'row')}.")
        if AMOUNT in frame:
            plausibility.check_loss_ratio(frame, name, mapping)
    notes.append(f"{name} was read as the premium {BASES[basis or 'written']}, and earned with the exposure.")

    of_perils, named = {}, perils not in ([], [ALL_CLAIMS])
    with dropping_suggested(mapping, "peril_premiums"):
        for peril, column in parts.items():
            mapping, values = with_currency(mapping, policies, [column]), policies.numbers(column)
            rates = pd.Series(earner.rates(values.to_numpy(float) * kept, basis, total)[0], frame.index)
            policies.refuse_lost_cells(column)
            unreadable = values.isna() & ~policies.blank(column) & earner.ledger.used
            refuse(policies, column, unreadable, "is not a number", MEND)
            refuse(policies, column, rates < 0, "is negative", MEND)
            if (place := place_of(peril, perils)) is not None:
                frame[f"{PREMIUM}_{place}"], of_perils[place] = rates, column
            elif named:
                notes.append(f"No claim has the peril {peril}, so {column} counts only towards the whole premium.")
    if summed and named and (bare := [peril for place, peril in enumerate(perils) if place not in of_perils]):
        notes.append(f"The premium is the sum of the perils' premiums, with none for {listed(bare, 12)}.")
    return Premiums(mapping.with_(premium_is=basis), flow, of_perils)


def refuse_blanks_with_claims(frame: pd.DataFrame, own: pd.DataFrame, place: int, column: str) -> None:
    """`own` are the claims of the peril whose premium is in `column`."""
    nil = frame[f"{PREMIUM}_{place}"] == 0
    claimed = own.loc[own["row"].isin(frame.index[nil]), "count"].sum()
    usual = own["count"].sum() * np.average(nil, weights=frame[EXPOSURE])
    if claimed >= max(5, usual / 2) and is_common(frame, nil):
        raise InputError(
            f"Column {column!r} is blank or zero on policies with {counted(claimed, 'claim')} for its peril, so that "
            f"cannot mean that they have no cover. {MEND}."
        )


def incumbent_in_money(frame: pd.DataFrame, policies: Parser, mapping: Mapping, notes: list[str]) -> Mapping:
    """Predictions that add up to about the amounts, and not the counts, are a burning cost."""
    if not mapping.incumbent or (mapping.incumbent_cost and not mapping.only_suggested("incumbent_cost")):
        return mapping
    values = policies.numbers(mapping.incumbent)[frame.index]
    amount, too_many = frame[AMOUNT].sum(), plausibility.FURTHEST_PREDICTION * frame[CLAIMS].sum()
    totals = values.sum(), (values * frame[EXPOSURE]).sum()
    if not any(max(amount / NEAR, too_many) < total < amount * NEAR for total in totals):
        return mapping
    notes.append(f"{mapping.incumbent} is money, so it was taken as the incumbent's burning cost.")
    basis = {"rate": "annual", "count": "written", None: mapping.incumbent_cost_is}[mapping.incumbent_is]
    return mapping.with_(incumbent=None, incumbent_is=None, incumbent_cost=mapping.incumbent, incumbent_cost_is=basis)


def add_incumbent_cost(frame: pd.DataFrame, earner: Earner, mapping: Mapping, notes: list[str]) -> Mapping:
    policies, used, name = earner.ledger.policies, earner.ledger.used, str(mapping.incumbent_cost)
    with dropping_suggested(mapping, "incumbent_cost"):
        column = policies.numbers(name)
        missing = ~(column > 0) & used
        refuse(policies, name, missing, "is not a number above zero", "Every row needs a prediction")
        mapping, values = with_currency(mapping, policies, [name]), column.to_numpy(float)
        basis = mapping.incumbent_cost_is or earner.basis(name, values, "incumbent_cost_is")
        # A prediction is for the row as it was written, so no refund or cut changes its rate.
        frame[INCUMBENT_COST] = values[used] / earner.years(values)[basis or "written"][used]
        if AMOUNT in frame:
            plausibility.check_cost(frame, mapping)
    notes.append(f"{name} was read as the expected cost {BASES[basis or 'written']}.")
    return mapping.with_(incumbent_cost_is=basis)
