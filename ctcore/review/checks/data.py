"""Is the data right?"""

from functools import partial

from ctcore.portfolio.money import symbol
from ctcore.portfolio.reasons import COPIED_AMOUNT, DUPLICATE, OVERLAP
from ctcore.portfolio.summary import Summary
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.sections import Status, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.wording import listed


def control_totals(summary: Summary, thresholds: Thresholds) -> Judgement:
    """Whether the files are whole, and whether the portfolio kept what they hold."""
    (files, against), (kept, lost) = _against_controls(summary, thresholds), _exclusions(summary, thresholds)
    return kept if kept == "red" or (kept == "amber" and files != "red") else files, f"{against} {lost}"


def _exclusions(summary: Summary, thresholds: Thresholds) -> Judgement:
    steps, mapping = summary.reconciliation, summary.mapping
    shares_of = partial(steps.shares, money=bool(summary.money.perils))
    shares = shares_of(steps.faults)
    if not any(shares.values()):
        return "green", "Nothing was lost to faults in the files."
    # Copies that the user said to leave out lose nothing, but a file with many deserves a second look.
    chosen = {DUPLICATE: mapping.duplicates, OVERLAP: mapping.overlaps, COPIED_AMOUNT: mapping.claim_rows}
    unasked = shares_of([step for step in steps.faults if not chosen.get(step.reason)])
    status: Status = "amber" if round(max(shares.values()), 12) >= thresholds.excluded_amber else "green"
    main = max(steps.faults, key=lambda step: max(shares_of([step]).values()))
    lost = listed(
        f"{f'{share:.1%}' if share >= 0.001 else 'under 0.1%'} of {n}" for n, share in shares.items() if share
    )
    return (
        "red" if round(max(unasked.values()), 12) >= thresholds.excluded_red else status,
        f"Faults in the files took out {lost}; the largest is “{main.reason}”.",
    )


def _against_controls(summary: Summary, thresholds: Thresholds) -> Judgement:
    mapping, raw = summary.mapping, summary.reconciliation.raw
    pairs = {
        "rows": (raw.rows, mapping.control_rows),
        "policy-years": (raw.exposure, mapping.control_exposure),
        "claims": (raw.claims, mapping.control_claims),
    }
    money = {"of claims": (raw.amount, mapping.control_amount), "of premium": (raw.premium, mapping.control_premium)}
    pairs |= money
    gaps = {name: ours / theirs - 1 for name, (ours, theirs) in pairs.items() if theirs}
    if not gaps:
        return "not tested", "No control totals were given to check the files against."

    def written(name: str, total: float | None) -> str:
        return f"{symbol(summary.money.currency)}{total:,.2f}" if name in money else f"{total:,.0f}"

    found = "; ".join(
        f"{written(name, pairs[name][0])} {name} against your {written(name, pairs[name][1])} ({gap:+z.2%})"
        for name, gap in gaps.items()
    )
    worst, finding = round(max(map(abs, gaps.values())), 12), f"The files hold {found}."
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
    """What can be said of a portfolio outside a review, by default on the house thresholds."""
    judgement = control_totals(summary, thresholds or Thresholds())
    return [Verdict(CONTROL_TOTALS.id, CONTROL_TOTALS.title, *judgement, revision=CONTROL_TOTALS.revision)]
