"""Renaming or withdrawing what was stored by mistake. Nothing is deleted, and the log keeps the reason."""

from ctcore.errors import InputError
from ctcore.workspace import reviews
from ctcore.workspace.records import Adopted, Assessment, Model, Monitoring, OfferTest, Opening, Portfolio
from ctcore.workspace.store import Workspace

Amendable = Adopted | Portfolio | Model | Opening | Monitoring
KINDS: dict[str, type[Amendable]] = {kind.kind: kind for kind in (Portfolio, Adopted, Model, Opening, Monitoring)}
LONGEST_NAME = 100


def made_from(workspace: Workspace, record: Amendable) -> list[Amendable | Assessment]:
    """List all that rests on a record, however indirectly."""
    ids = {record.id}
    dependants: list[Amendable | Assessment] = []
    kinds: list[type[Amendable | Assessment]] = [Portfolio, Model, Model, Assessment, Opening, Monitoring]
    for kind in kinds:  # each rests only on those before it; a proposal is a model that rests on a model
        dependants += [other for other in workspace.records(kind) if other.rests_on & ids and other.id not in ids]
        ids |= {other.id for other in dependants}
    return dependants


def why_fixed(workspace: Workspace, record: Amendable) -> str | None:
    """Say why a record cannot be amended, if a signed version rests on it."""
    ids = {record.id, *(other.id for other in made_from(workspace, record))}
    for review in reviews.every(workspace):
        if review.signatures and (review.id in ids or _has_tested_with(workspace, review, ids)):
            return f"Signed version {review.signatures[-1].version} of {review.name} rests on it, so it stays as it is."
    return None


def _has_tested_with(workspace: Workspace, review: reviews.Review, ids: set[str]) -> bool:
    return any(workspace.get(OfferTest, test).rests_on & ids for test in review.offer_tests)


def rename(workspace: Workspace, record: Amendable, name: str, reason: str) -> None:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"Give a new name, of at most {LONGEST_NAME} characters.")
    with workspace.changing() as change:
        record = _checked(workspace, record, reason)
        if any(other.name == name for other in workspace.records(type(record))):
            raise InputError(f"There is already a {record.kind} called {name}.")
        change.amend(record, name, reason.strip(), f"Renamed {record.kind} {record.name} to {name}")


def withdraw(workspace: Workspace, record: Amendable, reason: str) -> list[Amendable | Assessment]:
    """Withdraw a record with all that was made from it, and return what went."""
    with workspace.changing() as change:
        gone = [_checked(workspace, record, reason), *made_from(workspace, record)]
        ids = {each.id for each in gone}
        for review in reviews.every(workspace):
            if review.id not in ids and _has_tested_with(workspace, review, ids):
                raise InputError(
                    f"A test of renewal offers in {review.name} rests on it. First withdraw it there, on Sign-off."
                )
        for run in (each for each in gone if isinstance(each, Monitoring)):
            from ctcore.workflows.governance import monitoring  # which listing records must not wait for

            if monitoring.unanswered(workspace, review := reviews.load(workspace, run.review)):
                raise InputError(f"{review.name} has a breach waiting for an answer. Answer it on Monitoring first.")
        for each in gone:
            change.amend(each, each.name, reason.strip(), f"Withdrew {each.kind} {each.name}", withdrawn=True)
    return gone


def reviewed_models(workspace: Workspace) -> list[Model]:
    """List the models on which a review was ever opened. Any other is a job's, unfinished."""
    opened = {opening.assessment for opening in workspace.ever(Opening)}
    reviewed = {assessment.model for assessment in workspace.ever(Assessment) if assessment.id in opened}
    return [model for model in workspace.records(Model) if model.id in reviewed]


def withdraw_unreviewed(workspace: Workspace, ids: set[str], reason: str) -> None:
    """Withdraw any of these models on which no review was ever opened."""
    with workspace.changing() as change:
        unreviewed = ids - {model.id for model in reviewed_models(workspace)}
        for model in (model for model in workspace.records(Model) if model.id in unreviewed):
            for each in (model, *made_from(workspace, model)):
                change.amend(each, each.name, reason, f"Withdrew {each.kind} {each.name}", withdrawn=True)


def _checked(workspace: Workspace, record: Amendable, reason: str) -> Amendable:
    """Return the record as it now stands: someone else may have changed it since it was shown."""
    workspace.actor.require("preparer")
    if not reason.strip():
        raise InputError("Give a reason, for the log.")
    record = workspace.get(type(record), record.id)
    if fixed := why_fixed(workspace, record):
        raise InputError(fixed)
    return record


def finished_models(workspace: Workspace) -> list[Model]:
    """List the models that can be used. A model whose job is still scoring it, or died doing so, is not offered."""
    scored = {assessment.model for assessment in workspace.records(Assessment)}
    return [model for model in workspace.records(Model) if model.id in scored]


def finished_model(workspace: Workspace, reference: str) -> Model:
    """Find a model by its id or name. An unfinished one does not hide an earlier one of the same name."""
    model, finished = workspace.get(Model, reference), finished_models(workspace)
    if matches := [other for other in finished if other.id == model.id or other.name == reference]:
        return matches[-1]
    raise InputError(
        f"{model.name} was never checked: its job is still running, or was stopped. Wait, or make it again."
    )
