"""Every result table of a review. Verdicts come later, from these tables and the review's thresholds.

A table or column keeps its name only while it keeps its method, because `recompute` compares stored figures by name.
"""

import json

import numpy as np
import pandas as pd

from ctcore.analysis.scored import Scored

Evidence = dict[str, pd.DataFrame]


def holdout_rows(scored: Scored) -> pd.DataFrame:
    layout = scored.layout
    return scored.rows(
        ["row", "policy", "claims", "exposure", *layout.models, *(f"band_{j}" for j in range(len(layout.bandings)))]
    )


def of_part(part: str, tables: Evidence) -> Evidence:
    """Named so that they can be stored beside the whole's."""
    return {f"{part}/{name}" if part else name: table for name, table in tables.items()}


def in_part(part: str, tables: Evidence) -> Evidence:
    return {name.rpartition("/")[2]: table for name, table in tables.items() if name.rpartition("/")[0] == part}


def to_json(evidence: Evidence) -> bytes:
    """Ten significant figures: beyond that, a parallel sum depends on its order."""

    def plain(value: object) -> object:
        return (float(f"{value:.10g}") if np.isfinite(value) else None) if isinstance(value, float) else value

    tables = {name: {c: list(map(plain, table[c].tolist())) for c in table.columns} for name, table in evidence.items()}
    return json.dumps(tables).encode()


def from_json(content: bytes) -> Evidence:
    return {
        name: pd.DataFrame({column: [np.nan if v is None else v for v in values] for column, values in table.items()})
        for name, table in json.loads(content).items()
    }
