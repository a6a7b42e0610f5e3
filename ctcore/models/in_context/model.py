"""A fitted in-context model: a base model, its default pool, and the layers that attend to that pool."""

import io
from collections.abc import Iterator
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from cachetools import LRUCache, cachedmethod
from pydantic import BaseModel
from torch import Tensor

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.families import Z95
from ctcore.models import saving
from ctcore.models.buhlmann.residuals import STANDARDISED_EFFECTS
from ctcore.models.fit import FittedModel, spread
from ctcore.models.in_context.phases import ContextNetwork
from ctcore.models.in_context.pool import Context, Pool, Risks
from ctcore.models.in_context.reference import Reference, tokens, unit
from ctcore.models.inputs import outcomes, require_columns
from ctcore.models.manual.factors import Codes
from ctcore.models.manual.manual import interval
from ctcore.models.networks.ensemble import in_chunks
from ctcore.models.networks.layers import load_weights, seeded

ROWS_AT_A_TIME = 100_000
CHUNK = 256
_CACHING = Lock()  # not on the model, which must be picklable


class ContextFit(BaseModel):
    """Everything about an in-context model except its base, its pool and its arrays."""

    context_k: int
    context_pool_size: int
    kappa_init: float
    claims_col: str
    exposure_col: str
    policy_col: str | None
    time_col: str | None
    learning_curves: dict[int, list[float]] = {}  # by phase; each starts with the deviance before the phase
    balance: float = 1.0


