"""Judges whether the files are whole, and whether a factor or a prediction was written after the claims."""

from functools import partial

from ctcore.portfolio.money import symbol
from ctcore.portfolio.reasons import COPIED_AMOUNT, DUPLICATE, OVERLAP
from ctcore.portfolio.suggest.timing.signs import AFTERWARDS, DOUBTFUL, WORDS
from ctcore.portfolio.summary import Summary, TimingSign
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Status, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.data.presenting import ENOUGH_CLAIMS, leakage_by_source, leakage_exhibits
from ctcore.review.topics.data.tables import LeakageTables
from ctcore.wording import capitalised, listed, with_interval

# Of the lower end of a Gini's interval. A bonus-malus level, the strongest honest factor in motor, has about 0.2.
SUSPECT, BEYOND_BELIEF = 0.5, 0.65
_UNCONFIRMED = "Take it out, or say at import that it was known when cover began."
_REMEDY = "Check that it was known before cover began; until then, no other result can be relied on."


def control_totals(summary: Summary, thresholds: Thresholds) -> Ruling:
    """Judge whether the files are whole, and whether the portfolio kept what they hold. The graver colour stands."""
    of_files, against_controls = _against_controls(summary, thresholds)
    of_exclusions, excluded = _exclusions(summary, thresholds)
    is_graver = of_exclusions == "red" or (of_exclusions == "amber" and of_files != "red")
    return of_exclusions if is_graver else of_files, f"{against_controls} {excluded}"


def _exclusions(summary: Summary, thresholds: Thresholds) -> Ruling:
    steps, mapping = summary.reconciliation, summary.mapping
    shares_of = partial(steps.shares, unit=summary.unit, money=bool(summary.money.perils))
    shares = shares_of(steps.faults)
    if not any(shares.values()):
        return "green", "Nothing was lost to faults in the files."
    # Copies that the user said to leave out lose nothing, but a file with many deserves a second look.
    chosen = {DUPLICATE: mapping.duplicates, OVERLAP: mapping.overlaps, COPIED_AMOUNT: mapping.claim_rows}
    unasked = shares_of([step for step in steps.faults if not chosen.get(step.reason)])
    status: Status = "amber" if round(max(shares.values()), 12) >= thresholds.excluded_amber else "green"
    main = max(steps.faults, key=lambda step: max(shares_of([step]).values()))
    lost = listed(
        f"{f'{share:.1%}' if share >= 0.001 else 'under 0.1%'} of {n}" for n, share in shares.items() if share
    )
    return (
        "red" if round(max(unasked.values()), 12) >= thresholds.excluded_red else status,
        f"Faults in the files took out {lost}; the largest is “{main.reason}”.",
    )


def _against_controls(summary: Summary, thresholds: Thresholds) -> Ruling:
    mapping, raw = summary.mapping, summary.reconciliation.raw
    noun, exposure = summary.exposure_in_file
    pairs = {
        "rows": (summary.rows_in_file, mapping.control_rows),
        f"of {noun}" if summary.unit.is_money else noun: (exposure, mapping.control_exposure),
        f"{summary.counts}s": (raw.claims, mapping.control_claims),
    }
    money = {"of claims": (raw.amount, mapping.control_amount), "of premium": (raw.premium, mapping.control_premium)}
    pairs |= money
    gaps = {name: ours / theirs - 1 for name, (ours, theirs) in pairs.items() if theirs}
    if not gaps:
        return "not tested", "No control totals were given to check the files against."

    def written(name: str, total: float | None) -> str:
        return f"{symbol(summary.money.currency)}{total:,.2f}" if name in money else f"{total:,.0f}"

    compared = "; ".join(
        f"{written(name, pairs[name][0])} {name} against your {written(name, pairs[name][1])} ({gap:+z.2%})"
        for name, gap in gaps.items()
    )
    worst, finding = round(max(map(abs, gaps.values())), 12), f"The files hold {compared}."
    if worst >= thresholds.control_red:
        return "red", finding
    return "amber" if worst >= thresholds.control_amber else "green", finding


CONTROL_TOTALS = Check(
    "control_totals",
    "Control totals",
    lambda results: control_totals(results.portfolio, results.thresholds),
    "data",
    revision=3,
)


def on_import(summary: Summary, thresholds: Thresholds | None = None) -> list[Verdict]:
    """Give the verdicts that a portfolio can have outside a review, by default on the house thresholds."""
    ruling = control_totals(summary, thresholds or Thresholds())
    return [Verdict(CONTROL_TOTALS.id, CONTROL_TOTALS.title, *ruling, revision=CONTROL_TOTALS.revision)]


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
    table = leakage_by_source(results)
    proven = [results.factor_columns[name] for name in earlier_claims]
    unproven = table[~((table["source"] == "factor") & table["column"].isin(proven))]
    # On a few claims, a Gini's interval is far too narrow.
    least_gini = unproven["gini_low"].where(unproven["claims"] >= ENOUGH_CLAIMS)
    leaks = unproven[(unproven["too_sure"] > 0) | (least_gini > BEYOND_BELIEF)]
    if len(leaks):
        # The model's prediction only repeats what its factors know.
        leaks = leaks[leaks["source"] != "price"] if (leaks["source"] == "factor").any() else leaks
        worst = leaks.iloc[0]
        finding = f"{capitalised(worst['name'])} knows the {results.words.events} better than chance allows: "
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
        return (
            "grey",
            f"There are too few {results.words.events} to tell whether a factor or a prediction was written after "
            "them.",
        )
    fitted = (
        f" So can a model that was fitted to these same {results.words.events}." if results.layout.seen_holdout else ""
    )
    return "green", (
        f"No factor or prediction knows the {results.words.events} better than chance allows. The strongest is "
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
    exhibits=leakage_exhibits,
)
