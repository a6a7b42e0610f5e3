"""What the answer in money would be under other judgements. Only the level is reworked: no model is refitted."""

from dataclasses import dataclass

import numpy as np

from ctcore.portfolio.periods import DAYS_A_YEAR, days
from ctcore.review.indication import Indication
from ctcore.review.judgements import SOURCES
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Table
from ctcore.wording import Style, shown

TITLE = "Sensitivity to each judgement"
POINT = 0.01


@dataclass(frozen=True)
class Case:
    """One judgement made otherwise."""

    judgement: str
    instead: str
    cost: float = 1.0  # as a multiple of the review's
    premium: float = 1.0  # likewise
    ratio: float = 0.0  # added to the target
    fixed_expense: float = 1.0  # as a multiple


def answer(found: Indication, case: Case) -> float:
    """The indicated change; without a target, the loss ratio; and without premium, the cost of a policy-year."""
    whole = found.whole
    cost = case.cost * found.cost(whole)
    if not found.has_premium:
        return float(cost / whole["renewing"])
    premium = case.premium * whole["renewing_current"]
    if not found.target:
        return float(cost / premium)
    needed = (cost + case.fixed_expense * found.fixed_expense * whole["renewing"]) / (found.ratio + case.ratio)
    return float(needed / premium - 1)


def _applied(found: Indication) -> list[tuple[str, str, Case]]:
    """Each judgement as it stands, its source, and the case in which it is left out."""
    whole, claims, basis, response = found.whole, found.claims, found.basis, found.results.response
    estimated, rows = SOURCES["estimated"], []
    loadings = [
        (
            "excess",
            "Large losses",
            f"cost capped at {response.words.total(basis.cap)}",
            SOURCES[basis.sources["loading"]],
        ),
        ("credits", "Recoveries, and money with no claim", "capped cost", estimated),
        ("uncovered", "Claims on policies without that cover", "capped cost", estimated),
    ]
    for part, judgement, on, source in loadings:
        if claims[part] or part == "excess":
            case = Case(judgement, "None", cost=1 - claims[part] / claims["loaded"])
            rows.append((f"{claims[part] / claims['capped']:+z.1%} on {on}", source, case))
    yearly = "Factors by year: " if basis.trend_factors else f"{basis.trend:+.1%} a year: "
    factors = [
        ("Development", "", claims["developed"] / claims["loaded"], SOURCES[basis.sources["development"]]),
        ("Trend", yearly, claims["trended"] / claims["developed"], SOURCES[basis.sources["trend"]]),
    ]
    if basis.outlook:
        factors.append(("Seasons, shifts and events", "", claims["projected"] / claims["trended"], estimated))
    for judgement, said, factor, source in factors:
        rows.append((f"{said}{factor - 1:+z.1%} on cost", source, Case(judgement, "None", cost=1 / factor)))
    if found.has_premium:
        rows.append(
            (
                f"{whole['current'] / whole['charged'] - 1:+z.1%} on past premium, and "
                f"{whole['renewing_current'] / whole['renewing_charged'] - 1:+z.1%} on that of the latest policies",
                SOURCES[basis.sources["on_level"]],
                Case("On-level premium", "As charged", premium=whole["renewing_charged"] / whole["renewing_current"]),
            )
        )
    if found.has_premium and found.fixed_expense:
        expense = f"{response.words.figure(found.fixed_expense)} a policy-year"
        rows.append((expense, SOURCES["set"], Case("Fixed expense", "None", fixed_expense=0)))
    return rows


def _years_of_trend(found: Indication) -> float:
    """From the average loss, taken at the middle of its year, to the rate period's."""
    basis, by_year = found.basis, found.results.evidence["restating"].groupby("year")["projected"].sum()
    middles = [
        (days(f"{year:.0f}-01-01") + min(days(f"{year:.0f}-12-31"), days(basis.as_at))) / 2 for year in by_year.index
    ]
    return float((basis.middle_of_rate_period - np.average(middles, weights=by_year)) / DAYS_A_YEAR)


def cases(found: Indication) -> list[Case]:
    basis, applied = found.basis, [case for *_, case in _applied(found)]
    every = []
    for case in applied:
        if np.isclose([case.cost, case.premium, case.fixed_expense], 1).all():
            continue
        every.append(case)
        if case.cost != 1 and case.judgement != "Trend":
            every.append(Case(case.judgement, "Half as much again", cost=1 + (1 - case.cost) / 2))
    if basis.as_at and basis.rates_from:
        years, others = _years_of_trend(found), {"One point lower": -POINT, "One point higher": POINT}
        every += [Case("Trend", name, cost=(1 + step / (1 + basis.trend)) ** years) for name, step in others.items()]
    if found.has_premium and found.target:
        every += [Case("Target", f"{found.ratio + step:.1%}", ratio=step) for step in (-POINT, POINT)]
    order = [*(case.judgement for case in applied), "Target"]
    return sorted(every, key=lambda case: order.index(case.judgement))


def _measure(found: Indication) -> tuple[str, Style]:
    if found.has_premium:
        return ("Indicated change", "change") if found.target else ("Loss ratio", "percent")
    return found.results.words.heading("Cost of a policy-year"), "2"


def _as_it_stands(found: Indication) -> str:
    stands = answer(found, Case("", ""))
    if not found.has_premium:
        return f"As judged, claims should cost {found.results.words.rate(stands)}."
    if not found.target:
        return f"As judged, the loss ratio at today's rates is expected to be {stands:.1%}."
    return f"As judged, today's rates need to change by {shown(stands, 'change')} for a target of {found.ratio:.1%}."


def _in_money(results: Results) -> bool:
    return "rate_adequacy" in results.evidence and results.evidence["rate_adequacy"]["capped"].sum() > 0


def effects(results: Results) -> list[Block]:
    """For the committee."""
    if not _in_money(results):
        return []
    found = Indication(results)
    heading, style = _measure(found)
    rows = [
        [case.judgement, "" if source == SOURCES["none"] else said, source, answer(found, case)]
        for said, source, case in _applied(found)
    ]
    columns: list[tuple[str, Style]] = [("Judgement", "text"), ("Effect", "text"), ("Source", "text")]
    return [
        f"{_as_it_stands(found)} The last column leaves out one judgement at a time.",
        Table("", [*columns, (f"{heading} without it", style)], rows),
    ]


def sensitivity(results: Results) -> Section:
    if not _in_money(results):
        said = (
            "No cap, development, trend or target is applied. The judgements are which rows, claims and factors to "
            "use: the reconciliation gives the size of each exclusion, and Factors considered the part that each "
            "factor plays."
        )
        return Section(TITLE, [said])
    found = Indication(results)
    rows = [[case.judgement, case.instead, case.cost - 1, answer(found, case)] for case in cases(found)]
    columns: list[tuple[str, Style]] = [("Judgement", "text"), ("Instead", "text"), ("Change in cost", "change")]
    blocks: list[Block] = [
        f"{_as_it_stands(found)} Each row changes one judgement and holds the rest.",
        Table("", [*columns, _measure(found)], rows),
        "No model is refitted, so relativities stay as they are. Other trends are approximate, since they are applied "
        "from the average date of loss. The cap mainly moves cost between severity and the loading; to see what "
        "any judgement would do in full, try it on the Rate adequacy page.",
    ]
    return Section(TITLE, blocks, basis="All rows.")
