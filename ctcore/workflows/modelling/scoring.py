"""Scores a stored portfolio, a partition at a time, into the table that `analysis.scored` describes."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ctcore import parallel
from ctcore.analysis.banding import Banding
from ctcore.analysis.layout import Layout
from ctcore.analysis.rivals import FITTED, FLAT, GBM, GLM, OUTSIDE, RIVALS
from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.models.inputs import policy_numbers
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, INCUMBENT, RIVAL, ROW
from ctcore.portfolio.dataset import Partition
from ctcore.portfolio.summary import Summary
from ctcore.predictors.challengers import Challengers
from ctcore.predictors.column import SuppliedRates
from ctcore.predictors.predictor import Credible, Predictor, Tabulated
from ctcore.pricing.plan import PricePlan
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import ITSELF, Outcomes
from ctcore.workflows.data import aligning
from ctcore.workflows.modelling import plans
from ctcore.workflows.modelling.bandings import bandings_of, years_of
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

MOST_SCORED = 750_000  # rows at a time, times about the number of tables that each makes
ROW_GROUP = 125_000  # rows; DuckDB gives each to one thread
HOLDOUT_SCORES = "holdout scores"  # the role of the table of the holdout's rows alone
_POLICY = "_policy"


Tables = dict[str, pa.Table]  # by role


def role_of(part: str, *, tested: bool = False) -> str:
    """Name a scored table's file, among those of an assessment."""
    return f"{'tested scores' if tested else 'scores'} {part}".strip()


def source_of(locate: Callable[[str], Path], layout: Layout, role: str) -> Path | tuple[Path, ...]:
    """Find a scored table's file or, for a partitioned portfolio, one for each partition."""
    return tuple(locate(_numbered(role, number)) for number in range(layout.partitions)) or locate(role)


