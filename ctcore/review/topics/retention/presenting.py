"""Shows the sensitivity to price, what it rests on, and what a change in price would do."""

from typing import Any

from ctcore.families import Z95
from ctcore.models.retention.sensitivity import Sensitivity
from ctcore.predictors.retention import PRICE_DIFFERENCES
from ctcore.responses.retention import TakeUp
from ctcore.review.exhibits import points, with_ends
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, KeyFigure, Section, Series, Table
from ctcore.review.topics.retention.tables import SensitivityTables

TITLE = "Sensitivity to price"
STEP = 0.05  # the change that is quoted first


def _is_conversion(results: Results) -> bool:
    return isinstance(results.response, TakeUp) and results.response.is_conversion


def _taken_up(results: Results) -> str:
    return "sales" if _is_conversion(results) else "renewals"


def _source(sensitivity: Sensitivity) -> str:
    return "a person's judgement" if sensitivity.prior.is_judgement else "the default"


def headline(results: Results) -> list[str]:
    """Say what 5% more and 5% less would do, and what that rests on."""
    if not (tables := results.find(SensitivityTables)):
        return []
    effects, sensitivity = tables.price_effects.set_index("change"), tables.sensitivity
    rise, fall = (row for _, row in effects.loc[[STEP, -STEP]].iterrows())

    def number(row: Any) -> str:
        low, high = sorted([abs(row["lower"]), abs(row["upper"])])
        spans = f" (95% range {low:,.0f} to {high:,.0f})" if sensitivity.sd else ""
        return f"{abs(row['effect']):,.0f}{spans}"

    before, after = (rise[name] / rise["offers"] for name in ("kept_before", "kept"))
    moves = (
        f"A rise of {STEP:.0%} on all {results.words.exposure(rise['offers'])} would lose {number(rise)} of "
        f"{rise['kept_before']:,.0f} {_taken_up(results)}, and take {results.words.name} from {before:.1%} to "
        f"{after:.1%}. A cut of {STEP:.0%} would win {number(fall)}."
    )
    if rise["is_beyond_seen"] or fall["is_beyond_seen"]:
        moves += " That goes beyond the differences in price that were seen among like customers."
    if not sensitivity.sd:
        return [moves, f"The sensitivity was fixed at {sensitivity.estimate:.2f}, as {_source(sensitivity)}."]
    basis = (
        f"The sensitivity is {sensitivity.estimate:.2f} (95% range {sensitivity.lower:.2f} to "
        f"{sensitivity.upper:.2f}). The {results.words.volume} have {sensitivity.credibility:.0%} of the weight, and "
        f"{'the rest is on' if sensitivity.credibility else 'so it is'} the prior of {sensitivity.prior.mean:g}, which "
        f"is {_source(sensitivity)}."
    )
    if sensitivity.widening:
        basis += " The range is widened, since nobody has recorded that the factors hold all that prices were set from."
    return [moves, basis]


def key_figures(results: Results) -> list[KeyFigure]:
    """Return the sensitivity, and what a rise of 5% does."""
    tables = results.tables(SensitivityTables)
    sensitivity, rise = tables.sensitivity, tables.price_effects.set_index("change").loc[STEP]
    spans = f"95% range {sensitivity.lower:.2f} to {sensitivity.upper:.2f}; Z {sensitivity.credibility:.2f}"
    before, after = (rise[name] / rise["offers"] for name in ("kept_before", "kept"))
    return [
        (TITLE, f"{sensitivity.estimate:.2f}", spans if sensitivity.sd else f"Fixed, as {_source(sensitivity)}"),
        (f"{results.words.name.capitalize()} at {STEP:.0%} more", f"{after:.1%}", f"{before:.1%} as offered"),
    ]


def figures(results: Results) -> dict[str, Any]:
    """Return what `--json` gives of the sensitivity, if the review has one."""
    if not (tables := results.find(SensitivityTables)):
        return {}
    effects = tables.price_effects.to_dict("records")
    return {"sensitivity": tables.sensitivity.model_dump(mode="json"), "price_effects": effects}


