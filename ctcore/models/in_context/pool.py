"""The reference pool: policies with known outcomes, and what each priced policy may see of them.

A policy never sees its own rows. They are known by the policy column, or, where either side lacks one, taken to be
every row with the same factor values. With a time column it sees only rows from before its own time.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.in_context.search import Vectors, nearest
from ctcore.models.inputs import numbers, refuse_rows, require_columns
from ctcore.models.manual.factors import Factor, labels

# Stored models depend on these, and do not hold them.
LEVEL_KAPPA = 25.0  # expected claims at which a new level is half credible: levels differ by about 1 / sqrt(25) = 20%
SPARE = 16  # neighbours fetched beyond the context's size, to stand in for any that are ruled out

Keys = NDArray[np.uint64]
Places = NDArray[np.intp]
NearestCells = tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]  # cells, claims, exposure


@dataclass(frozen=True)
class Risks:
    """Some rows, reduced to what decides their context."""

    values: pd.DataFrame  # factor values: text for categorical factors, floats for continuous ones
    profile: Keys  # a hash of them
    policy: Keys | None
    time: Floats  # infinite where unknown

    @classmethod
    def of(cls, frame: pd.DataFrame, factors: list[Factor], policy_col: str | None, time_col: str | None) -> "Risks":
        """Reduce a frame. Its policy and time columns are used only if it has them."""
        require_columns(frame, [factor.name for factor in factors])
        values = pd.DataFrame(
            {
                f.name: labels(frame[f.name], f.levels) if f.kind == "categorical" else numbers(frame[f.name]) + 0.0
                for f in factors
            }
        )
        time = as_time(frame[time_col]) if time_col and time_col in frame else np.full(len(frame), np.inf)
        profile, policy = hashed(values), None
        if policy_col and policy_col in frame:
            # A row with no policy number is a policy of its own, which is known again by its values and time.
            unnumbered = hashed(pd.DataFrame({"profile": profile, "time": time}))
            policy = np.where(
                frame[policy_col].isna(), unnumbered, hashed(pd.DataFrame({"": labels(frame[policy_col])}))
            )
        return cls(values, profile, policy, time)

    def take(self, rows: Places | slice) -> "Risks":
        policy = None if self.policy is None else self.policy[rows]
        return Risks(self.values.iloc[rows], self.profile[rows], policy, self.time[rows])

    def identity(self, exposure: Floats) -> Keys:
        """Return a hash of each row without its claims, so that a claim reported late does not make an old row new."""
        return hashed(pd.DataFrame({"a": self.profile, "b": self.policy, "c": self.time, "d": exposure.round(6)}))


class Context(NamedTuple):
    """Each policy's nearest cells, (policies, K), and its residuals, (policies, factors).

    An empty place has cell -1 and no exposure.
    """

    cell: NDArray[np.int32]
    claims: NDArray[np.float32]
    exposure: NDArray[np.float32]
    residuals: NDArray[np.float32]


class Pool:
    """A pool's rows in a canonical order, merged into cells that share factor values and time."""

    def __init__(self, risks: Risks, claims: Floats, exposure: Floats) -> None:
        # Claims come last, so that changing one cannot reorder the cells.
        order = np.lexsort((claims, risks.identity(exposure), risks.time, risks.profile))
        order = order[exposure[order] > 0]
        self.risks, self.claims, self.exposure = risks.take(order), claims[order], exposure[order]
        self.identity = self.risks.identity(self.exposure)
        profile, time = self.risks.profile, self.risks.time
        starts = np.ones(len(order), dtype=bool)
        starts[1:] = (profile[1:] != profile[:-1]) | (time[1:] != time[:-1])
        self.cell = np.cumsum(starts) - 1
        self.cells = self.risks.take(np.flatnonzero(starts))
        self._totals = np.column_stack([np.bincount(self.cell, v) for v in (self.claims, self.exposure)])
        self.digest = hashlib.sha256(self.identity.tobytes() + self.claims.tobytes()).hexdigest()

    def neighbours(self, risks: Risks, queries: Vectors, keys: Vectors, size: int, candidates: int) -> NearestCells:
        """Return the `size` nearest cells that each policy may see, among at most `candidates`, and their outcomes."""
        first = min(size + SPARE, candidates)
        context = self._admit(risks, nearest(keys, queries, first), size)
        short = np.flatnonzero((context[0][:, -1] < 0) & (risks.time > self.cells.time.min()))
        if first < min(candidates, len(keys)):
            for rows in np.array_split(short, len(short) // 5000 + 1) if len(short) else ():
                wider = self._admit(risks.take(rows), nearest(keys, queries[rows], candidates), size)
                for whole, part in zip(context, wider, strict=True):
                    whole[rows] = part
        return context

    def residuals(self, risks: Risks, factors: list[Factor], expected: Floats, new: Floats) -> NDArray[np.float32]:
        """Return, for each policy and factor, the shrunken log A/E of learned rows with the same value."""
        amounts = np.column_stack([self.claims, expected]) * (1 - new[:, None])
        owners, logs = self._owners(risks), np.zeros((len(risks.time), len(factors)), dtype=np.float32)
        for t, factor in enumerate(factors):
            ours, theirs = factor.rows_of(risks.values[factor.name]), factor.rows_of(self.risks.values[factor.name])
            seen = np.flatnonzero(theirs != factor.unseen_row)
            claims, volume = self._others_before(risks, ours, owners, seen, theirs[seen], amounts[seen]).T
            logs[:, t] = np.log((claims + LEVEL_KAPPA) / (volume + LEVEL_KAPPA))
        return logs

    def level_experience(
        self, risks: Risks, factors: list[Factor], expected: Floats, new: Floats, rate: float
    ) -> pd.DataFrame:
        """Return Bühlmann's update for the one level of each policy on which the pool has most to add.

        `new` is the share of each pool row that the model has not learned from. A row with a level that it never saw is
        all new, and counts towards that level alone. The credibility of E newly expected claims is E / (E + kappa + the
        claims expected on the level in training). Only one level counts, so that no claim is counted twice.
        """
        best = pd.DataFrame(
            {"factor": "", "level": "", "claims": 0.0, "expected": 0.0, "credibility": 0.0}, range(len(risks.time))
        )
        owners = self._owners(risks)
        factors = [factor for factor in factors if factor.kind == "categorical"]
        unseen = [factor.rows_of(self.risks.values[factor.name]) == factor.unseen_row for factor in factors]
        for factor, is_unseen in zip(factors, unseen, strict=True):
            level, pooled = risks.values[factor.name], self.risks.values[factor.name]
            learned = np.array(factor.exposure) * rate
            share = np.where(np.any(unseen, axis=0), is_unseen, new)
            rows = np.flatnonzero(share)
            if not len(rows):
                continue
            amounts = np.column_stack([self.claims, expected])[rows] * share[rows, None]
            theirs, names = pd.factorize(pooled.iloc[rows], use_na_sentinel=False)
            claims, volume = self._others_before(risks, names.get_indexer(level), owners, rows, theirs, amounts).T
            credibility = volume / (volume + LEVEL_KAPPA + learned[factor.rows_of(level)])
            columns = {
                "factor": factor.name,
                "level": level.fillna("(missing)").array,
                "claims": claims,
                "expected": volume,
            }
            better = credibility > best["credibility"].to_numpy()
            best[better] = pd.DataFrame(columns | {"credibility": credibility})[better]
        ratio = (best["claims"] / best["expected"]).where(best["expected"] > 0, 1.0)
        return best.assign(multiplier=1 + best["credibility"] * (ratio - 1))

    def share_not_in(self, identity: Keys) -> Floats:
        """Return, for each row, the share of the rows just like it that `identity` lacks."""
        distinct, place, count = np.unique(self.identity, return_inverse=True, return_counts=True)
        known = pd.Series(identity).value_counts().reindex(distinct, fill_value=0).to_numpy()
        share: Floats = ((count - known).clip(min=0) / count)[place]
        return share

    def _owners(self, risks: Risks) -> tuple[Places, Places]:
        """Number the policy behind each priced row, -1 if it is not in the pool, and behind each pool row."""
        by_policy = risks.policy is not None and self.risks.policy is not None
        theirs, names = pd.factorize(self.risks.policy if by_policy else self.risks.profile)
        return pd.Index(names).get_indexer(risks.policy if by_policy else risks.profile), theirs

    def _others_before(
        self, risks: Risks, ours: Any, owners: tuple[Places, Places], rows: Places, theirs: Any, amounts: Floats
    ) -> Floats:
        """Sum `amounts`, for each priced row, over other policies' earlier `rows` that have the same key."""
        time, span = self.risks.time[rows], int(theirs.max(initial=0)) + 2
        known = np.where(ours < span - 1, ours, -1)
        same_policy = _sum_before(owners[1][rows] * span + theirs, time, amounts, owners[0] * span + known, risks.time)
        return (_sum_before(theirs, time, amounts, known, risks.time) - same_policy).round(9)

    def _admit(self, risks: Risks, candidates: NDArray[np.int32], size: int) -> NearestCells:
        """Return the first `size` candidates that each policy may see, without its own claims and exposure."""
        mine, owner = self._owners(risks)
        n_cells = len(self._totals)
        pairs, place = np.unique(owner * n_cells + self.cell, return_inverse=True)
        own_totals = np.column_stack([np.bincount(place, v) for v in (self.claims, self.exposure)])
        wanted = mine[:, None] * n_cells + candidates
        at = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
        totals, has_own_rows = self._totals[candidates], pairs[at] == wanted
        totals[has_own_rows] -= own_totals[at[has_own_rows]]
        earlier = (self.cells.time[candidates] < risks.time[:, None]) | np.isinf(risks.time)[:, None]
        allowed = (candidates >= 0) & earlier & (totals[..., 1] > 1e-9)
        first = np.argsort(~allowed, axis=1, kind="stable")[:, :size]

        def kept(values: NDArray[Any], empty: int) -> NDArray[Any]:
            return np.take_along_axis(np.where(allowed, values, empty), first, axis=1)

        return (
            kept(candidates, -1),
            kept(totals[..., 0], 0).astype(np.float32),
            kept(totals[..., 1], 0).astype(np.float32),
        )


def hashed(frame: pd.DataFrame) -> Keys:
    """Return a hash of each row."""
    keys: Keys = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return keys


def as_time(column: "pd.Series") -> Floats:
    """Return dates as days; numbers, such as years, as they are."""
    refuse_rows(column, column.isna().to_numpy(), "missing")
    if pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64"):
        days: Floats = (
            (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        ).to_numpy()
        return days
    return numbers(column)


def _sum_before(keys: Places, times: Floats, amounts: Floats, wanted: Places, before: Floats) -> Floats:
    """Sum the amounts with each wanted key and an earlier time. Infinite times see them all."""
    key, distinct = pd.factorize(keys)
    moment, moments = pd.factorize(times, sort=True)
    span = len(moments) + 1
    order = np.argsort(key * span + moment, kind="stable")
    running = np.vstack([np.zeros(amounts.shape[1]), amounts[order].cumsum(0)])
    start = pd.Index(distinct).get_indexer(pd.Index(wanted)) * span
    stop = start + np.where(np.isinf(before), len(moments), np.searchsorted(moments, before))
    ranks = (key * span + moment)[order]
    sums: Floats = running[np.searchsorted(ranks, stop)] - running[np.searchsorted(ranks, start)]
    return sums
