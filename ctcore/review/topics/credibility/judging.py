"""Judges whether the model's intervals can be trusted, and whether its networks agree."""

from ctcore.analysis.holdout import OneWayTables
from ctcore.analysis.performance import LEAST_CLAIMS
from ctcore.analysis.segments import LEAST_ROWS
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.review.topics.credibility.presenting import NO_WEIGHTS
from ctcore.review.topics.credibility.tables import UncertaintyTables, WeightTables
from ctcore.review.topics.credibility.uncertainty import ALL
from ctcore.wording import listed, shown

# Of the real errors over the stated ones.
RULED_OUT, TOO_LARGE, FAR_TOO_LARGE = 3.0, 1.5, 2.0


def _uncertainty(results: Results) -> Ruling:
    if not results.layout.terms:
        return "not tested", "This model states no intervals."
    if (tests := results.tables(UncertaintyTables).uncertainty).empty or results.claim_count < LEAST_CLAIMS:
        return "grey", f"The holdout has too few {results.words.events} to test the intervals."
    failed = tests[(tests["p"] < 0.02) & (tests["multiple"] > TOO_LARGE)].sort_values("p")
    row = (tests if failed.empty else failed).iloc[0]
    of = "the holdout" if row["column"] == ALL else f"{results.name(row['column'])} in the holdout"
    where = f"Over {row['segments']:,.0f} segments of {of}"
    if not failed.empty:
        status: Status = "red" if row["p"] < 0.005 and row["multiple"] > FAR_TOO_LARGE else "amber"
        return status, (
            f"The intervals are too narrow. {where}, the model's errors are about {row['multiple']:.1f} times the size "
            "that it states."
        )
    if row["multiple_high"] > RULED_OUT:
        return "grey", (
            f"The holdout has too few {results.words.events} to test the intervals: errors {row['multiple_high']:.1f} "
            "times the stated size cannot be ruled out."
        )
    return "green", (
        f"{where}, nothing shows that the model's intervals are too narrow. Errors of over "
        f"{row['multiple_high']:.1f} times the size that they allow are ruled out."
    )


def _members_agree(results: Results) -> Ruling:
    if not results.layout.has_weights:
        return "not tested", NO_WEIGHTS
    # It needs no claims, so it is a test of the fit that ships.
    shipped = results.tables(WeightTables).weight_on_all_rows if results.layout.has_refit else None
    totals = results.tables(OneWayTables).one_way if shipped is None else shipped
    segments = results.estimates(totals[totals["column"].isin(results.layout.in_role("factor"))])
    segments = segments[segments["rows"] >= LEAST_ROWS]
    if not (segments["spread"] > 1e-9).any():
        return "not tested", "In the fit that ships, at most one network counts towards the price."
    limit = results.thresholds.spread
    wide = segments[segments["spread"] > limit].sort_values("exposure", ascending=False)
    if wide.empty:
        most = shown(segments["spread"].max(), "percent")
        return "green", f"The networks' prices differ by at most {most} on average in any segment."
    names = (f"{results.label(row['column'], row['band'])} ({row['spread']:.0%})" for _, row in wide.iterrows())
    return "amber", (
        f"The networks' prices differ by over {limit:.0%} on average in {len(wide):,} of {len(segments):,} segments: "
        f"{listed(names, 3)}."
    )


UNCERTAINTY = Check(
    "uncertainty",
    "Stated uncertainty",
    _uncertainty,
    "weights",
    revision=2,
    needs=UncertaintyTables,
    needs_holdout=True,
)
MEMBERS_AGREE = Check(
    "members_agree",
    "Agreement between networks",
    _members_agree,
    "estimates",
    revision=3,
    applies=lambda layout: layout.response.sets_prices,
)