def _numbered(role: str, number: int) -> str:
    return f"{role} #{number}"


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
    with_holdout: bool  # whether to make the table of the holdout's rows alone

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
            fits = [(False, scores), (True, tested[part])] if tested else [(False, scores)]
            for is_tested, of_fit in fits:
                columns = pd.DataFrame(table | dict(of_fit.items()), copy=False)
                whole = pa.Table.from_pandas(columns, preserve_index=False)
                tables[role_of(part, tested=is_tested)] = whole if exposure.all() else whole.filter(exposure > 0)
        if self.with_holdout:
            of_test = tables[role_of(ITSELF, tested=bool(tested))]
            tables[HOLDOUT_SCORES] = of_test.filter(of_test["holdout"])
        return tables

    def pieces(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Cut rows up for scoring. Every part has tables of its own, so the more parts, the fewer rows at a time."""
        size = MOST_SCORED // (3 + len(self.layout.parts))
        return (frame.iloc[first : first + size] for first in range(0, max(len(frame), 1), size))

    def write(self, task: tuple[Partition, np.ndarray], columns: list[str], policy: str, folder: Path) -> None:
        """Score a partition of whole policies, given with its holdout's flags, into files of its own."""
        partition, holdout = task
        frame = partition.read([*columns, policy])
        numbers = policy_numbers(frame[policy]) + 2 * partition.first
        scorer = replace(self, outcomes=self.outcomes.within(partition))
        pieces = map(scorer, self.pieces(frame.assign(**{_POLICY: numbers, HOLDOUT: holdout})))
        _write_tables(pieces, lambda role: folder / _numbered(role, partition.number))


def score(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    basis: Basis | None,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
    bandings: list[Banding] | None = None,
    exposure_bands: Banding | None = None,
) -> tuple[Layout, str, Outcomes]:
    """Write a portfolio's scored table to `target`, and each part's and any tested fit's beside it.

    Returns the table's layout, a phrase for its holdout, and the portfolio's outcomes. With `bandings`, only those
    factors' bands are kept, and the GLM is not scored. `add_gbm` adds the GBM. `exposure_bands` are those of the
    rows' own exposure in a review that is being worked out again.
    """
    aligning.check(workspace, model, portfolio)
    align, dataset = aligning.alignment(workspace, model, portfolio), workspace.dataset(portfolio)
    response, factors = RESPONSES[model.response].of(model.units, basis), model.training.factors
    outcomes, plan = response.outcomes(dataset, align), plans.load(workspace, model)
    rivals = Challengers.load(workspace.path(model, "challengers")).predictors(model.modelled)
    rivals.pop(GBM.id, None)
    is_reduced = bandings is not None
    if bandings is None:
        bandings = bandings_of(dataset, align, factors, executor)
        bandings = [exposure_bands if exposure_bands and each.is_policy_exposure else each for each in bandings]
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
    parts, is_partitioned = dataset.parts(), portfolio.summary.is_partitioned
    fields = {"years": years_of(dataset, executor), "partitions": len(parts) if is_partitioned else 0}
    layout = _for_portfolio(layout, model, portfolio.summary).model_copy(update=fields)

    outcome_columns, policy = response.columns(portfolio.summary), portfolio.summary.schema.policy or ROW
    wanted = [*align.columns, *(name for name in banded_columns if name not in factors), ROW, *outcome_columns]
    wanted += [RIVAL] if OUTSIDE.id in supplied else []
    tested_fit = (tested, aligning.alignment(workspace, model, portfolio, tested=True)) if tested else None
    scorer = _Scorer(
        plan, tested_fit, rivals, supplied, align, layout, banded_columns, outcomes, outcome_columns, not is_reduced
    )
    places = [slice(part.first, part.first + part.rows) for part in parts]
    if is_partitioned:
        write = partial(scorer.write, columns=wanted, policy=policy, folder=target.parent)
        tasks = [(part, holdout[rows]) for part, rows in zip(parts, places, strict=True)]
        for done, _ in enumerate(parallel.mapped(write, tasks, executor), 1):
            progress(done / len(parts))
        return layout, phrase, outcomes

    numbers = policy_numbers(dataset.column(policy))
    frames = (
        part.read(wanted).assign(**{_POLICY: numbers[rows], HOLDOUT: holdout[rows]})
        for part, rows in zip(parts, places, strict=True)
    )

    def scored() -> Iterator[Tables]:
        pieces, done = (piece for frame in frames for piece in scorer.pieces(frame)), 0
        for tables in parallel.mapped(scorer, pieces, executor):
            progress((done := done + len(tables[role_of(ITSELF)])) / len(numbers))
            yield tables

    _write_tables(scored(), target.with_name)
    return layout, phrase, outcomes


def add_gbm(
    workspace: Workspace, model: Model, portfolio: Portfolio, layout: Layout, folder: Path, executor: Executor | None
) -> Layout:
    """Add any GBM's rates to the holdout's table in a folder, and return the layout that then has it.

    The GBM is by far the slowest to score, and on the rows that it learned from it would only flatter itself.
    """
    if not (gbm := Challengers.load(workspace.path(model, "challengers")).predictors(model.modelled).get(GBM.id)):
        return layout
    align = aligning.alignment(workspace, model, portfolio).only(aligning.trained_on(workspace, model).factors)
    dataset = workspace.dataset(portfolio)
    if layout.partitions:
        list(parallel.mapped(partial(_add_gbm_to, gbm, align, folder), dataset.parts(), executor))
    else:
        _add_rates(gbm, lambda rows: align(dataset.take(rows, align.columns)), folder / HOLDOUT_SCORES)
    return layout.model_copy(update={"rivals": [name for name in RIVALS if name in (*layout.rivals, GBM.id)]})


def _add_gbm_to(gbm: Predictor, align: Alignment, folder: Path, partition: Partition) -> None:
    frame = partition.read([*align.columns, ROW]).set_index(ROW)
    _add_rates(gbm, lambda rows: align(frame.loc[rows]), folder / _numbered(HOLDOUT_SCORES, partition.number))


def _add_rates(gbm: Predictor, policies: Callable[[np.ndarray], pd.DataFrame], path: Path) -> None:
    table = pyarrow.parquet.read_table(path)
    if GBM.id not in table.column_names:  # as it is if a worker died just after writing it
        rates = gbm.predict(policies(table["row"].to_numpy()))
        _write_tables([{path.name: table.append_column(GBM.id, pa.array(rates, pa.float64()))}], path.with_name)


def _write_tables(pieces: Iterable[Tables], locate: Callable[[str], Path]) -> None:
    """Write each role's table, piece by piece. Each file appears whole or not at all."""
    with ExitStack() as files:
        writers: dict[str, Any] = {}
        for tables in pieces:
            for role, table in tables.items():
                if role not in writers:
                    draft = files.enter_context(parallel.written_whole(locate(role)))
                    writers[role] = files.enter_context(_writer(draft, table.schema))
                writers[role].write_table(table, ROW_GROUP)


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
    fields = {"is_rerated": summary.in_force is not None, "seen_holdout": seen, "time": summary.schema.time}
    fields["challengers_saw_less"] = model.tested is not None and not layout.has_refit
    return layout.model_copy(update=fields | ({"least_policies": 1} if summary.rows_are_cells else {}))
