"""The outcomes of a cost model: a portfolio's claims, restated on a basis."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication import exhibits
from ctcore.indication.basis import Basis
from ctcore.indication.development import chain_ladder, maturity
from ctcore.indication.restating import restated, whole_claims
from ctcore.parallel import mapped
from ctcore.partitioned import Partitioned
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import (
    ADD_ONS,
    EXPOSURE,
    INCEPTION,
    ON_LEVEL,
    PREMIUM,
    RENEWING,
    RERATED,
    ROW,
    START,
    STOP,
)
from ctcore.portfolio.dataset import Dataset, Partition
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.periods import days, share_outside, spans, year_of
from ctcore.responses.parts import Part
from ctcore.responses.response import ITSELF, Outcomes

_TOTALS = {"cost": "projected", "frequency": "ultimate_count", "severity": "severity_total"}
LEAST_SHARE = 1e-6  # of its exposure, that a row keeps in a period that is left out
PARTITIONS_JUDGED = 2  # that are read to see whether losses have dates
STEPS = ("incurred", "capped", "loaded", "developed", "ultimate")  # of restated claims, kept in a scored table


def by_row(part: Part, claims: pd.DataFrame, rows: pd.DataFrame, *columns: str) -> list[Floats]:
    """Sum some columns of restated claims for each of `rows`."""
    claims = claims if part.peril is None else claims[claims["peril"] == part.peril]
    place = pd.Index(rows[ROW]).get_indexer(claims["row"])
    return [np.bincount(place[place >= 0], claims[c].to_numpy()[place >= 0], len(rows)).astype(float) for c in columns]


def outcomes(part: Part, basis: Basis, claims: pd.DataFrame, rows: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return a part's outcome and weight on each row.

    A policy has no exposure to a peril that it does not cover, or in a period that is left out.
    """
    totals, counts = by_row(part, claims, rows, _TOTALS[part.measure], "ultimate_count")
    if part.measure == "severity":
        return totals, counts
    perils = [basis.perils[k] for k in part.perils(basis)]
    covers = np.array([peril.covers(rows) for peril in perils])
    exposure = rows[EXPOSURE].to_numpy(float) * covers.any(0)
    timings = [peril.timing for peril in perils if peril.timing]
    if not any(timing.left_out for timing in timings):
        return totals, exposure
    cover, undated = spans(rows, np.inf), not claims["dated"].all()
    kept = [share_outside(*cover, timing.left_out, by_middle=undated) for timing in timings]
    weights = covers * [[timing.cost if part.measure == "cost" else timing.claims] for timing in timings] + 1e-12
    # A row that is wholly left out keeps a trace, since it may be one of the latest year's policies.
    return totals, exposure * np.average(kept, axis=0, weights=weights).clip(min=LEAST_SHARE)


def row_columns(money: MoneyFacts) -> list[str]:
    """Name the columns of a portfolio's rows on which its claims and premiums are restated."""
    columns = [ROW, EXPOSURE, RENEWING]
    columns += [START] if money.as_at else []
    columns += [PREMIUM] if money.has_premium else []
    columns += [RERATED, ON_LEVEL] if money.is_rerated else []
    columns += [ADD_ONS] if money.has_add_ons else []
    columns += [STOP, INCEPTION] if money.has_terms else []
    return columns + [f"{PREMIUM}_{k}" for k, peril in enumerate(money.perils) if peril.has_premium]


