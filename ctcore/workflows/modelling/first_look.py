"""A review's scorecard while its GBM challenger is still growing. It is shown, and never stored as a record."""

from dataclasses import replace

from pydantic import BaseModel

from ctcore.analysis.evidence import StoredTables, rounded_as_stored
from ctcore.analysis.rivals import GBM
from ctcore.analysis.scored import Scored
from ctcore.review import registry
from ctcore.review.documents import scorecard
from ctcore.review.paper import Paper, Target
from ctcore.review.results import Results
from ctcore.review.sections import Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.workflows.modelling import assessing
from ctcore.workspace.records import Portfolio


class FirstLook(BaseModel, frozen=True):
    """What the money comes to, and every verdict but that against the GBM."""

    money: list[str]
    verdicts: list[Verdict]


def first_look(
    tables: StoredTables,
    scored: Scored,
    holdout: str,
    portfolio: Portfolio,
    thresholds: Thresholds,
    target: Target | None,
) -> FirstLook:
    """Judge a model's results as its review will."""
    paper = Paper(items={"1": target} if target else {})
    tables = rounded_as_stored(tables) | assessing.build_up_tables(paper, scored.layout, portfolio, lambda: scored)
    results = Results(tables, scored.layout, portfolio.summary, holdout, thresholds, paper)
    verdicts = [
        replace(verdict, finding="Still to come.") if verdict.id == f"against_{GBM.id}" else verdict
        for verdict in registry.verdicts(results)
    ]
    return FirstLook(money=scorecard.money(results), verdicts=verdicts)
