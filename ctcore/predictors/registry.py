"""Every kind of predictor."""

from ctcore.errors import InputError
from ctcore.predictors.column import Column
from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import Predictor, Recipe
from ctcore.predictors.transformers import Base, Buhlmann, Deep

# Those that a user can choose, in the order offered.
PREDICTORS: dict[str, type[Predictor]] = {kind.id: kind for kind in (Buhlmann, Base, Deep, Column)}


def stored_kind(name: str) -> type[Predictor]:
    return InContext if name == InContext.id else PREDICTORS[name]


def kind_for(recipe: Recipe) -> type[Predictor]:
    kind = PREDICTORS[recipe.architecture]
    if recipe.in_context and "in_context" not in kind.options:
        raise InputError(f"{kind.title} cannot have in-context learning. Leave it off.")
    return InContext if recipe.in_context else kind
