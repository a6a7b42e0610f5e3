"""Scores a stored portfolio, a partition at a time, into the table that `analysis.scored` describes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ctcore.analysis import rivals
from ctcore.analysis.banding import EXPOSURE_BANDS, Banding, Role
from ctcore.analysis.scored import Layout
from ctcore.models.inputs import policy_numbers
from ctcore.portfolio.mapping import EXPOSURE, HOLDOUT, ROW
from ctcore.predictors.predictor import Credible, Predictor, Tabulated
from ctcore.responses.registry import RESPONSES
from ctcore.workflows import aligning, portfolios, training
from ctcore.workflows.aligning import Alignment
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

if TYPE_CHECKING:
    from ctcore.models.challengers.fitted import Challengers

IN_FLIGHT = 16  # partitions on a cluster at once
_POLICY = "_policy"


@dataclass(frozen=True)
class _Scorer:
    predictor: Predictor
    challengers: "Challengers"
    align: Alignment
    layout: Layout
    columns: list[str]  # the portfolio's column for each banding

    def __call__(self, frame: pd.DataFrame) -> pa.Table:
        response, policies = self.layout.response, self.align(frame)
        claims, exposure = response.outcomes(frame)
        table = {"row": frame[ROW], "policy": frame[_POLICY], "holdout": frame[HOLDOUT]}
        table |= {"claims": claims, "exposure": exposure}
        rates = self.challengers.predict(policies)
        if (supplied := response.incumbent_column) in frame:
            rates[rivals.INCUMBENT.id] = policies[supplied] = frame[supplied]
        table |= dict(self.predictor.scores(policies).items()) | {name: rates[name] for name in self.layout.rivals}
        for j, (banding, name) in enumerate(zip(self.layout.bandings, self.columns, strict=True)):
            table[f"band_{j}"] = banding.codes(policies[name] if banding.role == "factor" else frame[name])
            if j in self.layout.numbers:
                table[f"value_{j}"] = policies[name].astype(np.float32)
        return pa.Table.from_pandas(pd.DataFrame(table)[exposure > 0], preserve_index=False)


def score(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
    bandings: list[Banding] | None = None,
) -> tuple[Layout, str]:
    """Returns the table's layout, and a phrase for its holdout. With `bandings`, only those factors' bands are kept,
    and no challenger is scored.
    """
    from ctcore.models.challengers.fitted import Challengers

    align, response = aligning.alignment(workspace, model, portfolio), RESPONSES[model.response]
    predictor, factors = training.load(workspace, model, Predictor), model.training.factors
    challengers = Challengers.model_validate_json(workspace.path(model, "challengers").read_bytes())
    if bandings is None:
        bandings = _bandings(workspace, portfolio, align, factors)
        columns = [*(banding.name for banding in bandings[:-1]), EXPOSURE]
    else:
        columns = [banding.name for banding in bandings]
        challengers = challengers.model_copy(update={"glm": None, "gbm": None})
    outcomes = portfolios.outcome_columns(portfolio, response)
    present = {
        rivals.INCUMBENT: response.incumbent_column in outcomes and not predictor.is_incumbent,
        rivals.GBM: challengers.gbm,
        rivals.GLM: challengers.glm,
        rivals.FLAT: True,
    }
    layout = Layout(
        bandings=bandings, rivals=[rival.id for rival in present if present[rival]], response_id=response.id
    )
    if isinstance(predictor, Credible):
        measures = ["prior_weight", "spread", *(f"attention_{t}" for t in range(len(factors)))]
        layout = layout.model_copy(
            update={"factors": factors, "measures": measures, "prior": predictor.prior, "on_tariff": model.on_tariff}
        )
    if isinstance(predictor, Tabulated):
        layout = layout.model_copy(update={"terms": predictor.terms})

    holdout, phrase = aligning.holdout(workspace, model, portfolio, align)
    policy = policy_numbers(portfolios.read(workspace, portfolio, [portfolio.summary.mapping.policy or ROW]).iloc[:, 0])
    wanted = [*align.names.values(), *(name for name in columns if name not in factors), ROW, *outcomes]

    def frames() -> Iterator[pd.DataFrame]:
        start = 0
        for frame in portfolios.partitions(workspace, portfolio, wanted):
            progress(start / len(policy))
            rows, start = slice(start, start + len(frame)), start + len(frame)
            yield frame.assign(**{_POLICY: policy[rows], HOLDOUT: holdout[rows]})

    tables = _mapped(_Scorer(predictor, challengers, align, layout, columns), frames(), executor)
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


def _bandings(workspace: Workspace, portfolio: Portfolio, align: Alignment, factors: list[str]) -> list[Banding]:
    summary = portfolio.summary
    frame = portfolios.read(workspace, portfolio, [*align.names.values(), EXPOSURE])
    exposure, aligned = frame[EXPOSURE].to_numpy(), align(frame)
    bandings = [Banding.of(aligned[name], exposure, "factor") for name in factors]
    roles: dict[str, Role] = {name: "other" for name in summary.segments if name not in map(align.names.get, factors)}
    for name in summary.mapping.audit_only or []:
        roles[name] = "audit"
    for name, role in roles.items():
        bandings.append(Banding.of(portfolios.read(workspace, portfolio, [name])[name], exposure, role))
    return [*bandings, Banding.of_policy_exposure(EXPOSURE_BANDS)]
