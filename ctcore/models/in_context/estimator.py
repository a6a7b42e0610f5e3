"""ICL-CT: a fitted Credibility Transformer that also consults a pool of policies with known outcomes."""

import io
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.families import Z95
from ctcore.models import saving
from ctcore.models.fit import ManualOptions, spread
from ctcore.models.in_context.phases import ContextNetwork, Examples, train_phase
from ctcore.models.in_context.pool import Context, Pool, Risks
from ctcore.models.in_context.reference import Reference, tokens, unit
from ctcore.models.in_context.search import Vectors
from ctcore.models.inputs import Cloneable, Frame, as_pandas, outcomes, require_columns
from ctcore.models.manual.cells import folds
from ctcore.models.manual.factors import Codes
from ctcore.models.manual.manual import interval
from ctcore.models.networks.ensemble import in_chunks
from ctcore.models.networks.layers import seeded
from ctcore.models.progress import Progress, or_progress_bar
from ctcore.models.transformer import CredibilityTransformer

ROWS_AT_A_TIME = 100_000
# Rows that phases 2 and 3 learn from; every row is still in the pool. A manual rate leaves them far less to find.
MOST_EXAMPLES, MOST_ON_A_MANUAL = 1_000_000, 80_000
CHUNK = 256


class ContextFit(BaseModel):
    context_k: int
    context_pool_size: int
    kappa_init: float
    claims_col: str
    exposure_col: str
    policy_col: str | None
    time_col: str | None
    learning_curves: dict[int, list[float]] = {}  # by phase; each starts with the deviance before the phase
    balance: float = 1.0


