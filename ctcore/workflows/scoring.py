"""Scores a stored portfolio, a partition at a time, into the table that `analysis.scored` describes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ctcore.analysis.banding import EXPOSURE_BANDS, Banding
from ctcore.analysis.scored import Layout
from ctcore.errors import InputError
from ctcore.portfolio.cover import key_text
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, ROW, Mapping
from ctcore.portfolio.tidying import folded, is_text, one_spelling
from ctcore.wording import listed
from ctcore.workflows import portfolios, training
from ctcore.workspace.store import Record, Workspace

if TYPE_CHECKING:
    from ctcore.models.challengers.fitted import Challengers

IN_FLIGHT = 16  # partitions on a cluster at once


@dataclass(frozen=True)
class Alignment:
    """Renames and respells another portfolio's columns as those that a model was trained on."""

    names: dict[str, str]  # the model's name -> the portfolio's
    levels: dict[str, list[str]]

    @classmethod
    def between(cls, trained: Mapping, other: Mapping) -> "Alignment":
        theirs = {folded(name): name for name in other.columns}
        if absent := [name for name in trained.factors or [] if folded(name) not in theirs]:
            raise InputError(f"This data lacks {listed(absent, 20)}, which the model needs.")
        names = {name: theirs[folded(name)] for name in trained.factors or []}
        if barred := [name for name in names.values() if name in (other.audit_only or [])]:
            raise InputError(f"The model uses {barred[0]}, which this portfolio keeps for audit only.")
        names |= {
            ours: it
            for ours, it in ((trained.policy, other.policy), (trained.time, other.time))
            if ours and it and ours not in names
        }
        return cls(names, trained.levels)

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        aligned = pd.DataFrame({ours: frame[theirs] for ours, theirs in self.names.items()}, frame.index)
        for name, levels in self.levels.items():
            aligned[name] = one_spelling(aligned[name] if is_text(aligned[name]) else key_text(aligned[name]), levels)
        return aligned


@dataclass(frozen=True)
class _Scorer:
    network: "training.Model | None"
    challengers: "Challengers"
    align: Alignment
    layout: Layout
    columns: list[str]  # the portfolio's column for each banding

    def __call__(self, frame: pd.DataFrame) -> pa.Table:
        factors = self.align(frame)
        table = {
            "row": frame[ROW],
            "policy": frame["_policy"],
            "holdout": frame[HOLDOUT],
            "claims": frame[CLAIMS],
            "exposure": frame[EXPOSURE],
        }
        if self.network is None:
            table["price"] = frame[INCUMBENT]
        else:
            explained, base = self.network.explain(factors), training.base_of(self.network)
            table |= {"price": explained["individual"], "unseen": base.unseen(factors).any(axis=1)}
            # Single precision halves the file, and is all that the network computes in.
            inner = {"prior_weight": "prior_weight", "spread": "spread"} | {
                f"attention_{t}": f"attention_{f}" for t, f in enumerate(self.layout.factors)
            }
            table |= {name: explained[source].astype(np.float32) for name, source in inner.items()}
        table |= {
            name: rates for name, rates in self.challengers.predict(factors).items() if name in self.layout.rivals
        }
        if "incumbent" in self.layout.rivals:
            table["incumbent"] = frame[INCUMBENT]
        for j, (banding, name) in enumerate(zip(self.layout.bandings, self.columns, strict=True)):
            table[f"band_{j}"] = banding.codes(factors[name] if banding.role == "factor" else frame[name])
        return pa.Table.from_pandas(pd.DataFrame(table), preserve_index=False)


def alignment(workspace: Workspace, model: Record, portfolio: Record) -> Alignment:
    return Alignment.between(
        *(portfolios.summary(p).mapping for p in (workspace.get("portfolio", model["portfolio"]), portfolio))
    )


