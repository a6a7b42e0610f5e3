"""Shows what should be charged, and what that does to the loss ratio."""

from datetime import date

import numpy as np
import pandas as pd

from ctcore.families import Z95
from ctcore.review import disclosure
from ctcore.review.exhibits import MOST_BARS, points, with_ends
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, KeyFigure, Section, Series, Table
from ctcore.review.topics.adequacy import build_up, cross_checks, judgements
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import AdequacyTables
from ctcore.review.waterfalls import waterfall
from ctcore.wording import Style, rounded_money, shown, with_interval

TITLE = "Rate adequacy"
LEFT_OUT = 0.001  # of what was earned, below which nothing is left to restate
_ALL_ROWS = "All rows, learning and holdout together."


def headline(results: Results) -> list[str]:
    """Give the answer in money, in a sentence or two, or nothing for a review that is not of cost."""
    if not results.has(AdequacyTables):
        return []
    indication, words = Indication(results), results.words
    if not indication.has_premium:
        cost = indication.unit_cost
        lacks = "This peril has no premium of its own" if results.layout.part else "No premium was given"
        return [
            f"Claims should cost {words.rate(cost.value)} (95% range {words.figure(cost.low)} to "
            f"{words.figure(cost.high)}). {lacks}, so no rate change is indicated."
        ]
    premium, ratio = indication.whole["renewing_current"], indication.loss_ratio()
    if not indication.target:
        return [
            f"At today's rates the loss ratio is expected to be {with_interval(ratio, 'ratio', 'percent', 'range')}, "
            f"on premium of {rounded_money(premium, words.currency)}{indication.a_year}. No target has been set, so "
            "no rate change is indicated."
        ]
    change = indication.change()
    money = rounded_money(abs(change["change"]) * premium, words.currency)
    money += " less" if change["change"] < 0 else ""
    aim = f"reach the target {'ratio' if indication.fixed_expense else 'loss ratio'} of {indication.ratio:.1%}"
    if indication.channels:
        aim = "pay for the build-up"
    today = f"At today's rates the loss ratio is expected to be {ratio['ratio']:.1%}"
    if combined := build_up.combined_ratios(indication).get("current"):
        today += f", and the combined ratio {with_interval(combined, 'combined_ratio', 'percent', 'range')}"
    return [
        f"To {aim}, rates need to change by {with_interval(change, 'change', 'change', 'range')}: "
        f"{money}{indication.a_year}, on premium of {rounded_money(premium, words.currency)}. {today}."
    ]


def provisos(results: Results) -> list[str]:
    """Say which period the answer is for, and the judgement on which it turns."""
    if not results.has(AdequacyTables):
        return []
    indication = Indication(results)
    basis = indication.basis
    proviso = f"{judgements.rate_period(basis, date.today())} {judgements.still_open(basis)}".strip()
    if not indication.a_year:
        exposure = results.words.exposure(indication.whole["renewing"])
        proviso += f" Totals are for all its {exposure}, which need not be one year's business."
    return list(filter(None, [proviso, build_up.proviso(indication)]))


def key_figures(results: Results) -> list[KeyFigure]:
    """Return the figures that a member looks at first. The cost of a policy-year is last."""
    indication, words = Indication(results), results.words
    whole, cost, sign = indication.whole, indication.unit_cost, words.currency
    each = (
        words.of_each("Cost"),
        words.figure(cost.value),
        f"95% range {words.figure(cost.low)} to {words.figure(cost.high)}",
    )
    in_all = f"Claims cost{indication.a_year}", rounded_money(indication.cost(whole), sign)
    if not indication.has_premium:
        return [(*in_all, f"on {words.exposure(whole['renewing'])}"), each]
    premium, ratio, title = whole["renewing_current"], indication.loss_ratio(), "Loss ratio at today's rates"
    if not indication.target:
        between = f"95% range {ratio['ratio_low']:.1%} to {ratio['ratio_high']:.1%}"
        return [
            (title, f"{ratio['ratio']:.1%}", between),
            (*in_all, f"on premium of {rounded_money(premium, sign)}"),
            each,
        ]
    change = indication.change()
    between = f"95% range {shown(change['change_low'], 'change')} to {shown(change['change_high'], 'change')}"
    with_expenses = ", with expenses" if indication.fixed_expense else ""
    today = title, f"{ratio['ratio']:.1%}", f"Target {indication.ratio:.1%}{with_expenses}"
    if combined := build_up.combined_ratios(indication).get("current"):
        now, least, most = combined.values()
        today = "Combined ratio at today's rates", f"{now:.1%}", f"95% range {least:.1%} to {most:.1%}"
    return [
        ("Indicated rate change", shown(change["change"], "change"), between),
        (
            f"In premium{indication.a_year}",
            rounded_money(change["change"] * premium, sign),
            f"on {rounded_money(premium, sign)}",
        ),
        today,
        each,
    ]