class ICLCredibilityTransformer(Cloneable):
    """Each policy gets its own context: the `context_k` nearest cells of the pool that it may see, among at most
    `context_pool_size` candidates, and the pool's new experience. `base_ct` is not changed.
    """

    fit_: ContextFit
    network_: ContextNetwork

    def __init__(
        self,
        base_ct: CredibilityTransformer,
        context_k: int = 64,
        context_pool_size: int = 1000,
        kappa_init: float = 1.0,
    ) -> None:
        if not 1 <= context_k <= context_pool_size:
            raise InputError("context_k must be at least 1 and at most context_pool_size.")
        if not kappa_init > 0:
            raise InputError(f"kappa_init must be above 0, not {kappa_init}.")
        self.base_ct, self.context_k = base_ct, context_k
        self.context_pool_size, self.kappa_init = context_pool_size, kappa_init
        self._last: Reference | None = None

    def fit_icl(
        self,
        df: Frame,
        claims_col: str = "claims",
        exposure_col: str = "exposure",
        *,
        policy_col: str | None = None,
        time_col: str | None = None,
        fine_tune: bool = False,
        progress: Progress | None = None,
    ) -> Self:
        """Phase 2, and phase 3 if `fine_tune`. `df` is the base model's learning set, and becomes the default pool."""
        df = as_pandas(df)
        self.base_ct.encode(df.head(1))
        if self._options.directions:
            raise InputError("Neighbours could undo a factor's direction, so such a model cannot learn in context.")
        self.fit_ = ContextFit(
            context_k=self.context_k,
            context_pool_size=self.context_pool_size,
            kappa_init=self.kappa_init,
            claims_col=claims_col,
            exposure_col=exposure_col,
            policy_col=policy_col,
            time_col=time_col,
        )
        claims, exposure = outcomes(df, claims_col, exposure_col)
        self._start(df)
        exposure = exposure * self.base_ct.fitted_.prior_relativity(df)
        df, claims, exposure = df[exposure > 0], claims[exposure > 0], exposure[exposure > 0]
        seed, codes = self.base_ct.fit_.settings.seed, self.base_ct.encode(df)
        fold = folds(codes, claims, exposure, df[policy_col] if policy_col else None, seed)
        on_a_manual = self.base_ct.fit_.manual is not None
        rows = np.sort(
            np.random.default_rng(seed).permutation(len(df))[: MOST_ON_A_MANUAL if on_a_manual else MOST_EXAMPLES]
        )
        reference, phases, done = self._reference(None), [2, 3] if fine_tune else [2], 0.0
        with or_progress_bar(progress, "Learning from context") as report_progress:

            def advance(share: float) -> None:
                nonlocal done
                done += share / (len(phases) + 1)
                report_progress(min(done, 1.0), [])

            parts = []
            for _, _, context in self._contexts(df.iloc[rows], reference):
                parts.append(context)
                advance(len(context.cell) / len(rows))
            context = Context(*map(np.concatenate, zip(*parts, strict=True)))
            examples = Examples(codes[rows], context, claims[rows], exposure[rows], fold[rows])
            for phase in phases:
                self.fit_.learning_curves[phase] = train_phase(
                    phase, self.network_, reference.memory, examples, seed, advance, must_be_clear=on_a_manual
                )
        if not self._context_counts:
            return self
        fitted = self._attend(examples.codes, context, reference).mean(1)
        self.fit_.balance = float(
            (self.base_ct.price_of(examples.codes) @ examples.exposure) / (fitted @ examples.exposure)
        )
        return self

    def predict(self, df: Frame, reference_pool: Frame | None = None) -> Floats:
        """Annual claim frequency, one per row. The pool defaults to the data given to `fit_icl`."""
        return np.asarray(self.member_predictions(df, reference_pool).mean(1))

    def member_predictions(self, df: Frame, reference_pool: Frame | None = None) -> Floats:
        df = as_pandas(df)
        members, experience = self._price(df, self._reference(reference_pool))
        return np.asarray(members * experience["multiplier"].to_numpy()[:, None])

    def credibility_weights(self, df: Frame, reference_pool: Frame | None = None) -> Floats:
        """P. On a manual rate it falls with the pool's new experience; otherwise it is the base model's."""
        if reference_pool is None:
            return self.base_ct.credibility_weights(df)
        weights: Floats = self.explain(df, reference_pool)["prior_weight"].to_numpy()
        return weights

    def explain(self, df: Frame, reference_pool: Frame | None = None) -> pd.DataFrame:
        """The base model's columns, with `individual` the ICL price, and the steps to it.

        `base` is the CT's price, and `with_context` the price after neighbours, residuals and borrowing for unseen
        levels. That is multiplied by `experience_multiplier`. The other `experience_` columns are for the value whose
        new experience moves the policy most.
        """
        df = as_pandas(df)
        members, experience = self._price(df, self._reference(reference_pool))
        explained = self.base_ct.explain(df)
        steps = {"base": explained["individual"].to_numpy(), "with_context": members.mean(1), "spread": spread(members)}
        steps["individual"] = (members * experience["multiplier"].to_numpy()[:, None]).mean(1)
        if "variance" in experience:
            steps |= self._narrowed(explained, steps["individual"], experience.pop("variance").to_numpy())
        return explained.assign(**steps, **{f"experience_{name}": experience[name].array for name in experience})

    def _narrowed(self, explained: pd.DataFrame, price: Floats, change: Floats) -> dict[str, Floats]:
        """The interval, P and attention, after a change in the variance of the log price."""
        before = (np.log(explained["upper"] / explained["individual"]).to_numpy() / Z95) ** 2
        variance, weight = np.maximum(before + change, 0.05 * before), explained["prior_weight"].to_numpy()
        # A policy with nothing explained has no factor to give attention to.
        after = np.where((change == 0) | (weight == 1), weight, (variance / self.base_ct.between_variance_).clip(max=1))
        scale = np.divide(1 - after, 1 - weight, out=np.ones(len(price)), where=weight < 1)
        attention = {name: explained[name].to_numpy() * scale for name in explained.filter(regex="^attention_")}
        return (
            dict(zip(("lower", "upper"), interval(price, variance), strict=True)) | {"prior_weight": after} | attention
        )

    def comparables(self, policy: Frame, reference_pool: Frame | None = None) -> pd.DataFrame:
        """The context of one policy, nearest first, with exposure, claims, credibility and attention."""
        policy = as_pandas(policy)
        if len(policy) != 1:
            raise InputError("Give comparables a data frame of exactly one row.")
        reference = self._reference(reference_pool)
        _, codes, context = next(self._contexts(policy, reference))
        neighbours = reference.memory.neighbours(*map(torch.from_numpy, context))
        measures = {
            "context_exposure": context.exposure[0],
            "context_claims": context.claims[0],
            "context_credibility": self.network_.layers.credibility(neighbours.exposure).mean(0)[0].numpy(),
            "context_attention": self.network_(torch.from_numpy(codes), neighbours)[1].mean(0)[0].numpy(),
        }
        table = reference.pool.cells.values.iloc[context.cell[0]].assign(**measures)
        if self.fit_.time_col:
            table["context_time"] = reference.pool.cells.time[context.cell[0]]
        return table[context.cell[0] >= 0].reset_index(drop=True)

    def pool_hash(self, reference_pool: Frame | None = None) -> str:
        """Names a pool by its content, whatever the order of its rows."""
        return (self._learned.pool if reference_pool is None else self._pool(reference_pool)).digest

    @property
    def kappa_(self) -> float:
        """Years of exposure at which a neighbour's outcome counts by half, averaged over members."""
        return float(self.network_.layers.log_kappa.exp().mean())

    def save(self, path: saving.PathLike) -> None:
        """The file holds the default pool, so it is as confidential as the policies are."""
        description, arrays = self.base_ct.contents()
        weights = {name: weight.numpy() for name, weight in self.network_.state_dict().items()}
        pool = np.frombuffer(self.pool_.to_parquet(index=False), dtype=np.uint8)
        arrays |= saving.prefixed("context", weights) | {"pool": pool}
        saving.write_model(path, description | {"context": self.fit_.model_dump()}, arrays)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self:
        fit = ContextFit.model_validate(description["context"])
        model = cls(
            CredibilityTransformer.restore(description, arrays), fit.context_k, fit.context_pool_size, fit.kappa_init
        )
        model.fit_ = fit
        model._start(pd.read_parquet(io.BytesIO(arrays["pool"].tobytes())))
        model.network_.load_state_dict({k: torch.tensor(v) for k, v in saving.under("context", arrays).items()})
        return model

    def search_keys(self, df: Frame) -> Vectors:
        """The unit vectors by which policies are compared: every member's CLS token, end to end."""
        return unit(tokens(self.base_ct, self.base_ct.encode(df)))

    @property
    def _options(self) -> ManualOptions:
        return self.base_ct.fit_.manual.options if self.base_ct.fit_.manual else ManualOptions()

    def _start(self, df: pd.DataFrame) -> None:
        fit, settings = self.fit_, self.base_ct.fit_.settings
        self._learned, self._last = Reference(self.base_ct, self._pool(df)), None
        kept = [*self._learned.pool.risks.values, fit.claims_col, fit.exposure_col, fit.policy_col, fit.time_col]
        kept.append(self._options.prior_col)
        self.pool_ = df[[name for name in dict.fromkeys(kept) if name]].copy()
        with seeded(settings.seed):
            network = ContextNetwork(self.base_ct.network_, settings, len(self.base_ct.fit_.factors), self.kappa_init)
        self.network_ = network.requires_grad_(False)

    def _risks(self, df: pd.DataFrame) -> Risks:
        return Risks.of(df, self.base_ct.fit_.factors, self.fit_.policy_col, self.fit_.time_col)

    def _pool(self, df: Frame) -> Pool:
        fit, df = self.fit_, as_pandas(df)
        require_columns(df, [name for name in (fit.policy_col, fit.time_col) if name])
        claims, exposure = outcomes(df, fit.claims_col, fit.exposure_col, need_claims=False)
        if not exposure.any():
            raise InputError("The reference pool has no exposure.")
        return Pool(self._risks(df), claims, exposure * self.base_ct.fitted_.prior_relativity(df))

    def _reference(self, df: Frame | None) -> Reference:
        if not hasattr(self, "network_"):
            raise InputError("This model has not been fitted. Call fit_icl first.")
        if df is None or (pool := self._pool(df)).digest == self._learned.pool.digest:
            return self._learned
        if self._last is None or self._last.pool.digest != pool.digest:
            self._last = Reference(self.base_ct, pool, self._learned)
        return self._last

    @property
    def _context_counts(self) -> bool:
        """Whether training moved the layers from the identity. If not, nobody need look for neighbours."""
        network = self.network_
        return not self.base_ct.fit_.manual or any(
            w.any() for w in (network.trust, *network.layers.output.parameters())
        )

    def _contexts(self, df: pd.DataFrame, reference: Reference) -> Iterator[tuple[Risks, Codes, Context]]:
        for start in range(0, max(len(df), 1), ROWS_AT_A_TIME):
            part = df.iloc[start : start + ROWS_AT_A_TIME]
            risks, codes = self._risks(part), self.base_ct.encode(part)
            queries = unit(tokens(self.base_ct, codes))
            found = reference.pool.neighbours(risks, queries, reference.keys, self.context_k, self.context_pool_size)
            residuals = reference.pool.residuals(risks, self.base_ct.fit_.factors, reference.expected, reference.new)
            yield risks, codes, Context(*found, residuals)

    def _attend(self, codes: Codes, context: Context, reference: Reference) -> Floats:
        def compute(chunk: Tensor, *parts: Tensor) -> Tensor:
            estimate: Tensor = self.network_(chunk, reference.memory.neighbours(*parts))[0]
            return estimate.T

        log_frequency = np.ascontiguousarray(in_chunks(compute, CHUNK, codes, *context), dtype=np.float64)
        return np.exp(log_frequency) * self.base_ct.fit_.balance * self.fit_.balance

    def _price(self, df: pd.DataFrame, reference: Reference) -> tuple[Floats, pd.DataFrame]:
        codes = self.base_ct.encode(df)
        if self._context_counts:
            parts = [self._attend(own, context, reference) for _, own, context in self._contexts(df, reference)]
        else:
            parts = [self.base_ct.fitted_.member_rates(codes)]
        scale = self.base_ct.fitted_.prior_relativity(df) * reference.borrowed(codes)
        return np.concatenate(parts) * scale[:, None], reference.experience(self._risks(df))
