"""Judges whether the model is right on data that it has not seen."""

from typing import Any

import numpy as np

from ctcore.analysis.segments import findable_error
from ctcore.indication.basis import LogRange
from ctcore.responses.parts import Part
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.accuracy import perils
from ctcore.review.topics.accuracy.presenting import flagged_segments, mispriced, tail_exhibits, tail_name
from ctcore.review.topics.accuracy.tables import PerilTables, SearchTables, TailTables
from ctcore.wording import capitalised, counted, listed, with_interval

BEYOND_THE_INTERVAL = 1.5
CIRCULAR = "The latest claims helped to set the trend and development, so they cannot confirm the model's level."
TAIL_AMBER_P, TAIL_RED_P = 0.05, 0.005
TAIL_RED_RATIO = 1.25
ENOUGH_IN_A_TAIL = 25  # expected in a tail, for a doubling there to be found
PERIL_FALSE_ALARM = 0.02  # its chance, among all the perils' frequencies and severities


def ae_status(row: Any, thresholds: Thresholds) -> Status:
    """Colour an A/E, from a row that has it and its interval."""
    gap, could_be_right = abs(row["ae"] - 1), row["ae_low"] <= 1 <= row["ae_high"]
    if could_be_right and (row["ae_high"] - row["ae_low"]) / 2 > thresholds.ae_red:
        return "grey"
    if gap > thresholds.ae_red and not could_be_right:
        return "red"
    return "green" if gap <= thresholds.ae_green else "amber"


def true_ae_range(results: Results) -> tuple[float, float]:
    """Return the holdout's interval, widened by the uncertainty in how its claims were restated."""
    row = results.overall
    return results.response.doubt.around(
        row["ae"], np.log(row["ae"] / row["ae_low"]), np.log(row["ae_high"] / row["ae"])
    )


def is_circular(results: Results) -> bool:
    """Say whether the holdout is the latest experience, and was restated by a basis that it helped to settle."""
    basis = results.layout.basis
    settled_on_it = basis and ((basis.outlook and not basis.is_carried) or basis.sources["development"] == "inferred")
    return bool(settled_on_it and results.portfolio.schema.holdout.by == "time")


def _overall(results: Results) -> Ruling:
    row, words = results.overall, results.words
    status = ae_status(row, results.thresholds)
    # Money is noisy enough for chance alone to pass the threshold, in the holdout or in the rows learned from.
    reach = row["ae"] - row["ae_low"] if row["ae"] > 1 else row["ae_high"] - row["ae"]
    if status == "red" and results.response.is_money and abs(row["ae"] - 1) < BEYOND_THE_INTERVAL * reach:
        status = "amber"
    restated = ", as restated," if words.restated_as else ""
    finding = (
        f"{words.claims(row['claims'])}{restated} against {words.total(row['expected'])} "
        f"expected: A/E {with_interval(row, 'ae', '2')}."
    )
    if status == "grey":
        finding += f" That is too few {words.events} to tell."
    if status == "green" and is_circular(results):
        return "grey", f"{finding} {CIRCULAR}"
    if results.response.doubt != LogRange() and row["claims"]:
        low, high = true_ae_range(results)
        finding += (
            f" Large losses are smoothed. With the doubt about them, and about any development and trend, the true "
            f"A/E lies between {low:.2f} and {high:.2f}."
        )
    return status, finding


def _segments(results: Results) -> Ruling:
    if not results.layout.has_segments:
        return "not tested", "The portfolio has no column to form segments from."
    errors, flagged, limit = results.tables(SearchTables).errors, flagged_segments(results), results.thresholds.ae_red
    rate = f"{results.thresholds.false_discovery:.0%} false-discovery rate"
    if errors.empty:
        return "grey", f"The holdout has too few {results.words.events} to show an error in a segment."
    if flagged.empty:
        tested, limits = errors["tested"].iloc[0], results.thresholds
        error = findable_error(results.overall["claims"], results.dispersion, tested, limits.false_discovery)
        power = f"an error of {error:.0%} in a segment with a fifth of the {results.words.events}"
        if error > limits.segment_error:
            return (
                "grey",
                f"No segment is flagged, but the holdout is too small to be sure of finding less than {power}.",
            )
        return "green", (
            f"None of {tested:,.0f} one- and two-way segments is flagged at a {rate}. The test would find {power}, "
            "four times in five."
        )
    findings, words = mispriced(results), results.words
    worst = findings.iloc[0]
    finding = (
        f"The model is wrong for {worst['segment']}, with {words.claims(worst['claims'])} against "
        f"{words.total(worst['expected'])} expected: A/E {with_interval(worst, 'ae', '2')}."
    )
    if len(findings) > 1:
        finding += f" That is the largest of {counted(len(findings), 'finding')}."
    least = "at least " if len(flagged) == len(errors) < worst["tested"] else ""
    finding += f" At a {rate}, the test flags {least}{len(flagged):,} of {worst['tested']:,.0f} overlapping segments."
    far = ((flagged["ae_low"] > 1 + limit) | (flagged["ae_high"] < 1 - limit)).any()
    return "red" if far else "amber", finding


