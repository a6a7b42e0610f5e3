"""Shows each peril's frequency, severity and cost on the holdout, side by side."""

import pandas as pd

from ctcore.analysis.rivals import FLAT, GLM
from ctcore.responses.parts import Part
from ctcore.review.exhibits import AE
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.accuracy.tables import PerilTables
from ctcore.wording import capitalised


def scores(results: Results) -> pd.DataFrame:
    """Return the model's scores for each part that is one peril's, indexed by part, with `name` for a sentence."""
    table, layout = results.tables(PerilTables).by_peril, results.layout
    assert layout.basis
    perils = layout.basis.perils
    reviewed = table[table["model"] == "price"].set_index("part")
    if len(perils) > 1:
        reviewed = reviewed[[Part.named(part).peril is not None for part in reviewed.index]]
    for rival in (GLM, FLAT):
        leads = table[table["model"] == rival.id].set_index("part").reindex(reviewed.index)
        reviewed[f"against_{rival.id}"] = [_lead(row) for row in leads.to_dict("records")]
    of_parts = [layout.of_part(part).words for part in reviewed.index]
    return reviewed.assign(
        name=[words.name for words in of_parts],
        peril=[perils[Part.named(part).peril or 0].name for part in reviewed.index],
        measure=[capitalised(words.measure) for words in of_parts],
        actual=[words.claims(total) for words, total in zip(of_parts, reviewed["claims"], strict=True)],
    )


def _lead(row: dict[str, float]) -> str:
    if pd.isna(row["deviance_lead"]):
        return "n/a"
    return "Ahead" if row["deviance_lead_low"] > 0 else "Behind" if row["deviance_lead_high"] < 0 else "Level"


def by_peril(results: Results) -> Section:
    """Write the section that scores each peril."""
    if not results.has(PerilTables):
        return Section("By peril", [])
    columns: Columns = {
        "peril": ("Peril", "text"),
        "measure": ("Measure", "text"),
        "actual": ("Actual, restated", "text"),
        **AE,
    }
    columns |= {
        "gini": ("Gini", "3"),
        "against_glm": ("Against the GLM", "text"),
        "against_flat": ("Against flat", "text"),
    }
    blocks: list[Block] = [
        Table.of("Each peril on the holdout", scores(results), columns),
        "Level means that the holdout cannot tell the two apart.",
    ]
    return Section("By peril", blocks, caption=results.holdout_caption)
