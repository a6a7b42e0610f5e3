"""Turns a model and a portfolio into stored evidence, and opens a draft review of it."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import count
from pathlib import Path
from threading import Lock

import pandas as pd
from cachetools import LRUCache, cached
from threadpoolctl import threadpool_limits

import ctcore
from ctcore import parallel
from ctcore.analysis import evidence
from ctcore.analysis.banding import Banding
from ctcore.analysis.evidence import StoredTables
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.history.context import RiskContext
from ctcore.indication.basis import Basis
from ctcore.indication.build_up import BuildUp
from ctcore.portfolio.columns import ROW
from ctcore.predictors.predictor import Tabulated
from ctcore.review import registry
from ctcore.review.paper import Paper
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.adequacy.measuring import is_cost, measure_build_up
from ctcore.review.topics.adequacy.tables import RestatingTables
from ctcore.review.topics.history.naming import printable_names
from ctcore.review.topics.renewal_offers.tables import OfferTestTables
from ctcore.workflows.data import history
from ctcore.workflows.data.aligning import alignment, risk_context, trained_on
from ctcore.workflows.modelling import bases, plans, scoring
from ctcore.workflows.modelling.training import UnstoredModel
from ctcore.workflows.pricing import books
from ctcore.workspace.log import now
from ctcore.workspace.records import Adopted, Assessment, Model, OfferTest, Opening, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

LIBRARIES = ["torch", "lightgbm", "glum", "shap", "numpy", "pandas", "duckdb"]


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def gather(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    basis: Basis | None,
    target: Path,
    progress: Callable[[float], None],
    executor: Executor | None = None,
    exposure_bands: Banding | None = None,
) -> tuple[Layout, str, StoredTables]:
    """Score a portfolio into `target`, a file named "scores", and measure it.

    Returns its layout, a phrase for its holdout, and every result table.
    """
    layout, holdout, outcomes = scoring.score(
        workspace,
        model,
        portfolio,
        basis,
        target,
        lambda done: progress(0.5 * done),
        executor,
        exposure_bands=exposure_bands,
    )
    layout = scoring.add_gbm(workspace, model, portfolio, layout, target.parent, executor)
    parts = {
        part: replace(opened(workspace, model, layout, part, target.with_name), executor=executor)
        for part in ("", *layout.parts)
    }
    scored = parts.pop("")
    reviewed = _under_review(workspace, model, portfolio, scored, parts)
    import_module("sklearn")  # both threads need it, and two that import it at once can each get it half made
    with ThreadPoolExecutor(1) as beside:
        from_scores = beside.submit(registry.measure_scores, scored)
        from_model = registry.measure_model(reviewed)
        progress(0.7)
        tables = from_scores.result() | from_model
    # The response and the model each bring tables of their own, which need no measuring.
    tables |= outcomes.tables(workspace.dataset(portfolio), alignment(workspace, model, portfolio))
    tables |= reviewed.plan.own_tables()
    for part in parts:
        tables |= evidence.of_part(part, reviewed.plan.in_part(part).own_tables())
    return layout, holdout, tables


def _under_review(
    workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored, parts: Mapping[str, Scored]
) -> ModelUnderReview:
    plan, part = plans.load(workspace, model), scored.layout.part
    tested = plans.load_tested(workspace, model) if scored.tested else plan

    def policies(rows: "pd.Series", *, tested: bool = False) -> pd.DataFrame:
        align = alignment(workspace, model, portfolio, tested=tested)
        return align(workspace.dataset(portfolio).take(rows, align.columns))

    def context() -> RiskContext | None:
        if part:
            return None
        if model.recipe.history:
            return risk_context(workspace, model, portfolio)
        align = alignment(workspace, model, portfolio)
        frequency = parts["frequency"].as_tested() if "frequency" in parts else None
        return history.tried(workspace.dataset(portfolio), align, tested.model, scored.as_tested(), frequency, policies)

    def tested_context() -> RiskContext | None:
        return (
            risk_context(workspace, model, portfolio, tested=True) if scored.tested and model.recipe.history else None
        )

    def outcomes_by_part(rows: "pd.Series") -> dict[str, tuple[Floats, Floats]]:
        response, dataset = scored.layout.response, workspace.dataset(portfolio)
        align, columns = (
            alignment(workspace, model, portfolio).only(response.outcome_factors),
            response.columns(portfolio.summary),
        )
        frame = align.beside(dataset.take(rows, [*align.columns, *columns]).reset_index(names=ROW), columns)
        outcomes = response.outcomes(dataset, align)
        return {part: outcomes.totals(frame, part) for part in response.parts}

    def risk_names(column: str, rows: "pd.Series") -> list[str]:
        if model.recipe.history:
            column = history.column_in(column, trained_on(workspace, model), portfolio.summary.schema)
        return printable_names(workspace.dataset(portfolio), column, rows)

    return ModelUnderReview(
        plan=plan.in_part(part) if part else plan,
        tested=tested.in_part(part),
        factors=model.training.factors,
        scored=scored,
        parts=parts,
        policies=policies,
        book=lambda: books.for_a_proposal(workspace, model, portfolio, scored),
        history=context,
        tested_history=tested_context,
        tested_policies=partial(policies, tested=scored.tested is not None),
        risk_names=risk_names,
        outcomes_by_part=outcomes_by_part,
    )


def assess(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    progress: Callable[[float], None],
    executor: Executor | None = None,
) -> Assessment:
    """Score a portfolio with a model, and store its scores and result tables."""
    workspace.actor.require("preparer")
    with workspace.scratch() as folder:
        basis = bases.for_portfolio(workspace, model, portfolio)
        gathered = gather(workspace, model, portfolio, basis, folder / "scores", progress, executor)
        return _store(workspace, model, portfolio, folder, *gathered)


def assess_unstored(
    workspace: Workspace,
    unstored: UnstoredModel,
    portfolio: Portfolio,
    progress: Callable[[float], None],
    executor: Executor | None,
    first_look: Callable[[StoredTables, Scored, str], None],
) -> Assessment:
    """Do as `assess` does for a model that has just been fitted, and store it too once its GBM has grown.

    `first_look` is given the result tables, the scores and the holdout's phrase before the GBM is waited for.
    """
    with workspace.scratch() as folder:
        view, model, scores = unstored.view, unstored.model, folder / "scores"
        layout, holdout, tables = gather(view, model, portfolio, model.basis, scores, progress, executor)
        first_look(tables, opened(view, model, layout, "", folder.joinpath), holdout)
        model = unstored.store()
        layout = scoring.add_gbm(workspace, model, portfolio, layout, folder, executor)
        scored = replace(opened(workspace, model, layout, "", folder.joinpath), executor=executor)
        tables |= registry.measure_with_gbm(_under_review(workspace, model, portfolio, scored, {}))
        return _store(workspace, model, portfolio, folder, layout, holdout, tables)


def _store(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    folder: Path,
    layout: Layout,
    holdout: str,
    tables: StoredTables,
) -> Assessment:
    (folder / "evidence").write_bytes(evidence.to_json(tables))
    assessment = Assessment(
        name=model.name if model.portfolio == portfolio.id else f"{model.name}, on {portfolio.name}",
        model=model.id,
        portfolio=portfolio.id,
        layout=layout,
        holdout=holdout,
        versions={"ctcore": ctcore.__version__} | {library: version(library) for library in LIBRARIES},
    )
    files = {path.name: path for path in sorted(folder.iterdir()) if not path.name.startswith(parallel.DRAFT)}
    with workspace.changing() as change:
        return change.add(assessment, f"Scored {portfolio.name} with {model.name}", files)


def open_review(
    workspace: Workspace,
    assessment: Assessment,
    thresholds: Thresholds,
    book: str | None = None,
    also: Sequence[str] = (),
    measured_from: str | None = None,
) -> str:
    """Open a review, which fixes the model, data, challengers and thresholds, and return its id.

    Whoever imported or trained them is a preparer too, as are those named in `also`.
    """
    workspace.actor.require("preparer")
    model = workspace.get(Model, assessment.model)
    learned, scored = (workspace.get(Portfolio, source) for source in (model.portfolio, assessment.portfolio))
    preparers = [workspace.actor.name.strip(), model.logged_by, learned.logged_by, scored.logged_by]
    if model.is_proposal:
        preparers += [workspace.get(Model, model.fitted).logged_by, *(change.author for change in model.changes)]
    preparers += also
    for source in (model, learned, scored):
        preparers += [each.logged_by for each in sources_of(workspace, source)]
    source_name = workspace.get(Portfolio, learned.rerated_from or learned.id).name
    with workspace.changing() as change:
        taken = {opening.name for opening in workspace.records(Opening)}
        names = (f"{assessment.name} ({number})" if number > 1 else assessment.name for number in count(1))
        opening = Opening(
            name=next(name for name in names if name not in taken),
            assessment=assessment.id,
            book=_own_book(workspace, model, (book or "").strip() or source_name),
            opened=now(),
            preparers=list(dict.fromkeys(preparers)),
            thresholds=thresholds,
            measured_from=measured_from,
        )
        return change.add(opening, f"Opened review {opening.name}").id


def _own_book(workspace: Workspace, model: Model, name: str) -> str:
    """Return the book for a model's review. One that sets no prices has its own, and so displaces no price."""
    response = model.modelled
    if not (response.sets_prices or name.endswith(suffix := f" ({response.words.name})")):
        name += suffix
    for opening in workspace.records(Opening):
        if opening.book == name:
            other = workspace.get(Assessment, opening.assessment).layout.response
            if other.sets_prices != response.sets_prices:
                raise InputError(f"The book {name} is for models of {other.title}. Give this review another book.")
    return name


