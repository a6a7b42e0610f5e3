"""Builds a portfolio from typed columns and a settled schema, in one pass. It suggests nothing, and asks nothing."""

from dataclasses import dataclass

import pandas as pd

from ctcore.portfolio.build.claims.claim_rows import key_claim_rows
from ctcore.portfolio.build.claims.counting import count_claims
from ctcore.portfolio.build.claims.gaps import observed_shares
from ctcore.portfolio.build.cover.exclusions import exclude_bad_cover
from ctcore.portfolio.build.cover.exposure import read_cover
from ctcore.portfolio.build.laying_out import LaidOutRows, lay_out
from ctcore.portfolio.build.money.earning import BASES, PremiumEarner
from ctcore.portfolio.build.money.incumbents import incumbent_costs, incumbent_rates
from ctcore.portfolio.build.money.premiums import add_premiums, peril_premium
from ctcore.portfolio.build.offers import add_offers, count_offers
from ctcore.portfolio.columns import ADD_ONS, EXPOSURE, INCUMBENT, INCUMBENT_COST, OBSERVED, PREMIUM, RENEWING
from ctcore.portfolio.money import MoneyFacts, PerilTotals
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.derived import cover_flag
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.summary import Reconciliation


@dataclass(frozen=True)
class BuiltPortfolio:
    """A portfolio's rows and claims, and the account of everything that the files held."""

    frame: pd.DataFrame  # under the file's row numbers
    claims: pd.DataFrame | None  # as `money` describes, if there are amounts
    money: MoneyFacts
    reconciliation: Reconciliation


def build_portfolio(files: SourceFiles, schema: Schema, extract: ExtractFacts, notes: list[str]) -> BuiltPortfolio:
    """Run every stage of building, adding to `notes` whatever the user should know.

    Suggesting runs the same stages as far as `lay_out`, to see the rows. An import then needs only `complete`.
    """
    if schema.offers:
        counted = count_offers(files.policies, schema, extract)
    else:
        written = read_cover(files.policies, schema, extract)
        covered = exclude_bad_cover(files.policies, written, schema, extract, notes)
        counted = count_claims(covered, key_claim_rows(files, schema), schema, extract, notes)
    return complete(lay_out(counted, schema, extract, notes), schema, extract, notes)


def complete(rows: LaidOutRows, schema: Schema, extract: ExtractFacts, notes: list[str]) -> BuiltPortfolio:
    """Add the gaps in the claims, the premiums, the incumbent's predictions and who is covered."""
    pooling.begin("completing")
    frame, claims, covered = rows.frame.copy(deep=False), rows.claims, rows.counted.covered
    reconciliation = covered.ledger.reconciliation()
    if rows.amounts:
        reconciliation = reconciliation.with_money("amount", rows.amounts)
    if extract.gaps:
        assert claims is not None and rows.money.as_at
        frame[OBSERVED] = observed_shares(frame, claims, rows.perils, extract.gaps, rows.money.as_at)
    if schema.premium.columns:
        premiums = add_premiums(frame, PremiumEarner(covered, schema), rows.perils, schema, notes)
        reconciliation = reconciliation.with_money("premium", premiums)
    if schema.incumbent_cost:
        frame[INCUMBENT_COST] = incumbent_costs(PremiumEarner(covered, schema), schema)
        notes.append(f"{schema.incumbent_cost} was read as the expected cost {BASES[schema.incumbent_cost_is]}.")
    if schema.offers:
        add_offers(frame, rows.counted, schema.offers)
    if schema.incumbent:
        frame[INCUMBENT] = incumbent_rates(rows.counted, schema)
    for factor, premium in schema.cover_flags.items():
        if factor in schema.factors and factor not in frame:
            frame[factor] = cover_flag(covered.ledger.policies, premium).reindex(frame.index)
    if (size := schema.cover.rate_per) != 1:
        _restate_per(size, frame)
        reconciliation = reconciliation.with_exposure_times(1 / size)
    return BuiltPortfolio(frame, claims, _money(rows, frame, schema, extract), reconciliation)


def _restate_per(size: float, frame: pd.DataFrame) -> None:
    """Count exposure in lots of `size`, and make each rate one for a lot. Until now both were in the file's units."""
    for name in list(frame.columns):
        if name in (EXPOSURE, RENEWING):
            frame[name] = frame[name] / size
        elif name in (INCUMBENT, INCUMBENT_COST) or name.startswith(PREMIUM):
            frame[name] = frame[name] * size


def _money(rows: LaidOutRows, frame: pd.DataFrame, schema: Schema, extract: ExtractFacts) -> MoneyFacts:
    perils = []
    for place, name in enumerate(rows.perils):
        assert rows.claims is not None
        claims = rows.claims[rows.claims["peril"] == place]
        count, amount = pooling.total(f"claims of {name}", (claims["count"].sum(), claims["amount"].sum()))
        perils.append(
            PerilTotals(
                name=name,
                claims=count,
                amount=amount,
                not_covered=schema.not_covered.get(name),
                has_premium=peril_premium(place) in frame,
            )
        )
    facts = {"perils": perils, "gaps": list(extract.gaps), "has_premium": bool(schema.premium.columns)}
    return rows.money.model_copy(update=facts | {"currency": schema.currency, "has_add_ons": ADD_ONS in frame})
