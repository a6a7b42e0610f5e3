"""What should we charge, and what does it do to the loss ratio?"""

from datetime import date

import numpy as np
import pandas as pd

from ctcore.families import Z95
from ctcore.review import cross_checks, disclosure, judgements
from ctcore.review.exhibits import MOST_BARS
from ctcore.review.indication import Indication
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import Style, rounded_money, shown, with_interval

TITLE = "Rate adequacy"
LEFT_OUT = 0.001  # of what was earned, below which nothing is left to restate
_ALL_ROWS = "All rows, learning and holdout together."


def headline(results: Results) -> list[str]:
    """The answer in money, in a sentence or two; nothing for a review that is not in money."""
    if "rate_adequacy" not in results.evidence:
        return []
    found, response = Indication(results), results.response
    whole, (low, high) = found.whole, found.cost_range
    if not found.has_premium:
        cost = found.cost(whole) / whole["renewing"]
        lacks = "This peril has no premium of its own" if results.layout.part else "No premium was given"
        return [
            f"Claims should cost {response.words.rate(cost)} (95% range {response.words.figure(cost * low)} to "
            f"{response.words.figure(cost * high)}). {lacks}, so no rate change is indicated."
        ]
    premium, ratio = whole["renewing_current"], found.loss_ratio()
    if not found.target:
        return [
            f"At today's rates the loss ratio is expected to be {with_interval(ratio, 'ratio', 'percent', 'range')}, "
            "on "
            f"premium of {rounded_money(premium, response.words.currency)}{found.a_year}. No target has been set, so "
            "no rate "
            "change is indicated."
        ]
    change = found.change()
    money = rounded_money(abs(change["change"]) * premium, response.words.currency)
    return [
        f"To reach the target {'ratio' if found.fixed_expense else 'loss ratio'} of {found.ratio:.1%}, rates need to "
        f"change by {with_interval(change, 'change', 'change', 'range')}: "
        f"{money}{' less' if change['change'] < 0 else ''}{found.a_year}, on premium of "
        f"{rounded_money(premium, response.words.currency)}. At today's rates the loss ratio is expected to be "
        f"{ratio['ratio']:.1%}."
    ]


def provisos(results: Results) -> list[str]:
    """The period that the answer is for, and the judgement on which it turns."""
    if "rate_adequacy" not in results.evidence:
        return []
    basis = Indication(results).basis
    return list(
        filter(None, [" ".join([judgements.rate_period(basis, date.today()), judgements.still_open(basis)]).strip()])
    )


def key_figures(results: Results) -> list[tuple[str, str, str]]:
    """A title, a figure, and what to set it against. The cost of a policy-year is last."""
    found, response = Indication(results), results.response
    whole, (low, high), sign = found.whole, found.cost_range, response.words.currency
    cost = found.cost(whole) / whole["renewing"]
    each = (
        "Cost of a policy-year",
        response.words.figure(cost),
        f"95% range {response.words.total(cost * low)} to {response.words.total(cost * high)}",
    )
    in_all = f"Claims cost{found.a_year}", rounded_money(found.cost(whole), sign)
    if not found.has_premium:
        return [(*in_all, f"on {response.words.exposure(whole['renewing'])}"), each]
    premium, ratio, title = whole["renewing_current"], found.loss_ratio(), "Loss ratio at today's rates"
    if not found.target:
        between = f"95% range {ratio['ratio_low']:.1%} to {ratio['ratio_high']:.1%}"
        return [
            (title, f"{ratio['ratio']:.1%}", between),
            (*in_all, f"on premium of {rounded_money(premium, sign)}"),
            each,
        ]
    change = found.change()
    between = f"95% range {shown(change['change_low'], 'change')} to {shown(change['change_high'], 'change')}"
    return [
        ("Indicated rate change", shown(change["change"], "change"), between),
        (
            f"In premium{found.a_year}",
            rounded_money(change["change"] * premium, sign),
            f"on {rounded_money(premium, sign)}",
        ),
        (title, f"{ratio['ratio']:.1%}", f"Target {found.ratio:.1%}{', with expenses' if found.fixed_expense else ''}"),
        each,
    ]


