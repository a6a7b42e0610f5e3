"""Judges whether the model is right on data that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis.performance import LEAST_CLAIMS
from ctcore.analysis.segments import findable_error
from ctcore.families import GAMMA
from ctcore.indication.basis import LogRange
from ctcore.responses.parts import Part
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.sections import STATUS_WORDS, Status
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.accuracy import level, perils, steadiness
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
    row = level.model_scores(results).loc["price"]
    return results.response.doubt.around(
        row["ae"], np.log(row["ae"] / row["ae_low"]), np.log(row["ae_high"] / row["ae"])
    )


def is_circular(results: Results) -> bool:
    """Say whether the holdout is the latest experience, and was restated by a basis that it helped to settle."""
    basis = results.layout.basis
    settled_on_it = basis and ((basis.outlook and not basis.is_carried) or basis.sources["development"] == "inferred")
    return bool(settled_on_it and results.portfolio.schema.holdout.by == "time")


def level_status(results: Results) -> Status:
    """Colour the model's own level on the holdout, apart from any trend and any overall change."""
    row = level.model_scores(results).loc["price"]
    status = ae_status(row, results.thresholds)
    if results.layout.family is GAMMA and results.claim_count < LEAST_CLAIMS:
        return "grey"
    # Money is noisy enough for chance alone to pass the threshold, in the holdout or in the rows learned from.
    reach = row["ae"] - row["ae_low"] if row["ae"] > 1 else row["ae_high"] - row["ae"]
    if status == "red" and results.response.is_money and abs(row["ae"] - 1) < BEYOND_THE_INTERVAL * reach:
        return "amber"
    return status


def _overall(results: Results) -> Ruling:
    row, words, status = level.model_scores(results).loc["price"], results.words, level_status(results)
    restated = ", as restated," if words.restated_as else ""
    sentences = [
        f"{words.claims(row['claims'])}{restated} against {words.total(row['expected'])} expected: "
        f"A/E {with_interval(row, 'ae', '2')}."
    ]
    if status == "grey":
        sentences.append(f"That is too few {words.events} to tell.")
    sentences.append(level.decision_finding(results))
    if status == "green" and is_circular(results):
        status = "grey"
        sentences.append(CIRCULAR)
    elif results.response.doubt != LogRange() and row["claims"]:
        low, high = true_ae_range(results)
        sentences.append(
            "Large losses are smoothed. With the doubt about them, and about any development and trend, the true "
            f"A/E lies between {low:.2f} and {high:.2f}."
        )
    trend = steadiness.trend_finding(results)
    # A cut is no error of the model's, but one that leaves prices short of the claims is no pass.
    is_cut_short = level.decided_change(results) < 0 and results.overall["ae_low"] > 1 + results.thresholds.ae_green
    if (trend or is_cut_short) and status != "red":
        status = "amber"
    return status, " ".join(filter(None, [trend, "On the holdout:" if trend else "", *sentences]))


def _segments(results: Results) -> Ruling:
    """Judge the search of the holdout's segments, and the length of cover. The graver finding leads."""
    searched, by_length = _searched(results), steadiness.length_of_cover(results)
    if not by_length:
        return searched
    if searched[0] not in ("red", "amber"):
        return by_length
    graver, other = sorted([by_length, searched], key=lambda ruling: list(STATUS_WORDS).index(ruling[0]))
    return graver[0], f"{graver[1]} {other[1]}"