def figures(results: Results) -> dict[str, object]:
    """Return the figures in money for `--json`, or nothing for a review that is not of cost."""
    if not results.has(AdequacyTables) or not (basis := results.layout.basis):
        return {}
    indication = Indication(results)
    whole, cost = indication.whole, indication.unit_cost
    figures = {"currency": basis.currency, "cap": basis.cap, "trend": basis.trend, "sources": basis.sources}
    figures |= {"loadings": {peril.name: peril.loading for peril in basis.perils}}
    figures |= {"incurred": whole["incurred"], "projected": whole["claims"], "modelled": whole[indication.model]}
    figures |= {"burning_cost": cost.value, "burning_cost_low": cost.low, "burning_cost_high": cost.high}
    figures |= basis.model_dump(mode="json", include={"as_at", "rates_from"})
    figures["chain_ladder_reserve"] = cross_checks.chain_ladder_reserve(results)
    if outlook := basis.outlook:
        figures["open_judgements"] = judgements.open_causes(outlook)
        figures["perils"] = {
            peril.name: of_peril.model_dump(mode="json", exclude={"measured_trends"})
            for peril, of_peril in zip(basis.perils, outlook.perils, strict=True)
        }
    if indication.has_premium:
        figures |= {f"loss_{name}": value for name, value in indication.loss_ratio().items()}
        figures |= {"premium": whole["renewing_current"], "ratio": indication.target and indication.ratio}
        figures |= {f"indicated_{name}": indication.target and value for name, value in indication.change().items()}
        figures["add_ons"] = whole.get("renewing_add_ons", 0.0)
        figures |= build_up.combined_ratios(indication).get("current", {})
    return {"money": figures}


def indicated_change(results: Results) -> Section:
    """Write the section on the way from reported claims to the indicated change."""
    if not results.has(AdequacyTables):
        return Section(TITLE, [])
    indication = Indication(results)
    # Otherwise the check's own finding says it.
    is_judged = indication.has_premium and indication.target and "renewing_proposed" not in indication.whole
    blocks: list[Block] = [] if is_judged else [*headline(results)]
    blocks += [*provisos(results), *build_up.blocks(indication), *_waterfall(indication), *_by_year(indication)]
    blocks.append(
        "The range is for the true expected cost. It allows for chance, for large losses, and for the doubt in "
        "whatever was estimated of development, trends, shifts, events and today's rate level. It takes a person's "
        "judgements as right. Any one year's claims will scatter about it."
    )
    return Section(TITLE, blocks, caption=_ALL_ROWS)


def _waterfall(indication: Indication) -> list[Block]:
    """Chart and tabulate the way from the reported to the expected loss ratio or, without premium, cost."""
    steps, has_premium = indication.steps(), indication.has_premium
    reached = [step.reached for step in steps]
    what = "Loss ratio" if has_premium else indication.results.words.axis
    style: Style = "percent" if has_premium else "2"
    series = waterfall(reached, (what, "Raises it", "Lowers it"), style)
    if indication.cost(indication.whole):
        before = [np.nan] * len(reached)
        multiples = indication.ratio_range("current") if has_premium else indication.cost_range
        ends = ([*before, reached[-1] * multiple] for multiple in (1, *multiples))
        series.append(Series("95% range", "actual", "point", *ends))
    effect = np.diff(reached) * (100 if has_premium else 1)
    table = pd.DataFrame({"step": [step.name for step in steps], "effect": ["", *effect], "reached": reached})
    columns: Columns = {"step": ("Step", "text"), "effect": ("Points" if has_premium else "Change", "2")}
    columns["reached"] = (what, style)

    title = "From the reported to the expected loss ratio" if has_premium else "From reported to expected cost"
    reference = None
    if has_premium and indication.target:
        change, whole = indication.change(), indication.whole
        title = f"From the reported loss ratio to a rate change of {with_interval(change, 'change', 'change', 'range')}"
        # With fixed expenses or a build-up, this is what the indicated premium leaves for claims.
        aim = reached[-1] / (1 + change["change"])
        name = "At the indicated rates" if indication.fixed_expense or indication.channels else "Target"
        reference = aim, f"{name}: {aim:.1%}"
        expenses = indication.fixed_expense * whole["renewing"] / whole["renewing_current"]
        table["change"] = (table["reached"] + expenses) / indication.ratio - 1
        columns["change"] = ("Rate change that it would indicate", "change")
    chart = Chart(title, [*(step.label for step in steps), "Expected"], "", what, style, series, reference=reference)
    return [chart, Table.of("The steps", table, columns)]


