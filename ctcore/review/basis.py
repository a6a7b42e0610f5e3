"""The judgements behind a cost review: the cap and loading, development, trend and on-levelling."""

import numpy as np
import pandas as pd

from ctcore.costing.basis import Basis, Source
from ctcore.review.indication import Indication
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import counted, day

STEEP = 0.15  # a year
SOURCES: dict[Source, str] = {
    "set": "Set by the preparer",
    "estimated": "Estimated from the data",
    "inferred": "Inferred from the latest year's shortfall",
    "none": "None applied",
}


def _basis(results: Results) -> Basis:
    assert results.layout.basis
    return results.layout.basis


def large_loss_finding(results: Results) -> str:
    basis, response, whole = _basis(results), results.response, results.evidence["restating"].sum()
    largest, (low, high) = results.evidence["largest_claims"].iloc[0], basis.doubt.around(1.0)
    excess = np.average([p.excess for p in basis.perils], weights=_capped_by_peril(results))
    verb = "returns" if basis.sources["loading"] == "estimated" else "is replaced by the preparer's figure, and returns"
    return (
        f"{counted(whole['above'], 'claim')} of {whole['count']:,.0f} exceed the cap of {response.total(basis.cap)}. "
        f"The excess {verb} as a loading of {excess:.1%}. The largest claim, {response.total(largest['incurred'])}, "
        f"is {largest['share']:.1%} of all cost. Large losses, with any development and trend, leave the level of "
        f"cost in doubt by {low - 1:+.0%} to {high - 1:+.0%}."
    )


def _capped_by_peril(results: Results) -> np.ndarray:
    basis, table = _basis(results), results.evidence["restating"]
    projected = np.bincount(table["peril"], table["projected"], len(basis.perils))
    return np.asarray(projected / [peril.loading for peril in basis.perils] + 1e-9)


def large_losses(results: Results) -> Section:
    if "restating" not in results.evidence:
        return Section("Large losses", [])
    basis, response = _basis(results), results.response
    names = np.array([peril.name for peril in basis.perils], dtype=object)
    perils = results.evidence["restating"].groupby("peril").sum()
    perils = perils.assign(
        name=names[perils.index],
        **{side: [getattr(basis.perils[k], side) for k in perils.index] for side in ("excess", "credits", "loading")},
    )
    columns: Columns = {"name": ("Peril", "text"), "count": ("Claims", "count"), "nil": ("Nil", "count")}
    columns |= {"incurred": (response.heading("Incurred"), "count"), "above": ("Above the cap", "count")}
    columns |= {
        "excess": ("Excess", "change"),
        "credits": ("Recoveries and other", "change"),
        "loading": ("Loading", "3"),
    }
    suggested = (
        "It is the one suggested:"
        if basis.cap == basis.suggested_cap
        else f"The suggestion was {response.total(basis.suggested_cap)}:"
    )
    blocks: list[Block] = [
        f"Each claim counts in severity for at most {response.total(basis.cap)}. {suggested} a round sum that few "
        "claims exceed. Nil claims and recoveries count as claims of no amount, in frequency and in severity alike. "
        "What the cap and they leave out returns in each peril's loading.",
        Table.of("The loading for each peril", perils, columns),
    ]
    if len(curve := results.evidence["mean_excess"]) > 2:
        blocks.append(
            Chart(
                "Mean excess over each threshold: the steeper it rises, the heavier the tail",
                list(curve["threshold"]),
                response.heading("Threshold"),
                response.heading("Mean excess"),
                "count",
                [Series("Mean excess", "price", "line", list(curve["mean_excess"]))],
                x_style="count",
            )
        )
    largest = results.evidence["largest_claims"]
    largest = largest.assign(name=names[largest["peril"]], year=[str(year or "n/a") for year in largest["year"]])
    columns = {"row": ("Row of the policy file", "count"), "name": ("Peril", "text"), "year": ("Year of loss", "text")}
    columns |= {"incurred": (response.heading("Incurred"), "count"), "share": ("Share of all cost", "percent")}
    return Section("Large losses", [*blocks, Table.of("The largest claims", largest, columns)], basis="All rows.")


def _trend(rates: tuple[float, float, float]) -> str:
    return f"{rates[0]:+.1%} a year (95% interval {rates[1]:+.1%} to {rates[2]:+.1%})"


