"""Every kind of predictor."""

from ctcore.errors import InputError
from ctcore.predictors.adopted import AdoptedPredictor
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.predictors.column import Column
from ctcore.predictors.cost import CostPredictor
from ctcore.predictors.glm import GLMPredictor
from ctcore.predictors.history import CostWithHistory, FrequencyWithHistory
from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import Storable, Trainable
from ctcore.predictors.published_cost import BaseCost, DeepCost, InContextCost
from ctcore.predictors.retention import RetentionPredictor
from ctcore.predictors.transformers import Base, Deep, Gated
from ctcore.recipes import Recipe

# Those that a user can choose, in the order offered.
PREDICTORS: dict[str, type[Trainable]] = {
    kind.id: kind for kind in (BuhlmannPredictor, Base, Deep, GLMPredictor, Column)
}
_NOT_OFFERED: dict[str, type[Trainable]] = {
    kind.id: kind
    for kind in (
        InContext,
        Gated,
        CostPredictor,
        BaseCost,
        DeepCost,
        InContextCost,
        AdoptedPredictor,
        FrequencyWithHistory,
        CostWithHistory,
        RetentionPredictor,
    )
}
# Where a choice means another kind for another response.
_FOR_RESPONSE: dict[tuple[str, str], type[Trainable]] = {
    (BuhlmannPredictor.id, "cost"): CostPredictor,
    (Base.id, "cost"): BaseCost,
    (Deep.id, "cost"): DeepCost,
    (InContext.id, "cost"): InContextCost,
}
# Where a response has a kind of its own, in place of the default, and no other.
_ONLY_KIND: dict[str, type[Trainable]] = {"retention": RetentionPredictor}

_PARTICULAR = {
    "sensitivity": "a sensitivity to price",
    "prior_sensitivity": "a sensitivity to price",
    "prior_sd": "a sensitivity to price",
    "price_differences": "a sensitivity to price",
    "in_context": "in-context learning",
    "history": "each risk's history",
    "interactions": "a choice of interactions",
    "prior": "a tariff as its prior",
    "increasing": "a direction enforced",
    "decreasing": "a direction enforced",
}


def stored_kind(name: str) -> type[Storable]:
    return (_NOT_OFFERED | PREDICTORS)[name]


def offered(response: str) -> dict[str, type[Trainable]]:
    if response in _ONLY_KIND:
        return {Recipe().architecture: _ONLY_KIND[response]}
    return {name: _FOR_RESPONSE.get((name, response), kind) for name, kind in PREDICTORS.items()}


def chosen_in(recipe: Recipe) -> type[Trainable]:
    """Return the kind that a recipe names, before any in-context learning."""
    if recipe.response in _ONLY_KIND and (recipe.adopted or recipe.architecture not in offered(recipe.response)):
        raise InputError(f"There is one kind of model for {recipe.response}. Leave out the choice of another.")
    return AdoptedPredictor if recipe.adopted else offered(recipe.response)[recipe.architecture]


def as_applied(recipe: Recipe) -> Recipe:
    """Drop the options that its kind would ignore, so that no record claims them."""
    kind = chosen_in(recipe)
    ignored = {"members", "smooth", "learned_from"} - set(kind.options)
    if "interactions" in kind.options and recipe.interactions != "network":
        ignored.add("members")  # only networks differ between members
    if not kind.learns:
        ignored.add("ship")
    if not recipe.in_context:
        ignored.add("fine_tune")
    return recipe.model_copy(update={name: getattr(Recipe(), name) for name in ignored})


def kind_for(recipe: Recipe) -> type[Trainable]:
    kind = chosen_in(recipe)
    for option, words in _PARTICULAR.items():
        if getattr(recipe, option) != getattr(Recipe(), option) and option not in kind.options:
            is_default = recipe.architecture == Recipe().architecture and not recipe.adopted
            remedy = (
                "Leave that out"
                if is_default or "sensitivity" in words
                else "Leave that out, or choose the default model"
            )
            raise InputError(f"{kind.title} cannot have {words}. {remedy}.")
    if recipe.in_context and (recipe.increasing or recipe.decreasing):
        raise InputError("In-context learning could undo a factor's direction. Choose one or the other.")
    if recipe.history and recipe.in_context:
        raise InputError("A review takes either each risk's history or in-context learning. Choose one or the other.")
    if recipe.history:
        return CostWithHistory if kind is CostPredictor else FrequencyWithHistory
    if not recipe.in_context:
        return kind
    kind = _FOR_RESPONSE.get((InContext.id, recipe.response), InContext)
    if kind is InContextCost and recipe.prior != Recipe().prior:
        raise InputError("For cost, in-context learning cannot start from a tariff. Choose one or the other.")
    return kind
