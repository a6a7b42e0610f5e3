"""Shows what the answer in money would be under other judgements. Only the level is reworked: no model is refitted."""

from dataclasses import dataclass, replace

import numpy as np

from ctcore.indication.basis import Source
from ctcore.portfolio.periods import DAYS_A_YEAR, days
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Table
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.judgements import SOURCES
from ctcore.review.topics.adequacy.tables import AdequacyTables, RestatingTables
from ctcore.wording import Style, shown

TITLE = "Sensitivity to each judgement"
POINT = 0.01


@dataclass(frozen=True)
class Scenario:
    """One judgement made otherwise. The defaults are the review as it stands."""

    instead: str = ""  # what is done in its place
    cost: float = 1.0  # as a multiple of the review's
    premium: float = 1.0  # likewise
    ratio: float = 0.0  # added to the target
    fixed_expense: float = 1.0  # as a multiple


@dataclass(frozen=True)
class AppliedJudgement:
    """A judgement as the review has it."""

    title: str
    effect: str
    source: Source
    left_out: Scenario
    is_trend: bool = False  # which is varied by a point a year, and not by half


def answer(indication: Indication, scenario: Scenario) -> float:
    """Return the indicated change; without a target, the loss ratio; and without premium, the cost of a policy-year."""
    whole = indication.whole
    cost = scenario.cost * indication.cost(whole)
    if not indication.has_premium:
        return float(cost / whole["renewing"])
    premium = scenario.premium * whole["renewing_current"]
    if not indication.target:
        return float(cost / premium)
    needed = (cost + scenario.fixed_expense * indication.fixed_expense * whole["renewing"]) / (
        indication.ratio + scenario.ratio
    )
    return float(needed / premium - 1)


def _applied(indication: Indication) -> list[AppliedJudgement]:
    return [*_loadings(indication), *_factors_of_time(indication), *_on_premium(indication)]


def _loadings(indication: Indication) -> list[AppliedJudgement]:
    claims, basis, words = indication.claims, indication.basis, indication.results.words
    loadings: list[tuple[str, str, str, Source]] = [
        ("excess", "Large losses", f"cost capped at {words.total(basis.cap)}", basis.sources["loading"]),
        ("credits", "Recoveries, and money with no claim", "capped cost", "estimated"),
        ("uncovered", "Claims on policies without that cover", "capped cost", "estimated"),
    ]
    applied = []
    for part, title, on, source in loadings:
        if claims[part] or part == "excess":
            left_out = Scenario("None", cost=1 - claims[part] / claims["loaded"])
            applied.append(
                AppliedJudgement(title, f"{claims[part] / claims['capped']:+z.1%} on {on}", source, left_out)
            )
    return applied


def _factors_of_time(indication: Indication) -> list[AppliedJudgement]:
    claims, basis = indication.claims, indication.basis

    def on_cost(title: str, factor: float, source: Source, prefix: str = "") -> AppliedJudgement:
        return AppliedJudgement(title, f"{prefix}{factor - 1:+z.1%} on cost", source, Scenario("None", cost=1 / factor))

    yearly = "Factors by year: " if basis.trend_factors else f"{basis.trend:+.1%} a year: "
    trend = on_cost("Trend", claims["trended"] / claims["developed"], basis.sources["trend"], yearly)
    applied = [
        on_cost("Development", claims["developed"] / claims["loaded"], basis.sources["development"]),
        replace(trend, is_trend=True),
    ]
    if basis.outlook:
        factor = claims["projected"] / claims["trended"]
        applied.append(on_cost("Seasons, shifts and events", factor, basis.sources.get("events", "estimated")))
    return applied


def _on_premium(indication: Indication) -> list[AppliedJudgement]:
    if not indication.has_premium:
        return []
    whole = indication.whole
    effect = (
        f"{whole['current'] / whole['charged'] - 1:+z.1%} on past premium, and "
        f"{whole['renewing_current'] / whole['renewing_charged'] - 1:+z.1%} on that of the latest policies"
    )
    as_charged = Scenario("As charged", premium=whole["renewing_charged"] / whole["renewing_current"])
    applied = [AppliedJudgement("On-level premium", effect, indication.basis.sources["on_level"], as_charged)]
    if indication.fixed_expense:
        expense = f"{indication.results.words.figure(indication.fixed_expense)} {indication.results.words.each}"
        if indication.channels:
            expense = "As in the build-up"
        applied.append(AppliedJudgement("Fixed expense", expense, "set", Scenario("None", fixed_expense=0)))
    return applied