def _ratios(indication: Indication, totals: pd.DataFrame) -> pd.DataFrame:
    """Add loss ratios at today's rates to some sums or, without premium, costs of a policy-year."""
    results = indication.results
    then, now = (totals[name] for name in indication.volumes)
    family, earned = results.layout.family, totals.get("earned_charged" if indication.has_premium else "earned", then)
    now = now.where(then > LEFT_OUT * earned)
    low, high = family.interval(totals["claims"], family.dispersion_within(totals, results.dispersion))
    table = totals.assign(
        reported=totals["incurred"] / earned,
        earned=earned,
        exposure=totals.get("earned", totals["exposure"]),  # like the premium beside it, with any time that is left out
        actual=totals["claims"] / now,
        actual_low=low / now,
        actual_high=high / now,
        modelled=indication.level * totals[indication.model] / now,
    )
    if indication.has_premium:
        renewing, indicated = totals["renewing"].where(totals["renewing"] > 0), indication.premium(totals)
        table = table.assign(
            now=totals["renewing_current"] / renewing,
            indicated=indicated / renewing,
            change=indicated / totals["renewing_current"] - 1,
            at_stake=indicated - totals["renewing_current"],
        )
        if "price_error" in totals:
            for end, sign in (("low", -1), ("high", 1)):
                premium = indication.premium(
                    totals, indication.cost(totals) * np.exp(sign * Z95 * totals["price_error"])
                )
                table[f"indicated_{end}"] = premium / renewing
        if "renewing_proposed" in totals:
            table["offered"] = totals["renewing_proposed"] / renewing
    return table


def _ratio_chart(
    indication: Indication, title: str, column: str, table: pd.DataFrame, *, as_reported: bool, ordered: bool = True
) -> Chart:
    words = indication.results.words
    series = [
        Series("Modelled", "price", "line", list(table["modelled"])),
        points("Actual, restated, with 95% interval", "actual", table, "actual"),
    ]
    if as_reported:
        series.insert(0, Series("As reported", "flat", "line", list(table["reported"])))
    return Chart(
        title,
        list(table["segment"]),
        column,
        "Loss ratio" if indication.has_premium else words.axis,
        "percent" if indication.has_premium else "count",
        series,
        list(table["exposure"]),
        exposure_title=words.exposure_heading,
        ordered=ordered,
    )


def _ratio_columns(indication: Indication, first: str) -> Columns:
    words = indication.results.words
    style: Style = "percent" if indication.has_premium else "2"
    columns: Columns = {"segment": (first, "text"), "exposure": (words.exposure_heading, "count")}
    columns |= {"earned": (words.heading("Earned premium"), "count")} if indication.has_premium else {}
    columns |= {"count": ("Claims", "count")} if indication.basis.has_counts else {}
    columns["incurred"] = (words.heading("Incurred"), "count")
    titles = {
        "reported": "As reported" if indication.peril is None else "Reported, where covered",
        "actual": "Restated",
        "modelled": "Modelled",
    }
    return columns | {
        name: (title if indication.has_premium else words.heading(title), style) for name, title in titles.items()
    }


def _by_year(indication: Indication) -> list[Block]:
    totals = indication.by_year
    table = _ratios(indication, totals.assign(segment=[str(year or "All") for year in totals["year"]]))
    what = "Loss ratio" if indication.has_premium else indication.results.words.of_each("Cost")
    title = f"{what} by the year in which cover started"
    figures = Table.of(title if len(table) > 1 else "The experience", table, _ratio_columns(indication, "Year"))
    return [_ratio_chart(indication, title, "", table, as_reported=True), figures] if len(table) > 1 else [figures]


