"""Measures how the model ranks risks, beside its rivals."""

from ctcore.analysis import performance
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.review.topics.rivals.tables import LiftTables


def measure_lift(holdout: ScoredHoldout) -> LiftTables:
    rivals = [rival.id for rival in holdout.layout.rivals_in("in force", "challenger")]
    return LiftTables(
        lorenz=performance.lorenz_curves(holdout.rows, ["price", *rivals]),
        double_lift=performance.double_lift(holdout.rows, rivals),
    )
