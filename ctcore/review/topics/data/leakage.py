"""Judges, and shows, whether a factor or a prediction was written after the claims."""

import pandas as pd

from ctcore.analysis.rivals import RIVALS
from ctcore.portfolio.suggest.timing.signs import AFTERWARDS, DOUBTFUL, WORDS
from ctcore.portfolio.summary import TimingSign
from ctcore.review.check import Check, Ruling
from ctcore.review.exhibits import with_ends
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Table
from ctcore.review.topics.data.tables import LeakageTables
from ctcore.wording import capitalised, listed, with_interval

ENOUGH_CLAIMS = 30
# Of the lower end of a Gini's interval. A bonus-malus level, the strongest honest factor in motor, has about 0.2.
SUSPECT, BEYOND_BELIEF = 0.5, 0.65
_UNCONFIRMED = "Take it out, or say at import that it was known when cover began."
_REMEDY = "Check that it was known before cover began; until then, no other result can be relied on."


def _by_source(results: Results) -> pd.DataFrame:
    """Return the table of leakage, strongest first, with each source's `name` for a sentence."""
    table = results.tables(LeakageTables).leakage.sort_values("gini", ascending=False, kind="stable")
    models = {rival.id: rival.phrase if rival.rebased else f"{rival.phrase}'s prediction" for rival in RIVALS.values()}
    models["price"] = "this model's prediction without history" if results.layout.history else "this model's prediction"
    names = [
        f"the factor {results.name(j)}" if source == "factor" else models[source]
        for source, j in zip(table["source"], table["column"], strict=True)
    ]
    return table.assign(name=names)


def _exhibits(results: Results) -> list[Block]:
    """Tabulate the sources that tell most about the claims."""
    table = _by_source(results)
    if (table := table[table["claims"] >= ENOUGH_CLAIMS]).empty:
        return []
    columns: Columns = {"name": ("Taken alone", "text"), **with_ends("gini", "Leakage score", "2")}
    shown = table.assign(name=table["name"].map(capitalised)).head(8)
    return [
        Table.of(
            f"What tells most about the {results.words.events}, learned on half the policies and tested on the rest",
            shown,
            columns,
        ),
        f"The score is a Gini, but of the number of {results.words.events} alone, and from coarse groups whose rates "
        "are learned afresh. So it differs from a model's own Gini, and is no ranking of the models.",
    ]


def _leakage(results: Results) -> Ruling:
    """Judge what the import saw of each factor's timing, and what the scores show. The graver colour stands."""
    signs = {c.column: c.timing for c in results.portfolio.profile if c.timing and c.column in results.factor_columns}
    vouched = (results.portfolio.mapping.known_at_inception or []) if signs else []
    status, finding = _from_scores(results, [name for name, sign in signs.items() if sign == "earlier-claims"])
    if status == "red":
        return status, finding
    afterwards = [name for name, sign in signs.items() if sign in AFTERWARDS]
    doubtful = [name for name, sign in signs.items() if sign in DOUBTFUL]
    if proven := [name for name in afterwards if name not in vouched]:
        return "red", _timing_finding(proven, signs, _REMEDY)
    if suspect := [*afterwards, *(name for name in doubtful if name not in vouched)]:
        remedy = "It was said at import to be known when cover began, but its values say otherwise."
        return "amber", _timing_finding(suspect, signs, remedy if afterwards else _UNCONFIRMED)
    if doubtful:
        finding += f" It rests on the preparer's word that {listed(doubtful)} came before cover began."
    return status, finding


def _timing_finding(names: list[str], signs: dict[str, TimingSign], remedy: str) -> str:
    others = f" Check {listed(names[1:])} too." if len(names) > 1 else ""
    return f"The factor {names[0]} {WORDS[signs[names[0]]]}. {remedy}{others}"


def _from_scores(results: Results, earlier_claims: list[str]) -> Ruling:
    """Judge how well each factor and prediction tells the claims. `earlier_claims` are known to have come before."""
    if not results.response.count_column:
        return "not tested", "This test is for counts of claims."
    table, events = _by_source(results), results.words.events
    proven = [results.factor_columns[name] for name in earlier_claims]
    unproven = table[~((table["source"] == "factor") & table["column"].isin(proven))]
    # On a few claims, a Gini's interval is far too narrow.
    least_gini = unproven["gini_low"].where(unproven["claims"] >= ENOUGH_CLAIMS)
    leaks = unproven[(unproven["too_sure"] > 0) | (least_gini > BEYOND_BELIEF)]
    if len(leaks):
        # The model's prediction only repeats what its factors know.
        leaks = leaks[leaks["source"] != "price"] if (leaks["source"] == "factor").any() else leaks
        worst = leaks.iloc[0]
        finding = f"{capitalised(worst['name'])} knows the {events} better than chance allows: "
        if worst["too_sure"]:
            finding += (
                f"of the {worst['picked']:,.0f} rows that it picks out, {worst['claim_free']:,.0f} are claim-free, "
                f"where chance would leave about {worst['by_chance']:,.0f} or more."
            )
        else:
            finding += f"alone, it has a Gini of {with_interval(worst, 'gini', '2')}."
        others = f" The same goes for {listed(leaks['name'].iloc[1:])}." if len(leaks) > 1 else ""
        return "red", f"{finding} {_REMEDY}{others}"
    if len(suspect := unproven[least_gini > SUSPECT]):
        return "amber", (
            f"{capitalised(suspect['name'].iloc[0])} has a Gini of {with_interval(suspect.iloc[0], 'gini', '2')} "
            "alone, which is rare for anything known in advance. Check that it was known before cover began."
        )
    if not (table["claims"] >= ENOUGH_CLAIMS).any() or (table["gini_high"] > BEYOND_BELIEF).any():
        return "grey", f"There are too few {events} to tell whether a factor or a prediction was written after them."
    fitted = f" So can a model that was fitted to these same {events}." if results.layout.seen_holdout else ""
    return "green", (
        f"No factor or prediction knows the {events} better than chance allows. The strongest is "
        f"{table['name'].iloc[0]}, which scores {table['gini'].iloc[0]:.2f} in this test, where over {SUSPECT:g} is "
        f"suspect. A slight leak would look like a good factor, and pass.{fitted}"
    )


LEAKAGE = Check(
    "leakage",
    "Leakage",
    _leakage,
    "challengers",
    revision=2,
    needs=LeakageTables,
    exhibits=_exhibits,
)
