"""Shows development, trends, shifts, events and the rate level: what was found, what was set, and what is open."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from ctcore.indication.basis import Basis, Source
from ctcore.indication.outlook import Cause, Estimate, Outlook, PerilOutlook, ShiftOrEvent
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import RestatingTables
from ctcore.wording import Style, capitalised, day, listed, shown

TITLE = "Development, trend and rate level"
MATERIAL = 0.025  # the reach of a judgement's own doubt, in logarithms, from which it is open
UNSETTLED = 1.15  # R-hat
SOURCES: dict[Source, str] = {
    "set": "Set by the preparer",
    "estimated": "Estimated from the data",
    "assumed": "Largely assumed: the data cannot show it",
    "inferred": "Inferred from the latest year's shortfall",
    "rerated": "Re-rated on the live tariff",
    "none": "None applied",
}
# What each is called, and how a person settles it.
CAUSES: dict[Cause, tuple[str, str]] = {
    "development": ("development", "Set a factor for each year of loss"),
    "frequency_trend": ("the trend in frequency", "Set it, or the trend in cost"),
    "severity_trend": ("the trend in severity", "Set it, or the trend in cost"),
    "cost_trend": ("the trend in cost", "Set it"),
    "shifts": ("shifts in level", "Leave out the periods that are unlike today, or say that there were none"),
    "events": ("the loading for events", "Set it"),
    "large_losses": ("the large-loss loading", "Set it"),
    "rate_level": ("today's rate level", "Give the rate changes, with their dates"),
    "scatter": ("good and bad periods", "Only more experience can narrow it"),
}
_BY_YEAR = "In the factors set by year"
OUTDATED = (
    "Development and trend were settled by an earlier method, which is wrong on many extracts and gives too narrow a "
    "range. Import the extract and review it again."
)


def with_range(estimate: Estimate, style: Style) -> str:
    """Write an estimate with its range, or say that it was set. One that the data cannot show says so."""
    if estimate.is_set:
        return f"{shown(estimate.value, style)}, as set"
    figures = shown(estimate.value, style)
    if estimate.low < estimate.high or not estimate.is_assumed:
        figures += f" ({shown(estimate.low, style)} to {shown(estimate.high, style)})"
    return f"{figures}, assumed" if estimate.is_assumed else figures


def open_causes(outlook: Outlook) -> list[Cause]:
    """Return the causes that leave the answer materially in doubt and that a person could settle, largest first."""
    causes = sorted(outlook.reach_without, key=lambda cause: -outlook.reach_of(cause))
    return [cause for cause in causes if cause != "scatter" and outlook.reach_of(cause) > MATERIAL]


def still_open(basis: Basis) -> str:
    """Say which judgements are open, in a sentence or two, or return nothing if none is."""
    if not basis.as_at:
        return "The data has no dates, so nothing is allowed for development or trend."
    if basis.is_outdated:
        return OUTDATED
    if not (outlook := basis.outlook):
        return (
            "This extract is too short to show its own development and trend, so they are carried over from the review."
        )
    if not (causes := open_causes(outlook)):
        return ""
    first, *others = (CAUSES[cause][0] for cause in causes)
    narrower = 1 - outlook.reach_without[causes[0]] / outlook.reach
    assumed = [name for name in ("development", "trend") if basis.sources[name] == "assumed"]
    sentences = [
        f"The data cannot show {' or '.join(assumed)}, so the answer includes a usual allowance." if assumed else "",
        f"The open judgement that adds most to the range is {first}.",
        f"Settling it would narrow the range by {narrower:.0%}.",
        f"Also open: {listed(others, 6)}." if others else "",
    ]
    return " ".join(filter(None, sentences))


def rate_period(basis: Basis, today: date) -> str:
    """Say which period the rates cover, and whether it has passed."""
    if not basis.rates_from:
        return ""
    last = (pd.Timestamp(basis.rates_from) + pd.DateOffset(years=1)).date() - timedelta(days=1)
    period = (
        f"The rates are for policies sold from {day(basis.rates_from)} to {day(last)}, each for {_term(basis.term)}."
    )
    if last < today:
        return f"{period} That period has passed, so a later one would need more trend."
    return f"{period} That period has already begun." if basis.rates_from < today else period


def _term(years: float) -> str:
    months = round(12 * years)
    return f"{months} months" if months > 1 else f"{365.25 * years:.0f} days"


def conflicts(basis: Basis) -> list[str]:
    """Say where a person's judgement is outside what the data shows, or the sampler has not settled."""
    assert basis.outlook
    sentences = []
    for peril, outlook in zip(basis.perils, basis.outlook.perils, strict=True):
        of = f" for {peril.name}" if len(basis.perils) > 1 else ""
        given = {"frequency": outlook.frequency_trend, "severity": outlook.severity_trend}
        seen = dict(zip(("frequency", "severity", "cost"), outlook.measured_trends, strict=True))
        if all(trend.is_set for trend in given.values()):
            cost = (1 + outlook.frequency_trend.value) * (1 + outlook.severity_trend.value) - 1
            given = {"cost": outlook.severity_trend.model_copy(update={"value": cost})}
        sentences += [
            f"The trend in {name}{of} was set at {trend.value:+.1%} a year, but the data shows "
            f"{with_range(seen[name], 'change')}."
            for name, trend in given.items()
            if trend.is_set and not seen[name].low <= trend.value <= seen[name].high
        ]
    if changed := [basis.perils[k].name for k in basis.outlook.changed_development]:
        of = f" for {listed(changed)}" if len(basis.perils) > 1 else ""
        sentences.append(
            f"Claims{of} have lately developed unlike earlier ones. Has reserving or handling changed? The data cannot "
            "say how much is still to come, so the range is wide until development is set for each year."
        )
    sentences += [
        f"The data gives losses of {year} a development factor of {with_range(measured, '2')}, which excludes the one "
        "that was set. A year that is not named gets 1."
        for year, measured in list(basis.outlook.contradicted_development.items())[-2:]
    ]
    premium, measured = basis.outlook.premium, basis.outlook.measured_premium
    if premium and measured and not 0.99 * measured.low <= premium.value <= 1.01 * measured.high:
        sentences.append(
            f"What like policies were charged puts today's rates {measured.value / premium.value - 1:+.1%} from those "
            "that were set. A rate change may be missing, mistaken, or later than the data."
        )
    if basis.outlook.r_hat > UNSETTLED:
        sentences.append("The data can be read in very different ways, and the sampler has not settled between them.")
    return sentences


