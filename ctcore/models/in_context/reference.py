"""A pool, with everything about it that does not depend on the policies priced. Each part is worked out when needed."""

import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from cachetools import cachedmethod
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.buhlmann.model import BuhlmannModel
from ctcore.models.fit import FittedModel
from ctcore.models.in_context.borrowing import Borrowing
from ctcore.models.in_context.experience import NewExperience
from ctcore.models.in_context.phases import PoolTokens
from ctcore.models.in_context.pool import Pool, Risks
from ctcore.models.in_context.search import Vectors
from ctcore.models.manual.factors import Codes, unseen_rows
from ctcore.models.networks.ensemble import in_chunks


def tokens(model: FittedModel, codes: Codes) -> NDArray[np.float32]:
    """Return (policies, members, width) CLS tokens."""
    # In double precision, so that rounding cannot change a policy's neighbours from one batch to the next.
    network = copy.deepcopy(model.network).double()
    table = network.table()
    return in_chunks(lambda chunk: network.represent(table, chunk).float().transpose(0, 1), network.chunk, codes)


def unit(tokens: NDArray[np.float32]) -> Vectors:
    """Return each policy's tokens, end to end, as a vector of length 1."""
    flat = np.ascontiguousarray(tokens).reshape(len(tokens), tokens.shape[1] * tokens.shape[2])
    vectors: Vectors = flat / np.linalg.norm(flat, axis=1, keepdims=True).clip(min=1e-12)
    return vectors


@dataclass(frozen=True)
class Reference:
    """A pool as one base model sees it."""

    base: FittedModel
    pool: Pool
    learned: "Reference | None" = None  # the base model's learning set, unless this is it
    _borrowings: dict[object, Borrowing | None] = field(default_factory=dict)

    @cached_property
    def _codes(self) -> Codes:
        return self.base.encode(self.pool.cells.values)

    @cached_property
    def pool_tokens(self) -> PoolTokens:
        by_member = torch.from_numpy(tokens(self.base, self._codes)).transpose(0, 1).contiguous()
        return PoolTokens(by_member, torch.tensor(self.base.price_of(self._codes), dtype=torch.float32))

    @cached_property
    def keys(self) -> Vectors:
        return unit(self.pool_tokens.tokens.transpose(0, 1).numpy())

    @cached_property
    def expected(self) -> Floats:
        """The base model's claims on each row."""
        return np.asarray(self.pool_tokens.frequency.numpy()[self.pool.cell] * self.pool.exposure)

    @cached_property
    def new(self) -> Floats:
        """The share of each row that the base model has not learned from."""
        return self.pool.share_not_in(self.learned.pool.identity) if self.learned else np.zeros(len(self.pool.claims))

    @cachedmethod(lambda self: self._borrowings)
    def _borrowing(self, t: int) -> Borrowing | None:
        assert isinstance(self.base, BuhlmannModel)
        return Borrowing.of(self.base.manual, t, self._codes)

    def borrowed(self, codes: Codes) -> Floats:
        """Return what each policy's price is multiplied by, for its unseen levels."""
        learned, moves = self.learned or self, np.zeros(len(codes))
        if not isinstance(self.base, BuhlmannModel):
            return np.exp(moves)
        is_unseen = codes == unseen_rows(self.base.fit.factors)
        for t in np.flatnonzero(is_unseen.any(0)).tolist():
            if borrowing := learned._borrowing(t):
                moves[is_unseen[:, t]] += borrowing.move(self.base.manual.factor_rows(codes[is_unseen[:, t]]))
        return np.exp(moves)

    @cached_property
    def _new_experience(self) -> NewExperience:
        assert isinstance(self.base, BuhlmannModel)
        rows = np.flatnonzero(self.new)
        risks, share = self.pool.risks.take(rows), self.new[rows]
        codes = self.base.encode(risks.values)
        expected = self.base.price_of(codes) * self.borrowed(codes) * self.pool.exposure[rows]
        return NewExperience(self.base.manual, risks, share * self.pool.claims[rows], share * expected)

    def experience(self, risks: Risks) -> pd.DataFrame:
        """Return what the pool's new rows say of each policy.

        A network throughout has no posterior, so only one level of each policy is updated.
        """
        if isinstance(self.base, BuhlmannModel):
            return self._new_experience.of(risks)
        fit = self.base.fit
        return self.pool.level_experience(risks, fit.factors, self.expected, self.new, fit.mean_rate)
