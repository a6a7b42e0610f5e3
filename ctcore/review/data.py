"""Is the data right?"""

from ctcore.portfolio.building import Summary
from ctcore.portfolio.cover import DAYS_A_YEAR
from ctcore.review.sections import Block, Section, Status, Style, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.wording import counted, listed


def reconciliation(summary: Summary, thresholds: Thresholds) -> Section:
    steps = summary.reconciliation
    raw, used = steps.raw, steps.used
    rows = [[raw.reason, raw.rows, raw.exposure, raw.claims]]
    rows += [[f"Less: {s.reason}", s.rows, s.exposure, s.claims] for s in steps.excluded]
    rows += [[used.reason, used.rows, used.exposure, used.claims]]
    profile: list[tuple[str, Style]] = [
        ("Column", "text"),
        ("Role", "text"),
        ("Distinct", "count"),
        ("Missing", "count"),
        ("Values", "text"),
    ]
    blocks: list[Block] = [
        f"{used.rows:,} of {counted(raw.rows, 'row')} were used, with {used.exposure:,.0f} policy-years and "
        f"{counted(used.claims, 'claim')}: {100 * used.claims / used.exposure:.2f} claims per 100 policy-years. "
        f"{sources(summary)}",
        Table(
            "From the files to the portfolio",
            [("Step", "text"), ("Rows", "count"), ("Policy-years", "2"), ("Claims", "count")],
            rows,
        ),
        *summary.notes,
        Table(
            "Columns",
            profile,
            [[c[k] for k in ("column", "role", "distinct", "missing", "values")] for c in summary.profile],
        ),
    ]
    return Section("Data and reconciliation", blocks, [control_totals(summary, thresholds)], "All rows.")


def sources(summary: Summary) -> str:
    mapping = summary.mapping
    exposure = f"column {mapping.exposure}, in {mapping.exposure_unit or 'years'}"
    if not mapping.exposure:
        days = summary.reconciliation.used.exposure * DAYS_A_YEAR
        exposure = (
            f"the {days:,.0f} days from {mapping.start} to {mapping.end}, end date {mapping.end_date or 'exclusive'}, "
            "at 365.25 days a year"
        )
    claims = f"joined on {listed(mapping.join, 20)}" if mapping.join else f"column {mapping.claims}"
    valued = f" The valuation date is {mapping.valuation_date:%d %B %Y}." if mapping.valuation_date else ""
    return f"Exposure is {exposure}. Claims are {claims}.{valued}"


def control_totals(summary: Summary, thresholds: Thresholds) -> Verdict:
    mapping, raw = summary.mapping, summary.reconciliation.raw
    pairs = {
        "rows": (raw.rows, mapping.control_rows),
        "policy-years": (raw.exposure, mapping.control_exposure),
        "claims": (raw.claims, mapping.control_claims),
    }
    gaps = {name: ours / theirs - 1 for name, (ours, theirs) in pairs.items() if theirs}
    if not gaps:
        return Verdict("Control totals", "not tested", "No control totals were given to check the files against.")
    worst = round(max(map(abs, gaps.values())), 12)
    status: Status = (
        "red" if worst >= thresholds.control_red else "amber" if worst >= thresholds.control_amber else "green"
    )
    found = "; ".join(
        f"{pairs[name][0]:,.0f} {name} against your {pairs[name][1]:,.0f} ({gap:+.2%})" for name, gap in gaps.items()
    )
    return Verdict("Control totals", status, f"The files hold {found}.")