def concerns(basis: Basis) -> list[str]:
    """What a person should settle before relying on the level of cost."""
    found, measured, frequency = [], basis.measured_trend, basis.frequency_trend
    if basis.sources["development"] == "inferred":
        found.append(
            "The latest year is clearly short of claims or cost, and no dates say how much is still to come, so it was "
            "brought up to the level of earlier years. If it really was better, set the development."
        )
    flattered = "If recent claims are still growing, the cost and the trend are too low: set the development."
    if basis.sources["development"] == "none":
        found.append(f"No dates show development, so claims are as reported. {flattered}")
    if basis.sources["development"] == "estimated" and not basis.has_movements:
        found.append(f"Late claims are allowed for, but no movements show growth in amounts. {flattered}")
    if basis.sources["trend"] == "estimated" and measured and not 0 < basis.trend <= STEEP:
        applied = "That is unusually steep, and is projected." if basis.trend else "No trend is projected."
        found.append(f"Severity moved by {_trend(measured)}. {applied} Set the inflation that you expect.")
    elif basis.sources["trend"] == "estimated" and found:
        found.append(f"A trend of {basis.trend:+.1%} a year is estimated, and applied.")
    if basis.sources["trend"] == "none":
        seen = f": it shows {_trend(measured)}" if measured else ""
        found.append(f"No trend is applied, since the data cannot tell one{seen}. Set the inflation that you expect.")
    elif (
        basis.sources["trend"] == "set"
        and measured
        and not measured[1] <= basis.trend <= measured[2]
        and not _drifts(basis)
    ):
        found.append(f"The trend that was set, {basis.trend:+.1%} a year, is outside the data's {_trend(measured)}.")
    if frequency and _drifts(basis) and basis.sources["trend"] != "set":
        found.append(
            f"Frequency moved by {_trend(frequency)}, which is not projected. If it will go on, set the trend."
        )
    return found


def _drifts(basis: Basis) -> bool:
    """By about three standard errors."""
    if not basis.frequency_trend:
        return False
    rate, low, high = basis.frequency_trend
    return abs(rate) > 0.75 * (high - low)


def development_and_trend(results: Results) -> Section:
    title = "Development, trend and rate level"
    if "restating" not in results.evidence:
        return Section(title, [])
    basis, response = _basis(results), results.response
    if not (basis.as_at and basis.rates_from):
        return Section(title, [])
    whole = Indication(results).whole
    developed = "Late claims and growth in amounts, by the chain ladder on months."
    if not basis.has_movements:
        developed = "Late claims, by the chain ladder on months. Amounts are taken as they stand."
    trended = f"{basis.trend:+.1%} a year" if not basis.trend_factors else "Factors by year"
    if basis.measured_trend:
        trended += f". Like for like, severity has moved by {_trend(basis.measured_trend)}"
    rows = [
        [
            "Development",
            SOURCES[basis.sources["development"]],
            whole["developed"] / whole["loaded"] - 1,
            developed if basis.sources["development"] == "estimated" else "",
        ],
        ["Trend", SOURCES[basis.sources["trend"]], whole["claims"] / whole["developed"] - 1, f"{trended}."],
    ]
    if whole.get("charged", 0) > 0:
        how = "From what like policies were charged in each period." if basis.sources["on_level"] == "estimated" else ""
        rows.append(
            ["On-level premium", SOURCES[basis.sources["on_level"]], whole["charged"] / whole["current"] - 1, how]
        )
    blocks: list[Block] = [
        f"The data is as at {day(basis.as_at)}. Cost is for yearly policies sold in the year from "
        f"{day(basis.rates_from)}.",
        Table(
            "Each judgement, and its effect on the answer",
            [("Judgement", "text"), ("Source", "text"), ("Effect", "change"), ("Detail", "text")],
            rows,
        ),
    ]
    years = results.evidence["restating"].groupby("year").sum()
    years = years.assign(
        name=years.index.astype(str),
        development=_over(years["developed"], years["loaded"]),
        trend=_over(years["projected"], years["developed"]),
    )
    columns: Columns = {
        "name": ("Year of loss", "text"),
        "count": ("Claims", "count"),
        "ultimate_count": ("Developed", "count"),
    }
    columns |= {
        "incurred": (response.heading("Incurred"), "count"),
        "loaded": (response.heading("Capped and loaded"), "count"),
    }
    columns |= {
        "development": ("Development", "3"),
        "trend": ("Trend", "3"),
        "projected": (response.heading("Projected"), "count"),
    }
    return Section(title, [*blocks, Table.of("The factors applied, on average", years, columns)], basis="All rows.")


def _over(top: "pd.Series", bottom: "pd.Series") -> "pd.Series":
    return top / bottom.where(bottom > 0)