def charts(results: Results) -> list[Chart]:
    """Chart take-up by price change, as it happened and like for like."""
    if not (tables := results.find(SensitivityTables)):
        return []
    bands, name = tables.take_up_by_price, results.words.name.capitalize()
    against = "over the reference" if _is_conversion(results) else "change"
    series = [
        Series("The same customers, at each price", "series 1", "line", list(bands["like_for_like"])),
        Series("Model, for those who got that price", "price", "line", list(bands["modelled"])),
        points("Actual, with 95% interval", "actual", bands, "actual"),
    ]
    title = f"{name} by price {against}"
    return [Chart(title, list(bands["change"]), f"Price {against}", name, "percent", series, x_style="change")]


def price_sensitivity(results: Results) -> Section:
    """Write the section on the sensitivity: its effect, its parts, and the offers behind it."""
    if not (tables := results.find(SensitivityTables)):
        return Section(TITLE, [])
    words, effects, taken_up = results.words, tables.price_effects, _taken_up(results).capitalize()
    effects = effects.assign(
        share=effects["kept"] / effects["offers"], beyond=effects["is_beyond_seen"].map({True: "Yes", False: "No"})
    )
    columns: Columns = {
        "change": ("Change", "change"),
        "share": (words.name.capitalize(), "percent"),
        "kept": (taken_up, "count"),
        "effect": ("Won or lost", "count"),
    }
    columns |= {"lower": ("95% from", "count"), "upper": ("95% to", "count")} if tables.sensitivity.sd else {}
    columns["beyond"] = ("Beyond the prices seen", "text")
    by_band: Columns = {
        "change": ("Mean price change", "change"),
        "offers": (words.exposure_heading, "count"),
        **with_ends("actual", "Actual", "percent"),
        "modelled": ("Model", "percent"),
        "like_for_like": ("The same customers", "percent"),
    }
    blocks: list[Block] = [
        headline(results)[0],
        Table.of_text("What the sensitivity rests on", ["Item", "Figure"], _parts(tables.sensitivity, words.volume)),
        Table.of(f"What a change to all {words.volume} would do", effects, columns),
        *charts(results),
        "The points compare different customers, so they can rise with the price, as when loyal customers get the "
        "largest rises. Only the line for the same customers shows what a change in price does.",
        Table.of("By band of price change", tables.take_up_by_price, by_band, detail=True),
    ]
    return Section(TITLE, blocks, caption=results.all_rows_caption)


def _parts(sensitivity: Sensitivity, offers: str) -> list[list[str]]:
    prior, variation, alone = sensitivity.prior, sensitivity.variation, "Nothing"
    if sensitivity.observed is not None and sensitivity.standard_error is not None:
        alone = f"{sensitivity.observed:.2f}, give or take {Z95 * sensitivity.standard_error:.2f}"
    spans = f" (95% range {sensitivity.lower:.2f} to {sensitivity.upper:.2f})" if sensitivity.sd else ", fixed"
    rows = [
        ["Sensitivity: the fall in the odds, in %, for 1% on the price", f"{sensitivity.estimate:.2f}{spans}"],
        ["Prior", f"{prior.mean:g}, with a standard deviation of {prior.sd:g}: {_source(sensitivity)}"],
        [f"What the {offers} alone show", alone],
        [f"Z, the weight on the {offers}", f"{sensitivity.credibility:.2f}"],
        [
            "Spread of prices: in all, and between like customers",
            f"{variation.spread:.1%} and {variation.residual_spread:.1%}",
        ],
        ["Why like customers' prices differ", PRICE_DIFFERENCES[sensitivity.price_differences]],
    ]
    if sensitivity.widening:
        rows.append(["Added to each end of the range, since that is not known", f"{sensitivity.widening:.2f}"])
    return rows
