"""Accounts for every row, unit of exposure, claim and penny between the raw files and the portfolio."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.summary import Reconciliation, ReconciliationLine

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Removal:
    """Rows, or parts of their cover, that left for one reason."""

    reason: str
    rows: np.ndarray
    years: np.ndarray
    share: np.ndarray | float  # of what each row had
    whole: bool


@dataclass(frozen=True)
class Netting:
    """The exposure of some rows before and after the reversals in each group were netted."""

    rows: np.ndarray
    group: np.ndarray
    before: np.ndarray
    after: np.ndarray
    heirs: np.ndarray  # the row that takes a spent row's claims, or -1


class Ledger:
    """The policy rows still in use. A row leaves for the first reason that applies to it."""

    def __init__(self, policies: TypedTable, exposure: "pd.Series", counts: pd.DataFrame) -> None:
        self.policies = policies
        self.exposure = exposure.fillna(0).to_numpy(float, copy=True)
        self.counts = counts.fillna(0).to_numpy(float, copy=True)  # a column for each peril that has one
        self.used = np.ones(len(exposure), dtype=bool)
        self.raw = self._total("In the files", self.used)
        self._steps: list[tuple[int, ReconciliationLine]] = []  # each with the number of the test that gave it
        self._tests = count()  # every partition makes the same tests in the same order, so its lines can be merged
        self.history: list[Removal | Netting] = []  # through which money is traced
        self._rows: list[pd.DataFrame] = []
        self._left: dict[str, Mask] = {}

    @property
    def claims(self) -> np.ndarray:
        """Each row's claims, of all perils."""
        return np.asarray(self.counts.sum(axis=1))

    def exclude(self, reason: str, rows: "Mask | pd.Series") -> None:
        """Take out those of some rows that are still in use."""
        rows, test = np.asarray(rows, dtype=bool) & self.used, next(self._tests)
        if rows.any():
            self._steps.append((test, self._total(reason, rows)))
            self.history.append(Removal(reason, np.flatnonzero(rows), self.exposure[rows], 1.0, whole=True))
            self.used &= ~rows
            self._left[reason] = self.left_for(reason) | rows
            self._keep_for_download(reason, self.policies, rows)

    def left_for(self, reason: str) -> Mask:
        """Mark the rows that were excluded whole for a reason."""
        return self._left.get(reason, np.zeros(len(self.used), dtype=bool))

    def shorten(self, reason: str, exposure: "pd.Series") -> None:
        """Cut rows' exposure down to `exposure`."""
        self.exclude(reason, exposure <= 0)
        rows, test = self.used & (exposure.to_numpy() < self.exposure), next(self._tests)
        if rows.any():
            reason, cut = f"{reason} (part of a row)", (self.exposure - exposure.to_numpy())[rows]
            self._steps.append((test, ReconciliationLine(reason=reason, exposure=cut.sum())))
            self.history.append(Removal(reason, np.flatnonzero(rows), cut, cut / self.exposure[rows], whole=False))
            self.exposure[rows] = exposure[rows]
            self._keep_for_download(reason, self.policies, rows)

    def years_cut(self, reason: str) -> np.ndarray:
        """Return the years that `shorten` took from each row for a reason."""
        years = np.zeros(len(self.used))
        for event in self.history:
            if isinstance(event, Removal) and not event.whole and event.reason.startswith(reason):
                years[event.rows] += event.years
        return years

    def receive_claims(self, claims: float) -> None:
        """Set the number of claims in the files, where no column of the policy file counts them."""
        self.raw = self.raw.model_copy(update={"claims": float(claims)})

    def exclude_claims(self, reason: str, claims: TypedTable, rows: Mask, number: float) -> None:
        """Record that some rows of the claims file, which stand for a `number` of claims, are left out."""
        test = next(self._tests)
        if rows.any():
            self._steps.append((test, ReconciliationLine(reason=reason, claims=number)))
            self._keep_for_download(reason, claims, rows)

    def reconciliation(self) -> Reconciliation:
        """Return the whole book's totals so far, with one line for each reason."""
        lines = [(-2, self.raw), (-1, self._total("Used", self.used)), *self._steps]
        tallies = {(test, line.reason): (line.rows, line.exposure, line.claims) for test, line in lines}
        steps: dict[str, ReconciliationLine] = {}
        for (_, reason), (rows, exposure, claims) in sorted(pooling.total("ledger", tallies).items()):
            so_far = steps.get(reason, ReconciliationLine(reason=reason))
            steps[reason] = ReconciliationLine(
                reason=reason,
                rows=so_far.rows + rows,
                exposure=so_far.exposure + exposure,
                claims=so_far.claims + claims,
            )
        raw, used, *excluded = steps.values()
        return Reconciliation(raw=raw, excluded=excluded, used=used)

    def excluded_rows(self) -> pd.DataFrame:
        """Return the cells of each row that left or was cut, as text, with its reason, file and number."""
        if not self._rows:
            return pd.DataFrame({"_reason": pd.Series(dtype="str")})
        return pd.concat(self._rows, ignore_index=True)

    def _total(self, reason: str, rows: Mask) -> ReconciliationLine:
        return ReconciliationLine(
            reason=reason, rows=int(rows.sum()), exposure=self.exposure[rows].sum(), claims=self.claims[rows].sum()
        )

    def _keep_for_download(self, reason: str, source: TypedTable, rows: Mask) -> None:
        cells = source.frame[rows]
        labels = pd.DataFrame(
            {"_reason": reason, "_file": source.table.name, "_row": source.file_rows(cells.index)}, cells.index
        )
        self._rows.append(labels.join(cells.astype("str")))
