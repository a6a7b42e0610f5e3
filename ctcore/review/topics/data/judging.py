"""Judges whether the files are whole."""

from functools import partial

from ctcore.portfolio.money import symbol
from ctcore.portfolio.reasons import COPIED_AMOUNT, DUPLICATE, OVERLAP
from ctcore.portfolio.summary import Summary
from ctcore.review.check import Check, Ruling
from ctcore.review.sections import Status, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.wording import listed, some_share


def control_totals(summary: Summary, thresholds: Thresholds) -> Ruling:
    """Judge whether the files are whole, and whether the portfolio kept what they hold. The graver colour stands."""
    of_files, against_controls = _against_controls(summary, thresholds)
    of_exclusions, excluded = _exclusions(summary, thresholds)
    is_graver = of_exclusions == "red" or (of_exclusions == "amber" and of_files != "red")
    return of_exclusions if is_graver else of_files, f"{against_controls} {excluded}"


def _exclusions(summary: Summary, thresholds: Thresholds) -> Ruling:
    steps, mapping = summary.reconciliation, summary.mapping
    shares_of = partial(steps.shares, unit=summary.unit, money=bool(summary.money.perils))
    shares = shares_of(steps.faults)
    if not any(shares.values()):
        return "green", "Nothing was lost to faults in the files."
    # Copies that the user said to leave out lose nothing, but a file with many deserves a second look.
    chosen = {DUPLICATE: mapping.duplicates, OVERLAP: mapping.overlaps, COPIED_AMOUNT: mapping.claim_rows}
    unasked = shares_of([step for step in steps.faults if not chosen.get(step.reason)])
    status: Status = "amber" if round(max(shares.values()), 12) >= thresholds.excluded_amber else "green"
    if round(max(unasked.values()), 12) >= thresholds.excluded_red:
        status = "red"
    main = max(steps.faults, key=lambda step: max(shares_of([step]).values()))
    lost = listed(f"{some_share(share)} of {name}" for name, share in shares.items() if share)
    return status, f"Faults in the files took out {lost}; the largest is “{main.reason}”."


def _against_controls(summary: Summary, thresholds: Thresholds) -> Ruling:
    mapping, raw = summary.mapping, summary.reconciliation.raw
    noun, exposure = summary.exposure_in_file
    pairs = {
        "rows": (summary.rows_in_file, mapping.control_rows),
        f"of {noun}" if summary.unit.is_money else noun: (exposure, mapping.control_exposure),
        f"{summary.counts}s": (raw.claims, mapping.control_claims),
    }
    money = {"of claims": (raw.amount, mapping.control_amount), "of premium": (raw.premium, mapping.control_premium)}
    pairs |= money
    gaps = {name: ours / theirs - 1 for name, (ours, theirs) in pairs.items() if theirs}
    if not gaps:
        return "not tested", "No control totals were given to check the files against."

    def written(name: str, total: float | None) -> str:
        return f"{symbol(summary.money.currency)}{total:,.2f}" if name in money else f"{total:,.0f}"

    compared = "; ".join(
        f"{written(name, pairs[name][0])} {name} against your {written(name, pairs[name][1])} ({gap:+z.2%})"
        for name, gap in gaps.items()
    )
    worst, finding = round(max(map(abs, gaps.values())), 12), f"The files hold {compared}."
    if worst >= thresholds.control_red:
        return "red", finding
    return "amber" if worst >= thresholds.control_amber else "green", finding


CONTROL_TOTALS = Check(
    "control_totals",
    "Control totals",
    lambda results: control_totals(results.portfolio, results.thresholds),
    "data",
    revision=3,
)


def on_import(summary: Summary, thresholds: Thresholds | None = None) -> list[Verdict]:
    """Give the verdicts that a portfolio can have outside a review, by default on the house thresholds."""
    ruling = control_totals(summary, thresholds or Thresholds())
    return [Verdict(CONTROL_TOTALS.id, CONTROL_TOTALS.title, *ruling, revision=CONTROL_TOTALS.revision)]