def described(finding: ShiftOrEvent) -> str:
    """Describe a shift or an event in a clause."""
    months = dict.fromkeys(f"{when:%B %Y}" for when in (finding.first, finding.last))
    if finding.kind == "event":
        way = "above" if finding.change > 0 else "below"
        return f"An event put cost {abs(finding.change):.0%} {way} its usual level in {' to '.join(months)}"
    when = f"between {' and '.join(months)}" if len(months) > 1 else f"around {next(iter(months))}"
    return f"{capitalised(finding.measure)} shifted by {finding.change:+.0%} {when}"


def found_in_time(basis: Basis) -> Table:
    """Tabulate the periods that were left out, and the shifts and events that were found."""
    assert basis.outlook
    rows = []
    for peril, outlook in zip(basis.perils, basis.outlook.perils, strict=True):
        for start, stop in peril.timing.left_out if peril.timing else []:
            first, last = (pd.Timestamp(time, unit="D").date() for time in (start, stop - 1))
            rows.append([peril.name, f"{day(first)} to {day(last)} is left out", "Nothing is learned from it"])
        for finding in outlook.findings:
            treated = "Earlier claims are brought to the later level"
            if finding.kind == "event":
                treated = "Taken out, and loaded for" if finding.change > 0 else "Taken out"
            rows.append([peril.name, described(finding), treated])
    return Table.of_text("Shifts, events and periods left out", ["Peril", "What", "How it is treated"], rows)


