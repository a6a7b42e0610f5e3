"""Impact against a comparison of the user's own choosing."""

import pandas as pd

from ctcore.analysis import evidence, impact
from ctcore.analysis.rivals import RIVALS
from ctcore.analysis.scored import Scored
from ctcore.review import outcomes
from ctcore.review.sections import Section
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing
from ctcore.workspace import reviews
from ctcore.workspace.records import Assessment

RENEWAL = "renewal"


def comparisons(findings: Findings) -> dict[str, str]:
    """The titles of the review's rivals, the usual one first, then of other reviews of the same portfolio."""
    workspace, layout = findings.workspace, findings.results.layout
    own = assessing.subjects(workspace, findings.review)[0]
    rivals = [rival for rival in (layout.impact_baseline, *layout.rivals_in("in force", "challenger")) if rival]
    alike = {
        other.id
        for other in workspace.records(Assessment, portfolio=own.portfolio)
        if other.id != own.id and other.layout.response_id == layout.response_id and not findings.part
    }
    others = [review for review in reviews.every(workspace) if review.opening.assessment in alike]
    renewal = {RENEWAL: "What each policy pays now"} if findings.model.is_proposal else {}
    return renewal | {rival.id: rival.title for rival in rivals} | {review.id: review.name for review in others}


def against(findings: Findings, comparison: str) -> tuple[Section, pd.DataFrame]:
    """With the moves in every segment, for a reader to cut."""
    results, baseline = findings.results, findings.results.layout.impact_baseline
    if comparison == RENEWAL:
        return findings.section("impact"), results.evidence.get("impact_by_segment", pd.DataFrame())
    if baseline and comparison == baseline.id and not findings.model.is_proposal:
        tables = results.evidence if "impact_by_segment" in results.evidence else _moves(findings, comparison)[0]
        return findings.section("impact"), tables["impact_by_segment"]
    tables, name = _moves(findings, comparison)
    return outcomes.impact_against(results, tables, name), tables["impact_by_segment"]


def _shipped(scored: Scored) -> "pd.Series":
    """By row."""
    return scored.within("all").rows(["row", scored.shipped]).set_index("row")[scored.shipped]


def _moves(findings: Findings, comparison: str) -> tuple[evidence.Evidence, str]:
    """With the comparison's name."""
    scored = findings.scored
    rows = evidence.holdout_rows(scored)
    rows = rows.assign(price=rows["row"].map(_shipped(scored)))
    if comparison in RIVALS:
        old, name = rows[comparison], RIVALS[comparison].phrase
    else:
        other = reviews.load(findings.workspace, comparison)
        old, name = rows["row"].map(_shipped(assessing.scored_of(findings.workspace, other))), other.name
        rows, old = rows[old.notna()], old.dropna()
    return impact.dislocation(rows, old, scored.layout), name