def score(
    workspace: Workspace,
    model: Record,
    portfolio: Record,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
    bandings: list[Banding] | None = None,
) -> tuple[Layout, str]:
    """Returns the table's layout, and a phrase for its holdout. With `bandings`, only those factors' bands are kept."""
    from ctcore.models.challengers.fitted import Challengers

    summary, align = portfolios.summary(portfolio), alignment(workspace, model, portfolio)
    mapping, factors = summary.mapping, model["facts"]["factors"]
    network = training.load(workspace, model) if "model" in model["files"] else None
    if network is None and not mapping.incumbent:
        raise InputError(
            "This model is a column of predictions, so the portfolio must be imported with that column as its "
            "incumbent."
        )
    challengers = Challengers.model_validate_json(workspace.checked_path(model, "challengers").read_bytes())
    rivals = (
        ["incumbent"] * bool(network and mapping.incumbent)
        + ["gbm", "glm"] * bool(challengers.glm and not bandings)
        + ["flat"]
    )
    if bandings is None:
        bandings = _bandings(workspace, portfolio, align, factors)
        columns = [*(banding.name for banding in bandings[:-1]), EXPOSURE]
    else:
        columns = [banding.name for banding in bandings]
        challengers = Challengers(frequency=challengers.frequency)
    layout = Layout(
        bandings=bandings,
        rivals=rivals,
        factors=factors if network else [],
        prior=network and training.base_of(network).prior_,
    )
    holdout, phrase = _holdout(workspace, model, portfolio, align)
    ids = portfolios.read(workspace, portfolio, [mapping.policy or ROW]).iloc[:, 0]
    policy = np.where(ids.isna(), len(ids) + np.arange(len(ids)), pd.factorize(ids)[0])
    wanted = [
        *align.names.values(),
        *(name for name in columns if name not in factors),
        ROW,
        CLAIMS,
        EXPOSURE,
        mapping.incumbent and INCUMBENT,
    ]

    def frames() -> Iterator[pd.DataFrame]:
        start = 0
        for frame in portfolios.partitions(workspace, portfolio, wanted):
            progress(start / len(policy))
            rows, start = slice(start, start + len(frame)), start + len(frame)
            yield frame.assign(**{"_policy": policy[rows], HOLDOUT: holdout[rows]})

    tables = _mapped(_Scorer(network, challengers, align, layout, columns), frames(), executor)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(target, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return layout, phrase


def _mapped(scorer: _Scorer, frames: Iterable[pd.DataFrame], executor: Executor | None) -> Iterator[pa.Table]:
    if executor is None:
        yield from map(scorer, frames)
        return
    waiting: deque[Future[pa.Table]] = deque()
    for frame in frames:
        waiting.append(executor.submit(scorer, frame))
        if len(waiting) == IN_FLIGHT:
            yield waiting.popleft().result()
    yield from (future.result() for future in waiting)


def _bandings(workspace: Workspace, portfolio: Record, align: Alignment, factors: list[str]) -> list[Banding]:
    summary = portfolios.summary(portfolio)
    frame = portfolios.read(workspace, portfolio, [*align.names.values(), EXPOSURE])
    exposure, aligned = frame[EXPOSURE].to_numpy(), align(frame)
    bandings = [Banding.of(aligned[name], exposure, "factor") for name in factors]
    roles: dict[str, Literal["other", "audit"]] = {
        name: "other" for name in summary.segments if name not in map(align.names.get, factors)
    }
    for name in summary.mapping.audit_only or []:
        roles[name] = "audit"
    for name, role in roles.items():
        bandings.append(Banding.of(portfolios.read(workspace, portfolio, [name])[name], exposure, role))
    return [*bandings, Banding.of_policy_exposure(EXPOSURE_BANDS)]


def _holdout(workspace: Workspace, model: Record, portfolio: Record, align: Alignment) -> tuple[np.ndarray, str]:
    if model["portfolio"] == portfolio.id:
        return portfolios.read(workspace, portfolio, [HOLDOUT])[HOLDOUT].to_numpy(), portfolios.summary(
            portfolio
        ).holdout
    fresh = not_learned(workspace, model, portfolio, align)
    if not fresh.any():
        raise InputError("The model learned from every row of this portfolio, so none can test it.")
    phrase = "all rows" if fresh.all() else f"all but the {(~fresh).sum():,} rows that match the learning data"
    return fresh, phrase + ", not checked by policy number" * (not _matched_by_policy(workspace, model, align))


def not_learned(workspace: Workspace, model: Record, portfolio: Record, align: Alignment) -> np.ndarray:
    """Which rows of a portfolio are not in the model's learning set."""
    learned = training.learning_set(workspace, workspace.get("portfolio", model["portfolio"]))
    frame = portfolios.read(workspace, portfolio, [*align.names.values(), EXPOSURE, CLAIMS])
    sides = align(frame).join(frame[[EXPOSURE, CLAIMS]]), learned[[*align.names, EXPOSURE, CLAIMS]]
    if _matched_by_policy(workspace, model, align):
        # It is the same row even if its exposure or claims have since been restated.
        ours, theirs = (pd.util.hash_pandas_object(side[list(align.names)], index=False) for side in sides)
        return np.asarray(~ours.isin(theirs))
    # New rows can match old ones by chance, so they are set aside only if the whole learning set is there again.
    hashes = (pd.util.hash_pandas_object(side.round({EXPOSURE: 6}), index=False) for side in sides)
    ours, theirs = (rows + rows.groupby(rows).cumcount().astype("uint64") for rows in hashes)
    return np.asarray(~ours.isin(theirs) | (theirs.isin(ours).mean() < 0.99))


def _matched_by_policy(workspace: Workspace, model: Record, align: Alignment) -> bool:
    return portfolios.summary(workspace.get("portfolio", model["portfolio"])).mapping.policy in align.names
