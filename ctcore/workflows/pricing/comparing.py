"""Sets several models or proposals side by side on the same rows."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.pricing.changes import lapses_in
from ctcore.pricing.proposed import renewals_of
from ctcore.review.topics.comparison import measuring
from ctcore.review.topics.comparison.presenting import Compared, ComparedAfterLapses
from ctcore.review.topics.comparison.tables import ComparisonTables
from ctcore.review.topics.lapses.measuring import outcomes as lapse_outcomes
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing
from ctcore.workspace import reviews
from ctcore.workspace.records import Assessment
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

LEAST, MOST = 2, 4


def candidates(workspace: Workspace, review: Review) -> list[Review]:
    """Return the reviews of the same portfolio and response, this one first."""
    assessment = assessing.subjects(workspace, review)[0]
    alike = {
        a.id
        for a in workspace.records(Assessment, portfolio=assessment.portfolio)
        if a.layout.response_id == assessment.layout.response_id
    }
    others = [other for other in reversed(reviews.every(workspace)) if other.opening.assessment in alike]
    return sorted(others, key=lambda other: other.id != review.id)


@dataclass(frozen=True)
class InForce:
    """The version in force, and how to have it on the portfolio in hand."""

    review: Review
    here: Review | None  # a review of its model on the portfolio in hand
    scoring: tasks.ReviewTask  # which would make one


def in_force(workspace: Workspace, review: Review) -> InForce | None:
    """Find the version in force for a review's book, if it models the same response."""
    if not (approved := reviews.in_force(workspace).get(review.opening.book)):
        return None
    (_, model, _), (_, reviewed, portfolio) = (assessing.subjects(workspace, each) for each in (approved, review))
    if model.response != reviewed.response:
        return None
    same = [other for other in candidates(workspace, review) if assessing.subjects(workspace, other)[1].id == model.id]
    here = next((other for other in same if other.id == approved.id), next(iter(same), None))
    return InForce(approved, here, tasks.ReviewTask(portfolio=portfolio.id, model=model.id, book=review.opening.book))


def compare(workspace: Workspace, chosen: list[Review]) -> Compared:
    """Compare some reviews on the first one's claims and segments, and on the rows that none of them learned from."""
    if not LEAST <= len(chosen) <= MOST:
        raise InputError(f"Choose from {LEAST} to {MOST} reviews.")
    findings = [Findings(workspace, review) for review in chosen]
    scored = [each.scored for each in findings]
    tables = _tables(scored)
    approved = in_force(workspace, chosen[0])
    place = next(
        (k for k, review in enumerate(chosen) if approved and approved.here and review.id == approved.here.id), None
    )
    return Compared(
        names=[review.name for review in chosen],
        each=[each.results for each in findings],
        judgements=[each.model.recipe.judgements for each in findings],
        verdicts=[each.verdicts for each in findings],
        tables=tables,
        in_force=place,
    )


def after_lapses(workspace: Workspace, chosen: list[Review]) -> ComparedAfterLapses | None:
    """Put every premium among some reviews through the lapses, costs and expenses of the first that assumes any."""
    findings = [Findings(workspace, review) for review in chosen]
    assumed = [lapses_in(each.model.changes) for each in findings]
    if (source := next((k for k, lapses in enumerate(assumed) if lapses), None)) is None:
        return None
    book = proposing.book_of(workspace, chosen[source])
    renewals, outcomes, beyond_seen = renewals_of(book, findings[source].model.changes), {}, []
    assert renewals
    for k, each in enumerate(findings):
        if "proposed" not in each.scored.columns:
            continue
        prices = each.scored.within("all").rows_numbered(book.scores["row"], ["row", "proposed"])
        offers = prices.set_index("row")["proposed"].reindex(book["row"][renewals.places]).to_numpy(float)
        if not np.isnan(offers).any():  # or it covers other perils, and so other rows
            outcomes[k] = lapse_outcomes(renewals, offers)
            beyond_seen += [k] * renewals.is_beyond_seen(offers)
    return ComparedAfterLapses(source, outcomes, beyond_seen) if outcomes else None


@cached(LRUCache(8), key=lambda scored: tuple(each.source for each in scored), lock=Lock())
def _tables(scored: list[Scored]) -> ComparisonTables:
    return measuring.compare(scored)