def sources_of(workspace: Workspace, record: Model | Portfolio) -> list[Adopted | Portfolio | Model]:
    """Return what else a record rests on: adopted rates, a portfolio before re-rating, and other models."""
    if isinstance(record, Model):
        sources: list[Adopted | Portfolio | Model] = [workspace.get(Adopted, record.adopted)] if record.adopted else []
        if record.retention_model:
            retention = workspace.get(Model, record.retention_model)
            sources += [workspace.get(Portfolio, retention.portfolio), retention]
        if record.measured_from:
            signed = workspace.get(Model, record.measured_from)
            sources += [*sources_of(workspace, signed), signed]
        return sources
    adopted = [workspace.get(Adopted, each.adopted) for each in (record.summary.in_force, record.summary.rival) if each]
    return [*adopted, *([workspace.get(Portfolio, record.rerated_from)] if record.rerated_from else [])]


def subjects(workspace: Workspace, review: Review) -> tuple[Assessment, Model, Portfolio]:
    """Return the records that a review is of."""
    assessment = workspace.get(Assessment, review.opening.assessment)
    return assessment, workspace.get(Model, assessment.model), workspace.get(Portfolio, assessment.portfolio)


def results_of(workspace: Workspace, review: Review, part: str = "", *, with_drivers: bool = False) -> Results:
    """Return what a review's checks and sections are written from, for the whole or for one part.

    A part's tables are worked out when it is first asked for. Its drivers need the model, so they wait longer.
    """
    assessment, model, portfolio = subjects(workspace, review)
    tables, layout = read_evidence(workspace.path(assessment, "evidence")), assessment.layout.of_part(part)
    if part:
        scored = scored_of(workspace, review, part)
        if scored.totals().empty:
            raise InputError(f"The holdout has nothing on which to test {layout.words.name}. Choose another view.")
        of_claims = evidence.stored_together([RestatingTables.from_stored(tables)])
        tables = of_claims | evidence.in_part(part, tables) | _of_a_part(scored)
        if with_drivers:
            tables |= _drivers_of_a_part(workspace, model, portfolio, scored)
    tables = tables | build_up_tables(review.paper, layout, portfolio, lambda: scored_of(workspace, review))
    if (tests := review.paper.offer_tests) and not part:
        tables = tables | offer_test_tables(workspace, workspace.get(OfferTest, tests[-1].test)).to_stored()
    return Results(tables, layout, portfolio.summary, assessment.holdout, review.opening.thresholds, review.paper)


