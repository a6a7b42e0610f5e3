"""Training a model and its challengers on a stored portfolio, and opening it again."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ctcore.errors import InputError
from ctcore.models.inputs import LEAST_ROWS
from ctcore.portfolio.mapping import HOLDOUT
from ctcore.predictors.predictor import Experience, Method, Predictor, Recipe, Stage
from ctcore.predictors.registry import PREDICTORS, kind_for
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import Response
from ctcore.review.method import Training
from ctcore.workflows import portfolios
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

if TYPE_CHECKING:
    from ctcore.models.challengers.fitted import Challengers

P = TypeVar("P", bound=Predictor)


def kinds_for(portfolio: Portfolio, response: str) -> list[type[Predictor]]:
    return [kind for kind in PREDICTORS.values() if not kind.refusal(portfolio.summary.mapping, RESPONSES[response])]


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
    kind_for(recipe)
    if recipe.prior == "incumbent" and not summary.mapping.incumbent:
        raise InputError(
            "To start from the current tariff, import the portfolio with its predictions as the incumbent."
        )
    for name in (*recipe.smooth, *recipe.increasing, *recipe.decreasing):
        if name not in (summary.mapping.continuous or []):
            raise InputError(f"{name!r} is not one of this portfolio's continuous factors.")
    if both := set(recipe.increasing) & set(recipe.decreasing):
        raise InputError(f"{min(both)!r} cannot both rise and fall.")
    if refusal := PREDICTORS[recipe.architecture].refusal(summary.mapping, RESPONSES[recipe.response]):
        raise InputError(refusal)


def train(
    workspace: Workspace,
    portfolio: Portfolio,
    recipe: Recipe,
    name: str | None,
    stage: Stage,
    executor: Executor | None = None,
) -> Model:
    from ctcore.models.challengers.fitted import Challengers

    workspace.actor.require("preparer")
    check(portfolio, recipe)
    experience = experience_of(workspace, portfolio, RESPONSES[recipe.response])
    rows, response, (categorical, continuous) = experience.rows, experience.response, experience.factors
    claims, exposure = response.outcomes(rows)
    if not claims.any():
        raise InputError(f"The learning rows hold no claims, so there is no {response.measure} to learn.")

    stage("Training", 0, [])
    predictor = kind_for(recipe).fit(
        experience, recipe, lambda step, done, curve: stage(step, 0.55 * done, curve), executor
    )
    method = predictor.method()
    stage("Fitting the challengers", 0.55, method.learning_curve)
    policy = experience.mapping.policy or None
    challengers = Challengers.fit(rows, claims, exposure, categorical, continuous, policy, recipe.seed, response.family)
    model = Model(
        name=name or default_name(portfolio, recipe),
        portfolio=portfolio.id,
        predictor=predictor.id,
        response=response.id,
        training=Training(
            factors=categorical + continuous, rows=len(rows), claims=claims.sum(), exposure=exposure.sum()
        ),
        recipe=recipe,
        method=_with_challengers(method, challengers, experience),
    )
    with workspace.scratch() as folder:
        predictor.save(folder / "model")
        (folder / "challengers").write_text(challengers.model_dump_json(), encoding="utf-8")
        with workspace.changing() as change:
            return change.add(model, f"Trained model {model.name}", {path.name: path for path in folder.iterdir()})


def _with_challengers(method: Method, challengers: "Challengers", experience: Experience) -> Method:
    from ctcore.models.challengers.glm import MOST_CELLS

    if not (challengers.glm and challengers.gbm):
        return method
    family = experience.response.family.name
    glm = f"{family}, main effects, penalised cubic splines; levels shrunk with kappa {challengers.glm.level_penalty:g}"
    if len(experience.rows) > MOST_CELLS:
        glm += f"; learned from a sample of at most {MOST_CELLS:,} distinct rows"
    gbm = f"LightGBM, {family}, {challengers.gbm.leaves} leaves, stopped early on a tenth of the learning data"
    return method.model_copy(update={"settings": [*method.settings, ("GLM challenger", glm), ("GBM challenger", gbm)]})


def default_name(portfolio: Portfolio, recipe: Recipe) -> str:
    kinds = dict.fromkeys([PREDICTORS[recipe.architecture], kind_for(recipe)])
    name = f"{portfolio.name}: {' '.join(kind.name_for(recipe) for kind in kinds)}"
    return name if recipe.response == Recipe().response else f"{name} for {RESPONSES[recipe.response].measure}"


def estimate_seconds(workspace: Workspace, portfolio: Portfolio, recipe: Recipe) -> float | None:
    """None for a kind of predictor that is quick."""
    workspace.actor.require("preparer")
    check(portfolio, recipe)
    kind = PREDICTORS[recipe.architecture]
    if not kind.is_slow:
        return None
    return kind.estimate_seconds(experience_of(workspace, portfolio, RESPONSES[recipe.response]), recipe)


def experience_of(
    workspace: Workspace, portfolio: Portfolio, response: Response, *, holdout: bool = False
) -> Experience:
    """Audit-only columns are never read, so they cannot reach a model."""
    mapping = portfolio.summary.mapping
    columns = [*(mapping.factors or []), mapping.policy, mapping.time, *portfolios.outcome_columns(portfolio, response)]
    rows = portfolios.read(workspace, portfolio, columns, **{HOLDOUT: holdout})
    exposed = response.outcomes(rows)[1] > 0
    return Experience(rows if exposed.all() else rows[exposed], mapping, response)


def load(workspace: Workspace, model: Model, ability: type[P]) -> P:
    if not model.can(ability):
        raise InputError(ability.lacking)
    path = workspace.path(model, "model") if "model" in model.files else None
    predictor = _load(model.predictor_class, path, model.response)
    assert isinstance(predictor, ability)
    return predictor


@lru_cache(maxsize=2)
def _load(kind: type[Predictor], path: Path | None, response: str) -> Predictor:
    return kind.load(path, RESPONSES[response])


@contextmanager
def cluster(scheduler: str | None) -> Iterator[Executor | None]:
    """Dask's executor if a scheduler's address is given."""
    if not scheduler:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("A scheduler needs Dask. Install ctcore with its dask extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answered at {scheduler}.") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise InputError("Several Dask workers died on the same task. They may need more memory.") from error