def figures(results: Results) -> dict[str, object]:
    """For scripts."""
    if "rate_adequacy" not in results.evidence or not (basis := results.layout.basis):
        return {}
    found = Indication(results)
    whole, (low, high) = found.whole, found.cost_range
    cost = found.cost(whole) / whole["renewing"]
    figures = {"currency": basis.currency, "cap": basis.cap, "trend": basis.trend, "sources": basis.sources}
    figures |= {"loadings": {peril.name: peril.loading for peril in basis.perils}}
    figures |= {"incurred": whole["incurred"], "projected": whole["claims"], "modelled": whole[found.model]}
    figures |= {"burning_cost": cost, "burning_cost_low": cost * low, "burning_cost_high": cost * high}
    figures |= basis.model_dump(mode="json", include={"as_at", "rates_from"})
    figures["chain_ladder_reserve"] = cross_checks.chain_ladder_reserve(results)
    if outlook := basis.outlook:
        figures["open_judgements"] = judgements.open_causes(outlook)
        figures["perils"] = {
            peril.name: own.model_dump(mode="json", exclude={"measured_trends"})
            for peril, own in zip(basis.perils, outlook.perils, strict=True)
        }
    if found.has_premium:
        figures |= {f"loss_{name}": value for name, value in found.loss_ratio().items()}
        figures |= {"premium": whole["renewing_current"], "ratio": found.target and found.ratio}
        figures |= {f"indicated_{name}": found.target and value for name, value in found.change().items()}
    return {"money": figures}


def indicated_change(results: Results) -> Section:
    if "rate_adequacy" not in results.evidence:
        return Section(TITLE, [])
    found = Indication(results)
    # Otherwise the check's own finding says it.
    is_judged = found.has_premium and found.target and "renewing_proposed" not in found.whole
    blocks: list[Block] = [] if is_judged else [*headline(results)]
    blocks += [*provisos(results), *_waterfall(found), *_by_year(found)]
    blocks.append(
        "The range is for the true expected cost. It allows for chance, for large losses, and for the doubt in "
        "whatever "
        "was estimated of development, trends, shifts, events and today's rate level. It takes a person's judgements "
        "as "
        "right. Any one year's claims will scatter about it."
    )
    return Section(TITLE, blocks, basis=_ALL_ROWS)


def _waterfall(found: Indication) -> list[Block]:
    response = found.results.response
    steps = found.steps()
    reached = [step.reached for step in steps]
    effect, gap = np.diff(reached), [np.nan]
    what = "Loss ratio" if found.has_premium else response.words.axis
    style: Style = "percent" if found.has_premium else "2"
    base = [0, *reached[:-1], 0]
    series = [
        Series(what, "price", "bar", [reached[0], *gap * len(effect), reached[-1]], base),
        Series("Raises it", "up", "bar", [*gap, *np.where(effect >= 0, effect, np.nan), *gap], base),
        Series("Lowers it", "down", "bar", [*gap, *np.where(effect < 0, effect, np.nan), *gap], base),
    ]
    reference = (found.ratio, "Target") if found.has_premium and found.target else None
    title, cost = "From reported to expected cost", found.cost(found.whole)
    ends = [reached[-1] * multiple for multiple in found.cost_range]
    if found.has_premium:
        change = found.change()
        title = f"From the reported loss ratio to a rate change of {with_interval(change, 'change', 'change', 'range')}"
        title = title if found.target else "From the reported to the expected loss ratio"
        ends = [found.ratio * (1 + change[end]) for end in ("change_low", "change_high")]
    if cost:
        before = gap * len(reached)
        series.append(Series("95% range", "actual", "point", *([*before, end] for end in (reached[-1], *ends))))
    chart = Chart(title, [*(step.label for step in steps), "Expected"], "", what, style, series, reference=reference)

    table = pd.DataFrame(
        {
            "step": [step.name for step in steps],
            "effect": ["", *(effect * (100 if found.has_premium else 1))],
            "reached": reached,
        }
    )
    columns: Columns = {"step": ("Step", "text"), "effect": ("Points" if found.has_premium else "Change", "2")}
    columns["reached"] = (what, style)
    if found.has_premium and found.target:
        table["change"] = table["reached"] / found.ratio - 1
        columns["change"] = ("Rate change that it would indicate", "change")
    return [chart, Table.of("The steps", table, columns)]


