"""Works out impact against a comparison of the user's own choosing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.rivals import GBM, RIVALS, Rival
from ctcore.analysis.scored import Scored
from ctcore.review.sections import Section, Table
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
    renewal = {}
    if findings.model.is_proposal:
        renewal[RENEWAL] = f"Each policy against {presenting.renewal_baseline(findings.results)}"
    return renewal | {rival.id: rival.title for rival in rivals} | {review.id: review.name for review in others}


def against(findings: Findings, comparison: str) -> tuple[Section, pd.DataFrame]:
    """Return the section on one of `comparisons` for the screen, and the moves in every segment for a reader to cut."""
    results, baseline = findings.results, findings.results.layout.impact_baseline
    is_usual = baseline and comparison == baseline.id and not findings.model.is_proposal
    if comparison == RENEWAL or is_usual:
        section, tables = findings.section("impact"), results.tables(ImpactTables)
        rival = baseline if is_usual else None
        if is_usual and tables.impact_by_segment is None:  # an older review did not store them
            tables = _moves(findings, comparison)[0]
    else:
        tables, rival = _moves(findings, comparison)
        section = presenting.impact_against(results, tables, rival)
    # An older edition has its own list of movers.
    blocks = [block for block in section.blocks if not (isinstance(block, Table) and block.title == presenting.MOVERS)]
    section = replace(section, blocks=[*blocks, presenting.movers(results, tables, rival)])
    return section, pd.DataFrame() if tables.impact_by_segment is None else tables.impact_by_segment


def _moves(findings: Findings, comparison: str) -> tuple[ImpactTables, Rival]:
    """Measure the moves from a rival or another review, and say which that is."""
    scored, other = findings.scored, None
    moving = scored if comparison == GBM.id else measuring.moving_rows(scored)
    if comparison in RIVALS:
        rival = RIVALS[comparison]
    else:
        review = reviews.load(findings.workspace, comparison)
        rival = Rival(review.id, review.name, "challenger", review.name)
        other = assessing.scored_of(findings.workspace, review)

    def paired() -> Iterator[tuple[pd.DataFrame, "pd.Series"]]:
        for chunk in moving.chunks:
            rows = chunk.rows(ScoredHoldout(moving).columns)
            rows["price"] = _shipped(scored, rows["row"])
            old = _shipped(other, rows["row"]) if other else rows[comparison]
            yield rows[old.notna()], old.dropna()

    new, old = np.sum([[rows["price"] @ rows["exposure"], old @ rows["exposure"]] for rows, old in paired()], axis=0)
    moves = [measuring.Moves.of(*pair, scored.layout, new / old) for pair in paired()]
    return measuring.impact_tables(moves, new / old), rival


def _shipped(scored: Scored, numbers: "pd.Series") -> "pd.Series":
    """Return what some rows would be charged."""
    rows = scored.within("all").rows_numbered(numbers, ["row", scored.shipped])
    return numbers.map(rows.set_index("row")[scored.shipped])
