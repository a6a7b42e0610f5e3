"""Opens a stored model, and says what it can do without opening it."""

from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from ctcore.errors import InputError
from ctcore.predictors.predictor import Quoting, Storable
from ctcore.predictors.registry import stored_kind
from ctcore.pricing.plan import AdoptedPlan, PricePlan, ProposedPlan
from ctcore.pricing.proposed import ProposedRates
from ctcore.workspace.records import Model
from ctcore.workspace.store import Workspace

# The files of a refitted model's tested fit, and of a proposal's changes as they were made to that.
TESTED_MODEL, TESTED_PROPOSED = "tested model", "tested proposed"


def can(model: Model, ability: type[Storable]) -> bool:
    return issubclass(stored_kind(model.predictor), ability)


def require_prices(model: Model) -> None:
    """Refuse a model whose rates nobody may be charged by."""
    if not model.modelled.sets_prices:
        raise InputError(model.modelled.no_prices())


def load_prices(workspace: Workspace, model: Model, ability: type[Storable] = Quoting) -> PricePlan:
    """Open a model that is to be changed, exported or quoted from."""
    require_prices(model)
    return load(workspace, model, ability)


def needed_rival(model: Model) -> str | None:
    """Name the rival in force whose rate a model needs for every policy: its prior, or its very price."""
    if model.recipe.prior != "portfolio":
        return model.recipe.prior
    return None if can(model, Quoting) else stored_kind(model.predictor).is_rival


def history_inputs(workspace: Workspace, model: Model) -> list[str]:
    """Name the numbers on each risk's past that a model needs, if any."""
    rule = load(workspace, model).quoting.history if model.recipe.history else None
    return rule.inputs if rule else []


def load(workspace: Workspace, model: Model, ability: type[Storable] = Storable) -> PricePlan:
    """Open a model or a proposal. One that lacks `ability` is refused first, since opening can be slow."""
    if not can(model, ability):
        raise InputError(ability.lacking)
    return _plan(workspace, model, "model", "proposed")


def has_tested_fit(model: Model) -> bool:
    """Say whether a model has a second fit for its holdout. A proposal that was drafted on later data has none."""
    return model.tested is not None and (not model.is_proposal or TESTED_PROPOSED in model.files)


def load_tested(workspace: Workspace, model: Model) -> PricePlan:
    """Open the tested fit of a model that `has_tested_fit`. It prices nothing but tests."""
    return _plan(workspace, model, TESTED_MODEL, TESTED_PROPOSED)


def _plan(workspace: Workspace, model: Model, fit: str, changes: str) -> PricePlan:
    predictor = _predictor(model, workspace.path(model, fit) if fit in model.files else None)
    if model.is_proposal:
        return ProposedPlan(predictor, model.modelled, _proposed(workspace.path(model, changes)))
    if isinstance(predictor, Quoting) and predictor.own_prices:
        return AdoptedPlan(predictor, model.modelled, *predictor.own_prices)
    return PricePlan(predictor, model.modelled)


@cached(LRUCache(8), key=lambda model, path: (model.fitted, path), lock=Lock())
def _predictor(model: Model, path: Path | None) -> Storable:
    return stored_kind(model.predictor).load(path, model.modelled)


@cached(LRUCache(8), lock=Lock())
def _proposed(path: Path) -> ProposedRates:
    return ProposedRates.model_validate_json(path.read_bytes())
