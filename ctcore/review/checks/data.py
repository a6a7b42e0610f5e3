"""Is the data right?"""

from ctcore.portfolio.building import Summary
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.sections import Verdict
from ctcore.review.thresholds import Thresholds


def control_totals(summary: Summary, thresholds: Thresholds) -> Judgement:
    mapping, raw = summary.mapping, summary.reconciliation.raw
    pairs = {
        "rows": (raw.rows, mapping.control_rows),
        "policy-years": (raw.exposure, mapping.control_exposure),
        "claims": (raw.claims, mapping.control_claims),
    }
    gaps = {name: ours / theirs - 1 for name, (ours, theirs) in pairs.items() if theirs}
    if not gaps:
        return "not tested", "No control totals were given to check the files against."
    found = "; ".join(
        f"{pairs[name][0]:,.0f} {name} against your {pairs[name][1]:,.0f} ({gap:+.2%})" for name, gap in gaps.items()
    )
    worst, finding = round(max(map(abs, gaps.values())), 12), f"The files hold {found}."
    if worst >= thresholds.control_red:
        return "red", finding
    return "amber" if worst >= thresholds.control_amber else "green", finding


CONTROL_TOTALS = Check(
    "control_totals", "Control totals", lambda results: control_totals(results.portfolio, results.thresholds), "data"
)


def on_import(summary: Summary) -> list[Verdict]:
    """What can be said of a portfolio before any review, on the house thresholds."""
    return [Verdict(CONTROL_TOTALS.id, CONTROL_TOTALS.title, *control_totals(summary, Thresholds()))]
