"""Scores a stored portfolio, a partition at a time, into the table that `analysis.scored` describes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ctcore.analysis.banding import Banding, Role
from ctcore.analysis.layout import Layout
from ctcore.analysis.rivals import FITTED, FLAT, GBM, GLM, OUTSIDE, RIVALS
from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.models.inputs import policy_numbers
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, INCUMBENT, RIVAL, ROW
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.summary import Summary
from ctcore.predictors.challengers import Challengers
from ctcore.predictors.column import SuppliedRates
from ctcore.predictors.predictor import Credible, Predictor, Tabulated
from ctcore.pricing.plan import PricePlan
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import ITSELF, Outcomes
from ctcore.wording import capitalised
from ctcore.workflows.data import aligning
from ctcore.workflows.modelling import plans
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

IN_FLIGHT = 16  # partitions on a cluster at once
LEAST_DAYS = 350  # of business, for a portfolio's sums to be given for a year
HOLDOUT_SCORES = "holdout scores"  # the role of the table of the holdout's rows alone
_POLICY = "_policy"


Tables = dict[tuple[str, bool], pa.Table]  # by part, which is "" for the whole, and whether it is a tested fit's


def part_path(whole: Path, part: str, *, tested: bool = False) -> Path:
    return whole.with_name(role_of(part, whole.name, tested=tested))


def role_of(part: str, whole: str = "scores", *, tested: bool = False) -> str:
    return f"{'tested ' * tested}{whole} {part}".strip()


@dataclass(frozen=True)
class _Scorer:
    """Turns one partition into its rows of the scored tables. It holds no file, so it can be sent to a cluster."""

    plan: PricePlan
    tested: tuple[PricePlan, Alignment] | None  # if `plan` is a refit that has seen the holdout
    rivals: dict[str, Predictor]  # those that price from the model's factors
    supplied: dict[str, Predictor]  # those that read a column of the portfolio
    align: Alignment
    layout: Layout
    banded_columns: list[str]  # the portfolio's column for each banding
    outcomes: Outcomes
    outcome_columns: list[str]

    def __call__(self, frame: pd.DataFrame) -> Tables:
        policies = self.align.beside(frame, self.outcome_columns)
        shared = {"row": frame[ROW], "policy": frame[_POLICY], "holdout": frame[HOLDOUT]}
        for j, (banding, name) in enumerate(zip(self.layout.bandings, self.banded_columns, strict=True)):
            shared[f"band_{j}"] = banding.codes(policies[name] if banding.role == "factor" else frame[name])
            if j in self.layout.numbers:
                shared[f"value_{j}"] = policies[name].astype(np.float32)
        rates = {name: rival.predict_parts(policies, list(self.layout.parts)) for name, rival in self.rivals.items()}
        rates |= {name: {ITSELF: rival.predict(frame)} for name, rival in self.supplied.items()}

        tables = {}
        tested = self.tested[0].scores(self.tested[1].beside(frame, self.outcome_columns)) if self.tested else {}
        for part, scores in self.plan.scores(policies).items():
            claims, exposure = self.outcomes.totals(policies, part)
            table = shared | {"claims": claims, "exposure": exposure} | self.outcomes.more_columns(policies, part)
            table |= {name: rates[name][part] for name in self.layout.of_part(part).rivals if name not in scores}
            for is_tested, of_fit in ({False: scores} | ({True: tested[part]} if tested else {})).items():
                columns = pd.DataFrame(table | dict(of_fit.items()), copy=False)
                whole = pa.Table.from_pandas(columns, preserve_index=False)
                tables[part, is_tested] = whole if exposure.all() else whole.filter(exposure > 0)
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
) -> tuple[Layout, str, Outcomes]:
    """Write a portfolio's scored table to `target`, and each part's and any tested fit's beside it.

    Returns the table's layout, a phrase for its holdout, and the portfolio's outcomes. With `bandings`, only those
    factors' bands are kept, and the GLM is not scored. `write_holdout` adds the GBM.
    """
    aligning.check(workspace, model, portfolio)
    align, dataset = aligning.alignment(workspace, model, portfolio), workspace.dataset(portfolio)
    response, factors = RESPONSES[model.response].of(model.units, basis), model.training.factors
    outcomes, plan = response.outcomes(dataset, align), plans.load(workspace, model)
    rivals = Challengers.load(workspace.path(model, "challengers")).predictors(model.modelled)
    rivals.pop(GBM.id, None)
    is_reduced = bandings is not None
    if bandings is None:
        bandings = _bandings(dataset, align, factors)
        banded_columns = [EXPOSURE if banding.is_policy_exposure else banding.name for banding in bandings]
    else:
        banded_columns, rivals = [banding.name for banding in bandings], {FLAT.id: rivals[FLAT.id]}
    supplied: dict[str, Predictor] = {
        name: SuppliedRates(response, column, model.rebasing.get(name, 1.0))
        for name, column in response.supplied(portfolio.summary).items()
        # A rival that must be rebased needs the portfolio that the model learned from to have had it too.
        if name in model.rebasing or not RIVALS[name].rebased
    }
    outside = None if is_reduced else portfolio.summary.rival
    if outside and (outside.gives == response.id or (outside.serves(response.id) and OUTSIDE.id in model.rebasing)):
        supplied[OUTSIDE.id] = SuppliedRates(response, RIVAL, model.rebasing.get(OUTSIDE.id, 1.0))
    if prior := aligning.adopted_prior(workspace, model):
        supplied.pop(prior.as_rival, None)
        rivals[prior.as_rival] = SuppliedRates(response, INCUMBENT, model.rebasing.get(prior.as_rival, 1.0))
    present = {*rivals, *supplied, *([FITTED.id] if plan.changes else [])} - {plan.model.is_rival}
    holdout, phrase, by_tested_fit = aligning.holdout(workspace, model, portfolio, align)
    if by_tested_fit and is_reduced:
        raise InputError(aligning.NONE_CAN_TEST)
    tested = plans.load_tested(workspace, model) if by_tested_fit else None
    layout = _layout(model, tested or plan, basis, bandings, [name for name in RIVALS if name in present])
    layout = _with_refit(layout, plan) if tested else layout
    layout = _for_portfolio(layout, model, portfolio.summary).model_copy(update={"years": _years(dataset)})

    policy = policy_numbers(dataset.column(portfolio.summary.schema.policy or ROW))
    outcome_columns = response.columns(portfolio.summary)
    wanted = [*align.columns, *(name for name in banded_columns if name not in factors), ROW, *outcome_columns]
    wanted += [RIVAL] if OUTSIDE.id in supplied else []

    def frames() -> Iterator[pd.DataFrame]:
        start = 0
        for frame in dataset.partitions(wanted):
            progress(start / len(policy))
            rows, start = slice(start, start + len(frame)), start + len(frame)
            yield frame.assign(**{_POLICY: policy[rows], HOLDOUT: holdout[rows]})

    tested_fit = (tested, aligning.alignment(workspace, model, portfolio, tested=True)) if tested else None
    scorer = _Scorer(plan, tested_fit, rivals, supplied, align, layout, banded_columns, outcomes, outcome_columns)
    with ExitStack() as files:
        writers: dict[tuple[str, bool], Any] = {}
        for tables in _mapped(scorer, frames(), executor):
            for key, table in tables.items():
                if key not in writers:
                    writers[key] = files.enter_context(_writer(part_path(target, key[0], tested=key[1]), table.schema))
                writers[key].write_table(table)
    return layout, phrase, outcomes


def write_holdout(workspace: Workspace, model: Model, portfolio: Portfolio, layout: Layout, scores: Path) -> Layout:
    """Write the holdout's rows of `scores` beside it, with the rates of any GBM. Return the layout that then has it.

    The GBM is by far the slowest to score, and on the rows that it learned from it would only flatter itself.
    """
    gbm = Challengers.load(workspace.path(model, "challengers")).predictors(model.modelled).get(GBM.id)
    align = aligning.alignment(workspace, model, portfolio).only(aligning.trained_on(workspace, model).factors)
    dataset = workspace.dataset(portfolio)
    with pyarrow.parquet.ParquetFile(part_path(scores, ITSELF, tested=layout.has_refit)) as file:
        schema = file.schema_arrow.append(pa.field(GBM.id, pa.float64())) if gbm else file.schema_arrow
        with _writer(scores.with_name(HOLDOUT_SCORES), schema) as writer:
            for group in range(file.num_row_groups):
                table = file.read_row_group(group)
                table = table.filter(table["holdout"])
                if gbm:
                    policies = align(dataset.take(table["row"].to_numpy(), align.columns))
                    table = table.append_column(GBM.id, pa.array(gbm.predict(policies), pa.float64()))
                writer.write_table(table)
    rivals = [name for name in RIVALS if name in layout.rivals or (gbm and name == GBM.id)]
    return layout.model_copy(update={"rivals": rivals})


def _writer(path: Path, schema: pa.Schema) -> Any:
    """Open a scored table for writing. A dictionary of prices would only be built and thrown away."""
    few_values = [name for name in schema.names if name.startswith(("band_", "term_", "value_", "year", "count"))]
    return pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=few_values, write_statistics=False)


def _layout(model: Model, plan: PricePlan, basis: Basis | None, bandings: list[Banding], rivals: list[str]) -> Layout:
    def model_fields(predictor: Predictor) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if isinstance(predictor, Credible):
            fields["prior"] = predictor.prior
        if isinstance(predictor, Tabulated):
            fields["terms"] = predictor.terms
        return fields

    fields = model_fields(plan.model)
    if isinstance(plan.model, Credible):
        factors = model.training.factors
        measures = ["prior_weight", "spread", *(f"attention_{t}" for t in range(len(factors)))]
        fields |= {"factors": factors, "measures": measures, "tariff": plans.needed_rival(model)}
    if isinstance(plan.model, Credible) and (rule := plan.model.history) and rule.stages:
        fields["history"] = rule.risk
    of_parts = {"rivals": [name for name in rivals if name in (GLM.id, FLAT.id)]}
    fields["parts"] = {part: model_fields(plan.in_part(part).model) | of_parts for part in plan.parts}
    return Layout(
        bandings=bandings, rivals=rivals, response_id=model.response, basis=basis, units=model.units, **fields
    )


def _with_refit(layout: Layout, refit: PricePlan) -> Layout:
    """Add to a tested fit's layout what differs in its refit."""

    def refit_fields(part: str) -> dict[str, Any]:
        predictor = refit.in_part(part).model
        return {"refit_prior": predictor.prior if isinstance(predictor, Credible) else None}

    rule = refit.model.history if isinstance(refit.model, Credible) else None
    risk = rule.risk if rule and rule.stages else Layout.model_fields["history"].default
    parts = {part: fields | refit_fields(part) for part, fields in layout.parts.items()}
    return layout.model_copy(update=refit_fields(ITSELF) | {"has_refit": True, "parts": parts, "history": risk})


