"""From a model and a portfolio to stored evidence, and a draft review of it."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import lru_cache
from importlib.metadata import version
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import ctcore
from ctcore.analysis import drivers, evidence
from ctcore.analysis.scored import Layout, Scored
from ctcore.portfolio.mapping import ROW
from ctcore.predictors.predictor import Credible, Quoting, Tabulated
from ctcore.review.checks.registry import CHECKS
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.workflows import portfolios, scoring, training
from ctcore.workflows.aligning import alignment
from ctcore.workspace.log import now
from ctcore.workspace.records import Assessment, Model, Opening, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

MOST_ROWS = 100_000  # for permutation importance
SHAP_ROWS = 150
LIBRARIES = ["torch", "lightgbm", "glum", "shap", "numpy", "pandas", "duckdb"]


def gather(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
) -> tuple[Layout, str, evidence.Evidence]:
    """Score into `target`, and work out every result table."""
    layout, holdout = scoring.score(workspace, model, portfolio, target, lambda done: progress(0.5 * done), executor)
    scored = _scored(workspace, model, target, layout)
    tables = evidence.from_predictions(scored)
    for check in CHECKS:
        if check.measure:
            tables |= check.measure(scored, float(tables["overall"]["dispersion"].iloc[0]))
    progress(0.7)
    if model.can(Quoting):
        tables |= _from_the_model(workspace, model, portfolio, scored)
    return layout, holdout, tables


def _from_the_model(workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored) -> evidence.Evidence:
    """The tables that need the model to price changed policies."""
    predictor, align = training.load(workspace, model, Quoting), alignment(workspace, model, portfolio)
    held = scored.rows(["row", "claims", "exposure"])
    held = held.iloc[np.random.default_rng(0).permutation(len(held))[:MOST_ROWS]]
    rows = portfolios.read(workspace, portfolio, [*align.names.values(), ROW]).set_index(ROW).loc[held["row"]]
    policies, factors = align(rows), model.training.factors
    claims, exposure = held["claims"].to_numpy(), held["exposure"].to_numpy()

    def price(policies: pd.DataFrame) -> np.ndarray:
        return np.asarray(predictor.member_predictions(policies).mean(1))

    importance = drivers.permutation_importance(price, policies, factors, claims, exposure, scored.layout.family)
    sizes = predictor.shapley_values(policies.head(SHAP_ROWS))[1].abs().mean()
    tables = {
        "importance": importance.assign(shap=sizes.to_numpy()),
        "relativities": drivers.relativities(predictor.member_predictions, policies, factors, exposure),
    }
    if isinstance(predictor, Credible):
        tables |= evidence.from_credibility(scored)
    if isinstance(predictor, Tabulated):
        tables |= predictor.own_tables()
    return tables


def assess(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    progress: Callable[[float], None],
    executor: Executor | None = None,
) -> Assessment:
    workspace.actor.require("preparer")
    with workspace.scratch() as folder:
        files = {"scores": folder / "scores", "evidence": folder / "evidence"}
        layout, holdout, tables = gather(workspace, model, portfolio, files["scores"], progress, executor)
        files["evidence"].write_bytes(evidence.to_json(tables))
        assessment = Assessment(
            name=model.name if model.portfolio == portfolio.id else f"{model.name}, on {portfolio.name}",
            model=model.id,
            portfolio=portfolio.id,
            layout=layout,
            holdout=holdout,
            versions={"ctcore": ctcore.__version__} | {library: version(library) for library in LIBRARIES},
        )
        with workspace.changing() as change:
            return change.add(assessment, f"Scored {portfolio.name} with {model.name}", files)


def open_review(workspace: Workspace, assessment: Assessment, thresholds: Thresholds, book: str | None = None) -> str:
    """Fixes the model, data, challengers and thresholds. Whoever imported or trained them is a preparer too."""
    workspace.actor.require("preparer")
    model = workspace.get(Model, assessment.model)
    learned, scored = (workspace.get(Portfolio, source) for source in (model.portfolio, assessment.portfolio))
    preparers = [workspace.actor.name.strip(), model.logged_by, learned.logged_by, scored.logged_by]
    with workspace.changing() as change:
        taken = {opening.name for opening in workspace.records(Opening)}
        names = (f"{assessment.name} ({number})" if number > 1 else assessment.name for number in count(1))
        opening = Opening(
            name=next(name for name in names if name not in taken),
            assessment=assessment.id,
            book=(book or "").strip() or learned.name,
            opened=now(),
            preparers=list(dict.fromkeys(preparers)),
            thresholds=thresholds,
        )
        return change.add(opening, f"Opened review {opening.name}").id


def subjects(workspace: Workspace, review: Review) -> tuple[Assessment, Model, Portfolio]:
    assessment = workspace.get(Assessment, review.opening.assessment)
    return assessment, workspace.get(Model, assessment.model), workspace.get(Portfolio, assessment.portfolio)


def results_of(workspace: Workspace, review: Review) -> Results:
    assessment, _, portfolio = subjects(workspace, review)
    tables, thresholds = read_evidence(workspace.path(assessment, "evidence")), review.opening.thresholds
    return Results(tables, assessment.layout, portfolio.summary, assessment.holdout, thresholds, review.paper)


def scored_of(workspace: Workspace, review: Review) -> Scored:
    assessment = workspace.get(Assessment, review.opening.assessment)
    model = workspace.get(Model, assessment.model)
    return _scored(workspace, model, workspace.path(assessment, "scores"), assessment.layout)


def _scored(workspace: Workspace, model: Model, path: Path, layout: Layout) -> Scored:
    kind = model.predictor_class
    variance = kind.segment_variance(workspace.path(model, "model")) if issubclass(kind, Tabulated) else None
    return Scored(path, layout, variance_of=variance)


@lru_cache(maxsize=16)
def read_evidence(path: Path) -> evidence.Evidence:
    """Files are named by their content, so the cache cannot go stale."""
    return evidence.from_json(path.read_bytes())
