"""Was a factor, or a prediction, written after the claims that it seems to foresee?"""

import pandas as pd

from ctcore.analysis.leakage import leakage
from ctcore.analysis.rivals import RIVALS
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Table
from ctcore.wording import capitalised, listed, with_interval

# Of the lower end of a Gini's interval. A bonus-malus level, the strongest honest factor in motor, has about 0.2.
SUSPECT, BEYOND_BELIEF = 0.5, 0.65
ENOUGH_CLAIMS = 30
_REMEDY = "Check that it was known before cover began; until then, no other result can be relied on."


def _named(results: Results) -> pd.DataFrame:
    """The strongest first."""
    table = results.evidence["leakage"].sort_values("gini", ascending=False, kind="stable")
    models = {rival.id: rival.phrase if rival.rebased else f"{rival.phrase}'s prediction" for rival in RIVALS.values()}
    models["price"] = "this model's prediction"
    names = [
        f"the factor {results.name(j)}" if source == "factor" else models[source]
        for source, j in zip(table["source"], table["column"], strict=True)
    ]
    return table.assign(name=names)


def _leakage(results: Results) -> Judgement:
    if not results.response.count_column:
        return "not tested", "This test is for counts of claims."
    table = _named(results)
    leaks = table[(table["too_sure"] > 0) | (table["gini_low"] > BEYOND_BELIEF)]
    if len(leaks):
        # The model's prediction only repeats what its factors know.
        leaks = leaks[leaks["source"] != "price"] if (leaks["source"] == "factor").any() else leaks
        worst = leaks.iloc[0]
        finding = f"{capitalised(worst['name'])} knows the claims better than chance allows: "
        if worst["too_sure"]:
            finding += (
                f"of the {worst['picked']:,.0f} rows that it picks out, {worst['claim_free']:,.0f} are claim-free, "
                f"where chance would leave about {worst['by_chance']:,.0f} or more."
            )
        else:
            finding += f"alone, it has a Gini of {with_interval(worst, 'gini', '2')}."
        others = f" The same goes for {listed(leaks['name'].iloc[1:])}." if len(leaks) > 1 else ""
        return "red", f"{finding} {_REMEDY}{others}"
    if len(suspect := table[table["gini_low"] > SUSPECT]):
        return "amber", (
            f"{capitalised(suspect['name'].iloc[0])} has a Gini of {with_interval(suspect.iloc[0], 'gini', '2')} "
            "alone, which is rare for anything known in advance. Check that it was known before cover began."
        )
    if not (table["claims"] >= ENOUGH_CLAIMS).any() or (table["gini_high"] > BEYOND_BELIEF).any():
        return "grey", "There are too few claims to tell whether a factor or a prediction was written after them."
    return "green", (
        f"No factor or prediction knows the claims better than chance allows. The strongest is {table['name'].iloc[0]}"
        f", with a Gini of {table['gini'].iloc[0]:.2f}. A slight leak would look like a good factor, and pass."
    )


def _exhibits(results: Results) -> list[Block]:
    if (table := _named(results)).empty:
        return []
    columns: Columns = {"name": ("Taken alone", "text"), "gini": ("Gini", "2")}
    columns |= {"gini_low": ("95% from", "2"), "gini_high": ("95% to", "2")}
    shown = table.assign(name=table["name"].map(capitalised)).head(8)
    return [
        Table.of(
            "What tells most about the claims, learned on half the policies and tested on the rest", shown, columns
        )
    ]


LEAKAGE = Check(
    "leakage",
    "Leakage",
    _leakage,
    "challengers",
    measure=lambda scored, _: {"leakage": leakage(scored)},
    exhibits=_exhibits,
)
