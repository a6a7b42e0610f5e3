"""Nets rows of negative exposure, which book cancellations and corrections, against the cover that they take back."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.cover.exposure import Cover, key_codes
from ctcore.portfolio.build.ledger import Ledger, Netting
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.reasons import REVERSAL, REVERSED
from ctcore.portfolio.schema import Schema

_NOTHING = 1e-9  # years, or that share of a larger exposure


class Reversals:
    """The netting of a ledger's negative rows. Exposure and claims only move between rows, so its totals stand."""

    def __init__(self, ledger: Ledger, schema: Schema) -> None:
        self.ledger, self.schema, source = ledger, schema, ledger.policies
        # Dates the wrong way round are a mistake, not a booking.
        self.negative = (ledger.exposure < 0) & bool(schema.cover.exposure or schema.cover.vehicles)
        self.keys = pd.DataFrame()
        if pooling.is_split() and not schema.policy and pooling.anywhere("reversals", self.negative):
            raise InputError(
                "Some rows have a negative exposure. In a book this large, they can be netted only against the same "
                "policy's rows. Say which column identifies a policy (--policy), or net them in the file."
            )
        if not self.negative.any():
            return
        # With no policy numbers, rows alike in every factor stand for the policy.
        whose = [schema.policy] if schema.policy else schema.factors
        named = {
            "policy": whose,
            "details": schema.factors,
            "end": [schema.cover.end] if schema.cover.end else None,
            "time": [schema.time] if schema.time else None,
        }
        keys = pd.DataFrame(
            {key: key_codes(source, names).to_numpy() if names else 0 for key, names in named.items()},
            pd.RangeIndex(len(ledger.used)),
        ).assign(size=np.abs(ledger.exposure).round(6))
        known = ledger.used & (source.column(schema.policy).notna().to_numpy() if schema.policy else True)
        self.keys = keys[known & keys["policy"].isin(keys.loc[self.negative, "policy"])]

    def cancel_opposites(self) -> None:
        """Net exact opposites, before duplicates are sought: cover that is booked again repeats its first row."""
        self._net(["policy", "details", "end", "time", "size"])

    def net_the_rest(self, cover: Cover) -> Cover:
        """Net each other reversal against the most alike of its policy's rows, and return the cover that is left."""
        if self.schema.cover.end and cover.start is not None and cover.stop is not None:
            before = self.ledger.exposure.copy()
            self._net(["policy", "details", "end"])
            # A reversal that ends when its cover does takes the last of that cover's days.
            cut = self.ledger.used & (self.ledger.exposure < before)
            if cut.any():
                kept = (cover.stop - cover.start)[cut] * (self.ledger.exposure[cut] / before[cut])
                cover = replace(cover, stop=cover.stop.mask(cut, (cover.start[cut] + kept).dt.round("D")))
        for names in (["policy", "details", "time"], ["policy", "time"], ["policy", "details"], ["policy"]):
            self._net(names)
        return cover

    def _net(self, names: list[str]) -> None:
        spent = self._offset_within(names) if len(self.keys) else np.zeros(len(self.negative), dtype=bool)
        self.ledger.exclude(REVERSAL, spent & self.negative)
        self.ledger.exclude(REVERSED, spent)

    def _offset_within(self, names: list[str]) -> np.ndarray:
        """Net the rows that agree in some keys, and mark those that are left with no exposure."""
        ledger = self.ledger
        keys = self.keys[ledger.used[self.keys.index]]
        rows, group = keys.index.to_numpy(), keys.groupby(names, sort=False).ngroup().to_numpy()
        before = ledger.exposure[rows]
        ledger.exposure[rows] = _offset(before, group)
        spent = np.zeros(len(ledger.used), dtype=bool)
        spent[rows] = (np.abs(ledger.exposure[rows]) < _NOTHING * np.abs(before).clip(min=1)) & (before != 0)
        wider = [keys.groupby(wide, sort=False).ngroup().to_numpy() for wide in (["policy", "time"], ["policy"])]
        heirs = self._pass_on_claims(rows, spent[rows], [group, *wider])
        ledger.history.append(Netting(rows, group, before, ledger.exposure[rows], heirs))
        return spent

    def _pass_on_claims(self, rows: np.ndarray, spent: np.ndarray, groupings: list[np.ndarray]) -> np.ndarray:
        """Cancel each reversal's negative count against a claim, and move a spent row's claims to cover that remains.

        Returns the row that each spent row's claims go to, or -1.
        """
        claims, passed_to = self.ledger.counts[rows], np.full(len(rows), -1)
        remains = ~spent & (self.ledger.exposure[rows] > 0)
        for group in groupings:
            claims = np.column_stack([_offset(of_peril, group) for of_peril in claims.T])
            heirs = pd.Series(np.flatnonzero(remains), group[remains])
            heir = heirs[~heirs.index.duplicated(keep="last")].reindex(group).to_numpy()
            moving, peril = np.nonzero((spent & ~np.isnan(heir))[:, None] & (claims > 0))
            np.add.at(claims, (heir[moving].astype(int), peril), claims[moving, peril])
            claims[moving, peril] = 0
            first = spent & (passed_to < 0) & ~np.isnan(heir)
            passed_to[first] = rows[heir[first].astype(int)]
        self.ledger.counts[rows] = claims
        return passed_to


def _offset(amounts: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return what is left once each group's negative and positive amounts have cancelled, latest rows first."""
    sides = [pd.Series(np.nan_to_num(side).clip(min=0)) for side in (amounts, -amounts)]
    cancelled = np.minimum(*(side.groupby(group).transform("sum") for side in sides))

    def left_of(side: "pd.Series") -> "pd.Series":
        kept_by_group = side.groupby(group).transform("sum") - cancelled
        return side - (side.groupby(group).cumsum() - kept_by_group).clip(0, side)

    return np.array(left_of(sides[0]) - left_of(sides[1]))