def _searched(results: Results) -> Ruling:
    if not results.layout.has_segments:
        return "not tested", "The portfolio has no column to form segments from."
    errors, flagged, limit = results.tables(SearchTables).errors, flagged_segments(results), results.thresholds.ae_red
    rate = f"{results.thresholds.false_discovery:.0%} false-discovery rate"
    if errors.empty:
        return "grey", f"The holdout has too few {results.words.events} to show an error in a segment."
    if flagged.empty:
        tested, limits = errors["tested"].iloc[0], results.thresholds
        error = findable_error(results.overall["claims"], results.dispersion, tested, limits.false_discovery)
        segment = f"a segment with a fifth of the {results.words.events}"
        if error > limits.segment_error:
            return "grey", (
                f"No segment is flagged, but the holdout is small: even in {segment}, it could miss an error of up to "
                f"{error:.0%}."
            )
        return "green", (
            f"None of {tested:,.0f} one- and two-way segments is flagged at a {rate}. The test would find an error "
            f"of {error:.0%} in {segment}, four times in five."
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
        is_far = (gap[wrong["p"] < TAIL_RED_P] > np.log(TAIL_RED_RATIO)).any()
        return "red" if is_far else "amber", (
            f"The model is wrong at an edge: {tail_name(results, worst)} has {words.claims(worst['claims'])} "
            f"against {words.total(worst['expected'])} expected, on all rows. "
            f"A/E is {with_interval(worst, 'ae', '2')}."
        )
    if not (table["expected"] >= ENOUGH_IN_A_TAIL * results.claim_size).any():
        return "grey", f"Even on all rows, no number's tail has enough {words.events} to show an error."
    return "green", (
        f"None of {len(table):,} tails, from the outermost 0.03% of {words.volume} to the outermost 3%, is wrong "
        f"beyond chance on all rows.{_stray_intervals(table)}"
    )


def _stray_intervals(table: pd.DataFrame) -> str:
    """Explain, after a test that found nothing, why some of its intervals of A/E still exclude 1."""
    if not (stray := int(((table["ae_low"] > 1) | (table["ae_high"] < 1)).sum())):
        return ""
    return (
        f" Of their intervals, {stray} {'excludes' if stray == 1 else 'exclude'} 1. Among {len(table):,}, some may do "
        "so by chance, which the test allows for."
    )


def _by_peril(results: Results) -> Ruling:
    """Judge each frequency and severity, since their errors, or two perils', can cancel in the total."""
    if not results.has(PerilTables):
        return "grey", f"The holdout has no {results.words.events}."
    table, limits = perils.scores(results), results.thresholds
    table = table[[Part.named(part).measure != "cost" for part in table.index]]
    sums = (table[name].to_numpy() for name in ("claims", "expected", "dispersion"))
    is_beyond_chance = results.layout.family.two_sided_p(*sums) * len(table) < PERIL_FALSE_ALARM
    # A count has an exact test however small it is. A mean amount has none.
    is_untested = table["has_few_claims"] & table.index.str.startswith("severity")
    gap = (table["ae"] - 1).abs()
    wrong = table[is_beyond_chance & (gap > limits.ae_green) & ~is_untested]
    of = "In the fitted model, " if results.layout.is_proposal else ""
    if len(wrong):
        worst = wrong.loc[gap[wrong.index].idxmax()]
        others = wrong["name"].drop(worst.name)
        also = f" Also off: {listed(others)}." if len(others) else ""
        status: Status = "red" if max(worst["ae_low"] - 1, 1 - worst["ae_high"]) > limits.ae_red else "amber"
        return status, capitalised(f"{of}{worst['name']} has an A/E of {with_interval(worst, 'ae', '2')}.{also}")
    is_thin = is_untested | ((table["ae_high"] - table["ae_low"]) / 2 > 2 * limits.ae_red)
    finding = capitalised(
        f"{of}none of {len(table)} frequencies and severities is off by over {limits.ae_green:.0%} beyond chance."
        f"{_stray_intervals(table)}"
    )
    if is_thin.any():
        few = f"The holdout has too few {results.words.events} to tell for {listed(table.loc[is_thin, 'name'])}."
        return "grey", f"{finding} {few}"
    return ("grey", f"{finding} {CIRCULAR}") if is_circular(results) else ("green", finding)


OVERALL_AE = Check(
    "overall_ae",
    "Overall A/E",
    _overall,
    "accuracy",
    revision=2,
    exhibits=steadiness.trend_exhibits,
    needs_holdout=True,
)
SEGMENT_AE = Check(
    "segment_ae",
    "Segment A/E",
    _segments,
    "segments",
    revision=3,
    exhibits=steadiness.length_exhibits,
    needs_holdout=True,
)
TAILS = Check(
    "tails", "A/E in the tails", _tails, "segments", needs=TailTables, exhibits=tail_exhibits, needs_holdout=True
)
BY_PERIL = Check(
    "by_peril",
    "A/E by peril",
    _by_peril,
    "perils",
    revision=2,
    concerns=lambda results: bool(results.layout.parts) or results.has(PerilTables),
    needs_holdout=True,
)
