"""Cross-validates each length of tariff on the learning rows, and says which to choose.

The fitted model has seen these rows' claims, so scoring its tables on them would flatter the long ones. Each fold's
claims are first taken out of the tables, which are then merged afresh and scored on that fold.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.pricing import changes as kinds
from ctcore.pricing.applying import WorkingRates
from ctcore.pricing.short import candidates, merging, two_way
from ctcore.pricing.short.candidates import CandidateTable, OneWayCandidate
from ctcore.pricing.short.merging import Groups, MergePath
from ctcore.pricing.short.sample import VALIDATION_FOLDS, LearningSample
from ctcore.pricing.short.two_way import TwoWayCandidate

LADDER = [2, 3, 4, 6, 8, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 100, 125, 150, 200, 250, 300, 400, 600, 1000]


class TariffLength(BaseModel, frozen=True):
    """How accurate a tariff of some length is, on validation data.

    `kept` is its gain in deviance over having no table but those of cover, as a share of the gain of one table for each
    factor with every row. It is None if that gain is itself within noise. `margin` is the 95% margin of its difference
    from 1.
    """

    rows: int
    is_every_row: bool
    two_way: bool
    kept: float | None
    margin: float | None
    within_noise: bool  # of the best short tariff of its kind


class LengthChoice(BaseModel, frozen=True):
    """The lengths that a tariff could have, shortest first, and the one that was chosen."""

    lengths: list[TariffLength]
    chosen: TariffLength
    on_claims: bool  # or else, for want of learning rows, on the fitted model's prices


@dataclass(frozen=True)
class TariffForm:
    """Which tariff is meant: at most so many rows, or every row if None; and with two-way tables or without."""

    most_rows: int | None
    two_way: bool = False


EVERY_ROW = TariffForm(None)


@dataclass(frozen=True, eq=False)
class Shortener:
    """All the short tariffs that can be made from one tariff of tables."""

    sample: LearningSample
    one_ways: list[OneWayCandidate]
    two_ways: list[TwoWayCandidate]
    every_row: int  # how many the tariff has now
    fixed_rows: int  # in the tables that decide cover, which are never merged
    parts: Floats  # (K, scored rows) each peril's rate
    own_logs: list[Floats]  # for each one-way table, (K, scored rows) each row's log relativity now
    _validated: dict[TariffForm, NDArray[np.float32]] = field(default_factory=dict)

    @classmethod
    def of(cls, rates: WorkingRates) -> Self:
        """Lay out a tariff that has only tables."""
        book, tables_only = rates.book, kinds.TablesOnly(reason="To find what tables leave out")
        tabled = WorkingRates.unchanged(book, by_peril=bool(book.perils)).after(tables_only).rate
        interactions = np.divide(book["fitted"], tabled, out=np.ones(len(tabled)), where=tabled > 0)
        sample = LearningSample.of(book, rates.rate * interactions)
        shares = np.ones((1, len(sample.places))) if rates.parts is None else rates.parts[:, sample.places]
        shares, scored = shares / shares.sum(0), sample.places[sample.scored]
        names = [table.factor.name for table in rates.tables]
        merged = [t for t, name in enumerate(names) if not (name in book.cover_flags or book.decides_cover(name))]
        # A two-way table could undo a direction, or a shape that a person has given to a table.
        free = [
            t
            for t in merged
            if names[t] not in book.directed
            and all(isinstance(change, kinds.Multiply) for change in candidates.changes_to(rates, t))
        ]
        return cls(
            sample=sample,
            one_ways=[candidates.one_way(rates, t, sample, shares * sample.weight) for t in merged],
            two_ways=two_way.candidates(rates, free, sample, interactions[sample.places]),
            every_row=sum(table.count_rows() for table in rates.tables),
            fixed_rows=sum(table.count_rows() for t, table in enumerate(rates.tables) if t not in merged),
            parts=shares[:, sample.scored] * rates.rate[scored],
            own_logs=[np.log(rates.tables[t].by_peril)[:, rates.rows[t][scored]] for t in merged],
        )

    @property
    def tables(self) -> list[CandidateTable]:
        return [*self.one_ways, *self.two_ways]

    @cached_property
    def paths(self) -> list[MergePath]:
        return [table.path(table.values) for table in self.tables]

    @property
    def fewest_rows(self) -> int:
        return self.fixed_rows + sum(path.rows[-1] for path in self.paths)

    def merged(self, form: TariffForm, paths: list[MergePath] | None = None) -> list[tuple[Groups, int]]:
        """Return the groups of each table of a short tariff, and its number of rows. One-way tables come first."""
        assert form.most_rows is not None
        paths = (paths or self.paths)[: None if form.two_way else len(self.one_ways)]
        places = merging.within(paths, form.most_rows - self.fixed_rows) if paths else []
        return [(path.groups[place], path.rows[place]) for path, place in zip(paths, places, strict=True)]

    def rows_of(self, form: TariffForm) -> int:
        if form.most_rows is None:
            return self.every_row
        return self.fixed_rows + sum(rows for _, rows in self.merged(form))

    @cached_property
    def _folds(self) -> list[tuple[Groups, list[Groups], list[Floats], list[MergePath]]]:
        """For each fold: its scored rows, their entries, and each table's shifts and path without its claims."""
        sample, shifts, folds = self.sample, [table.shifts(self.sample) for table in self.tables], []
        for fold in range(VALIDATION_FOLDS):
            rows, moves = np.flatnonzero(sample.fold[sample.scored] == fold), [shift[fold] for shift in shifts]
            entries = [table.entry[sample.scored[rows]] for table in self.tables]
            paths = [table.path(table.values + move) for table, move in zip(self.tables, moves, strict=True)]
            folds.append((rows, entries, moves, paths))
        return folds

    @cached_property
    def _without_tables(self) -> Floats:
        """(K, scored rows) each peril's rate without the relativities that are to be merged."""
        logs = np.zeros(self.parts.shape)
        for table, own in zip(self.one_ways, self.own_logs, strict=True):
            logs += own * (table.entry[self.sample.scored] < len(table.learned))
        return self.parts * np.exp(-logs)

    def _log_rates(self, form: TariffForm) -> Floats:
        """Return each scored row's log rate, under a tariff that was made without its fold's claims."""
        if form not in self._validated:
            parts = self.parts if form.most_rows is None else self._without_tables
            logs = np.zeros(parts.shape[1], np.float32)
            for rows, entries, moves, paths in self._folds:
                if form.most_rows is None:
                    tables = [move[None] for move in moves[: len(self.one_ways)]]
                else:
                    tables = [
                        merging.pooled_logs(table.values + move, table.weights, groups)
                        for table, move, (groups, _) in zip(self.tables, moves, self.merged(form, paths), strict=False)
                    ]
                rates = parts[:, rows]
                for values, entry in zip(tables, entries, strict=False):
                    rates *= np.exp(np.column_stack([values, np.zeros(len(values))])).take(entry, axis=1)
                logs[rows] = np.log(rates.sum(0))
            self._validated[form] = logs
        return self._validated[form].astype(float)

    def loss(self, form: TariffForm, against: TariffForm) -> tuple[float, float]:
        """Return the scaled deviance that one tariff adds to another's, and its 95% margin."""
        own, other = self._log_rates(form), self._log_rates(against)
        return self.sample.deviance(own) - self.sample.deviance(other), Z95 * self.sample.noise(own, other)

    def _ladder(self, *, two_way: bool) -> list[TariffForm]:
        """Return some tariffs of different lengths, shortest first."""
        limits = [self.fewest_rows, *(rows for rows in LADDER if rows > self.fewest_rows), kinds.MOST_ROWS]
        lengths = {self.rows_of(TariffForm(rows, two_way)): rows for rows in reversed(limits)}
        return [TariffForm(lengths[rows], two_way) for rows in sorted(lengths)]

    @cached_property
    def _best(self) -> dict[bool, TariffForm]:
        """The most accurate short tariff without two-way tables and, if they earn their place, with them."""

        def best(*, two_way: bool) -> TariffForm:
            return min(self._ladder(two_way=two_way), key=lambda form: self.sample.deviance(self._log_rates(form)))

        without = best(two_way=False)
        if self.two_ways:
            loss, margin = self.loss(without, with_them := best(two_way=True))
            if loss > margin:
                return {False: without, True: with_them}
        return {False: without}

    @property
    def two_way_earns(self) -> bool:
        """Whether two-way tables add more accuracy than chance could."""
        return True in self._best

    def is_within_noise(self, form: TariffForm) -> bool:
        loss, margin = self.loss(form, self._best[form.two_way])
        return loss <= margin

    def shortest(self, *, two_way: bool) -> TariffForm:
        """Return the shortest tariff whose loss, against the best short one of its kind, is within noise."""
        return next(filter(self.is_within_noise, self._ladder(two_way=two_way and self.two_way_earns)))

    def choice(self, chosen: TariffForm) -> LengthChoice:
        """Return the accuracy of tariffs of each length, with the `chosen` one among them."""
        every = self._log_rates(EVERY_ROW)
        # What history and the choice of covers explain is there with no table at all, so it is no table's gain.
        flat = np.log(self._without_tables.sum(0))
        gain = self.sample.deviance(flat) - self.sample.deviance(every)
        is_clear = gain > Z95 * self.sample.noise(every, flat)

        def measured(form: TariffForm) -> TariffLength:
            loss, margin = self.loss(form, EVERY_ROW)
            return TariffLength(
                rows=self.rows_of(form),
                is_every_row=form == EVERY_ROW,
                two_way=form.two_way,
                kept=1 - loss / gain if is_clear else None,
                margin=margin / gain if is_clear else None,
                within_noise=self.is_within_noise(form),
            )

        forms = [*(form for two_way in self._best for form in self._ladder(two_way=two_way)), EVERY_ROW, chosen]
        lengths = {(length.two_way, length.is_every_row, length.rows): length for length in map(measured, forms)}
        in_order = [lengths[key] for key in sorted(lengths)]
        return LengthChoice(lengths=in_order, chosen=measured(chosen), on_claims=self.sample.has_claims)
