"""Finds a workspace's retention models, and carries one over to a portfolio of cost."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.columns import LAST_PREMIUM, OFFER
from ctcore.portfolio.spelling import folded
from ctcore.predictors.retention import RetentionPredictor
from ctcore.pricing.changes import Lapses
from ctcore.pricing.lapses import matching
from ctcore.pricing.lapses.chances import MatchedRetention
from ctcore.responses.retention import TakeUp
from ctcore.workflows.modelling import plans
from ctcore.workspace import reviews
from ctcore.workspace.records import Assessment, Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def _is_of_renewals(model: Model) -> bool:
    response = model.modelled
    return isinstance(response, TakeUp) and not response.is_conversion and plans.can(model, RetentionPredictor)


def _model_of(workspace: Workspace, review: Review) -> Model:
    return workspace.get(Model, workspace.get(Assessment, review.opening.assessment).model)


def candidates(workspace: Workspace, review: Review) -> list[Model]:
    """List the reviewed retention models, with the likeliest for a review's book first.

    That is one of the same book, then an approved one, then one with more factors here, and then the latest.
    """
    portfolio = workspace.get(Portfolio, workspace.get(Assessment, review.opening.assessment).portfolio)
    columns, ranked = _columns_by_key(portfolio), []
    for place, other in enumerate(reviews.every(workspace)):
        if _is_of_renewals(model := _model_of(workspace, other)):
            is_approved = any(signature.is_approval for signature in other.signatures)
            shared = sum(folded(name) in columns for name in model.training.factors)
            is_of_book = other.opening.book == f"{review.opening.book} ({model.modelled.words.name})"
            ranked.append(((is_of_book, is_approved, shared, place), model))
    return list({model.id: model for _, model in sorted(ranked, key=lambda pair: pair[0], reverse=True)}.values())


def pinned(workspace: Workspace, lapses: Lapses) -> Lapses:
    """Return an assumption with its model's whole id and its name. It may have named the model or a review of it."""
    if not (reference := lapses.model):
        return lapses
    reviewed = [(review, _model_of(workspace, review)) for review in reviews.every(workspace)]
    named = [
        model
        for review, model in reviewed
        if reference in (review.name, model.name)
        or (len(reference) >= 6 and any(key.startswith(reference) for key in (review.id, model.id)))
    ]
    if not named:
        raise InputError(f"This workspace has no reviewed model {reference!r}. It may have been withdrawn.")
    if not _is_of_renewals(model := named[-1]):
        raise InputError(f"{model.name} is not a retention model of renewal offers, with a sensitivity to price.")
    return lapses.model_copy(update={"model": model.id, "name": model.name})


def _columns_by_key(portfolio: Portfolio) -> dict[str, str]:
    schema = portfolio.summary.schema
    return {folded(name): name for name in (*portfolio.summary.segments, *schema.audit_only, *schema.factors)}


def matcher(workspace: Workspace, portfolio: Portfolio, scores: pd.DataFrame) -> Callable[[str], MatchedRetention]:
    """Return what gives a retention model's view of some scored rows, from its id. Each is worked out once."""

    @cache
    def match(model_id: str) -> MatchedRetention:
        # A draft that names a model since withdrawn must still open, so that the assumption can be taken out.
        model = next((model for model in workspace.ever(Model) if model.id == model_id), None)
        if not (model and _is_of_renewals(model)):
            raise InputError(f"This workspace has no retention model {model_id!r}.")
        source = next(each for each in workspace.ever(Portfolio) if each.id == model.portfolio)
        fitted, roles = plans.load(workspace, model).model_as(RetentionPredictor).model, source.summary.schema.offers
        assert roles
        factors, columns = fitted.odds.factor_names, _columns_by_key(portfolio)
        names = {name: columns[folded(name)] for name in factors if folded(name) in columns}
        rows = workspace.dataset(portfolio).take(scores["row"], list(names.values())).reset_index(drop=True)
        policies = pd.DataFrame({ours: rows[theirs] for ours, theirs in names.items()}, rows.index)
        if portfolio.summary.unit.is_time:
            policies[roles.last_premium] = scores["charged"].to_numpy()
        offers = workspace.dataset(source).scan([*factors, OFFER, LAST_PREMIUM])
        matched = matching.matched(fitted, offers, policies, (scores["renewing"] > 0).to_numpy())
        return replace(matched, tenure=columns.get(folded(roles.tenure or "")))

    return match