class InContextModel:
    """A base model that also consults a pool of policies with known outcomes. Its layers start as the identity.

    Wherever a method takes a `pool`, None stands for the default one.
    """

    def __init__(self, base: FittedModel, fit: ContextFit, default_pool: pd.DataFrame) -> None:
        self.base, self.fit = base, fit
        self.learned = Reference(base, self._pool_of(default_pool))
        self._references: LRUCache[str, Reference] = LRUCache(1)

        prior_col = base.fit.manual.options.prior_col if base.fit.manual else None
        columns = [*base.factor_names, fit.claims_col, fit.exposure_col, fit.policy_col, fit.time_col, prior_col]
        self.default_pool = default_pool[[name for name in dict.fromkeys(columns) if name]].copy()

        base_network, settings = base.network, base.fit.settings  # built first, since building it takes the seed's lock
        with seeded(settings.seed):
            network = ContextNetwork(base_network, settings, len(base.fit.factors), fit.kappa_init)
        self.network = network.requires_grad_(False)

    @property
    def uses_neighbours(self) -> bool:
        """Whether neighbours can move a price. On a manual, layers that are still the identity need no search."""
        if not self.base.fit.manual:
            return True
        return any(weight.any() for weight in (self.network.trust, *self.network.layers.output.parameters()))

    def predict(self, frame: pd.DataFrame, pool: pd.DataFrame | None = None) -> Floats:
        """Return each policy's annual frequency."""
        return np.asarray(self.member_predictions(frame, pool).mean(1))

    def member_predictions(self, frame: pd.DataFrame, pool: pd.DataFrame | None = None) -> Floats:
        """Return (policies, members) frequencies, whose mean is the price."""
        members, experience = self._price(frame, self._reference(pool))
        return np.asarray(members * experience["multiplier"].to_numpy()[:, None])

    def explain(self, frame: pd.DataFrame, pool: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the table that `ICLCredibilityTransformer.explain` describes."""
        members, experience = self._price(frame, self._reference(pool))
        explained = self.base.explain(frame)
        steps = {"base": explained["individual"].to_numpy(), "with_context": members.mean(1), "spread": spread(members)}
        steps["individual"] = (members * experience["multiplier"].to_numpy()[:, None]).mean(1)
        if "variance" in experience:
            steps |= self._narrowed(explained, steps["individual"], experience.pop("variance").to_numpy())
        return explained.assign(**steps, **{f"experience_{name}": experience[name].array for name in experience})

    def comparables(self, policy: pd.DataFrame, pool: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the context of one policy, nearest first."""
        if len(policy) != 1:
            raise InputError("Give comparables a data frame of exactly one row.")
        reference = self._reference(pool)
        codes, context = next(self.contexts(policy, reference))
        neighbours = reference.pool_tokens.neighbours(*map(torch.from_numpy, context))
        measures = {
            "context_exposure": context.exposure[0],
            "context_claims": context.claims[0],
            "context_credibility": self.network.layers.credibility(neighbours.exposure).mean(0)[0].numpy(),
            "context_attention": self.network(torch.from_numpy(codes), neighbours)[1].mean(0)[0].numpy(),
        }
        table = reference.pool.cells.values.iloc[context.cell[0]].assign(**measures)
        if self.fit.time_col:
            table["context_time"] = reference.pool.cells.time[context.cell[0]]
        return table[context.cell[0] >= 0].reset_index(drop=True)

    def pool_hash(self, pool: pd.DataFrame | None = None) -> str:
        """Return a name for a pool's content, whatever the order of its rows."""
        return (self.learned.pool if pool is None else self._pool_of(pool)).digest

    def contexts(self, frame: pd.DataFrame, reference: Reference) -> Iterator[tuple[Codes, Context]]:
        """Yield the codes and the contexts of the policies, a batch at a time."""
        for start in range(0, max(len(frame), 1), ROWS_AT_A_TIME):
            batch = frame.iloc[start : start + ROWS_AT_A_TIME]
            risks, codes = self._risks_of(batch), self.base.encode(batch)
            queries = unit(tokens(self.base, codes))
            neighbours = reference.pool.neighbours(
                risks, queries, reference.keys, self.fit.context_k, self.fit.context_pool_size
            )
            residuals = reference.pool.residuals(risks, self.base.fit.factors, reference.expected, reference.new)
            yield codes, Context(*neighbours, residuals)

    def attend(self, codes: Codes, context: Context, reference: Reference) -> Floats:
        """Return (policies, members) rates, given each policy's context."""

        def compute(chunk: Tensor, *parts: Tensor) -> Tensor:
            estimate: Tensor = self.network(chunk, reference.pool_tokens.neighbours(*parts))[0]
            return estimate.T

        log_frequency = np.ascontiguousarray(in_chunks(compute, CHUNK, codes, *context), dtype=np.float64)
        return np.exp(log_frequency) * self.base.fit.balance * self.fit.balance

    def save(self, path: saving.PathLike) -> None:
        """Write the model with its default pool, so that the file is as confidential as the policies are."""
        saving.write_model(path, *self.contents())

    def contents(self) -> tuple[dict[str, Any], saving.Arrays]:
        """Return the description and the arrays of its file."""
        description, arrays = self.base.contents()
        # Neighbours are found by the base's tokens, so even an untrained network is stored whole.
        arrays.pop(f"network.{STANDARDISED_EFFECTS}", None)
        arrays |= saving.prefixed("network", saving.weights_of(self.base.network))
        arrays |= saving.prefixed("context", saving.weights_of(self.network))
        arrays["pool"] = np.frombuffer(self.default_pool.to_parquet(index=False), dtype=np.uint8)
        return description | {"context": self.fit.model_dump()}, arrays

    @classmethod
    def restore(cls, base: FittedModel, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        """Rebuild a model on its base, from the contents of its file."""
        default_pool = pd.read_parquet(io.BytesIO(arrays["pool"].tobytes()))
        model = cls(base, ContextFit.model_validate(description["context"]), default_pool)
        load_weights(model.network, saving.under("context", arrays))
        return model

    def _price(self, frame: pd.DataFrame, reference: Reference) -> tuple[Floats, pd.DataFrame]:
        """Return the members' rates before any new experience, and what that experience says."""
        codes = self.base.encode(frame)
        if self.uses_neighbours:
            batches = [self.attend(*batch, reference) for batch in self.contexts(frame, reference)]
        else:
            batches = [self.base.member_rates(codes)]
        scale = self.base.prior_relativity(frame) * reference.borrowed(codes)
        return np.concatenate(batches) * scale[:, None], reference.experience(self._risks_of(frame))

    def _narrowed(self, explained: pd.DataFrame, price: Floats, change: Floats) -> dict[str, Floats]:
        """Return the interval, P and attention, after a change in the variance of the log price."""
        assert self.base.fit.manual
        before = (np.log(explained["upper"] / explained["individual"]).to_numpy() / Z95) ** 2
        variance, weight = np.maximum(before + change, 0.05 * before), explained["prior_weight"].to_numpy()
        # A policy with nothing explained has no factor to give attention to.
        after = np.where((change == 0) | (weight == 1), weight, (variance / self.base.fit.manual.between).clip(max=1))
        scale = np.divide(1 - after, 1 - weight, out=np.ones(len(price)), where=weight < 1)
        attention = {name: explained[name].to_numpy() * scale for name in explained.filter(regex="^attention_")}
        lower, upper = interval(price, variance)
        return {"lower": lower, "upper": upper, "prior_weight": after} | attention

    def _risks_of(self, frame: pd.DataFrame) -> Risks:
        return Risks.of(frame, self.base.fit.factors, self.fit.policy_col, self.fit.time_col)

    def _pool_of(self, frame: pd.DataFrame) -> Pool:
        require_columns(frame, [name for name in (self.fit.policy_col, self.fit.time_col) if name])
        claims, exposure = outcomes(frame, self.fit.claims_col, self.fit.exposure_col, need_claims=False)
        if not exposure.any():
            raise InputError("The reference pool has no exposure.")
        return Pool(self._risks_of(frame), claims, exposure * self.base.prior_relativity(frame))

    def _reference(self, frame: pd.DataFrame | None) -> Reference:
        if frame is None or (pool := self._pool_of(frame)).digest == self.learned.pool.digest:
            return self.learned
        return self._other_reference(pool)

    @cachedmethod(lambda self: self._references, key=lambda _, pool: pool.digest, lock=lambda _: _CACHING)
    def _other_reference(self, pool: Pool) -> Reference:
        return Reference(self.base, pool, self.learned)
