"""From a model and a portfolio to stored evidence, and a draft review of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache
from importlib import import_module
from importlib.metadata import version
from itertools import count
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

import ctcore
from ctcore.analysis import drivers, evidence, performance
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.indication.basis import Basis
from ctcore.predictors.predictor import Credible, Quoting, Tabulated
from ctcore.pricing.effects import effects
from ctcore.review.checks.registry import CHECKS
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.workflows.data.aligning import alignment
from ctcore.workflows.modelling import bases, plans, scoring
from ctcore.workflows.pricing import books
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
    basis: Basis | None,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
) -> tuple[Layout, str, evidence.Evidence]:
    """Score into `target`, and work out every result table."""
    layout, holdout, outcomes = scoring.score(
        workspace, model, portfolio, basis, target, lambda done: progress(0.5 * done), executor
    )
    scored, plan = _scored(workspace, model, target, layout), plans.load(workspace, model)
    import_module("sklearn")  # both threads need it, and two that import it at once can each get it half made
    with ThreadPoolExecutor(1) as beside:
        from_the_scores = beside.submit(_from_the_scores, model, scored)
        from_the_model = _from_the_model(workspace, model, portfolio, scored) if plans.can(model, Quoting) else {}
        progress(0.7)
        tables = from_the_scores.result() | from_the_model
    tables |= outcomes.tables(workspace.dataset(portfolio), alignment(workspace, model, portfolio))
    tables |= plan.own_tables()
    if proposed := plan.changes:
        book = books.of(workspace, model, portfolio, scored)
        tables |= effects(book, proposed, proposed.rows(book.policies), layout)
    summaries = []
    for part in layout.parts:
        own = Scored(scoring.part_path(target, part), layout.of_part(part))
        if len(rows := own.rows(["policy", "claims", "exposure", *own.layout.models])):
            summaries.append(performance.overall(rows, own.layout.models, own.layout.family).assign(part=part))
        tables |= evidence.of_part(part, plan.in_part(part).own_tables())
    if summaries:
        tables["by_peril"] = pd.concat(summaries, ignore_index=True)
    return layout, holdout, tables


def _from_the_scores(model: Model, scored: Scored) -> evidence.Evidence:
    tables = evidence.from_predictions(scored)
    for check in CHECKS:
        if check.measure and check.applies(scored.layout):
            tables |= check.measure(scored, float(tables["overall"]["dispersion"].iloc[0]))
    return tables | evidence.from_credibility(scored) if plans.can(model, Credible) else tables


def _from_the_model(workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored) -> evidence.Evidence:
    """The tables that need the model to price changed policies."""
    plan = plans.load(workspace, model, Quoting).in_part(scored.layout.part)
    held = scored.rows(["row", "claims", "exposure"])
    held = held.iloc[np.random.default_rng(0).permutation(len(held))[:MOST_ROWS]]
    align = alignment(workspace, model, portfolio)
    rows = workspace.dataset(portfolio).take(held["row"], align.columns)
    policies, factors = align(rows), model.training.factors
    claims, exposure = held["claims"].to_numpy(), held["exposure"].to_numpy()

    def price(policies: pd.DataFrame) -> np.ndarray:
        # Shuffling can take a policy's cover away, and a nil price beside a claim has no deviance.
        prices = plan.member_rates(policies).mean(1)
        return np.asarray(np.where(prices > 0, prices, prices.mean()))

    importance = drivers.permutation_importance(price, policies, factors, claims, exposure, scored.layout.family)
    sizes = plan.shapley_values(policies.head(SHAP_ROWS))[1].abs().mean()
    return {
        "importance": importance.assign(shap=sizes.to_numpy()),
        "relativities": drivers.relativities(plan.member_rates, policies, factors, exposure),
    }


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
        basis = bases.for_portfolio(workspace, model, portfolio)
        layout, holdout, tables = gather(workspace, model, portfolio, basis, files["scores"], progress, executor)
        files |= {scoring.role_of(part): scoring.part_path(files["scores"], part) for part in layout.parts}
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


def open_review(
    workspace: Workspace,
    assessment: Assessment,
    thresholds: Thresholds,
    book: str | None = None,
    also: Sequence[str] = (),
) -> str:
    """Fixes the model, data, challengers and thresholds. Whoever imported or trained them is a preparer too, as
    are those named in `also`.
    """
    workspace.actor.require("preparer")
    model = workspace.get(Model, assessment.model)
    learned, scored = (workspace.get(Portfolio, source) for source in (model.portfolio, assessment.portfolio))
    preparers = [workspace.actor.name.strip(), model.logged_by, learned.logged_by, scored.logged_by]
    if model.is_proposal:
        preparers += [workspace.get(Model, model.fitted).logged_by, *(change.author for change in model.changes)]
    preparers += also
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


def results_of(workspace: Workspace, review: Review, part: str = "", *, with_drivers: bool = False) -> Results:
    """A part's tables are worked out when it is first asked for. Its drivers need the model, so they wait longer."""
    assessment, model, portfolio = subjects(workspace, review)
    tables, layout = read_evidence(workspace.path(assessment, "evidence")), assessment.layout.of_part(part)
    if part:
        scored = scored_of(workspace, review, part)
        if scored.totals().empty:
            raise InputError(
                f"The holdout has nothing on which to test {layout.response.words.name}. Choose another view."
            )
        of_claims = {name: tables[name] for name in ("restating",) if name in tables}
        tables = of_claims | evidence.in_part(part, tables) | _of_a_part(model, scored)
        if with_drivers:
            tables |= _drivers_of_a_part(workspace, model, portfolio, scored)
    return Results(tables, layout, portfolio.summary, assessment.holdout, review.opening.thresholds, review.paper)


# These two pass through JSON, so that a part's figures are rounded as the whole's stored ones are.
@cached(LRUCache(32), key=lambda _, scored: scored.source, lock=Lock())
def _of_a_part(model: Model, scored: Scored) -> evidence.Evidence:
    return evidence.from_json(evidence.to_json(_from_the_scores(model, scored)))


@cached(LRUCache(32), key=lambda *arguments: arguments[-1].source, lock=Lock())
def _drivers_of_a_part(workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored) -> evidence.Evidence:
    return evidence.from_json(evidence.to_json(_from_the_model(workspace, model, portfolio, scored)))


def scored_of(workspace: Workspace, review: Review, part: str = "") -> Scored:
    assessment = workspace.get(Assessment, review.opening.assessment)
    model, path = workspace.get(Model, assessment.model), workspace.path(assessment, scoring.role_of(part))
    return _scored(workspace, model, path, assessment.layout.of_part(part))


def _scored(workspace: Workspace, model: Model, path: Path, layout: Layout) -> Scored:
    if not layout.terms:
        return Scored(path, layout)
    predictor = plans.load(workspace, model).in_part(layout.part).model_as(Tabulated)
    return Scored(path, layout, variances=predictor.segment_variances())


@lru_cache(maxsize=16)
def read_evidence(path: Path) -> evidence.Evidence:
    """Files are named by their content, so the cache cannot go stale."""
    return evidence.from_json(path.read_bytes())
