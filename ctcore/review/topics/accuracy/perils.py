"""Shows each peril's frequency, severity and cost on the holdout, side by side."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import performance
from ctcore.analysis.rivals import FLAT, GLM
from ctcore.responses.parts import Part
from ctcore.review.exhibits import AE
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.accuracy.tables import PerilTables
from ctcore.wording import capitalised


def scores(results: Results) -> pd.DataFrame:
    """Return the model's scores for each part that is one peril's, indexed by part.

    Each has a `name` for a sentence, and says whether it `has_few_claims`.
    """
    table, basis = results.tables(PerilTables).by_peril, results.layout.basis
    assert basis
    rows = []
    for name, of_part in table.groupby("part", sort=False):
        part, response = Part.named(str(name)), results.response.in_part(str(name))
        if part.peril is None and len(basis.perils) > 1:
            continue
        by_model = performance.steadied(of_part, response.family).set_index("model").to_dict("index")
        row = {str(column): value for column, value in by_model["price"].items()}
        has_few_claims = performance.claim_count(row, response.family) < performance.LEAST_CLAIMS
        for rival in (rival for rival in (GLM, FLAT) if rival.id in by_model):
            row[f"against_{rival.id}"] = "Too few claims" if has_few_claims else _lead(by_model[rival.id])
        row |= {"name": response.words.name, "peril": basis.perils[part.peril or 0].name}
        row |= {"measure": capitalised(response.words.measure), "actual": response.words.claims(row["claims"])}
        rows.append(row | {"has_few_claims": has_few_claims, "gini": np.nan if has_few_claims else row["gini"]})
    return pd.DataFrame(rows).set_index("part")


def _lead(scores: Any) -> str:
    """Name the model's place beside a rival. It must hold both as they stand and at the same total."""
    signs = {performance.lead_sign(scores, lead) for lead in ("deviance_lead", "shape_lead")}
    return "Ahead" if signs == {1} else "Behind" if signs == {-1} else "Level"


def by_peril(results: Results) -> Section:
    """Write the section that scores each peril."""
    if not results.has(PerilTables):
        return Section("By peril", [])
    columns: Columns = {
        "peril": ("Peril", "text"),
        "measure": ("Measure", "text"),
        "actual": ("Actual, restated", "text"),
        **AE,
        "gini": ("Gini", "3"),
        "against_glm": ("Against the GLM", "text"),
        "against_flat": ("Against flat", "text"),
    }
    blocks: list[Block] = [
        Table.of("Each peril on the holdout", scores(results), columns),
        "These are the fitted model's, before the proposal's changes."
        if results.layout.is_proposal
        else "Level means that the holdout cannot tell the two apart.",
    ]
    return Section("By peril", blocks, caption=results.holdout_caption)