def _years_of_trend(indication: Indication) -> float:
    """Return the years from the average loss, taken at the middle of its year, to the rate period's."""
    basis, by_year = (
        indication.basis,
        indication.results.tables(RestatingTables).restating.groupby("year")["projected"].sum(),
    )
    middles = [
        (days(f"{year:.0f}-01-01") + min(days(f"{year:.0f}-12-31"), days(basis.as_at))) / 2 for year in by_year.index
    ]
    return float((basis.middle_of_rate_period - np.average(middles, weights=by_year)) / DAYS_A_YEAR)


def _variations(indication: Indication, judgement: AppliedJudgement) -> list[Scenario]:
    basis, left_out, scenarios = indication.basis, judgement.left_out, []
    if not np.isclose([left_out.cost, left_out.premium, left_out.fixed_expense], 1).all():
        scenarios.append(left_out)
        if left_out.cost != 1 and not judgement.is_trend:
            scenarios.append(Scenario("Half as much again", cost=1 + (1 - left_out.cost) / 2))
    if judgement.is_trend and basis.as_at and basis.rates_from:
        years, steps = _years_of_trend(indication), {"One point lower": -POINT, "One point higher": POINT}
        scenarios += [Scenario(name, cost=(1 + step / (1 + basis.trend)) ** years) for name, step in steps.items()]
    return scenarios


def _scenarios(indication: Indication) -> list[tuple[str, Scenario]]:
    """Return each way of varying each judgement, and then the target, with the title of what is varied."""
    varied = [
        (judgement.title, scenario)
        for judgement in _applied(indication)
        for scenario in _variations(indication, judgement)
    ]
    if indication.has_premium and indication.target and not indication.channels:
        varied += [("Target", Scenario(f"{indication.ratio + step:.1%}", ratio=step)) for step in (-POINT, POINT)]
    return varied


def _measure(indication: Indication) -> tuple[str, Style]:
    if indication.has_premium:
        return ("Indicated change", "change") if indication.target else ("Loss ratio", "percent")
    return indication.results.words.heading(indication.results.words.of_each("Cost")), "2"


def _as_it_stands(indication: Indication) -> str:
    stands = answer(indication, Scenario())
    if not indication.has_premium:
        return f"As judged, claims should cost {indication.results.words.rate(stands)}."
    if not indication.target:
        return f"As judged, the loss ratio at today's rates is expected to be {stands:.1%}."
    aim = indication.aim if indication.channels else f"a target of {indication.ratio:.1%}"
    return f"As judged, today's rates need to change by {shown(stands, 'change')} for {aim}."


def _in_money(results: Results) -> bool:
    return results.has(AdequacyTables) and results.tables(AdequacyTables).rate_adequacy["capped"].sum() > 0


def effects(results: Results) -> list[Block]:
    """Tabulate, for the committee, each judgement's effect and the answer without it."""
    if not _in_money(results):
        return []
    indication = Indication(results)
    heading, style = _measure(indication)
    rows = [
        [
            each.title,
            "" if each.source == "none" else each.effect,
            SOURCES[each.source],
            answer(indication, each.left_out),
        ]
        for each in _applied(indication)
    ]
    columns: list[tuple[str, Style]] = [("Judgement", "text"), ("Effect", "text"), ("Source", "text")]
    return [
        f"{_as_it_stands(indication)} The last column leaves out one judgement at a time.",
        Table("", [*columns, (f"{heading} without it", style)], rows),
    ]


def sensitivity(results: Results) -> Section:
    """Write the validator's section, which varies each judgement in turn."""
    if not _in_money(results):
        note = (
            "No cap, development, trend or target is applied. The judgements are which rows, claims and factors to "
            "use: the reconciliation gives the size of each exclusion, and Factors considered the part that each "
            "factor plays."
        )
        return Section(TITLE, [note])
    indication = Indication(results)
    rows = [
        [title, scenario.instead, scenario.cost - 1, answer(indication, scenario)]
        for title, scenario in _scenarios(indication)
    ]
    columns: list[tuple[str, Style]] = [("Judgement", "text"), ("Instead", "text"), ("Change in cost", "change")]
    blocks: list[Block] = [
        f"{_as_it_stands(indication)} Each row changes one judgement and holds the rest.",
        Table("", [*columns, _measure(indication)], rows),
        "No model is refitted, so relativities stay as they are. Other trends are approximate, since they are applied "
        "from the average date of loss. The cap mainly moves cost between severity and the loading; to see what "
        "any judgement would do in full, try it on the Rate adequacy page.",
    ]
    return Section(TITLE, blocks, caption="All rows.")
