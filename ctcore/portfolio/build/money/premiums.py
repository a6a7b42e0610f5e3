"""Earns the premium, and each peril's premium, with the exposure and without tax."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.portfolio.build.claims.perils import place_of
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.build.money.earning import BASES, PremiumEarner
from ctcore.portfolio.columns import ADD_ONS, EXPOSURE, PREMIUM
from ctcore.portfolio.money import ALL_CLAIMS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.reasons import PASSED_THROUGH, TAX
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.column_types import refuse, refuse_unreadable
from ctcore.portfolio.summary import MoneyFlow
from ctcore.wording import counted, listed


@dataclass(frozen=True)
class PremiumColumns:
    """The columns of premium for the perils that are counted."""

    whole: list[str]  # which add up to a row's premium
    by_peril: dict[str, list[str]]
    is_summed: bool  # the whole is the sum of the perils' premiums
    is_for_one_peril: bool  # only one peril is counted, and this is its premium

    @classmethod
    def of(cls, schema: Schema) -> "PremiumColumns":
        by_peril, only = schema.premium.by_peril, [schema.only_peril or ""]
        if of_that_peril := {peril: names for peril, names in by_peril.items() if place_of(peril, only) == 0}:
            whole = [name for names in of_that_peril.values() for name in names]
            return cls(whole, of_that_peril, is_summed=True, is_for_one_peril=True)
        return cls(schema.premium.whole, by_peril, is_summed=not schema.premium.total, is_for_one_peril=False)

    @property
    def name(self) -> str:
        return " + ".join(self.whole)

    def by_place(self, perils: list[str]) -> dict[int, list[str]]:
        """Return the columns of each of `perils` that has any, by its place among them."""
        return {k: names for peril, names in self.by_peril.items() if (k := place_of(peril, perils)) is not None}


class EarnedPremiums:
    """The premiums of the used rows, as rates for a policy-year."""

    def __init__(self, earner: PremiumEarner, schema: Schema) -> None:
        self._earner, self._basis = earner, schema.premium.basis
        self.written = added_up(earner.ledger.policies, PremiumColumns.of(schema).whole).to_numpy(float)  # every row's
        kept = _share_without_tax(earner.ledger, schema)
        if schema.premium.parts_exclude_tax and PremiumColumns.of(schema).is_for_one_peril:
            kept = np.ones(len(kept))
        self._kept_of_parts = 1.0 if schema.premium.parts_exclude_tax else kept
        self.rates, self.flow = earner.rates(self.written * kept, self._basis, self.written)
        if tax := pooling.total("with tax", float(np.nansum(self.written))) - self.flow.raw:
            self.flow = MoneyFlow(self.flow.raw + tax, {TAX: tax} | self.flow.taken, self.flow.used)

    def rates_of(self, columns: list[str]) -> Floats:
        """Return the rates in the sum of some columns."""
        values = added_up(self._earner.ledger.policies, columns).to_numpy(float)
        return self._earner.rates(values * self._kept_of_parts, self._basis, self.written)[0]


def peril_premium(place: int) -> str:
    """Return the name under which a peril's premium is stored."""
    return f"{PREMIUM}_{place}"


def add_premiums(
    frame: pd.DataFrame, earner: PremiumEarner, perils: list[str], schema: Schema, notes: list[str]
) -> MoneyFlow:
    """Give the used rows their premiums, and return where the files' premium went."""
    columns, premiums = PremiumColumns.of(schema), EarnedPremiums(earner, schema)
    frame[PREMIUM] = premiums.rates
    # For one peril alone, no premium means no cover.
    if not columns.is_for_one_peril and (nil := pooling.count("nil premiums", premiums.rates == 0)):
        notes.append(f"The premium is zero on {counted(nil, 'row')}.")
    notes.append(f"{columns.name} was read as the premium {BASES[schema.premium.basis]}, and earned with the exposure.")
    by_place = columns.by_place(perils)
    for place, names in by_place.items():
        frame[peril_premium(place)] = premiums.rates_of(names)
    if perils not in ([], [ALL_CLAIMS]):
        for peril, names in columns.by_peril.items():
            if place_of(peril, perils) is None and not set(names) <= set(schema.premium.add_ons):
                notes.append(
                    f"No claim has the peril {peril}, so {' + '.join(names)} counts only towards the whole premium."
                )
        if columns.is_summed and (bare := [peril for place, peril in enumerate(perils) if place not in by_place]):
            notes.append(f"The premium is the sum of the perils' premiums, with none for {listed(bare, 12)}.")
    if columns.is_for_one_peril or not schema.premium.add_ons:
        return premiums.flow
    frame[ADD_ONS] = np.minimum(premiums.rates_of(schema.premium.add_ons), premiums.rates)  # but for rounding, less
    frame[PREMIUM] = (premiums.rates - frame[ADD_ONS]).round(9)
    flow, passed = premiums.flow, pooling.total("add-ons", float(frame[ADD_ONS] @ frame[EXPOSURE]))
    return MoneyFlow(flow.raw, flow.taken | {PASSED_THROUGH: passed}, flow.used - passed)


def _share_without_tax(ledger: Ledger, schema: Schema) -> Floats:
    """Return the share of each row's premium that the insurer keeps."""
    policies, used, name = ledger.policies, ledger.used, schema.premium.tax
    if not name or not schema.premium.includes_tax:
        return np.ones(len(used))
    premium, tax = added_up(policies, schema.premium.whole), policies.numbers(name)
    refuse_unreadable(policies, name, used, "Mend it")
    share = (tax / premium.where(premium != 0)).fillna(0)
    refuse(policies, name, ~share.between(0, 0.5) & used, "cannot be the tax in that premium", "Mend it")
    return np.asarray(1 - share)