class RestatedClaims(Outcomes):
    """A portfolio's `claims`, with a row for each as `restating.restated` gives."""

    def __init__(self, basis: Basis, money: MoneyFacts, claims: pd.DataFrame) -> None:
        self.basis, self.money, self.claims = basis, money, claims

    @staticmethod
    def of(basis: Basis, dataset: Dataset, align: Alignment) -> "RestatedClaims":
        money, align = dataset.summary.money, align.only(basis.factors)
        if dataset.summary.is_partitioned:
            return PartitionedClaims(basis, money, align, dataset.parts())
        claims = whole_claims(dataset.claims(), money, basis.perils, align.read(dataset, row_columns(money)))
        return RestatedClaims(basis, money, restated(claims, basis, money))

    def totals(self, rows: pd.DataFrame, part: str = ITSELF) -> tuple[Floats, Floats]:
        return outcomes(Part.named(part), self.basis, self.claims, rows)

    def as_known(self, rows: pd.DataFrame, money: MoneyFacts, part: str = ITSELF) -> pd.DataFrame:
        chosen = Part.named(part)
        perils = [self.basis.perils[k] for k in chosen.perils(self.basis)]
        is_count = chosen.measure == "frequency"
        known = maturity.maturity(self.basis, perils, rows, money, counts=is_count)
        if chosen.measure == "severity":  # whose exposure is the claims themselves, developed
            return known.assign(known=1.0, claims=self.totals(rows, part)[0])
        return known.assign(claims=by_row(chosen, self.claims, rows, "known_count" if is_count else "known_cost")[0])

    def more_columns(self, rows: pd.DataFrame, part: str = ITSELF) -> dict[str, Any]:
        """Add `count`, the claims as reported, and the premium for a policy-year: `charged`, and `current` on-level."""
        chosen = Part.named(part)
        names = {"cost": ["count", *STEPS], "frequency": ["count"], "severity": []}[chosen.measure]
        columns: dict[str, Any] = dict(zip(names, by_row(chosen, self.claims, rows, *names), strict=True))
        if chosen.measure != "cost":
            return columns
        columns["renewing"], columns["earned"] = rows[RENEWING], rows[EXPOSURE]
        columns["year"] = year_of(days(rows[START])).astype(np.int16) if START in rows else np.int16(0)
        if (premium := self._premium(rows, chosen)) is not None:
            columns |= {"charged": premium, "current": self.basis.on_levelled(premium, rows)}
        return columns | (self._for_a_build_up(rows) if chosen.peril is None else {})

    def _for_a_build_up(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Return `add_ons`, and each peril's premium as `current_<k>`. With no outlook, `claims_<k>` set its level."""
        columns: dict[str, Any] = {"add_ons": rows[ADD_ONS]} if self.money.has_add_ons else {}
        if len(self.basis.perils) == 1:
            return columns
        for k in range(len(self.basis.perils)):
            if (premium := self._premium(rows, Part("cost", k))) is not None:
                columns[f"current_{k}"] = self.basis.on_levelled(premium, rows)
            if not self.basis.outlook:
                columns[f"claims_{k}"] = by_row(Part("cost", k), self.claims, rows, _TOTALS["cost"])[0]
        return columns

    def tables(self, dataset: Dataset, align: Alignment) -> dict[str, pd.DataFrame]:
        """Return the exhibits by which an actuary checks large losses, development and trend."""
        tables = exhibits.tables(self.claims, self.basis)
        if not self.money.as_at:
            return tables
        end = days(self.money.as_at) + 1
        rows = aligned_rows(dataset, align.only([]), row_columns(self.money))
        tables["by_period"] = exhibits.by_period(self.claims, rows, self.basis, end)
        if self.money.has_booking_dates and self.money.has_loss_dates and len(self.claims):
            tables["triangle"] = chain_ladder.triangles(dataset.claims(), self.claims["peril"], end)
        return tables

    def _premium(self, rows: pd.DataFrame, part: Part) -> "pd.Series | None":
        if part.peril is None:
            return rows.get(PREMIUM)
        members = self.basis.perils[part.peril].members
        names = [f"{PREMIUM}_{k}" for k, peril in enumerate(self.money.perils) if peril.name in members]
        return rows[names].sum(axis=1) if names and all(name in rows for name in names) else None


class PartitionedClaims(RestatedClaims):
    """A partitioned book's claims, which are read and restated only when they are asked for."""

    def __init__(self, basis: Basis, money: MoneyFacts, align: Alignment, partitions: Sequence[Partition]) -> None:
        self.basis, self.money, self._partitions = basis, money, partitions
        self._read = partial(align.read_partition, more=row_columns(money))
        # Whether losses have dates is judged once, so that every partition is restated alike.
        self._dated: bool | None = None
        self._dated = bool(self._whole_claims(partitions[:PARTITIONS_JUDGED])["dated"].all())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "claims"}

    @cached_property
    def claims(self) -> pd.DataFrame:
        return self.within(*self._partitions).claims

    def within(self, *partitions: Partition) -> RestatedClaims:
        return RestatedClaims(self.basis, self.money, restated(self._whole_claims(partitions), self.basis, self.money))

    def tables(self, dataset: Dataset, align: Alignment) -> dict[str, pd.DataFrame]:
        return self.within(*self._partitions).tables(dataset, align)

    def _whole_claims(self, partitions: Sequence[Partition]) -> pd.DataFrame:
        by_partition, before = [], 0
        read = map if len(partitions) == 1 else mapped
        for claims in read(self._of_one, partitions):
            by_partition.append(claims.set_axis(claims.index + before))  # as `Dataset.claims` numbers them
            before += int(claims.index.max()) + 1 if len(claims) else 0
        return pd.concat(by_partition)

    def _of_one(self, partition: Partition) -> pd.DataFrame:
        return whole_claims(partition.claims(), self.money, self.basis.perils, self._read(partition), self._dated)


def aligned_rows(
    dataset: Dataset, align: Alignment, more: Sequence[str], executor: Executor | None = None
) -> Partitioned[pd.DataFrame]:
    """Return what `align.read` does, which is held only if the book is not partitioned."""
    if not dataset.summary.is_partitioned:
        return Partitioned.held(align.read(dataset, more))
    return Partitioned([partial(align.read_partition, part, more) for part in dataset.parts()], executor=executor)
