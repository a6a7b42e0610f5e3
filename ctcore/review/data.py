"""Is the data right?"""

from ctcore.portfolio.building import Summary
from ctcore.portfolio.cover import DAYS_A_YEAR
from ctcore.review.sections import Block, Section, Table
from ctcore.wording import Style, counted, listed


def reconciliation(summary: Summary) -> Section:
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
    return Section("Data and reconciliation", blocks, basis="All rows.")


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