def _tails(results: Results) -> Ruling:
    """Judge the most extreme risks, which are those that a comparison site would send."""
    table, words = results.tables(TailTables).tails, results.words
    if not results.layout.numbers:
        return "not tested", "No factor is a number."
    wrong = table[table["p"] < TAIL_AMBER_P]
    if len(wrong):
        gap = np.abs(np.log(wrong["ae"].clip(lower=1e-9)))
        worst = wrong.loc[gap.idxmax()]
        return "red" if (gap[wrong["p"] < TAIL_RED_P] > np.log(TAIL_RED_RATIO)).any() else "amber", (
            f"The model is wrong at an edge: {tail_name(results, worst)} has {words.claims(worst['claims'])} "
            f"against {words.total(worst['expected'])} expected, on all rows. "
            f"A/E is {with_interval(worst, 'ae', '2')}."
        )
    if not (table["expected"] >= ENOUGH_IN_A_TAIL * results.claim_size).any():
        return "grey", f"Even on all rows, no number's tail has enough {words.events} to show an error."
    stray = int(((table["ae_low"] > 1) | (table["ae_high"] < 1)).sum())
    allowance = f" {stray} of their intervals would look wrong alone, but the test allows for trying so many."
    return "green", (
        f"None of {len(table):,} tails, from the outermost 0.03% of {words.volume} to the outermost 3%, is wrong "
        f"beyond chance on all rows.{allowance if stray else ''}"
    )


def _by_peril(results: Results) -> Ruling:
    """Judge each frequency and severity, since their errors, or two perils', can cancel in the total."""
    if not results.has(PerilTables):
        return "grey", f"The holdout has no {results.words.events}."
    table, limits = perils.scores(results), results.thresholds
    table = table[[Part.named(part).measure != "cost" for part in table.index]]
    sums = (table[name].to_numpy() for name in ("claims", "expected", "dispersion"))
    gap = (table["ae"] - 1).abs()
    wrong = table[(results.layout.family.two_sided_p(*sums) * len(table) < PERIL_FALSE_ALARM) & (gap > limits.ae_green)]
    if len(wrong):
        worst = wrong.loc[gap[wrong.index].idxmax()]
        others = wrong["name"].drop(worst.name)
        also = f" Also off: {listed(others)}." if len(others) else ""
        status: Status = "red" if max(worst["ae_low"] - 1, 1 - worst["ae_high"]) > limits.ae_red else "amber"
        return status, f"{capitalised(worst['name'])} has an A/E of {with_interval(worst, 'ae', '2')}.{also}"
    if len(thin := table[(table["ae_high"] - table["ae_low"]) / 2 > 2 * limits.ae_red]):
        return (
            "grey",
            f"None is clearly off, but the holdout has too few {results.words.events} to tell for "
            f"{listed(thin['name'])}.",
        )
    if is_circular(results):
        return "grey", f"None is clearly off. {CIRCULAR}"
    return "green", f"None of {len(table)} frequencies and severities is off beyond chance."


OVERALL_AE = Check("overall_ae", "Overall A/E", _overall, "accuracy", needs_holdout=True)
SEGMENT_AE = Check("segment_ae", "Segment A/E", _segments, "segments", revision=2, needs_holdout=True)
TAILS = Check(
    "tails", "A/E in the tails", _tails, "segments", needs=TailTables, exhibits=tail_exhibits, needs_holdout=True
)
BY_PERIL = Check(
    "by_peril", "A/E by peril", _by_peril, "perils", applies=lambda layout: bool(layout.parts), needs_holdout=True
)