def by_peril(basis: Basis) -> Table:
    """Tabulate each peril's trends, tail and loading for events."""
    assert basis.outlook
    rows = [
        [
            peril.name,
            *(_BY_YEAR if basis.trend_factors else with_range(trend, "change") for trend in _trends(outlook).values()),
            _BY_YEAR if basis.sources["development"] == "set" else with_range(outlook.tail, "3"),
            with_range(outlook.event_loading, "percent"),
        ]
        for peril, outlook in zip(basis.perils, basis.outlook.perils, strict=True)
    ]
    headings = ["Peril", *_trends(basis.outlook.perils[0]), "Tail factor", "Loading for events"]
    return Table.of_text("Each peril's trends, tail and events, with 95% ranges", headings, rows)


def _trends(outlook: PerilOutlook) -> dict[str, Estimate]:
    if outlook.cost_trend:
        return {"Cost, a year": outlook.cost_trend}
    return {"Frequency, a year": outlook.frequency_trend, "Severity, a year": outlook.severity_trend}


def _causes(outlook: Outlook) -> Table:
    standings = dict.fromkeys(CAUSES, "Not open: set, or of little doubt")
    standings["scatter"] = CAUSES["scatter"][1]
    standings |= {cause: f"Open. {CAUSES[cause][1]}" for cause in open_causes(outlook)}
    rows = [
        [
            capitalised(CAUSES[cause][0]),
            f"±{np.expm1(outlook.reach_of(cause)):.1%}",
            1 - outlook.reach_without[cause] / outlook.reach,
            standings[cause],
        ]
        for cause in sorted(outlook.reach_without, key=outlook.reach_without.__getitem__)
    ]
    columns: list[tuple[str, Style]] = [("Judgement", "text"), ("Its doubt, on cost", "text")]
    columns += [("Settling it narrows the range by", "percent"), ("Standing", "text")]
    return Table("What explains the range (the causes overlap, and chance is left over)", columns, rows)


def development_and_trend(results: Results) -> Section:
    """Write the section on the judgements about time, for a portfolio with dates."""
    if not results.has(RestatingTables) or not (basis := Indication(results).basis).as_at:
        return Section(TITLE, [])
    as_at = results.portfolio.money.as_at or basis.as_at
    carried = f" Development and trend were settled on data as at {day(basis.as_at)}." if as_at != basis.as_at else ""
    blocks: list[Block] = [f"The data is as at {day(as_at)}.{carried} {rate_period(basis, date.today())}"]
    if basis.outlook:
        blocks += [_causes(basis.outlook), by_peril(basis), found_in_time(basis)]
    return Section(TITLE, [*blocks, _by_year(results)], caption="All rows.")


def _by_year(results: Results) -> Table:
    years, heading = results.tables(RestatingTables).restating.groupby("year").sum(), results.words.heading
    trended = years.get("trended", years["projected"])
    years = years.assign(
        name=years.index.astype(str),
        development=_over(years["developed"], years["loaded"]),
        trend=_over(trended, years["developed"]),
        other=_over(years["projected"], trended),
    )
    columns: Columns = {"name": ("Year of loss", "text")}
    columns |= {"count": ("Claims", "count")} if Indication(results).basis.has_counts else {}
    columns |= {"incurred": (heading("Reported"), "count"), "loaded": (heading("Capped and loaded"), "count")}
    columns |= {
        "development": ("Development", "3"),
        "trend": ("Trend", "3"),
        "other": ("Seasons, shifts and events", "3"),
    }
    return Table.of("The factors applied, on average", years, columns | {"projected": (heading("Restated"), "count")})


def _over(top: "pd.Series", bottom: "pd.Series") -> "pd.Series":
    return top / bottom.where(bottom > 0)
