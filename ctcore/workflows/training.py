"""Training a model and its challengers on a stored portfolio."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from pydantic import BaseModel, Field

import ctcore
from ctcore.errors import InputError
from ctcore.models.inputs import LEAST_ROWS, outcomes
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE, HOLDOUT
from ctcore.workflows import portfolios
from ctcore.workspace.store import Record, Workspace

if TYPE_CHECKING:
    from ctcore import CredibilityTransformer, ICLCredibilityTransformer

    Model = CredibilityTransformer | ICLCredibilityTransformer

# Hears what is being done, the share of the whole job done, and the learning curve so far.
Stage = Callable[[str, float, list[float]], None]


class Recipe(BaseModel, frozen=True):
    architecture: Literal["buhlmann", "base", "deep", "column"] = "buhlmann"
    members: int | None = Field(None, ge=1, le=100)
    seed: int = Field(0, ge=0, lt=2**31)
    smooth: list[str] = []
    in_context: bool = False
    fine_tune: bool = False


def check(portfolio: Record, recipe: Recipe) -> None:
    """Refuse at once what could only fail minutes later."""
    summary = portfolios.summary(portfolio)
    learning = summary.reconciliation.used.rows - summary.holdout_rows
    if not summary.holdout_rows or learning < LEAST_ROWS:
        raise InputError(
            f"The holdout ({summary.holdout}) has {summary.holdout_rows:,} rows and leaves {learning:,} to learn "
            f"from. A review needs a holdout and at least {LEAST_ROWS} other rows. Import the portfolio again with "
            "another holdout."
        )
    if recipe.architecture == "column" and (recipe.in_context or not summary.mapping.incumbent):
        raise InputError(
            "To review your own predictions, import the portfolio with an incumbent column, and leave in-context "
            "learning off."
        )
    if recipe.architecture != "column" and not summary.mapping.factors:
        raise InputError("This portfolio has no rating factors. Import it again and name some.")


def train(
    workspace: Workspace,
    portfolio: Record,
    recipe: Recipe,
    name: str | None,
    stage: Stage,
    executor: Executor | None = None,
) -> Record:
    from ctcore.models.challengers.fitted import Challengers

    workspace.actor.require("preparer")
    check(portfolio, recipe)
    mapping, frame = portfolios.summary(portfolio).mapping, learning_set(workspace, portfolio)
    claims, exposure = outcomes(frame, CLAIMS, EXPOSURE)
    columns = mapping.categorical or [], mapping.continuous or []
    facts: dict[str, Any] = {
        "architecture": recipe.architecture,
        "factors": [*columns[0], *columns[1]],
        "smooth": recipe.smooth,
    }
    facts |= {"rows": len(frame), "claims": claims.sum(), "exposure": exposure.sum()}
    with workspace.scratch() as folder:
        files = {"challengers": folder / "challengers"}
        if recipe.architecture != "column":
            share = 0.25 if recipe.in_context else 0.55
            stage("Training", 0, [])
            model: Model = _transformer(recipe).fit(
                frame,
                CLAIMS,
                EXPOSURE,
                *columns,
                smooth_cols=recipe.smooth,
                policy_col=mapping.policy or None,
                progress=lambda done, curve: stage("Training", share * done, curve),
                executor=executor,
            )
            fit = base_of(model).fit_
            facts |= fit.model_dump(include={"settings", "learning_curve", "balance"})
            facts["parameters"] = base_of(model).n_parameters_
            if recipe.in_context:
                model = ctcore.ICLCredibilityTransformer(base_of(model)).fit_icl(
                    frame,
                    CLAIMS,
                    EXPOSURE,
                    policy_col=mapping.policy or None,
                    time_col=mapping.time or None,
                    fine_tune=recipe.fine_tune,
                    progress=lambda done, _: stage("Learning from context", 0.25 + 0.3 * done, fit.learning_curve),
                )
                facts |= {"context": model.fit_.model_dump(mode="json"), "pool_hash": model.pool_hash()}
            files["model"] = folder / "model"
            model.save(files["model"])
        stage("Fitting the challengers", 0.55, facts.get("learning_curve", []))
        challengers = Challengers.fit(frame, claims, exposure, *columns, mapping.policy or None, recipe.seed)
        files["challengers"].write_text(challengers.model_dump_json(), encoding="utf-8")
        if challengers.glm and challengers.gbm:
            facts |= {"glm_penalty": challengers.glm.level_penalty, "gbm_leaves": challengers.gbm.leaves}
        name = name or default_name(portfolio, recipe)
        with workspace.changing() as change:
            record = change.add(
                "model", {"name": name, "portfolio": portfolio.id, "facts": facts}, f"Trained model {name}", files
            )
    return workspace.get("model", record)


def default_name(portfolio: Record, recipe: Recipe) -> str:
    kinds = {"buhlmann": "CT", "base": "base CT", "deep": "deep CT", "column": "supplied predictions"}
    return f"{portfolio.name}: {kinds[recipe.architecture]}{' with ICL' * recipe.in_context}"


def estimate_seconds(workspace: Workspace, portfolio: Record, recipe: Recipe) -> float:
    """For the network alone."""
    workspace.actor.require("preparer")
    check(portfolio, recipe)
    mapping = portfolios.summary(portfolio).mapping
    return _transformer(recipe).estimate_seconds(
        learning_set(workspace, portfolio), CLAIMS, EXPOSURE, mapping.categorical or [], mapping.continuous or []
    )


def learning_set(workspace: Workspace, portfolio: Record) -> pd.DataFrame:
    """Audit-only columns are never read, so they cannot reach a model."""
    mapping = portfolios.summary(portfolio).mapping
    workspace.checked_path(portfolio, "data")
    return portfolios.read(
        workspace,
        portfolio,
        [*(mapping.factors or []), mapping.policy, mapping.time, CLAIMS, EXPOSURE],
        **{HOLDOUT: False},
    )


def load(workspace: Workspace, model: Record) -> "Model":
    if "model" not in model["files"]:
        raise InputError("This needs a trained model. A column of predictions cannot price other policies.")
    return _load(workspace.checked_path(model, "model"))


def base_of(model: "Model") -> "CredibilityTransformer":
    return model if isinstance(model, ctcore.CredibilityTransformer) else model.base_ct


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


@lru_cache(maxsize=2)
def _load(path: Path) -> "Model":
    return ctcore.load_model(path)


def _transformer(recipe: Recipe) -> "CredibilityTransformer":
    assert recipe.architecture != "column"
    return ctcore.CredibilityTransformer(
        n_runs=recipe.members, architecture=recipe.architecture, random_state=recipe.seed
    )