def _ratios(found: Indication, totals: pd.DataFrame) -> pd.DataFrame:
    """Loss ratios at today's rates or, without premium, costs of a policy-year."""
    results = found.results
    then, now = (totals[name] for name in (("charged", "current") if found.has_premium else ("exposure", "exposure")))
    family, earned = results.layout.family, totals.get("earned_charged" if found.has_premium else "earned", then)
    now = now.where(then > LEFT_OUT * earned)
    low, high = family.interval(totals["claims"], family.dispersion_within(totals, results.dispersion))
    table = totals.assign(
        reported=totals["incurred"] / earned,
        earned=earned,
        exposure=totals.get("earned", totals["exposure"]),  # like the premium beside it, with any time that is left out
        actual=totals["claims"] / now,
        actual_low=low / now,
        actual_high=high / now,
        modelled=found.level * totals[found.model] / now,
    )
    if found.has_premium:
        renewing, indicated = totals["renewing"].where(totals["renewing"] > 0), found.premium(totals)
        table = table.assign(
            now=totals["renewing_current"] / renewing,
            indicated=indicated / renewing,
            change=indicated / totals["renewing_current"] - 1,
            at_stake=indicated - totals["renewing_current"],
        )
        if "price_error" in totals:
            for end, sign in (("low", -1), ("high", 1)):
                premium = found.premium(totals, found.cost(totals) * np.exp(sign * Z95 * totals["price_error"]))
                table[f"indicated_{end}"] = premium / renewing
        if "renewing_proposed" in totals:
            table["offered"] = totals["renewing_proposed"] / renewing
    return table


def _ratio_chart(
    found: Indication, title: str, column: str, table: pd.DataFrame, *, as_reported: bool, ordered: bool = True
) -> Chart:
    response = found.results.response
    actual = (list(table[name]) for name in ("actual", "actual_low", "actual_high"))
    series = [
        Series("Modelled", "price", "line", list(table["modelled"])),
        Series("Actual, restated, with 95% interval", "actual", "point", *actual),
    ]
    if as_reported:
        series.insert(0, Series("As reported", "flat", "line", list(table["reported"])))
    return Chart(
        title,
        list(table["segment"]),
        column,
        "Loss ratio" if found.has_premium else response.words.axis,
        "percent" if found.has_premium else "count",
        series,
        list(table["exposure"]),
        exposure_title=response.words.exposure_heading,
        ordered=ordered,
    )


def _ratio_columns(found: Indication, first: str) -> Columns:
    response = found.results.response
    style: Style = "percent" if found.has_premium else "2"
    columns: Columns = {"segment": (first, "text"), "exposure": (response.words.exposure_heading, "count")}
    columns |= {"earned": (response.words.heading("Earned premium"), "count")} if found.has_premium else {}
    columns["count"] = ("Claims", "count")
    columns["incurred"] = (response.words.heading("Incurred"), "count")
    titles = {
        "reported": "As reported" if found.peril is None else "Reported, where covered",
        "actual": "Restated",
        "modelled": "Modelled",
    }
    return columns | {
        name: (title if found.has_premium else response.words.heading(title), style) for name, title in titles.items()
    }


def _by_year(found: Indication) -> list[Block]:
    totals = found.results.evidence["rate_adequacy"]
    table = _ratios(found, totals.assign(segment=[str(year or "All") for year in totals["year"]]))
    title = f"{'Loss ratio' if found.has_premium else 'Cost of a policy-year'} by the year in which cover started"
    figures = Table.of(title if len(table) > 1 else "The experience", table, _ratio_columns(found, "Year"))
    return [_ratio_chart(found, title, "", table, as_reported=True), figures] if len(table) > 1 else [figures]


def _change_heading(found: Indication) -> str:
    return "Indicated change" if found.target else "Change, at the same total"


