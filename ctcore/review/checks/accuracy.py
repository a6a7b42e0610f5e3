"""Is the model right on data that it has not seen?"""

from typing import Any

import numpy as np

from ctcore.analysis.banding import EXPOSURE_BANDS
from ctcore.analysis.segments import findable_error
from ctcore.indication.basis import LogRange
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.performance import flagged_segments, mispriced
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.review.thresholds import Thresholds
from ctcore.wording import counted, with_interval

BEYOND_THE_INTERVAL = 1.5
CIRCULAR = "The latest claims helped to set the trend and development, so they cannot confirm the model's level."


def ae_status(row: Any, thresholds: Thresholds) -> Status:
    gap, could_be_right = abs(row["ae"] - 1), row["ae_low"] <= 1 <= row["ae_high"]
    if could_be_right and (row["ae_high"] - row["ae_low"]) / 2 > thresholds.ae_red:
        return "grey"
    if gap > thresholds.ae_red and not could_be_right:
        return "red"
    return "green" if gap <= thresholds.ae_green else "amber"


def true_ae_range(results: Results) -> tuple[float, float]:
    """The holdout's interval, widened by the doubt about how its claims were restated."""
    row = results.overall
    return results.response.doubt.around(
        row["ae"], np.log(row["ae"] / row["ae_low"]), np.log(row["ae_high"] / row["ae"])
    )


def is_circular(results: Results) -> bool:
    """Whether the holdout is the latest experience, and was restated by a basis that it helped to settle."""
    basis = results.layout.basis
    settled_on_it = basis and ((basis.outlook and not basis.is_carried) or basis.sources["development"] == "inferred")
    return bool(settled_on_it and results.portfolio.schema.holdout.by == "time")


def _overall(results: Results) -> Judgement:
    row, status = results.overall, ae_status(results.overall, results.thresholds)
    # Money is noisy enough for chance alone to pass the threshold, in the holdout or in the rows learned from.
    reach = row["ae"] - row["ae_low"] if row["ae"] > 1 else row["ae_high"] - row["ae"]
    if status == "red" and results.words.currency and abs(row["ae"] - 1) < BEYOND_THE_INTERVAL * reach:
        status = "amber"
    restated = ", as restated," if results.words.restated_as else ""
    finding = (
        f"{results.words.claims(row['claims'])}{restated} against {results.words.total(row['expected'])} "
        "expected: A/E "
        f"{with_interval(row, 'ae', '2')}."
    )
    if status == "grey":
        finding += " That is too few claims to tell."
    if status == "green" and is_circular(results):
        return "grey", f"{finding} {CIRCULAR}"
    if results.response.doubt != LogRange() and row["claims"]:
        low, high = true_ae_range(results)
        finding += (
            f" Large losses are smoothed. With the doubt about them, and about any development and trend, the true "
            f"A/E lies between {low:.2f} and {high:.2f}."
        )
    return status, finding


def _segments(results: Results) -> Judgement:
    if all(results.name(j) == EXPOSURE_BANDS for j in results.layout.segments):
        return "not tested", "The portfolio has no column to form segments from."
    errors, flagged, limit = results.evidence["errors"], flagged_segments(results), results.thresholds.ae_red
    rate = f"{results.thresholds.false_discovery:.0%} false-discovery rate"
    if errors.empty:
        return "grey", "The holdout has too few claims to show an error in a segment."
    if flagged.empty:
        tested, limits = errors["tested"].iloc[0], results.thresholds
        error = findable_error(results.overall["claims"], results.dispersion, tested, limits.false_discovery)
        power = f"an error of {error:.0%} in a segment with a fifth of the claims"
        if error > limits.segment_error:
            return (
                "grey",
                f"No segment is flagged, but the holdout is too small to be sure of finding less than {power}.",
            )
        return "green", (
            f"None of {tested:,.0f} one- and two-way segments is flagged at a {rate}. The test would find {power}, "
            "four times in five."
        )
    findings = mispriced(results)
    worst = findings.iloc[0]
    finding = (
        f"The model is wrong for {worst['segment']}, with {results.words.claims(worst['claims'])} against "
        f"{results.words.total(worst['expected'])} expected: A/E {with_interval(worst, 'ae', '2')}."
    )
    if len(findings) > 1:
        finding += f" That is the largest of {counted(len(findings), 'finding')}."
    least = "at least " if len(flagged) == len(errors) < worst["tested"] else ""
    finding += f" At a {rate}, the test flags {least}{len(flagged):,} of {worst['tested']:,.0f} overlapping segments."
    far = ((flagged["ae_low"] > 1 + limit) | (flagged["ae_high"] < 1 - limit)).any()
    return "red" if far else "amber", finding


OVERALL_AE = Check("overall_ae", "Overall A/E", _overall, "accuracy")
SEGMENT_AE = Check("segment_ae", "Segment A/E", _segments, "segments", revision=2)
