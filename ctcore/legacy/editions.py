"""Makes the editions of versions that were signed in format 1, which stored none."""

from dataclasses import replace

from ctcore.legacy import verdicts as format_1
from ctcore.review.documents import pack
from ctcore.review.documents.edition import Edition
from ctcore.workflows.documents.editions import store, submission_of
from ctcore.workflows.modelling import assessing
from ctcore.workspace import reviews
from ctcore.workspace.log import now
from ctcore.workspace.records import Decided, SignedEdition
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import AlteredError, Workspace


def store_editions(system: Workspace, waiting: list[Decided]) -> None:
    """Store an edition for each of these decisions, unless its records have been altered."""
    for decision in waiting:
        try:
            review = reviews.load(system, decision.review).at_version(decision.signature.version)
            edition = edition_of_format_1(system, review)
        except AlteredError:
            continue
        with system.changing() as change:
            if not system.records(SignedEdition, pack_hash=decision.signature.pack_hash):
                store(change, review, edition, "Stored the edition of a version signed in format 1")


def edition_of_format_1(workspace: Workspace, review: Review) -> Edition:
    """Set a signed version out again, with the verdicts that format 1 gave it."""
    note = (
        "This version was signed before ctcore stored editions. Its figures and verdicts are those that were signed, "
        "set out again by a later ctcore. The signed PDF is the record."
    )
    verdicts = format_1.verdicts(assessing.results_of(workspace, review))
    return pack.edition(
        replace(
            submission_of(workspace, review, verdicts, "Change since last time: see the signed PDF."),
            notices=[note],
            thresholds=review.opening.thresholds.model_dump(exclude_unset=True),
        ),
        now(),
    )
