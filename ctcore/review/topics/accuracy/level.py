"""Keeps the model's own level apart from an overall change that a committee has decided on."""

import pandas as pd

from ctcore.review.results import Results
from ctcore.review.topics.accuracy.tables import DecidedLevelTables

LEAST_SHOWN = 0.005


def model_scores(results: Results) -> pd.DataFrame:
    """Return `Results.by_model`, with a proposal's prices at the model's own level."""
    tables = results.find(DecidedLevelTables)
    return tables.before_overall_change.set_index("model") if tables else results.by_model


def decided_change(results: Results) -> float:
    """Return how far a proposal's overall change puts its prices from the model's own level."""
    tables = results.find(DecidedLevelTables)
    return float(tables.before_overall_change["decided"].iloc[0] - 1) if tables else 0.0


def decision_finding(results: Results) -> str:
    """Say what a proposal's overall change does to A/E, or nothing if it has none."""
    if abs(change := decided_change(results)) < LEAST_SHOWN:
        return ""
    way = "above" if change > 0 else "below"
    return (
        f"That is before the overall change, which is a decision: it puts prices {abs(change):.1%} {way} the model's "
        f"level, and takes A/E to {results.overall['ae']:.2f}."
    )
