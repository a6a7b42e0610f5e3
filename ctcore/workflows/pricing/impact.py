"""Works out impact against a comparison of the user's own choosing."""

import pandas as pd

from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.rivals import GBM, RIVALS, Rival
from ctcore.analysis.scored import Scored
from ctcore.review.sections import Section
from ctcore.review.topics.impact import measuring, presenting
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing
from ctcore.workspace import reviews
from ctcore.workspace.records import Assessment

RENEWAL = "renewal"


def comparisons(findings: Findings) -> dict[str, str]:
    """Return the titles of the review's rivals, the usual one first, then of other reviews of the same portfolio."""
    workspace, layout = findings.workspace, findings.results.layout
    assessment = assessing.subjects(workspace, findings.review)[0]
    rivals = [rival for rival in (layout.impact_baseline, *layout.rivals_in("in force", "challenger")) if rival]
    alike = {
        other.id
        for other in workspace.records(Assessment, portfolio=assessment.portfolio)
        if other.id != assessment.id and other.layout.response_id == layout.response_id and not findings.part
    }
    others = [review for review in reviews.every(workspace) if review.opening.assessment in alike]
    renewal = {RENEWAL: "What each policy pays now"} if findings.model.is_proposal else {}
    return renewal | {rival.id: rival.title for rival in rivals} | {review.id: review.name for review in others}


def against(findings: Findings, comparison: str) -> tuple[Section, pd.DataFrame]:
    """Return the section on one of `comparisons`, and the moves in every segment for a reader to cut."""
    results, baseline = findings.results, findings.results.layout.impact_baseline
    is_usual = baseline and comparison == baseline.id and not findings.model.is_proposal
    if comparison == RENEWAL or is_usual:
        section, tables = findings.section("impact"), results.tables(ImpactTables)
        if is_usual and tables.impact_by_segment is None:  # an older review did not store them
            tables = _moves(findings, comparison)[0]
    else:
        tables, rival = _moves(findings, comparison)
        section = presenting.impact_against(results, tables, rival)
    return section, pd.DataFrame() if tables.impact_by_segment is None else tables.impact_by_segment


def _shipped(scored: Scored) -> "pd.Series":
    """Return what each row would be charged, indexed by row."""
    return scored.within("all").rows(["row", scored.shipped]).set_index("row")[scored.shipped]


def _moves(findings: Findings, comparison: str) -> tuple[ImpactTables, Rival]:
    """Measure the moves from a rival or another review, and say which that is."""
    scored = findings.scored
    holdout = ScoredHoldout(scored)
    rows = holdout.rows if comparison == GBM.id else measuring.moving_rows(holdout)
    rows = rows.assign(price=rows["row"].map(_shipped(scored)))
    if comparison in RIVALS:
        old, rival = rows[comparison], RIVALS[comparison]
    else:
        other = reviews.load(findings.workspace, comparison)
        rival = Rival(other.id, other.name, "challenger", other.name)
        old = rows["row"].map(_shipped(assessing.scored_of(findings.workspace, other)))
    return measuring.dislocation(rows[old.notna()], old.dropna(), scored.layout), rival
