"""Scores a stored portfolio, a partition at a time, into the table that `analysis.scored` describes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ctcore.analysis.banding import EXPOSURE_BANDS, Banding, Role
from ctcore.analysis.layout import Layout
from ctcore.analysis.rivals import GBM, RIVALS
from ctcore.indication.basis import Basis
from ctcore.models.inputs import policy_numbers
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, ROW
from ctcore.portfolio.summary import Summary
from ctcore.predictors.predictor import Composite, Credible, Predictor, Tabulated
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import Response
from ctcore.workflows.data import aligning, experience, portfolios
from ctcore.workflows.data.aligning import Alignment
from ctcore.workflows.modelling import training
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

if TYPE_CHECKING:
    from ctcore.predictors.challenging import AnyChallengers

IN_FLIGHT = 16  # partitions on a cluster at once
_POLICY, _GBM = "_policy", "_gbm"


Tables = dict[str, pa.Table]  # by part; the whole is under ""


def part_path(whole: Path, part: str) -> Path:
    return whole.with_name(role_of(part, whole.name))


def role_of(part: str, whole: str = "scores") -> str:
    return f"{whole} {part}".strip()


@dataclass(frozen=True)
class _Scorer:
    predictor: Predictor
    challengers: "AnyChallengers"
    align: Alignment
    layout: Layout
    columns: list[str]  # the portfolio's column for each banding
    response: Response  # with the portfolio's claims
    summary: Summary
    rebasing: dict[str, float]

    def __call__(self, frame: pd.DataFrame) -> Tables:
        policies, parts = self.align.beside(frame, self.response.columns(self.summary)), list(self.layout.parts)
        shared = {"row": frame[ROW], "policy": frame[_POLICY], "holdout": frame[HOLDOUT]}
        for j, (banding, name) in enumerate(zip(self.layout.bandings, self.columns, strict=True)):
            shared[f"band_{j}"] = banding.codes(policies[name] if banding.role == "factor" else frame[name])
            if j in self.layout.numbers:
                shared[f"value_{j}"] = policies[name].astype(np.float32)
        rates = self.challengers.predict(policies, parts)
        rates[""] |= {GBM.id: frame[_GBM].to_numpy()} if _GBM in frame else {}
        for rival, column in self.response.supplied(self.summary).items():
            rates[""][rival] = self.rebasing.get(rival, 1.0) * self.response.supplied_rates(frame, column)
        if isinstance(self.predictor, Composite):
            scores = self.predictor.scores_by_part(policies, parts)
        else:
            scores = {"": self.predictor.scores(policies)}

        tables, responses = {}, {"": self.response} | self.response.parts
        for part, own in scores.items():
            claims, exposure = responses[part].outcomes(policies)
            table = shared | {"claims": claims, "exposure": exposure} | responses[part].more_columns(policies)
            table |= {name: rates[part][name] for name in self.layout.of_part(part).rivals if name not in own}
            table |= dict(own.items())
            whole = pa.Table.from_pandas(pd.DataFrame(table, copy=False), preserve_index=False)
            tables[part] = whole if exposure.all() else whole.filter(exposure > 0)
        return tables


def score(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    basis: Basis | None,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
    bandings: list[Banding] | None = None,
) -> tuple[Layout, str, Response]:
    """Returns the table's layout, a phrase for its holdout, and the response with the portfolio's claims. Each part's
    table is written beside `target`. With `bandings`, only those factors' bands are kept, and no challenger is scored.
    """
    from ctcore.predictors import challenging

    aligning.check(workspace, model, portfolio)
    align, summary = aligning.alignment(workspace, model, portfolio), portfolio.summary
    response = experience.with_claims(workspace, portfolio, RESPONSES[model.response].on(basis), align)
    predictor, factors = training.load(workspace, model, Predictor), model.training.factors
    challengers = challenging.load(workspace.path(model, "challengers"), response)
    if bandings is None:
        bandings = _bandings(workspace, portfolio, align, factors)
        columns = [*(banding.name for banding in bandings[:-1]), EXPOSURE]
    else:
        columns = [banding.name for banding in bandings]
        challengers = challengers.model_copy(update={"glm": None, "gbm": None})
    # A rival that must be rebased needs the portfolio that the model learned from to have had it too.
    present = {name: name in model.rebasing or not RIVALS[name].rebased for name in response.supplied(summary)}
    present |= {"gbm": bool(challengers.gbm), "glm": bool(challengers.glm), "flat": True}
    present |= {"fitted": bool(model.parent), predictor.is_rival: False}
    layout = _layout(model, predictor, response, bandings, [name for name in RIVALS if present.get(name)])

    holdout, phrase = aligning.holdout(workspace, model, portfolio, align)
    policy = policy_numbers(portfolios.read(workspace, portfolio, [summary.mapping.policy or ROW]).iloc[:, 0])
    wanted = [*align.columns, *(name for name in columns if name not in factors), ROW, *response.columns(summary)]

    # The GBM is by far the slowest to score, and on the rows that it learned from it would only flatter itself.
    gbm = challengers.gbm

    def frames() -> Iterator[pd.DataFrame]:
        start = 0
        for frame in portfolios.partitions(workspace, portfolio, wanted):
            progress(start / len(policy))
            rows, start = slice(start, start + len(frame)), start + len(frame)
            frame = frame.assign(**{_POLICY: policy[rows], HOLDOUT: holdout[rows]})
            if gbm:
                held = frame[frame[HOLDOUT]]
                frame[_GBM] = pd.Series(gbm.predict(align.only(factors)(held)), held.index)
            yield frame

    scorer = _Scorer(
        predictor,
        challengers.model_copy(update={"gbm": None}),
        align,
        layout,
        columns,
        response,
        summary,
        model.rebasing,
    )
    with ExitStack() as files:
        writers: dict[str, Any] = {}
        for tables in _mapped(scorer, frames(), executor):
            for part, table in tables.items():
                if part not in writers:
                    writers[part] = files.enter_context(_writer(part_path(target, part), table.schema))
                writers[part].write_table(table)
    return layout, phrase, response


def _writer(path: Path, schema: pa.Schema) -> Any:
    """A dictionary of prices would only be built and thrown away."""
    few_values = [name for name in schema.names if name.startswith(("band_", "term_", "value_", "year", "count"))]
    return pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=few_values, write_statistics=False)


def _layout(
    model: Model, predictor: Predictor, response: Response, bandings: list[Banding], rivals: list[str]
) -> Layout:
    def own_fields(of: Predictor) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if model.can(Credible) and isinstance(of, Credible):
            fields["prior"] = of.prior
        if model.can(Tabulated) and isinstance(of, Tabulated):
            fields["terms"] = of.terms
        return fields

    fields = own_fields(predictor)
    if model.can(Credible):
        factors = model.training.factors
        measures = ["prior_weight", "spread", *(f"attention_{t}" for t in range(len(factors)))]
        fields |= {"factors": factors, "measures": measures, "tariff": model.tariff}
    if isinstance(predictor, Composite):
        for_parts = {"rivals": [name for name in rivals if name in ("glm", "flat")]}
        fields["parts"] = {part: own_fields(predictor.in_part(part)) | for_parts for part in response.parts}
    return Layout(bandings=bandings, rivals=rivals, response_id=response.id, basis=response.basis, **fields)


def _mapped(scorer: _Scorer, frames: Iterable[pd.DataFrame], executor: Executor | None) -> Iterator[Tables]:
    if executor is None:
        yield from map(scorer, frames)
        return
    waiting: deque[Future[Tables]] = deque()
    for frame in frames:
        waiting.append(executor.submit(scorer, frame))
        if len(waiting) == IN_FLIGHT:
            yield waiting.popleft().result()
    yield from (future.result() for future in waiting)


def _bandings(workspace: Workspace, portfolio: Portfolio, align: Alignment, factors: list[str]) -> list[Banding]:
    summary = portfolio.summary
    aligned = align.only(factors).read(workspace, portfolio, [EXPOSURE])
    exposure = aligned[EXPOSURE].to_numpy()
    bandings = [Banding.of(aligned[name], exposure, "factor") for name in factors]
    roles: dict[str, Role] = {name: "other" for name in summary.segments if name not in map(align.names.get, factors)}
    for name in summary.mapping.audit_only or []:
        roles[name] = "audit"
    for name, role in roles.items():
        bandings.append(Banding.of(portfolios.read(workspace, portfolio, [name])[name], exposure, role))
    return [*bandings, Banding.of_policy_exposure(EXPOSURE_BANDS)]