def _change_heading(indication: Indication) -> str:
    return "Indicated change" if indication.target else "Change, at the same total"


def segments(results: Results, j: int, most: int | None = None) -> pd.DataFrame:
    """Return one factor's loss ratios and premiums, with small levels pooled, as everywhere in documents."""
    totals = Indication(results).by_segment(j)
    totals = totals.assign(segment=np.array(results.layout.bandings[j].labels, dtype=object)[totals["band"]])
    if "price_error" in (one_way := results.one_way_totals(j)):
        totals["price_error"] = totals["band"].map(one_way.set_index("band")["price_error"])
    return _ratios(Indication(results), disclosure.at_most(totals, totals["band"].isin(results.small_bands(j)), most))


def by_segment(results: Results, j: int) -> list[Block]:
    """Chart and tabulate the loss ratio, and current against indicated premium, by one factor."""
    indication, name, words = Indication(results), results.name(j), results.words
    few, every = segments(results, j, MOST_BARS), segments(results, j)
    what = "Loss ratio at today's rates" if indication.has_premium else words.of_each("Cost")
    title, ordered = f"{what}, by {name}", results.is_ordered(j)
    blocks: list[Block] = [_ratio_chart(indication, title, name, few, as_reported=False, ordered=ordered)]
    columns = _ratio_columns(indication, name)
    if indication.has_premium:
        series = [
            Series("Current", "premium", "line", list(few["now"])),
            Series("Indicated", "price", "line", list(few["indicated"])),
        ]
        if "indicated_low" in few:
            ends = (list(few[end].fillna(few["indicated"])) for end in ("indicated", "indicated_low", "indicated_high"))
            series[1] = Series("Indicated, with the model's 95% interval", "price", "line", *ends)
        if "offered" in few:
            series.append(Series("Proposed", "gbm", "line", list(few["offered"])))
        premium = words.heading("Mean premium")
        blocks.append(
            Chart(
                f"Current against indicated premium, by {name}",
                list(few["segment"]),
                name,
                premium,
                "count",
                series,
                ordered=ordered,
            )
        )
        columns |= {
            name: (words.heading(title), "2")
            for name, title in (("now", "Current"), ("indicated", "Indicated"), ("offered", "Proposed"))
        }
        columns |= {
            "change": (_change_heading(indication), "change"),
            "at_stake": (words.heading("In money"), "count"),
        }
    return [*blocks, Table.of(title, every, columns, detail=True)]


def furthest(results: Results, count: int = 8) -> pd.DataFrame:
    """Return the segments furthest from indicated in money, beyond the overall change: two from each factor."""
    indication = Indication(results)
    overall, tables = 1 + indication.change()["change"], []
    for j in results.layout.in_role("factor"):
        table = segments(results, j).query("band >= 0 and renewing > 0")
        table = table.assign(beyond=table["renewing_current"] * (1 + table["change"] - overall))
        ranked = table.loc[table["beyond"].dropna().sort_values().index]
        ends = ranked.iloc[[0, -1]].drop_duplicates("band") if len(table) > 1 else table.head(0)
        tables.append(ends.assign(segment=[results.label(j, band) for band in ends["band"]], column=j))
    every = pd.concat(tables, ignore_index=True)
    return every.loc[every["beyond"].abs().nlargest(count).index]


def where_premium_is_wrong(results: Results) -> list[Block]:
    """Tabulate the segments whose premium is furthest from indicated."""
    if not Indication(results).has_premium or not results.layout.in_role("factor"):
        return []
    words, table = results.words, furthest(results)
    columns: Columns = {"segment": ("Segment", "text"), **with_ends("actual", "Restated loss ratio", "percent")}
    columns |= {
        "now": (words.heading("Current premium"), "count"),
        "indicated": (words.heading("Indicated"), "count"),
        "change": (_change_heading(Indication(results)), "change"),
        "beyond": (words.heading("Gap, beyond the overall change"), "count"),
    }
    return [Table.of("Where premium is furthest from the model's cost (segments overlap)", table, columns)]


def by_factor(results: Results) -> Section:
    """Write the section of rate adequacy by every factor."""
    title = "Rate adequacy by factor"
    if not results.has(AdequacyTables) or not Indication(results).has_premium:
        return Section(title, [])
    blocks = [block for j in results.layout.in_role("factor") for block in by_segment(results, j)]
    return Section(title, blocks, caption=_ALL_ROWS)
