"""Lays the used rows out in typed columns, with their holdout, and their claims in a dated table."""

from dataclasses import dataclass, field

import pandas as pd

from ctcore.portfolio.build.claims.amounts import amounts_in_columns, count_unknown_amounts
from ctcore.portfolio.build.claims.counting import CountedRows
from ctcore.portfolio.build.cover.dating import add_dates, earned_stops
from ctcore.portfolio.build.cover.terms import inceptions, renewing, usual_term
from ctcore.portfolio.build.holdout import choose_holdout
from ctcore.portfolio.columns import AMOUNT, CLAIMS, EXPOSURE, HOLDOUT, INCEPTION, RENEWING, ROW, START, STOP
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.column_types import typed
from ctcore.portfolio.summary import MoneyFlow


@dataclass(frozen=True)
class LaidOutRows:
    """A portfolio before its premiums, its incumbent's predictions and its rules on cover are added."""

    counted: CountedRows
    frame: pd.DataFrame  # under the file's row numbers
    holdout: str  # a phrase for those rows
    money: MoneyFacts = field(default_factory=MoneyFacts)  # what is known of the amounts and their dates
    claims: pd.DataFrame | None = None  # as `money` describes, if there are amounts
    perils: list[str] = field(default_factory=list)  # dearest first
    amounts: MoneyFlow | None = None


def lay_out(counted: CountedRows, schema: Schema, extract: ExtractFacts, notes: list[str]) -> LaidOutRows:
    """Return the used rows as they are stored and, if there are amounts, the table of claims."""
    policies, ledger, cover = counted.policies, counted.covered.ledger, counted.covered.adjusted
    frame = pd.DataFrame({name: typed(policies, name, schema, notes) for name in policies.frame.columns})
    if schema.time and counted.time is not None:
        frame[schema.time] = counted.time.reindex(frame.index)
    frame[ROW], frame[CLAIMS], frame[EXPOSURE] = frame.index, counted.claims, ledger.exposure[ledger.used]
    frame[HOLDOUT], holdout = choose_holdout(frame, policies.file_rows(frame.index), schema)
    if not schema.amounts:
        return LaidOutRows(counted, frame, holdout)

    amounts = (counted.joined and counted.joined.amounts) or amounts_in_columns(ledger, schema, extract, notes)
    unknown, claims = count_unknown_amounts(amounts, schema, extract, notes), amounts.table()
    frame[AMOUNT] = claims.groupby("row")["amount"].sum().reindex(frame.index, fill_value=0.0)
    has_loss_dates, has_booking_dates = (pooling.anywhere(name, claims[name].notna()) for name in ("lost", "booked"))
    as_at = add_dates(frame, claims, ledger, cover, schema, extract, notes)
    term = pooling.from_sample("term", lambda: usual_term(frame, cover, schema))
    if START in frame:
        frame[INCEPTION] = inceptions(frame, cover, schema, term)
    frame[RENEWING] = renewing(frame, cover, schema, extract, term)
    if START in frame and as_at and schema.cover.is_time_on_cover:
        frame[STOP] = earned_stops(frame, as_at)
    if schema.paid_only:
        notes.append(
            f"{' + '.join(schema.amounts)} holds payments alone, so what is outstanding is left to development."
        )
    money = MoneyFacts(
        unknown_amounts=unknown,
        has_counts=schema.has_counts,
        has_loss_dates=has_loss_dates,
        has_booking_dates=has_booking_dates,
        as_at=as_at,
        term=term,
        has_terms=START in frame,
        paid_only=schema.paid_only,
    )
    return LaidOutRows(counted, frame, holdout, money, claims, amounts.perils, amounts.flow)
