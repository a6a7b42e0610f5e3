"""Writes the section on real renewal offers. It is evidence, and never says that a rule is met."""

import pandas as pd

from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table, says_something
from ctcore.review.topics.renewal_offers.tables import EVERY, POOLED, OfferTestTables, Untested
from ctcore.wording import counted, in_money, listed, some_share

TITLE = "Renewal offers against new business"
EVIDENCE_ONLY = (
    "This is evidence that bears on FCA ICOBS 6B. It does not show that the rule is met, and the table by tenure and "
    "channel is not the FCA's pricing return. Any discount, cashback or incentive that new customers get outside the "
    "tariff is not seen, and would lower the new business price."
)


def breaches(tables: OfferTestTables) -> str:
    """Say how many offers are above their new business price, and by how much."""
    row = tables.summary
    count, sign = int(row["breaches"]), row["sign"]
    if not count:
        return f"None of the {counted(row['tested'], 'offer')} tested is above its new business price."
    return (
        f"{count:,} of the {counted(row['tested'], 'offer')} tested ({some_share(count / row['tested'])}) "
        f"{'is above its' if count == 1 else 'are above their'} new business price, by "
        f"{in_money(row['excess'], sign, 2 * (row['excess'] < 100))} a year in all, and typically by "
        f"{in_money(row['median_excess'], sign, 2)} ({row['median_share']:.1%}). Of those, "
        f"{row['breaches_renewed']:,} renewed, and so paid "
        f"{in_money(row['excess_renewed'], sign, 2 * (row['excess'] < 100))} more than new customers would."
    )


def untested(tables: OfferTestTables) -> str:
    """Say how many offers were not tested, and why, or return nothing."""
    if (reasons := tables.offers_untested).empty:
        return ""
    whys = [
        Untested(row["reason"]).phrase + f" ({row['offers']:,})" * (len(reasons) > 1) for _, row in reasons.iterrows()
    ]
    count = int(reasons["offers"].sum())
    return f"{counted(count, 'offer')} {'was' if count == 1 else 'were'} not tested: {'; '.join(whys)}."


def renewal_offers(results: Results) -> Section:
    """Write the section for a review, which has no blocks until a test is in its paper."""
    if not (tables := results.find(OfferTestTables)):
        return Section(TITLE, [])
    earlier = len(results.paper.offer_tests) - 1
    replaced = [f"This test replaces {counted(earlier, 'earlier one')} in this paper."] if earlier > 0 else []
    return Section(TITLE, [*blocks(tables), *replaced])


def blocks(tables: OfferTestTables) -> list[Block]:
    """Return all that a test shows beside its verdict."""
    terms = [] if tables.offer_terms is None else tables.offer_terms["statement"]
    written: list[Block] = [
        EVIDENCE_ONLY,
        _sizes(tables),
        *_by_tenure_chart(tables.offer_cells),
        *by_tenure_and_channel(tables),
        Table.of_text("", ["What was compared, and how"], ([statement] for statement in terms)),
    ]
    return list(filter(says_something, written))


def _sizes(tables: OfferTestTables) -> Table:
    sizes = tables.offer_breaches[tables.offer_breaches["offers"] > 0]
    bands = [
        f"Over {low:.0%}" if not high < 1 else f"Over {low:.0%}, up to {high:.0%}" if low else f"Up to {high:.0%}"
        for low, high in zip(sizes["above"], sizes["up_to"], strict=True)
    ]
    columns: Columns = {
        "band": ("Above the new business price by", "text"),
        "offers": ("Offers", "count"),
        "excess": (f"In all ({tables.summary['sign']} a year)".replace("( ", "("), "count"),
    }
    return Table.of("The size of the breaches", sizes.assign(band=bands), columns)


def _by_tenure_chart(cells: pd.DataFrame) -> list[Chart]:
    rows = cells[(cells["tenure_band"] >= 0) & (cells["channel_band"] == EVERY)].dropna(subset="over_new_business")
    gap = Series("Offers against new business", "price", "bar", rows["over_new_business"].tolist())
    title = "The average offer against its new business price, by tenure"
    return [Chart(title, rows["tenure"].tolist(), "Tenure (years)", "Above or below (%)", "change", [gap])]


def by_tenure_and_channel(tables: OfferTestTables) -> list[Block]:
    """Return the table by tenure and channel, with what a reader must know about it."""
    cells, row = tables.offer_cells, tables.summary
    roles = [role for role in ("channel", "tenure") if (cells[f"{role}_band"] != EVERY).any()]
    labelled = cells.assign(**{role: _labels(cells, role) for role in roles})
    columns: Columns = {role: ("Tenure (years)" if role == "tenure" else "Channel", "text") for role in roles}
    columns |= {"offers": ("Offers", "count")}
    if row["tested"]:
        columns |= {"tested": ("Tested", "count")} if (cells["tested"] < cells["offers"]).any() else {}
        columns |= {"breaches": ("Above new business", "count")}
    sign = str(row["sign"]).strip()
    columns |= {
        "policies": ("Policies renewed", "count"),
        "average_premium": (f"Average premium ({sign})" if sign else "Average premium", "count"),
        "change": ("Change from last year", "change"),
    }
    columns |= {"claims_ratio": ("Expected claims ratio", "percent")} if row["costed"] else {}

    notes = ["The premium, its change and the claims ratio are of the policies that renewed, without premium tax."]
    if not row["costed"]:
        notes.append("The expected claims ratio is not known, since no cost model or column gave the expected cost.")
    elif row["costed"] < row["policies"]:
        notes.append(f"The claims ratio leaves out {row['policies'] - row['costed']:,} that have no expected cost.")
    if lacking := [role for role in ("tenure", "channel") if role not in roles]:
        notes.append(f"The offers were imported with no {' or '.join(lacking)}.")
    if (cells[["tenure_band", "channel_band"]] == POOLED).any(axis=None):
        notes.append(f"Cells of under {LEAST_POLICIES} policies are pooled.")

    is_both = (cells["tenure_band"] != EVERY) & (cells["channel_band"] != EVERY)
    title = f"By {listed(roles[::-1])}" if roles else "All offers"
    shown: list[Block] = [" ".join(notes), Table.of(title, labelled[~is_both], columns)]
    return [*shown, Table.of("By tenure within each channel", labelled[is_both], columns)]


def _labels(cells: pd.DataFrame, role: str) -> "pd.Series":
    band = cells[f"{role}_band"]
    return cells[role].astype(object).mask(band == EVERY, "All").mask(band == POOLED, "Small cells")
