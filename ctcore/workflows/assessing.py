"""From a model and a portfolio to stored evidence, and a draft review of it."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

import ctcore
from ctcore.analysis import drivers, evidence
from ctcore.analysis.scored import Layout, Scored
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE
from ctcore.review.case import Case
from ctcore.review.thresholds import Thresholds
from ctcore.workflows import portfolios, scoring, training
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Record, Workspace, now

MOST_ROWS = 100_000  # for permutation importance
SHAP_ROWS = 150
LIBRARIES = ["torch", "lightgbm", "glum", "shap", "numpy", "pandas", "duckdb"]


def gather(
    workspace: Workspace,
    model: Record,
    portfolio: Record,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
) -> tuple[Layout, str, evidence.Evidence]:
    """Score into `target`, and work out every result table."""
    layout, holdout = scoring.score(workspace, model, portfolio, target, lambda done: progress(0.5 * done), executor)
    scored = Scored(target, layout)
    tables = evidence.from_predictions(scored)
    progress(0.7)
    if layout.prior is not None:
        from ctcore.models.shapley import shapley_values

        base, align = training.base_of(training.load(workspace, model)), scoring.alignment(workspace, model, portfolio)
        held = np.flatnonzero(scored.within("all").rows(["holdout"])["holdout"])
        rows = portfolios.read(workspace, portfolio, [*align.names.values(), CLAIMS, EXPOSURE])
        rows = rows.iloc[np.random.default_rng(0).permutation(held)[:MOST_ROWS]]
        factors, exposure = align(rows)[layout.factors], rows[EXPOSURE].to_numpy()
        tables |= evidence.from_credibility(scored, base.member_credibility_weights(factors.head(20_000)))
        importance = drivers.permutation_importance(base.predict, factors, rows[CLAIMS].to_numpy(), exposure)
        progress(0.8)
        tables["importance"] = importance.assign(
            shap=shapley_values(base, factors.head(SHAP_ROWS))[1].abs().mean().to_numpy()
        )
        tables["relativities"] = drivers.relativities(base.member_predictions, factors, exposure)
    return layout, holdout, tables


def assess(
    workspace: Workspace,
    model: Record,
    portfolio: Record,
    progress: Callable[[float], None],
    executor: Executor | None = None,
) -> Record:
    workspace.actor.require("preparer")
    with workspace.scratch() as folder:
        files = {"scores": folder / "scores", "evidence": folder / "evidence"}
        layout, holdout, tables = gather(workspace, model, portfolio, files["scores"], progress, executor)
        files["evidence"].write_bytes(evidence.to_json(tables))
        name = model.name + f", on {portfolio.name}" * (model["portfolio"] != portfolio.id)
        body = {
            "name": name,
            "model": model.id,
            "portfolio": portfolio.id,
            "layout": layout.model_dump(),
            "holdout": holdout,
        }
        body["versions"] = {"ctcore": ctcore.__version__} | {library: version(library) for library in LIBRARIES}
        with workspace.changing() as change:
            record = change.add("assessment", body, f"Scored {portfolio.name} with {model.name}", files)
    return workspace.get("assessment", record)


def open_review(workspace: Workspace, assessment: Record, thresholds: Thresholds, book: str | None = None) -> str:
    """Fixes the model, data, challengers and thresholds. Whoever imported or trained them is a preparer too."""
    workspace.actor.require("preparer")
    model = workspace.get("model", assessment["model"])
    body = {"assessment": assessment.id, "thresholds": thresholds.model_dump(), "opened": now()}
    body["book"] = (book or "").strip() or workspace.get("portfolio", model["portfolio"]).name
    importers = (workspace.get("portfolio", source["portfolio"]).author for source in (model, assessment))
    body["preparers"] = list(dict.fromkeys([workspace.actor.name.strip(), model.author, *importers]))
    with workspace.changing() as change:
        earlier = [review for review in workspace.records("review") if review.name.startswith(assessment.name)]
        taken = {review.name for review in earlier}
        names = (assessment.name + f" ({number})" * (number > 1) for number in range(1, len(earlier) + 2))
        body["name"] = next(name for name in names if name not in taken)
        return change.add("review", body, f"Opened review {body['name']}")


def subjects(workspace: Workspace, review: Review) -> tuple[Record, Record, Record]:
    """A review's assessment, model and portfolio."""
    assessment = workspace.get("assessment", review.record["assessment"])
    return assessment, workspace.get("model", assessment["model"]), workspace.get("portfolio", assessment["portfolio"])


def case_of(workspace: Workspace, review: Review) -> Case:
    assessment, _, portfolio = subjects(workspace, review)
    tables, layout = (
        read_evidence(workspace.checked_path(assessment, "evidence")),
        Layout.model_validate(assessment["layout"]),
    )
    return Case(tables, layout, portfolios.summary(portfolio), assessment["holdout"], review.thresholds)


def scored_of(workspace: Workspace, review: Review) -> Scored:
    assessment = workspace.get("assessment", review.record["assessment"])
    return Scored(workspace.path(assessment, "scores"), Layout.model_validate(assessment["layout"]))


@lru_cache(maxsize=16)
def read_evidence(path: Path) -> dict[str, pd.DataFrame]:
    """Files are named by their content, so the cache cannot go stale."""
    return evidence.from_json(path.read_bytes())