def _for_portfolio(layout: Layout, model: Model, summary: Summary) -> Layout:
    """Add what the portfolio decides: how far its levels may be named, and which rates may have seen its holdout."""
    seen = ["price"] if model.may_have_seen_holdout else []
    if summary.in_force and summary.in_force.may_have_seen_holdout:
        seen.append(summary.in_force.as_rival)
    if summary.rival and summary.rival.may_have_seen_holdout:
        seen.append(OUTSIDE.id)
    fields = {"is_rerated": summary.in_force is not None, "seen_holdout": seen}
    fields["challengers_saw_less"] = model.tested is not None and not layout.has_refit
    return layout.model_copy(update=fields | ({"least_policies": 1} if summary.rows_are_cells else {}))


def _years(dataset: Dataset) -> float | None:
    """Return how many years of business a portfolio holds, if its dates or calendar years show at least one."""
    schema = dataset.summary.schema
    if not (column := schema.cover.start or schema.time) or (times := dataset.column(column).dropna()).empty:
        return None
    if times.dtype.kind in "fiu":
        return float(times.nunique()) if (times.between(1900, 2200) & (times % 1 == 0)).all() else None
    if times.dtype.kind != "M":
        return None
    # The last date starts a period too: a day's business or, if all rows renew together, a year's.
    span = times.max() - times.min() + times.drop_duplicates().sort_values().diff().median()
    return float(span.days / DAYS_A_YEAR) if span >= pd.Timedelta(days=LEAST_DAYS) else None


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


def _bandings(dataset: Dataset, align: Alignment, factors: list[str]) -> list[Banding]:
    summary = dataset.summary
    aligned = align.only(factors).read(dataset, [EXPOSURE])
    bandings = [Banding.of(aligned[name], aligned[EXPOSURE].to_numpy(), "factor") for name in factors]
    roles: dict[str, Role] = {name: "other" for name in summary.segments if name not in map(align.names.get, factors)}
    for name in summary.schema.audit_only:
        roles[name] = "audit"
    for name, role in roles.items():
        exposure = dataset.sums(EXPOSURE, by=name)
        bandings.append(Banding.of(exposure.index.to_series(), exposure.to_numpy(), role))
    if summary.unit.is_offer:
        return bandings
    if summary.unit.is_time:
        return [*bandings, Banding.of_policy_exposure()]
    return [*bandings, Banding.of_size(aligned[EXPOSURE], summary.unit.size, capitalised(summary.unit.noun))]
