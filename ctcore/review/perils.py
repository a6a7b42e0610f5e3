"""Each peril's frequency, severity and cost, side by side."""

from dataclasses import replace

import pandas as pd

from ctcore.analysis import evidence
from ctcore.responses.parts import Part
from ctcore.review import drivers
from ctcore.review.exhibits import AE
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.wording import capitalised, listed

NO_EFFECT = 0.0005  # a relativity this near to 1 is printed as 1


def scores(results: Results) -> pd.DataFrame:
    """A row for each part that is one peril's, with `name` for a sentence."""
    table, layout = results.evidence["by_peril"], results.layout
    assert layout.basis
    several = len(layout.basis.perils) > 1
    own = table[(table["model"] == "price") & (table["part"].str.contains("-") | (not several))].set_index("part")
    for rival in ("glm", "flat"):
        leads = table[table["model"] == rival].set_index("part").reindex(own.index)
        own[f"against_{rival}"] = [_lead(row) for row in leads.to_dict("records")]
    responses = [layout.of_part(part).response for part in own.index]
    return own.assign(
        name=[response.words.name for response in responses],
        peril=[layout.basis.perils[Part.named(part).peril or 0].name for part in own.index],
        measure=[capitalised(response.words.measure) for response in responses],
        actual=[response.words.claims(total) for response, total in zip(responses, own["claims"], strict=True)],
    )


def _lead(row: dict[str, float]) -> str:
    if pd.isna(row["deviance_lead"]):
        return "n/a"
    return "Ahead" if row["deviance_lead_low"] > 0 else "Behind" if row["deviance_lead_high"] < 0 else "Level"


def by_peril(results: Results) -> Section:
    if "by_peril" not in results.evidence:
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
    return Section("By peril", blocks, basis=results.basis)


def relativities(results: Results) -> Section:
    """Every table of the model's own. One that changes no price is only named."""
    blocks: list[Block] = []
    for part in scores(results).index if "by_peril" in results.evidence else ():
        if Part.named(part).measure == "cost":
            continue
        tables = evidence.in_part(part, results.evidence) | {"level_sizes": results.evidence["level_sizes"]}
        own = replace(results, evidence=tables, layout=results.layout.of_part(part))
        name = capitalised(own.response.words.name)
        reach = (tables["own_tables"]["relativity"] - 1).abs().groupby(tables["own_tables"]["factor"], sort=False).max()
        flat, moving = list(reach.index[reach < NO_EFFECT]), list(reach.index[reach >= NO_EFFECT])
        said = [f"{name} has a prior of {own.response.words.rate(own.layout.prior)}."] if own.layout.prior else []
        if flat:
            said.append(f"Every relativity is 1.000 for {listed(flat, len(flat))}." if moving else f"{name} is flat.")
        blocks += filter(None, [" ".join(said)])
        found = (
            [block for block in drivers.relativities(own, moving).blocks if isinstance(block, Table)] if moving else []
        )
        blocks += [
            replace(table, title=f"{name}: {table.title[0].lower()}{table.title[1:]}", detail=False) for table in found
        ]
    return Section("Relativities by peril", blocks)