def build_up_tables(paper: Paper, layout: Layout, portfolio: Portfolio, scored: Callable[[], Scored]) -> StoredTables:
    """Return the sums for a paper's build-up, if it has one."""
    if (target := paper.target) and target.build_up and is_cost(layout) and portfolio.summary.money.has_premium:
        # One that was carried over from another review may not fit this one, as its findings then say.
        with suppress(InputError):
            return built_up(scored(), target.build_up)
    return {}


def offer_test_tables(workspace: Workspace, test: OfferTest) -> OfferTestTables:
    """Read the result of a test of renewal offers."""
    stored = read_evidence(workspace.path(test, "evidence"))
    tables = OfferTestTables.from_stored(stored | {"offer_terms": pd.DataFrame({"statement": test.terms})})
    assert tables
    return tables


@cached(LRUCache(16), key=lambda scored, build_up: (scored.source, build_up), lock=Lock())
def built_up(scored: Scored, build_up: BuildUp) -> StoredTables:
    """Return a review's sums for a build-up, or refuse one that does not fit it."""
    return evidence.rounded_as_stored(measure_build_up(scored, build_up).to_stored())


@cached(LRUCache(32), key=lambda scored: scored.source, lock=Lock())
def _of_a_part(scored: Scored) -> StoredTables:
    return evidence.rounded_as_stored(registry.measure_scores(scored))


