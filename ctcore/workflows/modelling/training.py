"""Training a model and its challengers on a stored portfolio."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from ctcore.analysis.layout import Sample
from ctcore.analysis.rivals import OUTSIDE, RIVALS
from ctcore.errors import InputError
from ctcore.indication.judgements import Judgements
from ctcore.models.inputs import LEAST_ROWS
from ctcore.portfolio.columns import RIVAL
from ctcore.predictors.challengers import Challengers, FittingChallengers
from ctcore.predictors.column import SuppliedRates
from ctcore.predictors.predictor import Trainable, TrainingSet
from ctcore.predictors.registry import as_applied, chosen_in, kind_for, offered
from ctcore.predictors.retention import prior_in
from ctcore.recipes import Recipe, Stage, Training
from ctcore.responses.frequency import Frequency
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import ITSELF, Response
from ctcore.responses.units import Units
from ctcore.wording import listed
from ctcore.workflows.data import rerating
from ctcore.workflows.data.aligning import require_small_enough
from ctcore.workflows.data.history import check_risk_column
from ctcore.workflows.data.outcomes import TrainingReader
from ctcore.workflows.modelling import bases, plans
from ctcore.workspace.records import Adopted, Model, Portfolio
from ctcore.workspace.store import Workspace

LONGEST_JUDGEMENTS = 70  # characters, in a name
_AS_TESTED = "The holdout plays no part in training. The fit that it tested is the one that ships."
_REFITTED = (
    "The same recipe was fitted twice. The tested fit left out the holdout, as the challengers did, and every figure "
    "on the holdout is its own. The refit learned from all rows. It is described here, and it is the one that ships."
)


def responses_for(portfolio: Portfolio) -> list[type[Response]]:
    """List what a portfolio can be reviewed for. Cost is first, since a committee decides in money."""
    fit = [response for response in RESPONSES.values() if not response.refusal(portfolio.summary)]
    return sorted(fit, key=lambda response: not response.needs_basis)


def kinds_for(portfolio: Portfolio, response: str) -> dict[str, type[Trainable]]:
    kinds = offered(response)
    return {name: kind for name, kind in kinds.items() if not kind.refusal(portfolio.summary, RESPONSES[response])}


def check(portfolio: Portfolio, recipe: Recipe) -> None:
    """Refuse at once what could only fail minutes later."""
    summary = portfolio.summary
    learning = summary.reconciliation.used.rows - summary.holdout_rows
    if not summary.holdout_rows or learning < LEAST_ROWS:
        raise InputError(
            f"The holdout ({summary.holdout}) has {summary.holdout_rows:,} rows and leaves {learning:,} to learn "
            f"from. A review needs a holdout and at least {LEAST_ROWS} other rows. Import the portfolio again with "
            "another holdout."
        )
    response = RESPONSES[recipe.response]
    if refusal := response.refusal(summary):
        raise InputError(refusal)
    kind_for(recipe)
    prior_in(recipe)
    if recipe.prior != "portfolio" and recipe.prior not in response.supplied(summary):
        raise InputError(
            f"To start from {RIVALS[recipe.prior].phrase}, the portfolio needs it as a column, for {response.title}."
        )
    if recipe.judgements != Judgements() and not response.needs_basis:
        raise InputError("A cap, development, trend and on-levelling are for cost. Model cost, or leave them out.")
    recipe.judgements.check(summary.money)
    if recipe.history:
        check_risk_column(summary, recipe.history)
    for name in (*recipe.smooth, *recipe.increasing, *recipe.decreasing):
        if name not in summary.schema.continuous:
            raise InputError(f"{name!r} is not one of this portfolio's continuous factors.")
    if both := set(recipe.increasing) & set(recipe.decreasing):
        raise InputError(f"{min(both)!r} cannot both rise and fall.")
    if refusal := chosen_in(recipe).refusal(summary, response) or kind_for(recipe).refusal(summary, response):
        raise InputError(refusal)
    if kind_for(recipe).needs_every_row:
        remedy = "Choose the default model, without history or in-context learning, or import fewer years."
        require_small_enough(portfolio, "For a model that needs every row in memory, as this one does", remedy)
    if response.needs_basis:
        bases.check_claims_fit(portfolio)


@dataclass(frozen=True)
class UnstoredModel:
    """A fitted model whose GBM challenger may still be growing. All else about it can be measured meanwhile."""

    view: Workspace  # from which `model` can be read
    model: Model  # with no GBM
    store: Callable[[], Model]  # waits for the GBM, and stores the whole


def train(
    workspace: Workspace,
    portfolio: Portfolio,
    recipe: Recipe,
    name: str | None,
    stage: Stage,
    executor: Executor | None = None,
) -> Model:
    """Fit a model and its challengers, and store them."""
    workspace.actor.require("preparer")
    with workspace.scratch() as folder:
        unstored: UnstoredModel = fit(workspace, portfolio, recipe, name, stage, executor, folder)
        return unstored.store()


# Two threads fit at once, and one leaving its own limit would otherwise lift the other's.
@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]
def fit(
    workspace: Workspace,
    portfolio: Portfolio,
    recipe: Recipe,
    name: str | None,
    stage: Stage,
    executor: Executor | None,
    folder: Path,
) -> UnstoredModel:
    """Fit a model, and write its files to a scratch folder."""
    workspace.actor.require("preparer")
    check(portfolio, recipe)
    recipe = as_applied(recipe)
    stage("Reading the claims", 0, [])
    basis = history = None
    units = Units.of(portfolio.summary)
    if RESPONSES[recipe.response].needs_basis:
        settled = bases.settled(workspace, portfolio, recipe.judgements, executor=executor, with_back_test=True)
        basis, history = settled.basis, settled.history
    response = RESPONSES[recipe.response].of(units, basis)
    learning = _training_set(workspace, portfolio, response, recipe, "learning", executor, folder)
    categorical, continuous = learning.factors
    factors, adopted = categorical + continuous, recipe.adopted and workspace.get(Adopted, recipe.adopted)
    if adopted:
        learning, factors = replace(learning, outside=rerating.rates_of(workspace, adopted.id)), adopted.inputs
    claims = learning.summed.totals[ITSELF][0]
    if not claims:
        raise InputError(
            f"The learning rows hold no {response.words.events}, so there is no {response.words.measure} to learn."
        )

    stage("Fitting the challengers", 0, [])
    fitting_challengers = Challengers.start(learning, recipe.seed)
    stage("Training", 0.1, [])
    kind, is_refitted = kind_for(recipe), _is_refitted(recipe)
    share = 0.25 if is_refitted else 0.5  # of the progress bar, for each fit
    predictor = tested = kind.fit(
        learning, recipe, lambda step, done, curve: stage(step, 0.1 + share * done, curve), executor
    )
    learned = tested_on = _described(learning, factors)
    shipped_from = learning
    if is_refitted:
        shipped_from = _training_set(workspace, portfolio, response, recipe, "all", executor, folder)
        predictor = kind.fit(
            shipped_from,
            recipe,
            lambda _, done, curve: stage("Refitting on all rows", 0.35 + share * done, curve),
            executor,
        )
        learned = _described(shipped_from, factors)
    method = predictor.method()
    sampling = kind.sampling_note(shipped_from, recipe) if shipped_from.partitions else None
    notes = [
        *method.notes,
        *filter(None, [sampling]),
        *([_REFITTED if is_refitted else _AS_TESTED] if kind.learns else []),
    ]
    stage("Fitting the challengers", 0.6, method.learning_curve)
    rebasing = {
        rival: claims / learning.total_by(partial(response.supplied_rates, column=column))
        for rival, column in response.supplied(portfolio.summary).items()
        if RIVALS[rival].rebased
    }
    if (rival := portfolio.summary.rival) and rival.gives == "premium":
        rebasing[OUTSIDE.id] = claims / learning.total_by(SuppliedRates(response, RIVAL).predict)
    model = Model(
        name=name or default_name(workspace, portfolio, recipe),
        portfolio=portfolio.id,
        predictor=predictor.id,
        response=response.id,
        training=learned,
        tested=tested_on if is_refitted else None,
        recipe=recipe,
        method=method.model_copy(update={"notes": notes}),
        basis=basis,
        units=units,
        rebasing=rebasing,
        may_have_seen_holdout=_may_have_seen_holdout(workspace, portfolio, recipe),
    )
    predictor.save(folder / "model")
    if is_refitted:
        tested.save(folder / plans.TESTED_MODEL)
    (folder / "challengers").write_text(fitting_challengers.without_gbm().model_dump_json(), encoding="utf-8")
    if history:
        (folder / "history").write_text(history.model_dump_json(), encoding="utf-8")
    files = {path.name: path for path in folder.iterdir()}
    return UnstoredModel(
        *workspace.with_unstored(model, files), partial(_store, workspace, model, files, fitting_challengers)
    )


def _store(workspace: Workspace, model: Model, files: dict[str, Path], fitting: FittingChallengers) -> Model:
    challengers = fitting()
    files["challengers"].write_text(challengers.model_dump_json(), encoding="utf-8")
    rows = (model.tested or model.training).rows
    settings = model.method.settings + challengers.settings(model.modelled, rows, fitting.drawn_from)
    model = model.model_copy(update={"method": model.method.model_copy(update={"settings": settings})})
    with workspace.changing() as change:
        return change.add(model, f"Trained model {model.name}", files)


def _is_refitted(recipe: Recipe) -> bool:
    return recipe.ship == "refit" and chosen_in(recipe).learns


def _described(training: TrainingSet, factors: list[str]) -> Training:
    claims, exposure = training.summed.totals[ITSELF]
    return Training(factors=factors, rows=sum(training.summed.rows), claims=claims, exposure=exposure)


def _may_have_seen_holdout(workspace: Workspace, portfolio: Portfolio, recipe: Recipe) -> bool:
    """Say whether a model's prices may rest on the holdout's claims, as those from outside may."""
    summary = portfolio.summary
    if recipe.adopted:
        return rerating.beside(workspace.get(Adopted, recipe.adopted), summary, None).may_have_seen_holdout
    is_column = "learned_from" in chosen_in(recipe).options
    if (in_force := summary.in_force) and in_force.as_rival == ("incumbent" if is_column else recipe.prior):
        return in_force.may_have_seen_holdout
    left_it_out = recipe.learned_from == "learning-rows" and summary.schema.holdout.by != "random"
    return is_column and not (left_it_out or recipe.learned_from == "other-data")


def _training_set(
    workspace: Workspace,
    portfolio: Portfolio,
    response: Response,
    recipe: Recipe,
    sample: Sample = "learning",
    executor: Executor | None = None,
    scratch: Path | None = None,
) -> TrainingSet:
    dataset = workspace.dataset(portfolio)
    reader = TrainingReader.of(dataset, response, None if recipe.prior == "portfolio" else recipe.prior, sample)
    if not portfolio.summary.is_partitioned:
        return reader.whole(dataset, recipe.history)
    partitions = reader.by_partition(dataset, executor, scratch)
    held = reader.whole(dataset, recipe.history) if kind_for(recipe).needs_every_row else partitions.head()
    return replace(held, partitions=partitions)


def default_name(workspace: Workspace, portfolio: Portfolio, recipe: Recipe) -> str:
    kinds = dict.fromkeys([chosen_in(recipe), kind_for(recipe)])
    name = f"{portfolio.name}: {' '.join(kind.name_for(recipe) for kind in kinds)}"
    name = name if recipe.response == Recipe().response else f"{name} for {recipe.response}"
    if recipe.adopted:
        name = f"{portfolio.name}: {workspace.get(Adopted, recipe.adopted).name}"
    name = name if recipe.ship == Recipe().ship else f"{name}, as tested"
    judged = list(recipe.judgements.described().values())
    if len("; ".join(judged)) > LONGEST_JUDGEMENTS:
        judged = [f"{listed((field.replace('_', ' ') for field in recipe.judgements.described()), 9)} set"]
    return f"{name}, with {'; '.join(judged)}" if judged else name


def estimate_seconds(workspace: Workspace, portfolio: Portfolio, recipe: Recipe) -> float | None:
    """Estimate how long training will take, or return None for a kind of model that is quick."""
    workspace.actor.require("preparer")
    check(portfolio, recipe)
    kind = chosen_in(recipe)
    if not kind.is_slow:
        return None
    # What is slow in a model of cost is its frequency, which needs no basis to time.
    response = Frequency if RESPONSES[recipe.response].needs_basis else RESPONSES[recipe.response]
    learning = _training_set(workspace, portfolio, response.of(Units.of(portfolio.summary)), recipe)
    seconds = kind.estimate_seconds(learning, recipe)
    if seconds and _is_refitted(recipe):
        seconds *= 2 + portfolio.summary.holdout_rows / len(learning.rows)
    return seconds