def segments(results: Results, j: int, most: int | None = None) -> pd.DataFrame:
    """Small levels are pooled, as everywhere in documents."""
    totals = results.evidence["adequacy_by_segment"].query(f"column == {int(j)}")
    totals = totals.assign(segment=np.array(results.layout.bandings[j].labels, dtype=object)[totals["band"]])
    if "price_error" in results.evidence["one_way"]:
        errors = results.evidence["one_way"].query(f"column == {int(j)}").set_index("band")["price_error"]
        totals["price_error"] = totals["band"].map(errors)
    return _ratios(Indication(results), disclosure.at_most(totals, totals["band"].isin(results.small_bands(j)), most))


def by_segment(results: Results, j: int) -> list[Block]:
    found, name, response = Indication(results), results.name(j), results.response
    few, every = segments(results, j, MOST_BARS), segments(results, j)
    title = f"Loss ratio at today's rates, by {name}" if found.has_premium else f"Cost of a policy-year, by {name}"
    ordered = results.layout.bandings[j].kind != "levels"
    blocks: list[Block] = [_ratio_chart(found, title, name, few, as_reported=False, ordered=ordered)]
    columns = _ratio_columns(found, name)
    if found.has_premium:
        series = [
            Series("Current", "premium", "line", list(few["now"])),
            Series("Indicated", "price", "line", list(few["indicated"])),
        ]
        if "indicated_low" in few:
            ends = (list(few[end].fillna(few["indicated"])) for end in ("indicated", "indicated_low", "indicated_high"))
            series[1] = Series("Indicated, with the model's 95% interval", "price", "line", *ends)
        if "offered" in few:
            series.append(Series("Proposed", "gbm", "line", list(few["offered"])))
        premium = response.words.heading("Mean premium")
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
            name: (response.words.heading(title), "2")
            for name, title in (("now", "Current"), ("indicated", "Indicated"), ("offered", "Proposed"))
        }
        columns |= {
            "change": (_change_heading(found), "change"),
            "at_stake": (response.words.heading("In money"), "count"),
        }
    return [*blocks, Table.of(title, every, columns, detail=True)]


def furthest(results: Results, count: int = 8) -> pd.DataFrame:
    """Those furthest from indicated in money, beyond the overall change. Each factor gives its two extremes."""
    found = Indication(results)
    overall, tables = 1 + found.change()["change"], []
    for j in results.layout.in_role("factor"):
        table = segments(results, j).query("band >= 0 and renewing > 0")
        table = table.assign(beyond=table["renewing_current"] * (1 + table["change"] - overall))
        ends = (
            table.loc[table["beyond"].dropna().sort_values().index].iloc[[0, -1]].drop_duplicates("band")
            if len(table) > 1
            else table.head(0)
        )
        tables.append(ends.assign(segment=[results.label(j, band) for band in ends["band"]], column=j))
    every = pd.concat(tables, ignore_index=True)
    return every.loc[every["beyond"].abs().nlargest(count).index]


def where_premium_is_wrong(results: Results) -> list[Block]:
    if not Indication(results).has_premium or not results.layout.in_role("factor"):
        return []
    response, table = results.response, furthest(results)
    columns: Columns = {"segment": ("Segment", "text"), "actual": ("Restated loss ratio", "percent")}
    columns |= {"actual_low": ("95% from", "percent"), "actual_high": ("95% to", "percent")}
    columns |= {
        "now": (response.words.heading("Current premium"), "count"),
        "indicated": (response.words.heading("Indicated"), "count"),
    }
    columns |= {
        "change": (_change_heading(Indication(results)), "change"),
        "beyond": (response.words.heading("Gap, beyond the overall change"), "count"),
    }
    return [Table.of("Where premium is furthest from the model's cost (segments overlap)", table, columns)]


def by_factor(results: Results) -> Section:
    title = "Rate adequacy by factor"
    if "rate_adequacy" not in results.evidence or not Indication(results).has_premium:
        return Section(title, [])
    blocks = [block for j in results.layout.in_role("factor") for block in by_segment(results, j)]
    return Section(title, blocks, basis=_ALL_ROWS)