@cached(LRUCache(32), key=lambda *arguments: arguments[-1].source, lock=Lock())
def _drivers_of_a_part(workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored) -> StoredTables:
    return evidence.rounded_as_stored(registry.measure_model(_under_review(workspace, model, portfolio, scored, {})))


def scored_of(workspace: Workspace, review: Review, part: str = "") -> Scored:
    """Return a review's scored table, or one part's."""
    assessment = workspace.get(Assessment, review.opening.assessment)
    model = workspace.get(Model, assessment.model)
    locate = partial(workspace.path, assessment)
    has_holdout = any(role.startswith(scoring.HOLDOUT_SCORES) for role in assessment.files)
    return opened(workspace, model, assessment.layout, part, locate, has_holdout=has_holdout)


def opened(
    workspace: Workspace,
    model: Model,
    whole: Layout,
    part: str,
    locate: Callable[[str], Path],
    *,
    has_holdout: bool = True,
) -> Scored:
    """Open the scored table of a model or of one part, with any tested fit's. `locate` finds a file by its role."""
    layout = whole.of_part(part)

    def of_fit(*, tested: bool) -> Scored:
        path = scoring.source_of(locate, whole, scoring.role_of(part, tested=tested))
        is_tested = tested or not layout.has_refit
        holdout = (
            scoring.source_of(locate, whole, scoring.HOLDOUT_SCORES) if has_holdout and is_tested and not part else None
        )
        if not layout.terms:
            return Scored(path, layout, holdout_source=holdout)
        plan = plans.load_tested(workspace, model) if tested else plans.load(workspace, model)
        variances = plan.in_part(part).model_as(Tabulated).segment_variances()
        return Scored(path, layout, variances=variances, holdout_source=holdout)

    return replace(of_fit(tested=False), tested=of_fit(tested=True) if layout.has_refit else None)


@cached(LRUCache(16), lock=Lock())
def read_evidence(path: Path) -> StoredTables:
    """Read stored result tables. Files are named by their content, so the cache cannot go stale."""
    return evidence.from_json(path.read_bytes())
