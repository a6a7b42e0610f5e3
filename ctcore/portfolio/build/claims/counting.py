"""Gives each row in use its claims, from its own columns or from a claims file. That closes the ledger."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.claims.claim_rows import ClaimRows
from ctcore.portfolio.build.claims.joining import JoinedClaims, join_claims
from ctcore.portfolio.build.cover.exclusions import CoveredRows, exclude_unearned_periods
from ctcore.portfolio.build.cover.exposure import cutoffs
from ctcore.portfolio.build.ledger import Ledger
from ctcore.portfolio.build.money.tracing import trace_amounts
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.amounts import added_up, amount_columns
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.dates import BOOK_YEARS
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.summary import CountedClaims


@dataclass(frozen=True)
class CountedRows:
    """The rows that survive every exclusion, under the file's row numbers."""

    covered: CoveredRows
    policies: TypedTable  # only those rows; the ledger's has them all
    claims: "pd.Series"
    time: "pd.Series | None"
    joined: JoinedClaims | None  # if there is a claims file
    tally: CountedClaims | None


def count_claims(
    covered: CoveredRows, claim_rows: ClaimRows | None, schema: Schema, extract: ExtractFacts, notes: list[str]
) -> CountedRows:
    """Exclude the rows with no time or a negative count, and return the rest with their claims."""
    ledger, policies = covered.ledger, covered.ledger.policies
    if not claim_rows:
        # Dropping blank counts would raise the frequency if they mean "no claims", and reading them as zero would lower
        # it if not.
        for name in schema.counts:
            blank = policies.numbers(name).isna() & ledger.used
            refuse(policies, name, blank, "is blank or not a number", "Write 0 for no claims")
        ledger.exclude("Negative claim count", (ledger.counts < 0).any(axis=1))
    time = read_time(policies, schema.time) if schema.time else None
    if time is not None:
        ledger.exclude("Bad date", time.isna())
        if exclude_unearned_periods(ledger, time, schema, extract, notes):
            covered = replace(covered, valued=cutoffs(schema, extract)[0])
    if schema.cover.immature_months and not covered.valued:
        raise InputError(
            "Immature months cannot be cut off these rows. That needs a valuation date, and the cover's start and end "
            "dates or else rows that each hold a whole dated period. Give those, or cut off no months "
            "(--immature-months)."
        )
    joined = join_claims(covered, claim_rows, schema, extract, notes) if claim_rows else None
    if not (joined or schema.has_counts):
        _count_rows_with_costs(ledger, schema)
    refuse_if_none_left(ledger)

    tally = joined.counted if joined else None
    if schema.has_named_perils and schema.has_counts:
        totals = pooling.total("claims by peril", ledger.counts[ledger.used].sum(axis=0))
        tally = CountedClaims(perils={peril.name: round(totals[k]) for k, peril in enumerate(schema.perils)})
    if not ledger.used.all():
        policies = policies.with_rows(ledger.used)
    claims = pd.Series(ledger.claims[ledger.used], policies.frame.index)
    return CountedRows(covered, policies, claims, time, joined, tally)


def refuse_if_none_left(ledger: Ledger) -> None:
    if not (steps := ledger.reconciliation()).used.rows:
        reasons = "; ".join(f"{step.reason} ({step.rows:,})" for step in steps.excluded if step.rows)
        raise InputError(f"No row can be used: {reasons}.")


def _count_rows_with_costs(ledger: Ledger, schema: Schema) -> None:
    """Count one claim for each used row and peril whose amount is above nil, once reversals are netted."""
    costs = []
    for amount in schema.amounts:
        written = added_up(ledger.policies, amount_columns(ledger.policies, amount))
        costs.append(trace_amounts(ledger, written.to_numpy(float))[0].round(9))
    ledger.counts = ((np.column_stack(costs) > 0) & ledger.used[:, None]).astype(float)
    ledger.receive_claims(ledger.counts.sum())


def read_time(policies: TypedTable, name: str) -> "pd.Series":
    """Return the column that orders the rows, as dates or else as numbers."""
    if policies.looks_like_dates(name):
        return policies.dates(name).dt.normalize()
    numbers = policies.numbers(name)
    if pooling.everywhere("no time", numbers.isna()):
        raise InputError(f"Column {name!r} must hold dates or numbers, such as years, to order the rows by time.")
    dates = policies.dates(name).dt.normalize()
    return dates if pooling.share("times as dates", dates.dt.year.between(*BOOK_YEARS)) > 0.9 else numbers
